"""The conditions on V, derived from the system and the classes.

With c the floor, m the measure, and V⁺ for V after one cycle of N steps:

    goal           positivity    decrease                monotonicity
    contraction    V − c·m       ρ^(2N)·V − V⁺, or for a flow −V' − τ·V
    best           V             V − V⁺ − c·m
    last           V             V − V⁺ − c·m            c·m − c·m⁺

A proof in two stages has no c·m in its positivity. It has a second function W, and a rate s:

    second_positivity    W − c·m
    second_decrease      σ·W + (ρ^(2N) − σ)·V − W⁺ with σ = s^(2N), or −W' − s·W + (s − τ)·V

If V's factor there is not negative, then max(V, W) falls at the rate of V.

Each is ≥ 0 if, less its multipliers times the inequalities of the classes, it is a sum of squares.
In a proof in t, τ is scale'/scale, and V' includes the derivatives of V's coefficients.
In a proof in k, V⁺ has the coefficients of step k + 1.
"""

from __future__ import annotations

import copy
import math
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from .algebra import (
    Domain,
    Row,
    Sum,
    Undecided,
    combine,
    constants_of,
    gram_matrix,
    matrix,
    require,
    total,
    whole,
)
from .classes import Component
from .measures import Measure
from .system import Run, Site, System
from .witness import check_squares

if TYPE_CHECKING:
    from .ratios import Coefficient

_MOST_STEPS = 100


def _check_values(name: str, form: Sum) -> None:
    for key in (key for key in form if isinstance(key, str)):
        require(not form[key], f"{key} does not cancel in the {name} condition")


