"""Time limits, memory, progress, and an engine that always fails."""

import dataclasses
import json
import pickle
import time
from pathlib import Path

import pytest

import ctlyap
from ctlyap.cli import progress
from ctlyap.engines import memory

SAMPLES = Path(__file__).parents[1] / "samples"
NESTEROV = {"mu": 1, "L": 10}


@dataclasses.dataclass(frozen=True)
class Hanging(ctlyap.Engine):
    """Solves that many problems, and then never returns."""

    solved: int = 0
    calls: list = dataclasses.field(default_factory=list)
    name = "hanging"

    def in_process(self, problem):
        return True

    def solve(self, problem):
        self.calls.append(problem)
        if len(self.calls) > self.solved:
            time.sleep(3600)
        return ctlyap.get_engine("clarabel").solve(problem)


class Broken(Hanging):
    name = "broken"

    def solve(self, problem):
        self.calls.append(problem)
        raise RuntimeError("the licence has expired")


QUESTIONS = {
    "rate": lambda **own: ctlyap.best_rate("nesterov", **NESTEROV, **own),
    "flow": lambda **own: ctlyap.best_rate("nesterov-flow", **own),
    "verify": lambda **own: ctlyap.verify(
        "nesterov", "f(x[k]) + |3*x[k] - 2*x[k-1]|^2/2", mu=1, L=9, **own
    ),
    "bound": lambda **own: ctlyap.bound("sgd-flow", L=1, params={"h": "(t+1)^(-a)"}, **own),
    "tune": lambda **own: ctlyap.tune("gradient-descent", {"alpha": (0, 0.2)}, **NESTEROV, **own),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_question_that_hangs_ends_at_its_limit(name):
    found = QUESTIONS[name](engine=Hanging(), time_limit=0.3)
    assert found.status == "undecided"
    assert "the time limit of 0.3 s ran out" in found.reason
    assert json.dumps(found.to_json(), allow_nan=False)


@pytest.mark.parametrize("name", ["rate", "verify", "tune"])
def test_an_ample_limit_changes_nothing(name):
    free, limited = (QUESTIONS[name](engine="clarabel", time_limit=t) for t in (None, 600))
    assert limited.status == "proved"
    assert (limited.bound, str(limited.lyapunov)) == (free.bound, str(free.lyapunov))
    assert ctlyap.check(limited.certificate).status == "proved"


def test_what_is_proved_by_then_is_returned():
    found = ctlyap.best_rate("gradient-descent", history=39, time_limit=3, **NESTEROV)
    assert (found.status, found.converged) == ("proved", False)
    assert found.rate == pytest.approx(0.9)
    assert "time limit" in str(found)
    found = QUESTIONS["tune"](engine=Hanging(solved=12), time_limit=3)
    assert found.status == "proved"
    assert found.rate >= 9 / 11
    assert f"alpha = {found.parameters['alpha']:.12g}" in str(found)


def test_check_has_a_time_limit(cli):
    path = SAMPLES / "certificate-v2-varying-noise.json"
    assert cli("check", path, "--time-limit", 600).code == 0
    answer = cli("check", path, "--time-limit", 1e-4, "--json")
    assert (answer.code, answer.json["status"]) == (1, "undecided")


def test_bad_input_under_a_limit_is_still_an_error(cli):
    assert "needs a finite L" in cli("bound", "sgd-flow", "--mu", 1, "--time-limit", 600).err
    assert cli("rate", "gradient-flow", "--time-limit", 0).code == 2


def test_each_cell_of_a_sweep_has_the_limit_and_is_tried_again(tmp_path):
    question = ("gradient-descent", {"alpha": [0.1, 0.3]})
    asked = {"out": tmp_path / "map.csv", "jobs": 1, **NESTEROV}
    first = ctlyap.sweep(*question, engine=Hanging(), time_limit=1, **asked)
    assert first.status.tolist() == ["undecided", "none"]
    assert "time limit" in first.cells[0].reason
    second = ctlyap.sweep(*question, **asked)
    assert (second.status.tolist(), second.resumed) == (["proved", "none"], 1)


def test_a_cell_that_was_cut_short_is_improved_and_never_lost(tmp_path):
    question = ("gradient-descent", {"alpha": [0.1]})
    asked = {"out": tmp_path / "map.csv", "jobs": 1, "history": 2, **NESTEROV}
    first = ctlyap.sweep(*question, engine=Hanging(solved=1), time_limit=2, **asked)
    assert (first.status[0], "ran out of time" in str(first)) == ("proved", True)
    assert ctlyap.sweep(*question, engine=Broken(), **asked).cells == first.cells
    assert "ran out of time" not in str(ctlyap.sweep(*question, **asked))


@pytest.mark.parametrize("name", QUESTIONS)
def test_an_engine_that_always_fails_is_given_up_and_quoted(name):
    engine = Broken()
    found = QUESTIONS[name](engine=engine)
    assert found.status == "undecided"
    assert "RuntimeError: the licence has expired" in str(found)
    assert len(engine.calls) <= 4


def test_a_sweep_shows_its_engines_error():
    found = ctlyap.sweep("gradient-descent", {"alpha": [0.1]}, engine=Broken(), jobs=1, **NESTEROV)
    assert "the licence has expired" in str(found)


def test_a_question_that_cannot_fit_is_refused_before_it_starts(monkeypatch):
    monkeypatch.setattr(memory, "_available", lambda: 1e9)
    engine = Broken()
    with pytest.raises(ctlyap.ModelError, match="does not fit in memory"):
        ctlyap.best_rate("gradient-descent", history=39, engine=engine, **NESTEROV)
    assert not engine.calls
    assert ctlyap.best_rate("gradient-descent", history=3, **NESTEROV).status == "proved"


def test_a_long_question_shows_progress(cli, monkeypatch):
    monkeypatch.setattr(progress, "_FIRST_PAUSE", 0.2)
    question = ("gradient-descent", "--mu", 1, "--L", 10, "--history", 39)
    answer = cli("rate", *question, "--time-limit", 2, "--json")
    assert "working for" in answer.err
    assert answer.json["status"] != "none"


def test_a_rate_can_be_sent_to_another_process():
    found = ctlyap.best_rate("heavy-ball", mu=1, L=10, params={"alpha": 0.1, "beta": 0.3})
    copy = pickle.loads(pickle.dumps(found))
    assert (copy.status, str(copy)) == ("proved", str(found))
