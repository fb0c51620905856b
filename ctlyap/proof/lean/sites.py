"""Why a vector is a subgradient, and why a gradient is orthogonal to a search."""

from collections.abc import Callable, Iterator

from ctlyap.algebra.numbers import ONE
from ctlyap.proof.lean.functions import Function, Site
from ctlyap.proof.lean.method import Method, Subgradients
from ctlyap.proof.lean.names import Binder
from ctlyap.proof.lean.refusal import NOT_RESTATED, Refusal
from ctlyap.proof.lean.script import DECIDE, Equality
from ctlyap.proof.lean.terms import ZERO_TERM, Term, inner, minus, operand, times, written
from ctlyap.proof.lean.window import Window


def _prox_subgradient(call: Term) -> Term:
    """(v − prox γ v)/γ."""
    size, start = call.children
    text, values = f"1 / {operand(size.text)}", tuple(ONE / value for value in size.values)
    return times(size._replace(text=text, values=values), minus(start, call))


class Sites:
    """Defines each sequence of subgradients by a prox at its point, or else assumes that it is one.

    Make it once everything that the theorem holds has been translated.
    """

    def __init__(self, method: Method) -> None:
        self._method = method
        self._assumed: dict[str, Subgradients] = {}
        middle = 2 * method.reach
        window = Window(method, range(2 * middle)) if method.subgradients else None
        for each in method.subgradients.values():
            assert window is not None
            f, point, output = each
            if call := window.equal(point.later(middle), window.calls(f.prox)):
                method.define(output, _prox_subgradient(call.later(-middle)))
            else:
                self._assumed[method.names.new(f"{output.text}_holds")] = each

    def hypotheses(self, since: Callable[[int], str]) -> Iterator[Binder]:
        """On the subgradients that no prox gives. `since` writes a step of the method."""
        for name, (f, point, output) in self._assumed.items():
            yield Binder("", f"{output.text} is any choice of subgradients of {f.own}.")
            claim = f"{f.outputs} ({written(point)}) ({written(output)})"
            yield Binder(name, f"∀ k : Int, {since(0)} ≤ k → {claim}", is_bounded=True)

    @property
    def assumed(self) -> list[Term]:
        """The terms that those hypotheses hold."""
        return [term for _, *both in self._assumed.values() for term in both]

    def _candidates(self, window: Window, f: Function) -> Iterator[Site]:
        """Each subgradient that the hypotheses give at the window's steps."""
        for name, (own, point, output) in self._assumed.items():
            for step in window.steps if own is f else ():
                proof = window.instance(name, step, " (by omega)")
                yield Site(f, point.later(step), output.later(step), proof)
        for call in window.calls(f.prox):
            arguments = " ".join(map(window.text, call.children))
            proof = f"Lemmas.prox_subgradient {f.convex} {f.minimises} {arguments} {DECIDE}"
            yield Site(f, call, _prox_subgradient(call), proof)

    def at(self, window: Window, name: str, point: Term, output: Term | None = None) -> Site:
        """A function's site at a point, with that output if one is given."""
        f = self._method.functions[name]
        if f.L is not None:
            return f.gradient_at(point)
        sites = list(self._candidates(window, f))
        if output is not None:
            sites = [site for site in sites if window.are_equal(site.output, output)]
        for site in sites:
            if window.are_equal(site.point, point):
                return site
        raise Refusal(NOT_RESTATED)

    def orthogonality(self, window: Window, site: Site, direction: int) -> Equality:
        """⟪g, d⟫ = 0 at the point after a search. Direction 0 is its step."""
        f, method = site.function, self._method
        if f.L is None:
            raise Refusal(f"a search is made on {f.own}, which is not smooth")
        call = window.equal(site.point, window.calls(method.search))
        if call is None:
            raise Refusal(NOT_RESTATED)
        start, directions = call.children
        arguments = f"{method.search_minimises} {window.text(start)} {window.text(directions)}"
        if direction:
            line = directions.children[direction - 1]
            member = "(.tail _ " * (direction - 1) + "(.head _)" + ")" * (direction - 1)
            proof = f"({f.bounds}.across {arguments} _ {member})"
        else:
            line, proof = minus(call, start), f"({f.bounds}.along {arguments})"
        return Equality(inner(f.gradient_at(call).output, line), ZERO_TERM, proof)
