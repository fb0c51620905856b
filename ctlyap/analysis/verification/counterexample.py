"""Points, gradients and values at which a claim about V fails."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, product
from typing import NamedTuple

import numpy as np
from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.digits import number_text
from ctlyap.algebra.forms import Combination, Linear
from ctlyap.algebra.numbers import ONE, ZERO, magnitude, short
from ctlyap.algebra.ring import STEP, TIME, Scalar, rational
from ctlyap.algebra.semidefinite import squares
from ctlyap.analysis.verification.claims import GAIN, GivenClaim, MultiplierLmi
from ctlyap.analysis.verification.members import linear_members
from ctlyap.analysis.verification.samples import Sample
from ctlyap.lmi.asymptotic import (
    ANCHOR,
    AsymptoticLmi,
    Constraint,
    inequality,
)
from ctlyap.lmi.faces import decide
from ctlyap.lmi.margin import Solve
from ctlyap.model.signals import Key
from ctlyap.proof.text import field_line
from ctlyap.sdp.cone import Cone, triangle, unpack
from ctlyap.sdp.problem import Problem, usable

_SPARE = fmpq(1, 10**8)


@dataclass(frozen=True)
class Counterexample:
    """Data that meet every inequality of the classes, with x* = 0 and f* = 0, and break a claim."""

    condition: str
    """"positivity" or "decrease"."""
    time: float | None
    """The time, or a method's step k. None if it is the same throughout."""
    symbols: dict[str, float]
    vectors: dict[str, list[float]]
    """The states, the oracles' points and their outputs."""
    values: dict[str, float]
    violation: float
    """−V, or the amount by which the decrease falls short."""
    member: str
    """The member of the class that gives these data, if it is an explicit one."""
    realised: bool
    """Whether some member of the class is known to give these data."""
    where: str
    """The time and the symbols exactly, since a claim may fail only in a narrow stretch."""

    def __str__(self) -> str:
        points = {name: ", ".join(map(short, entries)) for name, entries in self.vectors.items()}
        fields = {
            "where": self.where,
            "member": self.member,
            "vectors": "; ".join(f"{name} = ({entries})" for name, entries in points.items()),
            "values": "; ".join(f"{name} = {short(value)}" for name, value in self.values.items()),
        }
        return "\n".join(field_line(name, text) for name, text in fields.items() if text)


class _Data(NamedTuple):
    """Basis vector i has the coordinates rows[i][k]·√weights[k]."""

    rows: matrices.Matrix
    weights: list[fmpq]
    values: list[fmpq]
    member: str = ""

    def sums(self, table: MultiplierLmi) -> Linear:
        """What each of the table's variables is multiplied by."""
        gram = (self.rows * np.array(self.weights)) @ self.rows.T
        total = Combination[int]()
        for key, form in table.forms.items():
            entry = self.values[key[0]] if len(key) == 1 else gram[key] * _copies(key)
            total.add(form, entry)
        return total


def counterexample(
    claim: GivenClaim, table: MultiplierLmi, samples: Iterable[Sample], solve: Solve | None
) -> Counterexample | None:
    """A counterexample to one condition at some sample: if possible, one that is realised.

    At each sample the classes' linear members are tried; and then, with a `solve`, any data that
    interpolate.
    """
    setting, given = claim.setting, claim.setting.given
    assert given is not None
    has_exact_classes = all(component.exact for component in setting.components.values())
    interpolates = has_exact_classes and not setting.system.searches and not setting.nonconvex_prox
    found = None
    for sample in samples:
        rough = table.mapped(sample)
        try:
            fine = table.mapped(sample.finer())
        except ArithmeticError:  # An integral may not converge to so many digits.
            continue
        members = linear_members(setting, rough)
        explicit = (_Data(rows, [ONE] * rows.shape[1], f, name) for rows, f, name in members)
        candidates = chain(explicit, _interpolated(rough, solve) if solve and found is None else ())
        data = next((data for data in candidates if _breaks(data, rough, fine)), None)
        if data is not None:
            realised = bool(data.member) or (interpolates and _is_single_valued(data, fine))
            found = _described(data, fine, sample, realised, given.start + claim.history)
            if realised:
                break
    return found


