"""The job: compare each pair of labelled cohorts, find the signature, and call every sample."""

import pandas as pd

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.subtype_calls.calls import call_cohorts, train_classifier
from exprlake.analyses.subtype_calls.cohorts import for_comparing, prepare
from exprlake.analyses.subtype_calls.settings import SubtypesSettings
from exprlake.analyses.subtypes import tables
from exprlake.analyses.subtypes.pairs import ComparisonTables, Pair, PairComparer, pairs_of
from exprlake.analyses.subtypes.summary import summarise
from exprlake.compendium.align import Aligned, align
from exprlake.compendium.tables import INGESTED
from exprlake.errors import counted, few

XPN_PASSES = 30
RELABELLINGS_PER_PASS = 20
"""These two size the stage that compares cohorts."""


def run(context: Context[SubtypesSettings]) -> Outcome:
    """Train on the labelled cohorts, test their equivalence, and call every sample."""
    aligned = prepare(context)
    trained = train_classifier(context, aligned)
    constant = int((trained.signature["status"] == "constant").sum())
    if constant:
        context.notes.append(f"Not scored: {counted(constant, aligned.level)}, constant in too many labelled cohorts.")
    compared = _compare_pairs(context, aligned)
    calls = call_cohorts(context, aligned, trained)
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
    work = [len(pair.samples) * _most_shared_features(ingested, pair) * passes for pair in pairs]
    answers = context.map(PairComparer(ingested, derived, settings), pairs, "Comparing cohorts", work)
    skipped = {" with ".join(pair.studies) for pair, answer in zip(pairs, answers, strict=True) if not answer}
    if skipped:
        context.notes.append(f"Too few shared features to compare {few(sorted(skipped))}.")
    compared = [answer for answer in answers if answer]
    if not compared:
        return ComparisonTables(pd.DataFrame(), pd.DataFrame(), pd.DataFrame(), pd.DataFrame())
    return ComparisonTables(*(pd.concat(frames, ignore_index=True) for frames in zip(*compared, strict=True)))


def _most_shared_features(aligned: Aligned, pair: Pair) -> int:
    """A pair is compared on the features of both cohorts, which are at most those of the narrower one."""
    studies = [aligned.studies[name] for name in pair.studies]
    if aligned.level == "gene":
        return min(study.genes for study in studies)
    return min(study.features for study in studies)
