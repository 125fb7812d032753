"""False discovery rates."""

import numpy as np
from numpy.typing import ArrayLike

NULL_SHARE_MARGIN = 1.15
"""Room for p-values that rest on an estimated prior, and for correlated features."""


def least_rates(rates: np.ndarray) -> np.ndarray:
    """q-values from the rates of ever wider cuts: the least of any cut that takes each in."""
    return np.minimum(np.minimum.accumulate(rates[::-1])[::-1], 1)


def benjamini_hochberg(p_values: ArrayLike, tests: int | None = None) -> np.ndarray:
    """BH q-values. NaN stays NaN and is not a test.

    Where only the smallest p-values were kept, ``tests`` is the number there were in all.

    >>> benjamini_hochberg([0.01, 0.04, 0.03, np.nan])
    array([0.03, 0.04, 0.04,  nan])
    """
    p = np.asarray(p_values, dtype=np.float64)
    flat = p.ravel()
    order = np.argsort(flat)[: np.count_nonzero(~np.isnan(flat))]
    scaled = flat[order] * (tests or len(order)) / np.arange(1, len(order) + 1)
    q = np.full(flat.shape, np.nan)
    q[order] = least_rates(scaled)
    return q.reshape(p.shape)


def null_share(p_values: np.ndarray) -> float:
    """Storey's pi0: the share of true nulls, read from the p-values above one half."""
    p = p_values[~np.isnan(p_values)]
    return min(1.0, 2 * float(np.mean(p > 0.5))) if len(p) else 1.0


def safe_null_share(p_values: np.ndarray) -> float:
    """An upper estimate of the share of true nulls, by which BH q-values may be multiplied (Storey 2004).

    It is raised by ``NULL_SHARE_MARGIN``, and so is 1 unless many features differ.

    >>> safe_null_share(np.linspace(0, 1, 1000)), round(safe_null_share(np.linspace(0, 1, 1000) ** 4), 2)
    (1.0, 0.37)
    """
    p = p_values[~np.isnan(p_values)]
    return min(1.0, NULL_SHARE_MARGIN * 2 * (1 + int(np.count_nonzero(p > 0.5))) / max(len(p), 1))


def plug_in_fdr(p_g: np.ndarray, relabelled_p_gp: np.ndarray, level: float) -> float | None:
    """The share of false calls that relabellings suggest, or None if nothing is called.

    It is ``pi0 * F / S``, where BH at ``level`` makes S calls on ``p_g``, and F on average on a column of
    ``relabelled_p_gp``, which is features by relabellings.
    """
    called = np.count_nonzero(benjamini_hochberg(p_g) <= level)
    if not called or not relabelled_p_gp.size:
        return None
    false_calls = []
    for null_p_g in np.ascontiguousarray(relabelled_p_gp.T):
        tests = int(np.count_nonzero(~np.isnan(null_p_g)))
        null_q = benjamini_hochberg(null_p_g[null_p_g <= level], tests=tests)
        false_calls.append(np.count_nonzero(null_q <= level))
    return min(1.0, null_share(p_g) * float(np.mean(false_calls)) / called)


def shuffle_fdr(scores: np.ndarray, null_scores_p: np.ndarray) -> np.ndarray:
    """q-values of scores, the smaller the better, given a row of scores for each shuffle.

    The rate at a score is the mean count of null scores at or below it, smoothed by adding one, over the
    observed count.
    """
    ordered = np.sort(scores)
    null_counts = np.searchsorted(np.sort(null_scores_p, axis=None), ordered, "right")
    false_calls = (1 + null_counts) / (len(null_scores_p) + 1)
    rate = false_calls / np.searchsorted(ordered, ordered, "right")
    return least_rates(rate)[np.searchsorted(ordered, scores)]
