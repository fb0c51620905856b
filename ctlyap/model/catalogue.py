"""Named models. Each is data: equations, default parameters and a source."""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ctlyap.errors import ModelError
from ctlyap.language.grammar import MAX_LENGTH


@dataclass(frozen=True)
class Model:
    """Equations, with default values for their parameters (expressions in `mu` and `L`)."""

    equations: str
    defaults: Mapping[str, str] = field(default_factory=dict)
    source: str = ""
    classes: Mapping[str, str] = field(default_factory=dict)
    """Default classes, which may use `mu` and `L`."""
    at: str | None = None
    measure: str | None = None
    initial: str | None = None
    """With `at` and `measure`, the defaults: what the method's own guarantee is about."""

    def __and__(self, other: Model) -> Model:
        """The model with the equations of both."""
        defaults, classes = {**self.defaults, **other.defaults}, {**self.classes, **other.classes}
        return Model(f"{self.equations}\n{other.equations}", defaults, classes=classes)


_MOMENTUM = (
    "y[k] = x[k] + gamma*(x[k] - x[k-1]); x[k+1] = x[k] + beta*(x[k] - x[k-1]) - alpha*grad(y[k])"
)
_B = {"B": "strongly-monotone(mu)&lipschitz(L)"}
_THETA = "theta[0] = 1; theta[k+1] = (1 + sqrt(1 + 4*theta[k]^2))/2"
_RATIO = "(1 - sqrt(mu/L))/(1 + sqrt(mu/L))"

