"""The scan: screen every pair of two gene blocks in low precision, then test the survivors in float64."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import float32

from exprlake.stats.coexpression.moments import REFERENCE_SAMPLES, comparable
from exprlake.stats.coexpression.products import TILE, aligned_zeros
from exprlake.stats.coexpression.ranksum import RankSum
from exprlake.stats.coexpression.scores import pair_correlations
from exprlake.stats.coexpression.tiles import Block, Correlator, tile_grid
from exprlake.stats.jit import kernel

Load = Callable[[int], tuple[np.ndarray, np.ndarray]]
"""Gives one dataset's scores for the two blocks. For a block against itself it gives one array twice."""
MARGIN = 1e-3
"""What the screen concedes on a mean square, which is many times its rounding error."""
HELD_SCORES = 2**24
PROFILE_CELLS = 2**22


@dataclass(frozen=True)
class Criteria:
    """What makes a pair an edge."""

    test: RankSum
    z_mean_d: np.ndarray
    z_sd_d: np.ndarray
    min_cases: int
    min_controls: int
    min_rms: float = 0.35
    max_p: float = 0.01
    rank_measured: bool = True
    """Whether the test ranks the correlations as measured. The paper ranks the comparable ones, which grow with n."""

    def ranked(self, correlations_ed: np.ndarray, profiles_ed: np.ndarray) -> np.ndarray:
        return correlations_ed if self.rank_measured else profiles_ed

    def rms(self, profiles_ed: np.ndarray) -> np.ndarray:
        """Over the case datasets that have a value."""
        case_ed = profiles_ed[:, self.test.case_d]
        return np.sqrt(np.nansum(case_ed**2, axis=1) / np.maximum(np.count_nonzero(~np.isnan(case_ed), axis=1), 1))

    def enough_datasets(self, profiles_ed: np.ndarray) -> np.ndarray:
        valid_ed, case_d = ~np.isnan(profiles_ed), self.test.case_d
        cases_e, controls_e = valid_ed[:, case_d].sum(axis=1), valid_ed[:, ~case_d].sum(axis=1)
        return (cases_e >= self.min_cases) & (controls_e >= self.min_controls)


