"""The report's pages for ``metagene``: the analysis's own, and one per cohort."""

import pandas as pd

from exprlake.analyses.metagene import figures
from exprlake.analyses.metagene.summary import ADJUSTMENT
from exprlake.analyses.metagene.tables import DERIVED
from exprlake.analyses.pages import Blocks, Chart, Grid, Page, enriched_sets, sections_of
from exprlake.analyses.parts import part_of
from exprlake.analyses.result import Result
from exprlake.errors import counted, few

DRAWN_SIGNATURES, LISTED_HUBS = 8, 500
_GENES = ["rank", "gene", "score", "selected", "seed", "connected_types", "hub_cohorts", "cohorts"]
_RATIO = ["hazard_ratio", "lower", "upper", "p_value"]
_FIT = [*_RATIO, "overlap", "status", "samples", "events", "coverage", "covariates"]
_SURVIVAL_CHECKS = ["random_p", "best_size", "best_size_p", "proportional_p"]
_HUBS = ["gene", "feature", "connectivity", "lower", "upper", "mean_rank", "p_value", "q_value"]
_NETWORK = "Orange genes are seeds. The best connected genes are shown, each with its strongest links."
_SHARED = "The weighted overlap of two seeds' members; negative where they relate to them in opposite ways."
_CURVES = "Patients above and below the median score, with 95% limits. Ticks are censored."
_CUMULATIVE = (
    "Bands hold 95% of the controls. The best point flatters: quote the whole signature, or the corrected best size p."
)


def pages(result: Result) -> list[Page]:
    cohorts, models = result.frame("cohorts"), result.frame("models")
    signature: Blocks = [
        Chart(
            figures.top_genes(result), "Each gene's rank by connectivity, averaged over the bootstrap; 0.5 is chance."
        ),
        Chart(figures.seed_network(result), _NETWORK),
        Grid(result.frame("genes")[_GENES], f"Every ranked gene. The cut is a score of {result.facts['cut']:.3g}."),
    ]
    derivation: Blocks = [
        Chart(figures.shared_neighbourhoods(result), _SHARED),
        *_literature(result, DERIVED),
        Grid(cohorts.drop(columns=["study", "fingerprint"]), "Each cohort has a page of its own.", "cohort"),
    ]
    sections: dict[str, Blocks] = {
        "The signature": signature,
        "Survival": _survival(result),
        "Other signatures": _other_signatures(result),
        "Gene sets": [enriched_sets(part_of(result, "enrichment", gene_list=DERIVED), "in the signature, seeds aside")],
        "Seeds and cohorts": derivation,
    }
    names = dict.fromkeys([*cohorts["cohort"], *models["cohort"]])
    return [Page(result.job.title, sections_of(sections)), *(_cohort_page(result, name) for name in names)]


def _survival(result: Result) -> Blocks:
    survival, pooled = result.frame("survival"), result.frame("pooled")
    if survival.empty:
        return []
    shown = survival[["cohort", *_FIT[:-1], *_SURVIVAL_CHECKS, "covariates"]]
    table = Grid(shown, "The primary model in each cohort. Random p compares it with random signatures.", "cohort")
    if not (survival["status"] == "ok").any():
        return [table]
    caption = f"Highest score against lowest, {ADJUSTMENT[result.settings.model]}."
    caption += " Grey is no independent test." * bool(survival["overlap"].notna().any())
    return [
        Chart(figures.hazard_ratios(result), caption),
        Chart(figures.kaplan_meier(result), f"The cohort with the most events, independent if any is. {_CURVES}"),
        Chart(figures.cumulative_forest(result), _CUMULATIVE, wide=True),
        table,
        Grid(pooled[pooled["signature"] == DERIVED].drop(columns="signature"), "Pooled over cohorts."),
    ]


