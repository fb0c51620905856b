"""Random models, run from their text by Python itself, and held against the printed bound."""

import math
import re
from itertools import product

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import ctlyap
from ctlyap.model import setting

STEPS = 40


class Kinked:
    """A function of one variable whose curvature jumps, with this slope at the solution."""

    def __init__(self, rng, low, high, solution, slope):
        near = rng.normal(size=10) * 10.0 ** rng.integers(-3, 1, 10)
        knots = np.sort([-1e9, 0, 1e9, *near])
        curvatures = rng.choice([low, high, rng.uniform(low, high)], len(knots) - 1)
        if rng.random() < 0.3:
            curvatures[:] = curvatures[0]
        rises, middle = curvatures * np.diff(knots), int(np.searchsorted(knots, 0))
        self.slopes = np.r_[-np.cumsum(rises[:middle][::-1])[::-1], 0, np.cumsum(rises[middle:])]
        self.knots, self.solution, self.slope = knots, solution, slope

    def __call__(self, x):
        return self.slope + _interpolated(x - self.solution, self.knots, self.slopes)

    def prox(self, step, x):
        shifted = x - self.solution - step * self.slope
        return self.solution + _interpolated(shifted, self.knots + step * self.slopes, self.knots)

    def gap(self, x):
        """The value, less the tangent at the solution."""
        x -= self.solution
        grid = np.unique([0, x, *self.knots[(self.knots - x) * self.knots < 0]])
        slopes = [_interpolated(each, self.knots, self.slopes) for each in grid]
        return np.trapezoid(slopes, grid) * np.sign(x)


def _interpolated(x, xs, ys):
    """As np.interp, but from the end that is nearer 0, so that far knots cost no digits."""
    return np.interp(x, xs, ys) if x >= 0 else -np.interp(-x, -xs[::-1], -ys[::-1])


class Rotation:
    """A linear operator of the plane."""

    def __init__(self, gain, solution, slope):
        self.gain, self.solution, self.slope = gain, solution, slope

    def __call__(self, x):
        return self.slope + self.gain * (x - self.solution)

    def prox(self, step, x):
        return self.solution + (x - self.solution - step * self.slope) / (1 + step * self.gain)


Y = "y[k] = x[k] + c*(x[k] - x[k-1]); "
METHODS = [
    "x[k+1] = x[k] - h*grad(x[k])",
    Y + "x[k+1] = x[k] + b*(x[k] - x[k-1]) - h*grad(y[k])",
    Y + "x[k+1] = x[k] + b*(x[k] - x[k-1]) + d*(x[k-1] - x[k-2]) - h*grad(y[k])",
    "x[k+1] = x[k] + b*(x[k] - x[k-1]) - h*(grad(x[k]) + d*grad(x[k-1]))",
    "y[k] = x[k] - h*c*grad(x[k]); x[k+1] = x[k] - h*grad(y[k])",
    "x[k+1] = y[k] - h*grad(y[k]); y[k+1] = x[k+1] + b*(x[k+1] - x[k])",
    "x[k+1] = x[k] - h*grad(x[k]); z[k+1] = z[k] + c*(x[k+1] - z[k])",
    Y + "x[k+1] = prox(f, h, y[k])",
    "x[k+1] = x[k] - h*cycle(b, 1, c)*grad(x[k])",
    "y[k] = x[k] + cycle(0, b)*(x[k] - x[k-1]); x[k+1] = y[k] - h*grad(y[k])",
    "y[k] = prox(f, h, x[k]); x[k+1] = y[k] + cycle(0, b)*(x[k] - y[k])",
    "x[k+1] = prox(g, h, x[k] - h*grad(f, x[k]))",
    "x[k+1] = prox(g, h*cycle(1, c), x[k] - h*cycle(1, c)*grad(f, x[k]))",
    Y + "x[k+1] = prox(g, h, y[k] - h*grad(f, y[k]))",
    "x[k] = prox(f, h, z[k]); y[k] = prox(g, h, 2*x[k] - z[k]); z[k+1] = z[k] + 2*c*(y[k] - x[k])",
    "y[k] = x[k] - c*h*B(x[k]); x[k+1] = x[k] - c*h*B(y[k])",
    "x[k+1] = resolvent(A, c*h, x[k] - c*h*(B(x[k]) + b*(B(x[k]) - B(x[k-1]))))",
]
FLOWS = {
    "x' = -h*grad(x)": "[-h*grad(x)]",
    "x'' + 3*b*x' + h*grad(x + d*x') = 0": "[x1, -3*b*x1 - h*grad(x + d*x1)]",
    "x' = v - c*h*grad(x); v' = -3*b*v - h*grad(x)": "[v - c*h*grad(x), -3*b*v - h*grad(x)]",
    "x''' + 6*b*x'' + 9*c*x' + h*grad(x + x') = 0": "[x1, x2, -6*b*x2 - 9*c*x1 - h*grad(x + x1)]",
    "x' = -h*grad(x); z' = c*(x - z)": "[-h*grad(x), c*(x - z)]",
    "x' = -h*(t + 1)^(-b)*grad(x)": "[-h*(t + 1)**-b*grad(x)]",
    "x'' + 5*b/t*x' + h*grad(x) = 0": "[x1, -5*b/t*x1 - h*grad(x)]",
    "x' = -h*grad(x); z' = 2*c*(x - z)/t": "[-h*grad(x), 2*c*(x - z)/t]",
}


