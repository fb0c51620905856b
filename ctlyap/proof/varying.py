"""The exact verifier for proofs in formulas. Each check covers every t and every symbol."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

import sympy as sp
from flint import fmpq

from ctlyap.algebra.asymptotics import log_slope
from ctlyap.algebra.field import Field
from ctlyap.algebra.formulas import derivative, formula
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import HALF, ZERO
from ctlyap.algebra.semidefinite import squares
from ctlyap.algebra.signs import Range
from ctlyap.builders.conditions import FLOOR, RATE, Condition, Unknown
from ctlyap.errors import TooHard
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.verifier import factors_of

_MAX_NESTING = 5


class Terms(NamedTuple):
    """A certificate's formulas in one field. `moving` is θ·value, plus the derivative in a flow."""

    field: Field
    values: Mapping[Unknown, Any]
    moving: Mapping[Unknown, Any]
    factors: list[Any]

    def effects(
        self, condition: Condition, signals: Matrix
    ) -> Iterator[tuple[Unknown, int, tuple[int, ...], Any]]:
        """What each term's unknown, times its factor, adds to a value (i,) or an entry (i, j)."""
        rows = [{j: self.field(entry) for j, entry in enumerate(row) if entry} for row in signals]
        for unknown, factor, form in condition.terms:
            for key, c in form.items():
                if len(key) == 1:
                    yield unknown, factor, key, self.field(c)
                    continue
                for (i, p), (j, q) in product(rows[key[0]].items(), rows[key[1]].items()):
                    yield (
                        unknown,
                        factor,
                        (max(i, j), min(i, j)),
                        p * q * (c if i == j else c * HALF),
                    )

    def weight(self, unknown: Unknown, factor: int) -> Any:
        return (
            self.moving[unknown] if factor == RATE else self.values[unknown] * self.factors[factor]
        )

    def evaluate(self, condition: Condition, signals: Matrix) -> tuple[list[Any], list[list[Any]]]:
        """The coefficient of each function value, and the matrix of the rest in the basis."""
        total: dict[tuple[int, ...], Any] = {}
        zero, size = self.field(0), signals.shape[1]
        for unknown, factor, key, effect in self.effects(condition, signals):
            total[key] = total.get(key, zero) + self.weight(unknown, factor) * effect
        gram = [[total.get((max(i, j), min(i, j)), zero) for j in range(size)] for i in range(size)]
        return [total.get((i,), zero) for i in range(len(condition.values))], gram


def terms_of(certificate: Certificate) -> Terms:
    """The formulas of a certificate. In a flow θ = scale'/scale, and the scale is divided out."""
    assert certificate.timing is not None
    values, factors = certificate.values, list(factors_of(certificate))
    slopes = dict.fromkeys(values, ZERO)
    if not certificate.setting.system.discrete:
        factors[RATE] = log_slope(certificate.timing.scale)
        slopes |= {u: derivative(value) for u, value in values.items() if u.in_function}
    entries = [entry for signals in certificate.inequalities.signals for entry in signals.flat]
    field = Field([*values.values(), *slopes.values(), *factors, *entries])
    known = {unknown: field(value) for unknown, value in values.items()}
    moving = {u: known[u] * factors[RATE] + slopes[u] for u in values if u.in_function}
    return Terms(field, known, moving, [field(factor) for factor in factors])


def fault_in_formulas(certificate: Certificate) -> str:
    """The first thing that cannot be shown, or nothing."""
    try:
        return _fault(certificate)
    except TooHard as error:
        return str(error)
    except OverflowError, NotImplementedError, RecursionError, sp.PoleError:
        return "a formula is beyond what can be handled exactly"


def _nesting(value: Any) -> int:
    """How deep functions and roots lie within each other. Each level multiplies the work."""
    own = value.is_Function or (value.is_Pow and not value.exp.is_Integer)
    return int(own) + max(map(_nesting, value.args), default=0)


def _fault(certificate: Certificate) -> str:
    assert certificate.timing is not None
    scale, start, end = certificate.timing
    times, system = Range(start, end), certificate.setting.system
    template, signals, _ = certificate.inequalities
    everything = [scale, certificate.decay, *certificate.values.values(), *signals[1].flat]
    everything += certificate.inequalities.constants
    everything += [] if system.noise is None else list(system.noise)
    if start < 0 or (end is not None and end <= start) or certificate.goal != "contraction":
        return "the range of times or the goal does not fit a proof in formulas"
    if (scale != 1 or start or end) if system.discrete else certificate.decay:
        return "a method has no scale or times, and a flow's rate belongs in its scale"
    for value in {value for value in everything if not isinstance(value, fmpq)}:
        if _nesting(formula(value)) > _MAX_NESTING:
            return f"a formula nests more than {_MAX_NESTING} functions"
        if not times.defined(value) or (system.discrete and derivative(value)):
            return f"{value} cannot be shown to be smooth for t > {start}"
    if not _positive(scale, times) or times.sign(certificate.decay) not in (0, 1):
        return "the scale or the rate cannot be shown to be positive"
    terms = terms_of(certificate)
    for unknown in template.unknowns:
        if unknown == FLOOR and certificate.values[FLOOR]:
            # Only the plain 0 claims nothing. A formula that is 0 in disguise would claim a bound.
            if times.sign(terms.values[FLOOR], strict=True) != 1:
                return "the floor cannot be shown to be positive"
        elif unknown.sign != "free" and times.sign(terms.values[unknown]) not in (0, 1):
            return f"{unknown.group}: {unknown.name} cannot be shown to be nonnegative"
    for condition, basis in zip(template.conditions, signals, strict=True):
        weights, gram = terms.evaluate(condition, basis)
        for name, weight in zip(condition.values, weights, strict=True):
            if weight:
                return f"{name} does not cancel in the {condition.name} condition"
        if not semidefinite(gram, times):
            return (
                f"the matrix of the {condition.name} condition cannot be shown to be semidefinite"
            )
    return ""


def _positive(scale: Any, times: Range) -> bool:
    """Exponentials are positive, and so are powers whose bases were shown to be."""
    bases = (factor.as_base_exp()[0] for factor in sp.Mul.make_args(sp.S.One * scale))
    return all(times.sign(base, strict=True) == 1 for base in bases)


def semidefinite(gram: list[list[Any]], times: Range) -> bool:
    """Whether it is a sum of squares with weights ≥ 0. At a pivot's zeros, continuity serves."""
    found = squares(gram)
    return found is not None and all(times.sign(weight) == 1 for weight, _ in found)