def _is_single_valued(data: _Data, table: MultiplierLmi) -> bool:
    """Whether calls that the model always makes at one point have one output, as they must."""
    outputs: dict[tuple[str, str], list[fmpq]] = {}
    for site in table.condition.sites:
        output = (table.row(site.point.g) @ data.rows).tolist()
        call = site.function, str(table.row(site.point.x).tolist())
        if outputs.setdefault(call, output) != output:
            return False
    return True


def _interpolated(table: MultiplierLmi, solve: Solve) -> Iterator[_Data]:
    """Short data if the inequalities leave room for rounding, and then any exact data."""
    yield from _rounded(table, solve)
    yield from filter(None, [_data(table, None, solve)])


def _breaks(data: _Data, rough: MultiplierLmi, fine: MultiplierLmi) -> bool:
    """The exact check. Where a coefficient was rounded, a sign must far outweigh that error."""
    estimates, sums = data.sums(rough), data.sums(fine)

    def at_most(k: int) -> Scalar:
        value = sums.get(k, ZERO)
        return value + 1000 * abs(value - estimates.get(k, ZERO))

    if at_most(ANCHOR) >= 0:
        return False
    if data.member:  # It meets its class's inequalities, even those that rounding blurs.
        return True
    # A multiplier's column is minus its inequality.
    return all(
        k not in sums if unknown.sign == "free" else at_most(k) <= 0
        for k, unknown in enumerate(rough.multipliers, GAIN + 1)
    )


def _dual_forms(table: MultiplierLmi) -> tuple[list[Key], list[Linear]]:
    """The violation, and then each inequality of the classes, as forms in the data.

    The data are the Gram matrix of the basis and the function values. Their keys are also
    returned, and are numbered from 1 in the forms, since variable 0 carries the constants.
    """
    keys: list[Key] = [(i, j) for i in range(table.size) for j in range(i + 1)]
    keys += [(i,) for i in range(len(table.condition.values))]
    forms = [Combination[int]() for _ in range(GAIN + 1 + len(table.multipliers))]
    for number, key in enumerate(keys, 1):
        for k, c in table.forms.get(key, {}).items():
            forms[k][number] = -c * _copies(key)
    return keys, [forms[ANCHOR], *forms[GAIN + 1 :]]


def _copies(key: Key) -> int:
    """An entry off the diagonal stands in a symmetric matrix twice."""
    return 1 if key[0] == key[-1] else 2


def _data(
    table: MultiplierLmi, rows: matrices.Matrix | None, solve: Solve, spare: fmpq = ZERO
) -> _Data | None:
    """Exact data that break the condition, with these vectors if given.

    Each inequality holds with `spare` left over, which data need if a coefficient is rounded.
    """
    keys, (violation, *forms) = _dual_forms(table)
    entries = {(key[0], key[1]): {k: ONE} for k, key in enumerate(keys, 1) if len(key) == 2}
    pairs = list(zip(forms, table.multipliers, strict=True))
    lmi = AsymptoticLmi([inequality({ANCHOR: ONE})])
    signed = [form for form, unknown in pairs if unknown.sign != "free" and form]
    lmi.constraints += [inequality(form - Combination({ANCHOR: spare})) for form in signed]
    if rows is None:
        lmi.constraints.append(Constraint.ordinary(table.size, entries, cost=1.0))
        least = ONE
    else:
        gram = rows @ rows.T
        lmi.impose(Combination(entry).add({ANCHOR: -gram[key]}) for key, entry in entries.items())
        least = spare or min(ONE, max(map(abs, gram.flat))) / 100
    largest = max(map(abs, violation.values()), default=ONE)
    lmi.constraints.append(inequality((violation / largest).add({ANCHOR: -least})))
    lmi.impose(form for form, unknown in pairs if unknown.sign == "free")
    face = decide(lmi, solve)
    point = face.point(solve) if face.verdict == "feasible" else None
    if point is None:
        return None
    found = {key: rational(lmi.value({k: ONE}, point)) for k, key in enumerate(keys, 1)}
    values = [found[key] for key in keys if len(key) == 1]
    if rows is not None:
        return _Data(rows, [ONE] * rows.shape[1], values)
    size = range(table.size)
    parts = squares([[found[max(i, j), min(i, j)] for j in size] for i in size])
    if not parts or any(weight < 0 for weight, _ in parts):
        return None
    vectors = np.array([vector for _, vector in parts], dtype=object).T
    return _Data(vectors, [rational(weight) for weight, _ in parts], values)


