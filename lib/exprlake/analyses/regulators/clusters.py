"""The step ``shaving``: plain or robust gene shaving, and what its clusters have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.regulators import tables
from exprlake.analyses.regulators.cohorts import PooledCohorts
from exprlake.analyses.regulators.steps import StepInput, StepResult
from exprlake.errors import counted, few
from exprlake.stats.enrichment import GeneSets, enrich
from exprlake.stats.ranks import average_ranks, unit_length
from exprlake.stats.regulators.association import level_studies
from exprlake.stats.regulators.graph import Graph
from exprlake.stats.regulators.robust import CohortRanks, ConsensusCluster, consensus
from exprlake.stats.regulators.shaving import ShavedCluster, Shaver, signed_mean
from exprlake.stats.streams import stream

MAX_CONSENSUS_CLUSTERS = 200
TOP_GENES = 5
PASSES_PER_SHAVING = 5
"""About how many passes over the values one nested sequence costs, for sizing stages."""
SHUFFLE_TASKS = 4
SHARED_FROM = 2_000_000
"""Clusters follow one from another. With so many values, each one's shuffles are worth a stage of their own."""


class _ClusterDescription(NamedTuple):
    """A cluster as the tables show it: its genes, the closest to its score first, and its score in each sample."""

    genes: pd.DataFrame
    score_s: np.ndarray
    r2: float
    gap: float


@dataclass(frozen=True)
class _Shaving:
    """The tasks of the step. A worker reads and ranks the values once for all that it gets."""

    cohort: PooledCohorts
    rows: np.ndarray
    """The genes that are shaved."""
    robust: bool
    shaver: Shaver

    def __reduce__(self) -> tuple:
        return type(self), (self.cohort, self.rows, self.robust, self.shaver)  # without the values

    @property
    def size(self) -> int:
        return len(self.rows) * len(self.cohort.samples)

    def shuffles(self, earlier: list[ShavedCluster], numbers: Sequence[int]) -> list[np.ndarray]:
        """The null's R-squared at each nested size, for the cluster that follows ``earlier``."""
        residuals_gs = self.shaver.residuals(self.unweighted(), earlier)
        return list(self.shaver.shuffled_r2(residuals_gs, earlier, numbers))

    def bootstrap(self, null_r2: list[np.ndarray], run: int) -> list[ShavedCluster]:
        """Weights change each gene's ranks but hardly their spread, so the first run's shuffles serve them all."""
        weights_s = stream(self.shaver.seed, "shaving weights", run).standard_exponential(len(self.cohort.samples))
        return self.shaver.shave(self._ranks.weighted(weights_s), len(null_r2), null_r2=null_r2)

    def describe(self, clusters: Sequence[ShavedCluster | ConsensusCluster]) -> list[_ClusterDescription]:
        """Signs and scores: a plain cluster's own, or else from its genes' leading component."""
        rows_gs = self.shaver.centred(self.unweighted())
        described = []
        for cluster in clusters:
            members_gs = rows_gs[cluster.genes]
            if isinstance(cluster, ConsensusCluster):
                signs, score_s = signed_mean(members_gs)
                gap = np.nan
                stability = cluster.together
                r2 = float(100 * np.mean(score_s**2) / np.mean(members_gs**2))
            else:
                signs = cluster.signs
                score_s = cluster.mean_s
                r2 = cluster.r2
                gap = cluster.gap
                stability = np.full(len(signs), np.nan)
            genes = {
                "gene": self.cohort.genes[self.rows[cluster.genes]],
                "sign": signs,
                "correlation": unit_length(members_gs) @ unit_length(score_s),
                "stability": stability,
            }
            ordered = pd.DataFrame(genes).sort_values("correlation", key=abs, ascending=False)
            # Shaving centres each study, which would hide part of the effect where the subtype's shares differ.
            levelled_1s = score_s.astype(float)[None]
            level_studies(levelled_1s, self.cohort.sizes, self.cohort.status_s)
            described.append(_ClusterDescription(ordered, levelled_1s[0], r2, gap))
        return described

    @cached_property
    def _ranks(self) -> CohortRanks:
        within_samples = average_ranks(self.cohort.values(levelled=False), axis=0)
        return CohortRanks(within_samples[self.rows], self.cohort.sizes)

    def unweighted(self) -> np.ndarray:
        """Genes by samples: the ranks for robust shaving, and else the values."""
        if self.robust:
            return self._ranks.weighted(np.ones(len(self.cohort.samples)))
        return self.cohort.values(levelled=False)[self.rows]


