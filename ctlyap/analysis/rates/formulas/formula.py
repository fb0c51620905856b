"""The search for one formula that is the rate throughout a range."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from flint import fmpq

from ctlyap.algebra.calculus import substitute
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Generator, Scalar, generators_in
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.formulas import proving
from ctlyap.analysis.rates.formulas.cover import is_coverable
from ctlyap.analysis.rates.formulas.question import Question
from ctlyap.builders.shape import Goal
from ctlyap.errors import ModelError
from ctlyap.model.specialising import coefficients_of
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.verifier import verify

_LARGEST_RATIO = 1000
"""Of L to μ. Beyond it, floats may no longer tell which equations leave a proof."""


class Found(NamedTuple):
    """A verified proof in formulas, with a remark for its report."""

    proof: Certificate
    remark: str = ""
    tight: bool = False


def find_formula(question: Question) -> Found | None:
    """The rate as one formula, if one can be proved.

    Numbers for μ and L may be far apart, or bring roots such as √10 that hide the factors of a
    polynomial. The formula is then first sought with symbols in their place.
    """
    if _has_awkward_numbers(question):
        return _by_symbols(question) or _directly(question)
    found = _directly(question)
    return found if found or question.setting.ranges else _by_symbols(question)


def _directly(question: Question, may_fit: bool = True) -> Found | None:
    setting, middle = question.setting, question.at(question.points[0])
    if middle.status == "none":
        return None
    if question.is_sublinear:
        goals: tuple[Goal, ...] = ("last", "best") if setting.system.discrete else ()
        proofs = (proving.proof_at(question, ONE, goal) for goal in goals)
        return next((Found(proof) for proof in proofs if proof), None)
    if not question.mode_has_the_rate:
        proof = proving.fitted_proof(question) if may_fit and setting.ranges else None
        return Found(proof, "it matches the best rate at a few points") if proof else None
    rate, *others = proving.formulas_of(question)
    if rate is None or others:
        return None
    if _has_root_of_a_sum(rate**2) and setting.ranges and is_coverable(setting):
        return None  # Its V would be long, and beyond the independent checker. Boxes are neither.
    if proof := proving.proof_at(question, rate):
        member = proving.attaining_member(setting, question.guesses[0])
        return Found(proof, f"{member} attains it", tight=True) if member else Found(proof)
    has_chosen = question.options.measure or question.options.keywords.get("at")
    if has_chosen or not setting.ranges or _has_root_of_a_sum(rate):
        return None
    return _about_slowest_coordinate(question)


def _has_root_of_a_sum(value: Scalar) -> bool:
    return any(g.kind == "radicand" and g.symbols for g in generators_in(value))


def _about_slowest_coordinate(question: Question) -> Found | None:
    setting, guess = question.setting, question.guesses[0]
    coordinate = proving.slowest_coordinate(setting, guess)
    if coordinate is None or guess.formula is None:
        return None
    try:
        other = question.changed(measure=f"|{coordinate}|^2")
    except ModelError:  # Not every state has a name that the user could write.
        return None
    proof = proving.proof_at(other, guess.formula)
    remark = (
        f"this bound is about the output {'sequence ' if setting.system.discrete else ''}"
        f"{coordinate}, and not the {setting.measure} at {setting.at}, for which no V in formulas "
        "was found at this exact rate"
    )
    return Found(proof, remark) if proof else None


def _numbers(question: Question) -> dict[str, fmpq]:
    """Those of μ and L that were given as positive numbers."""
    given = (
        pair
        for pair in question.setting.constants.items()
        if question.options.keywords.get(pair[0])
    )
    return {name: value for name, value in given if isinstance(value, fmpq) and value > 0}


def _are_far_apart(numbers: dict[str, fmpq]) -> bool:
    return len(numbers) == 2 and numbers["L"] > _LARGEST_RATIO * numbers["mu"]


def _has_awkward_numbers(question: Question) -> bool:
    generators = generators_in(*(ZERO + c for c in coefficients_of(question.setting)))
    return _are_far_apart(_numbers(question)) or not all(g.symbols for g in generators)


def _generalised(question: Question) -> Iterator[Options]:
    """The question with symbols for the numbers; and with one for a small μ alone."""
    options, numbers = question.options, _numbers(question)
    ranges = options.keywords.get("ranges") or {}
    if "L" in numbers:
        yield options.changed(L="L", mu="mu" if "mu" in numbers else options.keywords.get("mu"))
    elif numbers:
        span = "0:inf" if question.setting.constants["L"] is None else "0:L"
        yield options.changed(mu="mu", ranges={**ranges, "mu": span})
    if _are_far_apart(numbers):
        yield options.changed(mu="mu", ranges={**ranges, "mu": f"0:L/{_LARGEST_RATIO}"})


def _by_symbols(question: Question) -> Found | None:
    """The proof of a more general question, with the numbers put in."""
    images = {Generator("symbol", name=name): value for name, value in _numbers(question).items()}
    is_ranged = bool(question.setting.ranges)
    for options in _generalised(question):
        try:
            wider = Question(options, question.solve).in_chosen_measure()
            found = _directly(wider, may_fit=not is_ranged)
            if found is None:
                continue
            general, own = found.proof, question
            if general.setting.measure != question.setting.measure:
                if not is_ranged:
                    continue
                own = question.changed(measure=general.setting.measure)
            values = {unknown: substitute(v, images) for unknown, v in general.values.items()}
            draft = own.draft(substitute(general.decay, images), general.history, general.goal)
        except ModelError:  # The general question need not make sense.
            continue
        proof = replace(draft, values=values)
        fits = values.keys() == set(proof.inequalities.template.unknowns)
        if fits and verify(proof).status == "proved" and proof.converges:
            return found._replace(proof=proof)
    return None
