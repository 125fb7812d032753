"""The gene page and the search, on a small lake whose answers are known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect

import exprlake as xl
from exprlake.analyses.pages import GeneForest, GeneSentences, GeneTable
from exprlake.report import levels
from tests.builders import fill, matrix, write
from tests.report.browsing import cells, overflowing_text, saved_svg, table_of, visit

GENES = """entrez\tsymbol\taliases\tensembl
2064\tERBB2\tHER-2|NEU\tENSG00000141736
2069\tEREG\tEPR|ER\t
2099\tESR1\tER|ESR\t
4288\tMKI67\tMIB-1\t
4609\tMYC\tMYCC\t
4758\tNEU1\tNEU|SHARED\t
7153\tTOP2A\tSHARED\t
"""
SYMBOLS = ["ERBB2", "EREG", "ESR1", "MKI67", "MYC", "NEU1", "TOP2A", "<b>gene</b>", "constructor"]
VALUES = matrix([*SYMBOLS, *(f"G{i}" for i in range(300))], [f"GSM{i:03}" for i in range(36)])
VALUES.loc["TOP2A", "GSM000"] = np.nan
SAMPLES = pd.DataFrame(
    {
        "study": np.repeat(["A", "B", "C"], 12),
        "sample": VALUES.columns,
        "tissue": np.repeat(["lung", "kidney", "<i>skin</i>"], 12),
        "disease": ["cancer", "normal"] * 18,
    }
)


def gene_blocks(result):
    rows = pd.DataFrame(
        [
            ("TOP2A", "all", None, True, 1.5, 1.2, 1.9),
            ("TOP2A", "B", "kidney", False, 2.0, 0.001, 900.0),
            ("TOP2A", "A", "lung", False, 0.5, 0.25, 0.99),
            ("MYC", "A", "lung", False, 1.0, None, None),
        ],
        columns=["gene", "label", "group", "pooled", "estimate", "lower", "upper"],
    )
    return [
        GeneSentences(pd.Series({"TOP2A": "It is higher in kidney."})),
        GeneForest(rows, "hazard ratios", "hazard ratio", "A caption.", ratios=True),
        GeneTable(pd.DataFrame({"gene": ["TOP2A", "MYC", "TOP2A", None], "partner": ["MKI67", "G1", "G2", "G3"]}), ""),
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two reports, from before and after the kidney study was removed. One job offers the blocks above."""
    folder = tmp_path_factory.mktemp("genes")
    lake = fill(xl.Lake(folder / "lake"), SAMPLES, VALUES)
    lake.ingest(genes=write(folder / "genes.tsv", GENES))
    xl.duplicates(lake)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(xl.duplicates.module("pages"), "gene_blocks", gene_blocks, raising=False)
        lake.report(folder / "site")
        lake.remove("B")
        lake.report(folder / "later")
    return folder


@pytest.fixture
def site(folder):
    return (folder / "site").as_uri()


def test_the_search_knows_names_as_people_write_them(page, site):
    visit(page, f"{site}/index.html")
    for text, first in {
        "Ki-67": "MKI67",
        "ki67": "MKI67",
        "cmyc": "MYC",
        "c-Myc": "MYC",
        "ERBB-2": "ERBB2",
        "Her2/neu": "ERBB2",
        "ENSG00000141736.13": "ERBB2",
        "4609": "MYC",
        "TOP2A|7153": "TOP2A",
        "mib1": "MKI67",
        "top2": "TOP2A",
        "ER": "ESR1",
        "lung tumour": "Astudy",
        "renal cancers": "Bstudy",
        "gsm013": "GSM013sample · B",
        "methods": "Methods",
    }.items():
        page.fill("#search", "")
        expect(page.locator("#found a")).to_have_count(0)
        page.fill("#search", text)
        expect(page.locator("#found a").first, text).to_contain_text(first)


