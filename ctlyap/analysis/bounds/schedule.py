"""The best value of an exponent that was left free."""

import math
from collections.abc import Callable, Mapping, Sequence

from flint import fmpq

from ctlyap.algebra.rationals import near, simplest
from ctlyap.language.equations import RESERVED, read_equations
from ctlyap.language.grammar import parse_expression, plain_name
from ctlyap.language.meaning import Written
from ctlyap.model.catalogue import Model

type Span = tuple[fmpq, fmpq]
_STEPS, _REFINEMENTS = 8, 12


def exponents(model: Model, params: Mapping[str, object]) -> list[str]:
    """The names that stand in an exponent."""
    equations = read_equations(model.equations)
    own = {plain_name(name): value for name, value in params.items()}
    given = list[object]({**model.defaults, **equations.defaults, **own}.values())
    roots = [
        *equations.dynamics,
        *(value.node for value in given if isinstance(value, Written)),
        *(parse_expression(value) for value in given if isinstance(value, str)),
    ]
    powers = (node for root in roots for node in root.walk() if node.kind == "power")
    names = (n.text for power in powers for n in power.children[1].walk() if n.kind == "name")
    return list(dict.fromkeys(names))


def free_exponents(model: Model, params: Mapping[str, object]) -> list[str]:
    """Those of them that have no value."""
    given = {*model.defaults, *read_equations(model.equations).defaults, *map(plain_name, params)}
    return [name for name in exponents(model, params) if name not in (*given, *RESERVED, "pi")]


def best_point(
    score: Callable[[list[fmpq]], float], spans: Sequence[Span]
) -> tuple[float, list[fmpq]]:
    """The highest score that is found, and where. It is −inf where there is no bound.

    An exponent is the least of a few linear functions of the schedule's, so its peak lies where two
    lines through neighbouring samples cross.
    """
    if not spans:
        return score([]), []
    low, high = spans[0]
    found: dict[fmpq, tuple[float, list[fmpq]]] = {}

    def sample(x: fmpq) -> None:
        found[x] = best_point(lambda rest: score([x, *rest]), spans[1:])

    pending = [low + (high - low) * fmpq(k, _STEPS) for k in range(_STEPS + 1)]
    for _ in range(_REFINEMENTS):
        for x in pending:
            sample(x)
        samples = sorted((x, value) for x, (value, _) in found.items())
        top = max(range(len(samples)), key=lambda i: round(samples[i][1], 6))
        best, highest = samples[top]
        if not math.isfinite(highest):
            break
        gaps = (i for i in (top - 1, top) if 0 <= i < len(samples) - 1)
        height, x = max(_peak(samples, i, finest=(high - low) / 200) for i in gaps)
        if x in found or height <= highest + 1e-5:
            break
        pending = [x]
    return highest, [best, *found[best][1]]


def _peak(samples: list[tuple[fmpq, float]], i: int, finest: fmpq) -> tuple[float, fmpq]:
    """The most that a concave function can reach between samples i and i + 1, and where to look."""
    (a, _), (b, _) = samples[i : i + 2]
    lines = []  # The slope and intercept through the two samples on either side.
    for j in (i - 1, i + 1):
        if 0 <= j < len(samples) - 1 and math.isfinite(samples[j][1] + samples[j + 1][1]):
            (x, y), (u, v) = samples[j : j + 2]
            slope = (v - y) / float(u - x)
            lines.append((slope, y - slope * float(x)))
    places = [a, b]
    if len(lines) == 2 and lines[0][0] > lines[1][0] + 1e-4:
        crossing = near((lines[1][1] - lines[0][1]) / (lines[0][0] - lines[1][0]), 1e-5)
        if a < crossing < b:
            places.append(crossing)
    height, x = max(
        (min((s * float(x) + c for s, c in lines), default=math.inf), x) for x in places
    )
    if a < x < b:
        return height, x
    middle = simplest((3 * a + b) / 4, (a + 3 * b) / 4)
    return (height if b - a > finest else -math.inf), middle
