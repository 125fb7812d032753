"""One pass in low precision over every pair of two gene blocks.

It finds the few pairs that are worth an exact look, and each gene's best correlates.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import float32

from exprlake.stats.coexpression.moments import REFERENCE_SAMPLES
from exprlake.stats.coexpression.products import TILE, aligned_zeros
from exprlake.stats.coexpression.tiles import Block, Correlator, tile_grid
from exprlake.stats.jit import kernel

Load = Callable[[int], tuple[np.ndarray, np.ndarray]]
"""Gives one dataset's scores for the two blocks. For a block against itself it gives one array twice."""
MARGIN = 1e-3
"""What the screen concedes on a mean square, which is many times its rounding error."""
HELD_SCORES = 2**24
CORRELATES = 10


@dataclass(frozen=True)
class Screen:
    """A pair passes if its ``r'^2``, summed over ``datasets``, reaches ``min_rms^2`` for each one that counts."""

    datasets: np.ndarray
    """The numbers of those to read, in order."""
    counts_d: np.ndarray
    """Whether a dataset counts towards that demand, and towards ``min_datasets``."""
    z_mean_d: np.ndarray
    z_sd_d: np.ndarray
    min_rms: float
    min_datasets: int
    weight_d: np.ndarray
    """Each dataset's weight in the pooled correlation."""


class Correlates(NamedTuple):
    """The ``CORRELATES`` best partners in the other block, for each gene of one. Empty places hold minus infinity."""

    correlation_gk: np.ndarray
    partner_gk: np.ndarray
    datasets_gk: np.ndarray


class Screened(NamedTuple):
    """The pairs of two blocks that deserve an exact test, and the best correlates of each block's genes."""

    a_e: np.ndarray
    b_e: np.ndarray
    """With ``a_e``, the rows in the two blocks of every pair that passes, and of a few that nearly do."""
    of_left: Correlates
    of_right: Correlates
    """For a block against itself, this is ``of_left``."""


def screen_pairs(load: Load, screen: Screen) -> Screened:
    """Screen all pairs of two blocks. Memory grows by only a few bytes for each gene and dataset.

    A pair's pooled correlation is its weighted mean over the datasets that measure both genes.
    """
    scale_d = 1 / (screen.z_sd_d * np.sqrt(REFERENCE_SAMPLES - 3))
    due_d = screen.min_rms**2 * screen.counts_d - MARGIN
    terms_d = np.column_stack([scale_d, screen.z_mean_d * scale_d, due_d, screen.weight_d]).astype(float32)
    correlate = Correlator()

    sums: dict[tuple[int, int], np.ndarray] = {}
    usable_left = []
    usable_right = []
    for group in _in_groups(load, screen.datasets):
        usable_left += [left.usable for left, _ in group.values()]
        usable_right += [right.usable for _, right in group.values()]
        if not sums:
            tiles = list(tile_grid(*next(iter(group.values()))))
            sums = dict(zip(tiles, aligned_zeros((len(tiles), 2, TILE * TILE)), strict=True))
        for (i, j), (surplus, pooled) in sums.items():
            for d, (left, right) in group.items():
                if left.has_values[i] and right.has_values[j]:
                    _accumulate(*correlate(left, right, i, j), terms_d[d], surplus, pooled)

    usable_ad = np.stack(usable_left, axis=-1)
    usable_bd = np.stack(usable_right, axis=-1)
    return _select_pairs(sums, usable_ad, usable_bd, screen, diagonal=left is right)


def _select_pairs(
    sums: dict[tuple[int, int], np.ndarray],
    usable_ad: np.ndarray,
    usable_bd: np.ndarray,
    screen: Screen,
    diagonal: bool,
) -> Screened:
    """Read the passing pairs and the best correlates off each tile's sums.

    ``usable_ad`` and ``usable_bd`` are strips by genes by screened datasets.
    """
    counts_d = screen.counts_d[screen.datasets].astype(float32)
    weight_d = screen.weight_d[screen.datasets].astype(float32)
    of_left = _no_correlates(len(usable_ad) * TILE)
    of_right = of_left if diagonal else _no_correlates(len(usable_bd) * TILE)
    passing = [np.empty((2, 0), np.int32)]
    for (i, j), tile in sums.items():
        surplus_ab, pooled_ab = tile.reshape(2, TILE, TILE)
        right_db = usable_bd[j].T.astype(float32)
        datasets_ab = (usable_ad[i] * counts_d) @ right_db
        if diagonal and i == j:
            datasets_ab = np.triu(datasets_ab, 1)
        # Pairs with few datasets would pass by luck, and in great numbers.
        enough_ab = datasets_ab >= screen.min_datasets
        a, b = np.divmod(np.flatnonzero(enough_ab & (surplus_ab > 0)), TILE)
        passing.append(np.array([a + i * TILE, b + j * TILE], np.int32))

        with np.errstate(divide="ignore", invalid="ignore"):
            pooled_ab /= (usable_ad[i] * weight_d) @ right_db
        _keep_best(pooled_ab, datasets_ab, screen.min_datasets, i * TILE, j * TILE, tuple(of_left), tuple(of_right))
    a_e, b_e = np.hstack(passing)
    return Screened(a_e, b_e, of_left, of_right)


