"""Go, Rust, Maven and Gradle. Each fetches its own dependencies, so none needs a set-up."""

from collections.abc import Iterator

from loopwright.project.detect.found import Found
from loopwright.project.files import ProjectFiles


def go(files: ProjectFiles, said: str) -> Iterator[Found]:
    if files.has("go.mod"):
        yield Found("tests", "go test ./...", "go.mod")
        yield Found("lint", "go vet ./...", "go.mod")
        for name in filter(files.has, (".golangci.yml", ".golangci.yaml")):
            yield Found("lint", "golangci-lint run --fix=false", name)
        if "ListenAndServe" in files.hint("main.go"):
            yield Found("dev", "go run .", "main.go")


def rust(files: ProjectFiles, said: str) -> Iterator[Found]:
    if files.has("Cargo.toml"):
        manifest = files.hint("Cargo.toml")
        whole = " --workspace" if "[workspace]" in manifest and "members" in manifest else ""
        yield Found("tests", f"cargo test{whole}", "Cargo.toml")
        if "clippy" in said + manifest or files.has("clippy.toml", ".clippy.toml"):
            yield Found("lint", f"cargo clippy{whole} -- -D warnings", "Cargo.toml")
        if any(f"\n{server} =" in manifest for server in ("axum", "actix-web", "rocket")):
            yield Found("dev", "cargo run", "Cargo.toml")


def jvm(files: ProjectFiles, said: str) -> Iterator[Found]:
    if files.has("pom.xml"):
        tool = "./mvnw" if files.has("mvnw") else "mvn"
        yield from (Found("tests", f"{tool} -B {goal}", "pom.xml") for goal in ("test", "verify"))
        if "spring-boot" in files.hint("pom.xml"):
            yield Found("dev", f'SERVER_PORT="$LOOP_PORT" {tool} spring-boot:run', "pom.xml")
        return
    scripts = ("build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle")
    for name in list(filter(files.has, scripts))[:1]:
        tool = "./gradlew" if files.has("gradlew") else "gradle"
        yield from (Found("tests", f"{tool} {task}", name) for task in ("test", "check", "build"))
        if "org.springframework.boot" in files.hint(name):
            yield Found("dev", f'SERVER_PORT="$LOOP_PORT" {tool} bootRun', name)