def _other_signatures(result: Result) -> Blocks:
    models, pooled = (rows[rows["signature"] != DERIVED] for rows in map(result.frame, ("models", "pooled")))
    if models.empty:
        return []
    drawn = models["signature"][models["status"] == "ok"].unique()[:DRAWN_SIGNATURES]
    return [
        *(Chart(figures.hazard_ratios(result, name)) for name in drawn),
        Grid(models[["signature", "cohort", "model", *_FIT]], "Every signature, cohort and model.", "cohort"),
        Grid(pooled, "Pooled over cohorts."),
    ]


def _cohort_page(result: Result, cohort: str) -> Page:
    sections: dict[str, Blocks] = {
        "Survival": _cohort_survival(result, cohort),
        "Seed network": _cohort_network(result, cohort),
        "Gene sets": [enriched_sets(part_of(result, "enrichment", gene_list=cohort), "among the hubs, seeds aside")],
    }
    return Page(cohort, sections_of(sections), cohort, "cohort")


def _cohort_survival(result: Result, cohort: str) -> Blocks:
    if (models := part_of(result, "models", cohort=cohort)).empty:
        return []
    blocks: Blocks = [f"This cohort is no independent test: {reason}." for reason in models["overlap"].dropna()[:1]]
    if len(part_of(result, "curves", cohort=cohort)):
        blocks.append(Chart(figures.kaplan_meier(result, cohort), _CURVES))
    if len(part_of(result, "forest", cohort=cohort, control="none")):
        blocks.append(Chart(figures.cumulative_forest(result, cohort), _CUMULATIVE))
    return [
        *blocks,
        Grid(models[["signature", "model", *_FIT, "remark"]], "The score in each model."),
        Grid(part_of(result, "terms", cohort=cohort), "Every coefficient."),
    ]


def _cohort_network(result: Result, cohort: str) -> Blocks:
    connectivity = part_of(result, "connectivity", cohort=cohort)
    if (connected := connectivity[connectivity["connectivity"] > 0]).empty:
        statuses = part_of(result, "cohorts", cohort=cohort)["status"]
        return [
            f"Not used to derive the signature: {status.replace('_', ' ')}." for status in statuses if status != "ok"
        ]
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


def gene_facts(result: Result) -> pd.DataFrame:
    """How closely it follows the seed genes over all tumour types. Selected genes make the signature."""
    return result.frame("genes")[_GENES]


def methods(result: Result) -> str:
    settings, facts = result.settings, result.facts
    weights = {"moderated": "moderated inverse variance", "variance": "inverse variance", "samples": "sample size"}
    cut = (
        f"the top {settings.size}"
        if settings.size
        else f"those with a product above {facts['cut']:.3g} that were connected in at least {facts['least_types']} of "
        f"{counted(len(facts['types']), 'type')}"
    )
    text = (
        f"In each of {counted(result.frame('samples')['cohort'].nunique(), 'cohort')}, "
        f"genes were linked to the seeds ({few(facts['seeds'], 200)}) by Spearman correlation at a "
        f"family-wise level of {settings.alpha:g}, and ranked by their mean link (direction: {settings.direction}). "
        f"Hubs were called against {settings.seed_sets:,} random seed sets. Ranks were averaged over "
        f"{settings.bootstraps:,} bootstrap resamples, combined within tumour types by {weights[settings.weights]}, "
        f"and multiplied across types; the signature's genes were {cut}. A sample's score was the rank, from 0 to 1 "
        f"within its cohort, of their median {'z-score' if settings.scoring == 'z-score' else 'log2 value'}."
    )
    if result.frame("models").empty:
        return text
    return (
        f"{text} It was tested in Cox models with {settings.ties.capitalize()}'s rule for ties, "
        f"{ADJUSTMENT[settings.model]}, compared with {settings.random_sets:,} random signatures, and pooled by "
        "DerSimonian and Laird's method. Cohorts were compared by their values for shared specimens. Those that "
        "overlapped the derivation were not counted as independent, and a patient of two cohorts was pooled once."
    )
