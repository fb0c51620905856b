"""A model as the user wrote it, before any parameter has a value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from ctlyap.errors import ModelError, pointing_at
from ctlyap.language.grammar import parse_model
from ctlyap.language.meaning import Names, Written, explicit
from ctlyap.language.roles import (
    has_fixed_index,
    is_oracle,
    sequence_names,
    subscripted_terms,
    vector_nodes,
    with_defined,
    with_indices,
)
from ctlyap.language.scalars import CONSTANTS
from ctlyap.language.tree import Node

MAX_EQUATIONS = 500
RESERVED = (*CONSTANTS, "t", "k", "noise")
NO_INITIAL_VALUES = "a model has no initial values: each variable starts at rest"
_ARROW = re.compile(r"←|\\gets|\\leftarrow")


@dataclass(frozen=True, eq=False)
class Equations:
    """Parsed equations, with variables told from parameters.

    A name is a variable if it has a derivative or a step index, or if it stands alone opposite
    an expression in variables. A name alone opposite a scalar is a parameter with that default.
    An indexed name whose equations hold no variable is a sequence of numbers.
    """

    text: str
    discrete: bool
    dynamics: tuple[Node, ...]
    variables: frozenset[str]
    defaults: Mapping[str, Written]
    vectors: frozenset[int]
    """The identities of the nodes that hold a variable or an oracle."""
    taken: frozenset[str] = frozenset()
    """The user's names, which a name that is made up for a report must avoid."""
    recurrences: tuple[Node, ...] = ()
    """The equations of the sequences."""

    @property
    def sequences(self) -> frozenset[str]:
        """Their names."""
        return frozenset(equation.children[0].text for equation in self.recurrences)

    @cached_property
    def indexed(self) -> tuple[Node, ...]:
        """The equations, with the step k that a method's variable without an index is at."""

        def visit(node: Node) -> Node:
            if self.discrete and node.kind == "name" and node.text in self.variables:
                return replace(node, kind="index", children=(replace(node, text="k"),))
            return replace(node, children=tuple(map(visit, node.children)))

        return (*self.recurrences, *map(visit, self.dynamics))


@lru_cache(maxsize=256)
def read_equations(text: str, scalars: frozenset[str] = frozenset()) -> Equations:
    """Parse `text` and classify its names. `scalars` are parameters, even if like h[k] or x_0."""
    equations = parse_model(text)
    if len(equations) > MAX_EQUATIONS:
        raise ModelError(f"a model has at most {MAX_EQUATIONS} equations")
    if terms := subscripted_terms(equations, scalars):
        equations = tuple(with_indices(equation, terms) for equation in equations)
    sequences = sequence_names(equations, scalars)
    nodes = [node for equation in equations for node in equation.walk()]
    indexed = [node for node in nodes if node.kind == "index"]
    primed = [node for node in nodes if node.kind == "primed"]
    if indexed and primed:
        raise pointing_at(text, primed[0].position, "a method with steps [k] has a derivative")
    if not indexed and not primed:
        raise _no_dynamics(text)
    marked = indexed or [node.children[0] for node in primed if node.children[0].kind == "name"]
    variables = with_defined({node.text for node in marked} - sequences - scalars, equations)
    if sequences and not variables:
        raise ModelError(NO_INITIAL_VALUES)
    if taken := (variables | sequences - {"t"}).intersection(RESERVED):
        raise ModelError(f"{min(taken)} is reserved, and cannot name a variable")
    vectors = vector_nodes(equations, variables)
    dynamics = tuple(e for e in equations if id(e) in vectors)
    for equation in dynamics:
        steps = [n for n in equation.walk() if n.kind == "index" and n.text in variables]
        if has_fixed_index(equation.children[0]) or (steps and all(map(has_fixed_index, steps))):
            raise pointing_at(text, equation.position, f"{NO_INITIAL_VALUES},")
    others = [e for e in equations if id(e) not in vectors]
    recurrences = [e for e in others if e.children[0].kind == "index"]
    defaults = _defaults([e for e in others if e not in recurrences], variables, text)
    if twice := (scalars | defaults.keys()) & {e.children[0].text for e in recurrences}:
        raise ModelError(f"{min(twice)} is defined twice")
    return Equations(
        text,
        discrete=bool(indexed),
        dynamics=dynamics,
        variables=frozenset(variables),
        defaults=defaults,
        vectors=vectors,
        recurrences=tuple(recurrences),
    )


