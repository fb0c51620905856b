"""Certificates as versioned JSON, with every number or formula exact, in a string."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

from flint import fmpq

from ctlyap.builders.build import build, coefficients
from ctlyap.builders.conditions import FLOOR, Unknown, matrix_entry
from ctlyap.builders.shape import Goal
from ctlyap.files import write_atomically
from ctlyap.model import numbers
from ctlyap.model.catalogue import Model
from ctlyap.model.errors import ModelError
from ctlyap.model.matrices import exact_text
from ctlyap.model.periodic import Periodic
from ctlyap.model.setting import Measure, prepare
from ctlyap.proof.certificate import Certificate, Timing
from ctlyap.proof.text import bound_of, measure_text
from ctlyap.proof.verifier import Verification, verify

FORMAT = "ctlyap-certificate"
VERSION = 1
MAX_BYTES = 50_000_000

_FORMULAS = (".lyapunov", ".multipliers", ".rate", ".model.constants")
_VECTOR = rf"\b(?!(?:{'|'.join(numbers.FUNCTIONS)})\()\w+\([\w', ]*\)|\w+'+"

_Value = TypeVar("_Value")


class CertificateError(ValueError):
    """A file that is not a certificate at all: the message names the cause."""


class _Mismatch(Exception):
    """A well-formed certificate whose parts contradict each other."""


def to_json(certificate: Certificate) -> dict[str, Any]:
    """The certificate as plain data."""
    setting, timing = certificate.setting, certificate.timing
    names, (kind, rate) = certificate.inequalities.template.vectors, certificate.claim
    groups: dict[str, dict[str, str]] = {"weights": {}, "P": {}}
    for unknown, value in certificate.values.items():
        groups.setdefault(unknown.group, {})[unknown.name] = exact_text(value)
    P = groups.pop("P")
    data: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "model": {
            "equations": setting.equations,
            "parameters": {name: str(value) for name, value in setting.parameters.items()},
            "constants": {
                n: "inf" if v is None else exact_text(v) for n, v in setting.constants.items()
            },
            "rounded": {name: str(value) for name, value in setting.rounded.items()},
            "exact": setting.exact,
        },
        "classes": {name: str(component) for name, component in setting.components.items()},
        "kind": kind,
        "measure": setting.measure,
        "at": setting.at,
        "rate": None if rate is None else exact_text(rate),
        "bound": None,
        "lyapunov": {
            "given": setting.given and setting.given.text,
            "values": setting.values and list(setting.values),
            "goal": certificate.goal,
            "decay": exact_text(certificate.decay),
            "time": timing
            and {k: None if v is None else exact_text(v) for k, v in timing._asdict().items()},
            "history": certificate.history,
            "psd": certificate.psd,
            "definitions": dict(setting.system.definitions),
            "weights": groups.pop("weights"),
            "vectors": list(names),
            "P": [
                [
                    P[matrix_entry(names[min(i, j)], names[max(i, j)]).name]
                    for j in range(len(names))
                ]
                for i in range(len(names))
            ],
            "floor": groups.pop("floor")[FLOOR.name],
        },
        "multipliers": groups,
    }
    return data | {"bound": _bound(certificate, data["lyapunov"])}


def _bound(certificate: Certificate, stated: dict[str, Any]) -> str:
    """The bound. Formulas stay as `stated`, since sympy's way of tidying them may change."""
    if certificate.timing is None:
        return bound_of(certificate)
    if not certificate.values[FLOOR]:
        return "V >= 0"
    system, measure = certificate.setting.system, measure_text(certificate)
    if system.discrete:
        first, period = certificate.history + system.transient, 1 + len(system.later)
        factor = f"({stated['decay']})^(2*(k - {first}))/({stated['floor']})"
        return f"{measure} <= V[{first}]*{factor} for k = {first}, {first + period}, ..."
    from ctlyap.proof.noise import first_time, injection

    start, end = first_time(certificate), certificate.timing.end
    level = f"V({start})"
    if system.noise is not None:
        injection(certificate)  # It refuses a bound that would need a finite L.
        measure, level = f"E[{measure}]", f"({level} + sigma^2*integral(Ito term))"
    when = f"for t >= {start}" + f" until t = {end}" * bool(end)
    return f"{measure} <= {level}/(({stated['time']['scale']})*({stated['floor']})) {when}"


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
        verification = verify(certificate)
        if verification.status == "proved":
            derived = to_json(certificate) | {"bound": _bound(certificate, data["lyapunov"])}
            # The setting was read from these, so they hold however its formulas print.
            derived["classes"] |= data["classes"]
            if field := _difference(data, derived, "", certificate):
                raise _Mismatch(f"{field} does not follow from the rest")
    except (ModelError, _Mismatch) as error:
        return Verification("refuted", str(error).partition("\n")[0]), None
    return verification, certificate


