from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.stats.meta_analysis import combine_effects

from exprlake import InputError
from exprlake.stats.ranks import fractional_ranks
from exprlake.stats.survival import (
    FollowUp,
    backward_stepwise,
    fit_cox,
    fit_each,
    hazard_ratios,
    kaplan_meier,
    likelihood_ratio_p,
    proportional_hazards_p,
    random_effects,
    term_p_values,
)

ORACLES = Path(__file__).parents[2] / "oracles"
DATA = pd.read_csv(ORACLES / "coxph_data.tsv", sep="\t")
R = {
    key: rows.to_numpy()
    for key, rows in pd.read_csv(ORACLES / "coxph.tsv", sep="\t").groupby(["case", "measure"]).value
}
COLUMNS = np.column_stack([DATA.age, DATA.grade == 2, DATA.grade == 3, DATA.noise, DATA.node, DATA.score])
TERMS = ["age", "grade", "grade", "noise", "node", "score"]
FOLLOW_UP = FollowUp.of(DATA.time, DATA.event)


def lifetimes(generator, log_hazard):
    lifetime, followed = generator.exponential(np.exp(-log_hazard)), generator.uniform(0, 2, len(log_hazard))
    return np.minimum(lifetime, followed), lifetime <= followed


@pytest.mark.parametrize("case", ["efron", "breslow", "efron stratified", "breslow stratified"])
def test_fits_and_their_checks_equal_coxph(case):
    follow_up = FollowUp.of(DATA.time, DATA.event, DATA.site if "stratified" in case else None, case.split()[0])
    fit, fits = fit_cox(follow_up, COLUMNS), fit_each(follow_up, COLUMNS[:, :-1], COLUMNS.T[-1:])
    for found in (fit, fits):
        assert_allclose(found.coefficients.ravel(), R[case, "coefficient"], rtol=0, atol=1e-7)
        assert_allclose(found.std_errors.ravel(), R[case, "std_error"], rtol=0, atol=1e-7)
    assert_allclose([fit_cox(follow_up, COLUMNS[:, :0]).loglik, fit.loglik], R[case, "loglik"], rtol=1e-11)
    drift = proportional_hazards_p(follow_up, COLUMNS[:, :-1], COLUMNS.T[-1:], fits.reached, TERMS)
    assert_allclose(np.concatenate(list(drift.values())), R[case, "proportional_p"], atol=1e-6)
    if "stratified" not in case:
        assert_allclose(list(term_p_values(follow_up, COLUMNS, TERMS).values()), R[case, "drop1_p"], rtol=1e-6)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("seed", range(4))
def test_every_model_of_a_batch_equals_statsmodels(ties, seed):
    generator = np.random.default_rng(seed)
    samples = generator.integers(30, 90)
    covariates, scores = generator.normal(size=(samples, seed)), generator.lognormal(size=(19, samples))
    time, event = lifetimes(generator, covariates.sum(axis=1) + np.log(scores[0]))
    time = time.round(1 + seed % 2)
    fits = fit_each(FollowUp.of(time, event, ties=ties), covariates, scores)
    for b in (0, 15, 18):
        expected = PHReg(time, np.column_stack([covariates, scores[b]]), event, ties=ties)
        expected = expected.fit(start_params=0.9 * fits.coefficients[b])
        assert_allclose(fits.coefficients[b], expected.params, rtol=0, atol=1e-6)
        assert_allclose(fits.std_errors[b], expected.bse, rtol=0, atol=1e-6)
    alone = fit_each(FollowUp.of(time, event, ties=ties), covariates, scores[17:18])
    assert (alone.coefficients[0] == fits.coefficients[17]).all()


def test_aliased_columns_are_left_out_and_units_do_not_matter():
    fit = fit_cox(FOLLOW_UP, np.column_stack([np.full(len(DATA), 0.1), COLUMNS * 1e6 + 1e9, DATA.grade == 1]))
    assert fit.status.tolist() == ["aliased", *["ok"] * 6, "aliased"]
    assert_allclose(fit.coefficients[1:-1] * 1e6, R["efron", "coefficient"], atol=1e-7)


