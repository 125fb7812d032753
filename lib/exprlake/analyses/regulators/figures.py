"""Figures of ``regulators``. That of a step which found nothing, or was not run, is empty."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import linkage

from exprlake.analyses.names import sample_names
from exprlake.analyses.regulators.tables import STATUS_NODE, TIERS
from exprlake.analyses.result import Result
from exprlake.compendium.align import align
from exprlake.errors import InputError
from exprlake.figures.charts import evenly, ranking
from exprlake.figures.heatmap import heatmap
from exprlake.figures.network import Edge, Stroke, network
from exprlake.figures.style import DOWN, GREY, INK, UP, Drawing, rule, shortened
from exprlake.stats.ranks import unit_length

BARS = 20
HEATMAP_ROWS = 60
HEATMAP_SAMPLES = 400
DRAWN_EDGES = 120
STABLE = 0.5


def gene_sets(result: Result) -> Drawing:
    """The best gene sets by LeFE."""
    best = result.frame("lefe")[:BARS]
    colours = np.where(best["significant"], UP, GREY)
    return ranking(best["gene_set"], best["median_t"], colours, "Gene sets by LeFE", "median t against control genes")


def importances(result: Result, gene_set: str | None = None) -> Drawing:
    """The most important genes of one set, by default the best."""
    gene_set = gene_set or next(iter(result.frame("lefe")["gene_set"]), "")
    genes = result.frame("lefe_genes")
    best = genes[genes["gene_set"] == gene_set][:BARS]
    if gene_set and best.empty:
        raise InputError(f"LeFE tested no set '{gene_set}'.")
    return ranking(best["gene"], best["importance"], DOWN, f"Genes of {shortened(gene_set)}", "median importance")


def rule_network(result: Result) -> Drawing:
    """From each gene of a rule to the goal that it predicts."""
    subtype = _subtype(result)
    rows = result.frame("rule_edges")
    rows = rows.fillna({"gene_b": subtype})
    rows = rows.groupby(["gene_a", "gene_b"], sort=False, as_index=False)["frequency"].max()
    stable = "in half the bootstraps or more"
    unstable = "in under half the bootstraps"
    edges = [Edge(a, b, stable if share >= STABLE else unstable) for a, b, share in rows[:DRAWN_EDGES].to_numpy()]
    strokes = {stable: Stroke(INK, width=1.6), unstable: Stroke(GREY)}
    return network(edges, "Rules, chained back from the subtype", strokes, {subtype: UP}, directed=True)


def path_network(result: Result) -> Drawing:
    """The shortest paths between the rules' genes, through the busiest go-betweens if there are too many."""
    paths = result.frame("paths")
    ends = {*paths["gene_a"], *paths["gene_b"]}
    traffic = paths["path"].explode().value_counts()
    pairs: dict[tuple[str, str], None] = {}
    for path in sorted(paths["path"], key=lambda path: (len(path), -traffic[path[1]])):
        if len(pairs) >= DRAWN_EDGES:
            break
        pairs |= dict.fromkeys(pairwise(path))
    colours = {node: UP if node in ends else GREY for pair in pairs for node in pair}
    return network([Edge(*pair) for pair in pairs], "Shortest paths in the known network", {}, colours, directed=True)


def selection(result: Result) -> Drawing:
    """The clusters that track the subtype most closely."""
    best = result.frame("selection")[:BARS]
    colours = np.where(best["selected"], np.where(best["tau"] > 0, UP, DOWN), GREY)
    return ranking(
        best["cluster"].map(_labels(result)), best["tau"], colours, "Clusters and the subtype", "Kendall's tau"
    )


def cluster_scores(result: Result) -> Drawing:
    """The first clusters' scores in every sample."""
    scores = result.frame("scores")
    labels = _labels(result)
    clusters = list(labels)[:HEATMAP_ROWS]
    values_ks = scores["score"].to_numpy().reshape(-1, len(result.frame("samples")))[: len(clusters)]
    return _heatmap(result, values_ks, [labels[cluster] for cluster in clusters], "Cluster scores")


def cluster_genes(result: Result, cluster: int = 1) -> Drawing:
    """One cluster's leading genes in every sample, centred within studies."""
    members = result.frame("cluster_genes")
    samples = result.frame("samples")
    genes = members.loc[members["cluster"] == cluster, "gene"][:HEATMAP_ROWS].tolist()
    if not genes and len(members):
        raise InputError(f"There is no cluster {cluster}; they run from 1 to {members['cluster'].max()}.")
    aligned = align(result.source, samples, result.settings.matrix, "gene")
    values = pd.DataFrame(aligned.reader.read(pd.Index(aligned.features).get_indexer(genes)))
    values -= values.groupby(samples["study"]).transform("mean")
    return _heatmap(result, values.to_numpy().T, genes, f"Genes of cluster {cluster}")


def bayesian_network(result: Result) -> Drawing:
    """Edges that most replicates agree on, among the clusters that they link to the subtype."""
    labels = _labels(result) | {STATUS_NODE: _subtype(result)}
    rows = result.frame("edges")
    kinds = {tier: f"{min_frequency:.1%} or more" for tier, min_frequency in TIERS.items()}
    strokes = {
        kinds["triple"]: Stroke(width=6),
        kinds["solid"]: Stroke(width=2),
        kinds["dashed"]: Stroke(GREY, "dash", 2),
    }
    edges = [
        Edge(labels[row.cluster_a], labels[row.cluster_b], kinds[row.tier]) for row in rows.itertuples() if row.shown
    ]
    colours = {labels[row.cluster]: UP if row.tau > 0 else DOWN for row in result.frame("selection").itertuples()}
    return network(edges, "Robust Bayesian network", strokes, colours | {labels[STATUS_NODE]: INK})


def _subtype(result: Result) -> str:
    return f"{result.settings.subtype} status"


def _labels(result: Result) -> dict[int, str]:
    """Each cluster's number with its two leading genes."""
    clusters = result.frame("clusters").itertuples()
    return {row.cluster: f"{row.cluster}: {', '.join(row.top_genes.split(', ')[:2])}" for row in clusters}


def _heatmap(result: Result, values_rs: np.ndarray, rows: list[str], title: str) -> Drawing:
    """The subtype's samples, then the rest, each by study. Of many, an even sample."""
    samples = result.frame("samples")
    scaled = unit_length(values_rs) * np.sqrt(len(samples) - 1)
    tree = linkage(scaled, "average") if len(rows) > 1 else None
    sides = {result.settings.subtype: samples[samples["in_subtype"]], "others": samples[~samples["in_subtype"]]}
    shown = [side.iloc[evenly(len(side), HEATMAP_SAMPLES)] for side in sides.values()]
    edge = len(shown[0]) - 0.5
    middles = (edge / 2, edge + len(shown[1]) / 2)
    above = {"y": 1, "yref": "paper", "yanchor": "bottom", "showarrow": False}
    names = []
    for (name, side), drawn, middle in zip(sides.items(), shown, middles, strict=True):
        text = name if len(drawn) == len(side) else f"{name} ({len(drawn)} of {len(side):,})"
        names.append(above | {"x": middle, "text": text})
    columns = pd.concat(shown)
    layout: dict[str, Any] = {"shapes": [rule("x", edge)], "annotations": names, "margin": {"t": 64}}
    return heatmap(
        scaled[:, columns.index], rows, sample_names(columns), title, "SD", limit=2.5, row_tree=tree, **layout
    )
