"""Exact mathematics that knows nothing of models: coefficients, forms, matrices and signs."""
