"""Tumours against normals, names, annotations, and a compendium that grows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import exprlake as xl
from exprlake.analyses.modulemap import pages
from exprlake.analyses.modulemap.map_figure import MapCells
from exprlake.compendium.reader import Reader
from exprlake.formats.gene_sets import write_gmt
from tests.builders import fill

GENES = np.array([f"G{i:03}" for i in range(600)], dtype=object)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Ten studies, mostly of tumours. Genes 0 to 39 rise in them, 40 to 79 fall, and 100 to 199 are just variable."""
    generator = np.random.default_rng(0)
    number = np.arange(240)
    samples = pd.DataFrame(
        {
            "study": [f"ST{i // 24}" for i in number],
            "sample": [f"S{i:03}" for i in number],
            "tissue": np.where(number % 24 < 12, "lung", "skin"),
            "disease": np.where(number % 4, "cancer", "normal"),
            "title": np.where(number % 4, "a tumour", "a normal"),
            "barcode": [f"B{i // 2}" for i in number],
        }
    )
    values = generator.normal(8, np.where(np.arange(600) // 100 == 1, 1.5, 0.5), (240, 600))
    tumour = (samples.disease == "cancer").to_numpy()[:, None]
    values[:, :40] += 2 * tumour
    values[:, 40:80] -= 2 * tumour + generator.normal(0, 1, (240, 1))
    sets = tmp_path_factory.mktemp("scoring") / "sets.gmt"
    write_gmt(str(sets), {"UP": GENES[np.r_[:40, 100:140]], "DOWN": GENES[40:80], "VARIABLE": GENES[100:200]})
    return samples, pd.DataFrame(values.round(3).T, GENES, samples["sample"]), sets


@pytest.fixture(scope="module")
def result(data, tmp_path_factory):
    lake = fill(xl.Lake(tmp_path_factory.mktemp("scoring") / "lake"), *data[:2])
    return xl.modulemap(lake, gene_sets=data[2], keep_repeats=True)


def test_tumours_are_compared_with_normals_of_their_study_and_tissue(result, data):
    samples, values, _ = data
    values = values - values.mean()
    genes = result.frame("genes").groupby("module").gene.agg(list)
    rows = result.frame("tumours")
    assert len(rows) == 20 * len(genes)
    for row in rows.sample(10, random_state=0).itertuples():
        own = samples[(samples.study == row.study) & (samples.tissue == row.tissue)]
        sides = [values.loc[genes[row.module], own["sample"][own.disease == d]].mean() for d in ("cancer", "normal")]
        assert_allclose(row.difference, sides[0].mean() - sides[1].mean(), atol=1e-5)
        assert_allclose(row.p_value, stats.ttest_ind(*sides, equal_var=False).pvalue, rtol=1e-3)
    assert "UP (4" in result.summary[0]
    assert "is higher in tumours than in normals in 20 of 20 comparisons" in result.summary[0]
    assert "DOWN (40 genes), is lower in tumours" in result.summary[1]
    assert "disease=" not in " ".join(result.summary)


def test_genes_that_are_merely_variable_make_no_module_and_move_no_way(result, data):
    assert sorted(result.frame("modules")["name"]) == ["DOWN", "UP"]
    assert result.frame("genes").gene.isin(GENES[100:200]).sum() <= 3
    moved = [
        xl.modulescore(result.lake, gene_sets=data[2], by="array", both_directions=both).query("gene_set == 'VARIABLE'")
        for both in (False, True)
    ]
    assert moved[1].duplicated("sample").any()
    assert not moved[0].duplicated("sample").any()
    assert len(moved[0]) < len(moved[1]) / 4


def test_free_text_and_identifiers_are_no_conditions_unless_asked_for(result, data):
    assert result.facts["annotation_columns"] == ["tissue", "disease"]
    asked = xl.modulescore(result.lake, annotations="title")
    assert "title=a normal" in set(asked.annotation)


def test_scoring_keeps_repeats_and_other_materials_on_request(data, lake):
    samples, values, sets = data
    samples = samples[:72].assign(material=np.repeat(["tissue", "tissue", "cell line"], 24))
    values = values.iloc[:, :72].copy()
    values.iloc[:, 24:36] = values.iloc[:, :12].to_numpy()
    fill(lake, samples, values)

    def scored(**settings):
        return set(xl.modulescore(lake, by="array", **settings)["sample"])

    repeats = set(samples["sample"][24:36])
    cell_lines = set(samples["sample"][48:])
    assert not scored(gene_sets=sets) & (repeats | cell_lines)
    assert scored(gene_sets=sets, keep_repeats=True) & repeats
    assert scored(gene_sets=sets, skip_materials="none") & cell_lines
    xl.modulemap(lake, gene_sets=sets, skip_materials="none", random_sets=0)
    assert scored() & cell_lines
    assert not scored(skip_materials="cell line") & cell_lines


def test_the_three_kinds_of_comparison_are_drawn_apart(result):
    whole = MapCells(result)
    assert whole.tumours.condition.nunique() == 20
    assert not pd.concat([whole.specific, whole.general]).annotation.str.startswith("disease").any()


def test_a_repeat_must_agree_in_direction(result):
    whole = MapCells(result)
    whole.genes_of = {1: set("abcd"), 2: set("abce"), 3: set("abcf")}
    cells = pd.DataFrame({"module": [1, 2, 3], "direction": ["induced", "repressed", "induced"]})
    cells = cells.assign(condition="A: x", share=0.5, p_value=[1e-9, 1e-8, 1e-7])
    assert whole.leading(cells, 50).module.tolist() == [1, 2]


def test_a_new_study_is_the_only_one_read_and_the_results_are_those_from_nothing(data, lake, tmp_path, monkeypatch):
    samples, values, sets = data
    settings = {"gene_sets": sets, "discovery_arrays": 100, "keep_repeats": True}
    fresh = xl.modulemap(fill(xl.Lake(tmp_path / "fresh"), samples, values), **settings)
    roles = fresh.frame("roles")
    assert roles.role.value_counts()["discovery"] == 100
    late = sorted(set(roles.study) - set(roles.study[roles.role == "discovery"]))[0]
    xl.modulemap(fill(lake, samples[samples.study != late], values), **settings)
    fill(lake, samples, values)

    read = Reader.read
    sizes = []

    def counting(self, *arguments, **options):
        sizes.append(read(self, *arguments, **options).size)
        return read(self, *arguments, **options)

    monkeypatch.setattr(Reader, "read", counting)
    grown = xl.modulemap(lake, **settings)
    assert sum(sizes) == 24 * 600
    assert grown.summary == fresh.summary
    for table in grown.job.tables:
        pd.testing.assert_frame_equal(grown.frame(table), fresh.frame(table), check_exact=True)
    assert grown.figures.module(1).data


def test_methods_say_what_was_done(result, data):
    settings = {"preset": "paper", "study_clusters": 0, "discovery_arrays": 100, "keep_repeats": True}
    paper = xl.modulemap(result.lake, name="paper", gene_sets=data[2], **settings)
    ours, theirs = pages.methods(result), pages.methods(paper)
    for words in ("conditional on how often", "500 random sets", "sign test", "within each study.", "each of 240 arr"):
        assert words in ours
        assert words not in theirs
    for words in ("a normal tail", "a binomial", "100 arrays of 5 studies, drawn at random"):
        assert words in theirs
        assert words not in ours