def _defaults(equations: list[Node], variables: set[str], text: str) -> dict[str, Written]:
    """The parameters' defaults, from the equations between scalars."""
    defaults: dict[str, Written] = {}
    for equation in equations:
        name, value = equation.children
        if name.kind != "name":
            initial = name.kind == "call" and name.text in variables
            reason = "a model has no initial values" if initial else "an equation has no variable"
            if any(part.kind == "index" for part in equation.walk()):
                reason = "solve a recurrence for its next term, as in a[k+1] = ...,"
            raise pointing_at(text, equation.position, reason)
        if name.text in RESERVED or name.text in defaults:
            reason = "is defined twice" if name.text in defaults else "cannot be set in a model"
            raise pointing_at(text, equation.position, f"{name.text} {reason}")
        defaults[name.text] = Written(value, text)
    return defaults


@lru_cache(maxsize=256)
def explicit_equations(equations: Equations, names: Names) -> Equations:
    """The equations with every product explicit, once their parameters' names are known."""
    names = names._replace(variables=equations.variables)
    dynamics = tuple(explicit(equation, equations.text, names) for equation in equations.dynamics)
    recurrences = tuple(explicit(each, equations.text, names) for each in equations.recurrences)
    vectors = vector_nodes(dynamics, names.variables)
    result = replace(equations, dynamics=dynamics, vectors=vectors, recurrences=recurrences)
    if not names.strict:
        return result
    if equations.discrete:
        _refuse_updates_in_place(result)
        _refuse_missing_indices(result)
    calls = {node.text for each in dynamics for node in each.walk() if node.kind != "number"}
    return replace(result, taken=names.parameters | names.variables | calls)


def is_ambiguous(equations: Equations, names: Names) -> bool:
    """Whether a new question would refuse these equations for having two meanings."""
    try:
        explicit_equations(equations, names._replace(strict=True))
    except ModelError:
        return True
    return False


def _refuse_updates_in_place(equations: Equations) -> None:
    """Refuse a variable that stands for both its old and its new value, as in v ← βv + g.

    Arrows are carried out in order, so nothing may be read before its own arrow. Equations have no
    order, so only a circle among variables without an index is suspect.
    """
    arrows = bool(_ARROW.search(equations.text))
    reads: dict[str, set[str]] = {}
    for target, value in (equation.children for equation in equations.dynamics):
        if target.kind == "name" or (arrows and target.kind == "index"):
            implicit = target.kind == "index" or not arrows
            reads[str(target)] = _reads(value, within_oracles=not implicit)
    order = list(reads)
    for place, name in enumerate(order):
        stale = set()
        if arrows:
            stale = {later for later in order[place:] if later in reads[name] and "[" not in later}
        if not stale and name in _reachable(name, reads):
            stale = {name}
        if stale:
            name = min(stale).partition("[")[0]
            raise ModelError(
                f"{name} stands for both its old and its new value: give it a step index, "
                f"{name}[k] for the old one and {name}[k+1] for the new"
            )


def _refuse_missing_indices(equations: Equations) -> None:
    """Refuse x beside x[k-1] where "x is x[k]" may not be what is meant.

    That is so if x[k] is the value being made. With arrows, x may also be the latest value so far,
    unless the new one is marked as x⁺.
    """
    nodes = [node for equation in equations.dynamics for node in equation.walk()]
    arrows = _ARROW.search(equations.text) and not re.search(r"⁺|[\^_]\{?\+", equations.text)
    for name in sorted({node.text for node in nodes if node.kind == "name"} & equations.variables):
        steps = "".join(str(n.children[0]) for n in nodes if n.kind == "index" and n.text == name)
        earlier, later = "-" in steps, "+" in steps
        if (earlier and not later) or (arrows and later):
            raise ModelError(
                f"{name} may be its old or its new value: give it a step index wherever it stands"
            )


def _reads(node: Node, within_oracles: bool) -> set[str]:
    if node.kind in ("name", "index"):
        return {str(node)}
    if is_oracle(node) and not within_oracles:
        return set()
    return {name for part in node.children for name in _reads(part, within_oracles)}


def _reachable(name: str, reads: Mapping[str, set[str]]) -> set[str]:
    found = set(reads[name])
    while more := {read for each in found for read in reads.get(each, ())} - found:
        found |= more
    return found


def _no_dynamics(text: str) -> ModelError:
    hint = ""
    if re.search(r"\bd[tWB]", text):
        hint = ". Write dx = a dt + b dW as x' = a + b*noise"
    elif _ARROW.search(text):
        hint = ". Write x ← x - ... as x[k+1] = x[k] - ..."
    elif re.search(r"k ?[-+−] ?1", text):
        hint = ". Put each step in brackets or braces, as in x[k+1] or x_{k+1}"
    return ModelError(f"the model has no derivative (x') and no step index (x[k+1]){hint}")
