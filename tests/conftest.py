import json
import os
from types import SimpleNamespace

import pytest

import ctlyap
from ctlyap.cli.main import run
from ctlyap.engines.registry import availability, entry_points

# The workers inherit this. With threads of their own they would fight over the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

_OTHER_ENTRIES = {"fast-gradient", "fista", "ogm", "ogm-g", "item", "silver-steps", "halpern"}
_OTHER_ENTRIES |= {"krasnoselskii-mann", "accelerated-proximal-point", "fast-extragradient"}


@pytest.fixture(params=[name for name in ctlyap.CATALOGUE if name not in _OTHER_ENTRIES])
def classic(request):
    """The name of a flow, or of a method with constant steps, that takes mu and L."""
    return request.param


@pytest.fixture(params=["clarabel", "native"])
def engine(request):
    return request.param


@pytest.fixture(params=list(entry_points()))
def any_engine(request):
    state, remedy = availability(request.param)
    if state in ("missing", "unlicensed"):
        pytest.skip(f"{request.param} is {state}: {remedy}")
    return request.param


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        code = run([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        data = json.loads(out) if "--json" in arguments else None
        return SimpleNamespace(code=code, out=out, err=err, json=data)

    return call
