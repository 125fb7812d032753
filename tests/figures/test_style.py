import numpy as np
import pandas as pd

from exprlake.figures.heatmap import heatmap
from exprlake.figures.style import figure, named_axis, points


def test_text_is_escaped_in_whatever_holds_it():
    labels, escaped = ["<b>a</b>", "$x$", None], ["&lt;b&gt;a&lt;/b&gt;", "&#36;x&#36;", None]
    for holder in (list, tuple, np.array, pd.Series, pd.Index):
        assert figure([points([1], [1], text=holder(labels))], "")["data"][0]["text"] == escaped
        assert figure([points([1], [1], text=holder(labels[:2]))], "")["data"][0]["text"] == escaped[:2]


def test_rows_of_one_name_stay_apart_and_strips_follow_the_tree():
    tree, flags = np.array([[0, 2, 1, 2], [1, 3, 2, 3.0]]), np.array([True, False, False])
    drawn = heatmap(np.eye(2, 3), ["a", "a"], list("xyz"), "", "", column_tree=tree, strips=[("x only", flags, "red")])
    cells, strip = drawn["data"]
    assert len(set(cells["y"])) == 2
    assert (strip["x"], strip["z"].tolist()) == (list("yxz"), [[0, 1, 0]])


def test_crowded_names_move_apart_and_others_stay():
    axis = named_axis([0, 51, 50, 110], "abcd")
    assert (axis["tickvals"].tolist(), axis["tickangle"]) == ([0, 51.5, 49.5, 110], -90)
    assert "tickangle" not in named_axis(range(4), "abcd")
