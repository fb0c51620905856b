"""What a sweep and a tuning both do before their first rate."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from flint import fmpq

from ctlyap.algebra.numbers import FUNCTIONS
from ctlyap.analysis.options import Keywords, Options, read_options
from ctlyap.analysis.rates.candidates import candidates_of
from ctlyap.errors import ModelError
from ctlyap.language.equations import read_equations
from ctlyap.language.grammar import plain_name
from ctlyap.language.meaning import ORACLES, Written
from ctlyap.language.scalars import CONSTANTS, constant, mentioned
from ctlyap.maps.cells import at_point, counts_steps
from ctlyap.maps.points import Points
from ctlyap.model.components import is_infinite
from ctlyap.model.ranges import require_numbers
from ctlyap.model.reading import definitions_of
from ctlyap.model.setting import ModelLike, Setting


def options_for_loop(model: ModelLike, keywords: Keywords) -> Options:
    """The options of a question that is asked many times, where `auto` means the native engine."""
    require_numbers(keywords)
    if keywords.get("engine", "auto") == "auto" and not keywords.get("options"):
        keywords = keywords | Keywords(engine="native")
    return read_options(model, keywords)


def options_after_steps(
    options: Options, keywords: Keywords, points: Points | None = None
) -> Options:
    """The same options for a loop about N steps, which refuse what has no meaning there."""
    from ctlyap.analysis.horizon.answer import horizon_options
    from ctlyap.builders.horizon.stages import require_few_calls

    if points is not None and "steps" in points.names:
        require_few_calls(int(points.values[:, points.names.index("steps")].max()))
    unused = {"psd": options.psd, "history": options.history, "above_one": options.above_one}
    found = horizon_options(options.model, keywords, options.tol, **unused)
    return replace(found, used=options.used)


class RangeConstants(dict[str, fmpq]):
    """Values of `mu` and `L`, which remember those that a range was written in."""

    used: frozenset[str] = frozenset()

    def __getitem__(self, name: str) -> fmpq:
        self.used |= {name}
        return super().__getitem__(name)


def variable_names(options: Options) -> frozenset[str]:
    """The names that a sweep may vary: those of the parameters, and `mu` and `L`."""
    model, keywords = options.model, options.keywords
    equations = read_equations(model.equations)
    sources = [
        Written(tree, model.equations) for tree in (*equations.dynamics, *equations.recurrences)
    ]
    names = mentioned(*sources, *definitions_of(model, keywords).values())
    classes = {**model.classes, **(keywords.get("classes") or {})}
    for argument in re.findall(r"\(([^&]*)\)", "&".join(map(str, classes.values()))):
        names |= frozenset(map(plain_name, re.findall(r"[^\W\d]\w*", argument)))
    others = {
        *equations.variables,
        *equations.sequences,
        *classes,
        *ORACLES,
        *FUNCTIONS,
        "f",
        "t",
        "k",
        "noise",
        "pi",
    }
    return (names - (others - {"theta"})).union(
        CONSTANTS, ["steps"] if counts_steps(options) else []
    )


def fixed_constants(options: Options) -> RangeConstants:
    """Those of `mu` and `L` that are given and finite, for use in a range."""
    known: dict[str, fmpq] = {}
    for name in reversed(CONSTANTS):
        value = options.keywords.get(name)
        varies = name == "mu" and not known and "L" in str(value)  # Such as L/10, while L varies.
        if not is_infinite(value) and not varies:
            known[name] = constant(value, name, known)
    return RangeConstants(known)


def require_valid_somewhere(
    options: Options, names: Sequence[str], samples: Iterable[Sequence[float]]
) -> Options:
    """Refuse a question that is bad input at every one of these points.

    The options that come back have one measure for all points, where its default may vary.
    """
    fixed = {*map(plain_name, options.params)}
    fixed |= {name for name in (*CONSTANTS, "steps") if options.keywords.get(name) is not None}
    if both := fixed & set(names):
        raise ModelError(f"{min(both)} is both varied and given a value")
    errors = []
    for values in samples:
        try:
            setting = _prepare(at_point(options, names, list(map(float, values))))
        except ModelError as error:
            errors.append(error)
        else:
            return options.changed(measure=setting.measure) if setting.rest else options
    raise errors[0]


def _prepare(options: Options) -> Setting:
    """All that comes before a search, which may find the question to be bad input."""
    if options.keywords.get("steps") is None:
        candidates = candidates_of(options)
        _ = candidates.inequalities
        return candidates.setting
    from ctlyap.builders.horizon.stages import horizon_of

    setting = options.prepare()
    horizon_of(setting)
    return setting
