"""The names that a source file defines: functions, types, members, constants and parameters."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from tree_sitter import Node

from loopwright.guard.code.syntax import parse
from loopwright.guard.file_kinds import grammar_of

Kind = Literal["function", "type", "constant", "field", "parameter"]

_TYPES_OF_KIND: dict[Kind, str] = {
    "function": "function_definition function_declaration generator_function_declaration"
    " method_definition method_signature abstract_method_signature method_declaration method_elem"
    " function_item function_signature_item macro_definition",
    "type": "class_definition class_declaration abstract_class_declaration interface_declaration"
    " type_alias_declaration enum_declaration internal_module type_spec type_alias struct_item"
    " enum_item union_item trait_item type_item mod_item",
    "constant": "assignment variable_declarator assignment_expression const_spec var_spec"
    " const_item static_item enum_assignment enum_variant",
    "field": "field_definition public_field_definition property_signature field_declaration pair"
    " pair_pattern",
}
_KIND_OF_TYPE = {name: kind for kind, names in _TYPES_OF_KIND.items() for name in names.split()}
_NAME_FIELDS = ("name", "left", "property", "key")
_FUNCTION_VALUES = ("arrow_function", "function_expression", "lambda", "func_literal")
_TOKEN = re.compile(rb"\w+|[^\w\s,;]")
_COMMENT = re.compile(rb"(?:^|\s)(?:#\s|//).*")
_DOES_NO_WORK = re.compile(r"""#|//|/\*|['"]|[\w.]*(warn|deprecat)\w*\(""", re.IGNORECASE)
_FORWARDS = re.compile(r"(?:return )?(?:await )?(?:\w+\.)?(\w+)\((?:[\s,*.]|[^\W\d]\w*+=?)*+\);?")
_RUST_TEST = re.compile(rb"#\[(cfg\((all\()?test\b|(\w+::)?test\b)")


@dataclass(eq=False)
class Definition:
    path: str
    # The names of the types and functions around it.
    scope: tuple[str, ...]
    name: str
    kind: Kind
    node: Node

    @cached_property
    def tokens(self) -> list[str]:
        """Its text without its own name, its comments and its layout."""
        text = _COMMENT.sub(b"", self.node.text or b"")
        tokens = (token.decode(errors="replace") for token in _TOKEN.findall(text))
        return [token for token in tokens if token != self.name]

    @cached_property
    def value(self) -> str:
        """What a constant is set to."""
        value = self.node.child_by_field_name("value") or self.node.child_by_field_name("right")
        return text_of(value)

    @cached_property
    def stands_for(self) -> str:
        """The name that it is another name for, or that it only hands its arguments to."""
        body = self.node.child_by_field_name("body")
        if self.kind != "function" or body is None:
            alias = self.value or text_of(self.node.child_by_field_name("type"))
            return alias if alias.isidentifier() else ""
        statements = body.named_children
        if statements and statements[0].type == "statement_list":
            statements = statements[0].named_children
        texts = [text_of(statement) for statement in statements]
        steps = [text for text in texts if not _DOES_NO_WORK.match(text)]
        forwarded = _FORWARDS.fullmatch(steps[0]) if len(steps) == 1 else None
        return forwarded[1] if forwarded else ""


def definitions_in(path: str, source: bytes, other_side: bytes = b"") -> list[Definition]:
    """Return the file's definitions in their order, each name once in its scope.

    A function that `other_side` has too is not looked into, as nothing in it was renamed.
    """
    found: dict[tuple[tuple[str, ...], str], Definition] = {}
    root = parse(grammar_of(path) or "", source)
    # Each node comes with its scope, and with how much of that scope is outside any function.
    stack: list[tuple[Node, tuple[str, ...], int | None]] = [(root, (), None)]
    while stack:
        node, scope, outside = stack.pop()
        for definition in _defined_by(path, node, scope, outside):
            found.setdefault((definition.scope, definition.name), definition)
            if definition.kind == "function" and outside is None:
                outside = len(definition.scope)
            scope = (*definition.scope, definition.name)
        if node.type == "impl_item":
            scope = (*scope, _type_name(node.child_by_field_name("type")))
        if node.type == "mod_item" and _is_for_tests(node):
            continue
        if _KIND_OF_TYPE.get(node.type) == "function" and _is_closed(path, node, other_side):
            continue
        stack += [(child, scope, outside) for child in reversed(node.named_children)]
    return list(found.values())


