"""A method's geometric rate as a Lean 4 file, whose theorem is about the user's own equations.

`method` translates the equations into `terms`, and `conditions` does so with V and the multipliers.
`functions` and `statement` write the hypotheses. `window` and `script` prove one inequality on a
few consecutive steps. `steps` and `from_rest` each write a theorem, and `theorem` joins those to
the `.lean` files, which hold the definitions and lemmas that all methods share.
"""
