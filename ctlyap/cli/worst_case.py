"""The command that rebuilds a worst case."""

from typing import Any

import click

import ctlyap
from ctlyap.cli import options


@options.model_command
@options.steps
@options.psd
@options.history
@click.option("--time", type=float, metavar="T", help="When to look at a time-varying proof.")
@click.option("--attained", is_flag=True, help="Show the slowest quadratic or spiral instead.")
@options.plot
@options.engine
@options.tolerance
@options.as_json
def worst_case(
    time: float | None, attained: bool, plot: str | None, as_json: bool, **keywords: Any
) -> None:
    """Find the points, and a function through them, on which the best V falls most slowly.

    With --steps, they are those on which the measure is largest after that many steps.
    Where no rate is proved, they are the slowest member that is found, such as a cycle.

    \b
    Example:
      ctlyap worst-case gradient-flow --mu 0.1 --plot worst.png
    """
    from ctlyap.analysis.slow.text import headline
    from ctlyap.model.ranges import require_numbers

    if time is not None and keywords["steps"] is not None:
        raise click.UsageError("--time has no meaning with --steps")
    if attained and keywords["steps"] is not None:
        raise click.UsageError("--attained has no meaning with --steps")
    require_numbers(keywords)
    result = ctlyap.best_rate(**keywords)
    if result.certificate is None and result.slowest is None:
        options.finish(result.to_json(), result, as_json, affirmative=False)
    found = ctlyap.worst_case(result, time=time, attained=attained, engine=keywords["engine"])
    text = f"{result.status}: {result.bound or headline(result)}\n{found}"
    if plot is not None:
        found.plot(plot)
        text += f"\nThe picture is in {plot}."
    proved = {"proved_rate": result.rate, "constant": result.constant, "bound": result.bound}
    if result.certificate is None:
        proved |= {"status": result.status, "reason": result.reason}
    options.finish(found.to_json() | proved, text, as_json, result.certificate is not None)
