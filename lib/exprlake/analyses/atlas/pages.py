"""The report's page for ``atlas``."""

import pandas as pd

from exprlake.analyses.atlas import figures
from exprlake.analyses.atlas.stored import by_component, scores_of
from exprlake.analyses.names import of_one_gene, short_names
from exprlake.analyses.pages import Blocks, Chart, GeneBlocks, GeneTable, Grid, Page, enriched_sets, sections_of
from exprlake.analyses.result import Result
from exprlake.errors import counted

NAMED_FEATURES = 8
LISTED_COMPONENTS = 4
MAX_LISTED_SAMPLES = 100_000


def pages(result: Result) -> list[Page]:
    """The analysis's one page. The search finds it by the name of any of its groups."""
    sections = {"Components": _components(result), "Validation": _validation(result)}
    groups = result.frame("groups")["group_name"]
    if len(groups):
        sections |= {"Groups": _groups(result), "Clusters of features": _clusters(result)}
    sections["Samples"] = _samples(result)
    return [Page(result.job.title, sections_of(sections), terms=dict.fromkeys(groups, "condition"))]


def _components(result: Result) -> Blocks:
    components = result.frame("components")
    annotations = result.frame("annotations")
    loadings = by_component(result.frame("loadings"), "loading").set_axis(short_names(result.frame("features")))
    ends = components.assign(
        highest=[", ".join(loadings[number].nlargest(NAMED_FEATURES).index.unique()) for number in loadings],
        lowest=[", ".join(loadings[number].nsmallest(NAMED_FEATURES).index.unique()) for number in loadings],
    )
    hint = "Point at a sample for its name, or find it in the table of samples. The menu colours by any label."
    blocks: Blocks = [Chart(figures.scatter(result), hint, wide=True)]
    if len(components) >= 3:
        blocks.append(Chart(figures.scatter(result, min(3, len(components) - 1)), hint, wide=True))
    total = "the variance that is left after correction" if result.facts["directions"] else "the total variance"
    blocks.append(Chart(figures.scree(result), f"Shares of {total}."))
    if len(annotations):
        caption = "Each label is judged on the samples that have it, and allowing for its number of levels."
        blocks.append(Chart(figures.annotation_shares(result), caption))
    return [
        *blocks,
        Grid(ends, "The components, with the features of the highest and lowest loadings."),
        Grid(annotations, "A label that adds little within studies cannot be told from the studies that carry it."),
    ]


def _validation(result: Result) -> Blocks:
    rows = result.frame("validation")
    if rows.empty:
        return []
    caption = "Tissues that two studies have come first."
    if not rows["replicated"].all():
        caption += " The rest cannot be called rightly once their only study is left out, and should be far."
    return [
        Chart(figures.validation(result), caption, wide=True),
        Grid(rows, "What the command exprlake project would have said of each study, had it been new."),
    ]


def _samples(result: Result) -> Blocks:
    scores = scores_of(result).iloc[:, :LISTED_COMPONENTS].add_prefix("pc").round(2)
    samples = result.frame("samples").join(scores.reset_index(drop=True))
    caption = "Each sample's group and place. Search for a name, or filter the scores to find the points of a region."
    if len(samples) > MAX_LISTED_SAMPLES:
        caption += f" These are the first {MAX_LISTED_SAMPLES:,}; the table atlas_scores has all {len(samples):,}."
    return [Grid(samples[:MAX_LISTED_SAMPLES], caption)]


def _groups(result: Result) -> Blocks:
    groups = result.frame("groups")
    agreement = result.frame("agreement").dropna()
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
    return [*blocks, Grid(groups.drop(columns="node"), "The groups, with the numbers of their samples and studies.")]


def _clusters(result: Result) -> Blocks:
    features = result.frame("clusters")
    enriched = enriched_sets(result.frame("enrichment"), "in the clusters")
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


def gene_blocks(result: Result) -> GeneBlocks:
    """Each gene's mean and variance, the component in which it weighs most, and its cluster."""
    features = result.frame("features")
    loadings_gk = by_component(result.frame("loadings"), "loading").to_numpy()
    strongest_g = abs(loadings_gk).argmax(axis=1)
    features = features.assign(
        variance_rank=features["variance"].rank(ascending=False, method="min").astype(int),
        strongest_component=strongest_g + 1,
        loading=loadings_gk[features.index, strongest_g],
    )
    clusters = result.frame("clusters")[["feature", "cluster", "highest_in"]].astype({"cluster": "Int64"})
    rows = of_one_gene(features.drop(columns="missing").merge(clusters, how="left"))
    caption = "Its level and variance over all samples, the component in which it weighs most, and any cluster."
    return [GeneTable(rows, caption)]


def methods(result: Result) -> str:
    """The paragraph of the Methods page."""
    facts = result.facts
    studies = counted(facts["studies_used"], "study", "studies")
    values = f"Log2 values of {counted(facts['features'], facts['level'])} in {facts['samples_used']:,} samples"
    treatment = "were quantile-normalised" if facts["normalized"] else "were taken without further normalisation"
    sentences = [f"{values} of {studies} {treatment}."]
    if facts["missing"] and facts["imputed"]:
        sentences.append("Missing values were predicted by ridge regression on the studies' mean profiles.")
    elif facts["missing"]:
        sentences.append("Missing values took the feature's mean.")
    if facts["directions"]:
        sentences.append(
            f"Samples of different studies with the same {' and '.join(facts['replicates'])} were treated as "
            f"replicates, and the leading {counted(facts['directions'], 'direction')} in which their means differ "
            "were projected out of every sample."
        )
    components = counted(len(result.frame("components")), "principal component")
    sentences.append(f"Features were centred and not scaled, and block Krylov iteration gave {components}.")
    if "accuracy" in facts:
        sentences.append(
            "Tissues were called by similarity to the studies' weighted mean profiles, and each of "
            f"{counted(facts['validated_studies'], 'study', 'studies')} was called from the others alone."
        )
    return " ".join(sentences + _cluster_methods(result))


def _cluster_methods(result: Result) -> list[str]:
    settings = result.settings
    clusters = result.frame("clusters")
    if clusters.empty:
        return []
    cut = f"at a correlation of {settings.cluster_correlation:g}"
    if settings.clusters:
        cut = f"into {settings.clusters} branches"
    sentences = [
        f"Groups of at least {settings.min_group} samples with the same {' and '.join(result.facts['group_by'])} were "
        "clustered by average linkage on the mean Pearson correlation between their samples.",
        f"The group means of the {len(clusters):,} most variable {result.facts['level']}s were clustered by average "
        f"linkage on their correlation, and the tree was cut {cut}.",
    ]
    if settings.gene_sets:
        sentences.append("Gene sets were tested in each cluster by the hypergeometric test, with Benjamini-Hochberg.")
    return sentences
