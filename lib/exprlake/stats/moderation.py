"""Variances shrunk towards those of the other features (Smyth 2004), as limma's ``squeezeVar`` does."""

import numpy as np
from scipy import special

MAX_PRIOR_DF = 1e6


def moderate(variances: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, float]:
    """Empirical Bayes variances, under a scaled inverse chi-squared prior that is fitted by moments.

    Parameters
    ----------
    variances, df
        Each feature's sample variance, or NaN, and its degrees of freedom.

    Returns
    -------
    The posterior variances, in which NaN stays NaN, and the degrees of freedom that the prior adds.
    """
    known = np.isfinite(variances) & (variances > 0)
    if known.sum() < 3:
        return variances, 0.0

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
        prior_df = MAX_PRIOR_DF
        prior = variances[known].mean()
    else:
        prior_df = 2 * _inverse_trigamma(excess)
        prior = np.exp(logs.mean() + special.digamma(prior_df / 2) - np.log(prior_df / 2))
    return (prior_df * prior + df * variances) / (prior_df + df), prior_df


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
