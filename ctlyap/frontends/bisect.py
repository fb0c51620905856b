"""The best value of a parameter for which an LMI is feasible."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from scipy import sparse

from ctlyap.engines.choice import engine_for_search
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session
from ctlyap.frontends.lmi import Compiled, Lmi
from ctlyap.lmi.bisection import search
from ctlyap.lmi.cone import triangle
from ctlyap.lmi.family import Block, Family, Layout
from ctlyap.lmi.margin import Verdict
from ctlyap.lmi.probe import Probe, Prober
from ctlyap.lmi.problem import LmiError


@dataclass(frozen=True)
class Bisection:
    """Where feasibility ends. `result["P"]` is a variable at `value`."""

    status: Verdict
    value: float | None
    """The best value at which a point passed the check."""
    bracket: tuple[float, float]
    converged: bool
    engine: str
    solves: int
    values: Mapping[str, Any] = field(repr=False)
    trace: tuple[Probe, ...] = field(repr=False)

    def __getitem__(self, name: str) -> Any:
        return self.values[name]


def bisect(
    family: Lmi | Callable[[float], Lmi],
    seek: Literal["largest", "smallest"] = "largest",
    *,
    low: float = -math.inf,
    high: float = math.inf,
    tol: float = 1e-7,
    atol: float = 1e-12,
    engine: str | Engine = "auto",
    **options: Any,
) -> Bisection:
    """The largest or smallest parameter from `low` to `high` at which the constraints can hold.

    `family` is an `Lmi` with a parameter, or a function from a value to an `Lmi`. In that range,
    the feasible values must lie on one side. The bracket closes to tol·|value| + atol.
    """
    if seek not in ("largest", "smallest") or not (low < high and 0 < tol < 1 and atol >= 0):
        raise LmiError("bisect needs seek='largest' or 'smallest', low < high and 0 < tol < 1")
    chosen, maximise = engine_for_search(engine, **options), seek == "largest"
    compiled = family.compiled() if isinstance(family, Lmi) else None
    if compiled is not None and len(compiled.powers) == 1:
        raise LmiError("no constraint holds a parameter")
    shared = None
    if compiled is not None and len(compiled.powers) == 2:
        shared = Prober(_family(compiled), Session(chosen), chosen.tolerance)
        low = max(low, 0.0) if max(compiled.powers) % 2 == 0 else low
    problems: dict[float, Lmi] = {}

    def probe(value: float) -> Probe:
        lmi = problems[value] = family if isinstance(family, Lmi) else family(value)
        if shared is not None:
            return shared(value)
        whole = compiled or lmi.compiled()
        fixed = sum(matrix * value**power for power, matrix in whole.powers.items())
        prober = Prober(
            _family(whole._replace(powers={0: fixed})), Session(chosen), chosen.tolerance
        )
        return replace(prober(1.0), value=value, root=math.nan)

    bound, least = (high, low) if maximise else (low, high)
    found = search(
        probe,
        lambda value: tol * abs(value) + atol,
        maximise=maximise,
        start=min(max(1.0, low), high),
        bound=bound,
        least=least,
    )
    best, values = found.best, {}
    if best is not None and best.point is not None:
        scale, *point = best.point()
        values = problems[best.value].values(np.array([float(entry / scale) for entry in point]))
    status: Verdict = "feasible" if best else "unknown"
    if not best and all(p.verdict == "infeasible" for p in found.trace[-1:]):
        status = "infeasible"
    near, far = sorted((best.value if best else least, found.beyond))
    facts = (found.converged, chosen.name, found.solves, values, found.trace)
    return Bisection(status, best.value if best else None, (near, far), *facts)


def _family(compiled: Compiled) -> Family:
    """The constraints made homogeneous: a first, positive variable carries the constant terms."""
    powers, cone, labels = compiled
    places, coefficients = [np.array([[0], [cone.zero], [0]])], [np.ones(1)]
    for power, matrix in powers.items():
        found = sparse.coo_array(matrix)
        rows = found.row + (found.row >= cone.zero)
        places.append(np.array([np.full(found.nnz, min(power, 1)), rows, found.col]))
        coefficients.append(found.data)
    layout = Layout(
        ("1", *labels.variables),
        labels.rows[: cone.zero],
        ("1", *labels.rows[cone.zero :]),
        tuple(
            Block(name, *triangle(n)[:2]) for name, n in zip(labels.blocks, cone.psd, strict=True)
        ),
        np.concatenate(places, axis=1),
        np.concatenate(coefficients),
    )
    return Family(layout, power=max(powers) or 1)
