import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from exprlake.stats.groups import group_moments
from exprlake.stats.streams import stream
from exprlake.stats.xpn import Options, fit_blocks, join, pooled_maps, references, xpn
from exprlake.stats.xpn.model import ROUGH, moments_by

CLUSTER_G, QUICK = np.arange(120) % 3, Options(gene_clusters=8, sample_clusters=3, repeats=5)


def planted(seed, sizes=(30, 30, 30, 30), noise=0.3):
    generator, group_s = stream(seed), np.repeat(np.arange(4), sizes)
    pattern = generator.normal(size=(4, 3))
    pattern = ((pattern - pattern.mean(axis=0)) / pattern.std(axis=0))[:, CLUSTER_G]
    slope, level = generator.uniform(0.5, 2, 120), generator.normal(8, 1, 120)
    values = pattern[group_s] * slope + level + generator.normal(0, noise, (len(group_s), 120))
    return values, group_s, (pattern, slope, level)


def fit(values, group_s):
    return fit_blocks(group_moments(values, group_s, 4), CLUSTER_G)


def rebuilt(*cohorts):
    maps = pooled_maps([fit(values, group_s) for values, group_s, _ in cohorts])
    return [
        scale * values + offset[group_s] for (values, group_s, _), (scale, offset) in zip(cohorts, maps, strict=True)
    ]


def by_the_equations(x, group_s):
    """Shabalin's cycle for one feature cluster, written out on the values themselves."""
    a, b, s2 = np.zeros(4), np.ones(x.shape[1]), np.ones(x.shape[1])
    for _ in range(100):
        c = (x - np.outer(a[group_s], b)).mean(axis=0)
        b = -b if b.sum() < 0 else b
        a = np.array([((x[group_s == j].mean(axis=0) - c) * b / s2).sum() / (b**2 / s2).sum() for j in range(4)])
        a = (a - a.mean()) / a.std()
        b = a[group_s] @ (x - c) / (a[group_s] ** 2).sum()
        s2 = ((x - c - np.outer(a[group_s], b)) ** 2).mean(axis=0)
    return a, b, c, s2


def test_the_fit_equals_the_published_cycle():
    values, group_s, _ = planted(0, (5, 9, 14, 20), noise=2)
    model, own = fit(values, group_s), CLUSTER_G == 1
    ours = model.pattern_jg[:, 1], model.slope_g[own], model.level_g[own], model.variance_g[own]
    assert_allclose(np.hstack(ours), np.hstack(by_the_equations(values[:, own], group_s)), atol=1e-6)


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_the_quick_fit_of_all_repeats_equals_the_exact_one(gaps):
    values, group_s, _ = planted(0, (50, 60, 70, 120), noise=2)
    values[stream(1).random(values.shape) < gaps] = np.nan
    labellings = [np.roll(group_s, 20), group_s]
    for label_s, moments in zip(labellings, moments_by(values.astype(np.float32), labellings), strict=True):
        assert_allclose(np.vstack(fit_blocks(moments, CLUSTER_G, ROUGH)), np.vstack(fit(values, label_s)), atol=1e-3)


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_planted_parameters_are_recovered(gaps):
    values, group_s, (pattern, slope, level) = planted(0)
    model = fit(np.where(stream(1).random(values.shape) < gaps, np.nan, values), group_s)
    assert_allclose(model.pattern_jg, pattern, atol=0.03)
    assert_allclose([model.slope_g, model.level_g], [slope, level], atol=0.12)
    assert model.variance_g.mean() == pytest.approx(0.09, rel=0.05)


def test_with_fixed_clusters_twins_are_unchanged_and_order_does_not_matter():
    first, second = planted(0), planted(1, (5, 9, 14, 20))
    assert_allclose(rebuilt(first, first), [first[0]] * 2)
    assert_allclose(np.vstack(rebuilt(first, second)), np.vstack(rebuilt(second, first)[::-1]))


def two_platforms(sizes=(45, 60)):
    generator, cohorts = stream(0), []
    for size, gain in zip(sizes, (1, 0.5), strict=True):
        values = generator.normal(0, 0.5, (size, 400))
        values[::3, :60] += 2
        cohorts.append((gain * values + generator.normal(8, 1, 400)).astype(np.float32))
    return cohorts


