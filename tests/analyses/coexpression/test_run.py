import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import exprlake as xl
from exprlake.analyses.coexpression import JOB, activation, cohorts, panel, scanning
from exprlake.formats.gene_sets import read_gene_sets
from tests.builders import files_of, fill, write
from tests.oracles import coexpression as oracle
from tests.shared_data import real_lake, shared

GENES = np.array([f"G{g:03}" for g in range(300)])
PROGRAMMES = {"breast": GENES[:8], "lung": GENES[100:108], "colon": GENES[200:208]}


RAW_RANKS = {"preset": "paper", "rank_by": "measured"}
PAGES = JOB.module("pages")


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
    return xl.coexpression(by_tissue, gene_sets=write(by_tissue.storage.uri + ".gmt", sets), hub_degree=5)


@pytest.mark.parametrize("block_size", [None, 77, 256])
def test_the_papers_edges_equal_the_brute_force_whatever_the_block_size(gappy, block_size, monkeypatch):
    lake, expected = gappy
    if block_size:
        monkeypatch.setattr(panel, "KEPT_BYTES", 0)
    result = xl.coexpression(lake, name=f"blocks {block_size}", block_size=block_size, **RAW_RANKS)
    edges = result.frame("edges").merge(result.frame("profiles")).sort_values(["gene_a", "gene_b"])
    assert (edges.gene_a.tolist(), edges.gene_b.tolist()) == (GENES[expected.a].tolist(), GENES[expected.b].tolist())
    assert_allclose(edges[["rms", "p_value"]], expected[["rms", "p_value"]], atol=1e-6)
    assert_allclose(np.stack(edges.profile), np.stack(expected.profile), atol=2e-6)
    assert_frame_equal(
        result.frame("edges"), xl.coexpression(lake, name="ranks", **RAW_RANKS).frame("edges"), check_exact=True
    )


def test_the_default_scan_equals_the_brute_force(gappy):
    datasets, case_d = oracle.planted(gaps=True)
    result = xl.coexpression(gappy[0], name="all", remove_artefacts=False, fdr=1, min_datasets=5)
    measured_ed, profiles_ed = oracle.profiles(datasets)
    pairs = pd.DataFrame(GENES[np.transpose(np.triu_indices(300, 1))], columns=["gene_a", "gene_b"])
    enough = np.count_nonzero(~np.isnan(measured_ed), axis=1) >= 10
    has_gd = np.transpose([~np.isnan(own).all(axis=1) for own in datasets])
    scanned = GENES[np.minimum(has_gd[:, case_d].sum(axis=1), has_gd[:, ~case_d].sum(axis=1)) >= 5]
    both_scanned = pairs.isin(scanned).all(axis=1)
    strong = both_scanned & enough & (pd.DataFrame(profiles_ed**2).mean(axis=1) >= 0.35**2)
    edges = result.frame("edges").sort_values(["gene_a", "gene_b"])
    assert edges[["gene_a", "gene_b"]].to_numpy().tolist() == pairs[strong].to_numpy().tolist() != []

    # The pooled correlation counts as 0 the few pairs that gaps leave with under 15 samples.
    weight_d = np.array([1 / (1 / (own.shape[1] - 3) + 0.03) for own in datasets])
    usable_gd = np.transpose([[not np.isnan(oracle.bend(gene)).all() for gene in own] for own in datasets])
    both_ed = usable_gd[np.array(np.triu_indices(300, 1))].all(axis=0)
    pairs["correlation"] = np.nan_to_num(measured_ed) @ weight_d / np.maximum(both_ed @ weight_d, 1e-9)
    ends = pairs[both_scanned & (both_ed.sum(axis=1) >= 10)]
    ends = pd.concat([ends, ends.rename(columns={"gene_a": "gene_b", "gene_b": "gene_a"})])
    best = ends.sort_values(["gene_a", "correlation"], ascending=[True, False]).groupby("gene_a").head(10)
    correlates = result.frame("correlates")
    assert correlates.gene.tolist() == best.gene_a.tolist()
    assert_allclose(correlates.correlation, best.correlation, atol=1e-4)
    assert np.mean(correlates.partner.to_numpy() == best.gene_b.to_numpy()) > 0.99


