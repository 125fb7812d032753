"""Scoring new samples, each on its own, against a cohort that an analysis scored."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.metagene.cohorts import Cohort, cohorts_of
from exprlake.analyses.metagene.scoring import Scored, Signature, score_all, standardise
from exprlake.analyses.metagene.settings import ScoreSettings
from exprlake.analyses.result import Result
from exprlake.compendium.selection import select_samples
from exprlake.compendium.studies import RATIO_SCALES
from exprlake.compendium.tables import INGESTED
from exprlake.errors import InputError, did_you_mean
from exprlake.stats.metagene import against_reference


def stored_reference(context: Context[ScoreSettings], result: Result, new: Sequence[Cohort]) -> Cohort:
    """The cohort with its values as the analysis saw them, if the new cohorts are comparable with it."""
    name, matrix, scores = context.settings.reference or "", result.settings.matrix, result.frame("scores")
    if name not in set(scores["cohort"]):
        hint = did_you_mean(name, scores["cohort"].unique())
        raise InputError(f"The metagene analysis '{result.name}' scored no cohort '{name}'.{hint}")
    if context.settings.matrix != matrix:
        raise InputError(f"The reference is of matrix '{matrix}', so --matrix must be too.")
    then = replace(context, snapshot=result.source, settings=result.settings)
    keys = scores.loc[scores["cohort"] == name, ["study", "sample"]].drop_duplicates()
    reference = cohorts_of(then, select_samples(result.source, None, matrix).merge(keys))[0]
    known, studies = then.studies[reference.study], context.studies
    for study in (studies[cohort.study] for cohort in new if matrix == INGESTED):
        if study.platform != known.platform or (study.scale in RATIO_SCALES) != (known.scale in RATIO_SCALES):
            raise InputError(
                f"{study.study} ({study.platform}, {study.scale}) cannot be placed among {name} ({known.platform}, "
                f"{known.scale}): levels compare only on one platform. Select other samples by --where."
            )
    return reference


def score_against(
    cohort: Cohort,
    known_genes: np.ndarray,
    known_gs: np.ndarray,
    signatures: Mapping[str, Signature],
    settings: ScoreSettings,
) -> Scored:
    """Both sides use the genes that both measure, and a new sample's gaps take the reference's medians."""
    new_gs = cohort.reader.reindexed(pd.Index(cohort.genes).get_indexer(pd.Index(known_genes))).read().T
    both = ~np.isnan(new_gs).all(axis=1)
    genes, known_gs, gaps_gs = pd.Index(known_genes[both]), known_gs[both], np.isnan(new_gs[both])
    new_gs = np.where(gaps_gs, np.median(known_gs, axis=1, keepdims=True), new_gs[both])
    if settings.scoring == "z-score":
        standardise(new_gs, known_gs)
        standardise(known_gs, known_gs)
    new, known = (score_all(genes, values_gs, signatures, settings.min_coverage) for values_gs in (new_gs, known_gs))
    for b, signature in enumerate(signatures.values()):
        if not np.isnan(known.level_bs[b, 0]):
            measured_s = np.count_nonzero(~gaps_gs[genes.isin(signature.genes)], axis=0)
            new.level_bs[b, (measured_s / signature.size < settings.min_coverage) | (measured_s == 0)] = np.nan
            new.score_bs[b] = against_reference(new.level_bs[b], known.level_bs[b])
    return new
