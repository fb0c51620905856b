"""Why a method's geometric rate gives measure ≤ C·initial·ρ^(2k) from rest, at each k ≥ 1.

With m the measure, c the floor and n0 the iterate that V[K] holds, each bound has a constant B:

    bound      it says                C·ρ^(2n) is at least    at
    starts     V[K] ≤ B·initial       B/c                     n = n0
    early      m[n] ≤ B·initial       B                       each 0 < n < n0
    between    m[n0 + j] ≤ B·V[K]     B·(that of starts)      n = n0 + j, for each 0 < j < period
    sign       0 ≤ B·initial

In two stages W has a start too, the larger B counts, and `between` has W for V. Those last bounds
hold from any state, and so in each cycle.

The start is that of the user's own method. If the proof is about a reduced one, `method` has the
whole, and a matrix that takes its state to the reduced state once the transient is over.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from . import quantities
from .algebra import Constants, Row, Sum, combine, matrix, rational, require, whole
from .conditions import Proof
from .first_steps import Embedding, FirstSteps
from .rest_words import from_rest
from .system import Run, System

_FURTHEST = 200


def check_method_from_rest(data: Any, proof: Proof) -> None:
    """Refute the certificate unless each bound holds, and they give its constant."""
    rest, own = data["rest_bound"], from_rest(data)
    rate, floor = rational(data["rate"]), rational(data["lyapunov"]["floor"])
    require(data["kind"] == "geometric" and rate > 0, "a constant from rest needs a rate")
    step, begins = (whole(rest[key], _FURTHEST, -_FURTHEST) for key in ("step", "begins"))
    earliest = step - proof.history
    is_known = earliest >= begins + data["system"]["transient"] and earliest % proof.period == 0
    require(is_known, "V is not known at the step of the bound from rest")
    within = None if rest["method"] is None else _embedding(data, own, proof)
    is_named = data["measure"] in quantities.NAMED
    is_known = is_named or not (data["system"]["transient"] or proof.period > 1)
    require(is_known, "an expression is not known within a transient or a cycle")

    steps = FirstSteps(own, proof, Constants(), step, within)
    functions = [proof, proof.second] if proof.second else [proof]
    first = step + quantities.measured(data)[1] - quantities.lag(data)
    counts = [len(functions), max(first - 1, 0), proof.period - 1]
    is_covered = [len(rest[key]) for key in ("starts", "early", "between")] == counts
    require(is_covered, "the bounds from rest do not cover each iterate")

    steps.check(rest["sign"], Sum())
    level = max(
        steps.check(b, steps.function(V)) for b, V in zip(rest["starts"], functions, strict=True)
    )
    limits = {first: level / floor}
    for n, bound in enumerate(rest["early"], 1):
        limits[n] = steps.check(bound, steps.measure(n))
    for later, bound in enumerate(rest["between"], 1):
        limits[first + later] = level * _checked_between(functions[-1], bound, later)
    constant = rational(rest["constant"])
    is_enough = all(constant * rate ** (2 * n) >= limit for n, limit in limits.items())
    require(is_enough, "the constant is too small for the bounds from rest")


def _checked_between(proof: Proof, bound: Any, later: int) -> Fraction:
    """The B in: the measure so many steps into a cycle ≤ B·V at the cycle's start."""
    constant = rational(bound["constant"])
    require(constant > 0, "the constant is too small for a bound within the cycle")
    slack = proof.function(0) * constant - proof.measure.at(later)
    proof.check_nonnegative("between", slack, bound["multipliers"])
    return constant


def _embedding(data: Any, own: Any, proof: Proof) -> Embedding:
    """Refute unless, after the transient, each run of the whole method is one of the reduced."""
    reduced, labels, transient = data["system"], own["system"], data["system"]["transient"]
    system = System(own, Constants())
    T = matrix(data["rest_bound"]["method"]["embedding"], system.size, rational)
    oracles = [labels["outputs"].index(label) for label in reduced["outputs"]]
    failure = "the reduced system does not follow from the whole method"
    searches = [oracles[j] for j in proof.system.searches]
    fits = labels["measured"] == reduced["measured"] and system.searches == searches
    is_complete = len(T) == proof.system.size and len(set(oracles)) == len(oracles)
    require(fits and is_complete and len(system.phases) == proof.period == 1, failure)
    if data["measure"] == "gradient":  # Two outputs at one point may differ.
        sites = [[oracles[j], delay] for j, delay in data["claim"]["values"]]
        require(own["claim"]["values"] == sites, failure)

    run = Run(own, system, history=0, steps=transient + 2)

    def applied(rows: list[Row], vectors: list[Row]) -> list[Row]:
        return [combine(row, vectors, run.width) for row in rows]

    now, then = (applied(T, list(map(run.row, z))) for z in run.states[transient:])
    sites_now = [run.sites[transient][j] for j in oracles]
    both = now + [run.row(site.g) for site in sites_now]
    (phase,) = proof.system.phases
    seen = [*(site.x for site in sites_now), run.measured[transient], *run.directions[transient]]
    rows = [*phase.dynamics, *phase.points, phase.measured, *phase.directions]
    require(applied(rows, both) == then + list(map(run.row, seen)), failure)
    return Embedding(T, oracles)
