"""The suite `control`: H∞ norms and Lyapunov inequalities of plants in physical units."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ctlyap import Lmi, Problem, block
from ctlyap.sdp.cone import Floats
from ctlyap_benchmarks.cases import Case, Truth
from ctlyap_benchmarks.plants import KINDS, Plant, gramian, peak_gain


def bounded_real(plant: Plant, positive: bool = False) -> Problem:
    """The least γ of the bounded real lemma. For a stable plant, P ⪰ 0 is redundant."""
    A, B, C, D = plant
    lmi = Lmi()
    P, gamma = lmi.symmetric("P", len(A)), lmi.scalar("gamma")
    inputs, outputs = gamma * np.eye(B.shape[1]), gamma * np.eye(len(C))
    gain = block([[A.T @ P + P @ A, P @ B, C.T], [B.T @ P, -inputs, D.T], [C, D, -outputs]])
    lmi.add("gain", gain << 0)
    if positive:
        lmi.add("positive", P >> 0)
    return lmi.problem(minimise=gamma)


def least_trace(A: Floats) -> Problem:
    """The least trace of a P ⪰ 0 with AᵀP + PA ⪯ −I, which the Lyapunov equation attains."""
    lmi = Lmi()
    P = lmi.symmetric("P", len(A))
    lmi.add("decay", A.T @ P + P @ A << -1)
    lmi.add("positive", P >> 0)
    return lmi.problem(minimise=P.trace())


def stability(A: Floats) -> Problem:
    """Some P ⪰ I with AᵀP + PA ⪯ −I, which exists if and only if A is stable."""
    lmi = Lmi()
    P = lmi.symmetric("P", len(A))
    lmi.add("decay", A.T @ P + P @ A << -1)
    lmi.add("positive", P >> 1)
    return lmi.problem()


def control(seed: int) -> Iterator[Case]:
    """Six problems for each kind of plant, each on a plant of its own."""
    rng = np.random.default_rng(seed)
    for draw in KINDS:
        name = draw.__name__
        for number, positive in enumerate((False, True, True), 1):
            plant = draw(rng)
            truth = Truth("optimal", peak_gain(plant))
            yield Case(f"{name}-norm-{number}", truth, partial(bounded_real, plant, positive))
        A = draw(rng).A
        truth = Truth("optimal", float(gramian(A, np.eye(len(A))).trace()))
        yield Case(f"{name}-trace", truth, partial(least_trace, A))
        yield Case(f"{name}-stable", Truth("optimal"), partial(stability, draw(rng).A))
        A = draw(rng).A
        slowest = np.linalg.eigvals(A).real.max()
        unstable = A - 1.3 * slowest * np.eye(len(A))
        yield Case(f"{name}-unstable", Truth("infeasible"), partial(stability, unstable))
