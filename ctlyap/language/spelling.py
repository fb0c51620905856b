"""Text as it is typed or pasted, from LaTeX or a PDF, brought to the grammar's few spellings.

Each rule is a pattern and its replacement. A spelling with two meanings is refused instead.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from ctlyap.errors import ModelError, pointing_at

type Substitution = tuple[str, str | Callable[[re.Match[str]], str]]

_GREEK = {
    unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
    for letter in "αβγδεζηθικλμνξοπρστυφχψω"
}
_GREEK |= {name.title(): letter.upper() for name, letter in _GREEK.items()}
_SPELLED = {letter: name for name, letter in _GREEK.items()}
_COMMANDS = {
    **_GREEK,
    **{f"var{name}": letter for name, letter in _GREEK.items()},
    "nabla": "∇",
    "sqrt": "√",
    "langle": "⟨",
    "rangle": "⟩",
    "star": "⋆",
    "ell": " ell",
    **dict.fromkeys(("cdot", "times", "ast"), "*"),
    **dict.fromkeys(("lVert", "rVert", "Vert", "lvert", "rvert", "vert"), "‖"),
    **dict.fromkeys(("gets", "leftarrow", "coloneqq"), "="),
    **dict.fromkeys(("frac", "tfrac", "dfrac"), r"\frac"),
    **dict.fromkeys(("quad", "qquad", "nonumber", "notag", "displaystyle"), " "),
    **{name: f" {name}" for name in ("exp", "log", "ln", "sin", "cos", "tan", "min", "max")},
    "prox": " prox",
    "prime": "'",
    "infty": " inf",
}
_LOOKALIKES = {
    **dict.fromkeys("−–—‐‑‒﹣", "-"),
    **dict.fromkeys("′’‘´ʹʼ", "'"),
    **dict.fromkeys("·×⋅∗∙•", "*"),
    **dict.fromkeys("÷⁄∕", "/"),
    **dict.fromkeys("“”„", '"'),
    **dict.fromkeys("←≔", "="),
    **dict.fromkeys("\x85\u2028\u2029", "\n"),
    "″": "''",
    "‴": "'''",
    "ς": "σ",
    "∥": "‖",
    "∞": "inf",
    "▽": "∇",
    "∆": "Δ",
    "ℓ": " ell",
    "\u2329": "⟨",
    "\u232a": "⟩",
    "\u3008": "⟨",
    "\u3009": "⟩",
}
_ACCENTS = {"\u0307": "'", "\u0308": "''", "\u0304": "_bar", "\u0302": "_hat", "\u0303": "_tilde"}
_ACCENTS |= {"dot": "'", "ddot": "''", "dddot": "'''", "bar": "_bar", "overline": "_bar"}
_ACCENTS |= {"hat": "_hat", "widehat": "_hat", "tilde": "_tilde", "widetilde": "_tilde"}
_RAISED, _LOWERED = "⁰¹²³⁴-⁾ⁿⁱᵏᵗ", "₀-₎ₖₙₜᵢⱼ"
_LETTER = "[A-Za-zΑ-Ωα-ω]"
_TAIL = r"[0-9]{0,9}(?:_(?![knijt]\b)[A-Za-z0-9]{1,20}){0,2}"
# A name too short to be that of a function.
_SHORT = rf"((?:[Α-Ωα-ω]|(?<![A-Za-z_\\])(?:[A-Za-z]|{'|'.join(_GREEK)})){_TAIL})"
_FONTS = "math(?:bf|rm|it|sf|cal)|boldsymbol|bm|vec|text(?:rm|bf|it)?|operatorname"
_END = r"(?= ?(?:[;\n]|$))"


def _character(match: re.Match[str]) -> str:
    if match[0] in _LOOKALIKES or unicodedata.category(match[0]) == "Cf":
        return _LOOKALIKES.get(match[0], "")
    return "".join(_LOOKALIKES.get(c, c) for c in unicodedata.normalize("NFKD", match[0]))


def _apart(match: re.Match[str], word: str) -> str:
    """The word, kept from joining the name before it."""
    before = match.string[match.start() - 1 : match.start()]
    return f" {word}" if before.isalnum() else word


def _order(digit: str | None) -> str:
    return "'" * int(digit or 1)


def _accented(match: re.Match[str]) -> str:
    """\\dot{x} is x', and \\bar{x_k} is x_bar_k."""
    command, braced, index, letter, tail = match.groups("")
    if command not in _ACCENTS:
        return match[0]
    return _apart(match, f"{braced or letter}{tail}{_ACCENTS[command]}{index}")


