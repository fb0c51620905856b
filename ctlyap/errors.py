"""The one exception for a model that cannot be analysed as given."""

import re


class ModelError(ValueError):
    """Bad input: the message names the cause."""


def pointing_at(text: str, position: int, message: str) -> ModelError:
    """An error that shows the offending line of `text` with a caret under `position`."""
    text = re.sub("\r(?!\n)|[\x85\u2028\u2029]", "\n", text)
    start = text.rfind("\n", 0, position) + 1
    line = text[start:].partition("\n")[0]
    column = position - start
    place = f"column {column + 1}"
    if "\n" in text.strip():
        place = f"line {text.count(chr(10), 0, position) + 1}, {place}"
    first = max(0, column - 70)
    shown = "".join(c if c.isprintable() else " " for c in line[first : column + 30])
    return ModelError(f"{message} at {place}\n  {shown}\n  {' ' * (column - first)}^")


class TooHard(ModelError):
    """A formula that is beyond what is handled exactly: the message says why."""
