"""The answer to a question about a rate."""

from __future__ import annotations

import html
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

from ctlyap.lmi.probe import Probe
from ctlyap.model.setting import Measure
from ctlyap.proof.certificate import Certificate, Kind
from ctlyap.proof.text import (
    Lyapunov,
    bound_of,
    decimal_text,
    field_line,
    lyapunov_of,
    signed_sum,
    statement,
)

Status: TypeAlias = Literal["proved", "none", "undecided"]


class Report:
    """A result that a notebook shows as the command prints it, below its formulas in LaTeX."""

    def _repr_latex_(self) -> str | None:
        """The proved bound and V, if the result has them."""
        from ctlyap.proof.latex import bound_latex, to_latex

        certificate = getattr(self, "certificate", None)
        if certificate is None or getattr(self, "status", "") != "proved":
            return None
        V = to_latex(f"V = {signed_sum(lyapunov_of(certificate).terms())}")
        return f"{bound_latex(bound_of(certificate))}\n\n${V}$"

    def _repr_html_(self) -> str:
        formulas = (self._repr_latex_() or "").split("\n\n")
        paragraphs = "".join(f"<p>{html.escape(formula)}</p>" for formula in formulas if formula)
        return f"{paragraphs}<pre>{html.escape(str(self))}</pre>"


class Certified(Report):
    """A result that has a certificate if it is proved."""

    certificate: Certificate | None

    @cached_property
    def lyapunov(self) -> Lyapunov | None:
        """The function that proves the rate."""
        return lyapunov_of(self.certificate) if self.certificate else None

    @cached_property
    def bound(self) -> str | None:
        """The inequality that is proved."""
        return bound_of(self.certificate) if self.certificate else None


@dataclass(frozen=True)
class RateResult(Certified):
    """What is known about a model's rate."""

    status: Status
    kind: Kind
    measure: Measure
    at: str
    engine: str
    bracket: tuple[float, float]
    """The best rate of any Lyapunov function of the family lies in here."""
    rate: float | None = None
    """The proved end of the bracket, rounded to the safe side."""
    converged: bool = False
    tight: bool = False
    """Whether a member of the class is known to attain the rate, within the tolerance."""
    solves: int = 0
    reason: str = ""
    certificate: Certificate | None = None
    trace: tuple[Probe, ...] = field(default=(), repr=False)
    engine_seconds: float | None = field(default=None, repr=False, compare=False)
    """The time inside the engine during a search for a linear rate."""

    @property
    def exact_rate(self) -> str | None:
        """The rate in the certificate: a decimal, a fraction or a formula."""
        rate = self.certificate and self.certificate.rate
        return None if rate is None else decimal_text(rate)

    def __str__(self) -> str:
        """The report that `ctlyap rate` prints."""
        if self.certificate is None:
            return f"{self.status}: {self.reason}"
        low, high = self.bracket
        width = "" if self.converged else f", wider than asked: {self.engine} could decide no more"
        search = f"the best rate of any such V is in [{low:.12g}, {high:.12g}]{width} "
        ranged = self.rate is not None and self.certificate.goal == "contraction"
        head = f"{self.kind} rate {self.exact_rate}" if self.exact_rate else "the bound below"
        noted = self.reason and self.certificate.converges  # The statement has its own caution.
        note = [field_line("tight" if self.tight else "note", self.reason)] if noted else []
        return "\n".join(
            [
                f"proved: {head}",
                statement(self.certificate),
                field_line("search", f"{search * ranged}({self.engine}, solves: {self.solves})"),
                *note,
            ]
        )

    def to_json(self) -> dict[str, Any]:
        """The result as plain data, with None for an infinite end of the bracket."""
        names = ["status", "kind", "measure", "at", "rate", "converged", "tight", "engine"]
        names += ["solves", "reason", "bound", "exact_rate"]
        goal = self.certificate.goal if self.certificate else "contraction"
        return {name: getattr(self, name) for name in names} | {
            "bracket": [end if math.isfinite(end) else None for end in self.bracket],
            "lyapunov": self.lyapunov and str(self.lyapunov),
            "iterate": None if goal == "contraction" else goal,
            "trace": [
                {"rate": p.value, "verdict": p.verdict, "solves": p.solves} for p in self.trace
            ],
        }