CHARACTERS: tuple[Substitution, ...] = (
    # Line ends; superscripts and subscripts; a fraction such as ½, unless it follows a digit; and
    # each other character beyond ASCII.
    (r"\r\n?", "\n"),
    (f"[{_RAISED}]+", lambda m: f"^{{{m[0]}}}"),
    (f"[{_LOWERED}]+", lambda m: f"_{{{m[0]}}}"),
    ("(?<![0-9])[¼-¾⅐-⅞]", r"(\g<0>)"),
    ("(?![¼-¾⅐-⅞](?<=[0-9].))[^\0-\x7f]", _character),
)
_MARKUP: tuple[Substitution, ...] = (
    # Comments, and LaTeX's line breaks, environments, spaces, sized brackets and symbols.
    (r"#[^\n]*|(?m:^[^\S\n]*(?:%|//|```)[^\n]*)", ""),
    (r"\\\\(?:\[\w{1,9}\])?", "\n"),
    (r"\\(?:begin|end|label|tag)\{[^{}\n]*\}|\\[][(),;:! ]|~", " "),
    (r"\\(?:left|[bB]igg?l?) ?(?:\[|\\\{)|\\\{", "("),
    (r"\\(?:right|[bB]igg?r?) ?(?:\]|\\\})|\\\}", ")"),
    (r"\\(?:left|right)(?![a-z])\.?|\\[bB]igg?[lr]?(?![a-z])|\\(?=\|)", ""),
    (r"\\([A-Za-z]+)", lambda m: _COMMANDS.get(m[1], m[0])),
    # Runs of space, quotation marks about the whole, dollars and alignment marks.
    (r"\s\s+|[^\S \n]", lambda m: "\n" if "\n" in m[0] else " "),
    (r"""(?s)\A\s?(["`])(.*)\1\s?\Z|\A\s?'(.*)'\s?\Z""", r"\2\3"),
    (r"(?m)^ ?(?:\$\$?|&)|\$\$?(?=[.,]? ?$)|&(?= ?:?=)|(?<==) ?&", ""),
    # Fonts, subscripts that belong to a name, and accents: as commands, and as characters.
    (
        rf"\\(?:{_FONTS})(?: ?\{{ ?(\w+) ?\}}| (\w)|([α-ω]))",
        lambda m: _apart(m, m[m.lastindex or 0]),
    ),
    (
        r"_\{ ?([0-9]+|[A-Za-z]{2,}) ?\}(?=([A-Za-z0-9])?)",
        lambda m: f"_{m[1]} " if m[2] else f"_{m[1]}",
    ),
    (
        rf"\\([a-z]+)(?: ?\{{ ?({_LETTER}{_TAIL})(_k|_\{{[^{{}}]*\}})? ?\}}|(?: |(?=[α-ω]))"
        rf"({_LETTER}))({_TAIL})",
        _accented,
    ),
    (
        f"({_LETTER})([\u0302-\u0304\u0307\u0308])({_TAIL})",
        lambda m: _apart(m, m[1] + m[3] + _ACCENTS[m[2]]),
    ),
)
_NOTATION: tuple[Substitution, ...] = (
    # Primes, equals signs, and the punctuation that ends an equation.
    (r"""\^(?:\{('+)\}|('))""", r"\1\2"),
    (rf'(?<={_LETTER})"', "''"),
    (r":=|==", "="),
    (rf"(?<![.,]) ?[.,]{_END}", ""),
    # \frac12, ln, and arguments in braces.
    (r"\\frac ?(\w)", r"\\frac{\1}"),
    (r"(\\frac ?\{[^{}]*\}) ?(\w)", r"\1{\2}"),
    (r"\bln(?= ?[({])", "log"),
    (r"\b(exp|log|sin|cos|tan|sqrt) ?\{([^{}]*)\}", r"\1(\2)"),
    # grad f(x), ∇_x f(x) and prox_{γg}(x).
    (r"\b(?:grad|nabla)[ _]?([fgh]) ?\(|∇_(?:\w|\{\w\}) ?(\w) ?\(", r"∇\1\2("),
    (r"(∇ ?\w{0,20}) ?\{\(([^{}]*)\)\}", r"\1(\2)"),
    (
        r"\bprox_\{([^{}]*?) ?[*,]? ?(?<![A-Za-z])([fgh])\} ?\(",
        lambda m: f"prox({m[2]}, {m[1] or 1}, ",
    ),
)
_K = " ?(k(?: ?[-+] ?[0-9]+)?) ?"
_POWER = r"(?:\^\{?([2-9])\}?)?"
MOTION: tuple[Substitution, ...] = (
    # f'(x) is a gradient, and x(t) is x.
    (r"(?<![A-Za-z_])f' ?\((?! ?t ?\))", "∇f("),
    (rf"{_SHORT} ?\( ?t ?\)|(') ?\( ?t ?\)", r"\1\2 "),
    # dx/dt, d^2x/dt^2 and d/dt x, also as fractions.
    (
        rf"(\\frac ?\{{ ?|(?<![A-Za-z_/]))d{_POWER} ?({_LETTER}{_TAIL}) ?(?:/|(\}} ?\{{)) ?d ?t"
        rf"(?(2)\^\{{?\2\}}?)(?(4) ?\}}|(?![\w^]))",
        lambda m: m[0] if bool(m[1]) != bool(m[4]) else _apart(m, m[3] + _order(m[2])),
    ),
    (
        rf"(?:\\frac ?\{{d\}} ?\{{d ?t\}}|\bd/dt) ?({_LETTER}{_TAIL})(?![A-Za-z]| ?\()",
        lambda m: _apart(m, m[1] + "'"),
    ),
    # x(k+1), x^(k+1), x^{k+1} and x^+ are all x[k+1].
    (rf"(?!k\(){_SHORT}(?:[\^_]?\({_K}\)|\^\{{\({_K}\)\}}|\^\{{{_K}\}}|\^(k)\b)", r"\1[\2\3\4\5]"),
    (rf"{_SHORT}[\^_](?:\{{([-+])\}}|([-+])(?= ?(?:[-+=),;|‖>⟩\n]|$)))", r"\1[k\2\g<3>1]"),
)
"""For text in which `x(t)` and `x^k` are a variable, at some time or step."""

