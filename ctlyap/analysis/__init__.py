"""Questions about a model. The modules at this level find a rate with constant coefficients."""
