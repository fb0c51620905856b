"""A method's first few steps from rest, and bounds on them in terms of the initial quantity.

Each is shown as a bound after N steps is, in `horizon`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from .algebra import Domain, Row, Sum, combine, matrix, rational, require, total, whole
from .classes import Component
from .conditions import Proof
from .horizon import initial_form, measure_form, remainder
from .horizon.run import Run
from .quantities import NAMED
from .rest_words import as_horizon

if TYPE_CHECKING:
    from .ratios import Coefficient

_MOST_STEPS = 200


class Embedding(NamedTuple):
    """V's states as rows on those of the run, and the number that each of its oracles has there."""

    states: list[Row]
    oracles: Sequence[int]


class FromRest:
    """The run of data in the form that `horizon` reads, with its initial quantity."""

    def __init__(self, view: Any, components: Mapping[str, Component], numbers: Domain) -> None:
        self.view, self._components, self._numbers = view, components, numbers
        self.run = _with_repeats(view, components)
        self._initial = initial_form(view, self.run)

    def check(self, bound: Any, quantity: Sum) -> Fraction:
        """Refute unless quantity ≤ constant·initial, and return that constant."""
        constant = rational(bound["constant"])
        require(constant > 0, "the constant is too small for a bound from rest")
        slack, run = self._initial * constant - quantity, self.run
        form = remainder(slack, bound["multipliers"], run, self._components)
        is_square = self._numbers.is_semidefinite(form, run.vectors.coordinates())
        require(is_square, "the matrix of a bound from rest is not positive semidefinite")
        return constant


class FirstSteps(FromRest):
    """The run from rest, through the step after `first`. `numbers` is the domain of step 0."""

    def __init__(
        self, data: Any, proof: Proof, numbers: Domain, first: int, within: Embedding | None = None
    ) -> None:
        self._data, self._proof, self._first = data, proof, first
        self._begins, phases = data["claim"]["steps"]["begins"], data["system"]["phases"]
        whole(first - self._begins, _MOST_STEPS)
        view = as_horizon(data)
        view["system"]["steps"] = [
            {name: _at(numbers.later(k), rows) for name, rows in phases[k % len(phases)].items()}
            for k in range(self._begins, first + 2)
        ]
        self._calls = len(view["system"]["start"]["calls"])
        self._size, self._oracles = (len(data["system"][key]) for key in ("states", "outputs"))
        places = range(self._size)
        one: list[Row] = [[Fraction(i == j) for j in places] for i in places]
        self._within = within or Embedding(one, range(self._oracles))
        super().__init__(view, proof.components, numbers)

    def _site(self, k: int, oracle: int) -> int:
        stage = whole(k - self._begins, _MOST_STEPS + 1)
        return self._calls + stage * self._oracles + whole(oracle, self._oracles - 1)

    def function(self, proof: Proof) -> Sum:
        """V[first], or the second function there."""
        step = self._numbers.later(self._first)
        P = matrix(proof.stated["P"], len(proof.P), step.read)
        return self._form(self._first - proof.history, proof.history, P, proof.weights_in(step))

    def measure(self, n: int) -> Sum:
        """m[n]."""
        data, quantity = self._data, self._data["claim"]["quantity"]
        if data["measure"] in NAMED:
            k = n - data["system"]["measured"][1]
            sites = [self._site(k + delay, j) for j, delay in data["claim"]["values"]]
            view = self.view | {"steps": n, "claim": {"measure": {"sites": sites}}}
            return measure_form(view, self.run)
        read, oracles = self._numbers.later(n).read, len(self._proof.system.components)
        P = matrix(quantity["P"], len(quantity["P"]), read)
        weights = {divmod(i, oracles): read(c) for i, c in enumerate(quantity["weights"])}
        return self._form(n + quantity["start"], quantity["history"], P, weights)

    def _form(
        self, first: int, later: int, P: list[Row], weights: Mapping[tuple[int, int], Coefficient]
    ) -> Sum:
        """One in the state at step `first`, and the outputs and values of that and `later` more."""
        run, (states, oracles) = self.run, self._within
        stage = 1 + whole(first - self._begins, _MOST_STEPS)
        vectors = [total(run.entry(stage, i) * c for i, c in enumerate(row) if c) for row in states]
        for step in range(later + 1):
            vectors += [run.entry(stage + step, self._size + j) for j in oracles]
        values = (
            run.site(self._site(first + step, oracles[j])).f * c for (step, j), c in weights.items()
        )
        return total([Proof.quadratic(P, vectors, vectors), *values])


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
