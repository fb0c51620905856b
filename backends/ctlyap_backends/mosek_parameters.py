"""MOSEK's parameters, from either their names or MOSEK's enums."""

import re
from numbers import Integral
from typing import Any

from ctlyap.engines.protocol import Engine
from ctlyap_backends.settings import bad_option

_PREFIXES = {"iparam": "MSK_IPAR_", "dparam": "MSK_DPAR_", "sparam": "MSK_SPAR_"}


def put_options(task: Any, engine: Engine) -> None:
    """Give the task the engine's own options, or raise an EngineError that names a bad one."""
    import mosek

    for key, value in engine.options.items():
        try:
            name = _name(key)
            task.putparam(name, _text(name, value))
        except ValueError as error:
            raise bad_option(engine, key, error) from None
        except mosek.Error as error:
            raise bad_option(engine, key, f"is refused: {error.msg.strip()}") from None
        methods = mosek.optimizertype
        interior_point = (methods.free, methods.conic, methods.intpnt)
        if task.getintparam(mosek.iparam.optimizer) not in interior_point:
            raise bad_option(engine, key, "must be an interior-point method, to solve an SDP")


def _name(key: object) -> str:
    """MSK_IPAR_NUM_THREADS, for that name or for mosek.iparam.num_threads."""
    if isinstance(key, str):
        return key
    family, _, member = str(key).partition(".")
    if family not in _PREFIXES:
        raise ValueError("is not one of MOSEK's parameters")
    return _PREFIXES[family] + member.upper()


def _text(name: str, value: object) -> str:
    """The value as MOSEK reads it. MOSEK checks the rest, but would let these faults pass."""
    if name.startswith("MSK_IPAR_"):
        # An enum or a bool is an integer, but does not print as one.
        text = str(int(value)) if isinstance(value, Integral) else str(value)
        fits = re.fullmatch(r"[-+]?\d+", text) and abs(int(text)) < 2**31
        if not (fits or text.startswith("MSK_")):
            raise ValueError("must be an integer of 32 bits, or one of MOSEK's enum values")
        return text
    text = str(value)
    if name.startswith("MSK_DPAR_") and text.strip().lstrip("+-").lower() in ("", "nan"):
        raise ValueError("must be a number")
    if name.startswith("MSK_SPAR_") and not isinstance(value, str):
        raise ValueError("must be a string")
    return text
