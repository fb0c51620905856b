"""Column generation: nonnegative variables stay at 0 until a ray shows that they would help."""

import numpy as np

from ctlyap.lmi.margin import Margin, Solve, maximise_margin
from ctlyap.sdp.cone import Cone, Floats, Indices, shared_cone
from ctlyap.sdp.problem import padded


class ColumnGeneration:
    """Margin problems of one scaled LMI, without the `columns` that have not been needed yet.

    Each is a variable whose sign is asked by one of `rows`, which holds no other variable.
    """

    def __init__(self, columns: Indices, rows: Indices) -> None:
        self._columns, self._rows = columns, rows

    def margin(self, A: Floats, cone: Cone, solve: Solve) -> tuple[Margin, int]:
        """The verdict about the whole of A, and the number of solves."""
        solves = 0
        while True:
            rows = np.delete(np.arange(len(A)), self._rows)
            columns = np.delete(np.arange(A.shape[1]), self._columns)
            smaller = shared_cone(0, cone.nonnegative - len(self._rows), cone.psd)
            found = maximise_margin(A[np.ix_(rows, columns)], smaller, solve)
            found = found._replace(
                x=padded(found.x, columns, A.shape[1]),
                slack=padded(found.slack, rows, len(A)),
                dual=padded(found.dual, rows, len(A)),
            )
            solves += 1
            if found.verdict == "feasible" or not len(self._columns):
                return found, solves
            if found.dual is None:
                wanted = np.arange(len(self._columns))
            else:
                wanted = self._violated(A, found.dual, found.noise)[: 3 * max(cone.psd)]
            if not len(wanted):
                return found, solves
            self._columns = np.delete(self._columns, wanted)
            self._rows = np.delete(self._rows, wanted)

    def _violated(self, A: Floats, ray: Floats, noise: float) -> Indices:
        """The absent variables to whose rows the ray cannot be extended, the worst first."""
        absent = A[:, self._columns]
        prices = ray @ absent / (np.linalg.norm(absent, axis=0) * np.linalg.norm(ray))
        order = np.argsort(-prices)
        violated: Indices = order[~(prices[order] < -noise)]
        return violated
