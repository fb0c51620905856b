"""Benchmarks of SDP engines, and of ctlyap itself. `runner.bench` is `ctlyap bench`."""
