"""Figures of ``metagene``. Those of one cohort show by default the largest, and for survival an independent one."""

from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.metagene.tables import DERIVED
from exprlake.analyses.parts import part_of
from exprlake.analyses.result import Result
from exprlake.errors import InputError, did_you_mean
from exprlake.figures.charts import RATIO_AXIS, forest
from exprlake.figures.heatmap import heatmap
from exprlake.figures.network import Edge, Stroke, network
from exprlake.figures.style import DOWN, GREY, PALETTE, UP, Drawing, Trace, figure, line, points, rule, shortened

TOP_GENES, NETWORK_GENES, SEEDS_PER_GENE = 30, 30, 3
DRAWN_LISTS = 5
_CONTROLS = {"random": ("random genes", "#7B8794"), "order": ("random order", DOWN)}


def top_genes(result: Result) -> Drawing:
    """The best genes' connectivity ranks in each cohort."""
    top, connectivity = result.frame("genes")[:TOP_GENES], result.frame("connectivity")
    ranks = connectivity[connectivity["feature"].isin(top["feature"])]
    ranks = ranks.pivot(index="feature", columns="cohort", values="mean_rank").loc[top["feature"]]
    labels = top["gene"].where(~top["seed"], top["gene"] + " (seed)")
    title = "The top genes by cohort"
    return heatmap(ranks.to_numpy(), labels, ranks.columns, title, "mean rank", diverging=False)


def shared_neighbourhoods(result: Result, cohort: str | None = None) -> Drawing:
    """How much each pair of seeds shares, signed by whether they agree: in one cohort, or by default the mean."""
    pairs = result.frame("pairs") if cohort is None else _of_cohort(result, "pairs", cohort)
    signed = (pairs["shared"] * np.sign(pairs["sign"].fillna(1))).groupby([pairs["gene_a"], pairs["gene_b"]]).mean()
    seeds = sorted({*pairs["gene_a"], *pairs["gene_b"]})
    half = signed.unstack().reindex(index=seeds, columns=seeds).to_numpy(float)
    title = f"Shared neighbourhoods {f'in {cohort}' if cohort else 'of the seeds'}"
    return heatmap(np.fmax(half, half.T), seeds, seeds, title, "signed overlap")


def seed_network(result: Result, cohort: str | None = None) -> Drawing:
    """The seeds, and the best connected genes with their strongest links. Stronger links are shorter."""
    cohort = cohort or result.frame("cohorts").query("status == 'ok'").nlargest(1, "samples")["cohort"].iloc[0]
    seeds, genes = result.facts["seeds"], _of_cohort(result, "connectivity", cohort)
    best = genes[~genes["gene"].isin(seeds) & (genes["connectivity"] > 0)].nlargest(NETWORK_GENES, "connectivity")
    members = part_of(result, "members", cohort=cohort)
    members = members[members["gene"].isin([*seeds, *best["gene"]])]
    members = members.assign(size=members["correlation"].abs()).sort_values("size", ascending=False, kind="stable")
    links = members.drop_duplicates(["seed", "gene"]).groupby("gene").head(SEEDS_PER_GENE)
    kinds = np.where(links["correlation"] > 0, "rises with the seed", "falls")
    edges = list(map(Edge, links["seed"].tolist(), links["gene"].tolist(), kinds, 1.3 - links["size"]))
    strokes = {"falls": Stroke(DOWN, "dot")}
    return network(edges, f"The seed network in {cohort}", strokes, dict.fromkeys(seeds, UP))


def literature_share(result: Result, cohort: str = DERIVED) -> Drawing:
    """The most enriched lists' shares of the top genes, with a standard error either side. Dotted lines are chance."""
    shares, traces = part_of(result, "literature", cohort=cohort), []
    if shares.empty and len(result.frame("literature")):
        raise _no_cohort(result, "literature", cohort)
    best = (shares["share"] - shares["expected"]).groupby(shares["gene_set"]).mean().nlargest(DRAWN_LISTS)
    for name, colour in zip(best.index, PALETTE, strict=False):
        rows = shares[shares["gene_set"] == name]
        errors = {"array": rows["std_error"], "thickness": 0.8, "width": 0}
        style = {"mode": "lines+markers", "marker": {"color": colour, "size": 5}, "error_y": errors}
        traces += [
            points(rows["top"], rows["share"], name=shortened(name), **style),
            line(rows["top"], rows["expected"], colour, "dot"),
        ]
    axes = {"xaxis": {"type": "log", "tickvals": [5, 10, 20, 50, 100, 200, 500]}, "yaxis": {"rangemode": "nonnegative"}}
    return figure(traces, "Known genes among the top", "top genes, seeds aside", "share in the list", **axes)


