"""What all results share: their theorem, and how a notebook shows them."""

import html
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from ctlyap.algebra.numbers import float_above
from ctlyap.checker import statement
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.estimate import Lyapunov
from ctlyap.proof.second_stage import second_function
from ctlyap.proof.text import field_line
from ctlyap.proof.theorem import Theorem, estimate_of, theorem_of


def constant_of(certificate: Certificate | None) -> float | None:
    """The constant from rest of a proof, rounded up."""
    return float_above(certificate.constant) if certificate and certificate.constant else None


def no_constant_lines(reason: str) -> list[str]:
    """The line of a report that stands in for the bound from rest, if there is a reason."""
    return [field_line("from rest", f"no constant: {reason}")] if reason else []


class Report:
    """A result that a notebook shows as the command prints it, below its formulas in LaTeX."""

    def _repr_latex_(self) -> str | None:
        """The proved bound and V, if the result has them."""
        from ctlyap.proof.layout import quoted, sentence_latex

        theorem = getattr(self, "theorem", None)
        if theorem is None or getattr(self, "status", "") != "proved":
            return None
        sentences = statement.bound_sentence(theorem), statement.lyapunov_sentence(theorem)
        return "\n\n".join(sentence_latex(quoted(sentence)) for sentence in sentences)

    def _repr_html_(self) -> str:
        formulas = (self._repr_latex_() or "").split("\n\n")
        paragraphs = "".join(f"<p>{html.escape(formula)}</p>" for formula in formulas if formula)
        return f"{paragraphs}<pre>{html.escape(str(self))}</pre>"


class Certified(Report):
    """A result that has a certificate if it is proved. Its report is worked out when first read."""

    if TYPE_CHECKING:

        @property
        def certificate(self) -> Certificate | None: ...

        @property
        def status(self) -> str: ...

        @property
        def reason(self) -> str: ...

    @cached_property
    def theorem(self) -> Theorem | None:
        """The certificate as plain data, which the independent checker has seen."""
        return theorem_of(self.certificate) if self.certificate else None

    @cached_property
    def lyapunov(self) -> Lyapunov | None:
        """The function that proves the rate."""
        return estimate_of(self.certificate).V if self.certificate and self.theorem else None

    @property
    def second_lyapunov(self) -> Lyapunov | None:
        """The W of a proof in two stages, which its `bound` holds beside V."""
        is_staged = self.theorem is not None and "second_stage" in self.theorem
        return second_function(self.certificate) if self.certificate and is_staged else None

    @property
    def bound(self) -> str | None:
        """The inequality that is proved."""
        return self.theorem["bound"] if self.theorem else None

    @property
    def is_complete(self) -> bool:
        """Whether a better engine, or more time, would have nothing to add."""
        return self.status != "undecided"

    def noting(self, text: str) -> Self:
        """The result, with this remark after its reason."""
        reason = f"{self.reason}; {text}" if self.reason else text
        return replace(self, reason=reason)  # type: ignore[type-var]  # Each result is a dataclass.

    def finished(self) -> Self:
        """The result with its report worked out, and ready to be sent to another process."""
        _ = self.lyapunov
        return self
