"""The exact state-space form that every model is brought to."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from ctlyap.algebra import matrices
from ctlyap.algebra.calculus import shift
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.ring import Scalar
from ctlyap.language.relations import Atom, is_start


class Label(NamedTuple):
    """The name of a vector: a variable at a step offset or an order of derivative.

    With `function`, it names that component's output at the variable.
    """

    name: str
    offset: int
    function: str = ""
    operator: bool = False
    is_map: bool = False

    def text(self, discrete: bool, later: int = 0) -> str:
        """The label in the equation language, `later` steps on."""
        offset = self.offset + later
        if is_start(self.name):
            point = self.name
        elif discrete:
            point = f"{self.name}[k{offset:+}]" if offset else f"{self.name}[k]"
        else:
            point = self.name + "'" * offset
        if not self.function:
            return point
        if self.is_map:
            return f"{point} - {self.function}({point})"
        if self.operator:
            return f"{self.function}({point})"
        return f"grad({point})" if self.function == "f" else f"grad({self.function}, {point})"

    @property
    def point(self) -> Label:
        """The label without its component."""
        return Label(self.name, self.offset)


class Shifted(NamedTuple):
    """A state that stands for `variable` + Σ coefficient·output, which removes grad(x)'."""

    variable: Label
    outputs: Mapping[Label, Scalar]


def combination_text(terms: Iterable[tuple[Scalar, Label]], discrete: bool) -> str:
    """A linear combination of vectors, in the equation language."""
    parts = []
    for c, label in terms:
        vector = f"({label.text(discrete)})" if label.is_map else label.text(discrete)
        if c == 1:
            parts.append(vector)
        elif c:
            factor = str(c) if isinstance(c, fmpq) else f"({c})"
            parts.append(f"{factor}*{vector}")
    return " + ".join(parts).replace(" + -", " - ")


def fresh_names(stem: str, taken: frozenset[str]) -> Iterator[str]:
    """stem, stem1, stem2 and so on, without those that are taken."""
    return (name for i in count() if (name := f"{stem}{i or ''}") not in taken)


@dataclass(frozen=True, eq=False)
class System:
    """Linear dynamics closed through oracles, in coordinates where the solution is 0.

    With states z and oracle outputs g, each matrix acts on the column (z, g):

        z' or z[k+1] = dynamics·(z, g)
        g_j = the output of oracle j at points_j·(z, g)
        the variable that the rate is about = measured·(z, g)

    An output without a function is a search's free step.
    """

    discrete: bool
    dynamics: Matrix
    points: Matrix
    measured: Matrix
    states: tuple[Label, ...]
    outputs: tuple[Label, ...]
    """One label for each oracle: its function, and the name of its point."""
    measured_label: Label
    definitions: Mapping[str, str]
    """What the names that are not the user's own stand for."""
    directions: Matrix
    """Rows to which the gradient after a search is orthogonal."""
    searches: tuple[int, ...] = ()
    """For each direction, the free step that it belongs to."""
    noise: Matrix | None = None
    """The noise's coefficient in each entry of z'."""
    later: tuple[System, ...] = ()
    """The other steps of a cycle."""
    atoms: Mapping[Atom, Matrix] | None = None
    """The row of each variable, until the system is reduced."""
    transient: int = 0
    """The steps after which the states describe the method."""
    shifted: Mapping[Label, Shifted] = field(default_factory=dict)
    taken: frozenset[str] = frozenset()
    """The user's names, which a name that is made up must avoid."""
    changes_with_k: bool = False
    """Whether the entries may be formulas in k."""

    @cached_property
    def floats(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """`dynamics` and `points`, rounded."""
        return self.dynamics.astype(float), self.points.astype(float)

    @property
    def variables(self) -> list[Label]:
        """The states, with the user's variable in place of each that also holds an output."""
        return [self.shifted[z].variable if z in self.shifted else z for z in self.states]

    def changed(self, **fields: object) -> System:
        """The same as `dataclasses.replace`, which is slow enough to show in a sweep."""
        result = object.__new__(System)
        vars(result).update(vars(self), **fields)
        vars(result).pop("floats", None)
        return result

    def at_step(self, step: int, first: int = 0) -> System:
        """The matrices `step` steps into a run, which begins with a cycle, or at k + `first`."""
        if not self.changes_with_k:
            return (self, *self.later)[step % (1 + len(self.later))]
        later = partial(shift, steps=first + step)
        names = ("dynamics", "points", "measured", "directions")
        return self.changed(**{name: matrices.each(later, getattr(self, name)) for name in names})

    def unrolled(self, steps: int, first: int = 0) -> list[Matrix]:
        """Each step's (z, g), in the basis of the first state and all the outputs after it."""
        size, oracles = len(self.states), len(self.outputs)
        basis = matrices.identity(size + steps * oracles)
        found = [basis[: size + oracles]]
        for step in range(1, steps):
            state = self.at_step(step - 1, first).dynamics @ found[-1]
            found.append(np.concatenate([state, basis[size + step * oracles :][:oracles]]))
        return found

    def _target(self, search: int | None) -> Matrix:
        row: Matrix = self.measured[0] if search is None else self.points[search]
        return row

    def locate(self, function: str, search: int | None = None) -> tuple[int, int] | None:
        """An oracle of `function` that is called at the measured variable, or after a search.

        Also how many steps later: 0, 1 or −1. In a cycle it must be called there at every step.
        """
        own = [j for j, label in enumerate(self.outputs) if label.function == function]
        target = self._target(search)
        for j in own:
            pairs = [(self.points[j], target), *((p.points[j], p.measured[0]) for p in self.later)]
            if all(point.tolist() == wanted.tolist() for point, wanted in pairs):
                return j, 0
        if self.discrete and not self.later:
            run = self.unrolled(2)
            for delay, target_step, oracle_step in ((1, 0, 1), (-1, 1, 0)):
                for j in own:
                    point = self.at_step(oracle_step).points[j] @ run[oracle_step]
                    wanted = self.at_step(target_step)._target(search) @ run[target_step]
                    if point.tolist() == wanted.tolist():
                        return j, delay
        return None
