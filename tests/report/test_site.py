"""The report in Chromium, opened from a folder with no network."""

import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect, sync_playwright

import exprlake as xl
from exprlake.analyses import jobs
from tests.builders import fill, matrix, page_text, write

TRICKY = ["<b>lung</b>", "=1+1", "</script><img src=x onerror=alert(1)>"]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--enable-unsafe-swiftshader", "--disable-quic"])


@pytest.fixture
def page(browser):
    """Fails its test on any script error, dialog or request that leaves the folder."""
    page, faults = browser.new_page(offline=True, viewport={"width": 1400, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on(
        "request", lambda request: request.url.startswith(("file:", "blob:", "data:")) or faults.append(request.url)
    )
    page.on("requestfailed", lambda request: "ABORTED" in request.failure or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def site(demo_run):
    return (demo_run / "report").as_uri()


def draw_all(page):
    expect(page.locator("figure > .scroll")).to_have_count(page.locator("figure").count())
    for plot in page.locator(".plot").all():
        plot.scroll_into_view_if_needed()
        expect(plot.locator(".main-svg").first).to_be_visible(timeout=60_000)


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    return Path(download.value.path())


def test_every_analysis_has_a_page_whose_charts_and_tables_draw(page, site):
    page.goto(f"{site}/index.html")
    links = [link.get_attribute("href") for link in page.locator("nav .links a").all()]
    assert {f"{job}.html" for job in jobs()} < set(links)
    for link in links:
        page.goto(f"{site}/{link}")
        draw_all(page)
        expect(page.locator("figure.grid tbody tr:first-child")).to_have_count(page.locator("figure.grid").count())


def test_every_figure_is_valid_plotly_and_takes_changes(demo_run):
    lake = xl.Lake(demo_run / "lake")
    for name in jobs():
        for draw in vars(lake.result(name).figures).values():
            assert draw().update_layout(title="mine", font_size=9).layout.title.text == "mine"


def test_a_page_shows_the_figure_that_a_notebook_does(page, site, demo_run):
    page.goto(f"{site}/coexpression_1.html")
    draw_all(page)
    shown = page.locator(".plot").last.evaluate("plot => plot.data[0].z.map(row => Array.from(row, String))")
    cells = xl.Lake(demo_run / "lake").result("coexpression").figures.module_profiles(1).data[0]
    assert_allclose(np.array(shown, float), cells.z, rtol=1e-6)


def test_a_narrow_window_does_not_scroll_sideways(page, site):
    page.set_viewport_size({"width": 420, "height": 800})
    for name in ("index", "modulemap_1"):
        page.goto(f"{site}/{name}.html")
        draw_all(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 420


def test_search_leads_to_a_gene_page_that_gathers_the_jobs(page, site):
    page.goto(f"{site}/index.html")
    page.fill("#search", "top2")
    page.press("#search", "Enter")
    expect(page.locator("h1")).to_have_text("TOP2A")
    for job in ("differential", "coexpression", "modulemap", "metagene"):
        expect(page.locator(f"h2 a[href='{job}.html']")).to_be_visible()
    page.locator("td a[href^='modulemap_']").first.click()
    expect(page.locator(".crumb")).to_have_text(xl.modulemap.title)


def test_a_gene_is_found_by_its_other_names_and_has_a_page_with_no_findings(page, lake, tmp_path):
    genes = write(tmp_path / "genes.tsv", "symbol\taliases\nG1\tHER2|NEU\nG2\tNEU\nG40\tFAR\n")
    lake.ingest([write(tmp_path / "a.tsv", matrix(30)), write(tmp_path / "b.tsv", matrix(50))], genes=genes)
    page.goto(Path(lake.report(tmp_path / "report")).as_uri())
    page.fill("#search", "her2")
    page.press("#search", "Enter")
    expect(page.locator("main")).to_have_text("G1Measured in 2 of 2 studies. Other names: HER2, NEU.")
    for name, answer in (("far", "G40Measured in 1 of 2"), ("NEU", "this name: G1, G2."), ("G99", "No study")):
        page.goto(f"{page.url.partition('#')[0]}#{name}")
        expect(page.locator("main")).to_contain_text(answer)


def test_a_genes_page_names_the_tissues_in_which_it_differs(page, site, demo_run):
    tissues = xl.Lake(demo_run / "lake").frame("differential_tissues", name="default").query("feature == 'TOP2A'")
    page.goto(f"{site}/gene.html#TOP2A")
    rows = pd.read_csv(downloaded(page, page.get_by_text("Download CSV").first))
    assert rows.significant.tolist() == [True]
    assert rows.higher_in[0].split(", ") == tissues.tissue[tissues.estimate > 1.96 * tissues.std_error].tolist()


def test_a_condition_leads_to_its_own_rows(page, site):
    page.goto(f"{site}/index.html")
    page.fill("#search", "basal breast")
    page.locator("#found a", has_text="BREAST-1: subtype=basal").click()
    expect(page.locator("td:nth-child(3)").first).to_have_text("BREAST-1: subtype=basal")
    assert set(page.locator("td:nth-child(3)").all_text_contents()) == {"BREAST-1: subtype=basal"}


def test_search_finds_modules_and_conditions_and_the_maps_cells_lead_to_modules(page, site):
    page.goto(f"{site}/modulemap.html")
    for words, kind in (("cell cycle", "module"), ("apocrine", "condition")):
        page.fill("#search", words)
        expect(page.locator("#found")).to_contain_text(f"{kind} ·")
    page.fill("#search", "")
    draw_all(page)
    page.locator(".plot .nsewdrag").first.click(force=True)
    expect(page.locator(".crumb")).to_have_text(xl.modulemap.title)


def test_a_map_with_too_many_conditions_to_label_opens_with_one_that_has_labels(demo_run, monkeypatch):
    result = xl.Lake(demo_run / "lake").result("modulemap")
    pages = result.job.module("pages")
    monkeypatch.setattr(pages, "LABELS_UP_TO", len(result.frame("modules")))
    charts = pages.pages(result)[0].sections[0].blocks
    assert [chart.figure["layout"]["title"]["text"] for chart in charts] == ["Leading modules", "Modules by conditions"]


def test_tables_sort_filter_and_download_and_figures_export(page, site, demo_run):
    effects = xl.Lake(demo_run / "lake").frame("differential_effects", name="default")
    page.goto(f"{site}/differential.html")
    grid = page.locator("figure.grid").first
    grid.get_by_role("button", name="estimate").click()
    expect(grid.locator("tbody tr").first).to_contain_text(effects.gene[effects.estimate.idxmin()])
    grid.get_by_placeholder("Filter").fill("col")
    rows = pd.read_csv(downloaded(page, grid.get_by_text("Download CSV")))
    expected = effects[effects.gene.str.contains("COL")].sort_values("estimate")
    assert list(rows.gene) == list(expected.gene)
    assert_allclose(rows[["estimate", "q_value"]], expected[["estimate", "q_value"]], rtol=6e-5)
    expect(grid.locator("th", has_text="estimate")).to_have_attribute("title", re.compile("log2"))

    draw_all(page)
    assert downloaded(page, page.get_by_role("button", name="SVG").first).read_text().startswith("<svg")
    assert downloaded(page, page.get_by_role("button", name="PNG").first).read_bytes().startswith(b"\x89PNG")


def test_an_exported_scatter_has_the_chosen_colours_and_no_menu(page, site):
    page.goto(f"{site}/harmonize.html")
    draw_all(page)
    page.locator(".updatemenu-header").first.click()
    page.locator(".updatemenu-dropdown-button", has_text="disease").click()
    expect(page.locator(".legend").first).to_contain_text("normal")
    picture = downloaded(page, page.get_by_role("button", name="SVG").first).read_text()
    assert (">normal<" in picture, "updatemenu" in picture) == (True, False)


def test_labels_stay_text(page, lake, tmp_path):
    values = matrix([*TRICKY, "constructor", *(f"G{i}" for i in range(20))], 36)
    tissues = [tissue for tissue in TRICKY for _ in range(12)]
    samples = pd.DataFrame(
        {"study": "a", "sample": values.columns, "tissue": tissues, "disease": ["cancer", "normal"] * 18}
    )
    xl.differential(fill(lake, samples, values), min_group=3, where="tissue != '<i>'")
    page.goto(Path(lake.report(tmp_path / "report")).with_name("differential.html").as_uri())
    draw_all(page)

    assert set(TRICKY) <= set(page.locator(".ytick text").all_text_contents())
    assert set(TRICKY[:2]) <= set(page.locator(".xtick text").all_text_contents())
    page.locator(".plot").first.evaluate(
        """plot => {
            const curveNumber = plot.data.findIndex(trace => trace.text.some(text => text.includes("lung")));
            const pointNumber = plot.data[curveNumber].text.findIndex(text => text.includes("lung"));
            Plotly.Fx.hover(plot, [{ curveNumber, pointNumber }]);
        }"""
    )
    expect(page.locator(".hovertext")).to_contain_text("<b>lung</b>")
    assert set(TRICKY) <= set(page.locator("td").all_text_contents())
    assert page.locator("main b, main i, main img").count() == 0
    with downloaded(page, page.get_by_text("Download CSV").last).open(encoding="utf-8-sig") as file:
        assert {row["tissue"] for row in csv.DictReader(file)} == {TRICKY[0], "'=1+1", TRICKY[2]}
    page.fill("#search", "<b>")
    page.press("#search", "Enter")
    expect(page.locator("h1")).to_have_text("<b>lung</b>")
    expect(page.locator("h2")).to_have_text("Differential expression")


def test_the_overview_and_the_methods_describe_this_lake(page, lake, tmp_path):
    values = (2 ** matrix(30, 4)).mask(np.arange(120).reshape(30, 4) < 3)
    samples = pd.DataFrame({"study": "a", "sample": values.columns, "exclude": ["degraded", None, None, None]})
    page.goto(Path(fill(lake, samples, values, "tpm").report(tmp_path / "report")).as_uri())
    quality = page.locator("section", has=page.get_by_role("heading", name="Quality"))
    expect(quality.locator("td")).to_have_text(["a", "tpm", "given", "4", "1", "4", "4", "2.50", "a", "S0", "degraded"])
    page.get_by_role("link", name="Methods").click()
    expect(page.locator("main p")).to_have_text(re.compile(r"4 samples from 1 study .*\d\. TPM [^.]* adding 1\.$"))


def test_results_that_are_out_of_date_say_so(lake, tmp_path):
    lake.ingest(write(tmp_path / "A.tsv", matrix(200, 8)))
    xl.duplicates(lake)
    pages = [tmp_path / "site" / f"{name}.html" for name in ("index", "duplicates", "methods")]
    lake.report(tmp_path / "site")
    assert not any("1 study added (B)" in page_text(page) for page in pages)
    lake.ingest(write(tmp_path / "B.tsv", matrix(200, 8, seed=1)))
    lake.report(tmp_path / "site")
    assert all("1 study added (B)" in page_text(page) for page in pages)


def test_a_report_replaces_only_its_own_files(demo_lake, tmp_path):
    notes = write(tmp_path / "mine/notes.txt", "keep")
    with pytest.raises(xl.InputError, match="not a report"):
        demo_lake.report(notes.parent, run=1)
    first = Path(demo_lake.report(tmp_path / "site", run=1))
    notes = write(first.with_name("notes.txt"), "keep")
    demo_lake.report(first.parent, run=1)
    assert notes.read_text() == "keep"
