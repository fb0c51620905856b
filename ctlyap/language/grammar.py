"""The grammar of the equation language: text in, a tree out. Nothing is evaluated here."""

import importlib.util
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import cast

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from ctlyap.errors import ModelError
from ctlyap.language import spelling
from ctlyap.language.spelling import Respelled, Substitution
from ctlyap.language.spelling import plain_name as plain_name
from ctlyap.language.tree import Node, node

MAX_LENGTH = 100_000

_GRAMMAR = r"""
model: _END* equation ((_END+ | ",") equation)* _END*
equation: sum "=" sum
expression: sum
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


def _node(kind: str, text: str, first: Token | Node, *children: Node) -> Node:
    """A node that begins where `first` does."""
    position = first.position if isinstance(first, Node) else first.start_pos or 0
    return node(kind, text, *children, position=position)


def _chain(kind: str, leading: str, items: tuple[Token | Node, ...]) -> Node:
    """A sum or a product. An operand with no operator before it has a space, or first `leading`."""
    operators, children = "", []
    operator = leading
    for item in items:
        if isinstance(item, Token):
            operator = str(item)
        else:
            operators += operator
            children.append(item)
            operator = " "
    return _node(kind, operators, items[0], *children)


@v_args(inline=True)
class _Nodes(Transformer[Token, object]):
    def model(self, *equations: Node) -> tuple[Node, ...]:
        return equations

    function = expression = model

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


def _parse(text: str, start: str, rules: Sequence[Substitution]) -> tuple[Node, ...]:
    if len(text) > MAX_LENGTH:
        raise ModelError(f"the text is longer than {MAX_LENGTH} characters")
    source = spelling.respell(text, rules)
    if not source.plain.strip():
        raise ModelError("the model is empty" if start == "model" else f"{text!r:.40} has no value")
    plain = source.plain if start == "model" else source.plain.replace("\n", " ")
    try:
        trees = cast("tuple[Node, ...]", _parser().parse(plain, start=start))
    except UnexpectedInput as error:
        raise _unexpected(source, error) from None
    return trees if source.plain == text else tuple(_placed(tree, source) for tree in trees)


def _placed(tree: Node, source: Respelled) -> Node:
    """The tree with its positions in the user's own text."""
    children = tuple(_placed(child, source) for child in tree.children)
    return replace(tree, children=children, position=source.origins[tree.position])


def _unexpected(source: Respelled, error: UnexpectedInput) -> ModelError:
    """The error for the place where the grammar stopped, with a hint if its cause is known."""
    token = getattr(error, "token", None)
    plain = source.plain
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
    return source.error(position, f"unexpected {found} ({hint})" if hint else f"unexpected {found}")


@lru_cache(maxsize=256)
def parse_model(text: str) -> tuple[Node, ...]:
    """The equations of `text`, which `;`, `,` or line ends separate."""
    return _parse(text, "model", spelling.MODEL)


@lru_cache(maxsize=1024)
def parse_expression(text: str, rules: tuple[Substitution, ...] = ()) -> Node:
    """One expression, such as a parameter's value, with any further rules of spelling."""
    return _parse(text, "expression", rules)[0]


def parse_function(text: str, rules: tuple[Substitution, ...]) -> tuple[Node, ...]:
    """A Lyapunov function, and then the equations that follow its `where`."""
    return _parse(text, "function", rules)
