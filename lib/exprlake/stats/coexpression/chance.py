"""How many edges chance gives: both criteria again, with the datasets' labels reassigned."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exprlake.stats.coexpression.edges import Criteria, Load, evaluate, profiles_of, screen
from exprlake.stats.coexpression.products import TILE
from exprlake.stats.coexpression.ranksum import expected_rank_sum, two_sided_p
from exprlake.stats.fdr import least_rates
from exprlake.stats.jit import kernel

SAMPLED_TILES = {"diagonal": 12, "other": 48}
"""Gene families have like names, so tiles on the diagonal are sampled apart."""
PAIRS_PER_TILE = 4096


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
    """Labels move within strata, among the datasets that a pair is valid in, so it keeps its group sizes."""
    test = criteria.test
    # No labelling can give the case side more than all datasets hold together.
    a_e, b_e = screen(load, criteria, np.arange(len(test.case_d)))
    chosen = np.sort(generator.permutation(len(a_e))[:PAIRS_PER_TILE])
    a_e, b_e, weight = a_e[chosen], b_e[chosen], len(a_e) / max(len(chosen), 1)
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
    squares_ep, rank_sums_ep = np.zeros((len(ranks_ed), relabellings)), np.zeros((len(ranks_ed), relabellings))
    wanted_p = np.empty(relabellings)
    for e in range(len(ranks_ed)):
        for t in range(cases_et.shape[1]):
            wanted_p[:], remaining = cases_et[e, t], cases_et[e, t] + controls_et[e, t]
            for d in range(len(stratum_d)):
                if stratum_d[d] == t and not np.isnan(ranks_ed[e, d]):
                    square, rank = profiles_ed[e, d] ** 2, ranks_ed[e, d]
                    for p in range(relabellings):
                        taken = 1.0 if draws_dp[d, p] * remaining < wanted_p[p] else 0.0
                        wanted_p[p] -= taken
                        squares_ep[e, p] += taken * square
                        rank_sums_ep[e, p] += taken * rank
                    remaining -= 1
    return squares_ep, rank_sums_ep
