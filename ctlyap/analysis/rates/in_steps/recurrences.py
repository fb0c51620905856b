"""The rate of a method with a sequence in its coefficients, by a V that is polynomial in its terms.

Small forms of V are tried in turn. Their LMIs are only sufficient, so failure shows nothing.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from flint import fmpq

from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.analysis.limits import require_memory
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.in_steps.known import with_constant, with_power
from ctlyap.builders.build import build
from ctlyap.builders.conditions import FLOOR, Template, Unknown, matrix_entry
from ctlyap.builders.in_terms import TermAnsatz
from ctlyap.errors import TooHard
from ctlyap.lmi.asymptotic import FreeValues
from ctlyap.lmi.faces import Face, decide
from ctlyap.lmi.margin import Solve
from ctlyap.model.classes import Component
from ctlyap.model.recurrences import first_covered, recurrence_of, recurrent
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate, Stepwise
from ctlyap.proof.verifier import verify

_COMPARED, _MOST_GROWTH = (50, 100), 20
_MOST_POINTS = 6
"""Oracle calls in the decrease condition, beyond which no longer history is tried."""


class _Form(NamedTuple):
    history: int
    degree: int
    width: int
    """How many neighbouring terms V holds."""
    every_value: bool
    """Whether V may hold other values than those that are measured."""


def polynomial_proof(setting: Setting, options: Options, solve: Solve) -> Certificate | None:
    """The first that gives a power. `TooHard` if the sequences are beyond the verifier."""
    _require_slow_growth(setting)
    for forms in _forms(setting, options.history):
        found = (_proof(setting, form, solve) for form in forms)
        proofs = [proof for proof in found if proof is not None and proof.converges]
        # A far longer proof is slow to check, and of no use to a reader.
        proofs = [each for each in proofs if _length(each) <= 3 * min(map(_length, proofs))]
        if from_rest := list(filter(None, (with_constant(proof, solve) for proof in proofs))):
            return min(from_rest, key=_constant)
        for proof in proofs:
            if verify(proof).status == "proved":
                return proof
    return None


def _length(proof: Certificate) -> int:
    return len("".join(str(value) for value in proof.values.values() if value))


def _constant(proof: Certificate) -> fmpq:
    assert proof.stepwise is not None and proof.stepwise.from_rest is not None
    return proof.stepwise.from_rest.constant


def _require_slow_growth(setting: Setting) -> None:
    assert setting.sequences is not None
    system = setting.system
    name = recurrence_of(setting.sequences, [*system.dynamics.flat, *system.points.flat]).name
    early, late = (abs(setting.sequences.term(name, number)) for number in _COMPARED)
    if max(early, late) > _MOST_GROWTH * min(early, late):
        raise TooHard(f"{name} changes faster than a power of k, but `verify` takes a V in it")


def _forms(setting: Setting, history: int | None) -> Iterator[list[_Form]]:
    """Groups of forms, within which the least constant wins."""
    histories = [setting.least_history if history is None else history]
    if history is None and (histories[0] + 3) * len(setting.system.outputs) <= _MOST_POINTS:
        histories.append(histories[0] + 1)
    for degree in (2, 1):
        yield [_Form(own, degree, width=1, every_value=False) for own in histories]
        yield [_Form(histories[-1], degree, width=1, every_value=True)]
    yield [_Form(histories[0], degree=2, width=2, every_value=False)]


def _proof(setting: Setting, form: _Form, solve: Solve) -> Certificate | None:
    """One that is not yet verified."""
    assert setting.rest is not None and setting.sequences is not None
    components = {name: _without_curvature(c) for name, c in setting.components.items()}
    inequalities = build(replace(setting, components=components), form.history, False)
    require_memory(inequalities.template)
    formulas, sequences = list(inequalities.signals[1].flat), setting.sequences
    first = max(setting.rest.step + form.history, first_covered(sequences, formulas))
    steps = recurrent(sequences, formulas, first)
    if not steps.tower.low:  # At a term of 0, V would vanish.
        first += 1
        steps = recurrent(sequences, formulas, first)
    left_out = _left_out(setting, inequalities.template, form.every_value)
    ansatz = TermAnsatz(setting, inequalities, steps, form.degree, form.width, left_out)
    lmi = ansatz.lmi()
    face = decide(lmi, solve, roughly=True)
    point = _shortest(face, solve) if face.verdict == "feasible" else None
    if point is None:
        return None
    found, unknowns = (
        ansatz.values(lmi, point),
        build(setting, form.history, False).template.unknowns,
    )
    values = {unknown: found.get(unknown, ZERO) for unknown in unknowns}
    proof = Certificate(setting, ONE, form.history, False, values, stepwise=Stepwise(first))
    return with_power(proof)


def _without_curvature(f: Component) -> Component:
    """F(0, L) for F(μ, L). Its multipliers serve the smaller class too."""
    if not (f.plain and f.mu):
        return f
    return replace(
        f, constants={"convex": None} if f.L is None else {"convex": None, "smooth": f.L}
    )


def _shortest(face: Face, solve: Solve) -> FreeValues | None:
    """The least V is often simple, though an engine finds it to a few digits only."""
    leading = face.leading
    assert leading is not None
    costs = np.array([part.constraint.cost + 1e-3 for part in leading.parts for _ in part.forms])
    x = leading.minimiser(costs * leading.cone.identity, solve)
    rounded = None if x is None else leading.rounded((x, error) for error in (0.03, 3e-3))
    return rounded or face.point(solve)


def _left_out(setting: Setting, template: Template, every_value: bool) -> set[Unknown]:
    """Inequalities between distant steps, and outputs that only the measure needs."""
    system, size = setting.system, len(setting.system.states)
    outputs = template.vectors[size:]
    is_used = system.dynamics[:, size:].astype(bool).any(axis=0)
    idle = {name for j, name in enumerate(outputs) if not is_used[j % len(is_used)]}
    found = {unknown for condition in template.conditions for unknown in condition.remote}
    found |= {matrix_entry(*pair) for pair in product(template.vectors, repeat=2) if idle & {*pair}}
    if not every_value:
        positivity = template.conditions[0]
        keys = (key for term in positivity.terms if term.unknown == FLOOR for key in term.form)
        measured = {positivity.values[key[0]] for key in keys if len(key) == 1}
        found |= {u for u in template.unknowns if u.group == "weights" and u.name not in measured}
    return found
