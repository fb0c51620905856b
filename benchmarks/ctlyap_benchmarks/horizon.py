"""Worst cases after N steps, beside PEPit with Clarabel: `python -m ctlyap_benchmarks.horizon`.

Our time includes the exact verifier and the independent checker. The `bench` extra has PEPit.
"""

import argparse
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import psutil

import ctlyap
from ctlyap_benchmarks.pepit.question import COMPOSITE, FIXED_POINT, UNCONSTRAINED, Question

_REPEATS = 3
_LONG_RUN = "rate ogm --L 1 --steps 200"

type Case = tuple[str, dict[str, Any], Callable[[int], float]]
"""Our model and keywords, and PEPit's answer after a number of steps."""


def _example(module: str, steps: int, **arguments: float) -> float:
    return Question(module, {**arguments, "n": steps}, "", {}).theirs()


def _heavy_ball(steps: int) -> float:
    """PEPit's own example is for strongly convex functions, from the initial value."""
    from PEPit import PEP
    from PEPit.functions import SmoothConvexFunction

    problem = PEP()
    f = problem.declare_function(SmoothConvexFunction, L=1)
    solution = f.stationary_point()
    x = before = problem.set_initial_point()
    problem.set_initial_condition((x - solution) ** 2 <= 1)
    for _ in range(steps):
        x, before = x - f.gradient(x) + 0.5 * (x - before), x
    problem.set_performance_metric(f(x) - f(solution))
    with warnings.catch_warnings(action="ignore"):
        return float(problem.solve(solver="CLARABEL", verbose=0))


CASES: list[Case] = [
    (
        "gradient-descent",
        {"L": 1},
        partial(_example, UNCONSTRAINED + "gradient_descent", L=1, gamma=1),
    ),
    ("heavy-ball", {"L": 1, "params": {"alpha": 1, "beta": 0.5}}, _heavy_ball),
    (
        "fast-gradient",
        {"L": 1},
        partial(_example, UNCONSTRAINED + "accelerated_gradient_convex_simplified", mu=0, L=1),
    ),
    ("ogm", {"L": 1}, partial(_example, UNCONSTRAINED + "optimized_gradient", L=1)),
    ("fista", {"L": 1}, partial(_example, COMPOSITE + "accelerated_proximal_gradient", mu=0, L=1)),
    ("halpern", {}, partial(_example, FIXED_POINT + "halpern_iteration")),
]


def _ours(model: str, keywords: dict[str, Any], steps: int) -> float:
    result = ctlyap.best_rate(model, steps=steps, **keywords)
    if result.bound is None or result.constant is None or not result.converged:
        raise SystemExit(f"{model}: {result}")
    return result.constant


def _timed(work: Callable[[], float]) -> tuple[float, float]:
    """Seconds, and the value."""
    start = time.perf_counter()
    value = work()
    return time.perf_counter() - start, value


def _command(line: str) -> tuple[float, float]:
    """Seconds for a cold command, and its peak MiB."""
    start, peak = time.perf_counter(), 0
    arguments = [sys.executable, "-m", "ctlyap", *line.split()]
    with psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"ctlyap {line} failed")
    return time.perf_counter() - start, peak / 2**20


def main() -> None:
    """Print a row for each method, the geometric mean of the ratios, and the long run."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40)
    steps = parser.parse_args().steps
    has_peer = find_spec("PEPit") is not None
    ratios = []
    for model, keywords, theirs in CASES:
        _ours(model, keywords, steps)  # Both programs are timed warm.
        runs = [_timed(partial(_ours, model, keywords, steps)) for _ in range(_REPEATS)]
        seconds, constant = sorted(runs)[_REPEATS // 2]
        row = f"{model:17}{constant:<14.8g}{seconds:6.3f} s"
        if has_peer:
            theirs(1)
            peer, value = _timed(partial(theirs, steps))
            ratios.append(peer / seconds)
            row += f"    PEPit {value:<14.8g}{peer:7.2f} s {ratios[-1]:6.0f}x"
        print(row, flush=True)
    if has_peer:
        print(f"geometric mean at N = {steps}: {statistics.geometric_mean(ratios):.0f}x")
    else:
        print("PEPit is not installed: pip install 'ctlyap[bench]'")
    seconds, memory = _command(_LONG_RUN)
    print(f"ctlyap {_LONG_RUN}: {seconds:.1f} s, {memory:.0f} MiB")


if __name__ == "__main__":
    main()
