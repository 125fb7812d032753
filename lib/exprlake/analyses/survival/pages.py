"""The report's pages for ``survival``: the analysis's own, and one for each cohort."""

import numpy as np
import pandas as pd

from exprlake.analyses.pages import Blocks, GeneBlocks, GeneForest, GeneSentences, GeneTable, Grid, Page, sections_of
from exprlake.analyses.result import Result
from exprlake.analyses.signatures.describe import PER, HazardReport, endpoint_name
from exprlake.analyses.signatures.tables import ALL_TYPES
from exprlake.analyses.survival.run import FDR
from exprlake.errors import counted

LISTED_GENES = 200
"""Of each pool, on the analysis's page. Every gene has its own."""


def pages(result: Result) -> list[Page]:
    """The analysis's own page and, if signatures were tested, one for each cohort with the most events."""
    sections: dict[str, Blocks] = {}
    cohort_pages = []
    if "hazards" in result.facts:
        report = HazardReport.of(result)
        weights = result.frame("weights")
        sections["Signatures and survival"] = report.blocks(list(weights["signature"].unique()))
        sections["The signatures' genes"] = [Grid(weights, "A negative weight marks a gene that falls.")]
        for cohort in report.cohorts_with_pages():
            cohort_pages.append(Page(cohort, sections_of({"Survival": report.cohort_blocks(cohort)}), cohort, "cohort"))
    if "screen" in result.facts:
        best = result.frame("genes").groupby(["endpoint", "tumour_type"]).head(LISTED_GENES)
        caption = (
            f"The {LISTED_GENES} best genes of each end point and tumour type; each gene's page has all of its own. "
            f"Hazard ratios are {PER[result.facts['screen']['per']]}."
        )
        shown = best.drop(columns=["adjusted_lower", "adjusted_upper"]).sort_values("p_value", kind="stable")
        sections["Single genes"] = [Grid(shown, caption)]
    return [Page(result.job.title, sections_of(sections)), *cohort_pages]


def gene_blocks(result: Result) -> GeneBlocks:
    """Each gene's pooled hazard ratios."""
    if "screen" not in result.facts:
        return []
    genes = result.frame("genes")
    per = PER[result.facts["screen"]["per"]]
    names = {endpoint: endpoint_name(endpoint) for endpoint in genes["endpoint"].unique()}
    rows = pd.DataFrame(
        {
            "gene": genes["gene"],
            "label": genes["tumour_type"],
            "group": genes["endpoint"].map(names),
            "pooled": genes["tumour_type"] == ALL_TYPES,
            "estimate": genes["hazard_ratio"],
            "lower": genes["lower"],
            "upper": genes["upper"],
        }
    )
    caption = "Unadjusted, with 95% limits. Cohorts of one tumour type and end point are pooled by random effects."
    columns = [
        "gene",
        "endpoint",
        "tumour_type",
        "hazard_ratio",
        "q_value",
        "adjusted_hazard_ratio",
        "cohorts",
        "events",
    ]
    if not result.facts["screen"]["covariates"]:
        columns.remove("adjusted_hazard_ratio")
    return [
        GeneSentences(_gene_sentences(genes[~rows["pooled"]], names, per)),
        GeneForest(rows, "survival in each tumour type", f"hazard ratio {per}", caption, ratios=True),
        GeneTable(genes[columns], f"Pooled hazard ratios {per}."),
    ]


def methods(result: Result) -> str:
    """The paragraph for a paper's Methods section."""
    paragraphs = []
    if "hazards" in result.facts:
        paragraphs.append(HazardReport.of(result).methods())
    if screen := result.facts.get("screen"):
        adjustment = "with no covariates"
        if screen["covariates"]:
            adjustment = f"alone and adjusted for {', '.join(screen['covariates'])} where a cohort had them"
        paragraphs.append(
            f"Every gene was tested in {counted(screen['patients'], 'patient')} of "
            f"{counted(screen['studies'], 'study', 'studies')}, by a Cox model for each cohort, {adjustment}. Its "
            f"hazard ratios {PER[screen['per']]} were pooled within each end point by random effects."
        )
    return " ".join(paragraphs)


def _gene_sentences(genes: pd.DataFrame, endpoints: dict[str, str], per: str) -> pd.Series:
    """Each gene's strongest finding."""
    best = genes.sort_values(["q_value", "p_value"], kind="stable").drop_duplicates("gene").set_index("gene")
    outlook = pd.Series(np.where(best["hazard_ratio"] > 1, "worse", "better"), best.index)
    finding = (
        "High levels go with a " + outlook + " outcome in " + best["tumour_type"] + " tumours, for "
        + best["endpoint"].map(endpoints) + " (hazard ratio " + best["hazard_ratio"].map("{:.2f}".format) + f" {per})."
    )  # fmt: skip
    return finding.where(
        best["q_value"] <= FDR, f"It predicts survival in no tumour type at a false discovery rate of {FDR}."
    )
