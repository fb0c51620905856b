"""Recognises the CBF files that QICS writes, whose constants have the other sign.

A constraint in CBF is Ax + b in a cone, but QICS writes and reads it as Ax − b. Its files do not
name their writer, so only their layout tells them from the files that follow the standard.
"""

import re

from ctlyap.sdp.formats.entries import numbered_lines

_LAYOUT = re.compile(
    r"""
    VER\n 4\n OBJSENSE\n MIN\n VAR\n .+\n
    (   F\ .+\n  CON\n .+\n  ((L\+|SVECPSD)\ .+\n)+  (L=\ .+\n)?  # Free variables, or
    |   ((L\+|SVECPSD)\ .+\n)+  CON\n .+\n  L=\ .+\n              # variables in cones.
    )
    OBJACOORD\n [^A-Z]+
    (OBJBCOORD\n [^A-Z]+)?
    ACOORD\n .+\n (\d+\ \d+\ -?\d+[.e].+\n)*+  # As Python prints a float: 1.0 or 1e-05, never 1.
    BCOORD\n [^A-Z]+
    (CHANGE\n|\Z)
    """,
    re.VERBOSE,
)


def has_qics_layout(text: str) -> bool:
    """Whether the file is laid out as QICS would write it, apart from comments and spacing."""
    fields = (line.partition("#")[0].split() for _, line in numbered_lines(text, "#"))
    return bool(_LAYOUT.match("".join(" ".join(words) + "\n" for words in fields)))
