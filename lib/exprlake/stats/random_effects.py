"""DerSimonian and Laird's random-effects mean of several studies, for many features at once.

This is metafor's ``rma(method="DL")``. Axes: ``d`` study, ``g`` feature.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from exprlake.stats.jit import kernel


class RandomEffects(NamedTuple):
    """One value for each feature. A feature that no study measured has NaN."""

    estimate: np.ndarray
    std_error: np.ndarray
    between_variance: np.ndarray
    """The variance of the true effects, or tau squared. It is NaN for a single study."""
    i_squared: np.ndarray
    """The share of the estimates' spread that chance does not explain. It is NaN for a single study."""
    studies: np.ndarray


def random_effects(estimates_dg: np.ndarray, std_errors_dg: np.ndarray) -> RandomEffects:
    """Pool each column of estimates, skipping NaN.

    >>> pooled = random_effects(np.array([[1.0], [3.0]]), np.array([[0.5], [0.5]]))
    >>> pooled.estimate, pooled.std_error, pooled.i_squared
    (array([2.]), array([1.]), array([0.875]))
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        studies, weight, squared_weight, total, squares = _weighted_sums(
            estimates_dg, std_errors_dg, np.zeros(estimates_dg.shape[1])
        )
        cochran_q = squares - total**2 / weight
        excess = np.where(studies > 1, np.maximum(cochran_q - (studies - 1), 0), np.nan)
        between_variance = excess / (weight - squared_weight / weight)
        i_squared = excess / (excess + studies - 1)

        _, weight, _, total, _ = _weighted_sums(estimates_dg, std_errors_dg, np.nan_to_num(between_variance))
        std_error = np.where(studies > 0, weight**-0.5, np.nan)
        return RandomEffects(total / weight, std_error, between_variance, i_squared, studies.astype(int))


def prediction_margin(std_error: np.ndarray, between_variance: np.ndarray, studies: np.ndarray) -> np.ndarray:
    """Half the width of the interval that should hold the true effect of a further study, 95 times in 100."""
    counts, which = np.unique(studies, return_inverse=True)
    quantile = special.stdtrit(np.maximum(counts - 1, 1), 0.975)[which]
    return np.asarray(quantile * np.sqrt(between_variance + std_error**2))


@kernel
def _weighted_sums(estimates_dg: np.ndarray, std_errors_dg: np.ndarray, between_g: np.ndarray) -> np.ndarray:
    """Rows for the count, the weights, their squares, the weighted estimates and the weighted squared estimates."""
    sums = np.zeros((5, len(between_g)))
    count = sums[0]
    weights = sums[1]
    squared_weights = sums[2]
    totals = sums[3]
    squares = sums[4]
    for d in range(len(estimates_dg)):
        estimates = estimates_dg[d]
        errors = std_errors_dg[d]
        for g in range(len(between_g)):
            is_measured = not np.isnan(estimates[g])
            estimate = np.float64(estimates[g]) if is_measured else 0.0
            weight = 1 / (np.float64(errors[g]) ** 2 + between_g[g]) if is_measured else 0.0
            count[g] += is_measured
            weights[g] += weight
            squared_weights[g] += weight * weight
            totals[g] += weight * estimate
            squares[g] += weight * estimate * estimate
    return sums
