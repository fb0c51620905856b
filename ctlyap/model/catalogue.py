"""Named models. Each is data: equations, default parameters and a source."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ctlyap.model.errors import ModelError
from ctlyap.model.syntax import MAX_LENGTH


@dataclass(frozen=True)
class Model:
    """Equations, with default values for their parameters (expressions in `mu` and `L`)."""

    equations: str
    defaults: Mapping[str, str] = field(default_factory=dict)
    source: str = ""

    def __and__(self, other: Model) -> Model:
        """The model with the equations of both."""
        return Model(f"{self.equations}\n{other.equations}", {**self.defaults, **other.defaults})


_MOMENTUM = (
    "y[k] = x[k] + gamma*(x[k] - x[k-1]); x[k+1] = x[k] + beta*(x[k] - x[k-1]) - alpha*grad(y[k])"
)
_RATIO = "(1 - sqrt(mu/L))/(1 + sqrt(mu/L))"

CATALOGUE: Mapping[str, Model] = {
    "gradient-flow": Model("x' = -grad(x)", {}, "Cauchy (1847)"),
    "damped-oscillator": Model("x'' + b*x' + grad(x) = 0", {"b": "2*sqrt(mu)"}, "Polyak (1964)"),
    "nesterov-flow": Model("x'' + r/t*x' + grad(x) = 0", {"r": "3"}, "Su, Boyd and Candès (2016)"),
    "gradient-descent": Model(
        "x[k+1] = x[k] - alpha*grad(x[k])", {"alpha": "1/L"}, "Cauchy (1847)"
    ),
    "heavy-ball": Model(
        "x[k+1] = x[k] + beta*(x[k] - x[k-1]) - alpha*grad(x[k])",
        {"alpha": "4/(L*(1 + sqrt(mu/L))^2)", "beta": f"({_RATIO})^2"},
        "Polyak (1964)",
    ),
    "nesterov": Model(
        _MOMENTUM, {"alpha": "1/L", "beta": _RATIO, "gamma": "beta"}, "Nesterov (2004)"
    ),
    "triple-momentum": Model(
        _MOMENTUM,
        {
            "alpha": "(2 - sqrt(mu/L))/L",
            "beta": "(1 - sqrt(mu/L))^2/(1 + sqrt(mu/L))",
            "gamma": "beta/(2 - sqrt(mu/L))",
        },
        "Van Scoy, Freeman and Lynch (2018)",
    ),
}


def find_model(model: Model | str | os.PathLike[str]) -> Model:
    """The model behind a catalogue name, equations or the path of a file of equations."""
    if isinstance(model, Model):
        return model
    if isinstance(model, str):
        if model.strip() in CATALOGUE:
            return CATALOGUE[model.strip()]
        if not os.path.exists(model):
            if "=" in model or re.search(r"['′″\[(]|^\s*$", model):
                return Model(model)
            close = difflib.get_close_matches(model.lower(), CATALOGUE, n=1)
            hint = f"did you mean {close[0]}?" if close else "`ctlyap models` lists the names"
            raise ModelError(f"{model!r} is not a model name, a file or an equation: {hint}")
    elif not isinstance(model, os.PathLike):
        raise ModelError(f"a model is a name, equations or a path, not {type(model).__name__}")
    try:
        with Path(model).open(encoding="utf-8-sig") as file:
            return Model(file.read(MAX_LENGTH + 1))
    except UnicodeDecodeError:
        raise ModelError(f"{model} is not UTF-8 text: save it as UTF-8") from None
    except OSError as error:
        raise ModelError(f"cannot read {model}: {error.strerror}") from None
