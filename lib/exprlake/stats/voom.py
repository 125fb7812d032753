"""Read counts in a linear model: edgeR's ``filterByExpr``, and voom's precision weights (Law et al. 2014).

Values are voom's log2 counts per million, ``log2((count + 0.5) / (size + 1) * 1e6)``, where a library's size
includes its TMM factor. Axes: ``s`` sample, ``g`` feature.
"""

from typing import NamedTuple, Self

import numpy as np

from exprlake.stats.counts import library_sizes, tmm_factors
from exprlake.stats.jit import kernel

MIN_COUNT = 10
MIN_TOTAL_COUNT = 15
LARGE_GROUP = 10
LARGE_GROUP_SHARE = 0.7
SPAN = 0.5
_TREND_POINTS = 1024


def log_millions(size_s: np.ndarray) -> np.ndarray:
    """What turns each sample's log-CPM into a log count, when added."""
    return np.asarray(np.log2((size_s + 1) / 1e6))


def expressed(log_cpm_sg: np.ndarray, size_s: np.ndarray, factor_s: np.ndarray, smallest_group: float) -> np.ndarray:
    """Which features have about ten reads in as many samples as the smallest group has, and 15 in all.

    Parameters
    ----------
    log_cpm_sg
        Samples by features.
    size_s, factor_s
        The libraries' sizes, and the TMM factors by which the log-CPM were made.
    smallest_group
        The number of samples on the smaller side. Beyond ten, 70% of the rest are asked for.
    """
    needed = min(smallest_group, LARGE_GROUP + LARGE_GROUP_SHARE * (smallest_group - LARGE_GROUP))
    offset_s = log_millions(size_s * factor_s)
    # The margins allow for values that were stored in single precision.
    cutoff_s = np.log2(MIN_COUNT * size_s / np.median(size_s) + 0.5) - offset_s - 2e-6
    samples_g = np.count_nonzero(log_cpm_sg >= cutoff_s[:, None].astype(log_cpm_sg.dtype), axis=0)
    keep_g = samples_g >= needed - 1e-9

    # Only a feature that passes in few samples can lack the total.
    smallest_count = MIN_COUNT * size_s.min() / np.median(size_s)
    doubtful = np.flatnonzero(keep_g & (samples_g * smallest_count < MIN_TOTAL_COUNT))
    total_g = np.nansum(np.exp2(log_cpm_sg[:, doubtful] + offset_s[:, None]) - 0.5, axis=0)
    keep_g[doubtful] = total_g >= MIN_TOTAL_COUNT - 1e-3
    return np.asarray(keep_g)


def renormalised(log_cpm_sg: np.ndarray, offset_s: np.ndarray, is_whole: bool) -> np.ndarray:
    """Each sample's ``log_millions`` by TMM on these features alone, as is usual once the weak ones are gone.

    ``offset_s`` are the ``log_millions`` by which the log-CPM were made, and ``is_whole`` says that the counts were
    whole numbers.
    """
    counts_sg = log_cpm_sg + offset_s[:, None].astype(log_cpm_sg.dtype)
    np.exp2(counts_sg, out=counts_sg)
    counts_sg -= 0.5
    # Rounding errors would break the ties by which TMM trims, and turn zeros into counts.
    if is_whole:
        np.rint(counts_sg, out=counts_sg)
    else:
        counts_sg *= counts_sg > 1e-4
    size_s = library_sizes(counts_sg)
    return log_millions(size_s * tmm_factors(counts_sg, size_s))


class VarianceTrend(NamedTuple):
    """The square root of the residual SD, as a function of the log count. It is level beyond its ends."""

    lowest: float
    highest: float
    root_sd: np.ndarray
    """Its values at evenly spaced log counts from ``lowest`` to ``highest``."""

    @classmethod
    def fit(cls, log_count_g: np.ndarray, residual_variance_g: np.ndarray) -> Self:
        """Smooth the features' residual variances against their mean log counts. Too few features give no trend."""
        known = np.flatnonzero(np.isfinite(log_count_g) & np.isfinite(residual_variance_g))
        known = known[np.argsort(log_count_g[known], kind="stable")]
        x = log_count_g[known].astype(np.float64)
        root_sd = residual_variance_g[known] ** 0.25
        if len(known) < 10 or x[0] == x[-1] or not root_sd.any():
            return cls(0.0, 1.0, np.ones(_TREND_POINTS))
        smooth = np.interp(np.linspace(x[0], x[-1], _TREND_POINTS), x, lowess(x, root_sd, SPAN))
        return cls(x[0], x[-1], np.maximum(smooth, 0.05 * root_sd.mean()))

    def weights(self, fitted_log_cpm_sg: np.ndarray, offset_s: np.ndarray) -> np.ndarray:
        """The precision of each value, from its fitted log-CPM and its sample's ``log_millions``."""
        step = (self.highest - self.lowest) / (len(self.root_sd) - 1)
        return _interpolate(fitted_log_cpm_sg, offset_s - self.lowest, 1 / step, self.root_sd**-4.0)


