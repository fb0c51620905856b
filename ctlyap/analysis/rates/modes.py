"""The eigenvalues of a model on one linear member of its classes, and which of them are measured.

On such a member the state follows z[k+1] = A·z[k], or z' = A·z, and the measure is zᵀQz. If Q ⪰ 0,
the measure is as slow as each eigenvalue of A on the least invariant space that holds Q's rows.
"""

from collections.abc import Sequence

import numpy as np
from flint import fmpq_poly

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.semidefinite import is_semidefinite
from ctlyap.analysis.corners import Member
from ctlyap.errors import ModelError
from ctlyap.model import reduction
from ctlyap.model.given import Given
from ctlyap.model.setting import Setting
from ctlyap.model.system import System


def sees_variable(setting: Setting) -> bool:
    """Whether the measure is the value or the distance, which see what the variable does."""
    return setting.measure in ("value", "distance")


def all_modes(system: System, member: Member, infinite: Sequence[str] = ()) -> fmpq_poly:
    """The polynomial whose roots are the eigenvalues over a cycle, with those gains infinite."""
    return matrices.to_flint(_over_a_cycle(_closed(system, member, infinite))).charpoly()


def visible_modes(setting: Setting, member: Member, infinite: Sequence[str] = ()) -> fmpq_poly:
    """The same for those that the measure shows.

    A member that shows nothing raises a ModelError: if it makes an implicit step singular, or the
    measure negative somewhere.
    """
    system = setting.system
    if sees_variable(setting):
        phases = _closed(system, member, infinite)
        seen = phases[0].measured
    else:
        phases = _closed(_showing_oracles(system), member, infinite)
        seen = _measure_matrix(setting.quantity, phases, len(system.outputs))
    total = _over_a_cycle(phases)
    span, pivots = matrices.invariant_span(seen, total)
    if not pivots:
        return fmpq_poly([1])
    if len(pivots) == len(total):
        return matrices.to_flint(total).charpoly()
    return matrices.to_flint((span @ total)[:, pivots]).charpoly()


def _showing_oracles(system: System) -> System:
    """The system with its outputs, and then their points, in place of the measured variable."""
    size, width = system.dynamics.shape
    rows = np.concatenate([matrices.identity(width)[size:], system.points])
    return system.changed(measured=rows, later=tuple(map(_showing_oracles, system.later)))


def _measure_matrix(form: Given, phases: list[System], oracles: int) -> Matrix:
    """Q, from closed phases that show their oracles. A quadratic's value is <x, ∇f(x)>/2."""
    state = matrices.identity(len(phases[0].states))
    basis, outputs, points = [state], [], []
    for step in range(form.history + 1):
        phase = phases[step % len(phases)]
        shown = np.split(phase.measured @ state, 2 * oracles)
        outputs += shown[:oracles]
        points += shown[oracles:]
        state = phase.dynamics @ state
    rows = np.concatenate(basis + outputs)
    Q = rows.T @ np.kron(form.P, matrices.identity(len(outputs[0]))) @ rows
    for weight, x, g in zip(form.weights, points, outputs, strict=True):
        Q += (x.T @ g + g.T @ x) * (weight / 4)
    if not is_semidefinite(matrices.to_flint(Q)):
        raise ModelError("the measure may be negative on this member")
    result: Matrix = Q
    return result


def _over_a_cycle(phases: list[System]) -> Matrix:
    total = phases[0].dynamics
    for phase in phases[1:]:
        total = phase.dynamics @ total
    return total


def _closed(system: System, member: Member, infinite: Sequence[str]) -> list[System]:
    """Each phase as a linear system without oracles."""
    pinned = [j for j, label in enumerate(system.outputs) if label.function in infinite]
    gains = [member[label.function] for label in system.outputs]
    phases = [system, *system.later]
    real = matrices.diagonal([a for a, _ in gains])
    if any(b for _, b in gains):
        # In the plane each vector has two coordinates, and a + ib is the matrix [[a, −b], [b, a]].
        plane = matrices.identity(2)
        pinned = [2 * j + i for j in pinned for i in range(2)]
        imaginary = matrices.diagonal([b for _, b in gains])
        real = np.kron(real, plane) + np.kron(imaginary, plane[::-1] * [1, -1])
        parts = ("dynamics", "points", "measured")
        phases = [
            p.changed(states=p.states * 2, **{n: np.kron(getattr(p, n), plane) for n in parts})
            for p in phases
        ]
    return [reduction.on_quadratic(phase, real, pinned) for phase in phases]
