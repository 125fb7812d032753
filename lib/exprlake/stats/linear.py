"""One study's linear model for every feature at once, with moderated variances (Smyth 2004).

This is limma's ``lmFit`` and ``eBayes`` for one coefficient, with gaps, precision weights and pairs.
Axes: ``s`` sample, ``g`` feature, ``c`` column of the design.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from exprlake.stats.jit import kernel
from exprlake.stats.moderation import VariancePrior, moderate, variance_prior

ALIASED = 1e-9
"""A column is aliased if those before it leave less than this share of its sum of squares."""
_CHUNK = 512
"""Features whose sums stay in the processor's cache together. A design of many columns takes fewer."""
_NONE = np.empty((0, 0), np.float32)


class LeastSquares(NamedTuple):
    """Each feature's fit. ``estimate`` is NaN where its samples cannot estimate the last coefficient."""

    estimate: np.ndarray
    unscaled_variance: np.ndarray
    """The estimate's variance, in units of the residual variance."""
    residual_variance: np.ndarray
    df: np.ndarray

    @classmethod
    def join(cls, parts: Iterable["LeastSquares"]) -> "LeastSquares":
        """The features of all parts, one part after another."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class ModeratedFit(NamedTuple):
    """Each feature's estimate, with a standard error that borrows from the other features."""

    estimate: np.ndarray
    std_error: np.ndarray
    df: np.ndarray
    """The residual degrees of freedom plus those of the prior."""

    @property
    def t(self) -> np.ndarray:
        return self.estimate / self.std_error


def least_squares(
    values_sg: np.ndarray,
    design_sc: np.ndarray,
    weights_sg: np.ndarray | None = None,
    patient_s: np.ndarray | None = None,
    patient_ratio_g: np.ndarray | None = None,
) -> LeastSquares:
    """Fit every feature on the samples in which it was measured.

    Parameters
    ----------
    values_sg
        Samples by features, NaN where missing.
    design_sc
        Samples by columns: the intercept first, and the tested column last.
    weights_sg
        Each value's precision, up to a factor for each feature.
    patient_s
        A number for each sample's patient, who gets an effect of their own.
    patient_ratio_g
        For each feature, the variance between patients over the residual variance. Without it the patients'
        effects are fixed, as in a paired t test.

    Examples
    --------
    >>> design = np.array([[1, 0], [1, 0], [1, 1], [1, 1]])
    >>> fit = least_squares(np.array([[1.0], [3.0], [6.0], [8.0]]), design)
    >>> fit.estimate, fit.residual_variance, fit.df
    (array([5.]), array([2.]), array([2.]))
    """
    samples, features = values_sg.shape
    order_s = np.arange(samples) if patient_s is None else np.argsort(patient_s, kind="stable")
    closes_patient_s = np.zeros(samples, bool)
    if patient_s is not None:
        closes_patient_s[order_s] = np.diff(patient_s[order_s], append=-1) != 0
    penalty_g = np.zeros(features) if patient_ratio_g is None else 1 / np.maximum(patient_ratio_g, 1e-9)
    results = _least_squares(
        np.ascontiguousarray(values_sg, np.float32),
        np.ascontiguousarray(design_sc, np.float64),
        _NONE if weights_sg is None else np.ascontiguousarray(weights_sg, np.float32),
        order_s,
        closes_patient_s,
        penalty_g,
    )
    return LeastSquares(*results)


def moderated(fit: LeastSquares, prior: VariancePrior | None = None) -> ModeratedFit:
    """Shrink each residual variance towards ``prior``, by default that of these features. A constant one gets NaN."""
    prior = prior or variance_prior(fit.residual_variance, fit.df)
    variance_g = prior.posterior(fit.residual_variance, fit.df)
    varies_g = (fit.residual_variance > 0) | (np.abs(fit.estimate) > 1e-9)
    usable_g = varies_g & (variance_g > 0) & ~np.isnan(fit.estimate)
    df_g = np.minimum(fit.df + prior.df, fit.df[usable_g].sum())
    return ModeratedFit(
        estimate=np.where(usable_g, fit.estimate, np.nan),
        std_error=np.where(usable_g, np.sqrt(variance_g * fit.unscaled_variance), np.nan),
        df=np.where(usable_g, df_g, np.nan),
    )


def patient_ratios(unpaired: LeastSquares, paired: LeastSquares) -> np.ndarray:
    """Each feature's variance between patients over that within them, from moderated fits without and with pairs."""
    total_g, _ = moderate(unpaired.residual_variance, unpaired.df)
    within_g, _ = moderate(paired.residual_variance, paired.df)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.clip(np.nan_to_num(total_g / within_g - 1), 0, 1e4)