def _difference(stated: Any, derived: Any, path: str, certificate: Certificate) -> str:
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
        if certificate.timing is None or not path.startswith(_FORMULAS):
            return path[1:] * bool(_rational(stated) - _rational(derived))
        from ctlyap.model.field import simplified

        if "definitions" in path and isinstance(stated, str) and isinstance(derived, str):
            stated, derived = (re.sub(_VECTOR, _as_symbol, text) for text in (stated, derived))
        return path[1:] * bool(simplified(_exact(stated, True) - _exact(derived, True)))
    except (CertificateError, ModelError):
        return path[1:]


def _as_symbol(vector: re.Match[str]) -> str:
    return f"v{vector[0].encode().hex()}".translate(str.maketrans("0123456789", "ghijklmnop"))


def _exact(text: Any, formulas: bool) -> Any:
    """A rational; or with `formulas`, any formula."""
    if not formulas or not isinstance(text, str):
        return _rational(text)
    from ctlyap.model.formulas import FormulaScope

    value = FormulaScope({}, {}, exact=True).of_text(text)
    if isinstance(value, Periodic):
        raise CertificateError(f"{text!r:.40} cycles, which only the model's coefficients may")
    return value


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


def _time(text: Any) -> fmpq:
    return numbers.within_limits(_rational(text), "a time")


def _optional(data: dict[str, Any], key: str, kind: type[_Value]) -> _Value | None:
    return None if data.get(key) is None else _field(data, key, kind)


def _texts(data: dict[str, Any], key: str) -> dict[str, Any]:
    """An object of strings, with the rationals among them read."""
    texts = {name: _field(data[key], name, str) for name in _field(data, key, dict)}
    return {n: _rational(t) if re.fullmatch(r"-?[0-9/]+", t) else t for n, t in texts.items()}


def _from_json(data: dict[str, Any]) -> Certificate:
    model, lyapunov = _field(data, "model", dict), _field(data, "lyapunov", dict)
    constants, measure = _texts(model, "constants"), _field(data, "measure", str)
    if any(isinstance(c, str) and c not in ("mu", "inf") for c in constants.values()):
        constants = {}  # Formulas can only have come from a class, which gives them again.
    setting = prepare(
        Model(_field(model, "equations", str)),
        mu=constants.get("mu"),
        L=constants.get("L"),
        classes=_texts(data, "classes"),
        params=_texts(model, "parameters"),
        measure=cast(Measure, measure),
        at=_field(data, "at", str),
        values=list(map(str, _optional(lyapunov, "values", list) or ())),
        lyapunov=_optional(lyapunov, "given", str),
        exact=_field(model, "exact", bool),
    )
    history, psd = _field(lyapunov, "history", int), _field(lyapunov, "psd", bool)
    goal, time = cast(Goal, _field(lyapunov, "goal", str)), _optional(lyapunov, "time", dict)
    if goal not in get_args(Goal) or (goal != "contraction" and not setting.system.discrete):
        raise _Mismatch(f"the goal {goal!r:.40} does not fit the model")
    timing = None
    if time is not None:
        end = None if time.get("end") is None else _time(time["end"])
        timing = Timing(_exact(time.get("scale"), True), _time(time.get("start")), end)
    template = build(setting, history, psd, goal).template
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

    def value(unknown: Unknown) -> Any:
        group = groups.get(unknown.group)
        if not isinstance(group, dict) or unknown.name not in group:
            raise _Mismatch(f"the model needs {unknown.group}: {unknown.name}, which is missing")
        return _exact(group[unknown.name], bool(timing))

    values = {unknown: value(unknown) for unknown in template.unknowns}
    if setting.given and any(
        values[u] - v for u, v in coefficients(setting.given, template).items()
    ):
        raise _Mismatch("P and the weights are not those of the given function")
    decay = _exact(lyapunov.get("decay"), bool(timing))
    return Certificate(setting, decay, history, psd, values, goal, timing)


def load_certificate(path: str | os.PathLike[str]) -> Certificate:
    """The certificate in a file, which must verify."""
    verification, certificate = check_json(read_json(path))
    if certificate is None or verification.status != "proved":
        raise CertificateError(f"{path} is refuted: {verification.reason}")
    return certificate


def check(source: Certificate | dict[str, Any] | str | os.PathLike[str]) -> Verification:
    """Verify a certificate, its JSON data or its file, without any engine."""
    if isinstance(source, Certificate):
        source = to_json(source)
    return check_json(source if isinstance(source, dict) else read_json(source))[0]
