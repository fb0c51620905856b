"""The results of Moucer, Taylor and Bach as questions. Their answers are always computed."""

import shlex
from functools import partial
from typing import NamedTuple

_SCHEDULE = "x' = -grad(x)/sqrt(t+1)"
_WEIGHTED = "x' = -h*grad(x) + h*noise; z' = w*(x - z)"
_PRIMAL = "x' = -h*grad(z) + h*noise; z' = (x - z)/t"
_SECOND = "x'' + b/t*x' + h*grad(x) + h*noise = 0"
_AVERAGED = "x'' + 3/t*x' + grad(x) + noise = 0; z' = (x - z)/t"


class Question(NamedTuple):
    """One call of `rate`, `verify` or `bound`."""

    source: str
    about: str
    command: str
    model: str
    options: dict[str, object]

    @property
    def command_line(self) -> str:
        """The same call in a shell."""
        words = ["ctlyap", self.command, self.model]
        for name, value in self.options.items():
            flag = f"--{name.replace('_', '-')}"
            if isinstance(value, dict):
                for parameter, text in value.items():
                    words += ["--set", f"{parameter}={text}"]
            elif value is True:
                words.append(flag)
            else:
                words += [flag, str(value)]
        return " ".join(f'"{word}"' if "'" in word else shlex.quote(word) for word in words)


def _question(command: str, source: str, about: str, model: str, **options: object) -> Question:
    return Question(source, about, command, model, options)


_rate, _verify, _bound = (partial(_question, command) for command in ("rate", "verify", "bound"))

QUESTIONS: tuple[Question, ...] = (
    _rate("Theorem 1", "gradient flow, every mu", "gradient-flow", closed_form=True),
    _rate("Theorem 4", "gradient flow, convex", "gradient-flow"),
    _rate("Theorem 5", "oscillator, P >= 0", "damped-oscillator", mu=1, psd=True),
    _rate("Corollary 6", "oscillator, every mu", "damped-oscillator", closed_form=True),
    _rate("Theorem 7", "Nesterov's flow", "nesterov-flow"),
    _verify("Theorem 7", "its V", "nesterov-flow", lyapunov="t^2*f(x) + 2*|x + t/2*x'|^2"),
    _rate("Corollary 8", "a step size, strongly convex", _SCHEDULE, mu=1),
    _rate("Corollary 8", "a step size, convex", _SCHEDULE),
    _rate("Theorem 11", "damping 3/(t+1)", "x'' + 3/(t+1)*x' + grad(x) = 0"),
    _rate("Corollary 12", "constant damping 10", "damped-oscillator", mu=1, params={"b": "10"}),
    _verify(
        "Corollary 12",
        "V as printed, for damping 4/t",
        "nesterov-flow",
        params={"r": "4"},
        lyapunov="t^2*f(x) + |2*x + t*x'|^2/2",
    ),
    _verify(
        "Corollary 12",
        "V corrected, for damping 4/t",
        "nesterov-flow",
        params={"r": "4"},
        lyapunov="t^2*f(x) + |2*x + t*x'|^2/2 + |x|^2",
    ),
    _rate("Damping r/t", "r = 5", "nesterov-flow", params={"r": "5"}),
    _rate("Damping r/t", "r = 2", "nesterov-flow", params={"r": "2"}),
    _rate("Remark 10", "gradient flow in the time t^2", "x' = -2*t*grad(x)"),
    _rate("Remark 13", "Nesterov's flow in the time t^2", "x'' + 5/t*x' + 4*t^2*grad(x) = 0"),
    _bound("Section 3.1.1", "constant step, strongly convex", "sgd-flow", mu=1, L=10),
    _bound("Section 3.1.2", "constant step, convex", "sgd-flow", L=1, lyapunov="t*f(x) + |x|^2/2"),
    _bound(
        "Corollary 16", "the best diminishing step", "sgd-flow", L=1, params={"h": "(t+1)^(-a)"}
    ),
    _bound("Corollary 16", "the step 1/sqrt(t+1)", "sgd-flow", L=1, params={"h": "(t+1)^(-1/2)"}),
    _bound("Corollary 16", "the step 1/(t+1)", "sgd-flow", L=1, params={"h": "1/(t+1)"}),
    _bound("Theorem 17", "averaging, constant step", "averaged-sgd-flow", at="z"),
    _bound(
        "Corollary 18",
        "averaging, the best step",
        "averaged-sgd-flow",
        at="z",
        params={"h": "(t+1)^(-a)"},
    ),
    _bound(
        "Theorem 19",
        "weights t + 1, strongly convex",
        _WEIGHTED,
        mu=1,
        at="z",
        params={"h": "2/(t+1)", "w": "2*(t+1)/(t*(t+2))"},
    ),
    _bound(
        "Theorem 19",
        "weights 1/sqrt(t), convex",
        _WEIGHTED,
        at="z",
        params={"h": "t^(-1/2)", "w": "1/(2*t)"},
    ),
    _bound("Primal averaging", "the step 1/sqrt(t+1)", _PRIMAL, params={"h": "(t+1)^(-1/2)"}),
    _bound(
        "Equation 29",
        "Nesterov's flow with noise",
        _SECOND,
        params={"b": "3", "h": "1"},
        lyapunov="t^2*f(x) + 2*|x + t/2*x'|^2",
    ),
    _bound("Theorem 20", "V holds f only at the average", _AVERAGED, at="z", values="z"),
    _bound("Theorem 21", "the best step, damping 3/t", _SECOND, params={"b": "3", "h": "t^(-a)"}),
    _bound("Theorem 21", "the best step, damping 1/t", _SECOND, params={"b": "1", "h": "t^(-a)"}),
    _rate("Reading note", "gradient descent", "gradient-descent", mu=1, L=10),
)
