"""Proofs in formulas: flows that vary in time, noise, and closed forms."""
