import dataclasses
import gzip
from pathlib import Path

import numpy as np
import pytest

import ctlyap
from ctlyap import Cone, LmiError
from ctlyap.sdp import planted
from ctlyap.sdp.problem import dense
from ctlyap_backends.packing import unpacked

# Minimise 4a + b with [[a, 1], [1, b]] ⪰ 0 and a ≥ 1: the optimum is 5.
SDPA = "2\n2\n2 -1\n4 1\n0 1 1 2 -1\n0 2 1 1 1\n1 1 1 1 1\n1 2 1 1 1\n2 1 2 2 1\n"
CBF = """# The same, as a maximum over a matrix variable.
VER
3

OBJSENSE
MAX

PSDVAR
1
2

VAR
1 1
L- 1

CON
3 3
L= 1
F 1
L- 1

OBJFCOORD
2
0 0 0 -4
0 1 1 -1

OBJACOORD
1
0 1

OBJBCOORD
10

FCOORD
2
0 0 1 0 0.5
2 0 0 0 -1

BCOORD
3
0 -1
1 -7
2 1
"""


def read(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return ctlyap.read_problem(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.dat-s", SDPA),
        ("p.dat-s.gz", gzip.compress(SDPA.encode(), mtime=0)),
        ("p.dat-s", "\ufeff" + SDPA.replace("\n", " \r\n\r\n").replace(" 1 ", "\t1\t").strip()),
        ("p.dat-s", '"caf\xe9\n* more\n'.encode("latin-1") + SDPA.encode()),
        (
            "p.dat-s",
            SDPA.replace("2\n2\n2 -1\n4 1", "2 =mDIM\n2 blocks\n(2, 1) = sizes\n{+.4D1,\n1.0d0}"),
        ),
        ("p.dat-s", SDPA.replace("0 1 1 2", "0 1 2 1") + "2 2 1 1 0 * nothing\n"),
        ("p.dat-s", "* integer programming relaxation\n* 1998\n*RANK1 is dropped\n" + SDPA),
        ("p.dat-s", SDPA + "*INTEGER variables are relaxed\n* rank1\n"),
        ("p.CBF", CBF),
        ("p.cbf", CBF + "\nCHANGE\n\nOBJBCOORD\n99\n\nCHANGE\n"),
    ],
)
def test_spellings(tmp_path, name, content):
    assert ctlyap.solve(read(tmp_path, name, content)).objective == pytest.approx(5)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.dat-s", "", "line 1.*truncated"),
        ("p.dat-s", SDPA[:9], "line 3.*truncated"),
        ("p.dat-s", SDPA[:-4], "line 9.*truncated"),
        ("p.dat-s", SDPA[:34], "line 6.*truncated"),
        ("p.dat-s", SDPA + "1 1 3 1 1\n", "line 10.*out of range"),
        ("p.dat-s", SDPA + "3 1 1 1 1\n", "line 10.*out of range"),
        ("p.dat-s", SDPA + "1 3 1 1 1\n", "line 10.*out of range"),
        ("p.dat-s", SDPA + "\n0 1 2 1 5\n", "line 11.*duplicate"),
        ("p.dat-s", SDPA + "2 2 1 1 NaN\n", "line 10.*finite"),
        ("p.dat-s", SDPA + "2 2 1 1 0,5\n", "line 10.*5 numbers"),
        ("p.dat-s", SDPA.replace("4 1", "4 nan"), "line 4.*finite"),
        ("p.dat-s", SDPA.replace("4 1", "4,5 1"), "line 4"),
        ("p.dat-s", SDPA.replace("2 -1", "1000000000 -1", 1), "line 3"),
        ("p.dat-s", SDPA.replace("2 -1", "100000 -1", 1), "line 3.*limit"),
        ("p.dat-s", SDPA.encode("utf-16"), "UTF-8"),
        ("p.dat-s.gz", gzip.compress(SDPA.encode(), mtime=0)[:-9], "truncated"),
        ("p.cbf", CBF[:-4], "line 42.*truncated"),
        ("p.cbf", CBF.replace("L- 1", "Q 1"), "line 14.*cone Q"),
        ("p.cbf", CBF.replace("1 -7", "0 -7"), "line 42.*duplicate"),
        ("p.cbf", CBF.replace("0 0 1 0 0.5", "0 0 2 0 0.5"), "line 36.*out of range"),
        ("p.cbf", CBF + "INT\n1\n0\n", "line 44.*INT.*integer"),
        ("p.cbf", CBF + "PSDVARRANK1\n1\n0\n", "line 44.*PSDVARRANK1.*rank one"),
        ("p.cbf", CBF + "PSDCONRANK1\n1\n0\n", "line 44.*PSDCONRANK1.*rank one"),
        ("p.cbf", CBF.replace("1 1\nL- 1", "4 1\nSVECPSD 4"), "line 14.*SVECPSD.*not 4"),
        ("p.dat-s", SDPA + "*INTEGER\n*1\n", "line 10.*INTEGER.*integer"),
        ("p.dat-s", SDPA + "\n*INTEGER*\r\n*2\r\n", "line 11.*INTEGER.*integer"),
        ("p.dat-s", SDPA + "*INTEGER variables\n*2\n", "line 10.*INTEGER.*integer"),
        ("p.dat-s", SDPA + "* Integer\n* 2\n", "line 10.*INTEGER.*integer"),
        ("p.dat-s", SDPA + "*RANK1\n*1\n", "line 10.*RANK1.*rank one"),
        ("p.json", "{", "line 1"),
        ("p.json", '{"format": "ctlyap-problem", "version": 1}', "missing"),
    ],
)
def test_faults_are_named(tmp_path, name, content, message):
    with pytest.raises(LmiError, match=message):
        read(tmp_path, name, content)


