import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.duration.hazard_regression import PHReg

import exprlake as xl
from exprlake.analyses.metagene import pages
from exprlake.analyses.metagene.overlap import ALSO_DERIVED
from exprlake.analyses.metagene.settings import FollowUpSettings
from exprlake.analyses.metagene.validation.clinical import adjusted, unadjusted
from exprlake.formats.gene_sets import write_gmt
from tests.analyses.metagene.cohort_builders import MODULE, QUICK, cohort, ingest
from tests.builders import write
from tests.shared_data import real_lake, shared

SETTINGS = QUICK | {"where": "study = 'A'", "validate": "study != 'A'", "covariates": "age,sex"}


def patchy():
    """It lacks the best gene, the age of three patients, and the follow-up of two."""
    sheet, values = cohort("B")
    sheet.loc[:2, "age"], sheet.loc[3:4, "time_months"] = np.nan, np.nan
    return sheet, values.drop(["G000", "G005"])


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    lake = ingest(xl.Lake(tmp_path_factory.mktemp("metagene") / "lake"), cohort("A"), patchy(), cohort("C"))
    return xl.metagene(lake, **SETTINGS)


def score_by_hand(values, genes):
    level = values.astype(np.float32).reindex(genes).dropna().apply(np.median)
    return ((level.rank() - 1) / (len(level) - 1)).to_numpy()


def cox_by_hand(sheet, score, covariates=("age", "male"), **options):
    rows = sheet.assign(score=score, male=sheet.sex == "male").dropna(
        subset=["time_months", "age"] if covariates else "time_months"
    )
    return PHReg(
        rows.time_months, rows[[*covariates, "score"]].astype(float), rows.event, ties="efron", **options
    ).fit()


def test_models_and_forests_equal_statsmodels_on_scores_made_by_hand(result):
    (sheet, values), signature = patchy(), result.frame("genes").query("selected").gene.tolist()
    score = score_by_hand(values, signature)
    assert_allclose(result.frame("scores").query("cohort == 'B'").score, score)
    models = result.frame("models").query("cohort == 'B'").set_index("model")
    for model, covariates in (("full", ("age", "male")), ("stepwise", ("male",)), ("alone", ())):
        expected = cox_by_hand(sheet, score, covariates)
        assert_allclose(models.loc[model, ["log_ratio", "std_error"]].tolist(), [expected.params[-1], expected.bse[-1]])
    clinical = cox_by_hand(sheet, sheet.age, ("male",))
    assert clinical.pvalues[1] > clinical.pvalues[0] and clinical.pvalues[1] > 0.05, "age goes first, by chance"
    assert models.samples.to_dict() == {"alone": 78, "full": 75, "stepwise": 75}
    assert models.coverage["full"] == 1 - 2 / len(signature)
    assert "Left out 3 patients with no age" in models.remark["full"]

    forest = result.frame("forest").query("cohort == 'B'")
    for _, rows in forest.query("replicate == 0").groupby("control"):
        genes = [signature[0]] * (rows["size"].iloc[0] - 1) + rows.gene.tolist()
        for row in rows.iloc[[0, 3, -1]].itertuples():
            expected = cox_by_hand(sheet, score_by_hand(values, genes[: row.size]))
            assert row.hazard_ratio == pytest.approx(np.exp(expected.params[-1]))
    own = forest.query("control == 'none'").set_index("gene")
    assert own.hazard_ratio["G005"] == own.hazard_ratio.shift()["G005"]
    assert own.hazard_ratio.iloc[-1] == models.hazard_ratio["full"]
    assert not forest.query("control == 'random' and gene in @values.index").gene.isin(signature).any()


def test_the_stratified_estimate_equals_statsmodels(result):
    scores = result.frame("scores").set_index("sample").score
    sheet = pd.concat([patchy()[0], cohort("C")[0]]).dropna(subset="time_months")
    expected = cox_by_hand(sheet, scores[sheet["sample"]].to_numpy(), (), strata=sheet.study.to_numpy())
    pooled = result.frame("pooled").query("method == 'stratified'")
    assert_allclose(pooled[["hazard_ratio", "p_value"]], [[np.exp(expected.params[0]), expected.pvalues[0]]], rtol=1e-6)


