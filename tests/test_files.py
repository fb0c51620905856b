"""Tables as spreadsheets save them, and writes that fail without losing anything."""

import csv
import json
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ctlyap
from ctlyap.files import write_atomically
from ctlyap.maps.points import listed
from ctlyap_benchmarks.store import load_run
from ctlyap_benchmarks.suites import folder, references

SAMPLES = Path(__file__).parent / "samples"
DESCENT = ["gradient-descent", "--mu", "1", "--L", "10"]
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices and limits")


@pytest.fixture
def table(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return tmp_path / "table.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffα,\\beta\r0.5,-2\r",
        "sep=;\r\nalpha;beta;\r\n0,5;−2;\r\n;;\r\n",
        "# exported today, at noon; by me\nalpha\tbeta\n0,5\t-2\n",
        'alpha,beta\n"0,5",-2\n',
        "Heavy ball, second run\n\nalpha,beta\n0.5,-2\n",
        "Steps, for alpha, and so on;;\nRun 3;2026;\nalpha;;beta\n0,5;;-2\n",
        'alpha\nALPHA,Beta,remarks\n0.5,-2,"see 2, or 3"\n',
        "notes,alpha,spare,beta,\nbest so far,0.5,,-2,ok\n",
        "```csv\n,alpha,beta\n0, 1/2 ,-2E+00\n```",
    ],
)
def test_points_as_they_are_saved(table, text):
    points = listed(table(text), {"alpha", "beta"}, {})
    assert (points.names, points.values.tolist()) == (("alpha", "beta"), [[0.5, -2]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n0,5;1.250", "ambiguous"),
        ("a\tb\n1\t1,250", "ambiguous"),
        ("a,b\n1,(0.75)", "plain number"),
        ("a,b\n1,1/2/2024", "plain number"),
        ("a,b\n#DIV/0!,1", "plain number"),
        ("a\n0,5", "one value"),
        ("a,bb\n1,2", "'bb' holds numbers"),
        ("a,bb\n1,2\n2,n/a", "'bb' holds numbers"),
        ("a,b\n1,", "none for b"),
        ("a,bb\n1,1/2L", "'bb' holds numbers"),
    ],
)
def test_points_with_two_meanings(table, text, message):
    with pytest.raises(ValueError, match=f"line 2.*{message}"):
        listed(table(text), {"a", "b"}, {})


def test_an_open_quotation_mark_swallows_no_rows(table):
    with pytest.raises(ValueError, match="never closed"):
        listed(table('a,note\n1,"5 inch\n2,ok\n'), {"a"}, {})


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_other_encodings_are_named(table, encoding):
    with pytest.raises(ValueError, match="UTF-8"):
        listed(table("a\n1\n", encoding), {"a"}, {})
    with pytest.raises(ValueError, match="UTF-8"):
        ctlyap.best_rate(table("x' = -grad(x)", encoding))


def test_reference_values_come_from_the_right_column(table, tmp_path):
    found = references(table("m;Optimal objective value;Problem\n174;0,57;arch0.dat-s\n"))
    assert {name: truth.value for name, truth in found.items()} == {"arch0": 0.57}
    for text in ("arch0,174,335,0.57", "arch0,0,57", "arch0,0.5.7", "arch0,1\narch0,2"):
        with pytest.raises(ctlyap.LmiError, match="line"):
            references(table(text))
    (tmp_path / "arch0.dat-s").touch()
    with pytest.raises(ctlyap.LmiError, match="names none"):
        folder(tmp_path, table("other,1"))


def test_results_of_the_wrong_kind_are_refused(table):
    header, row, *_ = (SAMPLES / "bench-v1.jsonl").read_text().splitlines()
    with pytest.raises(ctlyap.LmiError, match="line 2: solved"):
        load_run(table(f"{header}\n{json.dumps(json.loads(row) | {'solved': 'false'})}\n"))


def test_a_sweep_resumes_from_a_spreadsheet_but_never_a_rounded_rate(tmp_path):
    path = tmp_path / "map.csv"

    def sweep():
        vary = {"alpha": [0.0123, 0.1, 0.3]}
        return ctlyap.sweep(DESCENT[0], vary, mu=1, L=10, out=path, jobs=1, engine="clarabel")

    first = sweep()
    rows = list(csv.reader(path.read_text().splitlines()))
    rows[1][rows[0].index("rate")] = "0.98"
    lines = [";".join(row[::-1]).replace(".", ",").replace("True", "TRUE") + ";" for row in rows]
    path.write_text("\r\n".join(lines), "utf-8-sig")
    again = sweep()
    assert again.resumed == 2
    assert again.rate[:2] == pytest.approx(first.rate[:2], rel=1e-6)
    path.write_text(noted := path.read_text().replace("sweep\n", "sweep,notes\n"))
    with pytest.raises(ctlyap.ModelError, match="notes"):
        sweep()
    assert path.read_text() == noted


