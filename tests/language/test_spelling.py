"""Equations as people type or paste them give the plain model, or a message with the cause."""

import random

import pytest

import ctlyap
from ctlyap import ModelError
from ctlyap.language.grammar import parse_expression, parse_model
from ctlyap.language.scalars import Scope
from ctlyap.model.setting import prepare

FLOW = "x'' + b*x' + grad(f, x) = 0"
STEP = "x[k+1] = x[k] - alpha*grad(f, x[k])"
SPELLINGS = {
    FLOW: [
        r"\ddot{x} + b\dot{x} + \nabla f(x) = 0",
        r"$\ddot x(t) + b\,\dot x(t) + \nabla f\left(x(t)\right) = 0$.",
        r"\[ \ddot{\mathbf{x}} + b \cdot \dot{\bm x} + \nabla_x f(\mathbf{x}) = 0, \]",
        "\\begin{equation}\\label{eq:1}\n"
        " x^{\\prime\\prime} + b x^\\prime + f'(x) &= 0\n\\end{equation}",
        r"\frac{d^2x}{dt^2} + b\frac{\mathrm{d}x}{\mathrm{d}t} + \nabla f(x) = 0",
        r"\frac{d^{2} x(t)}{dt^{2}} + b\frac{d}{dt}x(t) + \operatorname{grad} f(x) = 0",
        "d²x/dt² + b dx/dt + grad f(x) == 0",
        "ẍ + bẋ + ∇f(x) = 0",
        "𝑥̈(𝑡) + 𝑏𝑥̇(𝑡) + 𝛁𝑓(𝑥(𝑡)) = 0,",
        "x''(t) + b*x'(t) + f′(x(t)) = 0.",
        "“x” + b x’ + ∇f(x) = 0”",
        "\ufeffx″\u00a0+\u200b b\u2009x′ +\r\n\t∇f (x) ＝ ０ # 50%, $1\r",
        "```\n% damped\nx'' + b x' + \\\n nabla f(x) = 0;\n```",
    ],
    STEP: [
        r"x_{k+1} = x_k - \alpha \nabla f(x_k)",
        r"x^{k+1} := x^k - \alpha\nabla f\big(x^{k}\big)",
        r"x^{(k+1)} \gets x^{(k)} - \alpha \nabla f(x^{(k)})",
        "x(k+1) = x(k) - alpha*∇f(x(k))",
        "x(t+1) = x(t) - alpha*∇f(x(t))",
        "x[n+1] = x[n] – α·∇f(x[n])",
        "x_{t+1} = x_t − 𝛼∇f(x_t)",
        "xₖ₊₁ ← xₖ − α∇f(xₖ)",
        "xᵏ⁺¹ = xᵏ − α∇f(xᵏ)",
    ],
    "x[k+1] = x + beta*(x - x[k-1])": ["x⁺ = x + β*(x − x⁻)", "x^+ = x + beta*(x - x^-)"],
    "x' = v; v' = -v": ["x' = v\rv' = -v", r"\dot x = v, \quad \dot v = -v", r"ẋ &= v \\ v̇ &= -v"],
    "x_1' = x_bar": [r"\dot{x}_1 = \bar{x}", r"\dot{x_{1}} = \bar x", "ẋ₁ = x̄"],
    "x[k+1] = prox(g, gamma, x[k])": [r"x_{k+1} = \mathrm{prox}_{\gamma g}(x_k)"],
    "a = epsilon*phi*mu*lambda*beta_1": [r"a = \varepsilon\phi\mu\lambda\beta_{1}", "a = ϵϕµλβ₁"],
}


@pytest.mark.parametrize(
    ("plain", "text"), [(plain, text) for plain, texts in SPELLINGS.items() for text in texts]
)
def test_spellings(plain, text):
    assert list(map(str, parse_model(text))) == list(map(str, parse_model(plain)))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (r"\frac{1}{a}", 1 / 4),
        (r"\tfrac12 a", 2),
        (r"\frac{\sqrt{a} - 1}{\frac{3}{a}}", 4 / 3),
        ("a(1 + 2)^2", 36),
        ("1/(a(1 + 1)²)", 1 / 16),
        ("a⁻¹", 1 / 4),
        ("a^{-1/2}", 1 / 2),
        ("½a", 2),
        ("e^{ln(a)}", 4),
        ("theta(2)", 6),
        ("1.5×10⁻³", 0.0015),
        ("a(t)^2", 16),
    ],
)
def test_values(text, value):
    assert float(Scope({"a": "4", "theta": "3"}, {}).of_text(text)) == pytest.approx(value)


@pytest.mark.parametrize(
    "text",
    [
        r"\mathcal{E}(t) = t^2(f(x(t)) - f^\star)"
        r" + 2\left\|x(t) + \frac{t}{2}\dot x(t) - x^*\right\|_2^2",
        "𝑡²(𝑓(𝑥) − 𝑓(𝑥⋆)) + 2∥𝑥 + 𝑡𝑥̇/2 − 𝑥∗∥².",
        r"t^2 f(x) + 2\langle x + t/2*x', x - x^{\star} + t/2*dx/dt \rangle",
        "t^2*f(x) + a(x + t/2*x')^2",
    ],
)
def test_lyapunov_functions(text):
    plain = prepare("nesterov-flow", lyapunov="t^2*f(x) + 2*|x + t/2*x'|^2").given
    found = prepare("nesterov-flow", lyapunov=text, params={"a": 2} if "a(" in text else {}).given
    assert (found.P == plain.P).all()
    assert found.weights == plain.weights


