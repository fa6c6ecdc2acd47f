"""Parse Python, JavaScript, TypeScript, Go and Rust into `Node`s."""

import ast
import itertools
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module

from tree_sitter import Language, Parser
from tree_sitter import Node as Raw

from loopwright.guard.code.node import Node, lit, name, op, string

_IGNORED = {"comment", "line_comment", "block_comment", "type_annotation", "type_arguments"}
_IGNORED |= {"line_continuation", "optional_chain", "mutable_specifier", "empty_statement"}
_OPERATORS = {
    "===": "==",
    "!==": "!=",
    "is": "==",
    "is not": "!=",
    "&&": "and",
    "||": "or",
    "!": "not",
}
_CONSTANTS = {"True": "true", "False": "false", "None": "none", "null": "none", "nil": "none"}
Rule = Callable[[Raw], Node]
_RULES: dict[str, Rule] = {}


@cache
def _language(grammar: str) -> Language:
    if grammar in ("typescript", "tsx"):
        return Language(getattr(import_module("tree_sitter_typescript"), f"language_{grammar}")())
    return Language(import_module(f"tree_sitter_{grammar}").language())


def parse(grammar: str, source: bytes) -> Raw:
    return Parser(_language(grammar)).parse(source).root_node


def convert(raw: Raw | None) -> Node:
    if raw is None:
        return Node("block")
    rule = _RULES.get(raw.type)
    if rule:
        node = rule(raw)
    else:
        node = Node(raw.type, "" if raw.named_child_count else _text(raw), _kids(raw))
    node.line = node.line or raw.start_point[0] + 1
    return node


def _text(raw: Raw | None) -> str:
    return (raw.text or b"").decode(errors="replace") if raw else ""


def _named(raw: Raw | None) -> list[Raw]:
    return [child for child in raw.named_children if child.type not in _IGNORED] if raw else []


def _kids(raw: Raw | None) -> list[Node]:
    return [convert(child) for child in _named(raw)]


def _field(raw: Raw, *names: str) -> Raw | None:
    return next(filter(None, map(raw.child_by_field_name, names)), None)


def _for(types: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(types.split(), rule))
        return rule

    return register


@_for("identifier shorthand_property_identifier_pattern self this type_identifier")
def _name(raw: Raw) -> Node:
    return name(_text(raw))


@_for("true false none null nil undefined boolean_literal ellipsis")
def _constant(raw: Raw) -> Node:
    return lit(_CONSTANTS.get(_text(raw), _text(raw)))


@_for("integer float number int_literal float_literal integer_literal")
def _number(raw: Raw) -> Node:
    digits = re.sub(r"_|([iuf]\d+|[iu]size|[nL])$", "", _text(raw)).lower()
    for read in (lambda: int(digits, 0), lambda: float(digits)):
        with suppress(ValueError, OverflowError):
            return lit(str(read()).removesuffix(".0"))
    return lit(digits)


@_for("string template_string interpreted_string_literal raw_string_literal string_literal")
def _string(raw: Raw) -> Node:
    parts = _named(raw)
    if any(part.type in ("interpolation", "template_substitution") for part in parts):
        pieces = [p for p in parts if p.type not in ("string_start", "string_end")]
        return Node(
            "format",
            "",
            [
                _kids(p)[0] if p.type.endswith("tion") and _named(p) else string(_text(p))
                for p in pieces
            ],
        )
    text = _text(raw)
    if "\\" in text or text[0] not in "'\"`" or text.startswith(('"""', "'''")):
        with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(re.sub(r"^[fF]", "", text))
            return string(value if isinstance(value, str) else repr(value))
    return string(re.sub(r"""^\w*#*['"`]|['"`]#*$""", "", text))


@_for("regex")
def _regex(raw: Raw) -> Node:
    return string(_text(_field(raw, "pattern")))


@_for("concatenated_string")
def _concatenation(raw: Raw) -> Node:
    parts = _kids(raw)
    if all(part.string is not None for part in parts):
        return string("".join(part.string or "" for part in parts))
    return Node("format", "", parts)


@_for(
    "parenthesized_expression await await_expression as_expression satisfies_expression type"
    " non_null_expression literal_element as_pattern_target with_item decorator else_clause"
    " required_parameter optional_parameter typed_parameter default_parameter parameter"
    " typed_default_parameter assignment_pattern generic_function reference_expression"
    " reference_pattern finally_clause"
)
def _wrapper(raw: Raw) -> Node:
    inside = _named(raw)
    return convert(inside[0] if inside else None)


@_for("expression_statement export_statement")
def _statement(raw: Raw) -> Node:
    inside = _named(raw)
    return convert(inside[0]) if len(inside) == 1 else Node("list", "tuple", _kids(raw))


@_for("attribute member_expression selector_expression field_expression scoped_identifier")
def _member(raw: Raw) -> Node:
    if raw.parent and raw.parent.type.endswith("attribute_item"):
        return Node("attribute", re.sub(r"\s", "", _text(raw)))
    parts = _named(raw)
    return Node("member", _text(parts[-1]), [convert(parts[0])])


