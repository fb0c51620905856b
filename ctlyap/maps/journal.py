"""A sweep's CSV file, which grows as results come and is the record that a sweep resumes from.

Each row ends with the format's version and a digest of the question and the points. That tells a
foreign file from our own, and a whole row from one that a kill cut short.
"""

from __future__ import annotations

import csv
import hashlib
import io
import math
import os
from collections.abc import Iterable, Mapping

from ctlyap.analysis.rate import Inquiry
from ctlyap.files import read_rows, write_atomically
from ctlyap.maps.cells import Cell
from ctlyap.maps.points import Points
from ctlyap.model.errors import ModelError

VERSION = 1
COLUMNS = (*Cell._fields, "cell", "sweep")


class Journal:
    """The file of one sweep."""

    def __init__(self, path: str | os.PathLike[str], inquiry: Inquiry, points: Points) -> None:
        self.path, self._points, self._header = path, points, [*points.names, *COLUMNS]
        digest = hashlib.sha256(f"{inquiry.identity()}{points.names}".encode())
        digest.update(points.values.astype("<f8").tobytes())
        self._mark = f"v{VERSION}-{digest.hexdigest()[:12]}"

    def read(self) -> dict[int, Cell]:
        """The cells that an earlier run of this same sweep has left."""
        if not os.path.isfile(self.path):
            return {}
        rows, cells = [row for _, row in read_rows(self.path)[0]], {}
        try:
            if rows and rows.pop(0) != self._header:
                raise ValueError
            last = rows[-1] if rows else []
            if len(last) < len(self._header) or self._mark[:-1].startswith(last[-1]):
                del rows[-1:]
            for row in rows:
                status, *numbers, kind, tight, reason, cell, mark = row[len(self._points.names) :]
                if mark != self._mark or not 0 <= int(cell) < len(self._points.values):
                    raise ValueError
                rate, low, high = (float(number or "nan") for number in numbers)
                cells[int(cell)] = Cell(
                    status, rate, low, high, kind, tight.lower() == "true", reason
                )
        except ValueError:
            raise ModelError(
                f"{self.path} is not from this sweep: choose another file, or give --overwrite"
            ) from None
        return cells

    def write(self, cells: Mapping[int, Cell]) -> None:
        """Replace the file by these cells, in order."""
        header = ",".join(self._header) + "\n"
        write_atomically(self.path, (header + self._text(sorted(cells.items()))).encode())

    def append(self, cells: Iterable[tuple[int, Cell]]) -> None:
        """Add these cells."""
        with open(self.path, "a", encoding="utf-8", newline="") as file:
            file.write(self._text(cells))

    def _text(self, cells: Iterable[tuple[int, Cell]]) -> str:
        text, values = io.StringIO(), self._points.values
        csv.writer(text, lineterminator="\n").writerows(
            [
                *values[number].tolist(),
                cell.status,
                *(x if not math.isnan(x) else "" for x in cell[1:4]),
                cell.kind,
                cell.tight,
                cell.reason.encode("ascii", "backslashreplace").decode(),
                number,
                self._mark,
            ]
            for number, cell in cells
        )
        return text.getvalue()
