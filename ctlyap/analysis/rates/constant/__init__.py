"""The constant from rest of a linear rate, or of a flow: a few small SDPs once V is known."""
