"""Run a model on a given function, beside the bound that is proved for its class."""

import math
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
from flint import arb

import ctlyap
from ctlyap.algebra import balls
from ctlyap.algebra.calculus import integral
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.analysis.options import Keywords, read_options
from ctlyap.builders.conditions import FLOOR
from ctlyap.errors import ModelError
from ctlyap.illustrate.floats import Frozen, matrix_in_time, verified
from ctlyap.illustrate.instance import Instance, vector
from ctlyap.illustrate.motion import Motion, applied, diffuse, integrate, iterate
from ctlyap.illustrate.trajectory import Trajectory as Trajectory
from ctlyap.illustrate.worst_case import WorstCase
from ctlyap.model.catalogue import find_model
from ctlyap.model.setting import ModelLike, Setting, prepare
from ctlyap.model.system import System
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.noise import injection
from ctlyap.proof.theorem import estimate_of
from ctlyap.sdp.cone import Floats

_SAMPLES, _MOST_STEPS, _MOST_ENTRIES = 401, 100_000, 100_000
_JUST_AFTER = 1e-9


def simulate(
    model: ModelLike,
    function: Any,
    *,
    x0: Any,
    until: float,
    since: float | None = None,
    start: Mapping[str, Any] | None = None,
    sigma: float = 1.0,
    paths: int = 1000,
    seed: int = 0,
    certificate: Any = None,
    **asked: Unpack[Keywords],
) -> Trajectory:
    """Follow a flow up to the time `until`, or a method for that many steps, from rest at `x0`.

    `function` is a formula in x or x1, x2, ..., a curvature matrix, a pair of callables (value,
    gradient), an interpolant or a worst case; for an operator also one callable; and for several
    components a dictionary of these. `start` sets states by name, such as {"x'": 1}. A flow starts
    at the time `since`. Noise is isotropic, with σ² = γ·Tr Σ, and is averaged over `paths`.
    The bound is that of `certificate`, or else what `best_rate` or `bound` proves.
    """
    setting, proof, notes = _proved(model, certificate, asked)
    system, x0 = setting.system, vector(x0, "x0")
    paths = paths if system.noise is not None else 1
    _require_sizes(system, until, sigma, paths, seed, len(x0))
    if isinstance(function, WorstCase):
        function = {name: own.function for name, own in function.components.items()}
    with np.errstate(all="ignore"):
        instance = Instance(setting, function, x0)
        phases = [Motion(phase, instance.oracles) for phase in (system, *system.later)]
        times = _times(system, proof, since, until)
        state = instance.start(times[0], start or {})[:, None].repeat(paths, axis=1)
        if system.discrete:
            path = iterate(phases, state, int(until))
        elif system.noise is None:
            path = integrate(phases[0], state, times)
        else:
            path = diffuse(phases[0], state, times, sigma, _curvature(instance, sigma), seed)
        if len(path) < len(times):
            notes.append("the path diverges, and is cut short")
        times = times[: len(path)]
        bound = np.full(len(times), np.nan)
        if proof is not None and proof.values[FLOOR]:
            _fill_bound(bound, proof, instance, phases, path, times, sigma)
        return _trajectory(instance, phases, path, times, bound, proof, notes)


def _proved(
    model: ModelLike, given: Any, asked: Keywords
) -> tuple[Setting, Certificate | None, list[str]]:
    question = read_options(model, asked).keywords
    if given is not None:
        proof = verified(given)
        own = prepare(model, **question) if question else proof.setting
        stated = (find_model(model).equations, own.parameters, own.at)
        if stated != (proof.setting.equations, proof.setting.parameters, proof.setting.at):
            raise ModelError("the certificate is about another model, parameters or variable")
        return proof.setting, proof, []
    setting = prepare(model, **question)
    try:
        noisy = setting.system.noise is not None
        result = ctlyap.bound(model, **asked) if noisy else ctlyap.best_rate(model, **asked)
    except ModelError as error:
        return setting, None, [f"there is no bound: {error}"]
    if result.certificate is None:
        return setting, None, [f"there is no bound: {result.reason}"]
    return result.certificate.setting, result.certificate, []


def _require_sizes(
    system: System, until: float, sigma: float, paths: int, seed: int, dimension: int
) -> None:
    if not 0 < until < math.inf:
        raise ModelError(f"until must be positive and finite, but is {until}")
    if system.discrete and (until != int(until) or until > _MOST_STEPS):
        raise ModelError(f"for a method, until is a whole number of steps up to {_MOST_STEPS}")
    if not 0 <= sigma < 1e50 or seed < 0:
        raise ModelError("sigma and the seed must be finite, and not negative")
    if not 1 <= paths * dimension <= _MOST_ENTRIES:
        raise ModelError(f"paths times the dimension must be from 1 to {_MOST_ENTRIES}")


def _times(system: System, proof: Certificate | None, since: float | None, until: float) -> Floats:
    """The times to report. They hold the one at which the bound starts."""
    if system.discrete:
        return np.arange(until + 1.0)
    parts: list[Any] = [
        system.dynamics.ravel(),
        system.points.ravel(),
        [] if system.noise is None else system.noise,
    ]
    entries = matrix_in_time(np.concatenate(parts))

    def largest(time: float) -> float:
        try:
            return float(np.abs(entries(time)).max())
        except ArithmeticError, ValueError, TypeError:
            return math.inf

    if since is None:
        # From rest, a path leaves a pole like r/t smoothly. A worse one has no path from t = 0.
        mild = largest(_JUST_AFTER) < 1e3 / _JUST_AFTER
        since = 0.0 if largest(0.0) < math.inf else _JUST_AFTER if mild else 1.0
    if not 0 <= since < until:
        raise ModelError(f"the start t = {since:g} must lie from 0 to before until")
    times = np.linspace(since, until, _SAMPLES)
    first = _first_time(proof) if proof else since
    times = np.union1d(times, [first]) if since < first < until else times
    if poles := [time for time in times if not largest(time) < math.inf]:
        raise ModelError(f"the model's coefficients are not finite at t = {poles[0]:g}")
    return times


