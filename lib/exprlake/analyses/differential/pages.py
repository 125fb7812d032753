"""The report's page for ``differential``, its part of each gene's page, and its Methods."""

from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.differential import figures
from exprlake.analyses.differential.cohorts import UNKNOWN_TISSUE
from exprlake.analyses.differential.figures import Z_95
from exprlake.analyses.differential.summary import samples_compared
from exprlake.analyses.names import of_one_gene
from exprlake.analyses.pages import (
    MAX_FOREST_STUDIES,
    Blocks,
    Chart,
    GeneBlocks,
    GeneForest,
    GeneSentences,
    GeneTable,
    Grid,
    Page,
    enriched_sets,
    sections_of,
)
from exprlake.analyses.result import Result
from exprlake.analyses.shared_columns import ENRICHED_FDR
from exprlake.errors import counted

_EFFECTS = ["rank", "gene", "feature", "estimate", "std_error", "q_value", "significant", "studies", "tissues", "i2"]
_SUPPORT = ["prediction_low", "prediction_high", "leave_one_out_q", "permutation_p", "status"]


def pages(result: Result) -> list[Page]:
    """The analysis's one page: effects, genes, gene sets, agreement between studies, and checks."""
    genes = Grid(result.frame("genes"), "Significant genes, each by its best feature.")
    sections: dict[str, Blocks] = {
        "Effects": _effects(result),
        "Known genes and new candidates": [genes] if result.settings.known_genes else [],
        "Gene sets": _gene_sets(result),
        "Agreement between studies": _agreement(result),
        "Checks": _checks(result),
    }
    return [Page(result.job.title, sections_of(sections))]


def _effects(result: Result) -> Blocks:
    fdr = result.settings.fdr
    volcano = f"Coloured points pass a false discovery rate of {fdr:g}. Click a point to open its gene."
    blocks: Blocks = [Chart(figures.volcano(result), volcano)]
    if len(result.frame("agreement")) > 1:
        caption = "The best feature: the effect that each study shows, and the pooled one, with 95% intervals."
        blocks.append(Chart(figures.study_forest(result), caption + _largest_only(result, "most precise")))
    steps = "The best feature. Within a group, samples are in order of study, so steps are differences between studies."
    return [
        *blocks,
        Chart(figures.profile(result), steps + _largest_only(result, "largest"), wide=True),
        Grid(result.frame("effects")[[*_EFFECTS, *_SUPPORT]], "Every feature, best first. Estimates are in log2."),
    ]


def _largest_only(result: Result, which: str) -> str:
    is_cut = len(result.frame("agreement")) > MAX_FOREST_STUDIES
    return f" Only the {MAX_FOREST_STUDIES} {which} studies are shown." if is_cut else ""


def _gene_sets(result: Result) -> Blocks:
    blocks: Blocks = []
    sets = result.frame("gene_sets")
    if (sets["q_value"] <= ENRICHED_FDR).any():
        caption = f"The clearest of the sets that pass a false discovery rate of {ENRICHED_FDR:g}."
        blocks.append(Chart(figures.gene_set_ranking(result), caption, wide=True))
    blocks.append(Grid(sets, "Each set against the other tested genes, best first."))
    blocks.append(enriched_sets(result.frame("enrichment"), "among the significant genes"))
    return blocks


def _agreement(result: Result) -> Blocks:
    agreement = result.frame("agreement")
    table = Grid(agreement, "How each study was modelled, and how its effects compare with the others'.")
    if agreement["agreement"].isna().all():
        return [table]
    caption = "The studies that agree least come first. A clearly negative value suggests swapped labels."
    return [Chart(figures.study_agreement(result), caption), table]


def _checks(result: Result) -> Blocks:
    blocks: Blocks = []
    if "test" in result.facts and result.facts["draws"] > 1:
        floor = f"A feature's own draws cannot go below {result.facts['floor']:.2g}; the pooled null can."
        blocks.append(Chart(figures.qq_tests(result), floor))
        evidence = f"Points above the line are more evidence than {result.facts['test']} give."
        blocks.append(Chart(figures.qq_labels(result), evidence))
    if "formula" in result.facts:
        outliers = f"{result.frame('effects')['variance_outlier'].mean():.1%} of the features are box-plot outliers."
        blocks.append(Chart(figures.between_group_variance(result), outliers))
        apart = "A group counts if its mean, give or take one SD, excludes the grand mean."
        blocks.append(Chart(figures.distinct_groups(result), apart))
    return blocks


