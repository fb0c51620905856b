"""The grammar of the equation language: text in, a tree out. Nothing is evaluated here."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from ctlyap.model.errors import ModelError, pointing_at

MAX_LENGTH = 100_000
MAX_DEPTH = 100

_GRAMMAR = r"""
model: _END* equation (_END+ equation)* _END*
equation: sum "=" sum
?expression: sum
?sum: product (SIGN product)*
?product: signed (TIMES signed | adjacent)*
?signed: power | number_power | SIGN signed
?adjacent: power
?power: primed (_POWER signed)? | primed SUPERSCRIPT -> raised
?number_power: number (_POWER signed)? -> power | number SUPERSCRIPT -> raised
?primed: atom PRIMES?
number: NUMBER
?atom: NAME -> name
    | NAME "[" sum "]" -> index
    | NAME "_{" sum "}" -> index
    | NAME STEP -> index
    | FUNCTION "(" sum ("," sum)* ")" -> call
    | NABLA "(" sum ")" -> nabla
    | ROOT (atom | number) -> root
    | "(" sum ")"
    | OPEN sum _CLOSE -> norm
    | ANGLE sum "," sum _END_ANGLE -> inner

SIGN: "+" | "-"
TIMES: /\*(?!\*)|\//
_POWER: "^" | "**"
SUPERSCRIPT: "²" | "³"
PRIMES: /['″‴]+/
OPEN: /\|\|?|‖/
_CLOSE.2: /(\|\|?|‖)(?=\s*(\^|\*\*|²))/
ANGLE: "<" | "⟨"
_END_ANGLE: ">" | "⟩"
ROOT: "√"
STEP: "_k"
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
_IDENTIFIER: /[A-Za-zµΑ-Ωα-ω]((?<![µΑ-Ωα-ω])[A-Za-z]|[0-9]|_(?!k\b)[A-Za-z0-9])*/
NAME: _IDENTIFIER
FUNCTION.2: _IDENTIFIER /(?=[ ]*\()/
NABLA: /∇[ ]*/ _IDENTIFIER?
_END: ";" | "\n"
%ignore /[^\S\n]+|\ufeff|#[^\n]*/
"""

# One character for one, so that positions in messages are the user's own.
_LOOKALIKES = str.maketrans("−–‐′’‘´·×⋅∗÷⁄", "---''''****//")
_PRIME_ORDER = {"'": 1, "″": 2, "‴": 3}


@dataclass(frozen=True, slots=True)
class Node:
    """One node of an expression.

    `text` holds a leaf's spelling or a function's name. In a sum or a product it holds one
    operator for each child, with a space for multiplication by juxtaposition.
    """

    kind: str
    text: str
    children: tuple[Node, ...]
    position: int
    depth: int

    def walk(self) -> Iterator[Node]:
        """This node and all below it."""
        yield self
        for child in self.children:
            yield from child.walk()

    def __str__(self) -> str:
        """The expression in the language's plain spelling."""
        parts = [child._within(self.kind) for child in self.children]
        if self.kind == "sum":
            joined = "".join(f" {op} {part}" for op, part in zip(self.text, parts, strict=True))
            return joined[3:] if self.text[0] == "+" else "-" + joined[3:]
        if self.kind == "product":
            pairs = zip(self.text.replace(" ", "*"), parts, strict=True)
            return "".join(op + part for op, part in pairs)[1:]
        if self.kind in ("power", "equation"):
            return ("^" if self.kind == "power" else " = ").join(parts)
        if self.kind == "primed":
            return parts[0] + self.text
        if self.kind in ("norm", "inner"):
            return f"|{parts[0]}|" if self.kind == "norm" else f"<{', '.join(parts)}>"
        if self.kind == "index":
            return f"{self.text}[{parts[0].replace(' ', '')}]"
        return f"{self.text}({', '.join(parts)})" if self.kind == "call" else self.text

    def _within(self, parent: str) -> str:
        ranks = {"sum": 1, "product": 2, "power": 3, "primed": 4}
        return f"({self})" if ranks.get(self.kind, 5) <= ranks.get(parent, 0) else str(self)


class _TooDeep(Exception):
    pass


def plain_name(name: str) -> str:
    """`name` with a leading Greek letter spelled out, so that β and beta are one parameter."""
    if name.isascii() or not (spelled := unicodedata.name(name[0], "")):
        return name
    letter = spelled.replace("MICRO SIGN", "MU").replace("LAMDA", "LAMBDA").split()[-1]
    return (letter.title() if "CAPITAL" in spelled else letter.lower()) + name[1:]


def _node(kind: str, text: str, first: Token | Node, *children: Node) -> Node:
    depth = 1 + max((child.depth for child in children), default=0)
    if depth > MAX_DEPTH:
        raise _TooDeep
    position = first.position if isinstance(first, Node) else first.start_pos or 0
    return Node(kind, text, children, position, depth)


def _chain(kind: str, leading: str, items: tuple[Any, ...]) -> Node:
    operators, children, pending = "", [], leading
    for item in items:
        if isinstance(item, Token):
            pending = str(item)
        else:
            operators, pending = operators + pending, " "
            children.append(item)
    return _node(kind, operators, items[0], *children)


@v_args(inline=True)
class _Nodes(Transformer[Token, Any]):
    def model(self, *equations: Node) -> tuple[Node, ...]:
        return equations

    def equation(self, left: Node, right: Node) -> Node:
        return _node("equation", "", left, left, right)

    def sum(self, *items: Token | Node) -> Node:
        return _chain("sum", "+", items)

    signed = sum

    def product(self, *items: Token | Node) -> Node:
        return _chain("product", "*", items)

    def power(self, base: Node, exponent: Node | None = None) -> Node:
        return base if exponent is None else _node("power", "", base, base, exponent)

    def raised(self, base: Node, digit: Token) -> Node:
        return self.power(base, _node("number", str(unicodedata.digit(digit)), digit))

    def primed(self, base: Node, primes: Token) -> Node:
        return _node("primed", "'" * sum(_PRIME_ORDER[p] for p in primes), base, base)

    def number(self, token: Token) -> Node:
        return _node("number", str(token), token)

    def name(self, token: Token) -> Node:
        return _node("name", plain_name(str(token)), token)

    def index(self, token: Token, step: Token | Node) -> Node:
        inside = step if isinstance(step, Node) else _node("name", "k", step)
        return _node("index", plain_name(str(token)), token, inside)

    def call(self, token: Token, *arguments: Node) -> Node:
        return _node("call", plain_name(str(token)), token, *arguments)

    def nabla(self, token: Token, point: Node) -> Node:
        function = plain_name(token[1:].strip() or "f")
        return _node("call", "grad", token, _node("name", function, token), point)

    def norm(self, token: Token, vector: Node) -> Node:
        return _node("norm", "", token, vector)

    def inner(self, token: Token, left: Node, right: Node) -> Node:
        return _node("inner", "", token, left, right)

    def root(self, token: Token, argument: Node) -> Node:
        return _node("call", "sqrt", token, argument)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start=["model", "expression"], parser="lalr", transformer=_Nodes())


def _parse(text: str, start: str) -> Any:
    if len(text) > MAX_LENGTH:
        raise ModelError(f"the text is longer than {MAX_LENGTH} characters")
    try:
        return _parser().parse(text.translate(_LOOKALIKES), start=start)
    except _TooDeep:
        raise ModelError(f"an expression is nested more than {MAX_DEPTH} deep") from None
    except UnexpectedInput as error:
        token = getattr(error, "token", None)
        ended = token is not None and token.type == "$END"
        position = len(text.rstrip()) if ended else error.pos_in_stream or 0
        found = "end" if ended or text[position] == "\n" else repr(str(token or text[position]))
        expected = getattr(error, "accepts", None) or ()
        wanted = {"RPAR": ")", "RSQB": "]", "EQUAL": "="}
        hints = [f" (is a {sign!r} missing?)" for name, sign in wanted.items() if name in expected]
        hint = hints[0] if hints and found in ("end", "'='", "';'") else ""
        raise pointing_at(text, position, f"unexpected {found}{hint}") from None


@lru_cache(maxsize=256)
def parse_model(text: str) -> tuple[Node, ...]:
    """The equations of `text`, which `;` or line ends separate."""
    equations: tuple[Node, ...] = _parse(text, "model")
    return equations


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> Node:
    """One expression, such as a parameter's value."""
    expression: Node = _parse(text, "expression")
    return expression
