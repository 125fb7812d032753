"""Normalisation of read counts by the trimmed mean of M-values (TMM; Robinson and Oshlack, 2010)."""

import math
from collections.abc import Callable

import numpy as np

RATIO_TRIM = 0.3
ABUNDANCE_TRIM = 0.05
_NEAR = 1e-9
"""Keys this close to a cut-off, relatively, may tie with it once they are logged."""

_libm_log2 = np.vectorize(math.log2, otypes=[float])
"""The logarithm that R calls. NumPy's own differs in the last bit on some processors, which would break other ties."""


def library_sizes(counts_sg: np.ndarray) -> np.ndarray:
    """Each sample's total in double precision, leaving out missing counts.

    >>> library_sizes(np.array([[1, 2], [4, np.nan]], dtype=np.float32))
    array([3., 4.])
    """
    size_s = counts_sg.sum(axis=1, dtype=np.float64)
    for sample in np.flatnonzero(np.isnan(size_s)):
        size_s[sample] = np.nansum(counts_sg[sample], dtype=np.float64)
    return size_s


def tmm_factors(counts_sg: np.ndarray, size_s: np.ndarray | None = None, weighted: bool = True) -> np.ndarray:
    """The factors by which library sizes are multiplied to correct for composition, as edgeR's ``calcNormFactors``.

    Parameters
    ----------
    counts_sg
        Counts, samples by genes. They may be fractional, and NaN is missing.
    size_s
        Library sizes; by default each sample's total.
    weighted
        Whether genes are weighted by their binomial precision. Abundances such as TPM have none.

    Returns
    -------
    A factor for each sample, with geometric mean 1. An empty library has the factor 1.

    >>> counts_sg = np.tile(np.arange(10.0, 30), (2, 1))
    >>> counts_sg[1, 0] += 390  # one gene takes half of the second library
    >>> factor_s = tmm_factors(counts_sg)
    >>> round(float(factor_s[1] / factor_s[0]), 3)
    0.5
    """
    if size_s is None:
        size_s = library_sizes(counts_sg)
    factor_s = np.ones(len(counts_sg))
    sequenced = np.flatnonzero(size_s > 0)
    if len(sequenced) < 2:
        return factor_s

    reference = _reference_sample(counts_sg, size_s, sequenced)
    genes = np.flatnonzero(counts_sg[reference] > 0)
    reference_g = counts_sg[reference, genes].astype(np.float64) / size_s[reference]
    for sample in sequenced:
        counts_g = counts_sg[sample].take(genes)
        shared = np.flatnonzero(counts_g > 0)
        share_g = counts_g.take(shared).astype(np.float64) / size_s[sample]
        sizes = (size_s[sample], size_s[reference]) if weighted else None
        factor_s[sample] = _factor(share_g, reference_g.take(shared), sizes)
    factor_s[sequenced] /= np.exp(np.log(factor_s[sequenced]).mean())
    return factor_s


def _reference_sample(counts_sg: np.ndarray, size_s: np.ndarray, sequenced: np.ndarray) -> int:
    """The sample whose upper quartile, as a share of its library, is nearest to the mean of all."""
    detected = np.flatnonzero(np.fmax.reduce(counts_sg, axis=0) > 0)
    quartiles = np.array([_upper_quartile(counts_sg[sample].take(detected)) for sample in sequenced])
    quartiles /= size_s[sequenced]
    if np.median(quartiles) < 1e-20:
        spreads = [np.nansum(np.sqrt(counts_sg[sample], dtype=np.float64)) for sample in sequenced]
        return int(sequenced[np.argmax(spreads)])
    return int(sequenced[np.argmin(abs(quartiles - quartiles.mean()))])


def _upper_quartile(counts_g: np.ndarray) -> float:
    ordered = np.sort(counts_g)  # several times faster than np.quantile, and it puts NaN last
    position = 0.75 * (np.searchsorted(ordered, np.inf, side="right") - 1)
    below = float(ordered[math.floor(position)])
    above = float(ordered[math.ceil(position)])
    return below + (above - below) * (position % 1)


def _factor(share_g: np.ndarray, reference_g: np.ndarray, sizes: tuple[float, float] | None) -> float:
    """One sample against the reference, from their shares of the genes that both detect."""
    if not len(share_g):
        return 1.0
    ratio_g = share_g / reference_g
    if max(math.log2(ratio_g.max()), -math.log2(ratio_g.min())) < 1e-6:
        return 1.0

    def log_ratios(genes: np.ndarray) -> np.ndarray:
        return _log2(ratio_g[genes])

    def log_abundances(genes: np.ndarray) -> np.ndarray:
        return _log2(share_g[genes]) + _log2(reference_g[genes])

    central_g = _is_central(ratio_g, RATIO_TRIM, log_ratios)
    central_g &= _is_central(share_g * reference_g, ABUNDANCE_TRIM, log_abundances)
    kept = np.flatnonzero(central_g)
    if not len(kept):
        return 1.0
    weights = None
    if sizes:
        weights = 1 / ((1 / share_g.take(kept) - 1) / sizes[0] + (1 / reference_g.take(kept) - 1) / sizes[1])
    return float(2 ** np.average(np.log2(ratio_g.take(kept)), weights=weights))


def _is_central(key_g: np.ndarray, trim: float, logged: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Which genes remain when the share ``trim`` is cut from each end, with tied genes at their mean rank.

    edgeR ranks logarithms. The positive ``key_g`` has the same order and needs none, so ``logged(genes)`` is only
    called for the few genes around each cut-off, where rounding decides what ties.
    """
    first_rank = math.floor(len(key_g) * trim) + 1
    last_rank = len(key_g) + 1 - first_rank
    ordered = np.sort(key_g)
    low = ordered[first_rank - 1]
    high = ordered[last_rank - 1]
    central_g = (key_g >= low) & (key_g <= high)
    for cutoff in (low, high):
        start, stop = np.searchsorted(ordered, [cutoff * (1 - _NEAR), cutoff * (1 + _NEAR)])
        if stop - start > 1:
            near = np.flatnonzero((key_g >= ordered[start]) & (key_g <= ordered[stop - 1]))
            logs = logged(near)
            sorted_logs = np.sort(logs)
            ranks = start + (np.searchsorted(sorted_logs, logs) + np.searchsorted(sorted_logs, logs, "right") + 1) / 2
            central_g[near] = (ranks >= first_rank) & (ranks <= last_rank)
    return central_g


def _log2(values: np.ndarray) -> np.ndarray:
    distinct = np.unique(values)
    return np.asarray(_libm_log2(distinct)[np.searchsorted(distinct, values)])
