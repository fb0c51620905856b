"""The command for flows with noise."""

from typing import Any

import click

import ctlyap
from ctlyap.cli import options


@options.model_command
@click.option("--lyapunov", metavar="V", help="Use this function, instead of searching.")
@options.over
@options.psd
@options.engine
@options.certificate
@options.proof
@options.as_json
def bound(certificate: str | None, proof: str | None, as_json: bool, **keywords: Any) -> None:
    """Bound a flow with noise by a bias plus a variance.

    An exponent without a value gets its best one.

    \b
    Example:
      ctlyap bound "x' = -h*grad(x) + h*noise" --set "h=(t+1)^(-alpha)" --L 1
    """
    options.finish_proof(lambda: ctlyap.bound(**keywords), certificate, proof, as_json)
