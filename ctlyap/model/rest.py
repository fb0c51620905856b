"""The start of a method from rest, and the `initial` quantity in terms of which it is bounded.

At rest, each variable and its past are where they would be if x[0] were the solution, and an
earlier output is the one at x[0]. A variable whose place at the solution depends on the outputs
there, such as a dual variable, has no such value. It starts anywhere, as a vector of its own.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import HALF, ONE, ZERO
from ctlyap.algebra.ring import STEP, Formula, Scalar, depends_on_step, generators_in
from ctlyap.errors import ModelError
from ctlyap.language.equations import Equations
from ctlyap.language.quadratic_forms import FunctionReader
from ctlyap.language.relations import Atom, Expansion, Operators, is_start
from ctlyap.language.sequences import StepScope
from ctlyap.model.equilibrium import rest_point
from ctlyap.model.system import System


class RestCall(NamedTuple):
    """A call of an oracle that the start needs, and no step makes."""

    function: str
    point: Matrix
    name: str
    """The point, as text."""


class Rest(NamedTuple):
    """Rows act on the basis w: the `starts`, less their solutions, and the `calls`' outputs."""

    step: int
    """The k of the first step."""
    starts: tuple[str, ...]
    """The names of the vectors that may be anywhere, such as x[0]."""
    calls: tuple[RestCall, ...]
    state: Matrix
    """The state at that step."""
    initial: str
    """The text of Σ P_ij·<w_i, w_j> + Σ weights·(the calls' values), with x* = 0 and f* = 0."""
    P: Matrix
    weights: list[Scalar]
    fault: str = ""
    """Why the first step is not defined. A bound can then only start from a later state."""


def rest_of(system: System, scope: StepScope, operators: Operators, initial: str | None) -> Rest:
    """The start of a system whose states are still the model's own."""
    step, fault = _first_step(system, scope)
    if fault and scope.steps is not None:
        raise ModelError(fault)
    _require_whole_lists(system, step)
    if scope.steps is None:
        _require_no_later_pole(system, step)
    starts, state, common = _variables_at_rest(system, step)
    stored = [label.function for label in system.states if label.function]
    _require_stored_outputs_at_rest(system, common)

    # Reading the stored outputs as an expression gives them the calls that `initial` also finds.
    names = frozenset(label.name for label in system.states if not label.function)
    empty = Equations("", True, (), names, {}, frozenset())
    components = (label.function for label in system.outputs if label.function)
    expansion = Expansion(empty, scope, operators._replace(named=tuple(components)))
    text = initial_text(initial, system, starts, common)
    function = FunctionReader(expansion, re.sub(r"\[ ?k ?\]", "[0]", text))
    outputs = {name: expansion.output_at_start(name, str(common)) for name in stored}

    width = len(starts) + len(expansion.calls)
    basis = matrices.identity(width)
    state = np.concatenate([state, matrices.zeros(len(state), len(expansion.calls))], axis=1)
    known: dict[Atom, Matrix] = {(j, 0): row for j, row in enumerate(basis[len(starts) :])}
    for i, label in enumerate(system.states):
        if label.function:
            state[i] = known[outputs[label.function], 0]
        elif label.offset + step == 0 and not is_start(label.name):
            known[label.name, 0] = known[f"{label.name}[0]", 0] = state[i]
    calls, P, weights = initial_form(function, known, starts, system)
    return Rest(step, starts, calls, state, function.echo, P, weights, fault)


def initial_form(
    function: FunctionReader, known: Mapping[Atom, Matrix], starts: tuple[str, ...], system: System
) -> tuple[tuple[RestCall, ...], Matrix, list[Scalar]]:
    """The `calls`, `P` and `weights` of a `Rest`. `known` has the row of each vector at rest."""

    def row(atom: Atom) -> Matrix:
        if atom not in known:
            raise ModelError(f"--initial may hold only the start, such as {starts[0]}")
        return known[atom]

    width = len(starts) + len(function.calls)
    P, weights = matrices.zeros(width, width), [ZERO] * len(function.calls)
    for atoms, c in function.form.items():
        if len(atoms) == 2:
            P += np.outer(row(atoms[0]), row(atoms[1])) * c
        else:
            weights = list(np.array(weights) + row(atoms[0])[len(starts) :] * c)
    calls = [
        RestCall(
            call.function, sum((row(a) * c for a, c in call.point.items()), P[0] * 0), call.source
        )
        for call in function.calls
    ]
    _require_initial(P, weights, calls, system)
    return tuple(calls), (P + P.T) * HALF, [*weights]


def _first_step(system: System, scope: StepScope) -> tuple[int, str]:
    """The earliest k at which some variable's newest state is its term 0, and the step is defined.

    That is 0 for x[k+1] = ... x[k], and 1 for x[k] = ... x[k-1]. Also why it is not, if so.
    """
    newest: dict[str, int] = {}
    for label in system.states:
        if not label.function and not is_start(label.name):
            newest.setdefault(label.name, label.offset)
    if not newest:
        raise ModelError("the model has no variable that could start at rest")
    faults = []
    for step in sorted({-offset for offset in newest.values()}):
        try:
            for entry in filter(depends_on_step, [*system.dynamics.flat, *system.points.flat]):
                scope.at(entry, step)
        except ModelError as fault:
            faults.append((step, f"{fault}, and the first step has k = {step}"))
        else:
            return step, ""
    return faults[0]


