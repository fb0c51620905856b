"""The shared options, under an engine's own names."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ctlyap.engines.protocol import Engine, EngineError


def settings(engine: Engine, ours: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """`ours` without those left at None, then the engine's own options, which must be `known`."""
    for name in engine.options:
        if name not in known and name not in ours:
            raise EngineError(f"{engine.name} has no option {name!r}")
    return {name: value for name, value in ours.items() if value is not None} | {**engine.options}
