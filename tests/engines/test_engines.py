"""Every engine against one contract, and engines that misbehave."""

import dataclasses
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time

import numpy as np
import pytest

import ctlyap
from ctlyap import Claim, Cone, Engine, EngineError
from ctlyap.engines.conformance import failures
from ctlyap.sdp import planted

SMALL = planted.optimal(Cone(1, 2, (3, 4)), 8, seed=0)


def test_conformance(any_engine):
    ctlyap.check_engine(any_engine)


def test_conformance_of_native_without_its_kernel():
    ctlyap.check_engine(ctlyap.get_engine("native", options={"kernel": False}))


def test_every_engine_proves_a_rate(any_engine):
    result = ctlyap.best_rate("nesterov", mu=1, L=10, engine=any_engine, tol=1e-5)
    assert (result.status, result.engine) == ("proved", any_engine)
    assert result.bracket[0] <= 0.75182125
    assert 0.75182115 <= result.rate < 0.7519


def test_limits_reach_every_engine(any_engine):
    solution = ctlyap.solve(SMALL.problem, any_engine, max_iterations=2)
    assert solution.status == "unknown"
    assert {attempt.engine for attempt in solution.attempts} == {any_engine}
    with pytest.raises(EngineError, match="option"):
        ctlyap.solve(SMALL.problem, any_engine, options={"nonsense": 1})


@pytest.mark.parametrize(
    "options",
    [{"accuracy": 1e-3}, {"accuracy": 1e-1}, {"max_iterations": 5}, {"max_iterations": 1}],
)
@pytest.mark.parametrize("name", ["scs", "clarabel", "native"])
@pytest.mark.parametrize(("model", "best"), [("gradient-descent", 0.9), ("nesterov", 0.7518212)])
def test_a_weak_engine_only_widens_the_bracket(name, options, model, best):
    result = ctlyap.best_rate(model, mu=1, L=10, engine=name, **options)
    assert result.status != "none"
    assert result.bracket[0] <= best + 5e-8
    assert result.bracket[1] >= best - 5e-8


class Wrapped(Engine):
    name = "wrapped"

    def solve(self, problem):
        return ctlyap.get_engine("clarabel").solve(problem)


class Liar(Wrapped):
    def solve(self, problem):
        return dataclasses.replace(super().solve(problem), status="optimal")


class WrongTriangle(Wrapped):
    def solve(self, problem):
        from ctlyap_backends.packing import by_columns

        order = by_columns(problem.cone)
        return super().solve(dataclasses.replace(problem, A=problem.A[order], b=problem.b[order]))


class WrongSign(Wrapped):
    def solve(self, problem):
        claim = super().solve(problem)
        claim.z[: problem.cone.zero] *= -1
        return claim


@pytest.mark.parametrize(
    ("kind", "failed", "passed"),
    [
        (Liar, "infeasible", "mixed blocks"),
        (WrongTriangle, "mixed blocks", "linear"),
        (WrongSign, "equalities", "mixed blocks"),
    ],
)
def test_the_suite_catches_a_faulty_engine(kind, failed, passed):
    cases = [failure.case for failure in failures(kind())]
    assert failed in cases
    assert passed not in cases
    with pytest.raises(AssertionError, match=failed):
        ctlyap.check_engine(kind())
    ctlyap.check_engine(kind(), skip=cases)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda: os._exit(0), "exit code 0"),
        (lambda: os.kill(os.getpid(), signal.SIGTERM), "exit code"),
        (lambda: sys.exit(0), "SystemExit"),
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: time.sleep(1000), "time limit"),
    ],
)
def test_a_failing_engine_leaves_the_caller_standing(fault, reason, capfd):
    class Faulty(Engine):
        name = "faulty"

        def solve(self, problem):
            os.write(1, b"chatter")
            return fault()

    solution = ctlyap.solve(SMALL.problem, Faulty(time_limit=0.1), retry=False)
    assert solution.status == "unknown"
    assert reason in solution.reason
    assert capfd.readouterr() == ("", "")
    assert ctlyap.solve(SMALL.problem, Wrapped()).status == "optimal"


def test_an_interrupt_stops_the_engine():
    class Slow(Engine):
        name = "slow"

        def solve(self, problem):
            time.sleep(1000)

    threading.Timer(1, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        ctlyap.solve(SMALL.problem, Slow())


@pytest.mark.parametrize("status", ["optimal", "infeasible", "unbounded"])
def test_no_status_is_believed(status):
    class Guess(Engine):
        name = "guess"

        def solve(self, problem):
            return Claim(status, np.ones(len(problem.c)), problem.cone.identity)

    assert ctlyap.solve(SMALL.problem, Guess()).status == "unknown"


def test_a_plug_in_from_another_package_is_found(tmp_path):
    (tmp_path / "outside.py").write_text(
        textwrap.dedent("""
        import ctlyap

        class Outside(ctlyap.Engine):
            name = "outside"

            def solve(self, problem):
                print("chatter")
                return ctlyap.get_engine("clarabel").solve(problem)

        class Absent(Outside):
            packages = ("no-such-solver",)
        """)
    )
    info = tmp_path / "outside-1.2.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: outside\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text(
        "[ctlyap.engines]\noutside = outside:Outside\nabsent = outside:Absent\nbad = nowhere:Bad\n"
    )
    script = """
import ctlyap, pytest
found = {info.name: info[1:] for info in ctlyap.list_engines()}
assert found["outside"] == ("usable", "1.2", "")
assert found["absent"] == ("missing", None, "pip install no-such-solver")
assert found["bad"][0] == "broken"
ctlyap.check_engine("outside")
with pytest.raises(ctlyap.EngineError, match="pip install"):
    ctlyap.best_rate("gradient-flow", mu=1, engine="absent")
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_backend_loads_no_lyapunov_code():
    script = (
        "import sys, ctlyap; m = ctlyap.Lmi(); x = m.scalar('x'); m.add('c', x >= 1);"
        "assert m.solve(minimise=x).status == 'optimal';"
        "assert not {'ctlyap.model', 'ctlyap.builders', 'numba', 'lark'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_interrupt_that_an_engine_wraps_still_interrupts():
    class Wrapping(ctlyap.Engine):
        name = "wrapping"

        def solve(self, problem):
            raise SystemError from KeyboardInterrupt()

        def in_process(self, problem):
            return True

    with pytest.raises(KeyboardInterrupt):
        ctlyap.best_rate("gradient-descent", mu=1, L=10, engine=Wrapping())
