"""The cache of compiled code, tried on a kernel of one line in a copy of the package."""

import importlib
import shutil
import sys

from ctlyap_backends.native import compiler

KERNEL = """
from copied.constants import OFFSET
from copied.helper import scaled
from copied.compiler import compiled_driver

@compiled_driver
def kernel(x):
    return scaled(x) + OFFSET
"""
HELPER = """
from copied.compiler import compiled

@compiled
def scaled(x):
    return {} * x
"""


def fresh_run():
    """The kernel's value at 1 after a new import, and whether its code came from the cache."""
    try:
        kernel = importlib.import_module("copied.kernel").kernel
        return kernel(1), bool(kernel.stats.cache_hits)
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "copied"]:
            del sys.modules[name]


def test_a_change_to_any_compiled_source_renews_the_cache(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    # Python's own cache would miss an edit within the same second.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    package = tmp_path / "copied"
    package.mkdir()
    shutil.copy(compiler.__file__, package)
    (package / "__init__.py").touch()
    (package / "kernel.py").write_text(KERNEL)
    (package / "helper.py").write_text(HELPER.format(2))
    (package / "constants.py").write_text("OFFSET = 10")
    assert fresh_run() == (12, False)
    assert fresh_run() == (12, True)
    (package / "helper.py").write_text(HELPER.format(3))
    assert fresh_run() == (13, False)
    (package / "constants.py").write_text("OFFSET = 20")
    assert fresh_run() == (23, False)
