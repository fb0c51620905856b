"""A method's conditions when each unknown is a polynomial in neighbouring terms of its sequence.

In the tower of `algebra.recurrences`, and with denominators cleared, a condition's matrix is
Σ m·M_m over monomials m in u − low and the square roots. No m is negative, so it is enough that
each M_m is semidefinite. That is an ordinary LMI with rational data.

A V such as |x + s·y|² is not of that kind. So the positivity condition may first give up a sum of
squares BᵀGB, where G is a constant semidefinite matrix and B holds the basis times 1 and each term.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations_with_replacement, count, product
from math import prod

from flint import fmpq

from ctlyap.algebra.forms import Combination, Elimination, Linear
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.recurrences import Recurrent
from ctlyap.algebra.ring import Scalar, common_field
from ctlyap.algebra.tower import VARIABLE
from ctlyap.builders.assembly import OPERATIONS, effects
from ctlyap.builders.conditions import FLOOR, Condition, Inequalities, Unknown, matrix_entry
from ctlyap.builders.step_ansatz import output_unit
from ctlyap.lmi.asymptotic import ANCHOR, AsymptoticLmi, Constraint, FreeValues, inequality
from ctlyap.model.setting import Setting
from ctlyap.model.signals import Key

type _Monomial = tuple[int, ...]
type _Summand = tuple[Key, int, Scalar, Scalar]
"""An entry of a condition, a variable, and two functions of u that multiply it there."""


class TermAnsatz:
    """V is of some degree in `width` neighbouring terms, and each multiplier in one more.

    The floor is that power of the first term. The unknowns that are `left_out` are 0.
    """

    def __init__(
        self,
        setting: Setting,
        inequalities: Inequalities,
        steps: Recurrent,
        degree: int,
        width: int,
        left_out: Collection[Unknown],
    ) -> None:
        self._inequalities, self._steps = inequalities, steps
        self._states, self._unit = len(setting.system.states), _output_unit(setting)
        own, every = steps.neighbours(width), steps.neighbours(width + 1)
        self._squared = [ONE, *every] if degree == 2 else []
        self._numbers = count(ANCHOR + 1)
        in_V, in_multipliers = (self._products(terms, degree) for terms in (own, every))
        names = list(enumerate(inequalities.template.vectors))
        units = {
            matrix_entry(a, b): self._unit / (self._size(i) * self._size(j))
            for (i, a), (j, b) in combinations_with_replacement(names, 2)
        }
        self.variables: dict[Unknown, dict[int, Scalar]] = {}
        """For each unknown, the product of terms that each of its variables multiplies."""
        for unknown in inequalities.template.unknowns:
            products = in_V if unknown.in_function else in_multipliers
            kept = [] if unknown in left_out else products
            unit = units.get(unknown, ONE)
            self.variables[unknown] = {next(self._numbers): each * unit for each in kept}
        self.variables[FLOOR] = {ANCHOR: own[0] ** degree}

    def _size(self, place: int) -> fmpq:
        """That of a basis vector. In these units the LMI's numbers are simple, whatever L is."""
        return ONE if place < self._states else self._unit

    def _products(self, terms: Sequence[Scalar], degree: int) -> list[Scalar]:
        """Those of up to `degree` terms, without any that the recurrence makes of the others."""
        choices = combinations_with_replacement([ONE, *terms], degree)
        products: list[Scalar] = [prod(some, start=ONE) for some in choices]
        # Of the equations Σ x_n·product_n = 0, each is solved for the earliest x_n that it can be.
        equations = Elimination()
        equations.impose(self._coefficients({-n: each for n, each in enumerate(products)}))
        return [each for n, each in enumerate(products) if -n in equations.solved]

    def _coefficients(self, variables: Mapping[int, Scalar]) -> Iterable[Linear]:
        """Σ variable·formula, as a linear form for each monomial."""
        reduced = self._steps.reduced
        summands: list[_Summand] = [((), n, reduced(each), ONE) for n, each in variables.items()]
        return _by_monomial(summands, self._steps.tower.low).get((), {}).values()

    def lmi(self) -> AsymptoticLmi:
        """The LMI, for a V that stays the same wherever all outputs are 0."""
        lmi, steps = AsymptoticLmi([inequality({ANCHOR: ONE})]), self._steps
        for unknown in (u for u in self.variables if u.sign == "nonnegative"):
            lmi.constraints += map(inequality, self._coefficients(self.variables[unknown]))
        template, signals, _ = self._inequalities
        for condition, rows in zip(template.conditions, signals, strict=True):
            summands, size = list(self._summands(condition, rows)), len(condition.basis)
            is_positivity = condition.name == "positivity"
            if is_positivity and self._squared:
                summands += self._less_squares(size, lmi)
            blocks: dict[_Monomial, dict[tuple[int, int], Linear]] = {}
            for key, cell in _by_monomial(summands, steps.tower.low).items():
                vanishes = not is_positivity and key[-1] < self._states
                if len(key) == 1 or vanishes:
                    lmi.impose(cell.values())
                    continue
                for monomial, form in cell.items():
                    blocks.setdefault(monomial, {})[key[0], key[1]] = form
            cost = float(is_positivity)
            lmi.constraints += [Constraint.ordinary(size, b, cost) for b in blocks.values()]
        return lmi

    def _summands(self, condition: Condition, signals: Matrix) -> Iterator[_Summand]:
        reduced, sizes = self._steps.reduced, list(map(self._size, range(signals.shape[1])))
        found = effects(condition, signals * sizes, self._inequalities.constants)
        for source, effect in found.items():
            for variable, each in self.variables[source.unknown].items():
                factor = reduced(OPERATIONS[source.operand](each)) / self._unit
                yield from ((key, variable, factor, reduced(c)) for key, c in effect.items())

    def _less_squares(self, size: int, lmi: AsymptoticLmi) -> Iterator[_Summand]:
        """−BᵀGB, where G joins the LMI."""
        rows = list(product(range(size), map(self._steps.reduced, self._squared)))
        gram = {}
        for a, (i, left) in enumerate(rows):
            for b, (j, right) in enumerate(rows[: a + 1]):
                gram[a, b] = {(variable := next(self._numbers)): ONE}
                yield (i, j), variable, left * (-2 if i == j and a != b else -1), right
        lmi.constraints.append(Constraint.ordinary(len(rows), gram, cost=1.0))

    def values(self, lmi: AsymptoticLmi, point: FreeValues) -> dict[Unknown, Scalar]:
        """Each unknown at a point of the LMI, as a formula in the terms."""
        steps, found = self._steps, {}
        for unknown, variables in self.variables.items():
            terms = (lmi.value({n: ONE}, point) * each for n, each in variables.items())
            found[unknown] = steps.shortened(sum(terms, ZERO))
        return found


