"""The Conic Benchmark Format, for its linear and semidefinite parts."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ctlyap.sdp.cone import Cone, Floats, Indices
from ctlyap.sdp.formats import entries
from ctlyap.sdp.formats.entries import Line, Table
from ctlyap.sdp.formats.qics_layout import has_qics_layout
from ctlyap.sdp.problem import LmiError, Problem

# Each scalar's cone, as a number whose size is the cone's place in our order of rows.
# SVECPSD packs a matrix as we do.
_PSD = 2.0
_SIGNS = {"F": np.nan, "L=": 0.0, "L+": 1.0, "L-": -1.0, "SVECPSD": _PSD}
# What each index of a section counts: c a scalar constraint, C a matrix constraint, v a scalar
# variable, V a matrix variable. An entry (i, j) follows for C and V.
_SECTIONS = {
    "OBJACOORD": "v",
    "OBJFCOORD": "V",
    "ACOORD": "cv",
    "FCOORD": "cV",
    "BCOORD": "c",
    "HCOORD": "Cv",
    "DCOORD": "C",
}


def _matrix_size(length: int, line: int) -> int:
    """The n for which a triangle has `length` = n(n + 1)/2 entries."""
    size = math.isqrt(2 * length)
    if size == 0 or size * (size + 1) // 2 != length:
        raise LmiError(f"line {line}: SVECPSD holds n(n + 1)/2 entries for an n ≥ 1, not {length}")
    return size


class _File:
    """The sections of a file, as read."""

    def __init__(self, text: str) -> None:
        self._lines: Iterator[Line] = entries.numbered_lines(text, "#")
        self._last = text.rstrip().count("\n") + 1
        self.signs = {"v": np.zeros(0), "c": np.zeros(0)}
        self.sizes = {"V": np.zeros(0, np.intp), "C": np.zeros(0, np.intp)}
        self.packed_sizes: dict[str, list[int]] = {"v": [], "c": []}
        """The sizes of the matrices that SVECPSD cones make of scalars."""
        self.tables: dict[str, Table] = {}
        self.maximise, self.offset = False, 0.0
        seen: set[str] = set()
        for place, line in self._lines:
            keyword = line.partition("#")[0].strip()
            if keyword == "CHANGE":  # What follows are other problems, as changes to the first.
                break
            if keyword in seen or (not seen and keyword != "VER"):
                raise LmiError(
                    f"line {place}: {'a duplicate ' + keyword if seen else 'expected VER'}"
                )
            seen.add(keyword)
            self._section(keyword, place)
            entries.require_size(max(sum(map(self.length, k)) for k in ("vV", "cCV")), place)
        if "OBJSENSE" not in seen:
            raise LmiError(f"line {self._last}: the file ends without OBJSENSE; is it truncated?")

    def _words(self, wanted: int) -> tuple[list[str], int]:
        place, line = next(self._lines, (self._last, ""))
        words = line.partition("#")[0].split(maxsplit=wanted)
        if len(words) != wanted:
            raise LmiError(f"line {place}: expected {wanted} fields; is the file truncated?")
        return words, place

    def _count(self) -> tuple[int, int]:
        (word,), place = self._words(1)
        return entries.count(word, place), place

    def _section(self, keyword: str, place: int) -> None:
        if keyword == "VER":
            if self._count()[0] not in (1, 2, 3, 4):
                raise LmiError(f"line {place}: only CBF versions 1 to 4 are read")
        elif keyword == "OBJSENSE":
            (word,), place = self._words(1)
            if word not in ("MIN", "MAX"):
                raise LmiError(f"line {place}: expected MIN or MAX")
            self.maximise = word == "MAX"
        elif keyword == "OBJBCOORD":
            (word,), place = self._words(1)
            self.offset = entries.number(word, place)
        elif keyword in ("VAR", "CON"):
            self._cones(keyword[0].lower())
        elif keyword in ("PSDVAR", "PSDCON"):
            sizes = [self._count()[0] for _ in range(self._count()[0])]
            entries.require_size(sum(n * (n + 1) // 2 for n in sizes), place)
            self.sizes[keyword[3]] = np.array(sizes, dtype=np.intp)
        elif keyword in _SECTIONS:
            wanted, kinds = self._count()[0], _SECTIONS[keyword]
            table = entries.table(
                islice(self._lines, wanted), len(kinds) + (1 if kinds.islower() else 3)
            )
            if len(table.lines) < wanted:
                raise LmiError(f"line {self._last}: {keyword} ends early; is the file truncated?")
            self.tables[keyword] = table
        elif keyword in ("INT", "PSDVARRANK1", "PSDCONRANK1"):
            raise entries.not_convex(keyword, place)
        else:
            raise LmiError(f"line {place}: {keyword[:30]!r} is no linear or semidefinite section")

    def _cones(self, kind: str) -> None:
        words, place = self._words(2)
        total, parts = (entries.count(word, place) for word in words)
        signs, lengths = [], []
        for _ in range(parts):
            (name, length), line = self._words(2)
            if name not in _SIGNS:
                raise LmiError(f"line {line}: the cone {name[:30]} is not linear or semidefinite")
            signs.append(_SIGNS[name])
            lengths.append(entries.count(length, line))
            if name == "SVECPSD":
                self.packed_sizes[kind].append(_matrix_size(lengths[-1], line))
        if sum(lengths) != total:
            raise LmiError(f"line {place}: the cones hold {sum(lengths)} entries, not {total}")
        self.signs[kind] = np.repeat(signs, lengths) if parts else np.zeros(0)

    def length(self, kind: str) -> int:
        """The number of scalars of one kind."""
        return len(self.signs[kind]) if kind.islower() else int(self._ends(kind)[-1])

    def _ends(self, kind: str) -> Indices:
        return np.cumsum(np.r_[0, self.sizes[kind] * (self.sizes[kind] + 1) // 2])

    def places(self, table: Table, column: int, kind: str) -> tuple[Indices, Floats]:
        """Where each entry lies among the scalars of its kind, and its packing weight."""
        name = "variable" if kind in "vV" else "constraint"
        if kind.islower():
            return table.indices(column, name, 0, self.length(kind)), np.ones(len(table.lines))
        block = table.indices(column, name, 0, len(self.sizes[kind]))
        i, j = (table.indices(k, "entry", 0, self.sizes[kind][block]) for k in (-3, -2))
        places, weights = entries.packed(i, j)
        return self._ends(kind)[block] + places, weights


def parse(text: str) -> Problem:
    """The problem in a CBF file. Its variables are the scalars, then each packed matrix."""
    file = _File(text)
    packed_sizes = file.packed_sizes["c"] + file.packed_sizes["v"]
    if packed_sizes and has_qics_layout(text):
        warnings.warn(
            "this CBF file has QICS's layout, so its constraints are read as QICS means them, "
            "Ax − b. For the standard's Ax + b, move BCOORD before ACOORD",
            stacklevel=3,
        )
        file.tables["BCOORD"].values[:] *= -1
    scalars, count = file.length("v"), file.length("v") + file.length("V")
    # Rows at first: scalar constraints, variables' own cones, matrix constraints, objective.
    matrices = np.full(file.length("V") + file.length("C"), _PSD)
    signs = np.r_[file.signs["c"], file.signs["v"], matrices]
    starts = {"c": 0, "C": file.length("c") + count, "v": 0, "V": scalars}
    found = [(file.length("c") + np.arange(count), np.arange(count), np.ones(count))]
    for keyword, table in file.tables.items():
        row, column = np.full((2, len(table.lines)), [[len(signs)], [-1]])
        values = table.values
        for k, kind in enumerate(_SECTIONS[keyword]):
            places, weights = file.places(table, k, kind)
            (column if kind in "vV" else row)[:] = starts[kind] + places
            values = values * weights
        table.require_distinct(row * (count + 1) + column)
        found.append((row, column, values))
    rows, columns, values = (np.concatenate(part) for part in zip(*found, strict=True))
    objective = rows == len(signs)
    c = np.zeros(count)
    c[columns[objective]] = values[objective] * (-1 if file.maximise else 1)
    kept = np.flatnonzero(np.r_[~np.isnan(signs), False][rows])
    rank = np.argsort(np.argsort(np.abs(signs), kind="stable"))
    sizes = (*packed_sizes, *file.sizes["V"].tolist(), *file.sizes["C"].tolist())
    cone = Cone(int((signs == 0).sum()), int((np.abs(signs) == 1).sum()), sizes)
    signed = values[kept] * np.where(signs[rows[kept]] < 0, -1, 1)
    problem = entries.assemble(c, cone, rank[rows[kept]], columns[kept], signed)
    return replace(problem, offset=file.offset, maximise=file.maximise)


def unparse(problem: Problem) -> str:
    """A CBF file with free variables."""
    cone, found, count = problem.cone, entries.entries_of(problem), len(problem.c)
    flat, costs = cone.linear.stop, np.flatnonzero(problem.c)
    cones = [f"{name} {n}" for name, n in (("L=", cone.zero), ("L+", cone.nonnegative)) if n]
    sections = {
        "VER": ["3"],
        "OBJSENSE": ["MAX" if problem.maximise else "MIN"],
        "VAR": [f"{count} 1", f"F {count}"],
        "PSDCON": [str(len(cone.psd)), *map(str, cone.psd)] if cone.psd else [],
        "CON": [f"{flat} {len(cones)}", *cones] if flat else [],
        "OBJBCOORD": [repr(float(problem.offset))] if problem.offset else [],
    }
    scalar, constant = found.constraint < flat, found.variable < 0
    block = found.constraint - flat
    tables = {
        "OBJACOORD": (slice(None), costs, problem.c[costs] * (-1 if problem.maximise else 1)),
        "ACOORD": (scalar & ~constant, found.constraint, found.variable, found.value),
        "BCOORD": (scalar & constant, found.constraint, found.value),
        "HCOORD": (~scalar & ~constant, block, found.variable, found.i, found.j, found.value),
        "DCOORD": (~scalar & constant, block, found.i, found.j, found.value),
    }
    for keyword, (chosen, *columns) in tables.items():
        rows = entries.rows_of(*(np.asarray(column)[chosen] for column in columns))  # type: ignore[index]
        sections[keyword] = [str(len(rows)), *rows] if rows else []
    return "\n".join(
        "\n".join([keyword, *lines, ""]) for keyword, lines in sections.items() if lines
    )
