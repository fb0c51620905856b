"""The answer to a question about a given Lyapunov function."""

import re
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

from flint import fmpq

from ctlyap.algebra.digits import number_text
from ctlyap.algebra.numbers import ONE, float_above, short
from ctlyap.algebra.ring import Scalar
from ctlyap.analysis.report import Certified, constant_of, no_constant_lines
from ctlyap.analysis.verification.counterexample import Counterexample
from ctlyap.builders.conditions import FLOOR
from ctlyap.checker.statement import factor
from ctlyap.model.setting import Setting
from ctlyap.model.system import fresh_names
from ctlyap.proof.certificate import Certificate, Kind
from ctlyap.proof.from_rest import stated_constant
from ctlyap.proof.text import field_line, question_lines, report

type Times = tuple[fmpq, fmpq | None]

_STAR = re.compile(r"⋆|star|_opt|(?![L0-9])[\w^{][*∗](?= ?([+|‖),>⟩}]|$)| - )")
"""A spelling of x* or f* in the user's V, and no product such as L*|x|^2."""


@dataclass(frozen=True)
class VerifyResult(Certified):
    """What is known about a given Lyapunov function."""

    status: Literal["proved", "refuted", "undecided"]
    claim: str
    """What was to be shown."""
    reason: str = ""
    hint: str = ""
    certificate: Certificate | None = None
    """The proof: at the rate that was asked for, or else at the best one."""
    best: Certificate | None = None
    """The proof at the best rate that V was found to give. Over a range, none may be found."""
    counterexample: Counterexample | None = None
    setting: Setting | None = field(default=None, repr=False, compare=False)
    """What was asked, which a report without a proof echoes."""
    why_no_constant: str = ""
    """Why a linear rate, or a flow's, has no `constant`."""

    @cached_property
    def _about_V(self) -> Certificate | None:
        """The best proof, read as a statement about V if it does not bound the measure."""
        best = self.best
        if best is None or best.values[FLOOR] or (best.stepwise and best.decay == 1):
            return best
        return replace(best, values={FLOOR: ONE})

    @property
    def kind(self) -> Kind | None:
        """What `rate` means."""
        return self._about_V.claim[0] if self._about_V else None

    @property
    def rate(self) -> float | None:
        """The best rate that V gives, rounded to the safe side; None unless it is a number."""
        return self._about_V.safe_rate if self._about_V else None

    @property
    def exact_rate(self) -> str | None:
        """The same rate as a decimal, a fraction or a formula."""
        rate = self._about_V.rate if self._about_V else None
        return None if rate is None else number_text(rate)

    @property
    def constant(self) -> float | None:
        """A proved C in measure ≤ C·initial·w from rest, where w falls at the proved rate."""
        stepwise = self.certificate and self.certificate.stepwise
        if stepwise and stepwise.from_rest:
            return float_above(stated_constant(stepwise.from_rest))
        return constant_of(self.certificate)

    @property
    def index(self) -> str:
        """How the V of `bound` and `lyapunov` is numbered, if not like the given one."""
        proof = self.certificate
        shift = proof.setting.given.start + proof.history if proof and proof.setting.given else 0
        return f"this V at step k is the given one at step k{-shift:+}" if shift else ""

    def noting(self, text: str) -> Self:
        if self.status == "undecided":
            return super().noting(text)
        return replace(self, hint=f"{self.hint}; {text}" if self.hint else text)

    def __str__(self) -> str:
        """The report that `ctlyap verify` prints."""
        notes = {
            "index": self.index,
            "rate": f"V gives the {self.kind} rate {self.exact_rate}" if self.exact_rate else "",
            "hint": self.hint,
        }
        lines = [
            f"{self.status}: {self.reason or self.claim}",
            *question_lines(self.setting),
            report(self.theorem) if self.theorem else field_line("claim", self.claim),
            *no_constant_lines(self.why_no_constant),
            str(self.counterexample or ""),
            *(field_line(name, text) for name, text in notes.items() if text),
        ]
        return "\n".join(filter(None, lines))

    def to_json(self) -> dict[str, Any]:
        """The result as plain data."""
        names = (
            "status",
            "claim",
            "reason",
            "hint",
            "kind",
            "rate",
            "exact_rate",
            "constant",
            "why_no_constant",
            "bound",
        )
        return {name: getattr(self, name) for name in names} | {
            "measure": self.certificate and self.certificate.setting.measure,
            "at": self.certificate and self.certificate.setting.at,
            "lyapunov": self.lyapunov and str(self.lyapunov),
            "index": self.index,
            "counterexample": self.counterexample and asdict(self.counterexample),
        }


def _name(setting: Setting) -> str:
    return next(fresh_names("V", setting.echo.names))


def _sides(setting: Setting, rate: Scalar) -> tuple[str, str]:
    """The two sides of the decrease condition."""
    V, text = _name(setting), number_text(rate)
    if not setting.system.discrete:
        return f"{V}'", f"-{factor(text)}*{V}" if rate else "0"
    period = 1 + len(setting.system.later)
    return f"{V}[k+{period}]", f"{V}[k]" if rate == ONE else f"({text})^{2 * period}*{V}[k]"


def claim_text(setting: Setting, rate: Scalar, times: Times) -> str:
    """What is to be shown, for V with the k that the user wrote."""
    assert setting.given is not None
    period = 1 + len(setting.system.later)
    start, end = times
    first = int(start) if setting.rest else max(0, -setting.given.start)
    if period > 1:
        when = f" for k = {first}, {first + period}, {first + 2 * period}, ..."
    elif first:
        when = f" for k >= {first}"
    else:
        when = (f" for t > {start}" if start else "") + (f" until t = {end}" if end else "")
    noise = "" if setting.system.noise is None else " without the noise"
    claim = f"{_name(setting)} >= 0 and {' <= '.join(_sides(setting, rate))}{noise}{when}"
    if setting.ranges:
        claim += f", for all {setting.ranges}"
    if not setting.sole and _STAR.search(setting.given.text):
        claim += (
            ", where x* and f* count as 0, each variable is less its own value at the solution, "
            "and each function less its tangent there"
        )
    return claim


def unproved(
    claim: str, setting: Setting, rate: Scalar, condition: str, found: Counterexample | None
) -> VerifyResult:
    """The result when no multipliers were found for a condition."""
    if found is None:
        reason = f"no multipliers were found for the {condition} condition, and no counterexample"
        return VerifyResult("undecided", claim, reason, setting=setting)
    if found.condition == "positivity":
        reason = f"{_name(setting)} = -{short(found.violation)} at the points below"
    else:
        left, right = _sides(setting, rate)
        reason = f"{left} exceeds {right} by {short(found.violation)} at the points below"
    if not found.realised:
        reason += ". They obey each inequality that a proof may use, but may be no member's"
    return VerifyResult(
        "refuted" if found.realised else "undecided",
        claim,
        reason,
        counterexample=found,
        setting=setting,
    )
