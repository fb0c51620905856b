"""Rates for a whole range of parameters: as a formula, or else as one number on boxes."""
