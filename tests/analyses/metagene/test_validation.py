import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.duration.hazard_regression import PHReg

import exprlake as xl
from exprlake.analyses.metagene import pages
from exprlake.analyses.signatures.cohorts import ALSO_DERIVED, HARMONISED, harmonised_with
from exprlake.compendium.studies import Study
from tests.analyses.metagene.cohort_builders import QUICK, cohort, ingest
from tests.builders import write
from tests.shared_data import real_lake, shared


def borrowing(study, source, count):
    """A cohort whose last samples are specimens of ``source``, under other names and on another platform."""
    (sheet, values), generator = cohort(study), np.random.default_rng(0)
    values.iloc[:, -count:] = cohort(source)[1].iloc[:, :count].to_numpy() + generator.normal(0, 0.3, (300, count))
    return sheet, (values + generator.normal(0, 2, (300, 1))).round(3)


def sides(result):
    roles = result.frame("roles")
    return ["".join(roles.study[roles.role == role].unique()) for role in ("derivation", "validation")]


def test_models_and_forests_equal_statsmodels_on_the_papers_scores_made_by_hand(lake):
    sheet, values = cohort("B")
    sheet.loc[:2, "age"] = np.nan
    values = values.drop(["G000", "G012"])
    ingest(lake, cohort("A"), (sheet, values))
    settings = {"where": "study = 'A'", "covariates": "age,sex", "scoring": "median", "per": "range", "model": "full"}
    result = xl.metagene(lake, **QUICK, **settings)

    def by_hand(genes):
        level = values.astype(np.float32).reindex(genes).dropna().apply(np.median)
        rows = sheet.assign(score=((level.rank() - 1) / 79).to_numpy(), male=sheet.sex == "male")[3:]
        fit = PHReg(rows.time_months, rows[["age", "male", "score"]].astype(float), rows.event, ties="efron").fit()
        return np.exp(fit.params[-1])

    signature = result.frame("genes").query("selected").gene.tolist()
    whole = result.frame("survival").iloc[0]
    assert (whole.samples, whole.coverage) == pytest.approx((77, 1 - 2 / len(signature)))
    assert whole.hazard_ratio == pytest.approx(by_hand(signature))
    forest = result.frame("forest")
    for control, rows in forest.query("replicate == 0").groupby("control"):
        genes = [signature[0]] * (rows["size"].iloc[0] - 1) + rows.gene.tolist()
        for row in rows.iloc[[0, 3, -1]].itertuples():
            assert row.hazard_ratio == pytest.approx(by_hand(genes[: row.size])), control
    own = forest.query("control == 'none'").set_index("gene")
    assert own.hazard_ratio["G012"] == own.hazard_ratio.shift()["G012"]

    rows = xl.prognosis(lake, **settings | {"where": None}).set_index("cohort")
    assert rows.hazard_ratio["B"] == pytest.approx(whole.hazard_ratio)
    assert rows.overlap.dropna().to_dict() == {"A": ALSO_DERIVED}
    assert "pooled" not in rows.index


def test_the_best_size_keeps_its_level_and_the_naive_test_does_not(lake):
    unrelated = [cohort(f"N{i}", samples=30) for i in range(20)]
    shuffled = [(sheet.assign(sample=sheet["sample"][::-1].to_numpy()), values) for sheet, values in unrelated]
    ingest(lake, cohort("A"), *shuffled)
    result = xl.metagene(lake, where="study = 'A'", size=150, **QUICK | {"orders": 0})
    best = result.frame("forest").query("control == 'none'").groupby("cohort").p_value.min()
    corrected = result.frame("survival").set_index("cohort").best_size_p
    assert (corrected <= 0.05).sum() <= 3
    assert corrected.mean() > 0.35 > best.mean()


def test_no_patient_both_derives_and_tests(lake, refusal):
    ingest(lake, cohort("A"), borrowing("B", "A", 8), cohort("C"), cohort("D"))
    assert sides(xl.metagene(lake, where="study = 'A'", **QUICK)) == ["A", "CD"]
    assert sides(xl.metagene(lake, where="study = 'A'", validate="true", **QUICK)) == ["A", "CD"]
    assert sides(xl.metagene(lake, validate="study = 'B'", **QUICK)) == ["CD", "B"]
    assert sides(xl.metagene(lake, where="study > 'B'", validate="study = 'D'", **QUICK)) == ["C", "D"]
    assert sides(xl.metagene(lake, where="study > 'B' or study = 'A'", **QUICK)) == ["ACD", ""]
    deriving, testing = sides(xl.metagene(lake, **QUICK))
    assert deriving and testing and not set(deriving) & set(testing)
    options = ["--seed-genes", "G000,G001", "--where", "study = 'A'", "--validate", "study = 'B'"]
    assert "none can test it" in refusal("metagene", lake, *options)


