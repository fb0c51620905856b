import json
from types import SimpleNamespace

import pytest

from ctlyap.cli.main import run


@pytest.fixture(params=["clarabel", "native"])
def engine(request):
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
