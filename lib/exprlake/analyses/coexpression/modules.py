"""From pairs to modules by either method, and their stability, order, members and names.

Axes: ``e`` gene pair, ``m`` module, ``d`` dataset, ``f`` fold of studies. A digit is an axis of that length.
"""

import itertools
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage

from exprlake.analyses.coexpression.scanning import RankedPairs, TestedPairs
from exprlake.analyses.coexpression.settings import CoexpressionSettings
from exprlake.analyses.context import Context
from exprlake.analyses.shared_columns import ENRICHED_FDR
from exprlake.errors import counted
from exprlake.stats.coexpression import DatasetDesign, build_hierarchy, compare_sides, select_modules, significance
from exprlake.stats.coexpression.activity import unbiased
from exprlake.stats.coexpression.communities import best_overlaps, find_communities
from exprlake.stats.coexpression.modules import Hierarchy, Modules, split
from exprlake.stats.coexpression.moments import fisher
from exprlake.stats.ranks import unit_length
from exprlake.stats.streams import stream

RESAMPLES = 20
SAME_MODULE = 0.5
"""A module returns if this share of the genes in it or its match are in both."""
MAX_LEADING = 10
MIN_COACTIVITY = 0.7
"""The activities of a cluster's modules correlate this well over the case datasets."""
LINKED_MODULES = 60
LINKED_IN_CLUSTER = 20
COMMUNITY_COST = 50
"""The time that each pair adds to finding communities, in values of a stage's size."""


@dataclass(frozen=True)
class CommunityFinder:
    """Finds communities among the tested pairs, from all studies or without some folds of them."""

    a_e: np.ndarray
    b_e: np.ndarray
    moments_e3f: np.ndarray
    genes: int
    settings: CoexpressionSettings

    def __call__(self, left_out: tuple[int, ...] = ()) -> np.ndarray:
        """Each gene's community, or -1."""
        settings = self.settings
        is_kept_f = ~np.isin(np.arange(self.moments_e3f.shape[2]), left_out)
        counts_e, sums_e, squares_e = np.einsum("emf,f->me", self.moments_e3f, is_kept_f.astype(np.float32))
        # Without some studies, a pair may no longer be strong enough to be tested.
        is_strong_e = squares_e >= settings.min_rms**2 * counts_e
        weight_e = is_strong_e * sums_e / np.maximum(counts_e, 1)
        return find_communities(self.a_e, self.b_e, weight_e, self.genes, settings.resolution, settings.min_genes)


def community_finder(tested: TestedPairs, genes: int, settings: CoexpressionSettings) -> CommunityFinder:
    """A finder over those of the tested pairs whose correlation is positive."""
    positive = (tested.pairs["correlation"] > 0).to_numpy()
    a_e, b_e = tested.pairs[["a", "b"]].to_numpy()[positive].T
    return CommunityFinder(a_e, b_e, tested.moments_e3f[positive], genes, settings)


def differential_communities(
    context: Context[CoexpressionSettings],
    finder: CommunityFinder,
    community_g: np.ndarray,
    activity_md: np.ndarray,
    design: DatasetDesign,
    fold_d: np.ndarray,
) -> pd.DataFrame:
    """The communities whose mean correlation differs between the sides, indexed by their number.

    Columns are ``difference``, ``p_value``, ``q_value``, ``direction``, ``stability`` and an unnumbered ``cluster``.
    """
    settings = context.settings
    activity_md = unbiased(activity_md, design.samples_d)
    differences = compare_sides(activity_md, design)
    p_m, q_m = significance(differences, settings.min_difference)
    modules = pd.DataFrame({"difference": differences.adjusted, "p_value": p_m, "q_value": q_m})
    modules["direction"] = np.where(differences.adjusted > 0, "gained", "lost")
    modules = modules[q_m <= settings.fdr]
    if modules.empty:
        return modules.assign(stability=np.nan, cluster=0)

    folds = int(fold_d.max()) + 1
    choices = list(itertools.combinations(range(folds), max(1, round(folds / 5))))
    resamples = [choices[k] for k in stream(settings.seed, "resamples").permutation(len(choices))[:RESAMPLES]]
    returns = partial(_returns, finder, community_g, activity_md, design, fold_d)
    size = len(resamples) * (COMMUNITY_COST * len(finder.a_e) + len(fold_d) * (5000 + 10 * len(activity_md)))
    stability_m = np.mean(context.map(returns, resamples, "Leaving studies out", size), axis=0)
    return modules.assign(stability=stability_m[modules.index], cluster=_coactive(activity_md[modules.index], design))


