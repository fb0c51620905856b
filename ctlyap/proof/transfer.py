"""A flow's certificate, carried over to a setting with the same drift."""

from dataclasses import replace

from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.semidefinite import squares
from ctlyap.builders.assembly import evaluate
from ctlyap.builders.build import build
from ctlyap.builders.conditions import Unknown
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate, Witness


def transferred(certificate: Certificate, setting: Setting) -> Certificate:
    """The same numbers for smaller classes or more values, whose other unknowns are 0."""
    unknowns = build(setting, 0, certificate.psd).template.unknowns
    values = {unknown: certificate.values.get(unknown, ZERO) for unknown in unknowns}
    moved = replace(certificate, setting=setting, values=values)
    if certificate.witness is None or setting.components == certificate.setting.components:
        return moved
    return replace(moved, witness=_with_new_squares(certificate.witness, certificate, moved))


def _with_new_squares(witness: Witness, old: Certificate, new: Certificate) -> Witness:
    """A smaller class has stronger inequalities, so each multiplier adds squares to its matrix."""
    found = dict(witness)
    for place, condition in enumerate(new.inequalities.template.conditions):
        for unknown in (u for u in condition.places if new.values[u]):
            gain = _matrix_of(unknown, new, place) - _matrix_of(unknown, old, place)
            found[condition.name] = found[condition.name] + [
                (weight * root**2 * d, vector)
                for weight, (root,) in witness[unknown]
                for d, vector in squares(gain.tolist()) or ()
            ]
    return found


def _matrix_of(multiplier: Unknown, certificate: Certificate, place: int) -> Matrix:
    template, signals, _ = certificate.inequalities
    alone = dict.fromkeys(template.unknowns, ZERO) | {multiplier: ONE}
    return evaluate(template.conditions[place], signals[place], alone, certificate.factors)[1]
