"""Finding samples that are the same specimen, by their correlation once genes are centred within study."""

from typing import NamedTuple

import numpy as np

from exprlake.stats.jit import kernel, leaf

VALUES_AT_ONCE = 2**18
LEAST_SHARED_GENES = 100
LEAST_RIVAL = 0.4
"""Rivals that correlate by chance alone are no measure of how unusual a match is."""


class Twins(NamedTuple):
    row: np.ndarray
    column: np.ndarray
    correlation: np.ndarray
    runner_up: np.ndarray
    """The best correlation that either has with another sample of the other's group."""


class Gapped(NamedTuple):
    """Samples that have few patterns of gaps, as those of one platform have one. Suffix ``p`` names patterns."""

    values_sg: np.ndarray
    """With 0 in the gaps."""
    has_pg: np.ndarray
    pattern_s: np.ndarray


def shared_correlations(a: Gapped, b: Gapped) -> np.ndarray:
    """Pearson correlations of samples over the genes that both have. NaN where those are too few."""
    r = a.values_sg @ b.values_sg.T
    _standardise(r, a.pattern_s, b.pattern_s, *_moments(a, b), *(each.T.copy() for each in _moments(b, a)))
    return r


def _moments(own: Gapped, other: Gapped) -> tuple[np.ndarray, np.ndarray]:
    """Samples by the other's patterns: the sum over the root of the count, and 1 over the length once centred."""
    has_gp = other.has_pg.T.astype(own.values_sg.dtype)
    counts = (own.has_pg @ has_gp)[own.pattern_s]
    runs = np.array_split(own.values_sg, 1 + own.values_sg.size // VALUES_AT_ONCE)
    sums, squares = np.concatenate([(run @ has_gp, np.square(run) @ has_gp) for run in runs], axis=1)
    sums /= np.sqrt(np.maximum(counts, 1))
    squares -= sums**2
    return sums, np.where((counts >= LEAST_SHARED_GENES) & (squares > 1e-6), squares, np.nan) ** -0.5


@leaf
def _standardise(
    products: np.ndarray,
    row_patterns: np.ndarray,
    column_patterns: np.ndarray,
    row_sums: np.ndarray,
    row_scales: np.ndarray,
    column_sums: np.ndarray,
    column_scales: np.ndarray,
) -> None:
    for i in range(len(products)):
        row, sums, scales = products[i], column_sums[row_patterns[i]], column_scales[row_patterns[i]]
        for j in range(len(row)):
            pattern = np.uint64(column_patterns[j])
            row[j] = (row[j] - row_sums[i, pattern] * sums[j]) * row_scales[i, pattern] * scales[j]


def find_twins(r: np.ndarray, row_starts: np.ndarray, column_starts: np.ndarray, limit: float, lead: float) -> Twins:
    """Pairs above ``limit``, and pairs that lead all rivals within their two groups by ``lead`` in Fisher's z.

    Groups are runs of rows and of columns, given by their first places. One specimen on two platforms
    correlates far below any fixed limit, but still stands out.
    """
    row, column = np.divmod(np.flatnonzero(r >= min(limit, np.tanh(_fisher(LEAST_RIVAL) + lead))), r.shape[1])
    own = np.minimum(r[row, column], 1)
    allowed = np.where(own >= limit, np.inf, np.tanh(_fisher(own) - lead))
    in_row = _best_other(r, row, column, column_starts, allowed)
    rival = np.maximum(in_row, _best_other(r.T, column, row, row_starts, allowed))
    found = rival <= allowed
    return Twins(row[found], column[found], own[found], np.where(rival > -1, np.minimum(rival, 1), np.nan)[found])


@kernel
def _best_other(
    r: np.ndarray, row: np.ndarray, column: np.ndarray, starts: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """For each cell, the largest other of its row within its group of columns, or the first above ``allowed``."""
    best = np.full(len(row), -1.0)
    for i in range(len(row)):
        group = np.searchsorted(starts, column[i], side="right")
        for j in range(starts[group - 1], starts[group] if group < len(starts) else r.shape[1]):
            if j != column[i] and r[row[i], j] > best[i]:
                best[i] = r[row[i], j]
                if best[i] > allowed[i]:
                    break
    return best


def _fisher(r: np.ndarray | float) -> np.ndarray:
    return np.arctanh(np.clip(r, -0.9999, 0.9999))