@pytest.mark.parametrize("clustering", ["joint", "separate"])
def test_the_platform_vanishes_and_the_subtype_stays(clustering):
    cohorts = two_platforms()
    assert xpn(*cohorts, QUICK._replace(clustering=clustering)) == (400, 0, 3)
    assert np.abs(cohorts[0].mean(axis=0) - cohorts[1].mean(axis=0)).mean() < 0.05
    assert np.median(cohorts[0].std(axis=0) / cohorts[1].std(axis=0)) == pytest.approx(1, abs=0.05)
    for values in cohorts:
        assert (values[::3, :60] - values[1::3, :60]).mean() == pytest.approx(2 * (45 + 60 * 0.5) / 105, rel=0.1)


def test_constant_lone_and_gappy_features_stay_finite():
    first, second = two_platforms()
    first[:, 0], first[:, 1], second[:, 1], second[:, 2], first[2:, 3], first[5:, 4] = 5, 5, 7, np.nan, np.nan, np.nan
    before = np.vstack([first, second])
    assert xpn(first, second, QUICK)[:2] == (396, 3)
    after = np.vstack([first, second])
    assert_array_equal(np.isfinite(after), np.isfinite(before))
    assert_allclose(first[:, 0], before[:, 0].mean(), rtol=1e-6)
    assert_allclose(after[:, 1], before[:, 1].mean(), rtol=1e-6)
    assert_array_equal(after[:, 2], before[:, 2])
    assert np.nanmax(np.abs(after - np.nanmean(after, axis=0))) < 4


def test_cohorts_that_cannot_share_the_clusters_get_fewer():
    assert xpn(*two_platforms((5, 60)), Options(repeats=2)).sample_clusters == 2
    first, second = np.zeros((2, 20, 100))
    first[:, :50], second[:, 50:] = stream(0).normal(0, 5, (2, 20, 1))
    first, second = (values + stream(k).normal(0, 0.01, (20, 100)) for k, values in enumerate([first, second]))
    assert xpn(first, second, Options(repeats=2)).sample_clusters < 5
    assert np.isfinite([first, second]).all()


def test_a_feature_that_the_clusters_fit_exactly_gets_no_noise_from_rounding():
    first, second = two_platforms((6, 60))
    first[:, 0] = np.where(np.arange(6) % 3, 0, 50)
    precise = first.astype(float), second.astype(float)
    for cohorts in ((first, second), precise):
        xpn(*cohorts, QUICK._replace(sample_clusters=2))
    assert_allclose(first[:, 0], precise[0][:, 0], atol=0.02)


def three_subtypes(size, gain, generator):
    values = generator.normal(0, 0.5, (size, 400)) + 2 * (np.arange(size)[:, None] % 3 == np.arange(400) // 60)
    return (gain * values + generator.normal(8, 1, 400)).astype(np.float32)


@pytest.mark.parametrize("clustering", ["joint", "separate"])
def test_joining_a_reference_is_the_limit_of_merging_with_a_large_cohort(clustering):
    options, generator = Options(8, 3, 10, clustering), stream(0)
    large, small = three_subtypes(1200, 1, generator), three_subtypes(24, 0.5, generator)
    small[generator.random(small.shape) < 0.02] = np.nan
    [reference], joined = references(large, [3], options), small.copy()
    assert join(joined, reference, options) >= 2
    xpn(large, small, options)
    assert_array_equal(np.isnan(joined), np.isnan(small))
    assert np.nanstd(joined - small) < 0.1 * np.nanstd(small, axis=0).mean()


def test_joining_shifts_constant_features_and_leaves_lone_ones():
    large, small = two_platforms((90, 20))
    large[:, 0], small[:, 1], large[:, 2], small[:, 3] = 5, 7, np.nan, np.nan
    [reference], before = references(large, [3], QUICK), small.copy()
    join(small, reference, QUICK)
    assert_allclose(small[:, 0], before[:, 0] - before[:, 0].mean() + 5, atol=1e-5)
    assert_allclose(small[:, 1], large[:, 1].mean(), atol=1e-5)
    assert_allclose(small[:, 2:4], before[:, 2:4], atol=1e-5)