def _returns(
    finder: CommunityFinder,
    community_g: np.ndarray,
    activity_md: np.ndarray,
    design: DatasetDesign,
    fold_d: np.ndarray,
    left_out: tuple[int, ...],
) -> np.ndarray:
    """Whether each community forms again without these folds, and still differs between the sides."""
    forms_m = best_overlaps(community_g, finder(left_out)) >= SAME_MODULE
    differences = compare_sides(np.where(np.isin(fold_d, left_out), np.nan, activity_md), design)
    _, q_m = significance(differences, finder.settings.min_difference)
    return forms_m & (q_m <= finder.settings.fdr)


def _coactive(activity_md: np.ndarray, design: DatasetDesign) -> np.ndarray:
    """A label for each module, shared by those whose activities rise and fall together over the case datasets."""
    if len(activity_md) < 2:
        return np.zeros(len(activity_md), int)
    unit_md = unit_length(((fisher(activity_md) - design.centre_d) * design.stretch_d)[:, design.case_d])
    distances = 1 - (unit_md @ unit_md.T)[np.triu_indices(len(unit_md), 1)]
    return fcluster(linkage(np.maximum(distances, 0), "complete"), 1 - MIN_COACTIVITY, "distance")


def second_order_modules(context: Context[CoexpressionSettings], ranked: RankedPairs) -> Modules:
    """The paper's modules: a tree for each part of the network on executors, and one choice over all."""
    settings = context.settings
    profiles_ed = ranked.profiles_ed
    parts = sorted(split(profiles_ed, settings.cluster_size, stream(settings.seed, "split")), key=len, reverse=True)
    if len(parts) > 1:
        context.notes.append(f"Split the network into {len(parts)} parts by k-means; no module spans two.")
    a_e, b_e = ranked.pairs[["a", "b"]].to_numpy().T
    tasks = [(a_e[part], b_e[part], profiles_ed[part]) for part in parts]
    label = f"Clustering {counted(len(a_e), 'edge')}"
    hierarchies = context.map(partial(_build, settings.max_diameter), tasks, label, [len(p) ** 2 for p in parts])
    return select_modules(parts, hierarchies, settings.min_edges, settings.top_share, settings.max_diameter)


def _build(max_diameter: float, part: tuple[np.ndarray, np.ndarray, np.ndarray]) -> Hierarchy:
    return build_hierarchy(*part, max_diameter)


