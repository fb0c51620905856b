"""The printed report, read as a person would read it, against simulations written here.

Nothing is taken from a result but its text. Methods run in the complex plane with 60 digits, flows
on the line with an ODE solver, and noisy flows through their exact second moments on quadratics.
"""

import math
import random
import re
from collections import defaultdict
from functools import cache, partial
from itertools import pairwise, takewhile
from types import SimpleNamespace

import mpmath
import numpy as np
import pytest
from scipy.integrate import quad, solve_ivp

import ctlyap

mp = mpmath.MPContext()
mp.dps = 60
UNITS = (1e-4, 1, 3e5)


class FalseClaim(AssertionError):
    """A simulation contradicts the report."""


def require(holds, what):
    if not holds:
        raise FalseClaim(what)


def draw(rng, low, high, unit=1):
    """A decimal of four digits, which the model's text and the simulation both take exactly."""
    return mp.mpf(f"{float(rng.uniform(low, high) * unit):.4g}")


def printed(case):
    """The report on a case, whose numbers are passed as decimals."""
    question = {key: value for key, value in case.question.items() if value is not None}
    question |= {key: float(question[key]) for key in ("mu", "L") if key in question}
    ask = getattr(ctlyap, question.pop("ask", "best_rate"))
    return str(ask(case.model, **question))


# Reading a report


def inner(a, b):
    return a.real * b.real + a.imag * b.imag


def integral(integrand, first, t):
    """The integrand is scaled by its last value, since it may be beyond a float."""
    last, cuts = integrand(t), None
    if t > 1e4:  # The mass may lie very near either end.
        cuts = [10.0**-j for j in range(1, int(mp.log10(t)) + 1)]
        cuts += [1 - cut for cut in cuts[:12]]

    def scaled(s):
        return float(integrand(first + s * (t - first)) / last)

    return last and quad(scaled, 0, 1, points=cuts, limit=300)[0] * last * (t - first)


KNOWN = {"exp": mp.exp, "log": mp.log, "sqrt": mp.sqrt, "inner": inner}
KNOWN |= {"square": lambda a: inner(a, a), "number": cache(mp.mpf), "__builtins__": {}}
TO_PYTHON = (
    (r"\(f \+ g\)\((.*)\) - \(f \+ g\)\*", r"objective(\1)"),
    (r" - [fx]\*(?=\||$)|(?<=\b[xyz])\(t\)", ""),
    (r"\bgrad\((?:(\w), )?(\w+)\[([^]]*)\]\)", lambda m: f"{m[1] or 'f'}_at_{m[2]}[{m[3]}]"),
    (r"\b([AB])\((\w+)\[([^]]*)\]\)", r"\1_at_\2[\3]"),
    (r"\|([^|]*)\|\^2", r"square(\1)"),
    (r"<([^<>]*)>", r"inner(\1)"),
    (
        r"\[[^]]*\]|(?<![\w.])(\d+\.?\d*(?:e[-+]?\d+)?)",
        lambda m: f'number("{m[1]}")' if m[1] else m[0],
    ),
    (r"\bintegral\(", "integral(lambda t: "),
    (", from ", ", first="),
    ("'", "_dot"),
    (r"\^", "**"),
)


@cache
def compiled(formula):
    for pattern, replacement in TO_PYTHON:
        formula = re.sub(pattern, replacement, formula)
    return compile(formula, "<report>", "eval")


def evaluate(formula, names=(), **more):
    names = KNOWN | dict(names) | more
    names["integral"] = lambda integrand, first=0: integral(integrand, first, names["t"])
    return eval(compiled(formula), names)


def parts(pattern, text):
    match = re.fullmatch(pattern, text)
    assert match, f"cannot read {text!r}"
    return match


