"""Whether a cohort is independent of others: by its patients' names, its values and its matrix."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.metagene.cohorts import MIN_SAMPLES, Cohort, patients_of, samples_of
from exprlake.analyses.metagene.twins import twins_between
from exprlake.compendium.align import align
from exprlake.compendium.studies import Study, studies_of
from exprlake.errors import counted, few
from exprlake.lake.snapshot import Snapshot

ALSO_DERIVED, HARMONISED = "also derived it", "harmonised with derivation"


@dataclass(frozen=True)
class Side:
    """The samples that derive a signature, or those that test it, and where their values are."""

    samples: pd.DataFrame
    """As ``samples_of`` gives them."""
    snapshot: Snapshot
    matrix: str

    @classmethod
    def of(cls, context: Context[Any], cohorts: Sequence[Cohort]) -> Self:
        return cls(samples_of(cohorts), context.snapshot, context.settings.matrix)


def overlaps(
    context: Context[Any], testing: Sequence[Cohort], derivation: Side, held_out: bool = False
) -> dict[str, str]:
    """The cohorts that are no independent test, each with the reason. ``held_out`` ones share no patients."""
    studies = studies_of(derivation.snapshot, derivation.matrix)
    shaped = harmonised_with([studies[name] for name in derivation.samples["study"].unique()], context.studies.values())
    harmonised = [cohort.name for cohort in testing if cohort.study in shaped]
    sharing = set() if held_out else sharing_patients(context, testing, derivation)
    return dict.fromkeys(harmonised, HARMONISED) | dict.fromkeys(sharing, ALSO_DERIVED)


def harmonised_with(deriving: Sequence[Study], studies: Iterable[Study]) -> set[str]:
    """The studies that shaped a deriving study's values, or whose own values it shaped."""
    names = {study.study for study in deriving}
    shaping = {parent for study in deriving for parent in study.parents}
    return shaping | {study.study for study in studies if names.intersection(study.parents)}


def sharing_patients(context: Context[Any], cohorts: Sequence[Cohort], other: Side) -> set[str]:
    """The cohorts with a patient whom the other side has too. Names tell only within a study; values tell the rest."""
    if not cohorts:
        return set()
    samples = samples_of(cohorts)
    by_name = set(samples["cohort"][_patient_keys(samples).isin(set(_patient_keys(other.samples)))])
    return by_name | _sharing_by_values(context, [c for c in cohorts if c.name not in by_name], other)


def repeated_samples(context: Context[Any], testing: Sequence[Cohort]) -> dict[str, set[str]]:
    """By cohort, the samples whose patients a smaller cohort has too. A pooled estimate must count them once."""
    cohorts = sorted((c for c in testing if len(c.samples) >= MIN_SAMPLES), key=lambda c: (len(c.samples), c.name))
    if len(cohorts) < 2:
        return {}
    samples, place = samples_of(cohorts), {cohort.name: number for number, cohort in enumerate(cohorts)}
    first_holder = samples["cohort"].groupby(_patient_keys(samples)).transform("first")
    repeats = list(samples.loc[samples["cohort"] != first_holder, ["cohort", "sample"]].itertuples(index=False))
    aligned = align(context.snapshot, samples, context.settings.matrix, "gene")
    for pair in _noted(context, twins_between(context, aligned, aligned)).to_dict("records"):
        both = (pair["cohort"], pair["sample"]), (pair["other_cohort"], pair["other_sample"])
        repeats.append(max(both, key=lambda side: place[side[0]]))
    by_cohort: dict[str, set[str]] = {}
    for cohort, sample in repeats:
        by_cohort.setdefault(cohort, set()).add(sample)
    if by_cohort:
        count = counted(sum(map(len, by_cohort.values())), "sample")
        context.notes.append(f"Pooled estimates leave out {count} of {few(by_cohort)} that smaller cohorts repeat.")
    return by_cohort


def _patient_keys(samples: pd.DataFrame) -> pd.Series:
    return samples["study"] + "\t" + patients_of(samples)


def _sharing_by_values(context: Context[Any], cohorts: Sequence[Cohort], other: Side) -> set[str]:
    # A smaller cohort neither derives nor tests, and its means are too rough to centre it.
    cohorts = [cohort for cohort in cohorts if len(cohort.samples) >= MIN_SAMPLES]
    others = other.samples[other.samples.groupby("cohort")["sample"].transform("size") >= MIN_SAMPLES]
    if not cohorts or others.empty:
        return set()
    ours = align(context.snapshot, samples_of(cohorts), context.settings.matrix, "gene")
    theirs = align(other.snapshot, others, other.matrix, "gene")
    return set(_noted(context, twins_between(context, ours, theirs))["cohort"])


def _noted(context: Context[Any], twins: pd.DataFrame) -> pd.DataFrame:
    for (cohort, other_cohort), pairs in twins.groupby(["cohort", "other_cohort"]):
        context.notes.append(
            f"By their values, {cohort} and {other_cohort} share {counted(pairs['sample'].nunique(), 'specimen')}, "
            f"such as {' and '.join(pairs[['sample', 'other_sample']].iloc[0])}; exprlake duplicates lists them."
        )
    return twins
