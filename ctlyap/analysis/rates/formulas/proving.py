"""A formula for the rate, with its proof."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ctlyap.algebra import matrices
from ctlyap.algebra.calculus import substitute
from ctlyap.algebra.digits import number_text
from ctlyap.algebra.functions import power
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.polynomials import factored
from ctlyap.algebra.printing import outermost
from ctlyap.algebra.ranges import Point
from ctlyap.algebra.ring import Formula, Scalar, symbols_in
from ctlyap.analysis.rates.formulas.guesses import Guess, fitted
from ctlyap.analysis.rates.formulas.points import generic, value_at
from ctlyap.analysis.rates.formulas.question import Question
from ctlyap.analysis.rates.formulas.unknowns import in_formulas
from ctlyap.analysis.rates.modes import sees_variable
from ctlyap.builders.shape import Goal
from ctlyap.errors import ModelError
from ctlyap.model.equilibrium import rest_point
from ctlyap.model.setting import Setting
from ctlyap.model.system import combination_text
from ctlyap.proof.certificate import Certificate, kind_of

_MOST_PIECES = 4
_MOST_SOLVES = 120
"""A rate that takes more is too ill-conditioned to be worth a fit."""


def proof_at(question: Question, rate: Scalar, goal: Goal = "contraction") -> Certificate | None:
    """A proof of that rate in formulas, with the least history that gives one."""
    gain = 1 - rate**2 if question.setting.system.discrete else rate
    if goal == "contraction" and not question.setting.ranges.is_positive(gain):
        return None
    drafts = (question.draft(rate, history, goal) for history in question.histories)
    return next(filter(None, (in_formulas(draft, {}, question.solve) for draft in drafts)), None)


def formulas_of(question: Question) -> list[Scalar | None]:
    """The different formulas that the slowest mode's rate has across the range."""
    found: list[Scalar | None] = []
    for guess, point in zip(question.guesses, question.points, strict=False):
        values = (value_at(formula, point) for formula in found if formula is not None)
        if guess.formula not in found and not any(
            math.isclose(v, guess.value, rel_tol=1e-13) for v in values
        ):
            found.append(guess.formula)
    return found


def fitted_proof(question: Question) -> Certificate | None:
    """A proof of a short formula that matches the best rates at a few points."""
    setting = question.setting

    def rate_at(point: Point) -> float:
        result = question.at(point, tol=1e-9)
        is_sharp = result.kind == kind_of(setting) and result.solves <= _MOST_SOLVES
        return result.rate if result.rate and is_sharp else math.nan

    variables = [s ** (ONE / setting.roots.get(s, 1)) for s in setting.ranges.symbols]
    points = [generic(setting, point) for point in spread(setting)]
    proofs = (proof_at(question, rate) for rate in fitted(variables, points, rate_at))
    return next(filter(None, proofs), None)


def spread(setting: Setting) -> Iterator[Point]:
    """Points away from the ends that lie on no simple curve: multiples of square roots, mod 1."""
    for n in range(1, 14):
        turns = (n * math.sqrt(prime) % 1 for prime in (2, 3, 5, 7, 11, 13, 17, 19))
        shares = [ONE * int(100 + 800 * turn) / 1000 for turn in turns]
        yield setting.ranges.point(shares[: len(setting.ranges)])


def attaining_member(setting: Setting, guess: Guess) -> str:
    """The member whose mode has the rate, if it lies in its class and the measure sees it."""
    mode, names = guess.mode, []
    if mode.plane > 1 and setting.measure != "distance":
        return ""
    seen = mode.in_plane(setting.system.measured) @ mode.steps[0] @ mode.states
    if not sees_variable(setting) or not any(seen.flat):
        return ""
    for name, gain in mode.member.items():
        component = setting.components[name]
        is_known = not component.members_unknown and (component.operator or component.plain)
        if gain is None or not is_known or len(component.constants) > 2:
            return ""
        if component.operator and gain.height:
            names.append(
                f"{name}(x) = ({gain.real} + sqrt({gain.height})*i)*x on the complex plane"
            )
        elif component.operator:
            names.append(f"{name}(x) = {_times(1 - gain.real if component.is_map else gain.real)}x")
        else:
            names.append(f"{name} = {_times(gain.real)}|x|^2/2")
    return ", ".join(names)


def _times(factor: Scalar) -> str:
    text = number_text(factor)
    return f"({text})*" if " " in outermost(text) else f"{text}*"


def slowest_coordinate(setting: Setting, guess: Guess) -> str | None:
    """The combination of the states that follows the slowest mode alone, and rests at x*.

    Its weights are a left eigenvector. At the very rate of that mode, every V may vanish on the
    other modes, and so bound nothing but this combination.
    """
    mode, system = guess.mode, setting.system
    rest = rest_point(system)
    if mode.plane > 1 or system.later or len(mode.factor) > 2 or rest is None or len(rest) < 2:
        return None
    weights = matrices.kernel((mode.motion[0] + matrices.identity(len(rest)) * mode.factor[0]).T)[0]
    if not (total := weights @ rest[:, 0]):
        return None
    terms = list(zip(weights / total, system.states, strict=True))
    if any(entry != 1 for entry in rest[:, 0]):
        return combination_text(terms, system.discrete)
    first = system.states[0].text(system.discrete)
    moves = (f" + {_times(-c)}({first} - {z.text(system.discrete)})" for c, z in terms[1:] if c)
    return first + "".join(moves)


class Piece(NamedTuple):
    """A part of the range, as the options that ask about it, with the rate that is proved there."""

    ranges: dict[str, str]
    rate: Scalar | None


def pieces(question: Question, most: int = _MOST_PIECES) -> list[Piece]:
    """The range, cut where the slowest mode's formula changes."""
    formulas = formulas_of(question)
    first, second, *_ = *formulas, None, None
    if len(formulas) == 1 and first is not None and question.mode_has_the_rate:
        return [Piece({}, first if proof_at(question, first) else None)]
    if first is None or second is None or most < 2:
        return [Piece({}, None)]
    for name, *spans in _cuts(question.setting, first - second):
        stated = question.options.keywords.get("ranges") or {}
        try:
            halves = [question.changed(ranges={**stated, name: span}) for span in spans]
        except ModelError:  # The cut leaves the range somewhere.
            continue
        return [
            Piece({name: span} | piece.ranges, piece.rate)
            for half, span in zip(halves, spans, strict=True)
            for piece in pieces(half, most - 1)
        ]
    return [Piece({}, None)]


def _cuts(setting: Setting, difference: Scalar) -> Iterator[tuple[str, str, str]]:
    """A parameter, with its ranges below and above a value at which the difference vanishes."""
    if not isinstance(difference, Formula):
        return
    for polynomial, _ in factored(difference.top)[1]:
        factor = difference.field.quotient(polynomial)
        held = [own for own in setting.ranges if own.symbol in symbols_in(factor)]
        if not held or not isinstance(factor, Formula):
            continue
        symbol = held[-1].symbol
        if any(g != symbol and symbol in g.symbols for g in factor.field.generators):
            continue
        root = factor.field.roots[symbol]
        constant = substitute(factor, {symbol: ZERO})
        for exponent in (ONE / root, ONE * 2 / root):
            slope = (factor - constant) / symbol**exponent
            if symbol not in symbols_in(slope) and setting.ranges.is_positive(-constant / slope):
                cut = number_text(power(-constant / slope, 1 / exponent))
                _, low, high = held[-1].texts()
                yield symbol.name, f"{low or '-inf'}:{cut}", f"{cut}:{high or 'inf'}"
