"""The Monte Carlo test: what connectivity and shared neighbourhood random seeds would give.

Every gene's memberships in one block of features come from one matrix product, and all the random sets
then read their rows from it. Only counts and sums are kept.

Further axes: ``p`` pairs of seeds, ``r`` the genes that any set drew, and ``f`` those genes' features.
"""

from dataclasses import dataclass

import numpy as np

from exprlake.errors import InputError
from exprlake.stats.jit import kernel
from exprlake.stats.metagene.network import SeedNetwork, jaccard, strength
from exprlake.stats.permutation import add_one_p
from exprlake.stats.ranks import fractional_ranks

BLOCK = 256
MAX_PAIRS = 2_000_000
"""Shared neighbourhood is worked out for as many of the sets as have this many pairs of seeds in all."""
_ROUNDING = 1e-6
"""A random set this close to the seeds has reached them."""


@dataclass(frozen=True)
class NullCounts:
    """What the random sets of seeds gave, from which the network's p-values follow."""

    sets: int
    reached_g: np.ndarray
    """How many sets give the feature at least its own connectivity."""
    minima_bp: np.ndarray
    totals_bp: np.ndarray
    """With ``minima_bp``, the two sums that ``jaccard`` takes, for the first sets by their pairs of seeds."""

    @property
    def connectivity_p(self) -> np.ndarray:
        return add_one_p(self.reached_g, self.sets)

    def shared_p(self, shared_kk: np.ndarray) -> tuple[float, np.ndarray]:
        """The p-value of the mean shared neighbourhood over all pairs, and over each seed's pairs."""
        first, second = np.triu_indices(len(shared_kk), 1)
        seeds = np.arange(len(shared_kk))
        averaging_pk = ((first[:, None] == seeds) | (second[:, None] == seeds)) / (len(seeds) - 1)
        null_bk = jaccard(self.minima_bp, self.totals_bp) @ averaging_pk
        observed_k = np.nanmean(shared_kk, axis=1)
        reached_overall = np.count_nonzero(null_bk.mean(axis=1) >= observed_k.mean() * (1 - _ROUNDING))
        reached_k = np.count_nonzero(null_bk >= observed_k * (1 - _ROUNDING), axis=0)
        return add_one_p(reached_overall, len(null_bk)), add_one_p(reached_k, len(null_bk))


def draw_seed_sets(pools_kg: np.ndarray, sets: int, generator: np.random.Generator) -> np.ndarray:
    """Sets of distinct genes, whose ``i``-th gene is from row ``i`` of ``pools_kg``."""
    k, size = pools_kg.shape
    if size <= k:
        raise InputError(f"Random sets of {k} seeds need a pool of more genes than that, and it has {size}.")
    drawn_bk = np.empty((sets, k), np.int64)
    again_bk = np.ones((sets, k), bool)
    while again_bk.any():
        open_sets = np.flatnonzero(again_bk.any(axis=1))
        rows, seeds = np.nonzero(again_bk)
        drawn_bk[rows, seeds] = pools_kg[seeds, generator.integers(size, size=len(rows))]
        order = np.argsort(drawn_bk[open_sets], axis=1, kind="stable")
        repeats = np.diff(np.take_along_axis(drawn_bk[open_sets], order, axis=1), axis=1, prepend=-1) == 0
        again_bk[open_sets[:, None], order] = repeats
    return drawn_bk


