"""The report on a theorem. Each sentence comes from the theorem's data, and from nothing else."""

from __future__ import annotations

import re
import textwrap

from ctlyap.checker import statement
from ctlyap.proof.theorem import Theorem

_CHECKED = "in exact rational arithmetic, and again by the independent checker"
_TRANSCENDENTAL = re.compile(r"\b(exp|log|sin|cos|tan|integral)\(")


def field_line(name: str, text: str, is_sum: bool = False) -> str:
    """One entry of a report. A sum is wrapped only between its terms."""
    glued = re.sub(r"(?<=[-+,]) ", "\0", text) if is_sum else text
    glued = re.sub(r"(?<=[ \0][a-z*]) = |(?<=\*) = ", "\0=\0", glued)
    lines = textwrap.wrap(glued, 88, break_long_words=False, break_on_hyphens=False)
    return f"  {name:10}" + f"\n{'':12}".join(lines).replace("\0", " ")


def _model_text(theorem: Theorem) -> str:
    """The equations as they were understood, and the values of their parameters."""
    echo = theorem["model"]["echo"]
    equations, values = "; ".join(echo["equations"]), ", ".join(echo["parameters"])
    return f"{equations}, with {values}" if values else equations


def _has_bound(theorem: Theorem) -> bool:
    """Whether V bounds the measure, and is not merely nonnegative."""
    return bool(theorem["lyapunov"]["floor"] != "0")


def _how(theorem: Theorem) -> str:
    time = theorem["lyapunov"]["time"]
    if time is None:
        return _CHECKED
    how = "symbolically"
    if not theorem["system"]["discrete"]:
        how += f", for all t > {time['start']}"
        how += f" until t = {time['end']}" if time["end"] else ""
    if theorem["claim"]["symbols"]:
        how += f", for all {', '.join(theorem['claim']['symbols'])} > 0"
    formulas = str([theorem[key] for key in ("system", "lyapunov", "multipliers")])
    return f"{how} (resting on sympy)" if _TRANSCENDENTAL.search(formulas) else how


def report(theorem: Theorem) -> str:
    """The lines that say what a verified certificate proves, and how."""
    name, multipliers = theorem["claim"]["function"], theorem["multipliers"]
    lower = f"{name} >= 0"
    if _has_bound(theorem) and theorem["lyapunov"]["goal"] == "contraction":
        lower = f"{name} bounds the measure"
    decrease = statement.decrease(theorem)
    if theorem["system"]["noise"] is not None:
        decrease += " without the noise"
    count = sum(map(len, multipliers.values()))
    fields = {
        "model": _model_text(theorem),
        **statement.theorem(theorem),
        "verified": f"{_how(theorem)}: {lower}, and {decrease} "
        f"(matrix inequalities: {len(multipliers)}, multipliers: {count})",
    }
    if not theorem["claim"]["converges"]:
        fields["caution"] = "this bound does not show convergence"
    return "\n".join(field_line(key, text, key == name) for key, text in fields.items())
