"""The proof of a bound after N steps: its certificate, verifier, data and text."""
