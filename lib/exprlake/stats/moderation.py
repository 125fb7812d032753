"""Variances shrunk towards those of the other features (Smyth 2004), as limma's ``squeezeVar`` does."""

from typing import NamedTuple

import numpy as np
from scipy import special

MAX_PRIOR_DF = 1e6


class VariancePrior(NamedTuple):
    """A scaled inverse chi-squared distribution of the features' true variances."""

    variance: float
    df: float

    def posterior(self, variances: np.ndarray, df: np.ndarray) -> np.ndarray:
        """Sample variances with these degrees of freedom, shrunk towards the prior's. NaN stays NaN."""
        with np.errstate(invalid="ignore"):
            return (self.df * self.variance + df * variances) / (self.df + df)


def moderate(variances: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, float]:
    """Empirical Bayes variances, under the prior that they themselves suggest.

    Parameters
    ----------
    variances, df
        Each feature's sample variance, or NaN, and its degrees of freedom.

    Returns
    -------
    The posterior variances, in which NaN stays NaN, and the degrees of freedom that the prior adds.
    """
    prior = variance_prior(variances, df)
    return prior.posterior(variances, df), prior.df


def variance_prior(variances: np.ndarray, df: np.ndarray) -> VariancePrior:
    """Fit the prior by the moments of the log variances, as limma's ``fitFDist`` does. Zeros and NaN do not count."""
    known = np.isfinite(variances) & (variances > 0)
    if known.sum() < 3:
        return VariancePrior(0.0, 0.0)

    # Most features share their degrees of freedom, and the special functions are slow.
    known_df = df[known]
    if known_df.min() == known_df.max():
        half = known_df[:1] / 2
        which = np.zeros(1, int)
    else:
        half, which = np.unique(known_df / 2, return_inverse=True)
    logs = np.log(variances[known]) - (special.digamma(half) - np.log(half))[which]
    excess = logs.var(ddof=1) - special.zeta(2, half)[which].mean()

    if excess <= 2 / MAX_PRIOR_DF:
        return VariancePrior(variances[known].mean(), MAX_PRIOR_DF)
    prior_df = 2 * _inverse_trigamma(excess)
    return VariancePrior(np.exp(logs.mean() + special.digamma(prior_df / 2) - np.log(prior_df / 2)), prior_df)


def _inverse_trigamma(target: float) -> float:
    """Newton's method on the reciprocal of the trigamma function, which is nearly linear."""
    x = 0.5 + 1 / target
    for _ in range(50):
        trigamma = special.zeta(2, x)
        step = trigamma * (1 - trigamma / target) / (-2 * special.zeta(3, x))
        x += step
        if abs(step) < 1e-10 * x:
            break
    return float(x)
