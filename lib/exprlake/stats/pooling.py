"""The test of each feature's mean effect over studies and tissues, with its variances learned from all features.

A study's standardised effects are divided by that study's own scale, and then taken to follow

    effect = mean + tissue's deviation + study's deviation + sampling error.

A feature has too few studies to estimate the variances of the two deviations. So their distribution over features
is estimated, on a grid, and each feature's p-value is averaged over the posterior of its own two variances.

Axes: ``d`` study, ``g`` feature, ``t`` tissue, ``j`` variance between studies, and ``k`` point of the grid,
which pairs one of those with a variance between tissues. Studies of one tissue are adjacent.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, optimize, special

from exprlake.stats.jit import kernel

MIN_SIGNAL = 0.25
"""A study's squared scale is at least this share of its sampling variance."""
MAX_DEVIATIONS = 4.0
"""Effects are winsorised at this many of their study's standard deviations, as platforms saturate differently."""
MIN_AGREEMENT = 0.2
"""Unless the studies' effects correlate this well, a large one is no sign of saturation, and is left as it is."""
PSEUDO_FEATURES = 5
"""So many imaginary features are spread over the grid, since a variance larger than any yet seen is still possible.
Two studies or tissues give one residual, which says little of the prior's tail, so they get twice as many."""
MAX_VARIANCE = 25.0
"""The top of the grid, in units of the variance of a study's effects."""
MAX_LEFT_OUT = 3
"""How many of a feature's most influential studies are left out in turn."""
MANY_STUDIES = 50
"""With more studies than this, the single most influential one is enough."""
HOPELESS_P = 0.1
"""Once the loss of one study gives a feature this p-value, no other study is tried."""
_BLOCK_VALUES = 2**17
_SMALLEST_P = 1e-300


class PooledTest(NamedTuple):
    """Each feature's test of its mean effect, and how each study compares with the others."""

    statistic_g: np.ndarray
    """The normal deviate of the p-value, with the sign of the mean effect."""
    p_value_g: np.ndarray
    leave_one_out_p_g: np.ndarray
    """The largest p-value with one study left out, and the prior unchanged."""
    scale_d: np.ndarray
    agreement_d: np.ndarray
    """The correlation of each study's effects with the weighted mean of the others'."""
    scores_gt: np.ndarray
    """Each tissue's term of the model's score statistic; with one tissue, each study's.

    If the mean effect is zero, each term is as likely to have the opposite sign.
    """


def standardised_effects(t: np.ndarray, df: np.ndarray, variance: float | np.ndarray) -> np.ndarray:
    """Effects in units of the residual SD, transformed so that their sampling variance is ``variance`` at any size.

    For two groups of equal size this is Hedges' ``2 sqrt(2) asinh(d / (2 sqrt(2)))``.

    Parameters
    ----------
    t, df
        Moderated t statistics and their degrees of freedom.
    variance
        The design's variance of an effect, such as ``1/n1 + 1/n2``.

    Examples
    --------
    >>> standardised_effects(np.array([0.5, 5.0, 50.0]), np.array(100.0), 0.04).round(2)
    array([0.1 , 0.98, 5.56])
    """
    spread = np.sqrt(2 * df)
    return np.arcsinh(t / spread) * (spread * (1 - 0.5 / df) * variance**0.5)


