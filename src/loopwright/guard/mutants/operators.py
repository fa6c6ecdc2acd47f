"""The ways to break one node of a syntax tree.

Each is likely to build, and unlikely to leave the program's behaviour as it was.
"""

import re
from collections.abc import Callable, Iterator

from tree_sitter import Node

from loopwright.guard.mutants.syntax import (
    BINARY,
    BLOCKS,
    CALLS,
    STRINGS,
    callee,
    condition,
    enclosing_function,
    field,
    parent_type,
    parts,
    signs,
    statements,
    text,
    unwrapped,
)

# Each is a node, and the text to put in its place.
Swaps = Iterator[tuple[Node, str]]
Operator = Callable[[Node, str], Swaps]


def _both_ways(pairs: dict[str, str]) -> dict[str, str]:
    return pairs | {second: first for first, second in pairs.items()}


_ARITHMETIC = _both_ways({"+": "-", "*": "/", "<<": ">>", "&": "|"})
_ARITHMETIC |= {"//": "*", "%": "*", "**": "*", "^": "|"}
_BOUNDARIES = _both_ways({"<": "<=", ">": ">="})
_OPPOSITES = _both_ways(
    {"==": "!=", "===": "!==", "<": ">=", ">": "<=", "is": "is not", "in": "not in"}
)
_CONNECTIVES = _both_ways({"and": "or", "&&": "||"})
_BOOLEANS = _both_ways({"True": "False", "true": "false"})
_OPPOSITE_CALLS = _both_ways(
    {
        "min": "max",
        "Min": "Max",
        "any": "all",
        "some": "every",
        "floor": "ceil",
        "Floor": "Ceil",
        "lower": "upper",
        "toLowerCase": "toUpperCase",
        "ToLower": "ToUpper",
        "to_lowercase": "to_uppercase",
        "startswith": "endswith",
        "startsWith": "endsWith",
        "HasPrefix": "HasSuffix",
        "starts_with": "ends_with",
    }
)
_COMPOUND_ASSIGNMENTS = (
    "augmented_assignment",
    "augmented_assignment_expression",
    "assignment_statement",
    "compound_assignment_expr",
)
_ASSIGNMENTS = ("assignment", "assignment_expression", "assignment_statement")
_NUMBERS = ("integer", "float", "number", "int_literal", "float_literal", "integer_literal")
_NEGATIONS = ("not_operator", "unary_expression")
_LITERALS = (*_NUMBERS, "true", "false", "boolean_literal", "none", "null", "nil", "undefined")
_HOLDS_A_VALUE = (
    *BINARY,
    *_ASSIGNMENTS,
    "return_statement",
    "return_expression",
    "expression_list",
    "conditional_expression",
    "ternary_expression",
    "variable_declarator",
    "let_declaration",
    "const_item",
    "match_arm",
    "block",
    "argument_list",
    "arguments",
    "pair",
)
_ASSIGNS_A_VALUE = (*_ASSIGNMENTS, "expression_list", "variable_declarator", "let_declaration")
_CONVERTS = re.compile(r"\b(str|int|float|bool|list|tuple|iter|Path|String|Number|Boolean)$")
_TIDIES_UP = re.compile(r"\b(close|flush|sleep|__init__|super|^drop)$", re.IGNORECASE)


def arithmetic(node: Node, grammar: str) -> Swaps:
    """`a + b` becomes `a - b`, and `a += b` becomes `a -= b`."""
    if node.type not in (*BINARY, *_COMPOUND_ASSIGNMENTS) or _joins_text(node):
        return
    for sign in signs(node):
        bare = sign.type.removesuffix("=")
        if bare in _ARITHMETIC:
            yield sign, sign.type.replace(bare, _ARITHMETIC[bare])


def boundary(node: Node, grammar: str) -> Swaps:
    """`a < b` becomes `a <= b`."""
    if node.type in BINARY and not _clamps(node):
        yield from _swapped_signs(node, _BOUNDARIES)


def comparison(node: Node, grammar: str) -> Swaps:
    """`a == b` becomes `a != b`, and `a < b` becomes `a >= b`."""
    if node.type in BINARY:
        for sign, opposite in _swapped_signs(node, _OPPOSITES):
            if opposite != "not in" or grammar == "python":
                yield sign, opposite


def connective(node: Node, grammar: str) -> Swaps:
    """`a and b` becomes `a or b`."""
    if node.type in BINARY:
        yield from _swapped_signs(node, _CONNECTIVES)


