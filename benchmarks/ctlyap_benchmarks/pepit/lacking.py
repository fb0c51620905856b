"""The examples that ctlyap cannot state, by what it lacks for them."""

from collections.abc import Mapping

from ctlyap_benchmarks.pepit.question import (
    COMPOSITE,
    FIXED_POINT,
    LOW_DIMENSIONAL,
    MONOTONE,
    NONCONVEX,
    UNCONSTRAINED,
)

_INEXACT = "inexact_proximal_methods."
_STOCHASTIC = "stochastic_and_randomized_convex_minimization."

LACKING: Mapping[str, tuple[str, ...]] = {
    "a step that depends on the function's values": (
        "adaptive_methods.polyak_steps_in_distance_to_optimum",
        "adaptive_methods.polyak_steps_in_function_value",
    ),
    "Bregman steps": (
        COMPOSITE + "bregman_proximal_point",
        COMPOSITE + "improved_interior_algorithm",
        COMPOSITE + "no_lips_in_bregman_divergence",
        COMPOSITE + "no_lips_in_function_value",
        NONCONVEX + "no_lips_1",
        NONCONVEX + "no_lips_2",
    ),
    "linear minimisation over a bounded set": (
        COMPOSITE + "frank_wolfe",
        LOW_DIMENSIONAL + "frank_wolfe",
    ),
    "quadratics or linear maps as a class": (
        COMPOSITE + "proximal_gradient_quadratics",
        UNCONSTRAINED + "gradient_descent_lc",
        UNCONSTRAINED + "gradient_descent_quadratics",
    ),
    "a map without a fixed point": (FIXED_POINT + "inconsistent_halpern_iteration",),
    "errors in a gradient or a prox": (
        _INEXACT + "accelerated_inexact_forward_backward",
        _INEXACT + "partially_inexact_douglas_rachford_splitting",
        _INEXACT + "relatively_inexact_proximal_point_algorithm",
        LOW_DIMENSIONAL + "inexact_gradient",
        UNCONSTRAINED + "epsilon_subgradient_method",
        UNCONSTRAINED + "inexact_accelerated_gradient",
        UNCONSTRAINED + "inexact_gradient_descent",
        UNCONSTRAINED + "inexact_gradient_exact_line_search",
    ),
    "an indicator's own inequality beside another component": (
        LOW_DIMENSIONAL + "alternate_projections",
        LOW_DIMENSIONAL + "averaged_projections",
        LOW_DIMENSIONAL + "dykstra",
        MONOTONE + "optimistic_gradient",
        MONOTONE + "optimistic_gradient_refined",
        MONOTONE + "optimistic_gradient_refined_cocoercive",
        MONOTONE + "past_extragradient",
    ),
    "the best of N iterates, in terms of f(x[0]) − f(x[N])": (
        LOW_DIMENSIONAL + "gradient_descent",
        NONCONVEX + "gradient_descent",
    ),
    "the best of N iterates, and a bound on subgradients": (UNCONSTRAINED + "subgradient_method",),
    "a difference of functions": (NONCONVEX + "difference_of_convex_algorithm",),
    "PEPit's stronger inequalities for gradient domination": (
        NONCONVEX + "gradient_descent_quadratic_lojasiewicz_expensive",
        NONCONVEX + "gradient_descent_quadratic_lojasiewicz_intermediate",
    ),
    "a new function at each step": (
        "online_learning.online_follow_leader",
        "online_learning.online_follow_regularized_leader",
        "online_learning.online_frank_wolfe",
        "online_learning.online_gradient_descent",
    ),
    "a random choice of a function": (
        _STOCHASTIC + "point_saga",
        _STOCHASTIC + "saga",
        _STOCHASTIC + "sgd",
        _STOCHASTIC + "sgd_overparametrized",
    ),
    "blocks of coordinates": (
        _STOCHASTIC + "randomized_coordinate_descent_smooth_convex",
        _STOCHASTIC + "randomized_coordinate_descent_smooth_strongly_convex",
        UNCONSTRAINED + "cyclic_coordinate_descent",
    ),
    "a search over all earlier gradients": (
        UNCONSTRAINED + "conjugate_gradient",
        UNCONSTRAINED + "conjugate_gradient_qg_convex",
    ),
}
