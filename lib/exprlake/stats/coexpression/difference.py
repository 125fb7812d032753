"""Whether a correlation differs between two sides: a meta-analysis of datasets, within strata.

Pairs are chosen without looking at the sides, so their p-values hold and Benjamini-Hochberg applies. Datasets are
added one at a time, so memory does not grow with their number.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from exprlake.stats.coexpression.moments import comparable, fisher
from exprlake.stats.coexpression.scores import pair_correlations
from exprlake.stats.coexpression.screen import Load, Screen
from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.moderation import moderate

HETEROGENEITY = 0.03
"""The variance of Fisher's z between studies that the weights assume. It keeps one large study from deciding."""
MIN_FREEDOM = 2


def pooling_weights(samples_d: np.ndarray) -> np.ndarray:
    """Each dataset's inverse variance on Fisher's scale: that of sampling, plus ``HETEROGENEITY``.

    >>> pooling_weights(np.array([8, 50, 500])).round(1).tolist()
    [4.3, 19.5, 31.2]
    """
    return 1 / (1 / (samples_d - 3) + HETEROGENEITY)


def pooled(values_ed: np.ndarray, weight_d: np.ndarray | None = None) -> np.ndarray:
    """Each row's mean over the datasets in which it has a value, weighted or not. It is NaN if there are none.

    >>> pooled(np.array([[0.25, np.nan, 0.75]]), np.array([1.0, 5.0, 3.0])).tolist()
    [0.625]
    """
    weights_ed = ~np.isnan(values_ed) * (1.0 if weight_d is None else weight_d)
    total_e = weights_ed.sum(axis=1)
    return np.nansum(values_ed * weights_ed, axis=1) / np.where(total_e > 0, total_e, np.nan)


@dataclass(frozen=True)
class DatasetDesign:
    """The datasets of a comparison. Those of one stratum must be neighbours."""

    case_d: np.ndarray
    stratum_d: np.ndarray
    samples_d: np.ndarray
    centre_d: np.ndarray
    width_d: np.ndarray
    """This and ``centre_d`` are those of each dataset's ``Background``."""

    @cached_property
    def weight_d(self) -> np.ndarray:
        return pooling_weights(self.samples_d)

    @cached_property
    def compared_d(self) -> np.ndarray:
        """Whether a dataset's stratum has both sides."""
        return np.isin(self.stratum_d, np.intersect1d(self.stratum_d[self.case_d], self.stratum_d[~self.case_d]))

    @cached_property
    def stretch_d(self) -> np.ndarray:
        """What brings a dataset's background to the width of the median dataset's."""
        return np.median(self.width_d) / self.width_d


class Differences(NamedTuple):
    """Case less control on Fisher's scale, for each pair or module. All is NaN where no stratum has both sides."""

    adjusted: np.ndarray
    """After each dataset's background was brought to one centre and width."""
    measured: np.ndarray
    information: np.ndarray
    """The inverse variance of ``adjusted``, if the weights are right."""
    residual_variance: np.ndarray
    """It is 1 on average if the weights are right."""
    freedom: np.ndarray
    estimate_slope: np.ndarray
    residual_slope: np.ndarray
    """How the variance of the estimate, and the residual variance, grow in proportion with further heterogeneity."""


