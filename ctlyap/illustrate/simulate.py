"""Run a model on a given function, beside the bound that is proved for its class."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

import ctlyap
from ctlyap.analysis.options import Keywords, read_options
from ctlyap.analysis.slow.text import vector_text
from ctlyap.checker import statement
from ctlyap.errors import ModelError
from ctlyap.illustrate.floats import verified
from ctlyap.illustrate.functions import FunctionLike
from ctlyap.illustrate.instance import Instance, vector
from ctlyap.illustrate.motion import Motion, diffuse, integrate, iterate
from ctlyap.illustrate.proved_bound import Proof, applicable, bound_along, first_time
from ctlyap.illustrate.run import Run
from ctlyap.illustrate.slow_case import SlowCase, slow_case
from ctlyap.illustrate.trajectory import Trajectory as Trajectory
from ctlyap.illustrate.worst_case import WorstCase
from ctlyap.language.equations import read_equations
from ctlyap.model.catalogue import find_model
from ctlyap.model.ranges import require_numbers
from ctlyap.model.reading import ModelKeywords, definitions_of
from ctlyap.model.setting import ModelLike, Setting, prepare
from ctlyap.proof.horizon.certificate import HorizonCertificate
from ctlyap.proof.text import model_text
from ctlyap.proof.theorem import echo_of
from ctlyap.sdp.cone import Floats

_SAMPLES = 401
_MOST_STEPS = 100_000
_MOST_ENTRIES = 100_000
_JUST_AFTER = 1e-9
_PATHS = {"linear": "slowest mode", "cycle": "cycle", "spiral": "spiral"}


def simulate(
    model: ModelLike,
    function: FunctionLike | Mapping[str, FunctionLike] | WorstCase,
    *,
    x0: ArrayLike | None = None,
    until: float | None = None,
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
    gradient), an interpolant or a worst case. An operator may also be one callable, or a formula
    for each coordinate, such as "-x2, x1"; a map is one of those, or a matrix. Several components
    take a dictionary of these. `start` sets states by name, such as {"x'": 1}. A flow starts
    at the time `since`. Noise is isotropic, with σ² = γ·Tr Σ, and is averaged over `paths`.
    A model whose coefficients hold `steps`, or are a list, is run with steps = `until`.
    The bound is that of `certificate`, which may be a result that holds one; or else what
    `best_rate` or `bound` proves.

    The function "worst-case" is the slowest member that `best_rate` finds. On such a member the
    path begins at its own start unless `x0` is given, and `until` may be left out. So may the
    model's keywords, if they are those that found it.
    """
    require_numbers(asked)
    discrete = read_equations(find_model(model).equations).discrete
    is_same_question = not asked.keys() & ModelKeywords.__optional_keys__
    if isinstance(function, str) and function.strip() == "worst-case":
        function, is_same_question = slow_case(ctlyap.best_rate(model, **asked)), True
    case = function if isinstance(function, SlowCase) else None
    is_on_path = case is not None and x0 is None
    if case:
        x0 = case.path.real(case.path.measured) if x0 is None else x0
        until = case.duration if until is None else until
    if x0 is None or until is None:
        raise ModelError(f"{'x0' if x0 is None else 'until'} is needed, except on a slowest member")
    _require_until(until, discrete)
    if discrete and certificate is None and _has_last_step(model, asked):
        asked["steps"] = asked.get("steps") or int(until)
    if case and is_same_question and certificate is None:
        setting, proof, notes = _as_found(model, case)
    else:
        setting, proof, notes = _proved(model, certificate, asked)
    if case and is_on_path:
        start = _own_start(case, setting, notes) | dict(start or {})
    if setting.steps is not None and until > setting.steps:
        raise ModelError(f"the model has {setting.steps} steps, so until cannot be {until:g}")
    system = setting.system
    x0 = vector(x0, "x0")
    if system.noise is None:
        paths = 1
    _require_sizes(sigma, paths, seed, len(x0))
    if isinstance(function, WorstCase):
        function = _interpolants(function)
    with np.errstate(all="ignore"):
        instance = Instance(setting, function, x0, until)
        phases = [Motion(p, instance.oracles, instance.number) for p in (system, *system.later)]
        times = _times(phases[0], proof, since, until)
        state = instance.start(times[0], start or {})[:, None].repeat(paths, axis=1)
        if system.discrete:
            path = iterate(phases, state, _steps(instance, int(until)), int(until))
        elif system.noise is None:
            path = integrate(phases[0], state, times)
        else:
            path = diffuse(phases[0], state, times, sigma, _curvature(instance, sigma), seed)
        reached = len(path) + instance.first_step
        if reached < len(times):
            notes.append("the path diverges, and is cut short")
        run = Run(instance, phases, times[:reached], path)
        proof = applicable(proof, run, notes)
        found = _trajectory(run, bound_along(run, proof, sigma, notes), proof, notes)
    return replace(found, shows_points=case is not None)


def _as_found(model: ModelLike, case: SlowCase) -> tuple[Setting, Proof | None, list[str]]:
    """As `_proved`, for the question that found this member."""
    setting = case.certificate.setting if case.certificate else case.member.setting
    if find_model(model).equations != setting.equations:
        raise ModelError(
            "this member was found for another model: give the class, as with mu and L"
        )
    return setting, case.certificate, [f"the model is {model_text(echo_of(setting))}"]


