"""The class of each component of a model, from the options `mu`, `L` and `classes`."""

import re
from collections.abc import Mapping
from functools import lru_cache

from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import Scalar, depends_on_step, holds, symbol, varies
from ctlyap.errors import ModelError
from ctlyap.language.grammar import plain_name
from ctlyap.language.relations import Call
from ctlyap.language.scalars import CONSTANTS, Scope, constant, mentioned
from ctlyap.language.spelling import CHARACTERS, Respelled
from ctlyap.model.classes import Class, Component, extreme
from ctlyap.model.own_inequalities import read_own
from ctlyap.model.words import ALIASES, MAP_WORDS, WORDS


def read_class(name: str, text: str, operator: bool | None, scope: Scope) -> Component:
    """A component from the text of its class. `operator` is what the model's calls imply."""
    constants: dict[str, Scalar | None] = {}
    custom = {}
    kinds = set()
    for part in map(str.strip, text.split("&")):
        spelled, argument = _word_and_argument(part)
        if spelled == "inequality" and argument:
            custom[part] = read_own(name, part, argument, scope)
            continue
        meanings = [word for word in WORDS if word.name == spelled]
        if not meanings:
            known = ", ".join(dict.fromkeys(word.name for word in WORDS))
            raise ModelError(f"unknown class {part!r}: use {known}")
        word = meanings[0]
        if bool(word.stronger) != bool(argument):
            wanted = "one constant" if word.stronger else "no constant"
            raise ModelError(f"{word.name} takes {wanted}")
        if argument.strip() in ("inf", "∞"):
            continue
        if len(meanings) == 1:
            kinds.add(word.of)
        value = None
        if word.stronger:
            value = _read_constant(argument, scope)
            if (earlier := constants.get(word.name)) is not None:
                value = extreme(word.stronger, [value, earlier])
        constants[word.name] = value
    if "map" in kinds and (custom or not constants.keys() <= MAP_WORDS):
        raise ModelError(f"{name} is a map, so its class has only {', '.join(sorted(MAP_WORDS))}")
    if "map" in kinds and operator is False:
        raise ModelError(f"{name} is a map, so it has no gradient or prox")
    kinds = {"operator"} if "map" in kinds else kinds
    if len(kinds) > 1 or (operator is False and "operator" in kinds):
        raise ModelError(f"{name} is a function, but {text.strip()} has a class of operators")
    if not constants and not custom:
        raise ModelError(f"the class {text.strip()} of {name} says nothing")
    is_operator = "operator" in kinds if kinds else operator is not False
    return Component(name, is_operator, constants, custom)


def _word_and_argument(part: str) -> tuple[str, str]:
    """`Strongly convex(1)` is ("strongly-convex", "1"). What is missing is empty."""
    match = re.fullmatch(r"([A-Za-z_ -]+?)\s*(?:\((.*)\))?", part, re.DOTALL)
    if match is None:
        return "", ""
    word = re.sub("[_ ]", "-", match[1].lower())
    return ALIASES.get(word, word), match[2] or ""


def is_of_map(text: str) -> bool:
    """Whether the text of a class has a word for maps, such as `nonexpansive`."""
    return any(_word_and_argument(part.strip())[0] in MAP_WORDS for part in text.split("&"))


def names_in_class(text: str) -> frozenset[str]:
    """The names that the constants of a class hold."""
    parts = (_word_and_argument(part.strip()) for part in text.split("&"))
    return mentioned(*(argument for word, argument in parts if argument and word != "inequality"))


def _read_constant(text: str, scope: Scope) -> Scalar:
    value = scope.stated(text)
    if holds("cycle", value) or varies(value) or depends_on_step(value):
        raise ModelError(f"a class cannot change with time, but {text.strip()} does")
    return value


def class_text(given: Class | str) -> str:
    """A class with its words in plain characters. Its constants are read like any expression."""
    return re.sub("(^|&)[^(&]+", lambda words: Respelled(words[0], CHARACTERS).plain, str(given))


def is_infinite(L: object) -> bool:
    """Whether a constant is left out, or is some spelling of infinity."""
    return L is None or str(L).strip(" +").lower() in ("inf", "infinity", "∞", r"\infty")


