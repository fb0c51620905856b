"""Commands on engines and plain SDPs."""

from __future__ import annotations

import click

import ctlyap
from ctlyap.cli import options
from ctlyap.cli.options import finish, table


@click.command()
@options.as_json
def engines(as_json: bool) -> None:
    """List the SDP engines.

    \b
    Example:
      ctlyap engines
    """
    found = ctlyap.list_engines()
    text = table((info.name, info.version or "-", info.state) for info in found)
    finish({"engines": [info._asdict() for info in found]}, text, as_json)
