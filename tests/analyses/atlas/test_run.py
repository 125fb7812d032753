import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.stats import rankdata

import exprlake as xl
from exprlake.analyses.atlas import stored as atlas_stored
from exprlake.analyses.atlas.stored import similarity_matrix
from exprlake.cluster import planner
from exprlake.compendium.reader import Reader
from exprlake.lake.storage import SCRATCH_FOLDER
from tests.builders import files_of, fill, matrix, stored
from tests.oracles.dense_svd import assert_agrees, centred, mean_over_pairs

PLAIN = {"components": 10, "correct": False, "normalize": "none", "covered": 0.8}
SOLID = PLAIN | {"subset": "tissue <> 'blood'", "variable_features": [5000, 400, 50], "cluster_features": 100}


@pytest.fixture(scope="module")
def result(filled):
    return xl.atlas(filled, name="whole", **SOLID)


@pytest.fixture(scope="module")
def planted(demo_lake, demo_data):
    return xl.atlas(demo_lake, name="planted", gene_sets=demo_data / "pathways.gmt")


def scores_of(result):
    return atlas_stored.scores_of(result).to_numpy()


def assert_matches_svd(result, values_sg):
    assert_agrees(values_sg, result.frame("components").variance_explained, scores_of(result))


def test_components_match_a_dense_svd_and_gaps_are_counted(result, compendium):
    values = compendium[1]
    assert_matches_svd(result, values)
    assert_allclose(result.frame("features")["mean"], values.mean(), atol=1e-6)
    assert not result.facts["normalized"]
    assert result.facts["passes"] <= 5
    assert any(note.startswith(f"{values.isna().sum().sum():,} missing values") for note in result.notes)


@pytest.mark.parametrize("scope", ["all", "subset"])
def test_similarities_and_trees_match_brute_force(result, compendium, scope):
    samples, values = compendium
    inside = ((samples.tissue != "blood") | (scope == "all")).to_numpy()
    names = (samples.tissue + "; " + samples.diagnosis)[inside & (samples.diagnosis != "rare")]
    members = [rows.index for _, rows in names.groupby(names)]
    by_variance = np.argsort(-centred(values)[inside].var(axis=0))
    heights = {}
    for count in (1300, 400, 50):
        expected = mean_over_pairs(values.to_numpy()[:, by_variance[:count]], members)
        assert_allclose(similarity_matrix(result, scope, count), expected, atol=1e-6)
        tree = linkage(1 - expected[np.triu_indices(len(members), 1)], "average")
        ours = result.frame("trees").query("scope == @scope and features == @count")
        assert_allclose(ours[["left", "right", "height", "size"]], tree, atol=1e-6)
        heights[count] = cophenet(tree)
    agreement = result.frame("agreement").query("scope == @scope")
    expected = [np.corrcoef(heights[row.features_a], heights[row.features_b])[0, 1] for row in agreement.itertuples()]
    assert len(expected) == 3
    assert_allclose(agreement.correlation, expected, atol=1e-5)


def test_features_are_clustered_on_the_subsets_group_means(result, compendium):
    samples, values = compendium
    means = result.frame("group_means").pivot(index="group_name", columns="feature", values="mean")
    expected = values.fillna(values.mean()).groupby((samples.tissue + "; " + samples.diagnosis).to_numpy()).mean()
    assert means.shape == (6, 100)
    assert_allclose(means, expected.loc[means.index, means.columns], atol=1e-5)


def test_results_do_not_depend_on_tiles(result, filled, monkeypatch):
    monkeypatch.setattr(planner, "TASK_VALUES", 50 * 1300)
    again = xl.atlas(filled, name="tiled", **SOLID)
    assert_allclose(scores_of(again), scores_of(result), atol=0.01)
    assert_allclose(again.frame("similarity").similarity, result.frame("similarity").similarity, atol=1e-6)
    assert again.frame("clusters").equals(result.frame("clusters"))


@pytest.mark.spark
def test_spark_gives_the_same(filled, spark):
    here = xl.atlas(filled, name="here", components=10)
    there = xl.atlas(xl.Lake(filled.storage.uri, spark), name="there", components=10)
    assert_allclose(scores_of(there), scores_of(here), atol=1e-3)
    assert there.scores.count() == 4800


@pytest.mark.parametrize("settings", [PLAIN, {}])
def test_each_pass_reads_each_value_once(filled, monkeypatch, settings):
    read = Reader.read
    sizes = []
    scratch_sizes = []

    def counting(self, *arguments, **options):
        values = read(self, *arguments, **options)
        (scratch_sizes if self.files[0].table == SCRATCH_FOLDER else sizes).append(values.size)
        return values

    monkeypatch.setattr(Reader, "read", counting)
    monkeypatch.setattr(planner, "TASK_VALUES", 100 * 1300)
    result = xl.atlas(filled, name="counted", keep_repeats=True, **settings)
    # A correction reads for its profiles and its validation too, and its later passes read the scratch store.
    passes = 3 if result.facts["imputed"] else result.facts["passes"]
    assert sum(sizes) <= (passes + 0.15) * 480 * 1300
    scratch_passes = result.facts["passes"] - 1 if result.facts["imputed"] else 0
    assert sum(scratch_sizes) == scratch_passes * 480 * 1300


