"""The step ``shaving``: plain or robust gene shaving, and what its clusters have in common."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.regulators import tables
from exprlake.analyses.regulators.cohorts import Cohort
from exprlake.analyses.regulators.work import Found, Work
from exprlake.analyses.tasks import dealt, undealt
from exprlake.errors import counted, few
from exprlake.stats.enrichment import GeneSets, enrich
from exprlake.stats.ranks import average_ranks, unit_length
from exprlake.stats.regulators.graph import Graph
from exprlake.stats.regulators.robust import Agreed, CohortRanks, consensus
from exprlake.stats.regulators.shaving import Cluster, Shaver, signed_mean
from exprlake.stats.streams import stream

MAX_KEPT, TOP_GENES = 200, 5
VALUES_PER_STAGE = 50_000_000
"""Clusters follow one from another, so the first run is one task at a time. Stages of this much show its progress."""
SHARED_FROM = 2_000_000
"""With so many values, a cluster is a stage, and its shuffles are worth sharing among tasks."""


class _Described(NamedTuple):
    genes: pd.DataFrame
    score_s: np.ndarray
    r2: float
    gap: float


@dataclass(frozen=True)
class _Tasks:
    cohort: Cohort
    rows: np.ndarray
    """The genes that are shaved."""
    robust: bool
    shaver: Shaver

    def first_run(self, most: int, shuffled: np.ndarray | None, earlier: list[Cluster]) -> list[Cluster]:
        return self.shaver.shave(self._unweighted(), most, earlier, shuffled=shuffled)

    def shuffles(self, earlier: list[Cluster], numbers: Sequence[int]) -> list[np.ndarray]:
        return list(self.shaver.shuffled_r2(self.shaver.residuals(self._unweighted(), earlier), earlier, numbers))

    def bootstraps(self, null_r2: list[np.ndarray], runs: Sequence[int]) -> list[list[Cluster]]:
        """Weights change each gene's ranks but hardly their spread, so the first run's shuffles serve them all."""
        ranks, samples = self._ranks(), len(self.cohort.samples)
        weights = (stream(self.shaver.seed, "shaving weights", run).standard_exponential(samples) for run in runs)
        return [self.shaver.shave(ranks.weighted(weights_s), len(null_r2), null_r2=null_r2) for weights_s in weights]

    def describe(self, clusters: Sequence[Cluster | Agreed]) -> list[_Described]:
        """Signs and scores: a plain cluster's own, or else from its genes' leading component."""
        rows_gs, described = self.shaver.centred(self._unweighted()), []
        for cluster in clusters:
            own_gs = rows_gs[cluster.genes]
            if isinstance(cluster, Agreed):
                (signs, score_s), gap, stability = signed_mean(own_gs), np.nan, cluster.together
                r2 = float(100 * np.mean(score_s**2) / np.mean(own_gs**2))
            else:
                signs, score_s, r2, gap = cluster.signs, cluster.mean_s, cluster.r2, cluster.gap
                stability = np.full(len(signs), np.nan)
            genes = {
                "gene": self.cohort.genes[self.rows[cluster.genes]],
                "sign": signs,
                "correlation": unit_length(own_gs) @ unit_length(score_s),
                "stability": stability,
            }
            ordered = pd.DataFrame(genes).sort_values("correlation", key=abs, ascending=False)
            described.append(_Described(ordered, score_s.astype(float), r2, gap))
        return described

    def _ranks(self) -> CohortRanks:
        within_samples = average_ranks(self.cohort.values(levelled=False), axis=0)
        return CohortRanks(within_samples[self.rows], self.cohort.sizes)

    def _unweighted(self) -> np.ndarray:
        if self.robust:
            return self._ranks().weighted(np.ones(len(self.cohort.samples)))
        return self.cohort.values(levelled=False)[self.rows]


def shave(work: Work) -> Found:
    settings, cohort, context = work.settings, work.cohort, work.context
    rows = np.sort(np.argsort(-cohort.variances, kind="stable")[: settings.max_genes])
    if len(rows) < len(cohort.genes):
        context.notes.append(f"Shaved the {len(rows):,} most variable of {len(cohort.genes):,} genes.")
    names, shaver = cohort.genes[rows], Shaver(cohort.sizes, settings.seed, guarded=settings.guards)
    tasks = _Tasks(cohort, rows, settings.shaving == "robust", shaver)
    sources, first = _annotation_sources(work, names.tolist()), _first_run(work, tasks)

    chosen = _agreed(work, tasks, first) if tasks.robust and first else first
    if not chosen:
        return Found({tables.SCORES: pd.DataFrame()}, ["Shaving: no cluster is both stronger than chance and stable."])

    [described] = context.map(tasks.describe, [chosen], "Scoring the clusters")
    clusters, members, scores = [], [], []
    for number, (genes, score_s, r2, gap) in enumerate(described, 1):
        top = few(gene + " (-)" * (sign < 0) for gene, sign in genes[["gene", "sign"]][:TOP_GENES].to_numpy())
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
    return Found(frames, [f"Shaving: {counted(len(chosen), settings.shaving + ' cluster')} hold {covered}."])


def _first_run(work: Work, tasks: _Tasks) -> list[Cluster]:
    most, started = work.settings.clusters, time.monotonic()
    size, shares = len(tasks.rows) * len(tasks.cohort.samples), dealt(range(tasks.shaver.shuffles), work.cores)
    sharing = size >= SHARED_FROM and len(shares) > 1
    per_stage = 1 if sharing else max(1, VALUES_PER_STAGE // size)
    found: list[Cluster] = []
    for done in range(0, most, per_stage):
        until = min(done + per_stage, most)
        left = f", at most {(time.monotonic() - started) * (most / done - 1):.0f} s left" if done else ""
        which = f"cluster {until}" if until == done + 1 else f"clusters {done + 1} to {until}"
        label = f"Shaving {which} of at most {most}{left}"
        shuffled = (
            np.array(undealt(work.context.map(partial(tasks.shuffles, found), shares, label))) if sharing else None
        )
        [found] = work.context.map(partial(tasks.first_run, until, shuffled), [found], label)
        if len(found) < until:
            break
    return found


def _agreed(work: Work, tasks: _Tasks, first: list[Cluster]) -> list[Agreed]:
    bootstraps = work.settings.shaving_bootstraps
    label = f"Shaving {counted(len(first), 'cluster')} from {counted(bootstraps, 'bootstrap')}"
    task = partial(tasks.bootstraps, [cluster.null_r2 for cluster in first])
    runs = undealt(work.context.map(task, work.deal(range(bootstraps), 2), label))
    return consensus([first, *runs], len(tasks.rows))[:MAX_KEPT]


def _annotation_sources(work: Work, shaved: list[str]) -> dict[str, GeneSets]:
    settings, sources = work.settings, {}
    if settings.gene_sets:
        sources["gene set"] = work.context.gene_sets(settings.gene_sets, work.cohort.genes.tolist()).within(shaved)
    if settings.network:
        sources["factor"] = Graph(work.network, shaved).targets
    return sources


def _annotations(clusters: list[list[str]], sources: dict[str, GeneSets], fdr: float) -> pd.DataFrame:
    if not sources:
        return pd.DataFrame()
    lists = {str(number): genes for number, genes in enumerate(clusters, 1)}
    found = pd.concat(
        enrich(lists, sets, max_p=fdr, min_overlap=2).assign(source=source) for source, sets in sources.items()
    )
    found = found[found["q_value"] <= fdr]
    return found.assign(cluster=found["gene_list"].astype(int)).sort_values(["cluster", "p_value", "gene_set"])
