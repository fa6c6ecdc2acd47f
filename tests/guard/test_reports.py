"""How TAP, and the reports that Maven and Gradle leave, become an inventory."""

import pytest

from loopwright.guard.inventory import Case
from loopwright.guard.probes.jvm import build_tool_options, with_gradle_continuing
from loopwright.guard.reports import from_probes
from loopwright.guard.reports.jvm import JvmReports, gradle_blames_only_tests


def listed(inventory):
    assert not inventory.fault
    return [f"{case.outcome} {case.id}" for case in inventory.cases]


THROWN = "not ok 1 - boom\n  ---\n  tapCaught: uncaughtException\n  ...\n1..1"
TAP = {
    "rows with messages of their own": (
        "# Subtest: a\n    ok 1 - x\n    not ok 2 - y\n    ok 3 - y\n    ok 4 - should be equal\n"
        "    1..4\nnot ok 1 - a # time=3ms\n1..1",
        1,
        ["fail t.js::a", "pass t.js::a::x", "fail t.js::a::y"],
    ),
    "a parent is no second failure": (
        "# Subtest: a\n    # Subtest: b\n        not ok 1\n        1..1\n    not ok 1 - b\n"
        "    1..1\nnot ok 1 - a\n1..1",
        1,
        ["pass t.js::a", "fail t.js::a::b"],
    ),
    "a skip and a todo": (
        "ok 1 - a # SKIP filter: only\nnot ok 2 - b # TODO\n1..2",
        0,
        ["skip t.js::a", "skip t.js::b"],
    ),
    "a buffered subtest": (
        "ok 1 - a # time=1ms {\n    ok 1 - x\n    1..1\n}\nok 2 - y\n1..2",
        0,
        ["pass t.js::a", "pass t.js::a::x", "pass t.js::(top level)", "pass t.js::(top level)::y"],
    ),
    "details that look like TAP": (
        "ok 1\n  ---\n  found: |\n    ...\n    not ok 2\nnot ok 3\n  ...\n1..1",
        0,
        ["pass t.js::(top level)"],
    ),
    "a path and an escaped mark": (
        "ok 1 - TREE/a \\# todo # SKIP\n1..1",
        0,
        ["skip t.js::<tree>/a # todo"],
    ),
    "a file that is skipped whole": ("1..0 # SKIP not here", 0, []),
    "an error before tap is loaded": ("", 1, ["fail t.js"]),
    "an error after tap is loaded": (THROWN, 1, ["fail t.js"]),
    "exit 0 in the middle": ("# Subtest: a\n    ok 1", 0, ["fail t.js::a", "fail t.js"]),
}


@pytest.mark.parametrize(("text", "code", "expected"), TAP.values(), ids=TAP)
def test_tap(tmp_path, text, code, expected):
    report = tmp_path / "reports" / "1.tap"
    report.parent.mkdir()
    report.write_text(f'"t.js"\n{text}\n'.replace("TREE", str(tmp_path)))
    report.with_suffix(".tap.exit").write_text(str(code))
    assert listed(from_probes(tmp_path, tmp_path)) == expected


def write_report(folder, *cases):
    """Each case is a test's name, and the tag inside it if any, after a bar."""
    rows = []
    for name, _, tag in (case.partition("|") for case in cases):
        inside = f"<{tag}/>" if tag else ""
        rows.append(f'<testcase classname="a.T" name="{name}">{inside}</testcase>')
    folder.mkdir(parents=True, exist_ok=True)
    if "test-results" in folder.parts:
        (folder / "binary").mkdir(exist_ok=True)
    (folder / "TEST-a.T.xml").write_text(f"<testsuite>{''.join(rows)}</testsuite>")


