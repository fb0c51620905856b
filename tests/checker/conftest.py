import copy
import json
from pathlib import Path

import pytest

from ctlyap import checker
from ctlyap.checker import statement

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture
def forged():
    """A certificate's data with some paths changed, and its sentence and checksum made to fit."""

    def forge(original, edits):
        data = copy.deepcopy(original)
        for path, value in edits.items():
            *outer, last = (int(key) if key.isdecimal() else key for key in path.split("."))
            inner = data
            for key in outer:
                inner = inner[key]
            assert inner[last] != value
            inner[last] = value
        return data | {"bound": statement.bound(data), "checksum": checker.checksum(data)}

    return forge


@pytest.fixture
def edited_v4(forged):
    """The same for a sample of version 4, by its name."""

    def edited(name, edits):
        return forged(json.loads((SAMPLES / f"certificate-v4-{name}.json").read_text()), edits)

    return edited
