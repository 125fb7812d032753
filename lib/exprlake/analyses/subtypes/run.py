"""The job: compare each pair of labelled cohorts, find the signature, and call every sample."""

from functools import partial

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.subtypes import tables
from exprlake.analyses.subtypes.cohorts import for_comparing, prepare
from exprlake.analyses.subtypes.pairs import ComparisonTables, PairComparer, pairs_of
from exprlake.analyses.subtypes.settings import SubtypesSettings
from exprlake.analyses.subtypes.signature import TrainedSignature, train
from exprlake.analyses.subtypes.summary import summarise
from exprlake.compendium.align import Aligned, align
from exprlake.compendium.tables import INGESTED
from exprlake.errors import counted, few
from exprlake.stats.centring import mean_centred
from exprlake.stats.pca.gram import leading_scores

MIN_FEATURES_TO_CALL = 10
XPN_PASSES = 30
RELABELLINGS_PER_PASS = 20
"""These two size the stage that compares cohorts."""


def run(context: Context[SubtypesSettings]) -> Outcome:
    """Train on the labelled cohorts, test their equivalence, and call every sample."""
    aligned = prepare(context)
    trained = _train(context, aligned)
    constant = int((trained.signature["status"] == "constant").sum())
    if constant:
        context.notes.append(f"Not scored: {counted(constant, aligned.level)}, constant in too many labelled cohorts.")
    compared = _compare_pairs(context, aligned)
    calls = _call(context, aligned, trained)
    results = {
        tables.CALLS: calls,
        tables.SIGNATURE: trained.signature,
        tables.DELTAS: trained.deltas,
        tables.EQUIVALENCE: compared.equivalence,
        tables.PREDICTIONS: compared.predictions,
        tables.JOINT: compared.joint,
        tables.TREES: compared.trees,
    }
    summary = summarise(aligned, compared, trained.signature, calls, context.settings)
    return Outcome(results, summary, {"level": aligned.level, **trained.facts})


def call_samples(context: Context[SubtypesSettings]) -> pd.DataFrame:
    """The rows of ``subtypes_calls`` alone, for a job that needs no test of equivalence."""
    aligned = prepare(context)
    return _call(context, aligned, _train(context, aligned))


def _train(context: Context[SubtypesSettings], aligned: Aligned) -> TrainedSignature:
    (trained,) = context.map(partial(train, context.settings), [aligned], "Finding the signature")
    return trained


def _compare_pairs(context: Context[SubtypesSettings], aligned: Aligned) -> ComparisonTables:
    """Test the equivalence of each labelled cohort's subtype with that of each of the largest."""
    settings = context.settings
    labelled = for_comparing(context, aligned)
    ingested = align(context.snapshot, labelled, INGESTED, settings.level)
    derived = None
    if settings.matrix != INGESTED:
        derived = align(context.snapshot, labelled, settings.matrix, settings.level)
    sizes = aligned.samples.dropna(subset="labelled").groupby("study").size()
    largest = sizes.nlargest(settings.index_cohorts).index
    if len(sizes) > len(largest) + 1:
        context.notes.append(f"Each cohort is compared with the largest only (--index-cohorts): {few(largest, 10)}.")

    pairs = list(pairs_of(labelled, set(largest), settings.min_samples))
    passes = XPN_PASSES + settings.permutations / RELABELLINGS_PER_PASS
    work = [len(pair.samples) * len(ingested.features) * passes for pair in pairs]
    answers = context.map(PairComparer(ingested, derived, settings), pairs, "Comparing cohorts", work)
    skipped = {" with ".join(pair.studies) for pair, answer in zip(pairs, answers, strict=True) if not answer}
    if skipped:
        context.notes.append(f"Too few shared features to compare {few(sorted(skipped))}.")
    compared = [answer for answer in answers if answer]
    if not compared:
        return ComparisonTables(pd.DataFrame(), pd.DataFrame(), pd.DataFrame(), pd.DataFrame())
    return ComparisonTables(*(pd.concat(frames, ignore_index=True) for frames in zip(*compared, strict=True)))


def _call(context: Context[SubtypesSettings], aligned: Aligned, trained: TrainedSignature) -> pd.DataFrame:
    """Every sample's margin by the classifier, each cohort being centred and scaled alone."""
    cohorts = list(aligned.rows_by("study").values())
    classifier_size = len(trained.classifier_reader.chosen)
    calls = aligned.samples.iloc[np.concatenate(cohorts)]
    if not classifier_size:
        return calls.assign(called=False, margin=np.nan, features=0, pc1=np.nan, pc2=np.nan)

    work = [len(rows) * len(trained.classifier_reader.scored) for rows in cohorts]
    projected = context.map(trained.classifier_reader, cohorts, f"Calling {counted(len(calls), 'sample')}", work)
    values_sg = np.vstack([trained.centroids.recentred(cohort) for cohort in projected])
    margin_s = trained.centroids.margins(values_sg)
    features_s = np.count_nonzero(~np.isnan(values_sg), axis=1)
    pc1, pc2 = leading_scores(mean_centred(values_sg), 2).T
    calls = calls.assign(called=margin_s > 0, margin=margin_s, features=features_s, pc1=pc1, pc2=pc2)

    needed = min(MIN_FEATURES_TO_CALL, (classifier_size + 1) // 2)
    sparse = calls["features"] < needed
    studies = few(calls["study"][sparse].unique(), 30)
    return context.drop(
        calls, sparse, f"with under {needed} of the classifier's {classifier_size} features ({studies})"
    )