def test_results_depend_neither_on_blocks_and_batches_nor_on_the_cache(tmp_path, monkeypatch):
    datasets, case_d = oracle.planted(gaps=True, strength=2)
    first, second = (lake_of(tmp_path / name, datasets, case_d) for name in "ab")
    whole = xl.coexpression(second)
    assert len(whole.frame("edges")) > 50
    assert not any("_scratch/" in path for path in files_of(second))

    xl.coexpression(first, where="study > 'D01'")
    summarised = []
    original = cohorts.sample_background
    monkeypatch.setattr(cohorts, "sample_background", lambda *given: summarised.append(1) or original(*given))
    monkeypatch.setattr(panel, "HELD_VALUES", 10_000)
    monkeypatch.setattr(panel, "KEPT_BYTES", 0)
    monkeypatch.setattr(scanning, "PAIRS_AT_ONCE", 10)
    monkeypatch.setattr(activation, "PROFILE_CELLS", 600)
    in_parts = xl.coexpression(first, block_size=77)
    assert len(summarised) == 2
    for table in JOB.tables:
        order = ["gene_a", "gene_b"] if table.name.endswith("profiles") else []
        frames = (own.frame(table).sort_values(order, ignore_index=True) for own in (in_parts, whole))
        assert_frame_equal(*frames, atol=1e-6)


def test_planted_modules_come_back_whole_with_their_datasets(planted):
    overview, datasets = planted.frame("overview"), planted.frame("datasets").set_index("dataset")
    members = planted.frame("members").groupby("module").gene.agg(set)
    active = planted.frame("activity").query("kind == 'module' and active").groupby("number").dataset.agg(set)
    best = planted.frame("specificity").query("kind == 'module'").groupby("number").first()
    assert sorted(overview.name) == sorted(PROGRAMMES)
    for module in overview.itertuples():
        assert members[module.module] == set(PROGRAMMES[module.gene_set])
        assert (module.leading, module.direction, module.edges) == (True, "gained", 28)
        assert active[module.module] == set(datasets.query(f"is_case and tissue != '{module.gene_set}'").index)
        assert (best.annotation[module.module], best.q_value[module.module] < 1e-6) == (module.gene_set, True)
        assert module.correlation == pytest.approx(0.8, abs=0.05)
    assert overview.cluster.nunique() == 3
    assert planted.facts["fdr"] <= 0.05


def test_lost_and_reversed_pairs_and_modules_that_switch_on_together(tmp_path):
    generator, datasets, case_d = np.random.default_rng(0), [], np.arange(24) < 12
    for is_case in case_d:
        values = generator.normal(8, 1, (300, 40))
        strength = generator.uniform(0.9, 2.5)
        values[:8] += strength * generator.normal(size=40) * is_case
        values[10:17] += strength * generator.normal(size=40) * is_case
        values[20:26] += 2 * generator.normal(size=40) * (not is_case)
        values[30:32] += np.outer([1.5, 1.5 if is_case else -1.5], generator.normal(size=40))
        datasets.append(values.round(3))
    result = xl.coexpression(lake_of(tmp_path, datasets, case_d))
    overview = result.frame("overview")
    assert overview[["genes", "direction"]].to_numpy().tolist() == [[8, "gained"], [7, "gained"], [6, "lost"]]
    assert overview.cluster[0] == overview.cluster[1]
    assert result.frame("links").correlation[0] == pytest.approx(0, abs=0.1)
    edges = result.frame("edges").set_index(["gene_a", "gene_b"])
    assert edges.direction["G020", "G021"] == "lost"
    assert edges.case_correlation["G030", "G031"] > 0.6 > -0.6 > edges.control_correlation["G030", "G031"]


def test_tissue_does_not_pass_for_cancer(tmp_path):
    """Each tissue has its own programme on both sides, but most cancers are breast and most normals lung."""
    generator, datasets, case_d = np.random.default_rng(0), [], np.arange(32) < 16
    tissues = ["breast"] * 14 + ["lung"] * 16 + ["breast"] * 2
    for tissue in tissues:
        values = generator.normal(8, 1, (300, 30))
        values[100 * (tissue == "lung") :][:12] += 2 * generator.normal(size=30)
        datasets.append(values.round(3))
    lake = lake_of(tmp_path, datasets, case_d, tissues)
    within, across = xl.coexpression(lake), xl.coexpression(lake, name="across", stratify=False)
    assert (len(within.frame("edges")), len(within.frame("overview")), within.facts["tested_pairs"]) == (0, 0, 132)
    assert len(across.frame("edges")) == 132
    assert "otherwise within tissue" in PAGES.methods(within)
    assert "otherwise across tissues" in PAGES.methods(across)
    with pytest.raises(xl.InputError, match="No tissue has datasets on both sides"):
        xl.coexpression(lake, where="(tissue = 'breast') = (disease = 'cancer')")


