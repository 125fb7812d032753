"""The step ``rules``: backward-chaining rule induction, with one round's goals shared among tasks."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from exprlake.analyses.regulators import tables
from exprlake.analyses.regulators.cohorts import PooledCohorts
from exprlake.analyses.regulators.settings import RegulatorsSettings
from exprlake.analyses.regulators.steps import StepInput, StepResult
from exprlake.errors import counted, few
from exprlake.stats.regulators.chaining import Condition, Goal, GoalRules, RuleLearner, chain, explain

CROSS_VALIDATION_FITS = 10


@dataclass(frozen=True)
class _RuleFinder:
    """The task: find the rules for one goal. A worker reads the values once for all of its goals."""

    cohort: PooledCohorts
    settings: RegulatorsSettings

    @cached_property
    def learner(self) -> RuleLearner:
        return RuleLearner(self.cohort.values(), self.settings.guards)

    def __call__(self, goal: Goal) -> GoalRules:
        return explain(self.learner, self.cohort.status_s, goal, self.settings.rule_bootstraps, self.settings.seed)

    def __reduce__(self) -> tuple:
        return type(self), (self.cohort, self.settings)  # without the learner


def induce(step: StepInput) -> StepResult:
    """Rules that predict the subtype, then rules that predict their conditions, round after round."""
    settings = step.settings
    genes = step.cohort.genes
    finder = _RuleFinder(step.cohort, settings)
    size_of_goal = len(genes) * len(step.cohort.samples) * (settings.rule_bootstraps + CROSS_VALIDATION_FITS)

    def explain_all(goals: list[Goal]) -> list[GoalRules]:
        label = f"Rules, round {len(goals[0].lineage) + 1} of at most {settings.rounds}"
        return step.context.map(finder, goals, label, size_of_goal * len(goals))

    def text(condition: Condition) -> str:
        return f"{genes[condition.gene]} {'>' if condition.above else '<='} {condition.threshold:.3f}"

    explained, passed_over = chain(explain_all, settings.rounds, settings.max_goals)
    step.facts["goals_passed_over"] = passed_over
    rules = []
    edges = []
    for goal_rules in explained:
        condition = goal_rules.goal.condition
        goal = {"round": len(goal_rules.goal.lineage) + 1, "goal": text(condition) if condition else settings.subtype}
        for rule in goal_rules.rules:
            counts = {"covered": rule.covered, "correct": rule.positives, "confidence": rule.confidence}
            conditions = " and ".join(map(text, rule.conditions))
            rules.append({**goal, **counts, "rule": conditions, "cv_accuracy": goal_rules.accuracy})
        for gene, frequency in goal_rules.frequencies.items():
            ends = {"gene_a": genes[gene], "gene_b": genes[condition.gene] if condition else None}
            edges.append(goal | ends | {"frequency": frequency})

    summary = f"Rules: none predicts {settings.subtype} better than the best of so many genes would by chance."
    if rules:
        first = [f"{rule['rule']} ({rule['correct']} of {rule['covered']})" for rule in rules if rule["round"] == 1]
        used = dict.fromkeys(edge["gene_a"] for edge in edges)
        summary = (
            f"Rules for {settings.subtype}: {'; or '.join(first)}. Their cross-validated balanced accuracy is "
            f"{explained[0].accuracy:.2f}. Chaining back links {counted(len(used), 'gene')}: {few(used, 10)}."
        )
    return StepResult({tables.RULES: pd.DataFrame(rules), tables.RULE_EDGES: pd.DataFrame(edges)}, [summary])
