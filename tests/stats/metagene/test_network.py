from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata

from exprlake.stats.metagene import (
    Ranked,
    Rule,
    SeedNetwork,
    bootstrap,
    draw_seed_sets,
    matched_pools,
    permutation_threshold,
    random_seed_counts,
    resample_counts,
    t_threshold,
    top_shares,
)
from exprlake.stats.metagene.bootstrap import TOPS
from exprlake.stats.ranks import fractional_ranks

THRESHOLD = 0.1517


def cohort(features=60, samples=40, seed=0):
    """Two factors with loadings of both signs, and many ties."""
    generator = np.random.default_rng(seed)
    planted = generator.normal(size=(features, 2)) @ generator.normal(size=(2, samples))
    return (0.6 * planted + generator.normal(size=(features, samples))).round(1)


def by_loops(values_gs, gene_g, seeds, rule):
    """Connectivity, shared neighbourhood and sign, straight from their definitions."""
    with np.errstate(invalid="ignore"):
        rho = np.nan_to_num(np.corrcoef(rankdata(values_gs, axis=1)))
    gamma = {"binary": 1, "absolute": abs(rho), "squared": rho**2}[rule.membership] * (rho**2 > rule.threshold)
    counts = {"up": rho > 0, "down": rho < 0, "both": rho != 0}[rule.direction]
    probes = {seed: np.flatnonzero(gene_g == seed) for seed in seeds}
    connectivity = []
    for g, gene in enumerate(gene_g):
        weights = {f: 1 / len(probes[seed]) for seed in seeds if seed != gene for f in probes[seed]}
        connectivity.append(sum(w * gamma[f, g] * counts[f, g] for f, w in weights.items()) / sum(weights.values()))
    size = {seed: gamma[probes[seed]].mean(axis=0) for seed in seeds}
    lean = {seed: (gamma * np.sign(rho))[probes[seed]].sum(axis=0) for seed in seeds}
    shared, sign = np.full((2, len(seeds), len(seeds)), np.nan)
    for (i, a), (j, b) in permutations(enumerate(seeds), 2):
        low = high = alike = 0
        for g in np.flatnonzero((gene_g != a) & (gene_g != b)):
            smaller = min(size[a][g], size[b][g])
            low, high = low + smaller, high + max(size[a][g], size[b][g])
            alike += smaller if lean[a][g] * lean[b][g] >= 0 else -smaller
        shared[i, j], sign[i, j] = low / high if high else 0, alike / low if low else np.nan
    return np.array(connectivity), shared, sign


def network_of(values_gs, seeds=range(6), gene_g=None, rule=None):
    return SeedNetwork(Ranked.of(values_gs, gene_g), np.array(seeds), rule or Rule(THRESHOLD))


def test_thresholds_have_their_known_values():
    assert [round(t_threshold(n, 20_000), 6) for n in (20, 59, 286)] == [0.717031, 0.324430, 0.075209]


