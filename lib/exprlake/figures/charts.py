"""Kinds of chart that several jobs draw."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from exprlake.figures.style import (
    DOWN,
    GREY,
    INK,
    LABELS_UP_TO,
    UP,
    Drawing,
    Trace,
    bars,
    distinct,
    dots,
    figure,
    line,
    named_axis,
    points,
    rule,
)

RATIO_AXIS = {"type": "log", "tickvals": [0.001, 0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 1000]}
_FROM_THE_TOP = {"type": "category", "autorange": "reversed"}


def histogram(values: np.ndarray, title: str, x: str, y: str, bins: Any = 60) -> Drawing:
    """A histogram of the finite values. They are binned here, so that a page carries only the bars."""
    counts, edges = np.histogram(values[np.isfinite(values)], bins)
    return figure([bars((edges[1:] + edges[:-1]) / 2, counts, DOWN)], title, x, y, bargap=0.05)


def ranking(labels: Sequence[str] | pd.Series, values: Any, colours: Any, title: str, x: str) -> Drawing:
    """Bars that lie on their sides, the first on top."""
    trace = bars(values, distinct(labels, 36), colours, orientation="h", hovertext=labels, hoverinfo="text+x")
    axis = _FROM_THE_TOP | {"dtick": 1, "tickfont": {"size": 10}}
    return figure([trace], title, x, yaxis=axis, height=max(260, 120 + 20 * len(labels)))


def forest(
    labels: Sequence[str],
    middle: Any,
    lower: Any,
    upper: Any,
    colours: Any,
    title: str,
    x: str,
    ratios: bool = False,
    reference: float = 0,
) -> Drawing:
    """Estimates with intervals, the first on top.

    Parameters
    ----------
    labels, middle, lower, upper
        For each row its name, its estimate and its interval's limits.
    colours
        One colour, or one for each row.
    x
        The title of the axis.
    ratios
        Draws a logarithmic axis about 1.
    reference
        Where the line of no effect stands, if the axis is not one of ratios.
    """
    middle = np.asarray(middle, dtype=float)
    lower = np.asarray(lower, dtype=float)
    upper = np.asarray(upper, dtype=float)
    is_labelled = len(labels) <= LABELS_UP_TO
    trace = points(
        middle,
        distinct([str(label) for label in labels], 60),
        error_x={"array": upper - middle, "arrayminus": middle - lower, "color": INK, "thickness": 1.2, "width": 0},
        marker={"color": colours, "size": 9 if is_labelled else 4, "symbol": "square"},
        # Plotly would show the lengths of the bars, and not the limits.
        hovertext=[_interval_text(*row) for row in zip(labels, middle, lower, upper, strict=True)],
        hoverinfo="text",
    )
    return figure(
        [trace],
        title,
        x,
        xaxis=RATIO_AXIS if ratios else {},
        yaxis=_FROM_THE_TOP | ({"dtick": 1} if is_labelled else {"visible": False}),
        shapes=[rule("x", 1 if ratios else reference, GREY, dash="dot")],
        height=max(260, 130 + 22 * len(labels)) if is_labelled else 900,
    )


def _interval_text(label: str, estimate: float, lower: float, upper: float) -> str:
    if np.isnan(lower) or np.isnan(upper):
        return f"{label}: {estimate:.3g}"
    return f"{label}: {estimate:.3g} ({lower:.3g} to {upper:.3g})"


def strips(rows: pd.DataFrame, colours: Mapping[str, str], title: str, y: str, rules: Sequence[float]) -> Drawing:
    """Each ``study``'s samples side by side. A row has a ``name``, a ``value``, and a ``kind`` among ``colours``."""
    place, studies = rows["study"].factorize()
    within = rows.groupby("study")["study"]
    rows = rows.assign(x=place + 0.7 * ((within.cumcount() + 0.5) / within.transform("size") - 0.5))
    traces = []
    for kind, colour in colours.items():
        own = rows[rows["kind"] == kind]
        if len(own):
            traces.append(dots(own["x"], own["value"], own["name"], kind, colour, 7 if len(rows) < 300 else 4))
    axis = named_axis(range(len(studies)), studies) | {"range": [-0.6, len(studies) - 0.4]}
    shapes = [rule("y", at, width=1, dash="dot") for at in rules]
    return figure(traces, title, y=y, xaxis=axis, shapes=shapes, showlegend=True)


def up_and_down(x: pd.Series, y: pd.Series, names: pd.Series, called: pd.Series, up: pd.Series) -> list[Trace]:
    """Features as points, coloured by their direction if they are called."""
    kinds = (("not significant", ~called, GREY), ("down", called & ~up, DOWN), ("up", called & up, UP))
    return [dots(x[own], y[own], names[own], kind, colour) for kind, own, colour in kinds]


def qq(pairs: Mapping[str, tuple[np.ndarray, np.ndarray]], title: str, x: str, y: str) -> Drawing:
    """Quantiles of two sets of p-values against each other, on -log10 axes."""
    traces = []
    top = 1.0
    for name, given in pairs.items():
        sides = [side[np.isfinite(side)] for side in given]
        count = min(map(len, sides))
        if count:
            shares = np.unique(np.geomspace(1, count, 500).round() - 1) / count
            across, up = (minus_log10(np.quantile(side, shares)) for side in sides)
            traces.append(points(across, up, name=name, marker={"size": 5}))
            top = max(top, min(across.max(), up.max()))
    return figure([*traces, line([0, top], [0, top], dash="dot")], title, x, y, showlegend=len(pairs) > 1)


def minus_log10(p: Any) -> np.ndarray:
    """Minus log10 of p-values. Zero gives 300, so that it can be drawn."""
    return -np.log10(np.maximum(np.asarray(p, dtype=float), 1e-300))


def evenly(count: int, most: int) -> np.ndarray:
    """Up to ``most`` of the places from 0 to ``count - 1``, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
