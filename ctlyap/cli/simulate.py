"""The command that runs a model on a given function."""

import re
from typing import Any

import click

import ctlyap
from ctlyap.cli import options


@options.model_command
@click.option(
    "--function",
    "functions",
    required=True,
    multiple=True,
    metavar="[NAME=]FORMULA",
    help="In x, or x1, x2, ...; one for each component. An operator is its gradient, or a "
    "list of its coordinates, such as -x2,x1. A map is such a list. Or worst-case: the slowest "
    "member that is found, from its own start.",
)
@click.option("--x0", metavar="X[,X...]", help="The starting point, at rest.")
@click.option("--until", type=float, help="The last time, or the number of steps.")
@options.steps
@click.option("--since", type=float, help="The time at which a flow starts (0).")
@options.pairs("--start", "start", "STATE=X[,X...]", 'Another state at the start, such as "x\'=1".')
@click.option("--sigma", default=1.0, help="The size of the noise (1).")
@click.option("--paths", default=1000, help="The number of noisy paths (1000).")
@click.option("--seed", default=0, help="The seed of the noise (0).")
@click.option("--certificate", metavar="FILE", help="Take the bound from this proof.")
@options.plot
@options.engine
@options.as_json
def simulate(
    functions: tuple[str, ...],
    certificate: str | None,
    plot: str | None,
    as_json: bool,
    **keywords: Any,
) -> None:
    """Run a model on a function, and compare the path with the proved bound.

    The exit code is 0 if the path keeps to a proved bound and the function fits the class.

    \b
    Example:
      ctlyap simulate damped-oscillator --mu 1 --function "x^2/2 + abs(x)" --x0 1 --until 8
    """
    functions = tuple(re.sub(r"^\s*(\w+)\([^()=]*\)\s*=", r"\1=", text) for text in functions)
    function: str | dict[str, str] = functions[0]
    if len(functions) > 1 or "=" in functions[0]:
        context = click.get_current_context()
        function = options.assignments(context, context.command.params[0], functions)
    if function != "worst-case":
        for name in ("x0", "until"):
            if keywords[name] is None:
                raise click.UsageError(f"Missing option '--{name}'.")
    found = ctlyap.simulate(
        function=function,
        certificate=certificate and ctlyap.load_certificate(certificate),
        **{name: value for name, value in keywords.items() if value not in (None, {}, ())},
    )
    text = str(found)
    if plot is not None:
        found.plot(plot)
        text += f"\nThe picture is in {plot}."
    options.finish(found.to_json(), text, as_json, found.status == "within")
