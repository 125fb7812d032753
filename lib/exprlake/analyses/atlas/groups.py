"""Biological groups: which samples make them, their trees, and the clusters of features that tell them apart."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import leaves_list

from exprlake.analyses.atlas import tables
from exprlake.analyses.atlas.settings import AtlasSettings
from exprlake.analyses.context import Context
from exprlake.analyses.names import of_one_gene
from exprlake.analyses.shared_columns import LINKAGE
from exprlake.compendium.selection import KEY, require_columns, select_samples
from exprlake.errors import InputError, counted
from exprlake.lake.schema import Table
from exprlake.stats.enrichment import GeneSets, enrich
from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.similarity import GroupSums, Views
from exprlake.stats.trees import average_tree, cut_tree, profile_tree, tree_agreement

MAX_GROUPS = 1000
MIN_FEATURES = 3
"""A correlation needs so many."""


@dataclass(frozen=True)
class Scope:
    """Samples whose groups are compared: all of them, or the subset."""

    name: str
    member_s: np.ndarray
    group_s: np.ndarray
    """Each sample's place in ``groups``; -1 outside the scope or in too small a group."""
    groups: np.ndarray

    @property
    def samples_k(self) -> np.ndarray:
        return np.bincount(self.group_s + 1)[1:]


def joined_labels(samples: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Each sample's labels as one name, such as ``lung; normal``. It is null if the sample has none of them."""
    number_s = samples.groupby(columns, dropna=False, observed=True).ngroup().to_numpy()
    labels = samples[columns].iloc[np.unique(number_s, return_index=True)[1]].astype(object)
    names = pd.Series(["; ".join(map(str, row)) for row in labels.fillna("unknown").to_numpy()], dtype=object)
    return names.where(labels.notna().any(axis=1).to_numpy()).take(number_s).set_axis(samples.index)


def group_names(context: Context[AtlasSettings], samples: pd.DataFrame) -> tuple[pd.Series, list[str]]:
    """Each sample's group, and the label columns that make it: ``group_by``, or else the default ones it has."""
    columns = context.settings.group_by
    require_columns(samples, *columns)
    if not columns:
        given = [name for name in ("tissue", "diagnosis", "disease") if name in samples and samples[name].notna().any()]
        if "diagnosis" in given and "disease" in given:
            given.remove("disease")
            samples = samples.assign(diagnosis=samples["diagnosis"].fillna(samples["disease"]))
        if not given:
            context.notes.append("No sample has a tissue, diagnosis or disease, so each study is a group.")
        columns = given or ["study"]
    return joined_labels(samples, columns), columns


def among(samples: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Which of the samples are rows of ``others`` too."""
    return pd.MultiIndex.from_frame(samples[KEY]).isin(pd.MultiIndex.from_frame(others[KEY]))


def scopes_of(context: Context[AtlasSettings], samples: pd.DataFrame, names: pd.Series) -> list[Scope]:
    """The scopes that have two groups to compare, the widest first."""
    settings = context.settings
    members = {"all": np.ones(len(samples), bool)}
    if settings.subset:
        subset = select_samples(context.snapshot, settings.subset, settings.matrix, settings.discovered)
        members["subset"] = among(samples, subset)
    scopes = []
    for name, member_s in members.items():
        sizes = names[member_s].value_counts().sort_index()
        sizes = sizes[sizes >= settings.min_group]
        described = f"{counted(len(sizes), 'group')} of at least {counted(settings.min_group, 'sample')}"
        if len(sizes) > MAX_GROUPS:
            context.notes.append(f"Of {described}, the {MAX_GROUPS:,} largest were clustered.")
        groups = sizes.nlargest(MAX_GROUPS).index.sort_values()
        if len(groups) >= 2:
            group_s = np.where(member_s, groups.get_indexer(pd.Index(names)), -1)
            scopes.append(Scope(name, member_s, group_s, groups.to_numpy(object)))
        elif name == "subset":
            raise InputError(f"The subset ({settings.subset}) has {described}, and a tree needs two.")
        else:
            context.notes.append(f"Groups were not clustered: the selection has {described}. Try a lower --min-group.")
    return scopes


def views_of(means_g: np.ndarray, squares_g: np.ndarray, settings: AtlasSettings) -> Views:
    """All features that were ever measured, and each smaller number of those with the largest ``squares_g``."""
    measured = np.flatnonzero(~np.isnan(means_g))
    order = measured[np.argsort(-squares_g[measured], kind="stable")]
    sizes_v = np.unique(np.minimum([len(order), *settings.variable_features], len(order)))[::-1].copy()
    return Views(means_g, order, sizes_v, min(settings.cluster_features, len(order)))


def tree_tables(scope: Scope, views: Views, sums: GroupSums, study_s: pd.Series) -> dict[Table, pd.DataFrame]:
    """One scope's groups, their similarities and trees in each view, and how well those trees agree."""
    names = scope.groups
    groups = study_s.groupby(scope.group_s).agg(samples="size", studies="nunique").drop(index=-1, errors="ignore")
    first, second = np.triu_indices(len(names))
    pairs = pd.DataFrame({"group_a": names[first], "group_b": names[second]})

    trees = []
    similarities = []
    merges = []
    for size, similarity_kk in zip(views.sizes_v, views.similarities(sums, scope.samples_k), strict=True):
        tree = average_tree(similarity_kk)
        trees.append(tree)
        similarities.append(pairs.assign(features=size, similarity=similarity_kk[first, second]))
        merges.append(pd.DataFrame(tree, columns=LINKAGE).assign(features=size, node=len(names) + np.arange(len(tree))))

    more, fewer = np.triu_indices(len(trees), 1)
    agreement = {
        "features_a": views.sizes_v[more],
        "features_b": views.sizes_v[fewer],
        "correlation": tree_agreement(trees)[more, fewer],
    }
    frames = {
        tables.GROUPS: groups.assign(node=groups.index, group_name=names),
        tables.SIMILARITY: pd.concat(similarities),
        tables.TREES: pd.concat(merges),
        tables.AGREEMENT: pd.DataFrame(agreement),
    }
    return {table: frame.assign(scope=scope.name) for table, frame in frames.items()}


def cluster_tables(
    scope: Scope, views: Views, sums: GroupSums, features: pd.DataFrame, gene_sets: GeneSets, settings: AtlasSettings
) -> dict[Table, pd.DataFrame]:
    """Clusters of the most variable features, by their means in the scope's groups, and the gene sets of each."""
    chosen = views.order[: views.averaged]
    means = pd.DataFrame(views.group_means(sums, scope.samples_k).T, chosen, scope.groups).sort_index()
    rows = features.loc[means.index, ["feature", "gene"]]
    tree = profile_tree(means.to_numpy())
    cluster_g = cut_tree(tree, settings.cluster_correlation, settings.min_cluster, settings.clusters)
    cluster = pd.Series(cluster_g, rows.index, "Int64").mask(cluster_g == 0)
    cluster_means = means.groupby(cluster).mean()
    rows = rows.assign(
        cluster=cluster,
        highest_in=cluster.map(cluster_means.idxmax(axis=1)),
        lowest_in=cluster.map(cluster_means.idxmin(axis=1)),
    )
    long_means = means.set_axis(rows["feature"]).rename_axis(columns="group_name").stack().reset_index(name="mean")
    return {
        tables.CLUSTERS: rows.iloc[leaves_list(tree)],
        tables.GROUP_MEANS: long_means,
        tables.ENRICHMENT: _enrichment(of_one_gene(rows), gene_sets),
    }


def _enrichment(features: pd.DataFrame, gene_sets: GeneSets) -> pd.DataFrame:
    """Corrected over all clusters at once, or among dozens of them some would be enriched by chance."""
    lists = {str(number): genes for number, genes in features.groupby("cluster")["gene"]}
    gene_sets = gene_sets.within(features["gene"])
    rows = enrich(lists, gene_sets, max_p=0.05)
    # The tests that were not returned count as p = 1, which changes no q-value of 0.05 or less.
    q_values = benjamini_hochberg(rows["p_value"], len(lists) * int(np.count_nonzero(gene_sets.sizes)))
    return rows.assign(cluster=rows["gene_list"].astype(int), q_value=q_values)