def _rounded(table: MultiplierLmi, solve: Solve) -> Iterator[_Data]:
    """Data in few dimensions and short decimals, from a point deep inside every inequality.

    That point maximises m subject to: trace(Gram) ≤ 1, each form ≥ m, and Gram ⪰ 0.
    """
    keys, forms = _dual_forms(table)
    rows = np.array([[float(form.get(k, 0)) for k in range(1, len(keys) + 1)] for form in forms])
    rows = rows[rows.any(axis=1)]
    rows /= np.abs(rows).max(axis=1)[:, None]
    first, second, weights = triangle(table.size)
    gram = np.eye(len(weights), len(keys))
    trace = (first == second).astype(float) @ gram
    margin = np.r_[0, -np.ones(len(rows)), np.zeros(len(gram))]
    A = np.c_[np.vstack([-trace, rows, gram * weights[:, None]]), margin]
    c, b = -np.eye(A.shape[1])[-1], np.eye(len(A))[0]
    x = usable(solve(Problem(c, A, b, Cone(0, 1 + len(rows), (table.size,)))).x, len(c))
    if x is None or not x[-1] > 1e-8:
        return
    levels, vectors = np.linalg.eigh(unpack(x[: len(gram)] * weights))
    factor = (vectors * np.sqrt(np.maximum(levels, 0)))[:, levels > 1e-6 * levels[-1]][:, ::-1]
    factor /= factor.flat[np.abs(factor).argmax()]
    for rank, digits in islice(product(range(1, factor.shape[1] + 1), (1, 2, 4)), 9):
        whole = np.rint(factor[:, :rank] * 10**digits).astype(int).astype(object)
        for spare in (ZERO, _SPARE):
            if not (data := _data(table, whole * fmpq(1, 10**digits), solve, spare)):
                break
            yield data
    # Where V is nearly true, the data need more digits and break it by little.
    whole = np.rint(factor * 10**9).astype(int).astype(object)
    yield from filter(None, [_data(table, whole * fmpq(1, 10**9), solve, _SPARE)])


def _renumbered(name: str, steps: int) -> str:
    def later(index: re.Match[str]) -> str:
        offset = int(index[1] or 0) + steps
        return f"[k{offset:+}]" if offset else "[k]"

    return re.sub(r"\[k([-+][0-9]+)?\]", later, name)


def _described(
    data: _Data, table: MultiplierLmi, sample: Sample, realised: bool, steps: int
) -> Counterexample:
    """The data under the k of the user's V, which is `steps` before the table's."""
    condition, roots = table.condition, [math.sqrt(float(weight)) for weight in data.weights]
    rows = dict(zip(condition.basis, data.rows, strict=True))
    for site in condition.sites:
        rows.setdefault(site.name, table.row(site.point.x) @ data.rows)
    exact = {s: value - steps if s == STEP else value for s, value in sample.place.items()}
    place = {symbol.name: float(value) for symbol, value in exact.items()}
    return Counterexample(
        condition.name,
        place.pop(STEP.name if STEP in exact else TIME.name, None),
        place,
        {_renumbered(n, steps): (row.astype(float) * roots).tolist() for n, row in rows.items()},
        {
            _renumbered(n, steps): float(v)
            for n, v in zip(condition.values, data.values, strict=True)
        },
        min(magnitude(rational(data.sums(table)[ANCHOR])), 1e308),
        data.member,
        realised,
        ", ".join(f"{s.name} = {number_text(value)}" for s, value in exact.items()),
    )
