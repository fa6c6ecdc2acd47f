"""One small syntax tree for every language, with nothing of a file's formatting left in it."""

from collections.abc import Callable, Iterator, Mapping, Sequence

# The kinds that rules look at, and what they hold. Any other kind keeps the parser's name.
#
#   name, lit   text (a string literal keeps a leading quote)
#   member      text; object          call    callee, *arguments      kw      text; value
#   list, dict  items; pairs          pair    key, value              op      text; operands
#   func        text; parameters, body, *decorators                   class   the same, with bases
#   block       statements            assign  target, value           assert  condition
#   if          condition, then, else?      for   target, items, body, index?
#   return
#   try         body, *handlers       handler caught, body            with    items, body
#   import      `kw`s of local name and origin                        each    any item of a list


class Node:
    __slots__ = ("_key", "_kids", "kind", "line", "source", "text")

    def __init__(
        self,
        kind: str,
        text: str = "",
        kids: "Sequence[Node] | Callable[[], Sequence[Node]]" = (),
        line: int = 0,
        source: bytes = b"",
    ) -> None:
        self.kind = kind
        self.text = text
        self.line = line
        self.source = source
        self._kids = kids
        self._key = ""

    @property
    def kids(self) -> "Sequence[Node]":
        """Bodies are built when first read: most tests in a changed file have not changed."""
        if callable(self._kids):
            self._kids = self._kids()
        return self._kids

    @property
    def key(self) -> str:
        """Equal for two nodes that say the same."""
        if not self._key:
            inside = [kid.key for kid in self.kids]
            if self.kind == "dict" or self.is_op("==", "!="):
                inside.sort()
            self._key = f"{self.kind}:{self.text}({','.join(inside)})"
        return self._key

    def is_op(self, *operators: str) -> bool:
        return self.kind == "op" and self.text in operators

    def with_kids(self, kids: "Sequence[Node]") -> "Node":
        return Node(self.kind, self.text, kids, self.line)

    def walk(self) -> "Iterator[Node]":
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += node.kids

    @property
    def string(self) -> str | None:
        return self.text[1:] if self.kind == "lit" and self.text.startswith('"') else None

    @property
    def number(self) -> float | None:
        try:
            return float(self.text) if self.kind == "lit" else None
        except ValueError:
            return None

    @property
    def is_data(self) -> bool:
        """A literal, or a collection of nothing else."""
        holder = self.kind in ("list", "dict", "pair")
        return self.kind == "lit" or (holder and all(kid.is_data for kid in self.kids))

    @property
    def chain(self) -> list[str]:
        """The names along `a.b(x).c`: a, b, c."""
        if self.kind == "member":
            return [*self.kids[0].chain, self.text]
        return self.kids[0].chain if self.kind == "call" else [self.text * (self.kind == "name")]

    @property
    def callee(self) -> str:
        """The last name of what a call calls."""
        named = self.kind == "call" and self.kids[0].kind in ("name", "member")
        return self.kids[0].text if named else ""

    @property
    def receiver(self) -> "Node":
        """The x of `x.f(a)`, or of `f(x, a)`."""
        return [*self.kids[0].kids, *self.args, self][0]

    @property
    def args(self) -> "list[Node]":
        return [kid for kid in self.kids[1:] if kid.kind != "kw"] if self.kind == "call" else []

    @property
    def options(self) -> "Mapping[str, Node]":
        """A call's keyword arguments, or an object's fields."""
        pairs = {k.kids[0].string or "": k.kids[1] for k in self.kids if k.kind == "pair"}
        return pairs | {kid.text: kid.kids[0] for kid in self.kids if kid.kind == "kw"}

    def literals(self) -> set[str]:
        return {node.text for node in self.walk() if node.kind == "lit"}


def name(text: str) -> Node:
    return Node("name", text)


def lit(text: str) -> Node:
    return Node("lit", text)


def string(text: str) -> Node:
    return Node("lit", f'"{text}')


def call(callee: str, *args: Node) -> Node:
    return Node("call", "", [name(callee), *args])


_FLIPPED = {">": "<", ">=": "<="}
_OPPOSITE = {"==": "!=", "<": ">=", "<=": ">", "in": "not in", "and": "or"}
_OPPOSITE |= {b: a for a, b in _OPPOSITE.items()}


def op(operator: str, *operands: Node) -> Node:
    if operator in _FLIPPED:
        return Node("op", _FLIPPED[operator], operands[::-1])
    return negated(operands[0]) if operator == "not" else Node("op", operator, operands)


def negated(node: Node) -> Node:
    if node.is_op("not"):
        return node.kids[0]
    if node.is_op("and", "or"):
        return op(_OPPOSITE[node.text], *map(negated, node.kids))
    if node.is_op(*_OPPOSITE):
        return op(_OPPOSITE[node.text], *node.kids)
    return Node("op", "not", [node])


TRUE, FALSE, NONE = lit("true"), lit("false"), lit("none")
