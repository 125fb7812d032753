import numpy as np
import pytest
from scipy import stats

from exprlake.stats.ranks import average_ranks
from exprlake.stats.regulators.association import tau_and_auc
from exprlake.stats.regulators.robust import CohortRanks, consensus
from exprlake.stats.regulators.shaving import ShavedCluster, Shaver, nested_sets
from tests.oracles.shaving import shave_by_svd

BLOCKS = [np.arange(0, 20), np.arange(20, 40), np.arange(40, 60)]
SIGNS = np.tile([1, 1, 1, -1], 5)


def planted(genes=300, samples=60, seed=0):
    """Three signed blocks on orthogonal patterns, of falling variance."""
    generator = np.random.default_rng(seed)
    values_gs = generator.normal(size=(genes, samples))
    patterns = np.linalg.qr(np.column_stack([np.ones(samples), generator.normal(size=(samples, 3))]))[0].T[1:]
    for block, pattern, size in zip(BLOCKS, patterns, (5, 3.5, 2.5), strict=True):
        values_gs[block] += size * np.sqrt(samples) * np.outer(SIGNS, pattern)
    return values_gs


@pytest.mark.parametrize(("genes", "samples"), [(70, 90), (300, 33), (3000, 64)])
def test_nested_sets_match_the_svd(genes, samples):
    rows_gs = Shaver([samples]).centred(planted(genes, samples))
    ours, theirs = nested_sets(rows_gs), shave_by_svd(rows_gs.astype(float))
    for size, r2, component, (members, their_r2, their_component) in zip(*ours[1:], theirs, strict=True):
        # Single precision can swap two genes that all but tie at a cut.
        assert np.isin(ours.order[:size], members).mean() >= 0.99
        assert r2 == pytest.approx(their_r2, abs=0.02) and 0 <= r2 <= 100
        assert abs(component @ their_component) == pytest.approx(1, abs=1e-4)


def test_signed_blocks_come_out_in_order_of_variance_and_orthogonal():
    clusters = Shaver([60]).shave(planted(), 10)
    for cluster, block in zip(clusters, BLOCKS, strict=True):
        assert set(cluster.genes) <= set(block) and len(cluster.genes) >= 18
        assert (cluster.signs == SIGNS[cluster.genes - block[0]]).all()
    assert np.corrcoef([cluster.mean_s for cluster in clusters]) == pytest.approx(np.eye(3), abs=1e-5)


def test_going_on_from_earlier_clusters_changes_nothing():
    shaver = Shaver([25, 35])
    whole, resumed = shaver.shave(planted(), 3), shaver.shave(planted(), 3, shaver.shave(planted(), 1))
    assert [(c.genes.tolist(), c.gap) for c in whole] == [(c.genes.tolist(), c.gap) for c in resumed]


def test_noise_gives_clusters_only_without_the_guard():
    generator, shift = np.random.default_rng(0), np.arange(30) < 12
    noise = [generator.normal(size=(60, 30)) + np.outer(generator.normal(size=60), shift) for _ in range(60)]
    assert sum(bool(Shaver([12, 18], seed).shave(values, 1)) for seed, values in enumerate(noise)) <= 7
    assert sum(bool(Shaver([12, 18], guarded=False).shave(values, 1)) for values in noise[:20]) >= 14


def test_degenerate_rows_end_the_search():
    assert Shaver([10]).shave(np.ones((20, 10)), 5) == []
    pattern = np.outer(np.arange(1, 21), np.random.default_rng(0).normal(size=10))
    [cluster] = Shaver([10], guarded=False).shave(pattern, 5)
    assert np.isfinite(cluster.mean_s).all()
    assert len(Shaver([4], guarded=False).shave(np.random.default_rng(0).normal(size=(50, 4)), 10)) <= 3


def test_weighted_ranks_match_their_definition():
    generator = np.random.default_rng(0)
    values_gs, weights_s = generator.integers(0, 6, (8, 20)), generator.exponential(size=20)
    ranks_gs = CohortRanks(values_gs, [7, 13]).weighted(weights_s)
    for span in (slice(0, 7), slice(7, 20)):
        below = (1 + np.sign(values_gs[:, span, None] - values_gs[:, None, span])) / 2
        assert ranks_gs[:, span] == pytest.approx(below @ weights_s[span] / weights_s[span].sum())


def test_bootstraps_agree_on_the_planted_blocks_with_their_own_shuffles_or_the_first_runs():
    shaver, ranks = Shaver([60]), CohortRanks(average_ranks(planted(), axis=0), [60])
    first = shaver.shave(ranks.weighted(np.ones(60)), 3)
    versions = [ranks.weighted(weights_s) for weights_s in np.random.default_rng(0).exponential(size=(7, 60))]
    for null_r2 in (None, [cluster.null_r2 for cluster in first]):
        agreed = consensus([first, *(shaver.shave(version, 3, null_r2=null_r2) for version in versions)], 300)
        assert sorted(np.unique(cluster.genes // 20).tolist() for cluster in agreed) == [[0], [1], [2]]
        assert min(len(cluster.genes) for cluster in agreed) >= 15


def test_consensus_by_hand():
    def run(*clusters):
        return [ShavedCluster(np.array(genes), None, None, r2, 0, None) for genes, r2 in clusters]

    runs = [
        run(([0, 1, 2, 3], 50), ([0, 1, 2], 80), ([5, 6, 7], 90)),
        run(([0, 1, 2], 80), ([5, 6, 7], 90), ([8, 9], 99)),
        run(([0, 1, 2], 80), ([0, 3], 90), ([8, 9], 99)),
        run(([0, 1, 2], 80)),
    ]
    # Gene 3 is linked to gene 0 alone, and two genes are too few.
    first, second = consensus(runs, 11)
    assert (first.genes.tolist(), first.together.tolist(), first.weight) == ([0, 1, 2], [1] * 3, pytest.approx(2.4))
    assert (second.genes.tolist(), second.together.tolist()) == ([5, 6, 7], [0.5] * 3)
    assert consensus([[], []], 5) == []


def test_tau_and_auc_match_scipy():
    status_s = np.arange(199) < 68
    scores_cs = (np.random.default_rng(0).normal(size=(5, 199)) + np.outer([2, 1, 0, -1, -9], status_s)).round(1)
    tau, auc = tau_and_auc(scores_cs, status_s)
    assert tau == pytest.approx([stats.kendalltau(row, status_s).statistic for row in scores_cs])
    assert auc * 68 * 131 == pytest.approx(stats.mannwhitneyu(scores_cs[:, :68], scores_cs[:, 68:], axis=1).statistic)
    tau, auc = tau_and_auc(np.array([-np.arange(199.0), np.zeros(199)]), status_s)
    assert [*tau, *auc] == pytest.approx([0.672, 0, 1, 0.5], abs=1e-3)
