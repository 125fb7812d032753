"""The run's findings, in sentences."""

from typing import Any

import pandas as pd

from exprlake.analyses.differential.cohorts import UNKNOWN_TISSUE
from exprlake.analyses.differential.settings import DifferentialSettings
from exprlake.analyses.names import of_one_gene
from exprlake.analyses.shared_columns import ENRICHED_FDR
from exprlake.errors import counted, few

NAMED_GENES = 8
LOOSER_FDR = 0.05
WEAK_AGREEMENT = 0.5
_UNTESTED = {
    "not_estimable": "constant or barely measured",
    "too_few_tissues": "in too few tissues",
    "too_few_studies": "in too few studies",
}


def summarise(
    effects: pd.DataFrame,
    genes: pd.DataFrame,
    gene_sets: pd.DataFrame,
    enrichment: pd.DataFrame,
    agreement: pd.DataFrame,
    facts: dict[str, Any],
    settings: DifferentialSettings,
) -> list[str]:
    """The finding first, then what it rests on, then whatever puts a study in doubt."""
    return [
        _finding(effects, facts, settings),
        *_genes(effects, genes, facts, settings),
        *_gene_sets(gene_sets, enrichment),
        *_evidence(effects, facts),
        *_doubts(agreement, has_calls=effects["significant"].any()),
        *_permutations(facts, settings),
    ]


def samples_compared(facts: dict[str, Any]) -> str:
    """Such as ``52 samples (40 cancer, 12 normal) of lung, from 2 studies``."""
    counts = facts["side_counts"]
    sides = [*facts["sides"], *(side for side in counts if side not in facts["sides"])]
    names = dict(zip(facts["sides"], facts["side_names"], strict=True))
    samples = counted(sum(counts.values()), "sample")
    if len(sides) > 1:
        samples += f" ({', '.join(_side_count(counts.get(side, 0), names.get(side, side)) for side in sides)})"
    tissues = facts["tissue_names"]
    if tissues != [UNKNOWN_TISSUE]:
        samples += f" of {tissues[0] if len(tissues) == 1 else counted(len(tissues), 'tissue')}"
    return f"{samples}, from {counted(facts['study_count'], 'study', 'studies')}"


def _side_count(count: int, name: str) -> str:
    return f"{count:,} with {name}" if " = " in name else f"{count:,} {name}"


def _finding(effects: pd.DataFrame, facts: dict[str, Any], settings: DifferentialSettings) -> str:
    estimates = effects.loc[effects["significant"], "estimate"]
    tested = counted(int((effects["status"] == "ok").sum()), facts["level"])
    change = "change with" if len(facts["sides"]) == 1 else "differ in"
    sentence = (
        f"{len(estimates):,} of {tested} {change} {facts['contrast'].removeprefix('one unit of ')}, "
        f"at a false discovery rate of {settings.fdr:g}"
    )
    if len(estimates):
        sentence += f": {(estimates > 0).sum():,} up and {(estimates < 0).sum():,} down"
    sentence += "."
    looser = int((effects["q_value"] <= LOOSER_FDR).sum())
    if settings.call_by == "model" and settings.fdr < LOOSER_FDR and looser > len(estimates):
        sentence += f" At {LOOSER_FDR:g}, {looser:,} {'does' if looser == 1 else 'do'}."
    return sentence


def _genes(
    effects: pd.DataFrame, genes: pd.DataFrame, facts: dict[str, Any], settings: DifferentialSettings
) -> list[str]:
    if genes.empty:
        closest = of_one_gene(effects[effects["rank"].notna()])
        return [f"Closest to passing: {_with_effects(closest)}."] if len(closest) else []

    lines = []
    if facts["level"] == "probe":
        hits = effects[effects["significant"]]
        unnamed = hits["gene"].isna().sum()
        ambiguous = len(hits) - len(of_one_gene(hits)) - unnamed
        lines.append(
            f"They measure {counted(len(genes), 'gene')}; {unnamed:,} have no gene and {ambiguous:,} have several."
        )
    for direction, own in (("up", genes[genes["estimate"] > 0]), ("down", genes[genes["estimate"] < 0])):
        if len(own):
            lines.append(f"Top genes {direction} (log2): {_with_effects(own)}.")
    if settings.known_genes:
        new = genes.loc[~genes["known"].astype(bool), "gene"]
        examples = f", led by {', '.join(new[:5])}" if len(new) else ""
        lines.append(f"{len(genes) - len(new):,} are known cancer genes; {len(new):,} are new candidates{examples}.")
    return lines


