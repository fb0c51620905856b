"""Models from Python objects and from state-space matrices.

Both write equations, so that a certificate reads the same however its model was made.
"""

import re
from dataclasses import dataclass

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from ctlyap.algebra import matrices, numbers
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import Number
from ctlyap.errors import ModelError
from ctlyap.model.catalogue import Model

type Operand = Expression | Number


@dataclass(frozen=True, eq=False)
class Expression:
    """An expression of the equation language, made with Python's operators from `symbols`."""

    text: str
    __array_ufunc__ = None

    def _with(self, template: str, other: Operand) -> Expression:
        text = other.text if isinstance(other, Expression) else _numeral(other)
        return Expression(template.format(self._operand(), Expression(text)._operand()))

    def _operand(self) -> str:
        """In brackets, unless it is a name, a number, a variable at a step or a gradient."""
        single = re.fullmatch(r"\w+(\[[^][]*\])?'*|grad\([^()]*\)", self.text)
        return self.text if single else f"({self.text})"

    def __add__(self, other: Operand) -> Expression:
        return Expression(self.text + self._with(" + {1}", other).text)

    def __sub__(self, other: Operand) -> Expression:
        return Expression(self.text + self._with(" - {1}", other).text)

    def __mul__(self, other: Operand) -> Expression:
        return self._with("{0}*{1}", other)

    def __truediv__(self, other: Operand) -> Expression:
        return self._with("{0}/{1}", other)

    def __pow__(self, other: Operand) -> Expression:
        return self._with("{0}^{1}", other)

    def __rsub__(self, other: Number) -> Expression:
        return self._with("{1} - {0}", other)

    def __rtruediv__(self, other: Number) -> Expression:
        return self._with("{1}/{0}", other)

    def __rpow__(self, other: Number) -> Expression:
        return self._with("{1}^{0}", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Expression:
        return Expression(f"-{self._operand()}")

    def __getitem__(self, step: Expression) -> Expression:
        return Expression(f"{self._operand()}[{getattr(step, 'text', step)}]")

    def __call__(self, *arguments: Operand) -> Expression:
        texts = (a.text if isinstance(a, Expression) else _numeral(a) for a in arguments)
        return Expression(f"{self._operand()}({', '.join(texts)})")

    def diff(self, order: int = 1) -> Expression:
        """The time derivative of that order."""
        return Expression(self._operand() + "'" * order)

    def __eq__(self, other: object) -> Model:  # type: ignore[override]
        """The model with this one equation. `&` joins models."""
        return Model(
            f"{self.text} = {other.text if isinstance(other, Expression) else _numeral(other)}"
        )


def _numeral(value: object) -> str:
    return str(numbers.to_exact(value, "a coefficient"))


def symbols(names: str) -> tuple[Expression, ...]:
    """Variables, parameters, `k`, `mu` or `L`, from their names separated by spaces."""
    return tuple(Expression(name) for name in names.replace(",", " ").split())


def grad(*arguments: Expression) -> Expression:
    """grad(x) or grad(g, x). Any symbol can be called like this: prox(g, gamma, x), B(x)."""
    return Expression("grad")(*arguments)


def state_space(
    A: ArrayLike, B: ArrayLike, C: ArrayLike, D: ArrayLike | None = None, *, discrete: bool
) -> Model:
    """The model z' (or the next z) = Az + Bg, y = Cz + Dg, g = grad(y), with names z1, y1, ….

    Floats such as 1 + beta and -beta seldom cancel exactly. If the minimiser is an equilibrium
    only up to their rounding, one entry a row of A and C moves in its last digits to make it so.
    """
    try:
        a, c = np.atleast_2d(np.array(A, dtype=object), np.array(C, dtype=object))
        size, oracles = len(a), len(c)
        b = np.array(B, dtype=object)
        b = b.reshape(size, 1) if b.ndim < 2 else b
        d = matrices.zeros(oracles, oracles) if D is None else np.atleast_2d(np.array(D, object))
        if a.shape != (size, size) or b.shape != (size, oracles):
            raise ValueError
        given = np.block([[a, b], [c, d]])
    except ValueError:
        raise ModelError("A, B, C and D must be n×n, n×m, m×n and m×m matrices") from None
    table = np.frompyfunc(lambda entry: numbers.to_exact(entry, "a matrix entry"), 1, 1)(given)
    if any(isinstance(entry, float) for entry in given.flat):
        _restore_equilibrium(table[:, :size], discrete)
    now, then = ("[k]", "[k+1]") if discrete else ("", "'")
    points = [f"y{j + 1}{now}" for j in range(oracles)]
    inputs = [f"z{i + 1}{now}" for i in range(size)] + [f"grad({point})" for point in points]
    lines = []
    for name, row in zip([f"z{i + 1}{then}" for i in range(size)] + points, table, strict=True):
        terms = [f"{weight}*{term}" for weight, term in zip(row, inputs, strict=True) if weight]
        lines.append(f"{name} = {' + '.join(terms).replace('+ -', '- ') or 0}")
    return Model("\n".join(_first_oracle_first(lines, inputs[size:])))


def _first_oracle_first(lines: list[str], gradients: list[str]) -> list[str]:
    """Mention the gradients in the order of C's rows, so that y1 is the default measure."""
    if len(gradients) == 1:
        return lines
    return [lines[0].replace("= ", f"= 0*({' + '.join(gradients)}) + ", 1), *lines[1:]]


def _restore_equilibrium(table: Matrix, discrete: bool) -> None:
    """Correct (A; C) in place, if rounding alone keeps it from having a rest point with Cz = 1."""
    size = table.shape[1]
    left = table.copy()
    if discrete:
        left[:size] -= matrices.identity(size)
    right = matrices.zeros(len(table), 1)
    right[size:] = numbers.ONE
    if matrices.solve(left, right) is not None:
        return
    floats = left.astype(float)
    weights = 1 / np.maximum(np.abs(table.astype(float)).max(axis=1, keepdims=True), 1e-300)
    estimate = np.linalg.lstsq(floats * weights, right.astype(float) * weights)[0][:, 0]
    estimate[np.abs(estimate) < 1e-13 * np.abs(estimate).max()] = 0
    rest = np.array([_simplest(value) for value in estimate], dtype=object)
    shares = np.abs((table * rest).astype(float))
    errors = left @ rest - right[:, 0]
    if np.all(np.abs(errors.astype(float)) <= 1e-14 * shares.sum(axis=1)):
        for row, column, error in zip(table, shares.argmax(axis=1), errors, strict=True):
            if error:
                row[column] -= error / rest[column]


def _simplest(value: float) -> fmpq:
    """A whole number if `value` is one up to rounding, else its decimal."""
    whole = round(value)
    return fmpq(whole) if abs(value - whole) < 1e-12 * abs(whole) else numbers.to_exact(value, "")
