"""Sweeps against closed forms and single rates; their files; and what interrupts them."""

import csv
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from ctlyap import ModelError, best_rate, check, sweep
from ctlyap.maps import cells

MAP = {"alpha": "0:4/L:9", "beta": "0:1:30"}
COMMAND = (
    "sweep",
    "heavy-ball",
    "--mu",
    1,
    "--L",
    10,
    "--vary",
    "alpha=0.01:0.3:4",
    "--vary",
    "beta=0:0.9:5",
    "--out",
    "map.csv",
)


def rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def heavy_ball():
    return sweep("heavy-ball", MAP, mu=1, L=10, jobs=1)


def test_gradient_descent_against_its_closed_form():
    result = sweep("gradient-descent", {"L": "2:200:5:log", "alpha": "0.001:0.3:40"}, mu=1, jobs=1)
    exact = np.maximum(abs(1 - result["alpha"]), abs(1 - result["alpha"] * result["L"]))
    assert (result.status == np.where(exact < 1, "proved", "none")).all()
    np.testing.assert_allclose(result.rate[exact < 1], exact[exact < 1], rtol=2e-7)
    assert (result.rate[exact < 1] >= exact[exact < 1] - 1e-15).all()


def test_each_cell_is_what_a_single_question_gives(heavy_ball):
    for number in range(0, 270, 3):
        single = best_rate("heavy-ball", mu=1, L=10, params=heavy_ball.point(number))
        cell = heavy_ball.cells[number]
        assert cell.status == single.status
        assert single.rate is None or cell.rate == pytest.approx(single.rate, rel=2e-7)
        assert single.rate is None or cell.low <= single.rate


def test_any_proved_cell_has_a_certificate_of_its_rate(heavy_ball):
    for i, j in np.argwhere(heavy_ball.status == "proved")[::7]:
        certificate = heavy_ball.certificate(i, j)
        assert check(certificate).status == "proved"
        assert certificate.safe_rate == pytest.approx(heavy_ball.rate[i, j], rel=1e-14)
    with pytest.raises(ModelError, match="is none"):
        heavy_ball.certificate(8, 0)


@pytest.mark.parametrize("L", [1e-4, 1e4])
def test_units_do_not_matter(heavy_ball, L):
    scaled = sweep("heavy-ball", MAP, mu=L / 10, L=L, jobs=1)
    assert (scaled.status == heavy_ball.status).all()
    np.testing.assert_allclose(scaled.rate, heavy_ball.rate, rtol=2e-7)


def test_flows_powers_and_class_constants():
    flow = sweep("damped-oscillator", {"b": "0.1:2:12"}, mu=1, jobs=1)
    np.testing.assert_allclose(flow.rate, 2 * flow["b"] / 3, rtol=2e-7)
    np.testing.assert_allclose(sweep("nesterov-flow", {"r": [1.5, 4]}, jobs=1).rate, [1, 2])
    classes = {"B": "strongly-monotone(1)&lipschitz(c)"}
    forward = sweep("forward", {"c": [1.5, 2, 3]}, classes=classes, params={"gamma": 0.1}, jobs=1)
    np.testing.assert_allclose(forward.rate, np.sqrt(0.8 + forward["c"] ** 2 / 100), rtol=2e-7)


def test_the_table_goes_into_pandas(heavy_ball, tmp_path):
    pandas = pytest.importorskip("pandas")
    heavy_ball.to_csv(tmp_path / "map.csv")
    table, stored = pandas.DataFrame(heavy_ball.table), pandas.read_csv(tmp_path / "map.csv")
    assert list(table.status) == list(stored.status)
    np.testing.assert_allclose(table[["alpha", "beta", "rate"]], stored[["alpha", "beta", "rate"]])


def test_one_failing_cell_leaves_the_rest():
    result = sweep("gradient-descent", {"mu": [1, 30, 2]}, L=10, jobs=1)
    assert list(result.status) == ["proved", "undecided", "proved"]
    assert "mu must not exceed L" in str(result)


@pytest.mark.parametrize(
    "text",
    [
        "alpha,beta\n0.1,0.25\n0.15,0\n",
        '\ufeff"alpha","beta"\r\n"0.1","0.25"\r\n\r\n0.15,0',
        "α;β\n0,1;0,25\n0,15;0\n;\n",
        "alpha\tbeta\n1/L\t1/4\n1.5E-01\t0\n",
        ",alpha, beta ,\n0,0.1, 0.25 ,\n1,0.15,0,\n",
    ],
)
def test_lists_of_points_as_people_save_them(tmp_path, text):
    (tmp_path / "points.csv").write_bytes(text.encode())
    result = sweep("heavy-ball", points=tmp_path / "points.csv", mu=1, L=10, jobs=1)
    assert result.points.values.tolist() == [[0.1, 0.25], [0.15, 0]]
    assert result.rate[1] == pytest.approx(0.85)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.1,0.2\n", "must name the parameters"),
        ("alpha,beta\n0,1,0,2\n", "line 2"),
        ("alpha\nx\n", "line 2"),
        ("alpha\n", "no points"),
        ('alpha\n"1,000"\n', "ambiguous"),
        ("alpha,alpha\n1,1\n", "twice"),
    ],
)
def test_bad_lists(tmp_path, text, message):
    (tmp_path / "points.csv").write_text(text)
    with pytest.raises(ModelError, match=message):
        sweep("heavy-ball", points=tmp_path / "points.csv", mu=1, L=10)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--vary", "gamma=0:1:3"], "unused"),
        (["--vary", "c=0:1"], "LO:HI:COUNT"),
        (["--set", "beta=1"], "both"),
        (["--plot", "map.bmp"], ".png"),
        (["--vary", "c=0:1:3:log"], "positive"),
    ],
)
def test_bad_input_writes_nothing(cli, extra, message):
    answer = cli(*COMMAND, *extra)
    assert (answer.code, os.listdir()) == (2, [])
    assert message in answer.err


