"""A setting that has ranges, at one point of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.calculus import substitute
from ctlyap.algebra.digits import to_digits
from ctlyap.algebra.numbers import DIGITS, ZERO
from ctlyap.algebra.ranges import NO_RANGES, Point, approximation
from ctlyap.algebra.ring import Scalar
from ctlyap.model.classes import Component
from ctlyap.model.given import Given

if TYPE_CHECKING:
    from ctlyap.model.setting import Setting

type _Evaluation = Callable[[Scalar], Scalar]

_MATRICES = ("dynamics", "points", "measured", "directions")


def number_at(value: Scalar, point: Point) -> fmpq:
    """The value there, with an irrational rounded as in a model."""
    there = substitute(ZERO + value, point)
    return there if isinstance(there, fmpq) else to_digits(approximation(there), DIGITS)


def coefficients_of(setting: Setting) -> list[Scalar]:
    """The entries of its matrices, of the measure and of a given V; and the classes' constants."""
    found = [entry for name in _MATRICES for entry in getattr(setting.system, name).flat]
    for form in filter(None, (setting.form, setting.given)):
        found += [*form.P.flat, *form.weights]
    for component in setting.components.values():
        found += filter(None, component.constants.values())
        found += [c for terms in component.custom.values() for c in terms.values()]
    return found


def specialised(setting: Setting, point: Point) -> Setting:
    """The same states, oracles and names, with numbers for the formulas."""

    def there(value: Scalar) -> Scalar:
        return number_at(value, point)

    own = {name: matrices.each(there, getattr(setting.system, name)) for name in _MATRICES}
    return replace(
        setting,
        constants={name: c and there(c) for name, c in setting.constants.items()},
        components={name: _component(c, there) for name, c in setting.components.items()},
        system=setting.system.changed(**own, atoms=None),
        given=setting.given and _form(setting.given, there),
        form=setting.form and _form(setting.form, there),
        symbolic=False,
        exact=False,
        ranges=NO_RANGES,
    )


def _form(form: Given, there: _Evaluation) -> Given:
    return form._replace(P=matrices.each(there, form.P), weights=list(map(there, form.weights)))


def _component(component: Component, there: _Evaluation) -> Component:
    constants = {word: c and there(c) for word, c in component.constants.items()}
    custom = {
        text: {key: there(c) for key, c in terms.items()}
        for text, terms in component.custom.items()
    }
    return replace(component, constants=constants, custom=custom)
