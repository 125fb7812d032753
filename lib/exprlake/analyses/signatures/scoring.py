"""Signatures in cohorts: their scores, random signatures like them, and lists whose genes cancel."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from exprlake.analyses.context import Context
from exprlake.analyses.signatures.cohorts import MIN_PATIENTS, Cohorts
from exprlake.analyses.signatures.settings import SignatureSettings
from exprlake.analyses.signatures.sources import Signatures
from exprlake.compendium.align import StudyView
from exprlake.compendium.reader import Reader
from exprlake.errors import few
from exprlake.progress import log
from exprlake.stats.ranks import average_ranks, unit_length
from exprlake.stats.scoring import MAX_MISSING, GeneWeights, Method, Scale, Scorer, opposing_genes
from exprlake.stats.streams import stream

ENOUGH_SHARE = 0.5
ENOUGH_GENES = 10
"""The size under which gene sets are commonly left out."""
MAX_HELD_VALUES = 40_000_000
"""In a cohort with more values than this, random signatures are drawn from a random part of the genes."""
SCALES: dict[str, Scale] = {"sd": "sd", "range": "range", "log2": "unit"}
"""For each choice of ``per``."""
RANKING_PASSES = 3
"""What ranking a sample costs, in passes over its values."""

MAX_CHECKED_SIGNATURES = 1000
_CHECKED_COHORTS = 6
_CHECKED_SAMPLES = 150
_CHECKED_GENES = 300


def method_for(size: int, settings: SignatureSettings) -> Method:
    """A lone gene is its log2 value: its percentile would only say the same with less precision."""
    return "mean" if size == 1 and settings.scoring == "rank" else settings.scoring


def is_covered(measured_ks: np.ndarray, sizes_k: np.ndarray, min_coverage: float | None) -> np.ndarray:
    """Whether each sample measures enough of each signature's genes, as signatures by samples.

    ``measured_ks`` counts the genes that are measured, and ``sizes_k`` all that each signature has.
    """
    needed_k = np.minimum(ENOUGH_SHARE * sizes_k, ENOUGH_GENES) if min_coverage is None else min_coverage * sizes_k
    return measured_ks >= np.maximum(needed_k, 1)[:, None]


def scoring_cost(views: list[StudyView], signatures: Signatures) -> list[float]:
    """Each view's size, for the planner."""
    entries = len(signatures.stated)
    return [RANKING_PASSES * view.size + view.reader.shape[0] * entries / 10 for view in views]


def gene_hashes(genes: np.ndarray) -> np.ndarray:
    """A number from 0 to 1 for each gene that depends on its name alone."""
    return np.array([xxhash.xxh3_64_intdigest(gene.encode()) for gene in genes], np.float64) / 2.0**64


