"""Figures of ``differential``. Those of one feature take a probe or a gene, and by default the best."""

from itertools import cycle

import numpy as np
import pandas as pd

from exprlake.analyses.differential.cohorts import UNKNOWN_TISSUE
from exprlake.analyses.names import full_names, sample_names, short_names
from exprlake.analyses.pages import MAX_FOREST_STUDIES
from exprlake.analyses.result import Result
from exprlake.analyses.shared_columns import ENRICHED_FDR
from exprlake.compendium.align import align
from exprlake.compendium.selection import select_samples
from exprlake.errors import InputError, did_you_mean
from exprlake.figures.charts import forest, histogram, minus_log10, qq, ranking, up_and_down
from exprlake.figures.style import (
    DOWN,
    GREY,
    INK,
    PALETTE,
    UP,
    Drawing,
    blank,
    dots,
    figure,
    line,
    named_axis,
    points,
)

LABELLED_GENES = 4
MAX_BARS = 30
Z_95 = 1.96
_POINTER = {"font": {"size": 10}, "textangle": -90, "arrowcolor": GREY, "arrowwidth": 0.6}
_NEEDS_SAMPLE_MODEL = "Run with --variances for this figure"


def volcano(result: Result) -> Drawing:
    """Each feature's effect against its evidence."""
    effects = result.frame("effects").dropna(subset="p_value")
    names = short_names(effects)
    x = effects["estimate"]
    y = pd.Series(minus_log10(effects["p_value"]), effects.index)
    is_called = effects["significant"]
    is_up = x > 0

    # The best features' names stand in a row along the top, in the order of their points.
    labels = []
    for on_side, edge in ((is_called & is_up, x.max()), (is_called & ~is_up, x.min())):
        best = x[on_side].iloc[:LABELLED_GENES].abs().sort_values(ascending=False)
        for step, row in enumerate(best.index):
            place = {"axref": "x", "ax": edge * (1 - 0.13 * step), "ayref": "y", "ay": 1.12 * y.max()}
            labels.append({"x": x[row], "y": y[row], "text": names[row]} | place | _POINTER)
    traces = up_and_down(x, y, names, is_called, is_up)
    return figure(traces, "Effects and evidence", _effect_axis(result), "-log10 p", annotations=labels)


def study_forest(result: Result, feature: str | None = None) -> Drawing:
    """One feature's observed effect in each study, beside the pooled effect and its prediction interval."""
    row = _feature_row(result, feature)
    studies = result.select("studies", feature=[row["feature"]])
    studies = studies.nsmallest(MAX_FOREST_STUDIES, "std_error").sort_values(["tissue", "study"])
    labels = studies["study"]
    if studies["tissue"].nunique() > 1:
        labels = studies["tissue"] + ": " + labels
    return _forest(result, row, studies.assign(label=labels), "by study")


def tissue_forest(result: Result, feature: str | None = None) -> Drawing:
    """One feature's effect in each tissue, from that tissue's own studies, beside the pooled effect."""
    row = _feature_row(result, feature)
    tissues = result.select("tissues", feature=[row["feature"]])
    return _forest(result, row, tissues.assign(label=tissues["tissue"]), "by tissue")


def profile(result: Result, feature: str | None = None) -> Drawing:
    """One feature in every sample, by tissue and side, with each group's mean and SD."""
    row = _feature_row(result, feature)
    samples = _used_samples(result)
    aligned = align(result.source, samples, result.settings.matrix, result.facts["level"])
    columns = np.flatnonzero(aligned.features == row["feature"])
    samples = aligned.samples.assign(value=aligned.reader.read(columns)[:, 0] if len(columns) else np.nan)
    samples = samples.dropna(subset="value").sort_values(["tissue", "side", "study"], ignore_index=True)
    # Tissues get equal room, or the names of small ones would overlap.
    by_tissue = samples.groupby("tissue")["value"]
    along = (by_tissue.cumcount() + 0.5) / by_tissue.transform("size")
    samples["place"] = by_tissue.ngroup() + 0.85 * along

    sides = dict.fromkeys([*result.facts["sides"], *samples["side"].unique()])
    traces = []
    for side, colour in zip(sides, cycle((UP, DOWN, *PALETTE[2:])), strict=False):
        own = samples[samples["side"] == side]
        traces.append(dots(own["place"], own["value"], sample_names(own), side, colour, 4))
    groups = samples.groupby(["tissue", "side"]).agg(x=("place", "mean"), y=("value", "mean"), sd=("value", "std"))
    spread = {"array": groups["sd"], "color": INK, "thickness": 1.2}
    means = points(groups["x"], groups["y"], name="mean and SD", error_y=spread, marker={"color": INK, "size": 7})
    # The graphics card's points lie over all others.
    means["type"] = "scattergl" if any(trace["type"] == "scattergl" for trace in traces) else "scatter"
    middles = samples.groupby("tissue")["place"].mean()
    axis = named_axis(middles, middles.index)
    return figure([*traces, means], f"{row['title']} in every sample", y="expression (log2)", xaxis=axis)


