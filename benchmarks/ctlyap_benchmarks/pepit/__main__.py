"""Runs the examples through both programs, and prints a line for each."""

import importlib.util
import sys

from ctlyap_benchmarks.pepit import LACKING, QUESTIONS, agree


def main(words: list[str]) -> int:
    """Compare the examples whose names hold one of the words, or all. 0 means that they agree."""
    chosen = [q for q in QUESTIONS if not words or any(word in q.example for word in words)]
    if not chosen:
        print("usage: python -m ctlyap_benchmarks.pepit [PART OF A NAME]...", file=sys.stderr)
        return 2
    if importlib.util.find_spec("PEPit") is None:
        print("this needs PEPit: pip install 'ctlyap[bench]'", file=sys.stderr)
        return 2
    print(f"{'':8}{'ctlyap':14}{'PEPit':14}example")
    agreed = 0
    for question in chosen:
        ours, theirs = question.ours(), question.theirs()
        agreed += agree(ours, theirs)
        verdict = "same" if agree(ours, theirs) else "DIFFERS"
        shown = "no proof" if ours is None else f"{ours:.7g}"
        print(f"{verdict:8}{shown:14}{theirs:<14.7g}{question.example}", flush=True)
    others = sum(map(len, LACKING.values()))
    print(f"{agreed} of {len(chosen)} agree. {others} further examples cannot be stated.")
    return 0 if agreed == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
