"""Certificate files: writing the latest version, and reading and checking any."""

import json
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, get_args

from flint import fmpq

from ctlyap.algebra import numbers
from ctlyap.algebra.calculus import derivative, value_at
from ctlyap.algebra.ring import Scalar, holds
from ctlyap.algebra.semidefinite import Squares, add_up_to
from ctlyap.builders.build import build, coefficients
from ctlyap.builders.conditions import FLOOR, Place, Template, Unknown, matrix_entry
from ctlyap.builders.second_stage import SECOND
from ctlyap.builders.shape import Goal
from ctlyap.checker import (
    EXTENDED_VERSION,
    FORMAT,
    HORIZON_VERSION,
    LATEST_VERSION,
    VERSION,
    WITNESS_VERSION,
    Verification,
)
from ctlyap.errors import ModelError
from ctlyap.files import write_atomically
from ctlyap.language.scalars import CONSTANTS
from ctlyap.model.catalogue import Model
from ctlyap.model.setting import READER, Setting, prepare
from ctlyap.proof import version1
from ctlyap.proof.certificate import Box, Certificate, CertificateError, Stepwise, Timing, Witness
from ctlyap.proof.fields import (
    field,
    optional,
    read_boxes,
    read_formula,
    read_rational,
    read_spans,
    read_texts,
    read_time,
)
from ctlyap.proof.from_rest import read_from_rest, read_rest_bound
from ctlyap.proof.theorem import checkers_objection, estimate_of, theorem_of, to_json
from ctlyap.proof.verifier import verify

if TYPE_CHECKING:
    from ctlyap.proof.horizon.certificate import HorizonCertificate

MAX_BYTES = 50_000_000
_LATEST_STEP = 10**6

_FORMULAS = (
    ".lyapunov",
    ".multipliers",
    ".rate",
    ".model.constants",
    ".claim",
    ".witness",
    ".system.phases",
    ".system.noise",
    ".system.rest",
    ".second_stage",
    ".ranges",
)
_VECTOR = rf"\b(?!(?:{'|'.join(numbers.FUNCTIONS)})\()\w+\([\w', ]*\)|\w+'+"


class _Mismatch(Exception):
    """A well-formed certificate whose parts contradict each other."""


def save_certificate(
    certificate: Certificate | HorizonCertificate, path: str | os.PathLike[str]
) -> None:
    """Write the certificate to a JSON file, if both the verifier and the checker accept it."""
    if not isinstance(certificate, Certificate):
        theorem = certificate.theorem
    elif (verdict := verify(certificate)).status != "proved":
        raise CertificateError(f"this certificate proves nothing: {verdict.reason}")
    else:
        theorem = theorem_of(certificate)
    write_atomically(path, (json.dumps(theorem, indent=1) + "\n").encode())


