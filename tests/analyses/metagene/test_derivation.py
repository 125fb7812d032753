import numpy as np
import pytest
from scipy.stats import spearmanr

import exprlake as xl
from exprlake.analyses.context import query_context
from exprlake.analyses.metagene import cohorts, networks, pages, ranking, run
from exprlake.analyses.metagene.chance import SeedSets
from exprlake.analyses.metagene.settings import HYPOXIA_SEEDS
from exprlake.formats.gene_sets import read_gene_sets, write_gmt
from tests.analyses.metagene.cohort_builders import (
    DECOY,
    GENES,
    MODULE,
    QUICK,
    SEEDS,
    assert_same_results,
    cohort,
    ingest,
)
from tests.builders import write
from tests.shared_data import real_lake, shared


@pytest.fixture(scope="module")
def planted(demo_lake, demo_data):
    settings = xl.metagene.demo | dict.fromkeys(("gene_sets", "signatures"), demo_data / "pathways.gmt")
    quick = {"bootstraps": 100, "seed_sets": 1999, "orders": 20, "random_sets": 99}
    return xl.metagene(demo_lake, name="planted", **settings | quick | {"literature": demo_data / "targets.gmt"})


@pytest.fixture
def small(lake):
    return ingest(lake, cohort("A"), cohort("B", decoy=True), cohort("C", "breast"), cohort("D", "breast"))


def test_the_planted_programme_is_the_signature(planted, simulated):
    genes, members = planted.frame("genes"), simulated.truth.members("HYPOXIA")
    assert set(genes.gene[:40]) == set(genes.gene[genes.selected]) == set(members)
    assert genes["rank"].tolist() == list(range(1, len(genes) + 1))
    hubs = planted.frame("connectivity").query("p_value < 0.01")
    assert hubs.gene.isin(members).mean() > 0.95
    assert (planted.frame("cohorts").shared_p < 0.01).all()
    assert planted.frame("seeds").flag.isna().all()
    assert planted.frame("enrichment").query("q_value < 1e-6").gene_set.str.startswith("HYPOXIA").all()
    assert planted.frame("enrichment").gene_list.nunique() == 6
    shares = planted.frame("literature").query("gene_set == 'HIF1A' and top == 20")
    assert len(shares) == 6
    assert ((shares.share >= 0.7) & shares.std_error.between(0.005, 0.12) & (shares.expected < 0.02)).all()


def test_the_planted_hazard_is_recovered(planted):
    pooled = planted.frame("pooled").query("signature == 'metagene' and model == 'full' and tumour_type == 'all'")
    assert pooled.lower.item() < np.exp(0.7) < pooled.upper.item()
    assert planted.frame("survival").random_p.median() <= 0.05


def test_every_figure_and_page_draws(planted):
    assert all(draw().data for draw in vars(planted.figures).values())
    assert len(pages.pages(planted)) == 1 + 9
    assert "VEGFA" in pages.methods(planted)
    with pytest.raises(xl.InputError, match="Did you mean 'LUNG-3'"):
        planted.figures.kaplan_meier("LUNG3")


def test_order_follows_the_loadings_and_neither_a_decoy_nor_a_noise_cohort_moves_it(small):
    for method in ("excess", "connectivity"):
        genes = xl.metagene(small, where="true", ranking=method, **QUICK).frame("genes").set_index("gene")
        strength = genes.excess if method == "excess" else genes.score
        assert spearmanr(strength[MODULE], range(30)).statistic < -0.9
        assert genes.selected[MODULE[:15]].all()
        assert not genes.selected[DECOY].any()

    sheet, values = cohort("NOISE", samples=20, signal=0)
    values.loc[GENES[-1]] = values.loc[SEEDS[0]]
    ingest(small, (sheet, values))
    noisy, paper = (
        xl.metagene(small, where="true", ranking="connectivity", weights=weights, **QUICK)
        .frame("genes")
        .set_index("gene")
        for weights in ("moderated", "variance")
    )
    assert spearmanr(genes["rank"][MODULE], noisy["rank"][MODULE]).statistic > 0.95
    assert noisy.selected[MODULE[:15]].all()
    assert (paper.score - genes.score)[MODULE].abs().mean() > (noisy.score - genes.score)[MODULE].abs().mean()


