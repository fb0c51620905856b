"""Engines that are installed, but fail to import."""

import os
import subprocess
import sys

import pytest

import ctlyap
from ctlyap.sdp import planted

SCRIPT = """
import ctlyap, pytest
from ctlyap.engines import registry
from ctlyap.sdp import planted

case = planted.optimal(ctlyap.Cone(1, 2, (3, 4)), 8, seed=0)
for _ in range(10):  # Enough for `auto` to reach for the kernel.
    solution = ctlyap.solve(case.problem)
    assert (solution.status, solution.engine) == ("optimal", "native")
many_small_blocks = planted.optimal(ctlyap.Cone(0, 0, (3,) * 60), 120, seed=0).problem
assert ctlyap.solve(many_small_blocks).choice == "native, since clarabel cannot run here"

lmi = ctlyap.Lmi()
x, alpha = lmi.scalar("x"), lmi.parameter("alpha")
lmi.add("below", alpha * x <= 2 * x)
lmi.add("positive", x >= 1)
assert ctlyap.bisect(lmi, tol=1e-3).value == pytest.approx(2, rel=1e-2)
for _ in range(2):  # The process's third question would have the kernel.
    assert ctlyap.best_rate("gradient-flow", mu=1, tol=1e-3).status == "proved"

causes = {"clarabel": "OSError: bad library", "scs": "SystemExit", "sdpa": "exit code 7"}
points = registry.entry_points()
for name in points.keys() - {"native", *causes}:  # To import them all would take seconds.
    del points[name]
found = {info.name: info for info in ctlyap.list_engines()}
assert found["native"].state == "usable"
for name, cause in causes.items():
    assert found[name].state == "broken" and cause in found[name].remedy
    with pytest.raises(ctlyap.EngineError, match=f"{name} is broken.*{cause}"):
        ctlyap.solve(case.problem, name)
"""


def test_broken_engines_are_named_and_passed_over(tmp_path):
    faults = {
        "clarabel": "raise OSError('bad\\nlibrary')",
        "scs": "raise SystemExit(1)",
        "sdpap": "import os; os._exit(7)",
        "numba": "raise RuntimeError('bad LLVM')",
    }
    for module, fault in faults.items():
        (tmp_path / f"{module}.py").write_text(fault)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_failure_to_load_in_the_worker_ends_only_that_attempt():
    class Unloadable(ctlyap.Engine):
        name = "unloadable"

        def load(self):
            raise OSError("bad library")

        def solve(self, problem):
            pytest.fail("it was never loaded")

    problem = planted.optimal(ctlyap.Cone(0, 2, (3,)), 3, seed=0).problem
    solution = ctlyap.solve(problem, Unloadable())
    assert (solution.status, solution.reason) == ("unknown", "OSError: bad library")
