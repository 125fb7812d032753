import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from exprlake import InputError
from exprlake.stats.mixed import Estimand, MixedModel, build_design, fit_mixed, parse_formula

CANCER = Estimand("disease", "cancer", "normal")


@pytest.fixture
def samples():
    generator = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "disease": ["cancer", "normal"] * 60,
            "study": np.repeat(list("abcdef"), 20),
            "tissue": "lung",
            "grade": generator.choice(["I", "II", "III"], 120),
            "age": generator.normal(60, 10, 120),
            "y": generator.normal(size=120) + np.repeat(generator.normal(size=6), 20),
        }
    )


def estimate(samples, formula, contrast):
    model = build_design(samples, parse_formula(formula), contrast).model()
    return fit_mixed(model, model.summarise(samples[["y"]].to_numpy())).estimate[0]


def test_nesting_and_case_are_read_as_in_lme4():
    assert str(parse_formula("expr ~ Disease + ( 1 | Study/patient ) + log(age)")) == (
        "y ~ disease + log(age) + (1|study) + (1|study:patient)"
    )


@pytest.mark.parametrize(
    "formula", ["disease + (age|study)", "disease + print(age)", "disease + age.real", "{age}", "(1|)"]
)
def test_other_formulas_are_refused(formula):
    with pytest.raises(InputError, match="Formula"):
        parse_formula(formula)


def test_named_contrasts_match_statsmodels(samples):
    theirs = smf.mixedlm("y ~ disease + grade + age", samples, groups="study").fit().params
    formula = "disease + grade + age + (1|study)"
    assert estimate(samples, formula, Estimand("grade", "III", "II")) == pytest.approx(
        theirs["grade[T.III]"] - theirs["grade[T.II]"], abs=1e-4
    )
    assert estimate(samples, formula, Estimand("age")) == pytest.approx(theirs["age"], abs=1e-5)


def test_under_an_interaction_the_contrast_is_the_mean_effect(samples):
    theirs = smf.ols("y ~ disease * age", samples).fit()
    effect = theirs.predict(samples.assign(disease="cancer")) - theirs.predict(samples.assign(disease="normal"))
    assert estimate(samples, "disease * age", CANCER) == pytest.approx(effect.mean())


def test_unidentified_terms_are_dropped_with_a_reason(samples):
    formula = parse_formula("disease + (1|tissue) + (1|study) + (1|tissue:disease) + (1|tissue:study) + (1|age)")
    design = build_design(samples, formula, CANCER)
    assert design.formula.random == (("study",),)
    for note, reason in zip(design.dropped, ["one level", "fixed terms", "exactly as", "one sample"], strict=True):
        assert reason in note


def test_a_confounded_contrast_names_the_columns(samples):
    samples["site"] = samples.disease.map({"cancer": "north", "normal": "south"})
    with pytest.raises(InputError, match="disease is confounded with site"):
        build_design(samples, parse_formula("disease + age + site"), CANCER)


def test_a_model_of_thousands_of_pairs_is_built_in_little_memory():
    number = np.arange(8000)
    tracemalloc.start()
    MixedModel(np.column_stack([np.ones(8000), number % 2]), [number // 2])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