@pytest.mark.parametrize("cut", [0, 30, 200, 900, -8, -1])
def test_a_file_that_was_cut_anywhere_is_resumed(cli, cut):
    cli(*COMMAND, "--jobs", 1)
    path, before = Path("map.csv"), rows("map.csv")
    path.write_bytes(path.read_bytes()[: cut if cut != 30 else path.read_bytes().index(b"\n") + 1])
    assert cli(*COMMAND, "--jobs", 1, "--json").json["resumed"] <= 20
    after = rows("map.csv")
    assert [(r["cell"], r["status"]) for r in after] == [(r["cell"], r["status"]) for r in before]


@pytest.mark.parametrize("change", [["--tol", "1e-5"], ["--measure", "distance"], ["--psd"]])
def test_another_sweep_does_not_touch_the_file(cli, change):
    cli(*COMMAND, "--jobs", 1)
    before = Path("map.csv").read_bytes()
    assert "--overwrite" in cli(*COMMAND, *change).err
    assert Path("map.csv").read_bytes() == before
    assert cli(*COMMAND, *change, "--overwrite", "--json").json["resumed"] == 0


@pytest.mark.parametrize("content", [b"my,notes\n", b"x", b"\xff\xfe\x00"])
def test_a_foreign_file_is_left_alone(cli, content):
    Path("map.csv").write_bytes(content)
    assert cli(*COMMAND).code == 2
    assert Path("map.csv").read_bytes() == content


def test_a_stored_sweep_still_resumes(cli):
    Path("map.csv").write_bytes((Path(__file__).parents[1] / "samples/sweep-v1.csv").read_bytes())
    assert cli(*COMMAND, "--json").json["resumed"] == 20


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_lost_or_doubled_after_an_interruption(cli, sent):
    arguments = [str(a).replace("0.3:4", "0.3:400") for a in COMMAND]
    process = subprocess.Popen([sys.executable, "-m", "ctlyap", *arguments], stderr=subprocess.PIPE)
    while process.poll() is None and not (
        os.path.exists("map.csv") and os.path.getsize("map.csv") > 5000
    ):
        time.sleep(0.01)
    process.send_signal(sent)
    assert b"Traceback" not in process.communicate()[1]
    kept = {row["cell"]: row for row in rows("map.csv")[:-1]}
    assert len(kept) <= cli(*arguments, "--json").json["resumed"] < 2000
    after = rows("map.csv")
    assert [int(row["cell"]) for row in after] == list(range(2000))
    assert all(after[int(cell)] == row for cell, row in kept.items())


def test_any_executor(heavy_ball):
    with ThreadPoolExecutor(3) as executor:
        result = sweep("heavy-ball", MAP, mu=1, L=10, executor=executor)
    np.testing.assert_allclose(result.rate, heavy_ball.rate, rtol=2e-7)


def test_slow_runs_are_handed_back_in_parts(heavy_ball, monkeypatch):
    monkeypatch.setattr(cells, "_PATIENCE", 0)
    seen = []
    result = sweep(
        "heavy-ball", MAP, mu=1, L=10, jobs=1, progress=lambda done, _: seen.append(done)
    )
    assert seen == list(range(271))
    assert (result.status == heavy_ball.status).all()


def test_a_dask_cluster_that_loses_a_worker(cli):
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **settings) as cluster:
        with distributed.Client(cluster) as client:
            victims = list(client.run(os.getpid).values())[:1]

            def kill(done, _):
                if done and victims:
                    os.kill(victims.pop(), signal.SIGKILL)

            result = sweep(
                "gradient-descent",
                {"alpha": "0.001:0.19:1500"},
                mu=1,
                L=10,
                executor=client.get_executor(),
                progress=kill,
            )
        assert not victims
        np.testing.assert_allclose(
            result.rate, np.maximum(1 - result["alpha"], 10 * result["alpha"] - 1), rtol=2e-7
        )
        assert cli(*COMMAND, "--scheduler", cluster.scheduler_address, "--json").json["cells"] == 20


@pytest.mark.parametrize(
    "vary", [{"alpha": "0.01:0.3:9"}, {"alpha": "0.01:0.3:9", "beta": [0, 0.3]}]
)
def test_curves_show_the_rates(vary, tmp_path):
    result = sweep("heavy-ball", vary, mu=1, L=10, jobs=1)
    line = result.plot(tmp_path / "curve.svg").axes[0].lines[0]
    np.testing.assert_array_equal(line.get_ydata(), result.rate.reshape(9, -1)[:, 0])


def test_a_map_shows_the_rates(heavy_ball, tmp_path):
    mesh = heavy_ball.plot(tmp_path / "map.png").axes[0].collections[-1]
    np.testing.assert_array_equal(mesh.get_array().filled(np.nan), heavy_ball.rate.T)
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
