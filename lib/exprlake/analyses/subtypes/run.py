"""The job: compare each pair of labelled cohorts, find the signature, and call every sample."""

from functools import partial

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.subtypes import tables
from exprlake.analyses.subtypes.cohorts import for_comparing, prepare
from exprlake.analyses.subtypes.pairs import Compared, Comparer, pairs_of
from exprlake.analyses.subtypes.settings import SubtypesSettings
from exprlake.analyses.subtypes.signature import Trained, train
from exprlake.analyses.subtypes.summary import summarise
from exprlake.compendium.align import Aligned, align
from exprlake.compendium.tables import INGESTED
from exprlake.errors import counted, few
from exprlake.stats.centring import mean_centred
from exprlake.stats.pca.gram import leading_scores

FEATURES_TO_CALL = 10


def run(context: Context[SubtypesSettings]) -> Outcome:
    aligned = prepare(context)
    (trained,) = context.map(partial(train, context.settings), [aligned], "Finding the signature")
    if constant := int((trained.signature["status"] == "constant").sum()):
        context.notes.append(f"Not scored: {counted(constant, aligned.level)}, constant in too many labelled cohorts.")
    compared, calls = _compare_pairs(context, aligned), _call(context, aligned, trained)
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


def _compare_pairs(context: Context[SubtypesSettings], aligned: Aligned) -> Compared:
    settings, labelled = context.settings, for_comparing(context, aligned)
    ingested = align(context.snapshot, labelled, INGESTED, settings.level)
    derived = (
        None if settings.matrix == INGESTED else align(context.snapshot, labelled, settings.matrix, settings.level)
    )
    sizes = aligned.samples.dropna(subset="labelled").groupby("study").size()
    largest = sizes.nlargest(settings.index_cohorts).index
    if len(sizes) > len(largest) + 1:
        context.notes.append(f"Each cohort is compared with the largest only (--index-cohorts): {few(largest, 10)}.")
    pairs = list(pairs_of(labelled, set(largest), settings.min_samples))
    compared = context.map(Comparer(ingested, derived, settings), pairs, "Comparing cohorts")
    if skipped := {" with ".join(pair.studies) for pair, found in zip(pairs, compared, strict=True) if not found}:
        context.notes.append(f"Too few shared features to compare {few(sorted(skipped))}.")
    found = [each for each in compared if each] or [Compared(*[pd.DataFrame()] * len(Compared._fields))]
    return Compared(*(pd.concat(frames, ignore_index=True) for frames in zip(*found, strict=True)))


def _call(context: Context[SubtypesSettings], aligned: Aligned, trained: Trained) -> pd.DataFrame:
    cohorts, size = list(aligned.rows_by("study").values()), len(trained.projector.chosen)
    calls = aligned.samples.iloc[np.concatenate(cohorts)]
    if not size:
        return calls.assign(called=False, margin=np.nan, features=0, pc1=np.nan, pc2=np.nan)
    projected = context.map(trained.projector, cohorts, f"Calling {counted(len(calls), 'sample')}")
    values = np.vstack([trained.centroids.recentred(cohort) for cohort in projected])
    margins, features = trained.centroids.margins(values), np.count_nonzero(~np.isnan(values), axis=1)
    first, second = leading_scores(mean_centred(values), 2).T
    calls = calls.assign(called=margins > 0, margin=margins, features=features, pc1=first, pc2=second)
    least = min(FEATURES_TO_CALL, (size + 1) // 2)
    sparse = calls["features"] < least
    studies = few(calls["study"][sparse].unique(), 30)
    return context.drop(calls, sparse, f"with under {least} of the classifier's {size} features ({studies})")
