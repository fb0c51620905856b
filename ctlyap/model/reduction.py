"""Exact simplifications of a system. None changes what the measured variable does.

Each removes something that would leave the Lyapunov inequalities without an interior.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ZERO
from ctlyap.errors import ModelError
from ctlyap.model.system import Label, System, combination_text, fresh_names


def minimal(system: System) -> System:
    """`system` without repeated oracles, unseen states or memory that dies out."""
    while True:
        reduced = _observable(distinct_oracles(system))
        if system.discrete:
            reduced = _after_transient(reduced)
        if reduced is system:
            return system
        system = reduced


def on_quadratic(system: System, curvatures: Matrix, pinned: Sequence[int] = ()) -> System:
    """The linear system, without oracles, when the outputs are `curvatures` times the points.

    With points = C·z + D·g and H = `curvatures`, the outputs solve (I − H·D)·g = H·C·z. A `pinned`
    oracle takes the limit of an infinite curvature, which holds its point at 0: its row of I is 0.
    """
    size = len(system.states)
    gains = curvatures @ system.points
    outputs, HD = gains[:, :size], gains[:, size:]
    if pinned or any(HD.flat):
        unpinned = matrices.identity(len(gains))
        unpinned[list(pinned)] = ZERO
        loop = unpinned - HD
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

    like = next((label for label in system.outputs if label.function == function), Label("", 0))

    def widened(phase: System) -> System:
        columns = phase.dynamics.shape[1]
        wide = _substituted(phase, matrices.identity(columns + 1)[:columns])
        point = wide.measured if step is None else wide.points[step : step + 1]
        label, definitions = _label_of_point(phase, function, None if step is None else point[0])
        return replace(
            wide,
            points=np.concatenate([wide.points, point]),
            outputs=(
                *phase.outputs,
                label._replace(function=function, operator=like.operator, is_map=like.is_map),
            ),
            definitions=definitions,
            later=tuple(map(widened, phase.later)),
            atoms=phase.atoms and {a: np.r_[row, [ZERO]] for a, row in phase.atoms.items()},
        )

    return widened(system), (len(system.outputs), 0)


def _label_of_point(
    system: System, function: str, row: Matrix | None
) -> tuple[Label, Mapping[str, str]]:
    """A name for a new oracle's point, `row` or else the measured variable; and the definitions."""
    measured, basis = system.measured_label, (*system.states, *system.outputs)
    if row is not None:
        meaning = combination_text(zip(row, basis, strict=False), system.discrete)
    elif any((old.name, old.function) == (measured.name, function) for old in system.outputs):
        meaning = measured.text(system.discrete)
    else:
        return measured, system.definitions
    taken = system.taken.union(old.name for old in (*basis, measured))
    label = Label(next(fresh_names("u", taken)), 0)
    return label, {**system.definitions, label.text(system.discrete): meaning}


def least_history(sites: Sequence[tuple[int, int]]) -> int:
    """The earlier steps that V must hold to see the values at all these sites."""
    delays = [0, *(delay for _, delay in sites)]
    return max(delays) - min(delays)


def connected(system: System) -> System:
    """`system` without the states and oracles that never reach the measured variable."""
    size = len(system.states)
    depends_on = np.concatenate([system.dynamics, system.points]).astype(bool)
    kept = system.measured[0].astype(bool)
    kept[size:][_oracles_at_measured(system)] = True
    for _ in kept:
        kept |= depends_on[kept].any(axis=0)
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
    """The number of earlier steps that an oracle's point depends on.

    With z[k+1] = A·z + B·g, the point c·z + d·g sees the span of c, cA, cA², …. This is one less
    than the largest dimension of that span, among the oracles that move the state.
    """
    size = len(system.states)
    if len(system.outputs) == 1 or system.searches:
        return max(size - 1, 0)
    A, B = system.dynamics[:, :size], system.dynamics[:, size:]
    dimension = 1
    for j in range(len(system.outputs)):
        if any(B[:, j]):
            _, pivots = matrices.invariant_span(system.points[j : j + 1, :size], A)
            dimension = max(dimension, len(pivots))
    return dimension - 1


def _oracles_at_measured(system: System) -> list[int]:
    measured = system.measured[0].tolist()
    return [j for j, point in enumerate(system.points.tolist()) if point == measured]


def _substituted(system: System, columns: Matrix) -> System:
    """`system` with the old (z, g) equal to `columns` times the new."""
    return system.changed(
        dynamics=system.dynamics @ columns,
        points=system.points @ columns,
        measured=system.measured @ columns,
        directions=system.directions @ columns,
        atoms=None,
    )


def distinct_oracles(system: System) -> System:
    """Merge the calls of one component at one point."""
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
    """Keep the states and oracles that the measured variable depends on.

    With z' or z[k+1] = A·z + B·g, the new state is T·z. The rows of T (`span`) are a basis of the
    least A-invariant space that holds the measured variable and the kept oracles' points. An
    oracle is kept if its output enters T·B or one of those, which may enlarge T in turn.
    """
    size = len(system.states)
    kept = _oracles_at_measured(system)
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
    """A label for each row of `span`: an old state's, or a new name with its definition."""
    definitions = dict(system.definitions)
    names = (label.name for label in (*system.states, *system.outputs, system.measured_label))
    defined = (name.partition("[")[0] for name in definitions)
    spare = fresh_names("w", system.taken.union(names, defined))
    labels = []
    for row in span:
        terms = [(c, label) for c, label in zip(row, system.states, strict=True) if c]
        if len(terms) == 1:
            label = terms[0][1]
        else:
            label = Label(next(spare), 0)
            definitions[label.text(system.discrete)] = combination_text(terms, system.discrete)
        labels.append(label)
    return tuple(labels), definitions


def _after_transient(system: System) -> System:
    """Restrict the state to what it lies in after one step: the range of `dynamics`."""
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
