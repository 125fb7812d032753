"""Heat maps, with or without trees along their sides."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import leaves_list

from exprlake.figures.style import DIVERGING, INK, LABELS_UP_TO, SEQUENTIAL, Drawing, Trace, distinct, figure

TREE_SHARE = 0.12
STRIP_SHARE = 0.03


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
    """Draw a matrix as coloured cells.

    Parameters
    ----------
    values
        Rows by columns.
    rows, columns
        Their labels.
    unit
        The title of the colour bar.
    diverging
        Whether colours part at zero.
    limit
        The size at which colours stop growing.
    row_tree, column_tree
        SciPy linkages. Each orders its side, and is drawn along it.
    strips
        Each marks some columns above the cells: it has a name, a flag for each column, and a colour.
    layout
        Further entries of Plotly's layout.
    """
    row_order = np.arange(len(rows)) if row_tree is None else leaves_list(row_tree)
    column_order = np.arange(len(columns)) if column_tree is None else leaves_list(column_tree)
    x = np.array(distinct(columns, 60), object)[column_order]
    y = np.array(distinct(rows, 60), object)[row_order]
    cells = {
        "type": "heatmap",
        "z": np.asarray(values, np.float32)[np.ix_(row_order, column_order)],
        "x": x,
        "y": y,
        "colorscale": DIVERGING if diverging else SEQUENTIAL,
        "colorbar": colour_bar(unit),
        "hovertemplate": "%{y}<br>%{x}<br>%{z:.3g}<extra></extra>",
    }
    if diverging:
        cells["zmid"] = 0
    if limit is not None:
        cells |= {"zmin": -limit if diverging else 0, "zmax": limit}
    traces = [cells]

    right = 1 if row_tree is None else 0.995 - TREE_SHARE
    below_tree = 1 if column_tree is None else 0.995 - TREE_SHARE
    top = below_tree - STRIP_SHARE * len(strips)
    axes = {
        "xaxis": category_axis(len(x), [0, right]),
        "yaxis": category_axis(len(y), [0, top], downwards=True),
    }
    if strips:
        names, flags, colours = zip(*strips, strict=True)
        codes = np.array(flags)[:, column_order] * np.arange(1, len(strips) + 1)[:, None]
        traces.append(flat_cells(codes, x, distinct(names), ["white", *colours], yaxis="y4", ygap=2))
        axes["yaxis4"] = category_axis(len(strips), [top + 0.005, below_tree], downwards=True) | {"fixedrange": True}

    shapes = list(layout.pop("shapes", ()))
    shapes += [_tree_shape(tree, axis) for axis, tree in (("x", column_tree), ("y", row_tree)) if tree is not None]
    height = 620 if len(y) > LABELS_UP_TO else max(420, 260 + 14 * len(y))
    return figure(traces, title, "", "", **({"height": height, "shapes": shapes} | axes | layout))


def flat_cells(codes: np.ndarray, x: Any, y: Any, colours: Sequence[str], **trace: Any) -> Trace:
    """Cells that each take the one of ``colours`` that their code gives."""
    scale = [((code + end) / len(colours), colour) for code, colour in enumerate(colours) for end in (0, 1)]
    style = {"colorscale": scale, "zmin": -0.5, "zmax": len(colours) - 0.5, "showscale": False, "hoverinfo": "x+y"}
    return {"type": "heatmap", "z": codes.astype(np.int8), "x": x, "y": y} | style | trace


def colour_bar(unit: str, pixels: int = 200) -> dict[str, Any]:
    """A slim key to a heat map's colours, at the top right."""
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


def _tree_shape(tree: np.ndarray, axis: str) -> dict[str, Any]:
    """The dendrogram of a SciPy linkage, along the cells' axis ``x`` or ``y``.

    A shape, unlike a trace, may lie between the categories of that very axis, and so it zooms with the cells.
    """
    leaves = len(tree) + 1
    place = np.empty(2 * leaves - 1)
    place[leaves_list(tree)] = np.arange(leaves)
    height = np.concatenate([np.zeros(leaves), tree[:, 2]])
    level = 1 - TREE_SHARE + 0.98 * TREE_SHARE * height / (height.max() or 1)

    def corner(node: int, level_of: int) -> str:
        # With its decimals, a place cannot be taken for a category such as "2".
        along = f"{place[node]:.3f}"
        across = f"{level[level_of]:.4f}"
        return f"{along},{across}" if axis == "x" else f"{across},{along}"

    forks = []
    for node, (left, right) in enumerate(tree[:, :2].astype(int).tolist(), start=leaves):
        place[node] = (place[left] + place[right]) / 2
        forks.append(f"M{corner(left, left)}L{corner(left, node)}L{corner(right, node)}L{corner(right, right)}")
    references = {"xref": "paper", "yref": "paper"} | {f"{axis}ref": axis}
    return {"type": "path", "path": "".join(forks), "line": {"color": INK, "width": 1}, **references}
