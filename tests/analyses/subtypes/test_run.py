import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import exprlake as xl
from exprlake.analyses.subtype_calls import cohorts
from tests.cohorts import EVEN, GENES, MARKERS, cohort, filled
from tests.shared_data import real_lake

QUICK = {"subtype": "apocrine", "permutations": 100}
CRITERIA = ["clusters", "overlaps", "predicts"]


@pytest.fixture(scope="module")
def result(demo_lake):
    return xl.subtypes(demo_lake, subtype="Apocrine", name="planted")


def pages_of(result):
    module = result.job.module("pages")
    assert "SAM" in module.methods(result)
    assert len(module.gene_blocks(result)[0].rows)
    return module.pages(result)


def test_the_planted_subtype_is_equivalent_marked_and_called(result, simulated):
    equivalence, signature = result.frame("equivalence"), result.frame("signature")
    assert list(equivalence["merge"]) == ["median centring", "XPN"]
    assert equivalence[[*CRITERIA, "equivalent"]].all(axis=None)
    assert set(signature.gene[:8]) >= {"AR", "TFAP2B", "CLCA2"}
    assert signature[signature.selected].gene.isin(simulated.truth.unplanted).mean() < 0.07
    calls = result.frame("calls").merge(simulated.samples)
    assert set(calls.study[calls.labelled.isna()]) == {"BREAST-3"}
    assert (calls.disease == "cancer").all()
    assert (calls.called == (calls.true_subtype == "apocrine")).all()
    assert calls.margin[calls.called].mean() == pytest.approx(1, abs=0.1)


def test_every_figure_and_page_draws(result):
    assert all(draw().data for draw in vars(result.figures).values())
    assert [page.key for page in pages_of(result)] == ["", "BREAST-1 and BREAST-2, against the rest"]
    with pytest.raises(xl.InputError, match="has 2 rows"):
        result.figures.dendrogram(2)


@pytest.mark.parametrize("other", [MARKERS["basal"], slice(200, 225)], ids=["a known subtype", "a new one"])
@pytest.mark.parametrize("seed", range(2))
def test_different_subtypes_fail_after_xpn_too(lake, other, seed):
    unlike = MARKERS | {"apocrine": other, "basal": MARKERS["apocrine"]}
    filled(lake, cohort("A", seed=seed), cohort("B", markers=unlike, seed=seed))
    xl.harmonize(lake, repeats=5)
    found = [xl.subtypes(lake, matrix=matrix, name=matrix, **QUICK) for matrix in ("ingested", "harmonized")]
    assert not any(each.frame("equivalence")[["equivalent", "predicts"]].any(axis=None) for each in found)
    assert list(found[1].frame("equivalence")["merge"]) == ["median centring", "matrix harmonized"]
    assert_frame_equal(found[0].frame("predictions"), found[1].frame("predictions"))


