"""Certificates as versioned JSON, with every number an exact rational in a string."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any, TypeVar

from flint import fmpq

from ctlyap.builders.build import build
from ctlyap.builders.conditions import FLOOR, Unknown, matrix_entry
from ctlyap.files import write_atomically
from ctlyap.model import numbers
from ctlyap.model.catalogue import Model
from ctlyap.model.errors import ModelError
from ctlyap.model.setting import prepare
from ctlyap.proof.certificate import Certificate, kind_of
from ctlyap.proof.text import bound_of, lyapunov_of
from ctlyap.proof.verifier import Verification, verify

FORMAT = "ctlyap-certificate"
VERSION = 1
MAX_BYTES = 50_000_000
_MAX_POINTS = 64

_Value = TypeVar("_Value")


class CertificateError(ValueError):
    """A file that is not a certificate at all: the message names the cause."""


class _Mismatch(Exception):
    """A well-formed certificate whose parts contradict each other."""


def to_json(certificate: Certificate) -> dict[str, Any]:
    """The certificate as plain data."""
    setting, V = certificate.setting, lyapunov_of(certificate)
    multipliers: dict[str, dict[str, str]] = {}
    for unknown, value in certificate.values.items():
        if unknown.group not in ("P", "weights", "floor"):
            multipliers.setdefault(unknown.group, {})[unknown.name] = str(value)
    return {
        "format": FORMAT,
        "version": VERSION,
        "model": {
            "equations": setting.equations,
            "parameters": {name: str(value) for name, value in setting.parameters.items()},
            "rounded": {name: str(value) for name, value in setting.rounded.items()},
        },
        "classes": {setting.function: str(setting.function_class)},
        "kind": kind_of(setting),
        "measure": setting.measure,
        "at": setting.at,
        "rate": str(certificate.rate),
        "bound": bound_of(certificate),
        "lyapunov": {
            "history": certificate.history,
            "psd": certificate.psd,
            "definitions": V.definitions,
            "weights": {name: str(weight) for name, weight in V.weights.items()},
            "vectors": list(V.vectors),
            "P": [[str(entry) for entry in row] for row in V.P],
            "floor": str(certificate.values[FLOOR]),
        },
        "multipliers": multipliers,
    }


def save_certificate(certificate: Certificate, path: str | os.PathLike[str]) -> None:
    """Write the certificate to a JSON file."""
    write_atomically(path, (json.dumps(to_json(certificate), indent=1) + "\n").encode())


def read_json(path: str | os.PathLike[str]) -> Any:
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


def check_json(data: Any) -> tuple[Verification, Certificate | None]:
    """Rebuild a certificate from its data and verify it, and everything else that it states."""
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise CertificateError("this is not a ctlyap certificate")
    if data.get("version") != VERSION:
        raise CertificateError(f"certificate version {data.get('version')!r} needs a newer ctlyap")
    try:
        certificate = _from_json(data)
    except (ModelError, _Mismatch) as error:
        return Verification("refuted", str(error).partition("\n")[0]), None
    verification = verify(certificate)
    if verification.status == "proved" and (field := _difference(data, to_json(certificate))):
        return Verification("refuted", f"{field} does not follow from the rest"), None
    return verification, certificate


def _difference(stated: Any, derived: Any, path: str = "") -> str:
    """The first field in which the file differs from what its own numbers imply."""
    if isinstance(stated, dict) and isinstance(derived, dict):
        keys = [*derived, *(key for key in stated if key not in derived)]
        found = (_difference(stated.get(k), derived.get(k), f"{path}.{k}") for k in keys)
        return next(filter(None, found), "")
    if isinstance(stated, list) and isinstance(derived, list) and len(stated) == len(derived):
        found = (_difference(a, b, path) for a, b in zip(stated, derived, strict=True))
        return next(filter(None, found), "")
    try:
        same = stated == derived or _rational(stated) == _rational(derived)
    except CertificateError:
        same = False
    return "" if same else path[1:]


def _field(data: dict[str, Any], key: str, kind: type[_Value]) -> _Value:
    value = data.get(key)
    if type(value) is not kind:
        raise CertificateError(f"the certificate's {key!r} is missing or not a {kind.__name__}")
    return value


def _rational(text: Any) -> fmpq:
    if isinstance(text, str) and len(text) < numbers.MAX_BITS:
        if re.fullmatch(r"-?[0-9]+(/0*[1-9][0-9]*)?", text):
            return fmpq(text)
        if re.fullmatch(r"-?[0-9]{0,400}\.?[0-9]{1,400}([eE][+-]?[0-9]{1,2})?", text):
            return numbers.from_decimal(text)
    raise CertificateError(f"{text!r:.40} is not a rational number in a string")


def _from_json(data: dict[str, Any]) -> Certificate:
    model, lyapunov = _field(data, "model", dict), _field(data, "lyapunov", dict)
    classes = _field(data, "classes", dict)
    setting = prepare(
        Model(_field(model, "equations", str)),
        classes={name: _field(classes, name, str) for name in classes},
        params={name: _rational(v) for name, v in _field(model, "parameters", dict).items()},
        measure=_field(data, "measure", str),
        at=_field(data, "at", str),
    )
    history, psd = _field(lyapunov, "history", int), _field(lyapunov, "psd", bool)
    most = _MAX_POINTS // max(1, len(setting.system.outputs)) - 2
    if not 0 <= history <= most * setting.system.discrete:
        raise _Mismatch(f"a history of {history} steps does not fit the model")
    template = build(setting, history, psd).template
    names, rows = template.vectors, _field(lyapunov, "P", list)
    if [len(row) if isinstance(row, list) else None for row in rows] != [len(names)] * len(names):
        raise _Mismatch("the size of P does not fit the model")
    groups = {
        **_field(data, "multipliers", dict),
        "weights": _field(lyapunov, "weights", dict),
        "floor": {FLOOR.name: _field(lyapunov, "floor", str)},
        "P": {
            matrix_entry(names[i], names[j]).name: rows[i][j]
            for j in range(len(names))
            for i in range(j + 1)
        },
    }

    def value(unknown: Unknown) -> fmpq:
        group = groups.get(unknown.group)
        if not isinstance(group, dict) or unknown.name not in group:
            raise _Mismatch(f"the model needs {unknown.group}: {unknown.name}, which is missing")
        return _rational(group[unknown.name])

    values = {unknown: value(unknown) for unknown in template.unknowns}
    return Certificate(setting, _rational(data.get("rate")), history, psd, values)


def check(source: Certificate | dict[str, Any] | str | os.PathLike[str]) -> Verification:
    """Verify a certificate, its JSON data or its file, without any engine."""
    if isinstance(source, Certificate):
        source = to_json(source)
    return check_json(source if isinstance(source, dict) else read_json(source))[0]
