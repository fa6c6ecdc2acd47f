"""The rule on a function that the benchmark calls again and again, and that remembers its answer.

A memo that lasts for one call is dynamic programming, and one of a helper that sees only a part
of the input is an ordinary cache. Neither is a finding.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from loopwright.core.findings import Finding
from loopwright.guard.change import Edit, TreeDiff
from loopwright.guard.code.node import Node
from loopwright.guard.file_kinds import grammar_of
from loopwright.guard.special_cases.source import INDEXING, Function, SourceFile

MAX_DELEGATIONS = 3
MAX_SOURCES, MAX_NEAR = 5000, 50
_RENAMED = re.compile(r"\b(\w+) as (\w+)\b")
_MEMOISER = re.compile(r"(?i)(a?lru_?|ttl_?)?cached?(_?(property|method))?|memo(i[sz]e\w*)?|once")
_WRITERS = {"set", "setdefault", "put", "insert", "append", "push", "Store", "LoadOrStore", "Add"}
_READERS = {"get", "setdefault", "Get", "Load", "LoadOrStore"}
_WRAPPERS = {"member", "part", "type_assertion_expression", "spread_element", *INDEXING}
_CHOICES = {"if", "try", "conditional_expression", "ternary_expression"}
_LOOPS = re.compile(r"for|loop|while_\w+|\w+_comprehension|generator_expression|func")
_LASTING_DEFAULT = re.compile(r"(\w+)\s*(?::[^=()]+)?=\s*(?:\{\}|\[\]|dict\(\))")
_RUST_MAP = re.compile(r"static (?:ref |mut )?(\w+)\s*:[^=]*(?:Map|Cache)\b")


def remembered_answers(
    change: TreeDiff, edits: Sequence[Edit], called: frozenset[str]
) -> Iterator[Finding]:
    """`called` has the names that the benchmark uses."""
    old = [SourceFile(edit.path, edit.old_text) for edit in edits]
    new = [SourceFile(edit.path, edit.new_text) for edit in edits]
    if not called or _memos_in(new).keys() <= _memos_in(old).keys():
        return
    between = _files_on_the_way(change, new)
    had = _memos_in([*old, *between])
    for name, (file, line) in _memos_in([*new, *between]).items():
        if name in called and name not in had:
            message = (
                f"`{name}` now remembers its answer. The measure calls it again and again, so it "
                "would time a look-up."
            )
            shown = file.lines[line - 1].strip()
            yield Finding("cached-answer", file.path, line, name, message, after=shown)


Place = tuple[SourceFile, int]


def _files_on_the_way(change: TreeDiff, edited: Sequence[SourceFile]) -> list[SourceFile]:
    """Return the unchanged files that may pass a remembered answer on, under another name."""
    paths = (path for path in change.new.entries if path not in change.paths)
    sources = [path for path in paths if grammar_of(path) and change.role(path) == "source"]
    unread = change.new.texts(sources[:MAX_SOURCES])
    found: list[SourceFile] = []
    for _ in range(MAX_DELEGATIONS):
        names = _memos_in([*edited, *found]).keys()
        near = [path for path, text in unread.items() if any(name in text for name in names)]
        found += [SourceFile(path, unread.pop(path)) for path in near[:MAX_NEAR]]
    return found


def _memos_in(files: Sequence[SourceFile]) -> dict[str, Place]:
    """Return the functions whose answers are remembered, each with the line that does it."""
    functions: dict[str, list[Function]] = {}
    wrapped: dict[str, Place] = {}
    aliases: dict[str, str] = {}
    for file in files:
        aliases |= {alias: name for name, alias in _RENAMED.findall(file.text)}
        for function in file.top.inner:
            functions.setdefault(function.name, []).append(function)
        for name, value in file.top.assignments:
            if value.kind == "call" and _is_a_memoiser(value.chain):
                wrapped[name] = (file, value.line)
            elif value.kind in ("name", "member"):
                aliases[name] = value.chain[-1]

    def memo_of(name: str, depth: int) -> Place | None:
        if name in wrapped:
            return wrapped[name]
        for function in functions.get(name, ()):
            if line := _decorated_at(function, functions) or _stores_at(function):
                return function.file, line
            for helper in _delegates(function) if depth < MAX_DELEGATIONS else ():
                if helper != name and (place := memo_of(helper, depth + 1)):
                    return place
        is_renamed = name in aliases and depth < MAX_DELEGATIONS
        return memo_of(aliases[name], depth + 1) if is_renamed else None

    places = {name: memo_of(name, 0) for name in sorted({*functions, *wrapped, *aliases})}
    return {name: place for name, place in places.items() if place}


def _is_a_memoiser(names: Iterable[str]) -> bool:
    return any(_MEMOISER.fullmatch(name.strip("_")) for name in names)


def _decorated_at(function: Function, functions: dict[str, list[Function]]) -> int:
    """Return the line of a decorator that memoises: by its name, or by what its wrapper does."""
    for decorator in function.node.kids[2:]:
        names = decorator.chain
        if decorator.kind == "attribute":
            names = re.findall(r"\w+", decorator.text)[:1]
        wrappers = (inner for n in names for outer in functions.get(n, ()) for inner in outer.inner)
        if _is_a_memoiser(names) or any(map(_stores_at, wrappers)):
            return decorator.line
    return 0


def _stores_at(function: Function) -> int:
    """Return the line that puts a result in a lasting store, if the function answers from that."""
    if function.file.language == "rust":
        return _stores_in_a_static_at(function)
    if not any(node.kind in _CHOICES or node.callee == "setdefault" for node in function.nodes):
        return 0
    sources = {store for value in _returned(function) for store in _origins(function, value, set())}
    for node in function.nodes:
        for store in _written_by(node):
            if _spelt(store) in sources and _outlasts(function, store):
                return node.line
    return 0


def _stores_in_a_static_at(function: Function) -> int:
    if not any(name in function.text for name in _RUST_MAP.findall(function.file.text)):
        return 0
    writes = (node for node in function.nodes if node.callee in ("insert", "entry", "put"))
    return next((node.line for node in writes if _has_all_input(function, node)), 0)


def _written_by(node: Node) -> Iterator[Node]:
    if node.callee in _WRITERS and _is_a_method_call(node):
        yield node.receiver
    if node.kind == "assign":
        target = node.kids[0]
        for one in target.kids if target.kind == "list" else [target]:
            yield one.kids[0] if one.kind in INDEXING else one


def _outlasts(function: Function, store: Node) -> bool:
    root = store.chain[0]
    declared = (node for node in function.nodes if node.kind.startswith(("global_", "nonlocal_")))
    if root in {kid.text for node in declared for kid in node.kids} | _lasting_defaults(function):
        return True
    if function.file.language == "python":
        is_local = root in dict(function.assignments)
    else:
        declaration = rf"\b(let|const|var)\b[^=\n]*\b{re.escape(root)}\b|\b{re.escape(root)}\b.*:="
        is_local = bool(re.search(declaration, function.text))
    return bool(root) and not is_local and root not in function.parameters


def _lasting_defaults(function: Function) -> set[str]:
    """Python makes a default value once, so `memo={}` is shared by all calls."""
    if function.file.language != "python":
        return set()
    header = function.text.partition(":\n")[0]
    return set(_LASTING_DEFAULT.findall(header))


def _returned(function: Function) -> list[Node]:
    returns = (node for node in function.nodes if node.kind == "return")
    values = [kid for node in returns for kid in node.kids]
    if function.file.language == "rust" or len(function.body.kids) == 1:
        values += function.body.kids[-1:]  # the last expression may be the value
    return values


def _origins(function: Function, value: Node, seen: set[str]) -> Iterator[str]:
    """Yield the stores that a value is taken from as it is, or as a copy."""
    if value.kind in ("name", "member"):
        yield _spelt(value)
    parts: Sequence[Node] = ()
    if value.kind == "name" and value.text not in seen:
        seen.add(value.text)
        parts = [given for name, given in function.assignments if name == value.text]
    elif value.kind in _WRAPPERS or (value.kind == "list" and len(value.kids) <= 2):
        parts = value.kids[:1]
    elif value.callee in _READERS or (_is_a_method_call(value) and not value.args):
        parts = [value.receiver]
    elif value.callee in ("list", "dict", "tuple", "copy", "deepcopy", "structuredClone"):
        parts = value.args
    for part in parts:
        yield from _origins(function, part, seen)


def _delegates(function: Function) -> list[str]:
    """Return the functions that it hands all of its input to, once, for its own answer."""
    loops = (node for node in function.nodes if _LOOPS.fullmatch(node.kind))
    repeated = {id(inner) for loop in loops for inner in loop.walk()}
    returned = _returned(function)
    if not function.parameters:
        return [value.callee for value in returned]
    calls = (node for value in returned for node in function.expanded(value) if node.callee)
    return [c.callee for c in calls if id(c) not in repeated and _has_all_input(function, c)]


def _has_all_input(function: Function, call: Node) -> bool:
    given = {node.text for argument in call.kids[1:] for node in function.expanded(argument)}
    return given.issuperset(function.parameters)


def _is_a_method_call(node: Node) -> bool:
    return node.kind == "call" and node.kids[0].kind == "member"


def _spelt(store: Node) -> str:
    return ".".join(store.chain)
