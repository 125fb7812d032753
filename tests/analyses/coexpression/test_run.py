import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import exprlake as xl
from exprlake.analyses.coexpression import JOB, panel, preparing, scanning
from exprlake.formats.gene_sets import read_gene_sets
from tests.builders import files_of, fill, write
from tests.oracles import coexpression as oracle
from tests.shared_data import real_lake, shared

GENES = np.array([f"G{g:03}" for g in range(300)])
PROGRAMMES = {"breast": GENES[:8], "lung": GENES[100:108], "colon": GENES[200:208]}


def lake_of(folder, datasets, case_d, tissues=("breast", "lung", "colon")):
    sheets = [
        pd.DataFrame({"study": f"D{d:02}", "sample": [f"S{d}_{s}" for s in range(values.shape[1])]}).assign(
            disease="cancer" if case_d[d] else "normal", tissue=tissues[d % len(tissues)]
        )
        for d, values in enumerate(datasets)
    ]
    samples = pd.concat(sheets, ignore_index=True)
    values = pd.DataFrame(np.hstack(datasets), GENES[: len(datasets[0])], samples["sample"])
    return fill(xl.Lake(folder / "lake"), samples, values)


@pytest.fixture(scope="module")
def gappy(tmp_path_factory):
    datasets, case_d = oracle.planted(gaps=True)
    return lake_of(tmp_path_factory.mktemp("gappy"), datasets, case_d, ["lung"]), oracle.edges(datasets, case_d)


@pytest.fixture(scope="module")
def by_tissue(tmp_path_factory):
    """Each tissue's programme is off in its own cancers and on in the others'."""
    generator, datasets = np.random.default_rng(0), []
    for d in range(30):
        values = generator.normal(8, 1, (300, 40))
        for tissue in range(3 * (d < 18)):
            values[100 * tissue :][:8] += 2 * generator.normal(size=40) * (d % 3 != tissue)
        datasets.append(values.round(3))
    return lake_of(tmp_path_factory.mktemp("tissues"), datasets, np.arange(30) < 18)


@pytest.fixture(scope="module")
def planted(by_tissue):
    sets = "".join("\t".join([name, "", *genes[1:]]) + "\n" for name, genes in PROGRAMMES.items())
    return xl.coexpression(by_tissue, gene_sets=write(by_tissue.storage.uri + ".gmt", sets), hub_degree=5, max_p=0.05)


@pytest.mark.parametrize("block_size", [None, 77, 256])
def test_edges_equal_the_brute_force_whatever_the_block_size(gappy, block_size, monkeypatch):
    lake, expected = gappy
    if block_size:
        monkeypatch.setattr(panel, "KEPT_BYTES", 0)
    result = xl.coexpression(lake, name=f"blocks {block_size}", block_size=block_size)
    edges = result.frame("edges").merge(result.frame("profiles")).sort_values(["gene_a", "gene_b"])
    assert (edges.gene_a.tolist(), edges.gene_b.tolist()) == (GENES[expected.a].tolist(), GENES[expected.b].tolist())
    assert_allclose(edges[["rms", "p_value"]], expected[["rms", "p_value"]], atol=1e-6)
    assert_allclose(np.stack(edges.profile), np.stack(expected.profile), atol=2e-6)
    assert_frame_equal(result.frame("edges"), xl.coexpression(lake).frame("edges"), check_exact=True)


def test_reused_moments_equal_fresh_ones_and_scratch_files_go(tmp_path, monkeypatch):
    datasets, case_d = oracle.planted(gaps=True)
    monkeypatch.setattr(preparing, "BLOCK_VALUES", 1)
    first, second = (lake_of(tmp_path / name, datasets, case_d) for name in "ab")
    xl.coexpression(first, where="study > 'D01'")
    reusing, fresh = xl.coexpression(first), xl.coexpression(second)
    assert "Reused the stored moments of 13 datasets." in reusing.notes
    for table in JOB.tables:
        assert_frame_equal(reusing.frame(table), fresh.frame(table), check_exact=True)
    assert sum("coexpression_datasets" in path and "_delta_log" not in path for path in files_of(second)) == 1
    assert not any("Reused" in note for note in xl.coexpression(first, correlation="pearson").notes)


def test_planted_modules_come_back_with_their_datasets(planted):
    overview, datasets = planted.frame("overview"), planted.frame("datasets").set_index("dataset")
    active = planted.frame("activity").query("kind == 'module' and active").groupby("number").dataset.agg(set)
    best = planted.frame("specificity").query("kind == 'module'").groupby("number").first()
    assert set(overview.gene_set) == set(PROGRAMMES)
    for module in overview.itertuples():
        assert set(module.members.split(", ")) <= set(PROGRAMMES[module.gene_set])
        assert active[module.module] == set(datasets.query(f"is_case and tissue != '{module.gene_set}'").index)
        assert (best.annotation[module.module], best.q_value[module.module] < 1e-6) == (module.gene_set, True)
        assert module.correlation == pytest.approx(0.8, abs=0.05)
    assert overview.groupby("cluster").gene_set.nunique().max() == 1
    assert planted.facts["fdr"] < 0.1


