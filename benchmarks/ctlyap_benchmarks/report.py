"""One self-contained HTML page about a run."""

import base64
import io
from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np

from ctlyap.figures import literal, new_figure
from ctlyap_benchmarks import metrics, tables
from ctlyap_benchmarks.store import Run

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; }
main { max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
.advice { background: #eef5fb; border-left: 4px solid #1f77b4; padding: .8rem 1rem; }
.figures { display: grid; gap: 1rem;
  grid-template-columns: repeat(auto-fill, minmax(min(28rem, 100%), 1fr)); }
figure { margin: 0; } img { width: 100%; } figcaption, .note { color: #555; font-size: .9rem; }
.wide { overflow-x: auto; } table { border-collapse: collapse; font-size: .85rem; }
th, td { text-align: left; padding: .2rem .7rem .2rem 0;
  border-bottom: 1px solid #ddd; white-space: nowrap; }
"""


def _table(rows: tables.Table) -> str:
    lines = (
        "".join(f"<t{'d' if k else 'h'}>{escape(cell)}" for cell in row)
        for k, row in enumerate(rows)
    )
    return '<div class="wide"><table><tr>' + "\n<tr>".join(lines) + "</table></div>"


def _image(figure: Any, caption: str) -> str:
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=8)
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()
    text = escape(caption)
    return f'<figure><img alt="{text}" src="{source}"><figcaption>{text}</figcaption></figure>'


def _figures(run: Run) -> Iterator[str]:
    found = metrics.table_of(run)
    solved = {e: [row for row in rows.values() if row.solved] for e, rows in found.items()}
    everything = [row for rows in solved.values() for row in rows]
    if not everything:
        return
    styles = {
        e: {"label": literal(e), "color": "black" if e == "auto" else f"C{k}"}
        for k, e in enumerate(found)
    }
    least = {r.problem: r.warm[1] for r in sorted(everything, key=lambda r: -r.warm[1])}
    widest = 2 * max(row.warm[1] / least[row.problem] for row in everything)
    figure, (axes,) = new_figure()
    for engine, rows in solved.items():
        ratios = sorted(row.warm[1] / least[row.problem] for row in rows)
        shares = np.r_[np.arange(len(rows) + 1), len(rows)] / len(found[engine])
        axes.step([1, *ratios, widest], shares, where="post", **styles[engine])
    axes.set(xscale="log", xlabel="time over the quickest", ylabel="share solved", ylim=(0, 1.02))
    yield _image(
        figure,
        "Performance profile: the share of problems solved within a factor of the quickest.",
    )

    figure, (axes,) = new_figure()
    for engine, rows in solved.items():
        errors = [
            (r.warm[1], max(map(abs, filter(None, r.dimacs)), default=r.error or 0)) for r in rows
        ]
        axes.loglog(
            [t for t, _ in errors],
            [max(e, 1e-16) for _, e in errors],
            "o",
            ms=4,
            alpha=0.7,
            **styles[engine],
        )
    axes.set(xlabel="warm seconds", ylabel="error")
    yield _image(
        figure,
        "Accuracy against time: a solve's largest DIMACS error, or a rate's error.",
    )

    for family in dict.fromkeys(row.family for row in everything if row.family):
        figure, (axes,) = new_figure()
        for engine, rows in solved.items():
            points = sorted((r.size, r.warm[1]) for r in rows if r.family == family and r.size)
            axes.loglog([x for x, _ in points], [y for _, y in points], ".-", **styles[engine])
        sizes = sorted({row.size for row in everything if row.family == family and row.size})
        axes.set_xticks([], minor=True)
        axes.set(xticks=sizes, xticklabels=[f"{size:g}" for size in sizes])
        axes.set(xlabel=literal(family), ylabel="warm seconds")
        yield _image(figure, f"Scaling with {family}. A missing point was not solved.")


def report(run: Run, old: Run | None = None) -> str:
    """The page, with a comparison if there is an `old` run."""
    title = escape(f"SDP engines on the suite {run.header['suite']}")
    shift, limit = tables.seconds(metrics.shift_of(run)), tables.seconds(run.limits.seconds)
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<link rel="icon" href="data:,"><style>{_STYLE}</style><main><h1>{title}</h1>',
        f'<h2>Recommendation</h2><p class="advice">{escape(metrics.advice(run))}</p>',
        f"<h2>Shifted geometric means</h2>{_table(tables.summary(run))}",
        f'<p class="note">The shift is {shift}, and a failure is charged {limit}. A cold time '
        "starts with a new process. “Over best” compares with each problem's quickest engine. "
        "A false claim is a status that our check, or the reference, does not bear out.</p>",
        f'<h2>Profiles</h2><div class="figures">{"".join(_figures(run))}</div>',
    ]
    if old is not None:
        parts.append(f"<h2>Against the earlier run</h2>{_table(tables.comparison(old, run))}")
        parts.append(f'<p class="note">The earlier run: {escape(tables.terms(old))}</p>')
    parts.append(f"<h2>Every run</h2>{_table(tables.details(run))}")
    return "\n".join([*parts, f'<p class="note">{escape(tables.terms(run))}</p></main></html>\n'])
