"""Problems in files. The name says the format: .cbf, .json, or else SDPA; .gz may follow."""

import gzip
import os
import zlib
from pathlib import Path
from types import ModuleType

from ctlyap.files import write_atomically
from ctlyap.sdp.formats import cbf, labelled, sdpa
from ctlyap.sdp.problem import LmiError, Problem

MAX_BYTES = 100_000_000


def _format(path: str | os.PathLike[str]) -> tuple[ModuleType, bool]:
    name = os.fspath(path).lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    return {".cbf": cbf, ".json": labelled}.get(suffix, sdpa), name.endswith(".gz")


def read_problem(path: str | os.PathLike[str]) -> Problem:
    """The problem in a file."""
    module, zipped = _format(path)
    try:
        # Comments are often in an older encoding, and only numbers are read.
        with (gzip.open if zipped else open)(
            path, "rt", encoding="utf-8-sig", errors="replace"
        ) as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise LmiError(f"the file is longer than {MAX_BYTES} characters")
        if "\0" in text[:100]:
            raise LmiError(
                "the file is not UTF-8 text: save it as UTF-8, or name it .gz if it is zipped"
            )
        problem: Problem = module.parse(text)
        return problem.validated()
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise LmiError(f"{path} is truncated or not a gzip file: {error}") from None
    except LmiError as error:
        raise LmiError(f"{path}: {error}") from None


def write_problem(problem: Problem, path: str | os.PathLike[str]) -> None:
    """Write a problem. Only .json keeps its labels."""
    module, zipped = _format(path)
    content = module.unparse(problem.validated()).encode()
    write_atomically(path, gzip.compress(content, 6, mtime=0) if zipped else content)
