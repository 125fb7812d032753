"""LeFE (Eichler et al. 2007): do a category's genes matter more to a random forest than random genes do?"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exprlake.stats.jit import leaf
from exprlake.stats.regulators.draws import draw_next, state_from
from exprlake.stats.regulators.forest import importances, rank_codes
from exprlake.stats.sampling import proportional_draw

CONTROLS_PER_GENE = 6
PERMUTATIONS = 1000
LEAST_OF_A_CLASS = 50
PROMISING = {1: 0.25, 2: 0.15, 3: 0.05}
"""By the repeats done: the greatest median p at which a category is worth more."""


class Category(NamedTuple):
    """Medians over the repeats."""

    median_p: float
    median_t: float
    importances: np.ndarray
    repeats: int


@dataclass(frozen=True)
class Lefe:
    trees: int = 400
    repeats: int = 75
    stop_early: bool = False
    """Give up on a category whose median p is not ``PROMISING``."""
    most_samples: int | None = None
    """Of more, each forest draws so many afresh. A tree costs more than in proportion to its samples."""

    def score(
        self, codes_gs: np.ndarray, status_s: np.ndarray, members: np.ndarray, generator: np.random.Generator
    ) -> Category:
        """``codes_gs`` is from ``rank_codes``. ``members`` are two rows or more, and leave at least two outside."""
        outside, size = np.delete(np.arange(len(codes_gs)), members), len(members)
        tests, own = [], []
        for repeat in range(1, self.repeats + 1):
            controls = generator.choice(outside, min(CONTROLS_PER_GENE * size, len(outside)), replace=False)
            importance = self._importances(codes_gs[np.append(members, controls)], status_s, generator)
            tests.append(welch_permutation_test(importance, size, generator))
            own.append(importance[:size])
            if self.stop_early and np.median(tests, axis=0)[0] > PROMISING.get(repeat, 1):
                break
        p, t = np.median(tests, axis=0)
        return Category(p, t, np.median(own, axis=0), len(tests))

    def _importances(self, codes_gs: np.ndarray, status_s: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        if self.most_samples and len(status_s) > self.most_samples:
            drawn = proportional_draw(status_s, self.most_samples, LEAST_OF_A_CLASS, generator)
            codes_gs, status_s = rank_codes(codes_gs[:, drawn].astype(np.float32)), status_s[drawn]
        return importances(codes_gs, status_s, self.trees, generator)


def welch_permutation_test(values: np.ndarray, size: int, generator: np.random.Generator) -> tuple[float, float]:
    """The one-sided p-value, and Welch's t, of the first ``size`` values being above the rest."""
    sums, squares = np.zeros((2, 1 + PERMUTATIONS))
    sums[0], squares[0] = values[:size].sum(), values[:size] @ values[:size]
    _draw_moments(values, np.arange(len(values)), size, state_from(generator), sums[1:], squares[1:])
    difference, variance = np.zeros((2, 1 + PERMUTATIONS))
    for sign, n, total, square in (
        (1, size, sums, squares),
        (-1, len(values) - size, values.sum() - sums, values @ values - squares),
    ):
        difference += sign * total / n
        variance += (square - total**2 / n) / (n * (n - 1))
    t = difference / np.sqrt(np.maximum(variance, 1e-12))
    return float(np.mean(t >= t[0] - 1e-9)), float(t[0])


@leaf
def _draw_moments(
    values: np.ndarray, places: np.ndarray, size: int, state: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> None:
    for permutation in range(len(sums)):
        for drawn in range(size):
            value = values[draw_next(state, places, drawn)]
            sums[permutation] += value
            squares[permutation] += value * value
