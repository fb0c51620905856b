"""A certificate's functions, its measure and its conditions, in the user's own variables."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache, partial
from typing import Any

from flint import fmpq

from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import rational
from ctlyap.checker import quantities
from ctlyap.checker.notation import Label, value_name
from ctlyap.proof.lean.functions import Site
from ctlyap.proof.lean.method import Method
from ctlyap.proof.lean.refusal import NOT_RESTATED, Refusal
from ctlyap.proof.lean.sites import Sites
from ctlyap.proof.lean.terms import (
    Term,
    inner,
    minus,
    signed_sum,
    square,
    weighted_sum,
)
from ctlyap.proof.lean.window import Window
from ctlyap.proof.theorem import Theorem

type Multipliers = list[list[Any]]
"""Each is a rule, two indices and a weight."""


def exact(text: str) -> fmpq:
    """A certificate's number."""
    return fmpq(text) if "/" in text else fmpq(*Fraction(text).as_integer_ratio())


class Conditions:
    """V, W and the measure at step k, and the windows in which their inequalities are proved."""

    def __init__(self, theorem: Theorem, method: Method) -> None:
        self._theorem, self._method = theorem, method
        self._system = system = theorem["system"]
        self._history: int = theorem["lyapunov"]["history"]
        for label in system["outputs"]:  # Assumed subgradients begin where the method's steps do.
            method.labelled(label)
        self.V = self._function(theorem["lyapunov"], theorem.get("squares", []))
        second = theorem.get("second_stage")
        self.W = self._function(second, []) if second else None
        self.measure = self._measure()
        self.sites = Sites(method)

    def _function(self, data: dict[str, Any], squares: list[Any]) -> Term:
        """Σ weight·value + Σ P_ij·⟪v_i, v_j⟫, on the state of `history` steps ago and since."""
        method, steps = self._method, range(-self._history, 1)
        outputs = [(label, step) for step in steps for label in self._system["outputs"]]
        labels = [*((label, steps[0]) for label in self._system["states"]), *outputs]
        terms = []
        for (name, offset, function), step in outputs:
            text = value_name(self._theorem, (name, offset, function), step)
            if function and (weight := exact(data["weights"].get(text, "0"))):
                point = method.labelled((name, offset, ""), step)
                terms.append((weight, method.value(function, point)))
        P = [list(map(exact, row)) for row in data["P"]]
        vectors = {
            i: method.centred(method.labelled(*labels[i])) for i in range(len(P)) if any(P[i])
        }
        for factor, row in squares:
            vector = weighted_sum((exact(row[i]), each) for i, each in vectors.items())
            terms.append((exact(factor), square(vector)))
        for i, left in () if squares else vectors.items():
            terms.append((P[i][i], square(left)))
            terms += [(2 * P[i][j], inner(left, right)) for j, right in vectors.items() if j > i]
        return weighted_sum(terms)

    def _measure(self) -> Term:
        """As the sentence has it."""
        method, theorem = self._method, self._theorem
        label = quantities.measured(theorem)
        point = method.labelled(label)
        match theorem["measure"]:
            case "value":
                return method.objective(point)
            case "distance":
                return square(minus(point, method.solution))
            case "step":
                return square(minus(point.later(1), point))
            case "gradient":
                outputs = quantities.summed_outputs(theorem)
                return square(signed_sum(("+", method.labelled(each)) for each in outputs))
        return method.quadratic(method.read(theorem["claim"]["quantity"]["text"]))

    def window(self) -> Window:
        """The steps that V and the next V hold."""
        length = self._system["transient"] + self._history + 1 + self._method.period
        return Window(self._method, range(length + self._method.reach))

    def window_with(self, multipliers: Multipliers, weight: fmpq = ONE) -> Window:
        """The same, with that multiple of a condition's inequalities."""
        window, system = self.window(), self._system
        site = partial(self.site, window, system["outputs"], system["transient"])
        self.use(window, multipliers, site, system["searches"], weight)
        return window

    def site(self, window: Window, outputs: Sequence[Label], first: int, number: int) -> Site:
        """Sites are numbered through a run, step by step from its first."""
        step, oracle = divmod(number, len(outputs))
        name, offset, function = label = outputs[oracle]
        labels = (name, offset, ""), label
        point, output = (self._method.labelled(each, first + step) for each in labels)
        return self.sites.at(window, function, point, output)

    def use(
        self,
        window: Window,
        multipliers: Multipliers,
        site: Callable[[int], Site],
        searches: list[int],
        weight: fmpq = ONE,
    ) -> None:
        """Add the inequalities that some multipliers name."""
        site = cache(site)
        for rule, first, second, multiplier in multipliers:
            if rule == "orthogonality":
                place = second % len(searches)
                direction = place - searches.index(searches[place])
                fact = self.sites.orthogonality(window, site(first), direction)
                window.use(-weight * exact(multiplier), fact)
            elif rule == "interpolation":
                solution = site(second if first is None else first).function.solution
                p, q = (solution if number is None else site(number) for number in (first, second))
                if not q.has_output:
                    raise Refusal(NOT_RESTATED)
                window.use(weight * exact(multiplier), (p, q))
            elif rule != "linearity":  # The window has that as an equation.
                raise Refusal(f"the proof uses the rule of {rule}")

    def values_in(self, window: Window, form: Term) -> Iterator[tuple[fmpq, Site]]:
        """The weight and the site of each value in a form, but for those at the solution."""
        owners = {f.name: f.own for f in self._method.functions.values()}
        for value, weight in form.linear().items():
            if value.kind == "apply" and value.children[0] != self._method.solution:
                yield rational(weight), self.sites.at(window, owners[value.text], *value.children)