def test_random_seeds_give_a_signature_at_the_stated_rate_though_every_gene_has_a_module(lake):
    of_genes, built = np.random.default_rng(0), []
    loadings = np.eye(12)[of_genes.integers(12, size=300)] * of_genes.normal(0.7, 0.5, (300, 1))
    for sheet, values in (cohort(name, samples=40, signal=0) for name in "AB"):
        hidden = of_genes.normal(size=(13, 40))
        built.append((sheet[["study", "sample"]], values + loadings @ hidden[:12] + 0.5 * hidden[12]))
    ingest(lake, *built)
    passing = []
    for seed in range(60):
        settings = xl.metagene.settings(seed_genes=list(of_genes.choice(GENES, 5, False)), seed=seed, cut_p=0.2)
        with query_context(lake, settings) as context:
            deriving, _, seeds = cohorts.assign_roles(context)
            sets = SeedSets.draw(deriving, cohorts.CohortReader.of(deriving.aligned, seeds, settings), 99)
            null = sets.without_strays(context).null(context)
        passing.append(null.p_values(null.score_g).min() <= 0.2)
    assert 5 <= sum(passing) <= 20
    unrelated = xl.metagene(lake, **QUICK | {"seed_genes": GENES[:5]})
    assert not unrelated.frame("genes").selected.any()
    assert "give no signature" in unrelated.summary[0]


def test_a_stray_seed_is_dropped_and_both_directions_give_a_signed_signature(lake):
    sheet, values = cohort("A")
    values.loc[["G000", "G005"]] = 16 - values.loc[["G000", "G005"]]
    result = xl.metagene(ingest(lake, (sheet, values)), direction="both", **QUICK)
    assert (result.facts["seeds"], result.facts["stray_seeds"]) == (SEEDS[1:], ["G000"])
    genes = result.frame("genes").query("selected")
    assert set(genes.gene[genes.sign < 0]) == {"G000", "G005"}
    by_hand = xl.score(lake, genes=dict(zip(genes.gene, genes.sign, strict=True)))
    assert result.frame("scores").level.tolist() == by_hand.level.tolist()


def test_unchanged_cohorts_are_reused_and_the_result_is_that_of_a_fresh_run(small, tmp_path, monkeypatch):
    write_gmt(str(tmp_path / "known.gmt"), {"KNOWN": MODULE})
    settings = QUICK | {"literature": tmp_path / "known.gmt", "validate": "study = 'D'"}
    xl.metagene(small, name="earlier", **settings)
    changed = cohort("B", signal=0.8), cohort("E", "breast")
    ingest(small, *changed)
    computed = []
    for module, name in ((ranking, "_excess"), (networks._NetworkBuilder, "__call__")):
        task = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, task=task: computed.append(given[1].study) or task(*given))
    reusing = xl.metagene(small, **settings)
    assert sorted(computed) == ["B", "B", "E", "E"]
    fresh = ingest(xl.Lake(tmp_path / "fresh"), cohort("D", "breast"), *changed, cohort("C", "breast"), cohort("A"))
    assert_same_results(reusing, xl.metagene(fresh, **settings))

    for other in ({"seed": 1}, {"alpha": 0.01}, {"seed_genes": SEEDS[1:]}, {"where": "study = 'A' and age > 50"}):
        computed.clear()
        xl.metagene(small, **settings | {"where": "study = 'A'", "validate": "study = 'C'"} | other)
        assert set(computed) == {"A"}


def test_random_seeds_run_again_only_when_their_cohorts_or_settings_change(small, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "LARGEST_COHORTS", 2)
    null = SeedSets._null
    nulls = []
    monkeypatch.setattr(SeedSets, "_null", lambda *given: nulls.append(given) or null(*given))
    settings = QUICK | {"where": "true"}
    xl.metagene(small, **settings)

    reusing = xl.metagene(ingest(small, cohort("E", samples=40)), **settings)
    assert len(nulls) == 1
    earlier = cohort("A"), cohort("B", decoy=True), cohort("C", "breast"), cohort("D", "breast")
    fresh = ingest(xl.Lake(tmp_path / "fresh"), *earlier, cohort("E", samples=40))
    assert_same_results(reusing, xl.metagene(fresh, **settings))

    nulls.clear()
    xl.metagene(ingest(small, cohort("F", samples=100)), **settings)
    others = [{"seed": 1}, {"direction": "down"}, {"within": "sex"}, {"least_variable": 0.2}, {"seed_genes": SEEDS[1:]}]
    for other in others:
        xl.metagene(small, name=next(iter(other)), **settings | other)
    assert len(nulls) == 1 + len(others)


