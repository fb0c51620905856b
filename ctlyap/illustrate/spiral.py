"""A function through all the points of a spiral, of which there are infinitely many."""

import math
from dataclasses import dataclass

import numpy as np

from ctlyap.analysis.slow.check import Complexes
from ctlyap.analysis.slow.path import Path
from ctlyap.illustrate.interpolant import Interpolant
from ctlyap.model.classes import Component
from ctlyap.sdp.cone import Floats

_INNERMOST = 1e-7
"""Points nearer to the solution than this barely change the function at distance 1."""
_MOST_PERIODS = 200_000


@dataclass(frozen=True, eq=False)
class SpiralInterpolant(Interpolant):
    """One with f(z·x) = |z|²·f(x). Its points are those that decide f where |z| < |x| ≤ 1."""

    z: complex

    @property
    def _misfit(self) -> float:
        return 0.0

    def _envelope(self, x: Floats, step: float) -> tuple[float, Floats]:
        distance = math.hypot(*x)
        if not 1e-290 < distance < 1e150:
            return 0.0, np.zeros_like(x)
        factor = self.z ** math.floor(math.log(distance) / math.log(abs(self.z)))
        value, slope = super()._envelope(_times(1 / factor, x), step)
        return value * abs(factor) ** 2, _times(factor, slope)


def _times(factor: complex, x: Floats) -> Floats:
    """Each two coordinates are one complex number."""
    return np.asarray((np.ascontiguousarray(x).view(complex) * factor).view(float))


def spiral_interpolant(path: Path, component: Component) -> SpiralInterpolant:
    """The component's function on a spiral."""
    assert component.low is not None
    mu, L = float(component.low), math.inf if component.L is None else float(component.L)
    own = [j for j, call in enumerate(path.calls) if call.function == component.name]
    points, outputs, values = path.points[own], path.outputs[own], path.values[own]
    z = path.z if abs(path.z) < 1 else 1 / path.z

    # At the scale r a point's affine piece is r²·offset + r·<slope, ·>, with offset < 0. It is
    # below the solution's piece, which is 0, wherever |x| ≤ 1, once r·|offset| > 2·|slope|.
    slopes, offsets = Interpolant(mu, L, path.real(points), path.real(outputs), values).pieces
    outermost = max(1.0, *(2 * np.linalg.norm(slopes, axis=1) / np.fmax(-offsets, 1e-300)))
    first, last = (math.log(r) / math.log(abs(z)) for r in (min(outermost, 1e4), _INNERMOST))
    periods = np.arange(max(math.floor(first) - 1, -_MOST_PERIODS), min(last, _MOST_PERIODS))
    factors = np.append(z**periods, 0)

    def spread(vectors: Complexes) -> Floats:
        return path.real((factors[:, None, None] * vectors).reshape(-1, vectors.shape[-1]))

    all_values = np.outer(abs(factors) ** 2, values).ravel()
    return SpiralInterpolant(mu, L, spread(points), spread(outputs), all_values, z)