@_for("call call_expression new_expression")
def _call(raw: Raw) -> Node:
    arguments = _field(raw, "arguments")
    listed = arguments is None or arguments.type in ("argument_list", "arguments")
    args = _kids(arguments) if listed else [convert(arguments)]
    args.sort(key=lambda arg: arg.text if arg.kind == "kw" else "")
    return Node("call", "", [convert(_field(raw, "function", "constructor")), *args])


@_for("macro_invocation")
def _macro(raw: Raw) -> Node:
    """The parser leaves a macro's arguments as tokens. Most are expressions, so parse them."""
    macro = convert(_field(raw, "macro"))
    tokens = _named(raw)[-1]
    again = parse("rust", b"const _: T = f(%b);" % (tokens.text or b"")[1:-1])
    value = None if again.has_error else _field(again.named_children[0], "value")
    args = _kids(_field(value, "arguments")) if value else [lit(" ".join(_text(tokens).split()))]
    return Node("list", "list", args) if macro.text == "vec" else Node("call", "", [macro, *args])


@_for("keyword_argument")
def _keyword(raw: Raw) -> Node:
    return Node("kw", _text(_field(raw, "name")), [convert(_field(raw, "value"))])


@_for("pair pair_pattern keyed_element field_initializer")
def _pair(raw: Raw) -> Node:
    key, *_, value = _named(raw)
    bare = (
        re.fullmatch(r"[A-Za-z_$][\w$]*", _text(key))
        and raw.parent
        and raw.parent.type != "dictionary"
    )
    return Node("pair", "", [string(_text(key)) if bare else convert(key), convert(value)])


@_for("dictionary object object_pattern field_initializer_list")
def _dict(raw: Raw) -> Node:
    def field(child: Raw) -> Node:
        short = child.type.startswith("shorthand")
        return (
            Node("pair", "", [string(_text(child)), name(_text(child))])
            if short
            else convert(child)
        )

    return Node("dict", "", [field(child) for child in _named(raw)])


@_for("list array array_expression array_pattern list_pattern slice_pattern")
def _list(raw: Raw) -> Node:
    return Node("list", "list", _kids(raw))


@_for("tuple tuple_expression tuple_pattern pattern_list expression_list")
def _tuple(raw: Raw) -> Node:
    items = _kids(raw)
    bare = raw.type == "expression_list" and len(items) == 1
    return items[0] if bare else Node("list", "tuple", items)


@_for("set")
def _set(raw: Raw) -> Node:
    return Node("list", "set", sorted(_kids(raw), key=lambda item: item.key))


@_for("literal_value")
def _go_literal(raw: Raw) -> Node:
    items = _kids(raw)
    return (
        Node("dict", "", items)
        if items and items[0].kind == "pair"
        else Node("list", "list", items)
    )


@_for("composite_literal")
def _go_composite(raw: Raw) -> Node:
    """Give the rows of a table their struct's field names, so that `row.want` can be read."""
    body = convert(_field(raw, "body"))
    kind = _field(raw, "type")
    struct = next((child for child in _named(kind) if child.type == "struct_type"), None)
    declared = _named(_named(struct)[0]) if struct else []
    fields = [string(_text(n)) for d in declared for n in d.children_by_field_name("name")]

    def keyed(row: Node) -> Node:
        pairs = [Node("pair", "", pair) for pair in zip(fields, row.kids, strict=False)]
        return Node("dict", "", pairs, row.line) if fields and row.kind == "list" else row

    return body.with_kids([keyed(row) for row in body.kids])


@_for("binary_operator boolean_operator binary_expression comparison_operator")
def _binary(raw: Raw) -> Node:
    operators = [" ".join(_text(child).split()) for child in raw.children if not child.is_named]
    operands = itertools.pairwise(_kids(raw))
    steps = [op(_OPERATORS.get(o, o), *pair) for o, pair in zip(operators, operands, strict=False)]
    return steps[0] if len(steps) == 1 else op("and", *steps)


@_for("unary_operator not_operator unary_expression")
def _unary(raw: Raw) -> Node:
    sign = _text(raw.children[0])
    operand = _kids(raw)[-1]
    if sign == "-" and operand.number is not None:
        return lit(f"-{operand.text}")
    return operand if sign in "&*" else op(_OPERATORS.get(sign, sign), operand)


@_for("module program source_file block statement_block declaration_list statement_list")
def _block(raw: Raw) -> Node:
    def statements() -> list[Node]:
        found: list[Node] = []
        attributes: list[Node] = []
        start = 0
        for child in _named(raw):
            node = convert(child)
            node.source = child.text or b""
            if not attributes:
                start = child.start_byte - raw.start_byte
            elif node.kind == "call":  # a macro, whose attributes hold for the tests that it makes
                node.source = (raw.text or b"")[start : child.end_byte - raw.start_byte]
            if child.type == "attribute_item":  # Rust puts these beside their item
                attributes += node.kids
            elif child.type == "statement_list":
                found += node.kids
            else:
                found.append(_decorate(node, attributes) if attributes else node)
                attributes = []
        return found

    return Node("block", "", statements)