class SideComparison:
    """Weighted least squares of Fisher's z on the side, with a mean for each stratum, for many pairs at once."""

    def __init__(self, design: DatasetDesign, pairs: int) -> None:
        self._design = design
        # Control then case; and for each, the sums that ``add`` lists.
        self._stratum = np.zeros((2, 6, pairs))
        self._totals = np.zeros((7, pairs))

    def add(self, d: int, r_e: np.ndarray) -> None:
        """Add dataset ``d``'s correlations, with NaN for none. Every dataset must be added, in order."""
        design = self._design
        if not design.compared_d[d]:
            return
        valid_e = ~np.isnan(r_e)
        weight_e = design.weight_d[d] * valid_e
        measured_e = fisher(np.where(valid_e, r_e, 0))
        adjusted_e = (measured_e - design.centre_d[d]) * design.stretch_d[d]
        weighted_e = weight_e * adjusted_e
        terms = (valid_e, weight_e, weight_e**2, weighted_e, weighted_e * adjusted_e, weight_e * measured_e)
        for total_e, term_e in zip(self._stratum[int(design.case_d[d])], terms, strict=True):
            total_e += term_e
        if d + 1 == len(design.case_d) or design.stratum_d[d + 1] != design.stratum_d[d]:
            self._close_stratum()

    def _close_stratum(self) -> None:
        counts, weights, squared_weights, adjusted, squares, measured = self._stratum.swapaxes(0, 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            weight = weights.sum(axis=0)
            information = weights.prod(axis=0) / weight
            terms = (
                information,
                information * np.diff(adjusted / weights, axis=0)[0],
                information * np.diff(measured / weights, axis=0)[0],
                squares.sum(axis=0) - adjusted.sum(axis=0) ** 2 / weight,
                counts.sum(axis=0) - 1,
                # What a variance of 1 in every dataset would add to the estimate, and to the sum of squares.
                information**2 * (squared_weights / weights**2).sum(axis=0),
                weight - squared_weights.sum(axis=0) / weight,
            )
        has_both_sides = counts.all(axis=0)
        for total_e, term_e in zip(self._totals, terms, strict=True):
            np.add(total_e, term_e, out=total_e, where=has_both_sides)
        self._stratum[:] = 0

    def differences(self) -> Differences:
        """The estimates, once all datasets are added."""
        information, adjusted, measured, squares, comparisons, in_estimate, in_squares = self._totals
        freedom = comparisons - 1
        with np.errstate(divide="ignore", invalid="ignore"):
            residual_variance = np.maximum(squares - adjusted**2 / information, 0) / freedom
            return Differences(
                adjusted=adjusted / information,
                measured=measured / information,
                information=information,
                residual_variance=np.where(freedom >= MIN_FREEDOM, residual_variance, np.nan),
                freedom=freedom,
                estimate_slope=in_estimate / information,
                residual_slope=(in_squares - in_estimate / information) / freedom,
            )


def compare_sides(r_ed: np.ndarray, design: DatasetDesign) -> Differences:
    """The differences of pairs or modules by datasets, whose correlations are all at hand."""
    comparison = SideComparison(design, len(r_ed))
    for d, r_e in enumerate(r_ed.T):
        comparison.add(d, r_e.astype(float))
    return comparison.differences()


def significance(differences: Differences, min_difference: float) -> tuple[np.ndarray, np.ndarray]:
    """Two-sided p-values of a moderated t test (Smyth 2004), and Benjamini-Hochberg q-values. NaN is no test.

    The adjustment of backgrounds is only approximate. So a difference has a q-value of 1 unless it reaches
    ``min_difference``, and the correlations as measured differ in the same direction.
    """
    variance, prior_freedom = moderate(differences.residual_variance, differences.freedom)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Studies may agree better or worse than the weights assume. That changes the residuals, which large datasets
        # lead, by another factor than the estimate, which a side of small datasets leads.
        further = np.maximum((variance - 1) / differences.residual_slope, -HETEROGENEITY)
        correction = (1 + further * differences.estimate_slope) / (1 + further * differences.residual_slope)
        t = differences.adjusted / np.sqrt(variance * correction / differences.information)
    p = 2 * stdtr(differences.freedom + prior_freedom, -np.abs(t))
    credible = (np.abs(differences.adjusted) >= min_difference) & (differences.adjusted * differences.measured > 0)
    return p, benjamini_hochberg(np.where(credible | np.isnan(p), p, 1))


class Candidates(NamedTuple):
    """Pairs that are strongly co-expressed over all datasets, whatever their side."""

    a_e: np.ndarray
    b_e: np.ndarray
    correlation_e: np.ndarray
    """Pooled over all datasets, as measured."""
    moments_e3f: np.ndarray
    """The count, sum and sum of squares of ``r'`` over the datasets of each fold of studies."""
    differences: Differences


def compare_candidates(
    load: Load, a_e: np.ndarray, b_e: np.ndarray, screen: Screen, design: DatasetDesign, fold_d: np.ndarray
) -> Candidates:
    """Recompute screened pairs in float64, and compare the sides for those that do pass ``screen``.

    Parameters
    ----------
    a_e, b_e
        The pairs' rows in the two blocks that ``load`` gives.
    fold_d
        Each dataset's fold, from 0. Sums by fold let a caller leave studies out later.
    """
    comparison = SideComparison(design, len(a_e))
    moments_f3e = np.zeros((fold_d.max() + 1, 3, len(a_e)))
    pooled_e, weights_e = np.zeros((2, len(a_e)))
    for d in range(len(fold_d) if len(a_e) else 0):
        r_e, shared_e = pair_correlations(*load(d), a_e, b_e)
        comparison.add(d, r_e)
        valid_e = ~np.isnan(r_e)
        profile_e = np.where(valid_e, comparable(r_e, shared_e, screen.z_mean_d[d], screen.z_sd_d[d]), 0)
        moments_f3e[fold_d[d]] += valid_e, profile_e, profile_e**2
        pooled_e += design.weight_d[d] * np.where(valid_e, r_e, 0)
        weights_e += design.weight_d[d] * valid_e

    datasets_e, _, squares_e = moments_f3e.sum(axis=0)
    kept = (datasets_e >= screen.min_datasets) & (squares_e >= screen.min_rms**2 * datasets_e)
    return Candidates(
        a_e=a_e[kept],
        b_e=b_e[kept],
        correlation_e=pooled_e[kept] / weights_e[kept],
        moments_e3f=moments_f3e.T[kept].astype(np.float32),
        differences=Differences(*(column[kept] for column in comparison.differences())),
    )