class Report:
    """The sentences of a proved report. Any words that are not understood are an error."""

    BOUND = (
        r"(?P<measure>.*?) <= (?P<limit>.*?)"
        r"(?: for k = (?P<steps>\d+, \d+, \d+), \.\.\.| for [kt] >= (?P<since>[\d./]+))?"
        r"(?: until t = (?P<until>[\d./]+))?"
        r"(?:, at the last iterate|, with (?P<replaced>\S+) replaced by the best iterate among "
        r"(?P<among>\S+, \S+), \.\.\., (?P=replaced)(?P<average>, or by their average)?)?"
        r"(?:, where V\((?P<time>[\d./]+)\) = (?P<start>.*) at t = (?P=time))?"
        r"(?:, where (?P<where>.*))?"
    )
    FUNCTION = (
        r"(.*?)(?:, where (.*))?, "
        r"(?:taking x\* = 0 and f\* = 0|each term less its value, or tangent, at the solution)"
    )
    REST = r"at rest: x\[0\] may lie anywhere(?:, and (?P<earlier>x\[-1\] = x\[0\]))?"
    VERIFIED = (
        r"(?:.*?for all t > (?P<after>[\d./]+))?.*?: V (?P<lower>bounds the measure|>= 0), and "
        r"(?P<left>\S+) <= (?P<right>.*?)(?: without the noise)?"
        r"(?:; W bounds the measure, and (?P<second_left>\S+) <= (?P<second_right>.*?))? \([^()]*\)"
    )

    def __init__(self, text):
        self.head, *entries = (" ".join(entry.split()) for entry in re.split(r"\n  (?=\S)", text))
        self.fields = dict(re.sub("^from ", "", entry).split(" ", 1) for entry in entries)
        self.bound = SimpleNamespace(**parts(self.BOUND, self.fields["bound"]).groupdict())
        self.verified = SimpleNamespace(**parts(self.VERIFIED, self.fields["verified"]).groupdict())
        self.V, where = parts(self.FUNCTION, self.fields["V"]).groups()
        clauses = ", ".join(filter(None, (where, self.bound.where)))
        self.definitions = dict(re.findall(r"(\S+) = (.*?)(?=, \S+ = |$)", clauses))
        self.measure = re.sub(r"^E\[(.*)\]$", r"\1", self.bound.measure)
        self.W = self.fields.get("W", "").partition(", where")[0]
        self.rest = re.fullmatch(self.REST, self.fields.get("start", ""))
        self.second_bound = None
        if "rest" in self.fields:  # The first bound is then for any start.
            self.second_bound = self.rest and parts(self.BOUND, self.fields["rest"])
            self.rest = None
        if self.rest:
            self.origin = re.search(r"for every k >= (\d+)", self.fields["verified"])[1]
        else:
            self.origin = re.search(r"V[\[(]([\d./]+)[\])]", self.bound.limit)[1]
        self.noise = self.fields.get("noise", "no_noise").partition("^2")[0]

    def limit(self, level, **names):
        """The bound's right side, if V starts at this level."""
        formula = re.sub(r"max\(V\S+, W\S+?[\])]\)|V[\[(][\d./]+[\])]", "level", self.bound.limit)
        return evaluate(formula, {self.noise: 0} | names, level=level)

    def steps(self, end):
        if not self.bound.steps:
            return range(int(self.bound.since or 0), end)
        first, second, third = map(int, self.bound.steps.split(", "))
        assert third - second == second - first
        return range(first, end, second - first)


# Methods


def along(knots, u):
    """The broken line through the knots, continued at both ends."""
    pieces = [(a, b) for a, b in pairwise(knots) if a[0] < b[0]]
    a, b = next((piece for piece in pieces if u <= piece[1][0]), pieces[-1])
    return a[1] + (b[1] - a[1]) * (u - a[0]) / (b[0] - a[0])


class Bent:
    """A function of the plane whose curvature jumps along two turned axes. It may have a kink."""

    def __init__(self, rng, curvatures, kink):
        self.turn, self.axes = mp.expj(rng.uniform(0, 6)), []
        for _ in range(2):
            knots = []
            for side in (-1, 1):
                u, slope = mp.zero, side * kink * rng.random()
                knots.append((u, slope))
                for width in (0.2 * rng.random(), rng.random(), 1):
                    u, slope = u + side * width, slope + side * width * rng.choice(curvatures)
                    knots.append((u, slope))
            self.axes.append(sorted(knots))

    def each_axis(self, rule, point):
        point = point / self.turn
        return mp.mpc(*map(rule, self.axes, (point.real, point.imag), strict=True))

    def output(self, point):
        return self.turn * self.each_axis(along, point)

    def resolvent(self, step, point):
        def inverse(knots, u):
            return along([(x + step * slope, x) for x, slope in knots], u)

        return self.turn * self.each_axis(inverse, point)

    def value(self, point):
        def area(knots, u):
            ends = sorted({mp.zero, u, *(x for x, _ in knots if 0 < x < u or u < x < 0)})
            return abs(sum((b - a) * along(knots, (a + b) / 2) for a, b in pairwise(ends)))

        both = self.each_axis(area, point)
        return both.real + both.imag


class Linear:
    """Multiplication by a complex number: for a real one, the gradient of a quadratic."""

    def __init__(self, factor):
        self.factor = factor

    def output(self, point):
        return self.factor * point

    def resolvent(self, step, point):
        return point / (1 + step * self.factor)

    def value(self, point):
        return self.factor * inner(point, point) / 2


def member(rng, name, low, high, unit, extreme):
    """A member with curvatures from low to high, or an operator with those two constants."""
    top = 40 * unit if high is None else high
    if extreme is None:
        return Bent(rng, (low, top), kink=unit if high is None else mp.zero)
    if name in "AB" and extreme == 0:
        return Linear(mp.mpc(low, mp.sqrt(top**2 - low**2)))
    return Linear((low, top)[extreme])


class Lazy(dict):
    """A sequence that works out the entries that it lacks."""

    def __init__(self, entry, known=()):
        super().__init__(known)
        self.entry = entry

    def __missing__(self, k):
        self[k] = self.entry(k)
        return self[k]


