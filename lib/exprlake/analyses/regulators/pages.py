"""The report's pages for ``regulators``: one for the analysis, and one for each cluster."""

from typing import Any

import pandas as pd

from exprlake.analyses.pages import Blocks, Chart, GeneBlocks, GeneTable, Grid, Page, sections_of
from exprlake.analyses.parts import part_of
from exprlake.analyses.regulators import figures
from exprlake.analyses.result import Result
from exprlake.errors import counted


def pages(result: Result) -> list[Page]:
    """The analysis's own page, followed by one for each cluster."""
    clusters = _clusters(result)
    sections: dict[str, Blocks] = {
        "Gene sets": _gene_sets(result),
        "Rules": _rules(result),
        "Factors and paths": _known_network(result),
        "Gene clusters": _shaving(result, clusters),
        "Bayesian network": _bayes(result),
    }
    overview = Page(result.job.title, sections_of(sections))
    return [overview, *(_cluster_page(result, row) for row in clusters.itertuples())]


def _gene_sets(result: Result) -> Blocks:
    sets = result.frame("lefe")
    if sets.empty:
        return []
    return [
        Chart(figures.gene_sets(result), "Coloured sets pass the false discovery rate."),
        Chart(figures.importances(result), "The best set."),
        Grid(sets, "A median p is a score; the q-value comes from shuffles of the status."),
    ]


def _rules(result: Result) -> Blocks:
    rules = result.frame("rules")
    if rules.empty:
        return []
    caption = (
        "An arrow runs from a gene to what it predicts, which it need not cause. Like genes stand in for each other."
    )
    return [
        Chart(figures.rule_network(result), caption, wide=True),
        Grid(rules, "Thresholds are log2 values."),
        Grid(result.frame("rule_edges"), "Every link from a gene to the goal that it predicts."),
    ]


def _known_network(result: Result) -> Blocks:
    factors = result.frame("factors").drop(columns="list_size")
    blocks: Blocks = [Grid(factors, "Transcription factors, by their targets among the rules' genes.")]
    paths = result.frame("paths")
    if len(paths):
        caption = "Orange genes are those asked about, and grey ones lie between. The table has every path."
        blocks.append(Chart(figures.path_network(result), caption, wide=True))
        blocks.append(Grid(paths.assign(path=paths["path"].map(" → ".join)), "Shortest paths."))
    return blocks


def _shaving(result: Result, clusters: pd.DataFrame) -> Blocks:
    if clusters.empty:
        return []
    return [
        Chart(figures.cluster_scores(result), "Each cluster's signed mean gene.", wide=True),
        Grid(clusters, "Each cluster has its own page.", "cluster"),
    ]


def _bayes(result: Result) -> Blocks:
    blocks: Blocks = []
    if len(result.frame("selection")):
        blocks.append(
            Chart(figures.selection(result), "Selected clusters are coloured: orange if high in the subtype.")
        )
    edges = result.frame("edges")
    if edges["shown"].any():
        caption = "Edges by their share of replicates. Those to the status are circular: nodes were chosen for it."
        blocks.append(Chart(figures.bayesian_network(result), caption))
    return [*blocks, Grid(edges, "Cluster 0 is the status. A frequency is not the chance that an edge is real.")]


def _clusters(result: Result) -> pd.DataFrame:
    """Each cluster with its closeness to the subtype, and its best gene set and factor."""
    clusters = result.frame("clusters")
    annotations = result.frame("annotations")
    for source in ("gene set", "factor"):
        best = annotations[annotations["source"] == source].groupby("cluster")["gene_set"].first()
        clusters[source.replace(" ", "_")] = clusters["cluster"].map(best)
    return clusters.merge(result.frame("selection"), on="cluster", how="left")


def _cluster_page(result: Result, row: Any) -> Page:
    text = f"The signed mean of its {row.size} genes holds {row.r2:.0f}% of their variance."
    if pd.notna(row.tau):
        text += f" Against {result.settings.subtype} status, its tau is {row.tau:+.2f} and its AUC {row.auc:.2f}."
    drawn = [Chart(figures.cluster_genes(result, row.cluster), wide=True)] if row.selected is True else []
    genes = part_of(result, "cluster_genes", cluster=row.cluster)
    annotations = part_of(result, "annotations", cluster=row.cluster)
    sections: dict[str, Blocks] = {
        "Genes": [text, *drawn, Grid(genes)],
        "Gene sets and factors": [Grid(annotations.drop(columns="list_size"))],
    }
    return Page(f"Cluster {row.cluster}: {row.top_genes}", sections_of(sections), str(row.cluster), "cluster")


def gene_blocks(result: Result) -> GeneBlocks:
    """For each gene's page: the clusters that hold it, and the rules that use it."""
    subtype = result.settings.subtype
    clusters = result.frame("cluster_genes").merge(result.frame("selection"), on="cluster", how="left")
    rules = result.frame("rule_edges").rename(columns={"gene_a": "gene", "goal": "predicts"})
    caption = f"Its gene clusters, and how well each tells {subtype} from the rest; an AUC of 0.5 is chance."
    return [
        GeneTable(clusters[["gene", "cluster", "correlation", "auc"]], caption, "cluster"),
        GeneTable(rules[["gene", "predicts", "frequency"]], f"What it predicts in the rules that lead to {subtype}."),
    ]


def methods(result: Result) -> str:
    """A sentence for each step that ran."""
    settings = result.settings
    facts = result.facts
    lefe = (
        f"Gene sets were ranked by LeFE (Eichler et al. 2007), with up to {settings.repeats} forests of "
        f"{settings.trees} trees against six random control genes per member; false discovery rates came from "
        f"{settings.lefe_permutations} shuffles of the status within studies."
    )
    if facts["samples_used"] > settings.forest_samples:
        lefe += f" Each forest took {settings.forest_samples:,} samples at random."
    shaved = min(settings.max_genes, facts["genes"])
    by_step = {
        "lefe": lefe,
        "rules": "Rules were induced by backward chaining with pruned trees of depth three, for up to "
        f"{counted(settings.rounds, 'round')}.",
        "factors": "Factors were tested by the hypergeometric tail of their targets, and against degree-matched lists.",
        "paths": f"All shortest directed paths of up to {counted(settings.max_edges, 'edge')} were listed.",
        "shaving": f"Up to {settings.clusters} clusters were found among the {shaved:,} most variable genes "
        f"by {settings.shaving} gene shaving (Hastie et al. 2000), sized by the gap statistic.",
        "selection": "Clusters were compared with the status by Kendall's tau-b and the area under the ROC curve.",
        "bayes": "A K2-scored Bayesian network was sought on the selected clusters, in three levels, by "
        f"sparse-candidate hill climbing in each of {settings.bayes_bootstraps:,} Bayesian-bootstrap replicates.",
    }
    opening = (
        f"{facts['samples_used']:,} samples of {counted(facts['studies_used'], 'study', 'studies')} were compared by "
        f"{settings.subtype} status on {facts['genes']:,} genes."
    )
    if predicted := facts.get("called_samples"):
        opening += f" The status of {counted(predicted, 'sample')} was called from expression."
    if unusable := facts.get("unusable_genes"):
        opening += f" Left out as constant or too often missing: {counted(unusable, 'gene')}."
    return " ".join([opening, *(by_step[step] for step in facts["steps"])])
