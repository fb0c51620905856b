"""A sweep as a picture: curves in one dimension, a map in two."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from ctlyap.errors import ModelError
from ctlyap.figures import new_figure
from ctlyap.language.as_latex import GREEK
from ctlyap.sdp.cone import Floats

if TYPE_CHECKING:
    from ctlyap.maps.result import Sweep

_COLOURS = {"none": "#dcdcdc", "undecided": "#e4572e", "linear": "#6e6e6e", "cycle": "#c48b9f"}
_LEGEND = {
    "none": "none: no V of this form",
    "undecided": "undecided",
    "linear": "fails: linear member",
    "cycle": "fails: cycle",
}
_RATES = {"geometric": r"$\rho$", "exponential": r"$\tau$", "polynomial": "$p$"}
_MOST_CURVES = 6


def require_plottable(names: tuple[str, ...]) -> None:
    """Refuse a sweep that has no picture."""
    if len(names) > 2:
        raise ModelError("a plot shows one or two varied names")


def sweep_figure(sweep: Sweep) -> Figure:
    """The figure. Rates of another kind than the commonest are left blank."""
    names, shape = sweep.points.names, sweep.points.shape
    require_plottable(names)
    figure, (axes,) = new_figure()
    kinds = Counter(cell.kind for cell in sweep.cells if cell.status == "proved")
    kind = max(kinds, key=kinds.__getitem__, default="")
    rates = np.where(
        sweep["kind"] == kind, sweep.constant if kind == "horizon" else sweep.rate, np.nan
    )
    label = "proved constant" if kind == "horizon" else f"proved {kind} rate {_RATES.get(kind, '')}"
    # Constants span many orders of magnitude.
    scale = "log" if kind == "horizon" and np.nanmin(rates) > 0 else "linear"
    across = int(np.argmax(shape)) if min(shape) <= _MOST_CURVES else 0
    curves = len(names) == 1 or (len(shape) == 2 and min(shape) <= _MOST_CURVES < max(shape))
    if curves:
        _curves(axes, sweep, rates, across)
        axes.set(ylabel=label, yscale=scale)
    else:
        across = 0
        colours = "viridis_r" if kind in ("geometric", "horizon") else "viridis"
        is_grid = len(shape) == 2 and min(shape) > 1
        draw = _map if is_grid else _scatter
        drawn = draw(axes, sweep, rates, colours)
        axes.set(ylabel=_symbol(names[1]), yscale=_scale(sweep[names[1]]))
        if scale == "log":
            drawn.set_norm("log")
        if kinds:
            figure.colorbar(drawn, label=label)
    axes.set(xlabel=_symbol(names[across]), xscale=_scale(sweep[names[across]]))
    if sweep.best is not None:
        point = list(sweep.point(sweep.best).values())
        rate = sweep.cells[sweep.best].figure
        height = rate if curves else point[1]
        (star,) = axes.plot(point[across], height, "*", label=f"best: {rate:.5g}")
        star.set(ms=11, mfc="white", mec="black", clip_on=False, zorder=5)
    handles = axes.get_legend_handles_labels()[0]
    present = [status for status in _COLOURS if (_outcomes(sweep) == status).any()]
    legend = _LEGEND | {"none": "none: no constant"} if sweep.is_after_steps else _LEGEND
    handles += [Patch(color=_COLOURS[status], label=legend[status]) for status in present]
    in_a_row = 3 if sweep.options.attained else 4
    figure.legend(
        handles=handles, loc="outside upper center", ncols=in_a_row, frameon=False, fontsize=8
    )
    return figure


def _outcomes(sweep: Sweep) -> NDArray[np.str_]:
    """Each cell's status; or where nothing is proved, the kind of member on which it fails."""
    if not sweep.options.attained:
        return sweep.status
    return np.where(sweep.fails & (sweep.status != "proved"), sweep["member"], sweep.status)


def _symbol(name: str) -> str:
    return f"$\\{name}$" if name in GREEK else name


def _scale(values: Floats) -> str:
    """Logarithmic where the values are spread more evenly so."""
    distinct = np.unique(values)
    if len(distinct) < 3 or distinct[0] <= 0 or distinct[-1] < 10 * distinct[0]:
        return "linear"
    linear, log = (np.std(d) / np.mean(d) for d in (np.diff(distinct), np.diff(np.log(distinct))))
    return "log" if log < linear else "linear"


def _curves(axes: Axes, sweep: Sweep, rates: Floats, across: int) -> None:
    names = sweep.points.names

    def lines(array: NDArray[Any]) -> NDArray[Any]:
        return np.atleast_2d(np.moveaxis(array, across, -1))

    attained = np.where(sweep.fails & np.isnan(rates), np.nan, sweep.attained)
    columns = (sweep[names[across]], rates, attained, _outcomes(sweep), sweep[names[across - 1]])
    for k, (x, y, slowest, status, other) in enumerate(zip(*map(lines, columns), strict=True)):
        order = np.argsort(x)
        label = f"{_symbol(names[across - 1])} = {other[0]:.4g}" if len(names) > 1 else None
        (line,) = axes.plot(x[order], y[order], ".-" if len(x) < 60 else "-", label=label)
        if np.isfinite(slowest).any():
            label = None if k else "attained"
            axes.plot(x[order], slowest[order], "--", color=line.get_color(), lw=1, label=label)
        for name, colour in _COLOURS.items():
            marked, strip = x[status == name], axes.get_xaxis_transform()
            axes.plot(
                marked, [0.02 + 0.03 * k] * len(marked), "s", color=colour, ms=4, transform=strip
            )


def _edges(values: Floats) -> Floats:
    log = _scale(values) == "log"
    centres = np.log(values) if log else values
    padded = np.r_[2 * centres[0] - centres[1], centres, 2 * centres[-1] - centres[-2]]
    edges: Floats = (padded[1:] + padded[:-1]) / 2
    return np.exp(edges) if log else edges


def _map(axes: Axes, sweep: Sweep, rates: Floats, colours: str) -> Collection:
    x, y = sweep[sweep.points.names[0]][:, 0], sweep[sweep.points.names[1]][0]
    order = np.ix_(np.argsort(x), np.argsort(y))
    x, y, status = _edges(np.sort(x)), _edges(np.sort(y)), _outcomes(sweep)[order]
    axes.grid(False)
    for name, colour in _COLOURS.items():
        marked = np.where(status == name, 1.0, np.nan).T
        axes.pcolormesh(x, y, marked, cmap=ListedColormap([colour]), rasterized=True)
    proved = status == "proved"
    i, j = np.nonzero(proved[1:] != proved[:-1])
    axes.vlines(x[i + 1], y[j], y[j + 1], color="black", lw=0.8, capstyle="projecting")
    i, j = np.nonzero(proved[:, 1:] != proved[:, :-1])
    axes.hlines(y[j + 1], x[i], x[i + 1], color="black", lw=0.8, capstyle="projecting")
    axes.set(xlim=x[[0, -1]], ylim=y[[0, -1]])
    return axes.pcolormesh(x, y, rates[order].T, cmap=colours, rasterized=True)


def _scatter(axes: Axes, sweep: Sweep, rates: Floats, colours: str) -> Collection:
    x, y = (sweep[name] for name in sweep.points.names)
    for name, colour in _COLOURS.items():
        marked, marker = _outcomes(sweep) == name, "x" if name == "undecided" else "s"
        axes.scatter(x[marked], y[marked], s=18, c=colour, marker=marker)
    return axes.scatter(x, y, s=18, c=rates, cmap=colours)