def pooled_test(effects_dg: np.ndarray, variance_d: np.ndarray, tissue_d: np.ndarray | None = None) -> PooledTest:
    """Test every feature's mean effect against zero.

    Parameters
    ----------
    effects_dg
        Studies by features, from ``standardised_effects``, and NaN where not measured. Each feature needs one study.
    variance_d
        Each study's sampling variance.
    tissue_d
        A number for each study's tissue, in ascending order. By default there is one tissue.
    """
    studies, features = effects_dg.shape
    scale_d = study_scales(effects_dg, variance_d)
    variance_d = variance_d / scale_d**2
    scaled_dg = effects_dg / scale_d[:, None].astype(np.float32)
    agreement_d = _agreement(scaled_dg, 1 / (variance_d + 0.5))
    if np.median(np.nan_to_num(agreement_d)) > MIN_AGREEMENT:
        limit_d = (MAX_DEVIATIONS * np.sqrt(1 + variance_d)).astype(np.float32)
        np.clip(scaled_dg, -limit_d[:, None], limit_d[:, None], out=scaled_dg)
    model = _Hierarchy.of(variance_d, np.zeros(studies, int) if tissue_d is None else tissue_d)

    width = max(64, _BLOCK_VALUES // max(studies, model.points))
    blocks = [np.ascontiguousarray(scaled_dg[:, first : first + width]) for first in range(0, features, width)]
    fits = [model.fit(block_dg) for block_dg in blocks]
    prior_k = mixture_weights(np.hstack([_relative(fit.log_likelihood_kg) for fit in fits]))
    pseudo_features = PSEUDO_FEATURES if model.replicates > 2 else 2 * PSEUDO_FEATURES
    log_prior_k = np.log(prior_k + pseudo_features / (features * model.points))

    parts = [model.test(block_dg, fit, log_prior_k) for block_dg, fit in zip(blocks, fits, strict=True)]
    sign_g, p_value_g, worst_p_g, scores_gt = map(np.concatenate, zip(*parts, strict=True))
    statistic_g = -sign_g * special.ndtri(p_value_g / 2)
    return PooledTest(statistic_g, p_value_g, worst_p_g, scale_d, agreement_d, scores_gt)


def study_scales(effects_dg: np.ndarray, variance_d: np.ndarray) -> np.ndarray:
    """The root mean square of each study's true effects, as if every study had measured the same features.

    A study may hold only the features that change most. So each squared effect, less its sampling variance, is fitted
    as the product of its study's squared scale and its feature's size.
    """
    measured_dg = (~np.isnan(effects_dg)).astype(np.float32)
    excess_dg = np.square(effects_dg, dtype=np.float32)
    np.fmax(excess_dg, 0, out=excess_dg)
    excess_dg -= measured_dg * variance_d[:, None].astype(np.float32)
    excess_d = excess_dg.sum(axis=1, dtype=np.float64)
    count_d = np.maximum(measured_dg.sum(axis=1), 1)
    floor_d = MIN_SIGNAL * variance_d

    square_d = np.maximum(excess_d / count_d, floor_d)
    for _ in range(20):
        weight_d = square_d / (square_d + variance_d) ** 2
        size_g = (weight_d.astype(np.float32) @ excess_dg) / ((weight_d * square_d).astype(np.float32) @ measured_dg)
        if size_g.mean() <= 0:
            break
        total_size_d = np.maximum(measured_dg @ (size_g / size_g.mean()), 0.1 * count_d)
        previous_d = square_d
        square_d = np.maximum(excess_d / total_size_d, floor_d)
        if np.allclose(square_d, previous_d, rtol=2e-3, atol=0):
            break
    return np.asarray(np.sqrt(square_d))


def mixture_weights(likelihood_kg: np.ndarray) -> np.ndarray:
    """The maximum-likelihood weights of a mixture's components, given each one's likelihood for each observation.

    EM alone takes thousands of steps to empty a component. So after a few, each step maximises a quadratic
    approximation under the constraint that no weight is negative.

    >>> mixture_weights(np.array([[1.0, 1.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]])).round(3)
    array([0.75, 0.25])
    """
    components, count = likelihood_kg.shape
    weight_k = np.full(components, 1 / components)
    for _ in range(5):
        weight_k *= likelihood_kg @ (1 / (weight_k @ likelihood_kg)) / count
    for _ in range(50):
        density_g = weight_k @ likelihood_kg
        gradient_k = likelihood_kg @ (1 / density_g) / count
        if gradient_k.max() < 1 + 2e-4:
            break
        free = np.flatnonzero((gradient_k > 1) | (weight_k * count > 0.1))
        ratio_kg = likelihood_kg[free] / density_g
        hessian = ratio_kg @ ratio_kg.T / count
        norm_k = np.sqrt(np.diag(hessian))
        root = linalg.cholesky(hessian / np.outer(norm_k, norm_k) + 1e-8 * np.eye(len(free)))
        target = linalg.solve_triangular(root, (2 * gradient_k[free] - 1) / norm_k, trans="T")
        proposal_k = np.zeros(components)
        proposal_k[free] = optimize.nnls(root, target, maxiter=100 * len(free))[0] / norm_k
        proposal_k /= proposal_k.sum()

        gain_g = proposal_k[free] @ ratio_kg
        step = 0.9
        while step > 1e-3 and np.log1p(step * (gain_g - 1)).sum() < 0:
            step /= 2
        weight_k += step * (proposal_k - weight_k)
    return weight_k


class _GridFit(NamedTuple):
    """Each feature's fit at each point of the grid."""

    log_likelihood_kg: np.ndarray
    """The restricted likelihood, which does not depend on the mean effect."""
    z_kg: np.ndarray
    precision_kg: np.ndarray
    """One over the variance of the estimated mean."""


@dataclass(frozen=True)
class _Hierarchy:
    """The studies, their tissues, and the grid: every pair of a variance between studies and one between tissues."""

    variance_d: np.ndarray
    bounds: np.ndarray
    """Tissue ``t`` has the studies from ``bounds[t]`` to ``bounds[t + 1]``."""
    study_variances: np.ndarray
    tissue_variances: np.ndarray

    @classmethod
    def of(cls, variance_d: np.ndarray, tissue_d: np.ndarray) -> Self:
        """The more groups there are, the sharper is a variance's likelihood, and the finer its grid must be."""
        studies = len(tissue_d)
        bounds = np.concatenate([[0], np.flatnonzero(np.diff(tissue_d)) + 1, [studies]])
        tissues = len(bounds) - 1
        typical = 1 / np.mean(1 / variance_d)
        largest = MAX_VARIANCE * (1 + typical)
        if tissues == 1:
            study_variances = _grid(typical, largest, np.clip(3 / studies**0.5, 0.25, 0.7))
            return cls(variance_d, bounds, study_variances, np.zeros(1))
        study_variances = _grid(typical, largest, np.clip(6 / studies**0.5, 0.6, 1.0))
        tissue_variances = _grid(typical * tissues / studies, largest, np.clip(4 / tissues**0.5, 0.5, 1.0))
        return cls(variance_d, bounds, study_variances, tissue_variances)

    @property
    def points(self) -> int:
        return len(self.study_variances) * len(self.tissue_variances)

    @property
    def replicates(self) -> int:
        """How many tissues there are or, with one, how many studies."""
        tissues = len(self.bounds) - 1
        return tissues if tissues > 1 else len(self.variance_d)

    def fit(self, effects_dg: np.ndarray) -> _GridFit:
        """Fit every feature at every point of the grid.

        A study has one weight for all features, so the sums over studies are matrix products.
        """
        values_dg, measured_dg = _split_gaps(effects_dg)
        variance_jd = self.study_variances[:, None] + self.variance_d
        weight_jd = 1 / variance_jd
        spans = [slice(*ends) for ends in itertools.pairwise(self.bounds)]
        weight_tjg = np.stack([weight_jd[:, span] @ measured_dg[span] for span in spans])
        sum_tjg = np.stack([weight_jd[:, span] @ values_dg[span] for span in spans])
        deviance_jg = np.log(variance_jd) @ measured_dg + weight_jd @ np.square(values_dg)

        deviance_kg, determinant_kg, score_kg, precision_kg = _over_tissues(
            weight_tjg, sum_tjg, deviance_jg, self.tissue_variances
        )
        z_kg = score_kg / np.sqrt(precision_kg)
        log_likelihood_kg = -0.5 * (deviance_kg + np.log(determinant_kg * precision_kg) - z_kg**2)
        return _GridFit(log_likelihood_kg, z_kg, precision_kg)

    def test(self, effects_dg: np.ndarray, fit: _GridFit, log_prior_k: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each feature's sign, p-value, worst p-value without one study, and scores."""
        posterior_kg = _posterior(fit.log_likelihood_kg, log_prior_k)
        sign_g = np.sign(np.einsum("kg,kg->g", posterior_kg, fit.z_kg))
        p_value_g = _mean_tail(posterior_kg, fit.z_kg)
        worst_p_g = np.maximum(p_value_g, self._worst_p(effects_dg, posterior_kg, sign_g, log_prior_k))
        return sign_g, p_value_g, worst_p_g, self._scores(effects_dg, fit, log_prior_k)

    def _mean_variances(self, posterior_kg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        between_studies_k = np.repeat(self.study_variances, len(self.tissue_variances))
        between_tissues_k = np.tile(self.tissue_variances, len(self.study_variances))
        return between_studies_k @ posterior_kg, between_tissues_k @ posterior_kg

    def _worst_p(
        self, effects_dg: np.ndarray, posterior_kg: np.ndarray, sign_g: np.ndarray, log_prior_k: np.ndarray
    ) -> np.ndarray:
        """Rank the studies by what their loss costs at fixed variances, then test again without the costliest."""
        studies = len(effects_dg)
        z_dg = _z_without_each(effects_dg, self.variance_d, self.bounds, *self._mean_variances(posterior_kg))
        support_dg = np.fmin(sign_g * z_dg, np.inf)
        has_one_study_g = np.isinf(support_dg.min(axis=0))
        worst_p_g = np.where(has_one_study_g, 1.0, 0.0)
        for _ in range(1 if studies > MANY_STUDIES else MAX_LEFT_OUT):
            chosen = np.flatnonzero(worst_p_g < HOPELESS_P)
            left_out = support_dg.take(chosen, axis=1).argmin(axis=0)
            is_new = np.isfinite(support_dg[left_out, chosen])
            chosen = chosen[is_new]
            left_out = left_out[is_new]
            support_dg[left_out, chosen] = np.inf

            reduced_dg = effects_dg.take(chosen, axis=1)
            reduced_dg[left_out, np.arange(len(chosen))] = np.nan
            fit = self.fit(reduced_dg)
            p_value_g = _mean_tail(_posterior(fit.log_likelihood_kg, log_prior_k), fit.z_kg)
            worst_p_g[chosen] = np.maximum(worst_p_g[chosen], p_value_g)
        return worst_p_g

    def _scores(self, effects_dg: np.ndarray, fit: _GridFit, log_prior_k: np.ndarray) -> np.ndarray:
        """The variances are those under a mean of zero, which flipping a tissue's signs cannot change."""
        null_likelihood_kg = fit.log_likelihood_kg + 0.5 * (np.log(fit.precision_kg) - fit.z_kg**2)
        between_studies_g, between_tissues_g = self._mean_variances(_posterior(null_likelihood_kg, log_prior_k))
        bounds = self.bounds if len(self.bounds) > 2 else np.arange(len(effects_dg) + 1)
        weight_tg, sum_tg = _tissue_sums(effects_dg, self.variance_d, bounds, between_studies_g)
        shrink_tg = 1 / (1 + between_tissues_g * weight_tg)
        scores_tg = shrink_tg * sum_tg / np.sqrt(np.einsum("tg,tg->g", shrink_tg, weight_tg))
        return np.asarray(scores_tg.T, np.float32)


def _grid(sampling_variance: float, largest: float, octaves: float) -> np.ndarray:
    """Variances from zero up, whose sums with the sampling variance are so many octaves apart."""
    steps = math.ceil(math.log2(1 + largest / sampling_variance) / octaves)
    return sampling_variance * (2 ** (octaves * np.arange(steps + 1)) - 1)


def _relative(log_values_kg: np.ndarray) -> np.ndarray:
    """Each feature's values over its largest. The floor keeps out denormal numbers, which are slow."""
    return np.asarray(np.exp(np.maximum(log_values_kg - log_values_kg.max(axis=0), -200)))


def _posterior(log_likelihood_kg: np.ndarray, log_prior_k: np.ndarray) -> np.ndarray:
    posterior_kg = _relative(log_likelihood_kg + log_prior_k[:, None])
    return np.asarray(posterior_kg / posterior_kg.sum(axis=0))


@kernel
def _split_gaps(effects_dg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The effects with zero in their gaps, and 1 where there is no gap."""
    values_dg = np.empty(effects_dg.shape)
    measured_dg = np.empty(effects_dg.shape)
    for d in range(len(effects_dg)):
        for g in range(effects_dg.shape[1]):
            is_gap = np.isnan(effects_dg[d, g])
            values_dg[d, g] = 0.0 if is_gap else effects_dg[d, g]
            measured_dg[d, g] = 0.0 if is_gap else 1.0
    return values_dg, measured_dg


@kernel(fastmath={"contract"})
def _over_tissues(
    weight_tjg: np.ndarray, sum_tjg: np.ndarray, deviance_jg: np.ndarray, tissue_variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Integrate out the tissues' deviations, at each variance between studies (``j``) and between tissues.

    Returns the deviance about a mean of zero, a factor whose logarithm it still lacks, the score and the precision.
    """
    tissues, study_points, features = weight_tjg.shape
    shape = (study_points * len(tissue_variances), features)
    deviance_kg = np.empty(shape)
    determinant_kg = np.ones(shape)
    score_kg = np.zeros(shape)
    precision_kg = np.zeros(shape)
    for k in range(shape[0]):
        j, i = divmod(k, len(tissue_variances))
        variance = tissue_variances[i]
        deviance = deviance_kg[k]
        determinant = determinant_kg[k]
        score = score_kg[k]
        precision = precision_kg[k]
        deviance[:] = deviance_jg[j]
        for t in range(tissues):
            weight = weight_tjg[t, j]
            total = sum_tjg[t, j]
            for g in range(features):
                inflation = 1 + variance * weight[g]
                shrink = 1 / inflation
                determinant[g] *= inflation
                deviance[g] -= variance * shrink * total[g] * total[g]
                score[g] += shrink * total[g]
                precision[g] += shrink * weight[g]
            if t % 24 == 23:  # before the product can overflow
                deviance += np.log(determinant)
                determinant[:] = 1
    return deviance_kg, determinant_kg, score_kg, precision_kg


@kernel
def _mean_tail(posterior_kg: np.ndarray, z_kg: np.ndarray) -> np.ndarray:
    """Two-sided normal p-values, averaged over the posterior. Points too unlikely to change the sum are skipped."""
    p_value_g = np.full(z_kg.shape[1], _SMALLEST_P)
    for is_likely in (True, False):
        for k in range(len(z_kg)):
            for g in range(len(p_value_g)):
                weight = posterior_kg[k, g]
                if (weight > 0.02) == is_likely and weight > 1e-5 * p_value_g[g]:
                    p_value_g[g] += weight * math.erfc(abs(z_kg[k, g]) / math.sqrt(2))
    return np.minimum(p_value_g, 1)


@kernel
def _tissue_sums(
    effects_dg: np.ndarray, variance_d: np.ndarray, bounds: np.ndarray, between_studies_g: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each tissue's total weight and weighted sum, with each feature's own variance between studies."""
    features = effects_dg.shape[1]
    weight_tg = np.zeros((len(bounds) - 1, features))
    sum_tg = np.zeros((len(bounds) - 1, features))
    for t in range(len(bounds) - 1):
        for d in range(bounds[t], bounds[t + 1]):
            for g in range(features):
                effect = effects_dg[d, g]
                weight = 1 / (variance_d[d] + between_studies_g[g])
                weight_tg[t, g] += 0.0 if np.isnan(effect) else weight
                sum_tg[t, g] += 0.0 if np.isnan(effect) else weight * effect
    return weight_tg, sum_tg


@kernel
def _z_without_each(
    effects_dg: np.ndarray,
    variance_d: np.ndarray,
    bounds: np.ndarray,
    between_studies_g: np.ndarray,
    between_tissues_g: np.ndarray,
) -> np.ndarray:
    """The mean's z with each study left out, at fixed variances. NaN for a gap, or for a feature's only study."""
    weight_tg, sum_tg = _tissue_sums(effects_dg, variance_d, bounds, between_studies_g)
    shrink_tg = 1 / (1 + between_tissues_g * weight_tg)
    score_g = (shrink_tg * sum_tg).sum(axis=0)
    precision_g = (shrink_tg * weight_tg).sum(axis=0)
    z_dg = np.empty(effects_dg.shape)
    for t in range(len(bounds) - 1):
        other_score_g = score_g - shrink_tg[t] * sum_tg[t]
        other_precision_g = precision_g - shrink_tg[t] * weight_tg[t]
        for d in range(bounds[t], bounds[t + 1]):
            for g in range(len(score_g)):
                weight = 1 / (variance_d[d] + between_studies_g[g])
                weight_left = weight_tg[t, g] - weight
                shrink = 1 / (1 + between_tissues_g[g] * weight_left)
                score = other_score_g[g] + shrink * (sum_tg[t, g] - weight * effects_dg[d, g])
                precision = other_precision_g[g] + shrink * weight_left
                z_dg[d, g] = score / np.sqrt(precision) if precision > 1e-9 * precision_g[g] else np.nan
    return z_dg


@kernel(fastmath={"reassoc"})
def _agreement(effects_dg: np.ndarray, weight_d: np.ndarray) -> np.ndarray:
    """Each study's Pearson correlation with the weighted mean of the others, over the features that they share."""
    studies, features = effects_dg.shape
    weight_tg, sum_tg = _tissue_sums(effects_dg, 1 / weight_d, np.array([0, studies]), np.zeros(features))
    agreement_d = np.empty(studies)
    for d in range(studies):
        count = sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
        for g in range(features):
            weight_left = weight_tg[0, g] - weight_d[d]
            is_shared = (weight_left > 1e-9) & ~np.isnan(effects_dg[d, g])
            x = effects_dg[d, g] if is_shared else 0.0
            y = (sum_tg[0, g] - weight_d[d] * x) / weight_left if is_shared else 0.0
            count += is_shared
            sum_x += x
            sum_y += y
            sum_xx += x * x
            sum_yy += y * y
            sum_xy += x * y
        spread = np.sqrt((count * sum_xx - sum_x**2) * (count * sum_yy - sum_y**2))
        agreement_d[d] = (count * sum_xy - sum_x * sum_y) / spread if count > 2 else np.nan
    return agreement_d
