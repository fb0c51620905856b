"""A formula with its square roots gathered, as a paper would write it: 1 − √(μ/L)."""

from ctlyap.algebra.functions import is_plainly_positive
from ctlyap.algebra.ring import Formula, Scalar, summands


def short_text(value: Formula) -> str:
    """The shortest of the usual text, a sum with one root in each term, and one over such a sum."""
    if not value.field.has_roots:
        return str(value)
    forms = [str(value), _sum(value)]
    if len(value.top) == 1:
        forms.append(f"1/({_sum(1 / value)})")
    return min(forms, key=len)


def _sum(value: Scalar) -> str:
    terms = sorted(map(_term, summands(value)), key=lambda text: (text[0] == "-", len(text)))
    return " + ".join(terms).replace("+ -", "- ")


def _term(value: Scalar) -> str:
    if is_plainly_positive(-value):
        return f"-{_term(-value)}" if " " not in str(-value) else str(value)
    if not is_plainly_positive(value):
        return str(value)
    return min(str(value), f"sqrt({value * value})", key=len)
