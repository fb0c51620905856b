"""The examples with maps, operators or sums: PEPit's arguments, and then our model and options."""

from ctlyap_benchmarks.pepit.question import (
    COMPOSITE,
    FIXED_POINT,
    LOW_DIMENSIONAL,
    MONOTONE,
    Question,
)

_SPLITTING = (
    "x[k] = resolvent(B, alpha, z[k]); y[k] = resolvent(A, alpha, 2*x[k] - z[k]); "
    "z[k+1] = z[k] + theta*(y[k] - x[k])"
)

QUESTIONS = [
    Question(
        COMPOSITE + "accelerated_douglas_rachford_splitting",
        {"mu": 0.1, "L": 1, "alpha": 0.9, "n": 4},
        "x[k] = prox(f, 0.9, u[k]); y[k] = prox(g, 0.9, 2*x[k] - u[k]); "
        "w[k+1] = u[k] + (y[k] - x[k])/19; u[k+1] = w[k+1] + beta*(w[k+1] - w[k])",
        {
            "mu": 0.1,
            "L": 1,
            "params": {"beta": [0, 0, "1/4"]},
            "at": "y",
            "measure": "value",
            "initial": "|u[0]|^2",
            "steps": 3,
        },
    ),
    Question(
        COMPOSITE + "accelerated_proximal_gradient",
        {"mu": 0, "L": 1.3, "n": 4},
        "fista",
        {"L": 1.3, "steps": 4},
    ),
    Question(
        COMPOSITE + "accelerated_proximal_gradient_simplified",
        {"mu": 0, "L": 1.3, "n": 4},
        "accelerated-proximal-gradient",
        {"L": 1.3, "params": {"beta": "(k - 1)/(k + 2)"}, "at": "x", "steps": 4},
    ),
    Question(
        COMPOSITE + "douglas_rachford_splitting",
        {"L": 1, "alpha": 1, "theta": 1, "n": 4},
        "douglas-rachford",
        {
            "L": 1,
            "params": {"gamma": 1},
            "at": "y",
            "initial": "|prox(f, gamma, z[0])|^2",
            "steps": 3,
        },
    ),
    Question(
        COMPOSITE + "douglas_rachford_splitting_contraction",
        {"mu": 0.1, "L": 1, "alpha": 3, "theta": 1, "n": 1},
        "douglas-rachford",
        {
            "classes": {"f": "convex", "g": "strongly-convex(0.1)&smooth(1)"},
            "params": {"gamma": 3},
            "measure": "|z[k]|^2",
            "steps": 1,
        },
        is_contraction=True,
    ),
    Question(
        COMPOSITE + "proximal_gradient",
        {"L": 1, "mu": 0.1, "gamma": 1, "n": 3},
        "proximal-gradient",
        {"mu": 0.1, "L": 1, "measure": "distance", "steps": 3},
    ),
    Question(
        COMPOSITE + "three_operator_splitting",
        {"mu1": 0.1, "L1": 10, "L3": 1, "alpha": 1, "theta": 1, "n": 1},
        "davis-yin",
        {
            "L": 1,
            "classes": {"g": "convex", "h": "strongly-convex(0.1)&smooth(10)"},
            "measure": "|z[k]|^2",
            "steps": 1,
        },
        is_contraction=True,
    ),
    Question(FIXED_POINT + "halpern_iteration", {"n": 6}, "halpern", {"steps": 6}),
    Question(
        FIXED_POINT + "krasnoselskii_mann_constant_step_sizes",
        {"n": 3, "gamma": 0.75},
        "krasnoselskii-mann",
        {"params": {"lambda": 0.75}, "measure": "|x[k] - T(x[k])|^2/4", "steps": 3},
    ),
    Question(
        FIXED_POINT + "krasnoselskii_mann_increasing_step_sizes",
        {"n": 3},
        "krasnoselskii-mann",
        {"params": {"lambda": "(k + 1)/(k + 2)"}, "measure": "|x[k] - T(x[k])|^2/4", "steps": 3},
    ),
    Question(
        FIXED_POINT + "optimal_contractive_halpern_iteration",
        {"n": 5, "gamma": 1.1},
        "halpern",
        {
            "classes": {"T": "contractive(1/1.1)"},
            "params": {"beta": "0.21/(1.1^(2*k + 4) - 1)"},
            "measure": "gradient",
            "steps": 5,
        },
    ),
    Question(LOW_DIMENSIONAL + "halpern_iteration", {"n": 4}, "halpern", {"steps": 4}),
    Question(
        LOW_DIMENSIONAL + "proximal_point",
        {"alpha": 2.2, "n": 4},
        "x[k+1] = resolvent(A, 2.2, x[k])",
        {"measure": "step", "steps": 3},
    ),
    Question(
        MONOTONE + "accelerated_proximal_point",
        {"alpha": 2, "n": 5},
        "accelerated-proximal-point",
        {"params": {"gamma": 2}, "measure": "|x[k] - y[k-1]|^2", "steps": 5},
    ),
    Question(
        MONOTONE + "douglas_rachford_splitting",
        {"L": 1, "mu": 0.1, "alpha": 1.3, "theta": 0.9},
        _SPLITTING,
        {
            "classes": {"A": "monotone&lipschitz(1)", "B": "strongly-monotone(0.1)"},
            "params": {"alpha": 1.3, "theta": 0.9},
            "measure": "|z[k]|^2",
            "steps": 1,
        },
        is_contraction=True,
    ),
    Question(
        MONOTONE + "douglas_rachford_splitting_2",
        {"beta": 1.2, "mu": 0.1, "alpha": 0.3, "theta": 1.5},
        _SPLITTING,
        {
            "classes": {"A": "cocoercive(1.2)", "B": "strongly-monotone(0.1)"},
            "params": {"alpha": 0.3, "theta": 1.5},
            "measure": "|z[k]|^2",
            "steps": 1,
        },
        is_contraction=True,
    ),
    Question(
        MONOTONE + "optimal_strongly_monotone_proximal_point",
        {"n": 4, "mu": 0.05},
        "phi[k] = ((1 + 2*mu)^(2*k) - 1)/((1 + 2*mu)^2 - 1); x[k+1] = resolvent(A, 1, y[k]); "
        "y[k+1] = x[k+1] + ((phi[k+1] - 1)*(x[k+1] - x[k]) - 2*mu*phi[k+1]*(y[k] - x[k+1]) "
        "+ (1 + 2*mu)*phi[k]*(y[k-1] - x[k]))/phi[k+2]",
        {"mu": 0.05, "measure": "gradient", "steps": 4},
    ),
    Question(
        MONOTONE + "proximal_point",
        {"alpha": 2, "n": 6},
        "x[k+1] = resolvent(A, 2, x[k])",
        {"measure": "step", "steps": 5},
    ),
    Question(
        MONOTONE + "three_operator_splitting",
        {"L": 1, "mu": 0.1, "beta": 1, "alpha": 0.9, "theta": 1.3},
        "x[k] = resolvent(B, 0.9, z[k]); "
        "y[k] = resolvent(A, 0.9, 2*x[k] - z[k] - 0.9*grad(x[k])); "
        "z[k+1] = z[k] + 1.3*(y[k] - x[k])",
        {"mu": 0.1, "L": 1, "classes": {"B": "cocoercive(1)"}, "measure": "|z[k]|^2", "steps": 1},
        is_contraction=True,
    ),
]
