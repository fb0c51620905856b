"""One module or folder for each question that a user asks about a model."""
