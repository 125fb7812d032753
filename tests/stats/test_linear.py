import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from exprlake.stats.linear import least_squares
from exprlake.stats.voom import lowess
from tests.oracles import limma


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("patients", ["none", "fixed", "random"])
def test_least_squares_matches_statsmodels(seed, patients):
    generator = np.random.default_rng(seed)
    patient = generator.integers(8, size=30)
    design = np.column_stack([np.ones(30), generator.normal(size=30), generator.integers(2, size=30)])
    values = generator.normal(1000, 1, (30, 5)).astype(np.float32)
    values[generator.random(values.shape) < 0.1] = np.nan
    weights = generator.lognormal(size=values.shape).astype(np.float32)
    ratios = generator.lognormal(size=5) if patients == "random" else None
    ours = least_squares(values, design, weights, None if patients == "none" else patient, ratios)

    for g in range(5):
        known = ~np.isnan(values[:, g])
        same = patient[known, None] == np.unique(patient[known])
        columns = np.column_stack([same, design[known, 1:]]) if patients == "fixed" else design[known]
        covariance = np.diag(1 / weights[known, g].astype(float))
        if patients == "random":
            covariance += ratios[g] * (same @ same.T)
        theirs = sm.GLS(values[known, g].astype(float), columns, covariance).fit()
        expected = [theirs.params[-1], theirs.normalized_cov_params[-1, -1], theirs.scale, theirs.df_resid]
        assert_allclose([part[g] for part in ours], expected, rtol=1e-7)


def test_a_feature_missing_on_one_side_has_no_estimate():
    design = np.column_stack([np.ones(6), [0, 0, 0, 1, 1, 1]])
    values = np.array([[1, 2, 3, np.nan, np.nan, np.nan], [np.nan] * 6]).T
    assert np.isnan(least_squares(values, design).estimate).all()


def test_lowess_matches_r():
    samples, values, _ = limma.unpaired()
    residuals = values.T - values.T.groupby(samples.case.to_numpy()).transform("mean")
    x = values.mean(axis=1).sort_values()
    y = np.sqrt((residuals**2).sum() / 5)[x.index]
    assert_allclose(lowess(x.to_numpy(), y.to_numpy(), 0.5), limma.answers()["lowess"], rtol=1e-4)
