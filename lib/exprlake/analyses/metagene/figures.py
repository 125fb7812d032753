"""Figures of ``metagene``. Those of one cohort show by default the one with the largest network or the most events."""

import numpy as np
import pandas as pd

from exprlake.analyses.metagene.tables import DERIVED
from exprlake.analyses.parts import part_of
from exprlake.analyses.result import Result
from exprlake.analyses.signatures.describe import HazardReport, band, ratio_axis
from exprlake.errors import InputError, did_you_mean
from exprlake.figures.heatmap import heatmap
from exprlake.figures.network import Edge, Stroke, network
from exprlake.figures.style import DOWN, PALETTE, UP, Drawing, blank, figure, line, points, rule, shortened

TOP_GENES = 30
NETWORK_GENES = 30
SEEDS_PER_GENE = 3
DRAWN_LISTS = 5
_CONTROLS = {"random": ("random genes", "#7B8794"), "order": ("random order", DOWN)}


def top_genes(result: Result) -> Drawing:
    """How closely the best genes follow the seeds in each of the largest cohorts."""
    top = result.frame("genes")[:TOP_GENES]
    values = result.frame("profiles").pivot(index="gene", columns="cohort", values="value").reindex(top["gene"])
    labels = top["gene"].where(~top["seed"], top["gene"] + " (seed)")
    by_excess = result.facts["ranking"] == "excess"
    unit = "excess correlation" if by_excess else "mean rank"
    return heatmap(values.to_numpy(), labels, values.columns, "The top genes by cohort", unit, diverging=by_excess)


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
    cohort = cohort or str(result.frame("cohorts").set_index("cohort")["connected"].idxmax())
    seeds = result.facts["seeds"]
    genes = _of_cohort(result, "connectivity", cohort)
    best = genes[~genes["gene"].isin(seeds) & (genes["connectivity"] > 0)].nlargest(NETWORK_GENES, "connectivity")
    members = part_of(result, "members", cohort=cohort)
    members = members[members["gene"].isin([*seeds, *best["gene"]])]
    members = members.assign(size=members["correlation"].abs()).sort_values("size", ascending=False, kind="stable")
    if members.empty:
        return blank(f"No gene has a significant link to a seed in {cohort}")
    links = members.drop_duplicates(["seed", "gene"]).groupby("gene").head(SEEDS_PER_GENE)
    kinds = np.where(links["correlation"] > 0, "rises with the seed", "falls")
    edges = list(map(Edge, links["seed"].tolist(), links["gene"].tolist(), kinds, 1.3 - links["size"]))
    strokes = {"falls": Stroke(DOWN, "dot")}
    return network(edges, f"The seed network in {cohort}", strokes, dict.fromkeys(seeds, UP))


def literature_share(result: Result, cohort: str = DERIVED) -> Drawing:
    """The most enriched lists' shares of the top genes, with a standard error either side. Dotted lines are chance."""
    shares = part_of(result, "literature", cohort=cohort)
    traces = []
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


def hazard_ratios(result: Result, signature: str = DERIVED) -> Drawing:
    """A signature in every validation cohort and pooled, alone and adjusted."""
    return HazardReport.of(result).forest(signature)


def kaplan_meier(result: Result, cohort: str | None = None, signature: str = DERIVED) -> Drawing:
    """Survival above and below the median score: in one cohort, or in the tumour type with the most events."""
    return HazardReport.of(result).kaplan_meier(signature, cohort)


def cumulative_forest(result: Result, cohort: str | None = None) -> Drawing:
    """The hazard ratio as genes are added in order, over the medians and 95% ranges of both controls."""
    if cohort is None:
        fitted = result.frame("survival").dropna(subset="best_size")
        if fitted.empty:
            raise InputError("The signature was tested in no cohort.")
        cohort = str(fitted.set_index("cohort")["events"].idxmax())
    own = _of_cohort(result, "forest", cohort, control="none")
    # A long signature jumps from its hundredth gene to its last, so the axis counts rows.
    place = pd.Series(np.minimum(own["size"], len(own) + own["size"].min() + 3).to_numpy(), own["size"])
    x = place.to_numpy()
    traces = []
    for control, (name, colour) in _CONTROLS.items():
        rows = part_of(result, "controls", cohort=cohort, control=control)
        if len(rows):
            traces += [band(x, rows["lower"], rows["upper"], colour), line(x, rows["median"], colour, name=name)]
    ratio = own["hazard_ratio"]
    limits = {"array": own["upper"] - ratio, "arrayminus": ratio - own["lower"], "thickness": 0.8, "width": 0}
    hover = {"text": own["size"].astype(str) + ": " + own["gene"], "hovertemplate": "%{text}, %{y:.3g}<extra></extra>"}
    marker = {"color": UP, "size": 6, "symbol": "square"}
    traces.append(points(x, ratio, name="in order", error_y=limits, marker=marker, **hover))
    extent = np.log10(own[["lower", "upper"]].stack().dropna().clip(1e-3, 1e3))
    ticks = place.iloc[:: -max(1, len(place) // 8)]
    return figure(
        traces,
        f"Adding genes in {cohort}",
        "top genes",
        "hazard ratio",
        xaxis={"tickvals": ticks.to_numpy(), "ticktext": ticks.index.astype(str), "zeroline": False},
        yaxis=ratio_axis(min(extent.min(), -0.1) - 0.1, max(extent.max(), 0.1) + 0.1),
        shapes=[rule("y", 1, width=1, dash="dot")],
    )


def _of_cohort(result: Result, table: str, cohort: str, **key: str) -> pd.DataFrame:
    rows = part_of(result, table, cohort=cohort, **key)
    if rows.empty:
        raise _no_cohort(result, table, cohort)
    return rows


def _no_cohort(result: Result, table: str, cohort: str) -> InputError:
    hint = did_you_mean(cohort, result.frame(table)["cohort"].unique())
    return InputError(f"There is nothing to draw for cohort '{cohort}'.{hint}")
