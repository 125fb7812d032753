"""A dataset's background: how Fisher's z is spread over all its gene pairs. It makes datasets comparable."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import float32, int32
from scipy.special import ndtri, stdtrit

from exprlake.stats.coexpression.products import TILE
from exprlake.stats.coexpression.scores import REORDER_SUMS, pair_correlations, usable_genes
from exprlake.stats.coexpression.tiles import Block, Correlator, tile_grid
from exprlake.stats.jit import kernel

REFERENCE_SAMPLES = 30
"""Standardised values are turned back into correlations as if from this many samples."""
R_MAX = 1 - 2.0**-14
"""Correlations are kept within this, so that duplicates have a finite z."""
SAMPLED_PAIRS = 2**16
"""Enough to give a background's width to half a percent."""
_RUN = 4096
_EXPONENT_STEP = 2**23
_REPEATED = np.tri(TILE, dtype=bool).ravel()
"""A tile on the diagonal holds each pair twice, and each gene with itself."""


class ZMoments(NamedTuple):
    """Of ``sqrt(n - 3) atanh(r)``, whose SD is 1 if all genes are independent."""

    z_mean: float
    z_sd: float
    pairs: int
    duplicates: int
    """Pairs whose correlation is all but 1 or -1."""


class Background(NamedTuple):
    """The correlations of a dataset's ordinary pairs."""

    z_mean: float
    z_sd: float
    """This and ``z_mean`` are as in ``ZMoments``."""
    centre: float
    """The median of ``atanh(r)``."""
    width: float
    """The SD of ``atanh(r)`` that ``REFERENCE_SAMPLES`` samples would show, from its quartiles."""


def sample_background(scores_gs: np.ndarray, generator: np.random.Generator) -> Background:
    """The background from ``SAMPLED_PAIRS`` random pairs of these genes, or from all pairs if they are fewer.

    Quartiles ignore the few pairs that are in modules. The width has its own sampling noise taken out and that of
    the reference size put in, so it does not depend on the number of samples. All is NaN without three pairs.
    """
    usable = generator.permutation(np.flatnonzero(usable_genes(scores_gs)))
    if len(usable) * (len(usable) - 1) <= 2 * SAMPLED_PAIRS:
        first, second = np.triu_indices(len(usable), 1)
    else:
        # Each gene meets its next neighbours in a shuffled ring, so all genes count alike.
        neighbours = SAMPLED_PAIRS // len(usable)
        first, step = np.divmod(np.arange(neighbours * len(usable)), neighbours)
        second = (first + step + 1) % len(usable)
    r_e, shared_e = pair_correlations(scores_gs, scores_gs, usable[first], usable[second])
    valid_e = ~np.isnan(r_e)
    if valid_e.sum() < 3:
        return Background(np.nan, np.nan, np.nan, np.nan)

    fisher_e = fisher(r_e[valid_e])
    z_e = fisher_e * np.sqrt(shared_e[valid_e] - 3)
    lower, centre, upper = np.quantile(fisher_e, [0.25, 0.5, 0.75])
    # Between independent genes, sinh(atanh(r)) is Student's t over the root of its degrees of freedom.
    freedom = shared_e[valid_e].mean() - 2
    null_quartile = np.arcsinh(stdtrit(freedom, 0.75) / np.sqrt(freedom))
    excess = (((upper - lower) / 2) ** 2 - null_quartile**2) / ndtri(0.75) ** 2
    reference = 1 / (REFERENCE_SAMPLES - 3)
    width = np.sqrt(max(excess + reference, reference / 2))
    return Background(float(z_e.mean()), float(z_e.std()), float(centre), float(width))


def z_moments(scores_of: Callable[[int], np.ndarray], blocks: int = 1) -> ZMoments:
    """The moments over every pair of a dataset's genes.

    ``scores_of(0)`` to ``scores_of(blocks - 1)`` give the genes' scores, of which two are held at a time.
    """
    correlate = Correlator()
    totals = np.zeros(4)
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
    mean = total / pairs
    variance = max(squares / pairs - mean**2, 0)
    return ZMoments(mean, variance**0.5, int(pairs), int(duplicates))


def fisher(r: np.ndarray) -> np.ndarray:
    """``atanh(r)``, kept finite."""
    return np.arctanh(np.clip(r, -R_MAX, R_MAX))


def comparable(r: np.ndarray, shared: np.ndarray, z_mean: float | np.ndarray, z_sd: float | np.ndarray) -> np.ndarray:
    """The paper's ``r'``, from one dataset's correlations, their numbers of samples and the dataset's moments.

    >>> comparable(np.array([0.5]), np.array([30]), z_mean=0, z_sd=1).round(3).tolist()
    [0.5]
    """
    z = np.sqrt(np.maximum(shared - 3, 0)) * fisher(r)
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
    own_weights = len(weights) > 1
    common_weight = weights[0]
    limit = float32(R_MAX)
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
    above = float32(float32(1) + r)
    below = float32(float32(1) - r)
    power = int32((above.view(int32) - below.view(int32) + _EXPONENT_STEP // 2) & -_EXPONENT_STEP)
    scaled = int32(below.view(int32) + power).view(float32)
    s = (above - scaled) / (above + scaled)
    t = s * s
    series = float32(1) + t * (float32(1 / 3) + t * (float32(0.19994) + t * float32(0.1485)))
    return s * series + float32(power) * float32(np.log(2) / 2 / _EXPONENT_STEP)
