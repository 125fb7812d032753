"""Spearman correlations in resamples, without sorting again.

A resample is a count per sample. Walking a feature's stored order, a tie group's rank is the count below it plus
half its own. ``WIDTH`` resamples take that walk together in SIMD lanes, and every sum is exact.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from exprlake.errors import InputError
from exprlake.stats.jit import kernel, leaf
from exprlake.stats.lanes import WIDTH, load, splat, store, workspace
from exprlake.stats.ranks import average_ranks, ranks_in_order, unit_length

MAX_SAMPLES = 2**16 - 1
_FEATURES_AT_ONCE = 512
_SEEDS_AT_ONCE = 5
_VALUES_AT_ONCE = 2**16
_COUNTED_UP_TO = 128


@dataclass(frozen=True)
class Ranked:
    """One cohort, ranked once."""

    unit_gs: np.ndarray
    """Centred ranks of length 1, so that products are Spearman correlations."""
    order_gs: np.ndarray
    gene_g: np.ndarray
    """Each feature's gene, as a number. A gene's features are adjacent, and the numbers rise."""

    @classmethod
    def of(cls, values_gs: np.ndarray, gene_g: np.ndarray | None = None) -> Self:
        """From values with no gaps. By default each feature is a gene of its own."""
        features, samples = values_gs.shape
        gene_g = np.arange(features) if gene_g is None else np.asarray(gene_g, dtype=np.int64)
        if samples > MAX_SAMPLES or (np.diff(gene_g) < 0).any():
            raise InputError(f"A cohort needs its features in order of gene, and at most {MAX_SAMPLES:,} samples.")
        unit_gs = np.empty((features, samples), np.float32)
        order_gs = np.empty((features, samples), np.uint16)
        for first in range(0, features, _FEATURES_AT_ONCE):
            part = slice(first, first + _FEATURES_AT_ONCE)
            if np.isnan(values_gs[part]).any():
                raise InputError("A cohort's missing values must be filled before it is ranked.")
            order_gs[part] = orders = np.argsort(values_gs[part])
            unit_gs[part] = unit_length(ranks_in_order(values_gs[part], orders))
        return cls(unit_gs, order_gs, gene_g)

    def resampled_ranks(self, feature: int, counts_bs: np.ndarray) -> np.ndarray:
        """Samples by ``WIDTH`` lanes: a feature's average ranks in each resample, less their mean."""
        ranks = workspace(counts_bs.shape[1])
        _centred_ranks(self.unit_gs, self.order_gs, feature, _in_lanes(counts_bs), ranks, workspace(1))
        return ranks

    def correlations(self, seeds: np.ndarray, counts_bs: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Ranges of features, each with its features by seeds by resamples, which the next overwrites.

        There may be up to ``WIDTH`` resamples. A feature that a resample makes constant has correlation 0.
        """
        features, samples = self.unit_gs.shape
        counts = _in_lanes(counts_bs)
        groups = -(-len(seeds) // _SEEDS_AT_ONCE)
        weighted = workspace(groups * samples * _SEEDS_AT_ONCE)
        seed_squares = workspace(groups * _SEEDS_AT_ONCE)
        by_group = weighted.reshape(groups, samples, _SEEDS_AT_ONCE, WIDTH)
        for i, seed in enumerate(seeds):
            ranks = self.resampled_ranks(int(seed), counts_bs)
            by_group[i // _SEEDS_AT_ONCE, :, i % _SEEDS_AT_ONCE] = counts * ranks
            seed_squares[i] = (counts * ranks**2).sum(axis=0)
        # Ranks are halves, so a sum of squares that is not zero is at least a quarter.
        seed_scales = 1 / np.sqrt(np.maximum(seed_squares, 0.25))
        products = workspace(_FEATURES_AT_ONCE * len(seed_scales))
        rho_gkb = products.reshape(_FEATURES_AT_ONCE, -1, WIDTH)
        work = workspace(samples), workspace(1)
        for first in range(0, features, _FEATURES_AT_ONCE):
            part = slice(first, min(first + _FEATURES_AT_ONCE, features))
            _correlate(self.unit_gs[part], self.order_gs[part], counts, weighted, seed_scales, *work, products)
            yield part, rho_gkb[: part.stop - first]


def unit_ranks(values_gs: np.ndarray) -> np.ndarray:
    """Each row's centred ranks, of length 1, so that products are Spearman correlations. Rows must have no gaps.

    >>> unit_ranks(np.array([[1.0, 9.0, 2.0]], np.float32)).round(3)
    array([[-0.707,  0.707,  0.   ]], dtype=float32)
    """
    unit_gs = np.empty(values_gs.shape, np.float32)
    step = max(1, _VALUES_AT_ONCE // values_gs.shape[1])
    for start in range(0, len(values_gs), step):
        part_gs = np.ascontiguousarray(values_gs[start : start + step], np.float32)
        if part_gs.shape[1] <= _COUNTED_UP_TO:
            _count_ranks(np.ascontiguousarray(part_gs.T), unit_gs[start : start + step])
        else:
            unit_gs[start : start + step] = average_ranks(part_gs)
    unit_gs -= np.float32((values_gs.shape[1] + 1) / 2)
    unit_gs /= np.sqrt(np.maximum(np.einsum("gs,gs->g", unit_gs, unit_gs), np.float32(0.25)))[:, None]
    return unit_gs


@kernel
def _count_ranks(values_sg: np.ndarray, ranks_gs: np.ndarray) -> None:
    """In a small cohort, comparing every pair of samples for many genes at once is quicker than sorting."""
    samples, genes = values_sg.shape
    halves_g = np.empty(genes, np.int32)
    for s in range(samples):
        halves_g[:] = 1
        for other in range(samples):
            for g in range(genes):
                is_above = values_sg[s, g] > values_sg[other, g]
                halves_g[g] = halves_g[g] + np.int32(is_above) + np.int32(values_sg[s, g] >= values_sg[other, g])
        for g in range(genes):
            ranks_gs[g, s] = halves_g[g] / 2


def _in_lanes(counts_bs: np.ndarray) -> np.ndarray:
    counts = workspace(counts_bs.shape[1])
    counts[:, : len(counts_bs)] = counts_bs.T
    return counts


@leaf
def _centred_ranks(
    unit_gs: np.ndarray, order_gs: np.ndarray, g: int, counts: np.ndarray, ranks: np.ndarray, squares: np.ndarray
) -> None:
    """Fill in feature ``g``'s centred ranks in each resample, and their sum of squares over the drawn samples."""
    samples = len(counts)
    below: Any = splat(0.0)
    for s in range(samples):
        below -= load(counts, s)
    below = below * 0.5
    square = splat(0.0)
    first = 0
    while first < samples:
        sample = order_gs[g, first]
        end = first + 1
        weight = load(counts, sample)
        while end < samples and unit_gs[g, order_gs[g, end]] == unit_gs[g, sample]:
            weight += load(counts, order_gs[g, end])
            end += 1
        rank = below + 0.5 * weight
        store(ranks, sample, rank)
        for place in range(first + 1, end):
            store(ranks, order_gs[g, place], rank)
        below = below + weight
        square = square + weight * rank * rank
        first = end
    store(squares, 0, square)


@leaf
def _correlate(
    unit_gs: np.ndarray,
    order_gs: np.ndarray,
    counts: np.ndarray,
    weighted: np.ndarray,
    seed_scales: np.ndarray,
    ranks: np.ndarray,
    scale: np.ndarray,
    rho: np.ndarray,
) -> None:
    samples = len(counts)
    seeds = len(seed_scales)
    for g in range(len(unit_gs)):
        _centred_ranks(unit_gs, order_gs, g, counts, ranks, scale)
        for lane in range(WIDTH):
            scale[0, lane] = 1 / np.sqrt(max(scale[0, lane], 0.25))
        for seed in range(0, seeds, _SEEDS_AT_ONCE):
            a = b = c = d = e = splat(0.0)
            for s in range(samples):
                rank = load(ranks, s)
                row = seed * samples + s * _SEEDS_AT_ONCE
                a += rank * load(weighted, row)
                b += rank * load(weighted, row + 1)
                c += rank * load(weighted, row + 2)
                d += rank * load(weighted, row + 3)
                e += rank * load(weighted, row + 4)
            for i, product in enumerate((a, b, c, d, e)):
                store(rho, g * seeds + seed + i, product * (load(scale, 0) * load(seed_scales, seed + i)))
