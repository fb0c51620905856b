"""Prose and formulas of the equation language in LaTeX that needs no package."""

import re

from ctlyap.errors import ModelError
from ctlyap.language.grammar import Node, parse_expression

GREEK = "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|omega"
_SYMBOLS = re.compile(f"{GREEK}|phi|psi|star|exp|log|sin|cos|tan|min|max")
_SPECIAL = {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
} | {sign: f"\\{sign}" for sign in "#$%&_{}"}
_ARGUMENTS = ("name", "index", "call")
_RELATIONS = {"<=": r"\le", ">=": r"\ge", "=": "=", ">": ">"}


def escaped(prose: str) -> str:
    """Text that LaTeX prints as it stands. A character beyond ASCII is given by its code."""
    spaced = re.sub(r"\s", " ", prose)
    return "".join(_SPECIAL.get(c, c if " " <= c <= "~" else f"[U+{ord(c):04X}]") for c in spaced)


def to_latex(formula: str) -> str:
    """An expression, or a chain of relations, for mathematics mode."""
    parts = re.split(r" (<=|>=|=|>) ", formula)
    return " ".join(_RELATIONS.get(part) or _side(part) for part in parts)


def _side(text: str) -> str:
    if re.fullmatch(r"[-0-9., ]+\.\.\.(e[-+][0-9]+)?", text):  # Steps, or an abridged number.
        return re.sub(r"e\+?(-?[0-9]+)", r"\\cdot 10^{\1}", text.replace("...", r"\ldots "))
    starred = re.sub(r"\*(?=$|[ )\],]|\|\^)", "^star", text)
    starred = re.sub(r", from ([^)]*)\)", r", \1)", starred)
    try:
        return _latex(parse_expression(starred))
    except ModelError:
        return f"\\mbox{{{escaped(text)}}}"


def _name(name: str) -> str:
    head, _, tail = name.partition("_")
    if match := re.fullmatch(r"([A-Za-z]+)([0-9]+)", name):
        head, tail = match.groups()
    if _SYMBOLS.fullmatch(head):
        head = f"\\{head} "
    elif len(head) > 1 or not head.isascii():
        head = f"\\mathrm{{{escaped(head)}}}"
    return f"{head}_{{\\mathrm{{{escaped(tail)}}}}}" if tail else head


def _product(node: Node) -> str:
    """Each run of divisors goes under the run of factors before it."""
    first, *rest = node.children
    negative = first.kind == "sum" and first.text == "-"
    factors, parts = [first.children[0] if negative else first, *rest], []
    for run in re.finditer(r"([^/]+)(/*)", node.text):
        top, below = (factors[slice(*run.span(group))] for group in (1, 2))
        if below:
            top_text, below_text = (
                _joined([_latex(n, 2 * (len(side) > 1)) for n in side]) for side in (top, below)
            )
            parts.append(f"\\frac{{{top_text}}}{{{below_text}}}")
        else:
            # The brackets of (f + g)(x[k]) stay, since they hold an argument.
            parts += [_latex(n, 9 if n.bracketed and n.kind in _ARGUMENTS else 2) for n in top]
    return "-" * negative + _joined(parts)


def _joined(factors: list[str]) -> str:
    return factors[0] + "".join((r"\cdot " if f[0].isdigit() else r"\,") + f for f in factors[1:])


def _call(node: Node) -> str:
    parts = [_latex(child) for child in node.children]
    if node.text == "sqrt":
        return f"\\sqrt{{{parts[0]}}}"
    if node.text == "integral":
        return f"\\int_{{{[*parts, '0'][1]}}}^{{t}} ({parts[0]})\\,dt"
    head = _name(node.text)
    if node.text == "grad":
        head = f"\\nabla {parts.pop(0) if len(parts) > 1 else 'f'}"
    return f"{head}({', '.join(parts)})"


def _latex(node: Node, rank: int = 0) -> str:
    """In brackets if it binds no more tightly than `rank`. Sums stay free to break across lines."""
    own, children = {"sum": 1, "product": 2, "power": 3}.get(node.kind, 9), node.children
    if node.kind == "sum":
        pairs = zip(node.text, children, strict=True)
        parts = [f" {sign} {_latex(child, 1)}" for sign, child in pairs]
        if node.text[0] == "+":
            parts[0] = _latex(children[0], int(len(children[0].text) > 1))
        text = "".join(parts)
    elif node.kind == "product":
        text = _product(node)
    elif node.kind == "call":
        text = _call(node)
    elif node.kind == "power":
        exponent = _latex(children[1]) if "/" not in str(children[1]) else escaped(str(children[1]))
        text = f"{_latex(children[0], 3)}{'{}' * (children[0].kind == 'primed')}^{{{exponent}}}"
    elif node.kind == "number":
        text = re.sub(r"[eE]\+?(-?)0*(\d+)", r"\\cdot 10^{\1\2}", node.text)
        own = own if text == node.text else 3
    else:
        forms = {
            "norm": r"\|{0}\|",
            "inner": r"\langle {0}, {1}\rangle ",
            "primed": "{0}{text}",
            "index": r"\mathrm{{E}}[{0}]" if node.text == "E" else "{{{name}}}_{{{0}}}",
            "name": "{name}",
        }
        parts = [_latex(child, 3 * (node.kind == "primed")) for child in children]
        text = forms[node.kind].format(*parts, text=node.text, name=_name(node.text))
    return f"({text})" if own <= rank else text


def bound_latex(bound: str) -> str:
    """A proved bound: its relations in mathematics mode, and the words between them as prose."""
    phrases = "without the noise(?: for)?|replaced by .* among|or by"
    words = f",? (?:{phrases}|for|until|at|and|where|with)(?: |$)"
    before_a_definition = r", (?=\w+(?:\[k[^]]*\])? = )"
    return "".join(map(_piece, re.split(f"({words}|{before_a_definition})", bound)))


def _piece(text: str) -> str:
    if re.search(" [<>]?= ", text):
        return f"${to_latex(text)}$"
    if "[" in text:  # A list of iterates.
        return ", ".join(f"${_side(item)}$" if "[" in item else item for item in text.split(", "))
    return escaped(text)
