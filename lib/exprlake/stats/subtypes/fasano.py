"""Fasano and Franceschini's (1987) test of whether two samples in the plane share a distribution."""

from typing import NamedTuple

import numpy as np
from scipy.special import kolmogorov

from exprlake.stats.jit import leaf
from exprlake.stats.permutation import permutation_p
from exprlake.stats.ranks import unit_length

VALUES_AT_ONCE = 2**18


class PlaneTest(NamedTuple):
    """The statistic D, from 0 for like distributions to 1 for wholly separate ones, and its p-values."""

    statistic: float
    p_value: float
    """By relabelling."""
    formula_p_value: float
    """By Press et al.'s formula, which holds for about 40 points a side and p under 0.2."""


def fasano_franceschini(points_s2: np.ndarray, labels_ps: np.ndarray) -> PlaneTest:
    """Test whether two groups of points in the plane differ: a Kolmogorov-Smirnov test over quadrants.

    Parameters
    ----------
    points_s2 : (samples, 2)
    labels_ps : (labellings, samples)
        True for one group. Row 0 holds the true labels, as ``relabellings`` gives them.
    """
    labels_s = labels_ps[0]
    inside = int(labels_s.sum())
    outside = int((~labels_s).sum())
    blocks = np.array_split(labels_ps, 1 + labels_ps.size // VALUES_AT_ONCE)
    # Whole weights keep the sums exact.
    gaps = []
    for block_ps in blocks:
        weights_ps = np.where(block_ps, np.int32(outside), np.int32(-inside))
        gaps.append(_widest_gaps(points_s2, weights_ps.T.copy()))
    statistics = np.concatenate(gaps) / (2 * inside * outside)

    # The large-sample formula, which allows for each group's correlation.
    root = np.sqrt(inside * outside / (inside + outside))
    correlations = [unit_length(points_s2[side], axis=0).prod(axis=1).sum() for side in (labels_s, ~labels_s)]
    roundness = np.sqrt(max(1 - np.mean(np.square(correlations)), 0))
    z = statistics[0] * root / (1 + roundness * (0.25 - 0.75 / root))
    return PlaneTest(float(statistics[0]), permutation_p(statistics), float(kolmogorov(z)))


def _widest_gaps(points_s2: np.ndarray, weights_sp: np.ndarray) -> np.ndarray:
    """Per relabelling: the largest sum over a quadrant about a point inside, plus that about a point outside."""
    x, y = points_s2.T
    level = np.zeros(len(points_s2))
    left = _corner_sums(x, level, weights_sp)
    low = _corner_sums(y, level, weights_sp)
    corner = _corner_sums(x, y, weights_sp)
    # The weights add to 0, so these three give all four quadrants.
    widest = np.maximum.reduce([abs(corner), abs(left - corner), abs(low - corner), abs(left + low - corner)])
    return (widest * (weights_sp > 0)).max(axis=0) + (widest * (weights_sp < 0)).max(axis=0)


def _corner_sums(x: np.ndarray, y: np.ndarray, weights_sp: np.ndarray) -> np.ndarray:
    """For each point, the sum over those at or below it on both axes."""
    order = np.argsort(x)
    heights, height_s = np.unique(y, return_inverse=True)
    tree = np.zeros((len(heights) + 1, weights_sp.shape[1]), np.int32)
    sums_sp = np.zeros_like(weights_sp)
    _sweep(order, np.searchsorted(x[order], x, "right"), height_s + 1, weights_sp, tree, sums_sp)
    return sums_sp


@leaf
def _sweep(
    order: np.ndarray,
    reach_s: np.ndarray,
    height_s: np.ndarray,
    weights_sp: np.ndarray,
    tree: np.ndarray,
    sums_sp: np.ndarray,
) -> None:
    """From left to right, the first ``reach`` points are put in a Fenwick tree by height before a point asks it."""
    entered = 0
    for s in order:
        while entered < reach_s[s]:
            node = height_s[order[entered]]
            while node < len(tree):
                _add(tree[node], weights_sp[order[entered]])
                node += node & -node
            entered += 1
        node = height_s[s]
        while node:
            _add(sums_sp[s], tree[node])
            node -= node & -node


@leaf
def _add(total: np.ndarray, more: np.ndarray) -> None:
    for p in range(len(total)):
        total[p] += more[p]
