"""Lyapunov functions and exactly proved rates for optimisation flows and first-order methods.

The public names are listed in `__init__.pyi` and load on first use, so importing the package loads
no solver, numba or sympy.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
