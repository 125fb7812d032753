"""The job: tasks score a few hundred samples each, and write their part of the table."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.scores.settings import ScoresSettings
from exprlake.analyses.scores.tables import MEANS, SIGNATURES, VALUES
from exprlake.analyses.signatures.cohorts import Cohorts, cohorts_of
from exprlake.analyses.signatures.scoring import CohortScorer, method_for, note_opposed, scoring_cost
from exprlake.analyses.signatures.sources import Signatures, named_sources, no_signature
from exprlake.cluster import planner
from exprlake.compendium.reader import Reader
from exprlake.compendium.studies import RATIO_SCALES
from exprlake.errors import InputError, counted
from exprlake.lake.storage import DataFile, Writer

MAX_SIGNATURES = 50_000
_ROW_COST = 10
"""A row of the table takes a task about as much memory as so many values."""


class _Piece(NamedTuple):
    """Some samples of one study."""

    study: str
    sample_s: np.ndarray
    group_s: np.ndarray
    """The number of each sample's tissue and disease."""
    reader: Reader
    positions: np.ndarray


class _Answer(NamedTuple):
    files: list[DataFile]
    totals: dict[int, np.ndarray]
    """By group: for each signature, how many samples have a score, and the sum of those."""


def run(context: Context[ScoresSettings]) -> Outcome:
    """Score every signature in every selected sample, and average the scores by tissue and disease."""
    settings = context.settings
    sources = named_sources(context)
    if not sources:
        raise no_signature()
    if len(sources) > MAX_SIGNATURES:
        raise InputError(f"There are {len(sources):,} signatures, and the limit is {MAX_SIGNATURES:,}.")
    cohorts = cohorts_of(context, context.select(settings.where))
    context.lake.executors.warm_up(len(cohorts.samples) * len(sources) * _ROW_COST)
    signatures = Signatures.match(context, sources, cohorts.aligned.features)
    signatures.require_measured(context)
    opposed = note_opposed(context, cohorts, signatures)

    labels = cohorts.samples.reindex(columns=[settings.tissue_column, "disease"]).astype(object).fillna("unknown")
    ratio_studies = [name for name, study in cohorts.aligned.studies.items() if study.scale in RATIO_SCALES]
    labels["values"] = np.where(cohorts.samples["study"].isin(ratio_studies), "ratios", "levels")
    group_s, groups = pd.MultiIndex.from_frame(labels.astype(str)).factorize(sort=True)
    tasks = _tasks(cohorts, group_s, len(signatures))
    size = sum(scoring_cost(cohorts.views, signatures)) + _ROW_COST * len(signatures) * len(group_s)
    label = f"Scoring {counted(len(signatures), 'signature')} in {counted(len(group_s), 'sample')}"
    answer = context.reduce(_Writer(signatures, settings, context.writer), tasks, _merge, label, size)

    counts_tk, sums_tk = np.stack([answer.totals[group] for group in range(len(groups))], axis=1)
    if not counts_tk.any():
        raise InputError("Nothing could be scored: no sample measures enough of the genes. See --min-coverage.")
    t, k = np.nonzero(counts_tk)
    means = groups[t].to_frame(index=False, name=["tissue", "disease", "measured_as"])
    means = means.assign(
        signature=np.array(signatures.names)[k], samples=counts_tk[t, k], mean=sums_tk[t, k] / counts_tk[t, k]
    )
    described = _describe(signatures, opposed).assign(samples=counts_tk.sum(axis=0))

    summary = [
        f"Scored {counted(len(signatures), 'signature')} in {counted(len(group_s), 'sample')} of "
        f"{counted(len(cohorts.aligned.studies), 'study', 'studies')}."
    ]
    unscored = 1 - counts_tk.sum() / (len(group_s) * len(signatures))
    if unscored:
        summary.append(f"{unscored:.1%} of the scores are null, as the sample measures too few of the genes.")
    facts = {"scoring": sorted({method_for(size, settings) for size in signatures.sizes})}
    return Outcome({VALUES: answer.files, SIGNATURES: described, MEANS: means}, summary, facts)


