"""A certificate as plain data that holds the whole theorem. It is also the file."""

import json
from dataclasses import replace
from functools import lru_cache
from typing import Any

from flint import fmpq

from ctlyap import checker
from ctlyap.algebra.digits import abridged, number_text, rounded_up
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import TIME, Scalar, symbols_in
from ctlyap.algebra.semidefinite import Squares
from ctlyap.builders.conditions import FLOOR
from ctlyap.checker import statement
from ctlyap.language.tree import Node
from ctlyap.model.equilibrium import rest_point
from ctlyap.model.setting import Setting
from ctlyap.model.system import Label, fresh_names
from ctlyap.proof.certificate import Box, Certificate, CertificateError, Witness
from ctlyap.proof.claim_in_steps import estimate_in_steps, sequence_data, steps_data
from ctlyap.proof.estimate import Estimate, function_of, spelled
from ctlyap.proof.from_rest import from_rest_data, rest_bound_data
from ctlyap.proof.measure import quantity_data, sites_of
from ctlyap.proof.second_stage import second_stage_data

type Theorem = dict[str, Any]
"""JSON data, with every number or formula exact, in a string. docs/formats.md lists the keys."""


def estimate_of(certificate: Certificate) -> Estimate:
    """What follows for the measure if the certificate verifies."""
    system, floor = certificate.setting.system, certificate.values[FLOOR]
    if certificate.timing and not system.discrete:
        from ctlyap.proof.in_time import estimate_in_time

        return estimate_in_time(certificate, certificate.timing)
    V = function_of(certificate.inequalities.template, certificate.values, system.definitions)
    if certificate.stepwise:
        return estimate_in_steps(certificate, certificate.stepwise, V)
    first = fmpq(certificate.history + system.transient)
    return Estimate(V, certificate.decay, first, rounded_up(1 / floor) if floor else None)


def theorem_of(certificate: Certificate) -> Theorem:
    """The data of a verified certificate, once the independent checker has had its say."""
    theorem = to_json(certificate)
    if objection := checkers_objection(theorem):
        raise CertificateError(f"the independent checker does not accept this proof: {objection}")
    return theorem


def checkers_objection(theorem: Theorem) -> str:
    """What the checker has against it, if anything. Only a proof in formulas may be beyond it."""
    if not is_in_formulas(theorem):
        return checker.check(theorem).reason
    verdict = checked_formulas(json.dumps(theorem))
    return "" if verdict.status == "undecided" else verdict.reason


def is_in_formulas(theorem: Theorem) -> bool:
    """Whether its coefficients may be more than rationals."""
    varies = theorem["lyapunov"]["time"] is not None or theorem["claim"].get("steps") is not None
    return varies or "ranges" in theorem


@lru_cache(maxsize=8)
def checked_formulas(text: str) -> checker.Verification:
    """The checker's verdict on a proof in formulas, kept because the report asks for it again."""
    return checker.check(json.loads(text))


def to_json(certificate: Certificate, stored: Theorem | None = None) -> Theorem:
    """The data of a certificate, which nothing here checks.

    V has many forms in squares. It keeps the one of the file that it was `stored` in, or none.
    """
    setting, estimate = certificate.setting, estimate_of(certificate)
    theorem: Theorem = shared_fields(certificate) | {
        "claim": _claim(certificate, estimate),
        "system": _system(setting),
        "multipliers": _multipliers(certificate),
    }
    theorem["model"] |= {
        "reader": setting.reader,
        "echo": echo_of(setting),
        "ambiguous": setting.echo.ambiguous,
    }
    theorem["lyapunov"]["given_from"] = setting.given and setting.given.start
    if certificate.witness is not None:
        theorem["witness"] = _witness(certificate, certificate.witness)
    optional = _optional_keys(certificate)
    squares = stored.get("squares") if stored else estimate.V.squares
    if squares:
        optional["squares"] = json.loads(json.dumps(squares))
    if optional or setting.form or setting.initial or "maps" in theorem["system"]:
        _extend(theorem, certificate)
    theorem |= optional
    theorem["version"] = checker.version_of(theorem)
    return theorem | {"bound": statement.bound(theorem), "checksum": checker.checksum(theorem)}


