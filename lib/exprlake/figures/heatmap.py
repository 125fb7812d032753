"""Heat maps, with or without trees along their sides."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import leaves_list

from exprlake.figures.style import DIVERGING, INK, LABELS_UP_TO, SEQUENTIAL, Drawing, Trace, distinct, figure, line

TREE_SHARE, STRIP_SHARE = 0.12, 0.03


def heatmap(
    values: np.ndarray,
    rows: Any,
    columns: Any,
    title: str,
    unit: str,
    *,
    diverging: bool = True,
    limit: float | None = None,
    row_tree: np.ndarray | None = None,
    column_tree: np.ndarray | None = None,
    strips: Sequence[tuple[str, np.ndarray, str]] = (),
    **layout: Any,
) -> Drawing:
    """A tree is a SciPy linkage, and orders its side. ``limit`` caps the colours.

    Each of ``strips`` marks some columns above the cells: it has a name, a flag for each column, and a colour.
    """
    row_order = np.arange(len(rows)) if row_tree is None else leaves_list(row_tree)
    column_order = np.arange(len(columns)) if column_tree is None else leaves_list(column_tree)
    x, y = np.array(distinct(columns, 60), object)[column_order], np.array(distinct(rows, 60), object)[row_order]
    cells = {
        "type": "heatmap",
        "z": np.asarray(values, np.float32)[np.ix_(row_order, column_order)],
        "x": x,
        "y": y,
        "colorscale": DIVERGING if diverging else SEQUENTIAL,
        "colorbar": colour_bar(unit),
        "hovertemplate": "%{y}<br>%{x}<br>%{z:.3g}<extra></extra>",
        **({"zmid": 0} if diverging else {}),
        **({} if limit is None else {"zmin": -limit if diverging else 0, "zmax": limit}),
    }
    right, below_tree = (1 if tree is None else 0.995 - TREE_SHARE for tree in (row_tree, column_tree))
    top = below_tree - STRIP_SHARE * len(strips)
    traces, hidden = [cells], {"visible": False, "fixedrange": True}
    axes: dict[str, Any] = {
        "xaxis": category_axis(len(x), [0, right]),
        "yaxis": category_axis(len(y), [0, top], downwards=True),
    }
    if column_tree is not None:
        traces.append(line(*_tree_lines(column_tree), INK, width=1, xaxis="x2", yaxis="y2"))
        axes["xaxis2"] = hidden | {"domain": [0, right], "range": axes["xaxis"]["range"]}
        axes["yaxis2"] = hidden | {"domain": [1 - TREE_SHARE, 1]}
    if row_tree is not None:
        places, heights = _tree_lines(row_tree)
        traces.append(line(heights, places, INK, width=1, xaxis="x3", yaxis="y3"))
        axes["xaxis3"] = hidden | {"domain": [1 - TREE_SHARE, 1]}
        axes["yaxis3"] = hidden | {"domain": [0, top], "range": axes["yaxis"]["range"]}
    if strips:
        names, flags, colours = zip(*strips, strict=True)
        codes = np.array(flags)[:, column_order] * np.arange(1, len(strips) + 1)[:, None]
        traces.append(flat_cells(codes, x, distinct(names), ["white", *colours], yaxis="y4", ygap=2))
        axes["yaxis4"] = category_axis(len(strips), [top + 0.005, below_tree], downwards=True)
    height = 620 if len(y) > LABELS_UP_TO else max(420, 260 + 14 * len(y))
    return figure(traces, title, "", "", **({"height": height} | axes | layout))


def flat_cells(codes: np.ndarray, x: Any, y: Any, colours: Sequence[str], **trace: Any) -> Trace:
    """Cells that each take the one of ``colours`` that their code gives."""
    scale = [((code + end) / len(colours), colour) for code, colour in enumerate(colours) for end in (0, 1)]
    style = {"colorscale": scale, "zmin": -0.5, "zmax": len(colours) - 0.5, "showscale": False, "hoverinfo": "x+y"}
    return {"type": "heatmap", "z": codes.astype(np.int8), "x": x, "y": y} | style | trace


def colour_bar(unit: str, pixels: int = 200) -> dict[str, Any]:
    place = {"thickness": 12, "lenmode": "pixels", "len": pixels, "y": 1, "yanchor": "top", "outlinewidth": 0}
    return place | {"title": {"text": unit, "side": "right", "font": {"size": 12}}}


def category_axis(count: int, domain: list[float], downwards: bool = False) -> dict[str, Any]:
    """One side of a grid of cells, labelled if they are few enough."""
    ends = [-0.5, count - 0.5]
    return {
        "type": "category",
        "domain": domain,
        "range": ends[::-1] if downwards else ends,
        "showticklabels": count <= LABELS_UP_TO,
        "showgrid": False,
        "tickfont": {"size": 10},
        "dtick": 1 if count <= LABELS_UP_TO else count,
        "ticks": "",
        "tickangle": 0 if downwards else -60 if count < 30 else -90,
    }


def _tree_lines(tree: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A dendrogram as one broken line: places along the leaves (0, 1, ...), and heights."""
    leaves = len(tree) + 1
    place, height = np.empty(2 * leaves - 1), np.concatenate([np.zeros(leaves), tree[:, 2]])
    place[leaves_list(tree)] = np.arange(leaves)
    left, right = tree[:, :2].astype(int).T
    for node in range(len(tree)):
        place[leaves + node] = (place[left[node]] + place[right[node]]) / 2
    gap = np.full(len(tree), np.nan)
    along = np.column_stack([place[left], place[left], place[right], place[right], gap])
    up = np.column_stack([height[left], tree[:, 2], tree[:, 2], height[right], gap])
    return along.ravel().astype(np.float32), up.ravel().astype(np.float32)
