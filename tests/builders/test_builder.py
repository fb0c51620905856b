"""The generic builder against LMIs derived by hand, entry by entry and in symbols."""

from types import SimpleNamespace

import numpy as np
import pytest
import sympy as sp

from ctlyap.builders.build import build
from ctlyap.model.setting import prepare

tau, mu_, b_ = sp.Symbol("tau"), sp.Rational(3, 7), sp.Rational(11, 5)


def rational(value):
    return sp.Rational(str(value))


def lmi(setting, name, symbols, theta):
    """A condition's matrix and value coefficients, with constant `symbols` for its unknowns."""
    template, signals, constants = build(setting, 0, False)
    factors = [1, theta, *map(rational, constants)]
    place = [condition.name for condition in template.conditions].index(name)
    basis = sp.Matrix(np.vectorize(rational)(signals[place]))
    matrix, values = sp.zeros(basis.cols), sp.zeros(len(template.conditions[place].values), 1)
    terms = (term for term in template.conditions[place].terms if term.operand != "derivative")
    for unknown, factor, form, _ in terms:
        for key, coefficient in form.items():
            weight = symbols[unknown.name] * factors[factor] * rational(coefficient)
            if len(key) == 1:
                values[key[0]] += weight
            else:
                matrix += weight * basis.row(key[0]).T * basis.row(key[1])
    return SimpleNamespace(matrix=((matrix + matrix.T) / 2).expand(), values=values.expand())


def test_theorem_1():
    a, c, l1, l2 = sp.symbols("a c l1 l2")
    names = {"f(x)": a, "x, x": c, "interpolation(*, x)": l1, "interpolation(x, *)": l2}
    found = lmi(prepare("gradient-flow", mu="3/7"), "decrease", names, tau)
    S = sp.Matrix([[tau * c - mu_ * (l1 + l2) / 2, l1 / 2 - c], [l1 / 2 - c, -a]])
    assert found.matrix == -S.expand()
    assert found.values[0] == l1 - l2 - tau * a


def test_theorem_5():
    a, p11, p12, p22, l1, l2 = sp.symbols("a p11 p12 p22 l1 l2")
    names = {"f(x)": a, "x, x": p11, "x, x'": p12, "x', x'": p22}
    names |= {"interpolation(*, x)": l1, "interpolation(x, *)": l2}
    setting = prepare("damped-oscillator", mu="3/7", params={"b": "11/5"})
    found = lmi(setting, "decrease", names, tau)
    s12, s13, s23 = (tau - b_) * p12 + p11, l1 / 2 - p12, a / 2 - p22
    S = sp.Matrix(
        [
            [tau * p11 - mu_ * (l1 + l2) / 2, s12, s13],
            [s12, (tau - 2 * b_) * p22 + 2 * p12, s23],
            [s13, s23, 0],
        ]
    )
    assert found.matrix == -S.expand()
    assert found.values[0] == l1 - l2 - tau * a


@pytest.mark.parametrize(("mu", "L", "alpha"), [(1, 10, "1/7"), ("2/3", 5, "3/10")])
def test_the_decrease_condition_of_gradient_descent(mu, L, alpha):
    """In the basis (x0, g0, g1), with the class's inequality in its 4×4 matrix form."""
    setting = prepare("gradient-descent", mu=mu, L=L, params={"alpha": alpha})
    mu, L, alpha = map(rational, (mu, L, alpha))
    q, p11, p12, p22, rho = sp.symbols("q p11 p12 p22 rho")
    P = sp.Matrix([[p11, p12], [p12, p22]])
    M = sp.Matrix(
        [[-mu * L, mu * L, mu, -L], [mu * L, -mu * L, -mu, L], [mu, -mu, -1, 1], [-L, L, 1, -1]]
    )
    points = {
        "x[k]": ([1, 0, 0], [0, 1, 0], [1, 0]),
        "x[k+1]": ([1, -alpha, 0], [0, 0, 1], [0, 1]),
        "*": ([0, 0, 0], [0, 0, 0], [0, 0]),
    }
    now, then = sp.Matrix(points["x[k]"][:2]), sp.Matrix(points["x[k+1]"][:2])
    matrix, values = rho**2 * now.T * P * now - then.T * P * then, sp.Matrix([rho**2 * q, -q])
    names = {
        "f(x[k])": q,
        "x[k], x[k]": p11,
        "x[k], grad(x[k])": p12,
        "grad(x[k]), grad(x[k])": p22,
    }
    for i, (xi, gi, fi) in points.items():
        for j, (xj, gj, fj) in points.items():
            if i != j:
                eta = names[f"interpolation({i}, {j})"] = sp.Symbol(f"eta{i}{j}")
                stacked = sp.Matrix([xi, xj, gi, gj])
                matrix -= eta * stacked.T * M * stacked / (2 * (L - mu))
                values -= eta * (sp.Matrix(fi) - sp.Matrix(fj))
    found = lmi(setting, "decrease", names, rho**2)
    assert found.matrix == matrix.expand()
    assert found.values == values.expand()
