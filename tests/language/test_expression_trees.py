"""Random expressions, in every spelling and in every place, against an evaluator written here.

A tree is a numeral, a name, or a tuple of an operation and its operands.
"""

import operator
import random
import re
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import mpmath
import pytest
import sympy

import ctlyap
from ctlyap.language.tree import Node
from ctlyap.model.setting import prepare

mp = mpmath.MPContext()
mp.dps = 60

PARAMETERS = {"a": "0.7", "b": "1.9", "beta_1": "0.35"}
VALUES = PARAMETERS | {"mu": "0.6", "L": "2.3", "t": "1.3"}
NUMBERS, CONSTANTS = (), ("mu", "L")
STEADY = (*PARAMETERS, *CONSTANTS)
TIMED = (*STEADY, "t")
NUMERALS = ("2", "3", "7", "10", "0.5", "1.25", "0.3", "4e-1", "pi")
ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "neg": operator.neg,
}
FUNCTIONS = {"sqrt": mp.sqrt, "exp": mp.exp, "log": mp.log}


# Trees and their values


def grow(rng, names, depth):
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(names if names and rng.random() < 0.6 else NUMERALS)
    kind = rng.choice(("+", "-", "*", "*", "*", "/", "/", "^", "^", "neg", *FUNCTIONS))
    left = grow(rng, names, depth - 1)
    if kind in ("neg", *FUNCTIONS):
        return kind, left
    if kind == "^" and rng.random() < 0.6:
        return kind, left, rng.choice(("2", "3", ("neg", "2"), ("/", "2", "3")))
    return kind, left, grow(rng, names, depth - 1)


def value_of(tree, values=VALUES):
    """Raises ArithmeticError where any part is not real, or is too extreme to compare."""
    if isinstance(tree, str):
        return +mp.pi if tree == "pi" else mp.mpf(values.get(tree, tree))
    kind, *operands = tree
    value = (ARITHMETIC | FUNCTIONS)[kind](*(value_of(operand, values) for operand in operands))
    if isinstance(value, mp.mpc) or not 1e-3 < abs(value) < 1e3:
        raise ArithmeticError
    return value


def leaves(tree):
    return {tree} if isinstance(tree, str) else set().union(*map(leaves, tree[1:]))


def time_depth(tree):
    """In how many exponents t lies at most, or -inf if it is absent."""
    if isinstance(tree, str):
        return 0 if tree == "t" else -mp.inf
    *others, last = map(time_depth, tree[1:])
    return max([*others, last + (tree[0] in ("^", "exp"))])


def random_tree(rng, names, low, high):
    """A tree whose value lies in this range. If it may hold t, it does, and stays in the range.

    The language refuses t in the exponent of an exponent, so no tree has it there.
    """
    times = ("0.1", "1.3", "5") if "t" in names else ("1.3",)
    while True:
        tree = grow(rng, names, 2 if "t" in names else rng.choice((2, 3, 3)))
        try:
            inside = all(low < value_of(tree, VALUES | {"t": t}) < high for t in times)
        except ArithmeticError:
            continue
        if inside and not isinstance(tree, str) and ("t" not in names or 0 <= time_depth(tree) < 2):
            return tree


# Spellings

SUM, PRODUCT, SIGNED, POWER, ATOM = range(5)


class Text(NamedTuple):
    """A spelling, and how tightly it binds. It is open if a factor beside it would be ambiguous."""

    text: str
    rank: int
    open: bool = False


class Plain:
    """Brackets wherever a sign or a power could make a reader pause."""

    times, minus, raised, brackets = "*", "-", "^", "({})"
    least_factor, least_exponent = POWER, ATOM

    def __init__(self, rng):
        self.rng = rng

    def __call__(self, tree):
        if isinstance(tree, str):
            return Text(self.leaf(tree), ATOM)
        kind, *operands = tree
        if kind in FUNCTIONS:
            return self.call(kind, self(operands[0]))
        rules = {"*": self.product, "/": self.quotient, "^": self.power, "neg": self.negative}
        return rules.get(kind, partial(self.sum, kind))(*map(self, operands))

    def within(self, part, rank):
        return part if part.rank >= rank else Text(self.brackets.format(part.text), ATOM)

    def leaf(self, name):
        return name

    def call(self, name, argument):
        return Text(f"{name}({argument.text})", ATOM)

    def sum(self, sign, left, right):
        right = self.within(right, PRODUCT)
        return Text(f"{left.text} {sign.replace('-', self.minus)} {right.text}", SUM)

    def negative(self, part):
        part = self.within(part, self.least_factor)
        return Text(self.minus + part.text, SIGNED, part.open)

    def product(self, left, right):
        left, right = self.within(left, PRODUCT), self.within(right, self.least_factor)
        return Text(left.text + self.times + right.text, PRODUCT, right.open)

    def quotient(self, left, right):
        left, right = self.within(left, PRODUCT), self.within(right, self.least_factor)
        return Text(f"{left.text}/{right.text}", PRODUCT, open=True)

    def power(self, base, exponent):
        base, exponent = self.within(base, ATOM), self.within(exponent, self.least_exponent)
        return Text(base.text + self.raised + exponent.text, POWER, open=True)


