"""REML fits of a block of features, and the t test of the last fixed column."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from exprlake.stats.mixed.model import MixedModel, Sums
from exprlake.stats.mixed.passes import Coefficient, last_coefficient, surface
from exprlake.stats.mixed.reml import criterion, exact_hessian, global_optimum, optimise, scaled_eigen
from exprlake.stats.moderation import moderate

SINGULAR_RATIO = 1e-8
"""lme4 calls a fit singular when a standard deviation is under 1e-4 of the residual's."""


@dataclass(frozen=True)
class MixedFit:
    """One row per feature. Where ``status`` is not ``ok`` it gives the reason, and the numbers are NaN."""

    status: np.ndarray
    estimate: np.ndarray
    std_error: np.ndarray
    df: np.ndarray
    reml: np.ndarray
    """The REML criterion, as lme4's ``REMLcrit``."""
    ratios: np.ndarray
    """Features by random terms: each term's variance over the residual variance."""
    residual_variance: np.ndarray
    residual_df: np.ndarray
    """The degrees of freedom of the residual variance, as ``df`` are those of the standard error."""
    residual_share: np.ndarray
    """How much of the squared standard error comes from the residual mean square, from 0 to 1."""

    @classmethod
    def stack(cls, parts: Sequence["MixedFit"]) -> "MixedFit":
        """The features of all parts, one part after another."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def t(self) -> np.ndarray:
        return self.estimate / self.std_error

    @property
    def p_value(self) -> np.ndarray:
        return 2 * special.stdtr(self.df, -np.abs(self.t))

    @property
    def variances(self) -> np.ndarray:
        return self.ratios * self.residual_variance[:, None]

    @property
    def singular(self) -> np.ndarray:
        return np.asarray((self.ratios < SINGULAR_RATIO).any(axis=1))


def fit_mixed(
    model: MixedModel, sums: Sums, *, satterthwaite: bool = True, start: np.ndarray | None = None
) -> MixedFit:
    """Fit every feature by REML, and estimate the last fixed coefficient.

    Parameters
    ----------
    sums
        From ``model.summarise(values_sg)``.
    satterthwaite
        Give Satterthwaite's degrees of freedom, as lmerTest does. Otherwise they are samples less fixed effects.
    start
        Ratios, features by terms, from which to descend to the nearest optimum, as lme4's ``refit`` does.
    """
    faults = {
        "too_few_samples": sums.freedom[sums.pattern] < 2,
        "not_estimable": sums.usable[sums.pattern, -1] == 0,
        "constant": sums.yy == 0,
    }
    status = np.select(list(faults.values()), list(faults), "ok").astype(object)
    features = np.flatnonzero(status == "ok")
    if start is None:
        optimum = global_optimum(model.plan, sums, features, model.terms)
    else:
        optimum = optimise(model.plan, sums, features, start[features])
    fitted = last_coefficient(model.plan, sums, features, optimum.ratios)
    status[features[~optimum.converged]] = "not_converged"
    status[features[~(fitted.residual > 1e-9 * sums.yy[features])]] = "no_residual_variance"

    is_ok = status[features] == "ok"
    features = features[is_ok]
    ratios = optimum.ratios[is_ok]
    fitted = Coefficient(*(part[is_ok] for part in fitted))
    freedom = sums.freedom[sums.pattern[features]]
    residual_variance = fitted.residual / freedom
    if satterthwaite:
        degrees = _satterthwaite(model, sums, features, ratios, fitted)
    else:
        degrees = _Degrees(freedom, freedom, np.ones(len(features)))

    def for_all(values: np.ndarray) -> np.ndarray:
        padded = np.full((len(status), *values.shape[1:]), np.nan)
        padded[features] = values
        return padded

    return MixedFit(
        status=status,
        estimate=for_all(fitted.estimate),
        std_error=for_all(np.sqrt(fitted.variance * residual_variance)),
        df=for_all(degrees.df),
        reml=for_all(criterion(fitted.log_det, fitted.residual, freedom)) - sums.log_weights,
        ratios=for_all(ratios),
        residual_variance=for_all(residual_variance),
        residual_df=for_all(degrees.residual_df),
        residual_share=for_all(degrees.residual_share),
    )


def moderated_fit(fit: MixedFit, expected_variance: np.ndarray) -> MixedFit:
    """The fit with standard errors and degrees of freedom from empirical Bayes residual variances, after dream.

    Only the residual's share of a standard error is moderated. So a contrast within patients gains all of the prior's
    degrees of freedom, as in limma, and one between patients or tissues gains none: the prior says nothing of those.

    Parameters
    ----------
    fit
        Of all features, since they give the prior.
    expected_variance
        Each feature's residual variance by the mean-variance trend, up to a common factor.
    """
    relative = fit.residual_variance / expected_variance
    posterior, prior_df = moderate(relative, fit.residual_df)
    variance_factor = 1 + fit.residual_share * (posterior / relative - 1)
    gain = fit.residual_share**2 * (1 / fit.residual_df - 1 / (fit.residual_df + prior_df))
    return replace(fit, std_error=fit.std_error * np.sqrt(variance_factor), df=1 / (1 / fit.df - gain))


class _Degrees(NamedTuple):
    """These fields of ``MixedFit``."""

    df: np.ndarray
    residual_df: np.ndarray
    residual_share: np.ndarray


def _satterthwaite(
    model: MixedModel, sums: Sums, features: np.ndarray, ratios: np.ndarray, fitted: Coefficient
) -> _Degrees:
    """Two over the variance of each log variance, by the delta method. Zero ratios count as known."""
    at = surface(model.plan, sums, features, ratios, True)
    is_free = ratios > 0
    hessian = exact_hessian(model.plan, sums, features, ratios, at) * (is_free[:, :, None] & is_free[:, None, :])
    residual_slope = -at.norm / at.residual[:, None]
    estimate_slope = fitted.variance_slope / fitted.variance[:, None] + residual_slope
    eigenvalues, eigenvectors, scale = scaled_eigen(hessian)
    curvature = np.where(eigenvalues > 1e-4, eigenvalues, np.inf)
    estimate, residual = (
        np.einsum("gk,gkj->gj", is_free * slope / scale, eigenvectors) for slope in (estimate_slope, residual_slope)
    )

    def half_covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return 1 / sums.freedom[sums.pattern[features]] + np.sum(first * second / curvature, axis=1)

    residual_df = 1 / half_covariance(residual, residual)
    # The share is the regression of the estimate's log variance on the residual's.
    share = np.clip(half_covariance(estimate, residual) * residual_df, 0, 1)
    return _Degrees(1 / half_covariance(estimate, estimate), residual_df, share)
