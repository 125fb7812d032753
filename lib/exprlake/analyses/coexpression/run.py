"""The job: prepare datasets, scan pairs, cut modules, and say what they mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.coexpression import tables
from exprlake.analyses.coexpression.activation import Measurements, activation, measure, write_profiles
from exprlake.analyses.coexpression.cohorts import Datasets, min_datasets, select_datasets
from exprlake.analyses.coexpression.gene_sets import function_sets, module_enrichment, predictions
from exprlake.analyses.coexpression.modules import (
    LINKED_IN_CLUSTER,
    LINKED_MODULES,
    community_finder,
    differential_communities,
    gene_table,
    in_final_order,
    linked_modules,
    member_table,
    overview_table,
    second_order_modules,
    second_order_tables,
)
from exprlake.analyses.coexpression.panel import Panel, genes_to_scan, write_panel
from exprlake.analyses.coexpression.promoters import motif_targets
from exprlake.analyses.coexpression.scanning import scan_by_meta_analysis, scan_by_rank_sum
from exprlake.analyses.coexpression.settings import CoexpressionSettings
from exprlake.analyses.coexpression.summary import summarise
from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.label_columns import label_columns
from exprlake.errors import counted

DRAWN_PAIRS = 40
"""This many of a module's strongest pairs have their profiles stored, whether or not they are edges."""


@dataclass
class Network:
    """What either method finds. Genes are places among the panel's, and modules have provisional numbers from 0."""

    pairs: pd.DataFrame
    """The edges, and the pairs of each ``module`` (-1 for none)."""
    modules: pd.DataFrame
    """Those that are kept, largest first and indexed by their numbers."""
    measurements: Measurements
    linked_2l: np.ndarray
    correlates: pd.DataFrame
    components: pd.DataFrame
    facts: dict[str, Any]


def run(context: Context[CoexpressionSettings]) -> Outcome:
    """Find the edges and modules, by either method, and then the modules' activity and gene sets."""
    settings = context.settings
    datasets = select_datasets(context)
    # Faults in these should show before the long passes.
    label_columns(datasets.aligned.samples, settings, "group_by")
    measured = datasets.aligned.features.tolist()
    sets = {"gene sets": function_sets(context, measured), "targets": context.gene_sets(settings.targets, measured)}
    targets, sets["motifs"] = motif_targets(context, measured)

    panel, counts_d3, varies_g = write_panel(context, datasets, genes_to_scan(context, datasets))
    names_g = datasets.aligned.features[panel.genes]
    sets = {source: own.within(names_g[varies_g]) for source, own in sets.items()}
    find_network = _by_rank_sum if settings.by_ranks else _by_meta_analysis
    network = find_network(context, datasets, panel)

    pairs = network.pairs.assign(gene_a=names_g[network.pairs["a"]], gene_b=names_g[network.pairs["b"]])
    in_module = pairs["module"].isin(network.modules.index)
    pairs["drawn"] &= in_module
    pairs["kept"] = pairs["is_edge"] | pairs["drawn"]
    profile_files, described = write_profiles(context, datasets.design, network.measurements, pairs[pairs["profiled"]])
    pairs = pairs.join(described)
    pairs["edge"] = _directions(pairs).where(pairs["is_edge"])

    members = member_table(pairs[in_module])
    modules = in_final_order(network.modules, members, settings)
    number_of = modules["module"].astype("Int64")
    members = members.assign(module=members["module"].map(number_of)).sort_values(["module", "rank"])
    pairs = pairs.assign(module=pairs["module"].map(number_of), cluster=pairs["module"].map(modules["cluster"]))
    module_pairs = pairs[in_module].sort_values("correlation", key=abs, ascending=False, kind="stable")
    edges = pairs[pairs["is_edge"]].assign(direction=pairs["edge"].dropna())
    edges = edges.sort_values(["p_value", "rms"], ascending=[True, False], kind="stable")

    active = activation(settings, datasets, network.measurements, network.linked_2l, modules)
    enrichment = module_enrichment(context, members, sets)
    overview = overview_table(modules.join(active.by_module), module_pairs, members, enrichment)
    genes = gene_table(edges, members, settings.hub_degree)
    dataset_table = _dataset_table(datasets, counts_d3)
    facts = network.facts | _facts(context, datasets, dataset_table, int(varies_g.sum()))
    facts["fdr"] = float(edges["q_value"].max()) if len(edges) else None

    results = {
        tables.OVERVIEW: overview.reindex(columns=tables.OVERVIEW.schema.names),
        tables.MEMBERS: members,
        tables.MODULES: module_pairs.sort_values("module", kind="stable"),
        tables.EDGES: edges,
        tables.PROFILES: profile_files,
        tables.CORRELATES: _correlate_table(network.correlates, edges, names_g),
        tables.COMPONENTS: network.components.assign(module=network.components["module"].map(number_of)),
        tables.LINKS: active.links,
        tables.ACTIVITY: active.activity,
        tables.SPECIFICITY: active.specificity,
        tables.GENES: genes,
        tables.ENRICHMENT: enrichment,
        tables.PREDICTIONS: predictions(context, edges, sets["gene sets"]),
        tables.TARGETS: targets,
        tables.DATASETS: dataset_table,
    }
    return Outcome(results, summarise(settings, facts, edges, genes, overview), facts)


