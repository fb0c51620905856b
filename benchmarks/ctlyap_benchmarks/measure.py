"""One engine on one case, in a fresh process under limits. Whatever happens becomes a row."""

import contextlib
import statistics
import threading
import time
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import psutil

from ctlyap import LmiError, get_engine
from ctlyap.engines.worker import Worker, WorkerDied
from ctlyap_benchmarks.cases import LEVELS, Case, Level, Subject, Truth, answer

_START_UP = 5.0
"""Seconds for an interpreter and its imports, on top of the time limit."""
_QUICK = 1.0
"""A cold run below this is made twice, to see its spread."""


class Limits(NamedTuple):
    """The terms of a run."""

    level: str = "standard"
    seconds: float = 30.0
    gigabytes: float = 4.0


class Task(NamedTuple):
    """One row to be measured."""

    case: Case
    engine: str
    limits: Limits


@dataclass(frozen=True)
class Row:
    """`cold` and `warm` hold the least, median and greatest seconds."""

    problem: str
    engine: str
    status: str
    """The checked verdict, or else `timeout`, `memory`, `crash` or `error`."""
    solved: bool = False
    false_claim: bool = False
    claimed: str = ""
    value: float | None = None
    error: float | None = None
    """The value's relative distance from the truth."""
    dimacs: list[float | None] = field(default_factory=list)
    iterations: int | None = None
    """For a rate, the number of solves."""
    cold: list[float] = field(default_factory=list)
    warm: list[float] = field(default_factory=list)
    engine_seconds: float | None = None
    memory: int = 0
    """The peak of resident bytes."""
    detail: str = ""
    family: str = ""
    size: float | None = None
    digest: str = ""


def blank(task: Task, status: str, detail: str) -> Row:
    """The row of a run that gave no answer."""
    case = task.case
    return Row(
        case.name,
        task.engine,
        status,
        detail=detail,
        family=case.family,
        size=case.size,
        digest=case.digest,
    )


def _spread(times: list[float]) -> list[float]:
    return [min(times), statistics.median(times), max(times)]


def _repeat(
    subject: Subject, truth: Truth, engine: str, level: Level
) -> tuple[list[float], dict[str, Any]]:
    """Warm times: the later half of as many calls as fit in a moment."""
    if engine == "auto":
        get_engine("native").load()  # As `auto` itself does, some way into a loop.
    times: list[float] = []
    while len(times) < 40 and sum(times) < (0.3 if len(times) > 3 else 1.0):
        start = time.perf_counter()
        found = answer(subject, truth, engine, level)
        times.append(time.perf_counter() - start)
    return times[len(times) // 2 :], found


class _Watch:
    """Follows a worker's memory, with that of its children, and ends it above the limit."""

    def __init__(self, worker: Worker, limit: float) -> None:
        self.peak, self.limit, self._done = 0, limit, threading.Event()
        self._process = psutil.Process(worker.process.pid)
        threading.Thread(target=self._run, daemon=True).start()

    def look(self) -> None:
        with contextlib.suppress(psutil.Error):
            family = [*self._process.children(recursive=True), self._process]
            self.peak = max(self.peak, sum(process.memory_info().rss for process in family))
            for process in family if self.peak > self.limit else ():
                process.kill()

    def _run(self) -> None:
        while not self._done.wait(0.03):
            self.look()

    def stop(self) -> None:
        self._done.set()


def measure(task: Task) -> Row:
    """The row of one task."""
    try:
        subject = task.case.make() if task.case.make else task.case.question or {}
    except (LmiError, OSError) as error:
        return blank(task, "error", str(error))
    row = _in_a_process(task, subject, warm=True)
    if (
        row.cold
        and row.cold[0] < _QUICK
        and (again := _in_a_process(task, subject, warm=False)).cold
    ):
        return replace(row, cold=_spread([row.cold[0], again.cold[0]]))
    return row


def _in_a_process(task: Task, subject: Subject, warm: bool) -> Row:
    limits, start, worker = task.limits, time.perf_counter(), Worker()
    watch = _Watch(worker, limits.gigabytes * 1e9)
    arguments = (subject, task.case.truth, task.engine, LEVELS[limits.level])
    try:
        found = worker.call(answer, *arguments, limit=limits.seconds + _START_UP)
        times = cold = [time.perf_counter() - start]
        if warm and cold[0] < _START_UP and found["solved"]:
            times, found = worker.call(_repeat, *arguments, limit=3 * _START_UP + limits.seconds)
        watch.look()
        row = replace(blank(task, "", ""), cold=_spread(cold), warm=_spread(times), **found)
        if row.solved and row.warm[1] > limits.seconds:
            row = replace(row, status="timeout", solved=False)
    except WorkerDied as error:
        row = blank(task, "timeout" if "time limit" in str(error) else "crash", str(error))
    except Exception as error:
        row = blank(task, "error", f"{type(error).__name__}: {error}")
    finally:
        watch.stop()
        worker.close()
    if watch.peak > watch.limit:
        row = blank(task, "memory", f"it took more than {limits.gigabytes:g} GB")
    return replace(row, memory=watch.peak)
