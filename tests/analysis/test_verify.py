"""Given Lyapunov functions: those of the literature are proved, and wrong ones refuted."""

import math
from fractions import Fraction
from random import Random

import numpy as np
import pytest
from flint import fmpq

import ctlyap
from ctlyap.algebra.signs import Interval
from ctlyap.language.scalars import Scope

FLOW = "x' = -h*grad(x)"
SECOND = "x'' + b*x' + h*grad(x) = 0"
AVERAGED = "x' = -h*grad(x) + h*noise; z' = (x - z)/t"
WEIGHTED = "x' = -h*grad(x) + h*noise; z' = u/integral(u)*(x - z)"
CYCLE = "x[k+1] = x[k] - cycle(1/2, 1/4)*grad(x[k])"
NESTEROV = "t^2*f(x) + 2*|x + t/2*x'|^2"
COROLLARY_6 = "f(x) + 4*mu/9*|x|^2 + 4*sqrt(mu)/3*<x, x'> + |x'|^2/2"
CLASSICAL = "f(x) + |sqrt(mu)*x + x'|^2/2"
DAMPED = "t^p*f(x) + t^p/2*|x'|^2 + p*t^(p-1)*<x, x'> + p*(r+1-p)*t^(p-2)/2*|x|^2"
SQUARE = "t^p*f(x) + |t^p*x' + p*t^(p-1)*x|^2/(2*t^p*h)"
HORIZON = "t/(2*T - t)*f(x) + (T - t)/(2*T - t)^2*|x|^2"
OSCILLATOR = "f(x) + p*|x|^2 + l*<x, x'> + |x'|^2/2"
F = {"mu": 1, "L": 10}


def given(**params):
    return {"params": params}