def negation(node: Node, grammar: str) -> Swaps:
    """`not a` becomes `a`, and `if a` becomes `if not a`."""
    if _is_negated(node):
        yield node, text(parts(node)[0])
    tested = condition(node)
    if tested is None or _is_negated(tested) or tested.type.startswith("let_"):
        return
    if not any(comparison(tested, grammar)) and not any(connective(tested, grammar)):
        yield tested, _negated(tested, grammar)


def dropped_statement(node: Node, grammar: str) -> Swaps:
    """A call, an assignment, a count or a `raise` is left out."""
    if parent_type(node) in BLOCKS and _can_be_dropped(node, grammar):
        yield node, "pass" if grammar == "python" else ""


def returned_value(node: Node, grammar: str) -> Swaps:
    """A function returns something else, which is still a value."""
    values = _returned(node, grammar)
    for position, value in enumerate(values):
        inside = unwrapped(value)
        if inside.type in (*BINARY, *_LITERALS) or _is_negated(inside) or _is_plain_string(inside):
            continue  # another operator has it
        if grammar in ("go", "rust"):
            wrong = _wrong_value(value, _result_type(value, position, len(values)))
        elif grammar in ("typescript", "tsx"):
            wrong = "0 as never"
        else:
            wrong = "0"
        if wrong:
            yield value, wrong


def number(node: Node, grammar: str) -> Swaps:
    """A number grows by one. A factor is doubled, as rounding could hide less."""
    written = re.fullmatch(r"(\d[\d_]{0,17})(\.\d*)?([iuf]\d+|[iu]size|n)?", text(node))
    if node.type not in _NUMBERS or not written or node.parent is None:
        return
    around = {sign.type for sign in signs(node.parent)} if node.parent.type in BINARY else set()
    if around & _BOUNDARIES.keys() or node.parent.type == "field_expression":
        return  # `boundary` has the one, and the other is Rust's `pair.0`
    whole = int(written[1].replace("_", ""))
    is_a_factor = whole > 0 and around & {"*", "/", "//"}
    grown = whole * 2 if is_a_factor else whole + 1
    yield node, f"{grown}{text(node)[written.end(1) :]}"


def boolean(node: Node, grammar: str) -> Swaps:
    """`true` becomes `false`."""
    if node.type in ("true", "false", "boolean_literal"):
        yield node, _BOOLEANS[text(node)]


def opposite_call(node: Node, grammar: str) -> Swaps:
    """`min` becomes `max`, and `startswith` becomes `endswith`."""
    function = field(node, "function") if node.type in CALLS else None
    if function is None:
        return
    name = parts(function)[-1] if parts(function) else function
    if text(name) in _OPPOSITE_CALLS:
        yield name, _OPPOSITE_CALLS[text(name)]


def string(node: Node, grammar: str) -> Swaps:
    """A string or a pattern is emptied, and an empty string is filled."""
    if node.type == "regex_pattern":
        yield node, "(?:)"
    if not _is_plain_string(node) or parent_type(node) not in _HOLDS_A_VALUE:
        return
    if node.parent and field(node.parent, "key") == node:
        return
    prefix = "b" if text(node).startswith(("b", "rb")) else ""
    is_empty = not text(node).lstrip("rbu").strip("\"'`#")
    quote = "'" if text(node).endswith("'") else '"'
    yield node, f"{prefix}{quote}{'x' if is_empty else ''}{quote}"


def skipped_call(node: Node, grammar: str) -> Swaps:
    """`x = f(a)` and `x = a.f()` become `x = a`."""
    if node.type not in ("call", "call_expression") or parent_type(node) not in _ASSIGNS_A_VALUE:
        return
    function = field(node, "function")
    if function is None or _CONVERTS.search(text(function)):
        return
    # With no argument, it is the object of a method.
    inputs = parts(field(node, "arguments")) or parts(function)[:-1]
    if len(inputs) == 1 and inputs[0].type in (*CALLS, "identifier"):
        yield node, text(inputs[0])


# Where a line has several, the earlier is tried first.
OPERATORS: tuple[Operator, ...] = (
    boundary,
    arithmetic,
    connective,
    comparison,
    negation,
    opposite_call,
    dropped_statement,
    number,
    boolean,
    returned_value,
    string,
)
# It often does not build, or only crashes, so it is for a line that no other can break.
LAST_RESORT: Operator = skipped_call


def _swapped_signs(node: Node, table: dict[str, str]) -> Swaps:
    for sign in signs(node):
        if sign.type in table:
            yield sign, table[sign.type]


