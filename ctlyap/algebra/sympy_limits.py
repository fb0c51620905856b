"""The one use of sympy: the limit, as t grows, of a formula beyond powers and logarithms."""

import math
from typing import Any

import sympy as sp
from flint import fmpq

from ctlyap.algebra import functions
from ctlyap.algebra.as_sympy import TIME, as_sympy
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Formula, Scalar, symbol


def limit(value: Formula) -> Scalar | float | None:
    """A scalar, ±inf, or None if sympy finds no limit that the ring can hold."""
    try:
        found = sp.limit(sp.powsimp(as_sympy(value)), TIME, sp.oo)
        return float(found) if found in (sp.oo, -sp.oo) else _as_scalar(found)
    except NotImplementedError, OverflowError, RecursionError, sp.PoleError:
        return None


def _as_scalar(node: Any) -> Scalar:
    if node.is_Rational:
        return fmpq(node.p, node.q)
    if node.is_Symbol:
        return symbol(node.name)
    if node in (sp.pi, sp.E):
        return functions.PI if node == sp.pi else functions.exp(ONE)
    parts = map(_as_scalar, node.args)
    match node.func.__name__:
        case "Add":
            return sum(parts, ZERO)
        case "Mul":
            return math.prod(parts, start=ONE)
        case "Pow":
            return functions.power(*parts)
        case "exp":
            return functions.exp(*parts)
        case "log":
            return functions.log(*parts)
        case "sin" | "cos" | "tan":
            return functions.trigonometric(node.func.__name__, *parts)
    raise NotImplementedError