_STEP = rf"{_SHORT}(\[|[_^]?\{{?\(|[_^]\{{|[_^]) ?"


def _with_k(match: re.Match[str]) -> str:
    """A method that counts its steps with another letter, as one that counts them with k."""
    text = match[0]
    letters = {m[3] for m in re.finditer(rf"{_STEP}([knijt]) ?[-+] ?[0-9]+ ?[])}}]", text)}
    if len(letters) != 1 or "'" in text or re.search(r"\bk\b|_k\b|d ?t\b", text):
        return text
    return re.sub(rf"(?<![^\W_]){letters.pop()}(?![^\W_])", "k", text)


MODEL: tuple[Substitution, ...] = (
    (r"(?s)\A.+", _with_k),
    *MOTION,
    (r"(?<=[-+*/=(]) ?\n| ?\\\n", " "),
)

_BUILT_IN = "sqrt|exp|log|sin|cos|tan|abs|theta|cycle|integral"
_AMBIGUOUS = {
    r"\([0-9]+,[0-9]+, [0-9]+,[0-9]": "write numbers with a decimal point, not a comma",
    r"'\( ?(?:t ?[-+]|0 ?\)|t_?0 ?\))": "a model has no delay or initial value: write x' alone",
}
_EQUATION_NUMBER = rf"(?:\b(?!(?:{_BUILT_IN}) )\w+|[])}}'.,]) (\([0-9]+(?:\.[0-9]+)?\)){_END}"
_HINTS = {
    r"(?<=[0-9]),[0-9]": "write numbers with a decimal point, not a comma",
    r"∇ ?\^": "for the Hessian times x', write grad(x)'",
    r"∂|\\partial|∈|\\in\b": "write an equation, with grad(f, x) for a subgradient",
    r"\bd/dt|\\frac ?\{d\}": "write the derivative of an expression as (...)'",
    r"\bprox_": "write prox(FUNCTION, STEP, POINT)",
    r"\\top|⊤": "write an inner product as <x, y>",
    r"\\(?!frac)[A-Za-z]": "this LaTeX command is not read; write it as plain text",
    r"%|//": "a comment starts with #, and a remainder is mod(k, N)",
    r"[<>]=|[≤≥]": "a model holds only equations",
    r"\|(?![^\n]*\| ?\^)": "a norm is always squared, as in |x|^2; a number's size is abs(...)",
}


