"""The answers to the continuous-time paper's questions, and its Figures 1 and 2."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import ctlyap
from ctlyap.errors import ModelError
from ctlyap.figures import new_figure, save_figure
from ctlyap.paper.questions import Question

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MUS = [float(f"{mu:.2g}") for mu in np.logspace(-3, 0, 10)]


def answer(question: Question) -> list[dict[str, Any]]:
    """The row for one question. `none` and `refuted` are answers; `undecided` is not."""
    name = "best_rate" if question.command == "rate" else question.command
    result = getattr(ctlyap, name)(question.model, **question.options)
    data = result.to_json()
    parts = [data.get("bound") if result.status == "proved" else data.get("reason")]
    if result.status == "refuted":
        parts = ["a counterexample is in results.json"]
    if question.command == "bound" and result.status == "proved":
        parts.append(f"the bias {result.bias}, the variance {result.variance}")
        parts += [f"best at {name} = {value}" for name, value in result.parameters.items()]
    summary = "; ".join(filter(None, parts))
    return [{"status": result.status, "answer": summary, "result": data}]


def _proved(model: str, psd: bool = False) -> list[ctlyap.RateResult]:
    results = [ctlyap.best_rate(model, mu=mu, psd=psd) for mu in _MUS]
    if failed := [result.reason for result in results if result.status != "proved"]:
        raise ModelError(f"a rate of {model} is not proved: {failed[0]}")
    return results


def _rates(axes: Axes, results: list[ctlyap.RateResult], label: str, color: str) -> str:
    """Plot the rates, with the power of μ that fits them."""
    rates = np.array([result.rate for result in results], dtype=float)
    power, offset = np.polyfit(np.log(_MUS), np.log(rates), 1)
    factor = np.exp(offset)
    axes.loglog(_MUS, rates, "o", color=color, label=label)
    fit = rf"fit: ${factor:.5g}\,\mu^{{{power:.4g}}}$"
    axes.loglog(_MUS, factor * np.array(_MUS) ** power, color=color, linewidth=1, label=fit)
    axes.set(xlabel=r"$\mu$", ylabel=r"rate $\tau$")
    axes.legend()
    return f"{label}: {factor:.7g}*mu^{power:.7g}"


def _saved(figure: Figure, path: Path, summary: str) -> list[dict[str, Any]]:
    save_figure(figure, path)
    return [{"status": "drawn", "answer": summary, "file": path.name}]


def figure_one(out: Path) -> list[dict[str, Any]]:
    """The rate of gradient flow against μ, and the worst-case function at μ = 0.1."""
    figure, (left, right) = new_figure(2)
    summary = _rates(left, _proved("gradient-flow"), "proved rate", "C0")
    worst = ctlyap.worst_case(ctlyap.best_rate("gradient-flow", mu=0.1))
    worst.draw(right, "f")
    left.set_title("(a) Gradient flow")
    right.set_title(rf"(b) Worst case at $\mu = 0.1$, with rate {worst.rate:.6g}")
    return _saved(figure, out / "figure-1.png", f"{summary}; the worst case has {worst.rate:.7g}")


def figure_two(out: Path) -> list[dict[str, Any]]:
    """The oscillator's rate against μ, with and without P ⪰ 0, and the entries of P."""
    figure, (left, right) = new_figure(2)
    free = _proved("damped-oscillator")
    summaries = [
        _rates(left, free, "P free", "C0"),
        _rates(left, _proved("damped-oscillator", psd=True), "P semidefinite", "C1"),
    ]
    P = np.array([result.lyapunov.P for result in free if result.lyapunov], dtype=float)
    for (i, j), style in zip(((0, 0), (0, 1), (1, 1)), ("o-", "s-", "^-"), strict=True):
        right.loglog(_MUS, P[:, i, j], style, linewidth=1, label=f"$p_{{{i + 1}{j + 1}}}$")
    left.set_title("(a) Damped oscillator")
    right.set(xlabel=r"$\mu$", ylabel="entry of P", title="(b) The best V, with weight 1 on f")
    right.legend()
    return _saved(figure, out / "figure-2.png", "; ".join(summaries))
