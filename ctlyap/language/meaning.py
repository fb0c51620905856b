"""What a tree means where the grammar alone cannot tell, and the spellings with two meanings.

`a(b)` is a product if `a` is a parameter, and `e^t` is exp(t) unless `e` is one. The tree that
comes out has every product explicit. It is the one that is evaluated, and the one that is echoed.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from ctlyap.algebra.numbers import FUNCTIONS
from ctlyap.errors import pointing_at
from ctlyap.language.tree import Node

ORACLES = ("grad", "prox", "resolvent", "search")


@dataclass(frozen=True, eq=False)
class Written:
    """An expression that is already parsed, and the whole text that its positions refer to."""

    node: Node
    text: str


class Names(NamedTuple):
    """What the names in a text stand for."""

    parameters: frozenset[str] = frozenset()
    timed: frozenset[str] = frozenset()
    """The parameters that depend on t."""
    variables: frozenset[str] = frozenset()
    strict: bool = True
    """Whether to refuse an ambiguous spelling. A version 1 certificate may hold one."""


def explicit(node: Node, text: str, names: Names) -> Node:
    """The tree with a `*` for every product, and exp(...) for a power of e."""
    if names.strict and (ambiguity := _ambiguity(node, names)):
        raise pointing_at(text, ambiguity[0].position, ambiguity[1])
    if node.kind == "power" and _is_bare_product(node.children[0], names):
        # The power in L(1 + a)^2 belongs to the brackets.
        product, exponent = node.children
        power = replace(node, children=(product.children[0], exponent))
        return _product(product, explicit(power, text, names))
    children = tuple(explicit(child, text, names) for child in node.children)
    if _is_product(node, names):
        return _product(node, children[0])
    if _is_exponential(node, names):
        return replace(node, kind="call", text="exp", children=children[1:])
    operators = node.text.replace(" ", "*") if node.kind == "product" else node.text
    return replace(node, text=operators, children=children)


def _product(call: Node, inside: Node) -> Node:
    parameter = replace(call, kind="name", children=())
    return replace(call, kind="product", text="**", children=(parameter, inside))


def _is_product(node: Node, names: Names) -> bool:
    """Whether it is a parameter before brackets, such as beta(1 - a)."""
    built_in = node.text in (*FUNCTIONS, *ORACLES) and node.text != "theta"
    is_call = node.kind == "call" and len(node.children) == 1
    return is_call and node.text in names.parameters and not built_in


def _is_bare_product(node: Node, names: Names) -> bool:
    return _is_product(node, names) and not node.bracketed


def _is_exponential(node: Node, names: Names) -> bool:
    if node.kind != "power" or "e" in names.parameters or "e" in names.variables:
        return False
    return (node.children[0].kind, node.children[0].text) == ("name", "e")


def _unsigned(node: Node) -> Node:
    """What follows any signs that stand outside brackets."""
    while node.kind == "sum" and len(node.children) == 1 and not node.bracketed:
        node = node.children[0]
    return node


def _head(node: Node) -> Node:
    """What follows any signs, without the powers and primes that stand outside brackets."""
    node = _unsigned(node)
    while node.kind in ("power", "primed") and not node.bracketed:
        node = node.children[0]
    return node


def _holds(node: Node, names: frozenset[str] | set[str]) -> bool:
    return any(part.text in names for part in node.walk())


def _is_scalar(node: Node, names: Names) -> bool:
    return not _holds(node, names.variables | {"noise", *ORACLES})


def _is_time(node: Node) -> bool:
    return (node.kind, node.text) == ("name", "t")


def _is_fraction(node: Node) -> bool:
    """Whether it is like LaTeX's \\frac{a}{b}, which counts as bracketed but shows no brackets."""
    return node.kind == "product" and node.text == "*/" and all(c.bracketed for c in node.children)


def _ambiguity(node: Node, names: Names) -> tuple[Node, str] | None:
    """A part of this node that has two meanings, with the message for it."""
    if node.kind == "product":
        found = (_ambiguous_factor(node, place, names) for place in range(1, len(node.children)))
        return next(filter(None, found), None)
    if node.kind == "power" and _is_bare_product(_head(node.children[1]), names):
        return node, "it is unclear where the exponent ends: write a^(b*c) or a^b*c,"
    if node.bare_root and _is_bare_product(node.children[0], names):
        return node, _ROOT
    if node.kind == "primed" and _is_bare_product(call := node.children[0], names):
        if call.text in names.timed | {"t"}:
            return node, f"{node} is ambiguous: write {call.text}*(...)' or ({call.text}*(...))',"
    elif _is_product(node, names) and node.text != "t":
        inside = node.children[0]
        if _is_time(inside) or (node.text in names.timed and _is_scalar(inside, names)):
            return node, f"{node} is ambiguous: write {node.text} alone, or {node.text}*({inside}),"
    return None


_ROOT = "it is unclear where the root ends: put brackets in sqrt(...),"
_QUOTIENT = "a/b c is ambiguous: add brackets or a '*'"


def _ambiguous_factor(product: Node, place: int, names: Names) -> tuple[Node, str] | None:
    """The factor at `place`, if it may as well belong to a quotient, root or exponent before it.

    Its operator is "*", "/", or " " where it merely stands beside what comes before.
    """
    before, factor = product.children[place - 1 : place + 1]
    operator = product.text[place]
    is_divisor = product.text[place - 1] == "/"
    opens_with_parameter = _is_bare_product(_head(factor), names)
    if operator == "/" and opens_with_parameter:
        return factor, _QUOTIENT
    if operator == "*" or not (opens_with_parameter or _is_scalar(factor, names)):
        return None
    if operator == " " and is_divisor:
        return factor, _QUOTIENT
    named = any(part.kind == "name" for part in factor.walk())
    root = _head(before)
    if root.bare_root and not root.bracketed and (operator == " " or named):
        return before, _ROOT
    if _has_open_exponent(_unsigned(before), operator, factor, names, is_divisor):
        return before, "it is unclear where the exponent ends: put it in brackets,"
    if operator == " " and _may_be_called(before, factor, names):
        return factor, f"({factor}) may be an argument or a factor: drop it, or write a '*',"
    numbers = (_unsigned(before), *factor.children)
    if operator == " " and _is_fraction(factor) and all(part.text.isdecimal() for part in numbers):
        return factor, "a number before a fraction is ambiguous: write a '+' or a '*',"
    return None


def _has_open_exponent(
    node: Node, operator: str, factor: Node, names: Names, is_divisor: bool
) -> bool:
    """Whether it is like e^2t, t^-2a, t^1/2 or 1/t^2/3, whose exponent may run further."""
    if node.kind != "power" or node.bracketed or node.children[1].bracketed:
        return False
    exponent = node.children[1]
    if operator == "/":
        decays = is_divisor and exponent.text.isdecimal() and _holds(node, names.timed | {"t"})
        unusual = exponent.kind == "sum" or exponent.text == "1" or decays
        return factor.text.isdecimal() and unusual
    return not _holds(exponent, {"t"}) if _is_exponential(node, names) else exponent.kind == "sum"


def _may_be_called(before: Node, factor: Node, names: Names) -> bool:
    """Whether it is like h^2(t) or (a + b)(t), which name a function of time and its argument."""
    if not factor.bracketed or _is_fraction(factor):
        return False
    if _is_time(factor):
        return any(part.kind == "name" and not _is_time(part) for part in before.walk())
    head = _unsigned(before)
    is_power_or_root = (head.kind == "power" and not head.bracketed) or head.text == "sqrt"
    return is_power_or_root and head.children[0].text in names.timed
