"""Steps that the report's browser tests share."""

from pathlib import Path

import pandas as pd
from playwright.sync_api import expect

FLAGS = [
    "--enable-unsafe-swiftshader",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE = 60_000
"""Milliseconds, for a busy machine."""


def visit(page, address):
    """Open a page afresh, and wait for its tables."""
    page.goto("about:blank")
    page.goto(address)
    page.wait_for_selector("body[data-ready]")


def draw_all(page):
    for figure in page.locator("figure.chart").all():
        figure.evaluate("figure => figure.scrollIntoView()")
        expect(figure).to_have_attribute("data-drawn", "true", timeout=PATIENCE)


def download(page, button):
    with page.expect_download() as started:
        button.click()
    return started.value


def table_of(page, grid):
    """A table's rows as the reader would download them."""
    return pd.read_csv(download(page, grid.get_by_text("Download CSV")).path())


def saved_svg(page, figure):
    return Path(download(page, figure.get_by_role("button", name="SVG")).path()).read_text()


def cells(grid, column):
    """The visible cells of a table's column, by its number among those that were given."""
    return grid.locator(f".tabulator-cell[tabulator-field=c{column}]")


def overflowing_text(page):
    """The words of charts that reach beyond their frame."""
    return page.evaluate(
        """() => [...document.querySelectorAll(".frame, .forest")].flatMap((frame) => {
            const outer = frame.getBoundingClientRect();
            const texts = [...frame.querySelectorAll("svg text")].filter((text) => !text.closest(".scrollbox"));
            return texts.filter((text) => {
                const box = text.getBoundingClientRect();
                const beyond = [outer.left - box.left, box.right - outer.right, outer.top - box.top];
                return box.width && Math.max(...beyond, box.bottom - outer.bottom) > 2.5;
            }).map((text) => text.textContent);
        })"""
    )


def overlapping_ticks(page):
    """The level labels of horizontal axes that run into their neighbours."""
    return page.evaluate(
        """() => [...document.querySelectorAll(".xaxislayer-above")].flatMap((axis) => {
            const level = [...axis.querySelectorAll("text")].filter((text) => !text.getScreenCTM().b);
            const boxes = level.map((text) => text.getBoundingClientRect());
            const runsInto = (a, b) => a !== b && a.left <= b.left && a.right > b.left + 1;
            return level.filter((_, i) => boxes.some((box) => runsInto(boxes[i], box))).map((text) => text.textContent);
        })"""
    )