class Minimal(Plain):
    """Only the brackets that precedence needs, as in a*-b and a^-b^c."""

    least_factor = least_exponent = SIGNED


class Stars(Minimal):
    raised, times = "**", " * "


class Redundant(Plain):
    def __call__(self, tree):
        depth = self.rng.choice((1, 1, 2))
        return Text("(" * depth + super().__call__(tree).text + ")" * depth, ATOM)


class Braces(Plain):
    """Braces to group, and powers of e."""

    brackets = "{{{}}}"

    def call(self, name, argument):
        if name == "exp":
            return Text(f"e^{{{argument.text}}}", POWER)
        return super().call(name.replace("log", "ln"), argument)


class Juxtaposed(Plain):
    """Such as 2a, a b and 2(a + b)."""

    def product(self, left, right):
        left, right = self.within(left, PRODUCT), self.within(right, POWER)
        if left.open or re.match(r"[\d.]", right.text):
            return super().product(left, right)
        if right.text.startswith(("(", r"\left(")) and re.search(r"(pi|π)$", left.text):
            return super().product(left, right)  # Only a parameter multiplies its brackets.
        glued = re.search(r"(?<![\w.])[\d.]+$|[)}]$", left.text) or right.text[0] == "("
        return Text(left.text + ("" if glued else " ") + right.text, PRODUCT, right.open)


class BeforeBrackets(Juxtaposed):
    """Such as a(b), a(b + 1)^2 and (a(b))^2. The exception is a(t), which is not a product."""

    def product(self, left, right):
        if right.rank == ATOM and right.text not in ("t", *NUMERALS):
            right = Text(f"({right.text})", ATOM)
        return super().product(left, right)


class Unicode(Juxtaposed):
    minus = "−"

    @property
    def times(self):
        return self.rng.choice("·×")

    def leaf(self, name):
        return {"mu": "μ", "beta_1": "β₁", "pi": "π"}.get(name, name)

    def call(self, name, argument):
        if name != "sqrt":
            return super().call(name, argument)
        if re.fullmatch(r"[\w.]+", argument.text) and argument.rank == ATOM:
            return Text(f"√{argument.text}", POWER, open=True)
        return Text(f"√({argument.text})", POWER)

    def quotient(self, left, right):
        bare_root = re.search(r"√[\w.]+$", left.text)
        return super().quotient(self.within(left, ATOM) if bare_root else left, right)

    def power(self, base, exponent):
        if not re.fullmatch(r"−?[23]", exponent.text):
            return super().power(base, exponent)
        raised = exponent.text.translate(str.maketrans("−23", "⁻²³"))
        return Text(self.within(base, ATOM).text + raised, POWER)


class Latex(Juxtaposed):
    brackets = r"\left({}\right)"

    @property
    def times(self):
        return self.rng.choice((r" \cdot ", r" \times "))

    def leaf(self, name):
        return {"mu": r"\mu", "beta_1": r"\beta_{1}", "pi": r"\pi"}.get(name, name)

    def call(self, name, argument):
        if name == "log":
            return Text(rf"\ln\left({argument.text}\right)", ATOM)
        opening = r"\sqrt" if name == "sqrt" else "e^"
        return Text(f"{opening}{{{argument.text}}}", POWER)

    def quotient(self, left, right):
        return Text(rf"\frac{{{left.text}}}{{{right.text}}}", POWER)

    def power(self, base, exponent):
        return Text(f"{self.within(base, ATOM).text}^{{{exponent.text}}}", POWER)


SPELLINGS = (Plain, Minimal, Stars, Redundant, Braces, Juxtaposed, BeforeBrackets, Unicode, Latex)


