"""Lyapunov functions and exactly proved rates for optimisation flows and first-order methods.

The public names are listed in `__init__.pyi` and load on first use, so importing the package loads
no solver, numba or sympy.
"""

from functools import cache
from typing import Any

__version__ = "0.1.0"


@cache
def _loader() -> Any:
    """Even the loader waits, so that `ctlyap.checker` imports with nothing else installed."""
    import lazy_loader

    return lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    find, _, names = _loader()
    return names if name == "__all__" else find(name)


def __dir__() -> list[str]:
    return list(_loader()[2])