def test_neighbours_predict_the_gene_that_each_set_leaves_out(planted):
    new = planted.frame("predictions").query("not known")
    assert dict(zip(new.gene_set, new.gene, strict=True)) == {name: genes[0] for name, genes in PROGRAMMES.items()}


def test_options_of_the_tests(by_tissue, planted):
    stratified = xl.coexpression(by_tissue, name="strata", stratify=True, max_p=0.05, preset="paper", cluster_size=50)
    assert len(stratified.frame("edges")) > 60
    assert stratified.frame("edges").p_value.min() >= 2 / 210**3
    assert stratified.frame("specificity").p_value.min() < 1e-40 < planted.frame("specificity").p_value.min()
    assert any("k-means" in note for note in stratified.notes)
    other = xl.coexpression(by_tissue, name="lung", contrast="tissue", case="Lung", control="breast", max_p=0.1)
    assert other.frame("datasets").side.value_counts().to_dict() == {"lung": 10, "breast": 10}


def test_null_data_has_a_false_discovery_rate_near_one(tmp_path):
    lake = lake_of(tmp_path, *oracle.planted(strength=0))
    result = xl.coexpression(lake, min_rms=0.22)
    assert len(result.frame("edges")) > 40
    assert result.facts["fdr"] > 0.8
    assert result.frame("edges").q_value.min() > 0.5
    assert "chance alone could explain" in " ".join(result.summary)
    assert "Found 15 constant genes" in " ".join(result.notes)
    assert "Found 15 pairs of duplicate probes" in " ".join(result.notes)

    empty = xl.coexpression(lake, min_rms=0.9, max_p=0.0004)
    assert (empty.facts["fdr"], len(empty.frame("edges")), len(empty.frame("profiles"))) == (None, 0, 0)
    assert JOB.module("pages").pages(empty)
    assert JOB.module("pages").gene_facts(empty).empty


def test_larger_case_datasets_give_no_false_edges(tmp_path):
    """The first 30 genes are as tight on both sides, and the next 10 only in the cases."""
    generator, case_d, datasets = np.random.default_rng(0), np.arange(24) < 12, []
    for is_case in case_d:
        values = generator.normal(8, 1, (300, 70 if is_case else 25))
        values[:30] += 1.3 * generator.normal(size=values.shape[1])
        values[30:40] += 1.3 * generator.normal(size=values.shape[1]) * is_case
        datasets.append(values.round(3))
    lake = lake_of(tmp_path, datasets, case_d)
    default, paper = xl.coexpression(lake), xl.coexpression(lake, name="paper", preset="paper")
    assert default.frame("edges").gene_a.isin(GENES[30:40]).sum() == 45
    assert default.frame("edges").gene_a.isin(GENES[:30]).sum() < 0.03 * 435
    assert paper.frame("edges").gene_a.isin(GENES[:30]).sum() > 0.5 * 435
    assert "only once standardised" in " ".join(paper.summary)
    assert xl.partners(lake, gene="G000").edge.sum() < 3 < xl.partners(lake, gene="G000", preset="paper").edge.sum()


def test_the_demo_programmes_and_their_regulators(demo_lake, demo_data, simulated):
    sets = {"gene_sets": demo_data / "pathways.gmt", "targets": demo_data / "targets.gmt"}
    result = xl.coexpression(demo_lake, name="programmes", **sets)
    overview, edges = result.frame("overview"), result.frame("edges")
    assert {"E2F1", "HIF1A"} <= set(overview.regulator)
    assert overview.gene_set.str.startswith("EXTRACELLULAR_MATRIX").any()
    # T-cell genes move together on both sides, so all but a few of their 780 pairs stay out.
    assert edges.gene_a.isin(simulated.truth.members("T_CELL")).sum() < 60
    assert not edges.gene_a.isin(simulated.truth.unplanted).any()


def test_motifs_find_the_regulator_of_a_module(by_tissue, tmp_path):
    generator, site = np.random.default_rng(0), "TTGACGCGTA"
    bases = {gene: "".join(generator.choice(list("ACGT"), 200)) for gene in GENES}
    bases |= {gene: bases[gene] + site.lower() + "ACGT" for gene in PROGRAMMES["lung"]}
    rows = "\n".join(" ".join("9" if letter == base else "0" for letter in site) for base in "ACGT")
    files = {
        "motifs": write(tmp_path / "m.jaspar", f">M1 TF\n{rows}\n"),
        "promoters": write(tmp_path / "p.fa", "".join(f">{gene}\n{own}\n" for gene, own in bases.items())),
    }
    result = xl.coexpression(by_tissue, name="motifs", max_p=0.05, motif_sites=8, **files)
    assert result.frame("targets").gene.tolist() == list(PROGRAMMES["lung"])
    assert result.frame("overview").dropna(subset="regulator").members.str.startswith("G10").tolist()[:1] == [True]
    masked = xl.coexpression(by_tissue, name="motifs", max_p=0.05, motif_sites=8, soft_masked=True, **files)
    assert masked.frame("overview").regulator.isna().all()


