"""What a reader finds on the pages of single jobs, beside the lake's own tables."""

import dataclasses
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect

import exprlake as xl
from exprlake.analyses.coexpression import figures as coexpression_figures
from exprlake.analyses.modulemap import map_figure
from exprlake.analyses.modulemap import pages as modulemap_pages
from exprlake.analyses.pages import Chart
from exprlake.report.entry import Entry
from tests.analyses.metagene.cohort_builders import QUICK, cohort, ingest
from tests.report.browsing import draw_all, table_of, visit

LIMITS = ["estimate", "lower", "upper"]
ROUNDING = 0.00501
"""A gene's page has two decimal places."""


@pytest.fixture(scope="module")
def demo(demo_run):
    return xl.Lake(demo_run / "lake")


@pytest.fixture(scope="module")
def site(demo_run):
    return (demo_run / "report").as_uri()


def forest_numbers(page, title):
    """The table under the gene page's forest whose title has these words."""
    figure = page.locator(".forests figure", has=page.locator("svg", has_text=title))
    figure.get_by_text("The numbers").click()
    return table_of(page, figure)


def test_a_metagene_with_no_covariates_or_random_signatures_claims_neither(page, lake, tmp_path):
    sheet, values = cohort("C")
    ingest(lake, cohort("A"), cohort("B"), (sheet.drop(columns=["time_months", "event"]), values))
    result = xl.metagene(lake, where="study = 'A'", covariates="none", **QUICK | {"random_sets": 0})
    site = Path(lake.report(tmp_path / "site")).parent.as_uri()
    texts = {}
    for file in ("metagene.html", Entry(result).file("B"), "methods.html"):
        visit(page, f"{site}/{file}")
        texts[file] = " ".join(page.locator("main p, main li, figcaption").all_text_contents())
        assert "hazard ratio" in texts[file].lower()
        for claim in ("adjusted for", "random signatures", "random ones", "held out"):
            assert claim not in texts[file].lower()
    for words in (
        "derived from 80 samples of 1 study that met the condition study = 'A'",
        "tested in 80 patients of 1 study",
        "with no covariates",
    ):
        assert words in texts["methods.html"]
    assert "selected by the condition" not in texts["methods.html"]


def test_the_map_hides_a_repeat_only_if_it_moves_the_same_way(page, show, demo, monkeypatch):
    monkeypatch.setattr(map_figure, "MAX_MODULES", 2)
    whole = map_figure.MapCells(demo.result("modulemap"))
    whole.genes_of = {1: set("abcd"), 2: set("abce"), 3: set("abcf")}
    cells = pd.DataFrame({"module": [1, 2, 3], "direction": ["induced", "induced", "repressed"]})
    cells = cells.assign(condition="lung: A", share=0.5, p_value=[1e-9, 1e-8, 1e-7])
    (chart,) = modulemap_pages._tumour_map(whole, cells)
    show(dataclasses.replace(chart, links={}))
    draw_all(page)
    numbers = [label.split()[0].rstrip(":") for label in page.locator(".ytick text").all_text_contents()]
    assert sorted(numbers) == ["1", "3"]
    expect(page.locator("figcaption")).to_contain_text("It has 2 of 3 modules")


def test_a_coexpression_modules_page_lists_all_its_genes_and_leads_to_them(page, site, demo):
    members = demo.result("coexpression").frame("members").query("module == 1").sort_values("rank")
    visit(page, f"{site}/coexpression_1.html")
    assert list(table_of(page, page.locator("#genes .grid")).gene) == list(members.gene)
    page.locator("#genes .tabulator-cell a").first.click()
    expect(page.locator("h1")).to_have_text(members.gene.iloc[0])


def test_a_large_coexpression_module_draws_the_names_of_its_central_genes(page, show, demo, monkeypatch):
    result = demo.result("coexpression")
    genes = result.frame("members").query("module == 1").sort_values("rank").gene
    most = coexpression_figures.DRAWN_GENES
    assert len(genes) >= most
    for drawn in (most, 10):
        monkeypatch.setattr(coexpression_figures, "DRAWN_GENES", drawn)
        show(Chart(coexpression_figures.module_network(result), ""))
        draw_all(page)
        assert set(page.locator(".textpoint text").all_text_contents()) == set(genes[:drawn])
    expect(page.locator(".chart")).to_contain_text(f"the 10 most central of {len(genes)} genes")


def test_a_genes_page_has_its_effects_levels_hazard_ratios_and_correlates(page, site, demo):
    visit(page, f"{site}/gene.html#TOP2A")

    differential = demo.result("differential")
    best = differential.frame("effects").query("gene == 'TOP2A'").iloc[0]
    studies = differential.select("studies", feature=[best.feature]).set_index("study")
    effects = forest_numbers(page, "in each study").set_index("label")
    assert list(effects.group[studies.index]) == list(studies.tissue)
    assert_allclose(effects.estimate[studies.index], studies.estimate, atol=ROUNDING)
    assert_allclose(effects.upper[studies.index], studies.estimate + 1.96 * studies.std_error, atol=0.0051)
    assert effects.estimate["all studies"] == pytest.approx(best.estimate, abs=ROUNDING)

    levels = forest_numbers(page, "level").pivot(index="label", columns="series", values="estimate")
    assert (levels.cancer > levels.normal)[studies.index].all()

    hazards = demo.result("survival").frame("genes").query("gene == 'TOP2A'").set_index("tumour_type")
    ratios = forest_numbers(page, "survival").set_index("label")
    assert set(ratios.group) == {"overall survival"}
    assert_allclose(ratios.loc[hazards.index, LIMITS], hazards[["hazard_ratio", "lower", "upper"]], atol=ROUNDING)

    correlates = demo.result("coexpression").frame("correlates").query("gene == 'TOP2A'").sort_values("rank")
    shown = table_of(page, page.locator("figure.grid", has_text="Its best correlates"))
    assert list(shown.partner) == list(correlates.partner)
    assert_allclose(shown.correlation, correlates.correlation, rtol=1e-4)
    expect(page.locator(".summary")).to_contain_text(f"Its best correlate is {correlates.partner.iloc[0]} (r = ")


@pytest.mark.parametrize("job", ["survival", "metagene"])
def test_a_cohorts_page_says_whether_the_signature_predicts_its_end_point(page, site, demo, job):
    result = demo.result(job)
    model = result.frame("models").query("model == 'alone' and status == 'ok'").iloc[0]
    visit(page, f"{site}/{Entry(result).file(model.cohort)}")
    expect(page.locator("#survival > p").first).to_contain_text(
        f"{model.signature}, in {model.samples} patients followed for overall survival ({model.events} events): the "
        f"hazard ratio per standard deviation is {model.hazard_ratio:.2f} (95% limits {model.lower:.2f} to "
    )
    expect(page.locator("#survival .chart figcaption").first).to_contain_text("unadjusted")
