"""The coefficients of a method, which may depend on the step k.

The ring holds what is rational in k. Anything else is a *term*, which the ring takes whole:
theta[k+1] of a sequence with a recurrence, or a function of k such as sqrt(k + 1).
"""

import copy
from collections.abc import Mapping
from decimal import Context
from typing import NamedTuple

from flint import fmpq

from ctlyap.algebra import numbers
from ctlyap.algebra.calculus import shift, substitute_apart
from ctlyap.algebra.ring import STEP, Generator, K, Scalar, depends_on_step, generators_in, term
from ctlyap.errors import ModelError, pointing_at
from ctlyap.language.equations import Equations
from ctlyap.language.meaning import Written
from ctlyap.language.roles import has_fixed_index
from ctlyap.language.scalars import Definition, Scope, mentioned
from ctlyap.language.tree import Node

_LONGEST_CHAIN = 200_000
_LONGEST_TERM = 1000
"""Bits beyond which a recurrence's term is rounded, as their number may double at each step."""


class Recurrence(NamedTuple):
    """name[k + offset] = rule, except for the terms that are `fixed`."""

    rule: Written | None
    offset: int
    fixed: Mapping[int, Written]


class _Missing(Exception):
    """A term that must be worked out before the one that was asked for."""


class StepScope(Scope):
    """A scope that knows k, `steps` and a model's sequences."""

    def __init__(
        self,
        given: Mapping[str, Definition],
        sequences: frozenset[str] = frozenset(),
        steps: int | None = None,
        strict: bool = True,
        exact: bool = False,
    ) -> None:
        super().__init__(given, {}, strict=strict, exact=exact, time=False)
        self.steps, self._sequences = steps, sequences
        self.names = self.names._replace(parameters=self.names.parameters | {"k"} | sequences)
        self.recurrences: dict[str, Recurrence] = {}
        self.functions: dict[str, Written] = {}
        """The functions of k that are terms, by their text."""
        self._step: int | None = None
        """The value of k, in a scope that works out the numbers of one step."""
        self._terms: dict[tuple[str, int], fmpq] = {}

    def define(self, equations: Equations) -> None:
        """Read the sequences, once `mu` and `L` are known."""
        uses_step = self.uses_step
        for name in sorted(self._sequences):
            own = [each for each in equations.recurrences if each.children[0].text == name]
            self.recurrences[name] = self._recurrence(own, equations.text)
        for rule, _, fixed in self.recurrences.values():
            for written in filter(None, (rule, *fixed.values())):
                self.evaluate(*_parts(written))  # This finds faults, and the parameters in use.
        self.uses_step = uses_step

    def _recurrence(self, equations: list[Node], text: str) -> Recurrence:
        sides = [(each.children[0], Written(each.children[1], text)) for each in equations]
        terms = [side for side in sides if has_fixed_index(side[0])]
        rules = [side for side in sides if not has_fixed_index(side[0])]
        if len(rules) > 1:
            raise pointing_at(text, rules[1][0].position, f"{rules[1][0].text} is defined twice")
        rule, offset = None, numbers.ZERO
        if rules:
            ((left, rule),) = rules
            offset = self._index(left, text, less=K)

        # The last step's own term overrides any other, and without `steps` it is never reached.
        last = [side for side in terms if "steps" in mentioned(Written(side[0], text))]
        others = [side for side in terms if side not in last]
        fixed: dict[int, Written] = {}
        for left, value in others:
            if fixed.setdefault(int(self._index(left, text).p), value) is not value:
                raise pointing_at(text, left.position, f"{left} is defined twice")
        is_reached = self.steps is not None or "steps" in self.given
        if is_reached or not rules or self._runs_backwards(*rules[0]):
            fixed |= {int(self._index(left, text).p): value for left, value in last}
        return Recurrence(rule, int(offset.p), fixed)

    def _runs_backwards(self, left: Node, rule: Written) -> bool:
        """Whether the rule gives a term from a later one of the same sequence."""
        own = (n for n in rule.node.walk() if n.kind == "index" and n.text == left.text)
        indices = [self.evaluate(n.children[0], rule.text) for n in (left, *own)]
        return any(_is_whole(index - indices[0]) and index > indices[0] for index in indices)

    def _index(self, node: Node, text: str, less: Scalar = numbers.ZERO) -> fmpq:
        index = self.evaluate(node.children[0], text) - less
        if not isinstance(index, fmpq) or index.q != 1:
            raise pointing_at(text, node.position, "an index is a whole number, or k plus one,")
        return index

    def value(self, name: str) -> Scalar:
        if name == "k":
            self.uses_step = True
            return K if self._step is None else fmpq(self._step)
        if name in self._sequences:
            return self._entry(name, self.value("k"))
        if name == "steps" and name not in self.given:
            if self.steps is None:
                raise ModelError("the model depends on its number of steps: give one with --steps")
            return fmpq(self.steps)
        return super().value(name)

    def evaluate(self, node: Node, text: str) -> Scalar:
        if node.kind == "index" and (node.text in self._sequences or node.text in self.given):
            uses_step = self.uses_step
            index = self.evaluate(node.children[0], text)
            if depends_on_step(index) and not _is_whole(index - K):
                return self._function(node, text)
            if not depends_on_step(index) and not _is_whole(index):
                raise pointing_at(text, node.position, f"the index of {node} is no whole number")
            value = self._entry(node.text, index)
            self.uses_step = uses_step or depends_on_step(value)  # h[k] may be a constant.
            return value
        is_call = node.kind == "call"
        has_no_phases = self.steps is not None or self._step is not None
        if is_call and (node.text == "list" or (node.text in ("cycle", "mod") and has_no_phases)):
            return self._by_step(node, text)
        return super().evaluate(node, text)

    def _combined(self, node: Node, values: list[Scalar], text: str) -> Scalar:
        is_rational = node.kind in ("sum", "product") or (
            node.kind == "power" and _is_whole(values[1])
        )
        if not is_rational and depends_on_step(*values):
            return self._function(node, text)
        return super()._combined(node, values, text)

    def _require_accuracy(self, node: Node, total: Scalar, text: str) -> None:
        if not mentioned(Written(node, text)) & {"k", "steps"} and not _has_index(node):
            super()._require_accuracy(node, total, text)

    def _function(self, node: Node, text: str) -> Scalar:
        self.uses_step = True
        self.functions[str(node)] = Written(node, text)
        return term(str(node))

    def _by_step(self, node: Node, text: str) -> Scalar:
        """list(a, b, ...), cycle(a, b, ...) or mod(a, N)."""
        entries = node.children
        if node.text == "mod" and len(entries) != 2:
            raise pointing_at(text, node.position, "write mod(k, N)")
        if self._step is None:
            for entry in entries:
                self.evaluate(entry, text)
            return self._function(node, text)
        if node.text == "mod":
            number, period = (self.evaluate(entry, text) for entry in entries)
            if not (_is_whole(number) and _is_whole(period) and period > 0):
                raise pointing_at(text, node.position, "mod takes whole numbers, the last above 0,")
            return fmpq(_whole(number) % _whole(period))
        if node.text == "list" and not 0 <= self._step < len(entries):
            raise ModelError(f"a list of {len(entries)} numbers has none for that step")
        return self.evaluate(entries[self._step % len(entries)], text)

    def _entry(self, name: str, index: Scalar) -> Scalar:
        """name[index], for a whole index or one that is k plus a whole number."""
        if isinstance(index, fmpq):
            if self._step is not None and (name, _whole(index)) not in self._terms:
                raise _Missing(name, _whole(index))
            return self.term(name, _whole(index))
        later = _whole(index - K)
        if name not in self._sequences:
            return shift(self.value(name), later)
        rule, offset, fixed = self.recurrences[name]
        if rule is None or (fixed and not self._is_made_of_others(name, later)):
            return term(name, later)
        return shift(self.evaluate(rule.node, rule.text), later - offset)

    def _is_made_of_others(self, name: str, later: int) -> bool:
        """Whether a term is like A[k+1] = A[k] + a[k+1], at each k ≥ 0.

        It is then spelled out, so that the ring sees the weights in (A[k]·x + a[k+1]·z)/A[k+1] add
        up to 1.
        """
        rule, offset, fixed = self.recurrences[name]
        assert rule is not None
        is_ruled = later >= offset > 0 and later > max(fixed)
        terms = rule.node.children if rule.node.kind == "sum" else ()
        names = {part.text for part in terms if part.kind == "index"}
        return is_ruled and name in names and len(names & self._sequences) > 1

    def term(self, name: str, index: int) -> fmpq:
        """One term of a sequence, a parameter or a function of k."""
        wanted = [(name, index)]
        while wanted:
            try:
                if wanted[-1] not in self._terms:
                    self._terms[wanted[-1]] = self._worked_out(*wanted[-1])
                wanted.pop()
            except _Missing as missing:
                wanted.append(missing.args)
                if missing.args in wanted[-50:-1] or len(wanted) > _LONGEST_CHAIN:
                    raise ModelError(f"{name}[{index}] does not follow from a given term") from None
        return self._terms[name, index]

    def _worked_out(self, name: str, index: int) -> fmpq:
        if name in self.recurrences:
            value = self._by_recurrence(name, index)
        elif name in self.functions:
            value = self._at_step(index).evaluate(*_parts(self.functions[name]))
        else:
            value = self._at_step(index).value(name)
        if not isinstance(value, fmpq):
            raise ModelError(f"{name} is no number")
        if value.height_bits() > _LONGEST_TERM:
            digits = Context(prec=numbers.DIGITS).divide(int(value.p), int(value.q))
            value = numbers.from_decimal(str(digits))
        return numbers.within_limits(value, f"{name}[{index}]")

    def _by_recurrence(self, name: str, index: int) -> Scalar:
        rule, offset, fixed = self.recurrences[name]
        if index in fixed:
            return self._at_step(index).evaluate(*_parts(fixed[index]))
        if rule is None:
            raise ModelError(f"{name}[{index}] is not given")
        try:
            return self._at_step(index - offset).evaluate(*_parts(rule))
        except _Missing as missing:
            other, needed = missing.args
            moves_away = all(abs(needed - n) > abs(index - n) for n in fixed)
            if other == name and fixed and moves_away:
                raise ModelError(f"{name}[{index}] does not follow from a given term") from None
            raise

    def _at_step(self, step: int) -> StepScope:
        """The scope in which k is that number. It records nothing for a certificate."""
        scope = copy.copy(self)
        scope._step, scope.exact, scope.checks_rounding = step, False, False
        scope.values = {n: value for n, value in self.values.items() if isinstance(value, fmpq)}
        scope.rounded, scope.needed, scope._open = {}, {}, []
        return scope

    def at(self, value: Scalar, step: int) -> fmpq:
        """A coefficient at one step."""
        if isinstance(value, fmpq):
            return value
        images: dict[Generator, Scalar] = {STEP: fmpq(step)}
        try:
            for each in (g for g in generators_in(value) if g.kind == "term"):
                images[each] = self.term(each.name, step + _whole(each.arguments[0]))
            top, bottom = substitute_apart(value, images)
            if not bottom:
                raise ModelError("it divides by zero")
        except ModelError as error:
            shown = f"the coefficient {value!s:.60}"
            raise ModelError(f"{shown} has no value at k = {step}: {error}") from None
        if not isinstance(number := top / bottom, fmpq):
            raise ModelError(f"the coefficient {value!s:.60} is no number")
        return number


def _parts(written: Written) -> tuple[Node, str]:
    return written.node, written.text


def _is_whole(value: Scalar) -> bool:
    return isinstance(value, fmpq) and value.q == 1


def _whole(value: Scalar) -> int:
    assert isinstance(value, fmpq)
    return int(value.p)


def _has_index(node: Node) -> bool:
    return any(part.kind == "index" for part in node.walk())