@kernel(fastmath={"contract"})
def _least_squares(
    values_sg: np.ndarray,
    design_sc: np.ndarray,
    weights_sg: np.ndarray,
    order_s: np.ndarray,
    closes_patient_s: np.ndarray,
    penalty_g: np.ndarray,
) -> np.ndarray:
    """Accumulate the weighted Gram matrix of ``[X y]`` for a chunk of features, and eliminate its columns in turn.

    Features are the innermost loop throughout, which the compiler vectorises.
    """
    features = values_sg.shape[1]
    columns = design_sc.shape[1]
    has_patients = closes_patient_s.any()
    results = np.empty((4, features))
    step = max(8, min(_CHUNK, 2**20 // columns**2))
    for first in range(0, features, step):
        chunk = slice(first, min(first + step, features))
        width = chunk.stop - first
        origin = _first_measured(values_sg[:, chunk])
        gram = np.zeros((columns + 1, columns + 1, width))
        explained = np.zeros((columns + 1, columns + 1, width))
        patient_sums = np.zeros((columns + 1, width))
        df = np.zeros(width)
        weight = np.empty(width)
        weighted = np.empty(width)
        squares = gram[columns, columns]
        for s in order_s:
            values = values_sg[s][chunk]
            for g in range(width):
                weight[g] = 0.0 if np.isnan(values[g]) else 1.0
                df[g] += weight[g]
            if len(weights_sg):
                given = weights_sg[s][chunk]
                for g in range(width):
                    weight[g] = given[g] if weight[g] > 0 else 0.0
            for g in range(width):
                value = values[g] - origin[g] if weight[g] > 0 else 0.0
                weighted[g] = weight[g] * value
                squares[g] += weighted[g] * value
            for i in range(columns):
                x = design_sc[s, i]
                if x != 0:
                    _add_multiple(gram[i, columns], x, weighted)
                    for j in range(i, columns):
                        if design_sc[s, j] != 0:
                            _add_multiple(gram[i, j], x * design_sc[s, j], weight)
                    if has_patients:
                        _add_multiple(patient_sums[i], x, weight)
            if has_patients:
                _add_multiple(patient_sums[columns], 1.0, weighted)
            if closes_patient_s[s]:
                _absorb_patient(patient_sums, penalty_g[chunk], explained, df)
        _eliminate(gram, explained, df, results[:, chunk])
    return results


@kernel(inline="always")
def _add_multiple(total: np.ndarray, factor: float, part: np.ndarray) -> None:
    for g in range(len(total)):
        total[g] += factor * part[g]


@kernel
def _first_measured(values_sg: np.ndarray) -> np.ndarray:
    """An origin near each feature's values, which keeps squares from losing digits."""
    origin = np.zeros(values_sg.shape[1])
    for g in range(len(origin)):
        for value in values_sg[:, g]:
            if not np.isnan(value):
                origin[g] = value
                break
    return origin


@kernel(fastmath={"contract"})
def _absorb_patient(sums: np.ndarray, penalty: np.ndarray, explained: np.ndarray, df: np.ndarray) -> None:
    """Add what one patient's effect explains of the Gram matrix, and clear ``sums`` for the next patient."""
    total_weight = sums[0]
    inverse = np.empty(len(df))
    for g in range(len(df)):
        inverse[g] = 1 / (total_weight[g] + penalty[g]) if total_weight[g] > 0 else 0.0
        df[g] -= (total_weight[g] > 0) & (penalty[g] == 0)
    for i in range(len(sums)):
        for j in range(i, len(sums)):
            entry = explained[i, j]
            left = sums[i]
            right = sums[j]
            for g in range(len(df)):
                entry[g] += left[g] * right[g] * inverse[g]
    sums[:] = 0


@kernel
def _eliminate(gram: np.ndarray, explained: np.ndarray, df: np.ndarray, results: np.ndarray) -> None:
    """Fill ``results`` with the fields of ``LeastSquares``. Aliased columns are skipped, feature by feature."""
    response = len(gram) - 1
    reduced = gram - explained
    inverse = np.empty(len(df))
    for i in range(response):
        for g in range(len(df)):
            independent = reduced[i, i, g] > ALIASED * gram[i, i, g]
            inverse[g] = 1 / reduced[i, i, g] if independent else 0.0
            df[g] -= independent
        for j in range(i + 1, response + 1):
            for k in range(j, response + 1):
                for g in range(len(df)):
                    reduced[j, k, g] -= reduced[i, j, g] * reduced[i, k, g] * inverse[g]
    for g in range(len(df)):
        residual = reduced[response, response, g]
        if residual <= ALIASED * gram[response, response, g]:
            residual = 0.0
        results[0, g] = reduced[response - 1, response, g] * inverse[g] if inverse[g] > 0 else np.nan
        results[1, g] = inverse[g]
        results[2, g] = residual / df[g] if df[g] > 0 else np.nan
        results[3, g] = df[g]
