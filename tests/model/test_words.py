"""What each word declares about itself, and what becomes of a word that declares little."""

import pickle
from dataclasses import replace
from fractions import Fraction

import pytest
from flint import fmpq

import ctlyap
from ctlyap.checker import classes as checked
from ctlyap.checker.algebra import Refuted, Sum
from ctlyap.checker.system import Site
from ctlyap.model import own_inequalities
from ctlyap.model.classes import Component
from ctlyap.model.signals import P, Point, Q, signal
from ctlyap.model.words import MAP_WORDS, WORDS, Word

CONSTANT = fmpq(3, 7)
each_word = pytest.mark.parametrize("word", WORDS, ids=lambda word: f"{word.of} {word.name}")


def component(word):
    constants = {word.name: CONSTANT if word.stronger else None}
    return Component("f", word.of != "function", constants, {})


def in_the_checker(f, *others):
    system = {"operators": ["f"] if f.operator else [], "inequalities": {}}
    system["maps"] = ["f"] if f.constants.keys() & MAP_WORDS else []
    classes = {"f": str(f), **dict.fromkeys(others, "convex")}
    return checked.Component({"classes": classes, "system": system}, "f")


def site(number):
    x, g, f = (Sum({key: Fraction(1)}) for key in (2 * number, 2 * number + 1, (number,)))
    return Site("", x, g, f, implicit=True)


def coefficients(form):
    """Either implementation's form, with <a, b> and <b, a> as one term."""
    total = {}
    for key, c in form.items():
        key = tuple(sorted(key))
        total[key] = total.get(key, 0) + Fraction(str(c))
    return {key: c for key, c in total.items() if c}


@each_word
def test_the_checker_has_the_same_inequalities(word):
    ours = component(word)
    theirs, solution = in_the_checker(ours), Site("", Sum(), Sum(), Sum())
    assert str(theirs.low) == str(ours.low)
    assert ours.operator or str(theirs.L) == str(ours.L)
    for name, form in ours.inequalities(P, Q):
        assert coefficients(theirs.inequality(name, site(0), site(1))) == coefficients(form)
    for name, form in ours.at_solution(P):
        assert coefficients(theirs.inequality(name, site(0), solution)) == coefficients(form)


@each_word
def test_only_what_survives_a_tilt_is_used_beside_other_components(word):
    theirs = in_the_checker(component(word), "g")
    for name in [*word.at_solution, *word.between_prox_points]:
        with pytest.raises(Refuted, match="no inequality"):
            theirs.inequality(name, site(0), Site("", Sum(), Sum(), Sum(), implicit=True))
    if not word.about_minimiser:
        assert not word.at_solution
        for name, form in component(word).inequalities(P, Q, alone=False):
            assert own_inequalities.survives_tilt(form)
            assert coefficients(theirs.inequality(name, site(0), site(1))) == coefficients(form)


@pytest.mark.parametrize("word", [w for w in WORDS if w.quadratics], ids=lambda word: word.name)
def test_the_declared_quadratics_are_members(word):
    f = component(word)
    largest = f.L or f.mu + 1000
    for a in (f.mu, (f.mu + largest) / 2, largest):
        points = [Point(x, x * a, (x @ x) * (a / 2)) for x in (signal(0), signal(1))]
        forms = [form for _, form in f.inequalities(*points, alone=False)]
        if a >= 0:  # Otherwise there is no minimiser.
            forms += [form for _, form in f.at_solution(points[0])]
        for form in forms:
            xx, xy, yy = (form.get(key, 0) for key in ((0, 0), (1, 0), (1, 1)))
            assert min(xx, yy, 4 * xx * yy - xy**2) >= 0


def test_each_inequality_has_a_name_of_its_own():
    names = ["interpolation", "linearity", "monotonicity", "minimum", "orthogonality"]
    for word in WORDS:
        names += [*word.between, *word.between_prox_points, *word.at_solution]
    assert len(set(names)) == len(names)
    for name in names:
        assert name.isalpha() and not name.startswith("own"), f"{name} must be one plain word"


def test_a_component_can_be_sent_to_another_process():
    f = Component("f", False, {"smooth": CONSTANT}, {})
    assert pickle.loads(pickle.dumps(f)).low == -CONSTANT


@pytest.fixture
def declare(monkeypatch):
    """Adds a word to both tables for one test."""
    count = len(WORDS)

    def add(word):
        WORDS.append(word)
        table = checked.OF_OPERATORS if word.of == "operator" else checked.OF_FUNCTIONS
        entry = checked.Word(between=word.between, at_solution=word.at_solution)
        monkeypatch.setitem(table, word.name, entry)

    yield add
    del WORDS[count:]


def inward(p, m):
    return p.g @ p.x - (p.x @ p.x) * m


INWARD = Word("inward", "function", stronger=max, at_solution={"inwardness": inward})


@pytest.mark.parametrize(
    ("word", "model", "classes"),
    [
        (INWARD, "x' = -grad(x)", {"f": "convex&inward(1)"}),
        (replace(INWARD, of="operator"), "x' = -B(x)", {"B": "monotone&inward(1)"}),
    ],
    ids=["function", "operator"],
)
def test_a_word_that_names_no_members_has_none_cited(declare, word, model, classes):
    """The other word admits 0, on which nothing converges."""
    declare(word)
    found = ctlyap.best_rate(model, classes=classes, measure="distance")
    assert found.rate == pytest.approx(2)
    assert "attains" not in str(found)
    verdict = ctlyap.verify(model, "|x|^2", rate=3, classes=classes, measure="distance")
    assert verdict.status == "undecided"


def test_a_word_that_names_its_quadratics_has_tight_rates(declare):
    declare(replace(INWARD, quadratics=lambda m: m))
    found = ctlyap.best_rate("gradient-flow", classes={"f": "inward(2)"}, measure="distance")
    assert found.rate == pytest.approx(4)
    assert "f = 2*|x|^2/2 attains it" in str(found)
    asked = {"classes": {"f": "inward(2)"}, "measure": "distance"}
    assert ctlyap.verify("gradient-flow", "|x|^2", rate=5, **asked).status == "refuted"


def test_a_word_between_two_points_needs_the_only_component_by_default(declare):
    def expansion(p, q, m):
        return (p.g - q.g) @ (p.x - q.x) - ((p.x - q.x) @ (p.x - q.x)) * m

    declare(Word("expanding", "function", stronger=max, between={"expansion": expansion}))
    asked = {"classes": {"f": "expanding(3)"}, "measure": "distance"}
    assert ctlyap.best_rate("gradient-flow", **asked).rate == pytest.approx(6)
    with pytest.raises(ctlyap.ModelError, match="only component"):
        ctlyap.best_rate("x' = -grad(f, x) - grad(g, x)", **asked)
