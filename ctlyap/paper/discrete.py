"""The four figures of Taylor, Van Scoy and Lessard (2018), recomputed with L = 1 and μ = 1/κ."""

import csv
import io
import math
import time
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ctlyap.analysis.rates.best import best_rate
from ctlyap.analysis.rates.result import RateResult
from ctlyap.figures import new_figure, save_figure
from ctlyap.files import write_atomically

_TOLERANCE = 1e-4
_KAPPAS = np.geomspace(1, 1000, 19)[1:].tolist()
_PERIODS = (1, 5, 10, 20)
_RESTART_KAPPAS = (5, 10, 20, 50, 100, 300, 1000)
_BEST_KAPPAS = _RESTART_KAPPAS[:4]
"""Beyond these the best period is too long for a quick run."""
_MOMENTUM = {"Nesterov": "nesterov", "triple momentum": "triple-momentum"}


class _Row(NamedTuple):
    curve: str
    kappa: float
    result: RateResult
    period: int = 1


def _rate_at(kappa: float) -> partial[RateResult]:
    """`best_rate` at that condition number."""
    return partial(best_rate, mu=1 / kappa, L=1, tol=_TOLERANCE)


def _curves(models: Mapping[str, str], psd: bool = False, above_one: bool = False) -> list[_Row]:
    return [
        _Row(curve, kappa, _rate_at(kappa)(model, psd=psd, above_one=above_one))
        for curve, model in models.items()
        for kappa in _KAPPAS
    ]


def _fixed_steps() -> list[_Row]:
    models = {"gradient descent": "gradient-descent", "heavy ball": "heavy-ball", **_MOMENTUM}
    return _curves(models, above_one=True)


def _definite() -> list[_Row]:
    restricted = {f"{curve}, P ⪰ 0": model for curve, model in _MOMENTUM.items()}
    return _curves(_MOMENTUM) + _curves(restricted, psd=True, above_one=True)


def _searches() -> list[_Row]:
    searches = {"line search": "line-search", "subspace search": "subspace-search"}
    return _curves({**searches, **_MOMENTUM})


def _restarts() -> list[_Row]:
    rows = [
        _restarted(f"N = {period}", kappa, period)
        for period in _PERIODS
        for kappa in _RESTART_KAPPAS
    ]
    return rows + [_best_period(kappa) for kappa in _BEST_KAPPAS]


def _restarted(curve: str, kappa: float, period: int) -> _Row:
    return _Row(curve, kappa, _rate_at(kappa)("restarted-nesterov", params={"N": period}), period)


def _best_period(kappa: float) -> _Row:
    """A period that beats both its neighbours, by descent from the usual multiple of √κ."""
    row = cache(lambda period: _restarted("best N", kappa, period))
    period, best = 0, round(2.5 * math.sqrt(kappa))
    while best != period:
        period = best
        near = (period, max(period - 1, 1), period + 1)
        best = min(near, key=lambda n: row(n).result.rate or math.inf)
    return row(period)


def _draw(title: str, rows: list[_Row], path: Path) -> None:
    """The rate, and the steps that it takes to gain a factor e."""
    figure, (rates, steps) = new_figure(2)
    for curve in dict.fromkeys(row.curve for row in rows):
        own = [row for row in rows if row.curve == curve]
        kappas = [row.kappa for row in own]
        rho = np.array([row.result.rate for row in own], dtype=float)
        style = "k--o" if curve == "best N" else "--" if "⪰" in curve else "-"
        label = curve.replace("P ⪰ 0", r"$P \succeq 0$")
        rates.semilogx(kappas, rho, style, label=label, markersize=3)
        steps.loglog(kappas, -1 / np.log(np.where(rho < 1, rho, np.nan)), style, markersize=3)
        if curve != "best N":
            continue
        for row in own:
            place = (row.kappa, row.result.rate or 1)
            rates.annotate(str(row.period), place, (4, -9), textcoords="offset points", fontsize=8)
    ratio = r"condition number $\kappa$"
    rates.set(xlabel=ratio, ylabel=r"proved rate $\rho$", ylim=(None, 1.02))
    steps.set(xlabel=ratio, ylabel=r"steps for a factor $e$, $-1/\log\rho$")
    rates.legend(loc="lower right", frameon=False)
    figure.suptitle(title)
    save_figure(figure, path)


def _table(rows: list[_Row]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["curve", "kappa", "period", "status", "rate", "tight"])
    for curve, kappa, result, period in rows:
        name = curve.replace(", P ⪰ 0", " (psd)")
        writer.writerow([name, kappa, period, result.status, result.rate, result.tight])
    return text.getvalue().encode()


_FIGURES = {
    "fixed-steps": ("Fixed-step methods", _fixed_steps),
    "positive-definite": ("The cost of a positive semidefinite P", _definite),
    "line-search": ("Exact line and subspace searches", _searches),
    "restarts": ("Nesterov's method, restarted every N steps", _restarts),
}


def discrete_figures(out: Path) -> list[dict[str, Any]]:
    """Write each figure and its numbers into the folder `out`, and return a record of each."""
    out.mkdir(parents=True, exist_ok=True)
    records = []
    for name, (title, compute) in _FIGURES.items():
        start = time.perf_counter()
        rows = compute()
        picture, table = out / f"{name}.png", out / f"{name}.csv"
        _draw(title, rows, picture)
        write_atomically(table, _table(rows))
        records.append(
            {
                "name": name,
                "files": [picture.name, table.name],
                "rates": len(rows),
                "proved": sum(row.result.status == "proved" for row in rows),
                "seconds": time.perf_counter() - start,
            }
        )
    return records
