"""A bound after N steps with the numbers that are said to prove it, and both as plain data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flint import fmpq

from ctlyap import checker
from ctlyap.algebra.digits import number_text
from ctlyap.algebra.numbers import float_above
from ctlyap.builders.horizon.stages import Horizon, horizon_of
from ctlyap.builders.horizon.unroll import Part, Quadratic, Stage
from ctlyap.checker import Verification, horizon
from ctlyap.checker.horizon import statement
from ctlyap.model.equilibrium import rest_point
from ctlyap.model.setting import Setting
from ctlyap.model.system import Label
from ctlyap.proof.certificate import CertificateError
from ctlyap.proof.horizon.verifier import Proof, verify_run
from ctlyap.proof.theorem import Theorem, echo_of


@dataclass(frozen=True, eq=False)
class HorizonCertificate:
    """The claim measure ≤ constant·initial after `setting.steps` steps from rest."""

    setting: Setting
    proof: Proof

    @classmethod
    def verified(cls, setting: Setting, proof: Proof, unrolled: Horizon) -> HorizonCertificate:
        """The certificate of a proof that the verifier has accepted on this run."""
        certificate = cls(setting, proof)
        vars(certificate).update(horizon=unrolled, verdict=Verification("proved"))
        return certificate

    @cached_property
    def horizon(self) -> Horizon:
        """The run, built from the model."""
        return horizon_of(self.setting)

    @cached_property
    def verdict(self) -> Verification:
        """That of the exact verifier."""
        return verify_run(self.horizon.run, self.proof)

    @cached_property
    def theorem(self) -> Theorem:
        """The data, once the verifier and the independent checker have accepted it."""
        if self.verdict.status != "proved":
            raise CertificateError(f"this certificate proves nothing: {self.verdict.reason}")
        data = to_json(self)
        if objection := checker.check(data).reason:
            raise CertificateError(
                f"the independent checker does not accept this proof: {objection}"
            )
        return data

    @property
    def constant(self) -> fmpq:
        """The exact constant."""
        return self.proof.constant

    @property
    def safe_constant(self) -> float:
        """The least float that is not below the constant."""
        return float_above(self.constant)

    def __getstate__(self) -> dict[str, Any]:
        """Without the run, which the setting gives again."""
        return {key: value for key, value in vars(self).items() if key != "horizon"}

    def __repr__(self) -> str:
        constant = number_text(self.constant)
        return f"<Certificate of the constant {constant} after {self.setting.steps} steps>"


def to_json(certificate: HorizonCertificate) -> Theorem:
    """The data of a certificate, which nothing here checks. docs/formats.md lists the keys."""
    setting, proof, unrolled = certificate.setting, certificate.proof, certificate.horizon
    assert setting.rest is not None
    numbers = free_numbers(unrolled)
    initial = setting.initial or "distance"
    data: Theorem = {
        "format": checker.FORMAT,
        "version": checker.HORIZON_VERSION,
        "model": {
            "equations": setting.equations,
            "parameters": {name: str(value) for name, value in setting.parameters.items()},
            "constants": {n: "inf" if v is None else str(v) for n, v in setting.constants.items()},
            "reader": setting.reader,
            "echo": echo_of(setting),
        },
        "classes": {name: str(component) for name, component in setting.components.items()},
        "kind": "horizon",
        "steps": setting.steps,
        "measure": setting.measure,
        "initial": initial,
        "at": setting.at,
        "constant": number_text(proof.constant),
        "bound": None,
        "claim": {
            "measure": _claim(unrolled, unrolled.measure, setting.measure, setting.quantity.echo),
            "initial": _claim(unrolled, unrolled.initial, initial, setting.rest.initial),
        },
        "system": _system(setting, unrolled),
        "multipliers": [[*place, number_text(c)] for place, c in proof.multipliers.items()],
        "null": [[[numbers[n], str(c)] for n, c in direction.items()] for direction in proof.null],
    }
    return data | {"bound": statement.bound(data), "checksum": horizon.checksum(data)}


def free_numbers(unrolled: Horizon) -> dict[int, int]:
    """A file's number for each free signal. It counts the starts, and then each site's output."""
    run, count = unrolled.run, unrolled.unrolling.stages[0].size
    outputs = {call.g: count + site for site, call in run.calls.items()}
    return unrolled.unrolling.starts | outputs


def _claim(unrolled: Horizon, quantity: Quadratic, name: str, text: str) -> dict[str, Any]:
    """What the checker needs, beside its name, to derive a quantity."""
    site, vectors = unrolled.unrolling.site, quantity.vectors
    if name == "value":
        return {"sites": list(map(site, quantity.values))}
    if name == "gradient":
        return {"sites": [site(entry) for i, entry in enumerate(vectors) if quantity.P[i][i]]}
    if name in statement.NAMED:
        return {}
    return {
        "text": text,
        "values": [[site(entry), str(c)] for entry, c in quantity.values.items()],
        "products": [
            [list(vectors[i]), list(vectors[j]), str(c if i == j else 2 * c)]
            for i, row in enumerate(quantity.P)
            for j, c in enumerate(row[: i + 1])
            if c
        ],
    }


def _system(setting: Setting, unrolled: Horizon) -> dict[str, Any]:
    system, rest, components = setting.system, setting.rest, setting.components.values()
    start, *steps = unrolled.unrolling.stages
    at_rest = rest_point(system)
    assert rest is not None and at_rest is not None
    last = max((entry.stage for entry in unrolled.measure.entries), default=1)
    while len(steps) > last and not steps[-1].rows:
        steps.pop()

    def label(named: Label) -> list[str | int]:
        return [named.name, named.offset, named.function]

    def rows(stage: Stage, part: Part) -> list[list[str] | None]:
        found = (stage.rows.get((part, i)) for i in range(len(stage.matrices[part])))
        return [None if row is None else list(map(str, row)) for row in found]

    return {
        "states": list(map(label, system.states)),
        "outputs": list(map(label, system.outputs)),
        "measured": label(system.measured_label),
        "where": [list(definition) for definition in system.definitions.items()],
        "operators": [c.name for c in components if c.operator],
        "maps": [c.name for c in components if c.is_map],
        "inequalities": {
            c.name: [[[list(key), str(n)] for key, n in own.items()] for own in c.custom.values()]
            for c in components
            if c.custom
        },
        "searches": list(system.searches),
        "rest": [list(map(str, row)) for row in at_rest],
        "start": {
            "vectors": list(rest.starts),
            "calls": [[call.function, call.name] for call in rest.calls],
            "dynamics": rows(start, "dynamics"),
            "points": rows(start, "points"),
        },
        "first": rest.step,
        "steps": [
            {
                "dynamics": rows(stage, "dynamics"),
                "points": rows(stage, "points"),
                "measured": rows(stage, "measured")[0],
                "directions": rows(stage, "directions"),
            }
            for stage in steps
        ],
        "repeats": [list(pair) for pair in unrolled.unrolling.repeats.items()],
    }
