"""Plain problems in floating point: cones, scaling, the check of an answer, and files."""
