"""What the slowest linear member shows, in words. Only a true member of the class is named."""

from ctlyap.analysis.corners import is_huber, is_point, member_name
from ctlyap.analysis.rates.modes import sees_variable
from ctlyap.analysis.rates.quadratics import Quadratic, is_as_slow
from ctlyap.model.setting import Setting


def member_text(setting: Setting, quadratic: Quadratic) -> str | None:
    """The member, in exact numbers; None if the classes have none that behaves like it."""
    if not all(setting.prox_is_convex(name, a) for name, (a, _) in quadratic.member.items()):
        return None
    components, gains = setting.components, quadratic.member.items()
    points = tuple(name for name, gain in gains if is_point(components[name], gain))
    # A steep quadratic stood in for the indicator of a point, which need not behave like it.
    if points and (quadratic.unbounded or not is_as_slow(setting, quadratic, points)):
        return None
    parts = [member_name(components[n], gain, n in quadratic.unbounded) for n, gain in gains]
    return ", ".join(map(str, parts)) if parts and None not in parts else None


def failure_text(setting: Setting, quadratic: Quadratic) -> str:
    """Why there is no rate, given a linear member that shows it."""
    member = member_text(setting, quadratic)
    if member is None:
        return "no V of this form decreases on every linear map that the class's inequalities admit"
    if quadratic.unbounded:
        return f"no one rate holds on {member} for all c: it gets ever slower as c grows"
    if quadratic.is_limit:
        return f"no linear rate holds for all the members near {member}"
    if quadratic.flat and not sees_variable(setting):
        return f"the measure need not fall to 0 on {member}"
    if quadratic.flat:
        return (
            "no rate holds for the distance to a given solution, which need not fall to 0: "
            f"every point is a solution for {member}"
        )
    if any(is_huber(setting.components[name], gain) for name, gain in quadratic.member.items()):
        return f"the solution is not asymptotically stable on {member}"
    return f"the model does not converge on {member}"
