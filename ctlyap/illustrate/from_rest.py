"""The constant of a polynomial bound from rest, as an estimate by which to rank equal powers."""

import math

import numpy as np

from ctlyap.algebra.functions import power
from ctlyap.algebra.ring import T
from ctlyap.builders.conditions import FLOOR
from ctlyap.builders.family import basis_units
from ctlyap.engines.protocol import Engine
from ctlyap.engines.solver import solve
from ctlyap.illustrate.floats import ConditionAt, Quantity, matrix_in_time, value_at
from ctlyap.model.equilibrium import rest_point
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.theorem import estimate_of
from ctlyap.sdp.cone import Cone, Floats, pack
from ctlyap.sdp.problem import LmiError, Problem

_JUST_AFTER, _LATE = 1e-6, 1e9
_UNBOUNDED = 1e30
"""The factor that puts a bound which needs more than the distance behind any that does not."""


def _output_units(certificate: Certificate, count: int) -> Floats:
    setting = certificate.setting
    if not setting.symbolic:
        return basis_units(setting, certificate.inequalities)[1][len(setting.system.states) :]
    return np.full(count, float(setting.constants["L"] or setting.constants["mu"] or 1))


def _positivity(certificate: Certificate) -> tuple[ConditionAt, float]:
    """The condition where the bound starts, and the a in measure ≲ a·V(start)/k^rate, or t^rate."""
    timing, floor = certificate.timing, certificate.values[FLOOR]
    if timing is None:
        period = 1 + len(certificate.setting.system.later)
        return ConditionAt(certificate, "positivity"), period / value_at(floor, 0)
    first = max(float(estimate_of(certificate).first), float(timing.start) + _JUST_AFTER)
    assert certificate.rate is not None
    limit = value_at(power(T, certificate.rate) / (timing.scale * floor), _LATE)
    return ConditionAt(certificate, "positivity", first), value_at(timing.scale, first) * limit


def constant_from_rest(certificate: Certificate, engine: Engine) -> float:
    """The C with measure ≲ C·|x0 − x*|²/k^rate, or t^rate, from rest at x0. It is not proved."""
    system = certificate.setting.system
    rest = rest_point(system)
    if rest is None:
        return math.inf
    positivity, factor = _positivity(certificate)
    states = len(system.states)
    outputs = positivity.signals.shape[1] - states
    units = _output_units(certificate, outputs)
    # The basis becomes x0, and the outputs in their typical sizes.
    basis = np.zeros((states + outputs, 1 + outputs))
    basis[:states, 0] = matrix_in_time(rest)(1.0)[:, 0]
    basis[states:, 1:] = np.diag(units)

    def packed(quantity: Quantity) -> Floats:
        matrix = basis.T @ quantity.matrix @ basis
        return np.concatenate([quantity.weights * units.max(initial=0), pack(matrix)])

    V = factor * packed(positivity.lyapunov)
    size_of_V = float(np.abs(V).max()) or 1.0
    inequalities = positivity.inequalities()
    columns = [
        -column / (np.abs(column).max() or 1) for column in map(packed, inequalities.values())
    ]
    # The variables are C and the multipliers λ. These rows pick those that are nonnegative.
    signs = np.eye(1 + len(columns))[[True, *(u.sign != "free" for u in inequalities)]]
    values = len(positivity.condition.values)
    cone = Cone(values, len(signs), (1 + outputs,))
    distance = np.eye(1, len(V), values)[0]
    everything = np.r_[np.ones(values), pack(np.eye(1 + outputs))]
    for initial, penalty in ((distance, 1.0), (everything, _UNBOUNDED)):
        # The least C for which C·initial − V − Σ λ·inequality has no value and a PSD matrix.
        A = np.insert(np.column_stack([initial, *columns]), [values], signs, axis=0)
        b = np.insert(-V / size_of_V, [values], np.zeros(len(signs)))
        try:
            found = solve(Problem(signs[0], A, b, cone), engine, tol=1e-4, retry=False)
        except LmiError:
            continue
        if found.status == "optimal" and found.objective is not None:
            return penalty * size_of_V * max(found.objective, 1e-300)
    return math.inf
