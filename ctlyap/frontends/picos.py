"""PICOS problems with real variables, linear constraints and LMIs."""

from itertools import accumulate
from typing import Any

from scipy import sparse

from ctlyap.engines.protocol import Engine, Option
from ctlyap.engines.solution import Solution
from ctlyap.engines.solver import solve
from ctlyap.sdp.cone import Cone, triangle, unpack
from ctlyap.sdp.problem import Labels, LmiError, Problem

_ZERO, _NONNEGATIVE, _PSD = range(3)
"""The kinds of constraint, in the order of their rows."""


def _offsets(model: Any) -> dict[Any, int]:
    variables = list(model.variables.values())
    return dict(zip(variables, accumulate((v.dim for v in variables), initial=0), strict=False))


def _ordered(model: Any) -> list[tuple[int, Any, Any]]:
    """Each constraint's kind, itself, and its slack."""
    from picos.constraints import AffineConstraint, LMIConstraint

    bounds = [variable.bound_constraint for variable in model.variables.values()]
    found = []
    for constraint in [*model.constraints.values(), *(b for b in bounds if b is not None)]:
        if type(constraint) is LMIConstraint:
            found.append((_PSD, constraint, constraint.psd))
        elif type(constraint) is AffineConstraint:
            kind = _NONNEGATIVE if constraint.is_inequality() else _ZERO
            found.append((kind, constraint, constraint.ge0))
        else:
            raise LmiError(f"the constraint {constraint} is neither linear nor a real LMI")
    return sorted(found, key=lambda item: item[0])


def from_picos(model: Any) -> Problem:
    """A PICOS problem as ours, with its constraints' texts as labels."""
    from picos.expressions import AffineExpression

    direction, objective = model.objective.normalized
    if not model.continuous or not isinstance(objective.refined, AffineExpression):
        raise LmiError("only continuous variables and a linear objective can be imported")
    offsets, ordered = _offsets(model), _ordered(model)

    def rows(expression: Any) -> Any:
        A, b = expression.refined.scipy_sparse_matrix_form(offsets, dense_b=True)
        return sparse.hstack([sparse.csr_array(b[:, None]), A], format="csr")

    parts, names, sizes = [rows(objective)], [], []
    for kind, constraint, slack in ordered:
        parts.append(rows(slack))
        if kind == _PSD:
            sizes.append(slack.shape[0])
            i, j, weights = triangle(sizes[-1])
            lower, upper = parts[-1][j * sizes[-1] + i], parts[-1][i * sizes[-1] + j]
            if abs(lower - upper).max() > 1e-10 * abs(lower).max():
                raise LmiError(f"the matrix in {constraint} is not symmetric")
            parts[-1] = lower.multiply(weights[:, None])
        names += [str(constraint)] * (1 if kind == _PSD else len(slack))
    zero, nonnegative = (
        sum(len(s) for kind, _, s in ordered if kind == k) for k in (_ZERO, _NONNEGATIVE)
    )
    data = sparse.csr_array(sparse.vstack(parts))
    scalars = tuple(f"{v.name}[{k}]" for v in offsets for k in range(v.dim))
    labels = Labels(scalars, tuple(names[: zero + nonnegative]), tuple(names[zero + nonnegative :]))
    goal, maximise = data[[0]].toarray()[0], direction == "max"
    c, b = goal[1:] * (-1 if maximise else 1), data[1:, [0]].toarray()[:, 0]
    cone = Cone(zero, nonnegative, tuple(sizes))
    return Problem(c, data[1:, 1:], b, cone, float(goal[0]), maximise, labels)


def solve_picos(model: Any, engine: str | Engine = "auto", **options: Option) -> Solution:
    """Solve a PICOS problem. If that is `optimal`, its variables and duals get their values."""
    solution = solve(from_picos(model), engine, **options)
    if solution.status == "optimal" and solution.x is not None and solution.z is not None:
        for variable, start in _offsets(model).items():
            variable.internal_value = solution.x[start : start + variable.dim]
        top = 0
        for kind, constraint, slack in _ordered(model):
            length = len(triangle(slack.shape[0])[0]) if kind == _PSD else len(slack)
            part, top = solution.z[top : top + length], top + length
            constraint.dual = unpack(part) if kind == _PSD else part.reshape(slack.shape, order="F")
    return solution