def _output_unit(setting: Setting) -> fmpq:
    """One over a constant step size, which V holds more often than it holds L."""
    gains = setting.system.dynamics[:, len(setting.system.states) :].flat
    return next((1 / abs(c) for c in gains if isinstance(c, fmpq) and c), output_unit(setting))


def _by_monomial(summands: list[_Summand], low: fmpq) -> dict[Key, dict[_Monomial, Linear]]:
    """Each entry times the common denominator, as a linear form for each monomial."""
    factors = {factor for _, _, *pair in summands for factor in pair}
    field = common_field([VARIABLE**1, *factors])
    u = field.generators.index(VARIABLE)
    moved = [g + low if n == u else g for n, g in enumerate(field.context.gens())]

    pairs = dict.fromkeys((left, right) for _, _, left, right in summands)
    products = {(left, right): field.parts(left * right) for left, right in pairs}
    common = field.one
    for _, bottom in products.values():
        common *= bottom / bottom.gcd(common)
    expanded = {
        pair: list((top * (common / bottom)).compose(*moved).terms())
        for pair, (top, bottom) in products.items()
    }
    cells: dict[Key, dict[_Monomial, Linear]] = {}
    for key, variable, left, right in summands:
        cell = cells.setdefault(key, {})
        for monomial, c in expanded[left, right]:
            cell.setdefault(monomial, Combination()).add({variable: c})
    return cells
