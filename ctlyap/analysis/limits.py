"""The limits of a whole question: its time, its memory, and the engine's failures.

Much of the work, in LAPACK, FLINT or sympy, cannot be interrupted. So a question with a time limit
runs in a process of its own, which hands over each answer as it improves and is killed on time.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Protocol, Self

from ctlyap.builders.conditions import Template
from ctlyap.engines.memory import shortage
from ctlyap.engines.protocol import Engine
from ctlyap.engines.watch import current, watching
from ctlyap.errors import ModelError

OUT_OF_TIME = "the time limit"
_BYTES_AN_ENTRY = 130
"""At its peak a search holds about sixteen copies of the LMI's dense matrix."""


class Answer(Protocol):
    """The result of a question."""

    @property
    def is_complete(self) -> bool:
        """Whether a better engine, or more time, would have nothing to add."""

    def noting(self, text: str) -> Self:
        """The result, with this remark in its report."""

    def finished(self) -> Self:
        """The result with its report worked out, and ready to be sent to another process."""


type Offer[Found: Answer] = Callable[[Found], None] | None
"""Takes the best answer so far, in case the time runs out. It is None if there is no limit."""


def require_time_limit(seconds: object) -> None:
    """Refuse a limit that means nothing."""
    if seconds is not None and not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
        raise ModelError(f"time_limit must be a positive number of seconds, but is {seconds}")


def answered[Found: Answer](
    work: Callable[..., Found],
    nothing: Callable[[], Found],
    engine: Engine | None,
    seconds: float | None,
) -> Found:
    """What `work(offer)` returns; or after `seconds` its last offer, or else `nothing`.

    The clock starts once the process has loaded the program and the engine.
    """
    if seconds is None:
        return _watched(work, None, engine)
    from ctlyap.engines.worker import WorkerDied, borrowed

    late = f"{OUT_OF_TIME} of {seconds:g} s ran out"
    watch = current.get()
    latest: Found | None = None

    def hear(message: Found | str) -> None:
        """An answer is an offer, and a text tells of progress."""
        nonlocal latest
        if not isinstance(message, str):
            latest = message
        elif watch and watch.show:
            watch.show(message)

    with borrowed() as worker:
        try:
            worker.call(_load, work, engine)
            latest = worker.call(_in_worker, work, engine, late, limit=seconds, hear=hear)
        except WorkerDied as error:
            if not error.late:
                return nothing().noting(f"the work failed: {error}")
    return nothing().noting(late) if latest is None else latest


def _load(_work: object, engine: Engine | None) -> None:
    """Receiving the work has imported its modules."""
    if engine is not None:
        engine.load()


def _in_worker[Found: Answer](
    work: Callable[..., Found], engine: Engine | None, late: str
) -> Found:
    from ctlyap.engines.worker import tell_caller

    def offer(answer: Answer) -> None:
        tell_caller(answer.noting(late).finished())

    with watching(tell_caller):
        return _watched(work, offer, engine).finished()


def _watched[Found: Answer](
    work: Callable[..., Found], offer: Offer[Answer], engine: Engine | None
) -> Found:
    """An answer that the engine's failures have cut short says what they were."""
    with watching() as watch:
        answer = work(offer)
    mostly_fails = watch.has_given_up or 2 * watch.shortfalls > watch.solves
    if engine is None or not mostly_fails or answer.is_complete:
        return answer
    failed = f"failed in {watch.shortfalls} of {watch.solves} solves"
    return answer.noting(f"{engine.name} {failed}: {watch.error}")


@lru_cache(maxsize=64)
def _bytes_needed(template: Template) -> int:
    signed = sum(unknown.sign != "free" for unknown in template.unknowns)
    entries = sum(math.comb(len(condition.basis) + 1, 2) for condition in template.conditions)
    return _BYTES_AN_ENTRY * (signed + entries) * len(template.unknowns)


def require_memory(template: Template) -> None:
    """Refuse conditions whose LMI cannot fit in this machine's memory."""
    if reason := shortage(_bytes_needed(template), None):
        raise ModelError(
            f"this question does not fit in memory: {reason}. Use less history, or a shorter cycle"
        )
