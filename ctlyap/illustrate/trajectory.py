"""A simulated path beside its proved bound."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ctlyap.analysis.report import Report
from ctlyap.analysis.slow.text import vector_text
from ctlyap.figures import new_figure, save_figure
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.horizon.certificate import HorizonCertificate
from ctlyap.proof.text import field_line
from ctlyap.proof.theorem import theorem_of
from ctlyap.sdp.cone import Floats


@dataclass(frozen=True, eq=False)
class Trajectory(Report):
    """The measure along a path, or its mean over many, and the bound that is proved for it."""

    times: Floats = field(repr=False)
    """Times, or for a method the steps."""
    points: Floats = field(repr=False)
    """The measured variable, a row for each time. With noise, that of the first path."""
    measure: Floats = field(repr=False)
    """NaN at an iterate whose measure needs a step that the method does not have."""
    error: Floats = field(repr=False)
    """The standard error of the mean over the paths."""
    bound: Floats = field(repr=False)
    """NaN at the times about which nothing is proved."""
    minimiser: Floats
    label: str
    discrete: bool
    certificate: Certificate | HorizonCertificate | None
    in_class: bool
    """False if the functions were seen to break an inequality of their classes."""
    resolution: float
    """The measure that rounding and the integrator's error may account for."""
    notes: tuple[str, ...]
    shows_points: bool = False
    """Whether the report and the picture have the points too, as on a slowest member."""

    @cached_property
    def statement(self) -> str | None:
        """The inequality that is proved."""
        if isinstance(self.certificate, HorizonCertificate):
            return str(self.certificate.theorem["bound"])
        return str(theorem_of(self.certificate)["bound"]) if self.certificate else None

    @property
    def _bounded(self) -> Floats:
        """What the bound is about."""
        if not isinstance(self.certificate, Certificate) or self.certificate.goal != "best":
            return self.measure
        return np.fmin.accumulate(np.where(np.isnan(self.bound), np.nan, self.measure))

    @property
    def holds(self) -> bool | None:
        """Whether the path keeps to the bound, within rounding and four standard errors."""
        if np.isnan(self.bound).all():
            return None
        excess = self._bounded - 4 * self.error - self.resolution
        return not np.any(excess > self.bound * (1 + 1e-6))

    @property
    def status(self) -> str:
        """`within` or `above` the bound, `outside` the class, or `unbounded` if none is proved."""
        if not self.in_class:
            return "outside"
        return {True: "within", False: "above", None: "unbounded"}[self.holds]

    def __str__(self) -> str:
        """The report that `ctlyap simulate` prints."""
        heads = {
            "within": "the path keeps to the proved bound",
            "above": "the path exceeds the bound",
            "outside": "the function is outside the class, so the bound need not hold",
            "unbounded": "no bound is proved for this path",
        }
        lines = [f"{self.status}: {heads[self.status]}"]
        if self.statement:
            lines.append(field_line("bound", self.statement))
        lines.append(field_line("x*", ", ".join(f"{entry:.7g}" for entry in self.minimiser)))
        lines += [field_line("note", note) for note in self.notes]
        width = max(12, len(self.label))
        clock = "k" if self.discrete else "t"
        rows = np.unique(np.linspace(0, len(self.times) - 1, 6).round().astype(int))
        if self.shows_points and self.discrete:  # Consecutive steps show a cycle.
            rows = np.union1d(np.arange(len(self.times))[:7], rows[-1:])
        table = [(clock, self.label, "bound", "point")]
        for i in rows:
            row = (self.measure[i], self.bound[i])
            measure, bound = ("-" if np.isnan(entry) else f"{entry:.6g}" for entry in row)
            table.append((f"{self.times[i]:.4g}", measure, bound, vector_text(self._shown(i))))
        for time, measure, bound, point in table:
            last = f"{bound:12}  {point}" if self.shows_points else bound
            lines.append(f"  {time:10}{measure:{width}}  {last}")
        return "\n".join(lines)

    def _shown(self, row: int) -> Floats:
        """A point, without what rounding left of a 0."""
        point = self.points[row]
        return np.where(abs(point) < 1e-9 * abs(point).max(), 0.0, point)

    def to_json(self) -> dict[str, Any]:
        """The trajectory as plain data, with None for what is not finite."""
        names = ("times", "points", "measure", "error", "bound", "minimiser")
        arrays = {name: getattr(self, name) for name in names}
        return {
            "status": self.status,
            "holds": self.holds,
            "in_class": self.in_class,
            "notes": list(self.notes),
            "statement": self.statement,
            **{n: np.where(np.isfinite(a), a, np.array(None)).tolist() for n, a in arrays.items()},
        }

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw the measure and the bound; and on a slowest member, the path in the plane."""
        has_plane = self.shows_points and self.points.shape[1] > 1
        figure, (axes, *others) = new_figure(1 + has_plane)
        for plane in others:
            plane.plot(*self.points[:, :2].T, ".-" if self.discrete else "-", linewidth=1)
            plane.plot(*self.points[0, :2], "o", color="C3", label="start")
            plane.plot(*self.minimiser[:2], "*", color="black", label="solution")
            plane.set(xlabel="first coordinate", ylabel="second coordinate")
            plane.set_aspect("equal", adjustable="datalim")
            plane.legend()
        seen = np.where(self.measure > self.resolution, self.measure, np.nan)
        style = ".-" if self.discrete and len(seen) <= 100 else "-"
        axes.plot(self.times, seen, style, label="simulated")
        if self.error.any():
            band = (seen - 2 * self.error, seen + 2 * self.error)
            axes.fill_between(self.times, *band, alpha=0.25, linewidth=0)
        if self._bounded is not self.measure:
            axes.plot(self.times, self._bounded, ":", color="C0", label="best so far")
        known = np.isfinite(self.bound) & (self.bound > self.resolution)
        if known.any():
            label = "proved bound" if self.in_class else "bound for the class (not this function)"
            style = "--" if known.sum() > 1 else "v"
            axes.plot(self.times[known], self.bound[known], style, color="C3", label=label)
        if np.isfinite(seen).any():
            axes.set_yscale("log")
            bound = self.bound[known]
            # A bound such as 1/t² is cut off at its start, where it would dwarf the rest.
            top = max(np.nanmax(seen), bound[len(bound) // 50 :].max(initial=0))
            bottom = min(np.nanmin(seen), *bound[-1:], top)
            axes.set_ylim(bottom / 3, 3 * top)
        axes.set(xlabel="step k" if self.discrete else "time t", ylabel=self.label)
        axes.legend()
        save_figure(figure, path)
