"""An LMI problem with named variables and constraints."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from ctlyap.engines.protocol import Engine, Option
from ctlyap.engines.solution import Solution
from ctlyap.engines.solver import solve
from ctlyap.frontends.affine import Affine, Constraint, Operand, Term, affine
from ctlyap.sdp.cone import Cone, Floats, Indices, square, triangle, unpack
from ctlyap.sdp.problem import Labels, LmiError, Problem, Sparse

if TYPE_CHECKING:
    from ctlyap.lmi.interior import Inequalities


@dataclass(frozen=True, eq=False)
class LmiSolution(Solution):
    """A solution in which `solution["P"]` is a variable and `solution.duals["decay"]` a dual."""

    values: Mapping[str, Floats] = field(default_factory=dict, repr=False)
    duals: Mapping[str, Floats] = field(default_factory=dict, repr=False)

    def __getitem__(self, name: str) -> Floats:
        return self.values[name]


@dataclass(frozen=True, eq=False)
class _Variable:
    name: str
    start: int
    places: Indices
    """For each entry, its number among the variable's own scalars."""


class Compiled(NamedTuple):
    """The constraints: for each power of the parameter (b A), without the packing weights."""

    powers: dict[int, Term]
    cone: Cone
    labels: Labels
    strict: np.ndarray
    """Whether each row belongs to a strict inequality."""

    def inequalities(self, at: float) -> Inequalities:
        """The constraints at a value of the parameter."""
        from ctlyap.lmi.interior import Inequalities

        data = _at(self.powers, at)
        return Inequalities(data.value.toarray(), data.size.toarray(), self.cone, self.strict)


def _at(powers: Mapping[int, Term], at: float) -> Term:
    terms = [term * float(np.float64(at) ** power) for power, term in powers.items()]
    return sum(terms[1:], terms[0])


def _joined(parts: list[tuple[Sparse, int, int]], shape: tuple[int, int]) -> Sparse:
    """One sparse matrix from parts, each with the row and column of its corner."""
    triples = [np.zeros((3, 0))]
    for matrix, top, left in parts:
        part = matrix.tocoo()
        triples.append(np.array([part.data, top + part.row, left + part.col]))
    values, rows, columns = np.concatenate(triples, axis=1)
    return sparse.csr_array((values, (rows.astype(int), columns.astype(int))), shape=shape)


def _entries(constraint: Constraint) -> Indices:
    """The entries of a constraint's matrix that become rows: all, or a block's lower triangle."""
    height, width = constraint.expression.shape
    if constraint.kind != "psd":
        return np.arange(height * width)
    rows, columns, _ = triangle(height)
    return rows * width + columns


def _shaped(part: Floats, constraint: Constraint) -> Floats:
    """A constraint's rows of z as a matrix, a vector or a number, like the constraint."""
    height, width = constraint.expression.shape
    if constraint.kind == "psd":
        return unpack(part)
    if width > 1:
        return part.reshape(height, width)
    return part if height > 1 else part[0]


