"""Colour-blind-safe colours, and the finish that every figure gets."""

import html
import math
import re
from collections.abc import Collection
from typing import Any, Literal, TypedDict

import numpy as np
from scipy.optimize import isotonic_regression

# Okabe and Ito's palette, then Paul Tol's muted one.
PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#999933"),
    *("#882255", "#44AA99", "#117733", "#AA4499", "#DDCC77", "#000000"),
)
DOWN = PALETTE[0]
UP = PALETTE[1]
GREY = "#B5BCC4"
INK = "#1F2933"
DIVERGING = ((0.0, "#053061"), (0.25, "#4393C3"), (0.5, "#F7F7F7"), (0.75, "#D6604D"), (1.0, "#67001F"))
SEQUENTIAL = "Viridis"
WEBGL_FROM = 3000
LABELS_UP_TO = 80
"""More rows, columns or nodes than this go by their hover text alone."""

_MARKUP = re.compile("[&<>\n$]")
_AXIS = {
    "gridcolor": "#EEF1F4",
    "zerolinecolor": "#C9CFD6",
    "automargin": True,
    "hoverformat": ".5~r",
    "ticklabelstandoff": 3,
    "title": {"font": {"size": 13}, "standoff": 8},
}
TEMPLATE = {
    "layout": {
        "font": {"family": "Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "colorway": PALETTE,
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "margin": {"l": 60, "r": 20, "t": 50, "b": 50},
        "title": {"x": 0.01, "y": 1, "yanchor": "top", "pad": {"t": 18}, "font": {"size": 15}},
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "itemsizing": "constant"},
    }
}

Trace = dict[str, Any]


class Drawing(TypedDict):
    """A figure as plotly.js takes it. Plotly's own class costs more to fill than a page does to write."""

    data: list[Trace]
    layout: dict[str, Any]


def figure(traces: list[Trace], title: str, x: str = "", y: str = "", **layout: Any) -> Drawing:
    """A figure in the common style, with the axis titles ``x`` and ``y``. Build every figure through this.

    Plotly reads tags and TeX in labels, so all text but ``hovertemplate`` is escaped here; a newline breaks a line.
    Keep users' text out of ``hovertemplate``, and refer to ``text`` or ``customdata`` instead.
    """
    for axis, label in (("xaxis", x), ("yaxis", y)):
        layout[axis] = {"title": {"text": label}} | layout.get(axis, {})
    layout = {"title": {"text": title}, "height": 420} | layout
    return {"data": _as_text(traces), "layout": _as_text(layout) | {"template": TEMPLATE}}


def blank(title: str) -> Drawing:
    """In place of a figure with nothing to show. Its title says why."""
    return figure([], title, xaxis={"visible": False}, yaxis={"visible": False}, height=120)


def points(x: Any, y: Any, **trace: Any) -> Trace:
    """A scatter trace, drawn by the graphics card when the points are many."""
    return {"type": "scattergl" if len(x) > WEBGL_FROM else "scatter", "mode": "markers", "x": x, "y": y} | trace


def dots(x: Any, y: Any, names: Any, legend: str, colour: str, size: int = 5) -> Trace:
    """Points of one colour, each of which tells its name on hover."""
    hover = {"text": names, "hovertemplate": "%{text}: %{y:.3g}<extra></extra>"}
    return points(x, y, name=legend, marker={"color": colour, "size": size, "opacity": 0.8}, **hover)


def bars(x: Any, y: Any, colour: Any, **trace: Any) -> Trace:
    """Bars of one colour, or of a colour each."""
    return {"type": "bar", "x": x, "y": y, "marker": {"color": colour, "line": {"width": 0}}} | trace


def line(x: Any, y: Any, colour: str = GREY, dash: str = "solid", width: float = 1.5, **trace: Any) -> Trace:
    """A line that is not in the legend unless it has a ``name``. NaN in ``x`` and ``y`` lifts the pen."""
    stroke = {"color": colour, "dash": dash, "width": width, "simplify": False}
    style = {"line": stroke, "showlegend": "name" in trace, "hoverinfo": "skip"}
    return {"type": "scatter", "mode": "lines", "x": x, "y": y} | style | trace


def legend_entry(name: str, colour: str, symbol: int | str = "square") -> Trace:
    """Draws nothing. It explains a colour within another trace."""
    return points([None], [None], name=name, showlegend=bool(name), marker={"color": colour, "symbol": symbol})


def rule(axis: Literal["x", "y"], at: float, colour: str = INK, **stroke: Any) -> dict[str, Any]:
    """A shape for the layout: a line across the whole plot, at one value of an axis."""
    other = "y" if axis == "x" else "x"
    ends = {f"{axis}0": at, f"{axis}1": at, f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1}
    return {"type": "line", **ends, "line": {"color": colour, **stroke}}


def named_axis(places: Any, names: Collection[str]) -> dict[str, Any]:
    """A numeric axis with names at some places, if they are few enough. Crowded names stand upright and move apart."""
    axis: dict[str, Any] = {"showgrid": False, "zeroline": False}
    if len(names) > LABELS_UP_TO:
        return axis | {"showticklabels": False}
    ticks = np.array(places, dtype=float)
    order = ticks.argsort()
    if len(ticks) > 2 and np.diff(ticks[order]).min() < np.ptp(ticks) / 25:
        axis["tickangle"] = -90
        # The nearest places that keep this far apart, by least squares.
        offsets = np.arange(len(ticks)) * np.ptp(ticks) / max(55, len(ticks) - 1)
        ticks[order] = isotonic_regression(ticks[order] - offsets).x + offsets
    return axis | {"tickvals": ticks, "ticktext": [shortened(name) for name in names], "tickfont": {"size": 11}}


def shortened(text: str, length: int = 36) -> str:
    """The text, cut to ``length`` characters with an ellipsis if it is longer."""
    return text if len(text) <= length else f"{text[: length - 1]}…"


def distinct(labels: Collection[str], length: int = 46) -> list[str]:
    """Short labels for an axis of categories, which would merge equal ones."""
    short: dict[str, None] = {}
    for label in labels:
        unique = shortened(label, length)
        while unique in short:
            unique += "\N{ZERO WIDTH SPACE}"
        short[unique] = None
    return list(short)


def _as_text(value: Any) -> Any:
    """Also leaves only what JSON can hold, and arrays of numbers."""
    match value:
        case str():
            return _escaped(value) if _MARKUP.search(value) else value
        case int() | None:
            return value
        case float():
            return value if math.isfinite(value) else None
        case dict():
            return {key: item if key == "hovertemplate" else _as_text(item) for key, item in value.items()}
        case list() | tuple() | range():
            return [_as_text(item) for item in value]
    array = np.asarray(value)
    if array.ndim and array.dtype.kind in "fiu":
        return array
    items = array.tolist()
    is_plain = array.ndim and set(map(type, items)) == {str} and not _MARKUP.search("".join(items))
    return items if is_plain else _as_text(items)


def _escaped(text: str) -> str:
    return html.escape(text, quote=False).replace("$", "&#36;").replace("\n", "<br>")
