"""The job: survey each population, fit its correction, correct and store every study, and compare before with after."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.harmonize import tables
from exprlake.analyses.harmonize.cohorts import Member, Plan, plan
from exprlake.analyses.harmonize.correcting import STAGES, BeforeAndAfter, Corrected, Corrector, compare_stages
from exprlake.analyses.harmonize.founding import FOUNDING_VALUES, Foundation, Founders, merge_founders
from exprlake.analyses.harmonize.settings import HarmonizeSettings
from exprlake.analyses.harmonize.summary import summarise
from exprlake.analyses.harmonize.survey import Survey, add_up
from exprlake.cluster import planner
from exprlake.compendium.catalog import known_lists
from exprlake.compendium.scratch import Scratch
from exprlake.compendium.store import StudyWriter
from exprlake.errors import counted
from exprlake.stats.combat import covariate_effects

OVERHEAD = 100
"""A study costs as much as this many more samples would."""
SURVEY_COST = 1
CORRECTING_COST = 3
XPN_COST = 5
"""These are the time of each value, in values of a stage's size."""
PassFunction = Callable[[list[Member]], Any]


@dataclass(frozen=True)
class _Passes:
    """Passes over the studies of several populations at once, each by a function of its own."""

    context: Context[HarmonizeSettings]
    tasks: list[tuple[int, list[Member]]]
    """The number of a population, and consecutive members. The cuts depend on nothing else, so neither do sums."""

    def map(self, functions: Mapping[int, PassFunction], label: str, cost: float) -> dict[int, list[Any]]:
        """By population, the answers for its batches of members."""
        tasks, sizes = self._tasks_of(functions, cost)
        answers: dict[int, list[Any]] = {number: [] for number in functions}
        for answer in self.context.map(partial(_answer, functions), tasks, label, sizes):
            for number, own in answer.items():
                answers[number].append(own)
        return answers

    def add_up(self, functions: Mapping[int, PassFunction], label: str, cost: float) -> dict[int, Any]:
        """By population, the field-wise sum of the answers, which are named tuples."""
        if not functions:
            return {}
        tasks, sizes = self._tasks_of(functions, cost)
        return self.context.reduce(partial(_answer, functions), tasks, _added, label, sizes)

    def _tasks_of(
        self, functions: Mapping[int, PassFunction], cost: float
    ) -> tuple[list[tuple[int, list[Member]]], list[float]]:
        tasks = [(number, members) for number, members in self.tasks if number in functions]
        return tasks, [cost * sum(map(_size, members)) for _, members in tasks]


def _size(member: Member) -> int:
    return (len(member.samples) + OVERHEAD) * len(member.features)


def _answer(functions: Mapping[int, PassFunction], task: tuple[int, list[Member]]) -> dict[int, Any]:
    number, members = task
    return {number: functions[number](members)}


def _added(one: dict[int, Any], other: dict[int, Any]) -> dict[int, Any]:
    """Merge two answers by population, adding up field by field where both have one."""
    in_both = {}
    for number in one.keys() & other:
        sums = map(np.add, one[number], other[number])
        in_both[number] = type(one[number])(*sums)
    return one | other | in_both


