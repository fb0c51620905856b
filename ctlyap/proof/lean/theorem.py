"""The Lean file: shared definitions and lemmas, and then the theorems about one method."""

import re
from collections.abc import Collection, Iterator
from importlib import resources
from typing import TYPE_CHECKING

from ctlyap.algebra.digits import number_text
from ctlyap.errors import ModelError
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.lean.conditions import Conditions
from ctlyap.proof.lean.from_rest import FromRest
from ctlyap.proof.lean.method import Method
from ctlyap.proof.lean.names import comment
from ctlyap.proof.lean.refusal import Refusal, covered
from ctlyap.proof.lean.statement import wrapped
from ctlyap.proof.lean.steps import Steps
from ctlyap.proof.theorem import theorem_of
from ctlyap.proof.verifier import verify

if TYPE_CHECKING:
    from ctlyap.proof.horizon.certificate import HorizonCertificate

_SHARED = ("definitions", "decision", "classes", "induction")
_PREFACE = """\
-- Theorems for Lean 4, written by ctlyap. Check them with `lean FILE.lean`; they need no library.
-- To know what they say, read part 1, the numbers in part 3, and the statements in part 4.
"""


def lean_proof(certificate: Certificate | HorizonCertificate) -> str:
    """A self-contained Lean 4 file that proves a method's geometric rate on convex functions.

    Any other certificate is refused with a `ModelError` that says why.
    """
    certificate = covered(certificate)
    if (verdict := verify(certificate)).status != "proved":
        raise ModelError(f"this certificate proves nothing: {verdict.reason}")
    file = _File(certificate)
    own = "\n".join(file.lines())
    return f"{_PREFACE}\n{shared(file.topics())}{own}"


def shared(topics: Collection[str]) -> str:
    """Parts 1 and 2. A passage after a line `-- § a b` is needed only if a and b are topics."""
    passages = []
    for name in _SHARED:
        text = (resources.files(__package__) / f"{name}.lean").read_text(encoding="utf-8")
        common, *marked = re.split(r"(?m)^-- § (.*)\n", text)
        pairs = zip(marked[::2], marked[1::2], strict=True)
        passages += [common, *(own for needs, own in pairs if set(needs.split()) <= set(topics))]
    return "".join([*passages, "end Lemmas\nend\n\n"])


class _File:
    """Parts 3 and 4."""

    def __init__(self, certificate: Certificate) -> None:
        theorem, setting = theorem_of(certificate), certificate.setting
        has_rest = "rest_bound" in theorem
        definitions = {**setting.system.definitions}
        if has_rest:
            definitions = {**setting.from_rest.system.definitions, **definitions}
        self._method = method = Method(setting, definitions)
        self._rest = FromRest(theorem, method) if has_rest else None
        self._conditions = Conditions(theorem, method)
        method.require_period()
        self._steps = Steps(theorem, method, self._conditions)

    def topics(self) -> set[str]:
        """The passages of the shared files that they need."""
        functions = self._method.functions.values()
        needs = {
            "smooth": any(f.L is not None for f in functions),
            "quadratic": any(f.mu == f.L for f in functions),
            "nonsmooth": any(f.L is None for f in functions),
            "prox": any(f.has_prox for f in functions),
            "search": self._method.has_search,
            "cycle": self._method.coefficients.cycles,
            "stages": self._conditions.W is not None,
            "rest": self._rest is not None,
        }
        return {topic for topic, is_needed in needs.items() if is_needed}

    def lines(self) -> Iterator[str]:
        """The coefficients, the lemmas and the theorems."""
        method, steps = self._method, self._steps
        names, lemmas = [method.names.new("geometric_rate")], list(steps.lemmas())
        theorems = list(steps.theorem(names[0]))
        if self._rest is not None:
            name = method.names.new("from_rest")
            try:
                more = list(self._rest.lemmas(steps))
                theorems += ["", *self._rest.theorem(name, steps, self._conditions)]
            except Refusal as error:
                theorems += ["", wrapped(comment(f"No bound from rest is stated: {error.reason}."))]
            else:
                names, lemmas = [*names, name], lemmas + more
        yield from ("/-! # Part 3: this method's numbers -/", "", "namespace Method", "")
        for line in method.coefficients.definitions:
            yield wrapped(line) if line.startswith("--") else line
        yield f"def {steps.rate.text} : Rat := {number_text(steps.rate.value)}"
        yield from ("", "/-! ## Lemmas on its steps, which a reader may skip -/", "")
        yield from steps.section(lemmas)
        yield from ("", "/-! # Part 4: the theorems -/", "", *theorems, "", "end Method", "")
        yield from (f"#print axioms Method.{name}" for name in names)
