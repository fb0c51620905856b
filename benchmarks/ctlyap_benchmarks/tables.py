"""A run as rows of text, for the terminal and for the report."""

from collections.abc import Sequence

from ctlyap_benchmarks import metrics
from ctlyap_benchmarks.store import Run

type Table = Sequence[tuple[str, ...]]


def seconds(value: float) -> str:
    """A time in its natural unit."""
    return f"{value:.3g} s" if value > 0.9995 else f"{1e3 * value:.3g} ms"


def _spread(times: list[float]) -> str:
    if not times:
        return "-"
    least, median, greatest = times[:3]
    if not greatest > least:
        return seconds(median)
    return f"{seconds(median)} ±{50 * (greatest - least) / median:.0f}%"


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def summary(run: Run) -> Table:
    """A line for each engine."""
    count = len(next(iter(metrics.table_of(run).values()), ()))
    return [("engine", "solved", "false claims", "warm", "cold", "over best", "peak MB")] + [
        (
            s.engine,
            f"{s.solved}/{count}",
            str(s.false_claims),
            seconds(s.warm),
            seconds(s.cold),
            _number(s.over_best, ".3g"),
            f"{s.memory / 1e6:.0f}",
        )
        for s in metrics.scores(run)
    ]


def details(run: Run) -> Table:
    """A line for each measurement."""
    head = (
        "problem",
        "engine",
        "status",
        "false claim",
        "value",
        "error",
        "DIMACS",
        "iterations",
        "warm",
        "cold",
        "peak MB",
        "note",
    )
    return [head] + [
        (
            row.problem,
            row.engine,
            row.status,
            (row.claimed or row.status) * row.false_claim,
            _number(row.value, ".9g"),
            _number(row.error, ".0e"),
            _number(max((abs(e) for e in row.dimacs if e is not None), default=None), ".0e"),
            _number(row.iterations, "d"),
            _spread(row.warm),
            _spread(row.cold),
            f"{row.memory / 1e6:.0f}",
            row.detail * (not row.solved),
        )
        for row in run.rows
    ]


def comparison(old: Run, new: Run) -> Table:
    """A line for each engine that both runs have."""
    return [("engine", "time, new over old", "now solved", "no longer solved")] + [
        (engine, _number(ratio, ".3g"), ", ".join(gained) or "-", ", ".join(lost) or "-")
        for engine, ratio, gained, lost in metrics.changes(old, new)
    ]


def terms(run: Run) -> str:
    """The conditions of a run, in a sentence or two."""
    limits, hardware = run.limits, run.header["hardware"]
    versions = ", ".join(f"{name} {version}" for name, version in run.header["versions"].items())
    return (
        f"Level {limits.level}, with {limits.seconds:g} s and {limits.gigabytes:g} GB a run, on "
        f"{hardware['processor']} ({hardware['cores']} cores, {hardware['system']}). {versions}."
    )