def _require_no_later_pole(system: System, step: int) -> None:
    """Refuse a method that divides by zero at some step after its first."""
    for entry in {*system.dynamics.flat, *system.points.flat}:
        if isinstance(entry, Formula) and entry.field.roots == {STEP: 1}:
            for factor, _ in entry.bottom.factor()[1]:
                pole = -factor(ZERO) / factor.leading_coefficient()
                if factor.total_degree() == 1 and pole.q == 1 and pole > step:
                    raise ModelError(f"the coefficient {entry!s:.60} divides by zero at k = {pole}")


def _require_whole_lists(system: System, step: int) -> None:
    """Refuse a list whose first entry would be passed over."""
    firsts: dict[str, Scalar] = {}
    for each in generators_in(*system.dynamics.flat, *system.points.flat):
        if each.kind == "term" and each.name.startswith("list("):
            firsts[each.name] = min(step + each.arguments[0], firsts.get(each.name, ONE))
    if any(first > 0 for first in firsts.values()):
        raise ModelError(
            "a list counts from 0, but the first step would read a later entry: "
            "give its name an earlier index, as in h[k-1]"
        )


def _variables_at_rest(system: System, step: int) -> tuple[tuple[str, ...], Matrix, str | None]:
    """The free vectors' names, the state as rows on them, and the name of the common start."""
    rest = rest_point(system)
    assert rest is not None
    variables = [(i, label) for i, label in enumerate(system.states) if not label.function]
    apart = {label.name.removesuffix("[0]") for i, label in variables if any(rest[i, 1:])}
    first_terms = {
        f"{label.name}[0]": i
        for i, label in variables
        if label.offset + step == 0 and not is_start(label.name)
    }
    for i, label in variables:
        is_known = label.name in first_terms and not any(rest[i] - rest[first_terms[label.name]])
        if is_start(label.name) and not is_known:
            raise ModelError(f"{label.name} is not where the method starts, since a step makes it")

    moving = [i for i, label in variables if rest[i, 0] and _base(label.name) not in apart]
    named = [name for name, i in first_terms.items() if i in moving and rest[i, 0] == 1]
    common = min(named, key=lambda name: _base(name) != system.measured_label.name, default=None)
    if (moving and common is None) or any(f"{name}[0]" not in first_terms for name in apart):
        raise ModelError("the start is unclear: write each equation for the step from k to k + 1")
    starts = (*filter(None, [common]), *(f"{name}[0]" for name in sorted(apart)))
    state = matrices.zeros(len(system.states), len(starts))
    for i, label in variables:
        if i in moving:
            state[i, 0] = rest[i, 0]
        elif _base(label.name) in apart:
            state[i, starts.index(f"{_base(label.name)}[0]")] = ONE
    return starts, state, common


def _base(name: str) -> str:
    return name.removesuffix("[0]")


def _require_stored_outputs_at_rest(system: System, common: str | None) -> None:
    """An earlier output is taken at x[0], so its oracle's point must not move with an output."""
    size = len(system.states)
    for label in (label for label in system.states if label.function):
        j = [(o.name, o.function) for o in system.outputs].index((label.name, label.function))
        is_own_variable = not any(name.startswith(f"{label.name}[") for name in system.definitions)
        moves = system.points[j, size + j] or (any(system.points[j, size:]) and not is_own_variable)
        if common is None or moves:
            raise ModelError(f"{label.text(True)} has no value at rest: give it a variable")


def initial_text(
    initial: str | None, system: System, starts: tuple[str, ...], common: str | None
) -> str:
    """The initial quantity as an expression."""
    if initial in (None, "distance"):
        return " + ".join(f"|{name}|^2" for name in starts)
    if initial == "value":
        if common is None:
            raise ModelError(f"{starts[0]} does not tend to the minimiser, so it has no value")
        functions = dict.fromkeys(label.function for label in system.outputs if label.function)
        return " + ".join(f"{name}({common})" for name in functions)
    if not isinstance(initial, str) or not initial.strip() or initial.isidentifier():
        raise ModelError(f"--initial must be distance, value or an expression, not {initial!r}")
    return initial


def _require_initial(
    P: Matrix, weights: Iterable[Scalar], calls: list[RestCall], system: System
) -> None:
    numbers = [*P.flat, *weights, *(entry for call in calls for entry in call.point)]
    if depends_on_step(*numbers):
        raise ModelError("--initial cannot depend on k")
    if not any([*P.flat, *weights]):
        raise ModelError("--initial is 0 at rest")
    operators = {label.function for label in system.outputs if label.operator}
    unknown = {call.function for call in calls} - {label.function for label in system.outputs}
    if unknown:
        raise ModelError(f"--initial holds {min(unknown) or 'a search'}, which the model lacks")
    for call, weight in zip(calls, weights, strict=True):
        if weight and call.function in operators:
            raise ModelError(f"{call.function} is an operator, so it has no initial value")
