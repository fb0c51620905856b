"""An asymptotic LMI at a few values of s. It proves nothing, but shows where to look for a proof.

Its variables are those of the LMI itself, where sums of squares would need ten times as many.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from flint import fmpq

from ctlyap.algebra.forms import Combination, Linear
from ctlyap.algebra.numbers import ONE, from_float
from ctlyap.algebra.rationals import near
from ctlyap.algebra.ring import Scalar
from ctlyap.lmi.asymptotic import AsymptoticLmi, Constraint, Entry, FreeValues, inequality
from ctlyap.lmi.faces import decide
from ctlyap.lmi.leading import LeadingTerms
from ctlyap.lmi.margin import Solve

_FIRST_SAMPLES = tuple(fmpq(n, 10) for n in (10, 14, 25, 60, 300))
_WATCHED = np.r_[np.geomspace(1, 100, 200), np.geomspace(100, 1e9, 100)]
"""Both are multiples of the first s."""
_NEGLIGIBLE = 1e-5
_ERRORS = (0.3, 0.1, 0.03, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9)


def first_samples(start: int) -> list[fmpq]:
    """A few values of s from `start` on."""
    return [start * ratio for ratio in _FIRST_SAMPLES]


def sampled(lmi: AsymptoticLmi, values: Sequence[fmpq]) -> AsymptoticLmi:
    """A reduced LMI, with each constraint also at these values of s."""
    found = lmi.copy()
    for constraint in lmi.constraints:
        entries = {place: lmi.cleaned(entry) for place, entry in constraint.entries.items()}
        if any(len(entry) > 1 for entry in entries.values()):
            for s in values:
                forms = {place: _at(entry, s) for place, entry in entries.items()}
                sample = Constraint.ordinary(constraint.size, forms)
                found.constraints.append(replace(sample, name=constraint.name))
    return found


def _at(entry: Entry, s: fmpq) -> Linear:
    total: Linear = Combination()
    for power, form in entry.items():
        is_whole = power.q == 1
        total.add(form, s ** int(power.p) if is_whole else from_float(float(s) ** float(power)))
    return total


def _leading(lmi: AsymptoticLmi) -> LeadingTerms:
    with np.errstate(all="ignore"):
        return LeadingTerms(lmi)


def least(lmi: AsymptoticLmi, variable: int, solve: Solve) -> float | None:
    """The engine's least value of a variable that has a constraint to itself."""
    leading, form = _leading(lmi), lmi.reduced({variable: ONE})
    if not form:
        return 0.0
    x = leading.minimiser(np.eye(1, len(leading.forms), leading.forms.index(form))[0], solve)
    return None if x is None else leading.value(form, x)


def size_constraints(name: Hashable, variables: Iterable[int], size: int) -> list[Constraint]:
    """They make the new variable `size` a named number, and at least each |variable|."""
    bounds = (inequality({size: ONE, k: sign}) for k in variables for sign in (ONE, -ONE))
    return [inequality({size: ONE}, name=name), *bounds]


def idle(lmi: AsymptoticLmi, names: Iterable[Hashable], solve: Solve) -> set[Hashable]:
    """Those of the named numbers that vanish where their sum is least."""
    leading, wanted = _leading(lmi), set(names)
    owners = [part.constraint.name for part in leading.parts for _ in part.forms]
    weights = np.array([1.0 if name in wanted else 1e-3 for name in owners])
    x = leading.minimiser(weights * leading.cone.identity, solve)
    if x is None:
        return set()
    sizes = np.abs(leading.A @ x)
    smallest = _NEGLIGIBLE * sizes.max()
    return wanted - {name for name, size in zip(owners, sizes, strict=True) if size > smallest}


def inner_points(lmi: AsymptoticLmi, solve: Solve) -> Iterator[FreeValues]:
    """A point well inside the LMI, in ever more digits. The LMI is left reduced to its face."""
    face = decide(lmi, solve, roughly=True)
    if face.leading is not None and face.inner is not None:
        x = face.inner / face.inner[0]
        points = (face.leading.rounded([(x, error)], decimals=True) for error in _ERRORS)
        yield from filter(None, points)


def violations(lmi: AsymptoticLmi, value: Callable[[Linear], Scalar], start: int) -> set[fmpq]:
    """For each constraint that fails at some s ≥ start, in floats, the s where it fails most."""
    s, found = start * _WATCHED, set()
    for constraint in lmi.constraints:
        orders = lmi.orders(constraint)
        M = np.zeros((len(s), constraint.size, constraint.size))
        for (i, j), entry in constraint.entries.items():
            if i in orders and j in orders:
                order = (orders[i] + orders[j]) / 2
                terms = (
                    float(value(form)) * s ** float(power - order) for power, form in entry.items()
                )
                M[:, i, j] = sum(terms)
        sizes = np.sqrt(np.abs(np.einsum("nii->ni", M)).max(axis=0, initial=1e-300))
        lowest = np.linalg.eigvalsh(M / np.outer(sizes, sizes))[:, 0]
        if lowest.min() < -1e-12:
            worst = float(s[lowest.argmin()])
            found.add(max(near(worst, worst / 100), fmpq(start)))
    return found