def read_json(path: str | os.PathLike[str]) -> object:
    """The data in a certificate file."""
    with Path(path).open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise CertificateError(f"{path} is larger than {MAX_BYTES} bytes")
    try:
        return json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise CertificateError(f"{path} is not valid JSON: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError("an object has the same key twice")
    return result


def check_json(data: object) -> tuple[Verification, Certificate | HorizonCertificate | None]:
    """Rebuild a certificate from its model and verify it, and everything else that it states."""
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise CertificateError("this is not a ctlyap certificate")
    if data.get("version") == HORIZON_VERSION:
        from ctlyap.proof.horizon.storage import check_horizon_json

        return check_horizon_json(data)
    if type(data.get("version")) is not int or not 1 <= data["version"] <= LATEST_VERSION:
        raise CertificateError(f"certificate version {data.get('version')!r} needs a newer ctlyap")
    try:
        certificate = _from_json(data)
        verification = verify(certificate)
        if verification.status == "proved":
            _require_consistency(data, certificate)
    except (ModelError, _Mismatch) as error:
        return Verification("refuted", str(error).partition("\n")[0]), None
    return verification, certificate


def _require_consistency(data: dict[str, Any], certificate: Certificate) -> None:
    """Each field must follow from the model and the numbers, and the checker must agree."""
    if "squares" in data:
        setting = certificate.setting
        read = partial(read_formula, sequences=setting.sequences, ranges=setting.ranges)
        if not add_up_to(_squares(data["squares"], read), estimate_of(certificate).V.P):
            raise _Mismatch("the squares do not add up to V")
    latest = to_json(certificate, stored=data)
    if data["version"] >= VERSION:
        # The checker ties these two to the stated data, however the formulas in it are spelled.
        derived, latest = latest | {key: data.get(key) for key in ("bound", "checksum")}, data
    else:
        derived = version1.expected(certificate, data)
    # The setting was read from these, so they hold however its formulas print.
    derived["classes"] |= data["classes"]
    weaker = {"kind": "formula", "rate": None}  # This claims no more than the bound itself.
    if certificate.timing and certificate.rate and all(data.get(k) == v for k, v in weaker.items()):
        derived |= weaker
    if path := _difference(data, derived, "", certificate):
        raise _Mismatch(f"{path} does not follow from the rest")
    if objection := checkers_objection(latest):
        raise _Mismatch(objection)


def _difference(stated: object, derived: object, path: str, certificate: Certificate) -> str:
    """The first field in which the file differs from what its own numbers imply."""
    if isinstance(stated, dict) and isinstance(derived, dict):
        keys = [*derived, *(key for key in stated if key not in derived)]
        found = (
            _difference(stated.get(k), derived.get(k), f"{path}.{k}", certificate) for k in keys
        )
        return next(filter(None, found), "")
    if isinstance(stated, list) and isinstance(derived, list) and len(stated) == len(derived):
        found = (_difference(a, b, path, certificate) for a, b in zip(stated, derived, strict=True))
        return next(filter(None, found), "")
    if stated == derived and type(stated) is type(derived):
        return ""
    try:
        defined = path.startswith((".lyapunov.definitions", ".claim.where"))
        in_formulas = certificate.timing or certificate.stepwise or certificate.setting.ranges
        is_formula = in_formulas and path.startswith(_FORMULAS) and not path.endswith(".text")
        if not (defined or is_formula):
            return "" if read_rational(stated) == read_rational(derived) else path[1:]

        if defined and isinstance(stated, str) and isinstance(derived, str):
            stated, derived = (re.sub(_VECTOR, _as_symbol, text) for text in (stated, derived))
        setting = certificate.setting
        sequences = None if defined else setting.sequences
        read = partial(read_formula, sequences=sequences, ranges=setting.ranges)
        return "" if _vanishes(read(stated) - read(derived), certificate) else path[1:]
    except CertificateError, ModelError:
        return path[1:]


def _vanishes(difference: Scalar, certificate: Certificate) -> bool:
    """Whether two formulas agree, though only one may have an integral in closed form."""
    if not holds("integral", difference):
        return not difference
    first = estimate_of(certificate).first
    return not derivative(difference) and value_at(difference, first) == 0


def _as_symbol(vector: re.Match[str]) -> str:
    return f"v{vector[0].encode().hex()}".translate(str.maketrans("0123456789", "ghijklmnop"))


def _setting(data: dict[str, Any]) -> Setting:
    model, lyapunov = field(data, "model", dict), field(data, "lyapunov", dict)
    constants, measure = read_texts(model, "constants"), field(data, "measure", str)
    spans = read_spans(data)
    if not spans and any(isinstance(c, str) and c not in ("mu", "inf") for c in constants.values()):
        constants = {}  # Formulas can only have come from a class, which gives them again.
    reader = 1 if data["version"] == 1 else field(model, "reader", int)
    if not 1 <= reader <= READER:
        raise CertificateError(f"the model was read by rules {reader}, which need a newer ctlyap")
    return prepare(
        Model(field(model, "equations", str)),
        mu=constants.get("mu"),
        L=constants.get("L"),
        classes=read_texts(data, "classes"),
        params=read_texts(model, "parameters"),
        ranges=spans,
        over_range=bool(spans),
        measure=measure,
        at=field(data, "at", str),
        values=list(map(str, optional(lyapunov, "values", list) or ())),
        lyapunov=optional(lyapunov, "given", str),
        latest=optional(lyapunov, "given_from", int),
        initial=optional(data, "initial", str),
        in_steps=_steps(data) is not None,
        exact=field(model, "exact", bool),
        reader=reader,
        stored=True,
        used=CONSTANTS,
    )


def _steps(data: dict[str, Any]) -> dict[str, Any] | None:
    if data["version"] < EXTENDED_VERSION:
        return None
    return optional(field(data, "claim", dict), "steps", dict)


def _stepwise(data: dict[str, Any]) -> Stepwise | None:
    if (steps := _steps(data)) is None:
        return None
    first = read_rational(data["claim"].get("first"))
    if first.q != 1 or abs(first) > _LATEST_STEP:
        raise _Mismatch("the first step is no whole number, or lies too far on")
    growth, power, least = (read_rational(steps.get(key)) for key in ("growth", "power", "least"))
    from_rest = optional(data, "from_rest", dict)
    return Stepwise(
        int(first), growth, power, least, None if from_rest is None else read_from_rest(from_rest)
    )


def _multipliers(data: dict[str, Any], template: Template) -> dict[str, Any]:
    """Each condition's multipliers by name. Version 2 lists by index those that are not 0."""
    stated = field(data, "multipliers", dict)
    if data["version"] == 1:
        return stated
    named = {}
    for condition in (c for c in template.conditions if c.name != "psd"):
        if condition.name not in stated:
            raise _Mismatch(f"the {condition.name} condition has no multipliers")
        rows = field(stated, condition.name, list)
        if not all(isinstance(row, list) and len(row) == len(Place._fields) + 1 for row in rows):
            raise CertificateError("a multiplier is a rule, two indices and a weight")
        weights = {str(row[:-1]): row[-1] for row in rows}
        places = condition.places.items()
        named[condition.name] = {u.name: weights.get(str(list(place)), "0") for u, place in places}
    return named


def _coefficients(function: dict[str, Any], template: Template) -> dict[str, dict[str, Any]]:
    """The weights and the entries of P, by their group and name."""
    names, rows = template.vectors, field(function, "P", list)
    if [len(row) if isinstance(row, list) else None for row in rows] != [len(names)] * len(names):
        raise _Mismatch("the size of P does not fit the model")
    P = {
        matrix_entry(names[i], names[j]).name: rows[i][j]
        for j in range(len(names))
        for i in range(j + 1)
    }
    return {"weights": field(function, "weights", dict), "P": P}


def _from_json(data: dict[str, Any]) -> Certificate:
    setting, lyapunov = _setting(data), data["lyapunov"]
    history, psd = field(lyapunov, "history", int), field(lyapunov, "psd", bool)
    goal, time = cast(Goal, field(lyapunov, "goal", str)), optional(lyapunov, "time", dict)
    if goal not in get_args(Goal.__value__) or (
        goal != "contraction" and not setting.system.discrete
    ):
        raise _Mismatch(f"the goal {goal!r:.40} does not fit the model")
    timing = None
    if time is not None:
        end = None if time.get("end") is None else read_time(time["end"])
        timing = Timing(read_formula(time.get("scale")), read_time(time.get("start")), end)
    stepwise = _stepwise(data)

    def read(text: object) -> Scalar:
        if timing or stepwise or setting.ranges:
            return read_formula(text, setting.sequences, setting.ranges)
        return read_rational(text)

    second = optional(data, "second_stage", dict)
    second_rate = None if second is None else read(second.get("decay"))
    template = build(setting, history, psd, goal, second_rate).template

    def values_in(function: dict[str, Any], holder: dict[str, Any]) -> dict[Unknown, Scalar]:
        """From V's `weights` and `P`, and from the data that holds the multipliers."""
        groups = {
            **_multipliers(holder, template),
            **_coefficients(function, template),
            "floor": {FLOOR.name: field(lyapunov, "floor", str)},
        }
        if second is not None:
            groups |= {SECOND + name: own for name, own in _coefficients(second, template).items()}
        return {unknown: read(_entry(groups, unknown)) for unknown in template.unknowns}

    values = values_in(lyapunov, data)
    boxes = tuple(
        Box(ends, {u: _number(value) for u, value in values_in(box, data | box).items()})
        for ends, box in read_boxes(data)
    )
    if setting.given and any(
        values[u] - v for u, v in coefficients(setting.given, template).items()
    ):
        raise _Mismatch("P and the weights are not those of the given function")
    witness = None
    has_witness = data["version"] >= EXTENDED_VERSION and data.get("witness") is not None
    if timing and (has_witness or data["version"] == WITNESS_VERSION):
        witness = _witness(field(data, "witness", dict), template, values)
    decay = read(lyapunov.get("decay"))
    rest_bound = optional(data, "rest_bound", dict)
    return Certificate(
        setting,
        decay,
        history,
        psd,
        values,
        goal,
        timing,
        witness,
        stepwise,
        second_rate=second_rate,
        rest_bound=None if rest_bound is None else read_rest_bound(rest_bound),
        boxes=boxes,
    )


def _entry(groups: Mapping[str, object], unknown: Unknown) -> object:
    group = groups.get(unknown.group)
    if not isinstance(group, dict) or unknown.name not in group:
        raise _Mismatch(f"the model needs {unknown.group}: {unknown.name}, which is missing")
    return group[unknown.name]


def _number(value: Scalar) -> fmpq:
    if not isinstance(value, fmpq):
        raise _Mismatch("on a box, V and the multipliers must be numbers")
    return value


def _witness(data: dict[str, Any], template: Template, values: Mapping[Unknown, Scalar]) -> Witness:
    witness: dict[str | Unknown, Squares] = {}
    for condition in template.conditions:
        own = field(data, condition.name, dict)
        listed = [unknown for unknown in condition.places if values[unknown]]
        stated = field(own, "multipliers", list)
        if len(stated) != len(listed):
            raise _Mismatch(f"the witness does not fit the multipliers of {condition.name}")
        witness[condition.name] = _squares(own.get("matrix"))
        witness.update(zip(listed, map(_squares, stated), strict=True))
    return witness


def _squares(data: object, read: Callable[[str], Scalar] = read_formula) -> Squares:
    match data:
        case list() if all(isinstance(s, list) and [*map(type, s)] == [str, list] for s in data):
            return [(read(weight), list(map(read, vector))) for weight, vector in data]
    raise CertificateError("squares are a list, in which each has a weight and a vector")


def load_certificate(path: str | os.PathLike[str]) -> Certificate | HorizonCertificate:
    """The certificate in a file, which must verify."""
    verification, certificate = check_json(read_json(path))
    if certificate is None or verification.status != "proved":
        raise CertificateError(f"{path} is refuted: {verification.reason}")
    return certificate