def _joins_text(node: Node) -> bool:
    """Subtracting strings only crashes, which the weakest test notices."""
    pending = parts(node)
    while pending:
        operand = unwrapped(pending.pop())
        if operand.type in (*STRINGS, "template_string", "concatenated_string"):
            return True
        if operand.type in (*BINARY, "expression_list"):
            pending += parts(operand)
    return False


def _clamps(node: Node) -> bool:
    """In `if a < b: a = b` and its like, it makes no difference which way a tie goes."""
    choice = node.parent
    while choice and choice.type == "parenthesized_expression":
        choice = choice.parent
    if choice is None or condition(choice) != node:
        return False
    chosen = statements(field(choice, "consequence") or parts(choice)[0])
    if len(chosen) != 1:
        return False
    value = re.sub(r"^(return |[\w.\[\]]+ = )?-?|;$", "", text(chosen[0]))
    return value in [text(operand) for operand in parts(node)]


def _is_negated(node: Node) -> bool:
    return node.type in _NEGATIONS and node.children[0].type in ("not", "!")


def _negated(node: Node, grammar: str) -> str:
    word = "not " if grammar == "python" else "!"
    if node.type in (*CALLS, "identifier", "attribute"):
        return f"{word}{text(node)}"
    return f"{word}({text(node)})"


def _is_plain_string(node: Node) -> bool:
    return node.type in STRINGS and all(part.type != "interpolation" for part in parts(node))


def _can_be_dropped(statement: Node, grammar: str) -> bool:
    if statement.type in ("raise_statement", "throw_statement", "inc_statement", "dec_statement"):
        return True
    action = statement
    while action.type in ("expression_statement", "await", "await_expression") and parts(action):
        action = parts(action)[0]
    if grammar == "rust" and not text(statement).endswith(";"):
        return False  # it is the block's value
    if action.type in CALLS:
        return not _TIDIES_UP.search(callee(action))
    if action.type == "assignment":
        return _replaces_a_value(action)
    return action.type in (*_ASSIGNMENTS, "update_expression", "delete_statement")


def _replaces_a_value(assignment: Node) -> bool:
    """Without a Python variable's first assignment, the code only crashes."""
    target = field(assignment, "left")
    function = enclosing_function(assignment)
    if target is None or function is None or field(assignment, "right") is None:
        return False
    if target.type != "identifier":
        return target.type in ("attribute", "subscript")
    earlier = (function.text or b"")[: assignment.start_byte - function.start_byte]
    name = re.escape(target.text or b"")
    is_a_parameter = text(target) in re.findall(r"\w+", text(field(function, "parameters")))
    indent = assignment.start_point[1]
    # One in a sibling branch, at the same depth, has given it no value on this path.
    return bool(is_a_parameter or re.search(rb"(?m)^\s{0,%d}%b =" % (indent - 1, name), earlier))


def _returned(node: Node, grammar: str) -> list[Node]:
    """Return the values that this statement, or this body with no `return`, gives back."""
    if node.type in ("return_statement", "return_expression"):
        values = parts(node)
        return parts(values[0]) if values and values[0].type == "expression_list" else values
    if grammar == "rust" and node.type == "block" and parent_type(node) == "function_item":
        is_a_statement = ("_statement", "_declaration", "_item")
        return [last for last in parts(node)[-1:] if not last.type.endswith(is_a_statement)]
    if node.type == "arrow_function" and parent_type(node) != "arguments":
        return [body for body in parts(node)[-1:] if body.type != "statement_block"]
    return []


def _result_type(value: Node, position: int, values: int) -> str:
    """Return the declared type of a value that a Go or Rust function returns."""
    function = enclosing_function(value)
    result = field(function, "result", "return_type") if function else None
    if result is None or result.type != "parameter_list":
        return text(result)
    types = [field(declared, "type") for declared in parts(result)]
    return text(types[position]) if len(types) == values else ""


def _wrong_value(value: Node, kind: str) -> str:
    """Go does not build with an unused variable, so the old value stays in use where it can."""
    wrong_values = {
        r"u?int\d*|float\d+|byte|rune|[iu](\d+|size)": f"{text(value)} + 1",
        r"f32|f64": f"{text(value)} + 1.0",
        r"bool": _negated(value, "go"),
        r"string": f'{text(value)} + "x"',
        r"error": "nil",
        r"\[\].*": f"{text(value)}[:0]",
        r"String|Vec<.*|Option<.*": "Default::default()",
    }
    if text(value) in ("None", "String::new()", "Vec::new()", "vec![]"):
        return ""
    return next((wrong for key, wrong in wrong_values.items() if re.fullmatch(key, kind)), "")