class CohortScorer:
    """The signatures in the samples of one reader.

    Parameters
    ----------
    reader
        The samples, on all of their study's genes.
    positions
        For each gene of ``signatures.genes``, its column in the reader or -1.
    hash_g
        The ``gene_hashes`` of ``signatures.genes``, if random signatures will be drawn.
    """

    def __init__(
        self,
        reader: Reader,
        positions: np.ndarray,
        signatures: Signatures,
        settings: SignatureSettings,
        hash_g: np.ndarray | None = None,
    ) -> None:
        self._reader = reader
        self._settings = settings
        self._sizes_k = signatures.sizes
        self._scorers: dict[Method, Scorer] = {}

        # Only the signatures' genes are held, and those from which random ones are drawn.
        pool = np.empty(0, np.int64)
        if hash_g is not None:
            measured = np.flatnonzero(positions >= 0)
            pool = measured[np.argsort(hash_g[measured])][: MAX_HELD_VALUES // reader.shape[0]]
        is_held_g = np.zeros(len(positions), bool)
        is_held_g[pool] = True
        is_held_g[signatures.weights.genes[signatures.weights.genes >= 0]] = True
        is_held_g &= positions >= 0
        self._columns = positions[is_held_g]
        self.column_g = np.where(is_held_g, np.cumsum(is_held_g) - 1, -1)
        """For each gene of ``signatures.genes``, its column in a ``scorer``, or -1."""
        self._weights = signatures.weights.moved(self.column_g)
        self._pool = self.column_g[pool]
        self._pool_hashes = np.empty(0) if hash_g is None else hash_g[pool]

    def scorer(self, method: Method) -> Scorer:
        """The samples, prepared for one method."""
        if method not in self._scorers:
            if method in ("rank", "ssgsea"):
                tiles = (self._reader.read(samples=tile) for tile in self._reader.sample_tiles())
                self._scorers[method] = Scorer.of(tiles, method, self._columns)
            else:
                self._scorers[method] = Scorer.of([self._reader.read(self._columns)], method)
        return self._scorers[method]

    def levels(self) -> tuple[np.ndarray, np.ndarray]:
        """Signatures by samples: the level, which is NaN for too few genes; and the share of genes measured."""
        shape = len(self._sizes_k), self._reader.shape[0]
        level_ks = np.full(shape, np.nan)
        measured_ks = np.zeros(shape)
        method_k = np.where(self._sizes_k == 1, method_for(1, self._settings), self._settings.scoring)
        methods = np.unique(method_k).tolist() if len(self._columns) else []
        for method in methods:
            rows = np.flatnonzero(method_k == method)
            weights = self._weights if len(methods) == 1 else self._weights.take(rows)
            level_ks[rows] = self.scorer(method).score(weights)
            measured_ks[rows] = self.scorer(method).measured(weights)
        level_ks[~is_covered(measured_ks, self._sizes_k, self._settings.min_coverage)] = np.nan
        return level_ks, measured_ks / np.maximum(self._sizes_k, 1)[:, None]

    def random_genes(self, points: np.ndarray) -> np.ndarray:
        """The column of the usable gene whose hash comes next after each random point from 0 to 1.

        The same points give the same genes in every cohort that measures them. A pooled estimate needs that: a
        random set that happens to follow proliferation must do so everywhere, as a real signature would.
        """
        columns, hashes = self._usable_pool
        return columns[np.searchsorted(hashes, points % hashes[-1])]

    def random_levels(self, k: int, count: int) -> np.ndarray:
        """The levels of ``count`` random signatures with the weights of signature ``k``'s measured genes."""
        entries = slice(self._weights.starts[k], self._weights.starts[k + 1])
        is_measured = self._weights.genes[entries] >= 0
        points = stream(self._settings.seed, "random signatures").random((len(is_measured), count))
        genes = self.random_genes(points[is_measured].T)
        starts = np.arange(count + 1) * genes.shape[1]
        weights = np.tile(self._weights.weights[entries][is_measured], count)
        scorer = self.scorer(method_for(self._sizes_k[k], self._settings))
        return scorer.score(GeneWeights(starts, genes.ravel().astype(np.int32), weights))

    @cached_property
    def _usable_pool(self) -> tuple[np.ndarray, np.ndarray]:
        scorer = next(iter(self._scorers.values()))
        usable = np.isnan(scorer.values_sg).mean(axis=0)[self._pool] <= MAX_MISSING
        if not usable.any():
            return self._pool, self._pool_hashes
        return self._pool[usable], self._pool_hashes[usable]


def note_opposed(context: Context[Any], cohorts: Cohorts, signatures: Signatures) -> dict[str, list[str]]:
    """Catch the unsigned lists whose genes clearly oppose each other, and note them.

    Correlations are taken within the few cohorts that tell most about these genes.

    Returns
    -------
    By signature, the genes of its smaller side.
    """
    unsigned = {}
    for k, name in enumerate(signatures.names[:MAX_CHECKED_SIGNATURES]):
        genes, weights = signatures.weights.row(k)
        if len(genes) > 1 and abs(np.sign(weights).sum()) == len(genes):
            unsigned[name] = genes[:: -(-len(genes) // _CHECKED_GENES)]
    views = [view for view in cohorts.views if len(view.rows) >= MIN_PATIENTS]
    if not unsigned or not views:
        return {}
    wanted = np.unique(np.concatenate(list(unsigned.values())))
    positions_by_list = {view.feature_list: view.positions for view in views}
    coverage = {name: np.count_nonzero(positions[wanted] >= 0) for name, positions in positions_by_list.items()}
    views.sort(key=lambda view: -coverage[view.feature_list] * min(len(view.rows), _CHECKED_SAMPLES))

    parts = []
    for view in views[:_CHECKED_COHORTS]:
        reader = view.reader.of_samples(slice(None, None, -(-len(view.rows) // _CHECKED_SAMPLES)))
        values_gs = reader.reindexed(view.positions[wanted]).read().T
        parts.append(unit_length(average_ranks(values_gs)) * np.float32(np.sqrt(values_gs.shape[1])))
    z_gs = np.hstack(parts)
    samples_gd = np.column_stack([part_gs.any(axis=1) * part_gs.shape[1] for part_gs in parts])

    opposed = {}
    for name, genes in unsigned.items():
        rows = np.searchsorted(wanted, genes)
        rows = rows[samples_gd[rows].any(axis=1)]
        if len(rows) < 2:
            continue
        shared_gg = samples_gd[rows] @ (samples_gd[rows] > 0).T
        correlation_gg = z_gs[rows] @ z_gs[rows].T / np.maximum(shared_gg, 1)
        against = opposing_genes(correlation_gg, max(int(np.median(shared_gg)), 1))
        if len(against):
            opposed[name] = signatures.genes[wanted[rows[against]]].tolist()
    if opposed:
        _warn(context, opposed)
    return opposed


def _warn(context: Context[Any], opposed: dict[str, list[str]]) -> None:
    name, genes = next(iter(opposed.items()))
    if len(opposed) == 1:
        problem = f"{name} has no signs, but genes that cancel the rest in its score: {few(genes, 12)}."
    else:
        problem = f"{len(opposed):,} signatures have no signs, but genes that cancel each other: {few(opposed)}."
    warning = f"Warning: {problem} Give signs, as in --genes FOXM1,-ESR1 or sets named NAME_UP and NAME_DN."
    if context.owner:
        context.notes.insert(0, warning)
    else:
        log.warning("%s", warning)  # a query's notes are not shown in Python


def signature_rows(signatures: Signatures, opposed: dict[str, list[str]]) -> pd.DataFrame:
    """The rows of a ``weights`` table."""
    rows = signatures.rows()
    pairs = {(name, gene) for name, genes in opposed.items() for gene in genes}
    return rows.assign(opposed=[pair in pairs for pair in zip(rows["signature"], rows["gene"], strict=True)])