def test_options_are_spelled_like_equations():
    found = ctlyap.best_rate(
        r"x_{k+1} = x_k - \theta(\epsilon_1 \nabla f(x_k))",
        classes={"𝑓": "strongly‑convex(1)\u00a0& smooth(2²)"},
        params={"ϵ₁": r"\frac{1}{2L}", r"\theta": "２"},
    )
    assert found.rate == pytest.approx(0.75)


def test_a_coefficient_of_time_is_not_multiplied_by_time():
    found = ctlyap.best_rate("x'(t) = -h(t)*grad(x(t)); h(t) = 3", mu=1)
    assert (found.kind, found.rate) == ("exponential", pytest.approx(6))


CHAIN = "; ".join(f"a{i} = a{i + 1}*a{i + 1} + 1" for i in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x' = -0,5*grad(x)", "decimal point"),
        ("x[k+1] = x[k] - cycle(0,5, 1,5)*grad(x[k])", "decimal point"),
        ("x_k+1 = x_k - grad(x_k)", r"write x_\{k\+1\}"),
        ("xk+1 = xk − α∇f(xk)", "brackets or braces"),
        (r"x_{k+1} = x_k - \alpha_k \nabla f(x_k)", "give it an equation"),
        ("x' = -grad(x)    (3)", "equation's number"),
        ("x' = -√μ/L grad(x)", "where the root ends"),
        ("x' = -1/mu(1 + mu)*grad(x)", "ambiguous"),
        ("x' = -h(t + 1)*grad(x); h = 1/t", "ambiguous"),
        ("x' = -step(t)*grad(x); step = 2", "ambiguous"),
        ("x'(t - 1) = -grad(x)", "delay"),
        ("x' = -grad(x); x(0) = 1", "initial value"),
        ("x' = -log t*grad(x)", "needs brackets"),
        ("x'' + ∇²f(x)x' + ∇f(x) = 0", "Hessian"),
        ("x' ∈ -∂f(x)", "subgradient"),
        ("dx = -grad(x) dt + dW", "noise"),
        (r"x' = -\int grad(x)", "LaTeX"),
        ("x' = -grad(x) % why", "comment"),
        ("x' = -grad(х)", "cyrillic"),
        ("x' = -1½ grad(x)", "unexpected"),
        ("# nothing\n\n# a = b", "empty"),
        ("modle.txt", "no such file"),
        ("x' = -exp(exp(exp(9)))*grad(x)", "outside"),
        ("x' = -1e999999*grad(x)", "exponent"),
        ("x' = -exp(exp(exp(t)))*grad(x)", "three exponents"),
        ("x' = -grad(x)" + "".join(f" - grad(x + {i}*x')" for i in range(200)), "100 points"),
        ("x' = -t^t^t*grad(x)", "exponent of an exponent"),
        ("x' = -((t + 1)^100)^100*grad(x)", "degree"),
        (f"x' = -a0*grad(x); {CHAIN}; a40 = t", "degree"),
        (f"x[k+1] = x[k] - a0*grad(x[k]); {CHAIN}; a40 = cycle(1, 2)", "outside"),
        ("x' = -grad(x);" + "a = 1;" * 1000, "at most 500"),
        (
            "x' = -a0*grad(x);" + "".join(f"a{i} = {'-' * 90}a{i + 1};" for i in range(40)),
            "too deep",
        ),
    ],
    ids=lambda text: text[:30],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(ModelError, match=message):
        prepare(text, mu=1)


def test_a_caret_points_into_the_text_as_it_was_pasted():
    with pytest.raises(ModelError, match="line 2, column 18") as caught:
        prepare("# one\r\\dot{x} = -\\mu\\, grda(x)", mu=1)
    _, line, caret = str(caught.value).splitlines()
    assert line[caret.index("^") :] == "grda(x)"


def test_printing_is_tidy():
    assert str(parse_expression("-h*grad(x) + -a*b")) == "-h*grad(x) + (-a*b)"
    assert list(prepare("x' = -exp(-2*mu)*grad(x)", mu=1).rounded) == ["exp(-2*mu)"]


def mutations(seed, count):
    rng, texts = random.Random(seed), [text for texts in SPELLINGS.values() for text in texts]
    texts += [model.equations for model in ctlyap.CATALOGUE.values()]
    pieces = [*"()[]{}^_'|<>,.;=+-*/\\ \n\0tk01xf²ₖ∇√\ud800", "mod(k,2)", "noise", "exp(", "1e99"]
    for _ in range(count):
        text = rng.choice(texts)
        for _ in range(rng.randint(1, 2)):
            at, other = rng.randrange(len(text) + 1), rng.choice(texts)
            new = rng.choice([rng.choice(pieces), other[rng.randrange(len(other)) :][:6], ""])
            text = text[:at] + new + text[at + rng.randrange(3) :]
        yield text


def test_any_text_is_read_or_refused():
    read = 0
    for text in mutations(0, 600):
        try:
            names = [name for name in ("alpha", "beta", "gamma") if name in text]
            prepare(ctlyap.Model(text, {"b": "2", **dict.fromkeys(names, "1/8")}), mu=1, L=4)
        except ModelError:
            continue
        read += 1
        printed = [str(equation) for equation in parse_model(text)]
        assert [str(equation) for equation in parse_model(";".join(printed))] == printed
    assert read > 10