def gene_blocks(result: Result) -> GeneBlocks:
    """A sentence, a forest of observed and pooled effects, and the rows of each gene's features."""
    effects = of_one_gene(result.frame("effects"))
    best = effects.dropna(subset="estimate").drop_duplicates("gene")
    contrast = result.facts["contrast"]
    caption = "Each study's own effect, and the effects pooled from them, with 95% intervals."
    return [
        GeneSentences(_gene_sentences(result, best)),
        GeneForest(
            _forest_rows(result, best),
            f"{contrast} in each study",
            f"{contrast} (log2)",
            caption + _largest_only(result, "largest"),
        ),
        GeneTable(effects[[*_EFFECTS, *_SUPPORT]], f"Its change in log2 units, {contrast}."),
    ]


def _gene_sentences(result: Result, best: pd.DataFrame) -> pd.Series:
    sides = result.facts["side_names"]
    is_slope = len(sides) == 1
    number = result.facts["contrast"].removeprefix("one unit of ")
    fdr = result.settings.fdr
    sentences = []
    columns = [best[name].tolist() for name in ("estimate", "q_value", "significant", "studies", "tissues")]
    for estimate, q_value, is_significant, studies, tissues in zip(*columns, strict=True):
        evidence = counted(studies, "study", "studies") + (f" of {tissues} tissues" if tissues > 1 else "")
        size = f"log2 change {estimate:+.2f}"
        if np.isnan(q_value):
            sentences.append(f"It was not tested for {result.facts['contrast']}: it has an effect in only {evidence}.")
            continue
        if is_significant and is_slope:
            finding = f"{'rises' if estimate > 0 else 'falls'} with {number}"
        elif is_significant:
            finding = f"is {'higher' if estimate > 0 else 'lower'} in {sides[0]} than in {sides[1]}"
        else:
            relation = f"with {number}" if is_slope else f"between {sides[0]} and {sides[1]}"
            finding = f"shows no overall change {relation} at a false discovery rate of {fdr:g}"
        sentences.append(f"It {finding} ({size}, q = {q_value:.2g}, in {evidence}).")
    return pd.Series(sentences, best["gene"].to_numpy(), dtype=object)


def _forest_rows(result: Result, best: pd.DataFrame) -> pd.DataFrame:
    """Each gene's best feature in the largest studies, in each tissue that has several, and overall."""
    agreement = result.frame("agreement")
    sides = result.facts["side_names"]
    shown = agreement.assign(size=agreement[["cases", "controls"]].sum(axis=1)).nlargest(MAX_FOREST_STUDIES, "size")
    shown["detail"] = [
        f"{cases:.0f} samples" if len(sides) == 1 else f"{sides[0]}: {cases:.0f}, {sides[1]}: {controls:.0f}"
        for cases, controls in zip(shown["cases"], shown["controls"], strict=True)
    ]
    columns = ["feature", "study", "tissue", "estimate", "std_error"]
    studies = result.select("studies", columns, study=shown["study"].unique())
    studies = studies.merge(shown[["study", "tissue", "detail"]], on=["study", "tissue"])
    parts = [studies.assign(label=studies["study"], group=studies["tissue"], pooled=False)]

    studies_of_tissue = agreement["tissue"].value_counts()
    if len(studies_of_tissue) > 1:
        tissues = result.select("tissues", tissue=studies_of_tissue.index[studies_of_tissue > 1])
        tissues = tissues[tissues["studies"] > 1]
        parts.append(tissues.assign(label="all " + tissues["tissue"], group=tissues["tissue"], pooled=True))
    if len(agreement) > 1:
        parts.append(best[["feature", "estimate", "std_error"]].assign(label="all studies", pooled=True))

    rows = pd.concat(parts, ignore_index=True).merge(best[["feature", "gene"]], on="feature")
    if result.facts["tissue_names"] == [UNKNOWN_TISSUE]:
        rows["group"] = None
    margin = Z_95 * rows["std_error"]
    rows = rows.assign(lower=rows["estimate"] - margin, upper=rows["estimate"] + margin)
    return rows[["gene", "label", "group", "pooled", "detail", "estimate", "lower", "upper"]]


