"""`best_rate`: the fastest rate that a Lyapunov function proves."""
