"""One member of a family as a problem of its own, with its labels."""

import numpy as np
from flint import fmpq

from ctlyap.lmi.family import Family
from ctlyap.lmi.presolve import presolve
from ctlyap.sdp.cone import Cone
from ctlyap.sdp.problem import Labels, Problem


def member(family: Family, value: fmpq) -> Problem:
    """The feasibility problem at `value`, with the anchor fixed at 1.

    Entries that structure forces to zero become equalities, so that the rest has an interior.
    """
    layout, cone, theta = family.layout, family.cone, value**family.power
    data = family.in_rationals()
    matrix = (data[0] + data[1] * theta).astype(float) * cone.weights[:, None]
    reduced = presolve(family, theta)
    kept = (np.arange(cone.zero, cone.rows) if reduced is None else reduced.rows)[1:]
    face = reduced.cone if reduced else cone
    zero = np.setdiff1d(np.flatnonzero(matrix.any(axis=1)), [cone.zero, *kept])
    names = [*layout.equalities, *layout.inequalities, *(block.name for block in layout.blocks)]
    owners = [names[owner] for owner in cone.owners]
    forced = (
        owners[row] if row < cone.zero else f"{owners[row]} (entry {row} vanishes)" for row in zero
    )
    scalars = face.nonnegative - 1
    labels = Labels(
        layout.variables[1:],
        (*forced, *(owners[row] for row in kept[:scalars])),
        tuple(dict.fromkeys(owners[row] for row in kept[scalars:])),
    )
    rows = matrix[np.r_[zero, kept]]
    shape = Cone(len(zero), scalars, face.psd)
    return Problem(np.zeros(len(labels.variables)), rows[:, 1:], rows[:, 0], shape, labels=labels)
