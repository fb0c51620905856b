"""What the formats share: tables of numbers that know their lines, and matrices by entry."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ctlyap.sdp.cone import Cone, Floats, Indices
from ctlyap.sdp.problem import MAX_ROWS, LmiError, Problem, compact

Line = tuple[int, str]


def numbered_lines(text: str, comments: str) -> Iterator[Line]:
    """The lines that are neither blank nor a comment."""
    number, position = 1, 0
    for match in re.finditer(r"\S[^\n]*", text):
        number += text.count("\n", position, match.start())
        position = match.start()
        if text[position] not in comments:
            yield number, match[0]


def number(word: str, line: int) -> float:
    """A finite number."""
    try:
        value = float(word.replace("_", "?"))
    except ValueError:
        raise LmiError(f"line {line}: {word[:30]!r} is not a number") from None
    if not math.isfinite(value):
        raise LmiError(f"line {line}: {word[:30]} is not a finite number")
    return value


def count(word: str, line: int, least: int = 0) -> int:
    """A whole number that is small enough to be a size."""
    value = number(word, line)
    if value != int(value) or not least <= value <= MAX_ROWS:
        raise LmiError(
            f"line {line}: expected a whole number from {least} to {MAX_ROWS}, not {word[:30]}"
        )
    return int(value)


def require_size(rows: int, line: int) -> None:
    """Refuse a problem that is too large before anything is allocated for it."""
    if rows > MAX_ROWS:
        raise LmiError(
            f"line {line}: these sizes make {rows} entries, above the limit of {MAX_ROWS}"
        )


def not_convex(section: str, line: int) -> LmiError:
    """The refusal of a section that lists integer variables or matrices of rank one."""
    wish = "matrices of rank one" if section.endswith("RANK1") else "integer variables"
    return LmiError(
        f"line {line}: the section {section} asks for {wish}, which an SDP cannot have. "
        "Remove the section to solve the relaxation"
    )


class Table(NamedTuple):
    """Entries: whole-number indices, then a value."""

    lines: Sequence[int]
    data: Floats

    @property
    def values(self) -> Floats:
        return self.data[:, -1]

    def require(self, good: NDArray[np.bool_], message: str) -> None:
        """Name the first line that is not good."""
        if not good.all():
            raise LmiError(f"line {self.lines[int(np.argmin(good))]}: {message}")

    def indices(self, column: int, name: str, first: int, sizes: int | Indices) -> Indices:
        """A column of indices that start at `first`, from 0."""
        values = self.data[:, column] - first
        self.require(
            (values == np.rint(values)) & (values >= 0) & (values < sizes),
            f"the {name} is out of range",
        )
        return values.astype(np.intp)

    def require_distinct(self, keys: Indices) -> None:
        """Refuse a repeated entry, since programs disagree on whether it adds or replaces."""
        first = np.zeros(len(keys), dtype=bool)
        first[np.unique(keys, return_index=True)[1]] = True
        self.require(first, "a duplicate of an earlier entry")


def table(lines: Iterable[Line], width: int) -> Table:
    """The first `width` numbers of each line."""
    places: list[int] = []
    parts = [np.zeros((0, width))]
    source = iter(lines)
    while chunk := [line for _, line in zip(range(50_000), source, strict=False)]:
        places += [place for place, _ in chunk]
        if long := [place for place, text in chunk if len(text) > 10_000]:
            raise LmiError(f"line {long[0]}: expected {width} numbers, but the line is far longer")
        try:
            part = np.loadtxt([text for _, text in chunk], ndmin=2, comments=None)
        except ValueError:
            part = parts[0]
        if part.shape != (len(chunk), width) or not np.isfinite(part).all():
            part = np.array([_entry(line, width) for line in chunk])
        parts.append(part)
    return Table(places, np.concatenate(parts))


def _entry(line: Line, width: int) -> list[float]:
    words = re.split(r'[*"#]', line[1], maxsplit=1)[0].split()
    if len(words) != width:
        cause = "; is the file truncated?" if len(words) < width else ""
        raise LmiError(f"line {line[0]}: expected {width} numbers, not {len(words)}{cause}")
    return [number(word, line[0]) for word in words]


def packed(i: Indices, j: Indices) -> tuple[Indices, Floats]:
    """The place and weight of the entries (i, j), of either triangle, in a packed block."""
    high, low = np.maximum(i, j), np.minimum(i, j)
    return high * (high + 1) // 2 + low, np.where(i == j, 1.0, math.sqrt(2))


def assemble(c: Floats, cone: Cone, rows: Indices, columns: Indices, values: Floats) -> Problem:
    """The problem with these entries. Column −1 is b."""
    constant = columns < 0
    b = np.zeros(cone.rows)
    b[rows[constant]] = values[constant]
    entries = (values[~constant], (rows[~constant], columns[~constant]))
    return Problem(c, compact(sparse.coo_array(entries, shape=(cone.rows, len(c)))), b, cone)


class Entries(NamedTuple):
    """A problem's nonzero entries, by variable: entry (i, j) of a constraint, with i ≥ j."""

    variable: Indices
    """−1 for the constant term."""
    constraint: Indices
    i: Indices
    j: Indices
    value: Floats


def entries_of(problem: Problem) -> Entries:
    """The inverse of `assemble`, with the packing weights taken out."""
    cone = problem.cone
    found = sparse.hstack(
        [sparse.csc_array(problem.b[:, None]), sparse.csc_array(problem.A)], format="csc"
    ).tocoo()
    constraint = cone.owners[found.row]
    i, j = (index[found.row] for index in cone.local_entries)
    weights = cone.weights[found.row]
    values = found.data / weights
    # Dividing by √2 may miss the number that was multiplied by it, and print 17 digits for 0.1.
    tidy = np.array([float(f"{value:.15g}") for value in values.tolist()])
    values = np.where(tidy * weights == found.data, tidy, values)
    return Entries(found.col.astype(np.intp) - 1, constraint, i, j, values)


def rows_of(*columns: NDArray[np.number]) -> list[str]:
    """Columns of numbers as lines of text that read back exactly."""
    return [" ".join(map(repr, row)) for row in zip(*(c.tolist() for c in columns), strict=True)]