def _is_closed(path: str, function: Node, other_side: bytes) -> bool:
    """Go and Rust have no keywords, and define no field inside a function."""
    return path.endswith((".go", ".rs")) or (function.text or b"") in other_side


def _defined_by(
    path: str, node: Node, scope: tuple[str, ...], outside: int | None
) -> Iterator[Definition]:
    if node.type in _KIND_OF_TYPE:
        yield from _declared(path, node, scope, outside)
    elif node.type.startswith("shorthand_property") or _is_enum_member(node):
        if outside is not None or scope or node.type == "shorthand_property_identifier":
            yield Definition(path, scope, text_of(node), "field", node)
    elif name := _parameter_name(path, node):
        yield Definition(path, scope, name, "parameter", node)


def _declared(
    path: str, node: Node, scope: tuple[str, ...], outside: int | None
) -> Iterator[Definition]:
    kind = _KIND_OF_TYPE[node.type]
    target = next(filter(None, map(node.child_by_field_name, _NAME_FIELDS)), None)
    is_a_dict_key = node.type == "pair" and grammar_of(path) == "python"
    if target is None or is_a_dict_key or _is_for_tests(node):
        return
    if target.type in ("attribute", "member_expression"):
        owner, _, name = text_of(target).rpartition(".")
        if owner in ("self", "cls", "this"):
            yield Definition(path, scope[:outside], name, "field", node)
        elif outside is None:
            yield Definition(path, scope, name, _kind_by_value(node, "constant"), node)
    elif not target.type.endswith("identifier"):
        return
    elif node.type == "method_declaration":
        receiver = _type_name(node.child_by_field_name("receiver"))
        yield Definition(path, (receiver,), text_of(target), kind, node)
    elif outside is None or kind == "field":
        for name_node in node.children_by_field_name("name") or [target]:
            if name_node.is_named:
                yield Definition(path, scope, text_of(name_node), _kind_by_value(node, kind), node)


def _kind_by_value(node: Node, otherwise: Kind) -> Kind:
    value = node.child_by_field_name("value") or node.child_by_field_name("right")
    if value is not None and value.type in _FUNCTION_VALUES:
        return "function"
    if value is not None and value.type in ("class", "object"):
        return "type"
    return otherwise


def _is_enum_member(node: Node) -> bool:
    if node.type != "property_identifier":
        return False
    return node.parent is not None and node.parent.type == "enum_body"


def _parameter_name(path: str, node: Node) -> str:
    """Return the name of a parameter that a caller can name too, or ""."""
    if node.type in ("required_parameter", "optional_parameter"):
        is_a_field = node.children[0].type in ("accessibility_modifier", "readonly")
        return text_of(node.child_by_field_name("pattern")) if is_a_field else ""
    if not node.type.endswith(("identifier", "parameter")) or not path.endswith((".py", ".pyi")):
        return ""
    if node.parent is None or node.parent.type != "parameters":
        return ""
    return text_of(node.named_children[0] if node.named_children else node)


def _is_for_tests(node: Node) -> bool:
    before = node.prev_named_sibling if node.type.endswith("_item") else None
    while before is not None and before.type == "attribute_item":
        if _RUST_TEST.match(before.text or b""):
            return True
        before = before.prev_named_sibling
    return False


def _type_name(node: Node | None) -> str:
    """Return the `Cart` of Go's `(c *Cart[T])` or of Rust's `Cart<T>`."""
    words = re.findall(r"\w+", re.split(r"[<\[]", text_of(node))[0])
    return words[-1] if words else ""


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
