import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from exprlake.stats.mixed import Estimand, build_design, fit_mixed, moderated_fit, parse_formula
from exprlake.stats.mixed.passes import surface
from exprlake.stats.mixed.reml import criterion, exact_hessian
from exprlake.stats.moderation import moderate
from tests.oracles import lmertest

CANCER = Estimand("disease", "cancer", "normal")


def fit(samples, values, formula=lmertest.FORMULA, weights=None):
    model = build_design(samples, parse_formula(formula), CANCER).model()
    return fit_mixed(model, model.summarise(np.asarray(values), weights_sg=weights))


@pytest.mark.parametrize("case", lmertest.CASES)
def test_agrees_with_lmertest(case):
    samples, values, formula = lmertest.CASES[case]()
    ours = fit(samples, values, formula, lmertest.weights_of(case, values))
    theirs = lmertest.answers(case)

    assert set(ours.status) == {"ok"}
    assert np.max(ours.reml - theirs.reml) < 1e-4
    # Where lme4 stopped short of our optimum its other figures are not the model's.
    same = (theirs.reml - ours.reml < 1e-4).to_numpy()
    assert same.mean() > 0.95
    assert np.max((abs(ours.estimate - theirs.estimate) / theirs.std_error)[same]) < 1e-3
    assert_allclose(ours.std_error[same], theirs.std_error[same], rtol=1e-3)
    assert_allclose(ours.df[same], theirs.df[same], rtol=1e-2)


def repeated_measures(disease):
    """Null fits on four patients of two samples, who differ so much that their variance is never estimated as zero."""
    generator = np.random.default_rng(0)
    samples = pd.DataFrame({"disease": disease, "patient": np.arange(8) // 2})
    sd_g = np.sqrt(6 / generator.chisquare(6, 300))
    values_sg = sd_g * generator.normal(size=(8, 300)) + np.repeat([0, 30, 10, 50], 2)[:, None]
    return fit(samples, values_sg, "y ~ disease + (1|patient)"), values_sg


def test_within_patients_moderation_gives_the_moderated_paired_test():
    plain, values_sg = repeated_measures(["cancer", "normal"] * 4)
    variance_g, prior_df = moderate(np.var(values_sg[::2] - values_sg[1::2], axis=0, ddof=1), np.full(300, 3))
    ours = moderated_fit(plain, np.ones(300))
    assert_allclose(ours.std_error, np.sqrt(variance_g / 4), rtol=1e-3)
    assert_allclose(ours.df, 3 + prior_df, rtol=1e-3)


def test_between_patients_moderation_adds_nothing():
    plain, _ = repeated_measures(["cancer"] * 4 + ["normal"] * 4)
    assert_allclose(moderated_fit(plain, np.ones(300)).p_value, plain.p_value, rtol=1e-3)


def dense_criterion(design, y, ratios):
    x, n = design.fixed_sc, len(y)
    v = np.eye(n) + sum(ratio * (group[:, None] == group) for ratio, group in zip(ratios, design.groups, strict=True))
    inverse = np.linalg.inv(v)
    information = x.T @ inverse @ x
    residual = y @ (inverse - inverse @ x @ np.linalg.solve(information, x.T @ inverse)) @ y
    return criterion(np.linalg.slogdet(v)[1] + np.linalg.slogdet(information)[1], residual, n - x.shape[1])


@pytest.mark.parametrize("seed", range(5))
def test_criterion_and_derivatives_match_dense_algebra(seed):
    generator = np.random.default_rng(seed)
    samples = pd.DataFrame(
        {name: generator.integers(levels, size=70) for name, levels in zip("abc", (4, 7, 20), strict=True)}
    )
    samples = samples.assign(disease=generator.choice(["cancer", "normal"], 70), age=generator.normal(60, 9, 70))
    design = build_design(samples, parse_formula("disease + age + (1|a) + (1|b) + (1|a:c)"), CANCER)
    y, ratios = generator.normal(size=70), generator.lognormal(size=3) * [1, 1, seed % 2]
    model, features = design.model(), np.arange(1)
    sums = model.summarise(y[:, None])
    at = surface(model.plan, sums, features, ratios[None], True)

    def dense(*moves):
        return dense_criterion(design, y, ratios + sum(moves))

    steps = 1e-4 * np.eye(3)
    gradient = [(dense(a) - dense(-a)) / 2e-4 for a in steps]
    hessian = [[(dense(a, b) - dense(a, -b) - dense(-a, b) + dense(-a, -b)) / 4e-8 for a in steps] for b in steps]
    assert_allclose(criterion(at.log_det, at.residual, sums.freedom), dense(), rtol=1e-10)
    assert_allclose(at.trace[0] - at.norm[0] * sums.freedom / at.residual, gradient, atol=1e-4)
    assert_allclose(exact_hessian(model.plan, sums, features, ratios[None], at)[0], hessian, rtol=1e-3, atol=1e-3)


def test_with_no_random_terms_it_is_students_t_test():
    samples = pd.DataFrame({"disease": ["cancer"] * 9 + ["normal"] * 7})
    values = np.random.default_rng(0).normal(size=(16, 20))
    assert_allclose(fit(samples, values, "y ~ disease").p_value, stats.ttest_ind(values[:9], values[9:]).pvalue)


def test_a_feature_does_not_depend_on_its_neighbours():
    samples, values, _ = lmertest.missing()
    together, apart = fit(samples, values), fit(samples, values.iloc[:, 37:40])
    assert_allclose(together.p_value[37:40], apart.p_value, rtol=1e-9)


def test_features_that_cannot_be_fitted_say_why():
    samples = lmertest.few_tissues()
    values = lmertest.features(samples, 5, 0).to_numpy(copy=True)
    cancer = (samples.disease == "cancer").to_numpy()
    values[:, 1], values[cancer, 2], values[2:, 3], values[:, 4] = 7, np.nan, np.nan, cancer
    fitted = fit(samples, values)
    assert_array_equal(fitted.status, ["ok", "constant", "not_estimable", "too_few_samples", "no_residual_variance"])
    assert np.isnan(fitted.estimate[1:]).all()


def test_a_term_that_one_features_samples_cannot_identify_is_left_out_of_its_fit():
    samples = lmertest.few_tissues()
    values, skin = lmertest.features(samples, 20, 1), samples.tissue == "skin"
    with_gaps, alone = fit(samples, values.where(skin, axis=0)), fit(samples[skin], values[skin])
    assert_allclose(with_gaps.std_error, alone.std_error, rtol=1e-3)
    assert_allclose(with_gaps.df, alone.df, rtol=1e-2)
