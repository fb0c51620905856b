"""Reads the numbers, formulas and other fields of a certificate's data."""

import re
from collections.abc import Sequence
from typing import Any

from flint import fmpq

from ctlyap.algebra import numbers
from ctlyap.algebra.calculus import integral
from ctlyap.algebra.ranges import NO_RANGES, Ranges
from ctlyap.algebra.ring import K, Scalar, holds, term
from ctlyap.errors import ModelError
from ctlyap.language.scalars import Scope, require_degree
from ctlyap.language.sequences import StepScope
from ctlyap.language.tree import Node
from ctlyap.proof.certificate import CertificateError


class _StoredScope(Scope):
    """It also reads what only a search writes: long numbers, high powers, and the integral from a
    later time than 0 that a variance may hold.
    """

    max_exponent = 10**6

    def _number(self, numeral: str) -> fmpq:
        return read_rational(numeral) if numeral.isdecimal() else super()._number(numeral)

    def _limited(self, value: Scalar, node: Node) -> Scalar:
        parts = [value] if isinstance(value, fmpq) else value.top.coeffs()
        if max(part.height_bits() for part in parts) > numbers.MAX_BITS:
            raise ModelError(f"{node!s:.60} has too many digits")
        require_degree(value, self.max_exponent)
        return value

    def _call(self, node: Node, values: Sequence[Scalar], text: str) -> Scalar:
        match node.text, values:
            case "integral", [integrand, fmpq() as start]:
                return integral(integrand, start)
        return super()._call(node, values, text)


class _StoredStepScope(_StoredScope, StepScope):
    """The same for formulas in k, and in the terms of a model's sequences."""

    def __init__(self, model: StepScope) -> None:
        vars(self).update(vars(model), checks_rounding=False)

    def of_stored(self, text: str) -> Scalar:
        """A function of k that is shifted, as in (sqrt(k + 1))[k+1], is read under a plain name."""
        self._aliases = {f"shifted{i}term": name for i, name in enumerate(self.functions)}
        for alias, name in sorted(self._aliases.items(), key=lambda item: -len(item[1])):
            text = text.replace(f"({name})[", f"{alias}[")
        return self.of_text(text)

    def evaluate(self, node: Node, text: str) -> Scalar:
        if node.kind == "index" and node.text in self._aliases:
            later = self._index(node, text, less=K)
            return term(self._aliases[node.text], int(later))
        return super().evaluate(node, text)


def read_formula(
    text: object, sequences: StepScope | None = None, ranges: Ranges = NO_RANGES
) -> Scalar:
    """A formula in t and any parameters that have `ranges`; or with `sequences`, one in k."""
    if not isinstance(text, str):
        return read_rational(text)
    if sequences:
        return _StoredStepScope(sequences).of_stored(text)
    value = _StoredScope(ranges.named, {}, exact=True).of_text(text.replace(", from ", ", "))
    if holds("cycle", value):
        raise CertificateError(f"{text!r:.40} cycles, which only the model's coefficients may")
    return value


def field[Value](data: dict[str, Any], key: str, kind: type[Value]) -> Value:
    """A key of the data, which must have that type."""
    value = data.get(key)
    if type(value) is not kind:
        raise CertificateError(f"the certificate's {key!r} is missing or not a {kind.__name__}")
    return value


def read_rational(text: object) -> fmpq:
    """The number in a string."""
    if isinstance(text, str) and len(text) < numbers.MAX_BITS:
        if re.fullmatch(r"-?[0-9]+(/0*[1-9][0-9]*)?", text):
            return fmpq(text)
        if re.fullmatch(r"-?[0-9]{0,400}\.?[0-9]{1,400}([eE][+-]?[0-9]{1,3})?", text):
            return numbers.from_decimal(text)
    raise CertificateError(f"{text!r:.40} is not a rational number in a string")


def read_time(text: object) -> fmpq:
    """A rational that is short enough to be a time."""
    return numbers.within_limits(read_rational(text), "a time")


def read_boxes(data: dict[str, Any]) -> list[tuple[tuple[tuple[fmpq, fmpq], ...], dict[str, Any]]]:
    """The ends of each box, with its data."""
    boxes = []
    for box in optional(data, "boxes", list) or ():
        if not isinstance(box, dict):
            raise CertificateError("a box must be an object")
        sides = field(box, "ends", list)
        if not all(isinstance(side, list) and len(side) == 2 for side in sides):
            raise CertificateError("a box has two ends for each parameter")
        boxes.append((tuple((read_rational(a), read_rational(b)) for a, b in sides), box))
    return boxes


def read_spans(data: dict[str, Any]) -> dict[str, list[str | None]] | None:
    """The ends of each parameter's range, if there are any."""
    if "ranges" not in data:
        return None
    spans = {}
    for own in field(data, "ranges", list):
        match own:
            case [str(name), str() | None as low, str() | None as high]:
                spans[name] = [low, high]
            case _:
                raise CertificateError("a range is a name and two ends")
    return spans


def optional[Value](data: dict[str, Any], key: str, kind: type[Value]) -> Value | None:
    """A key of the data that may be null."""
    return None if data.get(key) is None else field(data, key, kind)


def read_texts(data: dict[str, Any], key: str) -> dict[str, Any]:
    """An object of strings, with the rationals among them read."""
    texts = {name: field(data[key], name, str) for name in field(data, key, dict)}
    return {n: read_rational(t) if re.fullmatch(r"-?[0-9/]+", t) else t for n, t in texts.items()}
