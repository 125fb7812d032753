"""Scoring modules in every study: the arrays in which they move, and tumours against normals.

Each study is one cached summary, so a new study is the only one that is read.

Axes are ``m`` modules, ``a`` arrays and ``g`` genes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from exprlake.analyses.context import Context
from exprlake.analyses.modulemap import tables
from exprlake.analyses.modulemap.arrays import centred_slabs
from exprlake.analyses.modulemap.settings import ScoringSettings
from exprlake.compendium.align import Aligned, StudyView
from exprlake.compendium.summaries import Summaries, SummaryBatch, SummaryKind
from exprlake.errors import counted
from exprlake.lake.storage import DataFile, Writer
from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.modulemap import DIRECTIONS, Calls, screen
from exprlake.stats.modulemap.contrasts import one_way, welch_test

MIN_SIDE = 3
"""The tumours, and the normals, that a comparison needs."""
PAIR_COLUMNS = ["set", "direction", "array", "hits", "size"]
_REPEATING = ["module", "study", "sample", "direction", "hits", "size", "analysis"]


class StudyScores(NamedTuple):
    """Every module in the arrays of one study."""

    pairs: np.ndarray
    """``PAIR_COLUMNS`` by the pairs of module and array that may be significant."""
    p_and_q: np.ndarray
    """Their p-values, and their q-values within the study."""
    tests: int
    totals: np.ndarray
    """Each array's induced, repressed and measured genes."""
    contrasts: np.ndarray
    """Tissues by three by modules: the difference of tumours from normals, its standard error and its p-value."""


SCORES = SummaryKind("modulemap scores", StudyScores, version=2)


