"""The correlations of a tile of gene pairs, small enough to be transformed while it is still in cache."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy import float32

from exprlake.stats.coexpression.gaps import Gaps, gaps_of, over_shared_samples
from exprlake.stats.coexpression.products import PANEL, TILE, aligned_zeros, multiply, quantise
from exprlake.stats.coexpression.scores import pair_correlations, read_only


class Block:
    """A block of genes in one dataset, as strips of ``TILE`` genes. Genes without values fill the last."""

    def __init__(self, scores_gs: np.ndarray) -> None:
        self.scores_gs = scores_gs
        self.samples = scores_gs.shape[1]
        strips = -(-len(scores_gs) // TILE)
        panels = aligned_zeros((strips * TILE // PANEL, (self.samples + 1) // 2, PANEL), np.int32)
        scale_g, gaps_g = quantise(read_only(scores_gs), panels)
        panels = panels.reshape(strips, TILE // PANEL, *panels.shape[1:])
        self.strips = list(zip(panels, scale_g.reshape(strips, TILE), strict=True))
        self.usable = (gaps_g < self.samples).reshape(strips, TILE)
        self.has_values = self.usable.any(axis=1).tolist()
        self.has_gaps = bool(gaps_g[self.usable.ravel()].any())

    @cached_property
    def gaps(self) -> list[Gaps]:
        return [gaps_of(self.scores_of(i), *strip) for i, strip in enumerate(self.strips)]

    def scores_of(self, strip: int) -> np.ndarray:
        return self.scores_gs[strip * TILE : (strip + 1) * TILE]


def tile_grid(left: Block, right: Block) -> Iterator[tuple[int, int]]:
    """The strips of each tile of two blocks. For a block against itself, only the upper triangle."""
    for i in range(len(left.strips)):
        for j in range(i if left is right else 0, len(right.strips)):
            yield i, j


class Correlator:
    """Holds the buffers that every tile passes through."""

    def __init__(self) -> None:
        self._r_ab, self._weights_ab = aligned_zeros((2, TILE, TILE))
        self._weight = np.empty(1, float32)
        # It is read by column, and rows a power of two apart would compete for the same lines of cache.
        self._work = aligned_zeros((TILE + 2, TILE + 16))

    def __call__(self, left: Block, right: Block, i: int, j: int) -> tuple[np.ndarray, np.ndarray]:
        """Flat tiles of ``r``, NaN where there is none, and of ``sqrt(n - 3)``, both overwritten by the next call.

        Without gaps, the second holds one value for all pairs.
        """
        r_ab = self._r_ab
        weights_ab = self._weights_ab
        multiply(*left.strips[i], *right.strips[j], r_ab)
        if not left.has_gaps and not right.has_gaps:
            self._weight[0] = (left.samples - 3) ** 0.5
            return r_ab.ravel(), self._weight
        imprecise_pairs = over_shared_samples(left.gaps[i], right.gaps[j], r_ab, weights_ab, self._work)
        if imprecise_pairs:
            # Those are marked with infinity, and are worked out again in float64.
            a_e, b_e = np.divmod(np.flatnonzero(np.isinf(r_ab)).astype(np.int32), TILE)
            r_ab[a_e, b_e] = pair_correlations(left.scores_of(i), right.scores_of(j), a_e, b_e)[0]
        return r_ab.ravel(), weights_ab.ravel()
