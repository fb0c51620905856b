"""The `ctlyap` command: a thin layer over the Python functions."""