class Run:
    """A method's iterates. The solution is not 0, nor is each component's output there."""

    def __init__(self, rng, case, extreme):
        def point():
            return mp.mpc(rng.gauss(0, 1), rng.gauss(0, 1))

        self.members = {
            name: member(
                rng, name, *ends, case.unit, extreme if i == 0 else rng.choice((None, 0, 1))
            )
            for i, (name, ends) in enumerate(case.classes.items())
        }
        self.solution, tilt = 3 * point(), case.unit * point() * (len(self.members) - 1)
        self.tilts = dict(zip(self.members, (tilt, -tilt), strict=False))
        self.rest = defaultdict(lambda: self.solution)
        self.x, self.y, self.z = ({k: self.solution + point() for k in (-1, 0)} for _ in range(3))
        self.subgradients = defaultdict(dict)

    def output(self, name, point):
        return self.members[name].output(point - self.solution) + self.tilts[name]

    def implicit(self, name, step, point, variable, k):
        """Set a variable to a prox or a resolvent, and keep the output that this implies."""
        moved = point - self.solution - step * self.tilts[name]
        getattr(self, variable)[k] = found = self.solution + self.members[name].resolvent(
            step, moved
        )
        self.subgradients[name, variable][k] = (point - found) / step - self.tilts[name]

    def names(self, definitions):
        """What a report's names stand for: each is measured from the solution."""
        names = {v: {k: p - self.rest[v] for k, p in getattr(self, v).items()} for v in "xyz"}
        for left, right in definitions.items():
            names[left.removesuffix("[k]")] = Lazy(lambda k, f=right: evaluate(f, names, k=k))
        for variable, points in list(names.items()):
            for name, own in self.members.items():
                names[f"{name}_at_{variable}"] = Lazy(
                    lambda k, own=own, points=points: own.output(points[k]),
                    self.subgradients[name, variable],
                )
        values = {name: cache(own.value) for name, own in self.members.items()}
        return names | values | {"objective": lambda p: sum(f(p) for f in values.values())}


def check_method(text, case, rng):
    report = Report(text)
    for extreme in (0, 1, None, None):
        run, steps = Run(rng, case, extreme), report.steps(12)
        if report.rest and report.rest["earlier"]:
            run.x[-1] = run.x[0]
        for k in range(20):
            case.step(run, k)
        names = run.names(report.definitions)
        V = Lazy(lambda k, names=names: evaluate(report.V, names, k=k))
        W = Lazy(lambda k, names=names: evaluate(report.W, names, k=k)) if report.W else V
        level = max(V[int(report.origin)], W[int(report.origin)])
        rounding = 1e-40 * abs(level)
        for k in steps:
            measure, limit = evaluate(report.measure, names, k=k), report.limit(level, **names, k=k)
            for bounded in bounded_values(report, names, k):
                require(bounded <= limit * (1 + mp.mpf(1e-40)), f"the bound fails at k = {k}")
            if report.rest and k < int(report.origin):
                continue
            require(V[k] >= -rounding, f"V is negative at k = {k}")
            sides = report.verified.left, report.verified.right
            left, right = (evaluate(side, V=V, k=k, measure=measure) for side in sides)
            require(left <= right + rounding, f"V does not decrease as claimed at k = {k}")
            if report.W:
                sides = report.verified.second_left, report.verified.second_right
                left, right = (evaluate(side, V=V, W=W, k=k) for side in sides)
                require(left <= right + rounding, f"W does not decrease as claimed at k = {k}")
            if report.W or (report.verified.lower == "bounds the measure" and not report.rest):
                cover = report.limit(W[k] + rounding, k=int(report.origin))
                require(measure <= cover, f"V does not bound the measure at k = {k}")
        if report.second_bound:
            check_from_rest(report, case, Run(rng, case, extreme))


def check_from_rest(report, case, run):
    run.x[-1] = run.x[0]
    for k in range(14):
        case.step(run, k)
    names = run.names(report.definitions)
    for k in range(int(report.second_bound["since"]), 12):
        measure, limit = (
            evaluate(report.second_bound[n], names, k=k) for n in ("measure", "limit")
        )
        require(measure <= limit * (1 + mp.mpf(1e-40)), f"the bound from rest fails at k = {k}")


def bounded_values(report, names, k):
    """The measure at step k; or at the best of the listed iterates, and at their average."""
    if not report.bound.replaced:
        return [evaluate(report.measure, names, k=k)]
    variable, last = parts(r"(\w+)\[(.*)\]", report.bound.replaced).groups()
    first, second = map(int, re.findall(r"\[(-?\d+)\]", report.bound.among))
    indices = range(first, int(evaluate(last, k=k)) + 1, second - first)
    points = [names[variable][i] for i in indices]
    formula = report.measure.replace(report.bound.replaced, "point")
    values = [min(evaluate(formula, names, point=point) for point in points)]
    if report.bound.average:
        values.append(evaluate(formula, names, point=sum(points) / len(points)))
    return values


def method(model, step, classes, unit, **question):
    if "f" in classes:
        question["mu"], question["L"] = classes["f"]
    return SimpleNamespace(
        model=model, step=step, classes=classes, unit=unit, question=question, check=check_method
    )


def smooth_class(rng, strong, ratio=0.1):
    L = draw(rng, 1, 9, rng.choice(UNITS))
    return draw(rng, 0.3, 2, L * ratio) if strong else mp.zero, L


