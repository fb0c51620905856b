"""Each of AutoLyap's methods and measures, stated here and run beside AutoLyap's own matrices."""

import numpy as np
import pytest

import ctlyap

algorithms = pytest.importorskip("autolyap.algorithms")

N, X0 = 3, 2.0
SLOPES = (0.8, 0.5, 0.3)
"""The components are x ↦ slope·x, in AutoLyap's order."""
SMOOTH = {"mu": 0.1, "L": 1}
FORWARD = {"L": 1, "params": {"gamma": 0.4}}

# AutoLyap's class and arguments; our model and options; the components; the first state's name.
METHODS = [
    ("GradientMethod", (0.7,), "gradient-descent", {"L": 1, "params": {"alpha": 0.7}}, "f", "x"),
    (
        "HeavyBallMethod",
        (0.7, 0.4),
        "heavy-ball",
        {"L": 1, "params": {"alpha": 0.7, "beta": 0.4}},
        "f",
        "x",
    ),
    (
        "GradientNesterovMomentum",
        (0.7, 0.4),
        "nesterov",
        {"L": 1, "params": {"alpha": 0.7, "beta": 0.4}},
        "f",
        "x",
    ),
    ("NesterovConstant", (0.1, 1), "nesterov", SMOOTH, "f", "x"),
    ("TripleMomentum", (0.1, 1), "triple-momentum", SMOOTH, "f", "x"),
    (
        "NesterovFastGradientMethod",
        (1,),
        "theta[0] = 1; theta[k+1] = (1 + sqrt(1 + 4*theta[k]^2))/2; "
        "y[k] = x[k] + (theta[k] - 1)/theta[k+1]*(x[k] - x[k-1]); x[k+1] = y[k] - grad(y[k])/L",
        {"L": 1},
        "f",
        "x",
    ),
    ("OptimizedGradientMethod", (1, N), "ogm", {"L": 1}, "f", "x"),
    ("ITEM", (0.1, 1), "item", SMOOTH, "f", "x"),
    ("ProximalPoint", (0.4,), "proximal-point", {"params": {"gamma": 0.4}}, "f", "x"),
    (
        "AcceleratedProximalPoint",
        (0.4,),
        "accelerated-proximal-point",
        {"params": {"gamma": 0.4}},
        "A",
        "x",
    ),
    ("ForwardMethod", (0.4,), "forward", FORWARD, "B", "x"),
    ("Extragradient", (0.4, 0.4), "extragradient", FORWARD, "B", "x"),
    (
        "Extragradient",
        (0.4, 0.3, "constrained"),
        "y[k] = prox(g, 0.4, x[k] - 0.4*B(x[k])); x[k+1] = prox(g, 0.3, x[k] - 0.3*B(y[k]))",
        {"classes": {"B": "monotone&lipschitz(1)"}},
        "Bg",
        "x",
    ),
    ("TsengFBF", (0.4, 1), "tseng", FORWARD, "BA", "x"),
    ("MalitskyTamFRB", (0.4,), "forward-reflected-backward", FORWARD, "BA", "x"),
    ("DouglasRachford", (0.4, 1, "function"), "douglas-rachford", FORWARD, "fg", "z"),
    ("DavisYin", (0.4, 1), "davis-yin", FORWARD, "gfh", "z"),
    (
        "ChambollePock",
        (0.4, 0.7, 0.9),
        "chambolle-pock",
        {"params": {"tau": 0.4, "sigma": 0.7, "omega": 0.9}},
        "fg",
        "x",
    ),
]


def their_run(algorithm, steps):
    """The states, outputs and points of x⁺ = Ax + Bu, y = Cx + Du, u = slope·y, from rest."""
    slopes = np.diag(np.repeat(SLOPES[: algorithm.m], algorithm.m_bar_is))
    x = np.full(algorithm.n, X0)
    if isinstance(algorithm, algorithms.ChambollePock):
        x[1] = 0  # The dual variable.
    run = []
    for k in range(steps + 1):
        A, B, C, D = algorithm.get_ABCD(k)
        u = np.linalg.solve(np.eye(len(D)) - slopes @ D, slopes @ C @ x)
        run.append((x, u, C @ x + D @ u))
        x = A @ x + B @ u
    return run


def our_measure(model, asked, names, measure):
    functions = dict(zip(names, SLOPES, strict=False))
    return ctlyap.simulate(
        model, functions, x0=X0, until=N, steps=N, measure=measure, **asked
    ).measure


def test_every_method_is_listed():
    assert {row[0] for row in METHODS} == set(algorithms.__all__) - {"Algorithm"}


@pytest.mark.parametrize("row", METHODS, ids=[row[0] for row in METHODS])
def test_a_method_takes_the_same_steps(row):
    name, arguments, model, asked, names, state = row
    run = their_run(getattr(algorithms, name)(*arguments), N)
    ours = our_measure(model, asked, names, f"|{state}[k]|^2")
    assert ours == pytest.approx([x[0] ** 2 for x, _, _ in run])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("distance_to_solution", {"i": 2}),
        ("state_component_distance_to_solution", {"ell": 2}),
        ("state_component_difference", {"ell": 1, "ell_prime": 2}),
        ("state_component_cross_iteration_difference", {"ell": 1, "ell_prime": 2}),
        ("fixed_point_residual", {}),
        ("optimality_measure", {}),
    ],
)
def test_a_measure_has_the_same_values(name, arguments):
    from autolyap import IterationDependent

    measures = {
        "distance_to_solution": "|x[k+1]|^2",
        "state_component_distance_to_solution": "|x[k-1]|^2",
        "state_component_difference": "|x[k] - x[k-1]|^2",
        "state_component_cross_iteration_difference": "|x[k+1] - x[k-1]|^2",
        "fixed_point_residual": "|x[k+1] - x[k]|^2 + |x[k] - x[k-1]|^2",
        "optimality_measure": "|B(x[k]) + A(x[k+1])|^2 + |x[k] - x[k+1]|^2",
    }
    algorithm = algorithms.MalitskyTamFRB(0.4)
    Q = getattr(IterationDependent, f"get_parameters_{name}")(algorithm, N, **arguments)
    x, u, _ = their_run(algorithm, N)[N]
    basis = np.concatenate([x, u, np.zeros(algorithm.m)])  # The solution's part is 0.
    ours = our_measure("forward-reflected-backward", FORWARD, "BA", measures[name])
    assert ours[N] == pytest.approx(basis @ Q @ basis)


def test_the_value_and_the_duality_gap():
    """The gap is the sum of f(y) − f(y*) − <u*, y − y*> over the components' own points."""
    _, _, y = their_run(algorithms.DouglasRachford(0.4, 1, "function"), N)[N]
    gap = our_measure("douglas-rachford", FORWARD, "fg", "f(x[k]) + g(y[k])")[N]
    assert gap == pytest.approx(y**2 @ SLOPES[:2] / 2)
    _, _, (y,) = their_run(algorithms.NesterovConstant(0.1, 1), N)[N]
    assert our_measure("nesterov", SMOOTH, "f", "value")[N] == pytest.approx(SLOPES[0] * y**2 / 2)
