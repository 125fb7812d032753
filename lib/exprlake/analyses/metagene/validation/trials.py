"""Scoring and testing signatures, cohort by cohort."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.metagene.cohorts import Cohort
from exprlake.analyses.metagene.overlap import repeated_samples
from exprlake.analyses.metagene.scoring import Scored, Signature, score_all, scoring_values
from exprlake.analyses.metagene.settings import MetageneSettings, ModelSettings
from exprlake.analyses.metagene.tables import DERIVED, SCORES
from exprlake.analyses.metagene.validation import tables
from exprlake.analyses.metagene.validation.clinical import Design, Untestable, adjusted, reduced, unadjusted
from exprlake.analyses.metagene.validation.forests import Forest
from exprlake.analyses.metagene.validation.models import fit_scores, pool, unfitted
from exprlake.analyses.tasks import dealt, undealt
from exprlake.errors import counted, few
from exprlake.lake.schema import Table
from exprlake.stats.survival import kaplan_meier

MAX_TASKS = 256
_MODELS = ("alone", "full", "stepwise")
_FOLLOWED = Table("followed", "The scores of patients with follow-up, which are pooled but not stored.", ())
_TO_POOL = Table("to pool", "The rows of ``MODELS``, fitted without the repeated samples.", ())
_TESTS = Table("tests", "The columns of ``SURVIVAL`` that a cohort's forest gives.", ())
Part = tuple[Table, pd.DataFrame]
"""Some of one cohort's rows, without the columns that name it."""


class Trial(NamedTuple):
    cohort: Cohort
    tested: bool = True
    """Or only scored."""
    overlap: str | None = None
    repeats: Collection[str] = ()
    """Samples that another cohort brings to the pooled estimates."""


def trials_of(context: Context[Any], testing: Sequence[Cohort], reasons: Mapping[str, str]) -> list[Trial]:
    """``reasons`` says why a cohort is no independent test."""
    repeats = repeated_samples(context, testing)
    return [Trial(cohort, True, reasons.get(cohort.name), repeats.get(cohort.name, ())) for cohort in testing]


def validate(
    context: Context[Any], trials: Sequence[Trial], signatures: Mapping[str, Signature]
) -> dict[Table, pd.DataFrame]:
    label = f"Scoring {counted(len(signatures), 'signature')} in {counted(len(trials), 'cohort')}"
    tasks = dealt(trials, MAX_TASKS) if trials and signatures else []
    answers = undealt(context.map(_Tester(dict(signatures), context.settings), tasks, label))
    gathered = partial(_gathered, list(zip(trials, answers, strict=False)))

    stored = SCORES, tables.MODELS, tables.TERMS, tables.FOREST, tables.CONTROLS, tables.CURVES
    results = {table: gathered(table, _columns(table)) for table in stored}
    models, primary = results[tables.MODELS], context.settings.model
    tests = gathered(_TESTS, ["cohort", "random_p", "best_size", "best_size_p"]).set_index("cohort")
    own = models[(models["signature"] == DERIVED) & (models["model"] == primary)]
    results[tables.SURVIVAL] = own.join(tests, on="cohort").reset_index(drop=True)
    followed = gathered(_FOLLOWED, ["signature", "cohort", "score", "time", "event", "overlap"])
    to_pool = gathered(_TO_POOL, _columns(tables.MODELS))
    results[tables.POOLED] = pool(to_pool, followed, context.settings.ties).reindex(columns=_columns(tables.POOLED))
    context.notes += _remarks(models, primary)
    return results


def _columns(table: Table) -> list[str]:
    return [name for name in table.schema.names if name != "analysis"]


def _gathered(answers: list[tuple[Trial, list[Part]]], table: Table, columns: list[str]) -> pd.DataFrame:
    found = [(trial, rows) for trial, parts in answers for kind, rows in parts if kind.name == table.name and len(rows)]
    if not found:
        return pd.DataFrame(columns=columns)
    names = [(trial.cohort.name, trial.cohort.study, trial.overlap) for trial, rows in found for _ in range(len(rows))]
    rows = pd.concat([rows for _, rows in found], ignore_index=True)
    rows[["cohort", "study", "overlap"]] = pd.DataFrame(names)
    return rows.reindex(columns=columns)