def test_a_comparison_is_sized_by_the_narrower_cohort(lake, stage_sizes):
    xl.subtypes(filled(lake, cohort("A"), cohort("B")), **QUICK)
    both_wide = stage_sizes["Comparing cohorts"]
    samples, values = cohort("C")
    xl.subtypes(filled(lake, (samples, values[: len(values) // 2])), where="study != 'B'", **QUICK)
    assert stage_sizes["Comparing cohorts"] == both_wide / 2


def test_noise_gives_no_equivalence_no_signature_and_no_call(lake):
    filled(lake, cohort("A", markers={}), cohort("B", markers={}), cohort("C", markers={}, subtype=""))
    result = xl.subtypes(lake, **QUICK)
    assert not result.frame("equivalence")[CRITERIA].any(axis=None)
    assert not result.frame("signature").selected.any()
    assert not result.frame("calls").called.any()
    assert "no sample is called" in result.summary[0]
    assert "Calls" not in [section.title for section in pages_of(result)[0].sections]


def test_unlike_cohorts_constant_genes_and_gaps_are_handled_and_reported(lake):
    (a, first), (b, second) = cohort("A", {"apocrine": 20, "basal": 8}), cohort("B", EVEN | {"luminal": 60})
    first.loc["G299"], second.iloc[3, ::5] = 5, np.nan
    none, panel = cohort("C", {"basal": 20}, subtype="type 1"), cohort("D", subtype="")
    others = [none, (panel[0], panel[1][200:]), cohort("E", {"apocrine": 1, "luminal": 15}), cohort("F", {"basal": 2})]
    result = xl.subtypes(filled(lake, (a, first), (b, second), *others), **QUICK)
    notes, equivalence = " ".join(result.notes), result.frame("equivalence")
    for fact in (
        "luminal in 75% of B but 0% of A",
        "Not scored: 1 gene",
        "E has 1 and 15",
        "centre (F)",
        "features (D)",
    ):
        assert fact in notes
    assert equivalence.query("against == 'basal'").equivalent.tolist() == [True, True]
    assert result.frame("signature").iloc[-1][["gene", "status"]].tolist() == ["G299", "constant"]
    calls = result.frame("calls")
    assert calls.groupby("study").called.sum().to_dict() == {"A": 20, "B": 10, "C": 0, "E": 1}
    assert equivalence.notna().all(axis=None)
    assert calls.margin.notna().all()
    assert len(pages_of(result)) == 3


def test_one_labelled_cohort_still_gives_calls_by_the_papers_rules(lake):
    filled(lake, cohort("A", group=[1] * 10 + [2] * 20), cohort("B"))
    result = xl.subtypes(lake, subtype=1, subtype_column="Group", preset="paper", permutations=100)
    assert "untested" in result.summary[2]
    assert result.frame("calls").query("study == 'B'").called.tolist() == [True] * 10 + [False] * 20
    assert len(pages_of(result)) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--subtype", "rare"], "needs 3 whose subtype is rare and 3 with another subtype, but A has 2 and 30"),
        (
            ["--subtype", "apocrine", "--where", "subtype = 'apocrine'"],
            "Every selected sample that has a subtype is apocrine",
        ),
        (["--subtype", "apocrin"], "Did you mean 'apocrine'"),
        (["--subtype", "apocrine", "--subtype-column", "nothing"], "no label 'nothing'"),
    ],
)
def test_bad_requests_are_named(lake, refusal, options, message):
    assert message in refusal("subtypes", filled(lake, cohort("A", EVEN | {"rare": 2}), cohort("B")), *options)


def test_draws_stand_in_for_large_cohorts_and_every_sample_is_still_called(lake, monkeypatch):
    monkeypatch.setattr(cohorts, "MAX_TRAINING_VALUES", 150 * len(GENES))
    monkeypatch.setattr(cohorts, "MAX_COMPARED_SAMPLES", 70)
    large = cohort("A", {"apocrine": 30, "basal": 200})
    result = xl.subtypes(filled(lake, large, cohort("B")), **QUICK)
    calls = result.frame("calls")
    assert 145 <= calls.labelled.count() <= 150
    assert len(calls) == 260 and (calls.called == (calls.label == "apocrine")).all()
    assert result.frame("joint").query("study == 'A'").groupby(["against", "merge"]).size().between(68, 70).all()
    assert result.frame("equivalence").equivalent.all()
    assert sum("a random" in note for note in result.notes) == 2


def test_each_cohort_is_compared_with_the_largest(lake):
    filled(lake, cohort("A"), cohort("B", dict.fromkeys(EVEN, 12)), cohort("C"))
    equivalence = xl.subtypes(lake, index_cohorts=1, **QUICK).frame("equivalence")
    assert set(equivalence.study_a + equivalence.study_b) == {"AB", "BC"}


@pytest.mark.spark
def test_spark_gives_the_same_results(result, demo_lake, spark):
    there = xl.subtypes(xl.Lake(demo_lake.storage.uri, spark=spark), subtype="apocrine", name="on spark")
    for table in ("calls", "signature", "equivalence"):
        assert_frame_equal(there.frame(table), result.frame(table))


def test_real_apocrine_tumours_predict_each_other():
    """Only 15 arrays of GSE1561 and 375 chosen probesets of E-MTAB-365 are at hand, which flatters these figures."""
    result = xl.subtypes(real_lake(), subtype="apocrine", name="apocrine")
    equivalence, signature = result.frame("equivalence"), result.frame("signature").set_index("gene")
    assert result.frame("predictions").auc.min() > 0.9
    assert equivalence.predicts.all()
    assert signature.loc[["AR", "TFAP2B", "CLCA2"]].eval("selected and d > 0").all()
    like_with_like = equivalence[equivalence.against == "basal"]
    assert like_with_like.equivalent.tolist() == [True, True]
    assert {"AR", "TFAP2B", "CLCA2"} <= set(like_with_like.leading.iloc[0].split(", "))
    calls = result.frame("calls")
    assert 0.05 < calls.called[calls.labelled.isna()].mean() < 0.15


def test_many_cohorts_on_different_panels_are_compared_where_they_can_be(lake):
    wide, narrow = np.r_[0:12, 25:37, 50:62, 100:200], np.r_[12:25, 37:50, 62:75, 200:300]
    panels = zip(map(cohort, "ABCDE"), [wide, wide, wide, narrow, narrow], strict=True)
    result = xl.subtypes(filled(lake, *((sheet, values.iloc[genes]) for (sheet, values), genes in panels)), **QUICK)
    assert result.frame("equivalence").equivalent.tolist() == [True] * 8
    assert "Too few shared features to compare A with D, A with E" in " ".join(result.notes)
    assert set(result.frame("calls").study) == set("ABC")
    assert len(pages_of(result)) == 5