TRUE = {
    "theorem 1": ("gradient-flow", "f(x)", {"mu": "mu", "rate": "2*mu"}),
    "theorem 1, scaled": ("gradient-flow", "exp(2*mu*t)*f(x)", {"mu": "mu"}),
    "theorem 4": ("gradient-flow", "t*f(x) + |x|^2/2", {}),
    "theorem 4, smooth": ("gradient-flow", "t*f(x) + |x|^2/2", F),
    "theorem 5": ("damped-oscillator", CLASSICAL, {"mu": "mu", "rate": "sqrt(mu)"}),
    "theorem 5, irrational": ("damped-oscillator", CLASSICAL, {"mu": 0.1, "rate": "sqrt(mu)"}),
    "corollary 6": ("damped-oscillator", COROLLARY_6, {"mu": "mu", "rate": "4*sqrt(mu)/3"}),
    "corollary 6, rational": ("damped-oscillator", COROLLARY_6, {"mu": 1, "rate": "4/3"}),
    "corollary 6, irrational": (
        "damped-oscillator",
        COROLLARY_6,
        {"mu": 2, "rate": "4*sqrt(mu)/3"},
    ),
    "corollary 6, smooth": (
        "damped-oscillator",
        COROLLARY_6,
        {"mu": 2, "L": 7, "rate": "4*sqrt(mu)/3"},
    ),
    "theorem 7": ("nesterov-flow", NESTEROV, {}),
    "theorem 7, smooth": ("nesterov-flow", NESTEROV, F),
    "corollary 8": (FLOW, "exp(2*mu*integral(h))*f(x)", {"mu": "mu", **given(h="1/sqrt(1+t)")}),
    "corollary 8, log": (FLOW, "exp(2*mu*integral(h))*f(x)", {"mu": "mu", **given(h="1/(1+t)")}),
    "corollary 8, rate": (FLOW, "f(x)", {"mu": 1, "rate": "2*mu*h", **given(h="2 + sin(t)")}),
    "corollary 8, convex": (FLOW, "log(1+t)*f(x) + |x|^2/2", given(h="1/(1+t)")),
    "corollary 8, no closed form": (FLOW, "integral(h)*f(x) + |x|^2/2", given(h="exp(-t^2)")),
    "a rate in t": ("x' = -grad(x)/t", "f(x)", {"mu": 1, "rate": "2/t"}),
    "r above 3": ("nesterov-flow", "t^2*f(x) + |2*x + t*x'|^2/2 + (r-3)*|x|^2", given(r="3 + s")),
    "r = 1": ("nesterov-flow", DAMPED, given(r=1, p="2*r/3")),
    "r below 3": ("nesterov-flow", DAMPED, given(r="3/(1+s)", p="2*r/3")),
    "dilation": (SECOND, "t^p*f(x) + 2*|x + t/p*x'|^2", given(b="(p+1)/t", h="p^2/4*t^(p-2)")),
    "corollary 16": ("sgd-flow", "integral(h)*f(x) + |x|^2/2", {"L": 1, **given(h="(t+1)^(-2/3)")}),
    "corollary 16, any exponent": (FLOW, "integral(h)*f(x) + |x|^2/2", given(h="(t+1)^(-a)")),
    "constant with noise": ("sgd-flow", "f(x)", F),
    "corollary 18": (AVERAGED, "t*f(z) + |x|^2/(2*h)", {"at": "z"}),
    "corollary 18, best": (
        AVERAGED,
        "t/sqrt(t+1)*f(z) + |x|^2/2",
        {"at": "z", **given(h="1/sqrt(t+1)")},
    ),
    "theorem 19": (
        WEIGHTED,
        "integral(u)*f(z) + u/(2*h)*|x|^2",
        {"at": "z", "mu": "mu", **given(h="2/mu/(t+1)", u="t+1")},
    ),
    "theorem 19, convex": (
        WEIGHTED,
        "integral(u)*f(z) + u/(2*h)*|x|^2",
        {"at": "z", **given(h="1/sqrt(t+1)", u="h")},
    ),
    "theorem 20": (
        "x'' + 3/t*x' + grad(x) + noise = 0; z' = (x - z)/t",
        "t*f(x) + t*f(z) + 3/t*|x|^2 + 2*<x, x'> + t/2*|x'|^2",
        {"at": "z"},
    ),
    "theorem 21": (
        "x'' + 3/t*x' + h*grad(x) + h*noise = 0",
        "sqrt(t)*f(x) + t^2/2*|x'|^2 + t/2*<x, x'> + |x|^2/2",
        given(h="t^(-3/2)"),
    ),
    "horizon": ("gradient-flow", HORIZON, {"until": "T", **given(T=5)}),
    "light damping": (
        "damped-oscillator",
        OSCILLATOR,
        {"mu": 1, "rate": "l", **given(b=1, l="2*b/3", p="b^2/9")},
    ),
    "heavy damping": (
        "damped-oscillator",
        OSCILLATOR,
        {"mu": 1, "rate": "l", **given(b=3, l="b - sqrt(b^2-4)", p="l^2/4")},
    ),
    "semidefinite": (
        "damped-oscillator",
        OSCILLATOR,
        {"mu": 1, "rate": "b - b^2/4", **given(b=2.5, l="b/2", p="l^2/2")},
    ),
    "late": ("gradient-flow", "t^2*f(x)", {"mu": 1, "start": 1}),
    "hessian damping": (
        "x'' + x' + grad(x)' + grad(x) = 0",
        "f(x) + |x' + grad(x)|^2/4 + f(x)",
        {},
    ),
    "descent": ("gradient-descent", "|x[k]|^2", {**F, "rate": 0.9}),
    "descent, value": ("gradient-descent", "f(x[k])", {**F, "rate": 0.9}),
    "proximal point": ("proximal-point", "f(x[k])", {"mu": 1}),
    "proximal point, any mu": ("proximal-point", "|x[k]|^2", {"mu": "mu", "rate": "1/(1 + mu)"}),
    "proximal gradient": ("proximal-gradient", "|x[k]|^2", {**F, "rate": 0.9}),
    "proximal gradient, value": ("proximal-gradient", "f(x[k]) + g(x[k])", F),
    "douglas-rachford": ("douglas-rachford", "|z[k]|^2", {"mu": 1, "L": 4, "rate": "2/3"}),
    "douglas-rachford, irrational": (
        "douglas-rachford",
        "|z[k]|^2",
        {**F, "rate": "sqrt(10)/(1 + sqrt(10))"},
    ),
    "forward": ("forward", "|x[k]|^2", {"mu": 1, "L": 2, "rate": "sqrt(3)/2"}),
    "line search": ("line-search", "f(x[k])", {**F, "rate": "9/11"}),
    "a cycle": (CYCLE, "|x[k]|^2", {"mu": 1, "L": 2, "rate": "sqrt(3/8)"}),
    "noise without L": ("sgd-flow", "f(x)", {"mu": 1}),
    "one quadratic": ("gradient-flow", "f(x)", {"mu": 2, "L": 2, "rate": 4}),
}