def test_ties_at_a_floor_make_no_edges(tmp_path):
    """The cancers' unexpressed genes sit on a floor that differs from array to array."""
    generator, datasets, case_d = np.random.default_rng(0), [], np.arange(12) < 6
    for is_case in case_d:
        values = generator.normal(np.linspace(2, 12, 300)[:, None], 0.5, (300, 30))
        datasets.append(np.maximum(values, 3.2 + 0.2 * generator.normal(size=30)) if is_case else values)
    lake = lake_of(tmp_path, datasets, case_d)
    cleaned = xl.coexpression(lake)
    assert len(xl.coexpression(lake, name="raw", remove_artefacts=False).frame("edges")) > 100
    assert cleaned.frame("edges").empty
    assert cleaned.frame("correlates").correlation.max() < 0.4


def test_a_module_is_neither_named_nor_active_on_little_evidence(tmp_path):
    generator, datasets, case_d = np.random.default_rng(0), [], np.arange(16) < 8
    for is_case in case_d:
        values = generator.normal(8, 1, (300, 30))
        values[:12] += 2 * generator.normal(size=30) * is_case
        datasets.append(values.round(3))
    datasets[0][3:12] = np.nan
    sets = {"WEAK": GENES[10:13]} | {f"OTHER{k}": GENES[20 + k :][:9] for k in range(50)}
    gmt = write(tmp_path / "s.gmt", "".join("\t".join([name, "", *genes]) + "\n" for name, genes in sets.items()))
    result = xl.coexpression(lake_of(tmp_path, datasets, case_d), gene_sets=gmt)
    assert result.frame("enrichment").gene_set.tolist() == ["WEAK"]
    assert result.frame("overview").gene_set.isna().all()
    assert result.frame("overview").active_cases.tolist() == [7]
    assert not result.frame("activity").dataset.str.startswith("D00").any()


def test_neighbours_predict_the_gene_that_each_set_leaves_out(planted):
    new = planted.frame("predictions").query("not known")
    assert dict(zip(new.gene_set, new.gene, strict=True)) == {name: genes[0] for name, genes in PROGRAMMES.items()}


def test_options_of_the_tests(by_tissue, planted):
    stratified = xl.coexpression(by_tissue, name="strata", stratify=True, max_p=0.05, preset="paper", cluster_size=50)
    assert len(stratified.frame("edges")) > 60
    assert stratified.frame("edges").p_value.min() >= 2 / 210**3
    assert stratified.frame("specificity").p_value.min() < 1e-40 < planted.frame("specificity").p_value.min()
    assert any("k-means" in note for note in stratified.notes)
    assert stratified.frame("overview").leading.sum() == 3
    assert all(draw().data for draw in vars(stratified.figures).values())
    assert PAGES.pages(stratified)
    other = xl.coexpression(by_tissue, name="lung", contrast="tissue", case="Lung", control="breast")
    assert other.frame("datasets").side.value_counts().to_dict() == {"lung": 10, "breast": 10}

    assert PAGES.methods(other).startswith("800 samples of 20 studies formed 10 lung and 10 breast datasets")
    assert "lung left of the line, breast right" in PAGES._sides(other)
    for words in ("Potts", "at a floor", "false discovery rate of 0.05"):
        assert (words in PAGES.methods(planted), words in PAGES.methods(stratified)) == (True, False)
    assert "standardised correlations, within tissue, gave p <= 0.05" in PAGES.methods(stratified)


