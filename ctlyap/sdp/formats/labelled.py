"""Our own format: versioned JSON that keeps the name of each variable and constraint."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from ctlyap.sdp.cone import Cone
from ctlyap.sdp.formats import entries
from ctlyap.sdp.problem import MAX_ROWS, Labels, LmiError, Problem

FORMAT, VERSION = "ctlyap-problem", 1


def unparse(problem: Problem) -> str:
    """The problem as JSON, with one entry a line."""
    cone, labels = problem.cone, problem.labels
    head = {
        "format": FORMAT,
        "version": VERSION,
        "maximise": problem.maximise,
        "offset": problem.offset,
        "c": problem.c.tolist(),
        "cone": {"zero": cone.zero, "nonnegative": cone.nonnegative, "psd": cone.psd},
        "labels": labels and labels._asdict(),
    }
    lines = [f' "{key}": {json.dumps(value)},' for key, value in head.items()]
    rows = ",\n".join(
        f"  [{row.replace(' ', ', ')}]" for row in entries.rows_of(*entries.entries_of(problem))
    )
    return "\n".join(["{", *lines, ' "entries": [', rows, " ]", "}", ""])


def parse(text: str) -> Problem:
    """The problem in a file that `unparse` wrote."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise LmiError(f"not valid JSON, or truncated: {error}") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise LmiError("this is not a ctlyap problem")
    if data.get("version") != VERSION:
        raise LmiError(
            f"problem version {data.get('version')!r:.20} is not {VERSION}: is it a newer ctlyap's?"
        )
    try:
        return _problem(data)
    except LmiError as error:
        raise LmiError(str(error).replace("line", "entry", 1)) from None
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise LmiError(f"a field is missing or of the wrong kind: {error}") from None


def _problem(data: dict[str, Any]) -> Problem:
    shape, c = data["cone"], np.array(data["c"], dtype=float)
    counts = [shape["zero"], shape["nonnegative"], *shape["psd"]]
    counts = [int(n) if isinstance(n, float) and n.is_integer() else n for n in counts]
    if not all(type(n) is int and n >= 0 for n in counts) or type(data["maximise"]) is not bool:
        raise LmiError("the cone's sizes must be whole numbers, and maximise true or false")
    cone = Cone(counts[0], counts[1], tuple(counts[2:]))
    if cone.rows > MAX_ROWS:
        raise LmiError(f"the cone has {cone.rows} entries, above the limit of {MAX_ROWS}")
    labels = None
    if data["labels"] is not None:
        labels = Labels(*(tuple(map(str, data["labels"][key])) for key in Labels._fields))
        if list(map(len, labels)) != [len(c), cone.linear.stop, len(cone.psd)]:
            raise LmiError("the labels do not match the variables and the cone")
    rows = np.array(data["entries"], dtype=float).reshape(len(data["entries"]), 5)
    table = entries.Table(range(1, len(rows) + 1), rows)
    table.require(np.isfinite(table.values), "the value is not a finite number")
    sizes = cone.orders
    variable = table.indices(0, "variable", -1, len(c) + 1)
    constraint = table.indices(1, "constraint", 0, len(sizes))
    places, weights = entries.packed(
        *(table.indices(k, "index", 0, sizes[constraint]) for k in (2, 3))
    )
    places += np.cumsum(np.r_[0, sizes * (sizes + 1) // 2])[constraint]
    table.require_distinct(variable * MAX_ROWS + places)
    problem = entries.assemble(c, cone, places, variable - 1, table.values * weights)
    return replace(problem, offset=float(data["offset"]), maximise=data["maximise"], labels=labels)