def _decorate(node: Node, decorators: Sequence[Node]) -> Node:
    if node.kind not in ("func", "class"):
        return node
    source = "".join(d.text for d in decorators).encode() + node.source
    return Node(node.kind, node.text, lambda: [*node.kids, *decorators], node.line, source)


@_for("decorated_definition")
def _decorated(raw: Raw) -> Node:
    *decorators, definition = _named(raw)
    node = convert(definition)
    return Node(node.kind, node.text, lambda: [*node.kids, *map(convert, decorators)], node.line)


@_for(
    "function_definition function_declaration function_item function_expression arrow_function"
    " func_literal closure_expression lambda method_declaration method_definition"
)
def _function(raw: Raw) -> Node:
    def parts() -> list[Node]:
        one = _field(raw, "parameter")
        body = convert(_field(raw, "body"))
        params = [convert(one)] if one else _kids(_field(raw, "parameters"))
        # Go declares `a, b int` as one.
        params = [
            n for p in params for n in (p.kids[:-1] if p.kind.endswith("declaration") else [p])
        ]
        body = body if body.kind == "block" else Node("block", "", [body])
        return [Node("list", "tuple", params), body]

    return Node("func", _text(_field(raw, "name")), parts, source=raw.text or b"")


@_for("class_definition mod_item")
def _class(raw: Raw) -> Node:
    bases = Node("list", "tuple", _kids(_field(raw, "superclasses")))
    return Node("class", _text(_field(raw, "name")), [bases, convert(_field(raw, "body"))])


@_for(
    "assignment assignment_expression assignment_statement short_var_declaration let_declaration"
    " variable_declarator var_spec const_spec const_item static_item"
)
def _assignment(raw: Raw) -> Node:
    target = _field(raw, "left", "name", "pattern")
    value = _field(raw, "right", "value")
    return Node("assign", "", [convert(target), convert(value)]) if value else Node("block")


@_for("lexical_declaration variable_declaration var_declaration const_declaration var_spec_list")
def _declarations(raw: Raw) -> Node:
    kids = _kids(raw)
    return kids[0] if len(kids) == 1 else Node("block", "", kids)


@_for("assert_statement")
def _assert(raw: Raw) -> Node:
    return Node("assert", "", _kids(raw)[:1])


@_for("return_statement return_expression continue_statement break_statement")
def _return(raw: Raw) -> Node:
    return Node("return", raw.type.partition("_")[0], _kids(raw))


@_for("if_statement if_expression")
def _if(raw: Raw) -> Node:
    rest: list[Node] = []
    for branch in reversed([raw, *raw.children_by_field_name("alternative")]):
        if branch == raw or branch.type == "elif_clause":
            parts = [convert(_field(branch, part)) for part in ("condition", "consequence")]
            rest = [Node("if", "", [*parts, *rest], branch.start_point[0] + 1, branch.text or b"")]
        else:
            rest = [convert(branch)]
    first = _field(raw, "initializer")
    return Node("block", "", [convert(first), rest[0]]) if first else rest[0]


@_for("for_statement for_in_statement for_expression")
def _loop(raw: Raw) -> Node:
    clause = next((child for child in _named(raw) if child.type == "range_clause"), raw)
    target = _field(clause, "left", "pattern")
    items = _field(clause, "right", "value")
    if items is None:
        return Node("loop", "", _kids(raw))
    variable = convert(target)
    index: Sequence[Node] = ()
    if clause != raw and variable.kind == "list":  # Go's index comes first
        *index, variable = variable.kids
    return Node("for", "", [variable, convert(items), convert(_field(raw, "body")), *index])


@_for("range_expression update_expression inc_statement")
def _with_its_operator(raw: Raw) -> Node:
    operator = "".join(_text(child) for child in raw.children if not child.is_named)
    return Node(raw.type, operator, _kids(raw))


@_for("try_statement")
def _try(raw: Raw) -> Node:
    return Node("try", "", _kids(raw))


@_for("except_clause catch_clause")
def _handler(raw: Raw) -> Node:
    *caught, body = _kids(raw)
    return Node(
        "handler", "", [Node("list", "tuple", caught * (raw.type == "except_clause")), body]
    )


@_for("with_statement")
def _with(raw: Raw) -> Node:
    items = Node("list", "tuple", _kids(_named(raw)[0]))
    return Node("with", "", [items, convert(_field(raw, "body"))])


@_for(
    "import_statement import_from_statement future_import_statement use_declaration "
    "import_declaration"
)
def _import(raw: Raw) -> Node:
    names = []
    clause = re.sub(r"""#.*|^from \S+|['"].*""", "", _text(raw), flags=re.MULTILINE)
    for origin, alias in re.findall(r"([\w$.]+|\*)(?:\s+as\s+([\w$]+))?", clause):
        local = alias or origin.partition(".")[0]
        last = origin.rpartition(".")[2]
        if origin not in ("import", "from", "use", "type"):
            names.append(Node("kw", local, [name(last if alias and origin != "*" else local)]))
    return Node("import", _text(_field(raw, "module_name", "source")).strip("'\""), names)
