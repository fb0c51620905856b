"""The problems of each suite."""

import hashlib
import math
import os
import re
from collections.abc import Callable, Iterator
from decimal import Decimal, InvalidOperation
from functools import partial
from pathlib import Path
from typing import Any

import ctlyap
from ctlyap.files import read_rows
from ctlyap.sdp import planted
from ctlyap_benchmarks.cases import Case, Truth

_SUFFIXES = (".dat-s", ".sdpa", ".cbf")


def _rate(
    name: str, rate: float, family: str = "", size: float | None = None, **question: Any
) -> Case:
    return Case(name, Truth("proved", rate), question=question, family=family, size=size)


def _restart_rate(period: int, kappa: float) -> float:
    """The rate of restarted Nesterov on μx²/2, which is the worst case for short periods."""
    x = y = theta = 1.0
    for _ in range(period):
        later, step = (1 + math.sqrt(4 * theta**2 + 1)) / 2, y * (1 - 1 / kappa)
        x, y, theta = step, step + (theta - 1) / later * (step - x), later
    return math.pow(y, 1 / period)


def lyapunov() -> Iterator[Case]:
    """Rate searches and single solves with known answers."""
    triple: dict[str, Any] = {"model": "triple-momentum"}
    for kappa in (1e1, 1e4, 1e8):
        name = f"triple-momentum-kappa-{kappa:.0e}"
        yield _rate(name, 1 - kappa**-0.5, "condition number", kappa, **triple, mu=1, L=kappa)
    for unit in (1e-8, 1e6):
        name = f"oscillator-mu-{unit:.0e}"
        yield _rate(name, 4 * math.sqrt(unit) / 3, model="damped-oscillator", mu=unit)
    for history in (2, 4):
        name = f"triple-momentum-history-{history}"
        yield _rate(name, 0.9, "history", history, **triple, mu=1e4, L=1e6, history=history)
    for period in (2, 5, 10):
        question: dict[str, Any] = {
            "model": "restarted-nesterov",
            "mu": 1,
            "L": 1000,
            "params": {"N": period},
        }
        yield _rate(
            f"restart-{period}", _restart_rate(period, 1000), "restart period", period, **question
        )
    question = {"model": "heavy-ball", "mu": 1, "L": 10}
    yield Case("heavy-ball", Truth("proved", 0.8602209, 1e-7), question=question)
    for model, rate, status in (
        ("gradient-descent", 0.901, "optimal"),
        ("nesterov", 0.752, "optimal"),
        ("nesterov", 0.75, "infeasible"),
        ("heavy-ball", 0.87, "optimal"),
    ):
        make = partial(ctlyap.rate_problem, model, rate, mu=1, L=10)
        yield Case(f"solve-{model}-at-{rate}", Truth(status), make)


def _planted(
    name: str, build: Callable[[], planted.Planted], family: str = "", size: int | None = None
) -> Case:
    _, status, value, _ = build()
    return Case(name, Truth(status, value), lambda: build().problem, family=family, size=size)


def generated(seed: int) -> Iterator[Case]:
    """Problems that are built around their answer. The seed also moves their sizes a little."""

    def grown(size: int) -> int:
        return size + size * (seed * 7 % 10) // 20

    for n in map(grown, (4, 10, 24, 50)):
        build = partial(planted.optimal, ctlyap.Cone(0, n, (n,)), 2 * n, seed)
        yield _planted(f"dense-{n}", build, "dense block", n)
    for n in map(grown, (30, 80)):
        build = partial(planted.optimal, ctlyap.Cone(0, 0, (n,)), 3 * n, seed, 4 / n**2)
        yield _planted(f"sparse-{n}", build, "sparse block", n)
    for count in map(grown, (20, 150)):
        build = partial(
            planted.optimal, ctlyap.Cone(3, count, (3,) * count), 2 * count, seed, 1 / count
        )
        yield _planted(f"blocks-{count}", build, "small blocks", count)
    for share in (0.2, 0.5):
        build = partial(planted.optimal, ctlyap.Cone(0, 5, (grown(16), 8)), 40, seed, 1.0, share)
        yield _planted(f"degenerate-{share}", build)
    for n in map(grown, (6, 30)):
        build = partial(planted.infeasible, ctlyap.Cone(0, n, (n,)), 2 * n, seed)
        yield _planted(f"infeasible-{n}", build, "infeasible block", n)
    yield _planted(
        "unbounded", partial(planted.unbounded, ctlyap.Cone(0, 4, (grown(10),)), 15, seed)
    )