def momentum(rng, strong, ratio=0.1):
    """Heavy ball, Nesterov's method and those between. The oracle's point has no name."""
    mu, L = smooth_class(rng, strong, ratio)
    a, b = draw(rng, 0.3, 1, 1 / L), draw(rng, 0.1, 0.45)
    c = rng.choice((0, b, draw(rng, 0, b)))
    if ratio < 0.01:
        b = c = 1 - draw(rng, 2, 4, mp.sqrt(mu / L))

    def step(run, k):
        x = run.x
        x[k + 1] = x[k] + b * (x[k] - x[k - 1]) - a * run.output("f", x[k] + c * (x[k] - x[k - 1]))

    model = f"x[k+1] = x[k] + {b}*(x[k] - x[k-1]) - {a}*grad(x[k] + {c}*(x[k] - x[k-1]))"
    return method(
        model, step, {"f": (mu, L)}, L, measure=rng.choice((None, "distance")[: 1 + strong])
    )


def acceleration(rng):
    """A momentum that tends to 1, with too little damping for the power 2."""
    _, L = smooth_class(rng, strong=False)
    a = draw(rng, 0.6, 0.95, 1 / L)

    def step(run, k):
        y = run.y[k] = run.x[k] + (run.x[k] - run.x[k - 1]) * (k - 1) / (k + 1)
        run.x[k + 1] = y - a * run.output("f", y)

    model = f"y[k] = x[k] + (k - 1)/(k + 1)*(x[k] - x[k-1]); x[k+1] = y[k] - {a}*grad(y[k])"
    return method(model, step, {"f": (mp.zero, L)}, L, at="x")


def proximal_point(rng, strong):
    mu, unit = smooth_class(rng, strong)
    a, b = draw(rng, 0.3, 5, 1 / unit), rng.choice((0, draw(rng, 0.05, 0.3)))

    def step(run, k):
        run.implicit("f", a, run.x[k] + b * (run.x[k] - run.x[k - 1]), "x", k + 1)

    model = f"x[k+1] = prox(f, {a}, x[k] + {b}*(x[k] - x[k-1]))"
    return method(model, step, {"f": (mu, None)}, unit)


def proximal_gradient(rng, strong):
    mu, L = smooth_class(rng, strong)
    a, b = draw(rng, 0.4, 1, 1 / L), rng.choice((0, draw(rng, 0.1, 0.4)))

    def step(run, k):
        y = run.y[k] = run.x[k] + b * (run.x[k] - run.x[k - 1])
        run.implicit("g", a, y - a * run.output("f", y), "x", k + 1)

    model = f"y[k] = x[k] + {b}*(x[k] - x[k-1]); x[k+1] = prox(g, {a}, y[k] - {a}*grad(f, y[k]))"
    return method(model, step, {"f": (mu, L), "g": (mp.zero, None)}, L, at="x")


def douglas_rachford(rng):
    mu, L = smooth_class(rng, strong=True)
    a, b = draw(rng, 0.5, 5, 1 / L), draw(rng, 0.5, 1.7)

    def step(run, k):
        run.rest["z"] = run.solution + a * run.tilts["f"]
        run.implicit("f", a, run.z[k], "x", k)
        run.implicit("g", a, 2 * run.x[k] - run.z[k], "y", k)
        run.z[k + 1] = run.z[k] + b * (run.y[k] - run.x[k])

    model = f"x[k] = prox(f, {a}, z[k]); y[k] = prox(g, {a}, 2*x[k] - z[k]); "
    model += f"z[k+1] = z[k] + {b}*(y[k] - x[k])"
    return method(model, step, {"f": (mu, L), "g": (mp.zero, None)}, L)


def operators(rng, reflected):
    """Forward-backward steps, with or without a reflection."""
    m, L = smooth_class(rng, strong=True, ratio=0.3)
    a = draw(rng, 0.15, 0.45, 1 / L if reflected else 3 * m / L**2)
    b = a * reflected

    def step(run, k):
        now, before = (run.output("B", run.x[i]) for i in (k, k - 1))
        run.implicit("A", a, run.x[k] - a * now - b * (now - before), "x", k + 1)

    reflection = f" - {b}*(B(x[k]) - B(x[k-1]))" * reflected
    model = f"x[k+1] = resolvent(A, {a}, x[k] - {a}*B(x[k]){reflection})"
    case = method(model, step, {"B": (m, L), "A": (mp.zero, None)}, L)
    case.question["classes"] = {"B": f"strongly-monotone({m})&lipschitz({L})"}
    return case


def cyclic(mu, L, sizes, b=0, **question):
    def step(run, k):
        x = run.x
        x[k + 1] = x[k] + b * (x[k] - x[k - 1]) - sizes[k % len(sizes)] * run.output("f", x[k])

    model = f"x[k+1] = x[k] - cycle({', '.join(map(str, sizes))})*grad(x[k])"
    model += f" + {b}*(x[k] - x[k-1])" * bool(b)
    return method(model, step, {"f": (mu, L)}, L, **question)


