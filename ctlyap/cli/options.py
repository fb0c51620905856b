"""Options that several commands share, and how a command ends."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import click

import ctlyap
from ctlyap.cli.progress import showing_progress, ticking

if TYPE_CHECKING:
    from ctlyap.analysis.checking import CheckResult

type Command = Callable[..., None]
type _Result = ctlyap.RateResult | ctlyap.BoundResult | ctlyap.VerifyResult | CheckResult

OUTPUT = click.Path(readable=False)
"""The type of an option that names a file to be written."""
_PATHS = ("model", "points", "certificate", "out", "plot")


def assignments(_: click.Context, __: click.Parameter, items: tuple[str, ...]) -> dict[str, str]:
    """The NAME=VALUE pairs of a repeated option."""
    pairs: dict[str, str] = {}
    for item in items:
        name, equals, value = (part.strip() for part in item.partition("="))
        if not (name and equals and value):
            raise click.BadParameter(f"expected NAME=VALUE, not {item!r}")
        if re.search(r"[,; ]\w+ ?=", value):
            raise click.BadParameter(f"repeat the option for each NAME=VALUE in {item!r}")
        if pairs.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given twice")
    return pairs


def pairs(flag: str, name: str, metavar: str, text: str) -> Callable[[Command], Command]:
    """An option that repeats, and reaches the command as a dictionary."""
    return click.option(flag, name, metavar=metavar, multiple=True, callback=assignments, help=text)


def _classes(
    context: click.Context, option: click.Parameter, items: tuple[str, ...]
) -> dict[str, str]:
    return assignments(context, option, tuple(i if "=" in i else f"f={i}" for i in items))


def _ranges(
    context: click.Context, option: click.Parameter, items: tuple[str, ...]
) -> dict[str, tuple[str, ...]]:
    found = {
        name: tuple(text.split(":")) for name, text in assignments(context, option, items).items()
    }
    if wrong := [name for name, parts in found.items() if len(parts) != 2]:
        raise click.BadParameter(f"expected {wrong[0]}=LO:HI")
    return found


over = click.option(
    "--over",
    metavar="NAME=LO:HI",
    multiple=True,
    callback=_ranges,
    help="Find its best value there.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, only.")
psd = click.option("--psd", is_flag=True, help="Ask for P >= 0 and nonnegative weights.")
steps = click.option("--steps", type=int, metavar="N", help="The worst case after exactly N steps.")
history = click.option("--history", type=int, metavar="N", help="The earlier steps that V holds.")
certificate = click.option(
    "--certificate", type=OUTPUT, metavar="FILE", help="Write the proof to this file."
)
proof = click.option(
    "--proof",
    type=click.Choice(["text", "latex", "lean"]),
    help="Also print the proof; in LaTeX or Lean, only the proof.",
)
plot = click.option("--plot", type=OUTPUT, metavar="FILE", help="Draw it: FILE.png, .pdf or .svg.")
above_one = click.option("--above-one", is_flag=True, help="Admit a method's factor above 1.")
compare = click.option("--compare", is_flag=True, help="Race the engines, and recommend one.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
tolerance = click.option("--tol", default=1e-7, help="The bracket's relative width (1e-7).")
_MODEL = (
    click.argument("model"),
    click.option("--mu", metavar="MU", help="Strong convexity of f (0); mu for every value."),
    click.option("--L", "L", metavar="L", help="Smoothness of f (inf); L for every value."),
    click.option(
        "--class",
        "classes",
        metavar="[NAME=]CLASS",
        multiple=True,
        callback=_classes,
        help="Such as 'f=strongly-convex(1)&smooth(10)'.",
    ),
    pairs("--set", "params", "NAME=VALUE", "A parameter's value, such as 'alpha=1/L'."),
    pairs("--for", "ranges", "NAME=LO:HI", "For all values in that range, such as 'a=0:2/L'."),
    click.option(
        "--measure", metavar="WHAT", help="value, distance, gradient, step or an expression."
    ),
    click.option("--initial", metavar="WHAT", help="distance, value or an expression in x[0]."),
    click.option("--at", metavar="VARIABLE", help="The measured variable."),
    click.option(
        "--values", metavar="POINT", multiple=True, help="Let V hold f only at these points."
    ),
)


def _option_value(text: str) -> object:
    """A truth value, None, a number, or a list or table in JSON; or else the text itself."""
    words = {"true": True, "false": False, "none": None, "null": None}
    if text.lower() in words:
        return words[text.lower()]
    for read in (int, float, json.loads):
        with contextlib.suppress(ValueError, RecursionError):
            return read(text)
    return text


def _own_options(
    context: click.Context, option: click.Parameter, items: tuple[str, ...]
) -> dict[str, object]:
    return {name: _option_value(text) for name, text in assignments(context, option, items).items()}


time_limit = click.option(
    "--time-limit", type=float, metavar="SECONDS", help="For the whole answer; in a sweep, a cell."
)
ENGINE_SETTINGS = ("engine", "accuracy", "max_iterations", "time_limit", "threads", "options")
_ENGINE = (
    click.option("--engine", default="auto", metavar="NAME", help="See `ctlyap engines`."),
    click.option("--accuracy", type=float, help="The gap and residuals that the engine aims for."),
    click.option("--max-iterations", type=int, help="The engine's iteration limit."),
    time_limit,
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


class _ModelCommand(click.Command):
    """Takes equations that start with a minus sign, and checks its outputs before any work."""

    allow_extra_args = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        shielded = [f" {a}" if re.match(r"(?s)-[^-].*=", a) else a for a in args]
        if extra := super().parse_args(ctx, shielded):
            raise click.UsageError(
                f"unexpected {extra[0]!r:.40}: put equations and values with spaces in double "
                "quotes, and repeat an option for each of its values"
            )
        return extra

    def invoke(self, ctx: click.Context) -> object:
        ctx.params["model"] = ctx.params["model"].removeprefix(" ")
        paths = {name: ctx.params.get(name) for name in _PATHS}
        for option in self.params:
            if option.type is OUTPUT and (path := paths[str(option.name)]) is not None:
                require_writable(path, *(p for name, p in paths.items() if name != option.name))
        if paths["plot"] is not None:
            from ctlyap.figures import figure_format

            figure_format(paths["plot"])
        return super().invoke(ctx)


def model_command(function: Command) -> click.Command:
    """A command on a MODEL, with the options that say what is asked about it."""
    for option in reversed(_MODEL):
        function = option(function)
    return click.command(cls=_ModelCommand)(function)


def require_writable(path: str, *inputs: str | None) -> None:
    """As in `files`, which a command that writes nothing need not load."""
    from ctlyap import files

    files.require_writable(path, *inputs)


def require_folder(_: click.Context, __: click.Parameter, out: str) -> str:
    """Refuse a folder for results that is a file, or is read-only, before any work."""
    if os.path.isdir(out):
        require_writable(os.path.join(out, "results"))
    elif os.path.exists(out) or not out:
        raise click.BadParameter(f"{out!r} is not a folder")
    return out


@contextlib.contextmanager
def progress() -> Iterator[Callable[[int, int], None]]:
    """A function of what is done and the total, shown as a bar on a terminal, or else as lines."""
    if not sys.stderr.isatty():
        with ticking() as tick:
            yield lambda done, total: tick(f"{done} of {total} done")
        return
    with click.progressbar(length=1, file=sys.stderr, show_pos=True) as bar:

        def show(done: int, total: int) -> None:
            bar.length = total
            bar.update(done - bar.pos)

        yield show


def table(rows: Iterable[tuple[str, ...]]) -> str:
    """Rows of text in aligned columns."""
    lines = list(rows)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
    )


def finish(data: dict[str, Any], text: object, as_json: bool, affirmative: bool = True) -> NoReturn:
    """Print the answer, and exit with 0 for an affirmative one or else 1."""
    answer = json.dumps(data, allow_nan=False) if as_json else text
    with contextlib.suppress(BrokenPipeError):
        print(answer, file=click.get_current_context().obj, flush=True)
    raise click.exceptions.Exit(0 if affirmative else 1)


def finish_proof(
    ask: Callable[[], _Result], path: str | None, proof: str | None, as_json: bool
) -> NoReturn:
    """Ask for a result that may have a certificate, to be saved or printed as a proof.

    A proof in LaTeX is printed alone. So is one in Lean, or else nothing.
    """
    with showing_progress():
        result = ask()
        data = result.to_json()
        text = str(result)
        if (found := result.certificate) is not None:
            if proof == "lean":
                text = data["proof"] = ctlyap.lean_proof(found)
            elif proof is not None:
                data["proof"] = ctlyap.proof_text(found, latex=proof == "latex")
                text = data["proof"] if proof == "latex" else f"{text}\n\n{data['proof']}"
            if path is not None:
                ctlyap.save_certificate(found, path)
    if path is not None and found is None:
        text += f"\nThere is no certificate, so {path} was not written."
    elif path is not None and proof in (None, "text"):
        text += f"\nThe certificate is in {path}."
    if proof == "lean" and found is None and not as_json:
        print(f"{text}\nNothing is proved, so there is no Lean file.", file=sys.stderr)
        raise click.exceptions.Exit(1)
    finish(data, text, as_json, result.status == "proved")
