"""Sweeps and tuning by the clock: `python -m ctlyap_benchmarks.maps`."""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
import psutil

import ctlyap
from ctlyap_benchmarks.peer import autolyap_heavy_ball

_SAMPLE = 150


def _timed[**Arguments, Result](
    function: Callable[Arguments, Result], *arguments: Arguments.args, **options: Arguments.kwargs
) -> tuple[float, Result]:
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def _map(L: float = 1.0, jobs: int | None = None) -> tuple[float, ctlyap.Sweep]:
    vary = {"alpha": "0:4/L:100", "beta": "0:1:100"}
    return _timed(ctlyap.sweep, "heavy-ball", vary, mu=L / 10, L=L, jobs=jobs)


def _command(count: int) -> tuple[float, float]:
    """Seconds for a cold command on count × count cells, and the peak MiB of all its processes."""
    line = f"sweep heavy-ball --mu 0.1 --L 1 --vary alpha=0:4:{count} --vary beta=0:1:{count}"
    with tempfile.TemporaryDirectory() as folder:
        start, peak = time.perf_counter(), 0
        arguments = [sys.executable, "-m", "ctlyap", *line.split(), "--out", f"{folder}/map.csv"]
        with psutil.Popen(arguments, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                family = [process, *process.children()]
                peak = max(peak, sum(p.memory_info().rss for p in family if p.is_running()))
                time.sleep(0.05)
        return time.perf_counter() - start, peak / 2**20


def main() -> None:
    """Print each figure."""
    _map()
    (both, found), (one, _) = _map(), _map(jobs=1)
    cells = [found.point(n) for n in random.Random(0).sample(range(10_000), _SAMPLE + 1)]
    cells = [cell for cell in cells if cell["alpha"]]  # The peer refuses a step of 0.
    times = [_timed(autolyap_heavy_ball, **cell, mu=0.1)[0] for cell in cells][1:]
    peer = 10_000 * float(np.mean(times))
    print(f"AutoLyap, estimated from {len(times)} cells: {peer:.0f} s")
    print(f"ctlyap, warm: {both:.1f} s ({peer / both:.0f}x); one core: {one / both:.2f} times")
    print(f"undecided cells: {(found.status == 'undecided').sum()}")
    for L in (1e4, 1e-4):
        print(f"verdicts that change at L = {L:g}: {(_map(L)[1].status != found.status).sum()}")
    for count in (100, 316):
        seconds, memory = _command(count)
        ratio = peer * count**2 / 10_000 / seconds
        print(f"cold command, {count**2} cells: {seconds:.1f} s ({ratio:.0f}x), {memory:.0f} MiB")
    seconds, tuned = _timed(
        ctlyap.tune, "heavy-ball", {"alpha": (0, 4), "beta": (0, 1)}, mu=0.1, L=1
    )
    print(f"tuning two parameters: {seconds:.2f} s, rate {tuned.rate:.6f}")


if __name__ == "__main__":
    main()
