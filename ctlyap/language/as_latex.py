"""A tree in LaTeX that needs no package."""

import re
from dataclasses import replace

from ctlyap.language import tree
from ctlyap.language.as_text import is_negation, needs_brackets
from ctlyap.language.grammar import parse_expression
from ctlyap.language.tree import Node

GREEK = {"alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "kappa"}
GREEK |= {"lambda", "mu", "nu", "xi", "pi", "rho", "sigma", "tau", "phi", "psi", "omega"}
_COMMANDS = GREEK | {"star", "exp", "log", "sin", "cos", "tan", "min", "max"}
_SPECIAL = {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
} | {sign: f"\\{sign}" for sign in "#$%&_{}"}
_RELATIONS = {"<=": r"\le", ">=": r"\ge", "=": "=", "<": "<", ">": ">"}
_PATTERNS = {
    "norm": r"\|{0}\|",
    "inner": r"\langle {all}\rangle ",
    "equation": "{0} = {1}",
    "brackets": "({0})",
    "applied": "{0}({1})",
    "star": r"{0}^{{\star }}",
    "expectation": r"\mathrm{{E}}[{0}]",
    "list": "{all}",
}
_SPELLINGS = ((r", (from|to) ", r", \1, "), (r"('+)\(0\)", r"(0)\1"))
"""A certificate's integral(h, from a, to b) is read as integral(h, from, a, to, b).

Its x'(0), which a model may not hold, is read as x(0)'.
"""


def escaped(prose: str) -> str:
    """Text that LaTeX prints as it stands. A character beyond ASCII is given by its code."""
    spaced = re.sub(r"\s", " ", prose)
    return "".join(_SPECIAL.get(c, c if " " <= c <= "~" else f"[U+{ord(c):04X}]") for c in spaced)


def as_latex(node: Node) -> str:
    """For mathematics mode. Brackets are plain, so that a sum stays free to break across lines."""
    return _latex(_with_stored_read(node))


def _with_primes_inside(node: Node) -> Node:
    """The tree with x'(0) again for each x(0)'."""
    if node.kind == "primed" and str(call := node.children[0]) == f"{call.text}(0)":
        derivative = replace(node, children=(tree.name(call.text),))
        return tree.node("applied", "", derivative, *call.children)
    return replace(node, children=tuple(map(_with_primes_inside, node.children)))


def _with_stored_read(node: Node) -> Node:
    """The tree, with each expression from a certificate as a tree of its own."""
    if node.kind == "stored":
        is_abridged = "..." in node.text
        if is_abridged:
            return replace(node, kind="number")
        return _with_primes_inside(parse_expression(_with_shifts_made(node.text), _SPELLINGS))
    if node.kind == "brackets" and node.children[0].kind == "stored":
        return replace(_with_stored_read(node.children[0]), bracketed=True)
    children = tuple(map(_with_stored_read, node.children))
    if node.kind == "product":
        flat = tree.product(zip(node.text, children, strict=True))
        return replace(flat, bracketed=node.bracketed)
    return replace(node, children=children)


def _with_shifts_made(text: str) -> str:
    """A certificate's (sqrt(k))[k+1], a function of k one step on, as (sqrt((k+1)))."""
    while shifted := re.search(r"\)\[(k[-+][0-9]+)]", text):
        start = end = shifted.start()
        while start and text.count("(", start, end) <= text.count(")", start, end):
            start -= 1
        inside = re.sub(r"\bk\b", f"({shifted[1]})", text[start:end])
        text = f"{text[:start]}{inside}){text[shifted.end() :]}"
    return text


def _latex(node: Node) -> str:
    match node.kind:
        case "number":
            return _number(node.text)
        case "name":
            return _name(node.text)
        case "sum":
            return _sum(node)
        case "product":
            return _product(node)
        case "power":
            return _power(*node.children)
        case "call":
            return _call(node)
    parts = [_operand(child, node.kind) for child in node.children]
    match node.kind:
        case "primed":
            return parts[0] + node.text
        case "index":
            return f"{{{_name(node.text)}}}_{{{parts[0]}}}"
        case "relation":
            return f"{parts[0]} {_RELATIONS[node.text]} {parts[1]}"
    return _PATTERNS[node.kind].format(*parts, all=", ".join(parts))


def _operand(node: Node, operation: str) -> str:
    return f"({_latex(node)})" if needs_brackets(node, operation) else _latex(node)


def _unbracketed(node: Node) -> Node:
    """For a place that delimits it, such as an exponent, where it needs no brackets of its own."""
    return node.children[0] if node.kind == "brackets" else node


def _number(text: str) -> str:
    return re.sub(r"[eE]\+?(-?)0*(\d+)", r"\\cdot 10^{\1\2}", text).replace("...", r"\ldots ")


def _name(name: str) -> str:
    """What follows an underscore, or else any final digits, is a subscript."""
    stem, _, subscript = name.partition("_")
    if match := re.fullmatch(r"([A-Za-z]+)([0-9]+)", name):
        stem, subscript = match.groups()
    if stem in _COMMANDS:
        stem = f"\\{stem} "
    elif len(stem) > 1 or not stem.isascii():
        stem = f"\\mathrm{{{escaped(stem)}}}"
    return f"{stem}_{{\\mathrm{{{escaped(subscript)}}}}}" if subscript else stem


def _sum(node: Node) -> str:
    (first_sign, first), *rest = zip(node.text, node.children, strict=True)
    if first_sign == "-":
        start = f"-{_operand(first, 'sum')}"
    else:
        start = _latex(first) if is_negation(first) else _operand(first, "sum")
    return start + "".join(f" {sign} {_operand(term, 'sum')}" for sign, term in rest)


def _product(node: Node, inline: bool = False) -> str:
    """Each run of divisors goes under the run of factors before it, or if `inline` after a /."""
    sign, factors = "", list(node.children)
    if is_negation(factors[0]):
        sign, factors[0] = "-", factors[0].children[0]
    runs: list[tuple[list[Node], list[Node]]] = []
    for operator, factor in zip(node.text, factors, strict=True):
        if operator == "/":
            runs[-1][1].append(factor)
        elif runs and not runs[-1][1]:
            runs[-1][0].append(factor)
        else:
            runs.append(([factor], []))
    parts = []
    for above, below in runs:
        if below and not inline:
            parts.append(f"\\frac{{{_side(above)}}}{{{_side(below)}}}")
        else:
            divisors = "".join(f"/{_operand(divisor, 'product')}" for divisor in below)
            parts.append(_joined([_operand(factor, "product") for factor in above]) + divisors)
    return sign + _joined(parts)


def _side(factors: list[Node]) -> str:
    """A numerator or a denominator."""
    if len(factors) == 1:
        return _latex(_unbracketed(factors[0]))
    return _joined([_operand(factor, "product") for factor in factors])


def _joined(factors: list[str]) -> str:
    """Side by side, but with a dot before a digit."""
    first, *rest = factors
    return first + "".join((r"\cdot " if text[0].isdigit() else r"\,") + text for text in rest)


def _power(base: Node, exponent: Node) -> str:
    lower = _operand(base, "power")
    if base.kind == "primed":
        lower += "{}"  # A prime is a superscript already.
    elif base.kind == "number" and "e" in base.text.lower():
        lower = f"({lower})"
    exponent = _unbracketed(exponent)
    if exponent.kind == "product":
        return f"{lower}^{{{_product(exponent, inline=True)}}}"
    return f"{lower}^{{{_latex(exponent)}}}"


def _call(node: Node) -> str:
    arguments = list(map(_latex, node.children))
    match node.text, arguments:
        case "sqrt", [radicand]:
            return f"\\sqrt{{{radicand}}}"
        case "grad", [point]:
            return f"\\nabla f({point})"
        case "grad", [function, point]:
            return f"\\nabla {function}({point})"
        case "integral", [integrand, *_]:
            words = (word.text for word in node.children[1::2])
            limits = {"from": "0", "to": "t"} | dict(zip(words, arguments[2::2], strict=False))
            return f"\\int_{{{limits['from']}}}^{{{limits['to']}}} ({integrand})\\,dt"
    return f"{_name(node.text)}({', '.join(arguments)})"
