"""One of PEPit's examples, as a question for each of the two programs."""

import importlib
import warnings
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import ctlyap

type How = Literal["after N steps", "as a rate", "for all k", "for all t"]

# PEPit's folders.
COMPOSITE = "composite_convex_minimization."
FIXED_POINT = "fixed_point_problems."
FLOWS = "continuous_time_models."
LOW_DIMENSIONAL = "low_dimensional_worst_cases_scenarios."
MONOTONE = "monotone_inclusions_variational_inequalities."
NONCONVEX = "nonconvex_optimization."
POTENTIALS = "potential_functions."
UNCONSTRAINED = "unconstrained_convex_minimization."

ACCURACY = 1e-4
"""PEPit's, relative to a value. Where that is 0, a hundredth of this counts as 0."""


class Question(NamedTuple):
    """An example that ctlyap can state."""

    example: str
    """Its module in `PEPit.examples`."""
    arguments: Mapping[str, Any]
    """Those of the module's function."""
    model: str
    keywords: Mapping[str, Any]
    """Those of `verify` if they have a `lyapunov`, and else of `best_rate`."""
    how: How = "after N steps"
    is_contraction: bool = False
    """Whether PEPit compares two runs, of which ctlyap takes one to rest at a solution.

    For one step that loses nothing, since shifting a member's points or outputs keeps its class.
    """

    def ours(self) -> float | None:
        """The number that PEPit's example computes, as ctlyap proves it; None if it does not."""
        if "lyapunov" not in self.keywords:
            return ctlyap.best_rate(self.model, **self.keywords).constant
        found = ctlyap.verify(self.model, **self.keywords)
        if found.certificate is None:
            return None
        if self.how != "as a rate":
            return 0.0  # The most by which V can rise.
        rate = float(found.certificate.decay)
        # V[k+1]/V[k] for a method, and V'/V for a flow.
        return rate**2 if found.certificate.setting.system.discrete else -rate

    def theirs(self) -> float:
        """PEPit's value, by Clarabel."""
        with warnings.catch_warnings(action="ignore"):
            module = importlib.import_module(f"PEPit.examples.{self.example}")
            (function,) = (value for name, value in vars(module).items() if name.startswith("wc_"))
            return float(function(**self.arguments, solver="CLARABEL", verbose=-1)[0])


def agree(ours: float | None, theirs: float) -> bool:
    """Whether the two values are the same, to PEPit's accuracy."""
    return ours is not None and abs(ours - theirs) <= ACCURACY * (abs(ours) or 0.01)
