import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.stats.meta_analysis import combine_effects

import exprlake as xl
from exprlake.analyses.survival import pages
from tests.analyses.metagene.cohort_builders import GENES, MODULE, cohort, ingest
from tests.shared_data import real_lake, shared

SIGNATURE = [*MODULE[:6], "-G200"]
ONCOTYPE = "MKI67,AURKA,BIRC5,CCNB1,MYBL2,MMP11,CTSV,GRB7,ERBB2,CD68,-ESR1,-PGR,-BCL2,-SCUBE2,-GSTM1,-BAG1"


def changed(study, change, **options):
    sheet, values = cohort(study, **options)
    return sheet.assign(**change(sheet)), values


def cox(sheet, score, covariates=(), **options):
    rows = sheet.assign(score=np.asarray(score), male=sheet.sex == "male").dropna(subset=[*covariates, "score"])
    columns = rows[[*covariates, "score"]].astype(float)
    return PHReg(rows.time_months, columns, rows.event, ties="efron", **options).fit()


@pytest.fixture(scope="module")
def cohorts():
    built = {
        "A": changed("A", lambda sheet: {"endpoint": "overall survival", "age": sheet.age[3:]}),
        "B": changed("B", lambda _: {"endpoint": "OS"}, signal=0.2),
        "C": changed("C", lambda _: {"endpoint": "relapse"}),
        "D": cohort("D"),
    }
    built["A"][1].loc["G006", "A_7"] = np.nan
    return built


@pytest.fixture(scope="module")
def followed(tmp_path_factory, cohorts):
    return ingest(xl.Lake(tmp_path_factory.mktemp("prognosis") / "lake"), *cohorts.values())


def test_both_models_equal_coxph_on_gsvas_scores(lake):
    oracle = json.loads((Path(__file__).parents[2] / "oracles" / "signatures.json").read_text())
    values = pd.DataFrame(oracle["values"], [f"G{i:02}" for i in range(60)], [f"S{i}" for i in range(40)]) + 8
    labels = {"time_months": oracle["time"], "event": oracle["event"], "age": oracle["age"]}
    ingest(lake, (pd.DataFrame({"study": "R", "sample": values.columns} | labels), values))
    sets = {"X_UP": oracle["sets"]["A"], "X_DN": oracle["sets"]["C"]}
    models = xl.survival(lake, signatures=sets, scoring="ssgsea").frame("models").set_index("model")
    for model, expected in oracle["models"].items():
        assert_allclose(models.loc[model, list(expected)].astype(float), list(expected.values()), rtol=1e-6)


def test_ratios_are_per_standard_deviation_of_the_scores_and_only_like_end_points_are_pooled(followed, cohorts):
    result = xl.survival(followed, genes=SIGNATURE, covariates="age,sex")
    rows = xl.prognosis(followed, genes=SIGNATURE, covariates="age,sex").set_index("cohort")
    scores = xl.score(followed, genes=SIGNATURE).groupby("cohort").score
    standard = {name: (score - score.mean()) / score.std() for name, score in scores}
    alone = {name: cox(sheet, standard[name]) for name, (sheet, _) in cohorts.items()}
    for name, (sheet, _) in cohorts.items():
        expected = [alone[name].params[-1], cox(sheet, standard[name], ["age", "male"]).params[-1]]
        assert_allclose(np.log(rows.loc[name, ["hazard_ratio", "adjusted_hazard_ratio"]].tolist()), expected, rtol=1e-6)

    assert rows.endpoint.to_dict() == {"A": "OS", "B": "OS", "C": "DFS", "D": "not stated", "pooled": "OS"}
    both = combine_effects(*np.transpose([[alone[n].params[0], alone[n].bse[0] ** 2] for n in "AB"]), method_re="dl")
    assert_allclose(
        rows.loc["pooled", ["hazard_ratio", "i_squared"]].tolist(), [np.exp(both.mean_effect_re), both.i2], rtol=1e-5
    )
    sheet = pd.concat([cohorts["A"][0], cohorts["B"][0]])
    stratified = cox(sheet, pd.concat([standard["A"], standard["B"]]), strata=sheet.study.to_numpy())
    assert_allclose(
        result.frame("pooled").query("method == 'stratified'").hazard_ratio, np.exp(stratified.params), rtol=1e-6
    )
    assert any("for overall survival in 2 lung cohorts" in line for line in result.summary)


