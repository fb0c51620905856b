"""Which proofs can be written in Lean."""

from flint import fmpq

from ctlyap.errors import ModelError
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.horizon.certificate import HorizonCertificate

_COVERED = (
    "Lean proofs cover a method's geometric rate on smooth or nonsmooth convex functions, with "
    "rational coefficients that are constant or cycle"
)
NOT_RESTATED = "the certificate could not be restated in the model's own variables"
_WORDS = {"convex", "strongly-convex", "smooth", "indicator", "lipschitz"}
"""The last two only narrow the class, and the theorem is stated without them."""


class Refusal(ModelError):
    """Names the cause, and what is covered."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"there is no Lean proof, since {self.reason}. {_COVERED}"


def covered(certificate: object) -> Certificate:
    """The certificate, unless its claim or its classes are refused."""
    if isinstance(certificate, HorizonCertificate):
        raise Refusal("this is a bound after N steps")
    if not isinstance(certificate, Certificate) or certificate.setting.ranges:
        raise Refusal("the claim is about a range of parameters")
    setting, (kind, rate) = certificate.setting, certificate.claim
    if not setting.system.discrete:
        raise Refusal("the model is a flow")
    if kind == "lyapunov":
        raise Refusal("V is not shown to bound the measure")
    if kind != "geometric":
        raise Refusal("the rate is not geometric")
    if certificate.stepwise or setting.system.changes_with_k:
        raise Refusal("the method or V changes with k")
    for name, component in setting.components.items():
        if component.operator:
            raise Refusal(f"{name} is {'a map' if component.is_map else 'an operator'}")
        if component.custom or not component.convex or component.constants.keys() - _WORDS:
            raise Refusal(f"{name} is in {component}")
    constants = [c for each in setting.components.values() for c in each.constants.values() if c]
    if not all(isinstance(c, fmpq) for c in (rate, *constants, *certificate.values.values())):
        raise Refusal("the proof holds a symbol or an irrational number")
    return certificate
