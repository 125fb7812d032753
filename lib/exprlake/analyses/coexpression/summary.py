"""The run's findings, in sentences."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd

from exprlake.errors import counted, few

NAMED_MODULES = 5
DOUBTFUL_FDR, DOUBTFUL_P = 0.5, 0.05


def summarise(
    datasets: pd.DataFrame, edges: pd.DataFrame, genes: pd.DataFrame, overview: pd.DataFrame, facts: dict[str, Any]
) -> list[str]:
    cases, controls = (datasets[datasets["is_case"] == side] for side in (True, False))
    case, control = cases["side"].iloc[0], controls["side"].iloc[0]
    lines = [
        f"Compared every pair of {facts['genes']:,} genes between {counted(len(cases), f'{case} dataset')} "
        f"({cases['samples'].sum():,} samples) and {counted(len(controls), f'{control} dataset')} "
        f"({controls['samples'].sum():,} samples)."
    ]
    chance = f"Relabelled datasets give {facts['chance_edges']:,.1f} edges on average"
    if edges.empty:
        return [*lines, f"No pair is an edge. {chance}."]
    gained = (edges["direction"] == "gained").sum()
    verdict = ": chance alone could explain this network" if facts["fdr"] >= DOUBTFUL_FDR else ""
    lines += [
        f"The network has {counted(len(edges), 'edge')} among {len(genes):,} genes: {gained:,} gained and "
        f"{len(edges) - gained:,} lost in {case}.",
        f"{chance}, a false discovery rate of {facts['fdr']:.2g}{verdict}.",
        f"Most connected: {', '.join(f'{gene.gene} ({gene.degree})' for gene in genes[:8].itertuples())}.",
    ]
    if unconfirmed := (edges["measured_p"] > edges["p_value"].clip(lower=DOUBTFUL_P)).sum():
        lines.append(
            f"For {counted(unconfirmed, 'edge')} the correlations differ only once standardised, which favours large "
            f"datasets (median sizes: {cases['samples'].median():g} {case}, {controls['samples'].median():g} "
            f"{control}). Give --rank-by measured to test them as they are."
        )
    if overview.empty:
        return [*lines, "No connected edges have profiles alike enough to form a module."]
    enriched = overview["gene_set"].notna().sum()
    lines.append(
        f"{counted(len(overview), 'module')} in {counted(overview['cluster'].nunique(), 'cluster')} hold "
        f"{overview['edges'].sum():,} edges" + (f"; {enriched:,} are enriched for a gene set." if enriched else ".")
    )
    for module in islice(_with_new_genes(overview), NAMED_MODULES):
        theme = f", {module.gene_set}" if pd.notna(module.gene_set) else ""
        lines.append(
            f"Module {module.module}{theme}: {few(module.members.split(', '))}; active in {module.active_cases} "
            f"{case} and {module.active_controls} {control} datasets."
        )
    return lines


def _with_new_genes(overview: pd.DataFrame) -> Iterator[Any]:
    """The largest modules often share their genes, and one of each kind says more."""
    seen: set[str] = set()
    for module in overview.itertuples():
        genes = set(module.members.split(", "))
        if len(genes & seen) < len(genes) / 3:
            yield module
        seen |= genes
