"""The class of each component of a model, from the options `mu`, `L` and `classes`."""

import re
from collections.abc import Mapping
from typing import Any

from ctlyap.algebra.numbers import ZERO
from ctlyap.errors import ModelError
from ctlyap.language.relations import Call
from ctlyap.language.scalars import CONSTANTS, Scope, constant, mentioned
from ctlyap.language.spelling import CHARACTERS, Respelled
from ctlyap.model.catalogue import Model
from ctlyap.model.classes import Class, Component, read_class


def require_use(mu: object, L: object, used: set[str], components: Mapping[str, Component]) -> None:
    """Refuse a `mu` or an `L` that says something, but that no class or coefficient takes up."""
    if used.issuperset(CONSTANTS):
        return
    idle = []
    if "mu" not in used and mu is not None and not re.fullmatch(r"[0.]+", str(mu)):
        idle.append("--mu")
    if "L" not in used | mentioned(mu) and not is_infinite(L):
        idle.append("--L")
    if idle:
        classes = " and ".join(f"{name} is {component}" for name, component in components.items())
        name, component = next(iter(components.items()))
        words = "strongly-monotone(mu)&lipschitz(L)"
        words = words if component.operator else "strongly-convex(mu)&smooth(L)"
        raise ModelError(
            f"nothing uses {' or '.join(idle)}, since {classes}: give a class with --class, "
            f"such as '{name}={words}'"
        )


def class_text(given: Class | str) -> str:
    """A class with its words in plain characters. Its constants are read like any expression."""
    return re.sub("(^|&)[^(&]+", lambda words: Respelled(words[0], CHARACTERS).plain, str(given))


def is_infinite(L: object) -> bool:
    """Whether a constant is left out, or is some spelling of infinity."""
    return L is None or str(L).strip(" +").lower() in ("inf", "infinity", "∞", r"\infty")


def constants_of(mu: object, L: object, texts: Mapping[str, str], scope: Scope) -> dict[str, Any]:
    """`mu` and `L`: as given, or else those of the class of f or of the first that has any."""
    if mu is None and L is None:
        scope.constants = {"mu": ZERO, "L": None}
        found = [read_class(name, text, None, scope) for name, text in texts.items()]
        main = sorted(found, key=lambda c: (c.name != "f", c.L is None, not c.mu))[:1]
        return {"mu": main[0].mu, "L": main[0].L} if main else dict(scope.constants)
    infinite = is_infinite(L)
    symbol = mu == "mu" and infinite and scope.exact
    known = {"L": None if infinite else constant(L, "L")}
    least = scope.value("mu") if symbol else constant(0 if mu is None else mu, "mu", known)
    constants = {"mu": least, **known}
    scope.constants = constants
    own = read_class("f", texts["f"], None, scope) if "f" in texts else None
    scope.used.update(CONSTANTS if own else ())
    if own is not None and (own.mu, own.L) != tuple(constants.values()):
        raise ModelError("f's class differs between --class and --mu, --L: give only one of them")
    return constants


def components_of(
    calls: list[Call], texts: Mapping[str, str], model: Model, scope: Scope
) -> dict[str, Component]:
    """Each function and operator that the model calls, in its own class or else the default one."""
    uses: dict[str, set[str]] = {}
    for call in calls:
        if call.function:
            uses.setdefault(call.function, set()).add(call.how)
    if not uses:
        raise ModelError("the model never calls grad or another oracle, so it solves nothing")
    if strangers := texts.keys() - uses.keys():
        raise ModelError(f"a class is given for {min(strangers)}, which the model does not use")
    mu, L = (scope.constants[name] for name in CONSTANTS)
    components = {}
    for name, hows in uses.items():
        operator = not hows & {"grad", "prox"}
        text = texts.get(name, model.classes.get(name))
        if text is not None:
            text = text.replace("&lipschitz(L)", "") if L is None else text
            components[name] = read_class(name, text, None if operator else False, scope)
        elif name == "f" or len(uses) == 1:
            words = (
                ("strongly-monotone", "lipschitz") if operator else ("strongly-convex", "smooth")
            )
            constants = {w: c for w, c in zip(words, (mu, L), strict=True) if c is not None}
            components[name] = Component(name, operator, constants, {})
            scope.used.update(CONSTANTS)
        else:
            components[name] = read_class(
                name, "monotone" if operator else "convex", operator, scope
            )
        if len(uses) > 1:
            components[name].require_company()
    return components
