import shutil
from pathlib import Path

import numpy as np
import pytest

import ctlyap

SAMPLES = Path(__file__).parents[1] / "samples"
GRID = ("--vary", "alpha=0.01:0.3:4", "--vary", "beta=0:0.9:5")
COMMAND = ("sweep", "heavy-ball", "--mu", 1, "--L", 10, *GRID, "--out", "map.csv", "--jobs", 1)


def test_nearly_all_cells_that_are_stable_on_quadratics_but_none_have_a_cycle():
    grid = {"alpha": "0.02:0.38:10", "beta": "0.5:0.98:9"}
    result = ctlyap.sweep("heavy-ball", grid, mu=1, L=10, attained=True, jobs=1)
    is_stable = 10 * result["alpha"] < 2 * (1 + result["beta"]) - 1e-9
    is_proved = result.status == "proved"
    assert (result["member"][is_stable & ~is_proved] == "cycle").mean() >= 0.95
    assert result.fails[~is_stable].all()
    assert (result.attained[is_proved] <= result.rate[is_proved]).all()
    assert "fails: cycle" in [text.get_text() for text in result.plot().legends[0].texts]


def test_a_stored_sweep_of_version_3_resumes(cli):
    shutil.copy(SAMPLES / "sweep-v3.csv", "map.csv")
    data = cli(*COMMAND, "--attained", "--json").json
    assert data["resumed"] == 20
    assert data["attained"]["fails"] == data["counts"]["none"] and data["attained"]["cycle"] > 0
    assert "with --attained" in cli(*COMMAND).err


def test_an_edited_attained_rate_is_computed_again(cli):
    Path("map.csv").write_text(
        (SAMPLES / "sweep-v3.csv").read_text().replace("1.0,cy", "2.0,cy", 1)
    )
    assert cli(*COMMAND, "--attained", "--json").json["resumed"] == 19
    assert "2.0,cycle" not in Path("map.csv").read_text()


def test_a_sweep_without_members_gains_them(cli):
    shutil.copy(SAMPLES / "sweep-v1.csv", "map.csv")
    assert cli(*COMMAND, "--attained", "--json").json["attained"]["open"] == 0
    assert cli(*COMMAND, "--attained", "--json").json["resumed"] == 20


def test_members_are_sought_only_when_asked_for():
    result = ctlyap.sweep("heavy-ball", {"L": [25]}, mu=1, jobs=1)
    assert "attained" not in result.table and np.isnan(result.attained).all()
    with pytest.raises(ctlyap.ModelError, match="no meaning after N steps"):
        ctlyap.sweep("gradient-descent", {"steps": [1]}, L=1, attained=True)
