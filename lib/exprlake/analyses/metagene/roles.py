"""Which cohorts derive the signature, and which test it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.metagene.cohorts import (
    MIN_SAMPLES,
    SMALL,
    Cohort,
    all_genes,
    cohorts_of,
    patients_of,
    tumours,
)
from exprlake.analyses.metagene.overlap import Side, sharing_patients
from exprlake.analyses.metagene.settings import MetageneSettings
from exprlake.analyses.metagene.validation.clinical import with_follow_up
from exprlake.compendium.align import align
from exprlake.compendium.selection import require_columns
from exprlake.errors import InputError, counted, did_you_mean, few

ENOUGH_GENES, ENOUGH_COHORTS = 5000, 3
_OLD_SYMBOLS = {"AK3L1": "AK4", "GLUT1": "SLC2A1", "VEGF": "VEGFA"}
"""Of the default seeds, as the literature writes them. A gene table gives all other aliases."""


class Derivation(NamedTuple):
    cohorts: list[Cohort]
    seeds: list[str]
    """As the cohorts name them."""
    held_out: bool
    """Whether the cohorts were chosen to share no patient with those that test."""


def derivation(context: Context[MetageneSettings], testing: Sequence[Cohort]) -> Derivation:
    settings = context.settings
    cohorts = cohorts_of(context, tumours(context, settings.where, "the derivation"))
    seeds = _seeds(context, all_genes(cohorts))
    large = {c for c in cohorts if len(c.samples) >= MIN_SAMPLES and patients_of(c.samples).nunique() >= MIN_SAMPLES}
    if not large:
        raise InputError(f"A cohort needs {MIN_SAMPLES} patients, and none has: {few(c.name for c in cohorts)}.")
    cohorts = _keep(context, cohorts, lambda cohort: cohort in large, f"with under {MIN_SAMPLES} patients")
    held_out = False
    if not settings.where:
        cohorts, held_out = _independent(context, _sensible(context, cohorts, seeds), testing)
        context.notes.append(f"With no --where, these derive the signature: {few((c.name for c in cohorts), 30)}.")
    if small := [cohort.name for cohort in cohorts if len(cohort.samples) < SMALL]:
        context.notes.append(f"Under {SMALL} samples give unsure networks: {few(small, 30)}.")
    return Derivation(_as_probes(context, cohorts) if settings.level == "probe" else cohorts, seeds, held_out)


def validation(context: Context[MetageneSettings]) -> list[Cohort]:
    settings = context.settings
    samples = tumours(context, settings.validate, "the validation")
    columns = [settings.time_column, settings.event_column]
    if settings.validate or columns != ["time_months", "event"]:
        require_columns(samples, *columns)
    if not settings.validate:
        samples = with_follow_up(samples, settings)
        if samples.empty:
            context.notes.append(f"No tumour has {' and '.join(columns)}, so the signature is not tested.")
            return []
        context.notes.append("With no --validate, every study with follow-up tests the signature.")
    return cohorts_of(context, samples)


def _seeds(context: Context[MetageneSettings], measured: list[str]) -> list[str]:
    given, names = context.settings.seed_genes, context.gene_names
    current = names.match(_OLD_SYMBOLS.values(), measured)
    found = {name: current[new] for name in given if (new := _OLD_SYMBOLS.get(name.upper(), "")) in current}
    found |= names.match(given, measured)
    if renamed := [f"{name} as {gene}" for name, gene in found.items() if name != gene]:
        context.notes.append(f"Read the seeds {few(renamed, 200)}.")
    unknown, seeds = [name for name in given if name not in found], sorted(set(found.values()))
    hint = did_you_mean(unknown[0], measured) if unknown else ""
    problem = f"No selected cohort measures the seeds {few(unknown, 200)}." + (hint if hint.startswith(" Did") else "")
    if len(seeds) < 2:
        raise InputError(f"A metagene needs two different seeds. {problem if unknown else ''}".strip())
    if unknown:
        context.notes.append(problem)
    return seeds


def _sensible(context: Context[MetageneSettings], cohorts: list[Cohort], seeds: list[str]) -> list[Cohort]:
    genes = min(ENOUGH_GENES, max(len(cohort.genes) for cohort in cohorts) // 2)
    cohorts = _keep(context, cohorts, lambda c: len(c.samples) >= SMALL, f"with under {SMALL} samples")
    cohorts = _keep(context, cohorts, lambda c: len(c.genes) >= genes, f"with under {genes:,} genes")
    return _keep(context, cohorts, lambda c: 2 * len(set(seeds) & set(c.genes)) > len(seeds), "without most seeds")


def _independent(
    context: Context[MetageneSettings], cohorts: list[Cohort], testing: Sequence[Cohort]
) -> tuple[list[Cohort], bool]:
    """Those that share no patient with ``testing``, if they are enough; and whether they were."""
    sharing = sharing_patients(context, cohorts, Side.of(context, testing)) if testing else set()
    least = 1 if context.settings.validate else ENOUGH_COHORTS
    kept = _keep(context, cohorts, lambda cohort: cohort.name not in sharing, "to test it independently", least)
    return kept, sharing.isdisjoint(cohort.name for cohort in kept)


def _keep(
    context: Context[MetageneSettings], cohorts: list[Cohort], good: Callable[[Cohort], bool], why: str, least: int = 1
) -> list[Cohort]:
    """The good cohorts, unless they are too few."""
    kept = list(filter(good, cohorts))
    if len(kept) < least:
        return cohorts
    if left := [cohort.name for cohort in cohorts if not good(cohort)]:
        context.notes.append(f"Left {counted(len(left), 'cohort')} out of the derivation, {why}: {few(left, 12)}.")
    return kept


def _as_probes(context: Context[MetageneSettings], cohorts: list[Cohort]) -> list[Cohort]:
    samples = pd.concat([cohort.samples for cohort in cohorts], ignore_index=True)
    if align(context.snapshot, samples, context.settings.matrix).level == "probe":
        return cohorts_of(context, samples, "probe")
    context.notes.append("The cohorts do not share probes, so each gene is represented by one.")
    return cohorts
