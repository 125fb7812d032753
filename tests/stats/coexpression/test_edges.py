import numpy as np
import pytest
from numpy.testing import assert_allclose

from exprlake.stats.coexpression import (
    Criteria,
    Pairs,
    RankSum,
    edges,
    find_edges,
    relabelled_edges,
    screen,
    to_scores,
    z_moments,
)
from exprlake.stats.coexpression.moments import comparable
from tests.oracles import coexpression as oracle


def prepared(datasets, case_d, method="bend", strata=None, **limits):
    scores = [to_scores(values, method) for values in datasets]
    z_mean_d, z_sd_d, *_ = np.array([z_moments([own].__getitem__) for own in scores]).T
    test = RankSum(case_d, np.zeros(len(case_d), int) if strata is None else strata)
    return lambda d: (scores[d], scores[d]), Criteria(test, z_mean_d, z_sd_d, 5, 5, **limits)


@pytest.mark.parametrize(
    ("method", "gaps", "measured"),
    [("bend", False, False), ("bend", True, True), ("pearson", True, False), ("spearman", False, True)],
)
def test_edges_equal_the_brute_force(method, gaps, measured, monkeypatch):
    monkeypatch.setattr(screen, "HELD_SCORES", 40_000)
    monkeypatch.setattr(edges, "PROFILE_CELLS", 1500)
    datasets, case_d = oracle.planted(gaps=gaps, strength=1.4)
    found = Pairs.join(list(find_edges(*prepared(datasets, case_d, method, rank_measured=measured))))
    expected = oracle.edges(datasets, case_d, method, rank_measured=measured)
    found = found.take(np.lexsort((found.b_e, found.a_e)))
    assert len(expected) > 50
    assert (found.a_e.tolist(), found.b_e.tolist()) == (expected.a.tolist(), expected.b.tolist())
    assert_allclose(found.p_e, expected.p_value, rtol=1e-12)
    # The moments are good to about 1e-6, and all else to 1e-7.
    assert_allclose(found.rms_e, expected.rms, atol=1e-6)
    assert_allclose(found.profiles_ed, np.stack(expected.profile), atol=2e-6)


@pytest.mark.parametrize(("z_mean", "z_sd"), [(0, 1), (-0.5, 0.8), (3, 2), (14, 3), (0.2, 9)])
def test_the_screen_never_underrates_a_correlation(z_mean, z_sd):
    r, surplus = np.linspace(-1, 1, 20_001, dtype=np.float32), np.zeros(20_001, np.float32)
    terms = np.array([1, z_mean, 0, 0], np.float32) / np.float32(z_sd * 27**0.5)
    screen._accumulate(r, np.array([7], np.float32), terms, surplus, surplus.copy())
    assert (surplus - comparable(r.astype(float), np.array(52), z_mean, z_sd) ** 2).min() > -1e-6


def test_an_edge_is_lost_where_the_other_side_is_stronger():
    generator = np.random.default_rng(0)
    datasets, case_d = oracle.planted(100, strength=0)
    for values, is_case in zip(datasets, case_d, strict=True):
        factor = generator.normal(size=values.shape[1])
        values[[4, 5]] += np.outer([1, -1], factor) * (1.6 if is_case else 9)
        values[[6, 7]] += np.outer([1, -1], factor[::-1]) * 3 * is_case
    found = next(find_edges(*prepared(datasets, case_d)))
    gained = dict(zip(zip(found.a_e.tolist(), found.b_e.tolist(), strict=True), found.gained_e.tolist(), strict=True))
    assert (gained[4, 5], gained[6, 7]) == (False, True)


@pytest.mark.parametrize("strata", [None, np.arange(16) % 2])
def test_chance_edges_equal_the_mean_over_real_relabellings(strata, monkeypatch):
    monkeypatch.setattr(edges, "PAIRS_PER_TILE", 2000)
    generator = np.random.default_rng(0)
    datasets, case_d = oracle.planted(250, 8, 8, strength=0)
    load, criteria = prepared(datasets, case_d, strata=strata, min_rms=0.25, max_p=0.05)
    counts = []
    for _ in range(25):
        labels = case_d.copy()
        for members in criteria.test.strata:
            labels[members] = generator.permutation(labels[members])
        shuffled = Criteria(**vars(criteria) | {"test": RankSum(labels, criteria.test.stratum_d)})
        counts.append(sum(len(batch.a_e) for batch in find_edges(load, shuffled)))
    assert np.mean(counts) > 50
    found = relabelled_edges(load, criteria, 300, generator)
    assert found.counts.sum() == pytest.approx(np.mean(counts), rel=0.12)

    # One sample of pairs holds about seven true edges, so it takes forty to bring the error down to 6%.
    true_edges = sum(len(batch.a_e) for batch in find_edges(load, criteria))
    estimates = [relabelled_edges(load, criteria, 1, generator).true_edges for _ in range(40)]
    assert np.mean(estimates) == pytest.approx(true_edges, rel=0.2)
    monkeypatch.setattr(edges, "PAIRS_PER_TILE", 250**2)
    assert relabelled_edges(load, criteria, 1, generator).true_edges == true_edges


def test_q_values_rise_with_p_and_are_never_zero():
    edges_by_chance = edges.ChanceEdges(np.array([0.01, 0.002]), np.array([1.5, 0.4]))
    q = edges.q_values(np.array([0.01, 0.001, 0.002, 0.001]), edges_by_chance, resolution=0.1)
    assert q.tolist() == pytest.approx([2 / 4, 0.1 / 2, 0.5 / 3, 0.1 / 2])


def test_sampled_tiles_stand_for_all():
    tiles = edges.sample_tiles(20_000, np.random.default_rng(0))
    assert sum(weight for _, _, weight in tiles) == pytest.approx(79 * 80 / 2)
    assert len({(i, j) for i, j, _ in tiles if i <= j}) == len(tiles)