def test_a_study_processed_otherwise_is_normalised_and_leaves_no_scratch(lake, compendium):
    samples, values = compendium[0][80:], compendium[1][80:].fillna(8.0)
    values[:80] = values[:80] * 1.3 + 1
    fill(lake, samples, values.T)
    raw, auto = xl.atlas(lake, name="raw", **PLAIN), xl.atlas(lake, components=10, correct=False)
    first = [r.frame("annotations").query("component == 1").set_index("annotation").share for r in (raw, auto)]
    assert first[0].study > 0.95
    assert first[1].study < 0.05

    held = stored(lake).T.to_numpy()
    assert_matches_svd(auto, np.interp(rankdata(held, axis=1) - 1, np.arange(1300), np.sort(held).mean(0, float)))
    assert not [path for path in files_of(lake) if "/_scratch/" in path]


def test_planted_tissues_and_programmes_are_found(planted, simulated):
    assert planted.frame("annotations").query("annotation == 'tissue' and component <= 3").share.min() > 0.95
    best = planted.frame("enrichment").query("q_value <= 0.05")
    assert {"CELL_CYCLE", "DIFFERENTIATION"} <= set(best.gene_set)
    assert not best.gene_set.str.startswith("DECOY").any()
    cycling = planted.frame("clusters").set_index("gene").reindex(simulated.truth.members("CELL_CYCLE")).dropna()
    assert cycling.highest_in.str.endswith("carcinoma").mean() > 0.8


def test_every_figure_and_page_draws(planted, result):
    for atlas in (planted, result):
        assert all(draw().data for name, draw in vars(atlas.figures).items() if name != "validation")
    assert planted.figures.validation().data
    sections = {section.title: section.blocks for section in planted.job.module("pages").pages(planted)[0].sections}
    assert list(sections) == ["Components", "Validation", "Groups", "Clusters of features", "Samples"]
    listed = sections["Samples"][0].rows.merge(planted.frame("scores").query("component == 2"))
    assert len(listed) == planted.facts["samples_used"]
    assert_allclose(listed.pc2, listed.score, atol=0.006)
    assert planted.figures.scatter(2, 5, colour="age").layout.legend.title.text == "age"
    assert len(result.figures.similarity(50, groups=["lung; cancer", "skin; normal", "skin; cancer"]).data[0].x) == 3
    with pytest.raises(xl.InputError, match="Did you mean 'lung; cancer'"):
        result.figures.similarity(groups=["lung; cancr", "skin; normal"])


@pytest.mark.parametrize("labels", [{}, {"tissue": ["a", "a", "b", "b", None, None]}])
def test_a_tiny_atlas_with_few_or_no_labels_has_a_report(lake, tmp_path, labels):
    values = matrix()
    fill(lake, pd.DataFrame({"study": "A", "sample": values.columns} | labels), values)
    result = xl.atlas(lake, components=1, min_group=2)
    assert_matches_svd(result, values.T)
    assert len(result.frame("groups")) == 2 * len(labels)
    lake.report(tmp_path / "site")
    assert "Components" in (tmp_path / "site" / "atlas.html").read_text()


def test_too_few_samples_or_features_is_a_clear_error(lake, refusal):
    values = pd.concat([matrix(30, "abcdef"), matrix([f"H{i}" for i in range(4)], "ghijkl")], axis=1)
    fill(lake, pd.DataFrame({"study": ["A"] * 6 + ["B"] * 6, "sample": values.columns}), values)
    for options, message in [
        ([], "The selected studies (A, B) have no shared features"),
        (["--where", "study = 'A'", "--components", 6], "Too few samples for 6 components: the selection has 6"),
        (["--where", "study = 'B'", "--components", 5], "Too few shared features for 5 components"),
        (["--where", "study = 'A'", "--components", 2, "--group-by", "organ"], "no label 'organ'"),
        (["--where", "study = 'A'", "--components", 2, "--subset", "sample = 'a'"], "a tree needs two"),
    ]:
        assert message in refusal("atlas", lake, *options)


def test_one_odd_study_among_few_is_left_out_by_name(lake):
    values = pd.concat([matrix(30, "abcdef"), matrix([f"H{i}" for i in range(40)], "gh")], axis=1)
    fill(lake, pd.DataFrame({"study": list("AABBCCDD"), "sample": values.columns}), values)
    assert (
        "Left out 2 samples of studies with too few of the shared features (D)." in xl.atlas(lake, components=2).notes
    )


def test_methods_say_what_was_done(result, filled):
    corrected = xl.atlas(filled, name="corrected", directions=3, components=4)
    plain, full = (atlas.job.module("pages").methods(atlas) for atlas in (result, corrected))
    assert "1,300 genes in 480 samples of 6 studies" in plain
    for words in (
        "quantile-normalised",
        "leading 3 directions",
        "ridge regression",
        "4 principal",
        "each of 6 studies",
    ):
        assert words in full
        assert words not in plain
    assert "took the feature's mean" in plain
