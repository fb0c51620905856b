"""A model's other measures and points, of which one may have a rate where the first has none."""

from collections.abc import Callable, Iterator
from itertools import product

from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.modes import sees_variable
from ctlyap.errors import ModelError
from ctlyap.language.equations import read_equations
from ctlyap.model.setting import Measure, Setting

_MOST_VARIABLES = 6


def _others(setting: Setting) -> Iterator[tuple[Measure, str]]:
    f = setting.sole
    measures: list[Measure] = ["value", "distance"]
    if any(component.operator for component in setting.components.values()):
        measures = ["distance"]
    elif f and f.plain and f.mu and f.L:  # Each measure is within a factor of the other.
        measures = [setting.measure if sees_variable(setting) else "value"]
    variables = sorted(read_equations(setting.equations).variables)[:_MOST_VARIABLES]
    for at, measure in product(dict.fromkeys([setting.at, *variables]), measures):
        if (measure, at) != (setting.measure, setting.at):
            yield measure, at
    # Without curvature, a residual may fall where neither of those does.
    is_flat = not any(c.mu and c.convex for c in setting.components.values())
    if is_flat and setting.system.discrete and setting.measure != "gradient":
        yield "gradient", setting.at


def alternative(options: Options, ask: Callable[[Options], str]) -> str:
    """The first other measure or point of which `ask` says that it gives something, in words."""
    for measure, at in _others(options.prepare()):
        try:
            found = ask(options.changed(measure=measure, at=at))
        except ModelError:  # Not every variable tends to the solution.
            continue
        if found:
            return f"but --measure {measure} --at {at} gives {found}"
    return ""