def _with_effects(genes: pd.DataFrame) -> str:
    return ", ".join(f"{row.gene} {row.estimate:+.2f}" for row in genes[:NAMED_GENES].itertuples())


def _gene_sets(gene_sets: pd.DataFrame, enrichment: pd.DataFrame) -> list[str]:
    lines = []
    if len(gene_sets):
        passing = gene_sets[gene_sets["q_value"] <= ENRICHED_FDR]
        for direction in ("up", "down"):
            names = passing.loc[passing["direction"] == direction, "gene_set"]
            if len(names):
                lines.append(f"Gene sets {direction}: {few(names)}.")
        if passing.empty:
            lines.append(f"No gene set moves at a false discovery rate of {ENRICHED_FDR:g}.")
    if len(enrichment):
        over = enrichment.query("source == 'gene sets' and gene_list == 'all' and direction == 'over'")
        names = over.loc[over["q_value"] <= ENRICHED_FDR, "gene_set"]
        if len(names):
            lines.append(f"Enriched gene sets: {few(names)}.")
    return lines


def _evidence(effects: pd.DataFrame, facts: dict[str, Any]) -> list[str]:
    sentence = f"Compared {samples_compared(facts)}"
    if facts["method"] == "sample level":
        sentence += f", by {facts['formula']}"
    elif facts["method"] == "one study":
        sentence += f" ({', '.join([*facts['study_models'], *facts['covariates']])})"
    elif facts["covariates"]:
        sentence += f", adjusting for {', '.join(facts['covariates'])}"
    sentence += "."

    hits = effects[effects["significant"]]
    if facts["method"] == "pooled" and len(hits):
        robust = int((hits["leave_one_out_q"] <= LOOSER_FDR).sum())
        sentence += f" Of the calls, {robust:,} still pass at {LOOSER_FDR:g} with any one study left out."
    statuses = effects.loc[effects["status"] != "ok", "status"].value_counts()
    untested = [f"{n:,} {_UNTESTED.get(str(status), str(status).replace('_', ' '))}" for status, n in statuses.items()]
    return [sentence, f"Not tested: {', '.join(untested)}."] if untested else [sentence]


def _doubts(agreement: pd.DataFrame, has_calls: bool) -> list[str]:
    lines = []
    correlation = agreement["agreement"].dropna()
    if not has_calls and len(correlation) and correlation.median() < WEAK_AGREEMENT:
        lines.append(
            f"The studies' effects agree weakly (r = {correlation.median():.2f}), so little can be shown to hold "
            "beyond any one of them. To test a study by itself, select it with --where."
        )
    opposed = agreement[agreement["opposed"]].sort_values("agreement")
    if len(opposed):
        studies = few(f"{row.study} (r = {row.agreement:.2f})" for row in opposed.itertuples())
        lines.append(f"Check for swapped labels: the effects of {studies} run against those of the other studies.")
    centred = agreement[agreement["centred"].astype(bool)]
    if len(centred):
        studies = few(f"{row.study} ({row.shift:+.2f})" for row in centred.itertuples())
        lines.append(
            f"Most features move one way in {studies}, as if the sides were normalised apart. "
            "Each sample there was centred first; --keep-shifts turns that off."
        )
    return lines


def _permutations(facts: dict[str, Any], settings: DifferentialSettings) -> list[str]:
    """A sentence on the permutation test, if it decides or if its smallest possible p-value, ``floor``, can pass.

    The facts are those of ``pooled.add_permutation_test``, and ``level`` is ``probe`` or ``gene``.
    """
    if "test" not in facts or (facts["floor"] > settings.fdr and settings.call_by == "model"):
        return []
    rate = "" if facts["plug_in_fdr"] is None else f" (plug-in FDR {facts['plug_in_fdr']:.2g})"
    return [
        f"Permutation test: up to {facts['draws']:,} {facts['test']}, so one {facts['level']}'s p-value cannot go "
        f"below {facts['floor']:.2g}. With the null pooled, {facts['pooled_calls']:,} pass{rate}."
    ]
