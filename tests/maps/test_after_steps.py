"""Sweeps and tuning of the constant after N steps."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import ctlyap

GD = "gradient-descent"


def test_a_sweep_over_steps_and_a_parameter(tmp_path):
    vary, out = {"steps": "1:9:3:log", "alpha": [0.25, 0.5]}, tmp_path / "map.csv"
    result = ctlyap.sweep(GD, vary, L=2, out=out, jobs=1)
    assert result["steps"][:, 0].tolist() == [1, 3, 9]
    assert result.constant == pytest.approx(2 / (8 * result["steps"] * result["alpha"] + 2))
    assert np.isnan(result.rate).all()
    assert result.to_json()["best"]["parameters"] == {"steps": 9, "alpha": 0.5}
    assert ctlyap.check(result.certificate(1, 1)).to_json()["constant"] == result.constant[1, 1]
    assert result.plot().axes[0].get_ylabel()

    # A constant that was edited is never passed on as proved.
    out.write_text(out.read_text().replace(f",{result.constant[0, 0]},0,", ",0.1,0,"))
    again = ctlyap.sweep(GD, vary, L=2, out=out, jobs=1)
    assert again.resumed == 5 and again.constant.tolist() == result.constant.tolist()


def test_a_stored_sweep_of_version_2_resumes(cli):
    shutil.copy(Path(__file__).parents[1] / "samples" / "sweep-v2.csv", "map.csv")
    data = cli("sweep", GD, "--L", 1, "--vary", "steps=1:3:3", "--out", "map.csv", "--json").json
    assert data["resumed"] == 3 and data["best"]["constant"] == pytest.approx(1 / 14)


def test_listed_steps_must_be_whole():
    with pytest.raises(ctlyap.ModelError, match="whole numbers"):
        ctlyap.sweep(GD, {"steps": [1, 2.5]}, L=1)


def test_a_parameter_may_still_be_called_steps():
    result = ctlyap.sweep(
        "x[k+1] = x[k] - grad(x[k])/steps; steps = 3", {"steps": [2.5]}, mu=1, L=2
    )
    assert result.rate[0] == pytest.approx(0.6)


def test_the_best_single_step():
    result = ctlyap.tune(GD, {"alpha": (1, 2)}, L=1, steps=1, tol=1e-4)
    assert result.constant == pytest.approx(1 / 8, rel=1e-3)
    assert result.parameters["alpha"] == pytest.approx(1.5, rel=1e-3)
    assert ctlyap.check(result.certificate).status == "proved"
