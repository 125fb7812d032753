import numpy as np
from numpy.testing import assert_allclose
from scipy.special import expit

from exprlake.stats.correction import Correction, ProfileFiller
from exprlake.stats.tissues import TissueCalls, calibrate


def low_rank(rows, seed=0):
    factors = np.random.default_rng(9).normal(size=(4, 600))
    return (8 + np.random.default_rng(seed).normal(size=(rows, 4)) @ factors).astype(np.float32)


def test_gaps_are_predicted_from_the_other_features():
    truth = low_rank(6, seed=1)
    values = truth.copy()
    values[:3, 200:] = np.nan
    values[3:][np.random.default_rng(0).random((3, 600)) < 0.2] = np.nan
    missing = np.isnan(values)
    Correction.fit(low_rank(30), np.full(30, -1), 5).fill(values, np.repeat([0, 1], 3))
    assert (values[~missing] == truth[~missing]).all()
    assert np.sqrt(np.mean((values - truth)[missing] ** 2)) < 0.1 * truth.std()


def test_the_directions_are_those_of_a_dense_svd_of_the_replicates_differences():
    profiles = np.random.default_rng(0).normal(size=(9, 200)).astype(np.float32)
    kinds = np.array([0, 0, 0, 1, 1, 2, -1, -1, 1])
    differences = np.vstack([profiles[kinds == kind] - profiles[kinds == kind].mean(axis=0) for kind in (0, 1)])
    expected = np.linalg.svd(differences)[2][:3]
    assert_allclose(abs(Correction.fit(profiles, kinds, 3).directions_kg @ expected.T), np.eye(3), atol=1e-4)
    assert len(Correction.fit(profiles, kinds, 20).directions_kg) == 4


def test_a_profile_that_is_left_out_does_not_predict_the_gaps_of_others():
    profiles = low_rank(12)
    profiles[:2, 300:] = np.nan
    alone = ProfileFiller(profiles).filled(np.arange(12) < 2)
    together = ProfileFiller(profiles).filled()[:2]
    errors = [np.abs(filled - low_rank(12)[:2]).mean() for filled in (alone, together)]
    assert errors[1] < errors[0] / 2


def test_confidence_is_calibrated():
    generator = np.random.default_rng(0)
    calls = TissueCalls(np.zeros(5000), np.ones(5000), generator.uniform(0, 0.3, 5000), generator.random(5000))
    truth = expit(calls.evidence @ [-2, 1, 1.5])
    coefficients = calibrate(calls, generator.random(5000) < truth, np.full(5000, 0.02))
    assert_allclose(calls.confidence(coefficients), truth, atol=0.04)
