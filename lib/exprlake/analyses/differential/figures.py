"""Figures of ``differential``. Those of one feature take a probe or a gene, and by default the best."""

from itertools import cycle

import numpy as np
import pandas as pd

from exprlake.analyses.names import full_names, sample_names, short_names
from exprlake.analyses.result import Result
from exprlake.compendium.align import align
from exprlake.errors import InputError, did_you_mean
from exprlake.figures.charts import forest, histogram, minus_log10, qq, up_and_down
from exprlake.figures.style import DOWN, GREY, INK, PALETTE, UP, Drawing, dots, figure, line, named_axis, points

LABELLED = 4
_POINTER = {"font": {"size": 10}, "textangle": -90, "arrowcolor": GREY, "arrowwidth": 0.6}


def volcano(result: Result) -> Drawing:
    """Each feature's effect against its evidence."""
    effects = result.frame("effects").dropna(subset="p_value")
    names, x, y = short_names(effects), effects["estimate"], pd.Series(minus_log10(effects["p_value"]), effects.index)
    called, up, labels = effects["significant"], x > 0, []
    for side, edge in ((called & up, x.max()), (called & ~up, x.min())):
        # The best features' names stand in a row along the top, in the order of their points.
        for step, row in enumerate(x[side].iloc[:LABELLED].abs().sort_values(ascending=False).index):
            place = {"axref": "x", "ax": edge * (1 - 0.13 * step), "ayref": "y", "ay": 0.9 * y.max()}
            labels.append({"x": x[row], "y": y[row], "text": names[row]} | place | _POINTER)
    traces = up_and_down(x, y, names, called, up)
    return figure(traces, "Effects and evidence", _effect(result), "-log10 p", annotations=labels)


def qq_tests(result: Result) -> Drawing:
    """The model's p-values against the permutation test's."""
    effects = result.frame("effects")
    columns = {"own draws": "permutation_p", "pooled null": "pooled_p"}
    pairs = {name: (effects[column].to_numpy(), effects["p_value"].to_numpy()) for name, column in columns.items()}
    return qq(pairs, "Model against permutation test", "-log10 permutation p", "-log10 model p")


def qq_labels(result: Result) -> Drawing:
    """P-values under the true labels against those under relabellings."""
    pooled, traces = result.frame("effects")["pooled_p"].dropna(), []
    if len(pooled):
        null = minus_log10(result.facts["relabelled_quantiles"])
        true = minus_log10(np.quantile(pooled, result.facts["relabelled_shares"]))
        traces = [points(null, true, marker={"size": 5}), line([0, null.max()], [0, null.max()], dash="dot")]
    return figure(traces, "True against permuted labels", "-log10 p, permuted", "-log10 p, true", showlegend=False)


def profile(result: Result, feature: str | None = None) -> Drawing:
    """One feature in every sample, by tissue and side, with each group's mean and SD."""
    row, samples = _row(result, feature), result.frame("samples")
    aligned = align(result.source, samples, result.settings.matrix, result.facts["level"])
    samples["value"] = aligned.reader.read(np.flatnonzero(aligned.features == row["feature"]))[:, 0]
    samples = samples.dropna(subset="value").sort_values(["tissue", "side", "study"], ignore_index=True)
    samples["place"] = samples.index
    traces = [
        dots(own["place"], own["value"], sample_names(own), str(side), colour, 4)
        for (side, own), colour in zip(samples.groupby("side"), cycle((UP, DOWN, *PALETTE[2:])), strict=False)
    ]
    groups = samples.groupby(["tissue", "side"]).agg(x=("place", "mean"), y=("value", "mean"), sd=("value", "std"))
    spread = {"array": groups["sd"], "color": INK, "thickness": 1.2}
    means = points(groups["x"], groups["y"], name="mean and SD", error_y=spread, marker={"color": INK, "size": 7})
    middles = samples.groupby("tissue")["place"].mean()
    # The graphics card's points lie over all others.
    means["type"] = "scattergl" if any(trace["type"] == "scattergl" for trace in traces) else "scatter"
    axis = named_axis(middles, middles.index)
    return figure([*traces, means], f"{row['title']} in every sample", y="expression (log2)", xaxis=axis)


def tissue_forest(result: Result, feature: str | None = None) -> Drawing:
    """One feature's effect in each tissue and overall, with 1.96 standard errors either side."""
    row, tissues = _row(result, feature), result.frame("tissues")
    tissues = tissues[tissues["feature"] == row["feature"]]
    middle, error = (np.append(tissues[name], row[name]) for name in ("estimate", "std_error"))
    labels, colours = [*tissues["tissue"], "all tissues"], [DOWN] * len(tissues) + [UP]
    lower, upper = middle - 1.96 * error, middle + 1.96 * error
    return forest(labels, middle, lower, upper, colours, f"{row['title']} by tissue", _effect(result))


def between_group_variance(result: Result) -> Drawing:
    """How much features vary between the groups of tissue by side."""
    variance = result.frame("effects")["between_group_variance"].to_numpy()
    return histogram(np.log10(variance[variance > 0]), "Between-group variance", "log10 variance", "features")


def distinct_groups(result: Result) -> Drawing:
    """In how many groups a feature stands a standard deviation away from its grand mean."""
    counts = result.frame("effects")["distinct_groups"].to_numpy()
    return histogram(
        counts, "Groups apart from the grand mean", "groups", "features", np.arange(counts.max() + 2) - 0.5
    )


def _effect(result: Result) -> str:
    return f"{result.facts['contrast']} (log2)"


def _row(result: Result, name: str | None) -> pd.Series:
    effects = result.frame("effects").assign(title=full_names)
    if name is None:
        return effects.iloc[0]
    found = effects[(effects["feature"] == name) | (effects["gene"].str.upper() == name.upper())]
    if found.empty:
        raise InputError(f"No feature or gene '{name}' was fitted.{did_you_mean(name, effects['gene'].dropna())}")
    return found.iloc[0]