def cycles(rng, strong, history):
    mu, L = smooth_class(rng, strong)
    b = rng.choice((0, draw(rng, 0.05, 0.25)))
    sizes = [draw(rng, 0.3, 1.1 if b else 1.5, 1 / L) for _ in range(rng.choice((1, 2)))]
    sizes.insert(rng.randrange(2), draw(rng, 1.1, 1.4 if b else 2.3, 1 / L))
    return cyclic(mu, L, sizes, b, history=history)


def given_for_method(rng):
    mu, L = smooth_class(rng, strong=True)
    sizes = [draw(rng, 0.3, 1.7, 1 / L) for _ in range(rng.choice((1, 2)))]
    V = rng.choice(("|x[k]|^2", "f(x[k+1])", f"f(x[k]) + {draw(rng, 1, 3, L)}*|x[k-1]|^2"))
    return cyclic(mu, L, sizes, ask="verify", lyapunov=V)


# Flows

JUST_AFTER_ZERO = 1e-24
SLACK = 1 + 1e-6  # For the ODE solver's error.


def quadratic(c):
    return SimpleNamespace(f=lambda x: c * x * x / 2, grad=lambda x: c * x, hessian=lambda x: c)


def softened(low, high):
    """Curvature high at the minimiser, and nearly low away from it."""
    extra = high - low
    return SimpleNamespace(
        f=lambda x: low * x * x / 2 + extra * x * x / (1 + math.hypot(1, 5 * x)),
        grad=lambda x: low * x + extra * x / math.hypot(1, 5 * x),
        hessian=lambda x: low + extra / math.hypot(1, 5 * x) ** 3,
    )


def curvatures(case):
    """The least and the largest. Without an L, the largest is that of 50x² in the case's units."""
    mu, L = (case.question.get(name) for name in ("mu", "L"))
    return float(mu or 0.05 * case.unit), float(L or 100 * case.unit)


def follow(velocity, state, times):
    """The solution at these times. It is found in log t, so that it can start beside a pole."""

    def in_log_time(s, y):
        return math.exp(s) * np.asarray(velocity(math.exp(s), y))

    logs = np.log(times)
    path = solve_ivp(in_log_time, logs[[0, -1]], state, "LSODA", logs, rtol=1e-10, atol=1e-14)
    assert path.success
    return path.y.T


def names_at(report, case, function, t, state):
    names = dict(zip(case.states, map(float, state), strict=True))
    names |= {"t": mp.mpf(t), "f": function.f, "grad": function.grad}
    for left, right in report.definitions.items() if t or not report.bound.start else ():
        names[left] = evaluate(right, names)
    return names


def starting_level(report, case, function, state):
    """V where the bound starts: by the formula in the bound, if there is one."""
    t = evaluate(report.origin)
    names = names_at(report, case, function, t, state)
    return max(evaluate(V, names) for V in (report.bound.start or report.V, report.W) if V)


def times_from(first, origin, last, count):
    early = np.geomspace(max(first, 1e-4 * last), last, count)[1:-1]
    times = sorted({first, origin, *early, *np.linspace(origin, last, count)[1:]})
    return [t for t, later in pairwise([*times, math.inf]) if t == origin or later > t * (1 + 1e-9)]


def check_flow(text, case, rng):
    """The bound and V along paths without noise. The gentle ones begin before the bound's range."""
    report = Report(text)
    since = float(evaluate(report.bound.since or "0"))
    origin = float(evaluate(report.origin)) or JUST_AFTER_ZERO
    last = float(evaluate(report.bound.until)) if report.bound.until else origin + case.horizon
    low, high = curvatures(case)
    bent = softened(low, min(high, 10 * (low + case.unit)))
    for function, early in ((quadratic(low), 0.5), (bent, 0.8), (quadratic(high), 1)):
        times = times_from(early * since or JUST_AFTER_ZERO, origin, last, 12)
        state = [rng.uniform(0.5, 2), rng.uniform(-2, 2)][: len(case.states)]
        if len(state) == 2 and not since and case.pole:
            state[1] = state[0] if "z" in case.states else 0
        path = follow(partial(case.drift, function), state, times)
        level = starting_level(report, case, function, path[times.index(origin)])
        # Once the state is tiny, the solver's error would show.
        samples = takewhile(lambda pair: max(abs(pair[1])) > 1e-5, zip(times, path, strict=True))
        check_path(report, level, [names_at(report, case, function, *pair) for pair in samples])


def decay(report, t):
    return -evaluate(report.verified.right, V=1, t=t)


def check_path(report, level, samples):
    """V' <= -R*V says that exp(∫R)*V does not rise, and that is what the bound starts from."""
    since, after = (evaluate(t or "0") for t in (report.bound.since, report.verified.after))
    origin, before = evaluate(report.origin), mp.inf
    for names in samples:
        t = float(names["t"])
        measure = evaluate(report.measure, names) / SLACK
        covered = t * SLACK >= since and t > JUST_AFTER_ZERO
        if covered:
            require(measure <= limit_at(report, level, t), f"the bound fails at t = {t}")
        if t > after:
            growth = integral(partial(decay, report), origin, names["t"])
            grown = evaluate(report.V, names) * mp.exp(growth)
            require(grown >= 0, f"V is negative at t = {t}")
            require(grown <= before * SLACK, f"V does not decrease as claimed at t = {t}")
            if covered:
                require(grown <= level * SLACK, f"V exceeds its printed start at t = {t}")
                cover = evaluate(report.W, names) * mp.exp(growth) if report.W else grown
                require(measure <= limit_at(report, cover, t), f"V is too small at t = {t}")
            before = grown


