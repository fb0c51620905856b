"""An independent check of a certificate, on the standard library alone.

It takes the state-space matrices, the classes, V and the multipliers from the certificate's data,
derives the conditions again, and checks that the sentence follows. It shares no code with the
search or with the fast verifier, and this folder works wherever it is copied.

Read it in this order: `system`, `classes`, `conditions`, `claim`, `statement`, and `algebra`.
"""

from __future__ import annotations

import json
import zlib
from dataclasses import dataclass
from typing import Any, Literal

from . import statement
from .algebra import NotConstant, Refuted, require
from .claim import check_claim
from .conditions import Proof

FORMAT = "ctlyap-certificate"
VERSION = 2


@dataclass(frozen=True)
class Verification:
    """A verdict, and unless that is "proved", the first thing that fails."""

    status: Literal["proved", "refuted", "undecided"]
    reason: str = ""


def check(data: Any) -> Verification:
    """Check a certificate's JSON data. One that holds formulas is `undecided`."""
    try:
        require(data["format"] == FORMAT, "this is not a ctlyap certificate")
        if data["version"] != VERSION:
            reason = f"only version {VERSION} is read here: `ctlyap check --certificate` writes it"
            return Verification("undecided", reason)
        require(data["checksum"] == checksum(data), "the model's text was changed")
        require(data["bound"] == statement.bound(data), "the bound is not that of the claim")
        if data["claim"]["weight"] is not None:
            raise NotConstant
        proof = Proof(data)
        proof.check()
        check_claim(data, proof)
        statement.checked_lines(data)  # What cannot be printed is malformed.
    except Refuted as error:
        return Verification("refuted", str(error))
    except NotConstant:
        return Verification("undecided", "this proof holds formulas, which `ctlyap check` takes")
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        return Verification("refuted", f"the certificate is malformed: {error!r:.80}")
    return Verification("proved")


def checksum(data: Any) -> str:
    """A checksum of the user's text, which is not read here. It shows an edit, not a forgery."""
    texts = [data["model"], data["at"], data["lyapunov"]["given"], data["claim"]["where"]]
    texts += [data["classes"], data["system"]["inequalities"]]
    return f"{zlib.crc32(json.dumps(texts, sort_keys=True).encode()):08x}"
