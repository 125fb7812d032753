"""Tables in the browser."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from playwright.sync_api import expect

from exprlake.analyses.pages import Grid
from tests.report.browsing import cells, download, table_of, visit

ROWS = pd.DataFrame(
    [
        ("YES1", "HALLMARK_APOPTOSIS", "cancer", 0.5, 0.2, False),
        ("AR", "AR_TARGETS", "non-cancer", -2.0, 1e-200, True),
        ("COL1A1", "Signalling by AR", "lung cancer", 3.0, 0.009, True),
        ("COL3A1", None, "normal", 1.5, 0.01, True),
        ("UNTESTED", None, "non cancer", 9.0, None, False),
        ("EMPTY", None, None, None, None, False),
        *((f"G{i}", "other", "normal", i / 100, 0.5, False) for i in range(40)),
    ],
    columns=["gene", "gene_set", "disease", "estimate", "q_value", "significant"],
)


def test_each_column_has_a_filter_for_its_kind(page, show):
    show(Grid(ROWS))
    genes = cells(page, 0)
    page.get_by_label("Filter significant").select_option("yes")
    expect(genes).to_have_text(["AR", "COL1A1", "COL3A1"])
    page.get_by_label("Filter significant").select_option("")
    for column, text, wanted in [
        ("gene_set", "ar", ["AR", "COL1A1"]),
        ("gene_set", "apoptosis hallmark", ["YES1"]),
        ("disease", "cancer", ["YES1", "COL1A1"]),
        ("disease", "non-cancer", ["AR"]),
        ("disease", "=cancer", ["YES1"]),
        ("gene", "col*", ["COL1A1", "COL3A1"]),
        ("gene", "ar or yes1", ["YES1", "AR"]),
        ("gene", "([\\", []),
        ("q_value", "<0.01", ["AR", "COL1A1"]),
        ("q_value", "≤ 0,01", ["AR", "COL1A1", "COL3A1"]),
        ("q_value", "<1e-100", ["AR"]),
        ("estimate", "1 to 3", ["COL1A1", "COL3A1"]),
        ("estimate", ">1 <3", ["COL3A1"]),
        ("estimate", "<-1 or >5", ["AR", "UNTESTED"]),
        ("estimate", "-2", ["AR"]),
        ("estimate", "big", []),
    ]:
        page.get_by_label(f"Filter {column}", exact=True).fill(text)
        expect(genes, text).to_have_text(wanted)
        page.get_by_label(f"Filter {column}", exact=True).fill("")


def test_empty_cells_and_untested_rows_sort_last_either_way(page, show):
    show(Grid(ROWS))
    for first in ("AR", "COL1A1"):
        page.get_by_text("estimate", exact=True).click()
        expect(cells(page, 0).first).to_have_text(first)
        assert list(table_of(page, page).gene[-2:]) == ["UNTESTED", "EMPTY"]


def test_the_address_keeps_the_filter_the_order_and_the_page(page, show):
    show(Grid(ROWS), Grid(ROWS))
    grid = page.locator("figure").last
    grid.get_by_label("Filter disease").fill("normal")
    grid.get_by_text("estimate", exact=True).dblclick()
    grid.get_by_role("button", name="Next Page").click()
    expect(cells(grid, 0).first).to_have_text("G25")
    address = page.url
    grid.get_by_role("link", name="G25").click()
    expect(page.locator("h1")).to_have_text("G25")

    for come_back in (page.go_back, lambda: visit(page, address)):
        come_back()
        expect(cells(grid, 0).first).to_have_text("G25")
        expect(grid.get_by_label("Filter disease")).to_have_value("normal")
        expect(cells(page.locator("figure").first, 0).first).to_have_text("YES1")
    visit(page, address.partition("#")[0] + "#%&part:page=99&part:sort=nothing&part.gene=%E0")
    expect(page.locator("figure").first).to_contain_text("0 of 46 rows")


def test_a_name_in_the_address_picks_its_rows(page, write_page):
    visit(page, write_page(Grid(ROWS)) + "#lung%20cancer")
    expect(cells(page, 0)).to_have_text(["COL1A1"])
    page.get_by_label("Filter disease").fill("")
    page.reload()
    expect(cells(page, 0)).to_have_count(15)


def test_downloads_have_the_rows_that_pass_and_names_of_their_own(page, show):
    show(Grid(ROWS), Grid(ROWS))
    grid = page.locator("figure").first
    grid.get_by_label("Filter q_value").fill("<0.3")
    rows = table_of(page, grid)
    assert list(rows.gene) == list(ROWS.gene[:4])
    assert_allclose(rows[["estimate", "q_value"]], ROWS[["estimate", "q_value"]][:4], rtol=6e-5)
    names = [download(page, button).suggested_filename for button in page.get_by_text("Download CSV").all()]
    show(Grid(ROWS))
    names.append(download(page, page.get_by_text("Download CSV")).suggested_filename)
    assert len(set(names)) == 3


def test_cells_and_headings_stay_text(page, show):
    tricky = ["<b>lung</b>", "=1+1", "</script><img src=x onerror=alert(1)>", "constructor"]
    show(Grid({"<i>name</i>": np.array(tricky * 3, object)}))
    expect(cells(page, 0)).to_have_text(tricky * 3)
    page.get_by_label("Filter <i>name</i>").fill("<b>lung</b>")
    page.reload()
    expect(cells(page, 0)).to_have_count(3)
    assert page.locator("main b, main i, main img").count() == 0
    page.get_by_label("Filter <i>name</i>").fill("")
    assert list(table_of(page, page)["<i>name</i>"][:3]) == [tricky[0], "'=1+1", tricky[2]]


def test_a_table_that_nearly_fits_is_shown_whole_and_a_wider_one_scrolls(page, show):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 40)), columns=[f"x{i}" for i in range(40)])
    show(Grid(rows.iloc[:, :14]), Grid(rows))
    snug, wide = page.locator("figure").all()
    expect(cells(snug, 13).first).to_be_in_viewport(ratio=0.99)
    expect(snug.locator(".hint")).to_be_hidden()
    expect(cells(wide, 18).last).not_to_be_in_viewport()
    wide.get_by_text("More columns").click()
    expect(cells(wide, 18).last).to_be_in_viewport()


def test_long_text_wraps_so_that_the_last_column_shows(page, show):
    words = ["a long name of a pathway " * 5] * 12
    show(Grid(pd.DataFrame({"first": words, "second": words, "third": words, "last": 1234567})))
    box = cells(page, 3).first.bounding_box()
    assert box["x"] + box["width"] <= 1280 - 25
    expect(page.locator(".hint")).to_be_hidden()
