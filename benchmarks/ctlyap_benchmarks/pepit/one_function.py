"""The examples with one function: PEPit's arguments, and then our model and options."""

from ctlyap_benchmarks.pepit.question import (
    FLOWS,
    LOW_DIMENSIONAL,
    NONCONVEX,
    POTENTIALS,
    UNCONSTRAINED,
    Question,
)

_BELOW_A_SQUARE = {"f": "convex&inequality(<grad(x), x> - f(x) - |grad(x)|^2/2)"}
"""The convex functions with f(x) − f* ≤ |x − x*|²/2."""

QUESTIONS = [
    Question(
        FLOWS + "accelerated_gradient_flow_convex",
        {"t": 3.4},
        "nesterov-flow",
        {"lyapunov": "t^2*f(x) + 2*|x + t/2*x'|^2"},
        "for all t",
    ),
    Question(
        FLOWS + "accelerated_gradient_flow_strongly_convex",
        {"mu": 0.25, "psd": True},
        "damped-oscillator",
        {"mu": 0.25, "lyapunov": "f(x) + |sqrt(mu)*x + x'|^2/2"},
        "as a rate",
    ),
    Question(
        FLOWS + "gradient_flow_convex",
        {"t": 2.5},
        "gradient-flow",
        {"lyapunov": "t*f(x) + |x|^2/2"},
        "for all t",
    ),
    Question(
        FLOWS + "gradient_flow_strongly_convex",
        {"mu": 0.1},
        "gradient-flow",
        {"mu": 0.1, "lyapunov": "f(x)"},
        "as a rate",
    ),
    Question(LOW_DIMENSIONAL + "optimized_gradient", {"L": 3, "n": 3}, "ogm", {"L": 3, "steps": 3}),
    Question(
        NONCONVEX + "gradient_descent_quadratic_lojasiewicz_naive",
        {"L": 1, "mu": 0.2, "gamma": 1, "n": 2},
        "gradient-descent",
        {"classes": {"f": "smooth(1)&pl(0.2)"}, "measure": "value", "initial": "value", "steps": 2},
    ),
    Question(
        POTENTIALS + "accelerated_gradient_method",
        {"L": 1, "gamma": 1, "lam": 10},
        "theta[0] = 10; theta[k+1] = (1 + sqrt(1 + 4*theta[k]^2))/2; "
        "y[k] = x[k] + (z[k] - x[k])/theta[k+1]; x[k+1] = y[k] - grad(y[k]); "
        "z[k+1] = z[k] - theta[k+1]*grad(y[k])",
        {"L": 1, "at": "x", "lyapunov": "theta[k]^2*f(x[k]) + |z[k]|^2/2"},
        "for all k",
    ),
    Question(
        POTENTIALS + "gradient_descent_lyapunov_1",
        {"L": 1, "gamma": 1, "n": 10},
        "gradient-descent",
        {"L": 1, "lyapunov": "k*f(x[k]) + |x[k]|^2/2"},
        "for all k",
    ),
    Question(
        POTENTIALS + "gradient_descent_lyapunov_2",
        {"L": 1, "gamma": 1, "n": 10},
        "gradient-descent",
        {"L": 1, "lyapunov": "(2*k + 1)*f(x[k]) + k*(k + 2)*|grad(x[k])|^2 + |x[k]|^2"},
        "for all k",
    ),
    Question(
        "tutorials.gradient_descent_contraction",
        {"L": 1, "mu": 0.1, "gamma": 1, "n": 1},
        "gradient-descent",
        {"mu": 0.1, "L": 1, "measure": "distance", "steps": 1},
        is_contraction=True,
    ),
    Question(
        UNCONSTRAINED + "accelerated_gradient_convex",
        {"mu": 0, "L": 1, "n": 4},
        "theta[0] = 1; theta[k+1] = (1 + sqrt(1 + 4*theta[k]^2))/2; "
        "x[k+1] = y[k] - grad(y[k])/L; "
        "y[k+1] = x[k+1] + (theta[k] - 1)/theta[k+1]*(x[k+1] - x[k])",
        {"L": 1, "at": "x", "steps": 4},
    ),
    Question(
        UNCONSTRAINED + "accelerated_gradient_convex_simplified",
        {"mu": 0, "L": 1, "n": 5},
        "fast-gradient",
        {"L": 1, "steps": 5},
    ),
    Question(
        UNCONSTRAINED + "accelerated_gradient_strongly_convex",
        {"mu": 0.1, "L": 1, "n": 3},
        "nesterov",
        {"mu": 0.1, "L": 1, "at": "x", "initial": "f(x[0]) + mu/2*|x[0]|^2", "steps": 3},
    ),
    Question(
        UNCONSTRAINED + "accelerated_proximal_point",
        {"A0": 5, "gammas": [1, 2, 3], "n": 3},
        "a[0] = 5; a[k+1] = (1 - alpha[k])*a[k]; "
        "alpha[k] = (sqrt((a[k]*(k + 1))^2 + 4*a[k]*(k + 1)) - a[k]*(k + 1))/2; "
        "y[k] = x[k] + alpha[k]*(v[k] - x[k]); x[k+1] = prox(f, k + 1, y[k]); "
        "v[k+1] = v[k] + (x[k+1] - y[k])/alpha[k]",
        {"initial": "f(x[0]) + 5/2*|x[0]|^2", "steps": 3},
    ),
    Question(
        UNCONSTRAINED + "gradient_descent",
        {"L": 3, "gamma": 0.5, "n": 4},
        "gradient-descent",
        {"L": 3, "params": {"alpha": 0.5}, "steps": 4},
    ),
    Question(
        UNCONSTRAINED + "gradient_descent_qg_convex",
        {"L": 1, "gamma": 0.2, "n": 4},
        "gradient-descent",
        {
            "classes": _BELOW_A_SQUARE,
            "params": {"alpha": 0.2},
            "measure": "value",
            "steps": 4,
        },
    ),
    Question(
        UNCONSTRAINED + "gradient_descent_qg_convex_decreasing",
        {"L": 1, "n": 4},
        "u[0] = 1; u[k+1] = u[k]/2 + sqrt(u[k]^2/4 + 2); x[k+1] = x[k] - grad(x[k])/u[k+1]",
        {"classes": _BELOW_A_SQUARE, "measure": "value", "steps": 4},
    ),
    Question(
        UNCONSTRAINED + "gradient_descent_silver_stepsize_convex",
        {"L": 10, "n": 7},
        "silver-steps",
        {"L": 10, "steps": 7},
    ),
    Question(
        UNCONSTRAINED + "gradient_descent_silver_stepsize_strongly_convex",
        {"L": 3.2, "mu": 0.1, "n": 2},
        "r = 1 - mu/L + sqrt(1 + (1 - mu/L)^2); h = cycle(1/r, r); "
        "x[k+1] = x[k] - (1 + h)/(L + mu*h)*grad(x[k])",
        {"mu": 0.1, "L": 3.2, "measure": "distance", "steps": 2},
    ),
    Question(
        UNCONSTRAINED + "gradient_exact_line_search",
        {"L": 1, "mu": 0.1, "n": 2},
        "line-search",
        {"mu": 0.1, "L": 1, "initial": "value", "steps": 2},
    ),
    Question(
        UNCONSTRAINED + "heavy_ball_momentum",
        {"mu": 0.1, "L": 1, "alpha": 0.5, "beta": 0.6, "n": 3},
        "heavy-ball",
        {"mu": 0.1, "L": 1, "params": {"alpha": 0.5, "beta": 0.6}, "initial": "value", "steps": 3},
    ),
    Question(
        UNCONSTRAINED + "heavy_ball_momentum_qg_convex",
        {"L": 1, "n": 5},
        "heavy-ball",
        {
            "classes": _BELOW_A_SQUARE,
            "params": {"alpha": "1/(k + 2)", "beta": "k/(k + 2)"},
            "measure": "value",
            "steps": 5,
        },
    ),
    Question(
        UNCONSTRAINED + "information_theoretic_exact_method",
        {"mu": 0.01, "L": 1, "n": 5},
        "item",
        {"mu": 0.01, "L": 1, "steps": 5},
    ),
    Question(UNCONSTRAINED + "optimized_gradient", {"L": 3, "n": 5}, "ogm", {"L": 3, "steps": 5}),
    Question(
        UNCONSTRAINED + "optimized_gradient_for_gradient",
        {"L": 3, "n": 4},
        "ogm-g",
        {"L": 3, "steps": 4},
    ),
    Question(
        UNCONSTRAINED + "proximal_point",
        {"gamma": 3, "n": 4},
        "proximal-point",
        {"params": {"gamma": 3}, "steps": 4},
    ),
    Question(
        UNCONSTRAINED + "robust_momentum",
        {"mu": 0.25, "L": 1, "lam": 0.2},
        "robust-momentum",
        {
            "mu": 0.25,
            "L": 1,
            "params": {"rho": 0.55},
            "lyapunov": "mu*(L - L*rho^2 - mu)/(2*rho*(1 - rho)*(1 - rho^2)^2)"
            "*|x[k+1] - rho^2*x[k]|^2 "
            "+ (L - mu)*(f(y[k]) - mu/2*|y[k]|^2) - |grad(y[k]) - mu*y[k]|^2/2",
        },
        "as a rate",
    ),
    Question(
        UNCONSTRAINED + "subgradient_method_rsi_eb",
        {"mu": 0.1, "L": 1, "gamma": 0.1, "n": 4},
        "x[k+1] = x[k] - 0.1*grad(x[k])",
        {
            "classes": {
                "f": "inequality(<grad(x), x> - 0.1*|x|^2)&inequality(|x|^2 - |grad(x)|^2)"
            },
            "measure": "distance",
            "steps": 4,
        },
    ),
    Question(
        UNCONSTRAINED + "triple_momentum",
        {"mu": 0.1, "L": 1, "n": 4},
        "y[k] = x[k] + gamma*(x[k] - x[k-1]); "
        "x[k+1] = x[k] + beta*(x[k] - x[k-1]) - alpha*grad(y[k]); "
        "z[k] = x[k] + rho^2/(1 - rho^2)*(x[k] - x[k-1]); rho = 1 - sqrt(mu/L); "
        "alpha = (1 + rho)/L; beta = rho^2/(2 - rho); gamma = beta/(1 + rho)",
        {"mu": 0.1, "L": 1, "at": "z", "steps": 4},
    ),
]
