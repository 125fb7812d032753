import numpy as np
import pandas as pd

from exprlake.figures.scatter import MARKS, labelled_scatter
from exprlake.figures.style import GREY


def test_many_points_are_one_webgl_trace_that_the_menu_recolours():
    number = np.arange(30_000)
    labels = pd.DataFrame(
        {"tissue": np.array(["<b>lung", "skin", None])[number % 3], "study": (number % 500).astype(str), "age": number}
    )
    figure = labelled_scatter(number / 2, number / 3, [f"S{i}" for i in number], labels, "")
    cloud, *legend = figure["data"]
    assert (cloud["type"], cloud["text"][-1]) == ("scattergl", "S29999")
    assert [entry["name"] for entry in legend if entry["showlegend"]] == ["&lt;b&gt;lung", "skin", "unknown"]

    menu = {button["label"]: button["args"][0] for button in figure["layout"]["updatemenus"][0]["buttons"]}
    codes, *colours = menu["tissue"]["marker.color"]
    assert list(codes[:4]) == [0, 1, 2, 0]
    assert [colour for _, colour in menu["tissue"]["marker.colorscale"][0][:3]] == colours[:3]
    study = menu["study"]
    marks = list(zip(study["marker.color"][1:], study["marker.symbol"][1:], strict=True))
    assert (len(set(marks)), study["name"][-1]) == (len(MARKS) + 1, "other")
    assert {colour for colour, _ in marks} == {colour for colour, _ in MARKS} | {GREY}
    assert len({colour for colour, _ in marks}) == len(marks)
    assert list(study["marker.symbol"][0]) == [marks[code][1] for code in study["marker.color"][0]]
    assert menu["age"]["name"][1] == "0 to 3750"


def test_the_menu_keeps_clear_of_the_mode_bar():
    labels, mode_bar, menu_height = pd.DataFrame({"a": ["x", "y"], "b": ["u", "v"]}), 35, 40
    layout = labelled_scatter([0, 1], [0, 1], ["S0", "S1"], labels, "")["layout"]
    assert layout["updatemenus"][0]["yanchor"] == "bottom"
    assert layout["margin"]["t"] >= mode_bar + menu_height