def test_enter_opens_the_best_match_or_else_a_choice(page, site):
    visit(page, f"{site}/index.html")
    for text, answer in {
        "ER": "ESR1Measured in 3 of 3",
        "shared": "Several genes have gone by this name: NEU1, TOP2A.",
        "<b>gene": "<b>gene</b>Measured",
        "constructor": "constructorMeasured",
        "GSM013": "1 of 12 rows",
    }.items():
        page.fill("#search", text)
        page.press("#search", "Enter")
        expect(page.locator("main")).to_contain_text(answer)


def test_a_long_list_of_matches_can_be_read_to_its_end(page, site):
    visit(page, f"{site}/index.html")
    page.fill("#search", "g2")
    for _ in range(2):
        page.locator("#found button").click()
    expect(page.locator("#found a")).to_have_count(sum(gene.startswith("G2") for gene in VALUES.index))


def test_any_address_gives_an_answer(page, site):
    for name, answer in {
        "%": "No study",
        "": "Search for a gene",
        "er": "also a name of EREG",
        "7153": "TOP2A",
    }.items():
        visit(page, f"{site}/gene.html#{name}")
        expect(page.locator("main")).to_contain_text(answer)


def test_the_page_has_the_genes_own_sentences_forests_and_rows(page, site):
    visit(page, f"{site}/gene.html#TOP2A")
    expect(page.locator(".summary")).to_contain_text("It is higher in kidney.")
    forest = page.locator(".forests figure").first
    hovers = ["B: 2.00 (<0.01 to >327)", "A: 0.50 (0.25 to 0.99)", "all: 1.50 (1.20 to 1.90)"]
    assert forest.locator("title").all_text_contents() == hovers
    expect(cells(page.locator("figure.grid"), 0)).to_have_text(["MKI67", "G2"])
    assert page.evaluate("window.Plotly") is None
    picture = saved_svg(page, forest)
    assert ('width="640"' in picture, ">kidney<" in picture, "href" in picture) == (True, True, False)

    visit(page, f"{site}/gene.html#MYC")
    assert forest.locator("title").all_text_contents() == ["A: 1.00"]
    forest.locator("svg a").click()
    expect(page.locator("h1")).to_have_text("A")
    visit(page, f"{site}/gene.html#G99")
    expect(page.locator("main")).to_contain_text(f"No result for this gene in: {xl.duplicates.title}")


@pytest.mark.parametrize("page", ["phone"], indirect=True)
def test_levels_are_the_quartiles_of_each_studys_tumours_and_normals(page, site):
    visit(page, f"{site}/gene.html#TOP2A")
    assert overflowing_text(page) == []
    assert page.locator("main i").count() == 0
    figure = page.locator(".forests figure").last
    figure.get_by_text("The numbers").click()
    shown = table_of(page, figure).set_index(["label", "series"]).sort_index()
    values = SAMPLES.assign(value=VALUES.loc["TOP2A"].to_numpy()).groupby(["study", "disease"])["value"]
    assert_allclose(shown[["lower", "estimate", "upper"]], values.quantile([0.25, 0.5, 0.75]).unstack(), atol=0.00501)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_levels_keep_the_best_rows_of_a_large_lake_and_say_so(lake, monkeypatch):
    monkeypatch.setattr(levels, "MAX_FOREST_STUDIES", 2)
    samples = SAMPLES.assign(disease=SAMPLES.disease.mask(SAMPLES.study == "A", "cancer"))
    forest = levels.level_forest(fill(lake, samples, VALUES).snapshot())
    assert set(forest.rows.label) == {"B", "C"}
    assert "Of 3 rows, the 2 largest" in forest.caption


def test_the_page_warns_of_results_that_are_out_of_date(page, folder):
    visit(page, Path(folder, "site/gene.html").as_uri() + "#TOP2A")
    expect(page.locator(".stale, mark")).to_have_count(0)
    visit(page, Path(folder, "later/gene.html").as_uri() + "#TOP2A")
    expect(page.locator(".stale")).to_contain_text("out of date: 1 study gone (B)")
    expect(page.locator(".summary")).to_contain_text("out of date")
