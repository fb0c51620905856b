"""The command that judges a given Lyapunov function."""

from typing import Any

import click

import ctlyap
from ctlyap.cli import options


@options.model_command
@click.option("--lyapunov", required=True, metavar="V", help="V, with x* = 0 and f* = 0.")
@click.option("--rate", metavar="R", help="Ask for V' <= -R*V, or V[k+1] <= R^2*V[k].")
@click.option("--from", "start", default="0", metavar="T0", help="The first time, or step (0).")
@click.option("--until", metavar="T", help="A flow's last time (none).")
@options.engine
@options.certificate
@options.proof
@options.as_json
def verify(certificate: str | None, proof: str | None, as_json: bool, **keywords: Any) -> None:
    """Prove that a given V is nonnegative and decreases, or find a counterexample.

    A parameter without a value, and --mu mu, stand for every positive number. With
    --mu mu --L L the claim is for all 0 < mu < L, and --for gives any parameter a range.

    \b
    Examples:
      ctlyap verify gradient-descent --L 1 --lyapunov "k*f(x[k]) + |x[k]|^2/2"
      ctlyap verify gradient-descent --mu mu --L L --lyapunov "f(x[k])" --rate "1 - mu/L"
      ctlyap verify nesterov-flow --lyapunov "t^2*f(x) + 2*|x + t/2*x'|^2"
    """
    options.finish_proof(lambda: ctlyap.verify(**keywords), certificate, proof, as_json)