def shave(step: StepInput) -> StepResult:
    """Coherent clusters among the most variable genes, each with a score for every sample."""
    settings = step.settings
    cohort = step.cohort
    rows = np.sort(np.argsort(-cohort.variances, kind="stable")[: settings.max_genes])
    shaver = Shaver(cohort.sizes, settings.seed, guarded=settings.guards)
    shaving = _Shaving(cohort, rows, settings.shaving == "robust", shaver)
    sources = _annotation_sources(step, cohort.genes[rows].tolist())

    first = _first_run(step, shaving)
    chosen: Sequence[ShavedCluster | ConsensusCluster] = first
    if shaving.robust and first:
        chosen = _consensus_clusters(step, shaving, first)
    if not chosen:
        return StepResult(
            {tables.SCORES: pd.DataFrame()}, ["Shaving: no cluster is both stronger than chance and stable."]
        )

    described = shaving.describe(chosen)
    clusters = []
    members = []
    scores = []
    for number, (genes, score_s, r2, gap) in enumerate(described, 1):
        leading = genes[["gene", "sign"]][:TOP_GENES].to_numpy()
        top = few(gene if sign > 0 else f"{gene} (-)" for gene, sign in leading)
        clusters.append((number, len(genes), r2, gap, genes["stability"].mean(), top))
        members.append(genes.assign(cluster=number))
        scores.append(cohort.samples.assign(cluster=number, score=score_s))
    frames = {
        tables.CLUSTERS: pd.DataFrame(clusters, columns=["cluster", "size", "r2", "gap", "stability", "top_genes"]),
        tables.CLUSTER_GENES: pd.concat(members),
        tables.SCORES: pd.concat(scores),
        tables.ANNOTATIONS: _annotations([own["gene"].tolist() for own in members], sources, settings.fdr),
    }
    covered = counted(frames[tables.CLUSTER_GENES]["gene"].nunique(), "gene")
    return StepResult(frames, [f"Shaving: {counted(len(chosen), settings.shaving + ' cluster')} hold {covered}."])


def _first_run(step: StepInput, shaving: _Shaving) -> list[ShavedCluster]:
    """Shave the unweighted values, until a cluster is no stronger than those of shuffles."""
    shaver = shaving.shaver
    max_clusters = step.settings.clusters
    if shaving.size < SHARED_FROM:
        task = partial(_shave_whole, shaving)
        return step.context.map(task, [max_clusters], f"Shaving up to {counted(max_clusters, 'cluster')}")[0]

    shares = [share.tolist() for share in np.array_split(np.arange(shaver.shuffles), SHUFFLE_TASKS)]
    size = shaving.size * shaver.shuffles * PASSES_PER_SHAVING
    clusters: list[ShavedCluster] = []
    for number in range(1, max_clusters + 1):
        label = f"Shaving cluster {number} of at most {max_clusters}"
        null_r2 = np.concatenate(step.context.map(partial(shaving.shuffles, clusters), shares, label, size))
        clusters = shaver.shave(shaving.unweighted(), number, clusters, shuffled=null_r2)
        if len(clusters) < number:
            break
    return clusters


def _shave_whole(shaving: _Shaving, max_clusters: int) -> list[ShavedCluster]:
    return shaving.shaver.shave(shaving.unweighted(), max_clusters)


def _consensus_clusters(step: StepInput, shaving: _Shaving, first: list[ShavedCluster]) -> list[ConsensusCluster]:
    """The groups of genes that share a cluster in most of the bootstrap runs."""
    bootstraps = step.settings.shaving_bootstraps
    label = f"Shaving {counted(len(first), 'cluster')} from {counted(bootstraps, 'bootstrap')}"
    task = partial(shaving.bootstrap, [cluster.null_r2 for cluster in first])
    size = shaving.size * bootstraps * len(first) * PASSES_PER_SHAVING
    runs = step.context.map(task, range(bootstraps), label, size)
    return consensus([first, *runs], len(shaving.rows))[:MAX_CONSENSUS_CLUSTERS]


def _annotation_sources(step: StepInput, shaved: list[str]) -> dict[str, GeneSets]:
    """The user's gene sets and each factor's targets, cut down to the shaved genes."""
    settings = step.settings
    sources = {}
    if settings.gene_sets:
        sources["gene set"] = step.gene_sets(step.cohort.genes.tolist()).within(shaved)
    if settings.network:
        sources["factor"] = Graph(step.network, shaved).targets
    return sources


def _annotations(clusters: list[list[str]], sources: dict[str, GeneSets], fdr: float) -> pd.DataFrame:
    """The sets and factors that are enriched in each cluster."""
    if not sources:
        return pd.DataFrame()
    lists = {str(number): genes for number, genes in enumerate(clusters, 1)}
    enriched = pd.concat(
        enrich(lists, sets, max_p=fdr, min_overlap=2).assign(source=source) for source, sets in sources.items()
    )
    enriched = enriched[enriched["q_value"] <= fdr]
    return enriched.assign(cluster=enriched["gene_list"].astype(int)).sort_values(["cluster", "p_value", "gene_set"])
