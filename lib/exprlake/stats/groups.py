"""Moments of features within groups of samples."""

from typing import NamedTuple

import numpy as np

from exprlake.stats.jit import kernel


class GroupMoments(NamedTuple):
    """Groups by features. Sums are of values less ``origin``, which keeps squares from losing digits."""

    counts: np.ndarray
    sums: np.ndarray
    squares: np.ndarray
    origin: np.ndarray

    @property
    def means(self) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.origin + self.sums / self.counts

    @property
    def deviations(self) -> np.ndarray:
        """Sample standard deviations; NaN for fewer than two values."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.sqrt(np.maximum(self.squares - self.sums**2 / self.counts, 0) / (self.counts - 1))


def group_moments(values_sg: np.ndarray, group_s: np.ndarray, groups: int) -> GroupMoments:
    """Each feature's count, sum and sum of squares in each group, in double precision.

    Parameters
    ----------
    values_sg
        Samples by features. NaN is skipped.
    group_s
        Each sample's group, from 0 to ``groups - 1``.

    Examples
    --------
    >>> group_moments(np.array([[1.0], [3.0], [8.0], [np.nan]]), np.array([0, 0, 1, 1]), 2).means
    array([[2.],
           [8.]])
    """
    return GroupMoments(*_accumulate(np.ascontiguousarray(values_sg), group_s.astype(np.int64), groups))


@kernel
def _accumulate(values_sg: np.ndarray, group_s: np.ndarray, groups: int) -> tuple[np.ndarray, ...]:
    samples, features = values_sg.shape
    origin = np.zeros(features)
    for g in range(features):
        for s in range(samples):
            if not np.isnan(values_sg[s, g]):
                origin[g] = values_sg[s, g]
                break
    counts = np.zeros((groups, features), dtype=np.int32)
    sums = np.zeros((groups, features))
    squares = np.zeros((groups, features))
    for s in range(samples):
        values = values_sg[s]
        group = group_s[s]
        count = counts[group]
        total = sums[group]
        square = squares[group]
        for g in range(features):
            present = not np.isnan(values[g])
            value = values[g] - origin[g] if present else 0.0
            count[g] += present
            total[g] += value
            square[g] += value * value
    return counts, sums, squares, origin


def between_group_variance(moments: GroupMoments) -> tuple[np.ndarray, np.ndarray]:
    """Measure how much each feature differs between groups.

    Returns
    -------
    variance : (features,)
        The mean square between groups, ``sum N (mean - grand)^2 / (G - 1)``; NaN for under two groups.
    outlying_groups : (features,)
        How many groups have a mean more than their own standard deviation from the grand mean.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = moments.means - moments.origin - moments.sums.sum(0) / moments.counts.sum(0)
        groups = np.count_nonzero(moments.counts, axis=0)
        variance = np.nansum(moments.counts * distance**2, axis=0) / (groups - 1)
    outlying_groups = np.count_nonzero(np.abs(distance) > moments.deviations, axis=0)
    return np.where(groups > 1, variance, np.nan), outlying_groups


def above_whisker(values: np.ndarray) -> np.ndarray:
    """Which values a box plot would draw as outliers above the box."""
    if np.isnan(values).all():
        return np.zeros(len(values), dtype=bool)
    lower, upper = np.nanquantile(values, [0.25, 0.75])
    return values > upper + 1.5 * (upper - lower)