def question(rng, model):
    """Random parameters, classes and options for a model."""
    L = 10.0 ** rng.choice([0, 0, rng.integers(-12, 13)])
    mu = L * rng.choice([0, 1e-4, 0.01, 0.1, 0.1, 0.5, 0.5, 1])
    b, c, d, h = rng.uniform([0.05, 0.05, -0.1, 0.1], [0.9, 0.9, 0.3, 2]).round(2)
    h = rng.choice([h, h, h / 2, 1, 2 - 1e-6, 2])
    drawn = {"b": b, "c": c, "d": d, "h": float(f"{h / L:.9g}")}
    names = set(re.findall(r"\b[a-z]\b", model))
    asked = {"mu": mu, "L": L, "params": {n: float(v) for n, v in drawn.items() if n in names}}
    if rng.random() < (0.05 if "[" in model and "grad" in model else 0.4):
        asked["L"] = math.inf
    if rng.random() < 0.5:
        asked["at"] = str(rng.choice(sorted(names & set("xy" if "2*x" in model else "xyz"))))
    if "B(" in model:
        lipschitz = f"&lipschitz({L})" if rng.random() < 0.6 else f"&cocoercive({1 / L:.1g})"
        asked |= {"classes": {"B": f"strongly-monotone({mu}){lipschitz}"}, "mu": None, "L": None}
    elif rng.random() < 0.5:
        asked["measure"] = str(rng.choice(["value", "distance"]))
    if "[" in model and rng.random() < 0.3:
        asked["history"] = int(rng.integers(1, 3))
    if "[" in model and rng.random() < 0.15:
        asked["above_one"] = True
    return asked | {"psd": rng.random() < 0.15}, mu, L


def members(rng, model, asked, mu, L):
    """One member of each class, with the solution away from 0 and outputs there that sum to 0."""
    solution, slope = rng.normal() * 3, rng.normal() * L * ("(g," in model or "(A" in model)
    if "B(" in model:
        size = rng.uniform(mu, L) if "cocoercive" in asked["classes"]["B"] else L
        gain = complex(mu, math.sqrt(max(size * (L if size == L else mu) - mu**2, 0)))
        first = Rotation(gain if size == L and mu < L else mu, solution, slope)
        return {"B": first, "A": Rotation(rng.choice([0, 1j, -1j, 100]) * L, solution, -slope)}
    high = L if asked["L"] == L else L * (30 if "'" in model else 1e3)
    first = Kinked(rng, mu, high, solution, slope)
    return {"f": first, "g": Kinked(rng, 0, 1e3 * L, solution, -slope)}


