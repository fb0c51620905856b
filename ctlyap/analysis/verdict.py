"""The answer to a question about a given Lyapunov function."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal

from ctlyap.analysis.counterexample import Counterexample
from ctlyap.analysis.result import Report
from ctlyap.builders.conditions import FLOOR
from ctlyap.model.numbers import ONE
from ctlyap.proof.certificate import Certificate, Kind
from ctlyap.proof.text import bound_of, decimal_text, field_line, statement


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
