"""A class's inequality in floats, for chosen pairs of calls or for all of them at once."""

from collections.abc import Sequence

import numpy as np

from ctlyap.analysis.horizon.paths import Path
from ctlyap.builders.conditions import Place
from ctlyap.builders.horizon.run import Rule, Run
from ctlyap.model.signals import Form, Vector, signal
from ctlyap.sdp.cone import Floats


class Pairs:
    """One rule, as a matrix on the four vectors (dx, dg − μ·dx, q.x, q.g), with dx = p.x − q.x.

    Between neighbours the first two are small. In (p.x, p.g, q.x, q.g) large terms would cancel.
    Arrays over the calls have the solution last.
    """

    def __init__(self, run: Run, rule: Rule) -> None:
        self.rule, self.sites = rule, [*run.sites(rule), None]
        self._calls = [run.calls[site] for site in self.sites if site is not None]
        self._index = {site: i for i, site in enumerate(self.sites)}
        mu = run.components[rule.function].mu
        dx, excess, x, g = map(signal, range(4))
        old: list[Vector] = [x + dx, g + excess + dx * mu, x, g]
        self._mu, self._matrix = float(mu), np.zeros((4, 4))
        self._weights = [float(rule.form.get((i,), 0)) for i in (0, 1)]
        form = Form()
        for key, c in rule.form.items():
            if len(key) == 2:
                form.add(old[key[0]] @ old[key[1]], c)
        for (i, j), c in form.items():
            self._matrix[i, j] += float(c) / 2
            self._matrix[j, i] += float(c) / 2

    def indices(self, places: Sequence[Place]) -> tuple[list[int], list[int]]:
        """Where these multipliers are in an array over all pairs."""
        return [self._index[p.first] for p in places], [self._index[p.second] for p in places]

    def _ends(self, signals: Floats) -> tuple[Floats, Floats]:
        """Each call's x and g."""
        origin = np.zeros((1, signals.shape[1]))
        x, g = signals[[c.x for c in self._calls]], signals[[c.g for c in self._calls]]
        return np.r_[x, origin], np.r_[g, origin]

    def products(self, signals: Floats, places: Sequence[Place]) -> tuple[Floats, Floats]:
        """The matrix, and for each place the four vectors."""
        (p, q), (x, g) = self.indices(places), self._ends(signals)
        dx = x[p] - x[q]
        return self._matrix, np.stack([dx, g[p] - g[q] - self._mu * dx, x[q], g[q]], axis=1)

    def _gram(self, signals: Floats) -> list[list[Floats]]:
        """The products of the four vectors, each as an array over (p, q)."""
        x, g = self._ends(signals)
        excess = g - self._mu * x
        # Each of the four is its row at p, if it has one, less its row at q.
        parts = [(x, x), (excess, excess), (0 * x, -x), (0 * x, -g)]

        def product(left: tuple[Floats, Floats], right: tuple[Floats, Floats]) -> Floats:
            own = np.vecdot(left[0], right[0])[:, None] + np.vecdot(left[1], right[1])
            return np.asarray(own - left[0] @ right[1].T - right[0] @ left[1].T)

        return [[product(left, right) for right in parts[: i + 1]] for i, left in enumerate(parts)]

    def sizes(self, signals: Floats) -> Floats:
        """For all pairs, the size of the inequality's terms."""
        lengths = np.sqrt(np.abs([row[-1] for row in self._gram(signals)]))
        sizes = np.einsum("ij,ipq,jpq->pq", np.abs(self._matrix), lengths, lengths)
        # Some pairs have only function values, as in f(x) ≥ f*.
        heights = np.prod([np.linalg.norm(ends, axis=1) for ends in self._ends(signals)], axis=0)
        values = np.add.outer(*(abs(weight) * heights for weight in self._weights))
        sizes = np.where(sizes > 1e-7 * values, sizes, values)
        return np.where(sizes > 0, sizes, 1.0)

    def slacks(self, path: Path) -> Floats:
        """For all pairs, the inequality's value; infinite for those of which it does not speak."""
        values = np.array([*(path.values.get(c.value, 0.0) for c in self._calls), 0.0])  # type: ignore[arg-type]  # An operator's value is None.
        slacks = np.add.outer(*(weight * values for weight in self._weights))
        for i, row in enumerate(self._gram(path.signals)):
            for j, products in enumerate(row):
                slacks += self._matrix[i, j] * (1 if i == j else 2) * products
        np.fill_diagonal(slacks, np.inf)
        if self.rule.reach == "single":
            slacks[:, :-1] = np.inf
        elif self.rule.reach == "unordered":
            slacks[np.tril_indices(len(slacks))] = np.inf
        return np.asarray(slacks)

    def rounding(self, path: Path) -> Floats:
        """For all pairs, a bound on the rounding error in `slacks`."""
        x, g = (np.linalg.norm(ends, axis=1) for ends in self._ends(path.signals))
        lengths = np.array([np.add.outer(v, v) for v in (x, g + self._mu * x, x, g)])
        terms = np.einsum("ij,ipq,jpq->pq", np.abs(self._matrix), lengths, lengths)
        return np.asarray(
            1e-14 * (terms + np.add.outer(x * g, x * g) * max(map(abs, self._weights)))
        )