@pytest.mark.parametrize("suffix", ["dat-s", "cbf", "json"])
def test_a_damaged_problem_is_read_or_refused(tmp_path, suffix):
    path, rng, refused = tmp_path / f"p.{suffix}", random.Random(0), 0
    ctlyap.write_problem(ctlyap.rate_problem("gradient-flow", 1, mu=1), path)
    text = path.read_text()
    for _ in range(int(os.environ.get("FUZZ", 150))):
        at = rng.randrange(len(text))
        new = rng.choice([*'019-.e\n []{},"#\0', "", "1e999", "9" * 30, "null", "[[]]", "nan"])
        path.write_text(text[:at] + new + text[at + rng.choice([0, 1, 3, 20]) :])
        try:
            ctlyap.read_problem(path)
        except ctlyap.LmiError:
            refused += 1
    assert refused > 30


def test_sizes_that_are_too_large_together_are_refused(table):
    path = table("VER\n3\nOBJSENSE\nMIN\nPSDVAR\n1\n7000\nPSDCON\n1\n7000\n")
    with pytest.raises(ctlyap.LmiError, match="above the limit"):
        ctlyap.read_problem(path.rename(path.with_suffix(".cbf")))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rate m.txt --certificate m.txt", "another file"),
        ("export m.txt --rate 1 --out ./m.txt", "another file"),
        ("sweep gradient-flow --points m.txt --out m.txt --overwrite", "another file"),
        ("sweep m.txt --vary mu=1:2:2 --out a.csv --plot a.csv", "another file"),
        ("sweep m.txt --vary mu=1:2:2 --out a.csv --plot no/a.png", "does not exist"),
        ("sweep m.txt --vary mu=1:2:2 --out a.png", "--plot"),
        ("paper --out m.txt", "not a folder"),
        ("rate m.txt --certificate .", "folder"),
        ("rate m.txt --certificate new/", "folder"),
    ],
)
def test_a_bad_output_is_refused_before_any_work(cli, arguments, message):
    Path("m.txt").write_text("x' = -grad(x)")
    done = cli(*arguments.split())
    assert (done.code, message in done.err) == (2, True)
    assert {p.name: p.read_text() for p in Path().iterdir()} == {"m.txt": "x' = -grad(x)"}


@posix
def test_a_file_keeps_its_permissions_and_links(tmp_path):
    path, link = tmp_path / "a", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    write_atomically(link, b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def shell(script, folder):
    define = f'ctlyap() {{ "{sys.executable}" -m ctlyap "$@"; }}; '
    command = ["bash", "-o", "pipefail", "-c", define + script]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@posix
def test_a_full_disk_leaves_the_old_file(tmp_path):
    (tmp_path / "p.json").write_text("old")
    done = shell("ulimit -f 1; ctlyap rate nesterov --mu 1 --L 9 --certificate p.json", tmp_path)
    assert (done.returncode, done.stderr) == (2, "error: p.json: File too large\n")
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {"p.json": "old"}


@posix
@pytest.mark.parametrize(("end", "code"), [("| true", 0), (">&-", 0), ("> /dev/full", 2)])
def test_an_output_that_takes_nothing(tmp_path, end, code):
    done = shell(f"ctlyap models --json {end}", tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (code, bool(code))


def test_the_kernel_compiles_without_a_cache(monkeypatch):
    from numba.core import caching

    from ctlyap_backends.native.compiler import compiled_driver

    def full(*_):
        raise OSError("no space")

    monkeypatch.setattr(caching.IndexDataCacheFile, "save", full)
    assert compiled_driver(lambda x: x + 1)(1) == 2
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert compiled_driver(lambda x: x + 2)(1) == 3


def test_threads_get_their_own_answers():
    def ask(n):
        model = rf"\ddot x + 2\sqrt{{{n}}}\dot x + \nabla f(x) = 0"
        return ctlyap.best_rate(model, mu=n).rate / n**0.5

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(2, 18))) == pytest.approx([4 / 3] * 16, rel=1e-6)
