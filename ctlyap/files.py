"""Reading a table, and writing a file so that a failure leaves the old one whole."""

from __future__ import annotations

import csv
import os
import uuid
from pathlib import Path


class FileError(ValueError):
    """A file that cannot be read as a table: the message names the cause."""


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace the file at `path` in one step. A device or a pipe is written to directly."""
    if os.path.exists(path) and not os.path.isfile(path):
        Path(path).write_bytes(content)
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        scratch.write_bytes(content)
        scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if scratch.exists():
            scratch.unlink()


def read_rows(path: str | os.PathLike[str]) -> tuple[list[tuple[int, list[str]]], str]:
    """The rows of a CSV file that are not blank, each with its line; and the separator."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines(keepends=True)
        header = next(filter(str.strip, lines), "")
        separator = max(",;\t", key=header.count)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except UnicodeDecodeError:
        raise FileError(f"{path} is not UTF-8 text: save it as CSV in UTF-8") from None
    except csv.Error as error:
        raise FileError(f"{path} is not a CSV file: {error}") from None
    return [(line, row) for line, row in rows if any(row)], separator