def test_a_patient_is_shared_by_name_only_within_a_study(lake):
    number = np.arange(80)
    labels = {"patient": number % 40, "visit": number // 40, "ward": number % 2}
    ingest(lake, *((sheet.assign(**labels), values) for sheet, values in map(cohort, "AB")))
    for label, expected in (("visit", "B"), ("ward", "AB")):
        result = xl.metagene(lake, where=f"study = 'A' and {label} = 0", validate=f"{label} = 1", **QUICK)
        assert sides(result) == ["A", expected]


def test_a_harmonised_matrix_is_no_independent_test_on_either_side(lake):
    xl.harmonize(ingest(lake, cohort("A"), cohort("B")), method="median")
    for derived_on, tested_on, testing in (("harmonized", "ingested", ""), ("ingested", "harmonized", "B")):
        assert sides(xl.metagene(lake, matrix=derived_on, where="study = 'A'", **QUICK)) == ["A", testing]
        assert xl.prognosis(lake, matrix=tested_on, where="study = 'B'").overlap.tolist() == [HARMONISED]


def test_studies_that_were_each_put_on_a_frozen_reference_stay_independent():
    a, b = (Study(name, "log2", parents=[name, "REFERENCE"]) for name in "AB")
    assert harmonised_with([a], [a, b]) == {"A", "REFERENCE"}


@pytest.mark.parametrize("scoring", ["rank", "z-score"])
def test_a_new_sample_is_placed_among_the_reference_as_it_was(lake, tmp_path, scoring):
    sheet, values = cohort("A")
    stored = xl.metagene(ingest(lake, (sheet, values)), scoring=scoring, per="range", **QUICK).frame("scores")
    new = values.iloc[:, :3].set_axis(["N0", "N1", "N2"], axis=1)
    new.iloc[:30, 2] = np.nan
    ingest(lake, (pd.DataFrame({"study": "NEW", "sample": new.columns}), new), (sheet, values + 3))
    placed = xl.score(lake, where="study = 'NEW'", reference="A", scoring=scoring)
    assert_allclose(placed.score, [*stored.score[:2], np.nan], atol=1e-5)

    lake.ingest(write(tmp_path / "RATIOS.tsv", (new - 8).rename_axis("id")), scale="log-ratio")
    with pytest.raises(xl.InputError, match="levels compare only on one platform"):
        xl.score(lake, where="study = 'RATIOS'", reference="A")
    with pytest.raises(xl.InputError, match="scored no cohort 'NEW'"):
        xl.score(lake, reference="NEW")


def test_methods_and_captions_follow_the_run(lake):
    ingest(lake, cohort("A"), cohort("B"))

    def words(**settings):
        result = xl.metagene(lake, where="study = 'A'", **QUICK | settings)
        blocks = [block for page in pages.pages(result) for section in page.sections for block in section.blocks]
        return " ".join([*result.summary, pages.methods(result), *(getattr(b, "caption", b) for b in blocks)])

    usual, bare, paper = words(), words(covariates="none", random_sets=0, size=7), words(preset="paper")
    for phrase in (
        "derived from 80 samples of 1 study",
        "80 patients of 1 study",
        "adjusted for age",
        "19 random ones",
    ):
        assert phrase in usual
    assert " adjusted" not in bare.lower() and "random ones" not in bare and "top 7 genes" in bare
    assert "controls no error rate" in paper and "controls no error rate" not in usual
    assert "highest sample against the lowest" in paper and "standard deviation" not in paper


def test_the_published_signature_in_real_cohorts():
    rows = xl.prognosis(real_lake(), signatures=shared("genesets/hypoxia.gmt"), preset="paper", model="alone")
    rows = rows.query("signature == 'BUFFA_HYPOXIA_METAGENE'").set_index("cohort")
    assert rows.hazard_ratio[["vantVeer2002", "Beer2002"]].tolist() == pytest.approx([8, 25], rel=0.1)
    assert (rows.lower[["vantVeer2002", "NKI2002", "Sotiriou2003"]] > 1).all()
    assert (rows.p_value[["GSE26901", "GSE5287", "TCGA-HNSC", "TCGA-LIHC"]] > 0.3).all()
    assert rows.status[["TCGA-PRAD", "GSE10846-CHOP"]].tolist() == ["no_events", "low_coverage"]
