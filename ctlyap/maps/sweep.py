"""Proved rates over a grid or a list of points."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Unpack

from ctlyap.analysis.options import Keywords, Options
from ctlyap.engines.pool import core_count, on_cores, on_executor
from ctlyap.errors import ModelError
from ctlyap.files import require_writable
from ctlyap.maps.cells import Cell, Run, counts_steps, failed, is_after_steps, solve_run
from ctlyap.maps.journal import Journal, columns, version_of
from ctlyap.maps.points import Points, Values, grid, listed, with_whole_steps
from ctlyap.maps.result import Sweep
from ctlyap.maps.varied import (
    fixed_constants,
    options_after_steps,
    options_for_loop,
    require_valid_somewhere,
    variable_names,
)
from ctlyap.model.setting import ModelLike

_LONGEST_RUN = 100
_ATTEMPTS = 3


def sweep(
    model: ModelLike,
    vary: Mapping[str, Values] | None = None,
    *,
    points: str | os.PathLike[str] | Mapping[str, Values] | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
    psd: bool = False,
    history: int | None = None,
    above_one: bool = False,
    attained: bool = False,
    tol: float = 1e-7,
    **keywords: Unpack[Keywords],
) -> Sweep:
    """Prove the best rate at every point of a grid, or of a list.

    `vary` gives each parameter, or `mu` or `L`, its values or "LO:HI:COUNT[:log]". `points` is a
    CSV file or a table instead. Results go to the CSV file `out` as they come, and the same call
    resumes from it, trying again the cells that are `undecided` or ran out of time; another
    sweep's file needs `overwrite`. The work runs on `jobs` cores (by default all) or on `executor`.
    `time_limit` is for one cell. The other arguments are those of `best_rate`. With `steps`, which
    may also be varied, each cell has the least constant after that many steps. With `attained`,
    each also has the rate of the slowest member that is found there.
    """
    if bool(vary) == (points is not None):
        raise ModelError("give either --vary or --points")
    if jobs is not None and not (isinstance(jobs, int) and 0 < jobs <= 1024):
        raise ModelError(f"jobs must be a whole number from 1 to 1024, but is {jobs}")
    if out is not None:
        require_writable(out, model, points)
    options = options_for_loop(model, keywords)
    options = replace(options, psd=bool(psd), history=history, above_one=above_one, tol=tol)
    known = fixed_constants(options)
    if points is None:
        where = grid(vary or {}, known)
    else:
        where = listed(points, variable_names(options), known)
    options = replace(options, used=known.used, attained=bool(attained))
    if "steps" in where.names and counts_steps(options):
        where = with_whole_steps(where, may_round=isinstance((vary or {}).get("steps"), str))
    after_steps = is_after_steps(options, where.names)
    if after_steps and attained:
        raise ModelError(
            "--attained has no meaning after N steps, where the bracket has both sides"
        )
    if after_steps:
        options = options_after_steps(options, keywords, where)
    reserved = columns(version_of(options, where.names))
    if taken := {name for name in where.names if name.lower() in reserved}:
        raise ModelError(f"{min(taken)} names a column of the results: rename that parameter")
    count = len(where.values)
    # From the middle, in strides of a prime, so that the first few are spread over the grid.
    spread = ((count // 2 + k * 7919) % count for k in range(min(count, 200)))
    options = require_valid_somewhere(
        options, where.names, (where.values[n].tolist() for n in spread)
    )
    journal = None if out is None else Journal(out, options, where)
    found_before = journal.read() if journal and not overwrite else {}
    cells = {number: cell for number, cell in found_before.items() if cell.status != "undecided"}
    if journal:
        journal.write(cells)
    progress(len(cells), count)
    done = {
        n for n, cell in cells.items() if not cell.was_cut_short and (cell.member or not attained)
    }
    missing = [n for n in range(count) if n not in done]
    for solved in _solved(options, where, missing, jobs or core_count(), executor):
        found = [(number, cell) for number, cell in solved if cell.improves_on(cells.get(number))]
        cells.update(found)
        if journal:
            journal.append(found)
        progress(len(cells), count)
    if journal and missing:
        journal.write(cells)
    return Sweep(options, where, [cells[number] for number in range(count)], count - len(missing))


def _solved(
    options: Options, points: Points, missing: list[int], jobs: int, executor: Executor | None
) -> Iterator[list[tuple[int, Cell]]]:
    """The cells as they come. A run that kills its process is tried again, cell by cell."""
    length = min(_LONGEST_RUN, 1 + len(missing) // (4 * jobs))
    parts = (missing[start : start + length] for start in range(0, len(missing), length))
    runs = deque(Run(part, points.values[part].tolist()) for part in parts)
    solve = partial(solve_run, options, points.names)
    if executor:
        outcomes = on_executor(solve, runs, executor)
    else:
        outcomes = on_cores(solve, runs, jobs, options.engine.load)
    for run, outcome in outcomes:
        if not isinstance(outcome, Exception):
            if rest := run.cells[len(outcome) :]:
                runs.appendleft(Run(rest, run.values[len(outcome) :]))
            yield list(zip(run.cells, outcome, strict=False))
        elif run.failures + 1 < _ATTEMPTS:
            pairs = zip(run.cells, run.values, strict=True)
            runs.extend(Run([cell], [values], run.failures + 1) for cell, values in pairs)
        else:
            yield [(cell, failed(outcome)) for cell in run.cells]
