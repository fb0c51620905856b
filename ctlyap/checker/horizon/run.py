"""The run of a method from rest, with the solution moved to 0.

It has *stages*: the start, whose state is the vectors that may lie anywhere, and then each step.
A stage's rows act on (state, outputs), as in `system`. A row may be null, and then stands for an
arbitrary vector. Sites number the oracles of all stages in order.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from ..algebra import Refuted, Sum, matrix, rational, require, total, whole
from ..classes import OF_MAPS, Component
from ..ratios import Coefficient, Ratio
from ..system import Site
from . import statement
from .vectors import Vectors

_MOST_STAGES = 1000


class Run:
    """The vectors and the calls of all stages."""

    def __init__(self, data: Any, components: Mapping[str, Component]) -> None:
        self._data, self._system, self._components = data, data["system"], components
        self.vectors = Vectors()
        self.starts = [self.vectors.free() for _ in self._system["start"]["vectors"]]
        self._sites: list[Site] = []
        self._entries: list[list[Sum]] = []
        self._named: dict[str, Sum] = {}
        self._repeats = [(site, earlier) for site, earlier in self._system["repeats"]]
        whole(len(self._system["steps"]), _MOST_STAGES)
        self._check_rest()
        start = self._system["start"]
        state = self._stage(self.starts, start, [function for function, _ in start["calls"]])
        self._name_start(state)
        functions = [label[2] for label in self._system["outputs"]]
        for k, rows in enumerate(self._system["steps"], self._system["first"]):
            state = self._stage(state, rows, functions)
            self._name_step(rows, k, state)

    def site(self, number: int) -> Site:
        """A call, by its number."""
        return self._sites[whole(number, len(self._sites) - 1)]

    def entry(self, stage: int, column: int) -> Sum:
        """An entry of one stage's (state, outputs)."""
        entries = self._entries[whole(stage, len(self._entries) - 1)]
        return entries[whole(column, len(entries) - 1)]

    def free(self, number: int) -> int:
        """The vector that the certificate numbers so: the starts, and then each site's output."""
        (key,) = [*self.starts, *(site.g for site in self._sites)][whole(number, 10**6)]
        return int(key)

    def measured(self, index: int) -> Sum:
        """The measured variable with this index."""
        name, offset, _ = self._system["measured"]
        step = whole(index - offset - self._system["first"], len(self._system["steps"]) - 1)
        require(self._system["steps"][step]["measured"], f"{name}[{index}] is not given")
        return self._named[f"{name}[{index}]"]

    def orthogonality(self, site: int, direction: int) -> Sum:
        """<g, d>, which is 0 if g is the gradient after a search along d."""
        searches, steps = self._system["searches"], self._system["steps"]
        step, number = divmod(whole(direction, len(steps) * len(searches) - 1), len(searches))
        oracles, before = len(self._system["outputs"]), len(self._system["start"]["calls"])
        after = self.site(before + step * oracles + whole(searches[number], oracles - 1))
        call, row = self.site(site), steps[step]["directions"][number]
        is_after = not after.component and call.component and self.vectors.is_zero(after.x - call.x)
        require(is_after and len(self._components) == 1, "orthogonality holds only after a search")
        return call.g @ self._vector(row, self._entries[1 + step])

    def _vector(self, row: list[str] | None, entries: Sequence[Sum | None]) -> Sum:
        if row is None:
            return self.vectors.free()
        terms = []
        for c, entry in zip(map(_number, row), entries, strict=True):
            if c and entry is None:
                raise Refuted("a repeated call depends on its own output")
            if c and entry is not None:
                terms.append(entry * c)
        return self.vectors.defined(total(terms))

    def _stage(self, state: list[Sum], rows: Any, functions: list[str]) -> list[Sum]:
        """Make a stage's calls, and return the next state.

        A repeat is a call at the point of another. It has that call's value, and its output too if
        the class allows only one. So each is found from outputs that are known before it.
        """
        first, size = len(self._sites), len(state)
        repeats = [(m - first, n) for m, n in self._repeats if first <= m < first + len(functions)]
        entries: list[Sum | None] = [*state, *(self.vectors.free() for _ in functions)]
        shared = [j for j, _ in repeats if _has_one_output(self._components[functions[j]])]
        for j in shared:
            entries[size + j] = None
        values = [Sum({f"value {first + j}": Fraction(1)}) for j in range(len(functions))]

        def site(j: int) -> Site:
            row = rows["points"][j]
            implicit = row is not None and bool(_number(row[size + j]))
            output = entries[size + j] or Sum()
            return Site(functions[j], self._vector(row, entries), output, values[j], implicit)

        for j, number in repeats:
            is_here = number >= first
            other = (
                site(whole(number - first, len(functions) - 1)) if is_here else self.site(number)
            )
            is_same = other.component == functions[j] and self.vectors.is_zero(site(j).x - other.x)
            require(is_same and other.g, "a repeated call is not at the point of the earlier one")
            values[j] = other.f
            if j in shared:
                entries[size + j] = other.g
        self._sites += map(site, range(len(functions)))
        self._entries.append([entry or Sum() for entry in entries])
        require(len(rows["dynamics"]) == len(self._system["states"]), "a matrix lacks a row")
        return [self._vector(row, entries) for row in rows["dynamics"]]

    def _name(self, name: str, vector: Sum) -> None:
        known = self._named.setdefault(name, vector)
        require(self.vectors.is_zero(known - vector), f"{name} names two different vectors")

    def _name_start(self, state: list[Sum]) -> None:
        for name, vector in zip(self._system["start"]["vectors"], self.starts, strict=True):
            self._name(name, vector)
        self._name_states(self._system["start"], self._system["first"], state)

    def _name_states(self, rows: Any, k: int, state: list[Sum]) -> None:
        for label, row, vector in zip(self._system["states"], rows["dynamics"], state, strict=True):
            if row is not None and not label[2]:
                self._name(statement.point_name(label, k), vector)

    def _name_step(self, rows: Any, k: int, state: list[Sum]) -> None:
        """The sentence speaks of vectors by their names, so each name must have one meaning."""
        labels = self._system["outputs"]
        sites = self._sites[len(self._sites) - len(labels) :]
        for label, row, site in zip(labels, rows["points"], sites, strict=True):
            if row is not None and site.component:
                self._name(statement.point_name(label, k), site.x)
        if rows["measured"] is not None:
            vector = self._vector(rows["measured"], self._entries[-1])
            self._name(statement.point_name(self._system["measured"], k), vector)
        self._name_states(rows, k + 1, state)

    def _check_rest(self) -> None:
        """Moving the solution to 0 is right only if each stage can rest at any solution.

        Column 0 of `rest` is the state for x* = 1. Column c is the state for x* = 0, when
        component c has the output 1 there and component 0 has −1.
        """
        system, start = self._system, self._system["start"]
        names = list(dict.fromkeys(label[2] for label in system["outputs"] if label[2]))
        require(sorted(names) == sorted(self._components), "a class belongs to no oracle")
        rest = matrix(system["rest"], len(names), rational)
        require(len(rest) == len(system["states"]) > 0, "the rest point lacks a state")
        for column, state in enumerate(zip(*rest, strict=True)):
            slopes = {name: (name == names[column]) - (name == names[0]) for name in ["", *names]}
            solution = 1 if column == 0 else 0
            both = [*state, *(slopes[label[2]] for label in system["outputs"])]
            for rows in system["steps"]:
                points = [*rows["points"], rows["measured"]]
                _require_products(rows["dynamics"], both, state)
                _require_products(points, both, [solution] * len(points))
                _require_products(rows["directions"], both, [0] * len(system["searches"]))
            both = [state[i] for i in statement.start_states(self._data)]
            both += [slopes[function] for function, _ in start["calls"]]
            _require_products(start["dynamics"], both, state)
        self._check_start()

    def _check_start(self) -> None:
        """At rest a variable moves with one start alone, and an earlier output is that at x[0]."""
        start = self._system["start"]
        count, width = len(start["vectors"]), len(start["vectors"]) + len(start["calls"])
        for label, row in zip(self._system["states"], start["dynamics"], strict=True):
            used = [i for i, c in enumerate(row) if rational(c)]
            if not label[2]:
                require(len(used) <= 1 and max(used, default=0) < count, "the start is not at rest")
                continue
            (call,) = (whole(i - count, width) for i in used)
            point = list(map(rational, start["points"][call]))
            is_first = point == [i == 0 for i in range(width)] and rational(row[count + call]) == 1
            is_first &= statement.solutions(self._data)[0] == "x*"
            require(is_first and start["calls"][call][0] == label[2], "the start is not at rest")


def _number(entry: str | Ratio) -> Coefficient:
    """An entry of a step's row. A proof in k may pass an irrational one, already worked out."""
    return entry if isinstance(entry, Ratio) else rational(entry)


def _require_products(rows: Any, vector: Sequence[Any], wanted: Sequence[Any]) -> None:
    for row, product in zip(rows, wanted, strict=True):
        if row is not None:
            found = sum(_number(c) * entry for c, entry in zip(row, vector, strict=True) if entry)
            require(found == product, "the system does not rest at the solution")


def _has_one_output(component: Component) -> bool:
    """Whether a Lipschitz constant leaves it one output at each point."""
    if not component.operator:
        return component.L is not None
    words = component.words
    bounds = words.keys() & {"lipschitz", *OF_MAPS}
    return bool(bounds or words.get("cocoercive"))