CATALOGUE: Mapping[str, Model] = {
    "gradient-flow": Model("x' = -grad(x)", {}, "Cauchy (1847)"),
    "damped-oscillator": Model("x'' + b*x' + grad(x) = 0", {"b": "2*sqrt(mu)"}, "Polyak (1964)"),
    "nesterov-flow": Model("x'' + r/t*x' + grad(x) = 0", {"r": "3"}, "Su, Boyd and Candès (2016)"),
    "gradient-descent": Model(
        "x[k+1] = x[k] - alpha*grad(x[k])", {"alpha": "1/L"}, "Cauchy (1847)"
    ),
    "heavy-ball": Model(
        "x[k+1] = x[k] + beta*(x[k] - x[k-1]) - alpha*grad(x[k])",
        {"alpha": "4/(L*(1 + sqrt(mu/L))^2)", "beta": f"({_RATIO})^2"},
        "Polyak (1964)",
    ),
    "nesterov": Model(
        _MOMENTUM, {"alpha": "1/L", "beta": _RATIO, "gamma": "beta"}, "Nesterov (2004)"
    ),
    "triple-momentum": Model(
        _MOMENTUM,
        {
            "alpha": "(2 - sqrt(mu/L))/L",
            "beta": "(1 - sqrt(mu/L))^2/(1 + sqrt(mu/L))",
            "gamma": "beta/(2 - sqrt(mu/L))",
        },
        "Van Scoy, Freeman and Lynch (2018)",
    ),
    "robust-momentum": Model(
        _MOMENTUM,
        {
            "rho": "1 - (sqrt(mu/L) + mu/L)/2",
            "alpha": "(1 - rho)^2*(1 + rho)/mu",
            "beta": "L*rho^3/(L - mu)",
            "gamma": "mu*rho^3/((L - mu)*(1 - rho)^2*(1 + rho))",
        },
        "Cyrus, Hu, Van Scoy and Lessard (2018)",
    ),
    "restarted-nesterov": Model(
        "x[k+1] = y[k] - alpha*grad(y[k]); y[k+1] = x[k+1] + beta*(x[k+1] - x[k])",
        {"N": "5", "alpha": "1/L", "beta": "(theta(mod(k, N) + 1) - 1)/theta(mod(k, N) + 2)"},
        "Nesterov (2013)",
    ),
    "line-search": Model("x[k+1] = search(x[k], grad(x[k]))", {}, "Cauchy (1847)"),
    "subspace-search": Model(
        "x[k+1] = search(x[k], x[k] - x[k-1], grad(x[k]))", {}, "Miele and Cantrell (1969)"
    ),
    "sgd-flow": Model("x' = -h*grad(x) + h*noise", {"h": "1"}, "Li, Tai and E (2017)"),
    "averaged-sgd-flow": Model(
        "x' = -h*grad(x) + h*noise; z' = (x - z)/t", {"h": "1"}, "Polyak and Juditsky (1992)"
    ),
    "proximal-point": Model("x[k+1] = prox(f, gamma, x[k])", {"gamma": "1"}, "Martinet (1970)"),
    "proximal-gradient": Model(
        "x[k+1] = prox(g, gamma, x[k] - gamma*grad(f, x[k]))", {"gamma": "1/L"}, "Passty (1979)"
    ),
    "accelerated-proximal-gradient": Model(
        "y[k] = x[k] + beta*(x[k] - x[k-1]); x[k+1] = prox(g, gamma, y[k] - gamma*grad(f, y[k]))",
        {"gamma": "1/L", "beta": _RATIO},
        "Beck and Teboulle (2009)",
    ),
    "forward": Model(
        "x[k+1] = x[k] - gamma*B(x[k])", {"gamma": "mu/L^2"}, "Zarantonello (1960)", _B
    ),
    "forward-backward": Model(
        "x[k+1] = resolvent(A, gamma, x[k] - gamma*B(x[k]))",
        {"gamma": "mu/L^2"},
        "Passty (1979)",
        _B,
    ),
    "extragradient": Model(
        "y[k] = x[k] - gamma*B(x[k]); x[k+1] = x[k] - gamma*B(y[k])",
        {"gamma": "1/(2*L)"},
        "Korpelevich (1976)",
        _B,
    ),
    "optimistic-gradient": Model(
        "x[k+1] = x[k] - gamma*(2*B(x[k]) - B(x[k-1]))", {"gamma": "1/(3*L)"}, "Popov (1980)", _B
    ),
    "tseng": Model(
        "y[k] = resolvent(A, gamma, x[k] - gamma*B(x[k])); "
        "x[k+1] = y[k] - gamma*(B(y[k]) - B(x[k]))",
        {"gamma": "1/(2*L)"},
        "Tseng (2000)",
        _B,
    ),
    "forward-reflected-backward": Model(
        "x[k+1] = resolvent(A, gamma, x[k] - gamma*(2*B(x[k]) - B(x[k-1])))",
        {"gamma": "1/(3*L)"},
        "Malitsky and Tam (2020)",
        _B,
    ),
    "douglas-rachford": Model(
        "x[k] = prox(f, gamma, z[k]); y[k] = prox(g, gamma, 2*x[k] - z[k]); "
        "z[k+1] = z[k] + lambda*(y[k] - x[k])",
        {"gamma": "1/sqrt(mu*L)", "lambda": "1"},
        "Lions and Mercier (1979)",
    ),
    "admm": Model(
        "x[k+1] = prox(f, gamma, z[k] - u[k]); z[k+1] = prox(g, gamma, x[k+1] + u[k]); "
        "u[k+1] = u[k] + x[k+1] - z[k+1]",
        {"gamma": "1/sqrt(mu*L)"},
        "Gabay and Mercier (1976)",
    ),
    "davis-yin": Model(
        "x[k] = prox(g, gamma, z[k]); y[k] = prox(h, gamma, 2*x[k] - z[k] - gamma*grad(f, x[k])); "
        "z[k+1] = z[k] + lambda*(y[k] - x[k])",
        {"gamma": "1/L", "lambda": "1"},
        "Davis and Yin (2017)",
        {"g": "convex&smooth(L)"},
    ),
    "chambolle-pock": Model(
        "x[k+1] = prox(f, tau, x[k] - tau*u[k]); "
        "v[k] = u[k]/sigma + x[k+1] + omega*(x[k+1] - x[k]); "
        "u[k+1] = sigma*(v[k] - prox(g, 1/sigma, v[k]))",
        {"tau": "1/sqrt(mu*L)", "sigma": "1/tau", "omega": "1"},
        "Chambolle and Pock (2011)",
    ),
    "fast-gradient": Model(
        "y[k] = x[k] + beta*(x[k] - x[k-1]); x[k+1] = y[k] - alpha*grad(y[k])",
        {"alpha": "1/L", "beta": "(k - 1)/(k + 2)"},
        "Nesterov (1983), with the momentum of Su, Boyd and Candès (2016)",
        at="x",
    ),
    "fista": Model(
        f"{_THETA}; x[k+1] = prox(g, gamma, y[k] - gamma*grad(f, y[k])); "
        "y[k+1] = x[k+1] + (theta[k] - 1)/theta[k+1]*(x[k+1] - x[k])",
        {"gamma": "1/L"},
        "Beck and Teboulle (2009)",
        at="x",
    ),
    "ogm": Model(
        f"{_THETA}; theta[steps] = (1 + sqrt(1 + 8*theta[steps-1]^2))/2; "
        "y[k+1] = x[k] - grad(x[k])/L; "
        "x[k+1] = y[k+1] + ((theta[k] - 1)*(y[k+1] - y[k]) + theta[k]*(y[k+1] - x[k]))/theta[k+1]",
        source="Kim and Fessler (2016)",
    ),
    "ogm-g": Model(
        "theta[steps] = 1; theta[k] = (1 + sqrt(1 + 4*theta[k+1]^2))/2; "
        "theta[0] = (1 + sqrt(1 + 8*theta[1]^2))/2; y[k+1] = x[k] - grad(x[k])/L; "
        "x[k+1] = y[k+1] + (2*theta[k+1] - 1)/(2*theta[k] - 1)"
        "*((1 - 1/theta[k])*(y[k+1] - y[k]) + y[k+1] - x[k])",
        source="Kim and Fessler (2021)",
        measure="gradient",
        initial="value",
    ),
    "item": Model(
        "a[0] = 0; a[k+1] = ((1 + q)*a[k] + 2 + 2*sqrt((1 + a[k])*(1 + q*a[k])))/(1 - q)^2; "
        "beta[k] = a[k]/((1 - q)*a[k+1]); "
        "delta[k] = ((1 - q)^2*a[k+1] - (1 + q)*a[k])/(2*(1 + q + q*a[k])); "
        "y[k] = z[k] + beta[k]*(x[k] - z[k]); x[k+1] = y[k] - grad(y[k])/L; "
        "z[k+1] = z[k] + delta[k]*(q*(y[k] - z[k]) - grad(y[k])/L)",
        {"q": "mu/L"},
        "Taylor and Drori (2023)",
        at="z",
        measure="distance",
    ),
    "silver-steps": Model(
        "x[k+1] = x[k] - (1 + (1 + sqrt(2))^(valuation(k + 1, 2) - 1))/L*grad(x[k])",
        source="Altschuler and Parrilo (2025)",
    ),
    "krasnoselskii-mann": Model(
        "x[k+1] = (1 - lambda)*x[k] + lambda*T(x[k])",
        {"lambda": "1/2"},
        "Mann (1953) and Krasnoselskii (1955)",
    ),
    "halpern": Model(
        "x[k+1] = beta*x[0] + (1 - beta)*T(x[k])", {"beta": "1/(k + 2)"}, "Halpern (1967)"
    ),
    "accelerated-proximal-point": Model(
        "x[k+1] = resolvent(A, gamma, y[k]); "
        "y[k+1] = x[k+1] + k/(k + 2)*(x[k+1] - 2*x[k] + y[k-1])",
        {"gamma": "1"},
        "Kim (2021)",
    ),
    "fast-extragradient": Model(
        "y[k] = x[k] + (x[0] - x[k] - k*gamma*B(x[k]))/(k + 1); "
        "x[k+1] = x[k] + (x[0] - x[k])/(k + 1) - gamma*B(y[k])",
        {"gamma": "1/L"},
        "Lee and Kim (2021)",
        _B,
    ),
}


