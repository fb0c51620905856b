"""Recompute the results and figures of the two papers, through the public functions."""

import json
import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ctlyap.errors import ModelError
from ctlyap.files import write_atomically
from ctlyap.paper import continuous
from ctlyap.paper.questions import QUESTIONS

Row = dict[str, Any]
FAILURES = ("failed", "undecided")


class _Item(NamedTuple):
    source: str
    about: str
    command: str
    compute: Callable[[], list[Row]]


def _discrete(out: Path) -> list[Row]:
    from ctlyap.paper.discrete import discrete_figures

    return [
        {
            "question": record["name"],
            "status": "drawn",
            "answer": f"{record['proved']} of {record['rates']} points have a proved rate",
            "file": record["files"][0],
            "result": record,
        }
        for record in discrete_figures(out)
    ]


def _items(out: Path) -> Iterator[_Item]:
    for q in QUESTIONS:
        yield _Item(q.source, q.about, q.command_line, partial(continuous.answer, q))
    yield _Item("Figure 1", "gradient flow", "", partial(continuous.figure_one, out))
    yield _Item("Figure 2", "damped oscillator", "", partial(continuous.figure_two, out))
    yield _Item("Discrete figures", "the 2018 paper", "", partial(_discrete, out))


def _rows(item: _Item) -> list[Row]:
    try:
        found = item.compute()
    except Exception as error:  # One item's failure must not cost the others.
        found = [{"status": "failed", "answer": f"{type(error).__name__}: {error}"}]
    head = {"source": item.source, "question": item.about, "command": item.command}
    return [head | row for row in found]


def _markdown(rows: list[Row]) -> str:
    def line(row: Row) -> str:
        shown = f"`{row['command']}`" if row["command"] else ""
        if "file" in row:
            shown = f"![]({row['file']})"
        cells = (row["source"], row["question"], shown, row["status"], f"`{row['answer']}`")
        escaped = (" ".join(cell.split()).replace("|", r"\|") for cell in cells)
        return f"| {' | '.join(escaped)} |"

    head = ["# Recomputed results", "", "| Result | Question | Command | Status | Answer |"]
    return "\n".join([*head, "|---" * 5 + "|", *map(line, rows), ""])


def reproduce(out: str | os.PathLike[str], only: Sequence[str] = ()) -> list[Row]:
    """Write results.md, results.json and the figures to the folder `out`, and return the rows.

    `only` names the results to compute, such as "Theorem 7" or "Figure 1"; by default, all.
    """
    folder, wanted = Path(out), {name.lower() for name in only}
    items = list(_items(folder))
    if strangers := wanted - {item.source.lower() for item in items}:
        known = ", ".join(dict.fromkeys(item.source for item in items))
        raise ModelError(f"there is no result {min(strangers)!r}: use {known}")
    folder.mkdir(parents=True, exist_ok=True)
    chosen = [item for item in items if not wanted or item.source.lower() in wanted]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        if chosen[-1] is items[-1]:  # The discrete figures take longer than all the rest together.
            chosen[-1] = chosen[-1]._replace(compute=pool.submit(chosen[-1].compute).result)
        rows = [row for item in chosen for row in _rows(item)]
    write_atomically(folder / "results.json", json.dumps(rows, indent=1).encode())
    write_atomically(folder / "results.md", _markdown(rows).encode())
    return rows