def test_all_cohorts_rank_the_genes_though_only_the_largest_have_networks(small, monkeypatch):
    whole = xl.metagene(small, where="true", **QUICK)
    monkeypatch.setattr(run, "LARGEST_COHORTS", 2)
    part = xl.metagene(small, where="true", name="part", **QUICK)
    excess = [result.frame("genes").set_index("gene").excess.sort_index() for result in (whole, part)]
    assert excess[0].equals(excess[1])
    assert part.frame("cohorts").connected.count() == 2
    assert "in the 2 largest cohorts" in pages.methods(part)


@pytest.mark.spark
def test_spark_gives_the_same(lake, tmp_path, spark):
    here, there = (ingest(each, cohort("A"), cohort("B")) for each in (lake, xl.Lake(tmp_path / "other")))
    assert_same_results(xl.metagene(here, **QUICK), xl.metagene(xl.Lake(there.storage.uri, spark), **QUICK))


def test_validation_cohorts_are_inputs_and_are_held_out_of_a_derivation_chosen_by_the_job(small):
    first = xl.metagene(small, validate="study = 'D'", **QUICK)
    assert first.frame("cohorts").cohort.tolist() == ["A", "B", "C"]
    assert first.frame("survival").cohort.tolist() == ["D"]

    settings = QUICK | {"where": "study = 'A'", "validate": "study = 'D'"}
    run = xl.metagene(small, **settings).run.run
    assert xl.metagene(small, **settings).run.run == run
    ingest(small, cohort("D", "breast", signal=0.5))
    assert xl.metagene(small, **settings).run.run == run + 2


def test_seeds_are_resolved_and_unknown_ones_named(small, tmp_path):
    small.ingest(genes=write(tmp_path / "genes.tsv", "symbol\tentrez\taliases\tensembl\nG001\t1\tOLD1\t\n"))
    result = xl.metagene(small, **QUICK | {"seed_genes": "g000,OLD1,G002,GOO3x,G0044"})
    assert result.facts["seeds"] == SEEDS[:3]
    assert "Read the seeds g000 as G000, OLD1 as G001." in result.notes
    assert any("measures the seeds GOO3x, G0044" in note for note in result.notes)


def test_the_papers_symbols_need_no_gene_table_and_probes_are_seeds_under_its_preset(demo_lake):
    where = "platform = 'chip-a' and tissue = 'breast'"
    settings = QUICK | {"seed_genes": "AK3L1,glut1,VEGF,CA9,LDHA", "where": where, "validate": "study = 'LUNG-1'"}
    result = xl.metagene(demo_lake, name="paper", preset="paper", **settings)
    genes = result.frame("genes")
    assert result.facts["seeds"] == ["AK4", "CA9", "LDHA", "SLC2A1", "VEGFA"]
    assert genes.gene.is_unique and genes.feature.str.endswith("_at").all()
    assert set(HYPOXIA_SEEDS) <= set(genes.gene[:40])
    assert set(result.frame("scores").cohort) == {"BREAST-1", "BREAST-3", "LUNG-1"}
    assert result.frame("scores").score.notna().all()


