"""An engine's own options: the values that each takes, and how they join the shared ones."""

import difflib
import math
import os
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctlyap.engines.protocol import Engine, EngineError, Option


class Rule(NamedTuple):
    """The values that an option takes."""

    wanted: str
    """In words, for an error message."""
    accepts: Callable[[Option], bool]
    convert: Callable[[Option], Option] = lambda value: value
    """To the type that the engine expects, for some discard any other."""


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def number(wanted: str, in_range: Callable[[float], bool]) -> Rule:
    """A real number. NaN lies in no range."""
    return Rule(wanted, lambda value: _is_number(value) and in_range(value), float)


def whole(least: int, most: int = 2**31 - 1) -> Rule:
    """An integer, by default one that fits an int of C."""

    def accepts(value: object) -> bool:
        return _is_number(value) and isinstance(value, Integral) and least <= int(value) <= most

    return Rule(f"an integer from {least} to {most}", accepts, int)


def one_of(*words: str) -> Rule:
    """One of these words."""
    return Rule(
        f"one of {', '.join(words)}", lambda value: isinstance(value, str) and value in words
    )


def optional(rule: Rule) -> Rule:
    """The same, or None for the engine's default."""
    return Rule(
        rule.wanted,
        lambda value: value is None or rule.accepts(value),
        lambda value: None if value is None else rule.convert(value),
    )


def _is_writable(value: object) -> bool:
    if not isinstance(value, str | os.PathLike) or os.path.isdir(value):
        return False
    return os.access(value if os.path.exists(value) else Path(value).parent, os.W_OK)


ANYTHING = Rule("anything", lambda value: True)
"""For an option that the engine itself is then asked about."""
FLAG = Rule("true or false", lambda value: isinstance(value, bool | np.bool_), bool)
FINITE = number("a finite number", lambda value: -math.inf < value < math.inf)
POSITIVE = number("a finite number above 0", lambda value: 0 < value < math.inf)
NONNEGATIVE = number("a finite number, at least 0", lambda value: 0 <= value < math.inf)
FRACTION = number("a number above 0 and below 1", lambda value: 0 < value < 1)
SECONDS = number("a number of seconds above 0", lambda value: value > 0)
OUTPUT_FILE = Rule("a file that can be written", _is_writable, os.fspath)


def bad_option(engine: Engine, name: str, fault: object) -> EngineError:
    """The error for one of the engine's own options."""
    return EngineError(f"{engine.name}'s option {name}={engine.options[name]!r} {fault}")


def own_options(engine: Engine, rules: Mapping[str, Rule]) -> dict[str, Option]:
    """The engine's own options, each checked by its rule and converted."""
    checked = {}
    for name, value in engine.options.items():
        if name not in rules:
            similar = difflib.get_close_matches(str(name), rules, n=1)
            hint = f"did you mean {similar[0]}?" if similar else f"use {', '.join(sorted(rules))}"
            raise EngineError(f"{engine.name} has no option {name!r}: {hint}")
        if not rules[name].accepts(value):
            raise bad_option(engine, name, f"must be {rules[name].wanted}")
        checked[name] = rules[name].convert(value)
    return checked


def require_order(engine: Engine, values: Mapping[str, Option], low: str, high: str) -> None:
    """Refuse two options that are the wrong way round. `values` includes the defaults."""
    if values[low] > values[high]:
        raise EngineError(
            f"{engine.name}'s option {low}={values[low]} must not exceed {high}={values[high]}"
        )


def settings(
    engine: Engine, ours: Mapping[str, Option], rules: Mapping[str, Rule]
) -> dict[str, Option]:
    """`ours` without those left at None, overridden by the engine's own options."""
    given = {name: value for name, value in ours.items() if value is not None}
    return given | own_options(engine, rules)
