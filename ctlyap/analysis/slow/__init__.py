"""Members of the classes on which a model is slow, or fails: quadratics, cycles and spirals."""
