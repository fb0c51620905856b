"""The same linear rate with the least history, and then the fewest terms of V and inequalities.

Floats choose which unknowns stay. Only the verifier accepts an outcome, so at worst a proof stays
as it is.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
from flint import fmpq

from ctlyap.algebra.numbers import ZERO, from_float
from ctlyap.algebra.ring import rational
from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.analysis.rates.exact import simple_rate
from ctlyap.analysis.rates.face import ProofFace
from ctlyap.builders.conditions import FLOOR, Condition, Unknown, matrix_entry
from ctlyap.builders.second_stage import DECREASE, POSITIVITY, in_second
from ctlyap.engines.session import Session
from ctlyap.lmi.family import Family
from ctlyap.lmi.margin import Memory
from ctlyap.lmi.probe import Probe, Prober
from ctlyap.lmi.support import Pruning, Sparse
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.verifier import verify

_MOST_STEPS = 200
"""Of the projective method. They take about 40 ms on a small LMI."""
_MOST_WORK = 3e8
"""In multiplications, which limits the steps on a large one."""
_MOST_SINGLE_TERMS = 5
_MOST_POINTS = 3
"""That are made exact, before the proof is left as it is."""


def with_least_history(proof: Certificate, solve: Session) -> Certificate:
    """Bisection, after the least history of all. A V with a short one has any longer one too."""
    rate, is_exact = rational(proof.decay), _has_simple_rate(proof)
    history = least = proof.setting.least_history
    while least < proof.history and proof.second_rate is None:
        candidates = Candidates(proof.setting, history, proof.psd)
        if is_exact:
            probe = candidates.on_face(rate, solve, smallest=False)
        else:
            probe = _probe(candidates.family, rate, solve)
        if found := probe.point and candidates.proof(rate, probe.point()):
            proof = found
        else:
            least = history + 1
        history = (least + proof.history) // 2
    return proof


def _has_simple_rate(proof: Certificate) -> bool:
    """Such a rate is probably the very best, so that its LMI has no interior."""
    rate = float(rational(proof.decay))
    return simple_rate(rate, rate * (1 + 1e-9), proof.setting.system.discrete) == proof.decay


def _probe(family: Family, rate: fmpq, solve: Session) -> Probe:
    """With a memory, the engine stops as soon as the margin's sign is clear."""
    return Prober(family, solve, solve.engine.tolerance, Memory())(float(rate))


def with_fewest_terms(proof: Certificate, solve: Session) -> Certificate:
    """No term of V can go; and with those that stay, no inequality can."""
    numbered = enumerate(proof.inequalities.template.unknowns)
    used = {k: u for k, u in numbered if proof.values[u] or u.sign == "free"}
    whole = Candidates(proof.setting, proof.history, proof.psd, second_rate=proof.second_rate)
    family, unknowns = whole.family.keeping(np.array(list(used))), list(used.values())
    with np.errstate(all="ignore"):
        pruning = _pruned(proof, family, unknowns)
    for sparse in _exact_points(proof, family, unknowns, pruning, solve):
        if sparse.values[FLOOR] > 0 and verify(sparse).status == "proved":
            return sparse
    return proof


def _pruned(proof: Certificate, family: Family, unknowns: list[Unknown]) -> Pruning:
    """V loses terms, and then each condition multipliers.

    One at a time, a good choice may be lost early. So the simplest forms are tried whole first.
    """
    theta, point = rational(proof.decay) ** family.power, [proof.values[u] for u in unknowns]
    work = len(unknowns) ** 2 * (len(unknowns) + family.cone.rows)
    steps = min(_MOST_STEPS, int(_MOST_WORK / work))
    pruning = Pruning(family, theta, list(map(rational, point)), steps)

    def numbers(group: Collection[Unknown]) -> set[int]:
        return {k for k, unknown in enumerate(unknowns) if unknown in group}

    V = numbers([unknown for unknown in unknowns if unknown.in_function])
    pruning.drop_first(V - numbers(form) for form in _simple_forms(proof))
    pruning.drop_negligible()
    pruning.prune(V, share=0.6)
    conditions = list(proof.inequalities.template.conditions)
    if proof.setting.system.discrete:  # The search for a constant finds a W of its own.
        conditions = [c for c in conditions if c.name not in (POSITIVITY, DECREASE)]
    else:
        pruning.prune(numbers(list(filter(in_second, unknowns))), share=0.6)
    for done, condition in enumerate(conditions):
        pruning.drop_first([numbers(_after_the_cycle(proof, condition))])
        pruning.prune(numbers(condition.places), share=1 / (len(conditions) - done))
    pruning.drop_negligible()
    pruning.without((), centring=0.3)
    return pruning


def _simple_forms(proof: Certificate) -> list[list[Unknown]]:
    """One value or one square, with the measure's kind first; the states; those and the values."""
    template, size = proof.inequalities.template, len(proof.setting.system.states)
    values = [unknown for unknown in template.unknowns if unknown.group == "weights"]
    squares = [matrix_entry(name, name) for name in template.vectors]
    single = values + squares if proof.setting.measure == "value" else squares + values
    states = [
        matrix_entry(*pair) for pair in combinations_with_replacement(template.vectors[:size], 2)
    ]
    return [*([unknown] for unknown in single[:_MOST_SINGLE_TERMS]), states, states + values]


def _after_the_cycle(proof: Certificate, condition: Condition) -> list[Unknown]:
    """The multipliers at the calls that only V⁺ adds. A V without outputs seldom needs them."""
    system = proof.setting.system
    first = (proof.history + 1 + len(system.later)) * len(system.outputs)
    places = condition.places.items()
    return [u for u, place in places if max(place.first or 0, place.second or 0) >= first]


def _exact_points(
    proof: Certificate, family: Family, unknowns: list[Unknown], pruning: Pruning, solve: Session
) -> Iterator[Certificate]:
    """Candidates for a sparse proof, the sparsest first. None is verified."""
    distinct = {len(point.kept): point for point in pruning.points[1:]}
    for point in list(distinct.values())[::-1][:_MOST_POINTS]:
        kept = [unknowns[k] for k in point.kept]
        yield _on_exact_face(proof, family, kept, point, pruning.values(point)[point.kept].tolist())
        # The margin may be too small for floats, until a prober has changed the coordinates.
        if not _has_simple_rate(proof):
            probe = _probe(family.keeping(point.kept), rational(proof.decay), solve)
            if probe.point:
                found = dict(zip(kept, probe.point(), strict=True))
                yield replace(proof, values=dict.fromkeys(proof.values, ZERO) | found)


def _on_exact_face(
    proof: Certificate, family: Family, kept: list[Unknown], point: Sparse, x: list[float]
) -> Certificate:
    """The floats x, moved so that the values cancel and the matrices have their kernels."""
    assert family.bases is not None
    empty = [basis.T[rows] for basis, rows in zip(family.bases, point.empty, strict=True)]
    face = ProofFace(proof, kept[::-1], more=empty)
    floats = dict(zip(kept, x, strict=True))
    return replace(proof, values=face.values([from_float(floats[u]) for u in face.free]))
