"""The report's pages for ``metagene``: the analysis's own, and one for each of the largest cohorts."""

from exprlake.analyses.metagene import figures
from exprlake.analyses.metagene.chance import RANDOM_SETS
from exprlake.analyses.metagene.tables import DERIVED
from exprlake.analyses.pages import (
    Blocks,
    Chart,
    GeneBlocks,
    GeneSentences,
    GeneTable,
    Grid,
    Page,
    enriched_sets,
    sections_of,
)
from exprlake.analyses.parts import part_of
from exprlake.analyses.result import Result
from exprlake.analyses.signatures.describe import HazardReport
from exprlake.errors import counted

LISTED_HUBS = 500
_GENES = ["rank", "gene", "score", "excess", "p_value", "selected", "seed", "connected_types", "hub_cohorts", "cohorts"]
_HUBS = ["gene", "feature", "connectivity", "lower", "upper", "mean_rank", "p_value", "q_value"]
_TOP_GENES = {
    "excess": "Each gene's mean correlation with the seeds, less its mean correlation with all genes; 0 is chance.",
    "connectivity": "Each gene's rank by connectivity, averaged over the bootstrap; 0.5 is chance.",
}
_NETWORK = "Orange genes are seeds. The best connected genes are shown, each with its strongest links."
_SHARED = "The weighted overlap of two seeds' members; negative where they relate to them in opposite ways."
_WEIGHTS = {"moderated": "moderated inverse variance", "variance": "inverse variance", "samples": "sample size"}
_DIRECTIONS = {"up": "rose with", "down": "fell against", "both": "rose or fell with"}


def pages(result: Result) -> list[Page]:
    """The analysis's own page, followed by those of the largest deriving and validation cohorts."""
    cohorts = result.frame("cohorts")
    report = HazardReport.of(result) if "hazards" in result.facts else None
    sections: dict[str, Blocks] = {
        "The signature": [
            Chart(figures.top_genes(result), _TOP_GENES[result.facts["ranking"]]),
            Chart(figures.seed_network(result), _NETWORK),
            Grid(result.frame("genes")[_GENES], f"Every ranked gene. The cut is a score of {result.facts['cut']:.3g}."),
        ]
    }
    if report:
        others = [name for name in report.cohorts["signature"].unique() if name != DERIVED]
        sections["Survival"] = [*report.blocks([DERIVED]), *_cumulative(result, None)]
        sections["Other signatures"] = report.blocks(others)
    sections["Gene sets"] = [
        enriched_sets(part_of(result, "enrichment", gene_list=DERIVED), "in the signature, seeds aside")
    ]
    sections["Seeds and cohorts"] = [
        Chart(figures.shared_neighbourhoods(result), _SHARED),
        *_literature(result, DERIVED),
        Grid(cohorts.drop(columns="study"), "The deriving cohorts. Those with a network have a page.", "cohort"),
    ]
    names = [*cohorts["cohort"][cohorts["threshold"].notna()], *(report.cohorts_with_pages() if report else [])]
    cohort_pages = [_cohort_page(result, report, name) for name in dict.fromkeys(names)]
    return [Page(result.job.title, sections_of(sections)), *cohort_pages]


def _cohort_page(result: Result, report: HazardReport | None, cohort: str) -> Page:
    sections: dict[str, Blocks] = {
        "Survival": [*report.cohort_blocks(cohort), *_cumulative(result, cohort)] if report else [],
        "Seed network": _cohort_network(result, cohort),
        "Gene sets": [enriched_sets(part_of(result, "enrichment", gene_list=cohort), "among the hubs, seeds aside")],
    }
    return Page(cohort, sections_of(sections), cohort, "cohort")


def _cumulative(result: Result, cohort: str | None) -> Blocks:
    rows = result.frame("survival").dropna(subset="best_size")
    rows = rows[rows["cohort"] == cohort] if cohort else rows.nlargest(1, "events")
    if rows.empty:
        return []
    row = rows.iloc[0]
    caption = f"Adjusted for {row['covariates']}." if rows["covariates"].notna().any() else "Unadjusted."
    if len(part_of(result, "controls", cohort=row["cohort"])):
        caption += " Bands hold 95% of the controls."
    if rows["best_size_p"].notna().any():
        caption += (
            f" The best size is {row['best_size']:.0f}, with p = {row['best_size_p']:.2g} allowing for that choice."
        )
    return [Chart(figures.cumulative_forest(result, row["cohort"]), caption, wide=cohort is None)]


