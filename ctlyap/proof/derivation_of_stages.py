"""The passages that a second stage adds to a printed proof."""

from collections.abc import Iterator

from ctlyap.algebra.numbers import ONE
from ctlyap.builders import second_stage
from ctlyap.builders.conditions import FLOOR
from ctlyap.checker import statement
from ctlyap.language.tree import Node, node, stored
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.layout import Display, Paragraph, Passage, tree_of
from ctlyap.proof.theorem import Theorem
from ctlyap.proof.written import Term, relation


def _functions(theorem: Theorem) -> tuple[Node, Node]:
    """V and W, at step k if they are a method's."""
    step = "[k]" if theorem["system"]["discrete"] else ""
    V, W = (stored(theorem[key]["function"] + step) for key in ("claim", "second_stage"))
    return V, W


def definition(theorem: Theorem) -> Iterator[Passage]:
    """W, to follow V."""
    terms = tree_of(statement.combination(theorem["second_stage"]["W"]))
    yield Paragraph(t"and")
    yield Display([relation(_functions(theorem)[1], "=", terms)])


def shown_by(
    certificate: Certificate, theorem: Theorem, condition: str, measure: Node
) -> tuple[str, list[Term]]:
    """What V's positivity or a condition on W shows, and the quantity that it bounds by 0."""
    assert certificate.second_rate is not None
    first, second = (theorem[key]["function"] for key in ("claim", "second_stage"))
    (V, W), s, period = _functions(theorem), certificate.second_rate, theorem["claim"]["period"]
    if condition == second_stage.POSITIVITY:
        return f"{second} bounds the measure", [(ONE, W), (-certificate.values[FLOOR], measure)]
    if condition != second_stage.DECREASE:
        return f"{first} is nonnegative", [(ONE, V)]
    if theorem["system"]["discrete"]:
        fall = [(s ** (2 * period), W), (-ONE, stored(f"{second}[k+{period}]"))]
    else:
        fall = [(-ONE, node("primed", "'", W)), (-s, W)]
    return f"{second} decreases, but for a part of {first}", [*fall, (certificate.stage_gap, V)]


def conclusion(theorem: Theorem) -> Paragraph:
    """How the bound follows from the four steps."""
    V, W = _functions(theorem)
    return Paragraph(
        t"By steps 2 and 4, the larger of {V} and {W} decreases at the rate of step 2. "
        t"Apply step 3: the claim follows."
    )
