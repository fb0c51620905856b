"""The second function of a proof in two stages, as a certificate's data."""

from typing import Any

from ctlyap.algebra.digits import number_text
from ctlyap.builders.second_stage import of_second
from ctlyap.model.system import fresh_names
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.estimate import Lyapunov, function_of, spelled


def second_function(certificate: Certificate) -> Lyapunov:
    """W."""
    template, values = certificate.inequalities.template, certificate.values
    own = {u: values[of_second(u)] for u in template.unknowns if u.in_function}
    return function_of(template, own, certificate.setting.system.definitions)


def second_stage_data(certificate: Certificate) -> dict[str, Any]:
    """The key `second_stage`. Its multipliers are listed with those of V."""
    assert certificate.second_rate is not None
    W = second_function(certificate)
    return {
        "function": next(fresh_names("W", certificate.setting.echo.names)),
        "W": spelled(W.terms()),
        "decay": number_text(certificate.second_rate),
        "weights": {name: str(weight) for name, weight in W.weights.items()},
        "P": [list(map(str, row)) for row in W.P],
    }
