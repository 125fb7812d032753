"""The job: list the repeated specimens of a selection, and the labels on which their copies disagree."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.duplicates.settings import DuplicatesSettings
from exprlake.analyses.duplicates.tables import PAIRS
from exprlake.compendium.specimens.search import KINDS, MatchRule, find_pairs
from exprlake.compendium.specimens.tables import MAX_GENES, MIN_CORRELATION, MIN_LEAD
from exprlake.errors import counted, few


def run(context: Context[DuplicatesSettings]) -> Outcome:
    """Find the pairs of duplicates among all samples that meet the condition, whatever their material."""
    settings = context.settings
    samples = context.selection.matching(settings.where, settings.discovered)
    studies = set(samples["study"])
    # With the default thresholds, the pairs are those by which every job counts a specimen once.
    is_default_rule = (
        settings.min_correlation == MIN_CORRELATION
        and settings.min_lead == MIN_LEAD
        and settings.max_genes == MAX_GENES
    )
    if is_default_rule:
        pairs = context.specimens.pairs(studies)
    else:
        rule = MatchRule(settings.min_correlation, settings.min_lead)
        pairs = find_pairs(context.cache, studies, studies, rule, settings.max_genes)

    pairs = _surest_first(_with_conflicts(pairs, samples, settings.compare))
    return Outcome({PAIRS: pairs}, _summary(pairs, len(samples), is_default_rule))


def _with_conflicts(pairs: pd.DataFrame, samples: pd.DataFrame, labels: Sequence[str]) -> pd.DataFrame:
    """The pairs of which both samples are selected, with the labels on which those disagree."""
    keys = pd.MultiIndex.from_frame(samples[["study", "sample"]])
    row_a = keys.get_indexer(pd.MultiIndex.from_frame(pairs[["study_a", "sample_a"]]))
    row_b = keys.get_indexer(pd.MultiIndex.from_frame(pairs[["study_b", "sample_b"]]))
    selected = (row_a >= 0) & (row_b >= 0)

    given = samples[[label for label in labels if label in samples]].astype(object)
    a = given.iloc[row_a[selected]].reset_index(drop=True)
    b = given.iloc[row_b[selected]].reset_index(drop=True)
    known = a.notna() & b.notna()
    differs = known & (a.where(known, "") != b.where(known, ""))
    conflicts = [", ".join(given.columns[row]) or None for row in differs.to_numpy(bool)]
    return pairs[selected].assign(conflicts=pd.array(conflicts, "string"))


def _surest_first(pairs: pd.DataFrame) -> pd.DataFrame:
    pairs = pairs.sort_values(["study_a", "study_b", "sample_a", "sample_b"])
    return pairs.iloc[np.lexsort((-pairs["correlation"].round(3), pairs["kind"].map(KINDS.index)))]


def _summary(pairs: pd.DataFrame, samples: int, is_default_rule: bool) -> list[str]:
    if pairs.empty:
        return [f"No duplicates were found among {counted(samples, 'sample')}."]
    kinds = ", ".join(f"{kind} ({count:,})" for kind, count in pairs["kind"].value_counts().items())
    by_studies = pairs.groupby(["study_a", "study_b"]).size().sort_values(ascending=False, kind="stable")
    places = []
    for (a, b), count in by_studies.items():
        place = f"within {a}" if a == b else f"{a} and {b}"
        places.append(f"{place} ({count:,})")

    sentences = [
        f"{counted(len(pairs), 'pair')} among {counted(samples, 'sample')} may be duplicates. By kind: {kinds}.",
        f"They are in: {few(places, 10)}.",
    ]
    if is_default_rule:
        sentences.append(f"Every job counts {int(pairs['counted_once'].sum()):,} of these pairs as one specimen.")
    if conflicts := int(pairs["conflicts"].notna().sum()):
        sentences.append(f"Labels conflict in {counted(conflicts, 'pair')}, so one copy of each is mislabelled.")
    return sentences
