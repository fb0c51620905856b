"""Runs many independent tasks: on this machine's cores, or on any executor."""

import contextlib
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent import futures

from ctlyap.engines.protocol import EngineError
from ctlyap.engines.worker import borrowed

_IN_FLIGHT = 512


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def cluster(address: str | None) -> Iterator[futures.Executor | None]:
    """The executor of the Dask scheduler at `address`, if there is an address."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise EngineError("a scheduler needs Dask: pip install 'ctlyap[dask]'") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EngineError(f"there is no Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


def on_executor[Task, Result](
    function: Callable[[Task], Result], tasks: deque[Task], executor: futures.Executor
) -> Iterator[tuple[Task, Result | Exception]]:
    """Each task with its result or its failure, as it comes. The caller may add tasks meanwhile."""
    running: dict[futures.Future[Result], Task] = {}
    try:
        while tasks or running:
            while tasks and len(running) < _IN_FLIGHT:
                task = tasks.popleft()
                running[executor.submit(function, task)] = task
            for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                yield running.pop(future), _outcome(future.result)
    finally:
        for future in running:
            future.cancel()


def on_cores[Task, Result](
    function: Callable[[Task], Result], tasks: deque[Task], jobs: int, warm: Callable[[], object]
) -> Iterator[tuple[Task, Result | Exception]]:
    """The same, in this process and `jobs` − 1 others.

    Another process takes tasks only after it has run `warm`, so a short job never waits for one.
    """
    finished: queue.SimpleQueue[tuple[Task, Result | Exception]] = queue.SimpleQueue()
    change = threading.Condition()
    is_open = True
    unanswered = 0  # Tasks that were taken, and whose result the caller has yet to see.

    def take(wait: bool) -> list[Task]:
        """The next task, if there is one."""
        nonlocal unanswered
        with change:
            if wait:
                change.wait_for(lambda: tasks or not is_open)
            if not (tasks and is_open):
                return []
            unanswered += 1
            return [tasks.popleft()]

    def feed_a_worker() -> None:
        with borrowed() as worker:
            alive = not isinstance(_outcome(worker.call, warm), Exception)
            while alive and (taken := take(wait=True)):
                finished.put((taken[0], _outcome(worker.call, function, taken[0])))
                alive = worker.process.poll() is None

    for _ in range(min(jobs, len(tasks)) - 1):
        threading.Thread(target=feed_a_worker, daemon=True).start()
    try:
        while True:
            with change:
                change.notify_all()
                if not (tasks or unanswered):
                    return
            if finished.empty() and (taken := take(wait=False)):
                finished.put((taken[0], _outcome(function, taken[0])))
            yield finished.get()
            with change:
                unanswered -= 1
    finally:
        with change:
            is_open = False
            change.notify_all()


def _outcome[Result](function: Callable[..., Result], *arguments: object) -> Result | Exception:
    try:
        return function(*arguments)
    except Exception as error:
        return error