def _first_time(proof: Certificate) -> float:
    return float(estimate_of(proof).first) if proof.timing else 0.0


def _curvature(instance: Instance, sigma: float) -> float:
    """Sampled where the paths go, at a spacing that does not resolve kinks."""
    reach = max(float(np.linalg.norm(instance.x0 - instance.solution)), sigma) or 1.0
    moves = np.random.default_rng(0).uniform(-1, 1, (100, len(instance.x0)))
    return instance.curvature(instance.solution + 1.5 * reach * moves)


def _fill_bound(
    bound: Floats,
    proof: Certificate,
    instance: Instance,
    phases: list[Motion],
    path: list[Floats],
    times: Floats,
    sigma: float,
) -> None:
    """Write the bound at each time that it covers, from V at the first such time."""
    system = proof.setting.system
    first = 0 if system.discrete else int(np.searchsorted(times, _first_time(proof)))
    if first + proof.history >= len(path):
        return
    # V is continuous at the start of its range, where its formulas may still divide by zero.
    time = max(float(times[first]), float(proof.timing.start) + _JUST_AFTER if proof.timing else 0)
    window = list(enumerate(path[first:][: proof.history + 1]))
    size, centred = len(system.states), [instance.centred(both) for _, both in window]
    basis = np.concatenate([centred[0][:size], *(both[size:] for both in centred)])
    values = [
        v.mean() for k, b in window for v in instance.values(phases[k % len(phases)], b, time)
    ]
    frozen = Frozen(proof, "positivity", time)
    V = frozen.lyapunov.at(basis.reshape(len(basis), -1) / basis.shape[1] ** 0.5, np.array(values))
    if system.discrete:
        lag = max([0, *(delay for _, delay in proof.setting.sites)])
        covered = bound[proof.history - lag :: len(phases)]
        cycles = np.arange(len(covered))
        fall = frozen.factors[1] ** cycles if proof.goal == "contraction" else 1 / (cycles + 1)
        covered[:] = V / frozen.values[FLOOR] * fall
    elif proof.timing is None:
        bound[:] = V / frozen.values[FLOOR] * np.exp(-float(proof.decay) * (times - times[0]))
    else:
        bound[first:] = _bound_in_time(proof, V, time, times[first:], sigma)


def _bound_in_time(
    proof: Certificate, V: float, first: float, times: Floats, sigma: float
) -> list[float]:
    """(scale·V at the first time + σ²·∫I)/(scale·floor)."""
    assert proof.timing is not None
    scale, end = proof.timing.scale, float(proof.timing.end or math.inf)
    added: Scalar = ZERO
    if proof.setting.system.noise is not None:
        added = integral(injection(proof) * scale, estimate_of(proof).first)

    def ball(value: Scalar, time: float) -> arb:
        """Unlike a float, it cannot overflow."""
        return balls.tight_enclosure(value, {"t": max(float(time), first)})

    constant, weight = (
        V * ball(scale, first) - sigma**2 * ball(added, first),
        scale * proof.values[FLOOR],
    )
    found = [
        float((constant + sigma**2 * ball(added, t)) / ball(weight, t)) for t in times if t < end
    ]
    return found + [math.nan] * (len(times) - len(found))


def _trajectory(
    instance: Instance,
    phases: list[Motion],
    path: list[Floats],
    times: Floats,
    bound: Floats,
    proof: Certificate | None,
    notes: list[str],
) -> Trajectory:
    setting, system = instance.setting, instance.setting.system
    steps = [(phases[k % len(phases)], times[k], both) for k, both in enumerate(path)]
    points = np.array([applied(phase.measured(t)[0], both) for phase, t, both in steps])
    measures = instance.measure(points)
    # Convergence is fast, so the early steps are sampled more densely.
    sampled = np.unique(np.geomspace(1, len(path), 40).astype(int) - 1)
    visited = [applied(p.points(t), both)[:, 0] for p, t, both in (steps[k] for k in sampled)]
    faults = list(instance.violations(np.concatenate([*visited, points[sampled, 0]])))
    if faults and not system.outputs:
        raise ModelError(f"with mu = L the class is one quadratic, and {faults[0]}")
    kinked = any(own.kinked for own in instance.oracles.values())
    if kinked and instance.width:
        notes.append(f"kinks are rounded off over a width of {instance.width:.2g}")
    at, reach = system.measured_label.name, np.abs([instance.x0, instance.solution]).max()
    # Along a kink, a minimiser is found to only half of the digits.
    label, resolution = f"|{at} - x*|^2", ((1e-7 if kinked else 1e-9) * reach) ** 2
    if setting.measure == "value":
        name = " + ".join(setting.components)
        name = name if setting.sole else f"({name})"
        values = [own.value(instance.solution) for own in instance.oracles.values() if own.value]
        near = instance.measure(instance.solution + 1e-10 * reach * np.array([[1.0], [-1.0]]))
        label, resolution = f"{name}({at}) - {name}*", 1e-14 * np.abs(values).sum() + near.max()
    return Trajectory(
        times,
        points[:, 0],
        measures.mean(axis=1),
        measures.std(axis=1) / measures.shape[1] ** 0.5,
        bound,
        instance.solution,
        label if system.noise is None else f"E[{label}]",
        system.discrete,
        proof,
        not faults,
        float(resolution),
        (*faults, *notes),
    )
