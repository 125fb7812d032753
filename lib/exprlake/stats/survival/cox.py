"""Cox regression by Newton's method, one model or a batch at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtr

from exprlake.stats.jit import leaf
from exprlake.stats.survival.likelihood import FollowUp, Likelihood

TOLERANCE = 1e-9
MAX_STEPS = 20
Z_95 = 1.959964
_ALIASED_BELOW = 2e-12
"""Information per event that a standardised column must add to those before it."""
_ABSURD = 20
"""A log hazard ratio per standard deviation."""


class CoxFit(NamedTuple):
    """One model, or with a leading axis a batch. An estimate whose status is not ``ok`` is NaN."""

    coefficients: np.ndarray
    std_errors: np.ndarray
    status: np.ndarray
    """Per column: ``ok``, ``aliased`` (left out), ``monotone_likelihood`` (it is infinite) or ``not_converged``."""
    loglik: np.ndarray
    reached: np.ndarray
    """The coefficients at which ``loglik`` holds, whatever their status."""

    @property
    def parameters(self) -> np.ndarray:
        return np.count_nonzero(self.status != "aliased", axis=-1)


_STATUSES = np.array(["ok", "not_converged", "monotone_likelihood", "aliased"], dtype=object)


def fit_cox(follow_up: FollowUp, covariates_sp: ArrayLike) -> CoxFit:
    """Fit one Cox model to samples by covariates, of which there may be none.

    Of collinear columns, the later is left out.

    >>> fit = fit_cox(FollowUp.of([1, 2, 3, 4], [1, 1, 1, 0]), [[1.0], [0.0], [1.0], [0.0]])
    >>> fit.coefficients.round(3)
    array([0.941])
    """
    covariates_sp = np.asarray(covariates_sp, dtype=np.float64)
    likelihood = Likelihood(follow_up, covariates_sp, np.zeros((1, len(covariates_sp))))
    coefficients, errors, status, loglik, reached = _maximise(likelihood, np.zeros(likelihood.scales_bp.shape))
    return CoxFit(coefficients[0, :-1], errors[0, :-1], status[0, :-1], loglik[0], reached[0, :-1])


def fit_each(follow_up: FollowUp, covariates_sp: ArrayLike, scores_bs: ArrayLike, base: CoxFit | None = None) -> CoxFit:
    """Fit a Cox model for each row of scores, with the covariates and then that score as its columns.

    Parameters
    ----------
    covariates_sp
        Samples by covariates, which all models share.
    scores_bs
        Models by samples.
    base
        The covariates' own fit, from which all models start. It is worked out if it is not given.

    Returns
    -------
    The fits, with a leading axis of models.
    """
    likelihood = Likelihood(follow_up, covariates_sp, scores_bs)
    start = np.nan_to_num((base or fit_cox(follow_up, covariates_sp)).coefficients)
    return _maximise(likelihood, np.append(start, 0) * likelihood.scales_bp)


def hazard_ratios(coefficients: ArrayLike, std_errors: ArrayLike) -> dict[str, np.ndarray]:
    """The columns ``hazard_ratio``, its 95% limits ``lower`` and ``upper``, and Wald's ``p_value``."""
    beta = np.asarray(coefficients, dtype=np.float64)
    error = np.asarray(std_errors, dtype=np.float64)
    with np.errstate(over="ignore"):
        return {
            "hazard_ratio": np.exp(beta),
            "lower": np.exp(beta - Z_95 * error),
            "upper": np.exp(beta + Z_95 * error),
            "p_value": 2 * ndtr(-np.abs(beta / error)),
        }


def likelihood_ratio_p(larger: CoxFit, smaller: CoxFit) -> np.ndarray:
    """The p-value of a model against one nested in it; NaN where it adds only aliased columns."""
    freedom = larger.parameters - smaller.parameters
    gain = np.maximum(larger.loglik - smaller.loglik, 0)
    return np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), 2 * gain), np.nan)


