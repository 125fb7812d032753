import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from exprlake.stats.centring import less_means
from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.modulemap import ArrayNull, Calls, ConditionalNull, Judge
from exprlake.stats.modulemap.calls import pack
from exprlake.stats.modulemap.contrasts import welch_test


def unequal_genes(seed, sizes, noisy_arrays=False):
    """3,000 genes with standard deviations from 0.3 to 0.9, of which the first 40 share a programme."""
    generator = np.random.default_rng(seed)
    spreads = generator.uniform(0.3, 0.9, 3000)
    studies = []
    for size in sizes:
        activity = generator.normal(0, 1.2, (size, 1))
        values = generator.normal(0, spreads, (size, 3000))
        if noisy_arrays:
            values *= 0.7 + 0.3 * np.abs(activity)
        values[:, :40] += activity
        values[:, generator.random(3000) < 0.1] = np.nan
        studies.append(Calls.of(less_means(values)))
    return Calls.join(studies), np.cumsum([0, *sizes])


@pytest.mark.parametrize(("sizes", "noisy_arrays"), [([100] * 6, False), ([10] * 30, False), ([70] * 4, True)])
def test_the_stated_rate_holds_with_unequal_gene_variances(sizes, noisy_arrays):
    false = {"conditional": [], "paper": []}
    null_p = []
    for seed in range(8):
        calls, starts = unequal_genes(seed, sizes, noisy_arrays)
        cluster = calls.rows(np.arange(200))
        p_values = Judge(calls, 0.002, 200, ConditionalNull(calls, starts)).left_out(cluster).p_values
        paper_p = Judge(calls, 0.002, 200, ArrayNull(calls, "saddlepoint")).consistency(cluster).p_values
        null_p.append(p_values[40:])
        for name, own in (("conditional", p_values), ("paper", paper_p)):
            passed = benjamini_hochberg(own) <= 0.05
            assert passed[:40].sum() >= 39
            false[name].append(passed[40:].sum() / passed.sum())
    assert np.mean(false["conditional"]) <= 0.05
    assert np.mean(np.concatenate(null_p) <= 0.05) <= 0.06
    assert np.mean(false["paper"]) > 0.15


def test_with_even_arrays_the_test_is_near_the_exact_sum_of_hypergeometric_counts():
    generator = np.random.default_rng(0)
    starts = np.array([0, 30, 100, 170])
    # Each array has the same number of induced genes.
    values = generator.permuted(np.tile(2.0 * (np.arange(400) < 60), (170, 1)), axis=1)
    chosen = generator.random(170) < 0.2
    calls = Calls.of(values)
    mask = pack(np.array([chosen, np.zeros(170, bool)]))
    _, p_values = ConditionalNull(calls, starts).scores(calls.bits, mask, mask)
    for gene in np.argsort(p_values)[:30]:
        mass = np.ones(1)
        for moved, own in zip(np.split(values[:, gene] > 1, starts[1:-1]), np.split(chosen, starts[1:-1]), strict=True):
            mass = np.convolve(mass, stats.hypergeom.pmf(np.arange(own.sum() + 1), len(own), moved.sum(), own.sum()))
        exact = mass[np.sum(values[chosen, gene] > 1) :].sum()
        assert 0.9 * exact <= p_values[gene] <= 1.5 * exact


def test_welch_equals_scipy():
    generator = np.random.default_rng(0)
    cases, controls = generator.normal(1, 2, (20, 9)), generator.normal(0, 1, (20, 4))
    difference, error, p_values = welch_test(cases, controls)
    assert_allclose([difference / error, p_values], stats.ttest_ind(cases, controls, axis=1, equal_var=False))
