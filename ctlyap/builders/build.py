"""The builder's entry point."""

from functools import lru_cache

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
_USUAL_POINTS, _MOST_POINTS, _MOST_HELD = 10, 66, 40


def default_history(setting: Setting) -> int:
    """The earlier steps that V holds: the method's memory, as far as the size allows."""
    system, least = setting.system, reduction.span(setting.sites)
    if not system.discrete or not system.outputs or system.later:
        return least
    room = _USUAL_POINTS // len(system.outputs) - 2
    return max(least, min(reduction.memory(system), room if len(setting.components) == 1 else 1))


@lru_cache(maxsize=8)
def build(setting: Setting, history: int, psd: bool, goal: Goal = "contraction") -> Inequalities:
    """The inequalities that prove a rate for `setting`."""
    system, least = setting.system, reduction.span(setting.sites)
    oracles = max(1, len(system.outputs))
    most = min(_MOST_POINTS // oracles - 2 - len(system.later), _MOST_HELD // oracles - 1)
    if most < least:
        raise ModelError(f"the proof would need more than {_MOST_POINTS} points")
    if not isinstance(history, int) or not least <= history <= most * system.discrete:
        raise ModelError(f"this model's history must be from {least} to {most * system.discrete}")
    builder = step_inequalities if system.discrete else flow_inequalities
    shape, constants = shape_of(setting, history, psd, goal)
    return Inequalities(*builder(system, shape), constants)


def coefficients(given: Given, template: Template) -> dict[Unknown, Scalar]:
    """The values that a given function has for the template's entries of P and weights."""
    names, first = template.vectors, template.conditions[0]
    if len(first.basis) != len(given.P):
        raise ModelError("the history does not fit the given function")
    found = {
        matrix_entry(a, b): given.P[i, j]
        for j, b in enumerate(names)
        for i, a in enumerate(names[: j + 1])
    }
    weights = dict(zip(first.basis[-len(given.weights) :], given.weights, strict=False))
    outputs = {f"{site.function}({site.name})": site.output for site in first.sites}
    if any(w and name not in map(outputs.get, template.values) for name, w in weights.items()):
        raise ModelError("the given function holds a value that --values leaves out")
    return found | {u: weights[outputs[u.name]] for u in template.unknowns if u.group == "weights"}
