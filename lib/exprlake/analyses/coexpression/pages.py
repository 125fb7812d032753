"""The report's pages for ``coexpression``: the network's, and one for each module."""

from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.coexpression import figures
from exprlake.analyses.coexpression.modules import both_ends
from exprlake.analyses.coexpression.settings import CoexpressionSettings
from exprlake.analyses.pages import Blocks, Chart, GeneBlocks, GeneSentences, GeneTable, Grid, Page, sections_of
from exprlake.analyses.parts import arrays_of
from exprlake.analyses.result import Result
from exprlake.analyses.shared_columns import ENRICHED_FDR
from exprlake.errors import counted

MODULE_PAGES = 500
LISTED_EDGES = 20_000
_SET_COLUMNS = ["gene_set", "overlap", "set_size", "p_value", "q_value", "genes"]
_MODULE_COLUMNS = [
    *("module", "name", "genes", "direction", "case_correlation", "control_correlation", "q_value", "stability"),
    *("edges", "active_cases", "active_controls", "regulator", "cluster", "members"),
]
_EDGE_COLUMNS = ["direction", "case_correlation", "control_correlation", "difference", "q_value"]
_CORRELATIONS = {"bend": "percentage bend", "pearson": "Pearson", "spearman": "Spearman"}


def pages(result: Result) -> list[Page]:
    """The analysis's own page, and those of its first ``MODULE_PAGES`` modules."""
    overview = result.frame("overview")
    specific = result.frame("specificity").query(f"q_value <= {ENRICHED_FDR}").sort_values("p_value")
    numbers = specific.pop("number").astype("Int64")
    kinds = specific.pop("kind")
    specific = pd.DataFrame({kind: numbers.where(kinds == kind) for kind in ("module", "cluster")}).join(specific)
    differs = f"Modules and clusters whose activity differs, at a false discovery rate of {ENRICHED_FDR}."
    predicted = result.frame("predictions").query("not known").sort_values("p_value")[["gene", *_SET_COLUMNS]]
    datasets = result.frame("datasets").drop(columns=["position", "is_case"])
    sections: dict[str, Blocks] = {
        "Modules": _modules(result, overview),
        "Tissues and subtypes": [Grid(specific, differs, "module")],
        "Network": _network(result),
        "Predicted functions": [
            Grid(predicted, "Sets that are enriched among a gene's neighbours, but lack the gene.")
        ],
        "Datasets": [Grid(datasets, "One with no stratum helps to find pairs and modules, but not to test them.")],
    }
    module_pages = [_module_page(result, module) for module in overview[:MODULE_PAGES].itertuples()]
    terms = dict.fromkeys(specific["annotation"], "condition")
    return [Page(result.job.title, sections_of(sections), terms=terms), *module_pages]


def _sides(result: Result) -> str:
    return f"with {result.facts['case']} left of the line, {result.facts['control']} right, and grey for no value"


def _modules(result: Result, overview: pd.DataFrame) -> Blocks:
    if overview.empty:
        return []
    paged = overview[:MODULE_PAGES]
    links = dict(zip(figures._labels(paged), map(str, paged["module"]), strict=True))
    if result.settings.by_ranks:
        leading = "The largest modules with distinct genes."
    else:
        leading = f"The largest modules that return in {result.settings.min_stability:.0%} of resamples or more."
    others = "The other modules, largest first."
    if len(paged) < len(overview):
        others += f" The first {MODULE_PAGES} have pages."
    activity = f"The mean correlation within each module, {_sides(result)}. Click a row."
    return [
        Grid(overview.loc[overview["leading"], _MODULE_COLUMNS], leading, "module"),
        Chart(figures.module_activity(result), activity, wide=True, links=links),
        Grid(overview.loc[~overview["leading"], _MODULE_COLUMNS], others, "module"),
    ]


