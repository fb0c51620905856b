"""From linear relations to state-space form."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, count

import numpy as np

from ctlyap.model import matrices
from ctlyap.model.equations import Equations
from ctlyap.model.errors import ModelError
from ctlyap.model.expand import Atom, Call, Expansion, Linear, advanced
from ctlyap.model.matrices import Matrix
from ctlyap.model.numbers import ONE
from ctlyap.model.system import Label, System

MAX_STATES = 40
MAX_ORACLES = 20


def realise(equations: Equations, expansion: Expansion, at: str | None) -> tuple[System, str]:
    """The system, and the name of the measured variable (`at`, or the first oracle's point).

    The equations are solved for each variable's latest value or highest derivative. Everything
    earlier or lower that they mention is a state.
    """
    discrete, calls = equations.discrete, expansion.calls
    if not calls:
        raise ModelError("the model never calls grad, so there is no function to minimise")
    relations = _aligned(expansion.relations, calls) if discrete else expansion.relations
    spans = _spans(relations, calls, discrete)
    names = sorted(name for name in spans if isinstance(name, str))
    if not discrete and any(spans[j][1] for j in range(len(calls))):
        raise ModelError("the derivative of a gradient is not supported")
    owners: list[str | int] = [*names, *range(len(calls))]
    states = [
        (name, offset)
        for name in owners
        for offset in range(*spans[name])[:: -1 if discrete else 1]
    ]
    if len(states) > MAX_STATES or len(calls) > MAX_ORACLES:
        raise ModelError(f"the model has over {MAX_STATES} states or {MAX_ORACLES} oracle calls")
    known = states + [(j, spans[j][1]) for j in range(len(calls))]
    rows = _solved(relations, [(name, spans[name][1]) for name in names], known, discrete)

    def matrix(linears: list[Linear]) -> Matrix:
        result = matrices.zeros(len(linears), len(known))
        for row, linear in zip(result, linears, strict=True):
            for atom, weight in linear.items():
                row += rows[atom] if weight == ONE else rows[atom] * weight
        return result

    def single(atoms: list[Atom]) -> Matrix:
        return np.array([rows[atom] for atom in atoms], dtype=object).reshape(-1, len(known))

    point_labels, definitions = _point_labels(calls, equations)

    def label(name: str | int, offset: int) -> Label:
        if isinstance(name, str):
            return Label(name, offset)
        return Label(point_labels[name].name, point_labels[name].offset + offset, calls[name][0])

    outputs = tuple(label(*atom) for atom in known[len(states) :])
    points = matrix([advanced(call.point, spans[j][1]) for j, call in enumerate(calls)])
    spellings = [_spelling(call, equations) for call in calls]
    at = spellings[0] if at is None else at
    if at in spellings:
        place = spellings.index(at)
        measured, measured_label = points[place : place + 1], outputs[place]._replace(function="")
    elif at in names:
        first, last = spans[at]
        measured_label = Label(at, max(first, last - 1) if discrete else 0)
        measured = single([measured_label[:2]])
    else:
        raise ModelError(f"--at must name a variable ({', '.join(names)}), not {at!r}")
    dynamics = single([(name, offset + 1) for name, offset in states])
    labels = tuple(label(*atom) for atom in states)
    system = System(
        discrete, dynamics, points, measured, labels, outputs, measured_label, definitions
    )
    _require_equilibrium(system)
    return system, at


def fresh_names(stem: str, taken: frozenset[str]) -> Iterator[str]:
    """stem, stem1, stem2 and so on, without those that are taken."""
    return (name for i in count() if (name := f"{stem}{i or ''}") not in taken)


def _variables(linear: Linear, calls: list[Call]) -> set[Atom]:
    """The variables that `linear` reads, inside oracles too."""
    reach = [{atom for atom in linear if isinstance(atom[0], str)}]
    outputs = {atom for atom in linear if isinstance(atom[0], int)}
    for number in reversed(range(len(calls))):
        for steps in [offset for name, offset in outputs if name == number]:
            point = advanced(calls[number].point, steps)
            reach.append({atom for atom in point if isinstance(atom[0], str)})
            outputs.update(atom for atom in point if isinstance(atom[0], int))
    return set().union(*reach)


def _aligned(relations: list[Linear], calls: list[Call]) -> list[Linear]:
    """Advance each equation of a method until it holds the latest value of some variable."""
    reads = [_variables(relation, calls) for relation in relations]
    latest: dict[str | int, int] = {}
    for name, offset in chain.from_iterable(reads):
        latest[name] = max(offset, latest.get(name, offset))
    return [
        advanced(relation, min((latest[name] - offset for name, offset in read), default=0))
        for relation, read in zip(relations, reads, strict=True)
    ]


def _spans(
    relations: list[Linear], calls: list[Call], discrete: bool
) -> dict[str | int, tuple[int, int]]:
    """The first and last offset at which each variable and oracle output is needed."""
    spans: dict[str | int, tuple[int, int]] = {}

    def include(linear: Linear) -> None:
        for name, offset in linear:
            first, last = spans.get(name, (offset if discrete else 0, offset))
            spans[name] = (min(first, offset), max(last, offset))

    for relation in relations:
        include(relation)
    for number in reversed(range(len(calls))):
        last = spans.setdefault(number, (0, 0))[1]
        include(advanced(calls[number].point, last * discrete))
    return spans


def _solved(
    relations: list[Linear], unknown: list[Atom], known: list[Atom], discrete: bool
) -> dict[Atom, Matrix]:
    """Each atom as a row that acts on the known ones."""
    column = {atom: j for j, atom in enumerate(unknown + known)}
    table = matrices.zeros(len(relations), len(column))
    for i, relation in enumerate(relations):
        for atom, weight in relation.items():
            table[i, column[atom]] = weight
    reduced, pivots = matrices.echelon(table)
    size = len(unknown)
    if open_ := [atom for j, atom in enumerate(unknown) if j not in pivots]:
        name, offset = open_[0]
        missing = Label(str(name), offset).text(discrete)
        raise ModelError(f"the equations do not determine {missing}")
    if len(pivots) > size:
        raise ModelError(f"there are more equations than the {size} that the variables need")
    rows = chain(-reduced[:, size:], matrices.identity(len(known)))
    return dict(zip(column, rows, strict=True))


def _plain_variable(call: Call) -> Label | None:
    (name, offset), weight = next(iter(call.point.items()), ((0, 0), 0))
    if len(call.point) == 1 and weight == ONE and isinstance(name, str):
        return Label(name, offset)
    return None


def _spelling(call: Call, equations: Equations) -> str:
    """An oracle's point as `--at` names it."""
    label = _plain_variable(call)
    return label.name if label and (equations.discrete or not label.offset) else str(call.source)


def _point_labels(calls: list[Call], equations: Equations) -> tuple[list[Label], dict[str, str]]:
    """A name for each oracle's point, and the meaning of the names made up here."""
    spare = fresh_names("y", equations.variables)
    labels, definitions = [], {}
    for call in calls:
        label = _plain_variable(call)
        if label is None:
            label = Label(next(spare), 0)
            definitions[label.text(equations.discrete)] = str(call.source)
        labels.append(label)
    return labels, definitions


def _require_equilibrium(system: System) -> None:
    """Refuse a model that setting x* = 0 would misrepresent."""
    size = len(system.states)
    drift = system.dynamics[:, :size]
    if system.discrete:
        drift = drift - matrices.identity(size)
    left = np.concatenate([drift, system.points[:, :size], system.measured[:, :size]])
    right = matrices.zeros(len(left), 1)
    right[size:] = ONE
    if matrices.solve(left, right) is not None:
        return
    if matrices.solve(left[:-1], right[:-1]) is not None:
        name = system.measured_label.name
        raise ModelError(f"{name} cannot be measured: at the equilibrium it is not the minimiser")
    raise ModelError(
        "the minimiser is not an equilibrium wherever x* lies: the model has no rest point with "
        "every gradient taken at x*, unless x* = 0"
    )
