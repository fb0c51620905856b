"""Options that several commands share, and how a command ends."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, TypeAlias

import click

Command: TypeAlias = Callable[..., None]


def assignments(_: click.Context, __: click.Parameter, items: tuple[str, ...]) -> dict[str, str]:
    """The NAME=VALUE pairs of a repeated option."""
    pairs: dict[str, str] = {}
    for item in items:
        name, equals, value = (part.strip() for part in item.partition("="))
        if not (name and equals and value):
            raise click.BadParameter(f"expected NAME=VALUE, not {item!r}")
        if pairs.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given twice")
    return pairs


def pairs(flag: str, name: str, metavar: str, text: str) -> Callable[[Command], Command]:
    """An option that repeats, and reaches the command as a dictionary."""
    return click.option(flag, name, metavar=metavar, multiple=True, callback=assignments, help=text)


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, only.")
psd = click.option("--psd", is_flag=True, help="Ask for P >= 0 and nonnegative weights.")
tolerance = click.option("--tol", default=1e-7, help="The bracket's relative width (1e-7).")
_QUESTION = (
    click.argument("model"),
    click.option("--mu", metavar="MU", help="Strong convexity of f (0)."),
    click.option("--L", "L", metavar="L", help="Smoothness of f (inf)."),
    pairs("--class", "classes", "NAME=CLASS", "Such as 'f=strongly-convex(1)&smooth(10)'."),
    pairs("--set", "params", "NAME=VALUE", "A parameter's value, such as 'alpha=1/L'."),
    click.option("--measure", type=click.Choice(["value", "distance"]), help="What is bounded."),
    click.option("--at", metavar="VARIABLE", help="The measured variable."),
)


def _own_options(
    context: click.Context, option: click.Parameter, items: tuple[str, ...]
) -> dict[str, Any]:
    def value(text: str) -> Any:
        try:
            return json.loads(text.lower())
        except ValueError:
            return text

    return {name: value(text) for name, text in assignments(context, option, items).items()}


_ENGINE = (
    click.option("--engine", default="auto", metavar="NAME", help="See `ctlyap engines`."),
    click.option("--accuracy", type=float, help="The gap and residuals that the engine aims for."),
    click.option("--max-iterations", type=int, help="The engine's iteration limit."),
    click.option("--time-limit", type=float, metavar="SECONDS", help="The limit for one problem."),
    click.option("--threads", type=int, help="The engine's threads."),
    click.option(
        "--option",
        "options",
        metavar="NAME=VALUE",
        multiple=True,
        callback=_own_options,
        help="A setting of the engine's own.",
    ),
)


def engine(function: Command) -> Command:
    """The options that choose an engine and its settings."""
    for option in reversed(_ENGINE):
        function = option(function)
    return function


def model_command(function: Command) -> click.Command:
    """A command on a MODEL, with the options that say what is asked about it."""
    for option in reversed(_QUESTION):
        function = option(function)
    # An equation may start with a minus sign, so what is not an option is left as the argument.
    return click.command(context_settings={"ignore_unknown_options": True})(function)


def table(rows: Iterable[tuple[str, ...]]) -> str:
    """Rows of text in aligned columns."""
    lines = list(rows)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def finish(data: dict[str, Any], text: object, as_json: bool, affirmative: bool = True) -> NoReturn:
    """Print the answer, and exit with 0 for an affirmative one or else 1."""
    print(
        json.dumps(data, allow_nan=False) if as_json else text, file=click.get_current_context().obj
    )
    raise click.exceptions.Exit(0 if affirmative else 1)
