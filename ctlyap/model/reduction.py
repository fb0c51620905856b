"""Exact simplifications of a system. None changes what the measured variable does.

Each removes something that would leave the Lyapunov inequalities without an interior.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.errors import ModelError
from ctlyap.model.system import Label, System, combination_text, fresh_names


def minimal(system: System) -> System:
    """`system` without repeated oracles, unseen states or memory that dies out."""
    while True:
        reduced = _observable(_distinct_oracles(system))
        if system.discrete:
            reduced = _after_transient(reduced)
        if reduced is system:
            return system
        system = reduced


def on_quadratic(system: System, curvatures: Matrix, pinned: Sequence[int] = ()) -> System:
    """The linear system, without oracles, when the outputs are `curvatures` times the points.

    The `pinned` oracles take the limit of an infinite curvature, which holds their points at 0.
    """
    size, gains = len(system.states), curvatures @ system.points
    outputs = gains[:, :size]
    if pinned or any(gains[:, size:].flat):
        own = matrices.identity(len(gains))
        own[list(pinned)] = ZERO
        loop = own - gains[:, size:]
        if not matrices.to_flint(loop).det():
            raise ModelError("the model's implicit step has no unique solution on a quadratic")
        outputs = matrices.echelon(np.concatenate([loop, outputs], axis=1))[0][:, len(loop) :]

    def closed(matrix: Matrix) -> Matrix:
        result: Matrix = matrix[:, :size] + matrix[:, size:] @ outputs
        return result

    return system.changed(
        dynamics=closed(system.dynamics),
        points=matrices.zeros(0, size),
        measured=closed(system.measured),
        outputs=(),
        directions=matrices.zeros(0, size),
    )


def with_oracle(
    system: System, function: str, step: int | None = None
) -> tuple[System, tuple[int, int]]:
    """`system` with `function` called at the measured variable, or after the search `step`.

    Also that oracle's number, and how many steps later it is called.
    """
    site = system.locate(function, step)
    if site is not None:
        return system, site

    def widened(phase: System) -> System:
        columns = phase.dynamics.shape[1]
        wide = _substituted(phase, matrices.identity(columns + 1)[:columns])
        point = wide.measured if step is None else wide.points[step : step + 1]
        label, definitions = phase.measured_label, phase.definitions
        if step is not None or any(
            o.name == label.name and o.function == function for o in phase.outputs
        ):
            taken = frozenset(old.name for old in (*phase.states, *phase.outputs, label))
            terms = zip(point[0], (*phase.states, *phase.outputs), strict=False)
            meaning = combination_text([(ONE, label)] if step is None else terms, phase.discrete)
            label = Label(next(fresh_names("u", taken | phase.taken)), 0)
            definitions = {**definitions, label.text(phase.discrete): meaning}
        return replace(
            wide,
            points=np.concatenate([wide.points, point]),
            outputs=(*phase.outputs, label._replace(function=function)),
            definitions=definitions,
            later=tuple(map(widened, phase.later)),
            atoms=phase.atoms and {a: np.r_[row, [ZERO]] for a, row in phase.atoms.items()},
        )

    return widened(system), (len(system.outputs), 0)


def span(sites: Sequence[tuple[int, int]]) -> int:
    """The earlier steps that V must hold to see the values at all these sites."""
    delays = [0, *(delay for _, delay in sites)]
    return max(delays) - min(delays)


def connected(system: System) -> System:
    """`system` without the states and oracles that never reach the measured variable."""
    size, links = len(system.states), np.concatenate([system.dynamics, system.points]).astype(bool)
    kept = system.measured[0].astype(bool)
    kept[size:] |= [point == system.measured[0].tolist() for point in system.points.tolist()]
    for _ in kept:
        kept |= links[kept].any(axis=0)
    return system.changed(
        dynamics=system.dynamics[kept[:size]][:, kept],
        points=system.points[kept[size:]][:, kept],
        measured=system.measured[:, kept],
        directions=system.directions[:, kept],
        states=tuple(compress(system.states, kept)),
        outputs=tuple(compress(system.outputs, kept[size:])),
        noise=None if system.noise is None else system.noise[kept[:size]],
        atoms=None,
    )


def memory(system: System) -> int:
    """The number of earlier steps that an oracle's point depends on."""
    size = len(system.states)
    driving = [j for j in range(len(system.outputs)) if any(system.dynamics[:, size + j])]
    if len(system.outputs) == 1 or system.searches:
        return max(size - 1, 0)
    square = system.dynamics[:, :size]
    spans = (matrices.invariant_span(system.points[j : j + 1, :size], square) for j in driving)
    return max([1, *(len(pivots) for _, pivots in spans)]) - 1


