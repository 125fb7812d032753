"""The block model ``x[s, g] = pattern[cluster of g, cluster of s] * slope[g] + level[g] + noise``, for fixed clusters.

Suffix ``j`` names sample clusters.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exprlake.stats.centring import means
from exprlake.stats.groups import GroupMoments
from exprlake.stats.jit import kernel
from exprlake.stats.permutation import spans

MAX_CYCLES = 100
MIN_VARIANCE = 1e-12
EXACT = 1e-15
ROUGH = 1e-6
"""A cluster's summed squared change at which cycles stop. Random clusterings differ by far more than either."""
MAX_SCALE = 1e3
"""Where a model fits exactly, only rounding error is left to scale."""
SAMPLES_AT_ONCE = 256


class BlockModel(NamedTuple):
    """Shabalin's A (repeated for each feature of a cluster), b, c and sigma squared, and the counts behind them."""

    pattern_jg: np.ndarray
    slope_g: np.ndarray
    level_g: np.ndarray
    variance_g: np.ndarray
    counts_jg: np.ndarray

    @property
    def expected_jg(self) -> np.ndarray:
        return self.pattern_jg * self.slope_g + self.level_g


def moments_by(values_sg: np.ndarray, labellings: Sequence[np.ndarray]) -> list[GroupMoments]:
    """Compute the sample clusters' moments under every repeat's labels, by one matrix product.

    The model needs only the total of the squares, so each ``GroupMoments`` has one row of them for all its clusters.
    """
    sizes = [label_s.max() + 1 for label_s in labellings]
    origin_g = means(values_sg).astype(values_sg.dtype)
    members = np.vstack(
        [np.eye(size, dtype=values_sg.dtype)[:, own] for size, own in zip(sizes, labellings, strict=True)]
    )
    counts, sums = np.zeros((2, len(members), len(origin_g)), values_sg.dtype)
    squares = np.zeros((1, len(origin_g)))
    for rows in _runs(values_sg):
        centred = values_sg[rows] - origin_g
        gaps = np.isnan(centred)
        centred[gaps] = 0
        counts += members[:, rows] @ ~gaps if gaps.any() else members[:, rows].sum(axis=1, keepdims=True)
        sums += members[:, rows] @ centred
        squares += np.einsum("sg,sg->g", centred, centred)
    return [GroupMoments(counts[span], sums[span], squares, origin_g) for span in spans(sizes)]


def _runs(values_sg: np.ndarray) -> list[slice]:
    return [slice(first, first + SAMPLES_AT_ONCE) for first in range(0, len(values_sg), SAMPLES_AT_ONCE)]


def fit_blocks(moments: GroupMoments, cluster_g: np.ndarray, tolerance: float = EXACT) -> BlockModel:
    """Maximum likelihood from the sample clusters' moments. Features of cluster -1 get no pattern and no slope."""
    order = np.argsort(cluster_g.astype(np.int16), kind="stable")
    starts = np.searchsorted(cluster_g[order], np.arange(-1, cluster_g.max() + 2))
    pattern_jg, (slope, level, variance) = _fit(
        moments.counts, moments.sums, moments.squares.sum(0), order, starts, tolerance
    )
    return BlockModel(pattern_jg, slope, moments.origin + level, variance, moments.counts)


