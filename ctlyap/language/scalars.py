"""Values of parameters and of the scalar parts of an equation."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from flint import fmpq

from ctlyap.algebra import balls, functions, numbers
from ctlyap.algebra.calculus import at_step, integral, natural_offset, phases, value_at
from ctlyap.algebra.ranges import NO_RANGES, Range, Ranges
from ctlyap.algebra.ring import (
    MAX_PERIOD,
    Formula,
    Generator,
    Scalar,
    T,
    all_generators_in,
    common_period,
    cycle,
    holds,
    rational,
    symbol,
    symbols_in,
    varies,
)
from ctlyap.errors import ModelError, TooHard, pointing_at
from ctlyap.language.grammar import parse_expression
from ctlyap.language.meaning import Names, Written, explicit
from ctlyap.language.spelling import MOTION
from ctlyap.language.tree import Node

CONSTANTS = ("mu", "L")
_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?")


type Definition = Scalar | str | Written
"""A parameter's value, or an expression for it."""

type Constants = Mapping[str, Scalar | None]
"""The class's `mu` and `L`, with None for an infinite L."""

_GENERIC_TIME = fmpq(137, 101)
_CANCELLATION = 10**30
_MAX_DEGREE = 400
_LONGEST_FUNCTION = 100_000


def _parsed(source: str | Written) -> Written:
    return Written(parse_expression(source, MOTION), source) if isinstance(source, str) else source


def mentioned(*sources: object) -> frozenset[str]:
    """The names in those of the sources that are expressions."""
    trees = (_parsed(source).node for source in sources if isinstance(source, str | Written))
    named = (node for tree in trees for node in tree.walk() if node.kind in ("name", "call"))
    return frozenset(node.text for node in named)


@lru_cache(maxsize=1024)
def _meaning(source: str | Written, names: Names) -> Written:
    written = _parsed(source)
    return Written(explicit(written.node, written.text, names), written.text)


@lru_cache(maxsize=256)
def _timed(expressions: tuple[tuple[str, str | Written], ...]) -> frozenset[str]:
    """The parameters that depend on t, through any chain of others."""
    uses = {name: mentioned(source) for name, source in expressions}
    timed = {"t", "integral"}
    while more := {name for name, used in uses.items() if used & timed} - timed:
        timed |= more
    return frozenset(timed & uses.keys())


