"""ComBat (Johnson et al. 2007), and the protection of covariates from any batch correction.

Every step sees one batch, and passes only sums to the next, so batches need never be held together:

1. ``covariate_sums`` of all batches are added up, and ``covariate_effects`` solves them.
2. Those effects are subtracted, and the ``residual_sums`` of all batches are added up.
3. ``adjust_batch`` moves a batch to the pooled mean and variance, and the effects are added again.

``combat`` does all three on one array.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exprlake.stats.centring import mean_centred, means, varies

CONVERGED = 1e-4
MAX_ITERATIONS = 1000
RIDGE = 1e-6
"""It gives no effect to a covariate that varies within no batch, and so cannot be told from them."""
MIN_LABELLED = 3
SAMPLES_AT_ONCE = 256


class CovariateSums(NamedTuple):
    """The normal equations of each feature, within batches."""

    design_gcc: np.ndarray
    values_gc: np.ndarray


class ResidualSums(NamedTuple):
    """Over the batches in which a feature is measured."""

    count_g: np.ndarray
    total_g: np.ndarray
    varying_count_g: np.ndarray
    squares_g: np.ndarray
    """About each batch's own mean. This and ``varying_count_g`` leave out a batch where the feature is constant."""

    @property
    def mean_g(self) -> np.ndarray:
        return self.total_g / np.where(self.count_g > 0, self.count_g, np.nan)

    @property
    def variance_g(self) -> np.ndarray:
        return self.squares_g / np.where(self.varying_count_g > 0, self.varying_count_g, np.nan)


def combat(values_sg: np.ndarray, batch_s: np.ndarray, design_sc: np.ndarray | None = None) -> np.ndarray:
    """Remove batch effects by parametric empirical Bayes, as ``sva::ComBat`` does.

    Parameters
    ----------
    values_sg
        Samples by features on a log scale, with NaN for gaps.
    batch_s
        Each sample's batch.
    design_sc
        Samples by the covariates whose effects are to be kept, with no intercept.

    Returns
    -------
    The corrected values, as float64. Gaps stay gaps.

    >>> generator = np.random.default_rng(0)
    >>> batch_s = np.repeat([0, 1], 20)
    >>> corrected_sg = combat(generator.normal(size=(40, 500)) + 3 * batch_s[:, None], batch_s)
    >>> [round(float(corrected_sg[batch_s == batch].mean()), 1) for batch in (0, 1)]
    [1.5, 1.5]
    """
    batches = [np.flatnonzero(batch_s == batch) for batch in np.unique(batch_s)]
    corrected_sg = np.array(values_sg, float)
    protected_sg: np.ndarray | float = 0.0
    if design_sc is not None:
        sums = _total([covariate_sums(corrected_sg[rows], design_sc[rows]) for rows in batches])
        protected_sg = design_sc @ covariate_effects(CovariateSums(*sums))
    corrected_sg -= protected_sg
    pooled = ResidualSums(*_total([residual_sums(corrected_sg[rows]) for rows in batches]))
    for rows in batches:
        corrected_sg[rows] = adjust_batch(corrected_sg[rows], pooled.mean_g, pooled.variance_g)
    return corrected_sg + protected_sg


