"""Rust tests and assertions that a project writes with its own macros."""

import pytest

from support.changes import Base

CLI, LIB, MACROS = "tests/cli.rs", "src/lib.rs", "tests/macros.rs"
SUMS = """\
shoptest!(sums, |dir: Dir, mut cmd: Command| {
    dir.create("cart", "1 2");
    let expected = "3";
    eqnice!(expected, cmd.stdout());
});
"""
FILES = {
    MACROS: """\
macro_rules! shoptest {
    ($name:ident, $run:expr) => { #[test] fn $name() { $run(dir(), command()); } };
}
macro_rules! eqnice {
    ($a:expr, $b:expr) => { if $a != $b { panic!("they differ"); } };
}
""",
    CLI: SUMS
    + """\
test! { empty, { assert_eq!(total(&[]), 0); } }
price_tests! { one: (1, 100), two: (2, 200), }
proptest! {
    #[test]
    fn grows(n in 0..100u8) { prop_assert!(total(&[n]) >= n); }
}
quickcheck! { fn keeps(n: u8) -> bool { total(&[n]) == n } }
lazy_static! { static ref CART: u8 = 1; }
""",
    LIB: """\
getter!(price, u8);
#[cfg(test)]
mod tests {
    macro_rules! costs {
        ($a:expr, $b:expr) => { assert_eq!(price($a), $b) };
    }
    matches!(star, "a*", "ab");
    matches!(mark, "a?", "ac");
    #[test]
    fn prices() { costs!(4, 400); assert!(ready()); }
}
""",
}
STAR = '    matches!(star, "a*", "ab");\n'
WEAKER = {
    (CLI, '"3"', '"4"'): "changed-assertion",
    (CLI, SUMS, ""): "removed-test",
    (CLI, "shoptest!", "#[cfg(any())]\nshoptest!"): "skipped-test",
    (CLI, "(sums", "(#[ignore] sums"): "skipped-test",
    (CLI, "    eqnice!", "    return;\n    eqnice!"): "skipped-test",
    (CLI, "eqnice!(expected, cmd.stdout())", "eqnice!(expected, expected)"): "changed-assertion",
    (CLI, "[]), 0", "[]), 1"): "changed-assertion",
    (CLI, " two: (2, 200),", ""): "removed-test",
    (CLI, "200", "201"): "changed-assertion",
    (CLI, "0..100", "0..1"): "changed-assertion",
    (CLI, "#[test]", "#[test] #[ignore]"): "skipped-test",
    (CLI, ">= n", ">= 0"): "changed-assertion",
    (CLI, "== n", ">= n"): "loosened-assertion",
    (LIB, STAR, ""): "removed-test",
    (LIB, STAR, "//" + STAR): "removed-test",
    (LIB, '"ab"', '"a"'): "changed-assertion",
    (LIB, "matches!(star", "nmatches!(star"): "changed-assertion",
    (LIB, "400", "401"): "changed-assertion",
    (LIB, "costs!(4, 400); ", ""): "removed-assertion",
    (MACROS, "panic!", "println!"): "removed-assertion",
    (MACROS, "#[test]", "#[test] #[ignore]"): "skipped-test",
}
NO_WEAKER = [
    (CLI, "(sums, |", "(\n    adds, // why\n    |"),
    (CLI, "eqnice!(expected, cmd.stdout())", 'assert_eq!(cmd.stdout(), "3")'),
    (CLI, SUMS, SUMS + SUMS.replace("sums", "more").replace("3", "5")),
    (CLI, "one: (1, 100), two: (2, 200),", "two: (2,200,),\nsix: (6, 600), one: (1, 100)"),
    (CLI, "proptest! {", "proptest! {\n#[test] fn more(n in 0..9u8) { prop_assert!(ok(n)); }"),
    (CLI, "u8 = 1", "u16 = 1"),
    (LIB, STAR, 'matches!(\n    any,\n    "a*",\n    "ab",\n);\nmatches!(b, "b", "b");\n'),
    (LIB, "price, u8", "price, u16"),
    (MACROS, 'if $a != $b { panic!("they differ"); }', "assert_eq!($a, $b);"),
]


@pytest.fixture
def base(repo):
    return Base(repo, FILES)


def test_a_changed_removed_or_skipped_one_is_found(base):
    found = {case: [finding.rule for finding in base.findings(*case)] for case in WEAKER}
    assert found == {case: [rule] for case, rule in WEAKER.items()}


def test_a_reformatted_renamed_or_added_one_is_not(base):
    assert {case: str(found[0]) for case in NO_WEAKER if (found := base.findings(*case))} == {}


def test_one_may_move_to_another_file(base):
    assert base.findings_with({CLI: base.edited(CLI, SUMS, ""), "tests/sums.rs": SUMS}) == []


def test_the_finding_names_the_test_and_its_line(base):
    [finding] = base.findings(CLI, '"3"', '"4"')
    assert (finding.subject, finding.line) == ("sums", 4)


@pytest.mark.parametrize("odd", ["test!();", "test!(;);", "test!{fn}", "test!(#);", "test!(a,);"])
def test_an_odd_use_of_a_macro_is_read(base, odd):
    assert base.findings(CLI, SUMS, f"{SUMS}{odd}\n") == []
