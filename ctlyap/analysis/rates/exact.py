"""The exact rate, where the bracket holds a simple rational and a V attains it."""

from dataclasses import replace
from typing import TYPE_CHECKING

from flint import fmpq, fmpq_mat

from ctlyap.algebra import matrices
from ctlyap.algebra.rationals import simple_between
from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.analysis.rates.two_stages import in_two_stages
from ctlyap.builders.assembly import evaluate_constants
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session
from ctlyap.proof.certificate import Certificate

if TYPE_CHECKING:
    from ctlyap.analysis.rates.result import RateResult

_MOST_UNKNOWNS = 120
"""Beyond this many, a search in exact arithmetic takes far longer than the one in floats."""


def simple_rate(low: float, high: float, discrete: bool) -> fmpq | None:
    """The simple rational in this bracket, if any. A method's factor may be simple as 1 − ρ."""
    found = simple_between(low, high)
    if found is None and discrete and (gap := simple_between(1 - high, 1 - low)):
        return 1 - gap
    return found


def on_boundary(result: RateResult, candidates: Candidates, engine: Engine) -> RateResult:
    """The result with the simple rational in its bracket as the rate, if that can be proved."""
    (low, high), discrete = result.bracket, candidates.setting.system.discrete
    exact = simple_rate(low, high, discrete) if result.proof and result.converged else None
    if exact is None:
        return result
    solve = Session(engine)
    proof = _proof_of(exact, candidates, solve, is_attained=result.tight)
    result = replace(result, solves=result.solves + solve.calls)
    if proof is None or _has_room(proof) or (rate := proof.safe_rate) is None:
        return result
    bracket = (min(low, rate), rate) if discrete else (rate, max(rate, high))
    return replace(result, rate=rate, bracket=bracket, proof=proof)


def _has_room(proof: Certificate) -> bool:
    """Whether V falls faster from every state, so that the bracket held the rate by chance."""
    template, signals, _ = proof.inequalities
    _, M, _ = evaluate_constants(template.conditions[1], signals[1], proof.values, proof.factors)
    kernel = matrices.kernel(matrices.from_flint(fmpq_mat(M)))
    return not kernel[:, : len(proof.setting.system.states)].any()


def _proof_of(
    rate: fmpq, candidates: Candidates, solve: Session, is_attained: bool
) -> Certificate | None:
    """With the least history, which is far quicker, or else with that of the search.

    At a rate that a quadratic attains, V may vanish where the measure does not, and need a second
    stage.
    """
    least = candidates.setting.least_history
    for history in dict.fromkeys([least, candidates.history]):
        these = replace(candidates, history=history) if history < candidates.history else candidates
        if len(these.inequalities.template.unknowns) > _MOST_UNKNOWNS:
            break
        probe = these.on_face(rate, solve, smallest=False)
        found = these.proof(rate, probe.point()) if probe.point else None
        if found is None and is_attained and history == least and these.may_have_stages:
            found = in_two_stages(these, rate, solve)
        if found:
            return found
    return None