def test_only_fresh_reports_of_the_projects_own_modules_count(tmp_path):
    (tmp_path / "pom.xml").touch()
    write_report(tmp_path / "old/target/surefire-reports", "stale|failure")
    write_report(tmp_path / "old/build/test-results/test", "stale|failure")
    write_report(tmp_path / "target/surefire-reports", "before")
    reports = JvmReports(tmp_path)
    write_report(tmp_path / "target/surefire-reports", "unit")
    write_report(tmp_path / "deep/er/target/failsafe-reports", "integration")
    write_report(tmp_path / "app/build/test-results/testDebugUnitTest", "gradle")
    write_report(tmp_path / "target/it/sample/target/surefire-reports", "sample|failure")
    write_report(tmp_path / "app/build/resources/test/surefire-reports", "fixture|failure")
    found = listed(reports.inventory(""))
    assert found == ["pass a.T::gradle", "pass a.T::integration", "pass a.T::unit"]


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        (["a|skipped", "b|error"], ["skip a.T::a", "fail a.T::b"]),
        (["a|flakyFailure"], ["pass a.T::a"]),
        (["a()|failure", "b()", "a()|failure", "a()"], ["pass a.T::a()", "pass a.T::b()"]),
        (["[1] 0|failure", "[1] 0"], ["fail a.T::[1] 0", "pass a.T::[1] 0"]),
        (["[1] a.Cart@1b6d3586"], ["pass a.T::[1] a.Cart"]),
        (["initializationError|failure", "a.T|error", "|error"], ["fail a.T"] * 3),
    ],
    ids=["outcomes", "Maven's retry", "Gradle's retry", "rows alike", "a hash", "the whole class"],
)
def test_jvm_names_and_outcomes(tmp_path, cases, expected):
    reports = JvmReports(tmp_path)
    write_report(tmp_path / "build/test-results/test", *cases)
    assert listed(reports.inventory("")) == expected


@pytest.mark.parametrize(
    ("output", "is_a_failure"),
    [
        ("Failed to execute goal a:maven-compiler-plugin:3.1:testCompile (default) on b", True),
        ("Execution failed for task ':b:compileTestKotlin'.", True),
        ("The forked VM terminated without properly saying goodbye.", True),
        ("Please refer to TREE/elsewhere for the individual test results.", True),
        ("Please refer to TREE/target/surefire-reports for the individual test results.", False),
        ("Failed to execute goal a:jacoco-maven-plugin:0.8:check (default) on b", False),
    ],
)
def test_a_module_that_leaves_no_report_fails_beside_one_that_does(tmp_path, output, is_a_failure):
    reports = JvmReports(tmp_path)
    write_report(tmp_path / "target/surefire-reports", "a")
    found = reports.inventory(output.replace("TREE", str(tmp_path)))
    assert ("the suite" in found.ids("fail"), found.runners) == (is_a_failure, 1)


def test_gradles_failure_is_excused_only_if_tests_are_all_that_failed():
    failure = "* What went wrong:\nExecution failed for task ':a'.\n> %s\n\n"
    tests = failure % "There were failing tests. See the report"
    assert gradle_blames_only_tests(tests * 2)
    assert not gradle_blames_only_tests(tests + failure % "Checkstyle rule violations were found")
    assert not gradle_blames_only_tests("Killed")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("./gradlew check", "./gradlew --continue check"),
        ("gradle test --continue", None),
        ("gradle test && lint", None),
        ("gradle-profiler test", None),
        ("make gradle", None),
    ],
)
def test_only_gradle_alone_is_told_to_continue(command, expected):
    assert with_gradle_continuing(command) == (expected or command)


@pytest.mark.parametrize(
    ("classes", "selection"),
    [
        (["a.CartTest$Empty", "a.CartTest", "TestTax"], ["-Dtest=TestTax,a.CartTest"]),
        (["a.CartTest", "a.CartIT"], []),
        (["A display name"], []),
    ],
)
def test_maven_is_asked_only_for_classes_that_surefire_would_run(classes, selection):
    only = [Case(name, ("a",), "pass") for name in classes]
    first, *added = build_tool_options({"MAVEN_OPTS": "-Xmx1g"}, only)["MAVEN_OPTS"].split()
    assert first == "-Xmx1g"
    assert [option for option in added if option.startswith("-Dtest=")] == selection
