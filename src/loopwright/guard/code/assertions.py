"""Read an assertion in any style as the condition that it demands."""

import re
from collections.abc import Callable, Iterator

from loopwright.guard.code.node import FALSE, NONE, TRUE, Node, call, lit, negated, op

Meaning = Callable[..., Node]


def _near(a: Node, b: Node, tolerance: float | None, unknown: Node = NONE) -> Node:
    return call("near", a, b, unknown if tolerance is None else lit(repr(tolerance)))


def _digits(default: int) -> Meaning:
    def near(a: Node, b: Node, digits: Node = NONE) -> Node:
        places = default if digits.number is None else digits.number
        return _near(a, b, 0.5 * 10 ** -max(-30, min(places, 30)))

    return near


def raises(subject: Node, kind: Node = NONE, message: Node = NONE) -> Node:
    """Return the claim that something raises an error.

    `subject` is code, or a function that holds it: what its last statement does is the point.
    """
    while subject.kind in ("func", "block", "assign", "return") and subject.kids:
        subject = subject.kids[1] if subject.kind == "func" else subject.kids[-1]
    if kind.kind == "dict":
        fields = kind.options
        kind = fields.get("instanceOf", fields.get("name", NONE))
        message = fields.get("message", NONE)
        return call("raises", subject, kind, message)
    return call("raises", subject, *((NONE, kind) if kind.string else (kind, message)))


def _operator(operator: str) -> Meaning:
    return lambda a, b: op(operator, a, b)


# By the last name of the call, in lower case and without `assert`, `to`, `toBe` or `not`.
_MEANINGS: list[tuple[str, int, Meaning]] = [
    (
        r"(deep|strict|deepstrict|list|dict|tuple|set|sequence|multiline)?equals?",
        2,
        _operator("=="),
    ),
    (r"is|be|eq|eql|(strict)?same|equalvalues|exactly", 2, _operator("==")),
    (r"ne", 2, _operator("!=")),
    (r"|ok|truthy|true", 1, lambda a: a),
    (r"falsy|false", 1, negated),
    (r"(is)?none|null|nil|noerror|iferror", 1, lambda a: op("==", a, NONE)),
    (r"undefined", 1, lambda a: op("==", a, lit("undefined"))),
    (r"defined", 1, lambda a: op("!=", a, lit("undefined"))),
    (r"greater(than)?|above", 2, _operator(">")),
    (r"greater(than)?(or)?equal", 2, _operator(">=")),
    (r"less(than)?|below", 2, _operator("<")),
    (r"less(than)?(or)?equal", 2, _operator("<=")),
    (r"in", 2, _operator("in")),
    (r"contains?|includes?|containequal", 2, lambda a, b: op("in", b, a)),
    (r"match(es)?|regex(pmatches)?", 2, lambda a, b: op("in", b, a)),
    (r"(have)?length|len", 2, lambda a, b: op("==", call("len", a), b)),
    (r"(is)?instance(of)?", 2, lambda a, b: call("isinstance", a, b)),
    (r"almostequals?", 3, _digits(7)),
    (r"closeto", 3, _digits(2)),
    (r"indelta", 3, lambda a, b, delta: _near(a, b, delta.number, delta)),
    (r"throws?(error|async)?|rejects|panics", 2, raises),
]
_ASSERTING = re.compile(r"_?(debug_)?(assert|expect|verify|check)(_|[A-Z]|$)")
_ASSERTERS = {"assert", "require", "t", "strict"}
_NOT_ASSERTIONS = re.compile(
    r"(Log|Skip|Error|Fatal|Fail)\w*|Run|Helper|Parallel|Cleanup|TempDir|Setenv|Name|test|skip"
    r"|todo|log|end|plan|pass|mock|diagnostic|teardown|timeout|(before|after)\w*"
)
_BARE = re.compile(r"(deep|strict|not)\w*Equal|equal|ok|throws|rejects")
# A project's own Rust macros, by their names.
_MACRO = re.compile(rb"[\w:]+!")
_EQUALITY_MACRO = re.compile(r"eq\w*|\w+_eq")
_ASSERTING_MACRO = re.compile(r"assert|expect|check|verify|should|must|(^|_)ne$")
_FAILS = re.compile(r"fail|Fail(Now)?|Errorf?|Fatalf?|panic|unreachable")


def fails(node: Node) -> bool:
    """Whether the statement ends its test in failure."""
    if node.kind in ("raise_statement", "throw_statement"):
        return True
    return node.kind == "call" and bool(_FAILS.fullmatch(node.callee)) and node.chain[0] != "fmt"


