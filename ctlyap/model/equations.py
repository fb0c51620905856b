"""A model as the user wrote it, before any parameter has a value."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from ctlyap.model.errors import ModelError, pointing_at
from ctlyap.model.scalars import CONSTANTS
from ctlyap.model.syntax import Node, parse_model

ORACLES = ("grad", "prox", "resolvent", "search")
RESERVED = (*CONSTANTS, "t", "k", "noise")


@dataclass(frozen=True, eq=False)
class Equations:
    """Parsed equations, with variables told from parameters.

    A name is a variable if it has a derivative or a step index, or if it stands alone opposite
    an expression in variables. A name alone opposite a scalar is a parameter with that default.
    """

    text: str
    discrete: bool
    dynamics: tuple[Node, ...]
    variables: frozenset[str]
    defaults: Mapping[str, str]
    vectors: frozenset[int]
    """The identities of the nodes that hold a variable or an oracle."""


@lru_cache(maxsize=256)
def read_equations(text: str) -> Equations:
    """Parse `text` and classify its names."""
    if not text.strip():
        raise ModelError("the model is empty")
    equations = parse_model(text)
    nodes = [node for equation in equations for node in equation.walk()]
    indexed = [node for node in nodes if node.kind == "index"]
    primed = [node for node in nodes if node.kind == "primed"]
    if indexed and primed:
        raise pointing_at(text, primed[0].position, "a method with steps [k] has a derivative")
    if not indexed and not primed:
        raise ModelError("the model has no derivative (x') and no step index (x[k+1])")
    marked = indexed or [node.children[0] for node in primed if node.children[0].kind == "name"]
    variables = {node.text for node in marked}
    while found := {new for e in equations if (new := _defined(e, variables))} - variables:
        variables |= found
    if taken := variables.intersection(RESERVED):
        raise ModelError(f"{min(taken)} is reserved, and cannot name a variable")
    vectors = vector_nodes(equations, variables)
    defaults: dict[str, str] = {}
    for equation in (e for e in equations if id(e) not in vectors):
        name, value = equation.children
        if name.kind != "name":
            raise pointing_at(text, equation.position, "an equation has no variable")
        if name.text in RESERVED or name.text in defaults:
            reason = "is defined twice" if name.text in defaults else "cannot be set in a model"
            raise pointing_at(text, equation.position, f"{name.text} {reason}")
        defaults[name.text] = str(value)
    dynamics = tuple(e for e in equations if id(e) in vectors)
    return Equations(text, bool(indexed), dynamics, frozenset(variables), defaults, vectors)


def vector_nodes(roots: Iterable[Node], variables: Collection[str]) -> frozenset[int]:
    """The identities of the nodes that hold a variable, an oracle or the noise."""
    found = set()
    for node in reversed([node for root in roots for node in root.walk()]):
        named = node.kind in ("name", "index") and (node.text in variables or node.text == "noise")
        called = node.kind == "call" and node.text in ORACLES
        if named or called or any(id(child) in found for child in node.children):
            found.add(id(node))
    return frozenset(found)


def _defined(equation: Node, variables: set[str]) -> str | None:
    left, right = equation.children
    for alone, other in ((left, right), (right, left)):
        if alone.kind == "name" and vector_nodes([other], variables):
            return alone.text
    return None
