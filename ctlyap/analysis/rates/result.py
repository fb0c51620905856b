"""The answer to a question about a rate."""

import math
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from ctlyap.algebra.digits import number_text
from ctlyap.algebra.ring import Formula
from ctlyap.analysis.rates.shortening import shortened
from ctlyap.analysis.report import Certified, constant_of, no_constant_lines
from ctlyap.lmi.probe import Probe
from ctlyap.model.setting import Measure, Setting
from ctlyap.proof.certificate import Certificate, Kind
from ctlyap.proof.text import field_line, report
from ctlyap.proof.theorem import iterate_of

if TYPE_CHECKING:
    from ctlyap.analysis.slow.member import SlowMember

type Status = Literal["proved", "none", "undecided"]


def outwards(end: float, upper: bool) -> str:
    """An end of a range in twelve digits, so that the range only grows.

    The last digits of a float that stands for a short decimal do not count.
    """
    if not math.isfinite(end):
        return f"{end}"
    context = Context(prec=12, rounding=ROUND_CEILING if upper else ROUND_FLOOR)
    return f"{float(context.create_decimal(f'{end:.15g}')):.12g}"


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
    proof: Certificate | None = field(default=None, repr=False)
    """The verified certificate, in the long numbers that the search left it in."""
    setting: Setting | None = field(default=None, repr=False, compare=False)
    """What was asked, which a report without a proof echoes."""
    trace: tuple[Probe, ...] = field(default=(), repr=False)
    engine_seconds: float | None = field(default=None, repr=False, compare=False)
    """The time inside the engine during a search for a linear rate."""

    @cached_property
    def short_proof(self) -> Certificate | None:
        """The proof, with as few digits in V as still verify."""
        return shortened(self.proof) if self.proof and not self.proof.stepwise else self.proof

    @cached_property
    def _finished_proof(self) -> tuple[Certificate | None, str]:
        if self.short_proof is None:
            return None, ""
        from ctlyap.analysis.rates.constant.search import with_constant

        return with_constant(self.short_proof)

    @property
    def certificate(self) -> Certificate | None:
        """The short proof, with its constant from rest if it has one."""
        return self._finished_proof[0]

    @property
    def constant(self) -> float | None:
        """A proved C in measure ≤ C·initial·w from rest, for all k ≥ 1 or t > 0.

        w is rate^(2k), exp(−rate·t), k^(−rate) or t^(−rate).
        """
        return constant_of(self.certificate)

    @property
    def why_no_constant(self) -> str:
        """Why a linear rate, or a flow's, has no `constant`."""
        return self._finished_proof[1]

    @property
    def exact_rate(self) -> str | None:
        """The rate in the certificate: a decimal, a fraction or a formula."""
        rate = self.proof.rate if self.proof else None
        if isinstance(rate, Formula):
            from ctlyap.algebra.short_forms import short_text

            return short_text(rate)
        return None if rate is None else number_text(rate)

    @cached_property
    def slowest(self) -> SlowMember | None:
        """The slowest member of the classes that is found: a quadratic, a cycle or a spiral."""
        from ctlyap.analysis.slow.member import slowest_for

        return slowest_for(self)

    @property
    def attained(self) -> float | None:
        """The rate on that member, rounded to the fast side. It is 1 or more if a method fails."""
        return self.slowest.rate if self.slowest else None

    @property
    def is_complete(self) -> bool:
        return self.status != "undecided" and self.converged

    def __str__(self) -> str:
        """The report that `ctlyap rate` prints."""
        from ctlyap.analysis.slow.text import report_lines, report_without_proof

        if self.theorem is None:
            return report_without_proof(self)
        search = f"({self.engine}, solves: {self.solves})"
        if self.rate is not None and self.theorem["lyapunov"]["goal"] == "contraction":
            low, high = self.bracket
            ends = f"{outwards(low, upper=False)}, {outwards(high, upper=True)}"
            width = "" if self.converged else ", which is wider than asked"
            search = f"the best rate of any such V is in [{ends}]{width} {search}"
        head = f"{self.kind} rate {self.exact_rate}" if self.exact_rate else "the bound below"
        lines = [f"proved: {head}", report(self.theorem), field_line("search", search)]
        lines[2:2] = no_constant_lines(self.why_no_constant)
        if self.reason:
            lines.append(field_line("tight" if self.tight else "note", self.reason))
        return "\n".join([*lines, *report_lines(self)])

    def to_json(self) -> dict[str, Any]:
        """The result as plain data, with None for an infinite end of the bracket."""
        from ctlyap.analysis.slow.text import plain_data

        names = [
            "status",
            "kind",
            "measure",
            "at",
            "rate",
            "constant",
            "why_no_constant",
            "converged",
            "tight",
            "engine",
        ]
        names += ["solves", "reason", "bound", "exact_rate", "attained"]
        return {name: getattr(self, name) for name in names} | {
            "bracket": [end if math.isfinite(end) else None for end in self.bracket],
            "lyapunov": self.lyapunov and str(self.lyapunov),
            "second_lyapunov": self.second_lyapunov and str(self.second_lyapunov),
            "iterate": self.proof and iterate_of(self.proof),
            "slowest": self.slowest and plain_data(self.slowest),
            "trace": [
                {"rate": p.value, "verdict": p.verdict, "solves": p.solves} for p in self.trace
            ],
        }
