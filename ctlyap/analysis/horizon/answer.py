"""From the options of a question about N steps to its result."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from ctlyap.analysis.horizon.result import HorizonResult
from ctlyap.analysis.horizon.search import Found, Search
from ctlyap.analysis.limits import Offer
from ctlyap.analysis.options import Keywords, Options, read_options
from ctlyap.builders.horizon.stages import Horizon, horizon_of, require_few_calls
from ctlyap.engines.registry import is_usable
from ctlyap.engines.session import limited_threads
from ctlyap.errors import ModelError
from ctlyap.model.classes import Component
from ctlyap.model.setting import ModelLike, Setting
from ctlyap.proof.horizon.certificate import HorizonCertificate

_NARROWEST = 1e-6
"""Of a bracket: the proof's margin and the engine's accuracy need most of this."""


def horizon_options(
    model: ModelLike, keywords: Keywords, tol: float = 1e-7, **unused: object
) -> Options:
    """The options of such a question. Each of `unused` shapes a V or a rate, so it is refused."""
    for name, value in {**unused, "values": keywords.get("values") or None}.items():
        if value is not None and value is not False:
            option = name.replace("_", "-")
            raise ModelError(
                f"--{option} has no meaning with --steps, which needs no V and no rate"
            )
    require_few_calls(keywords.get("steps"))
    if (
        keywords.get("engine", "auto") == "auto"
        and not keywords.get("options")
        and is_usable("native")
    ):
        # Its compiled kernel, which is slow to load, takes no factored problem.
        keywords = keywords | Keywords(engine="native", options={"kernel": False})
    options = replace(read_options(model, keywords, few_solves=True), tol=tol)
    if tol < Options.tol:
        raise ModelError(f"with --steps the bracket is at best {_NARROWEST:g} wide, not {tol:g}")
    return options


def best_constant(options: Options) -> HorizonResult:
    """The result, within the options' time limit."""
    return options.answered(least_constant, partial(undecided_constant, options))


def undecided_constant(options: Options) -> HorizonResult:
    """The result before any search."""
    return HorizonResult(
        status="undecided",
        kind="horizon",
        measure=options.keywords.get("measure") or "value",
        at=options.keywords.get("at") or "",
        engine=options.engine.name,
        bracket=(-math.inf, math.inf),
        steps=options.keywords.get("steps") or 0,
    )


def least_constant(options: Options, offer: Offer[HorizonResult] = None) -> HorizonResult:
    """The least C with measure ≤ C·initial after the options' steps, from rest."""
    require_few_calls(options.keywords.get("steps"))
    setting = options.prepare()
    unrolled, width = horizon_of(setting), max(options.tol, _NARROWEST)
    nothing = replace(
        undecided_constant(options), measure=setting.measure, at=setting.at, setting=setting
    )
    result = partial(_result, nothing, unrolled, width)
    if offer:
        offer(nothing)
    tell = None if offer is None else lambda found: offer(result(found))
    with np.errstate(all="ignore"), limited_threads(options.engine.threads or 1):
        return result(Search(unrolled.run, options.engine, width, tell)())


def _result(nothing: HorizonResult, unrolled: Horizon, width: float, found: Found) -> HorizonResult:
    setting = nothing.setting
    assert setting is not None
    result = replace(nothing, solves=found.solves, bracket=(found.lower, math.inf))
    looseness = looseness_of(setting)
    if found.proof is not None:
        certificate = HorizonCertificate.verified(setting, found.proof, unrolled)
        constant, converged = certificate.safe_constant, found.is_within(width)
        return replace(
            result,
            status="proved",
            bracket=(min(found.lower, constant), constant),
            converged=converged,
            tight=converged and not looseness,
            reason=looseness and f"the worst case may be smaller, since {looseness}",
            proved=certificate,
            worst=found.worst,
        )
    if not found.unbounded:
        return result.noting(found.failure or "the engine found no constant that could be proved")
    reason = (
        f"no constant follows from the classes' inequalities, which do not bound {found.unbounded}"
    )
    if has_bounded_gradient(setting):
        reason += "; a function's lipschitz(M) adds none, since x[0] may be arbitrarily near x*"
    if looseness:
        return result.noting(f"{reason}; but one may exist, since {looseness}")
    return replace(
        result, status="none", bracket=(math.inf, math.inf), converged=True, reason=reason
    )


def looseness_of(setting: Setting) -> str:
    """Why a run that obeys all the inequalities may not be one of the method; else empty."""
    if setting.system.searches:
        return "a search is known only by the orthogonality after it"
    for name, component in setting.components.items():
        if not _is_exact(component):
            return f"the inequalities for {name} are not exact"
        if name in setting.proxed and not component.convex:
            return f"the prox of {name} is taken to be any stationary point"
    return ""


def has_bounded_gradient(setting: Setting) -> bool:
    """Whether some function's class has the word `lipschitz`."""
    return any(not c.operator and "lipschitz" in c.constants for c in setting.components.values())


def _is_exact(component: Component) -> bool:
    """A convex function's Lipschitz constant does not count: a small enough worst case obeys it."""
    if component.operator or component.low != 0:
        return component.exact
    others = {word: c for word, c in component.constants.items() if word != "lipschitz"}
    return replace(component, constants=others).exact