def _total(sums: Sequence[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    return [np.sum(field, axis=0) for field in zip(*sums, strict=True)]


def covariate_sums(values_sg: np.ndarray, design_sc: np.ndarray) -> CovariateSums:
    """One batch's part of the regression of each feature on the covariates, with a mean for each batch.

    A missing covariate (NaN) takes the batch's mean, and a feature that is constant in the batch adds nothing.
    """
    centred_sc = mean_centred(design_sc.astype(float))
    covariates = centred_sc.shape[1]
    varies_g = varies(values_sg)
    design_gcc = varies_g[:, None, None] * (centred_sc.T @ centred_sc)

    gapped = np.flatnonzero(varies_g & np.isnan(values_sg).any(axis=0))
    measured_gs = (~np.isnan(values_sg[:, gapped].T)).astype(float)
    products_sc = (centred_sc[:, :, None] * centred_sc[:, None]).reshape(len(centred_sc), -1)
    totals_gc = measured_gs @ centred_sc
    design_gcc[gapped] = (measured_gs @ products_sc).reshape(-1, covariates, covariates)
    design_gcc[gapped] -= totals_gc[:, :, None] * totals_gc[:, None] / measured_gs.sum(axis=1)[:, None, None]

    # In float64 throughout, as the ridge would magnify rounding error where the covariates are collinear.
    mean_g = means(values_sg)
    values_gc = np.zeros((len(mean_g), covariates))
    for first in range(0, len(values_sg), SAMPLES_AT_ONCE):
        rows = slice(first, first + SAMPLES_AT_ONCE)
        centred_sg = values_sg[rows] - mean_g
        centred_sg[np.isnan(centred_sg)] = 0
        values_gc += centred_sg.T @ centred_sc[rows]
    return CovariateSums(design_gcc, varies_g[:, None] * values_gc)


def covariate_effects(sums: CovariateSums) -> np.ndarray:
    """Covariates by features: the least-squares effects within batches, from the sums over all of them."""
    ridge_cc = RIDGE * np.eye(sums.values_gc.shape[1])
    return np.linalg.solve(sums.design_gcc + ridge_cc, sums.values_gc[..., None])[..., 0].T


def completed_design(values_sg: np.ndarray, design_sc: np.ndarray, effects_cg: np.ndarray) -> np.ndarray:
    """One batch's covariates, with each missing one read from the sample's values along the known effects.

    Otherwise a batch without labels would keep their variance, and lose it to a correction that matches variances.
    Such a batch is taken to have covariates of 0 on average, so centre them on the mix that is to be assumed.
    """
    missing_sc = np.isnan(design_sc)
    if not missing_sc.any():
        return design_sc
    completed_sc = np.where(missing_sc, np.nan_to_num(means(design_sc)), design_sc)
    labelled_s = ~missing_sc.any(axis=1)
    known = labelled_s if labelled_s.sum() >= MIN_LABELLED else slice(None)
    baseline_g = means(values_sg[known]) - completed_sc[known].mean(axis=0) @ effects_cg

    patterns, pattern_s = np.unique(missing_sc, axis=0, return_inverse=True)
    for number, missing_c in enumerate(patterns):
        if not missing_c.any():
            continue
        # The indicators of one label add up to 1, so one direction of their effects is only rounding error.
        reader_gc = np.linalg.pinv(effects_cg[missing_c], 0.02)
        rows = np.flatnonzero(pattern_s.ravel() == number)
        for run in np.array_split(rows, 1 + len(rows) // SAMPLES_AT_ONCE):
            residuals_sg = np.nan_to_num(values_sg[run] - baseline_g - completed_sc[run] @ effects_cg)
            completed_sc[np.ix_(run, missing_c)] += residuals_sg @ reader_gc
    return completed_sc


def residual_sums(values_sg: np.ndarray) -> ResidualSums:
    """One batch's part of the pooled mean and variance, from its values less the covariates' effects."""
    count_g, mean_g, squares_g, varies_g = _moments(values_sg)
    return ResidualSums(count_g, count_g * np.nan_to_num(mean_g), count_g * varies_g, squares_g * varies_g)


def adjust_batch(values_sg: np.ndarray, mean_g: np.ndarray, variance_g: np.ndarray) -> np.ndarray:
    """Move one batch, in place, to the pooled mean and variance, by estimates shrunk towards those of all features.

    A feature that is constant in the batch is only shifted, and one whose ``mean_g`` is NaN is left alone.
    Returns ``values_sg``.
    """
    count_g, own_mean_g, squares_g, varies_g = _moments(values_sg)
    modelled = varies_g & (variance_g > 0) & ~np.isnan(mean_g)
    sd_g = np.sqrt(variance_g[modelled])
    shift_g = (own_mean_g - mean_g)[modelled] / sd_g
    location_g, scale_g = _shrunk(count_g[modelled], shift_g, squares_g[modelled] / sd_g**2)

    factor_g = np.ones(len(mean_g))
    factor_g[modelled] = scale_g**-0.5
    new_mean_g = np.where(np.isnan(mean_g), own_mean_g, mean_g)
    new_mean_g[modelled] += (shift_g - location_g) * sd_g * factor_g[modelled]
    values_sg -= own_mean_g.astype(values_sg.dtype)
    values_sg *= factor_g.astype(values_sg.dtype)
    values_sg += new_mean_g.astype(values_sg.dtype)
    return values_sg


def _moments(values_sg: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each feature's count, mean and sum of squares about it, and whether it varies."""
    count_g = np.count_nonzero(~np.isnan(values_sg), axis=0)
    mean_g = means(values_sg)
    squares_g = np.zeros(len(mean_g))
    for first in range(0, len(values_sg), SAMPLES_AT_ONCE):
        centred_sg = values_sg[first : first + SAMPLES_AT_ONCE] - mean_g.astype(values_sg.dtype)
        centred_sg[np.isnan(centred_sg)] = 0
        squares_g += np.einsum("sg,sg->g", centred_sg, centred_sg)
    return count_g, mean_g, squares_g, varies(values_sg)


def _shrunk(count_g: np.ndarray, shift_g: np.ndarray, squares_g: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The posterior location and variance of a standardised batch: Johnson's gamma and delta squared.

    The priors are normal and inverse gamma, and are fitted to all features by their moments.
    """
    variance_g = squares_g / (count_g - 1)
    if len(shift_g) < 3 or not shift_g.var() or not variance_g.var():
        return shift_g, variance_g
    prior_mean = shift_g.mean()
    prior_variance = shift_g.var(ddof=1)
    shape = 2 + variance_g.mean() ** 2 / variance_g.var(ddof=1)
    rate = variance_g.mean() * (shape - 1)

    location_g = shift_g
    for _ in range(MAX_ITERATIONS):
        weight_g = prior_variance * count_g
        new_location_g = (weight_g * shift_g + variance_g * prior_mean) / (weight_g + variance_g)
        about_location_g = squares_g + count_g * (shift_g - new_location_g) ** 2
        new_variance_g = (about_location_g / 2 + rate) / (count_g / 2 + shape - 1)
        change = max(np.abs(new_location_g - location_g).max(), np.abs(new_variance_g / variance_g - 1).max())
        location_g = new_location_g
        variance_g = new_variance_g
        if change <= CONVERGED:
            break
    return location_g, variance_g
