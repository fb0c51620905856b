"""SDPA, an interior-point method in C++, in double or multiple precision."""

from importlib import metadata, util

import numpy as np

from ctlyap.engines.protocol import Engine, State
from ctlyap.sdp.problem import Claim, Problem, Status
from ctlyap_backends.settings import (
    FINITE,
    FRACTION,
    OUTPUT_FILE,
    POSITIVE,
    Rule,
    bad_option,
    number,
    own_options,
    require_order,
    settings,
    whole,
)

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
_BETA = number("at least 0 and below 1", lambda value: 0 <= value < 1)
_RULES = {
    "maxIteration": whole(1),
    "epsilonStar": POSITIVE,
    "epsilonDash": POSITIVE,
    "lambdaStar": POSITIVE,
    "omegaStar": number("a finite number above 1", lambda value: 1 < value < np.inf),
    "lowerBound": FINITE,
    "upperBound": FINITE,
    "betaStar": _BETA,
    "betaBar": _BETA,
    "gammaStar": FRACTION,
    "numThreads": whole(1, 2**12),
    "mpfPrecision": whole(1),
    "print": Rule(
        "no, display or a file that can be written",
        lambda value: value in ("no", "display") or OUTPUT_FILE.accepts(value),
        str,
    ),
}


def _has_multiple_precision() -> bool:
    from sdpap.sdpacall import sdpacall

    return bool(sdpacall.get_backend_info()["gmp"])


class Sdpa(Engine):
    """It takes whole matrices. It may call exit, and has no clock, so it needs its own process."""

    name = "sdpa"
    modules = ("sdpap", "ctlyap_backends.packing")
    finest = 1e-9

    def check_options(self) -> None:
        options = {"betaStar": 0.1, "betaBar": 0.2, **_WIDE, **own_options(self, _RULES)}
        require_order(self, options, "betaStar", "betaBar")
        require_order(self, options, "lowerBound", "upperBound")
        if "mpfPrecision" in options and not _has_multiple_precision():
            raise bad_option(self, "mpfPrecision", "has an effect only in sdpa-multiprecision")

    def solve(self, problem: Problem) -> Claim:
        import sdpap
        from scipy import sparse
        from sdpap.param import param
        from sdpap.sdpacall import sdpacall

        from ctlyap_backends.packing import unpacked

        data, cone = unpacked(problem), problem.cone
        ours = {"print": "no", "maxIteration": self.max_iterations, "numThreads": self.threads or 1}
        gaps = {"epsilonStar": self.tolerance, "epsilonDash": self.tolerance}
        options = settings(self, {**ours, **gaps, **_WIDE}, _RULES)
        # It has no equalities, so each is two inequalities.
        A = sparse.csc_matrix(sparse.vstack([data.E, -data.E, data.G]).T)
        constants = np.concatenate([data.e, -data.e, data.h])
        vectors = (sparse.csc_matrix(vector[:, None]) for vector in (problem.c * _GAIN, constants))
        sizes = sdpap.SymCone(l=2 * cone.zero + cone.nonnegative, s=cone.psd)
        options = param(options, _has_multiple_precision())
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
