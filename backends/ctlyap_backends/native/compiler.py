"""Compiles the kernel's functions with numba, and keeps the result on disk."""

import contextlib
import hashlib
from collections.abc import Callable
from importlib import resources
from typing import cast

import numba
from numba.core.caching import FunctionCache

# Sums may be reordered, but NaN keeps its meaning.
_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}


def _digest_of_sources() -> str:
    """A hash of this package's modules, which hold all code and constants that are compiled."""
    files = sorted(resources.files(__package__).iterdir(), key=lambda file: file.name)
    sources = [file.read_bytes() for file in files if file.name.endswith(".py")]
    return hashlib.sha256(b"\0".join(sources)).hexdigest()


_SOURCES = _digest_of_sources()


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's cache on disk, with two changes."""

    def _index_key(self, sig: object, codegen: object) -> object:
        """numba watches only a function's own file, yet compiles in what it uses from others."""
        return super()._index_key(sig, codegen), _SOURCES

    def save_overload(self, sig: object, data: object) -> None:
        """A full disk only costs the next process a compilation."""
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


def _compile[Function: Callable[..., object]](function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(**options, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable, so nothing is kept.
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def compiled_driver[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a function that Python calls."""
    return _compile(function, nogil=True)


def compiled[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a helper that allocates nothing, and so needs no reference counting."""
    return _compile(function, _nrt=False, no_cfunc_wrapper=True)