# Places. Each puts a text somewhere, and returns the number that ctlyap took it for.

DESCENT = "x[k+1] = x[k] - alpha*grad(x[k])"
FLOW = "x' = -alpha*grad(x)"
SMALL_STEP = "x[k+1] = x[k] - 0.001*grad(x[k])"
ENGINE = "clarabel"


def number(value):
    """A rational, or a formula at the time in VALUES."""
    formula = value if isinstance(value, sympy.Basic) else sympy.sympify(str(value), rational=True)
    at_time = formula.subs({s: sympy.Rational(VALUES["t"]) for s in formula.free_symbols})
    return mp.mpf(str(at_time.evalf(50)))


def question(text, **params):
    """The constants, and those parameters that the text holds: an unused one would be refused."""
    plain = re.sub(r"β₁|\\beta_\{1\}", " beta_1 ", text)
    held = {n: v for n, v in PARAMETERS.items() if re.search(f"(?<![a-zA-Z]){n}(?![a-z])", plain)}
    return {"mu": VALUES["mu"], "L": VALUES["L"], "params": held | params}


def step_size(setting):
    return -number(setting.system.dynamics[0, -1])


def with_echo(model, text):
    """The gradient's coefficient, which must be the same if the echo is read instead."""
    setting = prepare(model, **question(text))
    echo = "; ".join(map(str, setting.echo.equations))
    again = prepare(echo, **question(text))
    assert mp.almosteq(step_size(again), step_size(setting), 1e-30), f"the echo is {echo}"
    return step_size(setting)


def as_factor(text):
    """In brackets only if it is a sum."""
    outside, changes = text, 1
    while changes:
        outside, changes = re.subn(r"[({][^(){}]*[)}]", "", outside)
    return f"({text})" if re.search(" [-+−] ", outside) else text


def in_method(text):
    return with_echo(f"x[k+1] = x[k] - {as_factor(text)}*grad(x[k])", text)


def in_flow(text):
    return with_echo(f"x' + ({text}) grad(x) = 0", text)


def in_own_line(model, text):
    return step_size(prepare(f"alpha = {text}\n{model}", **question(text)))


def in_params(model, text):
    setting = prepare(model, **question(text, alpha=text))
    echo = setting.echo.parameters["alpha"]
    if isinstance(echo, Node):
        echo = step_size(prepare(model, **question(str(echo), alpha=str(echo))))
    assert mp.almosteq(number(echo), step_size(setting), 1e-30), f"the echo of {text} differs"
    return step_size(setting)


def in_mu(text):
    return number(prepare(SMALL_STEP, mu=text, L=VALUES["L"]).constants["mu"])


def in_L(text):
    return number(prepare(SMALL_STEP, L=text).constants["L"])


def in_class(text):
    model = "x[k+1] = x[k] - grad(f, x[k]) - grad(g, x[k])"
    setting = prepare(model, classes={"g": f"convex&smooth({text})"}, **question(text))
    return number(setting.components["g"].L)


def in_prox(text):
    return with_echo(f"x[k+1] = prox(f, {text}, x[k])", text)


def in_cycle(text):
    return with_echo(f"x[k+1] = x[k] - cycle({text}, 1/8)*grad(x[k])", text)


def in_function(model, vector, text):
    setting = prepare(model, lyapunov=f"{as_factor(text)}*|{vector}|^2", **question(text))
    return number(setting.given.P[0, 0])


def verified(model, V, **options):
    """The step is long, so that any rate holds. It uses every parameter."""
    model = model.replace("alpha", "100*(a + b + beta_1)")
    result = ctlyap.verify(model, V, engine=ENGINE, **options, **question(model))
    assert result.status != "refuted", result  # With formulas, a true claim may be undecided.
    return result


def in_rate_of_method(text):
    claim = verified("x[k+1] = prox(f, alpha, x[k])", "|x[k]|^2", rate=text).claim
    return number(re.fullmatch(r"V >= 0 and V\[k\+1\] <= (.*)\^2\*V\[k\]", claim)[1])


def in_rate_of_flow(text, **span):
    claim = verified(FLOW, "|x|^2", rate=text, **span).claim
    return -number(re.fullmatch(r"V >= 0 and V' <= (.*)\*V( for .*)?", claim)[1])


def in_start(text):
    return number(verified(FLOW, "|x|^2", start=text).certificate.timing.start)