FALSE = {
    "too fast": ("gradient-flow", "f(x)", {"mu": 1, "rate": 2.001}),
    "barely too fast": ("damped-oscillator", COROLLARY_6, {"mu": 1, "rate": 1.333333333334}),
    "negative": ("gradient-flow", "f(x) - |x|^2", {"mu": 1}),
    "between the integers": ("gradient-flow", "(t + sin(pi*t)^2)*f(x) + |x|^2/2", {}),
    "only for a while": ("gradient-flow", "t^2*f(x) + 1000*|x|^2", {}),
    "only late": ("gradient-flow", "t^2*f(x)", {"mu": 1}),
    "beyond the horizon": ("gradient-flow", HORIZON, given(T=5)),
    "corollary 8": (
        FLOW,
        "exp(2*mu*integral(h))*f(x)",
        {"mu": 1, "rate": "2*mu*h", **given(h="1/(1+t)")},
    ),
    "corollary 12": (SECOND, SQUARE, given(b="2/t", h=1, p="4/3")),
    "corollary 12, constant": (
        "damped-oscillator",
        "exp(t)*(f(x) + |x' + x|^2/2)",
        {"mu": 1, **given(b=10)},
    ),
    "every r": ("x'' + r/t*x' + grad(x) = 0", "t^2*f(x) + |2*x + t*x'|^2/2 + (r-3)*|x|^2", {}),
    "corollary 16": (
        "sgd-flow",
        "2*integral(h)*f(x) + |x|^2/2",
        {"L": 1, **given(h="(t+1)^(-2/3)")},
    ),
    "corollary 18": (AVERAGED, "t*f(z) + |x|^2/(2*h)", {"at": "z", **given(h="1/sqrt(t+1)")}),
    "theorem 20": (SECOND, SQUARE, given(b="3/t", h=1, p=1)),
    "theorem 21": (SECOND, SQUARE, given(b="3/t", h="t^(-3/2)", p="1/2")),
    "irrational": ("damped-oscillator", CLASSICAL, {"mu": 2, "rate": "1.1*sqrt(mu)"}),
    "descent": ("gradient-descent", "|x[k]|^2", {**F, "rate": 0.89}),
    "a cycle": (CYCLE, "|x[k]|^2", {"mu": 1, "L": 2, "rate": 0.61}),
    "every step size": ("x[k+1] = x[k] - a*grad(x[k])", "f(x[k])", {"L": 1}),
    "a high root": ("gradient-flow", "exp(2.0001*t)*f(x)", {"mu": 1}),
    "heavy ball": ("heavy-ball", "f(x[k])", F),
    "proximal point": ("proximal-point", "f(x[k])", {"mu": 1, "rate": 0.4}),
    "douglas-rachford": ("douglas-rachford", "|z[k]|^2", {**F, "rate": 0.7}),
    "forward": ("forward", "|x[k]|^2", {"mu": 1, "L": 2, "rate": 0.86}),
    "line search": ("line-search", "f(x[k])", {**F, "rate": 0.8}),
    "one quadratic": ("gradient-flow", "f(x)", {"mu": 2, "L": 2, "rate": 5}),
}


@pytest.mark.parametrize("name", TRUE)
def test_a_true_function_is_proved_and_its_certificate_checks(name, tmp_path):
    model, V, asked = TRUE[name]
    result = ctlyap.verify(model, V, engine="clarabel", **asked)
    assert result.status == "proved", str(result)
    ctlyap.save_certificate(result.certificate, tmp_path / "proof.json")
    assert ctlyap.check(tmp_path / "proof.json").status == "proved"


