"""The rate of a method with a sequence in its coefficients, by a V that is polynomial in its terms.

Small forms of V are tried in turn. Their LMIs are only sufficient, so failure shows nothing.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from ctlyap.algebra.numbers import ONE
from ctlyap.analysis.limits import require_memory
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.in_steps.known import with_constant, with_power
from ctlyap.builders.build import build
from ctlyap.builders.conditions import FLOOR, Template, Unknown, matrix_entry
from ctlyap.builders.in_terms import TermAnsatz
from ctlyap.lmi.faces import decide
from ctlyap.lmi.margin import Solve
from ctlyap.model.recurrences import recurrent
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate, Stepwise
from ctlyap.proof.verifier import verify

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
    for form in _forms(setting, options.history):
        proof = _proof(setting, form, solve)
        if proof is not None and proof.converges:
            if from_rest := with_constant(proof, solve):
                return from_rest
            if verify(proof).status == "proved":
                return proof
    return None


def _forms(setting: Setting, history: int | None) -> Iterator[_Form]:
    histories = [setting.least_history if history is None else history]
    if history is None and (histories[0] + 3) * len(setting.system.outputs) <= _MOST_POINTS:
        histories.append(histories[0] + 1)
    for width, degree, every_value, own in product((1, 2), (2, 1), (False, True), histories):
        yield _Form(own, degree, width, every_value)


def _proof(setting: Setting, form: _Form, solve: Solve) -> Certificate | None:
    """One that is not yet verified."""
    assert setting.rest is not None and setting.sequences is not None
    inequalities = build(setting, form.history, False)
    require_memory(inequalities.template)
    first = setting.rest.step + form.history
    steps = recurrent(setting.sequences, inequalities.signals[1].flat, first)
    left_out = _left_out(setting, inequalities.template, form.every_value)
    ansatz = TermAnsatz(setting, inequalities, steps, form.degree, form.width, left_out)
    lmi = ansatz.lmi(conserved=True)
    face = decide(lmi, solve, roughly=True)
    point = face.point(solve) if face.verdict == "feasible" else None
    if point is None:
        return None
    values = ansatz.values(lmi, point)
    proof = Certificate(setting, ONE, form.history, False, values, stepwise=Stepwise(first))
    return with_power(proof)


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