def _tasks(cohorts: Cohorts, group_s: np.ndarray, signatures: int) -> list[list[_Piece]]:
    """Large cohorts are cut and small ones packed, so that a task holds about ``planner.TASK_VALUES``."""
    sample_s = cohorts.samples["sample"].to_numpy(object)
    pieces = []
    sizes = []
    for view in cohorts.views:
        per_sample = view.reader.shape[1] + _ROW_COST * signatures
        step = max(1, planner.TASK_VALUES // per_sample)
        for start in range(0, len(view.rows), step):
            part = slice(start, start + step)
            rows = view.rows[part]
            pieces.append(
                _Piece(view.study, sample_s[rows], group_s[rows], view.reader.of_samples(part), view.positions)
            )
            sizes.append(len(rows) * per_sample)
    return [pieces[run.start : run.stop] for run in planner.pack(sizes)]


@dataclass(frozen=True)
class _Writer:
    """The task: score some pieces, and write them as one file in order of signature."""

    signatures: Signatures
    settings: ScoresSettings
    writer: Writer

    def __call__(self, pieces: list[_Piece]) -> _Answer:
        scored = [CohortScorer(p.reader, p.positions, self.signatures, self.settings).levels() for p in pieces]
        score_ks = np.hstack([level_ks for level_ks, _ in scored])
        coverage_ks = np.hstack([coverage_ks for _, coverage_ks in scored], dtype=np.float32)
        study_s = np.repeat([piece.study for piece in pieces], [len(piece.sample_s) for piece in pieces])
        sample_s = np.concatenate([piece.sample_s for piece in pieces])

        # Names go to Parquet as dictionaries, and are never spelt out for each row.
        k, s = np.indices(score_ks.shape, np.int32).reshape(2, -1)
        columns = {
            "signature": _repeated(self.signatures.names, k),
            "study": _repeated(study_s, s),
            "sample": _repeated(sample_s, s),
            "score": pa.array(score_ks.ravel(), from_pandas=True),
            "coverage": coverage_ks.ravel(),
            "analysis": _repeated([self.settings.name], np.zeros_like(k)),
        }
        options = {"store_schema": False, "use_dictionary": [name for name in columns if name != "score"]}
        file = self.writer.write_groups(VALUES.name, [pa.table(columns)], {"analysis": self.settings.name}, **options)

        group_s = np.concatenate([piece.group_s for piece in pieces])
        totals = {}
        for group in np.unique(group_s).tolist():
            own_ks = score_ks[:, group_s == group]
            totals[group] = np.stack([np.count_nonzero(~np.isnan(own_ks), axis=1), np.nansum(own_ks, axis=1)])
        return _Answer([file], totals)


def _repeated(names: list[str] | np.ndarray, places: np.ndarray) -> pa.DictionaryArray:
    return pa.array(names, pa.string()).dictionary_encode().take(places)


def _merge(first: _Answer, second: _Answer) -> _Answer:
    totals = dict(first.totals)
    for group, more in second.totals.items():
        totals[group] = totals[group] + more if group in totals else more
    return _Answer(first.files + second.files, totals)


def _describe(signatures: Signatures, opposed: dict[str, list[str]]) -> pd.DataFrame:
    """The rows of ``SIGNATURES``, without their column ``samples``."""
    weights = signatures.weights

    def count(is_marked: np.ndarray) -> np.ndarray:
        """How many of each signature's entries are marked."""
        marked_before = np.append(0, np.cumsum(is_marked))
        return np.diff(marked_before[weights.starts])

    genes = signatures.rows()
    unmeasured = genes[~genes["measured"]].groupby("signature")["gene"].agg(", ".join)
    return pd.DataFrame(
        {
            "signature": signatures.names,
            "rising": count(weights.weights > 0),
            "falling": count(weights.weights < 0),
            "measured": count(weights.genes >= 0),
            "unmeasured": [unmeasured.get(name) for name in signatures.names],
            "opposed": [", ".join(opposed.get(name, [])) or None for name in signatures.names],
        }
    )
