"""The hypotheses on each function, and on the solution."""

from collections.abc import Iterator
from typing import NamedTuple

from flint import fmpq

from ctlyap.algebra.digits import abridged, number_text
from ctlyap.algebra.ring import rational
from ctlyap.model.classes import Component
from ctlyap.proof.lean.names import Binder, Names
from ctlyap.proof.lean.terms import ZERO_TERM, Term, apply, operand, written


class Site(NamedTuple):
    """A point of a function, with a gradient or a subgradient there."""

    function: Function
    point: Term
    output: Term
    proof: str = "rfl"
    """That it is one."""
    has_output: bool = True
    """If not, the proof says only that the point lies in the domain."""

    @property
    def value(self) -> Term:
        """The function's value at the point."""
        return apply(self.function.name, self.point)


class Function:
    """A convex function, and the names that go with it. It is smooth if `L` is not None."""

    def __init__(self, component: Component, names: Names, solution: Term, alone: bool) -> None:
        own = component.name
        self.own, self.name = own, names.own(own)
        self.mu: fmpq = rational(component.mu)
        self.L = None if component.L is None else rational(component.L)
        self.grad, self.prox = names.new(f"grad_{own}"), names.new(f"prox_{own}")
        self.domain = names.new(f"dom_{own}")
        self.convex, self.smooth = names.new(f"{own}_convex"), names.new(f"{own}_smooth")
        self.minimises = names.new(f"prox_{own}_minimises")
        self.has_prox = False
        if self.L is None:
            output = ZERO_TERM if alone else Term("name", names.new(f"sub_{own}_star"))
            self.solution = Site(self, solution, output, names.new(f"{own}_at_solution"))
        else:
            self.solution = self.gradient_at(solution)

    def gradient_at(self, point: Term) -> Site:
        """A site of a smooth function."""
        return Site(self, point, apply(self.grad, point))

    @property
    def bounds(self) -> str:
        """The proof that a smooth function lies between its two quadratics."""
        return f"(Lemmas.Smooth.mk {self.convex} {self.smooth})"

    @property
    def outputs(self) -> str:
        """The relation between a point and an output there."""
        if self.L is None:
            return f"IsSubgradient {self.domain} {self.name}"
        return f"{self.grad} · = ·"

    def hypotheses(self, p: str, q: str) -> Iterator[Binder]:
        """Its class, and the meaning of its prox. `p` and `q` are names for any two points."""
        f, mu = self.name, operand(number_text(self.mu))
        convex = f"{abridged(self.mu)}-strongly convex" if self.mu else "convex"
        if self.L is None:
            yield Binder("", f"{self.own} is {convex} on its domain.")
            yield from (Binder(f, "E → K"), Binder(self.domain, "E → Prop"))
            yield Binder(self.convex, f"StronglyConvexOn {mu} {self.domain} {f}")
        else:
            tangent = f"{f} {p} + ⟪{self.grad} {p}, {q} - {p}⟫"
            square, L = f"‖{q} - {p}‖²", operand(number_text(self.L))
            yield Binder("", f"{self.own} is {convex} and {abridged(self.L)}-smooth.")
            yield from (Binder(f, "E → K"), Binder(self.grad, "E → E"))
            yield Binder(self.convex, f"∀ {p} {q}, {tangent} + ({mu} / 2) • {square} ≤ {f} {q}")
            yield Binder(self.smooth, f"∀ {p} {q}, {f} {q} ≤ {tangent} + ({L} / 2) • {square}")
        if self.has_prox:
            domain = self.domain if self.L is None else "(fun _ => True)"
            yield Binder(self.prox, "Rat → E → E")
            yield Binder(self.minimises, f"IsProx {domain} {f} {self.prox}")

    def at_solution(self) -> Iterator[Binder]:
        """The subgradient that a nonsmooth function has at the solution."""
        if self.L is None:
            _, point, output, proof, _ = self.solution
            if output != ZERO_TERM:
                yield Binder(output.text, "E")
            yield Binder(proof, f"{self.outputs} {written(point)} {written(output)}")
