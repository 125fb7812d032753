"""Samples in a plane, such as that of two components, coloured by whichever label the reader picks."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from plotly.colors import qualitative, sample_colorscale

from exprlake.figures.style import GREY, PALETTE, SEQUENTIAL, Drawing, figure, legend_entry, points, shortened
from exprlake.stats.labels import is_continuous, label_text, quantile_bins

# Plotly's numbers for these symbols.
CIRCLE = 0
DIAMOND = 2
CROSS = 4
_FURTHER_COLOURS = (*qualitative.Dark24, *qualitative.Light24)
MARKS = [
    *((colour, CIRCLE) for colour in PALETTE),
    *zip(_FURTHER_COLOURS, [DIAMOND] * 24 + [CROSS] * 24, strict=True),
]
"""Each label has a colour of its own. Not everyone can tell those beyond the palette apart, so shapes change too."""
MENU_MARGIN = 84
# An entry is not the trace that holds its points. The report's script joins them, and turns clicks on.
_LEGEND = {"orientation": "v", "yref": "paper", "y": 1, "yanchor": "top", "itemclick": False, "itemdoubleclick": False}


class LegendEntry(NamedTuple):
    """One entry of the legend."""

    name: str = ""
    colour: str = GREY
    symbol: int = CIRCLE


def labelled_scatter(
    x: Any,
    y: Any,
    names: Any,
    labels: pd.DataFrame,
    title: str,
    x_title: str = "component 1",
    y_title: str = "component 2",
    height: int = 560,
) -> Drawing:
    """A scatter plot of samples, with a menu of labels to colour them by.

    All points are one trace that the menu only recolours, so tens of thousands stay smooth and the page small.

    Parameters
    ----------
    x, y, names
        For each sample its place, and the name that shows on hover.
    labels
        A row for each sample. The first column gives the colours, and the menu offers the others.
    """
    colourings = {str(name): _colouring(column) for name, column in labels.items()}
    entries = max(len(key) for _, key in colourings.values())
    keys = {name: key + [LegendEntry()] * (entries - len(key)) for name, (_, key) in colourings.items()}
    markers = {name: _marker(codes, keys[name]) for name, (codes, _) in colourings.items()}
    first = next(iter(keys))
    size = float(np.clip(180 / np.sqrt(len(labels)), 3, 8))
    marker = markers[first] | {"cmin": 0, "cmax": entries, "size": size, "opacity": 0.8}
    cloud = points(x, y, text=names, hovertemplate="%{text}<extra></extra>", marker=marker, showlegend=False)
    layout: dict[str, Any] = {"legend": _LEGEND | {"title": {"text": first}, "font": {"size": 11}}}
    layout["meta"] = {"samples": True}
    if len(keys) > 1:
        # The menu has a row to itself, below the title and Plotly's mode bar.
        buttons = [_button(name, markers[name], key) for name, key in keys.items()]
        menu = {"buttons": buttons, "x": 0, "xanchor": "left", "y": 1.01, "yanchor": "bottom"}
        layout |= {"updatemenus": [menu], "margin": {"t": MENU_MARGIN}}
    legend = [legend_entry(*entry) for entry in keys[first]]
    return figure([cloud, *legend], title, x_title, y_title, height=height, showlegend=True, **layout)


def _colouring(labels: pd.Series) -> tuple[np.ndarray, list[LegendEntry]]:
    """Each point's place in the legend, and the legend's entries. Numbers go in bins; rare labels share a grey."""
    if is_continuous(labels):
        labels = quantile_bins(labels)
        levels = list(labels.cat.categories)
        marks = [(colour, CIRCLE) for colour in sample_colorscale(SEQUENTIAL, np.linspace(0, 0.95, len(levels)))]
    else:
        levels = sorted(labels.value_counts().sort_index().nlargest(len(MARKS)).index)
        marks = MARKS
    codes = pd.Index(levels).get_indexer(pd.Index(labels))
    key = [LegendEntry(shortened(label_text(level)), *mark) for level, mark in zip(levels, marks, strict=False)]
    if (codes < 0).any():
        key.append(LegendEntry("other" if labels[codes < 0].notna().any() else "unknown"))
    return np.where(codes < 0, len(levels), codes).astype(np.int8), key


def _marker(codes: np.ndarray, key: list[LegendEntry]) -> dict[str, Any]:
    symbols = np.array([entry.symbol for entry in key], np.int8)
    scale = [(code / len(key), entry.colour) for code, entry in enumerate([*key, LegendEntry()])]
    return {"color": codes, "colorscale": scale, "symbol": symbols[codes] if symbols.any() else CIRCLE}


def _button(label: str, marker: dict[str, Any], key: list[LegendEntry]) -> dict[str, Any]:
    names, colours, symbols = zip(*key, strict=True)
    by_trace = {
        "marker.color": [marker["color"], *colours],
        "marker.symbol": [marker["symbol"], *symbols],
        "marker.colorscale": [marker["colorscale"]],
        "name": ["", *names],
        "visible": True,
        "showlegend": [False, *map(bool, names)],
    }
    return {"label": label, "method": "update", "args": [by_trace, {"legend.title.text": label}]}
