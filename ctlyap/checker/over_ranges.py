"""A proof whose constants are formulas in parameters, and whether its claim follows.

It is a proof in constants at each point of the ranges, so `claim` checks it, in another domain.
"""

from __future__ import annotations

import re
from fractions import Fraction
from typing import Any

from .algebra import Refuted, Undecided, require
from .boxes import OnBox, check_boxes, with_roots_as_parameters
from .claim import check_constants
from .classes import Component
from .in_time import check_brackets, texts_in
from .parameters import Parameters
from .quotients import NotRational

_MOST_UNITS = 4


def check_over_ranges(data: Any) -> None:
    """Refute the certificate unless its claim follows throughout its ranges.

    Without `ranges`, each of the claim's `symbols` is any positive number.
    """
    claim, system = data["claim"], data["system"]
    if system["noise"] is not None or data.get("witness") is not None:
        raise Undecided("a proof with symbols is read here only without noise and a witness")
    require("ranges" not in data or claim["symbols"] == [], "the symbols are given twice")
    ranges = data.get("ranges", [[name, "0", None] for name in claim["symbols"]])
    labels = [*system["states"], *system["outputs"], system["measured"]]
    taken = {"t", "k", claim["function"], *data["classes"], *(name for name, _, _ in labels)}
    if not taken.isdisjoint(name for name, _, _ in ranges):
        raise (Refuted if "ranges" in data else Undecided)("a name has two meanings")
    check_brackets(data)
    *first, last = _units(data)
    for unit in first:
        try:
            return _check(data, ranges, unit)
        except NotRational:
            continue
    try:
        return _check(data, ranges, last)
    except NotRational:
        if "boxes" not in data:
            raise
    try:
        wider = with_roots_as_parameters(data)
        return _check(wider, wider["ranges"], Fraction(1))
    except Refuted:  # That need only hold at the roots themselves.
        raise NotRational from None


def _units(data: Any) -> list[Fraction]:
    """The numbers whose square roots occur, after 1. One of them may make each formula rational."""
    function = data["lyapunov"]
    parts = [data["system"]["phases"], function["P"], data["multipliers"], data.get("ranges")]
    texts = texts_in([*parts, function["decay"], function["floor"]])
    roots = (n for text in texts for n in re.findall(r"sqrt\(([1-9][0-9]{0,30})\)", text))
    return [Fraction(n) for n in dict.fromkeys(["1", *roots])][:_MOST_UNITS]


def _check(data: Any, ranges: Any, unit: Fraction) -> None:
    domain = (OnBox if "boxes" in data else Parameters)(ranges, unit)
    for name in data["classes"]:
        _check_divisors(Component(data, name, domain.read), domain)
    if isinstance(domain, OnBox):
        check_boxes(data, domain)
    else:
        check_constants(data, domain)


def _check_divisors(f: Component, domain: Parameters) -> None:
    """The inequalities of a class divide by these, so none may vanish for some parameters only."""
    divisors = [f.words.get(word) for word in ("gradient-dominated", "smooth")]
    if f.L is not None and f.low is not None:
        divisors.append(f.L - f.low)
    are_positive = all(domain.is_positive(divisor) for divisor in divisors if divisor)
    require(are_positive, f"the ranges leave the class of {f.name}")
