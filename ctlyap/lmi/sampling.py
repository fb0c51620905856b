"""An asymptotic LMI at a few values of s. It proves nothing, but shows where to look for a proof.

Its variables are those of the LMI itself, where sums of squares would need ten times as many.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from flint import fmpq

from ctlyap.algebra.forms import Combination, Linear
from ctlyap.algebra.numbers import ONE, from_float
from ctlyap.algebra.rationals import decimal_near, near
from ctlyap.algebra.ring import Scalar
from ctlyap.lmi.asymptotic import ANCHOR, AsymptoticLmi, Constraint, Entry, FreeValues, inequality
from ctlyap.lmi.faces import decide
from ctlyap.lmi.leading import LeadingTerms
from ctlyap.lmi.margin import Solve
from ctlyap.sdp.cone import Floats

_FIRST_SAMPLES = tuple(fmpq(n, 10) for n in (10, 14, 25, 60, 300))
_WATCHED = np.r_[np.geomspace(1, 100, 200), np.geomspace(100, 1e9, 100)]
"""Both are multiples of the first s."""
_NEGLIGIBLE = 1e-5
_ERRORS = (0.3, 0.1, 0.03, *(10.0**-n for n in range(2, 13)))
_KEPT_MARGINS = (0.1, 0.9)
_ROOM = 0.85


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
    """A point inside the LMI: in few digits, and then in more. The LMI is reduced to its face."""
    face = decide(lmi, solve, roughly=True)
    if face.leading is not None and face.inner is not None:
        for share in _KEPT_MARGINS:
            yield _rounded(face.leading, face.inner / face.inner[0], share)


def _rounded(leading: LeadingTerms, centre: Floats, share: float) -> FreeValues:
    """One variable after another is made short, while the slack keeps a share of the centre's.

    The earlier variables may use up more of the room.
    """
    units, A = leading.units / leading.units[0], leading.A
    slack, point = A @ centre, {ANCHOR: ONE}
    first, size = slack.copy(), 1e-2 * np.abs(centre).max()
    for j, variable in enumerate(leading.variables[1:], 1):
        kept = share + (1 - share) * _ROOM**j
        for error in _ERRORS:
            value = decimal_near(centre[j] * units[j], (abs(centre[j]) + size) * units[j] * error)
            moved = slack + A[:, j] * (float(value) / units[j] - centre[j])
            if leading.cone.lowest(moved - first * kept) >= 0:
                break
        slack, point[variable] = moved, value
    return point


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