def test_null_data_gives_no_edges_and_the_papers_have_a_rate_near_one(tmp_path):
    lake = lake_of(tmp_path, *oracle.planted(strength=0))
    result = xl.coexpression(lake, min_rms=0.22, **RAW_RANKS)
    assert len(result.frame("edges")) > 40
    assert result.frame("edges").q_value.min() > 0.5
    assert "Chance alone could explain" in " ".join(result.summary)
    assert result.frame("datasets").constant.tolist() == [1] * 15

    for method in ("meta-analysis", "rank-sum"):
        empty = xl.coexpression(lake, min_rms=0.22, method=method)
        assert (empty.facts["fdr"], len(empty.frame("edges")), len(empty.frame("overview"))) == (None, 0, 0)
        assert PAGES.pages(empty)
        assert PAGES.gene_blocks(empty)[-1].rows.empty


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
    assert default.frame("edges").gene_a.isin(GENES[:30]).sum() <= 3
    assert default.frame("overview").genes.tolist() == [10]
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
    result = xl.coexpression(by_tissue, name="motifs", motif_sites=8, **files)
    assert result.frame("targets").gene.tolist() == list(PROGRAMMES["lung"])
    assert result.frame("overview").dropna(subset="regulator").members.str.startswith("G10").tolist()[:1] == [True]
    masked = xl.coexpression(by_tissue, name="motifs", motif_sites=8, soft_masked=True, **files)
    assert masked.frame("overview").regulator.isna().all()


def test_an_ontology_keeps_the_terms_of_one_depth(by_tissue, tmp_path):
    terms = "[Term]\nid: GO:1\n[Term]\nid: GO:2\nis_a: GO:1\n[Term]\nid: GO:3\nis_a: GO:2\n"
    sets = "".join("\t".join([name, "", *GENES[:8]]) + "\n" for name in ("GO:1", "GO:2", "GO:3", "own"))
    files = {"ontology": write(tmp_path / "go.obo", terms), "gene_sets": write(tmp_path / "go.gmt", sets)}
    result = xl.coexpression(by_tissue, name="depth", term_depth=1, **files)
    assert set(result.frame("enrichment").gene_set) == {"GO:2", "own"}


def test_partners_are_ranked_by_pooled_correlation_and_marked_as_the_network_is(by_tissue, planted):
    listed = xl.partners(by_tissue, gene="g003", top=10)
    stored = planted.frame("correlates").query("gene == 'G003'")
    assert listed.partner.tolist() == stored.partner.tolist()
    assert_allclose(listed.correlation, stored.correlation, atol=1e-4)
    assert listed.edge.tolist() == [True] * 7 + [False] * 3
    assert xl.partners(by_tissue, gene="G003", top=2).edge.tolist() == [True] * 7
    # Other settings than the stored ones, so the gene's own pairs are tested.
    assert xl.partners(by_tissue, gene="G003", top=10, fdr=0.04).direction.tolist()[:7] == ["gained"] * 7
    assert xl.partners(by_tissue, gene="G003", top=3, opposite=True).correlation[:3].max() < 0


@pytest.mark.parametrize(
    "where", ["disease = 'cancer' and tissue = 'lung'", "study in ('D01', 'D02', 'D19')", "study = 'D01'"]
)
def test_partners_need_no_controls(by_tissue, where):
    listed = xl.partners(by_tissue, gene="G003", where=where, top=7)
    assert set(listed.partner) == set(GENES[:8]) - {"G003"}
    assert not listed.edge.any()


def test_partners_equal_the_papers_network(gappy, cli):
    lake, expected = gappy
    own = expected[(expected.a == 10) | (expected.b == 10)]
    listed = xl.partners(lake, gene="g010", top=0, **RAW_RANKS)
    assert sorted(listed.partner) == GENES[own.a + own.b - 10].tolist()
    for gene, cause in (("G0100", "Did you mean"), ("G002", "most of its values are equal")):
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


@pytest.mark.spark
def test_spark_gives_the_same_tables(by_tissue, spark):
    here = xl.coexpression(by_tissue, name="here", block_size=128)
    there = xl.coexpression(xl.Lake(by_tissue.storage.uri, spark=spark), name="there", block_size=128)
    for table in JOB.tables:
        assert_frame_equal(here.frame(table), there.frame(table), check_exact=True)


