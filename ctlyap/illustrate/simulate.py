"""Run a model on a given function, beside the bound that is proved for its class."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Unpack

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

import ctlyap
from ctlyap.algebra.calculus import integral
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.analysis.options import Keywords, read_options
from ctlyap.builders.conditions import FLOOR, RATE
from ctlyap.checker import statement
from ctlyap.errors import ModelError
from ctlyap.illustrate.floats import ConditionAt, ball_at, verified
from ctlyap.illustrate.functions import FunctionLike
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

_SAMPLES = 401
_MOST_STEPS = 100_000
_MOST_ENTRIES = 100_000
_JUST_AFTER = 1e-9


@dataclass(frozen=True)
class _Run:
    """The signals of an instance at each time or step. A flow has one phase."""

    instance: Instance
    phases: list[Motion]
    times: Floats
    signals: list[Floats]

    def phase(self, step: int) -> Motion:
        return self.phases[step % len(self.phases)]

    def measured(self, step: int) -> Floats:
        """The measured variable on each path."""
        return applied(self.phase(step).measured(self.times[step])[0], self.signals[step])

    def visited(self, step: int) -> Floats:
        """Where the oracles are called, on the first path."""
        return applied(self.phase(step).points(self.times[step]), self.signals[step])[:, 0]


def simulate(
    model: ModelLike,
    function: FunctionLike | Mapping[str, FunctionLike] | WorstCase,
    *,
    x0: ArrayLike,
    until: float,
    since: float | None = None,
    start: Mapping[str, ArrayLike] | None = None,
    sigma: float = 1.0,
    paths: int = 1000,
    seed: int = 0,
    certificate: object = None,
    **asked: Unpack[Keywords],
) -> Trajectory:
    """Follow a flow up to the time `until`, or a method for that many steps, from rest at `x0`.

    `function` is a formula in x or x1, x2, ..., a curvature matrix, a pair of callables (value,
    gradient), an interpolant or a worst case; for an operator also one callable; and for several
    components a dictionary of these. `start` sets states by name, such as {"x'": 1}. A flow starts
    at the time `since`. Noise is isotropic, with σ² = γ·Tr Σ, and is averaged over `paths`.
    The bound is that of `certificate`, which may be a result that holds one; or else what
    `best_rate` or `bound` proves.
    """
    setting, proof, notes = _proved(model, certificate, asked)
    system = setting.system
    x0 = vector(x0, "x0")
    if system.noise is None:
        paths = 1
    _require_sizes(system, until, sigma, paths, seed, len(x0))
    if isinstance(function, WorstCase):
        function = _interpolants(function)
    with np.errstate(all="ignore"):
        instance = Instance(setting, function, x0)
        phases = [Motion(phase, instance.oracles) for phase in (system, *system.later)]
        times = _times(phases[0], proof, since, until)
        state = instance.start(times[0], start or {})[:, None].repeat(paths, axis=1)
        if system.discrete:
            path = iterate(phases, state, int(until))
        elif system.noise is None:
            path = integrate(phases[0], state, times)
        else:
            path = diffuse(phases[0], state, times, sigma, _curvature(instance, sigma), seed)
        if len(path) < len(times):
            notes.append("the path diverges, and is cut short")
        run = _Run(instance, phases, times[: len(path)], path)
        return _trajectory(run, _bound(run, proof, sigma), proof, notes)


def _interpolants(worst: WorstCase) -> dict[str, FunctionLike]:
    functions: dict[str, FunctionLike] = {}
    for name, samples in worst.components.items():
        if samples.function is None:
            raise ModelError(f"this worst case has only points of {name}, and no function to run")
        functions[name] = samples.function
    return functions


def _proved(
    model: ModelLike, given: object, asked: Keywords
) -> tuple[Setting, Certificate | None, list[str]]:
    """The prepared model, and the certificate for its bound or a note on why there is none."""
    question = read_options(model, asked, few_solves=True).keywords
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


def _times(motion: Motion, proof: Certificate | None, since: float | None, until: float) -> Floats:
    """The times to report. They hold the one at which the bound starts."""
    if motion.system.discrete:
        return np.arange(until + 1.0)

    def largest(time: float) -> float:
        """Among the coefficients. It is not finite at a pole."""
        parts = [matrix(time).ravel() for matrix in (motion.dynamics, motion.points, motion.noise)]
        return float(np.abs(np.concatenate(parts)).max())

    if since is None:
        if largest(0.0) < math.inf:
            since = 0.0
        elif largest(_JUST_AFTER) < 1e3 / _JUST_AFTER:
            since = _JUST_AFTER  # From rest, a path leaves a pole like r/t smoothly.
        else:
            since = 1.0  # A worse pole has no path from t = 0.
    if not 0 <= since < until:
        raise ModelError(f"the start t = {since:g} must lie from 0 to before until")
    times = np.linspace(since, until, _SAMPLES)
    first = _first_time(proof) if proof else since
    if since < first < until:
        times = np.union1d(times, [first])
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


def _bound(run: _Run, proof: Certificate | None, sigma: float) -> Floats:
    """The bound at each time, from V at the first that it covers. At other times it is NaN."""
    bound = np.full(len(run.times), np.nan)
    if proof is None or not proof.values[FLOOR]:
        return bound
    discrete = proof.setting.system.discrete
    first = 0 if discrete else int(np.searchsorted(run.times, _first_time(proof)))
    if first + proof.history >= len(run.times):
        return bound
    time = float(run.times[first])
    if proof.timing:
        # V is continuous at the start of its range, where its formulas may still divide by zero.
        time = max(time, float(proof.timing.start) * (1 + 1e-12), 1e-40)
    positivity = ConditionAt(proof, "positivity", time)
    V = positivity.lyapunov.at(*_window(run, first, proof.history, time))
    floor = positivity.values[FLOOR]
    if discrete:
        lag = max([0, *(delay for _, delay in proof.setting.sites)])
        covered = np.arange(proof.history - lag, len(bound), len(run.phases))
        cycles = np.arange(len(covered))
        if proof.goal == "contraction":
            bound[covered] = V / floor * positivity.factors[RATE] ** cycles
        else:
            bound[covered] = V / floor / (cycles + 1)
    elif proof.timing is None:
        bound[:] = V / floor * np.exp(-float(proof.decay) * (run.times - run.times[0]))
    else:
        bound[first:] = _bound_in_time(proof, V, time, run.times[first:], sigma)
    return bound


def _window(run: _Run, first: int, history: int, time: float) -> tuple[Floats, Floats]:
    """The basis vectors and the function values that V reads, over its steps from `first` on.

    The paths lie side by side in each vector, so that V comes out as its mean over them.
    """
    instance, size = run.instance, run.phases[0].size
    vectors = list(instance.centred(run.signals[first])[:size])
    values = []
    for step in range(first, first + history + 1):
        vectors.extend(instance.centred(run.signals[step])[size:])
        values += [f.mean() for f in instance.values(run.phase(step), run.signals[step], time)]
    paths = run.signals[first].shape[1]
    return np.reshape(vectors, (len(vectors), -1)) / paths**0.5, np.array(values)


def _bound_in_time(
    proof: Certificate, V: float, first: float, times: Floats, sigma: float
) -> list[float]:
    """(s(t0)·V + σ²·∫ s·I)/(s·c), for V's scale s, the floor c and Itô's term I, from t0 on."""
    assert proof.timing is not None
    scale = proof.timing.scale
    weight = scale * proof.values[FLOOR]
    added: Scalar = ZERO
    if proof.setting.system.noise is not None:
        added = integral(injection(proof) * scale, estimate_of(proof).first)

    def ball(value: Scalar, time: float) -> arb:
        return ball_at(value, max(float(time), first))

    start = V * ball(scale, first) - sigma**2 * ball(added, first)
    end = float(proof.timing.end or math.inf)
    return [
        float((start + sigma**2 * ball(added, t)) / ball(weight, t)) if t < end else math.nan
        for t in times
    ]


def _trajectory(
    run: _Run, bound: Floats, proof: Certificate | None, notes: list[str]
) -> Trajectory:
    instance, system = run.instance, run.instance.setting.system
    points = np.array([run.measured(step) for step in range(len(run.times))])
    measures = instance.measure(points)
    # Convergence is fast, so the early steps are sampled more densely.
    sampled = np.unique(np.geomspace(1, len(points), 40).astype(int) - 1)
    visited = np.concatenate([*map(run.visited, sampled), points[sampled, 0]])
    violations = list(instance.violations(visited))
    if violations and not system.outputs:
        raise ModelError(f"with mu = L the class is one quadratic, and {violations[0]}")
    if instance.kinked and instance.width:
        notes.append(f"kinks are rounded off over a width of {instance.width:.2g}")
    return Trajectory(
        times=run.times,
        points=points[:, 0],
        measure=measures.mean(axis=1),
        error=measures.std(axis=1) / measures.shape[1] ** 0.5,
        bound=bound,
        minimiser=instance.solution,
        label=_label(instance.setting),
        discrete=system.discrete,
        certificate=proof,
        in_class=not violations,
        resolution=instance.resolution(),
        notes=(*violations, *notes),
    )


def _label(setting: Setting) -> str:
    """The measure, such as `f(x) - f*`."""
    x = setting.system.measured_label.name
    objective = statement.factor(" + ".join(setting.components))
    label = f"{objective}({x}) - {objective}*" if setting.measure == "value" else f"|{x} - x*|^2"
    return label if setting.system.noise is None else f"E[{label}]"
