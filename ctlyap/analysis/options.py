"""What the user asked: the keywords that every function on a model takes, and their one value.

A new option that changes the model goes into `ModelKeywords`, and so reaches `prepare` from every
function. One that changes what is sought is a field of `Options`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Unpack, cast

from ctlyap.algebra.numbers import Number
from ctlyap.algebra.ranges import Point
from ctlyap.analysis.limits import Answer, answered, require_time_limit
from ctlyap.engines.choice import engine_for_many_faces, engine_for_search
from ctlyap.engines.protocol import Engine, Option
from ctlyap.errors import ModelError
from ctlyap.language.equations import read_equations
from ctlyap.language.scalars import CONSTANTS
from ctlyap.model.catalogue import Model, find_model
from ctlyap.model.ranges import constants_at
from ctlyap.model.reading import ModelKeywords, Parameter, as_definition, definitions_of, is_list
from ctlyap.model.setting import ModelLike, Setting, prepare, require_known


class Keywords(ModelKeywords, total=False):
    """The model's keywords, and those of the engine that is to answer."""

    engine: str | Engine
    accuracy: float | None
    max_iterations: int | None
    time_limit: float | None
    """Seconds for the whole question, after which the answer is what has been proved so far."""
    threads: int | None
    options: Mapping[str, Option]


@dataclass(frozen=True)
class Options:
    """The arguments of `best_rate`, `bound`, `verify`, `sweep` or `tune`, which explain them."""

    model: Model
    keywords: ModelKeywords
    engine: Engine
    time_limit: float | None = None
    auto: Mapping[str, Option] | None = None
    """The engine's options, if the user has left its choice open."""

    # The form of V, or V itself.
    psd: bool = False
    history: int | None = None
    lyapunov: str | None = None

    # The rate that is sought, or the one that is claimed and its times.
    above_one: bool = False
    tol: float = 1e-7
    rate: Number | str | None = None
    start: Number | str = 0
    until: Number | str | None = None

    attained: bool = False
    """Whether a sweep also looks for the slowest member in each cell."""

    used: frozenset[str] = frozenset()
    """Constants and parameters that count as used outside the model, as in a sweep's range."""

    def __post_init__(self) -> None:
        if not (isinstance(self.tol, int | float) and 0 < self.tol < 1):
            raise ModelError(f"tol must lie between 0 and 1, but is {self.tol}")

    @property
    def discrete(self) -> bool:
        """Whether the model is a method, and not a flow."""
        return read_equations(self.model.equations).discrete

    @property
    def measure(self) -> str | None:
        """The one that the user, or the model, has asked for."""
        return self.keywords.get("measure") or self.model.measure

    @property
    def params(self) -> Mapping[str, Parameter]:
        """The parameters that the user has set."""
        return self.keywords.get("params") or {}

    @property
    def engine_in_time(self) -> Engine:
        """The engine for a V that depends on time, whose search takes hundreds of solves."""
        return self.engine if self.auto is None else engine_for_many_faces(self.auto)

    def changed(self, **keywords: Unpack[ModelKeywords]) -> Options:
        """The same options, but for these keywords."""
        return replace(self, keywords=self.keywords | keywords)

    def at_point(self, point: Point) -> Options:
        """The question in numbers, at one point of its ranges."""
        values = {symbol.name: value for symbol, value in point.items()}
        constants = constants_at(self.keywords, definitions_of(self.model, self.keywords), values)
        params = {**self.params, **{n: v for n, v in values.items() if n not in CONSTANTS}}
        numeric = self.changed(ranges=None, params=params, mu=constants["mu"], L=constants["L"])
        return replace(numeric, used=self.used.union(params))

    def prepare(
        self,
        lyapunov: str | None = None,
        latest: int | None = None,
        exact: bool = False,
        in_steps: bool = False,
        over_range: bool = False,
    ) -> Setting:
        """The prepared model. The arguments are those of `setting.prepare`."""
        return prepare(
            self.model,
            lyapunov=lyapunov,
            latest=latest,
            exact=exact,
            used=self.used,
            in_steps=in_steps,
            over_range=over_range,
            **self.keywords,
        )

    def answered[Found: Answer](
        self, work: Callable[..., Found], nothing: Callable[[], Found]
    ) -> Found:
        """What `work(options, offer)` finds within the time limit, or else `nothing`."""
        return answered(partial(work, self), nothing, self.engine, self.time_limit)


def read_options(model: ModelLike, keywords: Keywords, few_solves: bool = False) -> Options:
    """The options that the keywords give. `few_solves` guides the choice of an engine."""
    require_known(keywords, Keywords.__optional_keys__)
    rest: dict[str, Option] = dict(keywords)
    own = {key: rest.pop(key) for key in ModelKeywords.__optional_keys__ if key in rest}
    if own.get("params"):
        own["params"] = {
            n: as_definition(v, n) if is_list(v) else v for n, v in own["params"].items()
        }
    time_limit = rest.pop("time_limit", None)
    require_time_limit(time_limit)
    name = rest.pop("engine", "auto")
    engine = engine_for_search(name, few=few_solves, apart=time_limit is not None, **rest)
    auto = rest if name == "auto" else None
    return Options(find_model(model), cast(ModelKeywords, own), engine, time_limit, auto)