def is_symbol(value: object, name: str) -> bool:
    """Whether `mu` or `L` is given as its own name, in any spelling."""
    return isinstance(value, str) and plain_name(value) == name


def _constants_in_ranges(given: Mapping[str, object], scope: Scope) -> dict[str, Scalar | None]:
    """Each may be a formula in the other, and in the parameters."""
    for name in sorted(given, key=lambda name: bool(mentioned(given[name]) & {*CONSTANTS})):
        value = given[name]
        if name in scope.ranges.named or value is None or (name == "L" and is_infinite(value)):
            continue
        read = _read_constant(value, scope) if isinstance(value, str) else constant(value, name)
        scope.constants = {**scope.constants, name: read}
    return dict(scope.constants)


def constants_of(
    mu: object, L: object, texts: Mapping[str, str], scope: Scope
) -> dict[str, Scalar | None]:
    """`mu` and `L`: as given, or else those of the class of f or of the first that has any."""
    ranged = {name: scope.ranges.named[name] for name in CONSTANTS if name in scope.ranges.named}
    scope.constants = {"mu": ZERO, "L": None} | ranged
    constants: dict[str, Scalar | None]
    if mu is None and L is None:
        found = [read_class(name, text, None, scope) for name, text in texts.items()]
        if not found:
            return dict(scope.constants)
        main = min(found, key=lambda c: (c.name != "f", c.L is None, not c.mu))
        constants = {"mu": main.mu, "L": main.L} | ranged
        if not ranged:
            return constants
    elif scope.ranges:
        constants = _constants_in_ranges({"L": L, "mu": mu}, scope)
    elif is_symbol(mu, "mu") and is_infinite(L) and scope.exact:
        constants = {"mu": symbol("mu"), "L": None}
    else:
        largest = None if is_infinite(L) else constant(L, "L")
        constants = {"mu": constant(0 if mu is None else mu, "mu", {"L": largest}), "L": largest}
    scope.constants = constants
    if "f" in texts:
        f = read_class("f", texts["f"], None, scope)
        scope.used.update(CONSTANTS)
        if (f.mu, f.L) != (constants["mu"], constants["L"]):
            raise ModelError(
                "f's class differs between --class and --mu, --L: give only one of them"
            )
    return constants


def components_of(
    calls: list[Call], texts: Mapping[str, str], defaults: Mapping[str, str], scope: Scope
) -> dict[str, Component]:
    """Each function and operator that the model calls, in its own class or else the default one."""
    names = dict.fromkeys(call.function for call in calls if call.function)
    functions = {call.function for call in calls if call.how in ("grad", "prox")}
    if not names:
        raise ModelError("the model never calls grad or another oracle, so it solves nothing")
    if unused := texts.keys() - names.keys():
        raise ModelError(f"a class is given for {min(unused)}, which the model does not use")
    components = {}
    for name in names:
        operator = name not in functions
        text = texts.get(name, defaults.get(name))
        if text is not None:
            if scope.constants["L"] is None:
                text = text.replace("&lipschitz(L)", "")
            components[name] = read_class(name, text, None if operator else False, scope)
        elif name == "f" or len(names) == 1:
            components[name] = _between(name, operator, scope.constants["mu"], scope.constants["L"])
            scope.used.update(CONSTANTS)
        else:
            components[name] = Component(
                name, operator, {"monotone" if operator else "convex": None}, {}
            )
        if len(names) > 1:
            components[name].require_company()
    return components


@lru_cache(maxsize=16)
def _between(name: str, operator: bool, mu: Scalar | None, L: Scalar | None) -> Component:
    """F(μ, L), or the μ-strongly monotone, L-Lipschitz operators. A sweep's cells share it."""
    lower, upper = ("strongly-monotone", "lipschitz") if operator else ("strongly-convex", "smooth")
    constants = {lower: mu} if L is None else {lower: mu, upper: L}
    return Component(name, operator, constants, {})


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
        if component.is_map:
            raise ModelError(f"nothing uses {' or '.join(idle)}, since {classes}: leave it out")
        words = "strongly-convex(mu)&smooth(L)"
        if component.operator:
            words = "strongly-monotone(mu)&lipschitz(L)"
        raise ModelError(
            f"nothing uses {' or '.join(idle)}, since {classes}: give a class with --class, "
            f"such as '{name}={words}'"
        )
