"""An independent check of a certificate, on the standard library alone.

It takes the state-space matrices, the classes, V and the multipliers from the certificate's data,
derives the conditions again, and checks that the sentence follows. It shares no code with the
search or with the fast verifier, and this folder works wherever it is copied.

Read it in this order: `system`, `classes`, `conditions`, `measures`, `claim`, `statement`,
`algebra` and `witness`. A proof in t adds `in_time` and `start` for its claim, and `times` for its
coefficients, which rests on `grammar`, `ratios`, `formulas` and `signs`. A proof in k adds
`in_steps` and `steps` to those, and `from_rest` for its constant. A sequence adds `recurrences` and
`surds`. A proof for ranges of parameters adds `over_ranges` and `parameters`, which rest on
`quotients`, `polynomials` and `orthant`; and `boxes`, if V depends on the box. The constant of a
linear rate is in `rest_bound`, and a flow's in `flow_from_rest`. Like `from_rest`, they run the
`first_steps`.
"""

from __future__ import annotations

import json
import zlib
from dataclasses import dataclass
from typing import Any, Literal

from . import statement
from .algebra import Constants, Refuted, Undecided, require
from .claim import check_constants
from .quantities import NAMED

FORMAT = "ctlyap-certificate"
VERSION = 2
WITNESS_VERSION = 3
"""A certificate that has a witness, and is otherwise as in `VERSION`."""
EXTENDED_VERSION = 4
"""One that has a proof in k, a map, an initial quantity, or a measure beyond value and distance."""
HORIZON_VERSION = 5
"""A bound after N steps, which the folder `horizon` checks."""
LATEST_VERSION = 6
"""One that has the keys of version 4, and any of `OPTIONAL_KEYS`."""
OPTIONAL_KEYS = (
    "squares",  # V's products as a few squares, where that is shorter.
    "second_stage",  # A second function, which carries V's rate over to the measure.
    "ranges",  # The parameters, for all of whose values the claim holds.
    "rest_bound",  # The constant from rest of a linear rate, or of a flow.
    "boxes",  # Parts of the ranges, each with a V and multipliers of its own.
)
"""Top-level keys, each absent unless the proof needs it."""


@dataclass(frozen=True)
class Verification:
    """A verdict, and unless that is "proved", the first thing that fails."""

    status: Literal["proved", "refuted", "undecided"]
    reason: str = ""


def check(data: Any) -> Verification:
    """Check a certificate's JSON data. One that is beyond this checker is `undecided`."""
    try:
        require(data["format"] == FORMAT, "this is not a ctlyap certificate")
        if data["version"] == HORIZON_VERSION:
            from .horizon import check_horizon

            check_horizon(data)
            return Verification("proved")
        if data["version"] not in (VERSION, WITNESS_VERSION, EXTENDED_VERSION, LATEST_VERSION):
            versions = f"only versions {VERSION} to {LATEST_VERSION} are read here"
            return Verification("undecided", f"{versions}: `ctlyap check --certificate` writes one")
        require(data["version"] == version_of(data), "the version does not fit")
        require(data["checksum"] == checksum(data), "the model's text was changed")
        require(data["bound"] == statement.bound(data), "the bound is not that of the claim")
        if data["claim"].get("steps") is not None or _is_in_time(data):
            require("second_stage" not in data, "a V in t or in k has no second stage")
            require("ranges" not in data, "a V in t or in k has no ranges")
        require("boxes" not in data or "ranges" in data, "boxes need ranges")
        if data["claim"].get("steps") is not None:
            from .in_steps import check_in_steps

            require("rest_bound" not in data, "a proof in k has its own bound from rest")
            check_in_steps(data)
        elif data.get("from_rest") is not None:
            raise Refuted("only a proof in k has a bound from rest")
        elif _has_parameters(data):
            from .over_ranges import check_over_ranges

            check_over_ranges(data)
        elif _is_in_time(data):
            from .in_time import check_in_time  # A proof in constants never loads these files.

            check_in_time(data)
        else:
            check_constants(data, Constants())
        statement.checked_lines(data)  # What cannot be printed is malformed.
    except Refuted as error:
        return Verification("refuted", str(error))
    except Undecided as error:
        return Verification("undecided", f"{error}; `ctlyap check` takes more formulas")
    except RecursionError:
        return Verification("undecided", "a formula is nested too deeply")
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        return Verification("refuted", f"the certificate is malformed: {error!r:.80}")
    return Verification("proved")


def version_of(data: Any) -> int:
    """The first version that has all of this certificate's keys."""
    if any(key in data for key in OPTIONAL_KEYS):
        return LATEST_VERSION
    if (
        "initial" in data
        or "maps" in data["system"]
        or {"steps", "quantity"} & data["claim"].keys()
    ):
        return EXTENDED_VERSION
    return VERSION if data.get("witness") is None else WITNESS_VERSION


def _has_parameters(data: Any) -> bool:
    """Whether its constants are formulas in parameters."""
    claim = data["claim"]
    return "ranges" in data or (claim["symbols"] != [] and claim["weight"] is None)


def _is_in_time(data: Any) -> bool:
    return data["lyapunov"]["time"] is not None and not data["system"]["discrete"]


def unchecked(data: Any) -> str:
    """What a proved certificate still takes on trust."""
    trusted = "that the model's text gives this system"
    if (
        data["version"] != HORIZON_VERSION
        and _is_in_time(data)
        and not _has_parameters(data)
        and (data["claim"]["weight"] or data["claim"]["constant"])
    ):
        from .in_time import untied_definitions

        trusted += "".join(f", and {name} = {text}" for name, text in untied_definitions(data))
    if data["measure"] not in NAMED:
        trusted += " and this measure"
    return f"{trusted}: `ctlyap check` does that"


def checksum(data: Any) -> str:
    """A checksum of the user's text, which is not read here. It shows an edit, not a forgery."""
    texts = [data["model"], data["at"], data["lyapunov"]["given"], data["claim"]["where"]]
    texts += [data["classes"], data["system"]["inequalities"]]
    if data["version"] >= EXTENDED_VERSION:
        quantity = data["claim"]["quantity"]
        texts += [data["measure"], quantity and quantity["text"], data["initial"]]
        if rest := data["from_rest"] or data.get("rest_bound"):
            texts += [rest["initial"].get("text"), rest["state"]["calls"]]
    return f"{zlib.crc32(json.dumps(texts, sort_keys=True).encode()):08x}"