class Scope:
    """Evaluates scalar expressions exactly, and records what it used and what it rounded.

    If it is `exact`, nothing is rounded, and a parameter without a value is a positive symbol.
    Otherwise an irrational number becomes a long rational, and a method's scope has no `time`.
    """

    max_exponent = 100

    def __init__(
        self,
        given: Mapping[str, Definition],
        constants: Constants,
        strict: bool = True,
        exact: bool = False,
        time: bool = True,
    ) -> None:
        self.given, self.constants = given, constants
        self.exact, self._has_time = exact, time or exact
        self.checks_rounding = True
        """A certificate states its rounded parameters, and is about those, so it needs no check."""
        self._has_rounded = False
        self.divergence: fmpq | None = None
        """The first time at which some integral(...) diverges, though its closed form goes on."""
        self.uses_time = False
        """Whether something has asked for t, even if it has cancelled since."""
        self.uses_step = False
        """The same for k."""
        expressions = tuple(item for item in given.items() if isinstance(item[1], str | Written))
        self.names = Names(frozenset([*given, *CONSTANTS, "t"]), _timed(expressions), strict=strict)
        self.used: set[str] = set()
        """The constants that something has asked for."""
        self.values: dict[str, Scalar] = {}
        self.rounded: dict[str, fmpq] = {}
        self.needed: dict[str, None] = {}
        """The parameters that a certificate must state."""
        self.ranges = NO_RANGES
        """If there are any, each formula must be defined throughout them."""
        self._open: list[str] = []

    def value(self, name: str) -> Scalar:
        """The value of a parameter or constant."""
        if name not in self.values and name in self.given:
            self.values[name] = numbers.within_limits(self._parameter(name), name)
        if name in self.values:
            self.needed[name] = None
            return self.values[name]
        if name in self.constants:
            return self._constant(name)
        if name.lower() in ("nan", "inf", "infinity"):
            raise ModelError(f"{(self._open or ['a coefficient'])[-1]} must be finite, not {name}")
        if name == "k":
            raise ModelError("only a method has a step k")
        if name in (*numbers.FUNCTIONS, "grad", "ln") and name != "theta":
            raise ModelError(f"{name} needs brackets, as in {name}(...)")
        return self._unknown(name)

    def _unknown(self, name: str) -> Scalar:
        if name == "t":
            return self._time()
        if self.exact:
            return functions.PI if name == "pi" else self._symbol(name)
        if name == "pi":
            return self._recorded("pi", [], numbers.rounded("pi"))
        raise ModelError(f"the parameter {name} has no value: give one with --set {name}=VALUE")

    def _symbol(self, name: str) -> Scalar:
        """A parameter that has a range; or else any positive number, which ranges must state."""
        if not self.ranges:
            return symbol(name)
        if name not in self.ranges.named:
            own = Range(Generator("symbol", name=name), numbers.ZERO, None)
            self.ranges = Ranges((*self.ranges, own))
        return self.ranges.named[name]

    def _require_sign(self, value: Scalar, node: Node, positive: bool) -> None:
        """Refuse a divisor that may vanish in the ranges, or a radicand that may not be positive.

        This is asked before the ring can cancel it, as in a/a or sqrt(a)^2.
        """
        if not self.ranges or not self.ranges.covers(value) or not symbols_in(value):
            return
        sign = self.ranges.sign(value, strict=True)
        if not sign or (positive and sign < 0):
            fault = "may not be positive" if positive else "may be 0"
            raise ModelError(
                f"{node} is not defined for all {self.ranges}, since {value} {fault}: "
                "narrow the range with --for"
            )

    def _time(self) -> Scalar:
        if not self._has_time:
            raise ModelError("a method has no time t: its coefficients may depend on k")
        self.uses_time = True
        return T

    def _constant(self, name: str) -> Scalar:
        value = self.constants[name]
        self.used.add(name)
        if value is None:
            user = f"{self._open[-1]} = {self.tree(self._open[-1])}" if self._open else "the model"
            raise ModelError(f"{user} needs a finite L: give one with --L")
        return value

    def _parameter(self, name: str) -> Scalar:
        definition = self.given[name]
        if not isinstance(definition, str | Written):
            return definition
        if name in self._open or len(self._open) > 50:
            raise ModelError(f"the parameter {name} is defined by itself, or by too long a chain")
        self._open.append(name)
        value = self.stated(definition)
        self._open.pop()
        return value

    def tree(self, name: str) -> Node:
        """The expression that defines a parameter, with its products explicit."""
        return _meaning(self.given[name], self.names).node

    def stated(self, text: str | Written) -> Scalar:
        """The value of an expression. If it is a rational, that alone goes in a certificate."""
        before = dict(self.rounded), dict(self.needed)
        try:
            value = self.of_text(text)
        except RecursionError:
            raise ModelError("the parameters' definitions are nested too deep") from None
        if isinstance(value, fmpq):
            self.rounded, self.needed = before
        return value

    def of_text(self, text: str | Written) -> Scalar:
        """The value of an expression."""
        written = _meaning(text, self.names)
        return self.evaluate(written.node, written.text)

    def evaluate(self, node: Node, text: str) -> Scalar:
        """The value of an explicit scalar tree; `text` is its source, for error messages."""
        if node.kind == "number":
            return self._number(node.text)
        if node.kind == "name":
            return self.value(node.text)
        if node.kind not in ("sum", "product", "power", "call"):
            raise pointing_at(text, node.position, f"expected a number, not {node},")
        if node.kind == "call" and node.text == "mod":
            return self._phase(node, text)
        if node.kind == "call" and node.text not in numbers.FUNCTIONS:
            raise unknown_function(node, text)
        values = [self.evaluate(child, text) for child in node.children]
        try:
            return self._limited(self._combined(node, values, text), node)
        except TooHard:
            message = "a formula is too long, or of too high a degree,"
            raise pointing_at(text, node.position, message) from None

    def _combined(self, node: Node, values: list[Scalar], text: str) -> Scalar:
        if node.kind == "sum":
            total: Scalar = numbers.ZERO
            for sign, term in zip(node.text, values, strict=True):
                total = self._limited(total + term if sign == "+" else total - term, node)
            if self._has_rounded and self.checks_rounding and _cancels(total, values):
                self._require_accuracy(node, total, text)
            return total
        if node.kind == "product":
            return self.product(node, dict(enumerate(values)))
        if node.text == "cycle":
            return cycle(values)
        return _step_by_step(lambda arguments: self._call(node, arguments, text), values)

    def _require_accuracy(self, node: Node, total: Scalar, text: str) -> None:
        """Refuse a sum that is not 0, but that rounding has left without its digits."""
        true = Scope(self.given, self.constants, self.names.strict, exact=True).evaluate(node, text)
        point = {symbol.name: _GENERIC_TIME for symbol in symbols_in(true)}
        if true and not holds("cycle", true, total):
            size, error = (balls.tight_enclosure(v, point) for v in (true, true - total))
            if abs(error) > abs(size) * 1e-9 and not size.contains(0):
                message = (
                    f"{node} loses its digits, as irrationals are rounded to {numbers.DIGITS},"
                )
                raise pointing_at(text, node.position, message)

    def product(self, node: Node, factors: Mapping[int, Scalar]) -> Scalar:
        """The product of some factors of a product, given by their place in it."""
        result: Scalar = numbers.ONE
        for place, value in factors.items():
            if node.text[place] == "/" and not all(phases(value)):
                raise ModelError(f"division by zero in {node}")
            if node.text[place] == "/":
                self._require_sign(value, node, positive=False)
            result = result / value if node.text[place] == "/" else result * value
            self._limited(result, node)
        return result

    def _phase(self, node: Node, text: str) -> Scalar:
        if len(node.children) != 2 or str(node.children[0]) != "k":
            raise pointing_at(text, node.position, "write mod(k, N)")
        period = _count(self.evaluate(node.children[1], text), "a period")
        return cycle([fmpq(k) for k in range(period)])

    def _call(self, node: Node, values: Sequence[Scalar], text: str) -> Scalar:
        """A power or a function, of values that do not cycle."""
        name = "power" if node.kind == "power" else node.text
        if name in ("min", "max", "abs") and symbols_in(*values):
            raise pointing_at(text, node.position, f"{name} takes only numbers")
        if name in ("min", "max"):
            return min(values) if name == "min" else max(values)
        if name == "list":
            raise pointing_at(text, node.position, "only a method has a list of coefficients")
        if name == "valuation":
            if len(values) != 2 or not all(isinstance(value, fmpq) for value in values):
                raise pointing_at(text, node.position, "write valuation(k + 1, 2)")
            return numbers.valuation(*map(rational, values))
        if name != "power" and len(values) != 1:
            raise pointing_at(text, node.position, f"{name} takes one argument")
        if name == "abs":
            return abs(values[0])
        if name == "theta":
            return numbers.nesterov_theta(_count(values[0], "theta's argument"))
        if name == "sqrt":
            name, values = "power", [values[0], numbers.HALF]
        rationals = [value for value in values if isinstance(value, fmpq)]
        if name == "integral":
            self._time()
        elif len(rationals) == len(values):
            if name == "power" and (exact := numbers.exact_power(*rationals)) is not None:
                return exact
            rounded = numbers.rounded(name, *rationals)  # This also refuses what is out of range.
            if not self.exact:
                return self._recorded(str(node), rationals, rounded)
        self._require_moderate_growth(node, name, values[-1])
        is_whole = isinstance(exponent := values[-1], fmpq) and exponent.q == 1
        if name == "log" or (name == "power" and (not is_whole or exponent < 0)):
            self._require_sign(values[0], node, positive=not is_whole)
        if (value := _exactly(name, values)) is None:
            raise pointing_at(text, node.position, f"{node} is not a finite real number")
        pole = -natural_offset(values[0]) if name == "integral" else numbers.ZERO
        if pole > 0 and value_at(value, pole) is None:
            self.divergence = min(pole, self.divergence or pole)
        return value

    def _number(self, numeral: str) -> fmpq:
        return numbers.within_limits(numbers.from_decimal(numeral), numeral)

    def _limited(self, value: Scalar, node: Node) -> Scalar:
        """The value, unless it is too long or too extreme to compute with."""
        for phase in phases(value):
            numbers.within_limits(phase, node)
        require_degree(value, _MAX_DEGREE)
        return value

    def _require_moderate_growth(self, node: Node, name: str, exponent: Scalar) -> None:
        if name == "power":
            coefficients = exponent.top.coeffs() if isinstance(exponent, Formula) else [exponent]
            if max(map(abs, coefficients)) > self.max_exponent:
                raise ModelError(f"the exponent in {node} is above {self.max_exponent}")
            if _timed_exponents(exponent):
                raise ModelError(f"{node} has t in the exponent of an exponent")
        is_deep = name == "exp" and any(map(_timed_exponents, _timed_exponents(exponent)))
        if is_deep and not self.exact:
            raise ModelError(f"{node} grows too fast: t is three exponents deep")

    def _recorded(self, key: str, arguments: list[fmpq], value: fmpq) -> fmpq:
        self._has_rounded = True
        if self.rounded.setdefault(key, value) != value:
            self.rounded[f"{key} at {', '.join(map(str, arguments))}"] = value
        return value