def limit_at(report, level, t, **names):
    """A bound that divides by zero at its first time says nothing there."""
    try:
        return report.limit(level, t=mp.mpf(t), **names)
    except ZeroDivisionError:
        assert t == float(evaluate(report.origin))
        return mp.inf


def flow(model, drift, states, unit, horizon=8, pole=True, **question):
    case = SimpleNamespace(model=model, drift=drift, states=states.split(), question=question)
    vars(case).update(unit=unit, horizon=horizon, pole=pole, check=check_flow)
    return case


def decimal(rng, low, high, unit=1):
    return float(f"{rng.uniform(low, high) * unit:.3g}")


def gain(rng):
    """A unit of curvature, and a coefficient for the gradient that suits it."""
    unit = rng.choice(UNITS)
    return unit, decimal(rng, 0.5, 2, 1 / unit)


def oscillator(rng, hessian):
    unit = rng.choice(UNITS)
    mu, pace = decimal(rng, 0.5, 2, unit), math.sqrt(unit)
    a, b = decimal(rng, 0.7, 3, pace), hessian * decimal(rng, 0.1, 0.6, 1 / pace)

    def drift(F, t, y):
        return y[1], -(a + b * F.hessian(y[0])) * y[1] - F.grad(y[0])

    model = f"x'' + {a}*x' + {b}*grad(x)' + grad(x) = 0"
    return flow(model, drift, "x x_dot", unit, 6 / pace, pole=False, mu=mu)


def damped_by_time(r, c, unit, b=0, power=0, **question):
    def drift(F, t, y):
        return y[1], -(r / t + b * F.hessian(y[0]) / t**power) * y[1] - c * F.grad(y[0])

    hessian = f" + {b}*grad(x)'{'/t' * power}" * bool(b)
    return flow(f"x'' + {r}/t*x'{hessian} + {c}*grad(x) = 0", drift, "x x_dot", unit, **question)


def vanishing_damping(rng, low, high, strong=False):
    unit, c = gain(rng)
    mu = decimal(rng, 0.2, 1, unit) if strong else None
    return damped_by_time(round(rng.uniform(low, high), 1), c, unit, mu=mu)


def hessian_damping(rng, power):
    unit, c = gain(rng)
    return damped_by_time(decimal(rng, 3, 5), c, unit, decimal(rng, 0.3, 2, c), power)


def stepped(h, size, unit, averaged=False, **question):
    """Gradient flow with the step size h, and perhaps its running average."""

    def drift(F, t, y):
        return [-size(t) * F.grad(y[0]), *((y[0] - z) / t for z in y[1:])]

    model = f"x' = -{h}*grad(x)" + "; z' = (x - z)/t" * averaged
    return flow(model, drift, "x z" if averaged else "x", unit, at="xz"[averaged], **question)


def power_step(rng, strong=False, a=None, averaged=False):
    unit, c = gain(rng)
    a = round(rng.uniform(0.1, 0.6), 2) if a is None else a
    mu = decimal(rng, 0.2, 1, unit) if strong else None
    return stepped(f"{c}*t^(-{a})", lambda t: c * t**-a, unit, averaged, mu=mu)


def step_without_primitive(rng, strong):
    unit, c = gain(rng)
    mu = decimal(rng, 0.2, 1, unit) if strong else None
    return stepped(f"{c}/(1 + log(1 + t)^2)", lambda t: c / (1 + math.log1p(t) ** 2), unit, mu=mu)


def given_for_flow(rng):
    unit, c = gain(rng)
    r = decimal(rng, 3, 5)
    V = f"{c}*t^2*f(x) + |({r} - 1)*x + t*x'|^2/2"
    span = rng.choice(({}, {"start": decimal(rng, 0.2, 2), "until": decimal(rng, 3, 6)}))
    return damped_by_time(r, c, unit, ask="verify", lyapunov=V, **span)


# Noise


