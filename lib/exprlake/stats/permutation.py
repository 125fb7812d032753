"""Relabellings and shuffles within strata, and the p-values that they give."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np


def relabellings(
    labels_s: np.ndarray, count: int, generator: np.random.Generator, strata_s: np.ndarray | None = None
) -> np.ndarray:
    """Boolean rows: the true labels, then ``count`` shuffles within strata, or all others if there are no more.

    >>> relabellings([True, False, False], 100, np.random.default_rng(0)).astype(int).tolist()
    [[1, 0, 0], [0, 1, 0], [0, 0, 1]]
    """
    labels_s = np.asarray(labels_s, bool)
    strata_s = np.zeros(len(labels_s)) if strata_s is None else np.asarray(strata_s)
    strata = [np.flatnonzero(strata_s == stratum) for stratum in np.unique(strata_s)]
    possible = math.prod(math.comb(len(rows), int(labels_s[rows].sum())) for rows in strata)
    if possible <= count + 1:
        choices = itertools.product(*(itertools.combinations(rows, labels_s[rows].sum()) for rows in strata))
        every = (np.isin(np.arange(len(labels_s)), list(itertools.chain(*choice))) for choice in choices)
        return np.array([labels_s, *(row for row in every if (row != labels_s).any())])
    labels_ps = np.tile(labels_s, (count + 1, 1))
    for rows in strata:
        labels_ps[1:, rows] = generator.permuted(labels_ps[1:, rows], axis=1)
    return labels_ps


def permutation_p(statistics_p: np.ndarray) -> float:
    """The share of statistics that reach the first, which is the true labels' own. Rounding breaks no tie."""
    return float(np.mean(statistics_p >= statistics_p[0] - 1e-9 * abs(statistics_p[0])))


def add_one_p(reached: Any, draws: Any) -> Any:
    """The p-value when so many random draws reach the observed statistic, which counts as one more of each."""
    return (1 + reached) / (1 + draws)


def empirical_p(z: np.ndarray, null_z: np.ndarray) -> np.ndarray:
    """Two-sided add-one p-values of ``z`` against replicates, the first axis of ``null_z``. NaN does not count."""
    reached = np.count_nonzero(np.abs(null_z) >= np.abs(z) * (1 - 1e-9), axis=0)
    fitted = np.count_nonzero(~np.isnan(null_z), axis=0)
    return np.where(np.isnan(z) | (fitted == 0), np.nan, add_one_p(reached, fitted))


def spans(cohorts: Sequence[int]) -> list[slice]:
    """Slices for consecutive runs of these sizes.

    >>> spans([2, 3])
    [slice(0, 2, None), slice(2, 5, None)]
    """
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(cohorts, initial=0))]


def shuffled(values: np.ndarray, cohorts: Sequence[int], generator: np.random.Generator) -> np.ndarray:
    """Shuffle the last axis of each row on its own, within consecutive cohorts of these sizes."""
    return np.concatenate([generator.permuted(values[..., span], axis=-1) for span in spans(cohorts)], axis=-1)