def _own_start(case: SlowCase, setting: Setting, notes: list[str]) -> dict[str, ArrayLike]:
    """The member's first state, if the model has the same states."""
    system = setting.system
    if system.states != case.member.setting.system.states:
        return {}
    states = "; ".join(f"{name} = {vector_text(state)}" for name, state in case.states.items())
    notes.append(f"the start is that of the {_PATHS[case.member.kind]}: {states}")
    names = (label.text(system.discrete) for label in system.states)
    return dict(zip(names, case.states.values(), strict=True))


def _has_last_step(model: ModelLike, asked: Keywords) -> bool:
    """Whether the coefficients are a list, or hold a `steps` that is not a parameter."""
    found = find_model(model)
    definitions = definitions_of(found, asked)
    texts = [
        re.sub("#.*", "", found.equations),
        *(d for d in definitions.values() if isinstance(d, str)),
    ]
    pattern = r"\blist ?\(" if "steps" in definitions else r"\b(list ?\(|steps\b)"
    return any(re.search(pattern, text) for text in texts)


def _steps(instance: Instance, until: int) -> range:
    """A method's steps, as far as the measure of its last iterate reaches."""
    form = instance.setting.form
    ahead = max(form.start + form.history, 1) if form else 0
    return range(instance.first_step, until + ahead + 1)


def _interpolants(worst: WorstCase) -> dict[str, FunctionLike]:
    functions: dict[str, FunctionLike] = {}
    for name, samples in worst.components.items():
        if isinstance(worst, SlowCase) and name in worst.operators:
            functions[name] = worst.operators[name]
            continue
        if samples.function is None:
            raise ModelError(f"this worst case has only points of {name}, and no function to run")
        functions[name] = samples.function
    return functions


def _proved(
    model: ModelLike, given: object, asked: Keywords
) -> tuple[Setting, Proof | None, list[str]]:
    """The prepared model, and the certificate for its bound or a note on why there is none."""
    question = read_options(model, asked, few_solves=True).keywords
    if given is not None:
        proof = _verified(given)
        if question and proof.setting.steps is not None:
            question = ModelKeywords(steps=proof.setting.steps) | question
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
        return result.setting or setting, None, [f"there is no bound: {result.reason}"]
    return result.certificate.setting, result.certificate, []


def _verified(given: object) -> Proof:
    """A certificate of either kind that holds, from itself or from a result."""
    proof = getattr(given, "certificate", given)
    if not isinstance(proof, HorizonCertificate):
        return verified(given)
    if proof.verdict.status != "proved":
        raise ModelError(f"this certificate proves nothing: {proof.verdict.reason}")
    return proof


def _require_until(until: float, discrete: bool) -> None:
    if not 0 < until < math.inf:
        raise ModelError(f"until must be positive and finite, but is {until}")
    if discrete and (until != int(until) or until > _MOST_STEPS):
        raise ModelError(f"for a method, until is a whole number of steps up to {_MOST_STEPS}")


def _require_sizes(sigma: float, paths: int, seed: int, dimension: int) -> None:
    if not 0 <= sigma < 1e50 or seed < 0:
        raise ModelError("sigma and the seed must be finite, and not negative")
    if not 1 <= paths * dimension <= _MOST_ENTRIES:
        raise ModelError(f"paths times the dimension must be from 1 to {_MOST_ENTRIES}")


def _times(motion: Motion, proof: Proof | None, since: float | None, until: float) -> Floats:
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
    first = first_time(proof) if proof else since
    if since < first < until:
        times = np.union1d(times, [first])
    if poles := [time for time in times if not largest(time) < math.inf]:
        raise ModelError(f"the model's coefficients are not finite at t = {poles[0]:g}")
    return times


def _curvature(instance: Instance, sigma: float) -> float:
    """Sampled where the paths go, at a spacing that does not resolve kinks."""
    reach = max(float(np.linalg.norm(instance.x0 - instance.solution)), sigma) or 1.0
    moves = np.random.default_rng(0).uniform(-1, 1, (100, len(instance.x0)))
    return instance.curvature(instance.solution + 1.5 * reach * moves)


def _trajectory(run: Run, bound: Floats, proof: Proof | None, notes: list[str]) -> Trajectory:
    instance, system = run.instance, run.instance.setting.system
    points, measures = run.points, run.measures()
    # Convergence is fast, so the early steps are sampled more densely.
    sampled = np.unique(np.geomspace(1, len(points), 40).astype(int) - 1)
    places = np.minimum(sampled, len(run.signals) - 1).tolist()
    visited = np.concatenate([*map(run.visited, places), points[sampled, 0]])
    violations = list(instance.violations(visited[~np.isnan(visited).any(axis=1)]))
    if violations and not system.outputs:
        raise ModelError(f"with mu = L the class is one quadratic, and {violations[0]}")
    if instance.kinked and instance.width:
        notes.append(f"kinks are rounded off over a width of {instance.width:.2g}")
    return Trajectory(
        times=run.times,
        points=points[:, 0],
        measure=measures.mean(axis=1),
        error=np.nan_to_num(measures.std(axis=1)) / measures.shape[1] ** 0.5,
        bound=bound,
        minimiser=instance.solution,
        label=_label(instance.setting),
        discrete=system.discrete,
        certificate=proof,
        in_class=not violations,
        resolution=run.resolution(),
        notes=(*violations, *notes),
    )


def _label(setting: Setting) -> str:
    """The measure, such as `f(x) - f*`."""
    x = setting.system.measured_label.name
    objective = statement.factor(" + ".join(setting.components))
    named = {"value": f"{objective}({x}) - {objective}*", "distance": f"|{x} - x*|^2"}
    label = named.get(setting.measure) or setting.quantity.echo
    return label if setting.system.noise is None else f"E[{label}]"
