"""The report's pages for ``coexpression``: the network's, and one for each module."""

from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.coexpression import figures
from exprlake.analyses.coexpression.figure_labels import module_labels, module_names
from exprlake.analyses.coexpression.genes import both_ends
from exprlake.analyses.pages import Blocks, Chart, Grid, Page, sections_of
from exprlake.analyses.parts import arrays_of
from exprlake.analyses.result import Result
from exprlake.analyses.shared_columns import ENRICHED_FDR

MODULE_PAGES, LISTED_EDGES = 500, 20_000
_SET_COLUMNS = ["gene_set", "overlap", "set_size", "p_value", "q_value", "genes"]
_MODULE_COLUMNS = ["module", "gene_set", "edges", "genes", "active_cases", "active_controls", "correlation"]
_SIDES = "with case datasets left of the line and grey for no value"
_CORRELATIONS = {"bend": "percentage bend", "pearson": "Pearson", "spearman": "Spearman"}


def pages(result: Result) -> list[Page]:
    overview = result.frame("overview")
    specific = result.frame("specificity").query(f"q_value <= {ENRICHED_FDR}").sort_values("p_value")
    numbers, kinds = specific.pop("number").astype("Int64"), specific.pop("kind")
    specific = pd.DataFrame({kind: numbers.where(kinds == kind) for kind in ("module", "cluster")}).join(specific)
    differs = f"Modules and clusters whose activity differs, at a false discovery rate of {ENRICHED_FDR}."
    predicted = result.frame("predictions").query("not known").sort_values("p_value")[["gene", *_SET_COLUMNS]]
    datasets = result.frame("datasets").drop(columns=["position", "is_case", "fingerprint", "study"])
    sections: dict[str, Blocks] = {
        "Modules": _modules(result, overview),
        "Tissues and subtypes": [Grid(specific, differs, "module")],
        "Network": _network(result),
        "Predicted functions": [
            Grid(predicted, "Sets that are enriched among a gene's neighbours, but lack the gene.")
        ],
        "Datasets": [Grid(datasets, "With the moments that make them comparable.")],
    }
    paged = overview[:MODULE_PAGES]
    own = [_module_page(result, *module) for module in zip(paged.itertuples(), module_names(paged), strict=True)]
    terms = dict.fromkeys(specific["annotation"], "condition")
    return [Page(result.job.title, sections_of(sections), terms=terms), *own]


def _modules(result: Result, overview: pd.DataFrame) -> Blocks:
    if overview.empty:
        return []
    paged = overview[:MODULE_PAGES]
    links = dict(zip(module_labels(paged), map(str, paged["module"]), strict=True))
    caption = "Largest first." + (f" The first {MODULE_PAGES} have pages." if len(paged) < len(overview) else "")
    return [
        Chart(figures.module_activity(result), f"The largest modules, {_SIDES}. Click a row.", wide=True, links=links),
        Grid(overview[[*_MODULE_COLUMNS, "regulator", "cluster", "members"]], caption, "module"),
    ]


def _network(result: Result) -> Blocks:
    if (edges := result.frame("edges")).empty:
        return []
    fit = f"log2 diameter = {result.facts['alpha']:.2f} log2 size - {result.facts['beta']:.2f}."
    listed = (
        f"The best {LISTED_EDGES:,} of {len(edges):,} edges." if len(edges) > LISTED_EDGES else "Edges, best first."
    )
    return [
        Chart(figures.degrees(result), "Hubs lie to the right; point at a mark for its genes."),
        Chart(figures.size_and_diameter(result), f"Modules are tight for their size. The fit is {fit}"),
        Grid(result.frame("genes").astype({"module": "Int64"}), "Genes, most connected first.", "module"),
        Grid(edges[:LISTED_EDGES].astype({"module": "Int64"}), listed, "module"),
    ]


def _module_page(result: Result, module: Any, name: str) -> Page:
    number = module.module
    story = (
        f"{module.edges:,} edges ({module.gained:,} gained) among {module.genes:,} genes, in cluster {module.cluster}. "
        f"It is active in {module.active_cases:,} case datasets and {module.active_controls:,} others."
    )
    if pd.notna(module.correlation):
        story += f" Where it is active, all pairs of its genes have a mean correlation of {module.correlation:.2f}."
    enrichment = arrays_of(result, "enrichment", "source", *_SET_COLUMNS, module=number)
    specificity = arrays_of(result, "specificity", kind="module", number=number)
    larger = arrays_of(result, "links", "module_a", "correlation", module_b=number)
    smaller = arrays_of(result, "links", "module_b", "correlation", module_a=number)
    linked = {
        "module": np.append(larger["module_a"], smaller["module_b"]),
        "correlation": np.append(larger["correlation"], smaller["correlation"]),
    }
    together = "Modules that switch on with it, and how well their genes correlate with its own."
    sections: dict[str, Blocks] = {
        "Network and profiles": [
            story,
            Chart(figures.module_network(result, number), "Its most connected genes are orange.", wide=True),
            Chart(figures.module_profiles(result, number), f"Standardised correlations, {_SIDES}.", wide=True),
        ],
        "Gene sets and regulators": [Grid(enrichment, "Sets with two of its genes or more, and p under 0.01.")],
        "Tissues and subtypes": [Grid(specificity, "Against the other case datasets.")],
        "Activity": [Grid(arrays_of(result, "activity", kind="module", number=number), "In each dataset.")],
        "Its cluster": [Grid(linked, together, "module")],
        "Edges": [Grid(arrays_of(result, "edges", module=number), "Best first.")],
    }
    return Page(f"Module {number}: {name}", sections_of(sections), str(number), "module")


def gene_facts(result: Result) -> pd.DataFrame:
    """The genes with which its correlation is gained or lost in the case datasets, best first."""
    ends = both_ends(result.frame("edges")).sort_values(["p_value", "rms"], ascending=[True, False])
    shown = ["gene", "partner", "direction", "case_mean", "control_mean", "q_value", "module"]
    return ends.rename(columns={"neighbour": "partner"}).astype({"module": "Int64"})[shown]


def methods(result: Result) -> str:
    settings, facts = result.settings, result.facts
    bent = f" (beta {settings.beta:g})" if settings.correlation == "bend" else ""
    ranked = "unstandardised" if settings.rank_by == "measured" else "standardised"
    strata = f", stratified by {settings.tissue_column}," if settings.stratify else ""
    return (
        f"In each dataset of at least {settings.min_samples} samples, the {_CORRELATIONS[settings.correlation]} "
        f"correlation{bent} of every gene pair was standardised on Fisher's scale. A pair measured in at least "
        f"{facts['min_cases']} case and {facts['min_controls']} other datasets was an edge if its root mean square "
        f"over the case datasets reached {settings.min_rms:g} and a two-sided rank-sum test{strata} of its "
        f"{ranked} correlations between the sides gave p <= {settings.max_p:g}. "
        f"The false discovery rate was estimated from {settings.permutations} "
        "relabellings of the datasets. Edges were clustered by complete linkage on their case profiles. Modules were "
        f"the outermost connected components of at least {settings.min_edges} edges and a diameter under "
        f"{settings.max_diameter:g} among the {settings.top_share:.0%} tightest for their size. A module was active "
        f"where the mean Pearson correlation of its edges exceeded {settings.min_activity:g}, and was compared between "
        f"tissues by a t test with {settings.replicates} as replicates."
    )
