"""What a printed proof says of its boxes. `derivation` has the steps on each."""

from collections.abc import Iterator
from dataclasses import replace

from ctlyap.checker import statement
from ctlyap.language.tree import Node
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.layout import Display, Paragraph, Passage, quoted, tree_of
from ctlyap.proof.theorem import Theorem, to_json
from ctlyap.proof.written import relation


def parts(
    certificate: Certificate, theorem: Theorem, V: Node
) -> Iterator[tuple[list[Passage], Certificate]]:
    """For each box: the passages that give its ends and its V, and the proof on it."""
    for number, (box, data) in enumerate(zip(certificate.boxes, theorem["boxes"], strict=True), 1):
        own = replace(certificate, values=box.values, boxes=(box,))
        ends = quoted(statement.box_sentence(theorem, data))
        if number == 1:
            yield [Paragraph(t"Let {ends}, with the function above.", heading="Box 1.")], own
        else:
            function = tree_of(statement.lyapunov_formula(to_json(own)))
            opening = Paragraph(t"Let {ends}, and", heading=f"Box {number}.")
            yield [opening, Display([relation(V, "=", function)])], own


def on_remainders(R: Node) -> Paragraph:
    """Why the rest of each identity is nonnegative."""
    return Paragraph(
        t"Each {R} is the quadratic form that makes its identity hold. With its denominators "
        t"cleared, its matrix is a polynomial in the parameters and their roots. Each of its "
        t"Bernstein coefficients on the box is positive semidefinite, as exact arithmetic shows, "
        t"and so is the matrix. The boxes cover the ranges, so one of them holds the parameters."
    )
