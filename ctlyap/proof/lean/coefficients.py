"""The user's scalar expressions, as exact rationals in Lean."""

from flint import fmpq

from ctlyap.algebra.calculus import phases
from ctlyap.algebra.digits import abridged, number_text
from ctlyap.language.tree import Node
from ctlyap.model.catalogue import Model
from ctlyap.model.reading import ModelKeywords, Reading
from ctlyap.model.setting import READER, Setting
from ctlyap.proof.lean.names import Names, comment
from ctlyap.proof.lean.refusal import Refusal
from ctlyap.proof.lean.terms import PHASE, Term, operand


class Coefficients:
    """Keeps arithmetic as it is written, and defines each parameter and each function's value."""

    def __init__(self, setting: Setting, names: Names) -> None:
        keywords: ModelKeywords = {
            "mu": str(setting.constants["mu"]),
            "L": str(setting.constants["L"] or "inf"),
            "classes": {name: str(component) for name, component in setting.components.items()},
            "params": {name: str(value) for name, value in setting.parameters.items()},
        }
        strict = setting.reader == READER
        model = Model(setting.equations)
        self.scope = Reading(model, keywords, setting.exact, strict, stored=True, with_V=True).scope
        self._names, self._shown = names, setting.echo.parameters
        self._defined: dict[str, str] = {}
        self.definitions: list[str] = []
        """The lines that define the names in use."""
        self.cycles: dict[str, int] = {}
        """The period of each name that has one."""

    def values(self, node: Node) -> tuple[fmpq, ...]:
        """Those of an expression, through its cycle."""
        values = phases(self.scope.evaluate(node, str(node)))
        rationals = tuple(value for value in values if isinstance(value, fmpq))
        if len(rationals) < len(values):
            raise Refusal(f"{node} is not a rational number")
        return rationals

    def term(self, node: Node) -> Term:
        """A scalar expression."""
        return Term("number", self._text(node), values=self.values(node))

    def _text(self, node: Node) -> str:
        if node.kind == "number":
            return node.text if node.text.isdecimal() else number_text(self.values(node)[0])
        if node.kind in ("sum", "product"):
            texts = [
                operand(text) if child.kind in ("sum", node.kind) or "/" in text else text
                for child, text in ((child, self._text(child)) for child in node.children)
            ]
            first = f"-{operand(texts[0])}" if node.text[0] == "-" else texts[0]
            later = zip(node.text[1:].replace(" ", "*"), texts[1:], strict=True)
            return first + "".join(f" {sign} {text}" for sign, text in later)
        if node.kind == "power" and str(node.children[1]).isdecimal():
            return f"{operand(self._text(node.children[0]))} ^ {int(str(node.children[1]))}"
        if str(node) not in self._defined:
            self._defined[str(node)] = self._define(node)
        return self._defined[str(node)]

    def _define(self, node: Node) -> str:
        """A parameter, or a value such as sqrt(2), which is the rational that stands for it."""
        values, is_parameter = self.values(node), node.kind == "name"
        stem = f"c{len(self._defined) + 1}"
        name = self._names.own(node.text) if is_parameter else self._names.new(stem)
        meaning = self._shown.get(node.text) if is_parameter else node
        shown = ", ".join(map(abridged, values))
        if isinstance(meaning, Node):
            self.definitions.append(comment(f"{meaning}, which is taken as {shown}"))
        elif "..." in shown:
            self.definitions.append(comment(shown))
        if len(values) == 1:
            self.definitions.append(f"def {name} : Rat := {number_text(values[0])}")
            return name
        self.cycles[name] = len(values)
        listed = ",\n  ".join(map(number_text, values))
        self.definitions.append(f"def {name} : Int → Rat := cycle [\n  {listed}]")
        return f"{name} {PHASE}"