@kernel
def _fit(
    counts_jg: np.ndarray,
    sums_jg: np.ndarray,
    squares_g: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit each feature cluster. Returns ``pattern_jg``, and three rows by features: slope, level and variance.

    ``starts`` cuts ``order`` into runs. The first holds the features of cluster -1, which get only a mean and variance.
    """
    groups = len(counts_jg)
    pattern_jg = np.empty((groups, len(order)))
    fitted = np.empty((3, len(order)))
    for cluster in range(len(starts) - 1):
        own = order[starts[cluster] : starts[cluster + 1]]
        shares = np.empty((groups, len(own)))
        excess = np.empty((groups, len(own)))
        sizes = np.empty(len(own))
        spread = np.empty(len(own))
        pattern = np.zeros(groups)
        for place, g in enumerate(own):
            size = total = 0.0
            for j in range(groups):
                size += counts_jg[j, g]
                total += sums_jg[j, g]
            share = 1 / max(size, 1.0)
            mean = fitted[1, g] = total * share
            sizes[place] = size
            spread[place] = max(squares_g[g] * share - mean**2, MIN_VARIANCE)
            for j in range(groups):
                shares[j, place] = counts_jg[j, g] * share
                excess[j, place] = (sums_jg[j, g] - counts_jg[j, g] * mean) * share
        slope = np.zeros(len(own))
        shift = np.zeros(len(own))
        variance = spread
        if cluster > 0:
            slope, shift, variance = _maximise(shares, excess, sizes, spread, pattern, tolerance)
        for place, g in enumerate(own):
            fitted[0, g] = slope[place]
            fitted[1, g] += shift[place]
            fitted[2, g] = variance[place]
            for j in range(groups):
                pattern_jg[j, g] = pattern[j]
    return pattern_jg, fitted


@kernel(fastmath={"reassoc", "contract"})
def _maximise(
    shares_jg: np.ndarray,
    excess_jg: np.ndarray,
    sizes_g: np.ndarray,
    spread_g: np.ndarray,
    pattern: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One feature cluster's slopes, levels less the means, and variances; ``pattern`` is filled in.

    ``excess_jg`` is a sample cluster's share of the values, times its mean less the overall one.
    Fitting slope and level together reaches the maximum of the published cycle in far fewer turns.
    """
    groups, features = shares_jg.shape
    slope = np.ones(features)
    shift = np.zeros(features)
    variance = np.ones(features)
    weight = np.empty(features)
    mean = np.empty(features)
    square = np.empty(features)
    cross = np.empty(features)
    update = np.empty(groups)
    for _ in range(MAX_CYCLES):
        change = slopes = 0.0
        for g in range(features):
            weight[g] = sizes_g[g] * slope[g] / variance[g]
            mean[g] = square[g] = cross[g] = 0.0
            slopes += slope[g]

        middle = length = 0.0
        for j in range(groups):
            above = below = 0.0
            for g in range(features):
                above += weight[g] * (excess_jg[j, g] - shares_jg[j, g] * shift[g])
                below += weight[g] * shares_jg[j, g] * slope[g]
            update[j] = above / below if below > 0 else 0.0
            middle += update[j] / groups
        for j in range(groups):
            length += (update[j] - middle) ** 2 / groups
        # Turning the pattern over turns the slopes over, so that they add to more than 0.
        scale = (-1.0 if slopes < 0 else 1.0) / np.sqrt(length) if length > 0 else 0.0
        for j in range(groups):
            value = scale * (update[j] - middle)
            change += (value - pattern[j]) ** 2
            pattern[j] = value
            for g in range(features):
                mean[g] += shares_jg[j, g] * value
                square[g] += shares_jg[j, g] * value * value
                cross[g] += excess_jg[j, g] * value

        for g in range(features):
            spread = square[g] - mean[g] ** 2
            new_slope = cross[g] / spread if spread > MIN_VARIANCE else 0.0
            new_shift = -new_slope * mean[g]
            new_variance = max(spread_g[g] - new_slope * cross[g], MIN_VARIANCE)
            change += (new_slope - slope[g]) ** 2 + (new_shift - shift[g]) ** 2 + (new_variance - variance[g]) ** 2
            slope[g] = new_slope
            shift[g] = new_shift
            variance[g] = new_variance
        if change <= tolerance:
            break
    return slope, shift, variance


class Map(NamedTuple):
    """Takes a value to ``scale_g * x + offset_jg[its sample's cluster]``."""

    scale_g: np.ndarray
    offset_jg: np.ndarray


def map_onto(own: BlockModel, expected_jg: np.ndarray, variance_g: np.ndarray) -> Map:
    """Rebuilds a cohort's values from another model and their own residuals."""
    scale_g = np.minimum(np.sqrt(variance_g / own.variance_g), MAX_SCALE)
    return Map(scale_g, expected_jg - scale_g * own.expected_jg)


def pooled_maps(models: list[BlockModel]) -> list[Map]:
    """Two cohorts' maps onto the mean of their models, weighted by their counts."""

    def pooled(one: np.ndarray, other: np.ndarray, share: np.ndarray) -> np.ndarray:
        return one + share * (other - one)

    first, second = models
    counts_jg = first.counts_jg + second.counts_jg
    share_jg = second.counts_jg / np.maximum(counts_jg, 1)
    share_g = second.counts_jg.sum(0) / counts_jg.sum(0)
    expected_jg = pooled(first.pattern_jg, second.pattern_jg, share_jg) * pooled(first.slope_g, second.slope_g, share_g)
    expected_jg += pooled(first.level_g, second.level_g, share_g)
    variance_g = pooled(first.variance_g, second.variance_g, share_g)
    return [map_onto(own, expected_jg, variance_g) for own in models]


class MeanMap:
    """The mean of one cohort's maps over repeats. Each is linear, so they are gathered and applied once."""

    def __init__(self) -> None:
        self._scale_g: np.ndarray | float = 0.0
        self._members: list[np.ndarray] = []
        self._offsets: list[np.ndarray] = []

    def add(self, one: Map, label_s: np.ndarray) -> None:
        """Add one repeat's map, with the sample clusters that it is for."""
        self._scale_g = self._scale_g + one.scale_g
        self._members.append(np.eye(len(one.offset_jg), dtype=np.float32)[label_s])
        self._offsets.append(one.offset_jg.astype(np.float32))

    def apply(self, values_sg: np.ndarray) -> None:
        """Take the cohort's samples by features through the mean map, in place."""
        repeats = len(self._members)
        scale_g = np.divide(self._scale_g, repeats, dtype=values_sg.dtype)
        members = np.hstack(self._members) / repeats
        offsets = np.vstack(self._offsets)
        for rows in _runs(values_sg):
            values_sg[rows] = values_sg[rows] * scale_g + members[rows] @ offsets
