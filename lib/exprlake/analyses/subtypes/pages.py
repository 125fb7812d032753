"""The report's pages for ``subtypes``: the signature and the calls, and a page for each comparison of two cohorts."""

import pandas as pd

from exprlake.analyses.names import of_one_gene
from exprlake.analyses.pages import Blocks, Chart, GeneBlocks, GeneTable, Grid, Page, sections_of
from exprlake.analyses.result import Result
from exprlake.analyses.subtypes import figures
from exprlake.analyses.subtypes.summary import COMPARISON, verdict
from exprlake.errors import counted

_SIGNATURE = ["rank", "gene", "feature", "d", "difference", "q_value", "selected", "status"]
_VERDICTS = ["comparison", "merge", "equivalent", "clusters", "overlaps", "predicts"]
_CLUSTERING = ["merge", "clusters", "recall_a", "recall_b", "precision", "separation", "separation_p", "cohort_p"]
_OVERLAP = ["merge", "overlaps", "features", "top", "overlap", "same_sign", "overlap_p", "overlap_formula_p", "leading"]
_TREE = "The samples' tree is of all shared features, and the best node is the branch most like the subtype."


def pages(result: Result) -> list[Page]:
    """The analysis's own page, followed by one for each comparison of two cohorts."""
    equivalence = result.frame("equivalence")
    names = [f"{a} and {b}, against {against}" for a, b, against in equivalence[COMPARISON].to_numpy()]
    equivalence["comparison"] = names
    sections: dict[str, Blocks] = {
        "Equivalence": _equivalence(result, equivalence),
        "Signature": [
            Chart(figures.sam_plot(result), "Coloured features pass the false discovery rate.", wide=True),
            Grid(result.frame("signature")[_SIGNATURE], "Every feature, strongest first."),
        ],
        "Calls": _calls(result),
    }
    comparisons = [
        _comparison_page(result, str(name), rows) for name, rows in equivalence.groupby("comparison", sort=False)
    ]
    return [Page(result.job.title, sections_of(sections)), *comparisons]


def _equivalence(result: Result, equivalence: pd.DataFrame) -> Blocks:
    if equivalence.empty:
        return []
    best = int(equivalence["equivalent"].to_numpy().argmax())
    return [
        Grid(equivalence[_VERDICTS], "Each name leads to the comparison's trees, components and tests.", "comparison"),
        Chart(figures.dendrogram(result, best), f"{equivalence['comparison'][best]}. {_TREE}", wide=True),
    ]


def _calls(result: Result) -> Blocks:
    calls = result.frame("calls")
    if calls["margin"].isna().all():
        return []
    by_likeness = calls.sort_values("margin", ascending=False).drop(columns=["pc1", "pc2"])
    return [
        Chart(figures.margins(result), "Samples above 0 are called. Labelled ones trained the classifier.", wide=True),
        Chart(figures.all_cohorts(result), "Components of the classifier's features.", wide=True),
        Grid(by_likeness, "Every sample, first those most like the subtype."),
    ]


def _comparison_page(result: Result, name: str, rows: pd.DataFrame) -> Page:
    first = rows.iloc[0]
    predictions = result.frame("predictions")
    both = predictions[["trained_on", "tested_on"]].isin([first["study_a"], first["study_b"]]).all(axis=1)
    predictions = predictions[both & (predictions["against"] == first["against"])].drop(columns="against")
    sections: dict[str, Blocks] = {
        "Joint clustering": [
            f"These two are {verdict(rows)}.",
            Grid(
                rows[_CLUSTERING], "The best node must hold most of each cohort's subtype, and be mostly the subtype."
            ),
            *(Chart(figures.components(result, row), "Components of all shared features.") for row in rows.index),
            *(Chart(figures.dendrogram(result, row), _TREE, wide=True) for row in rows.index),
        ],
        "Signature overlap": [Grid(rows[_OVERLAP], "XPN can inflate an overlap; median centring cannot.")],
        "Cross-prediction": [
            Grid(predictions, "Each cohort is centred alone, and never sees the other's samples."),
            Chart(figures.cross_prediction(result, rows.index[0]), "Samples above 0 are called.", wide=True),
        ],
    }
    return Page(name, sections_of(sections), name, "comparison")


def gene_blocks(result: Result) -> GeneBlocks:
    """For each gene's page: its rows of the signature."""
    subtype = result.settings.subtype
    caption = f"Its log2 difference in {subtype} samples, and SAM's score d. Selected genes make the signature."
    return [GeneTable(of_one_gene(result.frame("signature"))[_SIGNATURE], caption)]


def methods(result: Result) -> str:
    """The paragraph for a paper's Methods section."""
    settings = result.settings
    facts = result.facts
    sentences = [
        f"The analysis took {facts['samples_used']:,} samples of {counted(facts['studies_used'], 'study', 'studies')}."
    ]
    if len(result.frame("equivalence")):
        tests = "by relabelling within cohorts" if settings.tests == "permutation" else "by formula"
        sentences.append(
            "Pairs of labelled cohorts were compared by average-linkage clustering with a Fasano-Franceschini test on "
            f"two principal components, by the overlap of their strongest SAM features (both with p-values {tests}), "
            f"and by predicting each from the other, at a level of {settings.alpha:g}."
        )
    sentences.append(
        f"The signature of {settings.subtype} came from SAM (Tusher et al. 2001; s0 = {facts['s0']:.3g}; "
        f"{facts['relabellings']:,} relabellings within cohorts) at a false discovery rate of {settings.fdr:g}, from "
        f"the {settings.fdr_rule} number of false calls."
    )
    used = int(result.frame("signature")["classifies"].sum())
    if used:
        sentences.append(
            f"Samples were assigned to the nearest class centroid on {counted(used, facts['level'])} of it, each "
            "cohort being centred and scaled alone."
        )
    return " ".join(sentences)