def _names(parts, params):
    return {
        **parts,
        **params,
        **{name: getattr(math, name) for name in ("exp", "log", "sqrt")},
        "grad": lambda *a: (a[0] if len(a) > 1 else parts["f"])(a[-1]),
        "prox": lambda part, step, x: part.prox(step, x),
        "resolvent": lambda part, step, x: part.prox(step, x),
    }


def _python(text):
    return re.sub(r"'+", lambda m: str(len(m[0])), str(text)).replace("^", "**")


def run(model, names, start):
    """A function that evaluates a text at a step, on the path from `start(variable)`."""
    lines = [line.strip() for line in model.split(";")]
    paths = {line[0]: {k: start(line[0]) for k in range(-3, 1)} for line in lines}

    def at(text, k, how=eval):
        return how(text, names | paths | {"k": k, "cycle": lambda *a: a[k % len(a)]})

    for k in range(STEPS + 6):
        for line in lines:
            at(line, k, exec)
    return at


def level(V, shifted, parts):
    """V, and the sum of its terms' sizes. `shifted(text)` is a vector and its value at rest."""
    w = np.array([now - rest for now, rest in map(shifted, V.vectors)])
    P = np.array([[shifted(entry)[0] for entry in row] for row in V.P])
    terms = list((P * np.outer(w, w.conj()).real).flat)
    for name, weight in V.weights.items():
        terms.append(shifted(weight)[0] * parts[name[0]].gap(shifted(name[2:-1])[0]))
    return sum(terms), sum(map(abs, terms))


def measured(result, x, parts, model):
    if result.measure == "gradient":
        return abs(next(iter(parts.values()))(x)) ** 2
    if result.measure == "distance":
        return abs(x - next(iter(parts.values())).solution) ** 2
    return parts["f"].gap(x) + parts["g"].gap(x) * ("(g," in model)


def method_ratio(rng, model, asked, result, parts):
    """The largest measure over its printed bound, along one random path."""
    names, V, part = _names(parts, asked["params"]), result.lyapunov, next(iter(parts.values()))
    rests = {"z": asked["params"]["h"] * part.slope * ("2*x" in model)}
    still = run(model, names, lambda v: part.solution + rests.get(v, 0))
    moving = run(model, names, lambda _: part.solution + rng.normal())
    point, constant, first, law = re.fullmatch(
        r".*?([a-z]\w*\[k[-+\d]*\]).* <= (?:(\S+)\*)?V\[(\d+)\](.*?)(?: for k.*|, [aw].*)?",
        re.sub(r"max\((V\[\d+\]), W\[\d+\]\)", r"\1", result.bound),
    ).groups()

    def shifted(text, k=int(first)):
        def meaning(name):
            known = V.definitions.get(f"{name[1]}[k]")
            later = known and re.sub(r"\bk\b", f"({name[2]})", known)
            return f"({later})" if known else name[0]

        text = re.sub(r"\b([a-z]\w*)\[(k[-+\d]*)\]", meaning, str(text))
        return moving(text, k), still(text, k)

    start, size = max(level(each, shifted, parts) for each in (V, result.second_lyapunov or V))
    period = int([int(first) + 1, *re.findall(r"k = \d+, (\d+)", result.bound)][-1]) - int(first)
    noise, ratios, best = (
        1e-20 * abs(part.slope + part(1e3) if result.measure == "value" else 1),
        [],
        math.inf,
    )
    for k in range(int(first), STEPS, period):
        now = measured(result, shifted(point, k)[0], parts, model)
        best = min(now, best) if "best" in result.bound else now
        bound = float(constant or 1) * (start + 1e-11 * size) * eval(f"1.0{_python(law)}", {"k": k})
        ratios.append(best / (bound + noise) if best < 1e12 * size * float(constant or 1) else 0)
    return max(ratios)


