"""N steps of a method, unrolled, and the inequalities between all of its points."""
