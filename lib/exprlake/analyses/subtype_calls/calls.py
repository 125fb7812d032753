"""Each sample's call, by the classifier of the labelled cohorts."""

from functools import partial

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.subtype_calls.cohorts import prepare
from exprlake.analyses.subtype_calls.settings import SubtypesSettings
from exprlake.analyses.subtype_calls.signature import TrainedSignature, train
from exprlake.compendium.align import Aligned
from exprlake.errors import counted, few
from exprlake.stats.centring import mean_centred
from exprlake.stats.pca.gram import leading_scores

MIN_FEATURES_TO_CALL = 10


def call_samples(context: Context[SubtypesSettings]) -> pd.DataFrame:
    """The rows of ``subtypes_calls`` alone, for a job that needs no test of equivalence."""
    aligned = prepare(context)
    return call_cohorts(context, aligned, train_classifier(context, aligned))


def train_classifier(context: Context[SubtypesSettings], aligned: Aligned) -> TrainedSignature:
    """Find the signature and fit its classifier, in one task."""
    (trained,) = context.map(partial(train, context.settings), [aligned], "Finding the signature")
    return trained


def call_cohorts(context: Context[SubtypesSettings], aligned: Aligned, trained: TrainedSignature) -> pd.DataFrame:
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