def test_odd_seeds_and_cohorts_are_flagged_and_the_rest_goes_on(lake):
    (sheet, values), (bare_sheet, bare) = cohort("A"), cohort("BARE")
    values.loc["G000"], values.loc["G001"], values.loc["G200"] = 16 - values.loc["G000"], 7.0, np.nan
    values.iloc[9, :3] = np.nan
    ingest(lake, (sheet, values), (bare_sheet, bare[4:]), cohort("NOISE", signal=0), cohort("TINY", samples=6))
    settings = {"direction": "both", "alpha": 0.001, "ranking": "connectivity", "stray_seeds": "keep"}
    result = xl.metagene(lake, where="true", **settings, **QUICK | {"seed_genes": [*SEEDS, "G250"]})
    records = result.frame("cohorts").set_index("cohort")
    assert records.loc["A", ["missing_seeds", "filled", "features"]].tolist() == ["G001", 3, 298]
    assert (records.status["NOISE"], "TINY" in records.index) == ("no_connections", False)
    flags = result.frame("seeds").query("cohort == 'A'").set_index("gene").flag.dropna()
    assert flags.to_dict() == {"G000": "opposite", "G250": "isolated"}
    assert result.frame("connectivity").set_index(["cohort", "gene"]).sign["A"][["G000", "G005"]].tolist() == [-1, 1]
    assert xl.metagene(lake, where="true", **QUICK).frame("cohorts").status[1] == "too_few_seeds"
    assert [page.key for page in pages.pages(result)] == ["", "A", "BARE", "TINY"]


def test_ranking_within_batches_removes_their_correlations(lake):
    sheet, values = cohort("A")
    sheet["batch"] = np.arange(80) % 2
    ingest(lake, (sheet.drop(columns=["time_months", "event"]), values + 5 * sheet.batch.to_numpy()))
    plain, within = (xl.metagene(lake, within=column, **QUICK) for column in (None, "batch"))
    assert plain.frame("cohorts").connected[0] > 250
    assert 20 < within.frame("cohorts").connected[0] <= 36
    assert within.frame("survival").empty and len(pages.pages(within)) == 2


@pytest.mark.parametrize(
    "settings",
    [
        {"pool": "matched"},
        {"threshold": "permutation"},
        {"least_variable": 0.5},
        {"weights": "samples", "ranking": "connectivity"},
        {"membership": "squared", "ranking": "connectivity"},
    ],
    ids=str,
)
def test_variants_find_the_same_module(lake, settings):
    genes = xl.metagene(ingest(lake, cohort("A"), cohort("B")), size=12, **QUICK | settings).frame("genes")
    assert genes.selected.sum() == 12
    assert set(genes.gene[genes.selected]) <= {*SEEDS, *MODULE[:18]}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--seed-genes", "G000,NOPE,G01"], "measures the seeds NOPE, G01"),
        (["--seed-genes", "G000,g000"], "two different seeds"),
        (["--where", "sample like 'A_1_' and age > 60"], "A cohort needs 10 patients"),
        (["--validate", "study = 'Z'"], "selection is empty"),
        (["--covariates", "aeg"], "Did you mean 'age'"),
        (["--time-column", "days"], "no label 'days'"),
        (["--forced", "sex"], "is no covariate"),
        (["--pool", "literature"], "needs a --literature file"),
        (
            ["--seed-genes", "G100,G101", "--alpha", "1e-6", "--ranking", "connectivity"],
            "No gene is correlated strongly enough",
        ),
    ],
)
def test_bad_input_is_named_and_changes_nothing(lake, refusal, options, cause):
    seeds = [] if "--seed-genes" in options else ["--seed-genes", ",".join(SEEDS)]
    assert cause in refusal("metagene", ingest(lake, cohort("A")), *seeds, *options)


def test_a_cohort_too_large_for_a_task_is_represented_by_some_of_its_samples(lake, monkeypatch):
    monkeypatch.setattr(cohorts, "MAX_VALUES", 15_000)
    result = xl.metagene(ingest(lake, cohort("A")), **QUICK)
    assert result.frame("cohorts").samples.tolist() == [50]
    assert set(result.frame("genes").gene[:15]) <= {*SEEDS, *MODULE}
    assert len(result.frame("scores")) == 80


def test_real_tumours_put_the_published_genes_on_top():
    quick = {"bootstraps": 16, "seed_sets": 19, "orders": 0, "random_sets": 0}
    result = xl.metagene(real_lake(), name="real", **quick)
    published = read_gene_sets(str(shared("genesets/hypoxia.gmt")))["BUFFA_HYPOXIA_METAGENE"]
    others = result.frame("genes").query("not seed").gene
    assert len(others) > 12_000
    assert others[:100].isin(published).sum() >= 12
    assert {"NDRG1", "P4HA1", "TPI1"} <= set(others[:10])
    assert len(result.notes) <= 5
    assert "GSE3167" not in set(result.frame("cohorts").study), "it shares tumours with GSE5287, which tests"
