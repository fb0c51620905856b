"""Multipliers for a given V that is a sum of powers of t, found as `rate` finds its own."""

from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Formula, Scalar
from ctlyap.analysis.rates.weights import DEEPEST, MOST_VARIABLES, solve_on_half_line
from ctlyap.analysis.verification.claims import GivenClaim
from ctlyap.builders.conditions import FLOOR, Unknown
from ctlyap.builders.flow_ansatz import PowerConditions
from ctlyap.builders.powers import powers_of
from ctlyap.errors import TooHard
from ctlyap.lmi.asymptotic import ANCHOR
from ctlyap.lmi.faces import decide
from ctlyap.lmi.margin import Solve


def in_powers(claim: GivenClaim, solve: Solve) -> dict[Unknown, Scalar] | None:
    """Multipliers that show V ≥ 0 and V' ≤ 0, each a sum of powers near those of V."""
    blank, timing = claim.blank, claim.timing
    if claim.setting.system.discrete or timing is None or timing.scale != 1:
        return None
    if any(isinstance(constant, Formula) for constant in blank.inequalities.constants):
        return None
    try:
        conditions = PowerConditions(claim.setting, blank.inequalities)
        own = {u: value for u, value in blank.values.items() if u.in_function}
        V = {unknown: powers_of(conditions.base.in_s(value)) for unknown, value in own.items()}
    except TooHard:
        return None
    for depth in range(DEEPEST + 1):
        ansatz = conditions.ansatz_around(V, depth)
        if ansatz.count > MOST_VARIABLES:
            break
        lmi = ansatz.lmi(ZERO)
        for unknown, powers in V.items():
            lmi.impose({k: ONE, ANCHOR: -powers[p]} for p, k in ansatz.variables[unknown].items())
        if decide(lmi, solve).verdict != "feasible":
            continue
        # Sums of squares from time 0 may succeed where partial sums from a later time fail.
        for start in dict.fromkeys([timing.start, ZERO]):
            if values := solve_on_half_line(ansatz, lmi, start, solve).values:
                return {u: value for u, value in values.items() if u not in V} | {FLOOR: ZERO}
    return None
