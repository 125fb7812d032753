import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import exprlake as xl
from exprlake.analyses.scores import pages as scores_pages
from exprlake.analyses.validate import pages as validate_pages
from exprlake.cluster import planner
from tests.analyses.metagene.cohort_builders import DECOY, GENES, MODULE, cohort, ingest
from tests.builders import write
from tests.shared_data import real_lake

SETS = {"MODULE": MODULE, "SIGNED": {"G005": 2, "G100": -1}, "ONE": ["G007"], "RARE": ["G005", "X", "Y"]}


def two_classes(study, samples=30):
    sheet, values = cohort(study, samples=samples, signal=0)
    is_cancer = np.arange(samples) % 2 == 0
    values.loc[MODULE] += 1.5 * is_cancer
    values.loc[DECOY] -= 2.5 * is_cancer
    return sheet.assign(disease=np.where(is_cancer, "cancer", "normal")), values


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return ingest(xl.Lake(tmp_path_factory.mktemp("scores") / "lake"), *map(two_classes, "ABC"))


def test_every_way_to_give_a_signature_gives_the_same_scores(classes, tmp_path):
    expected = xl.score(classes, genes="G005,G006,-G040").score
    weights = {"G040": -1, "g005": 1, "G006": 1.0}
    for given in (
        ["G005", "G006", "-G040"],
        weights,
        {"mine": weights},
        {"X_UP": {"G005", "G006"}, "X_DOWN": "G040"},
        pd.Series(weights),
        pd.DataFrame({"gene": list(weights), "weight": list(weights.values())}),
        write(tmp_path / "x.gmt", "X_UP\t\tG005\tG006\nX_DN\t\tG040\n"),
    ):
        assert_allclose(xl.score(classes, signatures=given).score, expected)
    with pytest.raises(xl.InputError, match="weight of G005 must be a finite number"):
        xl.score(classes, signatures={"G005": np.nan})


@pytest.mark.parametrize("scoring", ["rank", "ssgsea"])
def test_the_stored_scores_are_those_of_each_sample_alone_however_tasks_are_cut(classes, scoring, monkeypatch):
    monkeypatch.setattr(planner, "TASK_VALUES", 4000)
    result = xl.scores(classes, signatures=SETS, scoring=scoring)
    stored = result.frame("values").set_index(["sample", "signature"]).sort_index()
    alone = xl.score(classes, signatures=SETS, scoring=scoring, where="sample = 'B_17'").set_index("signature")
    assert_allclose(stored.score["B_17"][alone.index], alone.score)
    assert len(stored) == 4 * 90
    assert result.frame("signatures").samples.tolist() == [90, 90, 90, 0]
    assert result.frame("signatures").unmeasured.dropna().tolist() == ["X, Y"]
    means = result.frame("means").set_index(["signature", "disease"])["mean"]
    cancers = [f"{study}_{i}" for study in "ABC" for i in range(0, 30, 2)]
    assert means["MODULE", "cancer"] == pytest.approx(stored.score.xs("MODULE", level=1)[cancers].mean())
    assert ("ssGSEA" in scores_pages.methods(result)) == (scoring == "ssgsea")


@pytest.mark.spark
def test_spark_writes_and_reads_the_same_table(classes, spark):
    here = xl.scores(classes, signatures=SETS, name="here").frame("values")
    there = xl.scores(xl.Lake(classes.storage.uri, spark), signatures=SETS, name="there").values.toPandas()
    assert_allclose(there.score, here.score)
    assert there["sample"].tolist() == here["sample"].tolist()


def test_an_unsigned_list_of_opposed_genes_is_caught(classes):
    result = xl.validate(
        classes, name="opposed", signatures={"MIXED": MODULE + DECOY, "PLAIN": MODULE, "NOISE": GENES[100:130]}
    )
    assert result.frame("weights").query("opposed").gene.tolist() == DECOY
    assert result.notes[0].startswith("Warning: MIXED has no signs")


def test_a_result_is_validated_only_where_it_was_not_derived(classes, refusal, tmp_path):
    found = xl.differential(classes, where="study = 'A' or study = 'B' and sample like 'B_1%'", fdr=0.05)
    result = xl.validate(classes, signatures=found)
    rows = result.frame("auc").set_index("cohort")
    assert rows.status.to_dict() == {"A": "derived_it", "B": "ok", "C": "ok"}
    assert (rows.cases + rows.controls).tolist() == [0, 19, 30]
    assert rows.auc.dropna().tolist() == [1, 1]
    assert (result.frame("weights").set_index("gene").weight[DECOY] == -1).all()
    assert "did not test it" in validate_pages.methods(result)
    assert len(result.figures.roc().data) == 3
    assert "helped derive" in refusal("auc", classes, "--result", "differential", "--where", "study = 'A'")

    turned = xl.validate(classes, name="turned", genes=MODULE, case="normal", control="cancer")
    assert "higher in cancer" in turned.summary[0]
    assert "normal against cancer" in validate_pages.methods(turned) and "derive" not in validate_pages.methods(turned)
    assert len(xl.auc(classes, genes=MODULE, figures=str(tmp_path / "roc.html"))) == 3
    assert (tmp_path / "roc.html").read_text().count("<figure>") == 2


def test_a_kidney_signature_holds_in_the_study_that_was_left_out():
    found = xl.differential(real_lake(), name="three kidneys", where="study in ('GDS2881', 'GDS507', 'GSE781')")
    rows = xl.auc(real_lake(), result=found, where="tissue = 'kidney'").set_index("cohort")
    assert rows.auc.dropna().index.tolist() == ["TCGA-KIRC"]
    assert rows.auc["TCGA-KIRC"] > 0.95
