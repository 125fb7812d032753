"""The mean and SD of Fisher's z over all of a dataset's gene pairs, which make datasets comparable."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import float32, int32

from exprlake.stats.coexpression.products import TILE
from exprlake.stats.coexpression.scores import REORDER_SUMS
from exprlake.stats.coexpression.tiles import Block, Correlator, tile_grid
from exprlake.stats.jit import kernel

REFERENCE_SAMPLES = 30
"""Standardised values are turned back into correlations as if from this many samples."""
R_MAX = 1 - 2.0**-14
"""Correlations are kept within this, so that duplicates have a finite z."""
_RUN, _EXPONENT_STEP = 4096, 2**23
_REPEATED = np.tri(TILE, dtype=bool).ravel()
"""A tile on the diagonal holds each pair twice, and each gene with itself."""


class ZMoments(NamedTuple):
    z_mean: float
    z_sd: float
    pairs: int
    duplicates: int
    """Pairs whose correlation is all but 1 or -1."""


def z_moments(scores_of: Callable[[int], np.ndarray], blocks: int = 1) -> ZMoments:
    """Over the genes of ``scores_of(0)``, ``scores_of(1)`` and so on, of which two are held at a time."""
    correlate, totals = Correlator(), np.zeros(4)
    for first in range(blocks):
        left = Block(scores_of(first))
        for second in range(first, blocks):
            right = left if first == second else Block(scores_of(second))
            for i, j in tile_grid(left, right):
                r, weights = correlate(left, right, i, j)
                if right is left and i == j:
                    r[_REPEATED] = np.nan
                _add_moments(r, weights, totals)
    pairs, duplicates, total, squares = totals.tolist()
    if not pairs:
        return ZMoments(np.nan, np.nan, 0, 0)
    return ZMoments(total / pairs, max(squares / pairs - (total / pairs) ** 2, 0) ** 0.5, int(pairs), int(duplicates))


def comparable(r: np.ndarray, shared: np.ndarray, z_mean: float, z_sd: float) -> np.ndarray:
    """The paper's ``r'``, from one dataset's correlations and their numbers of samples."""
    z = np.sqrt(np.maximum(shared - 3, 0)) * np.arctanh(np.clip(r, -R_MAX, R_MAX))
    return np.tanh((z - z_mean) / (z_sd * np.sqrt(REFERENCE_SAMPLES - 3)))


@kernel(fastmath=REORDER_SUMS)
def _add_moments(r: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    """Short runs are summed in float32, at twice the pace, and the runs in float64."""
    for first in range(0, len(r), _RUN):
        run = r[first : first + _RUN]
        total = squares = unusual = float32(0)
        if len(weights) == 1:
            for e in range(len(run)):
                z = _atanh(run[e])
                total += z
                squares += z * z
                unusual += float32(0) if abs(run[e]) < float32(R_MAX) else float32(1)
        if len(weights) == 1 and not unusual:
            weight = np.float64(weights[0])
            _add(totals, len(run), 0, total * weight, squares * weight * weight)
        else:
            _add_with_care(run, weights if len(weights) == 1 else weights[first : first + _RUN], totals)


@kernel(fastmath=REORDER_SUMS)
def _add_with_care(r: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    """For a run with NaN, duplicates or weights of its own."""
    pairs = duplicates = total = squares = float32(0)
    own_weights, common_weight, limit = len(weights) > 1, weights[0], float32(R_MAX)
    for e in range(len(r)):
        z = _atanh(max(-limit, min(r[e], limit))) * (weights[e] if own_weights else common_weight)
        z = float32(0) if np.isnan(r[e]) else z
        pairs += float32(0) if np.isnan(r[e]) else float32(1)
        duplicates += float32(1) if abs(r[e]) >= limit else float32(0)
        total += z
        squares += z * z
    _add(totals, pairs, duplicates, total, squares)


@kernel(inline="always")
def _add(totals: np.ndarray, pairs: float, duplicates: float, total: float, squares: float) -> None:
    totals[0] += pairs
    totals[1] += duplicates
    totals[2] += total
    totals[3] += squares


@kernel(forceinline=True, fastmath={"contract"})
def _atanh(r: float32) -> float32:
    """Good to float32's precision, in one division and steps that vectorise.

    ``atanh`` is half the log of ``(1 + r) / (1 - r)``. The nearest power of two comes from the two terms'
    bits, and leaves a ratio so near 1 that a short series serves.
    """
    above, below = float32(float32(1) + r), float32(float32(1) - r)
    power = int32((above.view(int32) - below.view(int32) + _EXPONENT_STEP // 2) & -_EXPONENT_STEP)
    scaled = int32(below.view(int32) + power).view(float32)
    s = (above - scaled) / (above + scaled)
    t = s * s
    series = float32(1) + t * (float32(1 / 3) + t * (float32(0.19994) + t * float32(0.1485)))
    return s * series + float32(power) * float32(np.log(2) / 2 / _EXPONENT_STEP)
