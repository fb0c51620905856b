"""The check of a certificate, within a time limit."""

import os
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from ctlyap.analysis.horizon.result import AfterSteps
from ctlyap.analysis.limits import Offer, answered, require_time_limit
from ctlyap.analysis.report import Certified, constant_of
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.horizon import certificate as horizon
from ctlyap.proof.horizon import text
from ctlyap.proof.horizon.certificate import HorizonCertificate
from ctlyap.proof.storage import check_json, read_json
from ctlyap.proof.text import AMBIGUOUS, report
from ctlyap.proof.theorem import iterate_of, to_json
from ctlyap.proof.verifier import verify


@dataclass(frozen=True)
class CheckResult(Certified):
    """The verdict on a certificate, and unless that is "proved", the first thing that fails."""

    status: Literal["proved", "refuted", "undecided"]
    reason: str = ""
    certificate: Certificate | None = None

    def __str__(self) -> str:
        """The report that `ctlyap check` prints."""
        if self.theorem is None:
            return f"{self.status}: {self.reason}"
        return f"proved\n{report(self.theorem)}"

    def to_json(self) -> dict[str, Any]:
        """The result as plain data."""
        data: dict[str, Any] = {"status": self.status, "reason": self.reason}
        if self.certificate is None or self.theorem is None:
            return data
        data |= {key: self.theorem[key] for key in ("kind", "measure", "at", "bound")}
        data |= {"rate": self.certificate.safe_rate, "converges": self.certificate.converges}
        data["constant"] = constant_of(self.certificate)
        data["iterate"] = iterate_of(self.certificate)
        if self.theorem["model"]["ambiguous"]:
            data["warning"] = AMBIGUOUS
        W = self.second_lyapunov
        return data | {"lyapunov": str(self.lyapunov), "second_lyapunov": W and str(W)}


@dataclass(frozen=True)
class HorizonCheck(AfterSteps, CheckResult):
    """A bound after N steps that is proved."""

    certificate: HorizonCertificate | None = None  # type: ignore[assignment]

    def __str__(self) -> str:
        return f"proved\n{text.report(self.theorem or {})}"

    def to_json(self) -> dict[str, Any]:
        assert self.certificate is not None
        keys = ("kind", "measure", "initial", "at", "steps", "bound")
        facts = {key: self.certificate.theorem[key] for key in keys}
        numbers = {"rate": None, "constant": self.certificate.safe_constant}
        return {"status": self.status, "reason": self.reason, **facts, **numbers}


def check(
    source: Certificate | HorizonCertificate | dict[str, Any] | str | os.PathLike[str],
    time_limit: float | None = None,
) -> CheckResult:
    """Verify a certificate, its JSON data or its file, without any engine.

    The fast verifier and the independent checker must both accept it, and its claim. After
    `time_limit` seconds the status is `undecided`.
    """
    require_time_limit(time_limit)
    data = (
        source if isinstance(source, Certificate | HorizonCertificate | dict) else read_json(source)
    )
    return answered(partial(_checked, data), partial(CheckResult, "undecided"), None, time_limit)


def _checked(data: object, _: Offer[CheckResult]) -> CheckResult:
    if isinstance(data, Certificate):
        if (verdict := verify(data)).status != "proved":
            return CheckResult(verdict.status, verdict.reason)
        data = to_json(data)
    elif isinstance(data, HorizonCertificate):
        if data.verdict.status != "proved":
            return CheckResult(data.verdict.status, data.verdict.reason)
        data = horizon.to_json(data)
    verdict, certificate = check_json(data)
    if isinstance(certificate, HorizonCertificate):
        return HorizonCheck(verdict.status, certificate=certificate)
    proved = verdict.status == "proved"
    return CheckResult(verdict.status, verdict.reason, certificate if proved else None)
