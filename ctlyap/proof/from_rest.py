"""The bounds from rest, as a certificate's data and back."""

from collections.abc import Callable, Iterable
from typing import Any

from flint import fmpq

from ctlyap.algebra.digits import number_text, rounded_up
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.ring import rational
from ctlyap.builders.conditions import Place
from ctlyap.checker.rest_words import OWN_KEYS
from ctlyap.model.embedding import embedding, is_same
from ctlyap.model.rest import Rest
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import CertificateError, FromRest, RestBound, RestConstant
from ctlyap.proof.fields import field, read_rational
from ctlyap.proof.measure import sites_of

_LONGEST_CONSTANT = 12
_LISTS = ("starts", "early", "between")


def stated_constant(from_rest: FromRest) -> fmpq:
    """The constant of the sentence. A long one is rounded up."""
    is_short = len(number_text(from_rest.constant)) <= _LONGEST_CONSTANT
    return from_rest.constant if is_short else rational(rounded_up(from_rest.constant))


def from_rest_data(setting: Setting, from_rest: FromRest) -> dict[str, Any]:
    """The key `from_rest`. Its `state` and `initial` are as in a bound after N steps."""
    return {
        "constant": number_text(stated_constant(from_rest)),
        **_start(setting),
        "start": _bound(from_rest.start),
        "early": list(map(_bound, from_rest.early)),
        "sign": _bound(from_rest.sign),
    }


def rest_bound_data(
    setting: Setting, bounds: RestConstant, system_data: Callable[[Setting], dict[str, Any]]
) -> dict[str, Any]:
    """The key `rest_bound`. `system_data` gives a setting's key `system`."""
    whole = setting.from_rest
    assert whole.rest is not None
    method = None
    if setting.system.discrete and not is_same(setting.system, whole.system):
        system = system_data(whole)
        method = {key: system[key] for key in OWN_KEYS} | {
            "values": [list(site) for site in sites_of(whole)],
            "embedding": _rows(embedding(setting.system, whole.system).states),
        }
    variables = None
    if not setting.system.discrete:
        variables = [[z.name, z.offset, ""] for z in setting.system.variables]
    return {
        "constant": number_text(bounds.constant),
        "method": method,
        "variables": variables,
        "begins": whole.rest.step,
        **_start(whole),
        "step": bounds.step,
        "least": str(bounds.least),
        **{key: list(map(_bound, getattr(bounds, key))) for key in _LISTS},
        "sign": _bound(bounds.sign),
    }


def _rows(matrix: Iterable[Matrix]) -> list[list[str]]:
    return [list(map(str, row)) for row in matrix]


def _start(setting: Setting) -> dict[str, Any]:
    rest = setting.rest
    assert rest is not None
    return {
        "state": {
            "vectors": list(rest.starts),
            "calls": [[call.function, call.name] for call in rest.calls],
            "dynamics": _rows(rest.state),
            "points": _rows(call.point for call in rest.calls),
        },
        "initial": _initial(rest, setting.initial or "distance"),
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


def read_rest_bound(data: dict[str, Any]) -> RestConstant:
    """The same for the key `rest_bound`."""
    starts, early, between = (tuple(map(_read_bound, field(data, key, list))) for key in _LISTS)
    return RestConstant(
        constant=read_rational(data.get("constant")),
        step=field(data, "step", int),
        starts=starts,
        early=early,
        between=between,
        sign=_read_bound(data.get("sign")),
        least=read_rational(data.get("least")),
    )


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
