"""A sweep's CSV file, which grows as results come and is the record that a sweep resumes from.

Each row ends with the format's version and a digest of the question and the points. That tells a
foreign file from our own. A checksum follows, so that a row that a kill cut short, or whose rate a
spreadsheet rounded, is computed again and never passed on as proved.
"""

import contextlib
import csv
import hashlib
import io
import math
import os
import zlib
from collections.abc import Iterable, Mapping, Sequence

from ctlyap.analysis.options import Options
from ctlyap.errors import ModelError
from ctlyap.files import append, read_rows, write_atomically
from ctlyap.maps.cells import Cell, is_after_steps
from ctlyap.maps.points import Points

_FIRST_COLUMNS = ("status", "rate", "low", "high", "kind", "tight", "reason")
_ADDED_COLUMNS = {1: (), 2: ("constant",), 3: ("attained", "member")}


def version_of(options: Options, names: Sequence[str]) -> int:
    """That of the file: 2 for a sweep after N steps, 3 for one with `attained`, and else 1."""
    if is_after_steps(options, names):
        return 2
    return 3 if options.attained else 1


def cell_columns(version: int) -> tuple[str, ...]:
    """What is stored of a cell."""
    return *_FIRST_COLUMNS, *_ADDED_COLUMNS[version]


def columns(version: int) -> tuple[str, ...]:
    """All columns but the varied names."""
    return *cell_columns(version), "cell", "sweep"


def _cell(fields: Mapping[str, str], version: int) -> tuple[int, Cell]:
    rate, low, high = (float(fields[name] or "nan") for name in ("rate", "low", "high"))
    constant = float(fields["constant"] or "nan") if fields["kind"] == "horizon" else math.nan
    tight = fields["tight"].lower() == "true"
    cell = Cell(
        fields["status"], rate, low, high, fields["kind"], tight, fields["reason"], constant
    )
    if version == 3:
        cell = cell._replace(attained=float(fields["attained"] or "nan"), member=fields["member"])
    return int(fields["cell"].removesuffix(".0")), cell


def _identity(options: Options) -> str:
    """All that a cell's answer depends on, as text that a later run would write again.

    Stored files hold a digest of it. So a new option must add nothing while it has its default.
    """

    def text(value: object) -> str:
        if isinstance(value, dict):
            given = ((key, text(v)) for key, v in value.items() if v not in (None, {}, ()))
            return str(sorted(given))
        return "".join(str(value).split()).removesuffix(".0")

    model = (options.model.equations, dict(options.model.defaults), dict(options.model.classes))
    sought = (options.psd, options.history, options.above_one, options.tol)
    return "|".join(map(text, (*model, options.keywords, *sought)))


class Journal:
    """The file of one sweep."""

    def __init__(self, path: str | os.PathLike[str], options: Options, points: Points) -> None:
        self.path, self._points = path, points
        self._version = version_of(options, points.names)
        self._header = [*points.names, *columns(self._version)]
        digest = hashlib.sha256(f"{_identity(options)}{points.names}".encode())
        digest.update(points.values.astype("<f8").tobytes())
        self._digest = digest.hexdigest()[:12]

    def _mark(self, number: int, cell: Cell, version: int) -> str:
        content = f"{number} {cell.status} {cell.kind} {cell.tight} {[*map(float, cell[1:4])]}"
        if version == 2:
            content += f" {float(cell.constant)}"
        if version == 3:
            content += f" {float(cell.attained)} {cell.member}"
        return f"v{version}-{self._digest}-{zlib.crc32(content.encode()):08x}"

    def _refusal(self, cause: str = "is not from this sweep") -> ModelError:
        return ModelError(f"{self.path} {cause}: choose another file, or give --overwrite")

    def read(self) -> dict[int, Cell]:
        """The cells that an earlier run of this same sweep has left."""
        rows = read_rows(self.path) if os.path.isfile(self.path) else []
        header = [name.lower() for name in rows[0][1]] if rows else []
        has_members = set(header) >= set(columns(3))
        if has_members and self._version == 1 and "member" not in map(str.lower, self._header):
            raise self._refusal("is from a sweep with --attained")
        # A sweep with `attained` takes up the same sweep without it.
        version = 1 if self._version == 3 and not has_members else self._version
        if rows and not set(header) >= set(columns(version)):
            raise self._refusal()
        cells, ours = {}, f"v{version}-{self._digest}"
        for line, row in rows[1:]:
            fields = dict(zip(header, row, strict=False))
            mark = fields.get("sweep", "")
            if not mark.startswith(ours):
                if line == rows[-1][0] and ours.startswith(mark):
                    break
                raise self._refusal()
            with contextlib.suppress(ValueError, KeyError):
                number, cell = _cell(fields, version)
                if mark == self._mark(number, cell, version):
                    cells[number] = cell
        if extra := set(header) - {"", *map(str.lower, self._header)}:
            raise self._refusal(f"has a column {min(extra)!r} that this sweep would not keep")
        return {n: cell for n, cell in cells.items() if 0 <= n < len(self._points.values)}

    def write(self, cells: Mapping[int, Cell]) -> None:
        """Replace the file by these cells, in order."""
        header = ",".join(self._header) + "\n"
        write_atomically(self.path, (header + self._text(sorted(cells.items()))).encode())

    def append(self, cells: Iterable[tuple[int, Cell]]) -> None:
        """Add these cells."""
        append(self.path, self._text(cells))

    def _text(self, cells: Iterable[tuple[int, Cell]]) -> str:
        text, values = io.StringIO(), self._points.values
        names = cell_columns(self._version)
        csv.writer(text, lineterminator="\n").writerows(
            [
                *values[number].tolist(),
                *(_stored(getattr(cell, name)) for name in names),
                number,
                self._mark(number, cell, self._version),
            ]
            for number, cell in cells
        )
        return text.getvalue()


def _stored(value: object) -> object:
    """A text in ASCII, and nothing for NaN."""
    if isinstance(value, str):
        return value.encode("ascii", "backslashreplace").decode()
    return "" if value != value else value