def test_an_ontology_keeps_the_terms_of_one_depth(by_tissue, tmp_path):
    terms = "[Term]\nid: GO:1\n[Term]\nid: GO:2\nis_a: GO:1\n[Term]\nid: GO:3\nis_a: GO:2\n"
    sets = "".join("\t".join([name, "", *GENES[:8]]) + "\n" for name in ("GO:1", "GO:2", "GO:3", "own"))
    files = {"ontology": write(tmp_path / "go.obo", terms), "gene_sets": write(tmp_path / "go.gmt", sets)}
    result = xl.coexpression(by_tissue, name="depth", max_p=0.05, term_depth=1, **files)
    assert set(result.frame("enrichment").gene_set) == {"GO:2", "own"}


def test_partners_equal_the_network(gappy, tmp_path, cli):
    lake, expected = gappy
    own = expected[(expected.a == 10) | (expected.b == 10)]
    fresh = lake_of(tmp_path, *oracle.planted(gaps=True), ["lung"])
    xl.coexpression(lake)
    for found in (xl.partners(lake, gene="g010", top=40), xl.partners(fresh, gene="G010", top=40)):
        edges = found[found.edge].sort_values("partner")
        assert (len(found), edges.partner.tolist()) == (40, GENES[own.a + own.b - 10].tolist())
        assert_allclose(edges.iloc[:, -15:], np.stack(own.profile), atol=2e-6)
    xl.coexpression(lake, name="strict", min_rms=0.95)
    assert not xl.partners(lake, gene="G010", name="strict").edge.any()
    for gene, cause in (("G0100", "Did you mean"), ("G002", "correlations in too few datasets")):
        status, _, errors = cli("partners", "--lake", lake.storage.uri, "--gene", gene)
        assert (status, cause in errors) == (2, True)


def test_exports(by_tissue, planted, tmp_path, cli):
    files = ["--graphml", tmp_path / "n.graphml", "--gmt", tmp_path / "m.gmt"]
    assert cli("network", "--lake", by_tissue.storage.uri, *files)[0] == 0
    graph, edges = nx.read_graphml(tmp_path / "n.graphml"), planted.frame("edges")
    assert len(graph.edges) == len(edges)
    assert graph.edges[edges.gene_a[0], edges.gene_b[0]]["rms"] == edges.rms[0]
    assert dict(graph.degree) == dict(graph.nodes(data="degree"))
    members = [", ".join(genes) for genes in read_gene_sets(str(tmp_path / "m.gmt")).values()]
    assert members == planted.frame("overview").members.tolist()
    assert len(xl.network(by_tissue, module=1)) == planted.frame("overview").edges[0]
    assert cli("network", "--lake", by_tissue.storage.uri, "--module", 99)[0] == 2


def test_figures_and_pages(planted):
    assert all(draw().data for draw in vars(planted.figures).values())
    pages = JOB.module("pages")
    assert [page.key for page in pages.pages(planted)] == ["", *map(str, planted.frame("overview").module)]
    assert len(pages.gene_facts(planted)) == 2 * len(planted.frame("edges"))
    assert "percentage bend" in pages.methods(planted)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--where", "study between 'D05' and 'D11'"], "3 on the case side and 4 on the other"),
        (["--where", "disease = 'cancer'"], "needs 5 datasets on each side"),
        (["--min-samples", "100"], "has 100 samples: the largest, D"),
        (["--min-datasets", "9"], "--min-datasets needs 9"),
        (["--stratify", "--tissue-column", "study"], "one on each side in 8 tissues"),
        (["--contrast", "tissue"], "Name a level of tissue"),
        (["--control", "cancer"], "name two levels"),
        (["--group-by", "tisue"], "Did you mean 'tissue'"),
        (["--motifs", "m.jaspar"], "--motifs and --promoters together"),
        (["--min-rms", "0.01", "--max-p", "1"], "over 1,000 edges"),
    ],
)
def test_bad_input_changes_nothing(gappy, refusal, monkeypatch, options, cause):
    monkeypatch.setattr(scanning, "MAX_EDGES", 1000)
    assert cause in refusal("coexpression", gappy[0], *options)


def test_real_matrix_t_cell_and_proliferation_modules():
    where = "study not in ('E-MTAB-365', 'NKI2002', 'NCI60-GPL570', 'GDS507')"
    result = xl.coexpression(real_lake(), where=where, name="real", gene_sets=shared("genesets/hallmark.v7.0.gmt"))
    assert result.frame("datasets").is_case.value_counts().to_dict() == {True: 31, False: 29}
    assert any("datasets of under 16 samples" in note for note in result.notes)
    assert result.facts["fdr"] < 0.15
    assert {"COL3A1", "COL5A1", "LUM", "CD247", "CD3D", "TPX2"} <= set(result.frame("genes").query("hub").gene)
    themes = set(result.frame("overview").gene_set[:40].dropna().str.removeprefix("HALLMARK_"))
    assert {"EPITHELIAL_MESENCHYMAL_TRANSITION", "ALLOGRAFT_REJECTION", "E2F_TARGETS"} <= themes
