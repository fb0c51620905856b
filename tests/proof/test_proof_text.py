"""The printed identities are read back, and evaluated exactly on a run that is written out here."""

import re
import shutil
import subprocess
from dataclasses import replace
from functools import cache

import pytest
import sympy as sp

import ctlyap
from ctlyap.checker import statement
from ctlyap.language.as_latex import as_latex, escaped
from ctlyap.language.tree import stored
from ctlyap.proof.layout import quoted, sentence_latex, sentence_text
from ctlyap.proof.theorem import theorem_of

Q = sp.Rational
t, k, point = sp.symbols("t k point")
# The identities are algebra, so they hold for functions outside the class too.
F, G = point**4 / 4 + point**2 / 2 + point**3 / 5, point**2

CASES = {
    "oscillator": ("damped-oscillator", {"mu": 1, "L": 10}),
    "closed": ("damped-oscillator", {"closed_form": True}),
    "power": ("nesterov-flow", {"params": {"r": 2}}),
    "momentum": ("heavy-ball", {"mu": 1, "L": 10, "params": {"alpha": 0.1, "beta": 0.2}}),
    "sublinear": ("gradient-descent", {"L": 2}),
    "cycle": ("x[k+1] = x[k] - cycle(0.1, 0.2)*grad(x[k])", {"mu": 1, "L": 10}),
    "split": ("proximal-gradient", {"mu": 1, "L": 10}),
    "search": ("line-search", {"mu": 1, "L": 10}),
    "operator": ("forward", {"mu": 1, "L": 3}),
    "noise": ("sgd-flow", {"L": 1, "params": {"h": "(t+1)^(-2/3)"}}),
    "names": ("x_a' = -α_1*grad(x_a) # 100% $\\evil{", {"mu": 1, "params": {"α_1": "1e-7"}}),
}


@cache
def certificate(case):
    model, asked = CASES[case]
    return (ctlyap.bound if case == "noise" else ctlyap.best_rate)(model, **asked).certificate


def grad(*arguments):
    return (G if len(arguments) > 1 else F).diff(point).subs(point, arguments[-1])


def read(text, names):
    """An expression in one dimension."""
    text = re.sub(r"x\*(?=[,)|])", "0", text).replace("V'", "dV").replace("x'", "v")
    text = re.sub(r"\|([^|]*)\|", r"(\1)", re.sub(r"<(.*?)>", r"Mul(\1)", text))
    text = re.sub(r"(\w)\[(k[^\]]*|\d+)\]", r"\1(\2)", text.replace("grad(g,", "grad(0,"))
    known = {"f": sp.Lambda(point, F), "g": sp.Lambda(point, G), "grad": grad, "B": grad}
    return sp.sympify(text, {"t": t, "k": sp.S.Zero, **known, **names}, rational=True)


def identities(case):
    """The displayed equations after the claim: V, the inequalities, and the steps."""
    text = ctlyap.proof_text(certificate(case))
    numbers = dict(re.findall(r"(?m)^      (c\d+) = (\S+) \(about", text))
    text = re.sub(r"    where(\n      c\d+ = .*)+", "", text.partition("Proof.")[2])
    text = re.sub(r"\bc\d+\b", lambda name: f"({numbers[name[0]]})", text.partition("From rest")[0])
    lines = re.findall(r"(?m)^    \S.*(?:\n     .*)*", text)
    return [" ".join(line.split()).removesuffix(" >= 0").split(" = ")[:2] for line in lines]


def check(shown, names):
    steps = 0
    for left, right in shown:
        if match := re.fullmatch(r"(\w+)\(p, ([qd])\)", left):
            own = {name: sp.Symbol(name) for name in ("p", match[2])}
            names[match[1]] = sp.Lambda(tuple(own.values()), read(right, own))
        elif left != "I":
            numbers = names.get("numbers", {})
            assert sp.simplify((read(left, names) - read(right, names)).subs(numbers)) == 0, left
            steps += 1
    assert steps >= 2


@pytest.mark.parametrize("case", ["oscillator", "closed", "power", "noise"])
def test_a_flows_identities_add_up(case):
    x, v, mu = sp.symbols("x v mu")
    damping = {"oscillator": 2, "closed": 2 * sp.sqrt(mu), "power": 2 / t}
    (_, text), *shown = identities(case)
    V = read(text, {})
    if case == "noise":
        slope = -V.diff(x) * grad(x) * (t + 1) ** sp.Rational(-2, 3)
    else:
        slope = V.diff(x) * v - V.diff(v) * (damping[case] * v + grad(x))
    numbers = {x: Q("0.7"), v: Q("-0.4"), t: Q("1.3"), mu: Q("0.64")}
    check(shown, {"V": V, "dV": V.diff(t) + slope, "numbers": numbers})


