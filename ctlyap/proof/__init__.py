"""Certificates: their format, their exact verifier, and how they read."""
