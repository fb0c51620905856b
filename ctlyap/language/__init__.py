"""The equation language: from text to a tree, from a tree to numbers, and back to print."""