class Proof:
    """V = Σ P[i][j]·<v_i, v_j> + Σ weights[f]·f, with the multipliers that go with it.

    The vectors v are the state of `history` steps ago, and the outputs since then. `decay` is
    the ρ or the τ of the decrease condition, and `allowance` a further factor beside ρ.
    """

    def __init__(
        self, data: Any, domain: Domain, decay: Coefficient, allowance: Coefficient | int = 1
    ) -> None:
        self._data, self.domain, self.decay, self._allowance = data, domain, decay, allowance
        function = data["lyapunov"]
        self.system = system = System(data, domain)
        self.components = {
            name: Component(data, name, constants_of(domain)) for name in data["classes"]
        }
        require(self.components.keys() >= set(system.components) - {""}, "an oracle has no class")
        self.goal: str = function["goal"]
        goals = ("contraction", "best", "last") if system.discrete else ("contraction",)
        require(self.goal in goals, "the goal does not fit the system")
        self.history = whole(function["history"], _MOST_STEPS if system.discrete else 0)
        self.period = whole(len(system.phases), _MOST_STEPS, 1)
        steps = self.history + 1 + self.period if system.discrete else 1
        if data["measure"] == "step" and self.goal == "last":
            steps += 1  # The next measure needs the iterate after its own.
        self.run = Run(data, system, self.history, steps)
        self._read_function(function)
        self.measure = Measure(data, domain, system, self.run, self.components)
        self.floor = domain.read(function["floor"])
        require(domain.is_nonnegative(self.floor), "the floor is negative")
        require(self.goal == "contraction" or self.decay == 1, "the rate does not fit the goal")
        self.second: Proof | None = None
        """The same with W in place of V, and s as its decay."""
        if "second_stage" in data:
            require(self.goal == "contraction", "only a linear rate has two stages")
            self.second = copy.copy(self)
            self.second.decay = domain.read(data["second_stage"]["decay"])
            self.second._read_function(data["second_stage"])

    def _read_function(self, function: Any) -> None:
        self.stated, size = function, len(self._vectors(0))
        self.P = matrix(function["P"], size, self.domain.read)
        transposed = [list(column) for column in zip(*self.P, strict=True)]
        require(len(self.P) == size and transposed == self.P, "P is not symmetric, or not square")
        self.weights = self.weights_in(self.domain)

    def weights_in(self, domain: Domain) -> dict[tuple[int, int], Coefficient]:
        """The weight of each value, by its step and its oracle."""
        places = {
            name: (step, j)
            for step, sites in enumerate(self.run.sites[: self.history + 1])
            for j, site in enumerate(sites)
            for name in site.f
            if site.component and not self.components[site.component].operator
        }
        stated = self.stated["weights"]
        return {places[name]: domain.read(weight) for name, weight in stated.items()}

    def check(self) -> None:
        """Refute the certificate unless every condition holds."""
        conditions, multipliers = self._conditions(), self._data["multipliers"]
        require(multipliers.keys() == conditions.keys(), "the multipliers do not fit the goal")
        for name, form in conditions.items():
            used = total(self._term(*multiplier) for multiplier in multipliers[name])
            conditions[name] = form - used
        if self._data["lyapunov"]["psd"] is not False:
            signs = map(self.domain.is_nonnegative, self.weights.values())
            require(all(signs), "psd: a weight is negative")
            vectors = self._vectors(0)
            conditions["psd"] = self.quadratic(self.P, vectors, vectors)
        witness = self._data.get("witness")
        require(witness is None or witness.keys() == conditions.keys(), "the witness does not fit")
        for name, form in conditions.items():
            _check_values(name, form)
            if witness is None:
                self._check_signs(name, form, multipliers.get(name, []))
            else:
                self._check_witness(name, form, witness[name])

    def check_nonnegative(self, name: str, form: Sum, multipliers: Any) -> None:
        """Refute the certificate unless a further condition on the same run holds."""
        form -= total(self._term(*multiplier) for multiplier in multipliers)
        _check_values(name, form)
        self._check_signs(name, form, multipliers)

    def _check_signs(self, name: str, form: Sum, multipliers: Any) -> None:
        for rule, _, _, weight in multipliers:
            is_free = rule == "orthogonality"  # It multiplies an equation.
            nonnegative = is_free or self.domain.is_nonnegative(self.domain.read(weight))
            require(nonnegative, f"a multiplier of {rule} is negative")
        failure = f"the matrix of the {name} condition is not positive semidefinite"
        require(self.domain.is_semidefinite(form, self.run.vectors), failure)

    def _check_witness(self, name: str, form: Sum, witness: Any) -> None:
        """The witness gives each multiplier, and the matrix, as a sum of squares."""
        if self.system.discrete:
            raise Undecided("only a flow's witness is read here")
        rows, squares = self._data["multipliers"].get(name, []), witness["multipliers"]
        require(len(rows) == len(squares), f"the witness of {name} does not fit its multipliers")
        for (rule, _, _, weight), own in zip(rows, squares, strict=True):
            check_squares(own, [[self.domain.read(weight)]], self.domain, f"a multiplier of {rule}")
        M = gram_matrix(form, self.run.vectors)
        if name == "psd":
            M = [row[: self.system.size] for row in M[: self.system.size]]
        check_squares(witness["matrix"], M, self.domain, f"the {name} condition")

    def _conditions(self) -> dict[str, Sum]:
        V, measure = self.function(0), self.measure.at(0) * self.floor
        fall = self._fall(V)
        if self.second:
            W, gap = self.second.function(0), self._factor() - self.second._factor()
            require(self.domain.is_nonnegative(gap), "the second stage is slower than the first")
            return {
                "positivity": V,
                "decrease": fall,
                "second_positivity": W - measure,
                "second_decrease": self.second._fall(W) + V * gap,
            }
        if self.goal == "contraction":
            return {"positivity": V - measure, "decrease": fall}
        conditions = {"positivity": V, "decrease": fall - measure}
        if self.goal == "last":
            conditions["monotonicity"] = measure - self.measure.at(self.period) * self.floor
        return conditions

    def _factor(self) -> Coefficient:
        """That of V in its decrease condition."""
        if not self.system.discrete:
            return -self.decay
        return math.prod([self.decay] * (2 * self.period), start=Fraction(1)) * self._allowance

    def _fall(self, V: Sum) -> Sum:
        """ρ^(2N)·V − V⁺, or −τ·V − V'."""
        change = self.function(self.period) if self.system.discrete else self._derivative()
        return V * self._factor() - change

    def _vectors(self, later: int) -> list[Sum]:
        if not self.system.discrete:  # An output has no derivative, so a flow's V holds none.
            return self.run.states[0]
        window = self.run.sites[later : later + self.history + 1]
        return self.run.states[later] + [site.g for sites in window for site in sites]

    @staticmethod
    def quadratic(P: list[Row], left: list[Sum], right: list[Sum]) -> Sum:
        """Σ P[i][j]·<left_i, right_j>."""
        return total(u @ v * P[i][j] for i, u in enumerate(left) for j, v in enumerate(right))

    def function(self, later: int) -> Sum:
        """V, some steps on."""
        vectors, sites = self._vectors(later), self.run.sites[later:]
        P, weights, domain = self.P, self.weights, self.domain.later(later)
        if domain is not self.domain:
            P = matrix(self.stated["P"], len(P), domain.read)
            weights = self.weights_in(domain)
        values = (sites[step][j].f * weight for (step, j), weight in weights.items())
        return total([self.quadratic(P, vectors, vectors), *values])

    def _derivative(self) -> Sum:
        """V' = zᵀP'z + 2·zᵀPz' + Σ (weight'·f + weight·<g, x'>), with x' = C·z' + C'·z."""
        run, size, (phase,) = self.run, self.system.size, self.system.phases
        derivative, z = self.domain.derivative, run.states[0]
        P_prime = [list(map(derivative, row)) for row in self.P]
        z_prime = list(map(run.vector, phase.dynamics))
        parts = [self.quadratic(P_prime, z, z), self.quadratic(self.P, z, z_prime) * 2]
        for (_, j), weight in self.weights.items():
            site, C = run.sites[0][j], phase.points[j]
            require(not (weight and any(C[size:])), "a value's point moves with an output")
            x_prime = run.vector(combine(C[:size], phase.dynamics, run.width))
            x_prime += run.vector(list(map(derivative, C)))
            parts += [site.f * derivative(weight), site.g @ x_prime * weight]
        return total(parts)

    def _site(self, number: Any) -> Site:
        """Sites are numbered through the run, step by step. None is the solution."""
        if number is None:
            return Site("", Sum(), Sum(), Sum())
        sites = [site for step in self.run.sites for site in step]
        site = sites[whole(number, len(sites) - 1)]
        require(site.component, "a free step obeys no inequality")
        return site

    def _term(self, rule: str, first: Any, second: Any, weight: str) -> Sum:
        """A multiplier times its inequality."""
        if rule == "orthogonality":
            return self._orthogonality(self._site(first), second) * -self.domain.read(weight)
        p, q = self._site(first), self._site(second)
        (name,) = {p.component, q.component} - {""}
        return self.components[name].inequality(rule, p, q) * self.domain.read(weight)

    def _orthogonality(self, site: Site, direction: Any) -> Sum:
        """<g, d>, which is 0 if g is the gradient after a search along d."""
        searches = self.system.searches
        step, number = divmod(whole(direction, _MOST_STEPS * len(searches)), len(searches))
        after = self.run.sites[step][searches[number]]
        found = not after.component and self.run.row(after.x) == self.run.row(site.x)
        require(found and len(self.components) == 1, "orthogonality holds only after a search")
        return site.g @ self.run.directions[step][number]
