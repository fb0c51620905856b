"""SDPA sparse format: minimise c·x subject to Σ x_i F_i − F_0 ⪰ 0."""

import re
from collections.abc import Iterator

import numpy as np

from ctlyap.sdp.cone import Cone
from ctlyap.sdp.formats import entries
from ctlyap.sdp.formats.entries import Line
from ctlyap.sdp.problem import MAX_ROWS, LmiError, Problem

_PLAIN = str.maketrans("{}(),\x1a", "      ")
# SCIP-SDP's sections look like comments: a heading, then one line such as `*3` for each member.
_SECTION = re.compile(
    r"""
    ^[ \t]* \* [ \t]*
    (   (?<=\*) (INTEGER|RANK1) [* \t]* $               # The heading as it is defined,
    |   (?<=\*) (INTEGER|RANK1) .* \n \s* \*\d          # or with a remark, before a member,
    |   (?i:INTEGER|RANK1) [* \t]* \n \s* \* [ \t]* \d  # or loosely spelt, before a member.
    )
    """,
    re.MULTILINE | re.VERBOSE,
)


def _refuse_extensions(text: str) -> None:
    """To skip such a section as a comment would be to solve another problem, its relaxation."""
    if section := _SECTION.search(text):
        line = text.count("\n", 0, section.start()) + 1
        keyword = "INTEGER" if section[1].upper().startswith("INTEGER") else "RANK1"
        raise entries.not_convex(f"*{keyword}", line)


def _header(lines: Iterator[Line], wanted: int, name: str, last: int) -> list[tuple[str, int]]:
    """`wanted` words with their lines. Text may follow the numbers of a line."""
    words: list[tuple[str, int]] = []
    while len(words) < wanted:
        place, text = next(lines, (last, None))
        if text is None:
            raise LmiError(f"line {place}: the file ends before {name}; is it truncated?")
        found = re.split(r'[="*]', text, maxsplit=1)[0].split(maxsplit=wanted - len(words) + 1)
        rest = found[wanted - len(words) :]
        if rest and wanted > 1 and re.fullmatch(r"[-+.0-9eE]*[0-9]", rest[0]):
            raise LmiError(f"line {place}: expected {wanted} numbers for {name}")
        words += [(word, place) for word in found[: wanted - len(words)]]
    return words


def parse(text: str) -> Problem:
    """The problem in an SDPA file."""
    _refuse_extensions(text)
    last = text.rstrip().count("\n") + 1
    text = re.sub(r"[dD](?<=[0-9.].)(?=[-+0-9])", "e", text.translate(_PLAIN))
    lines = entries.numbered_lines(text, '"*#')
    variables = entries.count(*_header(lines, 1, "the number of variables", last)[0], least=1)
    blocks = entries.count(*_header(lines, 1, "the number of blocks", last)[0], least=1)
    words = _header(lines, blocks, "the block sizes", last)
    signed = np.array([entries.count(*word, least=-MAX_ROWS) for word in words])
    lengths = np.where(signed > 1, signed * (signed + 1) // 2, np.abs(signed))
    entries.require_size(sum(lengths.tolist()), words[-1][1])
    c = np.array(
        [entries.number(*word) for word in _header(lines, variables, "the objective", last)]
    )

    table = entries.table(lines, 5)
    matrix = table.indices(0, "matrix number", 0, variables + 1)
    block = table.indices(1, "block number", 1, blocks)
    i, j = (
        table.indices(k, name, 1, np.abs(signed)[block]) for k, name in ((2, "row"), (3, "column"))
    )
    flat = signed <= 1
    table.require(
        (i == j) | ~flat[block], "an entry off the diagonal is out of range in a diagonal block"
    )
    order = np.argsort(~flat, kind="stable")
    starts = np.empty(blocks, dtype=np.intp)
    starts[order] = np.cumsum(lengths[order]) - lengths[order]
    places, weights = entries.packed(i, j)
    rows = starts[block] + np.where(flat[block], i, places)
    table.require_distinct(matrix * MAX_ROWS + rows)
    # The format has no end mark. One last variable that is never used may be meant.
    if variables - (reached := matrix.max(initial=0)) > text.endswith("\n"):
        raise LmiError(
            f"line {last}: the entries end at matrix {reached} of {variables}; is the file "
            f"truncated? If not, add the entry `{variables} 1 1 1 0`"
        )
    cone = Cone(0, int(lengths[flat].sum()), tuple(signed[~flat].tolist()))
    return entries.assemble(
        c, cone, rows, matrix - 1, table.values * weights * np.where(matrix, 1, -1)
    )


def unparse(problem: Problem) -> str:
    """An SDPA file. Each equality becomes two inequalities, which presolve joins again."""
    if problem.offset or problem.maximise:
        raise LmiError(
            "SDPA cannot hold a maximum or a constant in the objective: use .cbf or .json"
        )
    cone, count = problem.cone, len(problem.c)
    found, flat = entries.entries_of(problem), cone.linear.stop
    # The scalar rows are one diagonal block, whose size is written with a minus sign.
    diagonal = [-(flat + cone.zero)] if flat else []
    sizes = [*diagonal, *cone.psd]
    scalar, mirrored = found.constraint < flat, found.constraint < cone.zero
    block = np.where(scalar, 1, found.constraint - flat + 1 + len(diagonal))
    i, j = (np.where(scalar, found.constraint, index) + 1 for index in (found.j, found.i))
    values = found.value * np.where(found.variable < 0, -1, 1)
    columns = (found.variable + 1, block, i, j, values)
    mirror = (found.variable + 1, block, i + flat, j + flat, -values)
    body = entries.rows_of(*columns) + entries.rows_of(*(column[mirrored] for column in mirror))
    if found.variable.max(initial=-1) < count - 1:
        body.append(f"{count} 1 1 1 0")
    head = [[count], [len(sizes)], sizes, problem.c.tolist()]
    return "\n".join([*(" ".join(map(repr, line)) for line in head), *body, ""])