def test_figures_and_pages(planted):
    assert all(draw().data for name, draw in vars(planted.figures).items() if name != "size_and_diameter")
    assert [page.key for page in PAGES.pages(planted)] == ["", "1", "2", "3"]
    genes = planted.frame("members").query("module == 1").gene.tolist()
    assert PAGES.pages(planted)[1].sections[0].blocks[-1].rows["gene"].tolist() == genes
    assert list(planted.figures.module_network(1).data[-1].text) == sorted(genes)
    profiles = planted.figures.module_profiles(1).data[0]
    assert [name.endswith("cancer") for name in planted.frame("datasets").dataset] == [True] * 18 + [False] * 12
    assert profiles.type == "heatmap"
    sentences, correlates, modules, edges = PAGES.gene_blocks(planted)
    assert len(sentences.sentences) == correlates.rows.gene.nunique() == 300
    assert (len(modules.rows), len(edges.rows)) == (24, 2 * len(planted.frame("edges")))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--where", "study between 'D06' and 'D08'"], "2 on the case side and 1 on the other"),
        (["--preset", "paper", "--where", "study between 'D05' and 'D11'"], "needs 5 datasets on each side"),
        (["--where", "disease = 'cancer'"], "disease = 'normal'"),
        (["--min-samples", "100"], "has 100 samples: the largest, D"),
        (["--min-datasets", "9"], "--min-datasets needs 9"),
        (["--tissue-column", "study"], "No study has datasets on both sides"),
        (["--contrast", "tissue"], "Name two levels of tissue"),
        (["--control", "cancer"], "name two levels"),
        (["--group-by", "tisue"], "Did you mean 'tissue'"),
        (["--motifs", "m.jaspar"], "--motifs and --promoters together"),
        (["--min-rms", "0.01"], "over 1,000 pairs to test"),
        (["--preset", "paper", "--min-rms", "0.01", "--max-p", "1"], "over 1,000 edges"),
    ],
)
def test_bad_input_changes_nothing(gappy, refusal, monkeypatch, options, cause):
    monkeypatch.setattr(scanning, "MAX_EDGES", 1000)
    monkeypatch.setattr(scanning, "MAX_CANDIDATES", 1000)
    assert cause in refusal("coexpression", gappy[0], *options)


def test_real_matrix_immune_and_proliferation_modules_and_partners():
    result = xl.coexpression(real_lake(), name="real", gene_sets=shared("genesets/hallmark.v7.0.gmt"))
    leading = result.frame("overview").query("leading")
    assert max(leading.q_value.max(), result.frame("edges").q_value.max()) <= 0.05
    assert result.frame("overview").name.is_unique
    genes = [set(members.split(", ")) for members in leading.members]
    for markers in ({"COL3A1", "COL1A2"}, {"PTPRC", "IL10RA"}, {"TPX2", "CCNB2"}):
        assert any(markers <= own for own in genes)
    breast = xl.partners(real_lake(), gene="ESR1", where="tissue = 'breast' and disease = 'cancer'")
    assert {"GATA3", "CA12"} <= set(breast.partner)


def test_real_partners_of_foxm1_are_its_best_correlates_by_brute_force():
    studies = ("GSE14520-GPL571", "GSE9750", "GSE38666", "GDS2520", "TCGA-BRCA", "TCGA-LUAD")
    tumours = "disease = 'cancer' and material = 'tissue'"
    correlations = {}
    weights = {}
    for study in studies:
        values = real_lake().matrix(f"study = '{study}' and {tumours}")
        values = values[values.max(axis=1) > values.min(axis=1)]
        standardised = stats.zscore(values.to_numpy(float), axis=1)
        foxm1 = standardised[values.index.get_loc("FOXM1")]
        correlations[study] = pd.Series((standardised * foxm1).mean(axis=1), values.index)
        weights[study] = 1 / (1 / (values.shape[1] - 3) + 0.03)
    by_study = pd.DataFrame(correlations).drop("FOXM1")
    weight = pd.Series(weights)
    measured = (by_study.notna() * weight).sum(axis=1)
    pooled = ((by_study * weight).sum(axis=1) / measured)[measured >= weight.sum() / 3]
    best = pooled.nlargest(10)

    where = f"study in {studies} and {tumours}"
    plain = xl.partners(real_lake(), gene="FOXM1", where=where, correlation="pearson", remove_artefacts=False, top=10)
    assert plain.partner.tolist() == best.index.tolist()
    assert_allclose(plain.correlation, best, atol=1e-4)
    # By default samples are centred and outliers are bent, which changes the order a little.
    assert set(best.index[:5]) <= set(xl.partners(real_lake(), gene="FOXM1", where=where).partner)
