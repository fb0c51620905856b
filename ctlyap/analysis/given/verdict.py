"""The answer to a question about a given Lyapunov function."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

from flint import fmpq

from ctlyap.analysis.given.counterexample import Counterexample
from ctlyap.analysis.result import Report
from ctlyap.builders.conditions import FLOOR
from ctlyap.model.numbers import ONE, short
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate, Kind
from ctlyap.proof.text import bound_of, decimal_text, factor_text, field_line, statement

Times: TypeAlias = tuple[fmpq, fmpq | None]


@dataclass(frozen=True)
class VerifyResult(Report):
    """What is known about a given Lyapunov function."""

    status: Literal["proved", "refuted", "undecided"]
    claim: str
    """What was to be shown."""
    reason: str = ""
    hint: str = ""
    certificate: Certificate | None = None
    """The proof: at the rate that was asked for, or else at the best one."""
    best: Certificate | None = None
    """The proof at the best rate that V was found to give."""
    counterexample: Counterexample | None = None

    @cached_property
    def _pace(self) -> Certificate | None:
        """The best proof, read as a statement about V if it does not bound the measure."""
        best = self.best
        return best if best is None or best.values[FLOOR] else replace(best, values={FLOOR: ONE})

    @property
    def kind(self) -> Kind | None:
        """What `rate` means."""
        return self._pace.claim[0] if self._pace else None

    @property
    def rate(self) -> float | None:
        """The best rate that V gives, rounded to the safe side; None unless it is a number."""
        return self._pace.safe_rate if self._pace else None

    @property
    def exact_rate(self) -> str | None:
        """The same rate as a decimal, a fraction or a formula."""
        rate = self._pace.rate if self._pace else None
        return None if rate is None else decimal_text(rate)

    @property
    def bound(self) -> str | None:
        """The inequality that is proved."""
        return bound_of(self.certificate) if self.certificate else None

    def __str__(self) -> str:
        """The report that `ctlyap verify` prints."""
        rate = f"V gives the {self.kind} rate {self.exact_rate}" if self.exact_rate else ""
        lines = [
            f"{self.status}: {self.reason or self.claim}",
            statement(self.certificate) if self.certificate else field_line("claim", self.claim),
            str(self.counterexample or ""),
            *(
                field_line(name, text)
                for name, text in (("rate", rate), ("hint", self.hint))
                if text
            ),
        ]
        return "\n".join(filter(None, lines))

    def to_json(self) -> dict[str, Any]:
        """The result as plain data."""
        names = ("status", "claim", "reason", "hint", "kind", "rate", "exact_rate", "bound")
        return {name: getattr(self, name) for name in names} | {
            "measure": self.certificate and self.certificate.setting.measure,
            "at": self.certificate and self.certificate.setting.at,
            "counterexample": self.counterexample and asdict(self.counterexample),
        }


def _sides(setting: Setting, rate: Any) -> tuple[str, str]:
    """The two sides of the decrease condition."""
    factor = decimal_text(rate) if isinstance(rate, fmpq) and rate.q < 10**9 else factor_text(rate)
    if not setting.system.discrete:
        return "V'", f"-{factor}*V" if rate else "0"
    period = 1 + len(setting.system.later)
    return f"V[k+{period}]", "V[k]" if rate == ONE else f"({factor})^{2 * period}*V[k]"


def claim_text(setting: Setting, rate: Any, times: Times) -> str:
    """What is to be shown."""
    when = f" for t > {times[0]}" * bool(times[0]) + f" until t = {times[1]}" * bool(times[1])
    return f"V >= 0 and {' <= '.join(_sides(setting, rate))}{when}"


def unproved(
    claim: str, setting: Setting, rate: Any, condition: str, found: Counterexample | None
) -> VerifyResult:
    """The result when no multipliers were found for a condition."""
    if found is None:
        reason = f"no multipliers were found for the {condition} condition, and no counterexample"
        return VerifyResult("undecided", claim, reason)
    gap = f"{' exceeds '.join(_sides(setting, rate))} by "
    gap = "V = -" if found.condition == "positivity" else gap
    reason = f"{gap}{short(found.violation)} at the points below"
    if not found.realised:
        reason += ". They obey the class's inequalities, but no member is known to have them"
    status: Any = "refuted" if found.realised else "undecided"
    return VerifyResult(status, claim, reason, counterexample=found)