class Lmi:
    """Variables, named constraints and at most one parameter."""

    def __init__(self) -> None:
        self._variables: dict[str, _Variable] = {}
        self._constraints: dict[str, Constraint] = {}
        self._strict: set[str] = set()
        self._scalars: list[str] = []
        self._parameter: str | None = None

    def scalar(self, name: str) -> Affine:
        """A new number."""
        return self._variable(name, np.array(0))

    def vector(self, name: str, size: int) -> Affine:
        """A new column."""
        return self._variable(name, np.arange(size))

    def matrix(self, name: str, rows: int, columns: int) -> Affine:
        """A new matrix."""
        return self._variable(name, np.arange(rows * columns).reshape(rows, columns))

    def symmetric(self, name: str, size: int) -> Affine:
        """A new symmetric matrix."""
        return self._variable(name, square(size)[0])

    def parameter(self, name: str) -> Affine:
        """The number to bisect on. Unlike a variable, it may multiply variables."""
        if self._parameter is not None:
            raise LmiError(f"there is a parameter already: {self._parameter}")
        self._parameter = name
        return Affine((1, 1), {(None, 1): Term.of(sparse.csr_array([[1.0]]))})

    def _variable(self, name: str, places: Indices) -> Affine:
        if name in self._variables or not places.size:
            raise LmiError(f"the variable {name} is {'defined twice' if places.size else 'empty'}")
        variable = self._variables[name] = _Variable(name, len(self._scalars), places)
        names = {int(place): index for index, place in np.ndenumerate(places)}
        self._scalars += [f"{name}{list(names[k]) or ''}" for k in range(len(names))]
        shape = (*places.shape, 1, 1)
        term = sparse.eye_array(len(names), format="csr")[places.ravel()]
        return Affine((shape[0], shape[1]), {(variable, 0): Term(term, term)})

    def add(self, name: str, constraint: Constraint, *, strict: bool = False) -> None:
        """Add a constraint made with ==, >=, <=, >> or <<. A `strict` one excludes equality."""
        if not isinstance(constraint, Constraint):
            raise LmiError(
                f"{name} is no constraint: compare an expression by ==, >=, <=, >> or <<"
            )
        if name in self._constraints:
            raise LmiError(f"the constraint {name} is defined twice")
        if strict and constraint.kind == "zero":
            raise LmiError(f"{name} is an equality, and cannot be strict")
        self._constraints[name] = constraint
        if strict:
            self._strict.add(name)

    def _ordered(self) -> list[tuple[str, Constraint, Indices]]:
        """The constraints in the cone's order, each with the entries that become its rows."""
        found = []
        for kind in ("zero", "nonnegative", "psd"):
            for name, constraint in self._constraints.items():
                if constraint.kind == kind:
                    found.append((name, constraint, _entries(constraint)))
        return found

    def _powers(self, parts: list[tuple[Affine, Indices]]) -> dict[int, Term]:
        shape = (sum(len(entries) for _, entries in parts), 1 + len(self._scalars))
        found: dict[int, list[tuple[Term, int, int]]] = {0: []}
        top = 0
        for expression, entries in parts:
            for (variable, power), term in expression.terms.items():
                left = 0
                if isinstance(variable, _Variable):
                    if self._variables.get(variable.name) is not variable:
                        raise LmiError(f"the variable {variable.name} belongs to another problem")
                    left = 1 + variable.start
                found.setdefault(power, []).append((term[entries], top, left))
            top += len(entries)
        return {
            power: Term(
                _joined([(term.value, top, left) for term, top, left in placed], shape),
                _joined([(term.size, top, left) for term, top, left in placed], shape),
            )
            for power, placed in found.items()
        }

    def compiled(self) -> Compiled:
        """The constraints as matrices."""
        ordered = self._ordered()
        counts = [
            sum(len(e) for _, c, e in ordered if c.kind == kind) for kind in ("zero", "nonnegative")
        ]
        blocks = {name: c.expression.shape[0] for name, c, _ in ordered if c.kind == "psd"}
        rows = tuple(
            f"{name}[{k}]" if len(entries) > 1 else name
            for name, _, entries in ordered
            if name not in blocks
            for k in entries
        )
        return Compiled(
            self._powers([(constraint.expression, entries) for _, constraint, entries in ordered]),
            Cone(counts[0], counts[1], tuple(blocks.values())),
            Labels(tuple(self._scalars), rows, tuple(blocks)),
            np.array([name in self._strict for name, _, entries in ordered for _ in entries], bool),
        )

    def problem(
        self,
        *,
        minimise: Operand | None = None,
        maximise: Operand | None = None,
        at: float | None = None,
    ) -> Problem:
        """The plain problem, with the parameter at the value `at`. The default objective is 0."""
        if self._strict:
            raise LmiError(f"a plain problem cannot hold the strict inequality {min(self._strict)}")
        return replace(self._closure(self.compiled(), minimise, maximise, at), sizes=None)

    def _closure(
        self,
        compiled: Compiled,
        minimise: Operand | None,
        maximise: Operand | None,
        at: float | None,
    ) -> Problem:
        """The plain problem in which no inequality is strict."""
        if minimise is not None and maximise is not None:
            raise LmiError("give minimise or maximise, not both")
        objective = affine(next(goal for goal in (minimise, maximise, 0) if goal is not None))
        if objective.shape != (1, 1):
            raise LmiError(f"the objective must be a number, but has shape {objective.shape}")
        powers, cone, labels, _ = compiled
        goals = self._powers([(objective, np.arange(1))])
        if at is None and (len(powers) > 1 or len(goals) > 1):
            raise LmiError(
                f"the parameter {self._parameter} needs a value: give at=, or use bisect"
            )
        member, costs = _at(powers, at or 0), _at(goals, at or 0).value.toarray()[0]
        data, sizes = ((m * cone.weights[:, None]).tocsr() for m in (member.value, member.size))
        return Problem(
            c=costs[1:] if maximise is None else -costs[1:],
            A=data[:, 1:],
            b=data[:, [0]].toarray()[:, 0],
            cone=cone,
            offset=float(costs[0]),
            maximise=maximise is not None,
            labels=labels,
            sizes=sizes[:, 1:],
        )

    def solve(
        self,
        *,
        minimise: Operand | None = None,
        maximise: Operand | None = None,
        at: float | None = None,
        engine: str | Engine = "auto",
        **options: Option,
    ) -> LmiSolution:
        """Solve the problem and check the answer. The options are those of `Solver`."""
        if american := {"minimize", "maximize"} & options.keys():
            raise LmiError(f"{min(american)} is spelt {min(american).replace('z', 's')}")
        compiled = self.compiled()
        problem = self._closure(compiled, minimise, maximise, at)
        if self._strict:
            from ctlyap.engines.strict import StrictSolver

            found = StrictSolver(problem, compiled.inequalities(at or 0), engine, **options).solve()
        else:
            found = solve(problem, engine, **options)
        values = {} if found.x is None else self.values(found.x)
        duals = {} if found.z is None else self._duals(found.z)
        return LmiSolution(**vars(found), values=values, duals=duals)

    def _duals(self, z: Floats) -> dict[str, Floats]:
        duals = {}
        top = 0
        for name, constraint, entries in self._ordered():
            duals[name] = _shaped(z[top : top + len(entries)], constraint)
            top += len(entries)
        return duals

    def values(self, x: Floats) -> dict[str, Floats]:
        """Each variable's value at a point of the plain problem."""
        return {name: x[v.start + v.places] for name, v in self._variables.items()}
