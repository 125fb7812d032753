"""Each feature's level and spread within one cohort, with gaps and without warnings."""

import numpy as np

from exprlake.stats.groups import group_moments
from exprlake.stats.jit import kernel, leaf

_VALUES_AT_ONCE = 2**20


def row_medians(values: np.ndarray) -> np.ndarray:
    """Along the last axis, without gaps. On short rows a SIMD sort is several times quicker than ``np.median``."""
    ordered = np.array(values, order="C")
    count = values.shape[-1]
    if count > 512:
        ordered.partition(count // 2)
        return (ordered[..., : (count + 1) // 2].max(axis=-1) + ordered[..., count // 2]) / 2
    ordered.sort()
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2


def medians(values_sg: np.ndarray) -> np.ndarray:
    """Each feature's median over its measured values; NaN where there is none. Far quicker than ``np.nanmedian``."""
    ordered = np.array(values_sg.T, order="C")
    ordered.sort()
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    features = np.arange(len(ordered))
    return (ordered[features, counts // 2] + ordered[features, (counts - 1) // 2]) / 2


def median_centred(values_sg: np.ndarray) -> np.ndarray:
    """Samples by features, less each feature's median. Gaps stay gaps."""
    return values_sg - medians(values_sg)


def fill_with_medians(values_gs: np.ndarray, rows: np.ndarray) -> None:
    """In place: the gaps of these rows take their row's median."""
    for part in np.array_split(rows, 1 + len(rows) * values_gs.shape[1] // _VALUES_AT_ONCE):
        gapped_gs = values_gs[part]
        values_gs[part] = np.where(np.isnan(gapped_gs), medians(gapped_gs.T)[:, None], gapped_gs)


def means(values_sg: np.ndarray) -> np.ndarray:
    """Each feature's mean over its measured values, in float64; NaN where there is none."""
    measured = ~np.isnan(values_sg)
    with np.errstate(invalid="ignore"):
        return values_sg.sum(axis=0, where=measured, dtype=np.float64) / measured.sum(axis=0)


def less_means(values_sg: np.ndarray) -> np.ndarray:
    """Samples by features, less each feature's mean. Gaps stay gaps."""
    return values_sg - means(values_sg).astype(values_sg.dtype)


def mean_centred(values_sg: np.ndarray) -> np.ndarray:
    """As ``less_means``, with 0 in the gaps, which is to fill them with the mean."""
    centred = less_means(values_sg)
    centred[np.isnan(centred)] = 0
    return centred


def varies(values_sg: np.ndarray) -> np.ndarray:
    """Which features have three values or more, not all the same."""
    enough = np.count_nonzero(~np.isnan(values_sg), axis=0) >= 3
    return enough & (np.fmax.reduce(values_sg, axis=0) > np.fmin.reduce(values_sg, axis=0))


def spreads(values_sg: np.ndarray) -> np.ndarray:
    """Each feature's standard deviation; NaN where it does not vary."""
    freedom = np.maximum(np.count_nonzero(~np.isnan(values_sg), axis=0) - 1, 1)
    squares = np.square(mean_centred(values_sg)).sum(axis=0, dtype=np.float64)
    return np.where(varies(values_sg), np.sqrt(squares / freedom), np.nan)


def centre(values_sg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Subtract each feature's mean in place, and set NaN to 0. Returns the means and the counts of NaN."""
    moments = group_moments(values_sg, np.zeros(len(values_sg), int), 1)
    subtract(values_sg, moments.means[0])
    return moments.means[0], len(values_sg) - moments.counts[0]


@leaf
def subtract(values_sg: np.ndarray, means: np.ndarray) -> None:
    """In place, leaving 0 where the value or the mean is NaN."""
    for s in range(len(values_sg)):
        values = values_sg[s]
        for g in range(len(means)):
            difference = values[g] - means[g]
            values[g] = 0.0 if np.isnan(difference) else difference


@kernel
def subtract_and_sum(values_sg: np.ndarray, centre_g: np.ndarray, group_s: np.ndarray) -> np.ndarray:
    """As ``subtract``, in one sweep that also sums the differences in groups 0 and 1 of the samples.

    Returns the counts of measured values, their sums and their sums of squares: three by two groups by features.
    """
    totals = np.zeros((3, 2, len(centre_g)))
    for s in range(len(values_sg)):
        values = values_sg[s]
        counts = totals[0, group_s[s]]
        sums = totals[1, group_s[s]]
        squares = totals[2, group_s[s]]
        for g in range(len(centre_g)):
            measured = not np.isnan(values[g])
            difference = values[g] - centre_g[g] if measured else np.float32(0)
            values[g] = difference
            counts[g] += measured
            sums[g] += difference
            squares[g] += difference * difference
    return totals