class Pairs(NamedTuple):
    a_e: np.ndarray
    b_e: np.ndarray
    rms_e: np.ndarray
    p_e: np.ndarray
    gained_e: np.ndarray
    """Whether the case side lies further than the other in the direction of its own mean."""
    correlations_ed: np.ndarray
    profiles_ed: np.ndarray
    """The correlations made comparable."""

    def take(self, rows: np.ndarray) -> "Pairs":
        return Pairs(*(column[rows] for column in self))

    @classmethod
    def join(cls, parts: Sequence["Pairs"]) -> "Pairs":
        return cls(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


def find_edges(load: Load, criteria: Criteria) -> Iterator[Pairs]:
    """The edges between two blocks, in batches. Memory does not grow with the number of datasets."""
    case_d = criteria.test.case_d
    a_e, b_e = screen(load, criteria, np.flatnonzero(case_d))
    step = max(1, PROFILE_CELLS // len(case_d))
    for first in range(0, len(a_e) or 1, step):
        a, b = a_e[first : first + step], b_e[first : first + step]
        pairs = evaluate(a, b, *profiles_of(load, criteria, a, b), criteria)
        yield pairs.take(pairs.p_e <= criteria.max_p)


def evaluate(
    a_e: np.ndarray, b_e: np.ndarray, correlations_ed: np.ndarray, profiles_ed: np.ndarray, criteria: Criteria
) -> Pairs:
    """Test those of the listed pairs that have enough datasets and reach ``min_rms``."""
    rms_e = criteria.rms(profiles_ed)
    kept = criteria.enough_datasets(profiles_ed) & (rms_e >= criteria.min_rms)
    p_e, shift_e = criteria.test(criteria.ranked(correlations_ed, profiles_ed)[kept])
    gained_e = shift_e * np.nansum(profiles_ed[np.ix_(kept, criteria.test.case_d)], axis=1) > 0
    by_dataset = correlations_ed[kept].astype(float32), profiles_ed[kept].astype(float32)
    return Pairs(a_e[kept], b_e[kept], rms_e[kept], p_e, gained_e, *by_dataset)


def profiles_of(load: Load, criteria: Criteria, a_e: np.ndarray, b_e: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs by datasets: the correlations as they are, and made comparable."""
    correlations_de, profiles_de = np.empty((2, len(criteria.z_sd_d), len(a_e)))
    for d in range(len(correlations_de) if len(a_e) else 0):
        correlations_de[d], shared_e = pair_correlations(*load(d), a_e, b_e)
        profiles_de[d] = comparable(correlations_de[d], shared_e, criteria.z_mean_d[d], criteria.z_sd_d[d])
    return correlations_de.T, profiles_de.T


def screen(load: Load, criteria: Criteria, datasets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At least the pairs whose ``r'^2``, summed over ``datasets``, reaches ``min_rms^2`` per valid case dataset.

    One surplus per pair carries that sum less its due, so no count of datasets is kept.
    """
    case_d, correlate = criteria.test.case_d, Correlator()
    scale_d = 1 / (criteria.z_sd_d * np.sqrt(REFERENCE_SAMPLES - 3))
    terms_d = np.column_stack([scale_d, criteria.z_mean_d * scale_d, criteria.min_rms**2 * case_d - MARGIN])
    terms_d = terms_d.astype(float32)
    surplus: dict[tuple[int, int], np.ndarray] = {}
    usable = []
    for group in _in_groups(load, datasets):
        usable += [(left.usable, right.usable) for d, (left, right) in group.items() if case_d[d]]
        tiles = list(tile_grid(*next(iter(group.values()))))
        surplus = surplus or dict(zip(tiles, aligned_zeros((len(tiles), TILE * TILE)), strict=True))
        for (i, j), tile in surplus.items():
            for d, (left, right) in group.items():
                _add_surplus(*correlate(left, right, i, j), terms_d[d], tile)

    usable_ad, usable_bd = (np.stack(side, axis=-1) for side in zip(*usable, strict=True))
    found = [np.empty((2, 0), np.int32)]
    for (i, j), tile in surplus.items():
        # Pairs with few datasets pass by luck, and in great numbers.
        if (passed := tile.reshape(TILE, TILE) > 0).any():
            passed &= usable_ad[i].astype(float32) @ usable_bd[j].T.astype(float32) >= criteria.min_cases
            a, b = np.divmod(np.flatnonzero(np.triu(passed, 1) if left is right and i == j else passed), TILE)
            found.append(np.array([a + i * TILE, b + j * TILE], np.int32))
    a_e, b_e = np.hstack(found)
    return a_e, b_e


def _in_groups(load: Load, datasets: np.ndarray) -> Iterator[dict[int, tuple[Block, Block]]]:
    """As many datasets at a time as ``HELD_SCORES`` allows. A tile's surplus stays in cache for a whole group."""
    group, held = {}, 0
    for d in datasets.tolist():
        scores_as, scores_bs = load(d)
        left = Block(scores_as)
        right = left if scores_bs is scores_as else Block(scores_bs)
        group[d] = left, right
        held += (scores_as.size + scores_bs.size) * (3 if left.has_gaps or right.has_gaps else 1)
        if held >= HELD_SCORES or d == datasets[-1]:
            yield group
            group, held = {}, 0


@kernel(fastmath={"contract"})
def _add_surplus(r: np.ndarray, weights: np.ndarray, terms: np.ndarray, surplus: np.ndarray) -> None:
    """Add a bound on ``tanh(scale atanh(r) - shift)^2`` that is never too low, in one division.

    With ``t = r^2``, ``atanh(r)`` lies between ``r`` and ``r (1 - 2t/3 - 2t^2/15) / (1 - t)``;
    and ``tanh(x)^2 <= x^2 / (1 + 2x^2/3)``.
    """
    scale, shift, due = terms[0], terms[1], terms[2]
    own_weights, common_scale = len(weights) > 1, scale * weights[0]
    for e in range(len(r)):
        t, scaled = r[e] * r[e], r[e] * (scale * weights[e] if own_weights else common_scale)
        below = float32(1) - t
        near = (scaled - shift) * below
        far = scaled * (float32(1) - t * (float32(2 / 3) + t * float32(2 / 15))) - shift * below
        above = near * near if near * near > far * far else far * far
        surplus[e] += float32(0) if np.isnan(t) else above / (below * below + float32(2 / 3) * above) - due
