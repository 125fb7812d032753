"""Questions about signatures and survival that store nothing."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context, query_context
from exprlake.analyses.metagene import JOB
from exprlake.analyses.metagene.cohorts import MIN_SAMPLES, Cohort, all_genes, check_sizes, cohorts_of, tumours
from exprlake.analyses.metagene.overlap import Side, overlaps
from exprlake.analyses.metagene.reference import score_against, stored_reference
from exprlake.analyses.metagene.scoring import (
    Signature,
    derived_signature,
    read_signatures,
    score_all,
    scoring_values,
    standardise,
)
from exprlake.analyses.metagene.settings import ModelSettings, ScoreSettings, ScreenSettings
from exprlake.analyses.metagene.validation.clinical import (
    Design,
    Untestable,
    adjusted,
    check_covariates,
    unadjusted,
    with_follow_up,
)
from exprlake.analyses.metagene.validation.tables import MODELS, POOLED
from exprlake.analyses.metagene.validation.trials import MAX_TASKS, trials_of, validate
from exprlake.analyses.result import Result
from exprlake.analyses.tasks import dealt, undealt
from exprlake.compendium.handle import Handle
from exprlake.compendium.selection import select_samples
from exprlake.errors import InputError, counted, few
from exprlake.stats import survival
from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.ranks import fractional_ranks

_VALUES_AT_ONCE = 2**20


def score(lake: Handle, settings: ScoreSettings) -> pd.DataFrame:
    """Each sample's score: within its cohort, or against a cohort that the analysis scored."""
    with query_context(lake, settings) as context:
        cohorts = _cohorts(context)
        signatures = _signatures(context, cohorts)
        reference = stored_reference(context, _analysis(context), cohorts) if settings.reference else None
        if not reference and (small := [cohort.name for cohort in cohorts if len(cohort.samples) < MIN_SAMPLES]):
            context.notes.append(f"Ranks among so few samples mean little; use --reference for {few(small)}.")
        scorer, label = partial(_score, signatures, reference, settings), f"Scoring {counted(len(cohorts), 'cohort')}"
        rows = pd.concat(undealt(context.map(scorer, dealt(cohorts, MAX_TASKS), label)), ignore_index=True)
        if (rows["coverage"] < settings.min_coverage).any():
            context.notes.append(
                "A cohort that measures too few of a signature's genes has no score; see --min-coverage."
            )
        return rows


def prognosis(lake: Handle, settings: ModelSettings) -> pd.DataFrame:
    """Each signature's primary model in each cohort with follow-up, and pooled over them."""
    with query_context(lake, settings) as context:
        cohorts = _followed(context)
        signatures = _signatures(context, cohorts)
        reasons = {} if settings.signatures else overlaps(context, cohorts, _derivation(_analysis(context)))
        results = validate(context, trials_of(context, cohorts, reasons), signatures)
    pooled = results[POOLED].query("method == 'random effects' and cohorts > 1")
    overlap = [
        f"{some} of {count} cohorts" if some else None for some, count in pooled[["overlapping", "cohorts"]].to_numpy()
    ]
    rows = pd.concat([results[MODELS], pooled.assign(cohort="pooled", status="ok", overlap=overlap)])
    rows = rows[rows["model"] == settings.model].sort_values("signature", kind="stable", ignore_index=True)
    shown = "signature cohort hazard_ratio lower upper p_value samples events coverage covariates overlap status"
    return rows[shown.split()]


def screen(lake: Handle, settings: ScreenSettings) -> pd.DataFrame:
    """A Cox model for every gene of each cohort with follow-up, best first."""
    with query_context(lake, settings) as context:
        found = []
        remarks: dict[str, list[str]] = {}
        for cohort in _followed(context):
            try:
                design = adjusted(cohort.samples, unadjusted(cohort.samples, settings), settings)
            except Untestable as problem:
                remarks.setdefault(problem.remark, []).append(cohort.name)
                continue
            covariates = ", ".join(dict.fromkeys(design.term_p)) or "nothing"
            for remark in (f"Adjusted for {covariates}", *design.remarks):
                remarks.setdefault(remark, []).append(cohort.name)
            found.append((cohort, design))
        notes = [f"{few(names, 12)}: {remark}." for remark, names in remarks.items()]
        if not found:
            raise InputError(f"No cohort can be screened. {' '.join(notes)}")
        context.notes += notes
        return pd.concat(context.map(partial(_screen, settings.per), found, "Screening genes"), ignore_index=True)


def _cohorts(context: Context[Any], samples: pd.DataFrame | None = None) -> list[Cohort]:
    cohorts = cohorts_of(context, tumours(context, context.settings.where) if samples is None else samples)
    check_sizes(cohorts)
    return cohorts


def _followed(context: Context[Any]) -> list[Cohort]:
    samples = tumours(context, context.settings.where)
    check_covariates(samples, context.settings)
    followed = with_follow_up(samples, context.settings)
    return _cohorts(context, followed if len(followed) else samples)


def _analysis(context: Context[Any]) -> Result:
    return Result(JOB, context.lake, context.snapshot, context.settings.name)


def _signatures(context: Context[Any], cohorts: list[Cohort]) -> dict[str, Signature]:
    if context.settings.signatures:
        return read_signatures(context, all_genes(cohorts))
    result = _analysis(context)
    if signature := derived_signature(result.frame("genes"), result.settings.direction):
        return signature
    raise InputError(
        f"The metagene analysis '{result.name}' selected no genes. Give --signatures, or rerun with --size."
    )


def _derivation(result: Result) -> Side:
    matrix = result.settings.matrix
    labels = select_samples(result.source, None, matrix).reindex(columns=["study", "sample", "patient"])
    return Side(labels.merge(result.frame("samples"), on=["study", "sample"]), result.source, matrix)


def _score(
    signatures: dict[str, Signature], reference: Cohort | None, settings: ScoreSettings, cohorts: Sequence[Cohort]
) -> list[pd.DataFrame]:
    if reference:
        known_gs, kept, _ = reference.load()
        return [score_against(c, reference.genes[kept], known_gs, signatures, settings).rows(c) for c in cohorts]
    return [score_all(*scoring_values(c, settings), signatures, settings.min_coverage).rows(c) for c in cohorts]


def _screen(per: str, task: tuple[Cohort, Design]) -> pd.DataFrame:
    cohort, design = task
    values_gs, kept, _ = cohort.load()
    if per == "sd":
        standardise(values_gs, values_gs)
    base, parts = survival.fit_cox(design.follow_up, design.covariates_sp), []
    for part_gs in np.array_split(values_gs, 1 + values_gs.size // _VALUES_AT_ONCE):
        scores_gs = fractional_ranks(part_gs) if per == "range" else part_gs
        fits = survival.fit_each(design.follow_up, design.covariates_sp, scores_gs[:, design.rows], base)
        tests = {"likelihood_ratio_p": survival.likelihood_ratio_p(fits, base), "status": fits.status[:, -1]}
        parts.append(pd.DataFrame(survival.hazard_ratios(fits.coefficients[:, -1], fits.std_errors[:, -1]) | tests))
    rows = pd.concat(parts).set_axis(kept).reindex(range(len(cohort.genes))).fillna({"status": "constant_or_missing"})
    rows.insert(4, "q_value", benjamini_hochberg(rows["p_value"]))
    return pd.DataFrame({"cohort": cohort.name, "gene": cohort.genes}).join(rows).sort_values(["p_value", "gene"])
