"""How well a score tells two classes apart: the ROC curve and the area under it."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from exprlake.stats.ranks import average_ranks

_BISECTIONS = 40


class Area(NamedTuple):
    """For each row of scores: the area under the ROC curve, its test, and the samples that it rests on."""

    auc: np.ndarray
    p_value: np.ndarray
    """Two-sided, of the Mann-Whitney test, by the normal approximation with corrections for ties and continuity."""
    cases: np.ndarray
    controls: np.ndarray


def area_under_curve(scores_ks: np.ndarray, is_case_s: np.ndarray) -> Area:
    """For each row of scores, the chance that a case outscores a control, with ties counting half.

    A sample whose score is NaN is left out of that row. The area is NaN where a class is then empty.

    >>> area_under_curve(np.array([[1.0, 3.0, 2.0, 4.0]]), np.array([False, False, True, True])).auc
    array([0.75])
    """
    ranks_ks = average_ranks(np.asarray(scores_ks, np.float64))
    cases_k = np.count_nonzero(~np.isnan(ranks_ks[:, is_case_s]), axis=1)
    controls_k = np.count_nonzero(~np.isnan(ranks_ks[:, ~is_case_s]), axis=1)
    samples_k = cases_k + controls_k
    pairs_k = cases_k * controls_k
    wins_k = np.nansum(ranks_ks[:, is_case_s], axis=1) - cases_k * (cases_k + 1) / 2
    squares_k = np.nansum((ranks_ks - (samples_k[:, None] + 1) / 2) ** 2, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        variance_k = pairs_k * squares_k / (samples_k * (samples_k - 1))
        z_k = (np.abs(wins_k - pairs_k / 2) - 0.5) / np.sqrt(variance_k)
        return Area(wins_k / pairs_k, np.minimum(2 * ndtr(-z_k), 1), cases_k, controls_k)


def area_limits(auc: np.ndarray, cases: np.ndarray, controls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower and upper 95% limits of areas, by Newcombe's score method, which holds at an area of 1 too.

    A limit is the true area from which the observed one is 1.96 of Hanley and McNeil's standard errors away.
    """
    side = (cases + controls) / 2

    def is_compatible(area: np.ndarray) -> np.ndarray:
        spread = 1 + (side - 1) * ((1 - area) / (2 - area) + area / (1 + area))
        return (area - auc) ** 2 * cases * controls <= ndtri(0.975) ** 2 * area * (1 - area) * spread

    limits = []
    for end in (0.0, 1.0):
        inside = auc
        outside = np.full(np.shape(auc), end)
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            compatible = is_compatible(middle)
            inside = np.where(compatible, middle, inside)
            outside = np.where(compatible, outside, middle)
        limits.append(inside)
    return limits[0], limits[1]


def roc_curve(score_s: np.ndarray, is_case_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shares of controls and of cases that reach each threshold, from the highest down. Both start at 0."""
    _, step_s = np.unique(-score_s, return_inverse=True)
    controls = np.cumsum(np.bincount(step_s, ~is_case_s))
    cases = np.cumsum(np.bincount(step_s, is_case_s))
    return np.append(0, controls / controls[-1]), np.append(0, cases / cases[-1])