def test_a_gene_is_its_log2_value_on_the_patients_who_have_it_and_the_screen_agrees(followed, cohorts):
    sheet, values = cohorts["A"]
    row = xl.prognosis(followed, genes="g006", where="study = 'A'", per="log2").iloc[0]
    assert (row.samples, np.log(row.hazard_ratio)) == pytest.approx(
        (79, cox(sheet, values.loc["G006"]).params[0]), rel=1e-5
    )

    columns = ["hazard_ratio", "p_value", "adjusted_hazard_ratio", "i_squared", "events"]
    screened = xl.screen(followed).set_index(["gene", "cohort"])
    single = xl.prognosis(followed, genes="G010").set_index("cohort")
    assert_allclose(
        screened.loc["G010"].loc[single.index, columns].astype(float), single[columns].astype(float), rtol=1e-4
    )
    assert screened.index[0][1] == "pooled"
    assert (screened.xs("C", level="cohort").index[:10] < "G035").all()
    assert 0.02 < (screened.loc[GENES[60:]].p_value < 0.05).mean() < 0.08


def test_random_signatures_keep_their_level_where_many_genes_are_prognostic(lake):
    ingest(lake, *(cohort(name, samples=50) for name in "ABC"))
    generator = np.random.default_rng(0)
    sets = {f"S{i}": generator.choice(GENES, 20, replace=False) for i in range(200)}
    rows = xl.prognosis(lake, signatures=sets, covariates="none")
    pooled = rows[rows.cohort == "pooled"]
    assert (pooled.p_value <= 0.05).mean() > 0.2
    assert 0.01 <= (pooled.random_p <= 0.05).mean() <= 0.1
    assert 0.01 <= (rows.random_p <= 0.05).mean() <= 0.1
    assert xl.prognosis(lake, genes=MODULE[:20]).random_p.iloc[-1] <= 0.05


@pytest.mark.parametrize("codes", [(1, 2), ("Alive", "Dead"), ("0:LIVING", "1:DECEASED")])
def test_event_codes_bad_times_normals_and_second_samples(lake, codes):
    sheet, values = cohort("A")
    messy = sheet.assign(outcome=np.array(codes)[sheet.event], disease="cancer", patient=np.arange(80) % 75)
    messy.loc[10:19, "disease"] = "normal"
    messy.loc[20, "time_months"] = -2
    result = xl.survival(ingest(lake, (messy, values)), genes="G005", per="log2", event_column="outcome")
    kept = np.r_[:10, 21:75]
    expected = cox(sheet.iloc[kept], values.loc["G005"].iloc[kept]).params[0]
    assert result.frame("models").loc[0, ["samples", "log_ratio"]].tolist() == pytest.approx([64, expected], rel=1e-5)
    assert "negative" in result.frame("roles").reason[20]


def test_a_time_that_only_the_dead_have_stops_the_run(lake, refusal):
    ingest(lake, changed("A", lambda sheet: {"time_months": sheet.time_months.where(sheet.event == 1)}), cohort("B"))
    assert "In A, time_months is empty for all" in refusal("prognosis", lake, "--genes", "G005")
    assert len(xl.prognosis(lake, genes="G005", where="study = 'B'")) == 1