@pytest.mark.parametrize("name", FALSE)
def test_a_false_function_is_refuted(name):
    model, V, asked = FALSE[name]
    result = ctlyap.verify(model, V, engine="clarabel", **asked)
    assert result.status == "refuted", str(result)
    assert result.certificate is None
    assert result.counterexample.violation > 0


@pytest.mark.parametrize(
    ("model", "V", "asked", "exact"),
    [
        ("gradient-flow", "f(x)", {"mu": 3}, "6"),
        ("gradient-flow", "|x|^2", {"mu": "mu"}, "2*mu"),
        ("damped-oscillator", COROLLARY_6, {"mu": 1}, "4/3"),
        ("damped-oscillator", COROLLARY_6, {"mu": "mu"}, "4*sqrt(mu)/3"),
        ("damped-oscillator", CLASSICAL, {"mu": 1, "rate": 0.5}, "1"),
        ("gradient-descent", "|x[k]|^2", {**F, **given(alpha="2/11")}, "9/11"),
        ("proximal-point", "|x[k]|^2", {"mu": 2}, "1/3"),
        ("douglas-rachford", "|z[k]|^2", {"mu": 1, "L": 4}, "2/3"),
    ],
)
def test_a_constant_function_gives_its_best_rate_exactly(model, V, asked, exact):
    assert ctlyap.verify(model, V, engine="clarabel", **asked).exact_rate == exact


def test_an_irrational_best_rate_is_met_from_the_safe_side(engine):
    rate = ctlyap.verify("forward", "|x[k]|^2", mu=1, L=2, engine=engine).rate
    assert 0 <= rate - math.sqrt(3) / 2 < 2e-7


@pytest.mark.parametrize("mu", [1, "mu"])
def test_the_constant_of_corollary_6_is_sharp(mu):
    assert "<= 9*V(0)" in ctlyap.verify("damped-oscillator", COROLLARY_6, mu=mu).bound


def test_the_verdict_follows_the_closed_form_of_gradient_descent():
    random = Random(4)
    for _ in range(12):
        L, alpha = random.randint(2, 30), Fraction(random.randint(1, 19), 10)
        true = max(abs(1 - alpha / L), abs(1 - alpha))
        rate = true + random.choice([-1, 0, 1]) * Fraction(1, 10**4)
        asked = {"mu": 1, "L": L, "rate": rate, "engine": "clarabel", **given(alpha=alpha / L)}
        status = ctlyap.verify("gradient-descent", "|x[k]|^2", **asked).status
        assert status == ("proved" if rate >= true else "refuted"), asked


@pytest.mark.parametrize("name", ["between the integers", "only for a while"])
def test_a_counterexample_can_be_checked_by_hand(name):
    model, V, _ = FALSE[name]
    example = ctlyap.verify(model, V).counterexample
    t, f = example.time, example.values["f(x)"]
    x, g = np.array(example.vectors["x"]), np.array(example.vectors["grad(x)"])
    a, slope, c = t**2, 2 * t, 1000
    if "sin" in V:
        a, slope, c = t + math.sin(math.pi * t) ** 2, 1 + math.pi * math.sin(2 * math.pi * t), 0.5
    assert 0 <= f <= g @ x + 1e-12
    assert slope * f - a * g @ g - 2 * c * g @ x == pytest.approx(example.violation)


@pytest.mark.parametrize(
    ("model", "V", "low", "high"),
    [
        ("gradient-flow", "(t + t^2/10^9)*f(x) + (1 + 1/(t+1))*|x|^2", 5e8, math.inf),
        ("gradient-flow", "(t + t^(3/2)/10^7)*f(x) + |x|^2", 4.4e13, math.inf),
        ("gradient-flow", "(t + 2/(1 + 10^8*(t - 271.8)^2))*f(x) + |x|^2", 271.7, 271.9),
        (
            "x'' + (4 - t/10^9)/t*x' + grad(x) = 0",
            NESTEROV + " + (1 - t/10^9)*|x|^2",
            1e9,
            math.inf,
        ),
        (
            "x' = -grad(x); z' = (x - z)/t",
            "t*f(z) + (1/2 + 1/(t+1) + t/10^25)*|x|^2",
            3e12,
            math.inf,
        ),
    ],
)
def test_a_claim_that_fails_only_far_from_the_usual_samples_is_refuted(model, V, low, high):
    result = ctlyap.verify(model, V)
    assert result.status == "refuted", str(result)
    assert low < result.counterexample.time < high


