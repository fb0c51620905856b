"""Names, binders and comments that are safe in Lean."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_IN_THE_FILE = (
    *(
        "K",
        "E",
        "k",
        "Nat",
        "Int",
        "Rat",
        "List",
        "True",
        "rfl",
        "max",
        "congr",
        "congrArg",
        "cycle",
    ),
    *("Lemmas", "Method", "IsProx", "IsSearch", "IsSubgradient", "StronglyConvexOn"),
)
"""What the theorem and its proof refer to. The proof's own names alone end in a prime."""
_NO_KEYWORD = re.compile(
    r"([A-Za-z][0-9]*|alpha|beta|gamma|delta|eta|theta|lambda|mu|nu|rho|sigma|tau|omega)(_\w+)?",
    re.ASCII,
)


class Names:
    """Gives each name of the user's, and each that the file makes up, one of its own."""

    def __init__(self, own: Iterable[str]) -> None:
        own = sorted(own)
        self._taken = {*_IN_THE_FILE, *own}
        self._own = {
            name: self._unused(name) if name in _IN_THE_FILE or not name.strip("_") else name
            for name in own
        }

    def _unused(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def own(self, name: str) -> str:
        """A name of the user's. Between « and », even a keyword is a name."""
        if name not in self._own:
            self._own[name] = self._unused(name)
        name = self._own[name]
        return name if _NO_KEYWORD.fullmatch(name) else f"«{name}»"

    def new(self, stem: str) -> str:
        """A name like `stem`, which must be no keyword."""
        name = self._unused(stem.replace("«", "").replace("»", ""))
        return name if name.isascii() else f"«{name}»"


class Binder(NamedTuple):
    """Some variables of a theorem, or one hypothesis. One without names is a comment."""

    names: str
    text: str
    is_bounded: bool = False
    """Whether it is a hypothesis for each k from some step on."""


def comment(text: object) -> str:
    """A comment that only the end of its line can close, whatever the text holds."""
    return "-- " + " ".join(str(text).split())