def matched_pools(means_g: np.ndarray, variances_g: np.ndarray, seeds: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """For each seed, the hundredth of the pool that is nearest to it in the ranks of mean and variance."""
    places_g2 = fractional_ranks(np.column_stack([means_g, variances_g]), axis=0)
    distances_kg = np.abs(places_g2[seeds, None] - places_g2[pool]).max(axis=2)
    return pool[np.argsort(distances_kg, axis=1, kind="stable")[:, : max(len(pool) // 100, 5 * len(seeds))]]


def random_seed_counts(network: SeedNetwork, sets_bk: np.ndarray) -> NullCounts:
    """Compare the network with those that other seeds give. Each row of ``sets_bk`` is a set of gene numbers."""
    unit_gs = network.ranked.unit_gs
    gene_g = network.ranked.gene_g
    rule = np.float32(network.rule.threshold), network.rule.power, np.float32(network.rule.sign)
    genes = np.unique(sets_bk)
    rows_bk = np.searchsorted(genes, sets_bk)
    drawn_fs = unit_gs[np.isin(gene_g, genes)]
    feature_range_r2 = np.column_stack([np.searchsorted(gene_g, genes), np.searchsorted(gene_g, genes + 1)])

    count, k = sets_bk.shape
    pairs = k * (k - 1) // 2
    minima_bp, totals_bp = np.zeros((2, min(count, MAX_PAIRS // pairs), pairs))
    needed_g = (k * network.observed.connectivity_g * (1 - _ROUNDING)).astype(np.float32)
    reached_g = np.zeros(len(gene_g), np.int32)
    rho_fg = np.empty((len(drawn_fs), BLOCK), np.float32)
    block_gs = np.empty((BLOCK, unit_gs.shape[1]), np.float32)
    size_rg, directed_rg = np.empty((2, len(genes), BLOCK), np.float32)
    total_r = np.empty(len(genes), np.float32)
    tables = size_rg, directed_rg, total_r
    for first in range(0, len(gene_g), BLOCK):
        block = slice(first, min(first + BLOCK, len(gene_g)))
        block_gs[: block.stop - first] = unit_gs[block]
        block_gs[block.stop - first :] = 0
        np.matmul(drawn_fs, block_gs.T, out=rho_fg)
        _memberships(rho_fg, feature_range_r2 - first, rule, *tables)
        _count(rows_bk, feature_range_r2 - first, *tables, needed_g[block], reached_g[block], minima_bp, totals_bp)
    return NullCounts(count, reached_g, minima_bp, totals_bp)


_summing = kernel(fastmath={"reassoc", "nnan", "nsz"})


@_summing
def _memberships(
    rho_fg: np.ndarray,
    feature_range_r2: np.ndarray,
    rule: tuple,
    size_rg: np.ndarray,
    directed_rg: np.ndarray,
    total_r: np.ndarray,
) -> None:
    """Fill in each drawn gene's memberships in one block, as the mean over that gene's features.

    ``size_rg`` has members of either sign, ``total_r`` its row sums, and ``directed_rg`` only those of the rule's sign.
    ``feature_range_r2`` has the start and stop of each gene's own features, counted from the start of the block.
    """
    threshold, power, sign = rule
    zero = np.float32(0)
    f = 0
    for r in range(len(feature_range_r2)):
        for g in range(BLOCK):
            size_rg[r, g] = directed_rg[r, g] = zero
        weight = np.float32(1 / (feature_range_r2[r, 1] - feature_range_r2[r, 0]))
        for _ in range(feature_range_r2[r, 0], feature_range_r2[r, 1]):
            for g in range(BLOCK):
                rho = rho_fg[f, g]
                gamma = weight * strength(rho, power) if rho * rho > threshold else zero
                size_rg[r, g] += gamma
                directed_rg[r, g] += gamma if rho * sign >= 0 else zero
            f += 1
        for g in range(max(feature_range_r2[r, 0], 0), min(feature_range_r2[r, 1], BLOCK)):
            size_rg[r, g] = directed_rg[r, g] = zero
        total = zero
        for g in range(BLOCK):
            total += size_rg[r, g]
        total_r[r] = total


@_summing
def _count(
    rows_bk: np.ndarray,
    feature_range_r2: np.ndarray,
    size_rg: np.ndarray,
    directed_rg: np.ndarray,
    total_r: np.ndarray,
    needed_g: np.ndarray,
    reached_g: np.ndarray,
    minima_bp: np.ndarray,
    totals_bp: np.ndarray,
) -> None:
    """Add one block of features to the fields of ``NullCounts``, from the tables that ``_memberships`` filled in.

    ``rows_bk`` has each set's rows in those tables. A set reaches a feature if its summed membership is ``needed_g``
    or more. Only the sets that have a row in ``totals_bp`` count towards shared neighbourhood.
    """
    k = rows_bk.shape[1]
    sums_g = np.empty(BLOCK, np.float32)
    for b in range(len(rows_bk)):
        for g in range(BLOCK):
            sums_g[g] = 0
        for i in range(k):
            r = rows_bk[b, i]
            if total_r[r] > 0:
                for g in range(BLOCK):
                    sums_g[g] += directed_rg[r, g]
        for i in range(k):
            # A drawn gene is connected through the other seeds only, and is nobody's shared member.
            r = rows_bk[b, i]
            for g in range(max(feature_range_r2[r, 0], 0), min(feature_range_r2[r, 1], BLOCK)):
                sums_g[g] *= k / (k - 1)
                for j in range(k if b < len(totals_bp) else 0):
                    if j != i:
                        low, high = min(i, j), max(i, j)
                        pair = low * (2 * k - low - 3) // 2 + high - 1  # as ``numpy.triu_indices`` orders them
                        totals_bp[b, pair] -= size_rg[rows_bk[b, j], g]
        for g in range(len(needed_g)):
            reached_g[g] += sums_g[g] >= needed_g[g]

        pair = 0
        for i in range(k if b < len(totals_bp) else 0):
            for j in range(i + 1, k):
                one = rows_bk[b, i]
                other = rows_bk[b, j]
                totals_bp[b, pair] += total_r[one] + total_r[other]
                if total_r[one] > 0 and total_r[other] > 0:
                    smaller = np.float32(0)
                    for g in range(BLOCK):
                        smaller += min(size_rg[one, g], size_rg[other, g])
                    minima_bp[b, pair] += smaller
                pair += 1
