"""Wilcoxon's rank-sum test between two sides of datasets, within strata, with gaps."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import ndtr

from exprlake.stats.jit import leaf
from exprlake.stats.ranks import average_ranks

EXACT_UP_TO = 160_000
"""The largest range of U with an exact null: 400 datasets a side. Past it the recurrence loses digits."""
Sizes = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class RankSum:
    """With several strata, U is the sum of theirs. Strata with one side only carry no information."""

    case_d: np.ndarray
    stratum_d: np.ndarray

    @property
    def strata(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.stratum_d == stratum) for stratum in np.unique(self.stratum_d)]

    @property
    def smallest_p(self) -> float:
        orders = math.prod(math.comb(len(members), int(self.case_d[members].sum())) for members in self.strata)
        return min(1.0, 2 / orders)

    def ranks(self, values_ed: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Ranks within strata; and by stratum, how many cases and how many controls each row has."""
        ranks_ed = np.empty(values_ed.shape)
        cases = []
        controls = []
        for members in self.strata:
            ranks_ed[:, members] = ranks = average_ranks(values_ed[:, members])
            cases.append(np.count_nonzero(~np.isnan(ranks[:, self.case_d[members]]), axis=1))
            controls.append(np.count_nonzero(~np.isnan(ranks), axis=1) - cases[-1])
        return ranks_ed, np.column_stack(cases), np.column_stack(controls)

    def __call__(self, values_ed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's two-sided p-value, and how far its cases' rank sum lies above what chance would give."""
        ranks_ed, cases_et, controls_et = self.ranks(values_ed)
        shift_e = np.nansum(ranks_ed[:, self.case_d], axis=1) - expected_rank_sum(cases_et, controls_et)
        return two_sided_p(shift_e, np.arange(len(shift_e)), cases_et, controls_et), shift_e


def expected_rank_sum(cases_et: np.ndarray, controls_et: np.ndarray) -> np.ndarray:
    """The cases' mean rank sum under the null, from the group sizes of each row in each stratum."""
    return (cases_et * (cases_et + controls_et + 1)).sum(axis=1) / 2


def two_sided_p(shifts: np.ndarray, rows: np.ndarray, cases_et: np.ndarray, controls_et: np.ndarray) -> np.ndarray:
    """P-values of ``shifts``, each under the group sizes of its row. A tie's half step counts against it."""
    smaller_et = np.minimum(cases_et, controls_et)
    larger_et = np.maximum(cases_et, controls_et)
    # Neither the order of strata nor that of sides changes the null.
    sizes_et = np.sort(np.where(smaller_et > 0, smaller_et << 32 | larger_et, 0), axis=1)
    pattern_e = pd.DataFrame(sizes_et).groupby(list(range(sizes_et.shape[1])), sort=False).ngroup().to_numpy()
    p = np.empty(len(shifts))
    for places in pd.Series(shifts).groupby(pattern_e[rows]).indices.values():
        sizes = tuple(divmod(both, 2**32) for both in sizes_et[rows[places[0]]].tolist() if both)
        top = sum(m * n for m, n in sizes)
        u = np.minimum(np.ceil(top / 2 - np.abs(shifts[places])).astype(int), top // 2)
        p[places] = 2 * (_exact_tail(sizes)[u] if top <= EXACT_UP_TO else _normal_tail(sizes, u - top / 2))
    return np.minimum(p, 1)


def _normal_tail(sizes: Sizes, from_mean: np.ndarray) -> np.ndarray:
    return ndtr((from_mean + 0.5) / math.sqrt(sum(m * n * (m + n + 1) for m, n in sizes) / 12))


@lru_cache(maxsize=256)
def _exact_tail(sizes: Sizes) -> np.ndarray:
    """P(U <= u), for every u up to the middle."""
    counts = np.zeros(sum(m * n for m, n in sizes) // 2 + 1)
    counts[0] = 1
    for smaller, larger in sizes:
        _times_gaussian_binomial(counts, smaller, larger)
        counts /= float(math.comb(smaller + larger, smaller))
    return np.cumsum(counts)


@leaf
def _times_gaussian_binomial(counts: np.ndarray, smaller: int, larger: int) -> None:
    """On a polynomial's first coefficients, a factor ``(1 - q^(larger + i)) / (1 - q^i)`` at a time (Harding 1984)."""
    for i in range(1, smaller + 1):
        power = larger + i
        for end in range(len(counts), power, -power):
            first = max(end - power, power)
            _add(counts[first:end], -1.0, counts[first - power :])
        for first in range(i, len(counts), i):
            _add(counts[first : first + i], 1.0, counts[first - i :])


@leaf
def _add(totals: np.ndarray, sign: float, terms: np.ndarray) -> None:
    """On runs that do not overlap, so that it vectorises."""
    for u in range(len(totals)):
        totals[u] += sign * terms[u]