def second_order_tables(modules: Modules) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each module, and one for each component with the number, from 0, of the ``module`` that it is."""
    components = pd.DataFrame({"edges": modules.sizes, "diameter": modules.diameters, "score": modules.scores})
    components = components.replace(np.inf, np.nan)
    components["module"] = pd.Series(np.arange(len(modules.component_m)), modules.component_m)
    chosen = components.loc[modules.component_m, ["diameter", "score"]].reset_index(drop=True)
    return chosen.assign(cluster=modules.cluster_m), components[components["edges"] > 1]


def linked_modules(cluster_m: np.ndarray, limit: int) -> np.ndarray:
    """Two by pairs: the pairs among the first ``limit`` modules of each cluster."""
    clusters = pd.Series(cluster_m).groupby(cluster_m).indices.values()
    linked = [pair for members in clusters for pair in itertools.combinations(members[:limit], 2)]
    return np.array(linked, int).reshape(-1, 2).T


def both_ends(pairs: pd.DataFrame) -> pd.DataFrame:
    """Each pair twice, once from each ``gene`` to its ``partner``."""
    names = ({"gene_a": "gene", "gene_b": "partner"}, {"gene_b": "gene", "gene_a": "partner"})
    return pd.concat([pairs.rename(columns=columns) for columns in names], ignore_index=True)


def member_table(pairs: pd.DataFrame) -> pd.DataFrame:
    """The genes of each module of ``pairs``, most central first."""
    ends = both_ends(pairs[["module", "gene_a", "gene_b", "is_edge"]].assign(strength=pairs["correlation"].abs()))
    members = ends.groupby(["module", "gene"], as_index=False).agg(total=("strength", "sum"), edges=("is_edge", "sum"))
    members["connectivity"] = members["total"] / (members.groupby("module")["gene"].transform("size") - 1)
    members = members.sort_values(["module", "connectivity"], ascending=[True, False], kind="stable")
    return members.assign(rank=members.groupby("module").cumcount() + 1)


def in_final_order(modules: pd.DataFrame, members: pd.DataFrame, settings: CoexpressionSettings) -> pd.DataFrame:
    """Mark the ``leading`` modules, put them first, and number each ``module`` and ``cluster`` from 1.

    ``modules`` comes largest first, and keeps its index. Of the paper's modules, which share genes and have no
    stability, one leads if under a third of its genes are in larger ones.
    """
    if settings.by_ranks:
        seen_before = members.duplicated("gene")
        eligible = seen_before.groupby(members["module"]).mean().reindex(modules.index) < 1 / 3
    else:
        eligible = modules["stability"] >= settings.min_stability
    modules = modules.assign(leading=eligible & (eligible.cumsum() <= MAX_LEADING))
    modules = modules.sort_values("leading", ascending=False, kind="stable")
    return modules.assign(module=np.arange(len(modules)) + 1, cluster=pd.factorize(modules["cluster"])[0] + 1)


def overview_table(
    modules: pd.DataFrame, pairs: pd.DataFrame, members: pd.DataFrame, enrichment: pd.DataFrame
) -> pd.DataFrame:
    """``modules`` with its counts, genes and names. All four tables have the final ``module``."""
    overview = modules.set_index("module")
    by_module = pairs.assign(gained=pairs["edge"] == "gained").groupby("module")
    overview = overview.join(by_module.agg(pairs=("a", "size"), edges=("is_edge", "sum"), gained=("gained", "sum")))
    if "direction" not in overview:
        overview["direction"] = np.where(2 * overview["gained"] >= overview["edges"], "gained", "lost")
    genes = members.groupby("module")["gene"].agg(list).reindex(overview.index)
    overview["genes"] = list(map(len, genes))
    overview["members"] = list(map(", ".join, genes))

    enriched = enrichment[enrichment["q_value"] <= ENRICHED_FDR]
    is_function = enriched["source"] == "gene sets"
    overview["gene_set"] = enriched[is_function].groupby("module")["gene_set"].first()
    overview["regulator"] = enriched[~is_function].groupby("module")["gene_set"].first()

    names: dict[str, None] = {}
    for gene_set, own in zip(overview["gene_set"], genes, strict=True):
        names[_name(gene_set, own, names)] = None
    return overview.assign(name=list(names)).reset_index()


def _name(gene_set: object, genes: list[str], taken: dict[str, None]) -> str:
    """A module's gene set, or its central genes, or both where an earlier module has that set."""
    if isinstance(gene_set, str) and gene_set not in taken:
        return gene_set
    name = ", ".join(genes[:3])
    if isinstance(gene_set, str):
        name += f" ({gene_set})"
    while name in taken:
        name += "'"
    return name


def gene_table(edges: pd.DataFrame, members: pd.DataFrame, hub_degree: int) -> pd.DataFrame:
    """The genes that have an edge, most connected first."""
    ends = both_ends(edges[["gene_a", "gene_b"]].assign(gained=edges["direction"] == "gained"))
    genes = ends.groupby("gene").agg(degree=("gained", "size"), gained=("gained", "sum"))
    genes["module"] = members.groupby("gene")["module"].min().astype("Int64")
    genes = genes.sort_values("degree", ascending=False, kind="stable").reset_index()
    return genes.assign(hub=genes["degree"] >= hub_degree)
