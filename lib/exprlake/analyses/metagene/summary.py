"""The findings and the caveats, in sentences."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.metagene.derivation.tables import COHORTS, ENRICHMENT, GENES, SEEDS
from exprlake.analyses.metagene.settings import MetageneSettings
from exprlake.analyses.metagene.tables import DERIVED
from exprlake.analyses.metagene.validation.tables import POOLED, SURVIVAL
from exprlake.analyses.shared_columns import ENRICHED_FDR
from exprlake.errors import counted, few
from exprlake.lake.schema import Table

Results = Mapping[Table, pd.DataFrame]
ADJUSTMENT = {
    "full": "adjusted for each cohort's clinical covariates",
    "stepwise": "adjusted for the covariates that backward selection kept",
    "alone": "unadjusted",
}
_UNUSED = {"too_few_seeds": "have under two seeds that vary", "no_connections": "connect no gene to a seed"}


def summarise(results: Results, facts: dict[str, Any], settings: MetageneSettings) -> list[str]:
    genes, cohorts = results[GENES], results[COHORTS].query("status == 'ok'")
    chosen, random = genes[genes["selected"]], facts["random_seeds_pass"]
    lines = [
        f"{counted(len(facts['seeds']), 'seed')} in {counted(len(cohorts), 'cohort')} "
        f"({counted(int(cohorts['samples'].sum()), 'sample')}; {few(facts['types'], 8)}) give a signature of "
        f"{counted(len(chosen), 'gene')}, with {counted(int(chosen['seed'].sum()), 'seed')} among them."
    ]
    if len(others := genes["gene"][~genes["seed"]]):
        lines.append(f"Seeds aside, the ranking is led by {', '.join(others[:8])}.")
    lines.append(
        f"The cut controls no error rate: without the bootstrap the seeds pass {counted(facts['seeds_pass'], 'gene')}, "
        f"and {len(random)} sets of random seeds a median of {np.median(random):g} (at most {max(random):,})."
    )
    enriched = results[ENRICHMENT].reindex(columns=["gene_list", "gene_set", "q_value"])
    if len(best := enriched[(enriched["gene_list"] == DERIVED) & (enriched["q_value"] <= ENRICHED_FDR)]):
        lines.append(f"The signature is enriched for {few(best['gene_set'], 3)}.")
    if chosen.empty:
        lines.append("With no signature there is nothing to test; --size takes the top genes whatever their score.")
    return lines + _survival(results, settings)


def _headline(pooled: pd.DataFrame, model: str) -> pd.DataFrame:
    """Each signature's pooled estimate: over the independent cohorts, if there are any."""
    rows = pooled[(pooled["model"] == model) & (pooled["method"] == "random effects")]
    return rows.drop_duplicates("signature", keep="last")


def _survival(results: Results, settings: MetageneSettings) -> list[str]:
    survival, lines = results[SURVIVAL], []
    pooled = _headline(results[POOLED], settings.model)
    for row in pooled[pooled["signature"] == DERIVED].to_dict("records"):
        fitted = survival[survival["status"] == "ok"]
        if row["overlapping"]:
            cohorts = f"{counted(row['cohorts'], 'cohort')} that overlap the derivation"
        else:
            cohorts, fitted = counted(row["cohorts"], "independent cohort"), fitted[fitted["overlap"].isna()]
        lines.append(
            f"Over {cohorts} ({counted(int(row['events']), 'event')}), the highest score has "
            f"{row['hazard_ratio']:.3g} times the hazard of the lowest (95% limits {row['lower']:.3g} to "
            f"{row['upper']:.3g}, p = {row['p_value']:.2g}), {ADJUSTMENT[settings.model]}."
        )
        sure, beating = fitted["hazard_ratio"][fitted["p_value"] < 0.05], (fitted["random_p"] < 0.05).sum()
        control = f"; the signature beats random ones in {beating}" if fitted["random_p"].notna().any() else ""
        lines.append(
            f"At p < 0.05 the hazard is higher in {(sure > 1).sum()} of them and lower in {(sure < 1).sum()}{control}."
        )
    if len(survival) and not (survival["status"] == "ok").any():
        lines.append("No validation cohort could be tested; the notes say why.")
    for reason, rows in survival.dropna(subset="overlap").groupby("overlap"):
        lines.append(f"Not independent tests ({reason}): {few(rows['cohort'], 12)}.")
    return lines


def derivation_notes(results: Results, settings: MetageneSettings) -> list[str]:
    cohorts, seeds, notes = results[COHORTS], results[SEEDS], []
    for status, reason in _UNUSED.items():
        if len(names := cohorts["cohort"][cohorts["status"] == status]):
            notes.append(f"Skipped the cohorts that {reason}: {few(names, 30)}.")
    for missing, rows in cohorts.dropna(subset="missing_seeds").groupby("missing_seeds"):
        notes.append(f"{few(rows['cohort'], 30)}: dropped the seeds {missing} (absent, constant or with many gaps).")
    if filled := int(cohorts["filled"].sum()):
        notes.append(f"Filled {counted(filled, 'missing value')} with the feature's median in its cohort.")
    seeds = seeds[seeds["cohort"].isin(cohorts["cohort"][cohorts["status"] == "ok"])]
    for flag, doubt in (("opposite", "run opposite to the others"), ("isolated", "share no more than random seeds")):
        shares = (seeds["flag"] == flag).groupby(seeds["gene"]).mean()
        if len(doubtful := shares.index[shares > 0.5]):
            notes.append(f"In most cohorts these seeds {doubt}, but they are kept: {few(doubtful, 30)}.")
    if 10 / (settings.seed_sets + 1) > settings.hub_p:
        notes.append(f"{settings.seed_sets:,} seed sets are too coarse for hubs at p < {settings.hub_p:g}.")
    return notes
