"""The shortest proof of a rate that the search has settled. No step changes that rate."""

from ctlyap.analysis.rates.fewest import with_fewest_terms, with_least_history
from ctlyap.analysis.rates.rounding import rounded, with_largest_floor
from ctlyap.engines.registry import get_engine
from ctlyap.engines.session import Session
from ctlyap.proof.certificate import Certificate


def shortened(proof: Certificate) -> Certificate:
    """The least history, then the fewest terms and inequalities, and then the shortest numbers."""
    if proof.timing is not None or proof.setting.ranges:
        return proof
    if proof.goal != "contraction":  # Its search has found the smallest solution.
        return rounded(proof)
    solve = Session(get_engine("native").without_waiting())
    proof = with_fewest_terms(with_least_history(proof, solve), solve)
    return with_largest_floor(rounded(proof), solve)
