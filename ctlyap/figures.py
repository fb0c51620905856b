"""Figures that share one look, and need no display and none of pyplot's global state."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctlyap.errors import ModelError
from ctlyap.files import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = ("png", "pdf", "svg")


def new_figure(panels: int = 1) -> tuple[Figure, list[Any]]:
    """A matplotlib figure, and its axes from left to right."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.2 * panels, 3.9), dpi=160, layout="constrained")
    axes = list(figure.subplots(1, panels, squeeze=False)[0])
    for each in axes:
        each.grid(alpha=0.25)
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def figure_format(path: str | os.PathLike[str]) -> str:
    """The format that a file's name asks for."""
    suffix = Path(path).suffix.lower()[1:]
    if suffix not in _FORMATS:
        raise ModelError(f"a picture's name must end in .{', .'.join(_FORMATS)}, unlike {path}")
    return suffix


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write the figure."""
    content = io.BytesIO()
    figure.savefig(content, format=figure_format(path))
    write_atomically(path, content.getvalue())


def literal(text: str) -> str:
    """A user's text, as matplotlib must be given it to draw it unchanged."""
    return text.replace("$", r"\$")
