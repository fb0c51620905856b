"""What `auto` picks depends on the question alone. Each script runs in a new process."""

import json
import subprocess
import sys

import pytest

import ctlyap
from ctlyap.engines.choice import engine_for_search, first_choice
from ctlyap.sdp import planted

LOOP = """
import json, sys, ctlyap
from ctlyap.sdp import planted

problem = planted.optimal(ctlyap.Cone(1, 2, (3, 4)), 8, seed=0).problem
rows = []
for _ in range({calls}):
    result = {call}
    rows.append((result.engine, result.{value}, "numba" in sys.modules))
print(json.dumps(rows))
"""


@pytest.mark.parametrize(
    ("call", "value", "calls_without_kernel"),
    [
        ("ctlyap.best_rate('damped-oscillator', mu=1, L=10)", "rate", 2),
        ("ctlyap.best_rate('nesterov', mu=1, L=100)", "rate", 2),
        ("ctlyap.solve(problem)", "objective", 8),
    ],
)
def test_a_loop_keeps_its_engine_and_reaches_the_kernel(call, value, calls_without_kernel):
    script = LOOP.format(call=call, value=value, calls=calls_without_kernel + 2)
    output = subprocess.check_output([sys.executable, "-c", script])
    engines, values, has_kernel = zip(*json.loads(output), strict=True)
    assert set(engines) == {"native"}
    assert values == pytest.approx([values[0]] * len(values), rel=1e-7)
    assert has_kernel == (False,) * calls_without_kernel + (True, True)


@pytest.mark.parametrize(
    ("psd", "variables", "name"),
    [((3, 4), 8, "native"), ((3,) * 60, 120, "clarabel"), ((60,), 20, "native")],
)
def test_a_problems_sizes_decide(psd, variables, name):
    problem = planted.optimal(ctlyap.Cone(0, 0, psd), variables, seed=0).problem
    assert first_choice(problem)[0] == name


def test_a_search_in_another_process_does_without_the_kernel():
    ctlyap.get_engine("native").load()
    assert engine_for_search("auto", few=True, apart=True).options == {"kernel": False}
    assert engine_for_search("auto", few=False, apart=True).name == "clarabel"
