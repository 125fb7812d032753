"""Where modules are switched on."""

import numpy as np
from scipy import sparse
from scipy.special import stdtr


def mean_correlations(scores_gs: np.ndarray, members_mg: sparse.csr_array, pairs: np.ndarray) -> np.ndarray:
    """For each listed pair of gene sets, the mean correlation of a gene of one with another gene of the other.

    Sums over sets stand in for all their gene pairs. With gaps it is the mean product of standardised values over all
    gene pairs and the samples that they share.

    Parameters
    ----------
    scores_gs : (genes, samples)
        From ``to_scores``.
    members_mg : (sets, genes)
        1 for a member.
    pairs : (2, pairs)
        Rows of ``members_mg``. A set may be paired with itself.

    Returns
    -------
    (pairs,)
        NaN where no two genes share a sample.
    """
    measured_gs = (~np.isnan(scores_gs)).astype(float)
    standard_gs = np.nan_to_num(scores_gs) * np.sqrt(measured_gs.sum(axis=1, keepdims=True))
    first, second = pairs
    in_both = members_mg[first].multiply(members_mg[second])

    def summed_products(values_gs: np.ndarray) -> np.ndarray:
        sums_ms = members_mg @ values_gs
        return np.einsum("ms,ms->m", sums_ms[first], sums_ms[second]) - in_both @ (values_gs**2).sum(axis=1)

    shared = summed_products(measured_gs)
    return summed_products(standard_gs) / np.where(shared > 0, shared, np.nan)


def unbiased(mean_r_md: np.ndarray, samples_d: np.ndarray) -> np.ndarray:
    """Mean correlations of modules by datasets, less the bias towards 0 of a small sample (Olkin and Pratt 1958).

    >>> unbiased(np.array([[0.5, 0.5]]), np.array([10, 1000])).round(3).tolist()
    [[0.527, 0.5]]
    """
    return mean_r_md * (1 + (1 - mean_r_md**2) / (2 * (samples_d - 3)))


def group_test(moments_3md: np.ndarray, inside_d: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Student's two-sided t test of some datasets against the rest, from counts, sums and sums of squares.

    Returns the two means and the p-values, which are NaN without two values on each side.
    """
    counts, sums, squares = np.stack([moments_3md[..., side].sum(axis=2) for side in (inside_d, ~inside_d)], axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = sums / counts
        freedom = counts.sum(axis=0) - 2
        variance = (squares - sums * means).sum(axis=0) / freedom
        t = (means[0] - means[1]) / np.sqrt(variance * (1 / counts).sum(axis=0))
    return means[0], means[1], np.where(counts.min(axis=0) >= 2, 2 * stdtr(freedom, -np.abs(t)), np.nan)
