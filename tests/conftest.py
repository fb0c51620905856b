import json
from types import SimpleNamespace

import pytest

from ctlyap.cli.main import run
from ctlyap.engines.registry import availability, entry_points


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