def test_untestable_cohorts_keep_their_row_and_say_why(lake, refusal):
    ingest(
        lake,
        changed("CENSORED", lambda _: {"event": 0}),
        changed("NO_AGE", lambda _: {"age": np.nan}),
        changed("NO_AGE_AT_EVENTS", lambda sheet: {"event": 1 * (sheet.index < 3), "age": sheet.age[3:]}),
        changed("ONE_PATIENT", lambda _: {"patient": "P1"}),
        (cohort("UNCOVERED")[0], cohort("UNCOVERED")[1][30:]),
    )
    result = xl.survival(lake, genes=SIGNATURE, model="full", every_gene=True)
    rows = result.frame("models").query("model == 'full'").set_index("study")
    assert rows.status.tolist() == ["no_events", "ok", "missing_covariates", "too_few_samples", "low_coverage"]
    assert rows.hazard_ratio.notna().equals(rows.status == "ok")
    assert "Not tested in CENSORED: there are no events." in result.notes
    assert len(pages.pages(result)) == 6
    for command in (["prognosis", "--genes", "G005"], ["survival", "--genes", "G005"], ["screen"]):
        assert "Nothing could be tested" in refusal(command[0], lake, *command[1:], "--where", "study = 'CENSORED'")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "Name a signature"),
        (["--genes", "G0055"], "Did you mean 'G055'"),
        (["--genes", "G005,-G005"], "G005 has two weights"),
        (["--genes", "G005:0"], "weight other than 0"),
        (["--result", "diferential"], "Did you mean 'differential'"),
        (["--result", "differential"], "Run exprlake differential first"),
        (["--genes", "G005", "--covariates", "aeg"], "Did you mean 'age'"),
        (["--genes", "G005", "--figures", "x.png"], "figures"),
    ],
)
def test_bad_input_is_named(followed, refusal, options, cause):
    assert cause in refusal("prognosis", followed, *options)


def test_figures_reach_a_file_with_names_as_text(followed, tmp_path, cli):
    options = ["--genes", "<b>x=G005,G006", "--figures", tmp_path / "km.html"]
    assert cli("prognosis", "--lake", followed.storage.uri, *options)[0] == 0
    page = (tmp_path / "km.html").read_text()
    assert page.count("<figure>") == 4
    assert "<b>x" not in page and r"\u003cb\u003ex" not in page


def test_methods_and_captions_follow_the_run(followed):
    def words(**settings):
        result = xl.survival(followed, name="words", genes=SIGNATURE, every_gene=True, **settings)
        blocks = [block for page in pages.pages(result) for section in page.sections for block in section.blocks]
        captions = [getattr(block, "caption", block) for block in [*blocks, *pages.gene_blocks(result)[1:]]]
        return " ".join([*result.summary, pages.methods(result), *captions])

    usual, bare, paper = words(), words(covariates="none", random_sets=0), words(preset="paper")
    for phrase in ("adjusted for age", "999 random", "per standard deviation", "percentiles", "320 patients of 4"):
        assert phrase in usual
    assert " adjusted" not in bare and "random sign" not in bare and "random ones" not in bare
    assert "standard deviation" not in paper and "backward selection" in paper and "median of its genes" in paper


def test_signed_oncotype_genes_are_prognostic_and_unsigned_ones_are_caught(caplog):
    signed = xl.prognosis(real_lake(), genes=ONCOTYPE, where="study = 'NKI2002'").iloc[0]
    assert signed.lower > 1.5 and signed.random_p < 0.01 and signed.c_index > 0.7
    assert "no signs" not in caplog.text
    unsigned = xl.prognosis(real_lake(), genes=ONCOTYPE.replace("-", ""), where="tissue = 'breast'", random_sets=0)
    assert {"ESR1", "PGR"} <= set(unsigned.opposed_genes[0].split(", "))
    assert "no signs" in caplog.text


def test_tcga_barcodes_keep_a_patients_normal_out_of_the_model(lake):
    folder = shared().parent / "cases" / "tcga-normals-in-survival"
    if not folder.is_dir():
        pytest.skip(f"needs {folder}")
    lake.ingest(folder / "m.tsv", samples=folder / "s.tsv")
    models = xl.survival(lake, signatures=folder / "sig.gmt", preset="paper").frame("models")
    [model] = models.query("model == 'alone'").itertuples()
    assert (model.samples, model.events) == (60, 46)
    assert model.hazard_ratio == pytest.approx(5.85, abs=0.005)  # as R's coxph gives
