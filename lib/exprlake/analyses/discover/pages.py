"""The report's pages for ``discover``: the subtypes with the evidence for them, and a page for each subtype."""

import pandas as pd

from exprlake.analyses.discover import figures
from exprlake.analyses.pages import Blocks, Chart, GeneBlocks, GeneTable, Grid, Page, sections_of
from exprlake.analyses.result import Result
from exprlake.errors import counted
from exprlake.stats.subtypes.consensus import FURTHER_SPLIT_P


def pages(result: Result) -> list[Page]:
    """The analysis's own page, and one for each subtype."""
    subtypes = result.frame("subtypes")
    survival = result.frame("survival")
    sections: dict[str, Blocks] = {"Subtypes": [Grid(subtypes, "Each name leads to the subtype's page.", "subtype")]}
    for tissue, own in subtypes.groupby("tissue"):
        blocks: Blocks = [
            Chart(figures.marker_heatmap(result, str(tissue)), "A blank cell is a gene that a study lacks.", wide=True),
            Chart(figures.margins(result, str(tissue)), "A sample under the line is given no subtype."),
        ]
        if survival["subtype"].isin(own["subtype"]).any():
            caption = "The study with the most events. The curves are not adjusted for any covariate."
            blocks.append(Chart(figures.survival_curves(result, str(tissue)), caption))
        sections[f"Subtypes of {tissue}"] = blocks
    sections["Evidence"] = [
        Grid(result.frame("cohorts"), "Whether each cohort is more than one population."),
        Grid(result.frame("matches"), "Each cluster's best match in other cohorts, and whether the two are the same."),
    ]
    sections["Calls"] = [Grid(result.frame("calls"), "Every sample of a tissue that has subtypes.")]
    own_pages = [_subtype_page(result, subtype) for _, subtype in subtypes.iterrows()]
    return [Page(result.job.title, sections_of(sections)), *own_pages]


def _subtype_page(result: Result, subtype: pd.Series) -> Page:
    name = subtype["subtype"]

    def own(table: str) -> pd.DataFrame:
        rows = result.frame(table)
        return rows[rows["subtype"] == name].drop(columns="subtype")

    sections: dict[str, Blocks] = {
        "Markers": [
            f"{name} has {counted(subtype['samples'], 'sample')}, and was found in {subtype['found_in']}.",
            Grid(own("markers"), "The higher genes and then the lower, each strongest first."),
        ],
        "Labels": [Grid(own("labels"), "The subtype against the tissue's other samples, within studies.")],
        "Survival": [Grid(own("survival"), "The subtype against the tissue's other samples, with no adjustment.")],
    }
    return Page(
        f"Subtype {name} of {subtype['tissue']}", sections_of(sections), name, "subtype", topic=subtype["tissue"]
    )


def gene_blocks(result: Result) -> GeneBlocks:
    """The subtypes of which each gene is a marker."""
    return [GeneTable(result.frame("markers"), "Discovered subtypes that this gene marks.", "subtype")]


def methods(result: Result) -> str:
    """The paragraph of the Methods page."""
    settings = result.settings
    facts = result.facts
    cohorts = "random halves of studies" if facts["halved"] else "cohorts"
    text = (
        f"Of {facts['samples_used']:,} samples in {counted(facts['studies_used'], 'study', 'studies')}, "
        f"{facts['cohorts']:,} {cohorts} were each clustered alone, with one sample for each patient and without the "
        f"genes that mark sex. A group was split in two by two-means on the whitened principal components of its "
        f"{settings.genes:,} most variable genes, as the consensus of {settings.resamples:,} resamples. A split had to "
        f"beat {settings.permutations:,} random rotations of the components: the first at a false discovery rate of "
        f"{settings.alpha:g} over a tissue's cohorts, and each further one at p = {FURTHER_SPLIT_P:g}. "
        f"Clusters were found in {counted(facts['divided'], 'cohort')}."
    )
    if len(result.frame("matches")):
        text += (
            " Clusters that were each other's nearest in two cohorts were taken for one subtype if they passed joint "
            f"clustering, signature overlap and cross-prediction at p < {settings.alpha:g}."
        )
    if len(result.frame("calls")):
        text += (
            " Samples were then called by the nearest centroid of marker z-scores, where the margin was at least "
            f"{settings.min_margin:g}."
        )
    return text