def find_model(model: Model | str | os.PathLike[str]) -> Model:
    """The model behind a catalogue name, equations or the path of a file of equations."""
    if isinstance(model, Model):
        return model
    if isinstance(model, str):
        if model.strip() in CATALOGUE:
            return CATALOGUE[model.strip()]
        if not os.path.exists(model):
            if re.search(r"[=＝←≔]|^\s*$", model):
                return Model(model)
            if re.fullmatch(r".*\.[A-Za-z]{1,5}", model):
                raise ModelError(f"cannot read {model}: there is no such file")
            if re.search(r"['′″\[(\\]", model):
                return Model(model)
            close = difflib.get_close_matches(model.lower(), CATALOGUE, n=1)
            hint = f"did you mean {close[0]}?" if close else "`ctlyap models` lists the names"
            raise ModelError(f"{model!r:.60} is not a model name, a file or an equation: {hint}")
    elif not isinstance(model, os.PathLike):
        raise ModelError(f"a model is a name, equations or a path, not {type(model).__name__}")
    try:
        with Path(model).open(encoding="utf-8-sig") as file:
            text = file.read(MAX_LENGTH + 1)
        if "\0" in text:
            raise UnicodeError
        return Model(text)
    except UnicodeError:
        raise ModelError(f"{model} is not UTF-8 text: save it as UTF-8") from None
    except OSError as error:
        raise ModelError(f"cannot read {model}: {error.strerror}") from None
