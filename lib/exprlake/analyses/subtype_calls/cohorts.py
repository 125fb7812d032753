"""Which cohorts name the subtype, and which other samples could have it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.label_columns import label_columns, shares_by_study, unequal_mix
from exprlake.analyses.subtype_calls.settings import SubtypesSettings
from exprlake.compendium.align import Aligned
from exprlake.compendium.contrast import REST, Contrast
from exprlake.errors import InputError, few
from exprlake.stats.sampling import proportional_draw
from exprlake.stats.streams import stream

MAX_TRAINING_VALUES = 100_000_000
MAX_COMPARED_VALUES = 10_000_000
MAX_COMPARED_SAMPLES = 1000
"""Of one cohort."""
MIN_DRAWN = 20
"""Of each class, where a draw stands in for a cohort."""


def prepare(context: Context[SubtypesSettings]) -> Aligned:
    """Choose the samples to train on and to call, and align their features.

    The samples come back with ``study``, ``sample`` and these columns:

    - ``label``: the sample's own value of ``subtype_column``.
    - ``labelled``: whether that is the subtype; null for a sample that does not train the classifier.
    - ``class``: the number of its centroid, which is 0 for the subtype.
    """
    settings = context.settings
    samples = context.select(settings.where, prefers=[settings.subtype_column])
    samples = samples.assign(_labelled=_labels(context, samples))
    for column in label_columns(samples, settings, "alike"):
        seen = sorted(samples.loc[samples["_labelled"].notna(), column].dropna().unique())
        if seen:
            unlike = samples[column].notna() & ~samples[column].isin(seen)
            samples = context.drop(samples, unlike, f"whose {column} is not that of the labelled ones ({few(seen)})")
    small = samples.groupby("study")["study"].transform("size") < 2 * settings.min_samples
    samples = context.drop_studies(samples, small, "too small to centre")

    aligned = context.align(samples, settings.level)
    table = aligned.samples[["study", "sample"]].assign(
        label=aligned.samples[settings.subtype_column].astype("string"), labelled=aligned.samples["_labelled"]
    )
    if table["labelled"].isna().all():
        raise InputError(f"No labelled cohort has the {aligned.level}s that the others share; try another --level.")
    imbalance = unequal_mix(shares_by_study(table.dropna(subset="labelled"), "label"))
    if imbalance:
        context.notes.append(
            f"The make-up of the labelled cohorts differs: {settings.subtype_column} is {imbalance}. Against unlike "
            "samples one subtype has unlike signatures, so each pair is also compared on any labels that both have."
        )
    table["class"] = _classes(table, settings.min_samples)
    table["labelled"] = table["labelled"].where(_for_training(context, table, len(aligned.features)))
    roles = table["labelled"].map({True: f"labelled {settings.subtype}", False: "labelled otherwise"})
    context.selection.assign(table, roles.fillna("called"))
    return replace(aligned, samples=table)


def _for_training(context: Context[SubtypesSettings], samples: pd.DataFrame, features: int) -> pd.Series:
    """Which samples train the classifier: all that are labelled, or a stratified subsample of too many."""
    labelled = samples.dropna(subset="labelled")
    max_samples = MAX_TRAINING_VALUES // features
    strata = labelled.groupby(["study", "class"]).ngroup().to_numpy()
    kept = proportional_draw(
        strata, max_samples, context.settings.min_samples, stream(context.settings.seed, "training")
    )
    if not kept.all():
        context.notes.append(
            f"The signature rests on a random {kept.sum():,} of the {len(kept):,} labelled samples. "
            "The others are called as if unlabelled."
        )
    return pd.Series(kept, labelled.index).reindex(samples.index, fill_value=False)


def for_comparing(context: Context[SubtypesSettings], aligned: Aligned) -> pd.DataFrame:
    """The labelled samples, with a draw standing in for each large cohort."""
    max_samples = min(MAX_COMPARED_SAMPLES, MAX_COMPARED_VALUES // len(aligned.features))
    cohorts = []
    subsampled = []
    for study, cohort in aligned.samples.dropna(subset="labelled").groupby("study", sort=False):
        generator = stream(context.settings.seed, "compared", str(study))
        kept = proportional_draw(cohort["class"].to_numpy(), max_samples, MIN_DRAWN, generator)
        cohorts.append(cohort[kept])
        if not kept.all():
            subsampled.append(f"{study} ({kept.sum():,} of {len(cohort):,})")
    if subsampled:
        context.notes.append(f"Equivalence is tested on a random draw of the samples of {few(subsampled, 10)}.")
    return pd.concat(cohorts, ignore_index=True)


def _classes(samples: pd.DataFrame, min_samples: int) -> np.ndarray:
    """0 for the subtype, 1 for the rare labels together, and a number for each other label."""
    is_rest = samples["labelled"].eq(False).fillna(False)
    other_labels = samples["label"].where(is_rest)
    is_common = other_labels.map(other_labels.value_counts()) >= min_samples
    codes, _ = other_labels.where(is_common).factorize(sort=True)  # -1 for a rare label
    return np.where(samples["labelled"].fillna(False), 0, codes + 2)


def _labels(context: Context[SubtypesSettings], samples: pd.DataFrame) -> pd.Series:
    """Whether each sample is of the subtype; null outside the cohorts that have enough on both sides.

    A cohort that never names the subtype may use another scheme, so its labels say nothing here.
    """
    settings = context.settings
    column = settings.subtype_column
    min_samples = settings.min_samples
    contrast = Contrast.resolve(samples, column, settings.subtype, REST)
    subtype = contrast.sides[0]
    inside = contrast.is_case(samples)
    known = samples[column].notna()
    counts = pd.DataFrame({"inside": inside, "rest": known & ~inside}).groupby(samples["study"]).sum()
    counts = counts[counts["inside"] > 0]
    enough = counts.min(axis=1) >= min_samples
    short = few(f"{study} has {n} and {rest}" for study, n, rest in counts[~enough].itertuples())
    if not enough.any():
        raise InputError(
            f"Too few samples: a cohort needs {min_samples} whose {column} is {subtype} and {min_samples} with "
            f"another {column}, but {short}."
        )
    if short:
        context.notes.append(
            f"Taken as unlabelled, for want of {min_samples} {subtype} samples and {min_samples} others: {short}."
        )
    return inside.astype("boolean").where(known & samples["study"].isin(counts.index[enough]))