@dataclass(frozen=True)
class _Tester:
    signatures: dict[str, Signature]
    settings: ModelSettings

    def __call__(self, trials: Sequence[Trial]) -> list[list[Part]]:
        return [list(self._parts(trial)) for trial in trials]

    def _parts(self, trial: Trial) -> Iterator[Part]:
        settings, cohort = self.settings, trial.cohort
        genes, values_gs = scoring_values(cohort, settings)
        scored = score_all(genes, values_gs, self.signatures, settings.min_coverage)
        yield SCORES, (scores := scored.rows(cohort))
        if not trial.tested:
            return

        designs = _designs(cohort.samples, settings)
        if trial.repeats:
            yield from self._without_repeats(trial, scored)
        for model, design in designs.items():
            if isinstance(design, Untestable):
                yield tables.MODELS, unfitted(model, design, scored)
                continue
            models, terms = fit_scores(model, design, scored)
            yield from ((tables.MODELS, models), (tables.TERMS, terms))
            if not trial.repeats:
                yield _TO_POOL, models
            is_fitted = ((models["signature"] == DERIVED) & (models["status"] == "ok")).any()
            if model == settings.model and is_fitted and isinstance(settings, MetageneSettings):
                forest = Forest(cohort.name, genes, values_gs, self.signatures[DERIVED].genes, design, settings)
                yield from zip((tables.FOREST, tables.CONTROLS, _TESTS), forest.grow(), strict=True)

        if isinstance(alone := designs["alone"], Design):
            outcomes = {"sample": cohort.samples["sample"].iloc[alone.rows], "time": alone.time, "event": alone.event}
            followed = scores.merge(pd.DataFrame(outcomes), on="sample")
            yield tables.CURVES, _curves(followed)
            yield _FOLLOWED, followed[~followed["sample"].isin(trial.repeats)]

    def _without_repeats(self, trial: Trial, scored: Scored) -> Iterator[Part]:
        samples, time = trial.cohort.samples, self.settings.time_column
        samples = samples.assign(**{time: samples[time].mask(samples["sample"].isin(trial.repeats))})
        for model, design in _designs(samples, self.settings).items():
            if isinstance(design, Design):
                yield _TO_POOL, fit_scores(model, design, scored)[0]


def _designs(samples: pd.DataFrame, settings: ModelSettings) -> dict[str, Design | Untestable]:
    designs: dict[str, Design | Untestable] = {}
    try:
        designs["alone"] = alone = unadjusted(samples, settings)
        designs["full"] = full = adjusted(samples, alone, settings)
        designs["stepwise"] = reduced(full, settings)
    except Untestable as problem:
        return {name: designs.get(name, problem) for name in _MODELS}
    return designs


def _curves(followed: pd.DataFrame) -> pd.DataFrame:
    own = followed[followed["signature"] == DERIVED].dropna(subset="score")
    groups = own.groupby(np.where(own["score"] > 0.5, "high", "low"))
    curves = [kaplan_meier(rows["time"], rows["event"]).assign(group=group) for group, rows in groups]
    return pd.concat(curves) if curves else pd.DataFrame()


def _remarks(models: pd.DataFrame, model: str) -> list[str]:
    """Each remark on the first signature's primary models once, with the cohorts that it is about."""
    own = models[(models["model"] == model) & models["signature"].isin(models["signature"][:1])].dropna(subset="remark")
    cohorts: dict[str, list[str]] = {}
    for cohort, status, remarks in zip(own["cohort"], own["status"], own["remark"], strict=True):
        for remark in remarks.split("; ") if status == "ok" else [remarks]:
            cohorts.setdefault(remark, []).append(cohort)
    return [f"{few(names, 30)}: {remark[0].lower()}{remark[1:]}." for remark, names in cohorts.items()]
