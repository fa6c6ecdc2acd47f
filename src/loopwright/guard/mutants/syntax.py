"""What the operators ask of a syntax tree, in the same words for every language."""

from tree_sitter import Node

BINARY = ("binary_operator", "boolean_operator", "comparison_operator", "binary_expression")
BLOCKS = ("block", "statement_block", "statement_list")
CALLS = ("call", "call_expression", "new_expression", "macro_invocation")
CHOICES = (
    "if_statement",
    "elif_clause",
    "if_expression",
    "conditional_expression",
    "ternary_expression",
)
FUNCTIONS = (
    "function_definition",
    "function_declaration",
    "method_declaration",
    "func_literal",
    "function_item",
    "closure_expression",
)
STRINGS = ("string", "interpreted_string_literal", "raw_string_literal", "string_literal")


def text(node: Node | None) -> str:
    """Return a node's source. Bytes that are not UTF-8 survive the way back."""
    if node is None or node.text is None:
        return ""
    return node.text.decode(errors="surrogateescape")


def field(node: Node, *names: str) -> Node | None:
    """Return the first of these fields that the node has."""
    for name in names:
        if child := node.child_by_field_name(name):
            return child
    return None


def parts(node: Node | None) -> list[Node]:
    """Return the children that are neither punctuation nor comments."""
    if node is None:
        return []
    return [child for child in node.named_children if "comment" not in child.type]


def parent_type(node: Node) -> str:
    return node.parent.type if node.parent else ""


def unwrapped(node: Node) -> Node:
    """Return the expression inside any parentheses."""
    while node.type == "parenthesized_expression" and len(parts(node)) == 1:
        node = parts(node)[0]
    return node


def signs(node: Node) -> list[Node]:
    """Return the operators of an expression. Python's `a < b < c` has two."""
    return [child for child in node.children if not child.is_named]


def callee(node: Node) -> str:
    """Return what a call calls, as it is written. It is empty for any other node."""
    if node.type not in CALLS:
        return ""
    return text(field(node, "function", "constructor", "macro"))


def condition(node: Node) -> Node | None:
    """Return what an `if` or a conditional expression tests."""
    if node.type not in CHOICES:
        return None
    if node.type == "conditional_expression":
        tested = next(iter(parts(node)[1:]), None)
    else:
        tested = field(node, "condition")
    return unwrapped(tested) if tested else None


def statements(body: Node | None) -> list[Node]:
    """Return a block's statements. A body with no braces is its own one statement."""
    if body is None:
        return []
    if body.type not in BLOCKS:
        return [body]
    inside = parts(body)
    if len(inside) == 1 and inside[0].type == "statement_list":
        return parts(inside[0])
    return inside


def enclosing_function(node: Node) -> Node | None:
    """Return the nearest function around a node, in Python, Go or Rust."""
    outer = node.parent
    while outer and outer.type not in FUNCTIONS:
        outer = outer.parent
    return outer
