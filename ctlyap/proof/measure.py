"""A setting's measure as a certificate's data."""

from typing import Any

from flint import fmpq

from ctlyap.algebra.digits import number_text
from ctlyap.algebra.semidefinite import squares
from ctlyap.model.given import Given
from ctlyap.model.measures import NAMED, Sites, with_sites
from ctlyap.model.setting import Setting


def sites_of(setting: Setting) -> Sites:
    """The oracles whose values, or outputs, a named measure sums."""
    if setting.measure == "gradient":
        return with_sites(setting.system, setting.components, setting.measure)[1]
    return setting.sites


def quantity_data(setting: Setting, form: Given) -> dict[str, Any]:
    """The claim's `quantity`. The checker derives the matrix of a named measure itself."""
    data = {"start": form.start, "history": form.history}
    if setting.measure in NAMED:
        return data | {"signed": False, "text": None, "P": None, "weights": None}
    return data | {
        "signed": not _is_nonnegative(setting, form),
        "text": form.echo.partition(", where ")[0],  # The system has those definitions.
        "P": [list(map(number_text, row)) for row in form.P],
        "weights": list(map(number_text, form.weights)),
    }


def _is_nonnegative(setting: Setting, form: Given) -> bool:
    """Whether it is a sum of squares and of values that are ≥ 0, with constant weights."""
    if not all(isinstance(c, fmpq) for c in (*form.P.flat, *form.weights)):
        return False
    outputs = setting.system.outputs * (form.history + 1)
    for label, weight in zip(outputs, form.weights, strict=True):
        if weight < 0 or (
            weight and not (setting.sole or setting.components[label.function].convex)
        ):
            return False
    found = squares(form.P.tolist())
    return found is not None and all(weight >= 0 for weight, _ in found)
