"""Figures of ``atlas``."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from exprlake.analyses.atlas.stored import scores_of, similarity_matrix, usable_labels
from exprlake.analyses.names import full_names
from exprlake.analyses.result import Result
from exprlake.compendium.conditions import sample_labels
from exprlake.compendium.selection import require_columns
from exprlake.errors import InputError, counted
from exprlake.figures.heatmap import heatmap
from exprlake.figures.scatter import labelled_scatter
from exprlake.figures.style import DOWN, INK, UP, Drawing, bars, blank, distinct, figure, line, points
from exprlake.stats.trees import average_tree, profile_tree


def scatter(result: Result, x: int = 1, y: int | None = None, colour: str | None = None) -> Drawing:
    """Samples on component ``x`` and, by default, the next. A menu offers the other labels to colour by."""
    scores = scores_of(result)
    used = result.frame("samples")
    y = y or min(x + 1, scores.shape[1])
    if not {x, y} <= set(scores):
        raise InputError(f"The atlas has {counted(scores.shape[1], 'component')}, so it cannot show {x} and {y}.")
    samples = used[["study", "sample"]].merge(sample_labels(result.source, result.settings.discovered).to_pandas())
    labels = usable_labels(samples).assign(group=used["group_name"])
    if colour and colour not in labels:
        require_columns(samples, colour)
        labels[colour] = samples[colour]
    coloured_by = colour or next(name for name in [*result.facts["group_by"], "group"] if name in labels)
    names = used["sample"] + " (" + used["study"] + ")\n" + used["group_name"].fillna("")
    shares = result.frame("components").set_index("component")["variance_explained"]
    x_title, y_title = (f"component {number} ({shares[number]:.1%})" for number in (x, y))
    labels = labels[list(dict.fromkeys([coloured_by, *labels]))]  # the figure opens on the first column
    return labelled_scatter(scores[x], scores[y], names, labels, f"Components {x} and {y}", x_title, y_title)


def validation(result: Result) -> Drawing:
    """For each study that was left out, the shares of its samples that were called rightly, and flagged as far."""
    rows = result.frame("validation").sort_values(["replicated", "tissue", "study"], ascending=[False, True, True])
    if rows.empty:
        return blank("No study could be validated against others of its tissue")
    names = distinct(rows["tissue"] + ": " + rows["study"])
    traces = [
        bars(names, rows["accuracy"].where(rows["replicated"]), DOWN, name="called as their own tissue"),
        bars(names, rows["far"], UP, name="far from every tissue"),
    ]
    axes = {
        "xaxis": {"type": "category", "tickangle": -60, "tickfont": {"size": 10}, "dtick": 1},
        "yaxis": {"tickformat": ".0%", "hoverformat": ".0%", "range": [0, 1]},
    }
    return figure(traces, "Each study, called from the others", "", "share of its samples", height=480, **axes)


def scree(result: Result) -> Drawing:
    """Each component's share of the variance, and their running total."""
    components = result.frame("components")
    x = components["component"]
    shares = components["variance_explained"]
    total = line(x, shares.cumsum(), INK, name="running total", mode="lines+markers", hoverinfo="x+y")
    axes = {"xaxis": {"dtick": 1 + len(x) // 21}, "yaxis": {"tickformat": ".0%", "hoverformat": ".2%"}}
    traces = [bars(x, shares, DOWN, name="each"), total]
    return figure(traces, "Variance explained", "component", "share of the variance", **axes)


def annotation_shares(result: Result) -> Drawing:
    """The share of each component's variance that study and each label explain, adjusted for their levels."""
    shares = result.frame("annotations").pivot(index="annotation", columns="component", values="adjusted_share")
    shares = shares.loc[shares.mean(axis=1).sort_values(ascending=False).index]
    columns = [f"PC{number}" for number in shares]
    title = "What the components follow"
    return heatmap(shares.to_numpy(), shares.index, columns, title, "share", diverging=False, limit=1)


def similarity(
    result: Result, features: int | None = None, scope: str = "all", groups: Sequence[str] | None = None
) -> Drawing:
    """Groups against groups, with their tree: on all features or the most variable, for all groups or some."""
    matrix = similarity_matrix(result, scope, features, groups)
    values = matrix.to_numpy()
    names = matrix.index
    tree = average_tree(values)
    on = f"the {features:,} most variable" if features else "all"
    compared = "the subset's groups" if scope == "subset" else "groups"
    title = f"Similarity of {compared} on {on} {result.facts['level']}s"
    height = min(1100, 420 + 14 * len(names))
    return heatmap(
        values, names, names, title, "mean correlation", diverging=False, row_tree=tree, column_tree=tree, height=height
    )


def tree_agreement(result: Result) -> Drawing:
    """How well the tree on all features survives on fewer."""
    traces = []
    for scope, rows in result.frame("agreement").groupby("scope"):
        rows = rows[rows["features_a"] == rows["features_a"].max()]
        x = [rows["features_a"].iloc[0], *rows["features_b"]]
        y = [1.0, *rows["correlation"]]
        traces.append(points(x, y, name=scope, mode="lines+markers"))
    sizes = np.unique(result.frame("agreement")[["features_a", "features_b"]]).tolist()
    axes = {
        "xaxis": {"type": "log", "tickformat": ",", "tickvals": sizes, "tickangle": -45},
        "yaxis": {"range": [0, 1.05]},
    }
    title = "Agreement with the tree on all features"
    return figure(traces, title, "most variable features", "cophenetic correlation", **axes)


def biclusters(result: Result) -> Drawing:
    """The most variable features in each group, less their mean over groups, with both trees."""
    groups = similarity_matrix(result, "subset" if result.settings.subset else "all")
    means = result.frame("group_means").pivot(index="feature", columns="group_name", values="mean")[groups.index]
    features = result.frame("clusters").set_index("feature").loc[means.index].reset_index()
    rows = [
        name if pd.isna(cluster) else f"{name}, cluster {cluster:.0f}"
        for name, cluster in zip(full_names(features), features["cluster"], strict=True)
    ]
    means_gk = means.to_numpy()
    centred = means_gk - means_gk.mean(axis=1, keepdims=True)
    return heatmap(
        centred,
        rows,
        groups.index,
        f"The {len(rows):,} most variable {result.facts['level']}s by group",
        "log2, about the mean",
        limit=float(np.quantile(np.abs(centred), 0.98)),
        row_tree=profile_tree(means_gk),
        column_tree=average_tree(groups.to_numpy()),
        height=900,
    )
