"""Exact simplifications of a system. None changes what the measured variable does.

Each removes something that would leave the Lyapunov inequalities without an interior.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from flint import fmpq

from ctlyap.model import matrices
from ctlyap.model.errors import ModelError
from ctlyap.model.matrices import Matrix
from ctlyap.model.numbers import ONE
from ctlyap.model.realise import fresh_names
from ctlyap.model.system import Label, System


def minimal(system: System) -> System:
    """`system` without repeated oracles, unseen states or memory that dies out."""
    while True:
        reduced = _observable(_distinct_oracles(system))
        if system.discrete:
            reduced = _after_transient(reduced)
        if reduced is system:
            return system
        system = reduced


def on_quadratic(system: System, curvature: fmpq) -> System:
    """The linear system, without oracles, that f = curvature·|x|²/2 gives."""
    size = len(system.states)
    gains = system.points * curvature
    outputs = gains[:, :size]
    if any(gains[:, size:].flat):
        loop = matrices.identity(len(gains)) - gains[:, size:]
        if not matrices.to_flint(loop).det():
            raise ModelError("the model's implicit step has no unique solution on a quadratic")
        outputs = matrices.echelon(np.concatenate([loop, outputs], axis=1))[0][:, len(loop) :]

    def closed(matrix: Matrix) -> Matrix:
        result: Matrix = matrix[:, :size] + matrix[:, size:] @ outputs
        return result

    return replace(
        system,
        dynamics=closed(system.dynamics),
        points=matrices.zeros(0, size),
        measured=closed(system.measured),
        outputs=(),
    )


def with_measured_oracle(system: System, function: str) -> System:
    """`system` with `function` evaluated at the measured variable too."""
    if system.point_of_measure() is not None:
        return system
    columns = system.dynamics.shape[1]
    widened = _substituted(system, matrices.identity(columns + 1)[:columns])
    return replace(
        widened,
        points=np.concatenate([widened.points, widened.measured]),
        outputs=(*system.outputs, system.measured_label._replace(function=function)),
    )


def memory(system: System) -> int:
    """The number of earlier steps that an oracle's point depends on."""
    size = len(system.states)
    driving = [j for j in range(len(system.outputs)) if any(system.dynamics[:, size + j])]
    if len(system.outputs) == 1:
        return max(size - 1, 0)
    square = system.dynamics[:, :size]
    spans = (matrices.invariant_span(system.points[j : j + 1, :size], square) for j in driving)
    return max([1, *(len(pivots) for _, pivots in spans)]) - 1


def _substituted(system: System, columns: Matrix) -> System:
    """`system` with the old (z, g) equal to `columns` times the new."""
    return replace(
        system,
        dynamics=system.dynamics @ columns,
        points=system.points @ columns,
        measured=system.measured @ columns,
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
    own = system.point_of_measure()
    kept = [] if own is None else [own]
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
    return replace(
        system,
        dynamics=(span @ system.dynamics)[:, columns],
        points=system.points[kept][:, columns],
        measured=system.measured[:, columns],
        states=states,
        outputs=tuple(system.outputs[j] for j in kept),
        definitions=definitions,
    )


def _combined_labels(system: System, span: Matrix) -> tuple[tuple[Label, ...], dict[str, str]]:
    definitions = dict(system.definitions)
    taken = [label.name for label in (*system.states, *system.outputs, system.measured_label)]
    spare = fresh_names("w", frozenset(taken + [name.partition("[")[0] for name in definitions]))
    labels = []
    for row in span:
        terms = [(c, label) for c, label in zip(row, system.states, strict=True) if c]
        labels.append(terms[0][1] if len(terms) == 1 else Label(next(spare), 0))
        if len(terms) > 1:
            parts = (f"{'' if c == ONE else f'{c}*'}{s.text(system.discrete)}" for c, s in terms)
            definitions[labels[-1].text(system.discrete)] = " + ".join(parts).replace("+ -", "- ")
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
