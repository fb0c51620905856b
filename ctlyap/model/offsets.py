"""Which steps, or derivatives, of each variable and oracle output the equations need."""

from itertools import chain

from ctlyap.language.relations import Atom, Call, LinearExpression, advanced, is_start

type OffsetRanges = dict[str | int, tuple[int, int]]
"""For each variable's name and oracle's number, the least and the greatest offset."""


def aligned(relations: list[LinearExpression], calls: list[Call]) -> list[LinearExpression]:
    """Advance each equation of a method until it holds the latest value of some variable."""
    reads = [_variables(relation, calls) for relation in relations]
    latest: dict[str | int, int] = {}
    for name, offset in chain.from_iterable(reads):
        latest[name] = max(offset, latest.get(name, offset))
    return [
        advanced(relation, min((latest[name] - offset for name, offset in read), default=0))
        for relation, read in zip(relations, reads, strict=True)
    ]


def _variables(expression: LinearExpression, calls: list[Call]) -> set[Atom]:
    """The variables that an expression reads, inside oracles too."""
    atoms = set(expression)
    # An oracle's point holds only its own output and those of earlier oracles.
    for number in reversed(range(len(calls))):
        for steps in [offset for name, offset in atoms if name == number]:
            atoms.update(advanced(calls[number].point, steps))
    return {atom for atom in atoms if isinstance(atom[0], str) and not is_start(atom[0])}


def ranges_of(relations: list[LinearExpression], calls: list[Call], discrete: bool) -> OffsetRanges:
    """The offsets in the equations and in the oracles' points. A flow's start from 0."""
    ranges: OffsetRanges = {}

    def include(expression: LinearExpression) -> None:
        for name, offset in expression:
            first, last = ranges.get(name, (offset if discrete else 0, offset))
            ranges[name] = (min(first, offset), max(last, offset))

    for relation in relations:
        include(relation)
    for number in reversed(range(len(calls))):
        call = calls[number]
        if number not in ranges:
            step = _latest_step(call.point, ranges) if discrete else 0
            ranges[number] = (step, step)
        step = ranges[number][1] if discrete else 0
        for expression in (call.point, *call.directions):
            include(advanced(expression, step))
    return ranges


def _latest_step(point: LinearExpression, ranges: OffsetRanges) -> int:
    """When to call an oracle that only V mentions: as late as its point holds only states.

    If that reaches back before the states, it is called a step later, at the new values.
    """
    step = min((ranges[name][1] - k for name, k in point if name in ranges), default=1) - 1
    if any(k + step < ranges.get(name, (k, k))[0] for name, k in point):
        return step + 1
    return step
