"""Whether a set's genes rank higher or lower than the other genes: a competitive test after camera (Wu and Smyth 2012).

Axes: ``g`` gene, ``k`` set, ``s`` sample.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

MIN_STRATUM = 100
"""Genes are compared within strata of at least this many that are about equally widely measured."""


class SetTest(NamedTuple):
    """One value for each set."""

    difference: np.ndarray
    """The members' mean statistic less that of the other genes."""
    statistic: np.ndarray
    p_value: np.ndarray


def ranked_set_test(
    statistic_g: np.ndarray,
    members_kg: sparse.csr_array,
    correlation_k: np.ndarray,
    correlation_df: float = np.inf,
    noise_variance: float = 1.0,
) -> SetTest:
    """A two-sided t test of each set's mean statistic against the other genes', allowing for correlated members.

    Parameters
    ----------
    statistic_g
        A signed z for each gene.
    members_kg
        Sets by genes, 1 for a member. Each set needs a member, and a gene that is not one.
    correlation_k
        The mean correlation between the errors of two members.
    correlation_df
        The residual degrees of freedom from which the correlations were estimated.
    noise_variance
        How much of a statistic's variance is error, which is the part that is correlated. That of a z is 1.
        camera takes all of the variance for error, as ``np.inf`` does here, and so loses power as more genes change.
    """
    genes = len(statistic_g)
    size_k = members_kg.sum(axis=1)
    centred_g = statistic_g - statistic_g.mean()
    difference_k = (members_kg @ centred_g) / size_k * genes / (genes - size_k)
    between_k = difference_k**2 * size_k * (genes - size_k) / genes
    variance_k = np.maximum(centred_g @ centred_g - between_k, 1e-12) / (genes - 2)

    independent_k = variance_k * (1 / size_k + 1 / (genes - size_k))
    shared_k = np.minimum(variance_k, noise_variance) * np.maximum(correlation_k, 0) * (size_k - 1) / size_k
    t_k = difference_k / np.sqrt(independent_k + shared_k)
    shared_share_k = shared_k / (independent_k + shared_k)
    df_k = 1 / np.maximum(shared_share_k**2 / correlation_df, 1 / (genes - 2))
    return SetTest(difference_k, t_k, 2 * special.stdtr(df_k, -np.abs(t_k)))


def within_strata(statistic_g: np.ndarray, coverage_g: np.ndarray) -> np.ndarray:
    """Give genes of every coverage, such as a number of studies, the same mean and spread of statistics.

    Widely measured genes have larger statistics, and are also those that gene sets tend to hold.

    Parameters
    ----------
    statistic_g, coverage_g : (genes,)
        Adjacent values of coverage are joined into strata of ``MIN_STRATUM`` genes or more.

    Returns
    -------
    (genes,)
        The statistics, centred within each stratum and scaled to the pooled spread within strata.
    """
    _, level_g, counts = np.unique(coverage_g, return_inverse=True, return_counts=True)
    stratum_of_level = np.empty(len(counts), int)
    stratum = 0
    filled = 0
    remaining = len(statistic_g)
    for level, count in enumerate(counts):
        if filled >= MIN_STRATUM and remaining >= MIN_STRATUM:
            stratum += 1
            filled = 0
        stratum_of_level[level] = stratum
        filled += count
        remaining -= count

    stratum_g = stratum_of_level[level_g]
    sizes = np.bincount(stratum_g)
    centred_g = statistic_g - (np.bincount(stratum_g, statistic_g) / sizes)[stratum_g]
    deviations = np.sqrt(np.bincount(stratum_g, centred_g**2) / sizes)
    return np.asarray(centred_g / np.maximum(deviations, 1e-12)[stratum_g] * centred_g.std())


def mean_correlations(residuals_sg: np.ndarray, members_kg: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each set's mean correlation between two members' residuals, and the number of members that it rests on.

    What all genes share in a sample moves members and other genes alike, so it is taken out first. A gene
    whose residuals are all zero or NaN is not counted. A set with under two members gets 0.
    """
    residuals_gs = np.nan_to_num(residuals_sg.T)
    length_g = np.linalg.norm(residuals_gs, axis=1)
    varies_g = length_g > 1e-6
    unit_gs = residuals_gs / np.where(varies_g, length_g, np.inf)[:, None]
    unit_gs[varies_g] -= unit_gs.sum(axis=0) / max(varies_g.sum(), 1)

    size_k = members_kg @ varies_g.astype(np.float64)
    squares_k = members_kg @ np.einsum("gs,gs->g", unit_gs, unit_gs)
    products_k = np.square(members_kg @ unit_gs).sum(axis=1) - squares_k
    return products_k / np.maximum((size_k - 1) * squares_k, 1e-9) * (size_k > 1), size_k
