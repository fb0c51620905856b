"""`bound`: bias plus variance, for a model with noise."""
