"""LeFE (Eichler et al. 2007): do a set's genes matter more to a random forest than random genes do?"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exprlake.stats.jit import leaf
from exprlake.stats.regulators.draws import draw_next, state_from
from exprlake.stats.regulators.forest import importances, rank_codes
from exprlake.stats.sampling import proportional_draw

CONTROLS_PER_GENE = 6
PERMUTATIONS = 1000
MIN_PER_CLASS = 50
PROMISING = {1: 0.25, 2: 0.15, 3: 0.05}
"""By the repeats done: the greatest median p at which a set is worth more repeats."""


class SetScore(NamedTuple):
    """How much a forest prefers one set's genes. The first three are medians over the repeats."""

    median_p: float
    median_t: float
    importances: np.ndarray
    repeats: int


@dataclass(frozen=True)
class Lefe:
    """LeFE's settings: each of a set's ``repeats`` grows a forest of ``trees`` with fresh control genes."""

    trees: int = 400
    repeats: int = 75
    stop_early: bool = False
    """Give up on a set whose median p is not ``PROMISING``."""
    max_samples: int | None = None
    """Of more, each forest draws so many afresh. A tree costs more than in proportion to its samples."""

    def score(
        self, codes_gs: np.ndarray, status_s: np.ndarray, members: np.ndarray, generator: np.random.Generator
    ) -> SetScore:
        """Compare the importances of a set's genes with those of random control genes.

        Parameters
        ----------
        codes_gs : (genes, samples)
            From ``rank_codes``.
        status_s : (samples,)
            True for the subtype.
        members
            The rows of the set's genes: two or more, which leave at least two outside.
        """
        outside = np.delete(np.arange(len(codes_gs)), members)
        size = len(members)
        control_count = min(CONTROLS_PER_GENE * size, len(outside))
        tests = []
        member_importances = []
        for repeat in range(1, self.repeats + 1):
            controls = generator.choice(outside, control_count, replace=False)
            importance_g = self._importances(codes_gs[np.append(members, controls)], status_s, generator)
            tests.append(welch_permutation_test(importance_g, size, generator))
            member_importances.append(importance_g[:size])
            if self.stop_early and np.median(tests, axis=0)[0] > PROMISING.get(repeat, 1):
                break
        median_p, median_t = np.median(tests, axis=0)
        return SetScore(median_p, median_t, np.median(member_importances, axis=0), len(tests))

    def _importances(self, codes_gs: np.ndarray, status_s: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        if self.max_samples and len(status_s) > self.max_samples:
            drawn = proportional_draw(status_s, self.max_samples, MIN_PER_CLASS, generator)
            codes_gs = rank_codes(codes_gs[:, drawn].astype(np.float32))
            status_s = status_s[drawn]
        return importances(codes_gs, status_s, self.trees, generator)


def welch_permutation_test(values: np.ndarray, size: int, generator: np.random.Generator) -> tuple[float, float]:
    """Test whether the first ``size`` values lie above the rest. Return the one-sided p-value, and Welch's t."""
    # Place 0 holds the true split.
    sums_p = np.zeros(1 + PERMUTATIONS)
    squares_p = np.zeros(1 + PERMUTATIONS)
    sums_p[0] = values[:size].sum()
    squares_p[0] = values[:size] @ values[:size]
    _draw_moments(values, np.arange(len(values)), size, state_from(generator), sums_p[1:], squares_p[1:])

    mean_p, variance_p = _mean_and_its_variance(size, sums_p, squares_p)
    rest_mean_p, rest_variance_p = _mean_and_its_variance(
        len(values) - size, values.sum() - sums_p, values @ values - squares_p
    )
    t_p = (mean_p - rest_mean_p) / np.sqrt(np.maximum(variance_p + rest_variance_p, 1e-12))
    return float(np.mean(t_p >= t_p[0] - 1e-9)), float(t_p[0])


def _mean_and_its_variance(count: int, sums: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return sums / count, (squares - sums**2 / count) / (count * (count - 1))


@leaf
def _draw_moments(
    values: np.ndarray, places: np.ndarray, size: int, state: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> None:
    """For each permutation, add up a random ``size`` of the values, and their squares."""
    for permutation in range(len(sums)):
        for drawn in range(size):
            value = values[draw_next(state, places, drawn)]
            sums[permutation] += value
            squares[permutation] += value * value
