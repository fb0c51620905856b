"""The commands that ask for many rates."""

from typing import Any

import click

import ctlyap
from ctlyap.cli import options


@options.model_command
@options.pairs("--vary", "vary", "NAME=LO:HI:COUNT[:log]", "A parameter, mu, L or steps.")
@click.option("--points", metavar="FILE.csv", help="A list of points, with a column for each name.")
@click.option(
    "--out",
    required=True,
    type=options.OUTPUT,
    metavar="FILE.csv",
    help="Results, which a rerun resumes.",
)
@click.option("--overwrite", is_flag=True, help="Start afresh, whatever that file holds.")
@options.plot
@click.option("--jobs", type=int, help="The cores to use (all).")
@options.scheduler
@options.steps
@options.psd
@options.history
@options.above_one
@click.option("--attained", is_flag=True, help="Also look for a slow member in each cell.")
@options.engine
@options.tolerance
@options.as_json
def sweep(plot: str | None, scheduler: str | None, as_json: bool, **keywords: Any) -> None:
    """Prove the best rate at every point of a grid or a list; with steps, the least constant.

    \b
    Example:
      ctlyap sweep heavy-ball --mu 1 --L 10 --vary alpha=0:4/L:20 --vary beta=0:1:20 --out map.csv
    """
    from ctlyap.engines.pool import cluster

    if keywords["out"].lower().endswith((".png", ".pdf", ".svg", ".xlsx", ".json")):
        raise click.UsageError("--out is a CSV file; a picture goes to --plot")
    if plot is not None:
        from ctlyap.maps.plot import require_plottable

        require_plottable(tuple(keywords["vary"]))
    with cluster(scheduler) as executor, options.progress() as progress:
        result = ctlyap.sweep(executor=executor, progress=progress, **keywords)
    if plot is not None:
        result.plot(plot)
    files = " and ".join(filter(None, [keywords["out"], plot]))
    data = result.to_json() | {"out": keywords["out"], "plot": plot}
    options.finish(data, f"{result}\nwrote {files}", as_json, data["status"] == "proved")


@options.model_command
@options.over
@options.steps
@options.psd
@options.history
@options.engine
@options.tolerance
@options.certificate
@options.proof
@options.as_json
def tune(certificate: str | None, proof: str | None, as_json: bool, **keywords: Any) -> None:
    """Find the parameters with the best proved rate; with --steps, the least constant.

    \b
    Example:
      ctlyap tune heavy-ball --mu 1 --L 10 --over alpha=0:4/L --over beta=0:1
    """
    options.finish_proof(lambda: ctlyap.tune(**keywords), certificate, proof, as_json)