def hazard_ratios(result: Result, signature: str = DERIVED, model: str | None = None) -> Drawing:
    """A signature in every validation cohort and pooled, by default in the primary model."""
    model, models, pooled = model or result.settings.model, result.frame("models"), result.frame("pooled")
    for column, wanted in (("signature", signature), ("model", model)):
        if wanted not in set(models[column]):
            raise InputError(f"No {column} '{wanted}' was tested.{did_you_mean(wanted, models[column].unique())}")
        models, pooled = (rows[rows[column] == wanted] for rows in (models, pooled))
    pooled = pooled[(pooled["method"] == "random effects") & (pooled["cohorts"] > 1)]
    labels = [
        _marked(row["cohort"], row["overlap"])
        + ("" if row["status"] == "ok" else f": {row['status'].replace('_', ' ')}")
        for row in models.to_dict("records")
    ]
    labels += [
        f"all {count}, of which {mixed} not independent" if mixed else f"{count} independent cohorts"
        for count, mixed in zip(pooled["cohorts"], pooled["overlapping"], strict=True)
    ]
    rows = pd.concat([models, pooled])
    colours = [*np.where(models["overlap"].isna(), DOWN, GREY), *np.where(pooled["overlapping"] > 0, GREY, UP)]
    title = f"{'The signature' if signature == DERIVED else signature} and survival: {model} model"
    return forest(labels, rows["hazard_ratio"], rows["lower"], rows["upper"], colours, title, "hazard ratio", True)


def cumulative_forest(result: Result, cohort: str | None = None) -> Drawing:
    """The hazard ratio as genes are added in order, over the medians and 95% ranges of both controls."""
    cohort, traces = cohort or _most_telling(result), []
    own = _of_cohort(result, "forest", cohort, control="none")
    # A long signature jumps from its hundredth gene to its last, so the axis counts rows.
    place = pd.Series(np.minimum(own["size"], len(own) + own["size"].min() + 3).to_numpy(), own["size"])
    for control, (name, colour) in _CONTROLS.items():
        if len(band := part_of(result, "controls", cohort=cohort, control=control)):
            traces += [_band(place.to_numpy(), band, colour), line(place.to_numpy(), band["median"], colour, name=name)]
    ratio = own["hazard_ratio"]
    limits = {"array": own["upper"] - ratio, "arrayminus": ratio - own["lower"], "thickness": 0.8, "width": 0}
    hover = {"text": own["size"].astype(str) + ": " + own["gene"], "hovertemplate": "%{text}, %{y:.3g}<extra></extra>"}
    marker = {"color": UP, "size": 6, "symbol": "square"}
    traces.append(points(place.to_numpy(), ratio, name="in order", error_y=limits, marker=marker, **hover))
    ticks = place.iloc[:: -max(1, len(place) // 8)]
    return figure(
        traces,
        f"Adding genes: {_marked(cohort, own['overlap'].iloc[0])}",
        "top genes",
        "hazard ratio",
        xaxis={"tickvals": ticks.to_numpy(), "ticktext": ticks.index.astype(str), "zeroline": False},
        yaxis=RATIO_AXIS,
        shapes=[rule("y", 1, width=1, dash="dot")],
    )


def kaplan_meier(result: Result, cohort: str | None = None) -> Drawing:
    """Survival above and below the median score, with 95% limits. Ticks are censored patients."""
    cohort, traces = cohort or _most_telling(result), []
    curves = _of_cohort(result, "curves", cohort)
    for group, rows in curves.groupby("group"):
        colour, censored = UP if group == "high" else DOWN, rows[rows["censored"] > 0]
        time = np.append(0, rows["time"].repeat(2))
        steps = pd.DataFrame(
            {name: np.append([1, 1], rows[name].fillna(0).repeat(2))[:-1] for name in ("survival", "lower", "upper")}
        )
        ticks = {"symbol": "line-ns-open", "size": 7, "color": colour}
        traces += [
            _band(time, steps, colour),
            line(time, steps["survival"], colour, name=f"{group} score ({rows['at_risk'].iloc[0]})"),
            points(censored["time"], censored["survival"], marker=ticks, showlegend=False),
        ]
    title = f"Survival: {_marked(cohort, curves['overlap'].iloc[0])}"
    x = result.settings.time_column.removeprefix("time_")
    return figure(traces, title, x, "share without an event", yaxis={"range": [0, 1.03]})


def _band(x: np.ndarray, rows: pd.DataFrame, colour: str) -> Trace:
    outline = np.concatenate([x, x[::-1]]), np.concatenate([rows["lower"], rows["upper"][::-1]])
    return line(*outline, width=0, fill="toself", fillcolor=colour, opacity=0.15)


def _marked(cohort: str, overlap: Any) -> str:
    return cohort if pd.isna(overlap) else f"{cohort} ({overlap})"


def _most_telling(result: Result) -> str:
    """Chosen by its events, never by its result."""
    fitted = result.frame("survival").query("status == 'ok'")
    if fitted.empty:
        raise InputError("The signature was tested in no cohort.")
    fitted = fitted.assign(independent=fitted["overlap"].isna())
    return str(fitted.sort_values(["independent", "events"], ascending=False, kind="stable")["cohort"].iloc[0])


def _of_cohort(result: Result, table: str, cohort: str, **key: str) -> pd.DataFrame:
    if (rows := part_of(result, table, cohort=cohort, **key)).empty:
        raise _no_cohort(result, table, cohort)
    return rows


def _no_cohort(result: Result, table: str, cohort: str) -> InputError:
    hint = did_you_mean(cohort, result.frame(table)["cohort"].unique())
    return InputError(f"There is nothing to draw for cohort '{cohort}'.{hint}")
