"""The benchmark command, and the race behind `--compare`."""

import textwrap
from dataclasses import asdict
from typing import Any, NoReturn

import click

from ctlyap.cli import options
from ctlyap.engines.pool import cluster
from ctlyap_benchmarks import metrics, runner, tables
from ctlyap_benchmarks.cases import LEVELS, Case
from ctlyap_benchmarks.measure import Limits
from ctlyap_benchmarks.store import Run, load_run

__all__ = ["Case", "bench", "compare"]


def _finish(run: Run, parts: list[str], more: dict[str, object], as_json: bool) -> NoReturn:
    best, advice = metrics.recommended(run), metrics.advice(run)
    data = {
        "status": "done" if best else "unknown",
        "recommended": best,
        "recommendation": advice,
        "engines": [score._asdict() for score in metrics.scores(run)],
        "rows": list(map(asdict, run.rows)),
    }
    parts.insert(1, textwrap.fill(advice, 100))
    options.finish(data | more, "\n\n".join(parts), as_json, best is not None)


def compare(case: Case, settings: dict[str, Any], usual_tol: float, as_json: bool) -> NoReturn:
    """Race every engine on one case. `settings` are the command's, of which only limits apply."""
    seconds, gigabytes = settings.pop("time_limit"), settings.pop("memory_limit", None)
    usual = {"engine": "auto", "tol": usual_tol}
    if extra := [name for name, value in settings.items() if value and value != usual.get(name)]:
        raise click.UsageError(
            f"--compare runs each engine as it is, so it takes no {extra[0].replace('_', '-')}"
        )
    run = runner.race(
        case,
        limits=Limits(
            seconds=seconds or Limits().seconds, gigabytes=gigabytes or Limits().gigabytes
        ),
    )
    _finish(run, [options.table(row[1:5] + row[6:-1] for row in tables.details(run))], {}, as_json)


@click.command()
@click.option(
    "--suite", required=True, metavar="NAME", help="lyapunov, generated, control or sdplib."
)
@click.option(
    "--data", metavar="DIR", help="A folder of SDPA or CBF files, for sdplib or a name of yours."
)
@click.option("--reference", metavar="FILE.csv", help="Their optimal values (DIR/optimal.csv).")
@click.option(
    "--out",
    required=True,
    callback=options.require_folder,
    metavar="DIR",
    help="Results, which a rerun resumes, and the report.",
)
@click.option(
    "--engine", "engines", multiple=True, metavar="NAME", help="Only these engines (all)."
)
@click.option(
    "--only", multiple=True, metavar="PATTERN", help="Only problems whose names start so."
)
@click.option(
    "--level", type=click.Choice(list(LEVELS)), default=Limits().level, help="The accuracy."
)
@click.option("--time-limit", default=Limits().seconds, metavar="SECONDS", help="For one run (30).")
@click.option("--memory-limit", default=Limits().gigabytes, metavar="GB", help="For one run (4).")
@click.option("--seed", default=0, type=click.IntRange(0), help="Of generated and control.")
@click.option("--against", metavar="DIR", help="Compare with the run in that folder.")
@click.option("--overwrite", is_flag=True, help="Start afresh, whatever the folder holds.")
@click.option("--jobs", default=1, type=click.IntRange(1, 1024), help="Runs at a time (1).")
@options.scheduler
@options.as_json
def bench(
    level: str,
    time_limit: float,
    memory_limit: float,
    against: str | None,
    scheduler: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Compare the SDP engines on a suite of problems.

    \b
    Example:
      ctlyap bench --suite generated --only dense-4 --engine native --engine clarabel --out bench
    """
    old = None if against is None else load_run(against)
    limits = Limits(level, time_limit, memory_limit)
    settings["engines"] = [
        name.strip() for names in settings["engines"] for name in names.split(",")
    ]
    with cluster(scheduler) as executor, options.progress() as progress:
        run = runner.bench(
            limits=limits, against=old, executor=executor, progress=progress, **settings
        )
    parts = [options.table(tables.summary(run))]
    report = f"{settings['out']}/report.html"
    more: dict[str, object] = {"report": report}
    if old is not None:
        parts.append(options.table(tables.comparison(old, run)))
        more["against"] = [
            dict(zip(("engine", "ratio", "gained", "lost"), c, strict=True))
            for c in metrics.changes(old, run)
        ]
    _finish(run, [*parts, f"The report is {report}."], more, as_json)
