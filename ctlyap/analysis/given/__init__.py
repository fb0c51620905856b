"""A Lyapunov function that the user gives: its multipliers, or a counterexample."""
