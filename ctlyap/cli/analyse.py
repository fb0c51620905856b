"""Commands on models and their certificates."""

import textwrap
from typing import Any

import click

import ctlyap
from ctlyap.cli import options
from ctlyap.cli.options import finish, table


@options.model_command
@options.psd
@options.history
@options.above_one
@options.steps
@click.option("--closed-form", is_flag=True, help="Find the exact rate, roots and all.")
@options.engine
@options.tolerance
@options.certificate
@options.proof
@options.compare
@options.as_json
def rate(
    certificate: str | None, proof: str | None, compare: bool, as_json: bool, **keywords: Any
) -> None:
    """Find a Lyapunov function and the best rate, and prove it.

    MODEL is a catalogue name, equations, or a file of them.

    \b
    Example:
      ctlyap rate "x'' + 2*sqrt(mu)*x' + grad(x) = 0" --mu 0.1
    """
    if compare:
        from ctlyap.cli import bench

        settings = {name: keywords.pop(name) for name in ("tol", *options.ENGINE_SETTINGS)}
        ctlyap.best_rate(**keywords, tol=0.1)  # Bad input is reported once, and at once.
        case = bench.Case("rate", question=keywords)
        bench.compare(case, settings | {"certificate": certificate, "proof": proof}, 1e-7, as_json)
    options.finish_proof(lambda: ctlyap.best_rate(**keywords), certificate, proof, as_json)


@click.command()
@click.argument("file")
@options.time_limit
@click.option(
    "--certificate",
    type=options.OUTPUT,
    metavar="FILE",
    help="Write it again, in the latest version.",
)
@options.proof
@options.as_json
def check(
    file: str, time_limit: float | None, certificate: str | None, proof: str | None, as_json: bool
) -> None:
    """Verify a certificate and its claim again, in exact arithmetic and without any engine.

    \b
    Example:
      ctlyap check proof.json
    """
    if certificate is not None:
        options.require_writable(certificate, file)
    options.finish_proof(lambda: ctlyap.check(file, time_limit), certificate, proof, as_json)


@options.model_command
@options.psd
@options.history
@click.option("--rate", required=True, metavar="R", help="The rate to ask for.")
@click.option(
    "--out",
    required=True,
    type=options.OUTPUT,
    metavar="FILE",
    help="FILE.dat-s, .cbf or .json, perhaps .gz.",
)
@options.as_json
def export(out: str, as_json: bool, **keywords: Any) -> None:
    """Write the SDP that is feasible when a Lyapunov function proves the rate R.

    \b
    Example:
      ctlyap export nesterov --mu 1 --L 10 --rate 0.76 --out nesterov.dat-s
    """
    problem = ctlyap.rate_problem(**keywords)
    ctlyap.write_problem(problem, out)
    sizes = {"variables": len(problem.c), "blocks": list(problem.cone.psd)}
    text = f"wrote {out}: {sizes['variables']} variables, blocks of sizes {sizes['blocks']}"
    finish({"status": "written", "file": out, **sizes}, text, as_json)


@click.command()
@options.as_json
def models(as_json: bool) -> None:
    """List the catalogue, with each model's equations, defaults and source.

    \b
    Example:
      ctlyap models
    """
    listed, paragraphs = [], []
    for name, model in ctlyap.CATALOGUE.items():
        listed.append({"name": name, **vars(model)})
        rows = [
            *_under("equations", [line.strip() for line in model.equations.split(";")]),
            *_under("defaults", [f"{key} = {value}" for key, value in model.defaults.items()]),
        ]
        paragraphs.append(f"{name}: {model.source}\n{textwrap.indent(table(rows), '  ')}")
    finish({"models": listed}, "\n\n".join(paragraphs), as_json)


def _under(heading: str, lines: list[str]) -> list[tuple[str, str]]:
    """Rows of a table, of which only the first has the heading."""
    return [("" if i else heading, line) for i, line in enumerate(lines)]
