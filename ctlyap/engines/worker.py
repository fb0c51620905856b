"""Calls a function in another process, so that a crash, an exit or a hang ends only that one.

Workers are fresh interpreters. A fork would inherit the engines' thread pools in a broken state,
and multiprocessing's spawn would run the user's script again.
"""

import atexit
import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import BinaryIO

_START = "import sys; sys.path[:] = sys.argv[1:]; from ctlyap.engines.worker import serve; serve()"


class WorkerDied(Exception):
    """The process ended without an answer: the message says how."""

    def __init__(self, message: str, late: bool = False) -> None:
        super().__init__(message)
        self.late = late


class Worker:
    """One process, which answers one call at a time."""

    def __init__(self) -> None:
        self.path = list(sys.path)
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, *self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.holds: object = None
        """Whatever the last caller noted about the state that it left in the process."""

    def call[Result, Message](
        self,
        function: Callable[..., Result],
        *arguments: object,
        limit: float | None = None,
        hear: Callable[[Message], object] = lambda message: None,
    ) -> Result:
        """function(*arguments), or what it raised. After `limit` seconds the process is killed.

        `hear` is given whatever the function passes to `tell_caller` on its way.
        """
        import cloudpickle

        assert self.process.stdin and self.process.stdout
        request = cloudpickle.dumps((function, arguments))
        timer = threading.Timer(min(limit or 0, threading.TIMEOUT_MAX), self._kill)
        start = time.monotonic()
        try:
            if limit is not None:
                timer.start()
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            while len(reply := pickle.load(self.process.stdout)) == 1:
                hear(reply[0])
            result, error = reply
        except EOFError, OSError, pickle.UnpicklingError:
            late = limit is not None and time.monotonic() - start >= limit
            code = self.close()
            reason = "overran its time limit" if late else f"ended with exit code {code}"
            raise WorkerDied(f"its process {reason}", late) from None
        except BaseException:
            self.close()
            raise
        finally:
            timer.cancel()
        if isinstance(error, ModuleNotFoundError) and _send_whole(error.name):
            return self.call(function, *arguments, limit=limit, hear=hear)
        if error is not None:
            raise error
        answer: Result = result
        return answer

    def _kill(self) -> None:
        """End the process, and any engine's that it has started in turn."""
        import psutil

        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                child.kill()
        self.process.kill()

    def close(self) -> int:
        """End the process, and return its exit code."""
        self.process.kill()
        with contextlib.suppress(OSError), self.process:
            pass
        return self.process.wait()


def _send_whole(package: str | None) -> bool:
    """From now on, send the code of a package that was loaded from outside the path."""
    import cloudpickle

    if package not in sys.modules or package in cloudpickle.list_registry_pickle_by_value():
        return False
    cloudpickle.register_pickle_by_value(sys.modules[package])
    return True


_idle: list[Worker] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


@contextlib.contextmanager
def borrowed() -> Iterator[Worker]:
    """An idle worker or a new one, which is kept for the next call if it survives."""
    try:
        worker = _idle.pop()
    except IndexError:
        worker = Worker()
    if worker.path != sys.path or worker.process.poll() is not None:
        worker.close()
        worker = Worker()
    try:
        yield worker
    finally:
        if worker.process.poll() is None:
            _idle.append(worker)


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


_to_caller: list[BinaryIO] = []
"""In a worker, the pipe to its caller."""


def tell_caller(message: object) -> None:
    """From a worker, send something to the `hear` of the call that is running."""
    _to_caller[0].write(pickle.dumps((message,)))
    _to_caller[0].flush()


def serve() -> None:
    """The worker's side. Whatever the called code prints goes nowhere."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    _to_caller.append(answers)
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        """Read requests, and leave at once when the caller does, even in the middle of a call."""
        try:
            while True:
                waiting.put(pickle.load(requests))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            function, arguments = pickle.loads(waiting.get())
            answer = pickle.dumps((function(*arguments), None))
        except Exception as error:
            answer = pickle.dumps((None, error))
        answers.write(answer)
        answers.flush()
