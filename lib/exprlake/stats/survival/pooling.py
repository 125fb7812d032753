"""One estimate from those of several cohorts, by DerSimonian and Laird's random effects.

The method needs only sums over cohorts, taken twice: first to learn how much the true effects differ, then with
that variance added to each cohort's. So cohorts can be summed in any place and order.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc


class Pooled(NamedTuple):
    """The random-effects mean over cohorts, and how far they disagree."""

    estimate: np.ndarray
    std_error: np.ndarray
    cohorts: np.ndarray
    i_squared: np.ndarray
    """The share of the estimates' spread that chance does not explain."""
    heterogeneity_p: np.ndarray
    """Of Cochran's Q. It is NaN for one cohort, as is ``i_squared``."""


def random_effects(estimates_d: np.ndarray, std_errors_d: np.ndarray) -> Pooled:
    """Pool along the first axis, skipping NaN. Further axes are separate problems.

    >>> float(random_effects(np.array([1.0, 3.0]), np.array([0.5, 0.5])).estimate)
    2.0
    """
    fixed = pooling_terms(estimates_d, std_errors_d).sum(axis=1)
    random = pooling_terms(estimates_d, std_errors_d, between_variance(fixed)).sum(axis=1)
    return pooled_from_sums(fixed, random)


def pooling_terms(estimates: np.ndarray, std_errors: np.ndarray, between: ArrayLike = 0.0) -> np.ndarray:
    """What each estimate ``b`` of weight ``w`` adds to the sums, on a new first axis: 1, w, w², wb and wb²."""
    known = ~np.isnan(estimates)
    estimates = np.where(known, estimates, 0).astype(np.float64)
    weights = np.where(known, 1 / (np.square(std_errors, dtype=np.float64) + between), 0)
    return np.stack([known, weights, weights**2, weights * estimates, weights * estimates**2])


def between_variance(fixed: np.ndarray) -> np.ndarray:
    """The variance of the true effects, from the sums of ``pooling_terms`` with none assumed."""
    cohorts, weight, squared_weight = fixed[:3]
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = (_cochran_q(fixed) - (cohorts - 1)) / (weight - squared_weight / weight)
    return np.where(cohorts > 1, np.maximum(variance, 0), 0)


def pooled_from_sums(fixed: np.ndarray, random: np.ndarray) -> Pooled:
    """The result, from the sums of ``pooling_terms`` without and with the ``between_variance``."""
    cohorts = fixed[0]
    weight = np.where(cohorts > 0, random[1], np.nan)
    freedom = np.where(cohorts > 1, cohorts - 1, np.nan)
    q = _cochran_q(fixed)
    i_squared = 1 - freedom / np.maximum(q, freedom)
    return Pooled(random[3] / weight, weight**-0.5, cohorts.astype(np.int64), i_squared, chdtrc(freedom, q))


def _cochran_q(fixed: np.ndarray) -> np.ndarray:
    _, weight, _, weighted, weighted_squares = fixed
    return np.maximum(weighted_squares - weighted**2 / np.where(weight > 0, weight, 1), 0)
