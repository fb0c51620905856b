"""The lines of a report. Each sentence on a theorem comes from its data, and nothing else."""

import json
import re
import textwrap
from collections.abc import Mapping

from ctlyap.checker import statement
from ctlyap.model.setting import Setting
from ctlyap.proof.theorem import Theorem, checked_formulas, echo_of, is_in_formulas

AMBIGUOUS = (
    "the model's text has two meanings, and is refused in a new question. The proof is only about "
    "the equations as they are echoed, in which = is an equation and never an update"
)
NO_BREAK = "\N{NO-BREAK SPACE}"
_AGAIN = "and again by the independent checker"
_FACTOR = re.compile(r"\((?=[^()\[]*\bk\b)[^()]{,30}\)|(\w+\[[^]]*]) - \w+\(\1\)")
_TRANSCENDENTAL = re.compile(r"\b(exp|log|sin|cos|tan|integral)\(")


def wrapped(text: str, width: int, indent: int = 0, hanging: int = 0) -> str:
    """Lines that break only at spaces. Each `NO_BREAK` is a space where they may not."""
    lines = textwrap.fill(
        text,
        width,
        initial_indent=" " * indent,
        subsequent_indent=" " * hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines.replace(NO_BREAK, " ")


def with_whole_factors(text: str) -> str:
    """A sum that does not break inside a short factor such as (k + 1), or the output of a map."""
    return _FACTOR.sub(lambda factor: factor[0].replace(" ", NO_BREAK), text)


def field_line(name: str, text: str, is_sum: bool = False) -> str:
    """One entry of a report. `x = 1` stays on one line, and a sum breaks only before a sign."""
    if is_sum:
        text = re.sub(r"(?<=[-+,]) ", NO_BREAK, with_whole_factors(text))
    text = re.sub(rf"(?<=[ {NO_BREAK}][a-z]) = |(?<=\*) = ", f"{NO_BREAK}={NO_BREAK}", text)
    return f"  {name:10}" + textwrap.indent(wrapped(text, 88), " " * 12)[12:]


def model_text(echo: Mapping[str, list[str]]) -> str:
    """The equations as they were understood, and the parameters' values."""
    equations, values = "; ".join(echo["equations"]), ", ".join(echo["parameters"])
    return f"{equations}, with {values}" if values else equations


def question_lines(setting: Setting | None) -> list[str]:
    """What was asked, as it was understood, for a report that has no theorem."""
    if setting is None:
        return []
    classes = "; ".join(f"{name} in {c}" for name, c in setting.components.items())
    lines = [field_line("model", model_text(echo_of(setting))), field_line("class", classes)]
    if setting.ranges:
        lines.append(field_line("for all", str(setting.ranges)))
    if setting.given:
        lines.append(field_line("V", setting.given.echo, is_sum=True))
    return lines


def _has_bound(theorem: Theorem) -> bool:
    """Whether V bounds the measure, and is not merely nonnegative."""
    return bool(theorem["lyapunov"]["floor"] != "0")


def _how(theorem: Theorem) -> str:
    """In which arithmetic the conditions were verified, and over which range."""
    time = theorem["lyapunov"]["time"]
    is_checked = (
        not is_in_formulas(theorem) or checked_formulas(json.dumps(theorem)).status == "proved"
    )
    if theorem["claim"].get("steps"):
        how = f"symbolically, for every k >= {theorem['claim']['first']}"
        return f"{how}, {_AGAIN}" if is_checked else how
    if "ranges" in theorem:
        how = "exactly, on each box" if "boxes" in theorem else "symbolically, over the whole range"
        return f"{how}, {_AGAIN}" if is_checked else how
    if is_checked and theorem["claim"]["weight"] is None and not theorem["claim"]["symbols"]:
        return f"in exact rational arithmetic, {_AGAIN}"
    how = "symbolically"
    if not theorem["system"]["discrete"]:
        how += f", for all t > {time['start']}"
        if time["end"]:
            how += f" until t = {time['end']}"
    if theorem["claim"]["symbols"]:
        how += f", for all {', '.join(theorem['claim']['symbols'])} > 0"
    if is_checked:
        return f"{how}, {_AGAIN}"
    formulas = str([theorem[key] for key in ("system", "lyapunov", "multipliers")])
    return f"{how} (a limit may rest on sympy)" if _TRANSCENDENTAL.search(formulas) else how


def report(theorem: Theorem) -> str:
    """The lines that say what a verified certificate proves, and how."""
    name, multipliers = theorem["claim"]["function"], theorem["multipliers"]
    lower, decrease, functions = f"{name} >= 0", statement.decrease(theorem), [name]
    if second := theorem.get("second_stage"):
        functions.append(second["function"])
        decrease += f"; {functions[1]} bounds the measure, and {statement.second_decrease(theorem)}"
    elif _has_bound(theorem) and theorem["lyapunov"]["goal"] == "contraction":
        lower = f"{name} bounds the measure"
    count = sum(map(len, multipliers.values()))
    fields = {
        "model": model_text(theorem["model"]["echo"]),
        **statement.theorem(theorem),
        "verified": f"{_how(theorem)}: {lower}, and {decrease} "
        f"(matrix inequalities: {len(multipliers)}, multipliers: {count})",
    }
    if theorem["model"]["ambiguous"]:
        fields["warning"] = AMBIGUOUS
    if not theorem["claim"]["converges"]:
        fields["caution"] = "this bound does not show convergence"
        if theorem["claim"].get("steps") and "k" in (theorem["claim"]["weight"] or ""):
            fields["caution"] = "it is not proved that this bound tends to 0"
        elif (
            _TRANSCENDENTAL.search(theorem["claim"]["weight"] or "")
            and not theorem["system"]["discrete"]
            and not theorem["claim"]["until"]
        ):
            fields["caution"] += ", as far as its limit could be found"
    return "\n".join(field_line(key, text, key in functions) for key, text in fields.items())
