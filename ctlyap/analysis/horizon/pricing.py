"""Our own check of an engine's worst case against every inequality, and the multipliers to add."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ctlyap.analysis.horizon.pairs import Pairs
from ctlyap.analysis.horizon.paths import Path
from ctlyap.analysis.horizon.scaled import Scaled
from ctlyap.builders.conditions import Place
from ctlyap.builders.horizon.run import ORTHOGONALITY, Run
from ctlyap.sdp.cone import Floats

_NOISE = 1e-10
"""A violation, as a share of the inequality's terms, that no further solve would remove."""


class Prices(NamedTuple):
    """What a worst case breaks."""

    loss: float
    """A cautious estimate of what its measure owes to broken inequalities."""
    wanted: list[Place]
    """Absent multipliers whose inequalities it breaks, the worst first, or nearly does."""


def priced(
    run: Run, pairs: Mapping[tuple[str, str], Pairs], path: Path, scaled: Scaled, x: Floats
) -> Prices:
    """Check the path that goes with the solution x.

    To first order, mending an inequality costs the measure its violation times its multiplier.
    That is charged twice. Each call is charged for its most broken absent inequality, as if that
    had the largest multiplier.
    """
    weights = np.abs(x[1:])
    largest = max(1.0, float(np.abs(x).max()))
    loss, absent = 0.0, {}
    for key, own in pairs.items():
        slacks = own.slacks(path) / scaled.sizes[key]
        columns = scaled.columns[key]
        present = own.indices(scaled.places[columns])
        loss += float(np.maximum(-slacks[present], 0) @ weights[columns])
        slacks[present] = np.inf
        loss += largest * float(np.maximum(-slacks, 0).max(axis=1).sum())
        absent[key] = slacks
    for place, weight, unit in zip(scaled.places, weights, scaled.units[1:], strict=True):
        if place.rule == ORTHOGONALITY:
            loss += abs(path.of(run.inequality(place))) * unit / scaled.unit * max(weight, 1.0)
    return Prices(2 * float(loss) * scaled.unit, _tightest(pairs, absent))


def _tightest(
    pairs: Mapping[tuple[str, str], Pairs], absent: Mapping[tuple[str, str], Floats]
) -> list[Place]:
    """Where many worst cases are equally bad, the next would break the nearly broken ones."""
    broken = sum(int(np.sum(slacks < -_NOISE)) for slacks in absent.values())
    count = 2 * broken + 30 if broken else 0
    found = []
    for key, slacks in absent.items():
        sites = pairs[key].sites
        for index in np.argsort(slacks, axis=None)[:count].tolist():
            p, q = divmod(index, len(sites))
            if np.isfinite(slacks[p, q]):
                found.append((slacks[p, q], Place(key[1], sites[p], sites[q])))
    return [place for _, place in sorted(found, key=lambda pair: pair[0])[:count]]
