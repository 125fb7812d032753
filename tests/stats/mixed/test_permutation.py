import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from exprlake.demo.designs import mixed_features, paper_samples
from exprlake.stats.mixed import Estimand, Shuffle, SignFlip, build_design, fit_mixed, parse_formula
from exprlake.stats.mixed.model import MixedModel
from exprlake.stats.mixed.reml import global_optimum
from exprlake.stats.resampling import Permuted
from tests.oracles import lmertest


def design_of(samples, formula=lmertest.FORMULA):
    return build_design(samples, parse_formula(formula), Estimand("disease", "cancer", "normal"))


def assert_level(p_values, alpha):
    """No more rejections than a valid test gives 999 times in 1,000, and not so few as to be useless."""
    rejected = np.sum(p_values <= alpha)
    assert 0.3 * alpha * len(p_values) < rejected <= stats.binom.ppf(0.999, len(p_values), alpha)


def test_both_default_p_values_hold_their_level():
    samples = paper_samples()
    design = design_of(samples)
    model, flip = design.model(), SignFlip(design, samples.tissue.factorize()[0], 10_000, seed=0)
    model_p, blocks = [], []
    for seed in range(10):
        values = mixed_features(samples, np.zeros(2000), seed)
        fit = fit_mixed(model, model.summarise(values))
        model_p.append(fit.p_value)
        blocks.append(flip(values, fit.ratios))
    permuted = Permuted.join(blocks)
    for p_values in (np.concatenate(model_p), permuted.p_value, permuted.pooled_p(permuted.observed)):
        for alpha in (0.05, 0.01, 0.001):
            assert_level(p_values, alpha)


def test_sign_flips_equal_dense_enumeration():
    samples = lmertest.few_tissues()
    design, tissue = design_of(samples), samples.tissue.factorize()[0]
    values = lmertest.features(samples, 3, 0).to_numpy(float)
    null = MixedModel(design.fixed_sc[:, :1], design.groups)
    ratios = global_optimum(null.plan, null.summarise(values), np.arange(3), 4).ratios
    split = np.eye(5)[tissue] * (design.fixed_sc[:, 1] - design.fixed_sc[:, 1].mean())[:, None]
    signs = np.array(list(itertools.product([1, -1], repeat=5)))
    expected = []
    for y, own in zip(values.T, ratios, strict=True):
        inverse = np.linalg.inv(
            np.eye(len(y)) + sum(r * (g[:, None] == g) for r, g in zip(own, design.groups, strict=True))
        )
        projection = inverse - np.outer(inverse.sum(0), inverse.sum(0)) / inverse.sum()
        statistic = (signs @ split.T @ projection @ y) ** 2 / np.diag(signs @ split.T @ projection @ split @ signs.T)
        expected.append(np.mean(statistic >= statistic[0] * (1 - 1e-9)))

    flip = SignFlip(design, tissue, 10_000, seed=0)
    assert flip.floor == 1 / 16
    assert_allclose(flip(values).p_value, expected)


def test_a_shuffle_refits_the_relabelled_model_and_keeps_each_tissues_counts():
    samples = lmertest.few_tissues()
    values = lmertest.features(samples, 10, 0).to_numpy()
    shuffle = Shuffle(design_of(samples), samples.tissue.factorize()[0], 100, seed=0)
    relabelled = samples.assign(disease=np.where(shuffle.labels(3), "cancer", "normal"))
    model = design_of(relabelled).model()

    assert pd.crosstab(relabelled.tissue, relabelled.disease).equals(pd.crosstab(samples.tissue, samples.disease))
    assert (relabelled.disease != samples.disease).mean() > 0.2
    assert_allclose(
        shuffle.refit(values, range(3, 4), None)[0], fit_mixed(model, model.summarise(values)).t ** 2, rtol=1e-3
    )


def test_shuffles_stop_early_whatever_the_block():
    samples = pd.DataFrame({"disease": ["cancer", "normal"] * 15})
    values = np.random.default_rng(0).normal(size=(30, 2000))
    values[::2, 0] += 3
    shuffle = Shuffle(design_of(samples, "disease"), None, 999, seed=0)
    together, apart = shuffle(values), shuffle(values[:, :7].copy())

    assert (together.p_value[0], together.draws[0]) == (pytest.approx(0.001), 999)
    assert np.median(together.draws) < 60
    assert_allclose(together.p_value[:7], apart.p_value)
    assert_level(together.p_value[1:], 0.05)
