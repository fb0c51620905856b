"""The domain of a proof in t: its coefficients are ratios in u = t + a, on a range of times."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from fractions import Fraction

from . import ratios
from .algebra import Row, Sum, Undecided, gram_matrix, rational, require
from .formulas import Formula, are_positive, exp, formula, log, number, vector
from .grammar import Tree, parse
from .ratios import Coefficient, parts, ratio
from .signs import Interval

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


class Times(Interval):
    """start < t < end, where an end of None is infinity. `offset` is the a in u = t + a."""

    clock = "t"

    def __init__(self, start: Fraction, end: Fraction | None, offset: Fraction) -> None:
        super().__init__(start + offset, None if end is None else end + offset)
        self.start, self.end, self.offset = start, end, offset
        self.t = ratio({1: Fraction(1)}) - offset
        self._values: dict[Tree, Formula] = {}

    def _value(self, tree: Tree) -> Formula:
        if tree not in self._values:
            self._values[tree] = self._applied(tree.head, *map(self._value, tree.operands))
        return self._values[tree]

    def _applied(self, head: str, *operands: Formula) -> Formula:
        if head in _ARITHMETIC:
            result: Formula = _ARITHMETIC[head](*operands)
            return result
        if head == "^":
            base, exponent = operands[0], number(operands[1].coefficient())
            if exponent.denominator > 1:
                require(self.is_positive(base), "a root is of something that is not positive")
            return base**exponent
        if head == "log":
            require(self.is_positive(*operands), "a logarithm is of something that is not positive")
            return log(*operands)
        if head == "exp":
            return exp(*operands)
        if head == self.clock:
            return formula(self.t)
        return formula(rational(head)) if head[0].isdigit() else vector(head)

    def read_formula(self, text: str, poles: bool = False) -> Formula:
        """A function of t. Unless it may have `poles`, it must be smooth throughout."""
        tree = parse(text)
        for node in tree.nodes():
            if not node.operands and node.head != self.clock and not node.head[0].isdigit():
                raise Undecided(f"a formula holds {node.head:.40}, which is not read here")
        found = self._value(tree)
        for powers, c in found.terms.items():
            for _, e in powers:
                require(not self.has_pole(e), f"{text:.40} is singular inside the range of times")
            if not poles and self.has_pole(c):
                may_cancel = len(found.terms) > 1 or not are_positive(powers)
                require(may_cancel, f"{text:.40} has a pole inside the range of times")
                raise Undecided(f"the poles of {text:.40} may cancel")
        return found

    def read_combination(self, text: str) -> Sum:
        """A linear combination of vectors, such as `x' + grad(x)/t`, keyed by their names."""
        combination = Sum()
        for powers, c in self._value(parse(text)).terms.items():
            if [(atom.kind, e) for atom, e in powers] != [("vector", Fraction(1))]:
                raise Undecided(f"the definition {text:.40} is not read here")
            require(not self.has_pole(c), f"{text:.40} has a pole inside the range of times")
            ((atom, _),) = powers
            combination[atom.name] = c
        return combination

    def read(self, text: str, poles: bool = False) -> Coefficient:
        return self.read_formula(text, poles).coefficient()

    def later(self, steps: int) -> Times:
        return self

    def derivative(self, c: Coefficient) -> Coefficient:
        return ratios.derivative(c)

    def is_semidefinite(self, form: Sum, vectors: list[Row]) -> bool:
        """Symmetric elimination, as for constants. At a pivot's roots, continuity serves."""
        M = self._without_denominators(gram_matrix(form, vectors))
        previous: Coefficient = Fraction(1)
        while M:
            (pivot, *top), *rest = M
            if not self.is_nonnegative(pivot) or (not pivot and any(top)):
                return False
            if not pivot:
                M = [row[1:] for row in rest]
                continue
            M = [
                [(pivot * a - row[0] * b) / previous for a, b in zip(row[1:], top, strict=True)]
                for row in rest
            ]
            previous = pivot
        return True

    def _without_denominators(self, M: list[Row]) -> list[Row]:
        """The matrix times a positive polynomial. No entry has a pole, so none changes its sign."""
        common: Coefficient = Fraction(1)
        for entry in (entry for row in M for entry in row):
            common *= ratio(parts(entry * common)[1])
        if not self.is_nonnegative(common):
            common = -common
        return [[entry * common for entry in row] for row in M]


def times_for(texts: Iterable[str], start: Fraction, end: Fraction | None) -> Times:
    """The times in whose variable u the first root of some t + a in the texts is a power."""
    plain = Times(start, end, offset=Fraction(0))
    for node in (node for text in texts for node in parse(text).nodes() if node.head == "^"):
        base, exponent = map(plain._value, node.operands)
        if number(exponent.coefficient()).denominator == 1 or any(base.terms):
            continue
        top, bottom = parts(base.coefficient())
        if len(bottom) == 1 and top.keys() - {0} == {1}:
            offset = top.get(0, 0) / top[1]
            if start + offset >= 0:
                return Times(start, end, offset)
    return plain