def _cancels(total: Scalar, terms: list[Scalar]) -> bool:
    """Whether a sum is smaller than its terms by most of the digits that rounding leaves."""
    if not isinstance(total, fmpq) or len(terms) < 2:
        return False
    sizes = (abs(term) for term in terms if isinstance(term, fmpq))
    return abs(total) * _CANCELLATION <= max(sizes, default=numbers.ZERO)


def _exactly(name: str, values: Sequence[Scalar]) -> Scalar | None:
    """A function's value in the ring, or None if it is plainly no real number."""
    try:
        match name:
            case "power":
                value = functions.power(*values)
            case "exp":
                value = functions.exp(*values)
            case "log" if functions.is_plainly_positive(-values[0]):
                return None
            case "log":
                value = functions.log(*values)
            case "sin" | "cos" | "tan":
                value = functions.trigonometric(name, *values)
            case _:
                value = integral(values[0])
    except TooHard:
        raise
    except ModelError:
        return None
    return value if symbols_in(value) or balls.tight_enclosure(value, {}).is_finite() else None


def _timed_exponents(value: Scalar) -> list[Scalar]:
    """The exponents in a formula that depend on t."""
    powers = (g for g in all_generators_in(value) if g.kind in ("exp", "power"))
    return [power.arguments[-1] for power in powers if varies(power.arguments[-1])]


