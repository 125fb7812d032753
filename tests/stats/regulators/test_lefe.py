import numpy as np
import pytest
from scipy import stats

from exprlake.stats.fdr import shuffle_fdr
from exprlake.stats.permutation import shuffled
from exprlake.stats.regulators.forest import importances, rank_codes
from exprlake.stats.regulators.lefe import Lefe, welch_permutation_test
from tests.oracles.regulators import IMPORTANCES, forest_case


def test_importances_match_random_forest():
    (values_gs, status_s), generator = forest_case(), np.random.default_rng(0)
    ours = np.mean([importances(rank_codes(values_gs), status_s, 400, generator) for _ in range(40)], axis=0)
    theirs = np.loadtxt(IMPORTANCES)
    assert stats.spearmanr(ours, theirs).statistic > 0.95
    # Each forest's figure has an SD near 1, so two means of 40 differ with an SD near 0.22.
    assert np.abs(ours - theirs).max() < 0.8


@pytest.mark.parametrize("samples", [4, 63, 64, 65, 300])
def test_only_the_gene_that_separates_matters(samples):
    status_s = np.arange(samples) % 2 == 0
    values_gs = np.vstack([status_s + np.linspace(0, 0.5, samples), np.ones((3, samples))])
    found = importances(rank_codes(values_gs), status_s, 200, np.random.default_rng(0))
    assert found[0] > 0 and not found[1:].any()


def test_welch_test_matches_scipy_and_holds_its_level():
    generator = np.random.default_rng(0)
    values = generator.normal(size=70) + 0.5 * (np.arange(70) < 10)
    method = stats.PermutationMethod(n_resamples=20_000, rng=generator)
    theirs = stats.ttest_ind(values[:10], values[10:], equal_var=False, alternative="greater", method=method)
    p, t = welch_permutation_test(values, 10, generator)
    assert (p, t) == (pytest.approx(theirs.pvalue, abs=0.04), pytest.approx(theirs.statistic))
    null = np.array([welch_permutation_test(generator.exponential(size=35), 5, generator)[0] for _ in range(1500)])
    assert 0.035 < np.mean(null <= 0.05) < 0.065
    assert welch_permutation_test(np.zeros(14), 2, generator) == (1, 0)


def test_a_planted_category_comes_first_and_hopeless_ones_stop_early():
    generator, status_s = np.random.default_rng(1), np.arange(80) < 30
    codes_gs = rank_codes(generator.normal(size=(200, 80)) + np.outer(np.arange(200) < 10, status_s))
    method = Lefe(trees=100, repeats=7, stop_early=True)
    planted, *rest = (method.score(codes_gs, status_s, rows, generator) for rows in np.arange(60).reshape(6, 10))
    assert planted.median_p < 0.002 < 0.05 < min(category.median_p for category in rest)
    assert planted.repeats == 7 and {category.repeats for category in rest} <= {1, 2, 3}


def test_shuffle_fdr_by_hand():
    null = np.array([[0.2, 0.6, 0.9], [0.5, 0.7, 0.8], [0.3, 0.95, 0.99]])
    # At 0.01, 0.02 and 0.5 there are 0, 0 and 3 null scores: rates of 1/4, 1/4/2 and 4/4/3.
    assert shuffle_fdr(np.array([0.5, 0.01, 0.02]), null) == pytest.approx([1 / 3, 1 / 8, 1 / 8])


def test_shuffles_stay_within_cohorts():
    rows = shuffled(np.tile(np.arange(30), (2, 1)), [10, 20], np.random.default_rng(0))
    assert (np.sort(rows[:, :10]) == np.arange(10)).all() and (rows[0] != rows[1]).any()


def test_forests_on_draws_of_a_large_cohort_find_a_rare_classs_category():
    generator, status_s = np.random.default_rng(2), np.arange(3000) < 60
    codes_gs = rank_codes(generator.normal(size=(200, 3000)) + np.outer(np.arange(200) < 10, status_s))
    method = Lefe(trees=100, repeats=5, max_samples=200)
    planted, *rest = (method.score(codes_gs, status_s, rows, generator) for rows in np.arange(60).reshape(6, 10))
    assert planted.median_p < 0.002 < 0.05 < min(category.median_p for category in rest)
