"""A setting with concrete functions: their solution, the start, and whether they fit a class."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from ctlyap.errors import ModelError
from ctlyap.illustrate.floats import matrix_in_time, numbers_of, value_at
from ctlyap.illustrate.functions import FunctionLike, oracle, residual, zero_of
from ctlyap.illustrate.motion import Motion, applied
from ctlyap.model.equilibrium import rest_point
from ctlyap.model.setting import Setting
from ctlyap.model.signals import Form, P, Q
from ctlyap.sdp.cone import Floats

KINK = 1e-4
"""A flow cannot be followed along a kink, so one is rounded off over this share of |x0|."""


def vector(given: ArrayLike, name: str) -> Floats:
    """A finite vector, from numbers or from their text with commas."""
    try:
        result = np.array(given.split(",") if isinstance(given, str) else given, float, ndmin=1)
    except TypeError, ValueError:
        result = np.zeros(0)
    if result.ndim != 1 or not result.size or not np.abs(result).max() < 1e50:
        raise ModelError(f"{name} must be a finite number or several, such as 1,-2")
    return result


class Instance:
    """The oracles of a setting, with the solution x* and each one's output there."""

    def __init__(
        self,
        setting: Setting,
        functions: FunctionLike | Mapping[str, FunctionLike],
        x0: Floats,
        until: float,
    ) -> None:
        self.setting, self.x0 = setting, x0
        self.first_step = setting.rest.step if setting.rest else 0
        self.number = numbers_of(setting, ends=self.first_step + until)
        names = list(setting.components)
        if not isinstance(functions, Mapping):
            functions = {names[0]: functions}
        if functions.keys() != set(names):
            raise ModelError(f"give one function for each of {', '.join(names)}, by its name")
        self.width = 0.0 if setting.system.discrete else KINK * float(np.abs(x0).max() or 1)
        self.oracles = {
            name: (residual if c.is_map else oracle)(functions[name], name, len(x0), self.width)
            for name, c in setting.components.items()
        }
        for name, own in self.oracles.items():
            if own.value is None and not setting.components[name].operator:
                raise ModelError(f"{name} is a function: give its value too, or a symmetric matrix")
            if not np.isfinite(np.append(own.output(x0), own.value(x0) if own.value else 0)).all():
                raise ModelError(f"{name} is not finite at x0")
        self.kinked = any(own.kinked for own in self.oracles.values())
        origin = np.zeros_like(x0)
        convex = all(component.convex for component in setting.components.values())
        self.solution = (
            origin if convex and not self._total(origin).any() else zero_of(self._total, x0)
        )
        self.slopes = self._slopes()
        self._rest = self._rest_point()

    def _rest_point(self) -> Floats:
        """The state at rest, as in `rest_point`. With mu = L the system has the quadratic in it."""
        system = self.setting.system
        if system.outputs:
            rest = rest_point(system)
            assert rest is not None
            return matrix_in_time(rest)(1.0)
        is_combined = any(s.text(system.discrete) in system.definitions for s in system.states)
        if is_combined or not system.states or self.solution.any():
            raise ModelError(
                "with mu = L the class is one quadratic about 0, and this run cannot be set up: "
                "take L a little larger"
            )
        moves = [s.function or (s.offset and not system.discrete) for s in system.states]
        return np.array([[0.0 if each else 1.0] for each in moves])

    def _total(self, x: Floats) -> Floats:
        return np.asarray(sum(own.output(x) for own in self.oracles.values()))

    def _slopes(self) -> dict[str, Floats]:
        """Outputs at x* that sum to 0. The component with a kink there takes up the remainder."""
        x = self.solution
        slopes = {name: own.output(x) for name, own in self.oracles.items()}
        excess = self._total(x)

        def misfit(name: str) -> float:
            """0 if the slope less the excess is a subgradient at x."""
            moved = self.oracles[name].resolvent(x + slopes[name] - excess, 1.0)
            return float(np.linalg.norm(moved - x))

        kinked = min(slopes, key=misfit) if len(slopes) > 1 else next(iter(slopes))
        slopes[kinked] -= excess
        return slopes

    def start(self, time: float, given: Mapping[str, ArrayLike]) -> Floats:
        """The state at rest at x0, but for the states that are given by name."""
        system = self.setting.system
        names = [label.text(system.discrete) for label in system.states]
        state = np.multiply.outer(self._rest[:, 0], self.x0)
        for i, label in enumerate(system.states):
            if label.function and self.setting.rest:  # An earlier output is the one at x0.
                state[i] = self.oracles[label.function].output(self.x0)
            if label in system.shifted:
                for output, c in system.shifted[label].outputs.items():
                    state[i] += value_at(c, time) * self.oracles[output.function].output(self.x0)
        for name, value in given.items():
            if name not in names or len(entry := vector(value, name)) != len(self.x0):
                raise ModelError(f"a start is a vector like x0, for one of {', '.join(names)}")
            state[names.index(name)] = entry
        return state

    def centred(self, signals: Floats) -> Floats:
        """States and outputs, less those at the solution."""
        functions = [label.function for label in self.setting.system.outputs]
        others = list(dict.fromkeys(filter(None, functions)))[1:]
        rest = self._rest @ np.array([self.solution, *(self.slopes[name] for name in others)])
        outputs = [self.slopes.get(name, 0 * self.x0) for name in functions]
        return signals - np.array([*rest, *outputs])[:, None]

    def height(self, name: str, x: Floats) -> Floats:
        """A function's value less its tangent at the solution; 0 for an operator."""
        value = self.oracles[name].value
        if value is None:
            return np.zeros(x.shape[:-1])
        return value(x) - value(self.solution) - (x - self.solution) @ self.slopes[name]

    def measure(self, x: Floats) -> Floats:
        """The distance, if that is the measure, or else the value at each point."""
        if self.setting.measure == "distance":
            return np.asarray(np.sum((x - self.solution) ** 2, axis=-1))
        return np.asarray(sum(self.height(name, x) for name in self.oracles))

    @property
    def reach(self) -> float:
        """The size of the start and of the solution."""
        return float(np.abs([self.x0, self.solution]).max())

    @property
    def accuracy(self) -> float:
        """That of a vector, relative to its size. Along a kink, x* has only half of the digits."""
        return 1e-7 if self.kinked else 1e-9

    def value_resolution(self) -> float:
        """The value that rounding and the integrator's error may account for."""
        least = [own.value(self.solution) for own in self.oracles.values() if own.value]
        nearby = self.solution + 1e-10 * self.reach * np.array([[1.0], [-1.0]])
        heights = np.sum([self.height(name, nearby) for name in self.oracles], axis=0)
        return float(1e-14 * np.abs(least).sum() + heights.max())

    def values(self, motion: Motion, signals: Floats, time: float) -> list[Floats]:
        """The value of each function at its point, as V holds it."""
        points = zip(motion.system.outputs, applied(motion.points(time), signals), strict=True)
        return [self.height(o.function, x) for o, x in points if o.function and not o.operator]

    def curvature(self, points: Floats) -> float:
        """About the greatest Lipschitz constant of the oracles, among these points."""
        moves = np.linalg.norm(np.diff(points, axis=0), axis=-1)
        changes = (np.diff(own.output(points), axis=0) for own in self.oracles.values())
        return max(float(np.max(np.linalg.norm(c, axis=-1) / moves)) for c in changes)

    def violations(self, points: Floats) -> Iterator[str]:
        """Each inequality of a class that fails between two of these points, beyond rounding."""
        is_sole = bool(self.setting.sole)
        points = np.concatenate([points, self.solution[None]])
        for name, component in self.setting.components.items():
            outputs = self.oracles[name].output(points) - self.slopes[name]
            outputs[-1] = 0
            rules = list(component.inequalities(P, Q, is_sole))
            if is_sole:
                rules += component.at_solution(P)
            heights = self.height(name, points)
            for rule, form in rules:
                if _fails(form, points - self.solution, outputs, heights):
                    yield f"{name} is not in {component}: its {rule} inequality fails on the path"


def _fails(form: Form, x: Floats, g: Floats, f: Floats) -> bool:
    """Whether a form in the points P and Q is negative for some pair of rows, beyond rounding."""
    signals = (x[:, None], g[:, None], x[None], g[None])
    values = (f[:, None], f[None])
    total, size = np.zeros((2, len(x), len(x)))
    for key, coefficient in form.items():
        quantity = values[key[0]] if len(key) == 1 else np.vecdot(signals[key[0]], signals[key[1]])
        total += float(coefficient) * quantity
        size += np.abs(float(coefficient) * quantity)
    return bool(np.any(total < -1e-7 * size - 1e-9 * size.max()))
