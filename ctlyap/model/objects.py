"""Models from Python objects and from state-space matrices.

Both write equations, so that a certificate reads the same however its model was made.
"""

from dataclasses import dataclass, replace

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from ctlyap.algebra import matrices, numbers
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import Number
from ctlyap.errors import ModelError
from ctlyap.language.tree import Node, node, stored, total
from ctlyap.model.catalogue import Model

type Argument = Expression | Number


@dataclass(frozen=True, eq=False)
class Expression:
    """An expression of the equation language, made with Python's operators from `symbols`."""

    tree: Node
    __array_ufunc__ = None

    @property
    def text(self) -> str:
        """The expression as it would be typed."""
        return str(self.tree)

    def __repr__(self) -> str:
        return f"Expression(text={self.text!r})"

    def __add__(self, other: Argument) -> Expression:
        return _sum(self, "+", other)

    def __sub__(self, other: Argument) -> Expression:
        return _sum(self, "-", other)

    def __mul__(self, other: Argument) -> Expression:
        return _operation("product", "**", self, other)

    def __truediv__(self, other: Argument) -> Expression:
        return _operation("product", "*/", self, other)

    def __pow__(self, other: Argument) -> Expression:
        return _operation("power", "", self, other)

    def __rsub__(self, other: Number) -> Expression:
        return _sum(other, "-", self)

    def __rtruediv__(self, other: Number) -> Expression:
        return _operation("product", "*/", other, self)

    def __rpow__(self, other: Number) -> Expression:
        return _operation("power", "", other, self)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Expression:
        return _operation("sum", "-", self)

    def __getitem__(self, step: Argument) -> Expression:
        return Expression(node("index", str(_enclosed(self.tree)), _tree(step)))

    def __call__(self, *arguments: Argument) -> Expression:
        return Expression(node("call", str(_enclosed(self.tree)), *map(_tree, arguments)))

    def diff(self, order: int = 1) -> Expression:
        """The time derivative of that order."""
        if self.tree.kind == "primed":
            return Expression(replace(self.tree, text=self.tree.text + "'" * order))
        return Expression(node("primed", "'" * order, _enclosed(self.tree)))

    def __eq__(self, other: Argument) -> Model:  # type: ignore[override]
        """The model with this one equation. `&` joins models."""
        return Model(str(node("equation", "", self.tree, _tree(other))))


def _tree(operand: Argument) -> Node:
    if isinstance(operand, Expression):
        return operand.tree
    value = numbers.to_exact(operand, "a coefficient")
    numerator = node("number", str(abs(value.p)))
    if value < 0:
        numerator = node("sum", "-", numerator)
    return numerator if value.q == 1 else node("product", "*/", numerator, _tree(int(value.q)))


def _enclosed(tree: Node) -> Node:
    """In brackets, unless it is a variable or a gradient. A call such as a(b) may be a product."""
    is_gradient = tree.kind == "call" and tree.text == "grad"
    return tree if tree.kind in ("name", "index") or is_gradient else node("brackets", "", tree)


def _operation(kind: str, operators: str, *operands: Argument) -> Expression:
    """Calls and powers get brackets too, since the reader refuses a/b(c) and t^1/2 as ambiguous."""
    trees = (_enclosed(t) if t.kind in ("call", "power") else t for t in map(_tree, operands))
    return Expression(node(kind, operators, *trees))


def _sum(left: Argument, sign: str, right: Argument) -> Expression:
    """A sum on the left is extended, so that a long one is not deep."""
    first = _tree(left)
    if first.kind == "sum":
        return Expression(node("sum", first.text + sign, *first.children, _tree(right)))
    return Expression(node("sum", "+" + sign, first, _tree(right)))


def symbols(names: str) -> tuple[Expression, ...]:
    """Variables, parameters, `k`, `mu` or `L`, from their names separated by spaces."""
    words = (node("name", word) for word in names.replace(",", " ").split())
    return tuple(Expression(w if w.text.isidentifier() else node("brackets", "", w)) for w in words)


def grad(*arguments: Expression) -> Expression:
    """grad(x) or grad(g, x). Any symbol can be called like this: prox(g, gamma, x), B(x)."""
    return Expression(node("name", "grad"))(*arguments)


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
    return _equations(table, size, discrete)


def _equations(table: Matrix, size: int, discrete: bool) -> Model:
    """An equation for each row of (A B; C D), of which the first `size` are the states'."""
    (k,) = symbols("k")
    states = [symbols(f"z{i + 1}")[0] for i in range(size)]
    points = [symbols(f"y{j + 1}")[0] for j in range(len(table) - size)]
    if discrete:
        moved = [z[k + 1] for z in states]
        states, points = [z[k] for z in states], [y[k] for y in points]
    else:
        moved = [z.diff() for z in states]
    gradients = [grad(y).tree for y in points]
    inputs = [*(z.tree for z in states), *gradients]
    rows = [[_term(c, x) for c, x in zip(row, inputs, strict=True) if c] for row in table]
    if len(gradients) > 1:
        # The gradients are mentioned in the order of C's rows, so that y1 is the default measure.
        rows[0].insert(0, _term(numbers.ZERO, total(("+", gradient) for gradient in gradients)))
    sides = zip([*moved, *points], map(total, rows), strict=True)
    return Model("\n".join(str(node("equation", "", left.tree, right)) for left, right in sides))


def _term(coefficient: fmpq, vector: Node) -> tuple[str, Node]:
    sign = "-" if coefficient < 0 else "+"
    return sign, node("product", "**", stored(str(abs(coefficient))), vector)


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
    # The rest point by least squares, with each row scaled to a largest entry of 1.
    floats = left.astype(float)
    weights = 1 / np.maximum(np.abs(table.astype(float)).max(axis=1, keepdims=True), 1e-300)
    estimate = np.linalg.lstsq(floats * weights, right.astype(float) * weights)[0][:, 0]
    estimate[np.abs(estimate) < 1e-13 * np.abs(estimate).max()] = 0
    rest = np.array([_simplest(value) for value in estimate], dtype=object)
    # If each row misses by no more than rounding, its largest term takes up the error.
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