def _stem(name: str) -> str:
    name = re.sub(r"(?i)\.gz$", "", name)
    return next((name[: -len(s)] for s in _SUFFIXES if name.lower().endswith(s)), name)


def _truth(text: str) -> Truth:
    """A value, good to its last digit; or a status, which may be in SDPLIB's words."""
    words = " ".join(text.lower().replace("_", " ").split())
    statuses = {"primal infeasible": "infeasible", "dual infeasible": "unbounded"}
    if statuses.get(words, words) in ("infeasible", "unbounded", "optimal"):
        return Truth(statuses.get(words, words))
    number = Decimal(text.replace("−", "-"))
    if not math.isfinite(number):
        raise InvalidOperation
    return Truth("optimal", float(number), 10.0 ** min(int(number.as_tuple().exponent), 100))


def _columns(header: list[str]) -> tuple[int, int] | None:
    """The places of the name and the value, if this row is a header that says so."""
    name, value = (
        [place for place, title in enumerate(header) if re.search(words, title.lower())]
        for words in (r"\b(problem|name|file|instance)$", "optim|objective|value|reference")
    )
    return (name[0], value[0]) if name and len(value) == 1 and name[0] != value[0] else None


def references(path: str | os.PathLike[str]) -> dict[str, Truth]:
    """A CSV file with each problem's name, and then its optimal value or its status."""
    rows, found = read_rows(path), dict[str, Truth]()
    columns = _columns(rows[0][1]) if rows else None
    for line, row in rows[bool(columns) :]:
        name, text = ("".join(row[place : place + 1]) for place in columns or (0, 1))
        place = f"{path}, line {line}"
        beyond = row[len(rows[0][1]) if columns else 2 :]
        if any(re.fullmatch(r"[-+]?[0-9][-+0-9.eE]*", cell) for cell in beyond):
            raise ctlyap.LmiError(
                f"{place} has several numbers: title the columns `problem` and `optimal`, and "
                "write numbers with a decimal point"
            )
        try:
            truth = _truth(text) if text else Truth()
        except InvalidOperation, ValueError:
            if line == rows[0][0] and not re.search("[0-9]", text):
                continue
            raise ctlyap.LmiError(f"{place}: {text!r} is no value or status") from None
        if found.setdefault(_stem(name), truth) != truth:
            raise ctlyap.LmiError(f"{place}: {name!r} has two different values")
    return found


def file_case(path: Path, truth: Truth) -> Case:
    """The problem in a file."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:12]
    return Case(
        path.name,
        truth,
        partial(ctlyap.read_problem, path.resolve()),
        digest=f"{digest} {truth.status} {truth.value}",
    )


def folder(data: Path, reference: Path | None) -> Iterator[Case]:
    """The SDPA and CBF files of a folder. By default its `optimal.csv` has their answers."""
    own = data / "optimal.csv"
    known = references(reference or own) if reference or own.exists() else {}
    files = [
        p for p in sorted(data.iterdir()) if p.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
    ]
    if not files:
        raise ctlyap.LmiError(f"{data} holds no file that ends in {', '.join(_SUFFIXES)}")
    if (reference or known) and not known.keys() & {_stem(path.name) for path in files}:
        raise ctlyap.LmiError(f"{reference or own} names none of the files in {data}")
    return (file_case(path, known.get(_stem(path.name), Truth())) for path in files)


def suite(name: str, data: Path | None, reference: Path | None, seed: int) -> list[Case]:
    """The cases of a suite. With `data`, its name is only a label."""
    if data is not None and name not in ("lyapunov", "generated"):
        return list(folder(data, reference))
    if data or reference or name not in ("lyapunov", "generated", "control"):
        raise ctlyap.LmiError(
            "the suite is lyapunov, generated or control; or sdplib or any other name, "
            "with --data DIR"
        )
    if name == "control":
        from ctlyap_benchmarks.control import control  # It loads scipy.signal, which is slow.

        return list(control(seed))
    return list(lyapunov() if name == "lyapunov" else generated(seed))