@dataclass(frozen=True)
class ModuleScorer:
    """The function that summarises a study."""

    members: sparse.csr_array
    """Modules by the alignment's genes."""
    settings: ScoringSettings
    _by_list: dict[str, tuple[sparse.csr_array, sparse.csc_array]] = field(default_factory=dict)

    def __call__(self, view: StudyView, side_a: np.ndarray) -> StudyScores:
        """``side_a`` is twice the number of an array's tissue, plus one for a tumour; or -1 if it is not compared."""
        members, by_gene = self._own_members(view)
        compared = np.flatnonzero(side_a >= 0)
        sums_ma = np.zeros((members.shape[0], len(compared)))
        totals_a = np.zeros(len(compared))
        slabs = []
        for genes, centred_ag in centred_slabs(view.reader):
            slabs.append(Calls.of(centred_ag, self.settings.threshold).bits)
            if len(compared):
                values_ga = np.ascontiguousarray(centred_ag[compared].T)
                values_ga[np.isnan(values_ga)] = 0
                sums_ma += by_gene[:, genes] @ values_ga
                totals_a += values_ga.sum(axis=0)
        calls = Calls(np.concatenate(slabs), len(side_a))

        screened = screen(calls, members, self.settings.fdr)
        pairs = screened.pairs
        q_values = benjamini_hochberg(pairs["p_value"], screened.tests)
        kept = q_values <= self.settings.fdr if self.settings.fdr_scope == "study" else np.ones(len(pairs), bool)
        if not self.settings.both_directions:
            kept &= one_way(pairs["hits"].to_numpy(), pairs["opposite"].to_numpy())

        measured_g = calls.per_gene()[:, -1] > 0
        with np.errstate(invalid="ignore"):
            # An array that is brighter throughout would otherwise raise every module.
            means_ma = sums_ma / (members @ measured_g)[:, None] - totals_a / measured_g.sum()
        side_a = side_a[compared]
        contrasts = [
            welch_test(means_ma[:, side_a == 2 * tissue + 1], means_ma[:, side_a == 2 * tissue])
            for tissue in np.unique(side_a // 2)
        ]
        return StudyScores(
            np.array([pairs[name].to_numpy()[kept] for name in PAIR_COLUMNS], np.int32),
            np.array([pairs["p_value"].to_numpy()[kept], q_values[kept]]),
            screened.tests,
            calls.totals,
            np.reshape(contrasts, (len(contrasts), 3, members.shape[0])),
        )

    def _own_members(self, view: StudyView) -> tuple[sparse.csr_array, sparse.csc_array]:
        """The modules on the study's own genes. Neighbouring studies often have the same."""
        if view.feature_list not in self._by_list:
            held = self.members.tocoo()
            places = view.positions[held.col]
            has = places >= 0
            entries = np.ones(has.sum(), np.float32), (held.row[has], places[has])
            own = sparse.csr_array(entries, (held.shape[0], view.reader.shape[1]))
            self._by_list.clear()
            self._by_list[view.feature_list] = own, own.tocsc()
        return self._by_list[view.feature_list]


class ModuleScores(NamedTuple):
    """Every module in the arrays of all studies."""

    arrays: list[Any]
    """The rows of ``modulemap_arrays``, as files or, for a query, as Arrow tables."""
    moves: sparse.csr_array
    """Whether a module moves in an array. Module ``m``, from 0, has row ``2m`` if induced and the next if repressed."""
    totals: np.ndarray
    """Three by arrays: the numbers of induced, repressed and measured genes."""
    contrasts: pd.DataFrame
    """The rows of ``modulemap_tumours``."""


def score_modules(
    context: Context[Any], aligned: Aligned, modules: Sequence[Sequence[str]], settings: ScoringSettings
) -> ModuleScores:
    """Score lists of genes, which the tables number from 1, in all of the aligned studies."""
    sizes = [len(genes) for genes in modules]
    names = [gene for genes in modules for gene in genes]
    places = pd.Index(aligned.features).get_indexer(pd.Index(names, dtype=object))
    shape = len(modules), len(aligned.features)
    members = sparse.csr_array((np.ones(len(names), bool), places, np.cumsum([0, *sizes])), shape)

    views = sorted(aligned.views(), key=lambda view: view.rows[0])
    side_s, comparisons = _comparisons(aligned.samples)
    method = {name: getattr(settings, name) for name in ("threshold", "fdr", "fdr_scope", "both_directions")}
    summaries = context.cache.summarise(
        SCORES,
        ModuleScorer(members, settings),
        views,
        f"Scoring {counted(len(modules), 'module')} in {counted(len(views), 'study', 'studies')}",
        arguments=[side_s[view.rows] for view in views],
        settings=(method, np.array(sizes), "\t".join(names)),
        passes=1 + len(names) / (20 * len(aligned.features)),
    )

    q_of_p = _overall_q_values(summaries.load()) if settings.fdr_scope == "all" else None
    writer = context.writer if context.owner else None
    task = partial(_gather, writer, context.settings.name, len(modules), settings.fdr, q_of_p)
    batches = _batches(views, summaries, len(modules))
    parts = context.map(task, batches, "Listing the arrays", len(modules) * len(aligned.samples))
    estimates = np.concatenate([part.contrasts for part in parts])
    return ModuleScores(
        [part.arrays for part in parts],
        sparse.hstack([part.moves for part in parts], format="csr"),
        np.hstack([part.totals for part in parts]),
        _contrast_rows(comparisons, estimates, settings.fdr),
    )


def _comparisons(samples: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Each sample's ``side_a`` for ``ModuleScorer``, and a row for each study and tissue with tumours and normals."""
    labels = samples.reindex(columns=["study", "tissue", "disease"]).astype(object)
    cells = labels[["study", "tissue"]].assign(
        tumours=labels["disease"] == "cancer", normals=labels["disease"] == "normal"
    )
    grouped = cells.groupby(["study", "tissue"], dropna=False, sort=False)
    counts = grouped.sum().reset_index()
    compared = counts[counts[["tumours", "normals"]].min(axis=1) >= MIN_SIDE]
    tissue_s = compared.groupby("study").cumcount().reindex(grouped.ngroup()).to_numpy()
    is_compared = ~np.isnan(tissue_s) & (cells["tumours"] | cells["normals"])
    side_s = np.where(is_compared, 2 * tissue_s + cells["tumours"], -1)
    return side_s.astype(np.int32), compared.reset_index(drop=True)


def _contrast_rows(comparisons: pd.DataFrame, estimates: np.ndarray, fdr: float) -> pd.DataFrame:
    difference, error, p_values = estimates.transpose(1, 2, 0).reshape(3, -1)
    modules = estimates.shape[2]
    rows = comparisons.take(np.tile(np.arange(len(comparisons)), modules)).reset_index(drop=True)
    q_values = benjamini_hochberg(p_values)
    rows = rows.assign(
        module=np.repeat(np.arange(modules) + 1, len(comparisons)),
        difference=difference,
        std_error=error,
        p_value=p_values,
        q_value=q_values,
        significant=q_values <= fdr,
    )
    return rows.dropna(subset="p_value").reset_index(drop=True)


def _overall_q_values(studies: list[StudyScores]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct p-values, rising, and their q-values over the tests of all studies."""
    p_values = np.concatenate([study.p_and_q[0] for study in studies])
    distinct, first = np.unique(p_values, return_index=True)
    return distinct, benjamini_hochberg(p_values, sum(study.tests for study in studies))[first]


class _Batch(NamedTuple):
    scores: SummaryBatch[StudyScores]
    samples: Mapping[int, tuple[str, list[str]]]
    """By number of view, its study and samples."""


class _Gathered(NamedTuple):
    arrays: DataFile | pa.Table
    moves: sparse.csr_array
    totals: np.ndarray
    contrasts: np.ndarray


def _batches(views: list[StudyView], summaries: Summaries[StudyScores], modules: int) -> list[_Batch]:
    batches = []
    for scores in summaries.batches([2 * modules * len(view.rows) for view in views]):
        samples = {number: (views[number].study, views[number].samples) for number in scores.numbers}
        batches.append(_Batch(scores, samples))
    return batches


def _gather(
    writer: Writer | None,
    analysis: str,
    modules: int,
    fdr: float,
    q_of_p: tuple[np.ndarray, np.ndarray] | None,
    batch: _Batch,
) -> _Gathered:
    """The task: list a batch's significant pairs of module and array, and write them if there is a ``writer``."""
    studies = list(batch.scores.load().values())
    sizes = [len(names) for _, names in batch.samples.values()]
    firsts = np.cumsum([0, *sizes])
    pairs = np.hstack([study.pairs for study in studies])
    pairs[PAIR_COLUMNS.index("array")] += np.repeat(firsts[:-1], [study.pairs.shape[1] for study in studies])
    p_values, q_values = np.hstack([study.p_and_q for study in studies])
    if q_of_p:
        distinct_p, overall_q = q_of_p
        q_values = overall_q[np.searchsorted(distinct_p, p_values)]

    kept = q_values <= fdr
    module, direction, array, hits, size = pairs[:, kept]
    study_a = pa.array([study for study, names in batch.samples.values() for _ in names])
    sample_a = pa.array([name for _, names in batch.samples.values() for name in names])
    rows = {
        "module": module + 1,
        "study": study_a.take(array),
        "sample": sample_a.take(array),
        "direction": pa.array(DIRECTIONS).take(direction),
        "hits": hits,
        "size": size,
        "p_value": p_values[kept],
        "q_value": q_values[kept],
    }
    table = tables.ARRAYS.to_arrow(rows, analysis=analysis)
    if writer:
        table = writer.write_groups(tables.ARRAYS.name, [table], {"analysis": analysis}, use_dictionary=_REPEATING)
    return _Gathered(
        table,
        sparse.csr_array((np.ones(len(array), bool), (2 * module + direction, array)), (2 * modules, firsts[-1])),
        np.hstack([study.totals for study in studies]),
        np.concatenate([study.contrasts for study in studies]),
    )
