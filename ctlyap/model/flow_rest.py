"""The start of a flow from rest at t = 0, as `rest` has it for a method.

Each variable is where it would be if x(0) were the solution, so each derivative is 0. A variable
whose place at the solution depends on the outputs there starts anywhere.
"""

import re

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import varies
from ctlyap.errors import ModelError
from ctlyap.language.equations import Equations
from ctlyap.language.quadratic_forms import FunctionReader
from ctlyap.language.relations import Atom, Expansion, Operators
from ctlyap.language.scalars import Scope
from ctlyap.model.equilibrium import rest_point
from ctlyap.model.rest import Rest, initial_form, initial_text
from ctlyap.model.system import Label, System


def flow_rest_of(system: System, scope: Scope, operators: Operators, initial: str | None) -> Rest:
    """The start of a flow. Its `state` has a row for each of the system's `variables`."""
    labels = system.variables
    starts, state, common = _variables_at_rest(system, labels)
    names = frozenset(label.name for label in labels)
    variable = rf"\b((?:{'|'.join(map(re.escape, names))})'*)"
    components = tuple(label.function for label in system.outputs)
    empty = Equations("", False, (), names, {}, frozenset())
    expansion = Expansion(empty, scope, operators._replace(named=components))
    text = initial_text(initial, system, starts, common)
    function = FunctionReader(expansion, re.sub(rf"{variable}(\(0\)|\[0\])", r"\1", text))

    def at_0(text: str) -> str:
        return re.sub(rf"{variable}(?![\w'])", r"\1(0)", text)

    basis = matrices.identity(len(starts) + len(expansion.calls))
    state = state @ basis[: len(starts)]
    known: dict[Atom, Matrix] = {(j, 0): row for j, row in enumerate(basis[len(starts) :])}
    known |= {(label.name, label.offset): row for label, row in zip(labels, state, strict=True)}
    calls, P, weights = initial_form(function, known, starts, system)
    if varies(*P.flat, *weights, *(entry for call in calls for entry in call.point)):
        raise ModelError("--initial cannot depend on t")
    calls = tuple(call._replace(name=at_0(call.name)) for call in calls)
    return Rest(0, starts, calls, state, at_0(function.echo), P, weights)


def _variables_at_rest(
    system: System, labels: list[Label]
) -> tuple[tuple[str, ...], Matrix, str | None]:
    """The free vectors' names, the variables as rows on them, and the name of the common start."""
    rest = rest_point(system)
    assert rest is not None
    if system.shifted and (rest.shape[1] > 1 or not system.shifted.keys() <= {*system.states}):
        raise ModelError("a flow with grad(x)' has a start from rest only if it has one function")
    apart = [i for i, row in enumerate(rest) if any(row[1:])]
    moving = [i for i, row in enumerate(rest) if row[0] and i not in apart]
    named = [i for i in moving if rest[i, 0] == 1 and not labels[i].offset]
    common = sorted(named, key=lambda i: labels[i] != system.measured_label)[:1]
    if (moving and not common) or any(labels[i].offset for i in apart):
        raise ModelError("the start is unclear: no variable of the flow tends to the minimiser")
    state = matrices.zeros(len(labels), len(common + apart))
    state[moving, 0] = rest[moving, 0]
    state[apart, range(len(common), len(common + apart))] = ONE
    starts = tuple(f"{labels[i].name}(0)" for i in common + apart)
    return starts, state, starts[0] if common else None