def study_agreement(result: Result) -> Drawing:
    """The correlation of each study's effects with the others', for the studies that agree least."""
    studies = result.frame("agreement").dropna(subset="agreement").nsmallest(MAX_BARS, "agreement")
    if studies.empty:
        return blank("Agreement needs two studies")
    colours = np.where(studies["opposed"], UP, DOWN).tolist()
    return ranking(studies["study"], studies["agreement"], colours, "Agreement with the other studies", "correlation")


def gene_set_ranking(result: Result) -> Drawing:
    """The gene sets that move most clearly, up or down."""
    sets = result.frame("gene_sets").query(f"q_value <= {ENRICHED_FDR}")[:MAX_BARS]
    if sets.empty:
        return blank("No gene set moves")
    sets = sets.sort_values("statistic", ascending=False)
    colours = np.where(sets["statistic"] > 0, UP, DOWN).tolist()
    return ranking(sets["gene_set"], sets["statistic"], colours, "Gene sets that move", "t against the other genes")


def qq_tests(result: Result) -> Drawing:
    """The model's p-values against the permutation test's."""
    effects = result.frame("effects")
    columns = {"own draws": "permutation_p", "pooled null": "pooled_p"}
    pairs = {name: (effects[column].to_numpy(), effects["p_value"].to_numpy()) for name, column in columns.items()}
    return qq(pairs, "Model against permutation test", "-log10 permutation p", "-log10 model p")


def qq_labels(result: Result) -> Drawing:
    """P-values under the true labels against those under relabellings."""
    pooled_p = result.frame("effects")["pooled_p"].dropna()
    if pooled_p.empty:
        return blank("No permutation test was run")
    null = minus_log10(result.facts["relabelled_quantiles"])
    true = minus_log10(np.quantile(pooled_p, result.facts["relabelled_shares"]))
    traces = [points(null, true, marker={"size": 5}), line([0, null.max()], [0, null.max()], dash="dot")]
    return figure(traces, "True against permuted labels", "-log10 p, permuted", "-log10 p, true", showlegend=False)


def between_group_variance(result: Result) -> Drawing:
    """How much features vary between the groups of tissue by side."""
    if "formula" not in result.facts:
        return blank(_NEEDS_SAMPLE_MODEL)
    variance = result.frame("effects")["between_group_variance"].to_numpy()
    return histogram(np.log10(variance[variance > 0]), "Between-group variance", "log10 variance", "features")


def distinct_groups(result: Result) -> Drawing:
    """In how many groups a feature stands a standard deviation away from its grand mean."""
    if "formula" not in result.facts:
        return blank(_NEEDS_SAMPLE_MODEL)
    counts = result.frame("effects")["distinct_groups"].to_numpy()
    bins = np.arange(counts.max() + 2) - 0.5
    return histogram(counts, "Groups apart from the grand mean", "groups", "features", bins)


def _forest(result: Result, row: pd.Series, parts: pd.DataFrame, by: str) -> Drawing:
    """The parts' estimates, then the pooled one, each with its 95% interval; and last the prediction interval."""
    labels = [*parts["label"], "pooled"]
    colours = [DOWN] * len(parts) + [UP]
    middle = np.append(parts["estimate"], row["estimate"])
    margin = Z_95 * np.append(parts["std_error"], row["std_error"])
    lower = middle - margin
    upper = middle + margin
    if pd.notna(row["prediction_low"]) and result.facts["method"] == "pooled":
        labels.append("predicted for a further study")
        colours.append(GREY)
        middle = np.append(middle, row["estimate"])
        lower = np.append(lower, row["prediction_low"])
        upper = np.append(upper, row["prediction_high"])
    return forest(labels, middle, lower, upper, colours, f"{row['title']} {by}", _effect_axis(result))


def _used_samples(result: Result) -> pd.DataFrame:
    """``study``, ``sample``, ``side`` and ``tissue`` of the samples that were used, in the largest studies."""
    settings = result.settings
    used = result.frame("roles").dropna(subset="role").rename(columns={"role": "side"})
    largest = used["study"].value_counts().index[:MAX_FOREST_STUDIES]
    used = used.loc[used["study"].isin(largest), ["study", "sample", "side"]]
    if result.facts["tissue_names"] == [UNKNOWN_TISSUE]:
        return used.assign(tissue="")
    labels = select_samples(result.source, None, settings.matrix, settings.discovered)
    tissues = labels[settings.tissue_column].astype(object).fillna(UNKNOWN_TISSUE).astype(str)
    return used.merge(labels[["study", "sample"]].assign(tissue=tissues), on=["study", "sample"])


def _effect_axis(result: Result) -> str:
    return f"{result.facts['contrast']} (log2)"


def _feature_row(result: Result, name: str | None) -> pd.Series:
    effects = result.frame("effects").assign(title=full_names)
    if name is None:
        return effects.iloc[0]
    matches = effects[(effects["feature"] == name) | (effects["gene"].str.upper() == name.upper())]
    if matches.empty:
        raise InputError(f"No feature or gene '{name}' was fitted.{did_you_mean(name, effects['gene'].dropna())}")
    return matches.iloc[0]
