import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import spearmanr

from exprlake.stats import metagene as stats

NAN = np.nan


@pytest.mark.parametrize("samples", [25, 140])
def test_excess_correlation_equals_a_loop_over_spearmans(samples):
    values = np.random.default_rng(0).normal(size=(30, samples)).round(1).astype(np.float32)
    rho, seeds = spearmanr(values.T).statistic, np.array([2, 7, 11])
    expected = [rho[g, seeds[seeds != g]].mean() - rho[g].mean() for g in range(30)]
    unit = stats.unit_ranks(values)
    assert_allclose(stats.excess_correlation(unit, seeds, samples)[0], expected, atol=1e-6)

    profiles, corrections = stats.seed_profiles(unit, np.array([[2, -1, 7, 11], [-1, -1, 4, -1]]))
    assert_allclose(unit[0] @ profiles[0], expected[0], atol=1e-6)
    assert not profiles[1].any() and not corrections[1].any()


def test_the_smaller_of_two_opposed_camps_of_seeds_goes_and_two_always_stay():
    sides = np.array([1, -1, 1, 1, -1])
    assert stats.agreeing_seeds(0.5 * np.outer(sides, sides)[None])[0].tolist() == (sides > 0).tolist()
    assert stats.agreeing_seeds(-np.ones((1, 4, 4))).sum() == 2


def test_moderation_adds_the_median_variance_of_the_connected_genes():
    variance = np.linspace(0, 1, 11)
    assert_allclose(stats.inverse_variance_weights(variance, variance > 0.55), 1 / (variance + 0.8))
    assert_allclose(stats.inverse_variance_weights(variance, variance > 0.95), 1 / (variance + 1 / 16))
    assert stats.inverse_variance_weights(variance, variance > 0.55, moderated=False)[0] == 1e12


def test_the_common_score_is_a_product():
    meta = np.array([[0.9, 0.8, 1.0], [0.9, 0.8, NAN], [1.0, NAN, NAN]])
    assert_allclose(stats.common_score(meta, 3), [0.72, NAN, NAN])
    assert_allclose(stats.common_score(meta, 2), [0.72, 0.36, NAN])
    assert (stats.passing_score(2), stats.passing_score(4)) == (0.5, 0.25)
