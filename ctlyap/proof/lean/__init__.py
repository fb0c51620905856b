"""A method's geometric rate as a Lean 4 file, whose theorem is about the user's own equations.

`method` translates the equations into `terms`, and `functions` states the classes. `window` proves
one inequality on a few consecutive steps, and `theorem` puts the file together. The `.lean` files
hold the definitions and lemmas that all methods share.
"""
