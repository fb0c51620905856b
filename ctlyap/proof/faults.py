"""How a check of a certificate stops."""


class Fault(Exception):
    """The first thing that does not hold, or cannot be shown."""


def require(condition: object, fault: str) -> None:
    """Raise a `Fault` unless the condition holds."""
    if not condition:
        raise Fault(fault)
