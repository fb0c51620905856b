"""The answer to a question about N steps."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from ctlyap.analysis.rates.result import RateResult, outwards
from ctlyap.analysis.report import Report
from ctlyap.checker.horizon import statement
from ctlyap.proof.estimate import Lyapunov
from ctlyap.proof.horizon.certificate import HorizonCertificate
from ctlyap.proof.horizon.text import report
from ctlyap.proof.layout import quoted, sentence_latex
from ctlyap.proof.text import field_line
from ctlyap.proof.theorem import Theorem

if TYPE_CHECKING:
    from ctlyap.analysis.horizon.paths import Path


class AfterSteps(Report):
    """A result whose certificate, if it has one, is a bound after N steps."""

    if TYPE_CHECKING:

        @property
        def certificate(self) -> HorizonCertificate | None: ...

    @cached_property
    def theorem(self) -> Theorem | None:
        """The certificate as plain data, which the independent checker has seen."""
        return self.certificate.theorem if self.certificate else None

    @cached_property
    def lyapunov(self) -> Lyapunov | None:
        """Such a bound needs none."""
        return None

    def finished(self) -> Self:
        """The result with its report worked out, and ready to be sent to another process."""
        _ = self.theorem
        return self

    def _repr_latex_(self) -> str | None:
        if self.theorem is None:
            return None
        return sentence_latex(quoted(statement.bound_sentence(self.theorem)))


@dataclass(frozen=True)
class HorizonResult(AfterSteps, RateResult):
    """What is known about the least `constant` after N steps, which lies in `bracket`.

    It has no `rate`. It is `tight` if the bracket is narrow and the inequalities are exact.
    """

    steps: int = 0
    proved: HorizonCertificate | None = field(default=None, repr=False)
    worst: Path | None = field(default=None, repr=False, compare=False)
    """The run that gives the bracket's lower end."""

    @property
    def certificate(self) -> HorizonCertificate | None:  # type: ignore[override]  # It has no V.
        """The proof of the constant."""
        return self.proved

    @property
    def constant(self) -> float | None:
        """A proved C in measure ≤ C·initial after the steps."""
        return self.proved.safe_constant if self.proved else None

    def without_run(self) -> Self:
        """The same answer in little memory, for a loop that keeps thousands."""
        proved = self.proved and replace(self.proved)
        return replace(self, proved=proved, worst=None)

    def __str__(self) -> str:
        """The report that `ctlyap rate --steps` prints."""
        if self.theorem is None:
            return super().__str__()
        low = self.bracket[0]
        what = "the worst case" if self.tight else "the best constant from these inequalities"
        search = f"{what} is in [{outwards(low, upper=False)}, {self.theorem['constant']}]"
        if not self.converged:
            search += ", which is wider than asked"
        lines = [
            f"proved: constant {self.theorem['constant']} after {counted(self.steps)}",
            report(self.theorem),
            field_line("search", f"{search} ({self.engine}, solves: {self.solves})"),
        ]
        return "\n".join([*lines, field_line("note", self.reason)] if self.reason else lines)

    def to_json(self) -> dict[str, Any]:
        initial = self.setting and (self.setting.initial or "distance")
        return super().to_json() | {"steps": self.steps, "initial": initial}


def counted(steps: int) -> str:
    """Such as `20 steps`."""
    return "1 step" if steps == 1 else f"{steps} steps"
