"""How far a flow's weight stays above the power of t, or the exponential, of its rate."""

from decimal import ROUND_FLOOR

from flint import fmpq

from ctlyap.algebra.asymptotics import limit_at
from ctlyap.algebra.digits import to_digits
from ctlyap.algebra.numbers import ONE, ZERO, from_float
from ctlyap.errors import ModelError
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.rest_bound import spare_weight

_TIMES = [fmpq(4) ** n for n in range(-10, 11)]


def least_share(certificate: Certificate) -> fmpq:
    """A large a for which the weight is at least a·t^rate, or a·exp(rate·t), at every t > 0."""
    assert certificate.timing is not None
    weight = spare_weight(certificate, ZERO)
    ratio = weight / (weight - spare_weight(certificate, ONE))
    if isinstance(ratio, fmpq):
        return ratio
    values = (limit_at(ratio, time) for time in _TIMES)
    least = from_float(min((float(value) for value in values if value is not None), default=0))
    # The least value may be the limit at either end, which the samples lie just above.
    shares = (to_digits(least * from_float(part), 2, ROUND_FLOOR) for part in (1, 0.9, 0.5))
    for share in shares:
        if share > 0 and certificate.timing.interval.is_nonnegative(ratio - share):
            return share
    raise ModelError("the bound's weight was not shown to grow at the rate from t = 0 on")
