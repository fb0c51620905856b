"""The bounds from rest of a proof in k, as a certificate's data and back."""

from typing import Any

from flint import fmpq

from ctlyap.algebra.digits import number_text, rounded_up
from ctlyap.algebra.ring import rational
from ctlyap.builders.conditions import Place
from ctlyap.model.rest import Rest
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import CertificateError, FromRest, RestBound
from ctlyap.proof.fields import field, read_rational

_LONGEST_CONSTANT = 12


def stated_constant(from_rest: FromRest) -> fmpq:
    """The constant of the sentence. A long one is rounded up."""
    is_short = len(number_text(from_rest.constant)) <= _LONGEST_CONSTANT
    return from_rest.constant if is_short else rational(rounded_up(from_rest.constant))


def from_rest_data(setting: Setting, from_rest: FromRest) -> dict[str, Any]:
    """The key `from_rest`. Its `state` and `initial` are as in a bound after N steps."""
    rest = setting.rest
    assert rest is not None
    return {
        "constant": number_text(stated_constant(from_rest)),
        "state": {
            "vectors": list(rest.starts),
            "calls": [[call.function, call.name] for call in rest.calls],
            "dynamics": [list(map(str, row)) for row in rest.state],
            "points": [list(map(str, call.point)) for call in rest.calls],
        },
        "initial": _initial(rest, setting.initial or "distance"),
        "start": _bound(from_rest.start),
        "early": list(map(_bound, from_rest.early)),
        "sign": _bound(from_rest.sign),
    }


def _initial(rest: Rest, name: str) -> dict[str, Any]:
    values = [[site, str(c)] for site, c in enumerate(rest.weights) if c]
    if name == "distance":
        return {}
    if name == "value":
        return {"sites": [site for site, _ in values]}
    products = [
        [[0, i], [0, j], str(c if i == j else 2 * c)]
        for i, row in enumerate(rest.P)
        for j, c in enumerate(row[: i + 1])
        if c
    ]
    return {"text": rest.initial, "values": values, "products": products}


def _bound(bound: RestBound) -> dict[str, Any]:
    multipliers = [[*place, str(c)] for place, c in bound.multipliers.items()]
    return {"constant": str(bound.constant), "multipliers": multipliers}


def read_from_rest(data: dict[str, Any]) -> FromRest:
    """The numbers in that key. The rest of it follows from the model."""
    start, sign = (_read_bound(data.get(key)) for key in ("start", "sign"))
    early = tuple(map(_read_bound, field(data, "early", list)))
    return FromRest(read_rational(data.get("constant")), start, early, sign)


def _read_bound(data: object) -> RestBound:
    if not isinstance(data, dict):
        raise CertificateError("a bound from rest has a constant and multipliers")
    multipliers = {}
    for row in field(data, "multipliers", list):
        match row:
            case [str(rule), int() | None as first, int() | None as second, weight]:
                multipliers[Place(rule, first, second)] = read_rational(weight)
            case _:
                raise CertificateError("a multiplier is a rule, two indices and a weight")
    return RestBound(read_rational(data.get("constant")), multipliers)
