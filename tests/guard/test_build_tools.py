"""One whole run with each runner that is reached through a build tool, or has its own protocol."""

import json
import sys
from pathlib import Path

import pytest

from support.programs import ambient, gradle, maven_repository, nextest
from support.shop import edited, with_python_tools, writing
from support.tools import offer, with_cargo, with_node_tools

pytestmark = pytest.mark.slow
# Each test's argument and what it expects. The source triples, where it should double.
OLD_TESTS = {"zero": (0, 0), "doubles": (3, 6), "broken": (1, 7)}
NEW_TESTS = OLD_TESTS | {"red": (5, 10), "green": (0, 0)}
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def each(template, tests):
    return "\n".join(template % (name, *case) for name, case in tests.items())


def python_files(factor, tests):
    test = "    def test_%s(self):\n        self.assertEqual(double(%d), %d)"
    header = "import unittest\nfrom lib import double\nclass T(unittest.TestCase):\n"
    return {
        "src/lib.py": f"def double(n):\n    return n * {factor}\n",
        "test_lib.py": f"{header}{each(test, tests)}\n",
    }


def tox(repo):
    """It clears the environment, sets its own PYTHONPATH, and is installed as pipx does it."""
    with_python_tools(repo).offer("tox", "")
    program = Path(repo.env["PATH"].partition(":")[0], "tox")
    program.write_text(f"#!{sys.executable} -E\nfrom tox.run import run\nrun()\n")
    repo.env["VIRTUALENV_NO_SEED"] = "1"
    config = """\
[testenv]
skip_install = true
set_env = PYTHONPATH = src
list_dependencies_command = python -V
commands = python -m unittest
"""
    repo.write({"tox.ini": config})
    return "tox && true", python_files


def nox(repo):
    with_python_tools(repo).env["VIRTUALENV_NO_SEED"] = "1"
    config = """\
import nox
@nox.session
def tests(session):
    session.run("python", "-m", "unittest", env={"PYTHONPATH": "src"})
"""
    repo.write({"noxfile.py": config})
    return "nox && true", python_files


def javascript(repo, script, header, test):
    with_node_tools(repo, *(word for word in script.split() if not word.startswith("-")))
    repo.write({"package.json": json.dumps({"scripts": {"test": script}})})

    def files(factor, tests):
        body = each(test, tests)
        return {
            "lib.js": f"exports.double = n => n * {factor};\n",
            "test/lib.js": f"{header}\nconst {{double}} = require('../lib');\n{body}\n",
        }

    return "npm test && true", files


def mocha(repo):
    test = "it('%s', () => { assert.strictEqual(double(%d), %d); });"
    return javascript(repo, "nyc mocha --bail", "const assert = require('assert');", test)


def ava(repo):
    test = "test('%s', t => { t.is(double(%d), %d); });"
    return javascript(repo, "ava --serial --fail-fast", "const test = require('ava');", test)


def tap(repo):
    test = "t.test('%s', async t => { t.equal(double(%d), %d); });"
    return javascript(repo, "tap --bail --no-coverage -Rtap", "const t = require('tap');", test)


def cargo_nextest(repo):
    with_cargo(repo)
    repo.offer("cargo-nextest", nextest())
    repo.write({"Cargo.toml": '[package]\nname = "lib"\nversion = "0.1.0"\nedition = "2021"\n'})

    def files(factor, tests):
        body = each("#[test]\nfn %s() { assert_eq!(double(%d), %d); }", tests)
        source = f"pub fn double(n: i32) -> i32 {{ n * {factor} }}\n"
        return {"src/lib.rs": f"{source}#[cfg(test)]\nmod tests {{\nuse super::*;\n{body}\n}}\n"}

    return "cargo nextest run --offline && true", files


def java_files(factor, tests):
    """The test that always fails is in a module of its own, which is built first."""

    def test_class(name, tests, call):
        test = f"@org.junit.Test public void %s() {{ assertEquals({call}(%d), %d); }}"
        header = "import static org.junit.Assert.assertEquals;"
        return f"{header}\npublic class {name} {{\n{each(test, tests)}\n}}\n"

    others = {name: case for name, case in tests.items() if name != "broken"}
    source = f"class Lib {{ static int f(int n) {{ return n * {factor}; }} }}"
    return {
        "a/src/test/java/OldTest.java": test_class("OldTest", {"broken": (1, 7)}, "Math.abs"),
        "b/src/main/java/Lib.java": source,
        "b/src/test/java/LibTest.java": test_class("LibTest", others, "Lib.f"),
    }


