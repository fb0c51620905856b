"""Benchmarks of ctlyap, through its public API."""