@pytest.mark.parametrize("direction", ["up", "down", "both"])
@pytest.mark.parametrize("membership", ["binary", "absolute", "squared"])
@pytest.mark.parametrize("gene_g", [np.arange(60), np.arange(60) * 4 // 9], ids=["genes", "probes"])
def test_the_equations_equal_plain_loops(direction, membership, gene_g):
    values, seeds, rule = cohort(), [0, 3, 4, 9, 11, 20, 26], Rule(THRESHOLD, direction, membership)
    for found, expected in zip(
        network_of(values, seeds, gene_g, rule).observed, by_loops(values, gene_g, seeds, rule), strict=True
    ):
        assert_allclose(found, expected, atol=1e-12)


def test_only_ranks_matter_and_not_the_order_of_samples_or_genes():
    values, generator = cohort(700), np.random.default_rng(1)
    genes = np.r_[:6, 6 + generator.permutation(694)]
    first, second = (
        network_of(values).observed,
        network_of(np.exp(values)[genes][:, generator.permutation(40)]).observed,
    )
    assert_array_equal(first.connectivity_g[genes], second.connectivity_g)
    assert_allclose(first.shared_kk, second.shared_kk)
    assert_array_equal(first.shared_kk, first.shared_kk.T)
    assert fractional_ranks(first.connectivity_g).mean() == pytest.approx(0.5)


def test_a_copied_seed_shares_everything_and_a_negated_one_runs_opposite():
    values = cohort()
    values[:3] = np.outer([1, 1, -1], values[np.argmax(values.var(axis=1))])
    found = network_of(values, range(3)).observed
    assert_allclose([found.shared_kk[0, 1:], found.sign_kk[0, 1:]], [[1, 1], [1, -1]])


def test_weighted_ranks_are_exactly_those_of_the_resample():
    values = cohort()
    counts = resample_counts(np.arange(40) // 3, map(np.random.default_rng, range(16)))
    assert (counts[:, 0] == counts[:, 2]).all()
    ranks = Ranked.of(values).resampled_ranks(7, counts)
    for b, times in enumerate(counts):
        assert_array_equal(ranks[:, b].repeat(times) + (times.sum() + 1) / 2, rankdata(values[7].repeat(times)))


def test_the_bootstrap_equals_ranking_each_resample_anew_however_it_is_split():
    values, seeds = cohort(), list(range(6))
    values[[5, 30]] = np.arange(40) == 0
    network, counts = network_of(values), resample_counts(np.arange(40), map(np.random.default_rng, range(21)))
    expected = [by_loops(values.repeat(times, axis=1), np.arange(60), seeds, network.rule) for times in counts]
    connectivity = np.array([each[0] for each in expected])
    ranks, connected = (rankdata(connectivity.round(12), axis=1) - 1) / 59, network.observed.connectivity_g > 0
    whole = bootstrap(network, counts)
    assert_allclose(whole.mean_rank_g, ranks.mean(axis=0))
    assert_allclose(whole.rank_variance_g, ranks.var(axis=0, ddof=1))
    assert_allclose(whole.connectivity_bc, connectivity[:, connected], rtol=1e-6)
    assert_allclose(whole.rank_bc, ranks[:, connected], rtol=1e-6)
    assert_allclose(whole.shared_bp, [each[1][np.triu_indices(6, 1)] for each in expected], rtol=1e-6)


def test_tied_genes_count_alike_in_a_lists_share():
    scores, listed = np.r_[3, 3, [2] * 6, np.zeros(92)], np.isin(np.arange(100), [0, 1, 2, 3, 50])
    shares = dict(zip(TOPS, top_shares(scores, listed[None])[0], strict=True))
    assert [shares[5], shares[10], shares[500]] == pytest.approx([3 / 5, (4 + 2 / 92) / 10, 0.05])


@pytest.mark.parametrize(
    ("gene_g", "rule"),
    [(np.arange(300), Rule(THRESHOLD)), (np.arange(300) * 3 // 7, Rule(THRESHOLD, "down", "binary"))],
    ids=["genes", "probes"],
)
def test_the_monte_carlo_test_equals_building_each_random_network(gene_g, rule):
    network = network_of(cohort(300), range(4), gene_g, rule)
    sets = draw_seed_sets(np.tile(np.arange(4, gene_g[-1] + 1), (4, 1)), 99, np.random.default_rng(0))
    sets.sort(axis=1)
    null, own = [SeedNetwork(network.ranked, seeds, rule).observed for seeds in sets], network.observed
    counts = random_seed_counts(network, sets)
    reached = np.sum([each.connectivity_g >= own.connectivity_g - 1e-9 for each in null], axis=0)
    assert_array_equal(counts.connectivity_p, (1 + reached) / 100)
    assert (counts.connectivity_p[own.connectivity_g == 0] == 1).all()
    shared = np.array([each.shared_kk for each in null])
    assert_allclose(
        counts.minima_bp / (counts.totals_bp - counts.minima_bp + 1e-12), shared[:, *np.triu_indices(4, 1)], atol=1e-5
    )
    whole, each = counts.shared_p(own.shared_kk)
    assert whole == (1 + np.sum(np.nanmean(shared, axis=(1, 2)) >= np.nanmean(own.shared_kk))) / 100
    assert_array_equal(
        each, (1 + np.sum(np.nanmean(shared, axis=2) >= np.nanmean(own.shared_kk, axis=1), axis=0)) / 100
    )


def test_random_sets_are_distinct_uniform_and_can_be_matched():
    sets = draw_seed_sets(np.tile(np.arange(10, 16), (5, 1)), 3000, np.random.default_rng(0))
    assert (np.diff(np.sort(sets)) > 0).all()
    assert_allclose(np.bincount(sets.ravel())[10:], 2500, rtol=0.03)
    pools = matched_pools(np.arange(2000), -np.arange(2000), np.array([100, 1500]), np.arange(1, 2000, 2))
    assert np.abs(pools - [[100], [1500]]).max() < 10


def test_about_one_seed_in_twenty_has_a_member_in_noise():
    generator = np.random.default_rng(0)
    for samples, by_permutation in ((60, False), (12, True)):
        ranked = Ranked.of(generator.normal(size=(1500, samples)))
        threshold = (
            permutation_threshold(ranked, np.arange(10), 0.05, generator)
            if by_permutation
            else t_threshold(samples, 1500)
        )
        members = SeedNetwork(ranked, np.arange(1000), Rule(threshold)).members()
        assert 0.025 < len(set(members.seed)) / 1000 < 0.08


def test_p_values_of_random_seeds_are_no_smaller_than_uniform():
    ranked, generator, genes, whole = Ranked.of(cohort(250)), np.random.default_rng(0), [], []
    for _ in range(200):
        network = SeedNetwork(ranked, generator.choice(250, 5, replace=False), Rule(THRESHOLD))
        sets = draw_seed_sets(np.tile(np.flatnonzero(~network.is_seed_g), (5, 1)), 199, generator)
        counts = random_seed_counts(network, sets)
        genes.append(counts.connectivity_p)
        whole.append(counts.shared_p(network.observed.shared_kk)[0])
    assert 0.02 < np.mean(np.array(genes) <= 0.05) < 0.065
    assert 0.01 < np.mean(np.array(whole) <= 0.05) < 0.085
