"""A certificate's functions, its measure and its conditions, in the user's own variables."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from flint import fmpq

from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import rational
from ctlyap.checker import quantities
from ctlyap.checker.notation import value_name
from ctlyap.proof.lean.functions import Site
from ctlyap.proof.lean.method import Method
from ctlyap.proof.lean.refusal import refusal
from ctlyap.proof.lean.sites import Sites
from ctlyap.proof.lean.terms import (
    Term,
    apply,
    inner,
    minus,
    signed_sum,
    square,
    weighted_sum,
)
from ctlyap.proof.lean.window import Window
from ctlyap.proof.theorem import Theorem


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
        self.V = self._function(theorem["lyapunov"])
        second = theorem.get("second_stage")
        self.W = self._function(second) if second else None
        self.measure = self._measure()
        self.sites = Sites(method)

    def _function(self, data: dict[str, Any]) -> Term:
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
        for i, left in vectors.items():
            terms.append((P[i][i], square(left)))
            terms += [(2 * P[i][j], inner(left, right)) for j, right in vectors.items() if j > i]
        return weighted_sum(terms)

    def _measure(self) -> Term:
        """As the sentence has it."""
        method, theorem = self._method, self._theorem
        label = quantities.measured(theorem)
        point, functions = method.labelled(label), method.functions.values()
        match theorem["measure"]:
            case "value":
                total = signed_sum(("+", apply(f.name, point)) for f in functions)
                return minus(total, signed_sum(("+", f.solution.value) for f in functions))
            case "distance":
                return square(minus(point, method.solution))
            case "step":
                return square(minus(point.later(1), point))
            case "gradient":
                outputs = quantities.summed_outputs(theorem)
                return square(signed_sum(("+", method.labelled(each)) for each in outputs))
        return method.quadratic(method.read(theorem["claim"]["quantity"]["text"]))

    def window(self, condition: str, weight: fmpq = ONE) -> Window:
        """The steps that V and the next V hold, with that multiple of a condition's multipliers."""
        method, system = self._method, self._system
        length = system["transient"] + self._history + 1 + method.period
        window = Window(method, range(length + method.reach))
        sites: dict[int | None, Site] = {}
        for rule, first, second, multiplier in self._theorem["multipliers"][condition]:
            for number in {first} if rule == "orthogonality" else {first, second}:
                if number is not None and number not in sites:
                    sites[number] = self._site(window, number)
            if rule == "orthogonality":
                searches = system["searches"]
                place = second % len(searches)
                direction = place - searches.index(searches[place])
                fact = self.sites.orthogonality(window, sites[first], direction)
                window.use(-weight * exact(multiplier), fact)
            elif rule == "interpolation":
                solution = sites[second if first is None else first].function.solution
                pair = sites.get(first, solution), sites.get(second, solution)
                window.use(weight * exact(multiplier), pair)
            elif rule != "linearity":  # The window has that as an equation.
                raise refusal(f"the proof uses the rule of {rule}")
        return window

    def _site(self, window: Window, number: int) -> Site:
        """Sites are numbered through the run, step by step."""
        step, oracle = divmod(number, len(self._system["outputs"]))
        name, offset, function = label = self._system["outputs"][oracle]
        later = self._system["transient"] + step
        point, output = (self._method.labelled(each, later) for each in ((name, offset, ""), label))
        return self.sites.at(window, function, point, output)

    def with_measure(self, window: Window, measure: Term, slack: fmpq) -> None:
        """Add what shows slack·measure ≥ 0: a convex function lies above its tangent at x*.

        A system without oracles has one quadratic, whose value its upper bound gives instead.
        """
        for weight, site in self._values(window, measure):
            if self._system["outputs"]:
                window.use(slack * weight, (site, site.function.solution))
            else:
                window.use(weight, (site.function.solution, site))

    def _values(self, window: Window, form: Term) -> Iterator[tuple[fmpq, Site]]:
        """The weight and the site of each value in a form, but for those at the solution."""
        owners = {f.name: f.own for f in self._method.functions.values()}
        for value, weight in form.linear().items():
            if value.kind == "apply" and value.children[0] != self._method.solution:
                yield rational(weight), self.sites.at(window, owners[value.text], *value.children)
