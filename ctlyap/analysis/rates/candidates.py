"""Lyapunov functions with constant coefficients, at one exact rate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from flint import fmpq

from ctlyap.algebra.numbers import ONE, as_printed
from ctlyap.algebra.ring import Scalar, rational
from ctlyap.analysis.limits import require_memory
from ctlyap.analysis.options import Options
from ctlyap.builders.build import build, default_history
from ctlyap.builders.conditions import FLOOR, Inequalities
from ctlyap.builders.family import to_family
from ctlyap.builders.shape import Goal
from ctlyap.errors import ModelError
from ctlyap.lmi.family import Family
from ctlyap.lmi.margin import Solve
from ctlyap.lmi.probe import Probe
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.verifier import verify

_COSTS = {"positivity": 1.0, "second_positivity": 1.0}
"""A small V beside the measure gives a good constant."""


def _without_units(family: Family, states: int) -> Family:
    """The family with outputs of size about 1, so that a face looks the same for every L.

    One unit serves all the outputs, which keeps the ratios among them short.
    """
    assert family.bases is not None and family.units is not None
    unit = as_printed(float(f"{family.units[1][-1]:.3g}"))
    # A basis has a column for each state, and then one for each output.
    bases = tuple(b * ([1] * states + [unit] * (b.shape[1] - states)) for b in family.bases)
    return replace(family, bases=bases, units=None)


@dataclass(frozen=True, eq=False)
class Candidates:
    """A prepared model with a form of V: the functions that a search chooses among."""

    setting: Setting
    history: int
    psd: bool
    goal: Goal = "contraction"
    like: Family | None = None
    """The family of a neighbouring point."""
    second_rate: Scalar | None = None
    """The s of a proof in two stages, as in builders/second_stage.py."""
    may_have_stages: bool = True
    """False if the proof is to be carried over to another flow, which only one stage can be."""

    @cached_property
    def inequalities(self) -> Inequalities:
        """Their conditions. A history or a size that cannot be had is refused here."""
        found = build(self.setting, self.history, self.psd, self.goal, self.second_rate)
        require_memory(found.template)
        return found

    @cached_property
    def family(self) -> Family:
        """Their LMI."""
        return to_family(self.setting, self.inequalities, self.like)

    def proof(self, rate: fmpq, point: Sequence[fmpq]) -> Certificate | None:
        """The certificate from a point of the family, if it verifies."""
        values = dict(zip(self.inequalities.template.unknowns, point, strict=True))
        found = Certificate(
            self.setting,
            rate,
            self.history,
            self.psd,
            values,
            self.goal,
            second_rate=self.second_rate,
        )
        return found if values[FLOOR] > 0 and verify(found).status == "proved" else None

    def on_face(self, rate: fmpq, solve: Solve, smallest: bool = True) -> Probe:
        """Decide a rate at which the LMI may have no interior. This is slower than a `Prober`.

        The point is the `smallest`, or else one in the middle of the face.
        """
        from ctlyap.analysis.rates.tight_modes import along_modes
        from ctlyap.lmi.asymptotic import member_of
        from ctlyap.lmi.faces import decide

        family = self.family
        if self.goal != "contraction":
            family = _without_units(family, len(self.setting.system.states))
        else:
            family = along_modes(family, self.setting, self.inequalities, rate)
        lmi = member_of(family, rate**family.power, _COSTS)
        face = decide(lmi, solve)

        def point() -> list[fmpq]:
            free = (face.point(solve) if smallest else face.inner_point()) or {}
            count = len(self.family.layout.variables)
            return [rational(lmi.value({k: ONE}, free)) for k in range(count)]

        found = point if face.verdict == "feasible" else None
        return Probe(float(rate), face.verdict, solves=face.solves, point=found)


def candidates_of(options: Options, like: Family | None = None) -> Candidates:
    """The functions to search among. `like` is the LMI of a neighbouring point."""
    setting = options.prepare()
    if setting.system.noise is not None:
        raise ModelError("a model with noise has a bias and a variance: use `ctlyap bound`")
    if options.above_one and not setting.system.discrete:
        raise ModelError("only a method has a contraction factor, which may be above 1")
    if (
        setting.system.later
        and setting.form
        and not any([*setting.form.P.flat, *setting.form.weights])
    ):
        raise ModelError(
            f"a bound holds once in each cycle, and there the measure {setting.form.text} is "
            "always 0: begin the cycle with another step"
        )
    history = default_history(setting) if options.history is None else options.history
    return Candidates(setting, history, options.psd, like=like)