def conditions(statement: Node) -> list[Node] | None:
    """What the statement demands, one part each; None if it is no assertion."""
    try:
        whole = statement.kids[0] if statement.kind == "assert" else _from_call(statement)
    except TypeError:  # not the arguments that its name usually takes
        whole = statement
    return None if whole is None else list(parts_of(whole))


def matcher_of(statement: Node) -> str:
    """Return the name of an assertion, with those of its tolerances."""
    if statement.kind != "assert":
        return statement.callee
    approximations = (node for node in statement.walk() if node.callee == "approx")
    return " ".join(keyword for node in approximations for keyword in node.options)


def parts_of(condition: Node) -> Iterator[Node]:
    if condition.is_op("and"):
        for part in condition.kids:
            yield from parts_of(part)
    else:
        yield _plain(condition)


def _plain(condition: Node) -> Node:
    if condition.callee in ("DeepEqual", "Equal") and len(condition.args) == 2:
        return op("==", *condition.args)
    for a, b in (condition.kids, condition.kids[::-1]) if condition.is_op("==") else ():
        if b.callee == "approx" and b.args:
            tolerances = [*b.args[1:], *b.options.values()] or [lit("1e-6")]
            numbers = [t.number for t in tolerances if t.number is not None]
            return _near(a, b.args[0], max(numbers, default=None), tolerances[0])
    return condition


def _from_call(node: Node) -> Node | None:
    chain = node.chain
    args = node.args
    if node.kind not in ("call", "member") or not chain[-1]:
        return None
    last = chain[-1]
    if chain[0] == "expect" and len(chain) > 1 and last not in ("assertions", "extend"):
        subject = node
        while subject.kids and not (
            subject.kind == "call" and subject.kids[0].text in ("expect", "soft")
        ):
            subject = subject.kids[0]
        args = [*subject.args[:1], *args]
        if last in ("true", "false"):
            return op("==", args[0], TRUE if last == "true" else FALSE)
        meant = _meaning(re.sub(r"^to(Be(?=.))?", "", last), args, node)
        return negated(meant) if "not" in chain else meant
    if node.kind != "call":
        return None
    if "raises" in last.lower() and len(args) > 1:
        kind, *rest = args
        message = rest.pop(0) if "Regex" in last else NONE
        keywords = [kid for kid in node.kids if kid.kind == "kw"]
        return raises(Node("call", "", [*rest, *keywords]), kind, message) if rest else None
    by_object = chain[0] in _ASSERTERS and len(chain) > 1 and not _NOT_ASSERTIONS.fullmatch(last)
    if _MACRO.match(node.source) and not _ASSERTING.match(last):
        return _from_macro(node)
    if not (by_object or _ASSERTING.match(last) or (len(chain) == 1 and _BARE.fullmatch(last))):
        return None
    if last in ("expect", "check", "check_call", "check_output", "verify") and len(chain) > 1:
        return None
    if chain[0] in ("assert", "require") and args and args[0].text == "t":  # testify
        args = args[1:]
    if len(chain) > 1 and not by_object and chain[0] not in ("self", "cls"):
        return node  # a mock's own assertion
    if last == "not":
        return op("!=", *args[:2])
    word = re.sub(r"^(debug_)?assert_?", "", last)
    positive = re.sub(r"^(doesN|n)ot|Not", "", word)
    meant = _meaning(positive, args, node)
    if last in ("equal", "deepEqual") and chain[0] == "assert":
        meant.source = b"coercing"
    return negated(meant) if positive != word else meant


def _from_macro(node: Node) -> Node | None:
    if node.callee == "prop_assert" and node.args:
        return node.args[0]
    if _EQUALITY_MACRO.fullmatch(node.callee) and len(node.args) == 2:
        return op("==", *node.args)
    if _EQUALITY_MACRO.fullmatch(node.callee) or _ASSERTING_MACRO.search(node.callee):
        return call(f"{node.callee}!", *node.args)
    return None


def _meaning(word: str, args: list[Node], original: Node) -> Node:
    options = original.options
    if "delta" in options:
        return _near(args[0], args[1], options["delta"].number, options["delta"])
    for pattern, arity, meaning in _MEANINGS:
        if re.fullmatch(pattern, word, re.IGNORECASE):
            return meaning(*[*args, *filter(None, [options.get("places")])][:arity])
    return call(word, *args)
