"""Worst cases and simulations, in floating point. Nothing here proves anything."""