def _step_by_step(function: Callable[[list[Scalar]], Scalar], values: list[Scalar]) -> Scalar:
    """The function of some values, taken at each step if any of them cycles."""
    steps = range(common_period(len(phases(value)) for value in values))
    results = [function([at_step(value, k) for value in values]) for k in steps]
    return results[0] if len(results) == 1 else cycle(results)


def _count(value: Scalar, name: str) -> int:
    """A number of steps."""
    if not isinstance(value, fmpq) or value.q != 1 or not 1 <= value <= MAX_PERIOD + 1:
        raise ModelError(f"{name} must be a whole number from 1 to {MAX_PERIOD}")
    return int(value.p)


def unknown_function(call: Node, text: str) -> ModelError:
    """The error for a name before brackets that is no function and no parameter."""
    hint = f"a parameter needs --set {call.text}=VALUE"
    return pointing_at(text, call.position, f"unknown function {call.text!r} ({hint})")


def require_degree(value: Scalar, most: int) -> None:
    """Refuse a formula of a higher degree, or with a function that is too long to print."""
    if isinstance(value, Formula):
        field = value.field
        degrees = zip(field.generators, value.top.degrees(), value.bottom.degrees(), strict=True)
        for generator, above, below in degrees:
            is_high = generator.kind != "exp" and max(above, below) > most * field.roots[generator]
            if is_high or len(generator.text) > _LONGEST_FUNCTION:
                raise TooHard("a formula is too long, or of too high a degree")


def constant(value: object, name: str, known: Constants | None = None) -> fmpq:
    """A number, or an expression in the `known` constants alone."""
    if not isinstance(value, str):
        return numbers.within_limits(numbers.to_exact(value, name), name)
    if _NUMERAL.fullmatch(value):
        return numbers.within_limits(numbers.from_decimal(value), name)
    if value.strip().lower().lstrip("+-") in ("nan", "inf"):
        raise ModelError(f"{name} must be a finite number, not {value}")
    nodes = list(parse_expression(value).walk())
    names = {n.text for n in nodes if n.kind == "name" or n.text in ("cycle", "integral")}
    if names - {"pi", "e", *(known or ())}:
        raise ModelError(f"{name} must be a number, not {value!r:.60}")
    result = Scope({}, {} if known is None else known).stated(value)
    if not isinstance(result, fmpq):
        raise ModelError(f"{name} must be a number, not {value!r:.60}")
    return numbers.within_limits(result, name)
