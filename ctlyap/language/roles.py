"""Which names of a model are vectors, and which are sequences of numbers."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from ctlyap.language.meaning import ORACLES
from ctlyap.language.tree import Node

_SUBSCRIPTED = re.compile(r"(.+)_([0-9]{1,3})")


def vector_nodes(roots: Iterable[Node], variables: Collection[str]) -> frozenset[int]:
    """The identities of the nodes that hold a variable, an oracle or the noise."""
    found = set()
    for node in reversed([node for root in roots for node in root.walk()]):
        if _is_vector(node, variables) or any(id(child) in found for child in node.children):
            found.add(id(node))
    return frozenset(found)


def with_defined(variables: set[str], equations: Iterable[Node]) -> set[str]:
    """The variables, and each name that stands alone opposite one or opposite an oracle."""
    variables = set(variables)
    sides = [pair for each in equations for pair in (each.children, each.children[::-1])]
    opposite = [(alone.text, list(other.walk())) for alone, other in sides if alone.kind == "name"]
    while True:
        found = {name for name, nodes in opposite if any(_is_vector(n, variables) for n in nodes)}
        if found <= variables:
            return variables
        variables |= found


def _is_vector(node: Node, variables: Collection[str]) -> bool:
    """Whether the node itself is a variable, the noise or an oracle."""
    if node.kind in ("name", "index"):
        return node.text in variables or node.text == "noise"
    return is_oracle(node)


def is_oracle(node: Node) -> bool:
    """Whether it calls grad, prox, resolvent or search."""
    return node.kind == "call" and node.text in ORACLES


def has_fixed_index(node: Node) -> bool:
    """Whether it is like x[0] or theta[steps], and not like x[k]."""
    return node.kind == "index" and all(part.text != "k" for part in node.children[0].walk())


def indexed_names(roots: Iterable[Node]) -> set[str]:
    """The names that have an index anywhere."""
    return {node.text for root in roots for node in root.walk() if node.kind == "index"}


def with_indices(tree: Node, names: Collection[str]) -> Node:
    """The tree with each of these names, such as x_0, as the term x[0]."""
    if tree.kind == "name" and tree.text in names and (match := _SUBSCRIPTED.fullmatch(tree.text)):
        number = replace(tree, kind="number", text=match[2])
        return replace(tree, kind="index", text=match[1], children=(number,))
    return replace(tree, children=tuple(with_indices(child, names) for child in tree.children))


def subscripted_terms(equations: Sequence[Node], parameters: Collection[str]) -> set[str]:
    """The names such as x_0 and t_1 that mean a variable's start, or a term of a sequence."""
    indexed = indexed_names(equations)
    bases = {
        node.text: match[1]
        for equation in equations
        for node in equation.walk()
        if node.kind == "name" and node.text not in parameters and node.text not in indexed
        if (match := _SUBSCRIPTED.fullmatch(node.text)) and match[1] in indexed
    }
    if not bases:
        return set()
    sequences = sequence_names([with_indices(each, bases) for each in equations], parameters)
    defined = {equation.children[0].text for equation in equations}
    return {
        name
        for name, base in bases.items()
        if base in sequences or (name == f"{base}_0" and name not in defined)
    }


def sequence_names(equations: Sequence[Node], parameters: Collection[str]) -> set[str]:
    """The indexed names whose equations hold no vector, and lead back to a first term or to k."""
    indexed = indexed_names(equations).difference(parameters)
    own: dict[str, list[Node]] = {}
    for equation in equations:
        if (left := equation.children[0]).kind == "index" and left.text in indexed:
            own.setdefault(left.text, []).append(equation)
    # After d[k+1] = 0 alone, d is the zero vector.
    found = {
        name
        for name in own
        if [str(e.children[1]) for e in own[name]] != ["0"] or _is_begun(own[name])
    }
    while found:
        vectors = with_defined(indexed - found, equations)
        scalars = {name: own[name] for name in found if not vector_nodes(own[name], vectors)}
        kept = _with_a_beginning(scalars, parameters)
        if kept == found:
            break
        found = kept
    return found


def _is_begun(equations: list[Node]) -> bool:
    return any(has_fixed_index(equation.children[0]) for equation in equations)


def _with_a_beginning(own: dict[str, list[Node]], parameters: Collection[str]) -> set[str]:
    """The names that have a fixed term, or a formula in such names alone."""
    found = {name for name in own if _is_begun(own[name])}
    reads = {name: indexed_names(e.children[1] for e in own[name]) for name in own}
    while more := {name for name in own if reads[name] <= found.union(parameters)} - found:
        found |= more
    return found