def _by_meta_analysis(context: Context[CoexpressionSettings], datasets: Datasets, panel: Panel) -> Network:
    tested = scan_by_meta_analysis(context, datasets, panel)
    finder = community_finder(tested, len(panel.genes), context.settings)
    community_g = finder()
    pairs = tested.pairs
    community_e = community_g[pairs["a"]]
    is_within_e = community_e == community_g[pairs["b"]]
    pairs["module"] = np.where(is_within_e & (pairs["correlation"] > 0), community_e, -1)
    pairs = _with_profiled(pairs[pairs["is_edge"] | (pairs["module"] >= 0)])

    communities = int(community_g.max()) + 1
    linked_2l = linked_modules(np.zeros(communities, int), LINKED_MODULES)
    measurements = measure(context, datasets, panel, pairs, linked_2l)
    activity_md = measurements.activity_md
    modules = differential_communities(context, finder, community_g, activity_md, datasets.design, tested.fold_d)
    facts = {"tested_pairs": int(tested.pairs["p_value"].count()), "communities": communities}
    return Network(pairs, modules, measurements, linked_2l, tested.correlates, pd.DataFrame({"module": []}), facts)


def _by_rank_sum(context: Context[CoexpressionSettings], datasets: Datasets, panel: Panel) -> Network:
    ranked = scan_by_rank_sum(context, datasets, panel)
    chosen = second_order_modules(context, ranked)
    pairs = _with_profiled(ranked.pairs.assign(module=chosen.module_e, difference=np.nan))
    linked_2l = linked_modules(chosen.cluster_m, LINKED_IN_CLUSTER)
    measurements = measure(context, datasets, panel, pairs, linked_2l)
    modules, components = second_order_tables(chosen)
    facts = {"chance_edges": ranked.chance_edges, "alpha": chosen.alpha, "beta": chosen.beta}
    return Network(pairs, modules, measurements, linked_2l, ranked.correlates, components, facts)


def _with_profiled(pairs: pd.DataFrame) -> pd.DataFrame:
    """Mark each module's strongest pairs as ``drawn``, and those and the edges as ``profiled``."""
    rank = pairs["correlation"].abs().groupby(pairs["module"]).rank(method="first", ascending=False)
    drawn = (rank <= DRAWN_PAIRS) & (pairs["module"] >= 0)
    return pairs.assign(drawn=drawn, profiled=drawn | pairs["is_edge"])


def _directions(pairs: pd.DataFrame) -> pd.Series:
    """A pair is ``gained`` if its correlation, of either sign, is the stronger in the cases."""
    if "gained" in pairs:
        gained = pairs["gained"]
    else:
        gained = pairs["difference"] * (pairs["case_correlation"] + pairs["control_correlation"]) > 0
    return pd.Series(np.where(gained, "gained", "lost"), pairs.index, object)


def _correlate_table(correlates: pd.DataFrame, edges: pd.DataFrame, names_g: np.ndarray) -> pd.DataFrame:
    a_e, b_e = correlates[["a", "b"]].to_numpy().T
    table = correlates.assign(gene=names_g[a_e], partner=names_g[b_e], a=np.minimum(a_e, b_e), b=np.maximum(a_e, b_e))
    return table.merge(edges[["a", "b", "edge"]], "left")


def _dataset_table(datasets: Datasets, counts_d3: np.ndarray) -> pd.DataFrame:
    table = datasets.table.join(pd.DataFrame(counts_d3, columns=["genes", "constant", "sparse"]))
    table = table.assign(position=table.index, stratum=table["stratum_key"].where(datasets.design.compared_d))
    return table.sort_values(["is_case", "tissue", "dataset"], ascending=[False, True, True])


def _facts(
    context: Context[CoexpressionSettings], datasets: Datasets, table: pd.DataFrame, genes: int
) -> dict[str, Any]:
    """What the summary and Methods say of the design. Notes tell what was left out."""
    min_cases, min_controls = min_datasets(datasets, context.settings)
    unscanned = len(datasets.aligned.features) - genes
    if unscanned:
        context.notes.append(
            f"Did not test {counted(unscanned, 'gene')} that vary in under {min_cases} {datasets.sides[0]} or "
            f"{min_controls} {datasets.sides[1]} datasets."
        )
    cases = table[table["is_case"]]
    controls = table[~table["is_case"]]
    compared = table.dropna(subset="stratum")
    return {
        "case": datasets.sides[0],
        "control": datasets.sides[1],
        "genes": genes,
        "min_cases": min_cases,
        "min_controls": min_controls,
        "case_datasets": len(cases),
        "control_datasets": len(controls),
        "case_samples": int(cases["samples"].sum()),
        "control_samples": int(controls["samples"].sum()),
        "case_width": float(cases["width"].median()),
        "control_width": float(controls["width"].median()),
        "compared_datasets": len(compared),
        "compared_tissues": int(compared["tissue"].nunique()),
        "within_tissue": bool((compared.groupby("stratum")["tissue"].nunique() == 1).all()),
    }
