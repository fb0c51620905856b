"""Reading a stored bound after N steps."""

from typing import Any

from ctlyap.builders.conditions import Place
from ctlyap.builders.horizon.stages import horizon_of, require_few_calls
from ctlyap.checker import Verification
from ctlyap.errors import ModelError
from ctlyap.language.scalars import CONSTANTS
from ctlyap.model.catalogue import Model
from ctlyap.model.setting import READER, prepare
from ctlyap.model.signals import Vector
from ctlyap.proof.certificate import CertificateError
from ctlyap.proof.fields import field, read_rational, read_texts
from ctlyap.proof.horizon.certificate import HorizonCertificate, free_numbers, to_json
from ctlyap.proof.horizon.verifier import Proof, verify_run


def check_horizon_json(data: dict[str, Any]) -> tuple[Verification, HorizonCertificate | None]:
    """Rebuild the run from the model's text, and verify the proof and every other field."""
    try:
        verdict, certificate = _verified(data)
    except ModelError as error:
        return Verification("refuted", str(error).partition("\n")[0]), None
    if certificate is None:
        return verdict, None
    derived = to_json(certificate)
    for key in (*derived, *data):
        if key != "multipliers" and data.get(key) != derived.get(key):
            return Verification("refuted", f"{key:.40} does not follow from the rest"), None
    try:
        _ = certificate.theorem
    except CertificateError as error:
        return Verification("refuted", str(error)), None
    return verdict, certificate


def _verified(data: dict[str, Any]) -> tuple[Verification, HorizonCertificate | None]:
    model, steps = field(data, "model", dict), field(data, "steps", int)
    if (reader := field(model, "reader", int)) != READER:
        raise CertificateError(f"the model was read by rules {reader}, which need a newer ctlyap")
    require_few_calls(steps)
    constants = read_texts(model, "constants")
    setting = prepare(
        Model(field(model, "equations", str)),
        mu=constants.get("mu"),
        L=constants.get("L"),
        classes=read_texts(data, "classes"),
        params=read_texts(model, "parameters"),
        measure=field(data, "measure", str),
        initial=field(data, "initial", str),
        at=field(data, "at", str),
        steps=steps,
        stored=True,
        used=CONSTANTS,
    )
    unrolled = horizon_of(setting)
    signals = {number: signal for signal, number in free_numbers(unrolled).items()}
    try:
        rows = [(Place(*place), weight) for *place, weight in field(data, "multipliers", list)]
        multipliers = {place: read_rational(weight) for place, weight in rows}
        null = [
            Vector({signals.get(number, -1): read_rational(c) for number, c in direction})
            for direction in field(data, "null", list)
        ]
    except TypeError, ValueError:
        raise CertificateError("a multiplier or a null direction is malformed") from None
    if len(multipliers) < len(rows):
        raise CertificateError("a multiplier is listed twice")
    proof = Proof(read_rational(data.get("constant")), multipliers, null)
    verdict = verify_run(unrolled.run, proof)
    if verdict.status != "proved":
        return verdict, None
    return verdict, HorizonCertificate.verified(setting, proof, unrolled)
