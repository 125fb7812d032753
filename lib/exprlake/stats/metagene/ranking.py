"""One score for each gene from many cohorts: by excess correlation, or by the paper's meta-connectivity.

A gene's *excess correlation* in a cohort is its mean Spearman correlation with the seeds, less its mean correlation
with all genes. The second term is what random seeds would give it. Without that, the genes that follow a sample's
quality or its share of tumour cells lead every ranking.

Seed sets are rows of gene numbers, where -1 is a seed that is unmeasured or dropped.
"""

import numpy as np

CHANCE = 0.5
"""The mean of ranks from 0 to 1."""
BETWEEN_COHORTS = 0.01
"""The variance by which true correlations are taken to differ. It keeps a large cohort from outvoting the rest."""
_MIN_VARIANCE = 1e-12
_ENOUGH_CONNECTED = 5
_BORDERLINE_VARIANCE = 1 / 16
"""A seed's few near copies would make a powerless cohort look sure. It gets the variance of a gene that half of the
resamples connect."""


def cohort_weight(patients: int) -> float:
    """The inverse of a correlation's variance in a cohort of this size.

    >>> round(cohort_weight(103))
    50
    """
    return 1 / (1 / (patients - 3) + BETWEEN_COHORTS)


def seed_profiles(unit_gs: np.ndarray, seeds_bk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What turns excess correlation into one matrix product.

    Parameters
    ----------
    unit_gs
        Each gene's centred ranks, of length 1.
    seeds_bk
        Sets of seeds.

    Returns
    -------
    profiles_bs
        A gene's product with a set's profile is its excess correlation. It is 0 for a set with under two seeds.
    corrections_bk
        What to add to that product for each seed itself, which earns its place through the other seeds alone.
    """
    is_seed_bk = (seeds_bk >= 0) & (np.count_nonzero(seeds_bk >= 0, axis=1, keepdims=True) > 1)
    count_b = np.maximum(is_seed_bk.sum(axis=1, keepdims=True), 2)
    typical_s = unit_gs.mean(axis=0, dtype=np.float64)
    profiles_bs = np.zeros((len(seeds_bk), unit_gs.shape[1]))
    for seed_b, is_seed_b in zip(seeds_bk.T, is_seed_bk.T, strict=True):
        profiles_bs += (unit_gs[seed_b] - typical_s) * is_seed_b[:, None]
    profiles_bs /= count_b

    corrections_bk = np.zeros(seeds_bk.shape)
    for k, seed_b in enumerate(seeds_bk.T):
        with_all_b = np.einsum("bs,bs->b", unit_gs[seed_b], profiles_bs)
        with_itself_b = np.einsum("bs,bs->b", unit_gs[seed_b], unit_gs[seed_b] - typical_s)
        corrections_bk[:, k] = (with_all_b - with_itself_b) / (count_b[:, 0] - 1)
    return profiles_bs.astype(np.float32), corrections_bk * is_seed_bk


def excess_correlation(unit_gs: np.ndarray, seeds: np.ndarray, patients: int) -> tuple[np.ndarray, float]:
    """Each gene's excess correlation in one cohort with these seeds, which are rows of ``unit_gs``.

    Returns
    -------
    Those, and their sampling variance for a gene that is unrelated to the seeds. It grows with their coherence.
    """
    profiles_bs, corrections_bk = seed_profiles(unit_gs, seeds[None])
    excess_g = unit_gs @ profiles_bs[0]
    excess_g[seeds] += corrections_bk[0]
    return excess_g, float(profiles_bs[0] @ profiles_bs[0]) / (patients - 1)


def pooled_excess(weighted_sum_g: np.ndarray, weight_g: np.ndarray, total_weight: float) -> np.ndarray:
    """The weighted mean over the cohorts that measure a gene, shrunk by the root of their share of the weight.

    That gives every gene the same sampling error, so one that a single small cohort measures cannot lead by luck.
    """
    return weighted_sum_g / np.sqrt(np.where(weight_g > 0, weight_g, np.nan) * total_weight)


def chance_spread(excess_bg: np.ndarray) -> np.ndarray:
    """How far each gene's excess correlation strays from 0 over sets of seeds, by which it is then divided.

    A gene of a large module, such as proliferation, strays far: any seed that touches the module lifts it. The
    median gene's variance is added, as in SAM, so that no gene leads merely because it never moves. NaN counts as
    a median gene.
    """
    variance_g = np.einsum("bg,bg->g", excess_bg, excess_bg).astype(np.float64) / len(excess_bg)
    typical = np.nanmedian(variance_g)
    return np.sqrt(np.nan_to_num(variance_g, nan=typical) + typical)


def agreeing_seeds(correlation_bkk: np.ndarray) -> np.ndarray:
    """Which seeds of each set stay when those that run against the rest go, the most opposed first. Two always stay.

    >>> agreeing_seeds(np.array([[[1, 0.5, -0.4], [0.5, 1, -0.3], [-0.4, -0.3, 1]]]))
    array([[ True,  True, False]])
    """
    sets, seeds, _ = correlation_bkk.shape
    kept_bk = np.ones((sets, seeds), bool)
    support_bk = correlation_bkk.sum(axis=2) - np.einsum("bkk->bk", correlation_bkk)
    for _ in range(seeds - 2):
        worst_b = np.where(kept_bk, support_bk, np.inf).argmin(axis=1)
        opposed = np.flatnonzero(support_bk[np.arange(sets), worst_b] < 0)
        kept_bk[opposed, worst_b[opposed]] = False
        support_bk[opposed] -= correlation_bkk[opposed, worst_b[opposed]]
    return kept_bk


def inverse_variance_weights(variance_g: np.ndarray, connected_g: np.ndarray, moderated: bool = True) -> np.ndarray:
    """The weights of one cohort's mean ranks, from their variances over the bootstrap.

    ``moderated`` adds the median variance of the connected genes. Without that, a gene that a powerless cohort
    never connects has no variance there, and so all of the weight.
    """
    if moderated:
        has_enough = np.count_nonzero(connected_g) >= _ENOUGH_CONNECTED
        variance_g = variance_g + (np.median(variance_g[connected_g]) if has_enough else _BORDERLINE_VARIANCE)
    return 1 / np.maximum(variance_g, _MIN_VARIANCE)


def common_score(meta_gt: np.ndarray, min_types: int) -> np.ndarray:
    """The product of meta-connectivity over tumour types, for the genes that ``min_types`` of them measure.

    NaN marks a type that does not measure a gene, and counts as chance.
    """
    measured_gt = ~np.isnan(meta_gt)
    product_g = np.where(measured_gt, meta_gt, CHANCE).prod(axis=1)
    return np.where(measured_gt.sum(axis=1) >= min_types, product_g, np.nan)


def passing_score(types: int) -> float:
    """The paper's cut of 0.5 for two tumour types, and the same geometric mean for any other number."""
    return float(CHANCE ** (types / 2))
