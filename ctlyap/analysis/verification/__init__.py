"""`verify`: multipliers for a V that the user gives, or a counterexample."""