@pytest.mark.parametrize("case", ["momentum", "sublinear", "cycle", "split", "operator", "search"])
def test_a_methods_identities_add_up(case):
    step = {
        "momentum": lambda i, a, b: b + (b - a) / 5 - grad(b) / 10,
        "sublinear": lambda i, a, b: b - grad(b) / 2,
        "cycle": lambda i, a, b: b - grad(b) / (10, 5)[i % 2],
        "split": lambda i, a, b: (b - grad(b) / 10) / Q("1.2"),
        "operator": lambda i, a, b: b - grad(b) / 9,
        "search": lambda i, a, b: Q("0.3") - b / 2,
    }[case]
    xs = {-4: Q("0.6"), -3: Q("0.9")}
    for i in range(-3, 4):
        xs[i + 1] = step(i, xs[i - 1], xs[i])
    (_, text), *shown = identities(case)
    names = {"x": lambda i: xs[i], "y": lambda i: xs[i + 1] - xs[i]}
    names |= {"d0": sp.S.One * xs[1] - xs[0], "d1": grad(xs[0])}
    check(shown, names | {"V": lambda i: read(text, names | {"k": i})})


def test_the_oscillators_proof_reads_as_published():
    text = ctlyap.proof_text(ctlyap.best_rate("damped-oscillator", mu=1).certificate)
    assert "f(p) - f(q) - <grad(q), p - q> - 0.5*|p - q|^2 >= 0" in text
    assert "= 4/3*interpolation(x*, x)\n      + 2/27*|x|^2" in text


def test_lines_are_wrapped():
    lines = ctlyap.proof_text(certificate("momentum")).splitlines()
    assert max(len(line) for line in lines if "(about " not in line) <= 100


def test_an_irrational_step_is_stated_as_the_rational_that_is_proved():
    result = ctlyap.best_rate("x[k+1] = x[k] - grad(x[k])/sqrt(30)", mu=1, L=5)
    text = ctlyap.proof_text(result.certificate)
    assert "sqrt(30) taken as c1" in text
    assert abs(Q(re.search(r"c1 = (\S+) \(about", text)[1]) ** 2 - 30) < 1e-30


def test_a_false_certificate_is_not_printed():
    good = certificate("oscillator")
    with pytest.raises(ctlyap.ModelError, match="proves nothing"):
        ctlyap.proof_text(replace(good, decay=2 * good.decay))


@pytest.mark.parametrize("case", CASES)
def test_the_tree_of_a_bound_prints_as_the_checkers_sentence(case):
    theorem = theorem_of(certificate(case))
    assert sentence_text(quoted(statement.bound_sentence(theorem))) == theorem["bound"]


def test_latex_of_a_bound():
    sentence = quoted(statement.bound_sentence(theorem_of(certificate("oscillator"))))
    assert sentence_latex(sentence).startswith(r"$f(x(t)) - f^{\star } \le ")
    sentence = quoted(statement.bound_sentence(theorem_of(certificate("split"))))
    assert sentence_latex(sentence).startswith(r"$\|{x}_{k} - x^{\star }\|^{2} \le ")


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("1/3*mu", r"\frac{1}{3}\,\mu "),
        ("-2*t/(3*(t + 1))", r"-\frac{2\,t}{3\,(t + 1)}"),
        ("a - (b - c)", "a - (b - c)"),
        ("(t + 1)^(-mu/2)", r"(t + 1)^{-\mu /2}"),
        ("2*1e-7^2", r"2\,(1\cdot 10^{-7})^{2}"),
        ("0.123456789012...e-7", r"0.123456789012\ldots \cdot 10^{-7}"),
        ("integral(exp(t^2))", r"\int_{0}^{t} (\exp (t^{2}))\,dt"),
        ("integral(1/log(t), from 2, to 5)", r"\int_{2}^{5} (\frac{1}{\log (t)})\,dt"),
        ("grad(g, E[k])", r"\nabla g({E}_{k})"),
    ],
)
def test_latex_of_what_a_certificate_spells(text, latex):
    assert as_latex(stored(text)) == latex


def test_prose_is_escaped():
    assert escaped("5% of \\a_{b}") == r"5\% of \textbackslash{}a\_\{b\}"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(tmp_path):
    body = "\n\n".join(ctlyap.proof_text(certificate(case), latex=True) for case in CASES)
    assert "evil" not in body
    assert "mbox" not in body
    (tmp_path / "p.tex").write_text(
        f"\\documentclass{{article}}\\begin{{document}}\n{body}\n\\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "p.tex"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:]


def test_a_notebook_shows_the_bound_and_v_as_mathematics():
    result = ctlyap.best_rate("damped-oscillator", mu=1)
    assert r"\frac{4}{9}\,\|x\|^{2}" in result._repr_latex_()
    assert r"\le 9\,V(0)" in result._repr_html_()
    assert "&lt;x, x&#x27;&gt;" in result._repr_html_()
    assert ctlyap.best_rate("x' = grad(x)", mu=1)._repr_latex_() is None
