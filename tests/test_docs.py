"""Every example of the manual, and of `--help`, runs."""

import re
import shlex
from pathlib import Path

import pytest

import ctlyap
from ctlyap.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = app.list_commands(None)


def run_line(cli, line):
    """A line that ends in `# exit 1` is expected to."""
    command, _, code = line.partition("# exit ")
    answer = cli(*shlex.split(command)[1:])
    assert answer.code == int(code or 0), (line, answer.out, answer.err)
    return answer.out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples(page, cli):
    names = {"__name__": "example"}
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    for kind, block in blocks:
        if kind == "python":
            if "import cvxpy" in block:
                pytest.importorskip("cvxpy")
            exec(block, names)
        elif kind == "console":
            for line, shown in re.findall(r"^\$ (.*)\n([^$]*)", block, re.M):
                printed = run_line(cli, line)
                assert not shown or printed.split("\n")[:5] == shown.split("\n")[:5]


@pytest.mark.parametrize("command", COMMANDS)
def test_the_example_in_the_help(command, cli):
    question = ("nesterov", "--mu", 1, "--L", 10)
    cli("rate", *question, "--certificate", "proof.json")
    cli("export", *question, "--rate", 0.76, "--out", "nesterov.dat-s")
    example = cli(command, "--help").out.partition("Example")[2].partition("Options:")[0]
    lines = re.findall(rf"ctlyap {command}.*", example.replace("\\\n", ""))
    assert lines
    # Recomputing both papers has its own test.
    for line in lines:
        run_line(cli, line + " --only 'Theorem 4'" * (command == "paper"))


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in ctlyap.__all__ if not re.search(rf"`{name}[`(]", page)] == []
