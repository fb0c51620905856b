"""LMI problems and families: representation, presolve, independent checks and bisection."""
