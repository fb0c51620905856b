"""Many rates of one model: sweeps over its parameters, and the search for the best ones."""
