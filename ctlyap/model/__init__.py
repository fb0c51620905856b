"""Models: equations, their exact state-space form, and the classes of their oracles."""
