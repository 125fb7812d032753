"""The steps ``factors`` and ``paths``: the rules' genes on the user's network. Both run on the driver."""

from itertools import islice, pairwise
from math import prod

import pandas as pd

from exprlake.analyses.regulators import tables
from exprlake.analyses.regulators.steps import StepInput, StepResult
from exprlake.errors import InputError, counted, few
from exprlake.stats.regulators.graph import Graph
from exprlake.stats.streams import stream

MAX_GENES = 500
MAX_PATHS = 500_000


def factors(step: StepInput) -> StepResult:
    """The transcription factors whose targets are common among the genes."""
    graph, genes = _graph_and_genes(step)
    if not genes:
        return StepResult({}, ["Factors: there is no gene to seek them for."])
    tested = graph.factors(genes, stream(step.settings.seed, "factors")).rename(columns={"gene_set": "factor"})
    tested["significant"] = tested[["q_value", "matched_p"]].max(axis=1) <= step.settings.fdr
    hits = [f"{row.factor} ({row.overlap} targets)" for row in tested[tested["significant"]].itertuples()]
    summary = (
        f"Factors enriched among {len(genes):,} of the network's {counted(len(graph.universe), 'measured gene')}: "
        f"{few(hits) or 'none'}."
    )
    return StepResult({tables.FACTORS: tested}, [summary])


def paths(step: StepInput) -> StepResult:
    """Every shortest path between two of the genes, and whether more are joined than by chance."""
    graph, genes = _graph_and_genes(step)
    max_edges = step.settings.max_edges
    if len(genes) < 2:
        return StepResult({}, ["Paths: there are no two genes to join."])
    listed = list(islice(graph.shortest_paths(genes, max_edges), MAX_PATHS + 1))
    if len(listed) > MAX_PATHS:
        raise InputError(f"There are over {MAX_PATHS:,} shortest paths. Lower --max-edges, or give fewer --genes.")
    sign_of = step.network.set_index(["source", "target"])["sign"].to_dict()
    rows = []
    for path, length in listed:
        sign = prod(sign_of[edge] for edge in pairwise(path))
        rows.append((path[0], path[-1], path, length, sign))
    joined = pd.DataFrame(rows, columns=["gene_a", "gene_b", "path", "length", "sign"])
    pairs, expected, p_value = graph.closeness(genes, max_edges, stream(step.settings.seed, "paths"))
    summary = (
        f"Paths: {counted(pairs, 'ordered pair')} of {len(genes):,} genes lie within {counted(max_edges, 'edge')}, "
        f"against {expected:.1f} for genes with as many links (p = {p_value:.2g})."
    )
    return StepResult({tables.PATHS: joined.sort_values("length", kind="stable")}, [summary])


def _graph_and_genes(step: StepInput) -> tuple[Graph, list[str]]:
    """The network, and those of ``--genes`` or of the rules' genes that are both measured and in it."""
    graph = Graph(step.network, step.cohort.genes.tolist())
    given = step.settings.genes
    names = sorted(set(given or step.earlier[tables.RULE_EDGES]["gene_a"]))
    matched = step.context.gene_names.match(names, graph.universe)
    if given and not matched:
        raise InputError(f"None of --genes ({few(names)}) is both measured and in the network.")
    if len(matched) > MAX_GENES:
        raise InputError(f"Factors and paths take up to {MAX_GENES} genes, not {len(matched):,}. Give fewer --genes.")
    absent = [name for name in names if name not in matched]
    if given and absent:
        step.context.notes.append(
            f"Factors and paths leave out {counted(len(absent), 'gene')} not both measured and in the network: "
            f"{few(absent, 10)}."
        )
    return graph, sorted(set(matched.values()))
