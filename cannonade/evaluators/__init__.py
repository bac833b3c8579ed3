"""Scoring. Importing this is cheap: V8, torch and the parsers load in helper processes, on first use."""

from cannonade.evaluators.grader import Grader, needs_judge
from cannonade.evaluators.judge import Judge
from cannonade.evaluators.measures.literal import terms_at_fault
from cannonade.evaluators.syntax import syntax_problems
from cannonade.evaluators.table import EVALUATORS, Evaluator
from cannonade.evaluators.validation import problems

__all__ = ["EVALUATORS", "Evaluator", "Grader", "Judge", "needs_judge", "problems", "syntax_problems", "terms_at_fault"]