def ratio_from_rest(rng, model, asked, result, parts):
    """The same for a bound in terms of the distance from which the method starts at rest."""
    part, gap = next(iter(parts.values())), rng.normal()
    rests = {"z": asked["params"]["h"] * part.slope * ("2*x" in model)}
    moving = run(
        model, _names(parts, asked["params"]), lambda v: part.solution + gap + rests.get(v, 0)
    )
    left = result.bound.partition(" <= ")[0]
    point, ratios, best = re.search(r"[a-z]\w*\[k[-+\d]*\]", left)[0], [], math.inf
    for k in range(1, STEPS):
        now = measured(result, moving(point, k), parts, model)
        best = min(now, best) if "best" in result.bound else now
        weight = result.rate ** (2 * k) if result.kind == "geometric" else k**-result.rate
        ratios.append(best / (result.constant * gap**2 * weight) if weight > 1e-14 else 0)
    return max(ratios)


def flow_ratio(rng, model, asked, result, parts):
    """The same for a flow. One with a pole at t = 0 is started, and bounded, a little later."""
    names, solution = _names(parts, asked["params"]), parts["f"].solution
    order = max(map(len, re.findall("x('+)", model)))
    states = ["x", "x1", "x2"][:order] + [name for name in "vz" if f"{name}'" in model]
    rest = np.array([solution * (name in "xz") for name in states])
    start = float([0.5 * ("/t" in model), *re.findall(r"t >= (\d+)", result.bound)][-1])
    field = compile(FLOWS[model], "model", "eval")

    def at(text, t, z):
        for name, meaning in result.lyapunov.definitions.items():
            text = re.sub(rf"\b{name}\b", f"({meaning})", str(text))
        return eval(_python(text), names | dict(zip(states, z, strict=True)) | {"t": t})

    path = solve_ivp(
        lambda t, z: eval(field, names | dict(zip(states, z, strict=True)) | {"t": t}),
        (start, start + 12),
        rest + rng.normal(size=len(rest)),
        "LSODA",
        start + np.linspace(0.05, 12, 30),
        dense_output=True,
        rtol=1e-9,
        atol=1e-10,
    )
    first = path.sol(start)
    V, size = max(
        level(each, lambda s: (at(s, start, first), at(s, start, rest)), parts)
        for each in (result.lyapunov, result.second_lyapunov or result.lyapunov)
    )
    law = re.sub(
        r"max\(V\(0\), W\(0\)\)|V\(\d+\)",
        "V",
        re.split(" for t|, where", result.bound.split(" <= ")[1])[0],
    )
    if "/t" in model and "exp" in law:
        return 0
    noise = 1e-12 * (parts["f"].gap(solution + 1) if result.measure == "value" else 1)
    point = re.search(r"(\w+)\(t\)", result.bound)[1]
    return max(
        measured(result, at(point, t, z), parts, model)
        / (eval(_python(law), names | {"t": t, "V": V + 1e-9 * size}) + noise)
        for t, z in zip(path.t, path.y.T, strict=True)
    )


def trial(seed, models, paths=3):
    """A random question, its result, and how near simulated paths come to the bound."""
    rng = np.random.default_rng(seed)
    model = models[seed % len(models)]
    asked, mu, L = question(rng, model)
    result, ratios = ctlyap.best_rate(model, **asked), [0]
    for _ in range(paths if result.certificate else 0):
        parts = members(rng, model, asked, mu, L)
        checks = [flow_ratio]
        if "[" in model:
            checks = [method_ratio] if "V[" in result.bound else []
            checks += [ratio_from_rest] if result.constant else []
        ratios += [check(rng, model, asked, result, parts) for check in checks]
    return model, asked, result, max(ratios)


@pytest.mark.parametrize("seed", range(4 * len(METHODS)))
def test_no_simulated_method_breaks_its_bound(seed):
    *_, result, ratio = trial(seed, METHODS)
    assert ratio <= 1 + 1e-5
    assert result.status != "proved" or ctlyap.check(result.certificate).status == "proved"