def test_the_late_counterexample_can_be_checked_by_hand():
    V = "(t + t^2/10^9)*f(x) + (1 + 1/(t+1))*|x|^2"
    example = ctlyap.verify("gradient-flow", V).counterexample
    t, f = example.time, example.values["f(x)"]
    x, g = np.array(example.vectors["x"]), np.array(example.vectors["grad(x)"])
    assert 0 <= f <= g @ x * (1 + 1e-12)
    values = (1 + 2 * t / 1e9) * f - (t + t**2 / 1e9) * g @ g
    squares = -x @ x / (t + 1) ** 2 - 2 * (1 + 1 / (t + 1)) * g @ x
    assert values + squares == pytest.approx(example.violation)
    assert ctlyap.verify("gradient-flow", V, until=5 * 10**8).status == "proved"


def test_data_that_no_member_is_known_to_give_do_not_refute():
    classes = {"f": "inequality(f(x) - f(y) - <grad(y), x - y>)"}
    result = ctlyap.verify("gradient-flow", "f(x)", rate=1, classes=classes)
    assert result.status == "undecided"
    assert not result.counterexample.realised


@pytest.mark.parametrize(
    "V",
    [
        "t*(f(x) - f*) + |x - x*|^2/2",
        "t*(f(x)-f(x*)) + 1/2*||x-x*||^2",
        "V(t) = t(f(x) - f^*) + 0.5 ‖x − x^*‖²",
        "t f(x) + norm(x - x_star)^2/2",
        "t*f(x) + <x, x>/2",
        "t*f(x) + x^2/2",
        "t*f(x) + dot(x* - x, x* - x)/2",
        "t*f(x) + ||x||_2^2/2",
    ],
)
def test_spellings(V):
    assert ctlyap.verify("gradient-flow", V).bound == ctlyap.verify(*TRUE["theorem 4"][:2]).bound


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gradient-flow", "--lyapunov", "f(y)"], "y is not a variable"),
        (["gradient-flow", "--lyapunov", "f(x) + 1"], "expected f(x)"),
        (["gradient-flow", "--lyapunov", "|x'|^2"], "Hessian"),
        (["nesterov-flow", "--lyapunov", "|x + t*v|^2"], "t*v holds no variable"),
        (["gradient-flow", "--lyapunov", " "], "must be a text"),
        (["gradient-flow", "--lyapunov", "f(x)", "--rate", "-1"], "negative"),
        (["gradient-flow", "--lyapunov", "f(x)", "--from", "2", "--until", "1"], "--from"),
        (["proximal-point", "--lyapunov", "t*f(x[k])"], "no time"),
        (["proximal-point", "--lyapunov", "f(x[k])", "--until", "3"], "only a flow"),
    ],
)
def test_bad_input_names_its_cause(cli, arguments, cause):
    done = cli("verify", *arguments)
    assert done.code == 2
    assert cause in done.err


def test_an_integral_has_no_sign_if_its_integrand_was_negative_before_the_start():
    total = Scope({}, {}, exact=True).of_text("integral((t - 2)*exp(-t^2))")
    assert Interval(fmpq(2)).sign(total) != 1


def test_the_command(cli):
    done = cli("verify", "nesterov-flow", "--lyapunov", NESTEROV, "--certificate", "V.json")
    assert (done.code, cli("check", "V.json").code) == (0, 0)
    done = cli("verify", "gradient-flow", "--mu", 1, "--lyapunov", "t^2*f(x)", "--json")
    assert (done.code, done.json["status"], done.json["hint"]) == (1, "refuted", "try --from 1")
    assert 0 < done.json["counterexample"]["time"] < 1
