"""The points in a CSV file, as people save one: perhaps with a title, remarks or empty columns."""

import os
import re
from collections.abc import Collection

from ctlyap.algebra.numbers import FUNCTIONS
from ctlyap.errors import ModelError
from ctlyap.files import Rows, read_rows
from ctlyap.language.grammar import plain_name
from ctlyap.language.scalars import CONSTANTS, Constants, constant, mentioned

_MOST_TITLE_ROWS = 100
_IN_VALUES = {*CONSTANTS, *FUNCTIONS, "pi"}
_NUMBER_LIKE = re.compile(r"[-+−(]*[0-9.,][-+−0-9.,eE/%) ]*")


def read_points(
    path: str | os.PathLike[str], names: Collection[str], known: Constants, most: int
) -> dict[str, list[float]]:
    """A column of values for each of the model's `names` that the table has."""
    rows = read_rows(path)
    top = _header(path, rows, names)
    header, body = rows[top][1], rows[top + 1 :]
    if len(body) > most:
        raise ModelError(f"a sweep has at most {most} cells")
    columns: dict[str, list[float]] = {}
    for place in range(max(len(row) for _, row in rows[top:])):
        title, *cells = (row[place] if place < len(row) else "" for _, row in rows[top:])
        name = _matching(title, names)
        if name is None:
            is_index = not place and not title
            if not is_index and _holds_numbers(cells):
                line = next(line for (line, _), cell in zip(body, cells, strict=True) if cell)
                raise _stray(f"{path}, line {line}", title, header, names)
        elif name in columns:
            raise ModelError(f"a name is varied twice: {path} has two columns for {name}")
        else:
            pairs = zip(body, cells, strict=True)
            columns[name] = [_value(path, line, cell, name, known) for (line, _), cell in pairs]
    return columns


def _matching(title: str, names: Collection[str]) -> str | None:
    """The name that a column's title spells, in any case unless that leaves two."""
    name = plain_name(title)
    same = [name] if name in names else sorted(n for n in names if n.lower() == name.lower())
    if len(same) > 1:
        raise ModelError(f"the column {title!r} may be {' or '.join(same)}: spell it like one")
    return same[0] if same else None


def _header(path: str | os.PathLike[str], rows: Rows, names: Collection[str]) -> int:
    """The row, above the first with a number, that has the most of the names; the last if several.

    `mu` or `L` alone counts for less, since it may be a value.
    """
    scores: list[tuple[int, int, int, int]] = []
    for place, (_, row) in enumerate(rows[:_MOST_TITLE_ROWS]):
        found = {_matching(cell, names) for cell in row} - {None}
        numbers = [bool(_NUMBER_LIKE.fullmatch(cell)) for cell in row if cell]
        if (scores and any(numbers) and not found) or (all(numbers) and len(numbers) > 1):
            break
        if found:
            own = len(found - set(CONSTANTS))
            scores.append((own, len(found), place if own else -place, place))
    if not scores:
        first = f", not {', '.join(rows[0][1])!r:.60}" if rows else ""
        listed = ", ".join(sorted(names))
        raise ModelError(f"a line of {path} must name the parameters, among {listed}{first}")
    return max(scores)[-1]


def _holds_numbers(cells: list[str]) -> bool:
    """Whether at least half of the cells that are not empty are values."""

    def is_value(cell: str) -> bool:
        try:
            is_formula = (
                re.search(r"[0-9/(]", cell) or cell in CONSTANTS
            )  # Unlike the remark "max".
            return bool(
                _NUMBER_LIKE.fullmatch(cell) or (is_formula and mentioned(cell) <= _IN_VALUES)
            )
        except ModelError:
            return False

    filled = [cell for cell in cells if cell][:200]
    return bool(filled) and 2 * sum(map(is_value, filled)) >= len(filled)


def _stray(where: str, title: str, header: list[str], names: Collection[str]) -> ModelError:
    if not title:
        titles = ", ".join(filter(None, header))
        return ModelError(f"{where}: expected one value for each of {titles}, and no more")
    return ModelError(
        f"{where}: the column {title!r:.40} holds numbers, but the parameter {title:.40} is unused "
        f"by the model (it has {', '.join(sorted(names))}): rename or remove that column"
    )


def _value(
    path: str | os.PathLike[str], line: int, text: str, name: str, known: Constants
) -> float:
    """A cell's value. What a spreadsheet made of a number is not read as arithmetic."""
    try:
        if not text:
            raise ModelError(f"expected one value for each name, but there is none for {name}")
        if "," in text and "(" not in text:
            raise ModelError(
                f"the comma in {text!r} is ambiguous: write numbers with a decimal point"
            )
        if re.fullmatch(r"\([0-9.]+\)|[0-9]+([-/])[0-9]+\1[0-9]+|#.*|.*%", text):
            raise ModelError(f"{name} must be a plain number, not {text!r}")
        return float(constant(text, name, known))
    except ModelError as error:
        raise ModelError(f"{path}, line {line}: {error}") from None