def check_noise(text, case, rng):
    """The expected measure on quadratics, from a point and from the solution itself."""
    check_flow(text, case, rng)
    report, size = Report(text), len(case.states)
    parameters = case.question.get("params", {})
    require(report.noise not in parameters, "the noise has the name of a parameter")
    origin = float(evaluate(report.origin)) or JUST_AFTER_ZERO
    times = times_from(origin, origin, origin + 40, 6)
    sigma = rng.uniform(0.3, 3)

    def moments(function, t, flat):
        A = np.array([case.drift(function, t, column) for column in np.eye(size)]).T
        AM, push = A @ flat.reshape(size, size), sigma * np.array(case.push(t))
        return (AM + AM.T + np.outer(push, push)).ravel()

    for function in map(quadratic, curvatures(case)):
        for x in (0, rng.uniform(0.5, 2)):
            state = [0 if name == "x_dot" else x for name in case.states]
            level = starting_level(report, case, function, state)
            path = follow(partial(moments, function), np.outer(state, state).ravel(), times)
            for t, flat in zip(times[1:], path[1:], strict=True):
                spreads = np.sqrt(abs(flat[:: size + 1]))  # The measure is one state's square.
                mean = evaluate(report.measure, names_at(report, case, function, t, spreads))
                limit = limit_at(report, level, t, **parameters, **{report.noise: sigma})
                require(mean <= limit * SLACK, f"the bound fails in the mean at t = {t:g}")
    check_large_times(report)


def check_large_times(report):
    """Each part of the bound keeps pace with what its line says, and so does the headline."""
    digits = 60
    if "integral" in report.bound.limit:  # Quadrature reaches less far, above all with an exp.
        digits = 6 if "exp" in report.bound.limit else 20
    times = [mp.mpf(10) ** n for n in (digits, 2 * digits)]
    vanishing = []
    for name, level, sigma in (("bias", 1, 0), ("variance", 0, 1)):
        early, late = (limit_at(report, level, t, **{report.noise: sigma}) for t in times)
        vanishing.append(late < early / 1.5)
        if report.fields[name] == "falls faster than every power":
            require(late < early * (times[0] / times[1]) ** 50, f"the {name} falls like a power")
            continue
        pace = parts("behaves like (.*)", report.fields[name])[1].replace("a constant", "1")
        expected = evaluate(pace, t=times[1]) / evaluate(pace, t=times[0])
        require(0.9 < late / early / expected < 1.1, f"the {name} does not behave like {pace}")
    verb = parts("proved: a bound that (tends|does not tend) to zero", report.head)[1]
    require(all(vanishing) == (verb == "tends"), "the headline disagrees with the bound")


def with_noise(case, term, push, **params):
    """The case with a term added to the right side of its first equation."""
    first, separator, rest = case.model.partition(";")
    case.model, case.push, case.check = f"{first} + {term}{separator}{rest}", push, check_noise
    case.question |= {"ask": "bound", "params": params}
    return case


def noisy_descent(rng, powers, strong=False, averaged=False, shift=1, V=None, sigma=False):
    unit, c = gain(rng)
    a, scale = rng.choice(powers), decimal(rng, 1.5, 4, math.sqrt(unit))
    h = f"{c}*(t + {shift})^(-{a})"

    def size(t):
        return c * (t + shift) ** -a

    case = stepped(h, size, unit, averaged, L=decimal(rng, 1.5, 4, unit))
    case.question["mu"] = decimal(rng, 0.3, 1, unit) if strong else None
    if V:
        case.question |= {"lyapunov": V, "measure": "value" if "f(x)" in V else "distance"}
    name = "sigma" if sigma else "s"
    push = [scale, 0][: 1 + averaged]
    return with_noise(
        case, f"{h}*{name}*noise", lambda t: size(t) * np.array(push), **{name: scale}
    )


def noisy_acceleration(rng):
    unit, c = gain(rng)
    r, a = round(rng.uniform(3, 5), 1), rng.choice((1.2, 1.5, 1.7))

    def drift(F, t, y):
        return y[1], -r / t * y[1] - c * t**-a * F.grad(y[0])

    case = flow(f"x'' = -{r}/t*x' - {c}*t^(-{a})*grad(x)", drift, "x x_dot", unit)
    return with_noise(case, f"t^(-{a})*noise", lambda t: (0, t**-a))


