"""Every example of the manual prints what the manual shows, and those of `--help` run.

A command's output stands below its `$` line. A Python block's output is the `text` block after it.
A line `...` stands for any number of lines, and `...` within a line for any text. Leave out in that
way whatever varies: timings, versions, solve counts, and digits that a search happened to find.

`REWRITE_DOCS=1 pytest tests/test_docs.py` updates the outputs that are stale, and keeps each `...`.
"""

import io
import os
import re
import shlex
import subprocess
import sys
from contextlib import redirect_stdout
from difflib import SequenceMatcher
from importlib.util import find_spec
from pathlib import Path

import pytest

import ctlyap
from ctlyap.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = app.list_commands(None)
GAP = "..."

BLOCK = re.compile(
    r"^```(?P<language>python|console)\n(?P<body>.*?)^```$(?:\n\n```text\n(?P<output>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)
COMMAND = re.compile(r"^\$ (?P<line>.*)\n(?P<output>(?:(?!\$ ).*\n)*)", re.MULTILINE)


def run_line(cli, line):
    """What a command prints, without its progress. It may end in `# exit 1` or `# exit 2`."""
    command, _, comment = line.partition("# exit ")
    expected = int(comment or 0)
    program, *arguments = shlex.split(command)
    if program == "python":
        script, *arguments = arguments
        call = [sys.executable, ROOT / script, *arguments]
        done = subprocess.run(call, capture_output=True, encoding="utf-8", check=False)
        code, out, err = done.returncode, done.stdout, done.stderr
    else:
        assert program == "ctlyap"
        answer = cli(*arguments)
        code, out, err = answer.code, answer.out, answer.err
    assert code == expected, (line, out, err)
    return err if code == 2 else out


def run_examples(text, cli):
    """For each example on a page: its source, the span of its shown output, and what it prints."""
    names = {"__name__": "example"}
    for block in BLOCK.finditer(text):
        source = block["body"]
        if block["language"] == "console":
            for command in COMMAND.finditer(text, *block.span("body")):
                yield command["line"], command.span("output"), run_line(cli, command["line"])
        elif "import cvxpy" not in source or find_spec("cvxpy"):
            with redirect_stdout(io.StringIO()) as printed:
                exec(source, names)
            if block["output"] is None:
                assert not printed.getvalue(), f"no text block shows the output of:\n{source}"
            else:
                yield source, block.span("output"), printed.getvalue()


def pattern(line):
    """A regular expression for the printed lines that one shown line stands for."""
    if line == GAP:
        return r"(?:.*\n)*?"
    return ".*".join(map(re.escape, line.split(GAP))) + r"\n"


def shows(shown, printed):
    """Whether `shown` is `printed` with parts left out, and something left in."""
    if not shown.replace(GAP, "").strip():
        return False
    return re.fullmatch("".join(map(pattern, shown.splitlines())), printed) is not None


def likeness(shown_line, printed_line):
    """From 0, up to 1 if the one stands for the other."""
    if shows(shown_line, printed_line + "\n"):
        return 1
    return SequenceMatcher(None, shown_line, printed_line, autojunk=False).ratio()


def updated_line(shown_line, printed_line):
    """The printed line, with gaps where the shown one has them."""
    if shows(shown_line, printed_line + "\n"):
        return shown_line
    old = re.findall(r"\.\.\.|[A-Za-z]+|.", shown_line)
    new = re.findall(r"[A-Za-z]+|.", printed_line)
    result = []
    for _, i, i_end, j, j_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if GAP in old[i:i_end]:
            kept = old[i:i_end].index(GAP)
            result += [*new[j:j_end][:kept], GAP]
        else:
            result += new[j:j_end]
    return "".join(result)


def updated(shown, printed):
    """The printed text, with gaps where the shown one has them."""
    result, rest = [], printed.splitlines()
    for line in shown.splitlines():
        after_gap = result[-1:] == [GAP]
        if line == GAP:
            if not after_gap:
                result.append(GAP)
            continue
        scores = [likeness(line, other) for other in rest]
        if max(scores, default=0) < 0.4:
            continue  # Nothing like it is printed any more.
        nearest = scores.index(max(scores))
        if not after_gap:
            result += rest[:nearest]
        result.append(updated_line(line, rest[nearest]))
        rest = rest[nearest + 1 :]
    if result[-1:] != [GAP]:
        result += rest
    return "".join(line + "\n" for line in result)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples(page, cli):
    text = page.read_text(encoding="utf-8")
    stale = []
    # From the end of the page, so that a change moves no span that is still to come.
    for source, (start, end), printed in reversed(list(run_examples(text, cli))):
        shown = text[start:end]
        # That page gives each result as a theorem, and tests/paper holds the answers to them.
        if page.name == "paper.md" and not shown:
            continue
        if os.environ.get("REWRITE_DOCS") and not shows(shown, printed):
            shown = updated(shown, printed)
            text = text[:start] + shown + text[end:]
            page.write_text(text, encoding="utf-8")
        if not shows(shown, printed):
            stale.append(f"{source}\n--- shown\n{shown}--- printed\n{printed}")
    if stale:
        pytest.fail("\n".join(reversed(stale)), pytrace=False)


REPORT = "proved: rate 0.123456\n  V       f(x)\n  search  in [1, 2] (native, solves: 7)\n"


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (REPORT, True),
        ("proved: rate 0.123...\n...\n", True),
        ("...\n  V       f(x)\n...\n  search  in [1, 2] (...)\n", True),
        ("proved: rate 0.124...\n...\n", False),
        ("proved: rate 0.123\n...\n", False),
        ("proved: rate 0.123456\n", False),
        ("proved: ...\n", False),
        ("...\n  V       f(x)\n...\nproved: ...\n...\n", False),
        ("...\n", False),
        ("", False),
    ],
)
def test_only_a_gap_leaves_something_out(shown, expected):
    assert shows(shown, REPORT) == expected


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("", REPORT),
        ("proved: rate 0.129...\n...\n", "proved: rate 0.123...\n...\n"),
        ("...\n  search  in [1, 3] (...)\n", "...\n  search  in [1, 2] (...)\n"),
        ("proved: rate ...\n  search  ...\n", "proved: rate ...\n  V       f(x)\n  search  ...\n"),
        ("...\n  V       2*f(x)\nThe end.\n...\n", "...\n  V       f(x)\n...\n"),
    ],
)
def test_an_update_keeps_the_gaps(shown, expected):
    assert updated(shown, REPORT) == expected


@pytest.mark.parametrize("command", COMMANDS)
def test_the_example_in_the_help(command, cli):
    question = ("nesterov", "--mu", 1, "--L", 10)
    cli("rate", *question, "--certificate", "proof.json")
    cli("export", *question, "--rate", 0.76, "--out", "nesterov.dat-s")
    example = cli(command, "--help").out.partition("Example")[2].partition("Options:")[0]
    lines = re.findall(rf"ctlyap {command}.*", example.replace("\\\n", ""))
    assert lines
    for line in lines:
        # Recomputing both papers has its own test.
        selection = " --only 'Theorem 4'" if command == "paper" else ""
        run_line(cli, line + selection)


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in ctlyap.__all__ if not re.search(rf"`{name}[`(]", page)] == []
