"""A tree in the equation language's plain spelling, by which certificates name it."""

from typing import TYPE_CHECKING

from ctlyap.algebra.numbers import FUNCTIONS

if TYPE_CHECKING:
    from ctlyap.language.tree import Node

PRECEDENCE = {"sum": 1, "product": 2, "power": 3, "primed": 4, "star": 4}
"""How tightly each operation binds. An operand needs brackets unless it binds more tightly."""

_PATTERNS = {
    "number": "{text}",
    "name": "{text}",
    "stored": "{text}",
    "power": "{0}^{1}",
    "primed": "{0}{text}",
    "call": "{text}({all})",
    "norm": "|{0}|",
    "inner": "<{all}>",
    "equation": "{0} = {1}",
    "brackets": "({0})",
    "applied": "{0}({1})",
    "star": "{0}*",
    "expectation": "E[{0}]",
    "relation": "{0} {text} {1}",
    "list": "{all}",
}


def needs_brackets(operand: Node, operation: str) -> bool:
    """Whether it binds no more tightly than the operation that it is part of."""
    if operand.kind not in PRECEDENCE or operation not in PRECEDENCE:
        return False
    return PRECEDENCE[operand.kind] <= PRECEDENCE[operation]


def is_negation(node: Node) -> bool:
    """Whether it is -a."""
    return node.kind == "sum" and node.text == "-"


def as_text(node: Node) -> str:
    """Such as `x[k+1] = x[k] - alpha*grad(x[k])`."""
    if node.kind == "sum":
        return _sum(node)
    if node.kind == "product":
        return _product(node)
    parts = [_operand(child, node.kind) for child in node.children]
    if node.kind == "index":
        return f"{node.text}[{parts[0].replace(' ', '')}]"
    return _PATTERNS[node.kind].format(*parts, text=node.text, all=", ".join(parts))


def _operand(node: Node, operation: str) -> str:
    if node.kind == "sum" and node.text == "+":
        return _operand(node.children[0], operation)
    # A call may be a product, as in (a(b))^2, so it keeps the brackets that it was given.
    may_be_product = node.kind == "call" and node.bracketed and node.text not in FUNCTIONS
    if needs_brackets(node, operation) or (may_be_product and operation in ("product", "power")):
        return f"({as_text(node)})"
    return as_text(node)


def _leading(node: Node, operation: str) -> str:
    """The first operand, before which a minus sign needs no brackets."""
    return as_text(node) if is_negation(node) else _operand(node, operation)


def _term(node: Node) -> str:
    """A term that follows a sign."""
    text = _operand(node, "sum")
    return f"({text})" if text.startswith("-") else text


def _sum(node: Node) -> str:
    (first_sign, first), *rest = zip(node.text, node.children, strict=True)
    start = _leading(first, "sum") if first_sign == "+" else f"-{_term(first)}"
    return start + "".join(f" {sign} {_term(term)}" for sign, term in rest)


def _product(node: Node) -> str:
    (_, first), *rest = zip(node.text.replace(" ", "*"), node.children, strict=True)
    later = (operator + _operand(factor, "product") for operator, factor in rest)
    return _leading(first, "product") + "".join(later)
