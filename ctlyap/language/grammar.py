"""The grammar of the equation language: text in, a tree out. Nothing is evaluated here."""

import importlib.util
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from ctlyap.algebra.numbers import FUNCTIONS
from ctlyap.errors import ModelError
from ctlyap.language import spelling
from ctlyap.language.spelling import Respelled, Rule
from ctlyap.language.spelling import plain_name as plain_name

MAX_LENGTH = 100_000
MAX_DEPTH = 100

_GRAMMAR = r"""
model: _END* equation ((_END+ | ",") equation)* _END*
equation: sum "=" sum
?expression: sum
function: sum (_END equation ("," equation)*)?
?sum: product (SIGN product)*
?product: signed (TIMES signed | adjacent)*
?signed: power | number_power | SIGN signed
?adjacent: power
?power: primed (_POWER signed)?
?number_power: number (_POWER signed)? -> power
?primed: atom PRIMES?
number: NUMBER
?atom: NAME -> name
    | NAME "[" sum "]" -> index
    | NAME "_{" sum "}" -> index
    | NAME STEP -> index
    | FUNCTION "(" sum ("," sum)* ")" -> call
    | NABLA "(" sum ")" -> nabla
    | ROOT (atom | number) -> root
    | "(" sum ")" -> brackets
    | "{" sum "}" -> brackets
    | FRACTION "{" sum "}" "{" sum "}" -> fraction
    | OPEN sum _CLOSE -> norm
    | ANGLE sum "," sum _END_ANGLE -> inner

SIGN: "+" | "-"
TIMES: /\*(?!\*)|\//
_POWER: "^" | "**"
PRIMES: /'+/
OPEN: /\|\|?|‖/
_CLOSE.2: /(\|\|?|‖)(?=\s*(\^|\*\*))/
ANGLE: "<" | "⟨"
_END_ANGLE: ">" | "⟩"
ROOT: "√"
FRACTION: /\\frac/
STEP: "_k"
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
_IDENTIFIER: /[A-Za-zΑ-Ωα-ω]((?<![Α-Ωα-ω])[A-Za-z]|[0-9]|_(?!k(?![A-Za-z0-9_]))[A-Za-z0-9])*/
NAME: _IDENTIFIER
FUNCTION.2: _IDENTIFIER /(?=[ ]*\()/
NABLA: /∇[ ]*/ _IDENTIFIER?
_END: ";" | "\n"
%ignore " "
"""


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
    bracketed: bool = False
    """Whether it stood in brackets of its own."""
    bare_root: bool = False
    """Whether it is a √ with no brackets about its argument."""

    def walk(self) -> Iterator[Node]:
        """This node and all below it."""
        yield self
        for child in self.children:
            yield from child.walk()

    def __str__(self) -> str:
        """The expression in the language's plain spelling, by which certificates name it."""
        parts = [child._within(self.kind) for child in self.children]
        if self.kind == "sum":
            if self.text[0] == "+" and (self.children[0].kind, self.children[0].text) == (
                "sum",
                "-",
            ):
                parts[0] = parts[0][1:-1]
            for i, part in enumerate(parts):
                parts[i] = f"({part})" if part[0] == "-" and (i or self.text[0] == "-") else part
            joined = "".join(f" {op} {part}" for op, part in zip(self.text, parts, strict=True))
            return joined[3:] if self.text[0] == "+" else "-" + joined[3:]
        if self.kind == "product":
            if (self.children[0].kind, self.children[0].text) == ("sum", "-"):
                parts[0] = parts[0][1:-1]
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
        text = str(self)
        # A call may be a product, as in (a(b))^2, so it keeps the brackets that it was given.
        kept = self.kind == "call" and self.bracketed and parent in ("product", "power")
        product = kept and self.text not in FUNCTIONS
        return f"({text})" if product or ranks.get(self.kind, 5) <= ranks.get(parent, 0) else text