def _no_correlates(genes: int) -> Correlates:
    shape = (genes, CORRELATES)
    return Correlates(np.full(shape, -np.inf, float32), np.zeros(shape, np.int32), np.zeros(shape, np.int32))


def _in_groups(load: Load, datasets: np.ndarray) -> Iterator[dict[int, tuple[Block, Block]]]:
    """As many datasets at a time as ``HELD_SCORES`` allows. A tile's sums stay in cache for a whole group."""
    group = {}
    held = 0
    for d in datasets.tolist():
        scores_as, scores_bs = load(d)
        left = Block(scores_as)
        right = left if scores_bs is scores_as else Block(scores_bs)
        group[d] = left, right
        copies = 3 if left.has_gaps or right.has_gaps else 1
        held += copies * (scores_as.size + scores_bs.size)
        if held >= HELD_SCORES or d == datasets[-1]:
            yield group
            group = {}
            held = 0


@kernel(fastmath={"contract"})
def _accumulate(r: np.ndarray, weights: np.ndarray, terms: np.ndarray, surplus: np.ndarray, pooled: np.ndarray) -> None:
    """Add one dataset's tile to the pooled sums, and its ``r'^2`` less what is due to the surplus.

    For ``r'^2 = tanh(scale atanh(r) - shift)^2`` it takes a bound that is never too low and costs one division.
    With ``t = r^2``, ``atanh(r)`` lies between ``r`` and ``r (1 - 2t/3 - 2t^2/15) / (1 - t)``;
    and ``tanh(x)^2 <= x^2 / (1 + 2x^2/3)``.
    """
    scale = terms[0]
    shift = terms[1]
    due = terms[2]
    pooling_weight = terms[3]
    own_weights = len(weights) > 1
    common_scale = scale * weights[0]
    for e in range(len(r)):
        t = r[e] * r[e]
        scaled = r[e] * (scale * weights[e] if own_weights else common_scale)
        below = float32(1) - t
        near = (scaled - shift) * below
        far = scaled * (float32(1) - t * (float32(2 / 3) + t * float32(2 / 15))) - shift * below
        above = near * near if near * near > far * far else far * far
        surplus[e] += float32(0) if np.isnan(t) else above / (below * below + float32(2 / 3) * above) - due
        pooled[e] += float32(0) if np.isnan(t) else pooling_weight * r[e]


@kernel
def _keep_best(
    pooled_ab: np.ndarray,
    datasets_ab: np.ndarray,
    min_datasets: int,
    first_a: int,
    first_b: int,
    of_left: tuple[np.ndarray, np.ndarray, np.ndarray],
    of_right: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Offer each pair of a tile to the lists of both its genes.

    ``of_left`` and ``of_right`` are ``Correlates`` as plain tuples, in which the tile's genes start at ``first_a``
    and ``first_b``.
    """
    worst_b = of_right[0][first_b : first_b + TILE, -1].copy()
    for a in range(TILE):
        worst = of_left[0][first_a + a, -1]
        offers = 0
        for b in range(TILE):
            offers += (pooled_ab[a, b] > min(worst, worst_b[b])) & (datasets_ab[a, b] >= min_datasets)
        # That count vectorises, and is soon 0 for most rows.
        for b in range(TILE if offers else 0):
            r = pooled_ab[a, b]
            if r > min(worst, worst_b[b]) and datasets_ab[a, b] >= min_datasets:
                worst = _insert(of_left, first_a + a, r, first_b + b, datasets_ab[a, b])
                worst_b[b] = _insert(of_right, first_b + b, r, first_a + a, datasets_ab[a, b])


@kernel(inline="always")
def _insert(lists: tuple[np.ndarray, np.ndarray, np.ndarray], g: int, r: float, partner: int, datasets: float) -> float:
    """Put a partner in its place in a gene's falling list, if it has one there. Returns the list's last value."""
    correlation_gk, partner_gk, datasets_gk = lists
    k = CORRELATES - 1
    if r > correlation_gk[g, k]:
        while k and r > correlation_gk[g, k - 1]:
            correlation_gk[g, k] = correlation_gk[g, k - 1]
            partner_gk[g, k] = partner_gk[g, k - 1]
            datasets_gk[g, k] = datasets_gk[g, k - 1]
            k -= 1
        correlation_gk[g, k] = r
        partner_gk[g, k] = partner
        datasets_gk[g, k] = datasets
    return correlation_gk[g, CORRELATES - 1]
