"""Why a proof in k gives measure ≤ C·initial/k^p from rest, at each iterate k ≥ 1.

With m, K, n0, q and the a and p of the floor as in `in_steps`, and w[j] = j^p − (j − 1)^p, each
quantity below must be at most a constant times `initial`:

    bound    goal           its quantity                     its constant is at most
    start    contraction    V[K]                             C·a·n0^q
             best           V[K] + a·Σ_(0<j<n0) w[j]·m[j]    C·a
    early    contraction    m[n]                             C/n^p
             best           Σ_(0<j≤n) w[j]·m[j]              C
    sign                    0                                any

There is an early bound for each 0 < n < n0. Each is shown on a run from rest, as in `horizon`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from .algebra import Domain, Row, Sum, combine, matrix, rational, require, total, whole
from .classes import Component
from .conditions import Proof
from .formulas import Formula, formula
from .horizon import initial_form, measure_form, remainder
from .horizon.run import Run
from .quantities import NAMED, lag
from .recurrences import at_step
from .rest_words import as_horizon
from .signs import sign
from .steps import OneStep

if TYPE_CHECKING:
    from .ratios import Coefficient

_MOST_STEPS = 100


def check_from_rest(data: Any, proof: Proof) -> None:
    """Refute the certificate unless each bound holds, with a constant that is small enough."""
    steps, rest = data["claim"]["steps"], data["from_rest"]
    C, n0 = rational(rest["constant"]), max(1, int(data["claim"]["first"]) - lag(data))
    p, q, a = (rational(steps[key]) for key in ("power", "growth", "least"))
    require(C > 0 and p > 0, "a bound from rest needs a power and a constant")
    is_covered = steps["since"] == n0 and len(rest["early"]) == n0 - 1
    require(is_covered, "the bounds from rest do not cover each iterate")
    first = _FirstSteps(data, proof)

    def summed(last: int) -> Sum:
        d = p.numerator
        return total(first.measure(j) * (j**d - (j - 1) ** d) for j in range(1, last + 1))

    first.check(rest["sign"], Sum(), None)
    if proof.goal == "best":
        first.check(rest["start"], first.function() + summed(n0 - 1) * a, formula(C * a))
    else:
        first.check(rest["start"], first.function(), formula(C * a) * formula(Fraction(n0)) ** q)
    for n, bound in enumerate(rest["early"], 1):
        if proof.goal == "best":
            first.check(bound, summed(n), formula(C))
        else:
            first.check(bound, first.measure(n), formula(C) / formula(Fraction(n)) ** p)


class _FirstSteps:
    """The run from rest, through step K + 1."""

    def __init__(self, data: Any, proof: Proof) -> None:
        self._data, self._proof = data, proof
        self._first, self._begins = int(data["claim"]["first"]), data["claim"]["steps"]["begins"]
        whole(self._first - self._begins, _MOST_STEPS)
        (phase,) = data["system"]["phases"]
        self._numbers = _numbers_of(data)
        steps = (self._numbers.later(k) for k in range(self._begins, self._first + 2))
        self._view = view = as_horizon(data)
        view["system"]["steps"] = [
            {n: _at(step, rows) for n, rows in phase.items()} for step in steps
        ]
        self._calls = len(view["system"]["start"]["calls"])
        self._run = _with_repeats(view, proof.components)
        self._initial = initial_form(view, self._run)

    def _site(self, k: int, oracle: int) -> int:
        stage = whole(k - self._begins, _MOST_STEPS + 1)
        return self._calls + stage * len(self._proof.system.components) + oracle

    def function(self) -> Sum:
        """V[K]."""
        step, history = self._numbers.later(self._first), self._proof.history
        P = matrix(self._data["lyapunov"]["P"], len(self._proof.P), step.read)
        return self._form(self._first - history, history, P, self._proof.weights_in(step))

    def measure(self, n: int) -> Sum:
        """m[n]."""
        data, quantity = self._data, self._data["claim"]["quantity"]
        if data["measure"] in NAMED:
            k = n - data["system"]["measured"][1]
            sites = [self._site(k + delay, j) for j, delay in data["claim"]["values"]]
            view = self._view | {"steps": n, "claim": {"measure": {"sites": sites}}}
            return measure_form(view, self._run)
        read, oracles = self._numbers.later(n).read, len(self._proof.system.components)
        P = matrix(quantity["P"], len(quantity["P"]), read)
        weights = {divmod(i, oracles): read(c) for i, c in enumerate(quantity["weights"])}
        return self._form(n + quantity["start"], quantity["history"], P, weights)

    def _form(
        self, first: int, later: int, P: list[Row], weights: Mapping[tuple[int, int], Coefficient]
    ) -> Sum:
        """One in the state at step `first`, and the outputs and values of that and `later` more."""
        run, system = self._run, self._proof.system
        stage = 1 + whole(first - self._begins, _MOST_STEPS)
        vectors = [run.entry(stage, i) for i in range(system.size)]
        for step in range(later + 1):
            vectors += [run.entry(stage + step, i) for i in range(system.size, system.width)]
        values = (run.site(self._site(first + step, j)).f * c for (step, j), c in weights.items())
        return total([Proof.quadratic(P, vectors, vectors), *values])

    def check(self, bound: Any, quantity: Sum, most: Formula | None) -> None:
        """quantity ≤ constant·initial, for a constant above 0 that is at most `most`."""
        constant = rational(bound["constant"])
        is_small = most is None or sign(most - formula(constant)) >= 0
        require(constant > 0 and is_small, "the constant is too small for a bound from rest")
        slack, run = self._initial * constant - quantity, self._run
        form = remainder(slack, bound["multipliers"], run, self._proof.components)
        is_square = self._numbers.is_semidefinite(form, run.vectors.coordinates())
        require(is_square, "the matrix of a bound from rest is not positive semidefinite")


def _numbers_of(data: Any) -> Domain:
    """The domain of step 0, in which each coefficient is a number."""
    sequence = data["system"].get("sequence")
    return OneStep(0) if sequence is None else at_step(sequence, 0)


def _at(step: Domain, texts: Any) -> Any:
    """Rows of formulas as rows of numbers, each as text if it is rational."""
    if not isinstance(texts, str):
        return [_at(step, part) for part in texts]
    number = step.read(texts)
    return str(number) if isinstance(number, Fraction) else number


def _with_repeats(view: Any, components: Mapping[str, Component]) -> Run:
    """The run in which calls at one point share their value, as the first few steps often do.

    Where they share their output too, further points may turn out to be the same.
    """
    repeats: dict[int, int] = {}
    while True:
        view["system"]["repeats"] = sorted(repeats.items())
        run = Run(view, components)
        found = dict(_repeats(view["system"], run))
        if found.keys() <= repeats.keys():
            return run
        repeats = found | repeats


def _repeats(system: Any, run: Run) -> Iterator[tuple[int, int]]:
    """Each call that is not a prox, with an earlier one or a prox of that stage at its point."""
    rows = run.vectors.coordinates()
    seen: dict[tuple[Any, ...], int] = {}
    calls, oracles = len(system["start"]["calls"]), len(system["outputs"])
    ends = range(calls, calls + len(system["steps"]) * oracles + 1, oracles)
    for first, end in pairwise([0, *ends]):
        for number in sorted(range(first, end), key=lambda n: not run.site(n).implicit):
            site = run.site(number)
            point = combine(list(site.x.values()), [rows[i] for i in site.x], len(rows[0]))
            earlier = seen.setdefault((site.component, *point), number)
            if earlier != number and site.component and not site.implicit:
                yield number, earlier