def test_an_infinite_coefficient_is_named_and_spares_the_others():
    never = (DATA.event == 0) & (DATA.site == 1)
    fit = fit_cox(FOLLOW_UP, np.column_stack([never, DATA.score]))
    assert fit.status.tolist() == ["monotone_likelihood", "ok"]
    without = fit_cox(FollowUp.of(DATA.time[~never], DATA.event[~never]), DATA[["score"]][~never])
    assert_allclose(fit.coefficients, [np.nan, without.coefficients[0]], atol=1e-6)
    for samples in (5, 20, 200):
        time = np.arange(samples)
        assert fit_cox(FollowUp.of(time, np.ones(samples)), -time[:, None]).status == ["monotone_likelihood"]


@pytest.mark.parametrize(
    ("time", "event", "cause"),
    [
        ([1, -2], [1, 1], "negative"),
        ([1, np.nan], [1, 1], "known"),
        ([1, 2], [0, 0], "no events"),
        ([1, 2], [1, 2], "must be 1"),
    ],
)
def test_bad_follow_up_is_refused(time, event, cause):
    with pytest.raises(InputError, match=cause):
        FollowUp.of(time, event)


def test_missing_covariates_are_refused():
    with pytest.raises(InputError, match="missing"):
        fit_cox(FOLLOW_UP, np.where(COLUMNS > 80, np.nan, COLUMNS))


def test_stepwise_removes_whole_terms_and_keeps_forced_ones():
    def kept(**options):
        return np.array(TERMS[:-1])[backward_stepwise(FOLLOW_UP, COLUMNS[:, :-1], TERMS[:-1], **options)].tolist()

    assert kept() == ["age", "grade", "grade"]
    assert kept(p_remove=1e-12) == []
    assert kept(p_remove=1e-12, forced=["noise"]) == ["noise"]


def test_intervals_cover_and_tests_keep_their_level():
    generator = np.random.default_rng(0)
    score, none, covered = fractional_ranks(np.arange(150)), np.empty((150, 0)), []
    for _ in range(400):
        follow_up = FollowUp.of(*lifetimes(generator, 1.5 * score))
        fit = fit_cox(follow_up, score[:, None])
        limits = hazard_ratios(fit.coefficients, fit.std_errors)
        covered.append(limits["lower"] < np.exp(1.5) < limits["upper"])
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)

    noise = generator.random((4000, 150))
    fits = fit_each(follow_up, none, noise)
    wald = hazard_ratios(fits.coefficients, fits.std_errors)["p_value"]
    drift = proportional_hazards_p(follow_up, none, noise, fits.reached, ["score"])["score"]
    for p in (wald, likelihood_ratio_p(fits, fit_cox(follow_up, none)), drift):
        assert np.mean(p < 0.05) == pytest.approx(0.05, abs=0.012)


def test_kaplan_meier_equals_survfit():
    curve = kaplan_meier(DATA.time, DATA.event)
    for ours, theirs in {
        "time": "time",
        "at_risk": "n.risk",
        "survival": "surv",
        "lower": "lower",
        "upper": "upper",
    }.items():
        assert_allclose(curve[ours], R["curve", theirs], rtol=1e-7)


def test_random_effects_equal_statsmodels():
    estimates, errors = np.array([0.1, 1.9, 0.8, -0.4]), np.array([0.3, 0.5, 0.2, 0.6])
    expected = combine_effects(estimates, errors**2, method_re="dl")
    wanted = [expected.mean_effect_re, expected.sd_eff_w_re, 4, expected.i2, expected.test_homogeneity().pvalue]
    assert_allclose(random_effects(estimates, errors), wanted)
    gapped = np.column_stack([[*estimates, np.nan], [0.1, *[np.nan] * 4], [np.nan] * 5])
    pooled = np.transpose(random_effects(gapped, np.append(errors, np.nan)[:, None]))
    assert_allclose(pooled, [wanted, [0.1, 0.3, 1, np.nan, np.nan], [np.nan, np.nan, 0, np.nan, np.nan]])
