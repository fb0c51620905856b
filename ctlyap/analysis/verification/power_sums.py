"""Multipliers for a given V that is a sum of powers of t, found as `rate` finds its own."""

from typing import Any

from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.analysis.rates.weights import formulas_from
from ctlyap.analysis.verification.claims import Claim
from ctlyap.builders.ansatz import Ansatz
from ctlyap.builders.conditions import FLOOR, Unknown
from ctlyap.builders.family import aligned
from ctlyap.errors import TooHard
from ctlyap.lmi.faces import decide
from ctlyap.lmi.margin import Solve

_DEEPEST, _MOST_VARIABLES = 2, 450


def in_powers(claim: Claim, solve: Solve) -> dict[Unknown, Any] | None:
    """Multipliers that show V ≥ 0 and V' ≤ 0, each a sum of powers near those of V."""
    blank, setting, timing = claim.certificate({}), claim.setting, claim.timing
    inequalities = blank.inequalities
    is_numeric = not any(getattr(c, "free_symbols", None) for c in inequalities.constants)
    if setting.system.discrete or timing is None or timing.scale != 1 or not is_numeric:
        return None
    try:
        inequalities = inequalities._replace(signals=aligned(setting, inequalities))
        ansatz = Ansatz(setting.system, inequalities, value=True)
        V = {u: ansatz.base.powers(value) for u, value in blank.values.items() if u.in_function}
    except TooHard:
        return None
    for chosen in (ansatz.around(V, depth) for depth in range(_DEEPEST + 1)):
        if chosen.count > _MOST_VARIABLES:
            break
        lmi = chosen.lmi(ZERO)
        lmi.impose({k: ONE, 0: -V[u][power]} for u in V for power, k in chosen.variables[u].items())
        # Sums of squares from time 0 may succeed where partial sums from a later time fail.
        starts = (
            dict.fromkeys([timing.start, ZERO]) if decide(lmi, solve).verdict == "feasible" else ()
        )
        for start in starts:
            values = formulas_from(chosen, lmi, start, solve)[0]
            if values is not None:
                return {u: value for u, value in values.items() if not u.in_function} | {
                    FLOOR: ZERO
                }
    return None
