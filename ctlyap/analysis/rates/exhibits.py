"""A linear member in words, and what it shows. Only a true member of the class is named."""

from ctlyap.algebra.digits import number_text
from ctlyap.analysis.rates.quadratics import Gain, Quadratic, is_as_slow
from ctlyap.model.classes import Component
from ctlyap.model.setting import Setting


def _is_huber(component: Component, gain: Gain) -> bool:
    """A Lipschitz function can follow a quadratic only near the solution."""
    words = component.constants
    return bool(gain[0]) and not component.operator and "lipschitz" in words


def _one(component: Component, gain: Gain, unbounded: bool) -> str | None:
    name, (a, b) = component.name, gain
    size = "c" if unbounded else number_text(a)
    if b:
        size = "c" if unbounded else f"({size} {'+' if b > 0 else '-'} {number_text(abs(b))}*i)"
    if component.operator:
        return f"{name}(x) = {size}*x" + (" on the complex plane" if b else "")
    if _is_huber(component, gain):
        # No function is Lipschitz on the whole space if it must grow like a square, or be infinite.
        if component.mu > 0 or "indicator" in component.constants:
            return None
        slope = number_text(component.constants["lipschitz"])
        return f"{name} = the Huber function with curvature {size} and slope {slope}"
    if "indicator" in component.constants and a:
        return f"{name} = the indicator of a point"
    return f"{name} = {size}*|x|^2/2"


def member_text(setting: Setting, quadratic: Quadratic) -> str | None:
    """The member, in exact numbers; None if the classes have none that behaves like it."""
    if not all(setting.prox_is_convex(name, a) for name, (a, _) in quadratic.member.items()):
        return None
    points = tuple(
        name
        for name, gain in quadratic.member.items()
        if any(gain) and "indicator" in setting.components[name].constants
    )
    # A steep quadratic stood in for the indicator of a point, which need not behave like it.
    if points and (quadratic.unbounded or not is_as_slow(setting.system, quadratic, points)):
        return None
    parts = [
        _one(setting.components[name], gain, name in quadratic.unbounded)
        for name, gain in quadratic.member.items()
    ]
    return ", ".join(map(str, parts)) if parts and None not in parts else None


def failure_text(setting: Setting, quadratic: Quadratic) -> str:
    """Why there is no rate, given a linear member on which the measured variable does not decay."""
    member = member_text(setting, quadratic)
    if member is None:
        return "no V of this form decreases on every linear map that the class's inequalities admit"
    if quadratic.unbounded:
        return f"no one rate holds on {member} for all c: it gets ever slower as c grows"
    if quadratic.flat:
        return (
            "no rate holds for the distance to a given solution, which need not fall to 0: "
            f"every point is a solution for {member}"
        )
    if any(_is_huber(setting.components[name], gain) for name, gain in quadratic.member.items()):
        return f"the solution is not asymptotically stable on {member}"
    return f"the model does not converge on {member}"