def _multipliers(certificate: Certificate) -> dict[str, list[list[object]]]:
    """For each condition, those that are not 0, by their places."""
    return {
        condition.name: [
            [*place, str(certificate.values[unknown])]
            for unknown, place in condition.places.items()
            if certificate.values.get(unknown)
        ]
        for condition in certificate.inequalities.template.conditions
        if condition.name != "psd"
    }


def _box(certificate: Certificate, box: Box) -> dict[str, Any]:
    own = replace(certificate, values=box.values)
    function = shared_fields(own)["lyapunov"]
    return {
        "ends": [list(map(number_text, ends)) for ends in box.ends],
        "weights": function["weights"],
        "P": function["P"],
        "multipliers": _multipliers(own),
    }


def _optional_keys(certificate: Certificate) -> dict[str, Any]:
    """Those of `checker.OPTIONAL_KEYS` that this proof needs."""
    keys: dict[str, Any] = {}
    if ranges := certificate.setting.ranges:
        keys["ranges"] = [own.texts() for own in ranges]
    if certificate.boxes:
        keys["boxes"] = [_box(certificate, box) for box in certificate.boxes]
    if certificate.second_rate is not None:
        keys["second_stage"] = second_stage_data(certificate)
    if certificate.rest_bound is not None:
        keys["rest_bound"] = rest_bound_data(certificate.setting, certificate.rest_bound, _system)
    return keys


def _extend(theorem: Theorem, certificate: Certificate) -> None:
    """Add the keys that version 4 has."""
    setting, stepwise = certificate.setting, certificate.stepwise
    theorem["claim"]["quantity"] = setting.form and quantity_data(setting, setting.form)
    theorem["claim"]["steps"] = stepwise and steps_data(certificate, stepwise)
    if stepwise and (sequence := sequence_data(certificate)):
        theorem["system"]["sequence"] = sequence
    theorem["initial"] = setting.initial
    from_rest = stepwise and stepwise.from_rest
    theorem["from_rest"] = from_rest and from_rest_data(setting, from_rest)


def iterate_of(certificate: Certificate) -> str | None:
    """Whether a method's sublinear bound is about the `last` iterate or the `best`."""
    if certificate.goal != "contraction":
        return certificate.goal
    return "last" if certificate.stepwise and certificate.stepwise.power else None


def _witness(certificate: Certificate, witness: Witness) -> dict[str, dict[str, object]]:
    """For each condition, the squares of its matrix and of each multiplier that is listed."""

    def spelled_squares(squares: Squares) -> list[list[str | list[str]]]:
        return [[str(weight), list(map(str, vector))] for weight, vector in squares]

    return {
        condition.name: {
            "matrix": spelled_squares(witness[condition.name]),
            "multipliers": [
                spelled_squares(witness[unknown])
                for unknown in condition.places
                if certificate.values.get(unknown)
            ],
        }
        for condition in certificate.inequalities.template.conditions
    }


def shared_fields(certificate: Certificate) -> dict[str, Any]:
    """The fields that versions 1 and 2 have in common, with `version` and `bound` left open."""
    setting, timing, (kind, rate) = certificate.setting, certificate.timing, certificate.claim
    V = function_of(certificate.inequalities.template, certificate.values, {})
    return {
        "format": checker.FORMAT,
        "version": None,
        "model": {
            "equations": setting.equations,
            "parameters": {name: str(value) for name, value in setting.parameters.items()},
            "constants": {name: _text(v) or "inf" for name, v in setting.constants.items()},
            "rounded": {name: str(value) for name, value in setting.rounded.items()},
            "exact": setting.exact,
        },
        "classes": {name: str(component) for name, component in setting.components.items()},
        "kind": kind,
        "measure": setting.measure,
        "at": setting.at,
        "rate": _text(rate),
        "bound": None,
        "lyapunov": {
            "given": setting.given and setting.given.text,
            "values": setting.values and list(setting.values),
            "goal": certificate.goal,
            "decay": str(certificate.decay),
            "time": timing and {key: _text(value) for key, value in timing._asdict().items()},
            "history": certificate.history,
            "psd": certificate.psd,
            "weights": {name: str(weight) for name, weight in V.weights.items()},
            "vectors": list(V.vectors),
            "P": [list(map(str, row)) for row in V.P],
            "floor": str(certificate.values[FLOOR]),
        },
    }