def _network(result: Result) -> Blocks:
    edges = result.frame("edges").astype({"module": "Int64"})
    if edges.empty:
        return []
    blocks: Blocks = [Chart(figures.degrees(result), "Hubs lie to the right; point at a mark for its genes.")]
    if "alpha" in result.facts:
        fit = f"log2 diameter = {result.facts['alpha']:.2f} log2 size - {result.facts['beta']:.2f}."
        blocks.append(Chart(figures.size_and_diameter(result), f"Modules are tight for their size. The fit is {fit}"))
    listed = f"Edges at a false discovery rate of {result.facts['fdr']:.2g}, best first."
    if len(edges) > LISTED_EDGES:
        listed += f" These are the best {LISTED_EDGES:,} of {len(edges):,}."
    return [
        *blocks,
        Grid(result.frame("genes").astype({"module": "Int64"}), "Genes, most connected first.", "module"),
        Grid(edges[["gene_a", "gene_b", *_EDGE_COLUMNS, "module"]][:LISTED_EDGES], listed, "module"),
    ]


def _story(module: Any, facts: dict[str, Any]) -> str:
    """The opening paragraph of a module's page, from its row of ``coexpression_overview``."""
    case = facts["case"]
    control = facts["control"]
    story = (
        f"The co-expression of these {module.genes:,} genes is {module.direction} in {case}: their strong pairs have "
        f"a mean correlation of {module.case_correlation:.2f} there and {module.control_correlation:.2f} in {control}."
    )
    if pd.notna(module.q_value):
        story += (
            f" Against each dataset's background, the difference has a q-value of {module.q_value:.2g}. The module "
            f"returned in {module.stability:.0%} of the resamples that left out a fifth of the studies."
        )
    return (
        f"{story} Of its {module.pairs:,} pairs, {module.edges:,} are edges on their own. It is active in "
        f"{module.active_cases:,} {case} and {module.active_controls:,} {control} datasets."
    )


def _module_page(result: Result, module: Any) -> Page:
    number = module.module
    enrichment = arrays_of(result, "enrichment", "source", *_SET_COLUMNS, module=number)
    specificity = arrays_of(result, "specificity", kind="module", number=number)
    earlier = arrays_of(result, "links", "module_a", "correlation", module_b=number)
    later = arrays_of(result, "links", "module_b", "correlation", module_a=number)
    linked = {
        "module": np.append(earlier["module_a"], later["module_b"]),
        "correlation": np.append(earlier["correlation"], later["correlation"]),
    }
    drawn = "Each gene has its strongest pairs drawn, in colour if they are edges. The three most central are orange."
    measured = "In each dataset that measures it. Here, edges counts all the pairs that the dataset measures."
    together = "Modules that switch on with it, and how well their genes correlate with its own."
    sections: dict[str, Blocks] = {
        "Genes": [
            _story(module, result.facts),
            Chart(figures.module_network(result, number), drawn, wide=True),
            Grid(arrays_of(result, "members", module=number), "All of its genes, most central first."),
        ],
        "Gene sets and regulators": [Grid(enrichment, "Sets with two of its genes or more, and p under 0.01.")],
        "Activity": [
            Chart(figures.module_profiles(result, number), f"Its strongest pairs, {_sides(result)}.", wide=True),
            Grid(arrays_of(result, "activity", kind="module", number=number), measured),
        ],
        "Tissues and subtypes": [Grid(specificity, f"Against the other {result.facts['case']} datasets.")],
        "Its cluster": [Grid(linked, together, "module")],
        "Edges": [Grid(arrays_of(result, "edges", "gene_a", "gene_b", *_EDGE_COLUMNS, module=number), "Best first.")],
    }
    return Page(f"Module {number}: {module.name}", sections_of(sections), str(number), "module")


def gene_blocks(result: Result) -> GeneBlocks:
    """Each gene's best correlates, its edges and its module."""
    facts = result.facts
    correlates = result.frame("correlates")
    first, second = (correlates[correlates["rank"] == rank].set_index("gene") for rank in (1, 2))
    sentences = (
        "Its best correlate is " + first["partner"] + first["correlation"].map(" (r = {:.2f})".format).astype(str)
    )
    sentences += (", followed by " + second["partner"]).reindex(first.index, fill_value="") + "."

    members = result.frame("members").merge(result.frame("overview")[["module", "direction", "genes"]])
    edges = both_ends(result.frame("edges")).sort_values("p_value", kind="stable").astype({"module": "Int64"})
    pooled_over = f"{facts['case']} datasets"
    if not result.settings.by_ranks:
        pooled_over = f"{facts['case']} and {facts['control']} datasets"
    return [
        GeneSentences(sentences),
        GeneTable(
            correlates[["gene", "partner", "correlation", "datasets", "edge"]],
            f"Its best correlates, by their mean correlation within the {pooled_over}.",
        ),
        GeneTable(members[["gene", "module", "rank", "genes", "direction"]], "The modules that it is in.", "module"),
        GeneTable(
            edges[["gene", "partner", *_EDGE_COLUMNS]],
            f"The genes with which its correlation differs between {facts['case']} and {facts['control']}.",
        ),
    ]


