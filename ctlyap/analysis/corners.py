"""The linear members at the corners of a class, and their names.

A linear member multiplies the plane by a complex number a + ib, its gain. For a function b = 0,
and the member is a|x|²/2. An operator's gains fill the region

    a ≥ μ,    a² + b² ≤ L² if it is L-Lipschitz,    a² + b² ≤ a/β if it is β-cocoercive.

A map T has the gain of x − T(x). So (1 − a)² + b² ≤ q² if it is q-contractive, with q = 1 if it is
nonexpansive, and a² + b² ≤ 2αa if it is α-averaged.

They bound a rate from one side, and they are the first tried as counterexamples to a given V.
"""

import math
from collections.abc import Mapping, Sequence

from flint import fmpq

from ctlyap.algebra.digits import number_text
from ctlyap.algebra.numbers import HALF, ZERO, exact_power, to_exact
from ctlyap.algebra.ring import rational
from ctlyap.model.classes import Component

type Gain = tuple[fmpq, fmpq]
"""a and b."""
type Member = Mapping[str, Gain]
"""A gain for each component."""


def corners(
    component: Component, alone: bool, shares: Sequence[fmpq], scale: fmpq, far: fmpq
) -> list[Gain]:
    """Real gains, the least first, and then for an operator those on the edge above them.

    The real ones lie at these `shares` of the way from the least to L. Where the class has no
    bound, they go a step of `scale` and then to `far`, which stands for infinity.
    """
    low, L = rational(component.mu), None if component.L is None else rational(component.L)
    if "indicator" in component.constants:
        whole_space = [] if low > 0 else [(ZERO, ZERO)]
        point = [] if alone or L else [(far, ZERO)]
        return whole_space + point
    if component.operator and component.low is None:
        low = -(L or scale)
    elif alone and not component.operator:  # It must have a minimiser.
        low = max(low, ZERO)
    reals = [low, low + scale, far] if L is None else [low + s * (L - low) for s in shares]
    gains = [(a, ZERO) for a in reals]
    if component.operator:
        signs = (1,) if alone else (1, -1)  # A mirror image differs only beside another map.
        for a in reals:
            gains += [(a, sign * b) for b in _heights(component, a, scale, far) for sign in signs]
    return gains


def _heights(operator: Component, a: fmpq, scale: fmpq, far: fmpq) -> list[fmpq]:
    """The largest b > 0 with a + ib in the class, rounded down; or two, if b has no bound."""
    words, bounds = operator.constants, []
    if "lipschitz" in words:
        bounds.append(operator.number("lipschitz") ** 2)
    if "cocoercive" in words:
        bounds.append(a / operator.number("cocoercive"))
    if "nonexpansive" in words:
        bounds.append(2 * a)
    if "averaged" in words:
        bounds.append(2 * a * operator.number("averaged"))
    if "contractive" in words:
        bounds.append(2 * a - 1 + operator.number("contractive") ** 2)
    if not bounds:
        return [scale, far]
    square = min(bounds) - a * a
    if square <= 0:
        return []
    return [exact_power(square, HALF) or to_exact(math.sqrt(square) * (1 - 1e-13), "a gain")]


def is_huber(component: Component, gain: Gain) -> bool:
    """A Lipschitz function can follow a quadratic only near the solution."""
    return bool(gain[0]) and not component.operator and "lipschitz" in component.constants


def is_point(component: Component, gain: Gain) -> bool:
    """Whether a steep quadratic stands in for the indicator of a point."""
    return any(gain) and "indicator" in component.constants


def member_name(component: Component, gain: Gain, unbounded: bool = False) -> str | None:
    """The member in exact numbers, or with c for an `unbounded` gain; None if there is none."""
    name, (a, b) = component.name, gain
    if component.is_map:
        a, b = 1 - a, -b
    if unbounded:
        size = "c"
    elif b:
        size = f"({number_text(a)} {'+' if b > 0 else '-'} {number_text(abs(b))}*i)"
    else:
        size = number_text(a)
    if component.operator:
        return f"{name}(x) = {size}*x" + (" on the complex plane" if b else "")
    if is_huber(component, gain):
        # No function is Lipschitz on the whole space if it must grow like a square, or be infinite.
        if component.mu > 0 or "indicator" in component.constants:
            return None
        slope = number_text(component.number("lipschitz"))
        return f"{name} = the Huber function with curvature {size} and slope {slope}"
    if is_point(component, gain):
        return f"{name} = the indicator of a point"
    return f"{name} = {size}*|x|^2/2"