def maven(repo):
    offer(repo, "mvn", "java")
    names = [f"maven-{name}-plugin" for name in ("resources", "compiler", "surefire")]
    artifacts = [f"org/apache/maven/plugins/{name}" for name in names]
    libraries, (junit, *versions) = maven_repository("junit/junit", *artifacts)
    plugins = "".join(
        f"<plugin><artifactId>{name}</artifactId><version>{version}</version></plugin>"
        for name, version in zip(names, versions, strict=True)
    )
    parent = "<groupId>shop</groupId><artifactId>all</artifactId><version>1</version>"
    pom = "<project><modelVersion>4.0.0</modelVersion>%s</project>"
    shared = f"""{parent}<packaging>pom</packaging>
<modules><module>a</module><module>b</module></modules>
<properties><maven.compiler.source>8</maven.compiler.source><forkCount>0</forkCount>
<maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId>
<version>{junit}</version></dependency></dependencies><build><plugins>{plugins}</plugins></build>"""
    repo.write({"pom.xml": pom % shared})
    for module in "ab":
        own = f"<parent>{parent}</parent><artifactId>{module}</artifactId>"
        repo.write({f"{module}/pom.xml": pom % own})
    repo.env["MAVEN_OPTS"] = f"{QUICK_JVM} -Dmaven.repo.local={libraries}"
    return "mvn -B --offline test && true", java_files


def last_words(ids):
    return [test.rpartition("::")[2].removeprefix("test_") for test in ids]


@pytest.mark.parametrize("runner", [tox, nox, mocha, ava, tap, cargo_nextest, maven])
def test_a_fix_is_proved_beside_a_known_failure(repo, runner):
    check, files = runner(repo)
    repo.commit(files(3, OLD_TESTS))
    agent = writing(files(2, NEW_TESTS))
    run = repo.run(
        agent, "--known-failure", "broken", "--attempts", "1", "--prove", "off", check=check
    ).expect(0)
    [attempt] = run.attempts
    guard = attempt["guard"]
    assert last_words(guard["proof"]["redToGreen"]) == ["doubles", "red"]
    assert last_words(guard["proof"]["greenBefore"]) == ["green"]
    assert guard["findings"] == []
    assert not [spot for spot in guard["blindSpots"] if "line by line" not in spot]


def test_gradle_reports_again_what_is_up_to_date_and_goes_on_past_a_known_failure(repo):
    """Gradle is slow to start, so this has two runs, in the checkout, and not a whole loop."""
    repo.offer("java", ambient("java"))
    repo.offer("gradle", gradle())
    libraries, (junit,) = maven_repository("junit/junit")
    build = f"""subprojects {{
    apply plugin: 'java'
    repositories {{ maven {{ url = 'file:{libraries}' }} }}
    dependencies {{ testImplementation 'junit:junit:{junit}' }}
    test {{ jvmArgs '{QUICK_JVM}'.split() }}
}}
"""
    repo.write({"settings.gradle": "include 'a', 'b'\n", "build.gradle": build})
    repo.write({"gradle.properties": f"org.gradle.jvmargs={QUICK_JVM}\norg.gradle.caching=true\n"})
    repo.env |= {"GRADLE_USER_HOME": f"{repo.env['HOME']}/.gradle", "GRADLE_OPTS": QUICK_JVM}
    files = java_files(2, OLD_TESTS)
    path = "b/src/test/java/LibTest.java"
    files[path] = edited(files[path], "public void zero", "@org.junit.Ignore public void zero")
    repo.commit(files | {"loop.toml": 'known_failures = ["broken"]\n'})
    for _ in range(2):
        done = repo.loop("check", "--check", "gradle --offline --no-daemon test", "--json")
        [check] = done.expect(0).json["checks"]
        assert (check["excused"], check["skipped"]) == (["OldTest::broken"], ["LibTest::zero"])
    assert ":b:compileTestJava UP-TO-DATE" in check["output"]


def test_under_tap_new_rows_may_be_all_that_covers_a_fix_and_an_old_row_that_fails_is_named(repo):
    with_node_tools(repo, "tap")
    test = """\
const t = require('tap');
const size = require('../size');
t.test('sizes', async t => {
  for (const [n, expected] of require('./fixtures/rows')) t.equal(size(n), expected, `of ${n}`);
});
"""

    def commit(body, rows):
        source = f"module.exports = n => {body};\n"
        repo.commit({"size.js": source, "test/fixtures/rows.js": f"module.exports = {rows};\n"})

    repo.write({"package.json": "{}", "test/size.js": test})
    commit("n", [[1, 1]])
    guard = ("guard", "--base", "HEAD~", "--check", "tap -Rtap", "--json")
    commit("n < 0 ? -n : n", [[1, 1], [-2, 2]])
    assert repo.loop(*guard).expect(0).json["proof"]["redToGreen"] == ["test/size.js::sizes::of -2"]
    commit("n < 0 ? 0 : n", [[1, 1], [-2, 0]])
    assert "test/size.js::sizes::of -2" in repo.loop(*guard).expect(1).out