def methods(result: Result) -> str:
    """The paragraph of the Methods page."""
    settings: CoexpressionSettings = result.settings
    facts = result.facts
    bent = f" (beta {settings.beta:g})" if settings.correlation == "bend" else ""
    sentences = [
        f"{facts['samples_used']:,} samples of {counted(facts['studies_used'], 'study', 'studies')} formed "
        f"{facts['case_datasets']} {facts['case']} and {facts['control_datasets']} {facts['control']} datasets of at "
        f"least {settings.min_samples} samples."
    ]
    if settings.remove_artefacts:
        sentences.append(
            "Samples were centred on their median gene where a dataset had 200 varying genes, and a gene was ignored "
            "in a dataset where over half of its values were equal or at a floor."
        )
    sentences.append(
        f"In each dataset, the {_CORRELATIONS[settings.correlation]} correlation{bent} of every pair of "
        f"{facts['genes']:,} genes was standardised on Fisher's scale."
    )
    sentences.append(_rank_sum(settings, facts) if settings.by_ranks else _meta_analysis(settings, facts))
    activity = (
        f"A module was active where the mean {'Pearson ' if settings.by_ranks else ''}correlation of its pairs "
        f"exceeded {settings.min_activity:g}."
    )
    categories = result.frame("specificity")["category"].unique()
    if len(categories):
        activity += f" Activity was compared by {', '.join(categories)} in t tests with {settings.replicates} as units."
    return " ".join([*sentences, activity])


def _meta_analysis(settings: CoexpressionSettings, facts: dict[str, Any]) -> str:
    strata = f"within {settings.tissue_column}" if facts["within_tissue"] else "across tissues"
    p_limit = f" and p <= {settings.max_p:g}" if settings.max_p else ""
    return (
        f"The {facts['tested_pairs']:,} pairs whose root mean square over both sides reached {settings.min_rms:g} "
        f"were compared between the sides in {facts['compared_datasets']} datasets, within a study where it had both "
        f"sides and otherwise {strata}, by a weighted, moderated t test of Fisher's z, after each dataset's background "
        "of correlations was brought to one centre and width. Edges were cut at a Benjamini-Hochberg false discovery "
        f"rate of {settings.fdr:g}{p_limit}; they needed a difference of {settings.min_difference:g}, and one of the "
        "same sign as measured. Without regard to side, genes were grouped by the constant Potts model (resolution "
        f"{settings.resolution:g}) into {facts['communities']:,} communities of at least {settings.min_genes}. Those "
        "whose mean correlation passed the same test were the modules. A module's stability was the share of "
        "resamples, each without a fifth of the studies, in which it formed again (Jaccard index 0.5) and passed."
    )


def _rank_sum(settings: CoexpressionSettings, facts: dict[str, Any]) -> str:
    ranked = "unstandardised" if settings.rank_by == "measured" else "standardised"
    strata = f"within {settings.tissue_column}" if facts["within_tissue"] else "across tissues"
    cut = f", and edges were cut at {settings.fdr:g}" if settings.fdr < 1 else ""
    return (
        f"A pair measured in at least {facts['min_cases']} {facts['case']} and {facts['min_controls']} "
        f"{facts['control']} datasets was an edge if its root mean square over the former reached "
        f"{settings.min_rms:g} and a two-sided rank-sum test of its {ranked} correlations, {strata}, gave "
        f"p <= {settings.p_limit:g}. The false discovery rate was estimated from {settings.permutations} relabellings "
        f"of the datasets{cut}. Edges were clustered by complete linkage on their {facts['case']} profiles. Modules "
        f"were the outermost connected components of at least {settings.min_edges} edges and a diameter under "
        f"{settings.max_diameter:g} among the {settings.top_share:.0%} tightest for their size."
    )
