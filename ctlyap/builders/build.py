"""The builder's entry point."""

from functools import lru_cache
from itertools import zip_longest

from ctlyap.algebra.calculus import shift
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.builders.conditions import Inequalities, Template, Unknown, matrix_entry
from ctlyap.builders.flow import flow_inequalities
from ctlyap.builders.shape import Goal, shape_of
from ctlyap.builders.step import step_inequalities
from ctlyap.errors import ModelError
from ctlyap.model import reduction
from ctlyap.model.given import Given
from ctlyap.model.setting import Setting

# Multipliers grow with the square of the number of points, and a solve with their cube.
_USUAL_POINTS = 10
_MOST_POINTS = 66
_MOST_POINTS_IN_V = 40


def default_history(setting: Setting) -> int:
    """The earlier steps that V holds: the method's memory, as far as the size allows."""
    system, least = setting.system, setting.least_history
    if not system.discrete or not system.outputs or system.later or setting.rest:
        return least
    # The decrease of V spans history + 2 steps.
    most = _USUAL_POINTS // len(system.outputs) - 2 if setting.sole else 1
    return max(least, min(reduction.memory(system), most))


@lru_cache(maxsize=8)
def build(
    setting: Setting,
    history: int,
    psd: bool,
    goal: Goal = "contraction",
    second_rate: Scalar | None = None,
) -> Inequalities:
    """The inequalities that prove a rate for `setting`; with a `second_rate`, in two stages."""
    system, least = setting.system, setting.least_history
    oracles = max(1, len(system.outputs))
    most = min(_MOST_POINTS // oracles - 2 - len(system.later), _MOST_POINTS_IN_V // oracles - 1)
    if most < least:
        raise ModelError(f"the proof would need more than {_MOST_POINTS} points")
    if not system.discrete:
        most = 0
    if not isinstance(history, int) or not least <= history <= most:
        raise ModelError(f"this model's history must be from {least} to {most}")
    if setting.form and system.later and history != least:
        raise ModelError("in a cycle, only the value and the distance can have a longer history")
    if second_rate is not None and goal != "contraction":
        raise ModelError("only a linear rate has a proof in two stages")
    builder = step_inequalities if system.discrete else flow_inequalities
    shape, constants = shape_of(setting, history, psd, goal, second_rate)
    return Inequalities(*builder(system, shape), constants)


def coefficients(given: Given, template: Template) -> dict[Unknown, Scalar]:
    """The values that a given function has for the template's entries of P and weights.

    The template may run on for more steps than the function holds, so as to see the measure.
    """
    names, first = template.vectors, template.conditions[0]
    unused = len(first.basis) - len(given.P)
    more, odd = divmod(unused, len(given.weights) // (given.history + 1) or 1)
    if unused < 0 or odd:
        raise ModelError("the history does not fit the given function")
    earlier = -given.start - given.history - more  # The template's k is its last step.
    found = {
        matrix_entry(a, b): shift(given.P[i, j], earlier) if j < len(given.P) else ZERO
        for j, b in enumerate(names)
        for i, a in enumerate(names[: j + 1])
    }
    # The basis ends with the outputs, and each has the weight of the value that goes with it.
    outputs = first.basis[len(given.P) - len(given.weights) :]
    weights = dict(zip_longest(outputs, given.weights, fillvalue=ZERO))
    output_of = {f"{site.function}({site.name})": site.output for site in first.sites}
    held = {output_of[value] for value in template.values}
    if any(weight and output not in held for output, weight in weights.items()):
        raise ModelError("the given function holds a value that --values leaves out")
    for unknown in template.unknowns:
        if unknown.group == "weights":
            found[unknown] = shift(weights[output_of[unknown.name]], earlier)
    return found
