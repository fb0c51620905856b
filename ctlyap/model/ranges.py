"""The ranges of a model's parameters, from `ranges`, `mu` and `L`; and what they must keep."""

from collections.abc import Mapping, Sequence

from flint import fmpq

from ctlyap.algebra.calculus import substitute
from ctlyap.algebra.numbers import Number, to_exact
from ctlyap.algebra.ranges import Range, Ranges, point_text
from ctlyap.algebra.ring import STEP, TIME, Generator, Scalar, holds, rational, symbols_in
from ctlyap.errors import ModelError
from ctlyap.language.equations import RESERVED
from ctlyap.language.grammar import plain_name
from ctlyap.language.scalars import CONSTANTS, Definition, Scope, mentioned
from ctlyap.model.classes import Component
from ctlyap.model.components import constants_of, is_infinite, is_symbol, names_in_class

type Span = str | Sequence[Number | str | None]
"""`"0:2/L"` or `(0, "2/L")`."""
type _Ends = tuple[fmpq | str | None, fmpq | str | None]

_MOST_PARAMETERS = 8
_POSITIVE: _Ends = fmpq(0), None


def has_ranges(keywords: Mapping[str, object]) -> bool:
    """Whether the question is about a range. `mu="mu"` alone is a plain positive symbol."""
    mu, L = keywords.get("mu"), keywords.get("L")
    has_symbol = is_symbol(L, "L") or (is_symbol(mu, "mu") and not is_infinite(L))
    return bool(keywords.get("ranges")) or has_symbol


def require_numbers(keywords: Mapping[str, object]) -> None:
    """Refuse a question about a range, for what has no meaning there."""
    if has_ranges(keywords):
        raise ModelError(
            "this needs a number for each parameter, and for mu and L: only `rate` and `verify` "
            "take symbols and --for, and not with --steps"
        )


def _ends(name: str, span: object) -> _Ends:
    parts = span.split(":") if isinstance(span, str) else span
    if not isinstance(parts, Sequence) or len(parts) != 2 or "" in map(str.strip, map(str, parts)):
        raise ModelError(f"the range of {name} must be LO:HI, such as 0:1 or 1:inf")
    found: list[fmpq | str | None] = []
    for end, is_low in zip(parts, (True, False), strict=True):
        text = str(end).strip()
        if end is not None and not is_infinite(text.removeprefix("-")):
            found.append(text if isinstance(end, str) else to_exact(end, f"an end of {name}"))
        elif end is None or text.startswith("-") == is_low:
            found.append(None)
        else:
            raise ModelError(f"the range of {name} is empty")
    return found[0], found[1]


def stated_ends(ranges: object) -> dict[str, _Ends]:
    """The ends of each range as they were given. None is infinite."""
    if not isinstance(ranges, Mapping):
        raise ModelError("ranges must be a dictionary, such as {'a': '0:1'}")
    stated = {}
    for spelled, span in ranges.items():
        name = plain_name(str(spelled))
        if name in stated:
            raise ModelError(f"{name} has two ranges")
        if not name.isidentifier() or name in {*RESERVED, "steps", "pi", "inf"} - {*CONSTANTS}:
            raise ModelError(f"{name} cannot have a range: only a parameter, mu or L can")
        stated[name] = _ends(name, span)
    return stated


def given_constants(keywords: Mapping[str, object]) -> dict[str, Definition]:
    """Those of `mu` and `L` that have a finite value, or an expression."""
    constants = {name: keywords.get(name) for name in CONSTANTS}
    return {
        name: value if isinstance(value, str) else to_exact(value, name)
        for name, value in constants.items()
        if not is_infinite(value) and not is_symbol(value, name)
    }


