"""The results of a sweep."""

import math
import os
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.best import proof_of
from ctlyap.analysis.rates.result import outwards
from ctlyap.analysis.report import Report
from ctlyap.errors import ModelError
from ctlyap.maps.cells import Cell, at_point, is_after_steps
from ctlyap.maps.journal import Journal, cell_columns, version_of
from ctlyap.maps.points import Points
from ctlyap.proof.certificate import Certificate
from ctlyap.sdp.cone import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ctlyap.proof.horizon.certificate import HorizonCertificate

STATUSES = ("proved", "none", "undecided")


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Report):
    """A status and a proved rate for each point. The arrays have the shape of the grid."""

    options: Options
    points: Points
    cells: list[Cell]
    resumed: int = 0
    """How many cells came from the file."""

    @cached_property
    def table(self) -> dict[str, NDArray[Any]]:
        """Columns by name, as `pandas.DataFrame` takes them."""
        varied = dict(zip(self.points.names, self.points.values.T, strict=True))
        columns = dict(zip(Cell._fields, zip(*self.cells, strict=True), strict=True))
        return varied | {
            name: np.array(columns[name], dtype=object if name == "reason" else None)
            for name in cell_columns(version_of(self.options, self.points.names))
        }

    @property
    def is_after_steps(self) -> bool:
        """Whether the cells hold the constant after N steps, and no rate."""
        return is_after_steps(self.options, self.points.names)

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A column, in the shape of the grid."""
        return self.table[name].reshape(self.points.shape)

    @property
    def status(self) -> NDArray[np.str_]:
        """`proved`, `none` or `undecided`."""
        return self["status"]

    @property
    def rate(self) -> Floats:
        """The proved rates, and NaN elsewhere."""
        return self["rate"]

    @property
    def constant(self) -> Floats:
        """The proved constants after N steps, and NaN elsewhere."""
        return np.reshape([cell.constant for cell in self.cells], self.points.shape)

    @property
    def attained(self) -> Floats:
        """The rate of the slowest member that was found, and NaN where none was, or was sought."""
        return np.reshape([cell.attained for cell in self.cells], self.points.shape)

    @property
    def fails(self) -> NDArray[np.bool_]:
        """Where a member was found on which the measure does not tend to 0."""
        return self.attained >= 1 if self.options.discrete else self.attained <= 0

    @cached_property
    def best(self) -> int | None:
        """The number of the cell with the best proved rate, or the least constant."""
        rated = (i for i, cell in enumerate(self.cells) if math.isfinite(cell.figure))
        return max(rated, key=lambda i: self.cells[i].merit, default=None)

    def point(self, cell: int) -> dict[str, float]:
        """The values at a cell."""
        return dict(zip(self.points.names, self.points.values[cell].tolist(), strict=True))

    def certificate(self, *index: int) -> Certificate | HorizonCertificate:
        """The proof of a cell's rate, made again. Give its number, or its place in the grid."""
        number = index[0]
        if len(index) > 1:
            number = int(np.ravel_multi_index(index, self.points.shape))
        cell = self.cells[number]
        values = self.points.values[number].tolist()
        options = at_point(self.options, self.points.names, values)
        found: Certificate | HorizonCertificate | None = None
        if cell.status == "proved" and cell.kind == "horizon":
            from ctlyap.analysis.horizon.answer import least_constant

            found = least_constant(options).certificate
        elif cell.status == "proved":
            found = proof_of(options, cell.kind, cell.rate)
        if found is None:
            raise ModelError(f"cell {number} is {cell.status}, and no certificate was found for it")
        return found

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the table."""
        Journal(path, self.options, self.points).write(dict(enumerate(self.cells)))

    def plot(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """The matplotlib figure, which is also written to `path` if there is one."""
        from ctlyap.figures import save_figure
        from ctlyap.maps.plot import sweep_figure

        figure = sweep_figure(self)
        if path is not None:
            save_figure(figure, path)
        return figure

    def to_json(self) -> dict[str, Any]:
        """A summary as plain data."""
        counts = Counter(cell.status for cell in self.cells)
        best = None
        if self.best is not None:
            cell = self.cells[self.best]
            parameters = self.point(self.best)
            best = {
                "cell": self.best,
                "rate": cell.rate,
                "kind": cell.kind,
                "parameters": parameters,
            }
            if cell.kind == "horizon":
                best |= {"rate": None, "constant": cell.constant}
        summary = {
            "status": next(status for status in ("proved", "undecided", "none") if counts[status]),
            "cells": len(self.cells),
            "resumed": self.resumed,
            "counts": {status: counts[status] for status in STATUSES},
            "measure": self.options.measure,
            "best": best,
        }
        if self.options.attained:
            failures = Counter(self["member"][self.fails].tolist())
            summary["attained"] = {
                "fails": failures.total(),
                "linear": failures["linear"],
                "cycle": failures["cycle"],
                "open": int(np.sum((self.status != "proved") & ~self.fails)),
            }
        return summary

    def __str__(self) -> str:
        """The summary that `ctlyap sweep` prints."""
        summary = self.to_json()
        counts = ", ".join(f"{count} {status}" for status, count in summary["counts"].items())
        resumed = f" ({self.resumed} resumed)" if self.resumed else ""
        lines = [f"{len(self.cells)} cells: {counts}{resumed}"]
        if best := summary["best"]:
            where = ", ".join(
                f"{name} = {value:.12g}" for name, value in best["parameters"].items()
            )
            cell = self.cells[best["cell"]]
            figure = outwards(cell.figure, upper=cell.kind in ("geometric", "horizon"))
            what = "constant" if cell.kind == "horizon" else f"{cell.kind} rate"
            ties = sum((c.kind, c.figure) == (cell.kind, cell.figure) for c in self.cells) - 1
            others = f", and in {ties} more cells" if ties else ""
            lines.append(f"best: {what} {figure} at {where}{others}")
            if cell.kind in ("horizon", "polynomial") and summary["measure"]:
                lines.append(f"measure: {summary['measure']}")
        if found := summary.get("attained"):
            lines.append(
                f"attained: {found['fails']} cells fail, {found['linear']} on a linear member and "
                f"{found['cycle']} on a cycle; {found['open']} have neither a proof nor a failure"
            )
        if late := sum(cell.was_cut_short for cell in self.cells):
            lines.append(f"{late} cells ran out of time, and a rerun tries them again")
        reasons = [cell.reason for cell in self.cells if cell.status == "undecided"]
        if errors := [reason for reason in reasons if reason.startswith("error")]:
            lines.append(f"{len(errors)} cells failed, the first with {errors[0]}")
        elif reasons:
            lines.append(f"the first undecided cell: {reasons[0]}")
        return "\n".join(lines)

    __repr__ = __str__
