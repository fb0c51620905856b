"""The constant of a polynomial bound from rest, as an estimate by which to rank equal powers."""

import math

import numpy as np

from ctlyap.algebra.functions import power
from ctlyap.algebra.ring import T
from ctlyap.builders.conditions import FLOOR
from ctlyap.builders.family import basis_units
from ctlyap.engines.protocol import Engine
from ctlyap.engines.solver import solve
from ctlyap.illustrate.floats import Frozen, Quantity, matrix_in_time, value_at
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


def constant_from_rest(certificate: Certificate, engine: Engine) -> float:
    """The C with measure ≲ C·|x0 − x*|²/k^rate, or t^rate, from rest at x0. It is not proved."""
    system, floor = certificate.setting.system, certificate.values[FLOOR]
    if certificate.timing is None:
        frozen = Frozen(certificate, "positivity")
        factor = (1 + len(system.later)) / value_at(floor, 0)
    else:
        first = max(
            float(estimate_of(certificate).first), float(certificate.timing.start) + _JUST_AFTER
        )
        frozen, scale = Frozen(certificate, "positivity", first), certificate.timing.scale
        assert certificate.rate is not None
        lag = power(T, certificate.rate) / (scale * floor)
        factor = value_at(scale, first) * value_at(lag, _LATE)
    rest = rest_point(system)
    if rest is None:
        return math.inf
    # The basis becomes x0, and the outputs in their typical sizes.
    size, outputs = len(system.states), frozen.signals.shape[1] - len(system.states)
    units = _output_units(certificate, outputs)
    basis = np.zeros((size + outputs, 1 + outputs))
    basis[:size, 0], basis[size:, 1:] = matrix_in_time(rest)(1.0)[:, 0], np.diag(units)

    def column(quantity: Quantity) -> Floats:
        return np.concatenate(
            [quantity.weights * units.max(initial=0), pack(basis.T @ quantity.matrix @ basis)]
        )

    terms = [term for term in frozen.condition.terms if term.unknown.group == "positivity"]
    multipliers = list(dict.fromkeys(term.unknown for term in terms))
    columns = [column(frozen.total((t for t in terms if t.unknown == u), 1.0)) for u in multipliers]
    signed = np.eye(1 + len(multipliers))[[True, *(u.sign != "free" for u in multipliers)]]
    values, V = len(frozen.condition.values), factor * column(frozen.lyapunov)
    unit = float(np.abs(V).max()) or 1.0
    cone = Cone(values, len(signed), (1 + outputs,))
    distance = np.eye(1, len(V), values)[0]
    everything = np.r_[np.ones(values), pack(np.eye(1 + outputs))]
    for initial, penalty in ((distance, 1.0), (everything, _UNBOUNDED)):
        # The least C for which C·initial − V is nonnegative on the class.
        A = np.insert(
            np.column_stack([initial, *(c / (np.abs(c).max() or 1) for c in columns)]),
            [values],
            signed,
            axis=0,
        )
        b = np.insert(-V / unit, [values], np.zeros(len(signed)))
        try:
            found = solve(Problem(signed[0], A, b, cone), engine, tol=1e-4, retry=False)
        except LmiError:
            continue
        if found.status == "optimal" and found.objective is not None:
            return penalty * unit * max(found.objective, 1e-300)
    return math.inf