def in_until(text):
    return number(verified(FLOW, "|x|^2", until=text).certificate.timing.end)


def swept(**where):
    result = ctlyap.sweep(DESCENT, mu=VALUES["mu"], L=VALUES["L"], jobs=1, engine=ENGINE, **where)
    return result.table["alpha"]


def in_sweep(text):
    low, high = swept(vary={"alpha": f"{text}:{text}:2"})
    assert low == high
    return mp.mpf(low)


def in_points(text):
    with open("points.csv", "w", encoding="utf-8") as file:
        file.write(f"alpha\n{text}\n")
    return mp.mpf(swept(points="points.csv")[0])


def in_tune(text):
    """The range is so narrow that any point of it will do."""
    over = {"alpha": (text, f"({text})*(1 + 1e-13)")}
    result = ctlyap.tune(DESCENT, over, mu=VALUES["mu"], L=VALUES["L"], engine=ENGINE)
    return mp.mpf(result.parameters["alpha"])


def in_simulation(text):
    path = ctlyap.simulate(
        SMALL_STEP, f"{as_factor(text)}*x^2", x0=1, until=1, mu=0.01, L=100, engine=ENGINE
    )
    return mp.mpf(path.measure[0])


class Place(NamedTuple):
    """How to use a place, the names that it knows, and how many trees to try in each spelling."""

    read: object
    names: tuple
    trees: int
    span: tuple = (0.02, 40)
    error: float = 1e-30


PLACES = {
    "method": Place(in_method, STEADY, 25, (-40, 40)),
    "flow": Place(in_flow, STEADY, 8, (-40, 40)),
    "flow in t": Place(in_flow, TIMED, 6),
    "own line": Place(partial(in_own_line, DESCENT), STEADY, 12, (-40, 40)),
    "own line in t": Place(partial(in_own_line, FLOW), TIMED, 4),
    "params": Place(partial(in_params, DESCENT), STEADY, 25, (-40, 40)),
    "params in t": Place(partial(in_params, FLOW), TIMED, 4),
    "mu": Place(in_mu, ("L",), 10, (0.02, 2)),
    "L": Place(in_L, NUMBERS, 10),
    "class": Place(in_class, STEADY, 10),
    "prox": Place(in_prox, STEADY, 8),
    "cycle": Place(in_cycle, STEADY, 8),
    "V": Place(partial(in_function, SMALL_STEP, "x[k]"), STEADY, 10, (-40, 40)),
    "V in t": Place(partial(in_function, "x' = -grad(x)", "x"), TIMED, 4),
    "rate of a method": Place(in_rate_of_method, STEADY, 2, (0.02, 1)),
    "rate of a flow": Place(in_rate_of_flow, STEADY, 2),
    "rate in t": Place(partial(in_rate_of_flow, start=0.1, until=5), TIMED, 1),
    "start": Place(in_start, STEADY, 2),
    "until": Place(in_until, STEADY, 2),
    "sweep": Place(in_sweep, CONSTANTS, 2, (0.02, 0.8), 1e-15),
    "points": Place(in_points, CONSTANTS, 2, (0.02, 0.8), 1e-15),
    "tune": Place(in_tune, CONSTANTS, 1, (0.02, 0.8), 1e-12),
    "simulate": Place(in_simulation, NUMBERS, 2, error=1e-11),
}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def misreading(place, text, expected):
    """What is wrong with the way in which the place reads the text, if anything."""
    try:
        found = place.read(text)
    except ctlyap.ModelError as error:
        return f"{text} is refused: {error}"
    if not mp.almosteq(found, expected, place.error):
        return f"{text} is read as {mp.nstr(found, 20)}, not {mp.nstr(expected, 20)}"
    return None


@pytest.mark.parametrize("name", PLACES)
def test_every_spelling_has_the_value_of_its_tree(name):
    place, rng, faults = PLACES[name], random.Random(name), []
    for spelling in SPELLINGS:
        for _ in range(place.trees):
            tree = random_tree(rng, place.names, *place.span)
            faults.append(misreading(place, spelling(rng)(tree).text, value_of(tree)))
    assert not any(faults), "\n".join(filter(None, faults))


