"""What figures and pages call a module."""

import pandas as pd

from exprlake.figures.style import shortened


def module_names(overview: pd.DataFrame) -> list[str]:
    """Its best gene set, or else its most connected genes."""
    return [
        gene_set if pd.notna(gene_set) else ", ".join(members.split(", ")[:3])
        for gene_set, members in zip(overview["gene_set"], overview["members"], strict=True)
    ]


def module_labels(overview: pd.DataFrame) -> list[str]:
    named = zip(overview["module"], module_names(overview), strict=True)
    return [shortened(f"{module} {name}") for module, name in named]
