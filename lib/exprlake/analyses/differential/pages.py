"""The report's page for ``differential``."""

import pandas as pd

from exprlake.analyses.differential import figures
from exprlake.analyses.names import of_one_gene
from exprlake.analyses.pages import Blocks, Chart, Grid, Page, enriched_sets, sections_of
from exprlake.analyses.result import Result

_EFFECTS = ["rank", "gene", "feature", "estimate", "std_error", "q_value", "significant"]
_SUPPORT = ["permutation_p", "pooled_p", "tissues", "status"]
_SHRUNK = "The best feature. Effects are shrunk towards the overall one: all the way, if tissues agree within chance."
_STEPS = "The best feature. Within a group, samples are in order of study, so steps are differences between studies."


def pages(result: Result) -> list[Page]:
    genes = Grid(result.frame("genes"), "Significant genes, each by its best feature.")
    sections: dict[str, Blocks] = {
        "Effects": _effects(result),
        "Known genes and new candidates": [genes] if result.settings.known_genes else [],
        "Gene sets": [enriched_sets(result.frame("enrichment"), "among the significant genes")],
        "Checks": _checks(result),
        "Samples": [Grid(_sample_counts(result), "Samples by tissue.")],
    }
    return [Page(result.job.title, sections_of(sections))]


def _effects(result: Result) -> Blocks:
    return [
        Chart(figures.volcano(result), "High grey points rest on few tissues. Click a point to open its gene."),
        Chart(figures.tissue_forest(result), _SHRUNK),
        Chart(figures.profile(result), _STEPS, wide=True),
        Grid(result.frame("effects")[[*_EFFECTS, *_SUPPORT]], "Every feature, best first. Estimates are in log2."),
    ]


def _checks(result: Result) -> Blocks:
    outliers = f"{result.frame('effects')['variance_outlier'].mean():.1%} of the features are box-plot outliers."
    apart = "A group counts if its mean, give or take one SD, excludes the grand mean."
    spread: Blocks = [
        Chart(figures.between_group_variance(result), outliers),
        Chart(figures.distinct_groups(result), apart),
    ]
    if "test" not in result.facts:
        return spread
    return [
        Chart(figures.qq_tests(result), "A feature's own draws cannot go below their floor; the pooled null can."),
        Chart(figures.qq_labels(result), "Points above the line are more evidence than relabelled data give."),
        *spread,
    ]


def _sample_counts(result: Result) -> pd.DataFrame:
    samples = result.frame("samples")
    counts = pd.crosstab(samples["tissue"], samples["side"])
    return counts.assign(studies=samples.groupby("tissue")["study"].nunique()).reset_index()


def gene_facts(result: Result) -> pd.DataFrame:
    """Its change in log2 units, {contrast}, and the tissues in which a 95% interval excludes zero."""
    facts, tissues = of_one_gene(result.frame("effects"))[[*_EFFECTS, "status"]], result.frame("tissues")
    for column, sign in (("higher_in", 1), ("lower_in", -1)):
        clear = tissues[sign * tissues["estimate"] > 1.96 * tissues["std_error"]]
        names = (clear["tissue"] + ", ").astype(object).groupby(clear["feature"]).sum()
        facts = facts.join(names.str.removesuffix(", ").rename(column), on="feature")
    return facts


def methods(result: Result) -> str:
    settings, facts = result.settings, result.facts
    freedom = "Satterthwaite's" if settings.df == "satterthwaite" else "residual"
    permutation = f" and by {facts['draws']:,} {facts['test']}" if "test" in facts else ""
    caution = ", if a cautious t test, which counts only the groups that replicate the effect, agreed"
    caution *= settings.call_by == "model"
    return (
        f"For each {facts['level']}, the linear mixed model {facts['formula']} was fitted by REML to log2 expression, "
        f"in tissues with at least {settings.min_group} samples on each side. The effect of {facts['contrast']} was "
        f"tested by a t test with {freedom} degrees of freedom{permutation}. Features were called at a "
        f"Benjamini-Hochberg false discovery rate of {settings.fdr:g} on the {settings.call_by} p-values{caution}."
    )
