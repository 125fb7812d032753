"""Scoring and testing signatures, a task per cohort."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.metagene.cohorts import Cohort
from exprlake.analyses.metagene.scoring import Signature, score_all, scoring_values
from exprlake.analyses.metagene.settings import MetageneSettings, ModelSettings
from exprlake.analyses.metagene.tables import DERIVED, SCORES
from exprlake.analyses.metagene.validation import tables
from exprlake.analyses.metagene.validation.clinical import Design, Untestable, adjusted, reduced, unadjusted
from exprlake.analyses.metagene.validation.forests import Forest
from exprlake.analyses.metagene.validation.models import fit_scores, pool
from exprlake.errors import counted, few
from exprlake.lake.schema import Table
from exprlake.stats.survival import kaplan_meier

_MODELS = ("alone", "full", "stepwise")
_FOLLOWED = Table("followed", "The scores of patients with follow-up, which are pooled but not stored.", ())
_OF_COHORTS = (
    SCORES,
    tables.MODELS,
    tables.TERMS,
    tables.SURVIVAL,
    tables.FOREST,
    tables.CONTROLS,
    tables.CURVES,
)


class Trial(NamedTuple):
    cohort: Cohort
    tested: bool = True
    """Or only scored."""
    overlap: str | None = None


def validate(
    context: Context[Any], trials: Sequence[Trial], signatures: Mapping[str, Signature]
) -> dict[Table, pd.DataFrame]:
    tester = _Tester(dict(signatures), context.settings)
    label = f"Scoring {counted(len(signatures), 'signature')} in {counted(len(trials), 'cohort')}"
    answers = context.map(tester, trials if signatures else [], label)

    def gathered(table: Table, columns: Sequence[str]) -> pd.DataFrame:
        parts = [answer[table] for answer in answers if len(answer.get(table, ()))]
        return (pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()).reindex(columns=columns)

    results = {table: gathered(table, table.schema.names[:-1]) for table in _OF_COHORTS}
    followed = gathered(_FOLLOWED, ["signature", "cohort", "score", "time", "event", "overlap"])
    pooled = pool(results[tables.MODELS], followed, context.settings.ties)
    context.notes += _remarks(results[tables.MODELS], context.settings.model)
    return results | {tables.POOLED: pooled.reindex(columns=tables.POOLED.schema.names[:-1])}


@dataclass(frozen=True)
class _Tester:
    signatures: dict[str, Signature]
    settings: ModelSettings

    def __call__(self, trial: Trial) -> dict[Table, pd.DataFrame]:
        cohort, settings = trial.cohort, self.settings
        genes, values_gs = scoring_values(cohort, settings)
        scored = score_all(genes, values_gs, self.signatures, settings.min_coverage)
        rows = {SCORES: scored.rows(cohort)}
        if not trial.tested:
            return rows

        designs = _designs(cohort.samples, settings)
        fitted = [[part.assign(model=name) for part in fit_scores(design, scored)] for name, design in designs.items()]
        rows[tables.MODELS], rows[tables.TERMS] = (
            pd.concat(parts, ignore_index=True) for parts in zip(*fitted, strict=True)
        )
        if isinstance(alone := designs["alone"], Design):
            outcomes = {"sample": cohort.samples["sample"].iloc[alone.rows], "time": alone.time, "event": alone.event}
            rows[_FOLLOWED] = rows[SCORES].merge(pd.DataFrame(outcomes), on="sample")
            rows[tables.CURVES] = _curves(rows[_FOLLOWED])

        models, design = rows[tables.MODELS], designs[settings.model]
        rows[tables.SURVIVAL] = own = models[(models["signature"] == DERIVED) & (models["model"] == settings.model)]
        if isinstance(settings, MetageneSettings) and isinstance(design, Design) and (own["status"] == "ok").any():
            forest = Forest(cohort.name, genes, values_gs, self.signatures[DERIVED].genes, design, settings)
            rows[tables.FOREST], rows[tables.CONTROLS], tests = forest.grow()
            rows[tables.SURVIVAL] = own.assign(**tests)
        return {
            table: part.assign(cohort=cohort.name, study=cohort.study, overlap=trial.overlap)
            for table, part in rows.items()
        }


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
