"""Drawings of small networks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from exprlake.figures.layout import node_places
from exprlake.figures.style import DOWN, GREY, LABELS_UP_TO, Drawing, Trace, blank, figure, line, points


class Edge(NamedTuple):
    """A line between two named nodes."""

    source: str
    target: str
    kind: str = ""
    """A key of ``strokes``, and its name in the legend."""
    length: float = 1.0


class Stroke(NamedTuple):
    """How one kind of edge is drawn."""

    colour: str = GREY
    dash: str = "solid"
    width: float = 1.0


def network(
    edges: Sequence[Edge], title: str, strokes: Mapping[str, Stroke], colours: Mapping[str, str], directed: bool = False
) -> Drawing:
    """A force-directed drawing of these edges. ``strokes`` is by kind of edge, and ``colours`` by node."""
    if not edges:
        return blank(f"{title}: no edges")
    nodes, ends = np.unique([edge[:2] for edge in edges], return_inverse=True)
    ends = ends.reshape(-1, 2)
    kinds = np.array([edge.kind for edge in edges])
    places, width, height = node_places(ends, np.array([edge.length for edge in edges]))
    traces = [
        _lines(places[ends[kinds == kind]], kind, strokes.get(kind, Stroke()), directed)
        for kind in dict.fromkeys(kinds.tolist())
    ]
    marker = {
        "color": [colours.get(node, DOWN) for node in nodes],
        "size": np.minimum(7 + 1.5 * np.sqrt(np.bincount(ends.ravel())), 20),
        "opacity": 1,
    }
    labels = {"mode": "markers+text", "textposition": "top center"} if len(nodes) <= LABELS_UP_TO else {}
    style = {"hoverinfo": "text", "textfont": {"size": 10, "shadow": "auto"}, "showlegend": False, "cliponaxis": False}
    return figure(
        [*traces, points(places[:, 0], places[:, 1], text=nodes, marker=marker, **labels, **style)],
        title,
        xaxis={"visible": False, "range": [0, width]},
        yaxis={"visible": False, "range": [height, 0]},
        legend={"itemsizing": "trace"},
        margin={"l": 40, "r": 40, "b": 10},
        height=int(np.clip(130 + 90 * len(nodes) ** 0.5, 300, 760)),
    )


def _lines(ends: np.ndarray, kind: str, stroke: Stroke, directed: bool) -> Trace:
    """``ends`` is edges by two nodes by x and y. An arrow's head is a marker part of the way along."""
    start, end = ends.swapaxes(0, 1)
    stops = [start, start + 0.6 * (end - start), end] if directed else [start, end]
    x, y = np.stack([*stops, np.full_like(end, np.nan)], axis=1).reshape(-1, 2).T
    trace = line(x, y, *stroke, name=kind, showlegend=bool(kind))
    if directed:
        heads = {"symbol": "arrow", "angleref": "previous", "size": [0, 13, 0, 0] * len(ends), "opacity": 1}
        trace |= {"mode": "lines+markers", "marker": heads | {"color": stroke.colour}}
    return trace
