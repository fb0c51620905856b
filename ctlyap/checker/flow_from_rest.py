"""Why a flow's bound gives measure ≤ C·initial·exp(−rate·t), or C·initial/t^rate, from rest.

Its bound is V(0)/ω(t), and in two stages the same with the larger of V(0) and W(0). Each of
`starts` shows that one of those is at most B·initial, and `sign` that initial ≥ 0. So C ≥ B/a is
enough, if ω is at least a·exp(rate·t) or a·t^rate. For a constant V, a is its floor.

The start is in the user's `variables`. Where a state also holds an output, `where` defines it.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from .algebra import Constants, Row, Sum, Undecided, rational, require, total
from .conditions import Proof
from .first_steps import FromRest
from .notation import vector_name
from .rest_words import as_horizon, from_rest

if TYPE_CHECKING:
    from .ratios import Coefficient

    AtZero = Callable[[Coefficient], Coefficient]


def _as_it_is(c: Coefficient) -> Coefficient:
    return c


def check_flow_from_rest(
    data: Any,
    proof: Proof,
    least: Fraction,
    at_0: AtZero = _as_it_is,
    in_V: AtZero = _as_it_is,
) -> None:
    """Refute the certificate unless each bound holds, and with that a they give its constant.

    `at_0` takes a coefficient of the model to its value at t = 0, and `in_V` one of the proof to
    the one that it has in V(0).
    """
    rest, claim = data["rest_bound"], data["claim"]
    is_whole = claim["first"] == "0" and claim["until"] is None and data["system"]["noise"] is None
    require(is_whole and data["rate"] and least > 0, "a constant from rest needs a rate from t = 0")
    is_bare = (rest["method"], rest["begins"], rest["step"]) == (None, 0, 0)
    require(is_bare and rest["early"] == rest["between"] == [], "a flow has no steps")
    size, (phase,) = proof.system.size, proof.system.phases
    own = _in_own_variables(data, proof)

    def point(row: Row) -> list[str]:
        vector = total(each * c for each, c in zip(own, row, strict=True))
        return [_text(at_0(vector.get(i, Fraction(0)))) for i in range(len(own))]

    # The instant t = 0 is one step, which leaves the variables where they are.
    view = as_horizon(from_rest(data))
    staying = [[str(int(i == j)) for j in range(len(own))] for i in range(size)]
    points = list(map(point, phase.points))
    now = {"dynamics": staying, "points": points, "measured": None, "directions": []}
    view["system"]["steps"] = [now]
    start = FromRest(view, proof.components, Constants())
    run, calls = start.run, len(rest["state"]["calls"])

    def at_start(V: Proof) -> Sum:
        form = V.quadratic(V.P, own[:size], own[:size])
        terms = [run.entry(1, i) @ run.entry(1, j) * in_V(c) for (i, j), c in form.items()]
        terms += [run.site(calls + j).f * in_V(c) for (_, j), c in V.weights.items()]
        return total(terms)

    functions = [proof, proof.second] if proof.second else [proof]
    start.check(rest["sign"], Sum())
    level = max(start.check(b, at_start(V)) for b, V in zip(rest["starts"], functions, strict=True))
    is_enough = rational(rest["constant"]) * least >= level
    require(is_enough, "the constant is too small for the bounds from rest")


def _text(c: Coefficient) -> str:
    if not isinstance(c, Fraction):
        raise Undecided("a coefficient is not rational at t = 0")
    return str(c)


def _in_own_variables(data: Any, proof: Proof) -> list[Sum]:
    """Each state and output, in the user's variables and the outputs by their numbers."""
    system, variables = data["system"], data["rest_bound"]["variables"]
    size, names = proof.system.size, [vector_name(data, v) for v in variables + system["outputs"]]
    own = [Sum({i: Fraction(1)}) for i in range(len(names))]
    if variables == system["states"]:
        return own
    from .start import definitions
    from .times import Times

    defined = definitions(data, Times(Fraction(0), None, Fraction(0)))
    # With one function each output is 0 at the solution, so a variable rests where its state does.
    require(len(proof.components) == 1, "a state that holds an output needs one function")
    for i, (state, variable) in enumerate(zip(system["states"], variables, strict=True)):
        if state != variable:
            terms = defined[vector_name(data, state)].items()
            own[i] = Sum({names.index(name): c for name, c in terms})
            is_shift = {j: c for j, c in own[i].items() if j < size} == {i: 1}
            require(is_shift, "a state is more than a variable and some outputs")
    return own
