"""The report's page for ``atlas``."""

import pandas as pd

from exprlake.analyses.atlas import figures
from exprlake.analyses.atlas.stored import by_component
from exprlake.analyses.names import of_one_gene, short_names
from exprlake.analyses.pages import Blocks, Chart, Grid, Page, enriched_sets, sections_of
from exprlake.analyses.result import Result

NAMED = 8


def pages(result: Result) -> list[Page]:
    sections, groups = {"Components": _components(result)}, result.frame("groups")["group_name"]
    if len(groups):
        sections |= {"Groups": _groups(result), "Clusters of features": _clusters(result)}
    return [Page(result.job.title, sections_of(sections), terms=dict.fromkeys(groups, "condition"))]


def _components(result: Result) -> Blocks:
    components, annotations = result.frame("components"), result.frame("annotations")
    features = result.frame("features")
    names = short_names(features)
    loadings = by_component(result.frame("loadings"), "loading").set_axis(names)
    ends = components.assign(
        highest=[", ".join(loadings[number].nlargest(NAMED).index.unique()) for number in loadings],
        lowest=[", ".join(loadings[number].nsmallest(NAMED).index.unique()) for number in loadings],
    )
    hint = "Point at a sample for its name. The menu colours by any label."
    planes = [x for x in (1, 3) if x <= len(components)]
    blocks: Blocks = [
        Chart(figures.scatter(result, max(1, min(x, len(components) - 1))), hint, wide=True) for x in planes
    ]
    blocks.append(Chart(figures.scree(result), "Shares of the exact total variance."))
    if len(annotations):
        caption = "Each label is judged on the samples that have it, and allowing for its number of levels."
        blocks.append(Chart(figures.annotation_shares(result), caption))
    return [
        *blocks,
        Grid(ends, "The components, with the features of the highest and lowest loadings."),
        Grid(annotations, "A label that adds little within studies cannot be told from the studies that carry it."),
    ]


def _groups(result: Result) -> Blocks:
    groups, agreement = result.frame("groups"), result.frame("agreement").dropna()
    caption = "The mean correlation over all pairs of samples, with the tree of average linkage."
    blocks: Blocks = [
        Chart(figures.similarity(result, scope=scope), caption, wide=True) for scope in groups["scope"].unique()
    ]
    if len(agreement):
        fewest = int(agreement["features_b"].min())
        blocks += [
            Chart(figures.similarity(result, fewest), "The same on the fewest features.", wide=True),
            Chart(figures.tree_agreement(result), "At 1, two trees place all groups alike."),
        ]
    return [*blocks, Grid(groups.drop(columns="node"), "A group from one study carries that study's effects.")]


def _clusters(result: Result) -> Blocks:
    features, enriched = result.frame("clusters"), enriched_sets(result.frame("enrichment"), "in the clusters")
    features = features.assign(name=short_names(features), cluster=features["cluster"].astype("Int64"))
    clusters = features.groupby("cluster").agg(
        features=("feature", "size"),
        highest_in=("highest_in", "first"),
        lowest_in=("lowest_in", "first"),
        genes=("name", lambda names: ", ".join(sorted(set(names)))),
    )
    clusters.insert(3, "best_gene_set", pd.DataFrame(enriched.rows).groupby("cluster")["gene_set"].first())
    return [
        Chart(figures.biclusters(result), "Point at a row for its feature and cluster.", wide=True),
        Grid(clusters.reset_index(), "Clusters, from the top of the heat map down."),
        enriched,
    ]


def gene_facts(result: Result) -> pd.DataFrame:
    """Its level and variance over all samples, the component in which it weighs most, and any cluster that it is in."""
    features, loadings = result.frame("features"), by_component(result.frame("loadings"), "loading").to_numpy()
    strongest = abs(loadings).argmax(axis=1)
    features = features.assign(
        variance_rank=features["variance"].rank(ascending=False, method="min").astype(int),
        strongest_component=strongest + 1,
        loading=loadings[features.index, strongest],
    )
    clusters = result.frame("clusters")[["feature", "cluster", "highest_in"]].astype({"cluster": "Int64"})
    return of_one_gene(features.drop(columns="missing").merge(clusters, how="left"))


def methods(result: Result) -> str:
    settings, facts = result.settings, result.facts
    text = (
        f"Log2 values of {len(result.frame('features')):,} {facts['level']}s were "
        f"{'quantile-normalised, ' * facts['normalized']}centred and not scaled, with missing values at the mean. "
        "Principal components of the samples were found by block Krylov iteration."
    )
    if not len(clusters := result.frame("clusters")):
        return text
    cut = (
        f"into {settings.clusters} branches"
        if settings.clusters
        else f"at a correlation of {settings.cluster_correlation:g}"
    )
    tested = " Gene sets were tested in each cluster by the hypergeometric test, with Benjamini-Hochberg correction."
    return (
        f"{text} Groups of at least {settings.min_group} samples with the same {' and '.join(facts['group_by'])} were "
        "clustered by average linkage on the mean Pearson correlation between their samples. The group means of the "
        f"{len(clusters):,} most variable {facts['level']}s were clustered by average linkage on their correlation, "
        f"and the tree was cut {cut}.{tested * bool(settings.gene_sets)}"
    )
