"""Edges as published: strong in the case datasets, and different by a rank-sum test.

The first criterion favours pairs that pass the second, so the false discovery rate comes from applying both again
with the datasets' labels reassigned.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy import float32

from exprlake.stats.coexpression.moments import comparable
from exprlake.stats.coexpression.products import TILE
from exprlake.stats.coexpression.ranksum import RankSum, expected_rank_sum, two_sided_p
from exprlake.stats.coexpression.scores import pair_correlations
from exprlake.stats.coexpression.screen import Load, Screen, screen_pairs
from exprlake.stats.fdr import least_rates
from exprlake.stats.jit import kernel

PROFILE_CELLS = 2**22
SAMPLED_TILES = {"diagonal": 12, "other": 48}
"""Gene families have like names, so tiles on the diagonal are sampled apart."""
PAIRS_PER_TILE = 4096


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

    def screen(self, weight_d: np.ndarray | None = None) -> Screen:
        """The first criterion. ``weight_d`` pools the case datasets' correlations, and is equal by default."""
        case_d = self.test.case_d
        weight_d = np.ones(len(case_d)) if weight_d is None else weight_d
        return Screen(
            np.flatnonzero(case_d), case_d, self.z_mean_d, self.z_sd_d, self.min_rms, self.min_cases, weight_d
        )

    def ranked(self, correlations_ed: np.ndarray, profiles_ed: np.ndarray) -> np.ndarray:
        """Whichever of the two the test ranks."""
        return correlations_ed if self.rank_measured else profiles_ed

    def rms(self, profiles_ed: np.ndarray) -> np.ndarray:
        """Each pair's root mean square over the case datasets that have a value."""
        case_ed = profiles_ed[:, self.test.case_d]
        return np.sqrt(np.nansum(case_ed**2, axis=1) / np.maximum(np.count_nonzero(~np.isnan(case_ed), axis=1), 1))

    def enough_datasets(self, profiles_ed: np.ndarray) -> np.ndarray:
        """Whether each pair has values in enough datasets on both sides."""
        valid_ed = ~np.isnan(profiles_ed)
        cases_e = valid_ed[:, self.test.case_d].sum(axis=1)
        controls_e = valid_ed[:, ~self.test.case_d].sum(axis=1)
        return (cases_e >= self.min_cases) & (controls_e >= self.min_controls)


class Pairs(NamedTuple):
    """Tested pairs, with their correlations in every dataset."""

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
    """The edges between the two blocks that ``load`` gives, in batches of bounded size."""
    screened = screen_pairs(load, criteria.screen())
    return edges_among(load, criteria, screened.a_e, screened.b_e)


