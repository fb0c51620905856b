"""The builder's entry point."""

from __future__ import annotations

from functools import lru_cache

from ctlyap.builders.conditions import Inequalities, shape_of
from ctlyap.builders.flow import flow_inequalities
from ctlyap.builders.step import step_inequalities
from ctlyap.model import reduce
from ctlyap.model.setting import Setting

# Multipliers grow with the square of the number of points, and a solve with their cube.
_MOST_POINTS = 10


def default_history(setting: Setting) -> int:
    """The earlier steps that V holds: the method's memory, as far as the size allows."""
    system = setting.system
    if not system.discrete or not system.outputs:
        return 0
    return max(0, min(reduce.memory(system), _MOST_POINTS // len(system.outputs) - 2))


@lru_cache(maxsize=8)
def build(setting: Setting, history: int, psd: bool) -> Inequalities:
    """The inequalities that prove a rate for `setting`."""
    builder = step_inequalities if setting.system.discrete else flow_inequalities
    shape, constants = shape_of(setting, history, psd)
    return Inequalities(*builder(setting.system, shape), constants)
