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


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("I((lambda: (exec)(age))())", "unknown function"),
        ("I((exec)(age))", "unknown function exec"),
        ("I(log(age)(age))", "unknown function"),
        ("I(age if age else age)", "cannot read its fixed terms"),
        ("I(age for age in age)", "cannot read its fixed terms"),
        ("I((age, age))", "is not arithmetic on columns"),
        ("I(age*9**9**9)", "a power must raise a column to a number up to 10"),
        ("I(age**99999)", "a power must raise a column"),
        ("I(age + ((9**9)**9)**9)", "a power must raise a column"),
        ("poly(age, 100000)", "whole number from 1 to 20"),
        ("poly(age, degree=9*9)", "whole number from 1 to 20"),
        ("bs(age, df=100000)", "whole number from 1 to 20"),
        ("C(grade, levels=age)", "takes one column"),
        ("log(*age)", "is not arithmetic on columns"),
        ("poly(age, **age)", "takes one column and degree"),
        ("(age + grade)^99", "whole number from 1 to 10"),
        ("*".join(f"x{i}" for i in range(40)), "expands to over 200 terms"),
        ("age + " * 500 + "age", "the limit is 2,000"),
        ("(" * 900 + "age" + ")" * 900, "cannot read its fixed terms"),
    ],
    ids=lambda text: text[:30],
)
def test_a_formula_can_neither_run_code_nor_hang(terms, cause):
    with pytest.raises(InputError, match=cause):
        parse_formula(f"y ~ disease + {terms}")


@pytest.mark.parametrize(
    ("terms", "columns"),
    [
        ("I(age^2) + I(-age / 10 + 1.5)", 2),
        ("log2(age + 1) + I(age**-0.5)", 2),
        ("poly(age, 3)", 3),
        ("bs(age, df=4, degree=2)", 4),
        ("cr(age, df=3) - 1", 2),
        ("(C(grade) + scale(age))^2", 5),
        ("class + class:age", 5),
    ],
)
def test_ordinary_formulas_still_build(samples, terms, columns):
    samples["class"] = samples.grade
    design = build_design(samples, parse_formula(f"y ~ disease + {terms}"), CANCER)
    assert design.fixed_sc.shape[1] == 2 + columns


def test_an_interaction_of_too_many_levels_is_refused_before_it_is_built(samples):
    with pytest.raises(InputError, match=r"over 500 levels"):
        build_design(samples, parse_formula("disease + C(age):C(y)"), CANCER)


def test_a_grouping_that_is_the_contrast_stops_the_run(samples):
    samples["site"] = samples.disease.map({"cancer": "north", "normal": "south"})
    with pytest.raises(InputError, match="disease is confounded with site"):
        build_design(samples, parse_formula("disease + (1|site)"), CANCER)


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