def _substituted(system: System, columns: Matrix) -> System:
    """`system` with the old (z, g) equal to `columns` times the new."""
    return system.changed(
        dynamics=system.dynamics @ columns,
        points=system.points @ columns,
        measured=system.measured @ columns,
        directions=system.directions @ columns,
        atoms=None,
    )


def _distinct_oracles(system: System) -> System:
    size = len(system.states)
    points = system.points.tolist()
    calls = [(label.function, row) for label, row in zip(system.outputs, points, strict=True)]
    first = [calls.index(call) for call in calls]
    kept = sorted(set(first))
    if len(kept) == len(calls):
        return system
    rows = [*range(size), *(size + kept.index(j) for j in first)]
    merged = _substituted(system, matrices.identity(size + len(kept))[rows])
    outputs = tuple(system.outputs[j] for j in kept)
    return replace(merged, points=merged.points[kept], outputs=outputs)


def _observable(system: System) -> System:
    """Keep the states and oracles that the measured variable depends on."""
    size = len(system.states)
    kept = [
        j for j, point in enumerate(system.points.tolist()) if point == system.measured[0].tolist()
    ]
    while True:
        seen = np.concatenate([system.measured, system.points[kept]])
        span, pivots = matrices.invariant_span(seen[:, :size], system.dynamics[:, :size])
        if len(pivots) == size and len(kept) == len(system.outputs):
            return system
        inputs = np.concatenate([span @ system.dynamics[:, size:], seen[:, size:]])
        needed = [j for j in range(len(system.outputs)) if j in kept or any(inputs[:, j])]
        if needed == kept:
            break
        kept = needed
    columns = pivots + [size + j for j in kept]
    states, definitions = _combined_labels(system, span)
    return system.changed(
        dynamics=(span @ system.dynamics)[:, columns],
        points=system.points[kept][:, columns],
        measured=system.measured[:, columns],
        directions=system.directions[:, columns],
        states=states,
        outputs=tuple(system.outputs[j] for j in kept),
        definitions=definitions,
    )


def _combined_labels(system: System, span: Matrix) -> tuple[tuple[Label, ...], dict[str, str]]:
    definitions = dict(system.definitions)
    taken = [label.name for label in (*system.states, *system.outputs, system.measured_label)]
    spare = fresh_names("w", system.taken.union(taken, (n.partition("[")[0] for n in definitions)))
    labels = []
    for row in span:
        terms = [(c, label) for c, label in zip(row, system.states, strict=True) if c]
        labels.append(terms[0][1] if len(terms) == 1 else Label(next(spare), 0))
        if len(terms) > 1:
            definitions[labels[-1].text(system.discrete)] = combination_text(terms, system.discrete)
    return tuple(labels), definitions


def _after_transient(system: System) -> System:
    """Restrict the state to the subspace that it lies in after one step."""
    size, width = system.dynamics.shape
    if matrices.to_flint(system.dynamics).rank() == size:
        return system
    span, pivots = matrices.echelon(system.dynamics.T)
    columns = matrices.identity(width)[:, pivots + list(range(size, width))]
    columns[:size, : len(pivots)] = span.T
    restricted = _substituted(system, columns)
    return replace(
        restricted,
        dynamics=restricted.dynamics[pivots],
        states=tuple(system.states[j] for j in pivots),
        transient=system.transient + 1,
    )
