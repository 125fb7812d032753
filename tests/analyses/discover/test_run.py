"""Subtypes found without labels: on planted cohorts, on null data and on real breast tumours."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import exprlake as xl
from benchmarks.planted import planted_cohorts
from exprlake.analyses.discover import pages
from exprlake.analyses.discover.ties import _stratified_rank_test
from exprlake.stats.subtypes.consensus import consensus_clusters
from tests.shared_data import real_lake


def planted(lake, *arguments, **options):
    studies, samples = planted_cohorts(*arguments, **options)
    lake.ingest(studies, samples=samples, scale="log2")
    return samples


@pytest.mark.parametrize("subtypes", [2, 3, 4])
def test_planted_subtypes_are_found_in_the_right_number(lake, subtypes):
    samples = planted(lake, subtypes, seed=subtypes)
    result = xl.discover(lake, compare="truth")
    calls = result.frame("calls").merge(samples)
    assert len(result.frame("subtypes")) == subtypes
    assert len(calls) == len(samples)
    assert adjusted_rand_score(calls.truth, calls.subtype.fillna("none")) > 0.9
    for name, markers in result.frame("markers").query("effect > 0").groupby("subtype"):
        truth = calls.truth[calls.subtype == name].mode()[0]
        assert markers.gene.head(20).str.startswith(f"{truth.upper()}_").all()
        assert result.frame("labels").set_index(["subtype", "label"]).auc[name, f"truth = {truth}"] > 0.95


def test_a_cohort_that_lacks_a_subtype_is_not_given_it(lake):
    studies, samples = planted_cohorts(3, seed=1)
    lacking = samples[(samples.study == "C1") & (samples.truth == "t0")]["sample"]
    studies["C1"] = studies["C1"].drop(columns=lacking)
    lake.ingest(studies, scale="log2")
    calls = xl.discover(lake).frame("calls").merge(samples)
    assert adjusted_rand_score(calls.truth, calls.subtype.fillna("none")) > 0.95


@pytest.mark.parametrize("factor_sd", [0, 0.5], ids=["study effects alone", "correlated Gaussian"])
def test_one_population_has_no_subtypes(lake, factor_sd):
    planted(lake, 1, seed=0, factor_sd=factor_sd)
    result = xl.discover(lake)
    assert result.summary[0].startswith("No subtypes")
    assert result.frame("calls").empty


def test_the_test_of_one_population_holds_its_level():
    generator = np.random.default_rng(0)
    loadings_kg = generator.normal(size=(3, 60)) * [[2], [1], [0.5]]
    p_values = np.array(
        [
            consensus_clusters(
                generator.normal(size=(30, 3)) @ loadings_kg + generator.normal(size=(30, 60)),
                generator,
                null_draws=39,
                alpha=0,
            ).p_value
            for _ in range(600)
        ]
    )
    assert 0.03 < np.mean(p_values <= 0.05) < 0.07
    assert 0.45 < np.mean(p_values <= 0.5) < 0.55


def test_sex_is_no_subtype(lake):
    studies, samples = planted_cohorts(1, seed=2)
    for values in studies.values():
        male = np.arange(values.shape[1]) % 2
        for gene, sign in {"XIST": -1, "RPS4Y1": 1, "DDX3Y": 1, "KDM5D": 1, "EIF1AY": 1}.items():
            values.loc[gene] = 8 + sign * 7 * male + values.iloc[0] / 100
    lake.ingest(studies, samples=samples, scale="log2")
    assert xl.discover(lake).frame("subtypes").empty


def test_a_single_study_must_replicate_between_its_halves(lake):
    samples = planted(lake, 3, seed=3, cohorts=1, size=160)
    result = xl.discover(lake, resamples=20, min_margin=0.1)
    calls = result.frame("calls").merge(samples)
    assert adjusted_rand_score(calls.truth, calls.subtype.fillna("none")) > 0.9
    text = pages.methods(result)
    assert all(words in text for words in ("2 random halves of studies", "of 20 resamples", "at least 0.1"))


def test_too_few_samples_are_refused(lake, refusal):
    planted(lake, 2, seed=0, cohorts=1, size=40)
    assert "two studies of 30 patients or one of 60" in refusal("discover", lake)


def test_other_jobs_take_the_calls_as_a_label(lake, cli):
    planted(lake, 3, seed=4)
    found = xl.discover(lake, name="mine")
    marker = found.frame("markers").query("subtype == 'S1'").gene.iloc[0]
    options = {"discovered": "mine", "permutations": 50}
    differential = xl.differential(lake, contrast="subtype", case="S1", control="S2", **options)
    assert differential.frame("effects").set_index("feature").estimate[marker] > 1
    assert xl.subtypes(lake, subtype="S1", **options).frame("equivalence").predicts.all()
    xl.discover(lake, name="mine", force=True)
    assert "discover/mine ran again" in " ".join(cli("status", "--lake", lake.storage.uri)[1].split())


def test_the_atlas_takes_the_calls_as_a_label(lake):
    planted(lake, 3, seed=4)
    sizes = xl.discover(lake).frame("calls").subtype.value_counts()
    atlas = xl.atlas(lake, discovered="default", group_by="subtype", subset="subtype <> 'S3'")
    subset = atlas.frame("groups").query("scope == 'subset'").set_index("group_name")
    assert subset.samples.to_dict() == sizes[["S1", "S2"]].to_dict()
    assert {"S1", "S2", "S3"} <= {trace["name"] for trace in atlas.figures.scatter(colour="subtype").data[1:]}
    assert len(xl.project(lake, where="subtype = 'S3'")) == sizes["S3"]


def test_subtypes_without_markers_get_a_blank_heatmap(lake, monkeypatch):
    planted(lake, 2, seed=2)
    result = xl.discover(lake)
    frames = {"calls": result.frame("calls"), "markers": result.frame("markers").query("effect < 0")}
    monkeypatch.setattr(type(result), "frame", lambda _, table: frames[table])
    assert not result.figures.marker_heatmap().data


def test_in_one_study_the_rank_test_is_mann_and_whitneys():
    generator = np.random.default_rng(0)
    value, inside = pd.Series(generator.integers(0, 5, 60)).astype(float), pd.Series(np.arange(60) < 25)
    ours = _stratified_rank_test(value, inside, pd.Series(["A"] * 60))
    scipys = mannwhitneyu(value[inside], value[~inside], use_continuity=False)
    assert (ours["auc"], ours["p_value"]) == pytest.approx((scipys.statistic / (25 * 35), scipys.pvalue))


def test_real_breast_tumours_are_basal_or_luminal():
    lake = real_lake()
    result = xl.discover(lake, where="tissue = 'breast'", name="breast")
    higher = result.frame("markers").query("effect > 0").set_index("gene").subtype
    luminal, basal = higher["FOXA1"], higher["FOXC1"]
    assert luminal != basal
    assert (result.frame("subtypes").set_index("subtype").cohorts[[luminal, basal]] >= 4).all()
    scores = result.frame("scores").merge(lake.frame("samples")[["study", "sample", "er"]].dropna())
    auc = {name: roc_auc_score(own.er, own.score) for name, own in scores.groupby("subtype")}
    assert auc[luminal] > 0.85
    assert auc[basal] < 0.15
