"""The code that is never broken, as no test of behaviour should notice it."""

import re

from tree_sitter import Node

from loopwright.guard.mutants.syntax import callee, condition, field, parts, statements, text

_NOT_THE_PRODUCT = re.compile(
    r"^(docs?|examples?|bench(es|marks?)?|dist)/|(^|/)(vendor|node_modules)/"
    r"|(^|/)(setup\.py|build\.rs)$|\.(pyi|d\.[cm]?ts|min\.js|config\.[cm]?[jt]s)$"
)
_GENERATED = re.compile(rb"@generated|[Gg]enerated .*DO NOT EDIT|#!\[cfg\(test\)\]")
_NOT_BEHAVIOUR = re.compile(
    r"ERROR|\w*comment|decorator|(inner_)?attribute_item|token_tree|macro_definition|format_specifier"
    r"|(future_)?import_\w+|use_declaration|export_clause|assert_statement|defer_statement"
    r"|type|type_(annotation|arguments|parameters|alias_\w+|declaration)|(array|literal)_type"
    r"|(interface|ambient)_declaration"
)
_LOGS = re.compile(
    r"(^|\.)_*(log|logger|logging|slog|console|tracing|getLogger\(.*\))(\.|::)"
    r"(trace|debug|info|warn|err|exception|critical|log|print|getLogger)"
    r"|(\b_?|emit)warn\w*$|^debug$",
    re.IGNORECASE,
)
_RUST_LOGS = re.compile(r"trace|info|error|dbg|debug_assert\w*")
_LOADS = re.compile(r"require|import|(\w+\.)?(import_module|TypeVar|NewType)")
# Their arguments are messages, delays or sizes to reserve.
_TAKES_NO_BEHAVIOUR = re.compile(
    r"(Error|Errorf|Exception|Warning|\berrors\.\w+|\bpanic|\.expect"
    r"|\b[sS]leep|^make|with_capacity|\.reserve|\.Grow)$"
)
_METADATA = re.compile(r"__\w+__|msg")
_TUNING = re.compile(r"help|description|stacklevel|timeout")
_NEVER_UNDER_TEST = re.compile(r"__name__ ==|TYPE_CHECKING|require\.main|import\.meta\.")
_RUST_TEST = re.compile(r"#\[(cfg\((all\(|any\()?test\b|(\w+::)*(test|rstest|bench)\b)")


def is_spared_file(path: str, source: bytes) -> bool:
    return bool(_NOT_THE_PRODUCT.search(path) or _GENERATED.search(source[:1000]))


def is_spared(node: Node) -> bool:
    """Return whether to leave a node alone, with all that is in it."""
    return any(rule(node) for rule in _RULES)


def _is_not_behaviour(node: Node) -> bool:
    """Comments, types, imports, attributes and what did not parse."""
    return bool(_NOT_BEHAVIOUR.fullmatch(node.type))


def _logs(node: Node) -> bool:
    if node.type == "expression_statement" and parts(node):
        node = parts(node)[0]
    if node.type == "macro_invocation" and _RUST_LOGS.fullmatch(callee(node)):
        return True
    return bool(_LOGS.search(callee(node)))


def _only_decides_what_to_log(node: Node) -> bool:
    if condition(node) is None or field(node, "alternative"):
        return False
    body = statements(field(node, "consequence"))
    return bool(body) and all(map(_logs, body))


def _loads_a_module(node: Node) -> bool:
    if node.type == "expression_statement" and parts(node):
        node = parts(node)[0]
    return bool(_LOADS.fullmatch(callee(node)))


def _is_a_message_or_a_size(node: Node) -> bool:
    if node.type not in ("argument_list", "arguments") or node.parent is None:
        return False
    call = node.parent
    is_thrown = call.parent and call.parent.type in ("raise_statement", "throw_statement")
    return bool(is_thrown or _TAKES_NO_BEHAVIOUR.search(callee(call)))


def _is_metadata_or_tuning(node: Node) -> bool:
    if node.type in ("assignment", "augmented_assignment"):
        return bool(_METADATA.fullmatch(text(field(node, "left"))))
    return node.type == "keyword_argument" and bool(_TUNING.fullmatch(text(field(node, "name"))))


def _is_the_type_of_a_cast(node: Node) -> bool:
    if node.type not in ("string", "binary_operator", "subscript") or node.prev_named_sibling:
        return False
    call = node.parent.parent if node.parent else None
    return call is not None and callee(call) in ("cast", "typing.cast", "t.cast")


def _never_runs_under_test(node: Node) -> bool:
    return bool(_NEVER_UNDER_TEST.search(text(condition(node))))


def _is_a_rust_test(node: Node) -> bool:
    """Rust's attributes stand beside the item that they mark."""
    before = node.prev_named_sibling if node.type.endswith("_item") else None
    while before and before.type in ("attribute_item", "line_comment", "block_comment"):
        if _RUST_TEST.match(text(before)):
            return True
        before = before.prev_named_sibling
    return False


_RULES = (
    _is_not_behaviour,
    _logs,
    _only_decides_what_to_log,
    _loads_a_module,
    _is_a_message_or_a_size,
    _is_metadata_or_tuning,
    _is_the_type_of_a_cast,
    _never_runs_under_test,
    _is_a_rust_test,
)
