"""What the rows say about each engine."""

import statistics
from typing import NamedTuple

from ctlyap_benchmarks.measure import Row
from ctlyap_benchmarks.store import Run


class Score(NamedTuple):
    """One engine over a suite."""

    engine: str
    solved: int
    false_claims: int
    warm: float
    """The shifted geometric mean of the seconds, where a failure is charged the time limit."""
    cold: float
    over_best: float | None
    """Its time over the best single engine's, as a geometric mean over what any of those solved."""
    memory: int


def table_of(run: Run) -> dict[str, dict[str, Row]]:
    """The rows by engine and problem, for the problems that every engine has run."""
    found: dict[str, dict[str, Row]] = {}
    for row in run.rows:
        found.setdefault(row.engine, {})[row.problem] = row
    shared = [
        p for p in dict.fromkeys(r.problem for r in run.rows) if all(p in f for f in found.values())
    ]
    return {engine: {p: rows[p] for p in shared} for engine, rows in found.items() if shared}


def best_times(run: Run) -> dict[str, float]:
    """For each problem that an engine other than `auto` solved, the least warm time."""
    best: dict[str, float] = {}
    for row in (
        r
        for rows in table_of(run).values()
        for r in rows.values()
        if r.solved and r.engine != "auto"
    ):
        best[row.problem] = min(row.warm[1], best.get(row.problem, row.warm[1]))
    return best


def shift_of(run: Run) -> float:
    """The mean's shift, which is on the suite's own scale: the median of the best times."""
    return statistics.median(best_times(run).values() or [0.0])


def shifted_mean(times: list[float], shift: float) -> float:
    """A geometric mean in which times far below `shift` do not dominate."""
    return statistics.geometric_mean(time + shift for time in times) - shift


def scores(run: Run) -> list[Score]:
    """The engines, those that solve most first, and among them the quickest."""
    found, best, shift, limit = [], best_times(run), shift_of(run), run.limits.seconds
    for engine, rows in table_of(run).items():
        warm = {p: row.warm[1] if row.solved else limit for p, row in rows.items()}
        cold = [row.cold[1] if row.solved else limit for row in rows.values()]
        counts = (sum(r.solved for r in rows.values()), sum(r.false_claim for r in rows.values()))
        means = (shifted_mean(list(warm.values()), shift), shifted_mean(cold, shift))
        ratio = statistics.geometric_mean(warm[p] / best[p] for p in best) if best else None
        found.append(Score(engine, *counts, *means, ratio, max(r.memory for r in rows.values())))
    return sorted(found, key=lambda score: (-score.solved, score.warm))


def recommended(run: Run) -> str | None:
    """The single engine that solves most, soonest."""
    ranked = sorted((s for s in scores(run) if s.solved), key=lambda s: s.engine == "auto")
    return ranked[0].engine if ranked else None


def advice(run: Run) -> str:
    """The recommendation, in plain words."""
    ranked, name = {score.engine: score for score in scores(run)}, recommended(run)
    if name is None:
        return "No engine gave an answer that passed the check. Try a lower level or wider limits."
    best, count, auto = ranked[name], len(table_of(run)[name]), ranked.get("auto")

    def record(score: Score) -> str:
        solved = f"{score.solved} of {count} problems"
        if count <= 1:
            solved = "it" if score.solved else "nothing"
        if score is best:
            return f"solved {solved}"
        return f"solved {solved} in {score.warm / best.warm:.3g} times {name}'s time"

    others = [score for score in ranked.values() if score.engine not in (name, "auto")]
    sentences = [f"Use {name}, which {record(best)}"]
    if auto and auto is not best:
        if (auto.solved, -auto.warm) > (best.solved, -0.9 * best.warm):
            sentences = [
                f"Keep auto, the default: it {record(auto)}",
                f"The best single engine is {name}, which {record(best)}",
            ]
        else:
            sentences.append(f"The default, auto, {record(auto)}")
    if rival := next((score for score in others if score.solved), None):
        sentences.append(f"Next comes {rival.engine}, which {record(rival)}")
    equals = [score for score in others if score.solved == best.solved]
    if (soonest := min(equals, key=lambda s: s.cold, default=best)).cold < 0.8 * best.cold:
        sentences.append(f"For one answer from a fresh process, {soonest.engine} is sooner")
    if liars := [score.engine for score in ranked.values() if score.false_claims]:
        sentences.append(f"Do not take the status of {', '.join(liars)} unchecked: a claim failed")
    return ". ".join(sentences) + "."


def changes(old: Run, new: Run) -> list[tuple[str, float | None, list[str], list[str]]]:
    """For each engine of both: new time over old where both solved, and what it gained and lost."""
    found, before = [], table_of(old)
    for engine, rows in table_of(new).items():
        pairs = [(before[engine][p], row) for p, row in rows.items() if p in before.get(engine, ())]
        pairs = [(a, b) for a, b in pairs if a.digest == b.digest]
        ratios = [b.warm[1] / a.warm[1] for a, b in pairs if a.solved and b.solved]
        gained = [b.problem for a, b in pairs if b.solved and not a.solved]
        lost = [b.problem for a, b in pairs if a.solved and not b.solved]
        if pairs:
            found.append(
                (engine, statistics.geometric_mean(ratios) if ratios else None, gained, lost)
            )
    return found
