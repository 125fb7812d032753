"""The run's findings, in sentences."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from exprlake.analyses.coexpression.settings import CoexpressionSettings
from exprlake.errors import counted

NAMED_GENES = 5
NAMED_IF_UNSTABLE = 3
DOUBTFUL_FDR = 0.5
DOUBTFUL_P = 0.05
UNEQUAL_WIDTHS = 1.1


def summarise(
    settings: CoexpressionSettings,
    facts: dict[str, Any],
    edges: pd.DataFrame,
    genes: pd.DataFrame,
    overview: pd.DataFrame,
) -> list[str]:
    """The modules, then the edges, then what was compared."""
    return [*_modules(settings, facts, overview), *_edges(settings, facts, edges, genes), _design(facts)]


def _modules(settings: CoexpressionSettings, facts: dict[str, Any], overview: pd.DataFrame) -> Iterator[str]:
    case = facts["case"]
    leading = overview[overview["leading"]]
    if settings.by_ranks and overview.empty:
        yield "No connected edges have profiles alike enough to form a module."
    elif settings.by_ranks:
        yield (
            f"The edges form {counted(len(overview), 'module')} in "
            f"{counted(overview['cluster'].nunique(), 'cluster')}. The largest with distinct genes follow."
        )
    else:
        stable = "None of them is stable" if leading.empty else f"The {len(leading)} listed here are stable"
        yield (
            f"Of {counted(facts['communities'], 'group')} of co-expressed genes, {len(overview) or 'none'} differed "
            f"between {case} and {facts['control']} at a false discovery rate of {settings.fdr:g}."
            + ("" if overview.empty else f" {stable} when a fifth of the studies are left out.")
        )

    for module in (overview[:NAMED_IF_UNSTABLE] if leading.empty else leading).itertuples():
        theme = f", {module.gene_set}" if pd.notna(module.gene_set) else ""
        central = ", ".join(module.members.split(", ")[:NAMED_GENES])
        stability = "" if settings.by_ranks else f"; stability {module.stability:.2f}"
        yield (
            f"Module {module.module}{theme}: {module.genes} genes around {central}; {module.direction} in {case} "
            f"(correlation {module.case_correlation:.2f} against {module.control_correlation:.2f}{stability})."
        )
    wide, narrow = sorted(("case", "control"), key=lambda side: -facts[f"{side}_width"])
    ratio = facts[f"{wide}_width"] / facts[f"{narrow}_width"]
    if len(overview) and not settings.by_ranks and ratio >= UNEQUAL_WIDTHS:
        yield (
            f"Gains and losses are relative to each dataset's background: correlations at large spread {ratio:.2f} "
            f"times as widely in {facts[wide]} as in {facts[narrow]}."
        )


def _edges(
    settings: CoexpressionSettings, facts: dict[str, Any], edges: pd.DataFrame, genes: pd.DataFrame
) -> Iterator[str]:
    """Sentences on the network's size and hubs, and on any reason to doubt it. ``genes`` come most connected first."""
    if edges.empty:
        yield f"No single pair is an edge at a false discovery rate of {settings.fdr:g}."
        return
    gained = (edges["direction"] == "gained").sum()
    hubs = ", ".join(f"{gene.gene} ({gene.degree})" for gene in genes[:NAMED_GENES].itertuples())
    yield (
        f"The network has {counted(len(edges), 'edge')} among {len(genes):,} genes at a false discovery rate of "
        f"{facts['fdr']:.2g}: {gained:,} gained and {len(edges) - gained:,} lost. Most connected: {hubs}."
    )
    if facts["fdr"] >= DOUBTFUL_FDR:
        yield "Chance alone could explain this network."
    unconfirmed = (edges["measured_p"] > edges["p_value"].clip(lower=DOUBTFUL_P)).sum()
    if unconfirmed:
        yield (
            f"For {counted(unconfirmed, 'edge')} the correlations differ only once standardised, which favours large "
            "datasets. Give --rank-by measured to test them as they are."
        )


def _design(facts: dict[str, Any]) -> str:
    sides = [
        f"{counted(facts[f'{side}_datasets'], f'{facts[side]} dataset')} ({facts[f'{side}_samples']:,} samples)"
        for side in ("case", "control")
    ]
    scanned = f"Scanned every pair of {facts['genes']:,} genes in {sides[0]} and {sides[1]}"
    if not facts["within_tissue"]:
        return f"{scanned}, and compared them across tissues."
    tissues = counted(facts["compared_tissues"], "tissue")
    return f"{scanned}, and compared {facts['compared_datasets']} of them within {tissues}."
