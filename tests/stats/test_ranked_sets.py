import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from exprlake.stats.ranked_sets import mean_correlations, ranked_set_test, within_strata
from tests.oracles import limma


def members_of(sets, genes):
    return sparse.csr_array(np.array([np.isin(np.arange(genes), own) for own in sets], int))


def test_with_all_variance_taken_for_noise_it_is_camera():
    members = members_of([range(10), range(10, 40), range(40, 45)], 150)
    t = np.array(limma.answers()["unpaired"]["t"])
    ours = ranked_set_test(t, members, np.full(3, 0.05), noise_variance=np.inf)
    assert_allclose(ours.p_value, limma.answers()["camera"], rtol=1e-4)


def test_sets_of_correlated_null_genes_pass_at_the_stated_rate():
    generator = np.random.default_rng(0)
    sets, size, samples = 1000, 20, 40
    shared = np.repeat(generator.normal(size=(samples, sets)), size, axis=1)
    values = np.sqrt(0.3) * shared + np.sqrt(0.7) * generator.normal(size=(samples, sets * size))
    members = sparse.csr_array(sparse.kron(sparse.eye_array(sets), np.ones((1, size))))
    correlation, counts = mean_correlations(values[1:], members)

    assert correlation.mean() == pytest.approx(0.3, abs=0.02)
    assert set(counts) == {size}
    assert np.mean(ranked_set_test(values[0], members, correlation, 39).p_value < 0.05) == pytest.approx(0.05, abs=0.02)
    assert np.mean(ranked_set_test(values[0], members, 0 * correlation).p_value < 0.05) > 0.3


def test_sets_of_widely_measured_genes_pass_at_the_stated_rate():
    generator = np.random.default_rng(0)
    coverage = np.repeat([2, 20], [4000, 1000])
    statistic = generator.normal(np.where(coverage > 2, 0.5, 0), np.where(coverage > 2, 3, 1))
    members = members_of([4000 + generator.choice(1000, 30, replace=False) for _ in range(1000)], 5000)

    def passing(values):
        return np.mean(ranked_set_test(values, members, np.zeros(1000)).p_value < 0.05)

    assert passing(within_strata(statistic, coverage)) == pytest.approx(0.05, abs=0.02)
    assert passing(statistic) > 0.3
