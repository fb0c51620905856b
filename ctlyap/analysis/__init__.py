"""Questions about a model: its best rate, and what quadratics say about it."""
