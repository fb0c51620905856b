"""PEPit's own examples as an outside reference: `python -m ctlyap_benchmarks.pepit`."""

from ctlyap_benchmarks.pepit import one_function, splitting
from ctlyap_benchmarks.pepit.lacking import LACKING
from ctlyap_benchmarks.pepit.question import Question, agree

QUESTIONS = sorted([*one_function.QUESTIONS, *splitting.QUESTIONS], key=lambda q: q.example)

__all__ = ["LACKING", "QUESTIONS", "Question", "agree"]