def fitted_values(values_sg: np.ndarray, design_sc: np.ndarray, patient_s: np.ndarray | None = None) -> np.ndarray:
    """Unweighted least-squares fits, with an effect for each patient if they are given. Gaps count as the mean."""
    gaps_sg = np.isnan(values_sg)
    if gaps_sg.any():
        mean_g = np.nansum(values_sg, axis=0) / np.maximum(len(values_sg) - gaps_sg.sum(axis=0), 1)
        values_sg = np.where(gaps_sg, mean_g, values_sg).astype(values_sg.dtype)
    if patient_s is not None:
        design_sc = design_sc - _patient_means(design_sc, patient_s)
    left_sc, singular_c, _ = np.linalg.svd(design_sc, full_matrices=False)
    basis_sc = left_sc[:, singular_c > 1e-9 * singular_c[0]].astype(values_sg.dtype)
    fitted_sg = basis_sc @ (basis_sc.T @ values_sg)
    if patient_s is not None:
        fitted_sg += _patient_means(values_sg, patient_s)
    return np.asarray(fitted_sg)


@kernel
def _patient_means(values_sg: np.ndarray, patient_s: np.ndarray) -> np.ndarray:
    """Each sample's row, replaced by the mean of its patient's."""
    counts = np.bincount(patient_s)
    means = np.zeros((len(counts), values_sg.shape[1]), values_sg.dtype)
    for s, patient in enumerate(patient_s):
        for g in range(values_sg.shape[1]):
            means[patient, g] += values_sg[s, g] / counts[patient]
    return means[patient_s]


@kernel
def _interpolate(values_sg: np.ndarray, offset_s: np.ndarray, per_unit: float, table: np.ndarray) -> np.ndarray:
    results_sg = np.empty(values_sg.shape, np.float32)
    last = len(table) - 1.000001
    for s in range(len(values_sg)):
        for g in range(values_sg.shape[1]):
            place = (values_sg[s, g] + offset_s[s]) * per_unit
            place = min(place, last) if place > 0 else 0.0
            below = np.uint32(place)
            results_sg[s, g] = table[below] + (place - below) * (table[below + 1] - table[below])
    return results_sg


def lowess(x: np.ndarray, y: np.ndarray, span: float) -> np.ndarray:
    """Cleveland's robust locally linear smoother, with the defaults of R's ``lowess``.

    Lines are fitted at points a hundredth of the range apart, and outliers are weighted down in three more rounds.

    Parameters
    ----------
    x, y
        The points, in ascending order of ``x``.
    span
        The share of the points that each line is fitted to.

    Examples
    --------
    >>> x = np.arange(8.0)
    >>> lowess(x, 2 * x + 1, 0.75).round(6)
    array([ 1.,  3.,  5.,  7.,  9., 11., 13., 15.])
    """
    anchors = [0]
    while x[anchors[-1]] < x[-1]:
        within_reach = np.searchsorted(x, x[anchors[-1]] + 0.01 * (x[-1] - x[0]), "right") - 1
        next_value = np.searchsorted(x, x[anchors[-1]], "right")
        anchors.append(int(max(within_reach, next_value)))
    neighbours = max(2, int(span * len(x) + 1e-7))

    robustness = np.ones(len(x))
    for _ in range(4):
        smooth = np.interp(x, x[anchors], _local_lines(x, y, robustness, np.array(anchors), neighbours))
        residuals = np.abs(y - smooth)
        limit = 6 * np.median(residuals)
        if limit <= 1e-7 * residuals.mean() or limit < 1e-12:
            break
        robustness = (1 - np.minimum(residuals / limit, 1) ** 2) ** 2
    return np.asarray(smooth)


@kernel(fastmath={"reassoc", "contract"})
def _local_lines(
    x: np.ndarray, y: np.ndarray, robustness: np.ndarray, anchors: np.ndarray, neighbours: int
) -> np.ndarray:
    """At each anchor, the height of the line through its nearest neighbours, under tricube weights."""
    heights = np.empty(len(anchors))
    left = 0
    for number, anchor in enumerate(anchors):
        centre = x[anchor]
        while left + neighbours < len(x) and centre - x[left] > x[left + neighbours] - centre:
            left += 1
        near = slice(left, left + neighbours)
        near_x = x[near]
        near_y = y[near]
        near_robustness = robustness[near]
        inverse_radius = 1 / max(centre - near_x[0], near_x[-1] - centre, 1e-300)
        total = sum_x = sum_y = sum_xx = sum_xy = 0.0
        for i in range(neighbours):
            distance = near_x[i] - centre
            weight = near_robustness[i] * (1 - abs(distance * inverse_radius) ** 3) ** 3
            total += weight
            sum_x += weight * distance
            sum_y += weight * near_y[i]
            sum_xx += weight * distance * distance
            sum_xy += weight * distance * near_y[i]
        if total <= 0:
            heights[number] = y[anchor]
            continue
        mean_x = sum_x / total
        mean_y = sum_y / total
        variance = sum_xx / total - mean_x**2
        has_slope = variance > (1e-3 * (x[-1] - x[0])) ** 2
        slope = (sum_xy / total - mean_x * mean_y) / variance if has_slope else 0.0
        heights[number] = mean_y - slope * mean_x
    return heights