# Shapes that random trees seldom take, with the names that they need.
DELICATE = {
    "a(b + 1)": ("*", "a", ("+", "b", "1")),
    "a(b)^2/4": ("/", ("*", "a", ("^", "b", "2")), "4"),
    "(a(b))^2/4": ("/", ("^", ("*", "a", "b"), "2"), "4"),
    "1/(a(b))": ("/", "1", ("*", "a", "b")),
    "(L(mu))^-2": ("^", ("*", "L", "mu"), ("neg", "2")),
    "L(1 - 0.5)^2": ("*", "L", ("^", "0.5", "2")),
    "2^-2^0.5": ("^", "2", ("neg", ("^", "2", "0.5"))),
    "-0.5^2 + 1": ("-", "1", ("^", "0.5", "2")),
    "0.9/2/3": ("/", "0.9", "6"),
}


@pytest.mark.parametrize("name", PLACES)
def test_delicate_spellings(name):
    place = PLACES[name]
    faults = [
        misreading(place, text, value_of(tree))
        for text, tree in DELICATE.items()
        if leaves(tree) & set(VALUES) <= set(place.names)
    ]
    assert faults and not any(faults), "\n".join(filter(None, faults))


# Each with the names that it needs. The last few need none, so they test every place.
AMBIGUOUS = {
    "1/2L": {"L"},
    "1/L(1+a)": {"L", "a"},
    "1/L(1+2)": {"L"},
    "1/2L(x[k]-y[k])": {"L", "x", "y"},
    "√Lμ": {"L", "mu"},
    "√L/μ": {"L", "mu"},
    "√a(b)": {"a", "b"},
    "2^a(b)": {"a", "b"},
    "e^-2t": {"t"},
    "1/2pi": set(),
    "1/2(1+3)": set(),
    "√2/π": set(),
    "e^-2pi": set(),
}
TWO_MEANINGS = "ambiguous|unclear"


@pytest.mark.parametrize("name", PLACES)
def test_ambiguous_spellings_are_refused(name):
    """Where the place knows every name, the reason must be the ambiguity."""
    place, faults = PLACES[name], []
    for text, names in AMBIGUOUS.items():
        try:
            faults.append(f"{text} is read as {place.read(text)}")
        except ctlyap.ModelError as error:
            if names <= set(place.names) and not re.search(TWO_MEANINGS, str(error)):
                faults.append(f"{text} is refused for another reason: {error}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    "right",
    ["x[k] - 1/2L(x[k]-y[k])", "prox(f, 1, x[k] - 1/2L(x[k]-y[k]))", "x[k] - 1/L(x[k]-y[k])"],
)
def test_an_ambiguous_quotient_before_variables_is_refused(right):
    with pytest.raises(ctlyap.ModelError, match=TWO_MEANINGS):
        prepare(f"y[k] = x[k] - grad(x[k])/L; x[k+1] = {right}", L=2)


# Python objects


def as_object(tree, rng):
    """The tree made of symbols. A numeral beside a symbol is a Python number."""
    if isinstance(tree, str):
        return ctlyap.symbols(tree)[0]
    kind, *branches = tree
    operands = [as_object(branch, rng) for branch in branches]
    if kind in FUNCTIONS:
        return ctlyap.symbols(kind)[0](*operands)
    if kind == "*" and branches[0] in STEADY and branches[1] != "t" and rng.random() < 0.5:
        return operands[0](operands[1])
    side = 1 if kind == "^" else rng.randrange(2)
    if kind != "neg" and branches[side] in NUMERALS and branches[side] != "pi":
        operands[side] = rng.choice((float, Fraction))(branches[side])
    return ARITHMETIC[kind](*operands)


@pytest.mark.parametrize("names, count", [(STEADY, 150), (TIMED, 15)], ids=["method", "flow"])
def test_python_objects_have_the_value_of_their_tree(names, count):
    rng, (x, k) = random.Random(count), ctlyap.symbols("x k")
    for _ in range(count):
        tree = random_tree(rng, names, -40, 40)
        size = as_object(tree, rng)
        if "t" in names:
            model = x.diff() == -size * ctlyap.grad(x)
        else:
            model = x[k + 1] == x[k] - size * ctlyap.grad(x[k])
        found = with_echo(model, " ".join(leaves(tree)))
        assert mp.almosteq(found, value_of(tree), 1e-30), model.equations


def test_a_python_number_can_be_raised_to_a_symbol():
    x, k, a = ctlyap.symbols("x k a")
    model = x[k + 1] == x[k] - 2**a * ctlyap.grad(x[k])
    assert mp.almosteq(with_echo(model, "a"), value_of(("^", "2", "a")), 1e-30)
