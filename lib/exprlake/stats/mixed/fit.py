"""REML fits of a block of features, and the t test of the last fixed column."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from exprlake.stats.mixed.model import MixedModel, Sums
from exprlake.stats.mixed.passes import Coefficient, last_coefficient, surface
from exprlake.stats.mixed.reml import criterion, exact_hessian, global_optimum, optimise, scaled_eigen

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

    def for_all(values: np.ndarray) -> np.ndarray:
        padded = np.full((len(status), *values.shape[1:]), np.nan)
        padded[features] = values
        return padded

    return MixedFit(
        status=status,
        estimate=for_all(fitted.estimate),
        std_error=for_all(np.sqrt(fitted.variance * residual_variance)),
        df=for_all(_satterthwaite(model, sums, features, ratios, fitted) if satterthwaite else freedom),
        reml=for_all(criterion(fitted.log_det, fitted.residual, freedom)) - sums.log_weights,
        ratios=for_all(ratios),
        residual_variance=for_all(residual_variance),
    )


def _satterthwaite(
    model: MixedModel, sums: Sums, features: np.ndarray, ratios: np.ndarray, fitted: Coefficient
) -> np.ndarray:
    """Two over the variance of the estimate's log variance, by the delta method. Zero ratios count as known."""
    at = surface(model.plan, sums, features, ratios, True)
    is_free = ratios > 0
    hessian = exact_hessian(model.plan, sums, features, ratios, at) * (is_free[:, :, None] & is_free[:, None, :])
    slope = is_free * (fitted.variance_slope / fitted.variance[:, None] - at.norm / at.residual[:, None])
    eigenvalues, eigenvectors, scale = scaled_eigen(hessian)
    rotated_slope = np.einsum("gk,gkj->gj", slope / scale, eigenvectors)
    from_ratios = np.sum(rotated_slope**2 / np.where(eigenvalues > 1e-4, eigenvalues, np.inf), axis=1)
    return 1 / (1 / sums.freedom[sums.pattern[features]] + from_ratios)