class _RangeReader(Scope):
    """Reads a range when its symbol is first asked for, and so puts the ranges in order."""

    def __init__(
        self,
        stated: Mapping[str, _Ends],
        definitions: Mapping[str, Definition],
        constants: Mapping[str, object],
        classes: Mapping[str, str],
    ) -> None:
        own = given_constants(constants)
        for name in stated.keys() & own.keys():
            raise ModelError(f"{name} has both a value and a range: give --{name} {name}")
        self._stated = dict(stated)
        # These stand for their symbols, and are listed so that a(1 - b) is read as a product.
        ranged: dict[str, Definition] = dict.fromkeys(stated, "0")
        super().__init__({**definitions, **own, **ranged}, {}, exact=True)
        self._classes = {} if any(value is not None for value in constants.values()) else classes
        self._symbols = {name for name, value in constants.items() if is_symbol(value, name)}
        # Where only a class names mu or L, it has no value, like any other name there.
        self._in_classes = frozenset[str]().union(*map(names_in_class, self._classes.values()))
        self._symbols |= self._in_classes.intersection(CONSTANTS) - self.given.keys()
        self._reading: list[str] = []
        self._stated = self._class_defaults() | self._stated

    def _class_defaults(self) -> dict[str, _Ends]:
        """0 < mu < L, as a range for whichever of the two can come second."""
        defaults = {name: _POSITIVE for name in ("L", "mu") if name in self._symbols}
        has_L, has_mu = (name in self.given or name in defaults for name in ("L", "mu"))
        if "mu" in defaults and "mu" not in self._stated:
            if has_L and not self._depends("L", "mu"):
                defaults["mu"] = fmpq(0), "L"
        elif "L" in defaults and has_mu and not self._depends("mu", "L"):
            defaults["L"] = "mu", None
        return {name: ends for name, ends in defaults.items() if name not in self._stated}

    def _depends(self, name: str, other: str) -> bool:
        reached = {name}
        while True:
            sources = (self._stated.get(each) or [self.given.get(each)] for each in reached)
            more = mentioned(*(source for each in sources for source in each))
            if other in more or more <= reached:
                return other in more
            reached |= more

    def read(self) -> Ranges:
        """All the ranges."""
        for name in list(self._stated):
            self.value(name)
        return self.ranges

    def value(self, name: str) -> Scalar:
        if name in self.ranges.named:
            return self.ranges.named[name]
        if name in self._stated:
            return self._read(name)
        if name in CONSTANTS and name not in self.given and not self.constants:
            for other in self._in_classes.intersection(self._reading):
                raise ModelError(
                    f"the range of {other} needs {name}, which is read from classes that hold "
                    f"{other}: write the class's own constant in place of {name}"
                )
            self.constants = constants_of(None, None, self._classes, self)
        return super().value(name)

    def _symbol(self, name: str) -> Scalar:
        self._stated[name] = _POSITIVE
        return self._read(name)

    def _read(self, name: str) -> Scalar:
        if name in self._reading:
            circle = self._reading[self._reading.index(name) :]
            if len(circle) == 1:
                raise ModelError(f"the range of {name} depends on {name} itself")
            raise ModelError(f"the ranges of {' and '.join(circle)} depend on each other")
        if len(self._reading) + len(self.ranges) >= _MOST_PARAMETERS:
            raise ModelError(f"at most {_MOST_PARAMETERS} parameters may have a range")
        self._reading.append(name)
        low, high = (self._end(name, end) for end in self._stated[name])
        self._reading.pop()
        if low is not None and high is not None:
            fault = f"the range of {name}, from {low} to {high}, is empty"
            require_sign(self.ranges, high - low, fault, f"{high} > {low}")
        is_positive = low is not None and (not low or self.ranges.is_positive(low))
        symbol = Generator("symbol" if is_positive else "real", name=name)
        self.ranges = Ranges((*self.ranges, Range(symbol, low, high)))
        return symbol**1

    def _end(self, name: str, end: fmpq | str | None) -> Scalar | None:
        value = self.of_text(end) if isinstance(end, str) else end
        if value is not None and (holds("cycle", value) or symbols_in(value) & {TIME, STEP}):
            raise ModelError(f"the range of {name} cannot change with time")
        return value


def read_ranges(
    keywords: Mapping[str, object],
    definitions: Mapping[str, Definition],
    classes: Mapping[str, str],
) -> Ranges:
    """The ranges, none of which is empty for any value of the earlier parameters.

    A name in an end that has no value and no range stands for every positive number.
    """
    constants = {name: keywords.get(name) for name in CONSTANTS}
    stated = stated_ends(keywords.get("ranges") or {})
    return _RangeReader(stated, definitions, constants, classes).read()


def constants_at(
    keywords: Mapping[str, object],
    definitions: Mapping[str, Definition],
    values: Mapping[str, fmpq],
) -> dict[str, fmpq | None]:
    """`mu` and `L` where the parameters have these values; None for one that is not given."""
    own = given_constants(keywords)
    scope = Scope({**definitions, **own, **values}, {"mu": fmpq(0), "L": None})
    return {n: rational(scope.value(n)) if n in scope.given else None for n in CONSTANTS}


def names_in_ends(keywords: Mapping[str, object]) -> frozenset[str]:
    """The names that the ends of the ranges hold."""
    stated = stated_ends(keywords.get("ranges") or {})
    return mentioned(*(end for ends in stated.values() for end in ends))


def require_sign(
    ranges: Ranges, value: Scalar, fault: str, needed: str, strict: bool = True
) -> None:
    """Refuse a value that is not positive throughout, or without `strict` not nonnegative.

    The message has the `fault` with a point at which it occurs; or else says what was `needed`.
    """
    if ranges.is_positive(value) if strict else ranges.is_nonnegative(value):
        return
    if not symbols_in(value):
        raise ModelError(fault)
    for point in ranges.samples():
        there = substitute(value, point)
        if not symbols_in(there) and (there <= 0 if strict else there < 0):
            raise ModelError(f"{fault} at {point_text(point)}: narrow the range with --for")
    raise ModelError(f"{needed} cannot be shown for all {ranges}: narrow the range with --for")


def require_inside_class(ranges: Ranges, component: Component) -> None:
    """Refuse a range in which some constant of a class is not allowed, or mu reaches L."""
    for word, value in component.words:
        if not word.stronger:
            continue
        name = word.symbol or f"the constant of {word.name}"
        fault, sign = ("is negative", ">=") if word.may_be_zero else ("is not positive", ">")
        require_sign(ranges, value, f"{name} {fault}", f"{value} {sign} 0", not word.may_be_zero)
        if (most := word.at_most) is not None:
            fault = f"{name} exceeds {most}"
            require_sign(ranges, most - value, fault, f"{value} <= {most}", strict=False)
    mu, L = component.mu, component.L
    if L is not None and mu != L:
        fault = f"the range leaves the class of {component.name}, since mu >= L"
        require_sign(ranges, L - mu, fault, f"{mu} < {L}")