def inverted(information_bpp: np.ndarray, events: int) -> np.ndarray:
    """Inverses, with zeros in the row and column of whatever adds no information to the columns before it."""
    inverses = np.array(information_bpp, order="C")
    _sweep(inverses, _ALIASED_BELOW * events)
    return inverses


def _maximise(likelihood: Likelihood, beta_bp: np.ndarray) -> CoxFit:
    """Newton's method with step halving, from ``beta_bp``, which is overwritten. Settled models leave the batch."""
    active = np.arange(len(beta_bp))
    loglik_b, step_bp, variance_bp, promised_b = _newton_step(likelihood, beta_bp, active)
    aliased_bp = variance_bp == 0
    halved_b = np.zeros(len(beta_bp), dtype=bool)
    for _ in range(MAX_STEPS):
        if not len(active):
            break
        tried = beta_bp[active] + step_bp[active]
        loglik, step, variance, promised = _newton_step(likelihood, tried, active)
        gain = loglik - loglik_b[active]
        usable = np.isfinite(loglik + promised)
        settled = usable & (np.abs(gain) <= TOLERANCE * np.maximum(np.abs(loglik), 1)) & ~halved_b[active]
        taken = settled | (usable & (gain >= 0))
        moved = active[taken]
        beta_bp[moved] = tried[taken]
        loglik_b[moved] = loglik[taken]
        promised_b[moved] = promised[taken]
        step_bp[moved] = step[taken]
        variance_bp[moved] = variance[taken]
        step_bp[active[~taken]] /= 2
        halved_b[active] = ~taken
        active = active[~settled]

    # On its way to infinity a coefficient takes long steps that gain next to nothing, or runs until hazards overflow.
    unsettled_b = np.isin(np.arange(len(beta_bp)), active)
    running_bp = (np.abs(step_bp) > 1e-3 * np.maximum(np.abs(beta_bp), 1)) | (variance_bp == 0)
    running_bp &= (promised_b < 0.05)[:, None]
    running_bp |= unsettled_b[:, None] & (np.abs(beta_bp) > _ABSURD)
    stuck_b = unsettled_b & ~(running_bp & ~aliased_bp).any(axis=1)
    status_bp = np.select([aliased_bp, running_bp, stuck_b[:, None]], [3, 2, 1], 0)
    scales_bp = np.where(status_bp == 0, likelihood.scales_bp, np.nan)
    errors_bp = np.sqrt(variance_bp) / scales_bp
    return CoxFit(beta_bp / scales_bp, errors_bp, _STATUSES[status_bp], loglik_b, beta_bp / likelihood.scales_bp)


def _newton_step(likelihood: Likelihood, beta_bp: np.ndarray, models: np.ndarray) -> tuple[np.ndarray, ...]:
    """The log-likelihood, the next step, the variances, and the gain that the step promises."""
    loglik_b, gradient_bp, information_bpp = likelihood.at(beta_bp, models)
    covariance_bpp = inverted(information_bpp, likelihood.follow_up.events)
    step_bp = np.einsum("bij,bj->bi", covariance_bpp, gradient_bp)
    promised_b = np.einsum("bi,bi->b", step_bp, gradient_bp) / 2
    return loglik_b, step_bp, np.einsum("bii->bi", covariance_bpp).copy(), promised_b


@leaf
def _sweep(matrices: np.ndarray, min_pivot: float) -> None:
    """Invert each matrix in place by the sweep operator. A pivot up to ``min_pivot`` zeroes its row and column."""
    count, size, _ = matrices.shape
    for b in range(count):
        for k in range(size):
            inverse = 1 / matrices[b, k, k] if matrices[b, k, k] > min_pivot else 0.0
            matrices[b, k, k] = 1.0
            for j in range(size):
                matrices[b, k, j] *= inverse
            for i in range(size):
                if i != k:
                    factor = matrices[b, i, k]
                    matrices[b, i, k] = 0.0
                    for j in range(size):
                        matrices[b, i, j] -= factor * matrices[b, k, j]
