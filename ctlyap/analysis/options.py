"""The keywords that every function on a model shares."""

from collections.abc import Mapping
from typing import Any, cast

from ctlyap.analysis.limits import require_time_limit
from ctlyap.engines.choice import engine_for_search
from ctlyap.engines.protocol import Engine
from ctlyap.errors import ModelError
from ctlyap.model.setting import Question


class Asked(Question, total=False):
    """A question, with the engine that is to answer it and that engine's options."""

    engine: str | Engine
    accuracy: float | None
    max_iterations: int | None
    time_limit: float | None
    """Seconds for the whole question, after which the answer is what has been proved so far."""
    threads: int | None
    options: Mapping[str, Any]


def split(asked: Asked, few: bool = False) -> tuple[Question, Engine]:
    """The question, and the engine, for `few` solves or for many."""
    if strangers := asked.keys() - Asked.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(strangers)!r}")
    rest: dict[str, Any] = dict(asked)
    question = {key: rest.pop(key) for key in Question.__optional_keys__ if key in rest}
    require_time_limit(seconds := rest.pop("time_limit", None))
    engine = engine_for_search(rest.pop("engine", "auto"), few, seconds is not None, **rest)
    return cast(Question, question), engine


def require_tolerance(tol: float) -> None:
    """Refuse a width that means nothing."""
    if not (isinstance(tol, int | float) and 0 < tol < 1):
        raise ModelError(f"tol must lie between 0 and 1, but is {tol}")
