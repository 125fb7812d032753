"""The job, and the two queries that answer the same questions without storing anything."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from exprlake.analyses.context import Context, Outcome, query_context
from exprlake.analyses.signatures.clinical import followed_samples
from exprlake.analyses.signatures.cohorts import Cohorts, cohorts_of
from exprlake.analyses.signatures.describe import DRAWN_SIGNATURES, HazardReport, endpoint_name, write_figures
from exprlake.analyses.signatures.hazards import fit_signatures
from exprlake.analyses.signatures.scoring import note_opposed, signature_rows
from exprlake.analyses.signatures.sources import GivenSignature, Signatures, named_sources, sources_or_metagene
from exprlake.analyses.signatures.tables import ALL_TYPES
from exprlake.analyses.survival.genes import GeneScreen
from exprlake.analyses.survival.settings import PrognosisSettings, ScreenSettings, SurvivalSettings
from exprlake.analyses.survival.tables import GENES, HAZARDS, WEIGHTS
from exprlake.compendium.handle import Handle
from exprlake.errors import counted, few

FDR = 0.05
MAX_COHORT_ROWS = 5_000_000
"""Beyond so many cohorts times genes, ``screen`` returns the pooled rows alone."""
_DESCRIBED_POOLS = 3
_FIGURES_OF_CURVES = 6
_SCREEN_COLUMNS = [
    *("cohort", "gene", "hazard_ratio", "lower", "upper", "p_value", "q_value", "adjusted_hazard_ratio"),
    *("adjusted_p_value", "endpoint", "cohorts", "i_squared", "status", "samples", "events"),
    *("adjusted_lower", "adjusted_upper", "likelihood_ratio_p", "tumour_type"),
]


def run(context: Context[SurvivalSettings]) -> Outcome:
    """Test the named signatures on survival, and every single gene if asked or if none is named."""
    settings = context.settings
    sources = named_sources(context)
    cohorts = cohorts_of(context, followed_samples(context, settings.where))
    tables: dict[Any, pd.DataFrame] = {}
    summary = []
    facts = {}
    tested: set[str] = set()
    if sources:
        report, tables[WEIGHTS] = _test(context, cohorts, sources)
        tables |= dict(zip(HAZARDS, report.hazards[:4], strict=True))
        summary += report.sentences()
        facts["hazards"] = report.facts
        tested |= set(report.hazards.models.query("status == 'ok'")["cohort"])
    if settings.every_gene or not sources:
        genes = GeneScreen(context, cohorts)
        tables[GENES] = genes.pooled()
        summary += _screen_sentences(tables[GENES])
        screened = genes.cohorts[genes.cohorts["status"] == "ok"]
        facts["screen"] = {
            "per": settings.per,
            "patients": int(screened["samples"].sum()),
            "studies": screened["study"].nunique(),
            "covariates": sorted({name for names in screened["covariates"] if names for name in names.split(", ")}),
        }
        tested |= set(screened["cohort"])
    names = cohorts.sample_names()
    context.drop(names, ~names["cohort"].isin(tested), "of cohorts in which nothing could be tested")
    return Outcome(tables, summary, facts)


def prognosis(lake: Handle, settings: PrognosisSettings) -> pd.DataFrame:
    """Each signature's hazard ratio in each cohort with follow-up, and pooled within each end point."""
    with query_context(lake, settings) as context:
        sources = sources_or_metagene(context)
        cohorts = cohorts_of(context, followed_samples(context, settings.where))
        report, weights = _test(context, cohorts, sources)
        context.notes += report.sentences()
        if settings.figures:
            drawn = report.signatures[:DRAWN_SIGNATURES]
            write_figures(settings.figures, [c for name in drawn for c in report.charts(name, _FIGURES_OF_CURVES)])
            context.notes.append(f"Wrote {settings.figures}")
        opposed = weights[weights["opposed"]].groupby("signature")["gene"].agg(", ".join)
        return report.table().join(opposed.rename("opposed_genes"), on="signature")


def screen(lake: Handle, settings: ScreenSettings) -> pd.DataFrame:
    """Every gene's hazard ratio: pooled within each end point, and then in each cohort. Each part is best first."""
    with query_context(lake, settings) as context:
        cohorts = cohorts_of(context, followed_samples(context, settings.where))
        genes = GeneScreen(context, cohorts)
        pooled = genes.pooled()
        context.notes += _screen_sentences(pooled)
        is_widest = _is_widest(pooled)[pooled["cohorts"] > 1]
        pooled = pooled[pooled["cohorts"] > 1]
        pooled = pooled.assign(cohort=("pooled (" + pooled["tumour_type"] + ")").mask(is_widest, "pooled"), status="ok")
        parts = [pooled[is_widest].sort_values("p_value", kind="stable"), pooled[~is_widest]]
        if sum(view.reader.shape[1] for view in cohorts.views) <= MAX_COHORT_ROWS:
            parts.append(genes.by_cohort().assign(cohorts=1))
        else:
            context.notes.append("The cohorts are too many to list, so only pooled rows are given.")
        return pd.concat(parts, ignore_index=True).reindex(columns=_SCREEN_COLUMNS)


def _test(
    context: Context[Any], cohorts: Cohorts, sources: Mapping[str, GivenSignature]
) -> tuple[HazardReport, pd.DataFrame]:
    """The signatures' models, and the rows of ``WEIGHTS``."""
    signatures = Signatures.match(context, sources, cohorts.aligned.features)
    signatures.require_measured(context)
    report = HazardReport(fit_signatures(context, cohorts, signatures))
    report.require_an_estimate()
    context.notes += report.notes()
    return report, signature_rows(signatures, note_opposed(context, cohorts, signatures))


def _is_widest(genes: pd.DataFrame) -> pd.Series:
    """Marks the rows of the pool that has all cohorts of its end point."""
    is_of_all = genes["tumour_type"] == ALL_TYPES
    return is_of_all | ~is_of_all.groupby(genes["endpoint"]).transform("any")


def _screen_sentences(genes: pd.DataFrame) -> list[str]:
    """For the tumour types and end points with the most events."""
    by_type = genes[genes["tumour_type"] != ALL_TYPES]
    pools = [rows for _, rows in by_type.groupby(["endpoint", "tumour_type"])]
    pools.sort(key=lambda rows: -rows["events"].max())
    lines = []
    for rows in pools[:_DESCRIBED_POOLS]:
        passing = rows[rows["q_value"] <= FDR]
        line = (
            f"For {endpoint_name(rows['endpoint'].iloc[0])} in {rows['tumour_type'].iloc[0]} "
            f"({counted(int(rows['cohorts'].max()), 'cohort')}), {len(passing):,} of {counted(len(rows), 'gene')} "
            f"are prognostic at a false discovery rate of {FDR}."
        )
        for outlook, own in (("Worse", passing["hazard_ratio"] > 1), ("Better", passing["hazard_ratio"] < 1)):
            if own.any():
                line += f" {outlook} when high: {few(passing['gene'][own][:5])}."
        lines.append(line)
    return lines