def run(context: Context[HarmonizeSettings]) -> Outcome:
    """Harmonise the studies of each population, and return them as a derived matrix."""
    settings = context.settings
    plans = dict(enumerate(plan(context)))
    tasks = []
    for number, own in plans.items():
        batches = planner.pack(list(map(_size, own.members)), planner.TASK_VALUES)
        tasks += [(number, own.members[batch.start : batch.stop]) for batch in batches]
    passes = _Passes(context, tasks)
    studies_text = counted(sum(len(own.members) for own in plans.values()), "study", "studies")

    surveys = _survey(passes, plans, studies_text)
    foundations = _merge_founders(context, plans, surveys) if settings.method == "xpn" else {}
    pooling = {number: survey.add_up_residuals for number, survey in surveys.items() if settings.method == "combat"}
    pooled = passes.add_up(pooling, "Pooling variances", 2 * SURVEY_COST)

    writer = StudyWriter(context.writer, known_lists(context.snapshot))
    correctors = {
        number: Corrector(settings, writer, survey, foundations.get(number), pooled.get(number))
        for number, survey in surveys.items()
    }
    cost = XPN_COST if foundations else CORRECTING_COST
    corrected = passes.map(correctors, f"Harmonising {studies_text}", cost)

    stored = []
    rows = []
    for number, own in plans.items():
        for batch in corrected[number]:
            stored += [replace(item, study=replace(item.study, parents=own.parents)) for item in batch.stored]
        merged = (row for batch in corrected[number] for row in batch.facts)
        rows += [{"population": own.population.name, "step": step, **row} for step, row in enumerate(merged, 1)]
    populations, scores = _before_and_after(context, plans, corrected)
    results = {
        tables.POPULATIONS: populations,
        tables.STUDIES: pd.DataFrame(rows),
        tables.MIXES: pd.concat([own.mixes for own in plans.values() if len(own.mixes)] or [pd.DataFrame()]),
        tables.SCORES: scores,
    }
    facts = {"matrix": settings.derived_matrix(), "founders": sum(own.founders for own in plans.values())}
    return Outcome(results, summarise(populations, settings), facts, stored)


def _survey(passes: _Passes, plans: Mapping[int, Plan], studies_text: str) -> dict[int, Survey]:
    """Levels and quantiles; then, on the normalised values, the effects of any protected labels."""
    adding = {number: partial(add_up, own.population) for number, own in plans.items()}
    totals = passes.add_up(adding, f"Reading {studies_text}", SURVEY_COST)
    surveys = {number: Survey.of(own.population, totals[number]) for number, own in plans.items()}

    fitting = {number: own.add_up_covariates for number, own in surveys.items() if own.population.protected}
    for number, sums in passes.add_up(fitting, "Fitting protected labels", 2 * SURVEY_COST).items():
        surveys[number] = replace(surveys[number], effects_cg=covariate_effects(sums).astype(np.float32))
    return surveys


def _merge_founders(
    context: Context[HarmonizeSettings], plans: Mapping[int, Plan], surveys: Mapping[int, Survey]
) -> dict[int, Foundation]:
    tasks = []
    sizes = []
    for number, own in plans.items():
        founders = own.members[: own.founders]
        tasks.append(Founders(surveys[number], founders, {member.anchors for member in own.members[own.founders :]}))
        sizes.append(XPN_COST * len(founders) * min(FOUNDING_VALUES, sum(map(_size, founders))))
    merge = partial(merge_founders, context.settings, Scratch(context.writer))
    return dict(zip(plans, context.map(merge, tasks, "Merging the first studies", sizes), strict=True))


def _before_and_after(
    context: Context[HarmonizeSettings], plans: Mapping[int, Plan], corrected: Mapping[int, list[Corrected]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of populations and of scores."""
    tasks = [
        BeforeAndAfter(
            paths=[batch.sketches for batch in corrected[number]],
            samples_d=[len(member.samples) for member in own.members],
            anchors_d=[member.anchors for member in own.members],
        )
        for number, own in plans.items()
    ]
    sizes = [min(10_000 * own.population.samples, 10**8) for own in plans.values()]
    answers = context.map(partial(compare_stages, Scratch(context.writer)), tasks, "Comparing before and after", sizes)

    rows = []
    scores = []
    for own, stages in zip(plans.values(), answers, strict=True):
        population = own.population
        row = {
            "population": population.name,
            "studies": len(own.members),
            "samples": population.samples,
            "level": population.level,
            "quantiles": population.quantiles,
            "learnt_from": population.learnt_from,
            "protected": ", ".join(population.protected) or None,
            "lifted": sum(member.is_ratio for member in own.members) if population.lifts_ratios else 0,
        }
        names = [(member.study, sample) for member in own.members for sample in member.samples]
        samples = pd.DataFrame(names, columns=["study", "sample"]).assign(population=population.name)
        for stage, (study_share, scores_sk) in zip(STAGES, stages, strict=True):
            row[f"study_share_{stage}"] = study_share
            staged = samples.assign(stage=stage, pc1=scores_sk[:, 0], pc2=scores_sk[:, 1])
            scores.append(staged.sort_values("study", kind="stable"))
        rows.append(row)
    return pd.DataFrame(rows), pd.concat(scores)