class Respelled:
    """The `plain` text that the rules make, and where each of its characters came from."""

    def __init__(self, text: str, rules: Iterable[Substitution]) -> None:
        self.text = self.plain = text
        self.origins: Sequence[int] = range(len(text) + 1)
        for rule in rules:
            self._apply(*rule)

    def _apply(self, pattern: str, replacement: str | Callable[[re.Match[str]], str]) -> None:
        pieces: list[str] = []
        origins: list[int] = []
        done = 0
        for match in re.finditer(pattern, self.plain):
            new = replacement(match) if callable(replacement) else match.expand(replacement)
            start, end = match.span()
            pieces += self.plain[done:start], new
            origins += self.origins[done:start]
            origins += (self.origins[min(start + i, end - 1)] for i in range(len(new)))
            done = end
        if pieces:
            self.plain = "".join(pieces) + self.plain[done:]
            self.origins = [*origins, *self.origins[done:]]

    def error(self, position: int, message: str) -> ModelError:
        """An error at this place of the plain text, shown in the user's own."""
        return pointing_at(self.text, self.origins[position], message)

    def hint(self, position: int) -> str:
        """The spelling to use, if a known cause lies on the line where the grammar stopped."""
        start = self.plain.rfind("\n", 0, position) + 1
        line = self.plain[max(start, position - 60) : position + 60].partition("\n")[0]
        return next((hint for cause, hint in _HINTS.items() if re.search(cause, line)), "")


def respell(text: str, more: Iterable[Substitution] = ()) -> Respelled:
    """`text` in the grammar's spelling, with `more` rules after the usual ones."""
    found = Respelled(text, (*CHARACTERS, *_MARKUP, *_NOTATION, *more))
    for pattern, message in _AMBIGUOUS.items():
        if match := re.search(pattern, found.plain):
            raise found.error(match.start(), message + ",")
    if "=" in found.plain and (match := re.search(_EQUATION_NUMBER, found.plain)):
        raise found.error(
            match.start(1), "remove the equation's number, or write '*' if it is none,"
        )
    return found


def without_solution(names: Iterable[str]) -> tuple[Substitution, ...]:
    """Rules for a Lyapunov function: 0 for x*, f* and f(x*), and no leading `V =`.

    The remark on the solution with which a report ends its V is dropped too.
    """
    spellings = {each for name in names for each in (name, _GREEK.get(name, name))}
    name = rf"(?<![A-Za-z_])(?:{'|'.join(map(re.escape, sorted(spellings)))})"
    star = r"(?:[\^_][*⋆]|[\^_]\{[*⋆]\}|[\^_]?star\b|_opt\b|⋆|\*(?= ?([+|‖),>⟩]|$)| - ))"
    return (
        (r",\s(?:taking\sx\*\s=\s0\sand\sf\*\s=\s0|each\sterm\sless\s[a-z,\s]+)\s?\Z", ""),
        (r",\staking\sx\*\s=\s0,\swhere\sx\*\sis\sa\sfixed\spoint\s?\Z", ""),
        (r",?\swhere\s", ";"),
        (r"\A\s?[VEW](\([\w ,']*\)|\[k\]|_k|_\{k\})? ?=", ""),
        (rf"{name} ?\( ?{name}{star} ?\)", "0"),
        (name + star, "0"),
        (r"(?<=[|‖])_2(?= ?[\^*])", ""),
        (r"(?<=[|‖])(\^(?:2|\{2\}))_2", r"\1"),
        *MOTION,
    )


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """`name` with a leading Greek letter spelled out, so that β, \\beta and beta are one."""
    if name.isascii() and "\\" not in name and "{" not in name:
        return name
    name = name if name in _SPELLED else Respelled(name, (*CHARACTERS, *_MARKUP)).plain.strip()
    return _SPELLED.get(name[:1], name[:1]) + name[1:]
