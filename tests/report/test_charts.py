"""Charts in the browser, and as they are saved."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy.cluster.hierarchy import linkage

from exprlake.analyses.pages import Chart
from exprlake.figures.charts import forest, histogram
from exprlake.figures.heatmap import heatmap
from exprlake.figures.scatter import labelled_scatter
from exprlake.figures.style import WEBGL_FROM, figure, named_axis, points
from tests.report.browsing import download, draw_all, overflowing_text, saved_svg

LONG = "A title that says a good deal more about <b>this</b> figure than fits on one line of half a page"


def clustered(rows=29, columns=29):
    values = np.random.default_rng(0).normal(size=(rows, columns))
    row_names = [f"row {i} with a long name" for i in range(rows)]
    column_names = [str(i) for i in range(columns)]
    return heatmap(values, row_names, column_names, LONG, "", row_tree=linkage(values), column_tree=linkage(values.T))


def samples(count):
    number = np.arange(count)
    labels = pd.DataFrame({"disease": np.where(number % 3, "cancer", "normal"), "study": (number % 39).astype(str)})
    return labelled_scatter(number / 2, number % 101, [f"A S{i}" for i in number], labels, "Samples")


def zoom(page, x, y):
    page.locator(".plot").evaluate(
        "(plot, [x, y]) => Plotly.relayout(plot, {'xaxis.range': x, 'yaxis.range': y})", [x, y]
    )


def test_a_heat_maps_trees_zoom_with_it(page, show):
    show(Chart(clustered(), wide=True))
    draw_all(page)
    for shown in (29, 12):
        zoom(page, [-0.5, shown - 0.5], [shown - 0.5, -0.5])
        for axis, tree in zip("xy", page.locator(".shapelayer path").all(), strict=True):
            corners = np.array(re.findall(r"[ML]([-\d.]+),([-\d.]+)", tree.get_attribute("d")), float)
            along, across = corners.T if axis == "x" else corners.T[::-1]
            leaves = np.sort(along[across == (across.max() if axis == "x" else across.min())])
            ticks = page.locator(f".{axis}tick text").evaluate_all("all => all.map(t => t.getAttribute('transform'))")
            places = np.array([re.match(r"translate\(([-\d.]+),([-\d.]+)", tick).groups() for tick in ticks], float)
            np.testing.assert_allclose(leaves[:shown], np.sort(places[:, "xy".index(axis)]), atol=0.1)


def test_a_crowded_heat_map_gains_labels_when_zoomed(page, show):
    show(Chart(clustered(200, 10), wide=True))
    draw_all(page)
    expect(page.locator(".ytick")).to_have_count(0)
    zoom(page, [-0.5, 9.5], [14.5, -0.5])
    expect(page.locator(".ytick")).to_have_count(15)
    zoom(page, [-0.5, 9.5], [199.5, -0.5])
    expect(page.locator(".ytick")).to_have_count(0)


def test_a_saved_heat_map_is_all_vectors_and_of_one_size_in_any_window(page, show):
    show(Chart(clustered(), wide=True))
    pictures = []
    for width in (1280, 500):
        page.set_viewport_size({"width": width, "height": 900})
        pictures.append(ElementTree.fromstring(saved_svg(page, page)))
    assert [picture.get("width") for picture in pictures] == ["1100", "1100"]
    assert pictures[0].get("height") == pictures[1].get("height")
    assert not pictures[0].findall(".//{*}image")
    outlines = "".join(path.get("d") for path in pictures[0].find(".//{*}g[@class='cells']"))
    boxes = np.array(re.findall(r"M(\d+) (\d+)H(\d+)V(\d+)", outlines), int)
    assert len(boxes) > 800
    assert ((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])).sum() == boxes[:, 2].max() * boxes[:, 3].max()
    assert Path(download(page, page.get_by_role("button", name="PNG")).path()).read_bytes().startswith(b"\x89PNG")


def test_a_forest_tells_its_limits_on_hover(page, show):
    show(Chart(forest(["<b>A</b>"], [5.7], [1.2], [26.5], "red", "Forest", "hazard ratio", ratios=True)))
    draw_all(page)
    page.locator(".point").hover(force=True)
    expect(page.locator(".hovertext")).to_have_text("<b>A</b>: 5.7 (1.2 to 26.5)")


@pytest.mark.parametrize("page", ["desktop", "phone"], indirect=True)
def test_nothing_is_cut_off_and_no_labels_overlap(page, show):
    show(Chart(histogram(np.arange(9.0), LONG, LONG, "count")), Chart(clustered(80, 80)), Chart(samples(200)))
    draw_all(page)
    assert overflowing_text(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    for axis in "xy":
        labels = page.locator("figure").nth(1).locator(f".{axis}tick text")
        starts = labels.evaluate_all(f"all => all.map(label => label.getBoundingClientRect().{axis})")
        scale = labels.first.evaluate("label => label.ownerSVGElement.getScreenCTM().a")
        assert len(starts) == 80
        assert np.diff(np.sort(starts)).min() >= 10 * scale


@pytest.mark.parametrize("page", ["phone"], indirect=True)
def test_a_swipe_over_a_chart_scrolls_the_page(page, show):
    show(*(Chart(histogram(np.arange(9.0), "Title", "x", "y")) for _ in range(4)))
    expect(page.locator("figure").first).to_have_attribute("data-drawn", "true")
    limits = page.locator(".plot").first.evaluate("plot => plot.layout.yaxis.range")
    area = page.locator(".nsewdrag").first.bounding_box()
    touch = page.context.new_cdp_session(page)
    for kind, rise in [("touchStart", 0), *(("touchMove", rise) for rise in range(20, 180, 20))]:
        point = {"x": 200, "y": area["y"] + area["height"] - 20 - rise}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function("scrollY > 50")
    assert page.locator(".plot").first.evaluate("plot => plot.layout.yaxis.range") == limits


def test_a_large_scatter_follows_its_legend_finds_a_sample_and_saves_as_vectors(page, show):
    show(Chart(samples(6000), wide=True))
    draw_all(page)
    shown = "document.querySelector('.plot').data[0].x.filter(x => x !== null).length"
    assert page.evaluate("document.querySelector('.plot').data[0].type") == "scattergl"
    page.locator(".legend .traces", has_text="cancer").locator(".legendtoggle").click()
    page.wait_for_function(f"{shown} === 2000")

    page.locator(".updatemenu-header").click()
    page.locator(".updatemenu-dropdown-button", has_text="study").click()
    page.wait_for_function(f"{shown} === 6000")
    colours = page.locator(".legendpoints path").evaluate_all("all => all.map(mark => mark.style.fill)")
    assert len(set(colours)) == 39

    page.get_by_label("Find a sample").fill("s5999")
    expect(page.locator(".annotation-text")).to_have_text("A S5999")
    picture = saved_svg(page, page)
    assert picture.count('class="point"') == 6000
    assert (">38<" in picture, "<image" in picture, "updatemenu" in picture) == (True, False, False)


def test_a_large_scatter_draws_in_a_browser_without_webgl(page, show):
    page.add_init_script(
        """const getContext = HTMLCanvasElement.prototype.getContext;
        HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
            return kind.includes("webgl") ? null : getContext.call(this, kind, ...rest);
        };"""
    )
    show(Chart(samples(WEBGL_FROM + 1)))
    draw_all(page)
    expect(page.locator(".scatterlayer .point")).to_have_count(WEBGL_FROM + 1)


def test_slanted_labels_are_all_drawn(page, show):
    names = [f"a long study name {i}" for i in range(10)]
    show(Chart(figure([points(range(10), range(10))], "Title", xaxis=named_axis(range(10), names))))
    draw_all(page)
    for label in page.locator(".xtick text").all():
        expect(label).to_be_visible()
    assert page.locator(".xtick text").all_text_contents() == names
    assert overflowing_text(page) == []
