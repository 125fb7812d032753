import numpy as np
import pandas as pd
import pytest

import exprlake as xl
from exprlake.analyses.modulemap import discovery, map_figure, pages
from exprlake.analyses.pages import Chart
from exprlake.cluster import planner
from exprlake.compendium.reader import Reader
from exprlake.formats.gene_sets import read_gene_sets, write_gmt
from tests.builders import files_of, fill, write
from tests.oracles import modulemap as plain

GENES = np.array([f"G{i:03}" for i in range(300)], dtype=object)
COMPARED = ("modules", "genes", "conditions", "arrays", "sets", "tumours", "samples")


@pytest.fixture(scope="module")
def result(demo_lake, demo_data):
    return xl.modulemap(demo_lake, name="planted", gene_sets=demo_data / "pathways.gmt")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A lake of three studies, and a file of its sets."""
    samples, values, sets = plain.small_compendium()
    folder = tmp_path_factory.mktemp("modulemap")
    write_gmt(str(folder / "sets.gmt"), {f"SET_{i:02}": GENES[row] for i, row in enumerate(sets)})
    lake = fill(xl.Lake(folder / "lake"), samples, pd.DataFrame(values.T, GENES, samples["sample"]))
    return lake, folder / "sets.gmt"


def genes_of(result):
    return result.frame("genes").groupby("module").gene.agg(frozenset)


def closest(result, genes):
    """The module most like these genes, and its Jaccard index."""
    likeness = genes_of(result).map(lambda own: len(own & set(genes)) / len(own | set(genes)))
    return likeness.idxmax(), likeness.max()


def assert_same(first, second):
    for table in COMPARED:
        pd.testing.assert_frame_equal(first.frame(table), second.frame(table))


@pytest.mark.parametrize("tail", ["normal", "saddlepoint"])
def test_the_whole_job_equals_plain_scipy(small, tail):
    samples, values, sets = plain.small_compendium()
    result = xl.modulemap(small[0], gene_sets=small[1], name=tail, preset="paper", tail=tail, study_clusters=0)
    centred, found = plain.centre(values, samples.study), genes_of(result)
    expected = plain.modules(centred, sets, getattr(plain, f"{tail}_tail"))
    assert len(expected) >= 3
    assert set(found) == {frozenset(GENES[list(genes)]) for genes in expected}

    moves = plain.q_values(plain.set_tests(centred, np.array([np.isin(GENES, list(g)) for g in found]))[0]) <= 0.05
    assert (result.frame("modules")[["induced", "repressed"]] == moves.sum(axis=2)).all(axis=None)
    tied = plain.conditions(moves, samples[["state", "kind"]], samples.study.to_numpy()).query("q_value <= 0.05")
    assert sorted(result.frame("conditions").q_value) == pytest.approx(sorted(tied.q_value), rel=1e-9)


def test_planted_programmes_come_back_without_the_genes_mixed_in(result, simulated):
    names = result.frame("modules").set_index("module")["name"]
    for programme in simulated.truth.programmes:
        module, likeness = closest(result, simulated.truth.members(programme))
        assert likeness >= 0.9
        assert not genes_of(result)[module] & set(simulated.truth.unplanted)
        assert names[module].startswith(programme)
    assert not names.str.startswith("DECOY").any()


def test_planted_programmes_are_tied_to_their_conditions(result, simulated):
    def ties(programme, annotation):
        module = closest(result, simulated.truth.members(programme))[0]
        rows = result.frame("conditions").query("module == @module and annotation == @annotation", local_dict=locals())
        return rows.direction.value_counts().to_dict()

    assert ties("CELL_CYCLE", "disease=normal") == {"repressed": 24}
    assert ties("DIFFERENTIATION", "disease=normal") == {"induced": 24}
    assert ties("APOCRINE", "true_subtype=apocrine") == ties("BASAL", "true_subtype=basal") == {"induced": 3}
    assert ties("T_CELL", "disease=normal") == {}


def test_results_do_not_depend_on_slabs_or_tasks(small, monkeypatch, tmp_path):
    settings = {"gene_sets": small[1], "study_clusters": 5}
    whole = xl.modulemap(small[0], name="whole", **settings)
    monkeypatch.setattr(planner, "TASK_VALUES", 100)
    monkeypatch.setattr(discovery, "SETS_AT_ONCE", 4)
    monkeypatch.setattr(Reader, "feature_tiles", lambda _: [slice(0, 70), slice(70, None)])
    samples, values, _ = plain.small_compendium()
    other = fill(xl.Lake(tmp_path / "lake"), samples, pd.DataFrame(values.T, GENES, samples["sample"]))
    split = xl.modulemap(other, name="split", **settings)
    assert_same(whole, split)
    assert whole.figures.module().to_json() == split.figures.module().to_json()


@pytest.mark.spark
def test_spark_gives_the_same(small, spark):
    settings = {"gene_sets": small[1], "study_clusters": 5, "threshold": 1.01}
    on_spark = xl.modulemap(xl.Lake(small[0].storage.uri, spark), name="spark", **settings)
    assert_same(xl.modulemap(small[0], name="here", **settings), on_spark)
    assert on_spark.genes.count() == len(on_spark.frame("genes"))


def test_clusters_of_studies_find_programmes_with_no_gene_sets(demo_lake, simulated):
    result = xl.modulemap(demo_lake, name="own clusters", where="tissue in ('lung', 'colon')")
    assert set(result.frame("sets").source) == {"study cluster"}
    for programme in ("T_CELL", "EXTRACELLULAR_MATRIX"):
        assert closest(result, simulated.truth.members(programme))[1] > 0.8


def test_what_one_study_alone_shows_does_not_validate_its_own_cluster(lake):
    generator = np.random.default_rng(0)
    samples = pd.DataFrame({"study": np.repeat(["A", "B", "C"], 40), "sample": [f"S{i}" for i in range(120)]})
    values = generator.normal(8, 0.7, (300, 120))
    values[:30, :40] += generator.normal(0, 2, 40)
    values[30:60] += generator.normal(0, 2, 120)
    result = xl.modulemap(fill(lake, samples, pd.DataFrame(values, GENES, samples["sample"])))
    assert closest(result, GENES[30:60])[1] > 0.9
    assert len(set(result.frame("genes").gene) & set(GENES[:30])) <= 2
    assert "other studies only" in xl.modulemap(lake, where="study = 'A'").summary[-1]


def test_a_panel_gives_tissue_specific_sets(lake):
    samples, values, _ = plain.small_compendium()
    panel = pd.DataFrame({"study": "P", "sample": ["liver", "lung", "skin"], "tissue": ["liver", "lung", "skin"]})
    levels = np.full((3, 300), 5.0)
    levels[0, :15] = levels[1, 100:120] = levels[:2, 200:250] = 9
    samples = pd.concat([samples, panel])
    fill(lake, samples, pd.DataFrame(np.vstack([values, levels]).T, GENES, samples["sample"]))
    result = xl.modulemap(lake, where="study != 'P'", tissue_panel="study = 'P'")
    sets = result.frame("sets").set_index("gene_set")
    assert sets.genes.to_dict() == {"liver genes (P liver)": 15, "lung genes (P lung)": 20}
    assert closest(result, GENES[:15])[1] == 1
    assert "values:P" in result.run.inputs


def test_an_ontology_gives_sets_whatever_the_case_of_its_symbols(small, tmp_path):
    obo = write(tmp_path / "a.obo", "[Term]\nid: X:1\nname: growth\n[Term]\nid: X:2\nname: part\nis_a: X:1\n")
    lines = (["DB", "id", gene.lower(), "", f"X:{1 + (i < 4)}", *"x" * 10] for i, gene in enumerate(GENES[:15]))
    gaf = write(tmp_path / "a.gaf", "\n".join(map("\t".join, lines)))
    result = xl.modulemap(small[0], name="ontology", ontology=obo, gaf=gaf)
    assert result.frame("modules")[["name", "genes"]].values.tolist() == [["growth (X:1)", 15]]
    assert "a.gaf: 15 of 15 genes are measured (15 matched by case or alias)." in result.notes
    with pytest.raises(xl.InputError, match=r"names no term.*X:2.*Y:1"):
        xl.modulemap(small[0], ontology=write(tmp_path / "b.obo", "[Term]\nid: Y:1\n"), gaf=gaf)


def test_categories_pool_studies(demo_lake, demo_data):
    settings = {"category": "tissue", "annotations": "disease", "gene_sets": demo_data / "pathways.gmt"}
    conditions = xl.modulemap(demo_lake, name="pooled", where="tissue = 'lung'", **settings).frame("conditions")
    assert set(conditions.category + " " + conditions.annotation) == {"lung disease=cancer", "lung disease=normal"}


@pytest.mark.parametrize(
    ("members", "options", "cause"),
    [
        ("YAL001C\tYAL002W", [], "YAL001C, YAL002W; the lake has G000, G001"),
        ("G001\tG002", [], "from 5 to 2,000 measured genes"),
        ("G001", ["--where", "sample in ('S00', 'S40')"], "No study has two selected arrays (A, B)"),
        ("G001", ["--category", "stat"], "Did you mean 'state'"),
        ("G001", ["--ontology", "go.obo"], "--ontology and --gaf together"),
        ("G001", ["--random-sets", "20"], "cannot give a p-value of 0.01"),
    ],
)
def test_faults_are_named_and_leave_no_file(small, refusal, tmp_path, members, options, cause):
    sets = write(tmp_path / "sets.gmt", f"SET\t\t{members}\n")
    assert cause in refusal("modulemap", small[0], "--gene-sets", sets, *options)


def test_studies_that_give_no_cluster_are_explained(small):
    with pytest.raises(xl.InputError, match="No study gives a cluster"):
        xl.modulemap(small[0], name="still", threshold=50)


def test_finding_nothing_is_a_result(small, tmp_path):
    sets = write(tmp_path / "sets.gmt", "NOISE\t\t" + "\t".join(GENES[100:130]))
    result = xl.modulemap(small[0], name="nothing", gene_sets=sets)
    assert "no validated module" in result.summary[-1]
    assert len(pages.pages(result)) == 1
    assert pages.gene_blocks(result)[0].rows.empty
    assert "no module" in result.figures.module_map().layout.title.text
    with pytest.raises(xl.InputError, match="has no modules"):
        xl.modulescore(small[0], name="nothing")


def test_a_study_left_out_is_scored_against_stored_modules(small):
    lake, sets = small
    result = xl.modulemap(lake, name="without A", where="study != 'A'", gene_sets=sets, annotations="state")
    before, scored = files_of(lake), xl.modulescore(lake, name="without A", where="study = 'A'")
    own = scored[scored.module == closest(result, GENES[:15])[0]]
    assert set(zip(own.annotation, own.direction, strict=True)) == {
        ("state=ill", "induced"),
        ("state=well", "repressed"),
    }
    assert scored.annotation.str.startswith("state=").all()
    assert files_of(lake) == before


def test_exported_modules_score_as_the_stored_ones_did(result, demo_lake, cli, tmp_path):
    gmt = tmp_path / "modules.gmt"
    assert cli("modulegmt", "--lake", demo_lake.storage.uri, "--name", "planted", "--gmt", gmt)[0] == 0
    assert list(map(frozenset, read_gene_sets(str(gmt)).values())) == list(genes_of(result))
    for by, table in (("condition", "conditions"), ("array", "arrays"), ("tumour", "tumours")):
        scored = xl.modulescore(demo_lake, gene_sets=gmt, by=by)
        assert sorted(scored.q_value) == pytest.approx(sorted(result.frame(table).q_value), rel=1e-12)


@pytest.mark.parametrize("labelled", [80, 4])
def test_the_map_leads_to_modules_and_conditions_can_be_found(result, monkeypatch, labelled):
    monkeypatch.setattr(pages, "MAX_MODULES", labelled)
    monkeypatch.setattr(map_figure, "MAX_MODULES", labelled)
    found = {page.key: page for page in pages.pages(result)}
    assert ("part-1" in found) == (labelled == 4)
    charts = [b for page in found.values() for s in page.sections for b in s.blocks if isinstance(b, Chart) and b.links]
    for chart in charts:
        assert set(chart.figure["data"][0]["y"]) == set(chart.links)
        assert all(found[key].kind == "module" for key in chart.links.values())
        assert chart.figure["layout"]["xaxis"]["showticklabels"]
        assert len(chart.links) <= labelled
    assert len(charts) > 24
    assert found["in BREAST-1"].terms["BREAST-1: subtype=basal"] == "condition"


def test_figures_show_what_the_tables_hold(result):
    assert all(draw().data for draw in vars(result.figures).values())
    assert result.figures.module_map(general=True).data
    best = result.frame("conditions").query("annotation == 'subtype=basal' and direction == 'induced'").iloc[0]
    cells = result.figures.module_map([best.module], f"{best.category}: subtype=basal").data[0]
    assert np.array(cells.z).tolist() == [[round(100 * best.share)]]
    assert list(result.figures.module(2, genes=7).data[0].y) == list(
        result.frame("genes").query("module == 2").gene[:7]
    )
    with pytest.raises(xl.InputError, match="no module 99"):
        result.figures.module(99)
