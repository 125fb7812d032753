"""The job: survey the studies, merge each population's founders, correct and store every study, and look back."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.harmonize import tables
from exprlake.analyses.harmonize.cohorts import Cohort, plan
from exprlake.analyses.harmonize.correcting import Corrector
from exprlake.analyses.harmonize.founding import Foundation, found
from exprlake.analyses.harmonize.overview import look_over
from exprlake.analyses.harmonize.settings import HarmonizeSettings
from exprlake.analyses.harmonize.summary import merging_notes, summarise
from exprlake.analyses.harmonize.survey import Survey, add_up
from exprlake.cluster.executors import Answer
from exprlake.compendium.catalog import known_lists
from exprlake.compendium.scratch import Scratch
from exprlake.compendium.store import StudyWriter
from exprlake.errors import counted

VALUES_PER_TASK = 20_000_000
OVERHEAD = 100
"""A study costs as much as this many more samples would."""


def run(context: Context[HarmonizeSettings]) -> Outcome:
    settings, scratch = context.settings, Scratch(context.writer)
    populations, mixes = plan(context)
    batches = [_batches(population.cohorts) for population in populations]
    studies_text = counted(sum(len(population.cohorts) for population in populations), "study", "studies")

    totals = _map_batches(context, [partial(add_up, each) for each in populations], batches, f"Reading {studies_text}")
    surveys = list(map(Survey.of, populations, totals))
    foundations: Sequence[Foundation | None] = [None] * len(surveys)
    if settings.method == "xpn":
        foundations = context.map(partial(found, settings, scratch), surveys, "Merging the first studies")
    writer = StudyWriter(context.writer, known_lists(context.snapshot))
    correctors = [Corrector(settings, writer, *each) for each in zip(surveys, foundations, strict=True)]
    corrected = _map_batches(context, correctors, batches, f"Harmonising {studies_text}")
    sketches = [(each, [batch.sketches for batch in own]) for each, own in zip(populations, corrected, strict=True)]
    rows, scores = zip(*context.map(partial(look_over, scratch), sketches, "Comparing before and after"), strict=True)

    overview = pd.DataFrame(rows)
    studies = pd.DataFrame(
        {"population": population.name, "step": step, **facts}
        for population, own in zip(populations, corrected, strict=True)
        for step, facts in enumerate((facts for batch in own for facts in batch.facts), 1)
    )
    context.notes += merging_notes(populations, studies, settings)
    results = {
        tables.POPULATIONS: overview,
        tables.STUDIES: studies,
        tables.MIXES: mixes,
        tables.SCORES: pd.concat(scores),
    }
    stored = [study for own in corrected for batch in own for study in batch.stored]
    return Outcome(results, summarise(overview, settings), {"matrix": settings.derived_matrix()}, stored)


def _batches(cohorts: list[Cohort]) -> list[list[Cohort]]:
    """Consecutive studies, about a task's worth each. The cuts depend on nothing else, so neither do sums."""
    costs = np.array([(len(cohort.rows) + OVERHEAD) * len(cohort.features) for cohort in cohorts])
    numbers = (np.cumsum(costs) - costs) // VALUES_PER_TASK
    return [[cohorts[place] for place in np.flatnonzero(numbers == number)] for number in np.unique(numbers)]


def _map_batches(
    context: Context[HarmonizeSettings],
    functions: Sequence[Callable[[list[Cohort]], Answer]],
    batches: list[list[list[Cohort]]],
    label: str,
) -> list[list[Answer]]:
    """Each population's function on each of its batches, all in one stage."""
    tasks = [(number, batch) for number, own in enumerate(batches) for batch in own]
    answers = iter(context.map(lambda task: functions[task[0]](task[1]), tasks, label))
    return [list(islice(answers, len(own))) for own in batches]
