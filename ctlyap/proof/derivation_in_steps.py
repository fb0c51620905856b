"""What the printed proof of a method in k has beyond its identities."""

from collections.abc import Iterator

from ctlyap.algebra.digits import number_text
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.ring import K
from ctlyap.algebra.semidefinite import Squares
from ctlyap.checker.notation import raised
from ctlyap.language.tree import name, stored
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.in_steps import steps_of
from ctlyap.proof.layout import Paragraph, Passage
from ctlyap.proof.theorem import Theorem
from ctlyap.proof.written import relation


def squares_in_steps(certificate: Certificate, M: Matrix) -> Squares:
    """A verified matrix as a sum of squares. An entry may be 0 by a recurrence alone."""
    assert certificate.stepwise is not None
    steps = steps_of(certificate, certificate.stepwise.first)
    found: Squares = []
    rows = M.tolist()
    for i in range(len(rows)):
        top = list(map(steps.shortened, rows[i]))
        if top[i]:
            vector = [entry / top[i] for entry in top]
            found.append((top[i], vector))
            rows = [
                [a - b * c for a, b in zip(row, vector, strict=True)] if c else row
                for row, c in zip(rows, top, strict=True)
            ]
    return found


def has_pole(certificate: Certificate, found: Squares) -> bool:
    """Whether a coefficient of these squares may be infinite at some step."""
    assert certificate.stepwise is not None
    steps = steps_of(certificate, certificate.stepwise.first)
    return not all(steps.is_defined(c) for weight, vector in found for c in (weight, *vector))


def conclusion(certificate: Certificate, theorem: Theorem) -> Iterator[Passage]:
    """How a bound in terms of the first V follows from the two identities."""
    stepwise, V = certificate.stepwise, theorem["claim"]["function"]
    assert stepwise is not None
    first = relation(name("k"), "=", stored(str(stepwise.first)))
    level = stored(f"{V}[{stepwise.first}]")
    if certificate.goal == "best":
        prose = t"Add up step 2 from {first} on. By step 1 the sum of the weighted measures is at "
        prose += t"most {level}"
        if not stepwise.from_rest:
            prose += t", and the best of them is at most their weighted mean: the claim follows"
        yield Paragraph(prose + t".")
        return
    prose, q = t"Repeat step 2 from {first} on", number_text(stepwise.growth)
    if stepwise.growth:
        factor = relation(stored("1 + q/(n + 1)"), "<=", stored("(1 + 1/n)^q"))
        prose += t", where {factor} for {relation(name('q'), '=', stored(q))} at each iterate"
        prose += t" {name('n')}"
    if stepwise.from_rest:
        if stepwise.growth:
            n = number_text((K - certificate.lag) / certificate.first_iterate)
            level = stored(f"max({level}, 0)*{raised(n if n == 'k' else f'({n})', q)}")
        yield Paragraph(prose + t". This gives {relation(stored(f'{V}[k]'), '<=', level)}.")
    else:
        yield Paragraph(prose + t", and then apply step 1: the claim follows.")
