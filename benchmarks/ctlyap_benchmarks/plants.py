"""Stable linear plants x' = Ax + Bu, y = Cx + Du, in the units in which people write them.

What is known about a plant comes from frequency sweeps and Lyapunov equations, never from an LMI.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, optimize, signal

from ctlyap.sdp.cone import Floats


class Plant(NamedTuple):
    """The four matrices."""

    A: Floats
    B: Floats
    C: Floats
    D: Floats


def plant(A: ArrayLike, B: ArrayLike, C: ArrayLike) -> Plant:
    """A plant with one input, one output and no direct term."""
    column, row = np.reshape(B, (-1, 1)), np.reshape(C, (1, -1))
    return Plant(np.array(A, float), column.astype(float), row.astype(float), np.zeros((1, 1)))


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    """Three digits, spread evenly over the decades."""
    return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.3g}")


def spring(rng: np.random.Generator) -> Plant:
    """A mass on a spring: from newtons to metres."""
    mass, stiffness = _between(rng, 1e-2, 2e3), _between(rng, 10, 1e6)
    damping = 2 * _between(rng, 0.005, 0.9) * math.sqrt(stiffness * mass)
    return plant([[0.0, 1.0], [-stiffness / mass, -damping / mass]], [0, 1 / mass], [1, 0])


def circuit(rng: np.random.Generator) -> Plant:
    """A series RLC circuit, whose states are in volts and amperes."""
    henries, farads = _between(rng, 1e-6, 1e-1), _between(rng, 1e-10, 1e-4)
    ohms = _between(rng, 0.02, 5) * math.sqrt(henries / farads)
    return plant([[0, 1 / farads], [-1 / henries, -ohms / henries]], [0, 1 / henries], [1, 0])


def motor(rng: np.random.Generator) -> Plant:
    """A DC motor: from volts to radians a second."""
    inertia, friction = _between(rng, 1e-6, 1e-1), _between(rng, 1e-6, 1e-2)
    torque, ohms = _between(rng, 0.01, 1), _between(rng, 0.2, 20)
    henries = _between(rng, 1e-5, 1e-1)
    A = [[-friction / inertia, torque / inertia], [-torque / henries, -ohms / henries]]
    return plant(A, [0, 1 / henries], [1, 0])


def suspension(rng: np.random.Generator) -> Plant:
    """A quarter of a car: from the road's height to the body's."""
    body, wheel = _between(rng, 200, 4000), _between(rng, 20, 300)
    k, tyre, c = _between(rng, 1e4, 3e5), _between(rng, 1e5, 2e6), _between(rng, 500, 2e4)
    on_body = np.array([-k, -c, k, c]) / body
    on_wheel = np.array([k, c, -k - tyre, -c]) / wheel
    A = np.array([[0, 1, 0, 0], on_body, [0, 0, 0, 1], on_wheel])
    return plant(A, [0, 0, 0, tyre / wheel], [1, 0, 0, 0])


def wall(rng: np.random.Generator) -> Plant:
    """Heat through the layers of a wall: from watts to kelvins."""
    layers = int(rng.integers(2, 6))
    capacities = np.array([_between(rng, 1e3, 1e7) for _ in range(layers)])
    conductances = np.array([_between(rng, 1, 500) for _ in range(layers)])
    differences = np.eye(layers) - np.eye(layers, k=1)
    A = -(differences.T * conductances) @ differences / capacities[:, None]
    return plant(A, np.eye(layers)[0] / capacities[0], np.eye(layers)[0])


def lowpass(rng: np.random.Generator) -> Plant:
    """A Butterworth, Bessel or Chebyshev filter in companion form."""
    order, cutoff = int(rng.integers(2, 7)), _between(rng, 0.1, 3000)
    designs = [
        signal.butter(order, cutoff, analog=True),
        signal.bessel(order, cutoff, analog=True),
        signal.cheby1(order, 1, cutoff, analog=True),
    ]
    return Plant(*signal.tf2ss(*designs[rng.integers(3)]))


def dense(rng: np.random.Generator) -> Plant:
    """Random matrices with two inputs and outputs, and each state in a unit of its own."""
    order = int(rng.integers(3, 9))
    A = rng.normal(size=(order, order))
    A -= np.eye(order) * (np.linalg.eigvals(A).real.max() + _between(rng, 0.05, 1))
    B, C = rng.normal(size=(order, 2)), rng.normal(size=(2, order))
    units, speed = 10 ** rng.uniform(-2, 2, order), _between(rng, 1e-3, 1e3)
    A, B = speed * A * units[:, None] / units, speed * B * units[:, None]
    return Plant(A, B, C / units * _between(rng, 1e-3, 1e3), np.zeros((2, 2)))


KINDS: tuple[Callable[[np.random.Generator], Plant], ...] = (
    spring,
    circuit,
    motor,
    suspension,
    wall,
    lowpass,
    dense,
)


def _balanced(A: Floats) -> tuple[Floats, Floats]:
    """T⁻¹AT with rows and columns of like sizes, and the diagonal of T."""
    balanced, change = linalg.matrix_balance(A, permute=False)
    return balanced.astype(float), change.diagonal().astype(float)


def peak_gain(plant: Plant) -> float:
    """The H∞ norm, by a sweep over frequencies that is refined around each peak."""
    A, units = _balanced(plant.A)
    B, C = plant.B / units[:, None], plant.C * units

    def gain(frequency: float) -> float:
        response = C @ np.linalg.solve(1j * frequency * np.eye(len(A)) - A, B) + plant.D
        return float(np.linalg.norm(response, 2))

    poles = np.abs(np.linalg.eigvals(A))
    grid = np.unique(np.r_[0, poles, np.geomspace(poles.min() / 100, poles.max() * 100, 200)])
    gains = np.array([gain(frequency) for frequency in grid])
    peaks = [gains.max(), float(np.linalg.norm(plant.D, 2))]
    for k in np.flatnonzero((gains[1:-1] >= gains[:-2]) & (gains[1:-1] >= gains[2:])):
        low, high = float(grid[k]), float(grid[k + 2])
        best = optimize.minimize_scalar(
            lambda w: -gain(w), bounds=(low, high), options={"xatol": 1e-10 * high}
        )
        peaks.append(-best.fun)
    return float(max(peaks))


def gramian(A: Floats, Q: Floats) -> Floats:
    """The solution P of AᵀP + PA = −Q."""
    balanced, units = _balanced(A)
    both = np.outer(units, units)
    return np.asarray(linalg.solve_continuous_lyapunov(balanced.T, -Q * both) / both)