class _TooDeep(Exception):
    pass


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

    function = model

    def brackets(self, inside: Node) -> Node:
        return replace(inside, bracketed=True)

    def equation(self, left: Node, right: Node) -> Node:
        return _node("equation", "", left, left, right)

    def sum(self, *items: Token | Node) -> Node:
        return _chain("sum", "+", items)

    signed = sum

    def product(self, *items: Token | Node) -> Node:
        return _chain("product", "*", items)

    def power(self, base: Node, exponent: Node | None = None) -> Node:
        return base if exponent is None else _node("power", "", base, base, exponent)

    def fraction(self, token: Token, top: Node, bottom: Node) -> Node:
        return self.brackets(_node("product", "*/", token, *map(self.brackets, (top, bottom))))

    def primed(self, base: Node, primes: Token) -> Node:
        return _node("primed", str(primes), base, base)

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
        root = _node("call", "sqrt", token, argument)
        return replace(root, bare_root=not argument.bracketed)


@cache
def _parser() -> Lark:
    """Its tables are kept beside this module's bytecode, where that folder can be written."""
    tables = f"{importlib.util.cache_from_source(__file__)}.lark"
    starts = ["model", "expression", "function"]
    return Lark(_GRAMMAR, start=starts, parser="lalr", transformer=_Nodes(), cache=tables)


def _parse(text: str, start: str, rules: Sequence[Rule]) -> Any:
    if len(text) > MAX_LENGTH:
        raise ModelError(f"the text is longer than {MAX_LENGTH} characters")
    source = spelling.respell(text, rules)
    if not source.plain.strip():
        raise ModelError("the model is empty" if start == "model" else f"{text!r:.40} has no value")
    plain = source.plain if start == "model" else source.plain.replace("\n", " ")
    try:
        found: Any = _parser().parse(plain, start=start)
    except _TooDeep:
        raise ModelError(f"an expression is nested more than {MAX_DEPTH} deep") from None
    except UnexpectedInput as error:
        raise _unexpected(source, error) from None
    if source.plain == text:
        return found
    if start == "expression":
        return _placed(found, source)
    return tuple(_placed(part, source) for part in found)


def _placed(node: Node, source: Respelled) -> Node:
    """The tree with its positions in the user's own text."""
    children = tuple(_placed(child, source) for child in node.children)
    return replace(node, children=children, position=source.origins[node.position])


def _unexpected(source: Respelled, error: UnexpectedInput) -> ModelError:
    token, plain = getattr(error, "token", None), source.plain
    ended = token is not None and token.type == "$END"
    position = len(plain.rstrip()) if ended else error.pos_in_stream or 0
    found = "end" if ended or plain[position] == "\n" else repr(str(token or plain[position])[:30])
    expected = getattr(error, "accepts", None) or ()
    wanted = {"RPAR": ")", "RSQB": "]", "RBRACE": "}", "EQUAL": "="}
    missing = [sign for name, sign in wanted.items() if name in expected]
    hint = source.hint(position)
    if not hint and missing and found in ("end", "'='", "';'"):
        hint = f"is a {missing[0]!r} missing?"
    elif not hint and not found.isascii():
        hint = unicodedata.name(plain[position], "").lower()
    return source.error(position, f"unexpected {found}" + f" ({hint})" * bool(hint))


@lru_cache(maxsize=256)
def parse_model(text: str) -> tuple[Node, ...]:
    """The equations of `text`, which `;`, `,` or line ends separate."""
    equations: tuple[Node, ...] = _parse(text, "model", spelling.MODEL)
    return equations


@lru_cache(maxsize=1024)
def parse_expression(text: str, rules: tuple[Rule, ...] = ()) -> Node:
    """One expression, such as a parameter's value, with any further rules of spelling."""
    expression: Node = _parse(text, "expression", rules)
    return expression


def parse_function(text: str, rules: tuple[Rule, ...]) -> tuple[Node, ...]:
    """A Lyapunov function, and then the equations that follow its `where`."""
    parts: tuple[Node, ...] = _parse(text, "function", rules)
    return parts
