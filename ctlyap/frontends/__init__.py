"""Ways to state an LMI problem: our own, CVXPY and PICOS."""