@pytest.mark.parametrize("name", ["p.dat-s", "p.cbf", "p.json", "p.dat-s.gz", "p.cbf.gz"])
def test_round_trips(tmp_path, name):
    case = planted.optimal(Cone(2, 3, (3, 4)), 8, seed=0)
    problem = case.problem
    if "dat-s" not in name:
        problem = dataclasses.replace(problem, offset=2.5, maximise=True)
    ctlyap.write_problem(problem, tmp_path / name)
    again = ctlyap.read_problem(tmp_path / name)
    if "dat-s" not in name:
        assert np.allclose(dense(again.A), problem.A, rtol=1e-15, atol=0)
    expected = case.objective if "dat-s" in name else 2.5 - case.objective
    assert ctlyap.solve(again).objective == pytest.approx(expected)


def test_mosek_reads_our_cbf_and_we_read_its(tmp_path):
    mosek = pytest.importorskip("mosek")
    ctlyap.write_problem(read(tmp_path, "p.dat-s", SDPA), tmp_path / "ours.cbf")
    (tmp_path / "hand.cbf").write_text(CBF)
    for name in ("ours.cbf", "hand.cbf"):
        with mosek.Task() as task:
            task.readdata(str(tmp_path / name))
            task.writedata(str(tmp_path / "theirs.cbf"))
        assert ctlyap.solve(
            ctlyap.read_problem(tmp_path / "theirs.cbf")
        ).objective == pytest.approx(5)


@pytest.mark.parametrize("section", ["VAR", "CON"])
def test_we_read_the_cbf_that_qics_writes(tmp_path, section):
    qics = pytest.importorskip("qics")
    case = planted.optimal(Cone(2 if section == "CON" else 0, 2, (3, 4)), 8, seed=0)
    data, c = unpacked(case.problem), case.problem.c[:, None]
    E, e, G, h = data.E.toarray(), data.e[:, None], data.G.toarray(), data.h[:, None]
    cones = [qics.cones.NonNegOrthant(2), *map(qics.cones.PosSemidefinite, (3, 4))]
    if section == "CON":
        model, expected = qics.Model(c, E, -e, -G, h, cones, offset=2.0), 2 + case.objective
    else:
        model, expected = qics.Model(h, G.T, c, cones=cones), -case.objective
    qics.io.write_cbf(model, str(tmp_path / "p.cbf"))
    with pytest.warns(UserWarning, match="QICS"):
        problem = ctlyap.read_problem(tmp_path / "p.cbf")
    assert problem.cone.psd == (3, 4)
    assert ctlyap.solve(problem).objective == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_packed_matrices_beside_others_with_the_standard_sign(tmp_path):
    # Maximise t + y − X₁₁ with [[2, 0, 1], [0, 5, 0], [1, 0, 2]] − tI ⪰ 0, y ≤ 3 and X₁₁ ≥ 0.
    text = f"""VER\n4\nOBJSENSE\nMAX\nVAR\n5 2\nSVECPSD 3\nF 2\nPSDCON\n1\n1\nCON\n6 1\nSVECPSD 6
        OBJACOORD\n3\n0 -1\n3 1\n4 1\nACOORD\n3\n0 3 -1\n2 3 -1\n5 3 -1
        BCOORD\n4\n0 2\n2 5\n3 {2**0.5}\n5 2\nHCOORD\n1\n0 4 0 0 -1\nDCOORD\n1\n0 0 0 3"""
    problem = read(tmp_path, "p.cbf", text)
    assert problem.cone.psd == (3, 2, 1)
    assert ctlyap.solve(problem).objective == pytest.approx(1 + 3)


def test_a_stored_problem_still_opens():
    problem = ctlyap.read_problem(Path(__file__).parents[1] / "samples" / "problem-v1.json")
    assert problem.labels.blocks == ("positivity", "decrease")
    solution = ctlyap.solve(problem)
    named = dict(zip(problem.labels.variables, solution.x, strict=True))
    assert named["P: x', x'"] == pytest.approx(named["weights: f(x)"] / 2)


@pytest.mark.parametrize("name", ["p.dat-s", "p.cbf", "p.json"])
@pytest.mark.parametrize(
    ("question", "met", "missed"),
    [("nesterov --mu 1 --L 10", 0.76, 0.74), ("damped-oscillator --mu 1", 1.3, 1.4)],
)
def test_export_then_solve(cli, name, question, met, missed):
    for rate, status, code in ((met, "optimal", 0), (missed, "infeasible", 1)):
        assert cli("export", *question.split(), "--rate", rate, "--out", name).code == 0
        done = cli("solve", name, "--json")
        assert (done.code, done.json["status"], len(done.json["errors"])) == (code, status, 6)
