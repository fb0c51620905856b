"""Why a proof in k gives measure ≤ C·initial/k^p from rest, at each iterate k ≥ 1.

With m, K, n0, q and the a and p of the floor as in `in_steps`, and w[j] = j^p − (j − 1)^p, each
quantity below must be at most a constant times `initial`:

    bound    goal           its quantity                     its constant is at most
    start    contraction    V[K]                             C·a·n0^q
             best           V[K] + a·Σ_(0<j<n0) w[j]·m[j]    C·a
    early    contraction    m[n]                             C/n^p
             best           Σ_(0<j≤n) w[j]·m[j]              C
    sign                    0                                any

There is an early bound for each 0 < n < n0. Each is shown on a run from rest, in `first_steps`.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from .algebra import Domain, Sum, rational, require, total
from .conditions import Proof
from .first_steps import FirstSteps
from .formulas import Formula, formula
from .quantities import lag
from .recurrences import at_step
from .signs import sign
from .steps import OneStep


def check_from_rest(data: Any, proof: Proof) -> None:
    """Refute the certificate unless each bound holds, with a constant that is small enough."""
    steps, rest = data["claim"]["steps"], data["from_rest"]
    C, n0 = rational(rest["constant"]), max(1, int(data["claim"]["first"]) - lag(data))
    p, q, a = (rational(steps[key]) for key in ("power", "growth", "least"))
    require(C > 0 and p > 0, "a bound from rest needs a power and a constant")
    is_covered = steps["since"] == n0 and len(rest["early"]) == n0 - 1
    require(is_covered, "the bounds from rest do not cover each iterate")
    first = FirstSteps(data, proof, _numbers_of(data), int(data["claim"]["first"]))

    def check(bound: Any, quantity: Sum, most: Formula) -> None:
        is_small = sign(most - formula(rational(bound["constant"]))) >= 0
        require(is_small, "the constant is too small for a bound from rest")
        first.check(bound, quantity)

    def summed(last: int) -> Sum:
        d = p.numerator
        return total(first.measure(j) * (j**d - (j - 1) ** d) for j in range(1, last + 1))

    first.check(rest["sign"], Sum())
    if proof.goal == "best":
        check(rest["start"], first.function(proof) + summed(n0 - 1) * a, formula(C * a))
    else:
        check(rest["start"], first.function(proof), formula(C * a) * formula(Fraction(n0)) ** q)
    for n, bound in enumerate(rest["early"], 1):
        if proof.goal == "best":
            check(bound, summed(n), formula(C))
        else:
            check(bound, first.measure(n), formula(C) / formula(Fraction(n)) ** p)


def _numbers_of(data: Any) -> Domain:
    """The domain of step 0, in which each coefficient is a number."""
    sequence = data["system"].get("sequence")
    return OneStep(0) if sequence is None else at_step(sequence, 0)
