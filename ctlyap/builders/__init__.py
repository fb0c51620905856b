"""The generic builder: from a system to the inequalities that a Lyapunov function obeys."""
