"""What makes shaving robust: ranks, their Bayesian bootstrap, and the clusters on which the runs agree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from exprlake.stats.jit import leaf
from exprlake.stats.permutation import spans
from exprlake.stats.regulators.shaving import ShavedCluster

MIN_SHARE_OF_RUNS = 0.5
MIN_GENES = 3


class CohortRanks:
    """Ranks each gene across each cohort's samples. Sorts once, for any number of weightings."""

    def __init__(self, values_gs: np.ndarray, cohorts: Sequence[int]) -> None:
        self._values_gs = np.ascontiguousarray(values_gs, np.float32)
        self._spans = spans(cohorts)
        self._orders = [np.argsort(values_gs[:, span], axis=1).astype(np.uint16, order="C") for span in self._spans]

    def weighted(self, weights_s: np.ndarray) -> np.ndarray:
        """Return ranks as (genes, samples): the share of its cohort's weight below each value, ties counting half."""
        ranks_gs = np.empty_like(self._values_gs)
        for span, order_gs in zip(self._spans, self._orders, strict=True):
            _accumulate(self._values_gs, order_gs, span.start, weights_s / weights_s[span].sum(), ranks_gs)
        return ranks_gs


class ConsensusCluster(NamedTuple):
    """Genes that most runs put together. Its weight is the sum, over its pairs, of the mean R2 that they share."""

    genes: np.ndarray
    together: np.ndarray
    """For each gene, the mean share of runs in which it shares a cluster with another member."""
    weight: float


def consensus(runs: Sequence[Sequence[ShavedCluster]], genes: int) -> list[ConsensusCluster]:
    """Find disjoint groups of genes that share a cluster in most runs.

    The gene with the most weight of free partners seeds a group, which then loses its weakest members until each
    is with the others in half the runs, on average.

    Parameters
    ----------
    runs
        The clusters of each run of shaving.
    genes
        How many genes were shaved.

    Returns
    -------
    list of ConsensusCluster
        The weightiest first.
    """
    if not any(runs):
        return []
    cooccurrence = _Cooccurrence(runs, genes)
    partners = []
    partner_weights = []
    for gene in range(genes):
        share_g, weight_g = cooccurrence.of(gene)
        linked = np.flatnonzero(share_g >= MIN_SHARE_OF_RUNS).astype(np.int32)
        partners.append(linked)
        partner_weights.append(weight_g[linked])

    free_weight_g = np.array([weights.sum(dtype=float) for weights in partner_weights])
    is_free_g = np.ones(genes, bool)
    clusters = []
    while free_weight_g.max() > 1e-6:
        centre = int(np.argmax(free_weight_g.round(6)))
        free_weight_g[centre] = -np.inf
        free_partners = partners[centre][is_free_g[partners[centre]]]
        members = np.sort(np.append(free_partners, centre))
        share_gg, weight_gg = np.stack([cooccurrence.of(gene)[:, members] for gene in members], axis=1)
        kept, totals = _without_weak_members(share_gg)
        if kept.sum() < MIN_GENES:
            continue
        weight = float(weight_gg[np.ix_(kept, kept)].sum(dtype=float)) / 2
        clusters.append(ConsensusCluster(members[kept], totals[kept] / (kept.sum() - 1), weight))
        for gene in members[kept]:
            is_free_g[gene] = False
            free_weight_g[gene] = -np.inf
            free_weight_g[partners[gene]] -= partner_weights[gene]
    return sorted(clusters, key=lambda cluster: -cluster.weight)


def _without_weak_members(share_gg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which members stay, and each one's summed share of runs with those that stay."""
    kept = np.ones(len(share_gg), bool)
    totals = share_gg.sum(axis=1, dtype=float)
    while True:
        weakest = np.argmin(np.where(kept, totals, np.inf))
        if totals[weakest] >= MIN_SHARE_OF_RUNS * (kept.sum() - 1) - 1e-6:
            return kept, totals
        kept[weakest] = False
        totals -= share_gg[weakest]


class _Cooccurrence:
    """One gene's row of the co-occurrence matrices at a time, as the whole would not fit."""

    def __init__(self, runs: Sequence[Sequence[ShavedCluster]], genes: int) -> None:
        # Each run's best clusters come first, since a pair counts only once in a run.
        listed = []
        for number, run in enumerate(runs):
            listed += [(number, cluster) for cluster in sorted(run, key=lambda cluster: -cluster.r2)]
        self._runs = len(runs)
        self._genes = genes
        self._run_k = np.array([run for run, _ in listed])
        self._r2_k = np.array([cluster.r2 / 100 for _, cluster in listed])
        self._members = np.concatenate([cluster.genes for _, cluster in listed])
        self._starts = np.cumsum([0, *(len(cluster.genes) for _, cluster in listed)])
        ones = np.ones(len(self._members), bool)
        self._by_gene = sparse.csr_array((ones, self._members, self._starts), (len(listed), genes)).tocsc()

    def of(self, gene: int) -> np.ndarray:
        """Two rows over the other genes: the share of runs together, and the mean R2 of the best cluster shared."""
        own = self._by_gene.indices[self._by_gene.indptr[gene] : self._by_gene.indptr[gene + 1]]
        sums = np.zeros((2, self._genes), np.float32)
        last_run = np.full(self._genes, -1)
        _tally(own, self._run_k, self._r2_k, self._starts, self._members, last_run, sums)
        sums[:, gene] = 0
        return sums / self._runs


@leaf
def _tally(
    clusters: np.ndarray,
    run_k: np.ndarray,
    r2_k: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    last_run: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add 1 and the cluster's R2 to ``sums`` for each member of these clusters, at most once in a run."""
    for k in clusters:
        for gene in members[starts[k] : starts[k + 1]]:
            if last_run[gene] != run_k[k]:
                last_run[gene] = run_k[k]
                sums[0, gene] += 1
                sums[1, gene] += r2_k[k]


@leaf
def _accumulate(
    values_gs: np.ndarray, order_gs: np.ndarray, first: int, weights_s: np.ndarray, ranks_gs: np.ndarray
) -> None:
    """Write the weighted ranks of the cohort that starts at sample ``first``."""
    for g in range(len(order_gs)):
        values = values_gs[g, first:]
        weights = weights_s[first:]
        ranks = ranks_gs[g, first:]
        order = order_gs[g]
        start = 0
        lower = 0.0
        tied = 0.0
        for i in range(len(order)):
            tied += weights[order[i]]
            if i + 1 == len(order) or values[order[i + 1]] > values[order[i]]:
                for j in range(start, i + 1):
                    ranks[order[j]] = lower + tied / 2
                start = i + 1
                lower = lower + tied
                tied = 0.0