def methods(result: Result) -> str:
    """The paragraph of the Methods page."""
    facts = result.facts
    settings = result.settings
    sentences = [f"The effect of {facts['contrast']} on log2 expression was estimated in {samples_compared(facts)}."]
    if facts["method"] == "sample level":
        freedom = "Satterthwaite's" if facts["df"] == "satterthwaite" else "residual"
        sentences.append(
            f"For each {facts['level']}, the linear mixed model {facts['formula']} was fitted by REML, in tissues "
            f"with at least {facts['min_group']} samples on each side, and the effect was tested by a t test with "
            f"{freedom} degrees of freedom."
        )
        if "voom weights" in facts["study_models"]:
            sentences.append("Counts were filtered by expression, normalised by TMM, and weighted by voom.")
        if facts.get("moderated"):
            sentences.append("Residual variances were moderated by empirical Bayes (after Hoffman and Roussos 2021).")
    else:
        sentences += _study_methods(facts)
        sentences += _pooling_methods(facts)
    if "test" in facts:
        sentences.append(f"A permutation test used up to {facts['draws']:,} {facts['test']}.")

    rate = "Benjamini-Hochberg false discovery rate"
    if settings.call_by == "permutation":
        rate += " on the permutation p-values"
    elif facts["method"] == "pooled" and facts["null_share"] < 1:
        rate = f"false discovery rate (Storey's q-value, with {facts['null_share']:.0%} taken to be unchanged)"
    sentences.append(f"{facts['level'].capitalize()}s were called at a {rate} of {settings.fdr:g}.")
    if len(result.frame("gene_sets")):
        sentences.append(
            "Gene sets were compared with the other genes on the signed statistic, within strata of the number of "
            "studies, allowing for the correlation between their members (after Wu and Smyth 2012)."
        )
    if len(result.frame("enrichment")):
        sentences.append("Overlaps with the significant genes were tested by the hypergeometric distribution.")
    return " ".join(sentences)


def _study_methods(facts: dict[str, Any]) -> list[str]:
    adjustment = f", adjusted for {', '.join(facts['covariates'])}," if facts["covariates"] else ""
    where = "In each study and tissue, a" if facts["method"] == "pooled" else "A"
    sentences = [
        f"{where} linear model{adjustment} was fitted to each {facts['level']}, with empirical Bayes moderation of "
        "the variances (Smyth 2004)."
    ]
    wording = {
        "paired": "samples paired by patient",
        "partly paired": "a random effect of the patient",
        "voom weights": "counts filtered by expression, normalised by TMM and weighted by voom (Law et al. 2014)",
    }
    designs = [
        wording.get(model, model) + (f" in {counted(count, 'study', 'studies')}" if facts["method"] == "pooled" else "")
        for model, count in facts["study_models"].items()
        if model != "unpaired"
    ]
    if designs:
        sentences.append(f"The design was as follows: {'; '.join(designs)}.")
    if facts["centred"]:
        names = ", ".join(facts["centred"])
        sentences.append(f"In {names}, where most features moved one way, each sample was first median-centred.")
    return sentences


def _pooling_methods(facts: dict[str, Any]) -> list[str]:
    sentences = []
    if facts["method"] == "pooled":
        has_tissues = len(facts["tissue_names"]) > 1
        levels = "studies and tissues" if has_tissues else "studies"
        needed = counted(facts["min_studies"], "study", "studies")
        if has_tissues:
            needed += f" and {counted(facts['min_tissues'], 'tissue')}"
        order = " within each tissue and then over tissues" if has_tissues else ""
        sentences += [
            f"For each {facts['level']} measured in at least {needed}, the standardised effects were divided by each "
            f"study's scale, and their mean was tested in a model with random effects of {levels}, whose variances "
            "were integrated over a distribution estimated from all features.",
            f"Log2 effects were pooled{order} by the method of DerSimonian and Laird.",
        ]
    if "formula" in facts:
        sentences.append(f"Variance components are from the linear mixed model {facts['formula']}, fitted by REML.")
    return sentences