def _cohort_network(result: Result, cohort: str) -> Blocks:
    connectivity = part_of(result, "connectivity", cohort=cohort)
    if connectivity.empty:
        return []
    connected = connectivity[connectivity["connectivity"] > 0]
    return [
        Chart(figures.seed_network(result, cohort), _NETWORK),
        Chart(figures.shared_neighbourhoods(result, cohort), _SHARED),
        *_literature(result, cohort),
        Grid(part_of(result, "seeds", cohort=cohort), "How each seed fits the others."),
        Grid(connected.nlargest(LISTED_HUBS, "connectivity")[_HUBS], "The best connected genes."),
    ]


def _literature(result: Result, cohort: str) -> Blocks:
    if part_of(result, "literature", cohort=cohort).empty:
        return []
    return [Chart(figures.literature_share(result, cohort), "Bars are a standard error; dotted lines are chance.")]


def gene_blocks(result: Result) -> GeneBlocks:
    """Each gene's place in the ranking."""
    genes = result.frame("genes")[_GENES]
    seeds = result.facts["seeds"]
    named = ", ".join(seeds) if len(seeds) <= 3 else f"{len(seeds)} seeds such as {' and '.join(seeds[:2])}"
    ranks = genes[genes["selected"]].set_index("gene")["rank"]
    sentences = f"It is in the signature grown from {named}, at rank " + ranks.astype(str) + "."
    return [GeneSentences(sentences), GeneTable(genes, f"How closely it follows {named}, among {len(genes):,} genes.")]


def methods(result: Result) -> str:
    """The paragraph for a paper's Methods section."""
    settings = result.settings
    facts = result.facts
    deriving = facts["deriving"]
    condition = f" that met the condition {settings.where}" if settings.where else ""
    sentences = [
        f"The signature was derived from {counted(deriving['samples'], 'sample')} of "
        f"{counted(deriving['studies'], 'study', 'studies')}{condition}, with the seeds {', '.join(facts['seeds'])}."
    ]
    if facts["stray_seeds"]:
        sentences.append(
            f"Seeds that correlated negatively with these were dropped: {', '.join(facts['stray_seeds'])}."
        )
    types = counted(len(facts["types"]), "tumour type")
    if facts["ranking"] == "excess":
        sentences.append(
            "Genes were ranked by their mean Spearman correlation with the seeds less that with all genes, pooled over "
            f"{counted(deriving['cohorts'], 'cohort')} of {types} and divided by its moderated spread "
            "over random seed sets."
        )
        cut = (
            f"that {_DIRECTIONS[settings.direction]} the seeds in {settings.types} types, and scored above the best "
            f"gene of {100 * (1 - settings.cut_p):g}% of {RANDOM_SETS} random seed sets"
        )
        if facts["cut_cohorts"] < deriving["cohorts"]:
            cut += f" in the {facts['cut_cohorts']} largest cohorts"
        cut += ", and above sampling error by Bonferroni's rule"
    else:
        sentences.append(
            f"Genes were linked to the seeds that they {_DIRECTIONS[settings.direction]} by Spearman correlation at a "
            f"family-wise level of {settings.alpha:g}, and ranked by their mean link. Ranks were averaged over "
            f"{settings.bootstraps:,} bootstrap resamples, combined within each type by {_WEIGHTS[settings.weights]}, "
            f"and multiplied across {types}."
        )
        cut = f"with a product above {facts['cut']:.3g} that were connected in at least {facts['least_types']} of them"
    sentences.append(
        f"The signature was the top {settings.size} genes." if settings.size else f"It had the genes {cut}."
    )
    sentences.append(
        f"In {counted(facts['networks'], 'cohort')}, hubs were called against {settings.seed_sets:,} random seed sets."
    )
    if "hazards" in facts:
        condition = f" that met the condition {settings.validate}" if settings.validate else ""
        sentences.append(f"It was tested in tumours{condition} whose patients had no part in deriving it.")
        sentences.append(HazardReport.of(result).methods())
    return " ".join(sentences)
