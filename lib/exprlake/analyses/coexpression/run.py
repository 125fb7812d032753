"""The job: prepare datasets, scan pairs, cut modules, and say what they mean."""

import numpy as np
import pandas as pd
import pyarrow as pa

from exprlake.analyses.coexpression import tables
from exprlake.analyses.coexpression.activation import activation
from exprlake.analyses.coexpression.clustering import component_table, find_modules
from exprlake.analyses.coexpression.cohorts import criteria_for, select_datasets
from exprlake.analyses.coexpression.gene_sets import function_sets, module_enrichment, predictions
from exprlake.analyses.coexpression.genes import gene_table, module_genes
from exprlake.analyses.coexpression.panel import Panel
from exprlake.analyses.coexpression.preparing import open_panel, prepare
from exprlake.analyses.coexpression.promoters import motif_targets
from exprlake.analyses.coexpression.scanning import describe_pairs, scan_network
from exprlake.analyses.coexpression.settings import CoexpressionSettings
from exprlake.analyses.coexpression.summary import summarise
from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.label_columns import label_columns
from exprlake.compendium.align import Aligned
from exprlake.errors import InputError, counted
from exprlake.lake.storage import DataFile
from exprlake.stats.coexpression import Criteria, Pairs
from exprlake.stats.coexpression.modules import Modules

PROFILE_CELLS_PER_GROUP = 2**22


def run(context: Context[CoexpressionSettings]) -> Outcome:
    settings = context.settings
    aligned, datasets = select_datasets(context)
    # Faults in these should show before the long passes.
    label_columns(aligned.samples, settings, "group_by")
    measured = aligned.features.tolist()
    sets = {"gene sets": function_sets(context, measured), "targets": context.gene_sets(settings.targets, measured)}
    targets, sets["motifs"] = motif_targets(context, measured)

    datasets = prepare(context, aligned, datasets)
    criteria = criteria_for(datasets, settings)
    panel = _panel(context, aligned, datasets, criteria)
    pairs, q_e, chance_edges = scan_network(context, panel, criteria)
    modules = find_modules(context, pairs, criteria.test.case_d)

    ends_2e = panel.genes[np.array([pairs.a_e, pairs.b_e])]
    edges = describe_pairs(pairs, criteria).assign(
        gene_a=aligned.features[ends_2e[0]],
        gene_b=aligned.features[ends_2e[1]],
        q_value=q_e,
        module=pd.Series(modules.module_e + 1, dtype="Int64").where(modules.module_e >= 0),
    )
    active = activation(context, aligned, datasets, ends_2e, np.where(edges["case_mean"] < 0, -1, 1), modules)
    edges = edges.sort_values(["p_value", "rms"], ascending=[True, False], kind="stable")
    sets = {source: own.within(aligned.features[panel.genes]) for source, own in sets.items()}
    members = module_genes(edges)
    enrichment = module_enrichment(context, members, sets)
    overview = _overview(edges, modules, members, enrichment).join(active.by_module)
    genes = gene_table(edges, settings.hub_degree)

    facts = {
        "genes": len(panel.genes),
        "min_cases": criteria.min_cases,
        "min_controls": criteria.min_controls,
        "chance_edges": chance_edges,
        "fdr": min(1.0, chance_edges / len(edges)) if len(edges) else None,
        "alpha": modules.alpha,
        "beta": modules.beta,
    }
    in_modules = edges.dropna(subset="module").sort_values(["module", "gene_a", "gene_b"])
    results = {
        tables.EDGES: edges,
        tables.PROFILES: [_write_profiles(context, edges, pairs)],
        tables.MODULES: in_modules.assign(cluster=modules.cluster_m[in_modules["module"].to_numpy(int) - 1] + 1),
        tables.OVERVIEW: overview,
        tables.COMPONENTS: component_table(modules),
        tables.LINKS: active.links,
        tables.ACTIVITY: active.activity,
        tables.SPECIFICITY: active.specificity,
        tables.GENES: genes,
        tables.ENRICHMENT: enrichment,
        tables.PREDICTIONS: predictions(context, edges, sets["gene sets"]),
        tables.TARGETS: targets,
        tables.DATASETS: datasets,
    }
    return Outcome(results, summarise(datasets, edges, genes, overview, facts), facts)


def _panel(
    context: Context[CoexpressionSettings], aligned: Aligned, datasets: pd.DataFrame, criteria: Criteria
) -> Panel:
    panel = open_panel(aligned.reader, datasets, criteria.min_cases, criteria.min_controls)
    enough = f"{criteria.min_cases} case datasets and {criteria.min_controls} others"
    if len(panel.genes) < 2:
        raise InputError(f"No two genes vary in {enough}. Check that the studies share gene names, or --min-datasets.")
    if rare := len(aligned.features) - len(panel.genes):
        context.notes.append(f"{counted(rare, 'gene')} cannot have an edge, which needs values in {enough}.")
    return panel


def _overview(
    edges: pd.DataFrame, modules: Modules, members: dict[int, list[str]], enrichment: pd.DataFrame
) -> pd.DataFrame:
    number = pd.Series(np.arange(len(modules.cluster_m)) + 1)
    regulators = enrichment["source"] != "gene sets"
    columns = {
        "module": number,
        "cluster": modules.cluster_m + 1,
        "edges": modules.sizes[modules.component_m],
        "genes": [len(members[module]) for module in number],
        "gained": number.map((edges["direction"] == "gained").groupby(edges["module"]).sum()),
        "members": [", ".join(members[module]) for module in number],
        "diameter": modules.diameters[modules.component_m],
        "score": np.where(np.isinf(modules.scores), np.nan, modules.scores)[modules.component_m],
        "gene_set": number.map(enrichment[~regulators].groupby("module")["gene_set"].first()),
        "regulator": number.map(enrichment[regulators].groupby("module")["gene_set"].first()),
    }
    return pd.DataFrame(columns)


def _write_profiles(context: Context[CoexpressionSettings], edges: pd.DataFrame, pairs: Pairs) -> DataFile:
    """In the order of ``edges``, whose index is the place in ``pairs``, without a second copy of all profiles."""
    width, partition = pairs.profiles_ed.shape[1], {"analysis": context.settings.name}

    def group(rows: pd.DataFrame) -> pa.Table:
        arrays = {"correlations": pairs.correlations_ed, "profile": pairs.profiles_ed}
        lists = {name: pa.FixedSizeListArray.from_arrays(x[rows.index].ravel(), width) for name, x in arrays.items()}
        return tables.PROFILES.to_arrow({"gene_a": rows["gene_a"], "gene_b": rows["gene_b"], **lists}, **partition)

    step = max(1, PROFILE_CELLS_PER_GROUP // width)
    groups = (group(edges.iloc[first : first + step]) for first in range(0, len(edges) or 1, step))
    return context.writer.write_groups(tables.PROFILES.name, groups, partition, use_dictionary=["analysis"])