@pytest.mark.parametrize("seed", range(2 * len(FLOWS)))
def test_no_simulated_flow_breaks_its_bound(seed):
    *_, result, ratio = trial(seed, list(FLOWS), paths=1)
    assert ratio <= 1 + 1e-5
    assert result.status != "undecided"


@pytest.mark.parametrize(
    ("model", "asked"),
    [
        (METHODS[9], {"at": "x", "L": 10, "params": {"b": 0.8, "h": 0.1}}),
        (METHODS[10], {"L": 10, "params": {"b": 0.8, "h": 2}}),
    ],
)
def test_points_that_agree_at_one_step_of_a_cycle_are_not_confused(model, asked):
    result, rng = ctlyap.best_rate(model, mu=1, history=1, **asked), np.random.default_rng(0)
    # The measured point has an oracle of its own, and is not mistaken for another variable.
    point = "x" if "at" in asked else "y"
    assert result.bound.startswith(f"f({point}[k])")
    assert f"f({point}[k])" in result.lyapunov.weights
    ratios = [
        method_ratio(rng, model, asked, result, members(rng, model, asked, 1, 10))
        for _ in range(20)
    ]
    assert 1e-3 < max(ratios) <= 1 + 1e-5


@pytest.mark.parametrize("model", METHODS + list(FLOWS)[:5])
def test_a_compiled_model_is_the_realised_one(model, monkeypatch):
    def described(params):
        try:
            system = setting.prepare(model, mu=1, L=2, params=params).system
        except ctlyap.ModelError as error:
            return str(error)
        rows = (system.dynamics, system.points, system.measured)
        return [row.tolist() for row in rows], system.states, system.outputs, system.transient

    names = sorted(set(re.findall(r"\b[bcdh]\b", model)))
    grid = [dict(zip(names, v, strict=True)) for v in product([1, -1, 0.5], repeat=len(names))]
    fast = list(map(described, grid))
    monkeypatch.setattr("ctlyap.model.reading.compiled", lambda *_: None)
    assert fast == list(map(described, grid))


@pytest.mark.parametrize("seed", range(9))
def test_no_second_moment_on_a_quadratic_breaks_the_variance(seed):
    model, drift, last = [
        ("x' = -h*grad(x) + h*noise", lambda t, c: [[-c]], 0),
        ("x' = -h*grad(x) + h*noise; z' = (x - z)/t", lambda t, c: [[1 / -t, 1 / t], [0, -c]], 1),
        ("x'' + 3/t*x' + h*grad(x) + h*noise = 0", lambda t, c: [[0, 1], [-c, -3 / t]], 1),
    ][seed % 3]
    power, at = [0, 0.5, 0.75][seed // 3], "z" if "z" in model else "x"
    result = ctlyap.bound(model, L=2, params={"h": f"(t + 1)^(-{power})"}, at=at)
    law = re.split(" for t|, where", result.bound.split(" <= ")[1])[0]
    law = _python(re.sub(r"V\(\d+\)", "0", law))
    start = float([0, *re.findall(r"t >= (\d+)", result.bound)][-1])

    def slope(t, moments):
        step, P = (t + 1) ** -power, moments.reshape(last + 1, -1)
        A, noise = np.array(drift(t, 2 * step)), np.diag([0] * last + [step**2])
        return (A @ P + P @ A.T + noise).ravel()

    times, zero = start + np.geomspace(0.05, 40, 20), np.zeros((last + 1) ** 2)
    path = solve_ivp(slope, (start + 1e-6, times[-1]), zero, "LSODA", times, rtol=1e-8, atol=1e-13)
    bounds = [eval(law, _names({}, {"t": t, "sigma": 1})) for t in times]
    assert 0.01 < max(path.y[0] / bounds) <= 1 + 1e-5