def test_untestable_cohorts_keep_their_row_and_say_why(lake):
    def spoilt(study, change):
        sheet, values = cohort(study, samples=30)
        return sheet.assign(**change(sheet)), values

    ingest(
        lake,
        cohort("A"),
        spoilt("CENSORED", lambda _: {"event": 0}),
        spoilt("CODED", lambda sheet: {"event": sheet.event + 1}),
        spoilt("NEGATIVE", lambda sheet: {"time_months": sheet.time_months.mask(sheet.index == 7, -2)}),
        spoilt("NO_AGE", lambda _: {"age": np.nan}),
        spoilt("NO_AGE_AT_EVENTS", lambda sheet: {"event": 1 * (sheet.index < 3), "age": sheet.age[3:]}),
        spoilt("ONE_PATIENT", lambda _: {"patient": "P1"}),
        spoilt("UNFOLLOWED", lambda _: {"time_months": np.nan}),
        (cohort("UNCOVERED")[0], cohort("UNCOVERED")[1][30:]),
    )
    result = xl.metagene(lake, **SETTINGS)
    survival = result.frame("survival").set_index("study")
    assert survival.status.to_dict() == {
        "CENSORED": "no_events",
        "CODED": "bad_follow_up",
        "NEGATIVE": "negative_time",
        "NO_AGE": "ok",
        "NO_AGE_AT_EVENTS": "missing_covariates",
        "ONE_PATIENT": "too_few_samples",
        "UNCOVERED": "low_coverage",
        "UNFOLLOWED": "no_follow_up",
    }
    assert survival.hazard_ratio.notna().equals(survival.status == "ok")
    assert "NEGATIVE: time_months is negative for sample NEGATIVE_7 (-2)." in result.notes
    assert "NO_AGE: age is missing for 30 of 30 and not used." in result.notes
    assert len(pages.pages(result)) == 10


def test_the_queries_agree_with_the_job(result, tmp_path):
    lake, (sheet, values) = result.lake, cohort("C")
    scores = xl.score(lake).sort_values("sample", ignore_index=True)
    assert_allclose(scores.score, result.frame("scores").sort_values("sample").score)
    rows = xl.prognosis(lake, covariates="age,sex").set_index("cohort")
    assert_allclose(rows.hazard_ratio[["B", "C"]], result.frame("survival").hazard_ratio)
    assert rows.overlap.dropna().to_dict() == {"A": ALSO_DERIVED, "pooled": "1 of 3 cohorts"}

    write_gmt(str(tmp_path / "sets.gmt"), {"SOME": [*MODULE[:3], "ABSENT"], "RARE": [MODULE[0], "X", "Y"]})
    own = xl.score(lake, where="study = 'C'", signatures=tmp_path / "sets.gmt", scoring="z-score").set_index(
        "signature"
    )
    standard = values.sub(values.mean(axis=1), axis=0).div(values.std(axis=1), axis=0)
    assert_allclose(own.score["SOME"], score_by_hand(standard, MODULE[:3]))
    assert (own.coverage["SOME"].iloc[0], own.score["RARE"].count()) == (0.75, 0)

    screened = xl.screen(lake, where="study = 'C'", covariates="age,sex", per="log2").set_index("gene")
    assert len(screened) == 300
    assert (screened.index[:10] < "G035").all()
    assert screened.p_value["G100"] == pytest.approx(
        cox_by_hand(sheet, values.loc["G100"].to_numpy()).pvalues[-1], rel=1e-4
    )


@pytest.mark.parametrize("scoring", ["median", "z-score"])
def test_a_new_sample_is_scored_alone_against_the_reference_as_it_was(lake, tmp_path, scoring):
    sheet, values = cohort("A")
    stored = xl.metagene(ingest(lake, (sheet, values)), scoring=scoring, **QUICK).frame("scores")
    new = values.iloc[:, :3].set_axis(["N0", "N1", "N2"], axis=1)
    new.iloc[:30, 2] = np.nan
    ingest(lake, (pd.DataFrame({"study": "NEW", "sample": new.columns}), new), (sheet, values + 3))
    assert_allclose(
        xl.score(lake, where="study = 'NEW'", reference="A", scoring=scoring).score, [*stored.score[:2], np.nan]
    )
    assert_allclose(xl.score(lake, where="sample = 'N1'", reference="A", scoring=scoring).score, stored.score[1])

    lake.ingest(write(tmp_path / "RATIOS.tsv", (new - 8).rename_axis("id")), scale="log-ratio")
    with pytest.raises(xl.InputError, match="levels compare only on one platform"):
        xl.score(lake, where="study = 'RATIOS'", reference="A")
    with pytest.raises(xl.InputError, match="scored no cohort 'NEW'"):
        xl.score(lake, reference="NEW")


def test_the_published_signature_in_real_cohorts():
    rows = xl.prognosis(real_lake(), signatures=shared("genesets/hypoxia.gmt"), model="alone", min_coverage=0)
    rows = rows.query("signature == 'BUFFA_HYPOXIA_METAGENE'").set_index("cohort")
    assert rows.hazard_ratio[["vantVeer2002", "Beer2002"]].tolist() == pytest.approx([8, 25], rel=0.1)
    assert (rows.lower[["vantVeer2002", "NKI2002", "Sotiriou2003"]] > 1).all()
    assert (rows.p_value[["GSE26901", "GSE5287", "TCGA-HNSC", "TCGA-LIHC"]] > 0.3).all()
    assert rows.status[["TCGA-PRAD", "GSE10846-CHOP"]].tolist() == ["no_events", "low_coverage"]


def test_long_numbers_stay_distinct_levels_of_a_factor():
    sheet = cohort("A")[0].assign(batch=np.tile([20100101.0, 20100102.0], 40))
    settings = FollowUpSettings(covariates="batch", factors="batch")
    assert adjusted(sheet, unadjusted(sheet, settings), settings).label_p == ["batch = 20100102"]