# Each family: how to draw a case, how many to draw, and how many of them must be proved.
FAMILIES = {
    "acceleration": (acceleration, 1, 1),
    "momentum": (partial(momentum, strong=True), 4, 4),
    "momentum, convex": (partial(momentum, strong=False), 4, 4),
    "momentum, condition 1e4": (partial(momentum, strong=True, ratio=1e-4), 2, 2),
    "momentum, condition 1e7": (partial(momentum, strong=True, ratio=1e-7), 2, 2),
    "proximal point": (partial(proximal_point, strong=True), 2, 2),
    "proximal point, convex": (partial(proximal_point, strong=False), 3, 3),
    "proximal gradient": (partial(proximal_gradient, strong=True), 2, 2),
    "proximal gradient, convex": (partial(proximal_gradient, strong=False), 3, 3),
    "Douglas-Rachford": (douglas_rachford, 2, 2),
    "forward-backward": (partial(operators, reflected=False), 2, 2),
    "forward-reflected-backward": (partial(operators, reflected=True), 2, 2),
    **{
        f"cycle{'' if strong else ', convex'}, history {history}": (
            partial(cycles, strong=strong, history=history),
            3,
            3,
        )
        for strong in (True, False)
        for history in (0, 1, 2)
    },
    "given V, method": (given_for_method, 4, 4),
    "oscillator": (partial(oscillator, hessian=False), 2, 2),
    "oscillator, Hessian": (partial(oscillator, hessian=True), 2, 2),
    "r/t, r > 3": (partial(vanishing_damping, low=3, high=6), 2, 2),
    "r/t, r < 3": (partial(vanishing_damping, low=1.1, high=2.9), 2, 2),
    "r/t, strongly convex": (partial(vanishing_damping, low=3.1, high=5, strong=True), 1, 1),
    "r/t, Hessian": (partial(hessian_damping, power=0), 1, 1),
    "r/t, Hessian/t": (partial(hessian_damping, power=1), 3, 3),
    "step 1/t": (partial(power_step, a=1), 2, 2),
    "step 1/t, strongly convex": (partial(power_step, a=1, strong=True), 2, 2),
    "step t^-a": (power_step, 2, 2),
    "step t^-a, strongly convex": (partial(power_step, strong=True), 2, 2),
    "average": (partial(power_step, a=0, averaged=True), 1, 1),
    "average, step t^-a": (partial(power_step, averaged=True), 2, 2),
    "integral": (partial(step_without_primitive, strong=False), 1, 1),
    "integral, strongly convex": (partial(step_without_primitive, strong=True), 1, 1),
    "given V, flow": (given_for_flow, 3, 3),
    "noise": (partial(noisy_descent, powers=(0.4, 0.6, 0.75)), 2, 2),
    "noise, sigma": (partial(noisy_descent, powers=(0.6, 0.8), sigma=True), 1, 1),
    "noise, constant step": (partial(noisy_descent, powers=(0,), strong=True), 1, 1),
    "noise, step 1/t": (partial(noisy_descent, powers=(1,), strong=True), 2, 2),
    "noise, integral": (partial(noisy_descent, powers=(0.6,), strong=True), 1, 1),
    "noise, pole": (partial(noisy_descent, powers=(0.3, 0.7), shift=0), 2, 2),
    "noise, pole, integral": (partial(noisy_descent, powers=(0.6,), strong=True, shift=0), 1, 1),
    "noise, average": (partial(noisy_descent, powers=(0.5, 0.6), averaged=True), 1, 1),
    "noise, accelerated": (noisy_acceleration, 2, 2),
    "noise, shrinking |x|^2": (partial(noisy_descent, powers=(0.8, 1), V="|x|^2/(t + 1)"), 1, 1),
    "noise, shrinking f": (partial(noisy_descent, powers=(0.8, 1), V="f(x)/sqrt(t + 1)"), 1, 1),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_printed_claims_hold(family):
    make, count, least = FAMILIES[family]
    proved = 0
    for seed in range(count):
        rng = random.Random(f"{family} {seed}")
        case = make(rng)
        text = printed(case)
        if text.startswith("proved"):
            proved += 1
            try:
                case.check(text, case, rng)
            except Exception as error:
                error.add_note(text)
                raise
    assert proved >= least


def one_step():
    return cyclic(mp.one, mp.mpf(10), [mp.mpf("0.19")], ask="verify", lyapunov="|x[k]|^2")


def long_step():
    return cyclic(
        mp.one, mp.mpf(10), [mp.mpf("0.2"), mp.mpf("0.1")], ask="verify", lyapunov="|x[k]|^2"
    )


def from_rest():
    return cyclic(mp.zero, mp.one, [mp.one])


def steep_start():
    return damped_by_time(3, 1, unit=1, b=1, power=1)


def late_start():
    return stepped("1/t", lambda t: 1 / t, unit=1, mu=0.7)


def steady_noise():
    return noisy_descent(random.Random(0), powers=(0,), strong=True)


FALSIFIED = {
    "constant": (one_step, r"<= (?=\S*V\[0\])", "<= 0.999999999999999*", "bound fails"),
    "from rest": (from_rest, r"<= (?=\S*\|x\[0\])", "<= 0.01*", "bound fails"),
    "linear from rest": (one_step, r"<= (?=\S*\|x\[0\])", "<= 0.99*", "from rest fails"),
    "decrease": (one_step, r"\^2\*V\[k\]", "^2*0.999999999999999*V[k]", "not decrease"),
    "steps": (long_step, r" for k = 0, 2, 4, \.\.\.(?=\n  V)", "", "bound fails"),
    "times": (late_start, r"for t >= 1", "for t >= 0.5", "bound fails"),
    "start": (steep_start, r"(?s)V\(0\) = .*? at\s", "V(0) = 2*|x|^2 at ", "bound fails|exceeds"),
    "noise": (steady_noise, r"\+\s+sigma\^2", "+ 0.01*sigma^2", "fails in the mean"),
    "variance": (steady_noise, "a constant", "log(t)", "does not behave"),
    "headline": (steady_noise, "does not tend", "tends", "headline"),
}


@pytest.mark.parametrize("part", FALSIFIED)
def test_a_falsified_report_is_caught(part):
    make, pattern, replacement, complaint = FALSIFIED[part]
    case = make()
    text = printed(case)
    case.check(text, case, random.Random(0))
    false, changes = re.subn(pattern, replacement, text)
    assert changes == 1
    with pytest.raises(FalseClaim, match=complaint):
        case.check(false, case, random.Random(0))