def _text(value: Scalar | None) -> str | None:
    return None if value is None else str(value)


def echoed_parameters(setting: Setting) -> list[tuple[str, fmpq | Node]]:
    """Each parameter of the equations, with its number or its formula."""
    values = sorted(setting.echo.parameters.items())
    trees = [*setting.echo.equations, *(v for _, v in values if not isinstance(v, fmpq))]
    uses_mu = any(node.text == "mu" for tree in trees for node in tree.walk())
    if uses_mu and not setting.constants["mu"]:  # The class line then says only "convex".
        values.append(("mu", ZERO))
    return values


def echo_of(setting: Setting) -> dict[str, list[str]]:
    """The model as it was understood, with explicit products and brackets."""
    values = echoed_parameters(setting)
    return {
        "equations": list(map(str, setting.echo.equations)),
        "parameters": [f"{n} = {abridged(v) if isinstance(v, fmpq) else v}" for n, v in values],
    }


def _system(setting: Setting) -> dict[str, Any]:
    system, components = setting.system, setting.components.values()

    def rows(matrix: Matrix | None) -> list[list[str]]:
        return [] if matrix is None else [list(map(str, row)) for row in matrix]

    def label(named: Label) -> list[str | int]:
        return [named.name, named.offset, named.function]

    data = {
        "discrete": system.discrete,
        "states": list(map(label, system.states)),
        "outputs": list(map(label, system.outputs)),
        "measured": label(system.measured_label),
        "operators": [c.name for c in components if c.operator],
        "inequalities": {
            c.name: [[[list(key), str(n)] for key, n in own.items()] for own in c.custom.values()]
            for c in components
            if c.custom
        },
        "phases": [
            {
                "dynamics": rows(phase.dynamics),
                "points": rows(phase.points),
                "measured": rows(phase.measured)[0],
                "directions": rows(phase.directions),
            }
            for phase in (system, *system.later)
        ],
        "searches": list(system.searches),
        "noise": None if system.noise is None else list(map(str, system.noise)),
        "rest": rows(rest_point(system) if system.outputs else None),
        "transient": system.transient,
    }
    maps = list(dict.fromkeys(output.function for output in system.outputs if output.is_map))
    return data | {"maps": maps} if maps else data


def _claim(certificate: Certificate, estimate: Estimate) -> dict[str, Any]:
    setting = certificate.setting
    system, taken = setting.system, setting.echo.names
    convex = all(component.convex for component in setting.components.values())
    is_convex = setting.measure == "distance" or (convex and setting.measure == "value")
    has_equal_weights = certificate.stepwise is None or certificate.stepwise.power == 1
    noise = None
    if estimate.variance is not None:
        symbol = next(fresh_names("sigma_noise", taken)) if "sigma" in taken else "sigma"
        noise = {"symbol": symbol, "variance": number_text(estimate.variance)}
    return {
        "function": next(fresh_names("V", taken)),
        "V": spelled(estimate.V.terms()),
        "where": [list(definition) for definition in system.definitions.items()],
        "values": [list(site) for site in sites_of(setting)],
        "decay": number_text(estimate.decay),
        "constant": estimate.constant and number_text(estimate.constant),
        "weight": estimate.weight and number_text(estimate.weight),
        "noise": noise,
        "first": str(estimate.first),
        "period": 1 + len(system.later),
        "until": _text(certificate.timing.end if certificate.timing else None),
        "average": certificate.goal == "best" and is_convex and has_equal_weights,
        "start": estimate.start and spelled(estimate.start.terms()),
        "pole": estimate.pole,
        "symbols": _symbols(certificate),
        "converges": certificate.converges,
    }


def _symbols(certificate: Certificate) -> list[str]:
    """The names that stand for every positive number."""
    if certificate.timing is None:
        return []
    _, signals, constants = certificate.inequalities
    parts = [certificate.decay, certificate.timing.scale, *certificate.values.values(), *constants]
    if form := certificate.setting.form:
        parts += [*form.P.flat, *form.weights]
    parts += [entry for rows in signals for entry in rows.flat]
    return sorted(symbol.name for symbol in symbols_in(*parts) - {TIME})
