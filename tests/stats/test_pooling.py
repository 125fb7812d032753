import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from exprlake.stats import pooling
from exprlake.stats.fdr import benjamini_hochberg, safe_null_share
from exprlake.stats.pooling import mixture_weights, pooled_test, study_scales
from exprlake.stats.resampling import flip_scores


def simulate(studies, tissues, seed, features=4000):
    """Studies of unequal scale and size, with gaps; variances that differ by feature; and a tenth true effects."""
    generator = np.random.default_rng(seed)
    tissue = np.arange(studies) * tissues // studies
    variance = (1 / generator.integers(5, 60, (2, studies))).sum(axis=0)
    is_true = np.arange(features) < features // 10
    effects = is_true * generator.choice([-1, 1], features) * generator.uniform(0.5, 3, features)
    effects = effects + generator.lognormal(-1, 0.5, features) * generator.normal(size=(studies, features))
    if tissues > 1:
        effects += generator.lognormal(-1, 0.5, features) * generator.normal(size=(tissues, features))[tissue]
    effects *= generator.lognormal(0, 0.4, (studies, 1))
    effects += np.sqrt(variance)[:, None] * generator.normal(size=effects.shape)
    effects[2:][generator.random((studies - 2, features)) < 0.3] = np.nan
    return is_true, effects.astype(np.float32), variance, tissue


@pytest.mark.parametrize(("studies", "tissues"), [(2, 1), (3, 1), (5, 1), (30, 1), (12, 4)])
def test_p_values_and_calls_hold_their_level(studies, tissues):
    null_p, calls, false_calls = [], 0, 0
    for seed in range(4):
        is_true, *data = simulate(studies, tissues, seed)
        p_values = pooled_test(*data).p_value_g
        is_called = safe_null_share(p_values) * benjamini_hochberg(p_values) <= 0.05
        null_p.append(p_values[~is_true])
        calls += is_called.sum()
        false_calls += is_called[~is_true].sum()
    for level in (0.05, 0.01):
        assert np.mean(np.concatenate(null_p) <= level) == pytest.approx(level, rel=0.3)
    assert calls > 0.5 * 4 * 400
    assert false_calls / calls < 1.5 * 0.05


def test_the_grids_likelihood_matches_dense_algebra():
    _, effects, variance, tissue = simulate(7, 3, 0, features=5)
    model = pooling._Hierarchy.of(variance, tissue)
    fit = model.fit(effects)
    for k in (0, 5, model.points // 2, model.points - 1):
        j, i = divmod(k, len(model.tissue_variances))
        full = np.diag(variance + model.study_variances[j]) + model.tissue_variances[i] * (tissue[:, None] == tissue)
        for g in range(5):
            known = ~np.isnan(effects[:, g])
            inverse, y = np.linalg.inv(full[np.ix_(known, known)]), effects[known, g].astype(float)
            z = inverse.sum(0) @ y / np.sqrt(inverse.sum())
            deviance = -np.linalg.slogdet(inverse)[1] + np.log(inverse.sum()) + y @ inverse @ y - z**2
            assert_allclose([fit.z_kg[k, g], fit.log_likelihood_kg[k, g]], [z, -deviance / 2], atol=1e-9)


def test_mixture_weights_reach_the_optimum_that_scipy_finds():
    generator = np.random.default_rng(0)
    values = generator.normal(size=3000) * generator.choice([1, 3], 3000, p=[0.8, 0.2])
    likelihood = stats.norm.pdf(values, scale=np.geomspace(0.5, 8, 9)[:, None])

    def loss(weights):
        return -np.log(weights @ likelihood).mean() + weights.sum()

    best = optimize.minimize(loss, np.full(9, 1 / 9), bounds=[(1e-12, 1)] * 9, tol=1e-12)
    assert loss(mixture_weights(likelihood)) < best.fun + 1e-5


def test_a_studys_scale_does_not_depend_on_which_features_it_chose():
    generator = np.random.default_rng(0)
    true = generator.standard_t(5, 8000)
    effects = true * np.array([[1.0], [1.0], [2.0]]) + 0.3 * generator.normal(size=(3, 8000))
    effects[1, abs(true) < 1.5] = np.nan
    scales = study_scales(effects.astype(np.float32), np.full(3, 0.09))
    assert_allclose(scales / scales[0], [1, 1, 2], rtol=0.05)


def test_the_result_does_not_depend_on_a_studys_units_or_on_the_blocks(monkeypatch):
    _, effects, variance, tissue = simulate(6, 2, 0, features=1000)
    expected = pooled_test(effects, variance, tissue)
    units = np.array([1, 8, 1, 0.25, 1, 1], np.float32)
    monkeypatch.setattr(pooling, "_BLOCK_VALUES", 1)
    rescaled = pooled_test(effects * units[:, None], variance * units**2, tissue)
    assert_allclose(rescaled.statistic_g, expected.statistic_g, atol=0.02)


def test_leaving_one_study_out_finds_the_worst_of_all(monkeypatch):
    _, *data = simulate(8, 3, 0, features=1000)
    ours = pooled_test(*data)
    monkeypatch.setattr(pooling, "MAX_LEFT_OUT", 8)
    exhaustive = pooled_test(*data).leave_one_out_p_g
    is_small = ours.p_value_g < 0.01
    assert np.mean(np.isclose(ours.leave_one_out_p_g, exhaustive)[is_small]) > 0.9
    assert np.median(exhaustive[is_small] / ours.p_value_g[is_small]) > 3


def test_sign_flips_of_the_scores_hold_their_level():
    is_true, *data = simulate(24, 12, 0)
    permuted, floor = flip_scores(pooled_test(*data).scores_gt, 10_000, seed=0)
    assert floor == 1 / 2048
    assert 0.03 < np.mean(permuted.p_value[~is_true] <= 0.05) < 0.06
    assert np.median(permuted.p_value[is_true]) < 0.005
