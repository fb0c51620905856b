"""What one question has asked of its engine so far, and who is told of its progress."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass

from ctlyap.sdp.problem import Claim

# An engine that has never returned a point is given up sooner than one that has.
_FIRST_FAILURES, _LATER_FAILURES = 4, 20


@dataclass
class Watch:
    """The solves of one question. A failure is a solve that returns no point and no ray."""

    show: Callable[[str], object] | None = None
    """Takes a few words on how far the work has come."""
    solves: int = 0
    failures: int = 0
    """In a row."""
    shortfalls: int = 0
    """The solves in which the engine says that it did not succeed, with a point or without."""
    error: str = ""
    """What the engine last said, when it did not succeed."""

    @property
    def has_given_up(self) -> bool:
        """Whether the engine is no longer worth calling."""
        never = self.failures == self.solves
        return self.failures >= (_FIRST_FAILURES if never else _LATER_FAILURES)

    def record(self, claim: Claim) -> None:
        """Count one solve."""
        failed = claim.x is None and claim.z is None
        self.solves += 1
        self.failures = self.failures + 1 if failed else 0
        if failed or claim.status == "unknown":
            self.shortfalls += 1
            self.error = str(claim.detail).partition("\n")[0] or "it gave no answer"
        if self.show is not None:
            self.show(f"solves so far: {self.solves}")


current: ContextVar[Watch | None] = ContextVar("watch", default=None)


@contextlib.contextmanager
def watching(show: Callable[[str], object] | None = None) -> Iterator[Watch]:
    """A new watch for the solves within. Without `show`, it keeps that of any outer watch."""
    outer = current.get()
    watch = Watch(show or (outer.show if outer else None))
    token = current.set(watch)
    try:
        yield watch
    finally:
        current.reset(token)