def edges_among(load: Load, criteria: Criteria, a_e: np.ndarray, b_e: np.ndarray) -> Iterator[Pairs]:
    """As ``find_edges``, among listed pairs of rows of the two blocks. There is always one batch or more."""
    step = max(1, PROFILE_CELLS // len(criteria.z_sd_d))
    for first in range(0, len(a_e) or 1, step):
        a = a_e[first : first + step]
        b = b_e[first : first + step]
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


class ChanceEdges(NamedTuple):
    """Distinct p-values, and the number of edges per relabelling that have each."""

    p_values: np.ndarray
    counts: np.ndarray
    true_edges: float = np.nan
    """About how many the true labels give, from the same sample of pairs."""

    @classmethod
    def join(cls, parts: Sequence["ChanceEdges"], weights: Sequence[float]) -> "ChanceEdges":
        weighted = [(p, w * counts, w * true) for (p, counts, true), w in zip(parts, weights, strict=True)]
        p_values, counts, true_edges = zip(*weighted, strict=True)
        return cls(np.concatenate(p_values), np.concatenate(counts), sum(true_edges))


def sample_tiles(genes: int, generator: np.random.Generator) -> list[tuple[int, int, float]]:
    """Tiles of the upper triangle, each with the number of tiles that it stands for."""
    side = -(-genes // TILE)
    kinds = {"diagonal": np.diag_indices(side), "other": np.triu_indices(side, 1)}
    tiles = []
    for kind, (rows, columns) in kinds.items():
        chosen = generator.permutation(len(rows))[: SAMPLED_TILES[kind]]
        tiles += [(int(rows[k]), int(columns[k]), len(rows) / len(chosen)) for k in chosen]
    return tiles


def relabelled_edges(load: Load, criteria: Criteria, relabellings: int, generator: np.random.Generator) -> ChanceEdges:
    """The edges that chance gives between two blocks, estimated from ``PAIRS_PER_TILE`` of their pairs.

    Labels move within strata, among the datasets that a pair is valid in, so it keeps its group sizes.
    """
    test = criteria.test
    # No labelling can give the case side more than all datasets hold together.
    screened = screen_pairs(load, replace(criteria.screen(), datasets=np.arange(len(test.case_d))))
    chosen = np.sort(generator.permutation(len(screened.a_e))[:PAIRS_PER_TILE])
    a_e = screened.a_e[chosen]
    b_e = screened.b_e[chosen]
    weight = len(screened.a_e) / max(len(chosen), 1)
    correlations_ed, profiles_ed = profiles_of(load, criteria, a_e, b_e)
    true_edges = np.count_nonzero(evaluate(a_e, b_e, correlations_ed, profiles_ed, criteria).p_e <= criteria.max_p)

    kept = criteria.enough_datasets(profiles_ed)
    ranks_ed, cases_et, controls_et = test.ranks(criteria.ranked(correlations_ed, profiles_ed)[kept])
    profiles_ed = np.ascontiguousarray(profiles_ed[kept])
    stratum_d = np.unique(test.stratum_d, return_inverse=True)[1]
    draws_dp = generator.random((len(stratum_d), relabellings))
    squares_ep, rank_sums_ep = _case_sums(profiles_ed, ranks_ed, stratum_d, cases_et, controls_et, draws_dp)

    rows, draws = np.nonzero(squares_ep >= criteria.min_rms**2 * cases_et.sum(axis=1, keepdims=True))
    shifts = rank_sums_ep[rows, draws] - expected_rank_sum(cases_et, controls_et)[rows]
    p = two_sided_p(shifts, rows, cases_et, controls_et)
    p_values, counts = np.unique(p[p <= criteria.max_p], return_counts=True)
    return ChanceEdges(p_values, weight * counts / relabellings, weight * true_edges)


def q_values(p_e: np.ndarray, chance: ChanceEdges, resolution: float) -> np.ndarray:
    """For each edge, the least share of chance edges among the networks, cut by p-value, that hold it.

    ``resolution`` is what one chance edge in the sample counts for. It is added, so that no q-value is 0.
    """
    cuts, cut_e, counts = np.unique(p_e, return_inverse=True, return_counts=True)
    order = np.argsort(chance.p_values, kind="stable")
    running = np.append(0, np.cumsum(chance.counts[order]))
    shares = (running[np.searchsorted(chance.p_values[order], cuts, side="right")] + resolution) / np.cumsum(counts)
    return least_rates(shares)[cut_e]


@kernel
def _case_sums(
    profiles_ed: np.ndarray,
    ranks_ed: np.ndarray,
    stratum_d: np.ndarray,
    cases_et: np.ndarray,
    controls_et: np.ndarray,
    draws_dp: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Sums of squares and of ranks over each relabelling's cases, which are drawn by selection sampling."""
    relabellings = draws_dp.shape[1]
    squares_ep = np.zeros((len(ranks_ed), relabellings))
    rank_sums_ep = np.zeros((len(ranks_ed), relabellings))
    wanted_p = np.empty(relabellings)
    for e in range(len(ranks_ed)):
        for t in range(cases_et.shape[1]):
            wanted_p[:] = cases_et[e, t]
            remaining = cases_et[e, t] + controls_et[e, t]
            for d in range(len(stratum_d)):
                if stratum_d[d] == t and not np.isnan(ranks_ed[e, d]):
                    square = profiles_ed[e, d] ** 2
                    rank = ranks_ed[e, d]
                    for p in range(relabellings):
                        taken = 1.0 if draws_dp[d, p] * remaining < wanted_p[p] else 0.0
                        wanted_p[p] -= taken
                        squares_ep[e, p] += taken * square
                        rank_sums_ep[e, p] += taken * rank
                    remaining -= 1
    return squares_ep, rank_sums_ep
