"""SDPA, an interior-point method in C++, in double or multiple precision."""

from __future__ import annotations

from importlib import metadata, util

import numpy as np

from ctlyap.engines.protocol import Engine, State
from ctlyap.lmi.problem import Claim, Problem, Status
from ctlyap_backends.settings import settings

# Our LMI is the dual side of these names.
_STATUSES: dict[str, Status] = {
    "pdOPT": "optimal",
    "pUNBD": "infeasible",
    "pFEAS_dINF": "infeasible",
    "dUNBD": "unbounded",
    "pINF_dFEAS": "unbounded",
}
# It stops at an absolute gap of 1e-6 whatever it is asked for, so its objective is magnified.
_GAIN = 1024.0
_WIDE = {"lambdaStar": 1e4, "lowerBound": -1e9, "upperBound": 1e9}
_REALS = ("lambdaStar", "omegaStar", "lowerBound", "upperBound", "betaStar", "betaBar", "gammaStar")


class Sdpa(Engine):
    """It takes whole matrices. It may call exit, and has no clock, so it needs its own process."""

    name = "sdpa"
    modules = ("sdpap", "ctlyap_backends.packing")
    finest = 1e-9

    def solve(self, problem: Problem) -> Claim:
        import sdpap
        from scipy import sparse
        from sdpap.param import param
        from sdpap.sdpacall import sdpacall

        from ctlyap_backends.packing import unpacked

        data, cone = unpacked(problem), problem.cone
        ours = {"print": "no", "maxIteration": self.max_iterations, "numThreads": self.threads or 1}
        gaps = {"epsilonStar": self.tolerance, "epsilonDash": self.tolerance}
        options = settings(self, {**ours, **gaps, **_WIDE}, (*_REALS, "mpfPrecision"))
        options |= {name: float(options[name]) for name in _REALS if name in options}
        # It has no equalities, so each is two inequalities.
        A = sparse.csc_matrix(sparse.vstack([data.E, -data.E, data.G]).T)
        constants = np.concatenate([data.e, -data.e, data.h])
        vectors = (sparse.csc_matrix(vector[:, None]) for vector in (problem.c * _GAIN, constants))
        sizes = sdpap.SymCone(l=2 * cone.zero + cone.nonnegative, s=cone.psd)
        options = param(options, sdpacall.get_backend_info()["gmp"])
        dual, point, _, info = sdpacall.solve_sdpa(A, *vectors, sizes, options)
        above, below, rest = np.split(dual.toarray().ravel() / _GAIN, [cone.zero, 2 * cone.zero])
        x, z, phase = -point.toarray().ravel(), data.dual(above - below, rest), info["phasevalue"]
        return Claim(_STATUSES.get(phase, "unknown"), x, z, info["iteration"], phase)

    @classmethod
    def availability(cls) -> tuple[State, str]:
        return ("usable", "") if util.find_spec("sdpap") else ("missing", "pip install sdpa-python")

    @classmethod
    def version(cls) -> str | None:
        """Two distributions provide the module."""
        return metadata.version(metadata.packages_distributions()["sdpap"][0])
