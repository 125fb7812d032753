"""The whole report: of the demo's lake, on which every job has run, and of small lakes."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import exprlake as xl
from exprlake.analyses import jobs
from exprlake.report.entry import study_file
from tests.builders import fill, matrix, page_text, write
from tests.report.browsing import draw_all, overflowing_text, overlapping_ticks, table_of, visit


@pytest.fixture(scope="module")
def site(demo_run):
    return (demo_run / "report").as_uri()


def test_every_analysis_has_a_page_that_draws_whole(page, site):
    visit(page, f"{site}/index.html")
    links = [link.get_attribute("href") for link in page.locator("nav .links a").all()]
    assert {f"{job}.html" for job in jobs()} < set(links)
    faults = {}
    for link in links:
        visit(page, f"{site}/{link}")
        draw_all(page)
        expect(page.locator("figure.grid .tabulator-row:first-child")).to_have_count(page.locator(".grid").count())
        faults[link] = overflowing_text(page) + overlapping_ticks(page)
    assert faults == {link: [] for link in links}


def test_every_figure_is_valid_plotly_and_takes_changes(demo_run):
    lake = xl.Lake(demo_run / "lake")
    for name in jobs():
        for draw in vars(lake.result(name).figures).values():
            assert draw().update_layout(title="mine", font_size=9).layout.title.text == "mine"


def test_a_genes_page_gathers_the_jobs(page, site):
    visit(page, f"{site}/gene.html#TOP2A")
    for job in ("differential", "coexpression", "modulemap", "metagene"):
        expect(page.locator(f"h2 a[href='{job}.html']")).to_be_visible()
    page.locator(".tabulator-cell a[href^='modulemap_']").first.click()
    expect(page.locator(".crumb")).to_have_text(xl.modulemap.title)


def test_the_search_finds_modules_and_conditions_and_the_maps_cells_lead_to_modules(page, site):
    visit(page, f"{site}/modulemap.html")
    for words, kind in (("cell cycle", "module"), ("apocrine", "condition")):
        page.fill("#search", words)
        expect(page.locator("#found")).to_contain_text(f"{kind} ·")
    page.fill("#search", "")
    draw_all(page)
    page.locator(".plot .nsewdrag").first.click(force=True)
    expect(page.locator(".crumb")).to_have_text(xl.modulemap.title)


def test_a_map_of_many_modules_comes_in_parts_that_lead_to_them_all(page, demo_run, tmp_path, monkeypatch):
    for part in ("pages", "map_figure"):
        monkeypatch.setattr(xl.modulemap.module(part), "MAX_MODULES", 4)
    lake = xl.Lake(demo_run / "lake")
    site = Path(lake.report(tmp_path / "site", run=lake.result("modulemap").run.run)).parent.as_uri()
    visit(page, f"{site}/modulemap.html")
    parts = [link.get_attribute("href") for link in page.locator("a[href^='modulemap_part']").all()]
    modules = []
    for part in parts:
        visit(page, f"{site}/{part}")
        modules += list(table_of(page, page.locator("figure.grid").first).module)
    assert len(parts) > 1
    assert sorted(modules) == list(lake.result("modulemap").frame("modules").module)
    draw_all(page)
    page.locator(".plot .nsewdrag").first.click(force=True)
    expect(page.locator("h1")).to_contain_text("Module ")


@pytest.fixture
def three_studies(lake):
    """A has an excluded sample and a cell line, and B a sample outside the condition. All of C is outside it."""
    values = matrix(60, 36)
    samples = pd.DataFrame(
        {
            "study": np.repeat(["A", "B", "C"], 12),
            "sample": values.columns,
            "tissue": ["lung"] * 23 + ["skin"] * 13,
            "disease": ["cancer", "normal"] * 18,
            "material": ["tissue", "cell line"] + ["tissue"] * 34,
            "exclude": ["degraded"] + [None] * 35,
        }
    )
    xl.differential(fill(lake, samples, values), where="tissue = 'lung'", min_group=3)
    return lake


def test_an_analysis_names_its_studies_and_samples_and_a_study_its_analyses(page, three_studies, tmp_path):
    three_studies.ingest(write(tmp_path / "D.tsv", matrix(60, 5)))
    site = Path(three_studies.report(tmp_path / "site")).parent.as_uri()
    visit(page, f"{site}/differential.html")
    section = page.locator("#studies-and-samples")
    expect(section).to_contain_text("used 21 samples of 2 studies. It left out 3 other samples of those.")
    expect(section).to_contain_text("It used no sample of 2 other studies.")
    studies = table_of(page, section).set_index("study")
    assert studies[["used", "left_out"]].to_numpy().tolist() == [[10, 2], [11, 1], [0, 12], [0, 5]]
    assert re.fullmatch("1 sample marked in the exclude column; 1 sample .*cell line", studies.why_left_out["A"])
    assert studies.why_left_out["C"] == "12 samples outside the analysis's condition"
    assert studies.why_left_out["D"] == "The study was added after this run"

    section.get_by_role("link", name="Every sample").click()
    assert table_of(page, page).reason[0] == "marked in the exclude column: degraded"
    page.get_by_role("link", name="A", exact=True).first.click()
    assert page.url == f"{site}/{study_file('A')}"
    analyses = table_of(page, page.locator("#analyses"))
    assert analyses[["analysis", "used"]].to_numpy().tolist() == [[xl.differential.title, 10]]
    assert table_of(page, page.locator("#roles"))[xl.differential.title][0].startswith("left out, as a sample marked")


def test_an_analysis_of_another_version_shows_its_summary_and_tables(page, three_studies, tmp_path, monkeypatch):
    result = three_studies.result("differential")
    later = dataclasses.replace(result.job, version=result.job.version + 1)
    monkeypatch.setitem(jobs(), "differential", later)
    for function in ("pages", "methods", "gene_blocks"):
        monkeypatch.setattr(later.module("pages"), function, pytest.fail, raising=False)
    site = Path(three_studies.report(tmp_path / "site")).parent.as_uri()

    visit(page, f"{site}/differential.html")
    expect(page.locator(".stale")).to_contain_text("Run the analysis again")
    expect(page.locator(".summary p")).to_have_text(result.summary)
    assert list(table_of(page, page.locator("#effects")).gene) == list(result.frame("effects").gene)
    visit(page, f"{site}/gene.html#G1")
    expect(page.locator(".stale")).to_contain_text("the method has changed")
    assert "Run this analysis again" in page_text(tmp_path / "site/methods.html")


def test_the_report_outlives_the_studies_that_an_analysis_read(three_studies, cli, tmp_path):
    three_studies.remove("A")
    assert cli("vacuum", "--lake", three_studies.storage.uri, "--keep-days", 0)[0] == 0
    three_studies.report(tmp_path / "site")
    assert "1 study gone (A)" in page_text(tmp_path / "site/differential.html")
    assert not (tmp_path / "site" / study_file("A")).exists()
    three_studies.remove("B", "C")
    assert "0 studies with 0 samples" in page_text(three_studies.report(tmp_path / "site"))


def test_the_overview_and_the_methods_describe_this_lake(page, lake, tmp_path):
    values = (2 ** matrix(30, 4)).mask(np.arange(120).reshape(30, 4) < 3)
    samples = pd.DataFrame({"study": "a", "sample": values.columns, "exclude": ["degraded", None, None, None]})
    visit(page, Path(fill(lake, samples, values, "tpm").report(tmp_path / "report")).as_uri())
    quality = ["a", "tpm", "given", "4", "1", "4", "4", "2.50", "a", "S0", "degraded"]
    expect(page.locator("#quality .tabulator-cell")).to_have_text(quality)
    page.get_by_role("link", name="Methods").click()
    expect(page.locator("main p")).to_have_text(
        re.compile(r"4 samples from 1 study .*\d\. TPM[^.]* TMM [^.]* adding 1\.$")
    )


def test_results_that_are_out_of_date_say_so_and_name_every_change(lake, tmp_path):
    lake.ingest(write(tmp_path / "A.tsv", matrix(200, 8)))
    xl.duplicates(lake)
    pages = [tmp_path / "site" / f"{name}.html" for name in ("index", "duplicates", "methods")]
    lake.report(tmp_path / "site")
    assert not any("studies added" in page_text(page) for page in pages)
    lake.ingest([write(tmp_path / f"B{i}.tsv", matrix(200, 8, seed=i)) for i in range(1, 8)])
    lake.report(tmp_path / "site")
    assert all("7 studies added (B1" in page_text(page) for page in pages)
    assert all("B5, B6, B7)" in page_text(page) for page in pages[1:])
