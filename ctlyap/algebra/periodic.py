"""Coefficients that repeat with the step k."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from flint import fmpq

from ctlyap.errors import ModelError

MAX_PERIOD = 62


def _binary(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return (lambda a, b: each(function, a, b)), (lambda a, b: each(function, b, a))


@dataclass(frozen=True)
class Periodic:
    """The coefficient is values[k mod their number]. They are not all equal."""

    values: tuple[fmpq, ...]

    __add__, __radd__ = _binary(operator.add)
    __sub__, __rsub__ = _binary(operator.sub)
    __mul__, __rmul__ = _binary(operator.mul)
    __truediv__, __rtruediv__ = _binary(operator.truediv)

    def __neg__(self) -> Any:
        return each(operator.neg, self)


def whole(value: Any, name: str) -> int:
    """A count of steps."""
    if not isinstance(value, fmpq) or value.q != 1 or not 1 <= value <= MAX_PERIOD + 1:
        raise ModelError(f"{name} must be a whole number from 1 to {MAX_PERIOD}")
    return int(value.p)


def cycle(values: Sequence[Any]) -> Any:
    """The coefficient that takes these values in turn."""
    if len(values) > MAX_PERIOD or not all(isinstance(value, fmpq) for value in values):
        raise ModelError(f"a cycle has at most {MAX_PERIOD} steps, and each is a number")
    return values[0] if len(set(values)) == 1 else Periodic(tuple(values))


def phases(value: Any) -> tuple[Any, ...]:
    """The values that any coefficient takes in turn."""
    return value.values if isinstance(value, Periodic) else (value,)


def at(value: Any, step: int) -> Any:
    """Any coefficient at one step."""
    return value.values[step % len(value.values)] if isinstance(value, Periodic) else value


def later(value: Any, steps: int) -> Any:
    """Any coefficient, some steps on."""
    if not isinstance(value, Periodic):
        return value
    return Periodic(tuple(at(value, k + steps) for k in range(len(value.values))))


def period_of(values: Sequence[Any]) -> int:
    """The number of steps after which all the coefficients repeat."""
    period = math.lcm(*(len(phases(value)) for value in values))
    if period > MAX_PERIOD:
        raise ModelError(f"the coefficients repeat after {period} steps, above {MAX_PERIOD}")
    return period


def each(function: Callable[..., Any], *values: Any) -> Any:
    """The function of the coefficients, step by step."""
    if not any(isinstance(value, Periodic) for value in values):
        return function(*values)
    return cycle([function(*(at(v, k) for v in values)) for k in range(period_of(values))])
