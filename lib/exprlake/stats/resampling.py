"""Permutation tests of many features at once, which stop early for features that are plainly not significant.

Axes: ``g`` feature, ``p`` draw, ``t`` unit whose sign is flipped.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from exprlake.stats.jit import kernel
from exprlake.stats.permutation import add_one_p
from exprlake.stats.streams import stream

WHOLE_DRAWS = 100
"""This many draws are run on every feature and kept, for the pooled null and the plug-in FDR."""
STOP_AFTER = 20
"""A feature stops once this many draws have reached its statistic (Besag and Clifford 1991)."""
MAX_UNITS = 48
"""More units than this are bundled before their signs are flipped, which is as valid."""
BINS_PER_UNIT = 256
BINS = 128 * BINS_PER_UNIT
TIE = 1 - 1e-6
"""A draw that equals the observed statistic but for rounding counts as reaching it."""


class Permuted(NamedTuple):
    """What a permutation test leaves behind. Statistics are on a chi-squared scale."""

    observed: np.ndarray
    p_value: np.ndarray
    draws: np.ndarray
    whole_gp: np.ndarray
    """The statistics of the first ``WHOLE_DRAWS`` draws."""
    histogram: np.ndarray
    """Null statistics of all features. Counts add over blocks, so the pooled null ignores partitioning."""

    @classmethod
    def join(cls, blocks: Sequence["Permuted"]) -> "Permuted":
        """The features of all blocks, one block after another."""
        per_feature = (np.concatenate(parts) for parts in zip(*(block[:-1] for block in blocks), strict=True))
        return cls._make([*per_feature, np.sum([block.histogram for block in blocks], axis=0)])

    def pooled_p(self, statistics: np.ndarray) -> np.ndarray:
        """P-values against the null pooled over features. Binning can only make them larger."""
        tail = np.cumsum(self.histogram[::-1])[::-1]
        p_of_bin = add_one_p(tail, tail[0])
        return np.asarray(_look_up(statistics.ravel(), p_of_bin).reshape(statistics.shape))


def sequential_test(
    observed_g: np.ndarray, null_statistics: Callable[[range, np.ndarray], np.ndarray], draws: int, batch_values: int
) -> Permuted:
    """Count the draws that reach each feature's statistic, until ``STOP_AFTER`` have or ``draws`` are used.

    Parameters
    ----------
    observed_g
        The statistics under the true labels.
    null_statistics
        Takes the numbers of some draws and of some features, and returns their statistics as features by draws.
        A NaN, as from a fit that failed, counts against its feature.
    draws
        The most draws that a feature gets.
    batch_values
        About how many statistics to ask for at once. The result does not depend on it.
    """
    features = len(observed_g)
    whole_draws = min(WHOLE_DRAWS, draws)
    whole_gp = np.empty((features, whole_draws), np.float32)
    reached_g = np.zeros(features, np.int64)
    used_g = np.zeros(features, np.int64)
    active = np.arange(features)
    done = 0
    while len(active) and done < draws:
        batch = min(max(batch_values // len(active), 1), max(done, WHOLE_DRAWS))
        stop = min(done + batch, whole_draws if done < whole_draws else draws)
        statistic_gp = null_statistics(range(done, stop), active)
        if done < whole_draws:
            whole_gp[:, done:stop] = statistic_gp
        _count_exceedances(statistic_gp, active, TIE * observed_g, reached_g, used_g)
        done = stop
        if done >= whole_draws:
            active = active[reached_g[active] < STOP_AFTER]

    histogram = np.zeros(BINS, np.int64)
    tally(whole_gp.ravel(), histogram)
    return Permuted(observed_g, add_one_p(reached_g, used_g), used_g, whole_gp, histogram)


def sign_patterns(units: int, draws: int, seed: int) -> np.ndarray:
    """Signs as units by draws: all patterns but the true one, in random order, if they are no more than ``draws``.

    Flipping every sign changes nothing, so the first unit keeps its own.
    """
    generator = stream(seed, "sign flips")
    possible = 2 ** (units - 1)
    if possible <= draws:
        patterns = generator.permutation(np.arange(1, possible))
    else:
        patterns = generator.integers(possible, size=draws)
    is_flipped_tp = (2 * patterns >> np.arange(units)[:, None]) & 1
    return np.asarray(1.0 - 2 * is_flipped_tp)


def flip_scores(scores_gt: np.ndarray, draws: int, seed: int) -> tuple[Permuted, float]:
    """Test each feature's squared sum of scores by flipping their signs.

    Returns the test, and the smallest p-value that a feature's own draws can give.

    >>> permuted, floor = flip_scores(np.array([[1.0, 2.0, 3.0, 4.0], [1.0, -1.0, 2.0, -2.0]]), 1000, seed=0)
    >>> permuted.p_value, floor
    (array([0.125, 1.   ]), 0.125)
    """
    units = min(scores_gt.shape[1], MAX_UNITS)
    bundled_gt = np.zeros((len(scores_gt), units))
    for first in range(0, scores_gt.shape[1], units):
        part_gt = scores_gt[:, first : first + units]
        bundled_gt[:, : part_gt.shape[1]] += part_gt
    signs_tp = sign_patterns(units, draws, seed)

    def null_statistics(numbers: range, features: np.ndarray) -> np.ndarray:
        sums_gp = bundled_gt[features] @ signs_tp[:, numbers.start : numbers.stop]
        return np.asarray(np.square(sums_gp, out=sums_gp))

    permuted = sequential_test(bundled_gt.sum(axis=1) ** 2, null_statistics, signs_tp.shape[1], 2**20)
    return permuted, 1 / (1 + signs_tp.shape[1])


@kernel
def tally(statistics: np.ndarray, histogram: np.ndarray) -> None:
    """Add a flat array of null statistics, less its NaNs, to a histogram of ``BINS`` counts."""
    for value in statistics:
        if value >= 0:
            histogram[int(min(value * BINS_PER_UNIT, BINS - 1))] += 1


@kernel
def _look_up(statistics: np.ndarray, p_of_bin: np.ndarray) -> np.ndarray:
    p_values = np.full(len(statistics), np.nan)
    for i, value in enumerate(statistics):
        if value >= 0:
            p_values[i] = p_of_bin[int(min(value * TIE * BINS_PER_UNIT, BINS - 1))]
    return p_values


@kernel
def _count_exceedances(
    statistic_gp: np.ndarray, active: np.ndarray, threshold_g: np.ndarray, reached_g: np.ndarray, used_g: np.ndarray
) -> None:
    for row, g in enumerate(active):
        reached = reached_g[g]
        used = 0
        while used < statistic_gp.shape[1] and reached < STOP_AFTER:
            reached += not statistic_gp[row, used] < threshold_g[g]
            used += 1
        reached_g[g] = reached
        used_g[g] += used
