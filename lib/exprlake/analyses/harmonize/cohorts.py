"""Which studies are merged with which, in what order, and from which samples the correction is learnt.

Centring and XPN make cohorts alike, so any real difference in their make-up would be erased with the rest.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.harmonize.settings import HarmonizeSettings
from exprlake.analyses.label_columns import UNEQUAL_FROM, label_columns, shares_by_study, unequal_mix
from exprlake.compendium.align import Aligned
from exprlake.compendium.studies import RATIO_SCALES
from exprlake.errors import InputError, did_you_mean

ANCHOR_FROM = 0.1
"""The gap between two studies' shares of one value from which they count as differently mixed."""
SAME_FEATURES, SAME_PROBES = 0.8, 0.99
LEAST_FOUNDERS, MOST_FOUNDERS = 5, 30
THIN_SHARE, THIN_UNDER = 0.1, 50
"""A later study is a founder if this share of its shared features is in fewer founding samples so far."""


class Cohort(NamedTuple):
    study: str
    rows: np.ndarray
    """Its samples in the population, anchors first."""
    anchors: int
    features: np.ndarray
    """The features of the population that it stores."""


@dataclass(frozen=True)
class Population:
    name: str
    aligned: Aligned
    """Its samples have only ``study``, ``sample`` and ``anchor``."""
    cohorts: list[Cohort]
    """In the order of merging."""
    founders: int
    """So many come first, and XPN merges them one at a time. The others join what these have made."""
    learnt_from: str
    quantiles: str


def has_ratios(aligned: Aligned) -> bool:
    return any(study.scale in RATIO_SCALES for study in aligned.studies.values())


def plan(context: Context[HarmonizeSettings]) -> tuple[list[Population], pd.DataFrame]:
    """The populations, largest first, and their make-up."""
    settings = context.settings
    samples = context.select(settings.where, without_scales=["z-score"])
    for study in settings.first:
        if study not in set(samples["study"]):
            raise InputError(f"--first: no study '{study}' is selected.{did_you_mean(study, samples['study'])}")
    small = samples.groupby("study")["study"].transform("size") < settings.min_samples
    samples = context.drop_studies(samples, small, f"with under {settings.min_samples} samples")
    within = label_columns(samples, settings, "within")
    names = {study: _population_name(rows[within]) for study, rows in samples.groupby("study")}
    samples = samples.assign(_population=samples["study"].map(names))

    anchored = pd.concat(_anchored(rows, settings) for _, rows in samples.groupby("_population")).sort_index()
    few_anchors = anchored.groupby("study")["_anchor"].transform("sum") < settings.min_samples
    reason = f"with too few samples of the {settings.anchor} that the others share; --anchor none would keep them"
    samples = context.drop_studies(anchored, few_anchors, reason)
    alone = samples.groupby("_population")["study"].transform("nunique") < 2
    if alone.all():
        hint = f" of the same {' and '.join(within)}; --within none merges unlike ones" if within else ""
        raise InputError(" ".join([f"Harmonising needs two studies{hint}.", *context.notes]))
    samples = context.drop_studies(samples, alone, f"with no other of the same {' and '.join(within)}")

    aligned = {str(name): _align(context, rows) for name, rows in samples.groupby("_population")}
    populations = [_population(name, each, settings) for name, each in aligned.items()]
    return sorted(populations, key=lambda population: -len(population.aligned.samples)), _mixes(context, aligned)


def _align(context: Context[HarmonizeSettings], samples: pd.DataFrame) -> Aligned:
    aligned = context.align(samples, context.settings.level)
    # A larger chip could later stand for a gene by a probe that nothing was matched to.
    if context.settings.level == "auto" and aligned.level == "probe" and _least_share(aligned) < SAME_PROBES:
        return context.align(samples, "gene")
    return aligned


def _least_share(aligned: Aligned) -> float:
    return float(np.mean(aligned.reader.positions >= 0, axis=1).min())


def _population_name(labels: pd.DataFrame) -> str:
    values = (" + ".join(sorted(map(str, column.dropna().unique()))) or "unknown" for _, column in labels.items())
    return ", ".join(values) or "all"


def _anchored(samples: pd.DataFrame, settings: HarmonizeSettings) -> pd.DataFrame:
    for column in label_columns(samples, settings, "anchor") if settings.method != "quantile" else ():
        shares = shares_by_study(samples, column)
        # XPN's sample clusters absorb a moderate difference of mix, but not the lack of a kind of sample.
        tolerated = np.where((shares.min() > 0) & (settings.method == "xpn"), UNEQUAL_FROM, ANCHOR_FROM)
        if (shares.max() - shares.min() > tolerated).any():
            counts = pd.crosstab(samples["study"], samples[column])
            usable = counts.where(counts >= settings.min_samples)
            value = max(counts, key=lambda value: (usable[value].count(), usable[value].min()))
            anchor = samples[column].isin([value]) | ~samples["study"].isin(shares.index)
            return samples.assign(_anchor=anchor, _learnt_from=str(value))
    return samples.assign(_anchor=True, _learnt_from="all")


def _mixes(context: Context[HarmonizeSettings], populations: dict[str, Aligned]) -> pd.DataFrame:
    rows, gaps = [], []
    for name, aligned in populations.items():
        anchors = aligned.samples[aligned.samples["_anchor"]]
        for column in label_columns(anchors, context.settings, "compare"):
            shares = shares_by_study(anchors, column)
            gaps += [f"{column} is {gap}"] if (gap := unequal_mix(shares)) else []
            rows += [(name, study, column, str(v), x) for v in shares for study, x in shares[v].items() if x]
    if gaps and context.settings.method != "quantile":
        context.notes.append(
            f"Merged studies differ in make-up, and their real differences shrink with the rest: {'; '.join(gaps)}. "
            "Select one population with --where, or learn from one with --anchor."
        )
    return pd.DataFrame(rows, columns=["population", "study", "label", "value", "share"])


def _population(name: str, aligned: Aligned, settings: HarmonizeSettings) -> Population:
    if len(aligned.studies) < 2:
        raise InputError(f"No two studies of {name} share their {aligned.level}s; try another --level.")
    samples, cohorts = aligned.samples, _cohorts(aligned, settings.first)
    founders = _founders(cohorts, len(aligned.features), settings.first) if settings.method == "xpn" else set()
    cohorts.sort(key=lambda cohort: cohort.study not in founders)
    # A panel of chosen genes, or ratios, would be bent out of shape by a whole chip's distribution.
    alike = _least_share(aligned) >= SAME_FEATURES and not has_ratios(aligned)
    quantiles = settings.quantiles if settings.quantiles != "auto" else "together" if alike else "each"
    slim = replace(aligned, samples=samples[["study", "sample"]].assign(anchor=samples["_anchor"]))
    return Population(name, slim, cohorts, len(founders), samples["_learnt_from"].iloc[0], quantiles)


def _cohorts(aligned: Aligned, first: list[str]) -> list[Cohort]:
    """Those of ``first``, then by decreasing size."""
    reader, anchor_s, cohorts = aligned.reader, aligned.samples["_anchor"].to_numpy(bool), []
    stored = [np.flatnonzero(positions >= 0) for positions in reader.positions]
    for study, rows in aligned.samples.groupby("study").indices.items():
        rows, features = rows[np.argsort(~anchor_s[rows], kind="stable")], reader.list_of_file[reader.file_s[rows[0]]]
        cohorts.append(Cohort(str(study), rows, int(anchor_s[rows].sum()), stored[features]))
    place = {study: first.index(study) for study in first}
    return sorted(cohorts, key=lambda cohort: (place.get(cohort.study, len(first)), -cohort.anchors, cohort.study))


def _founders(cohorts: list[Cohort], features: int, first: list[str]) -> set[str]:
    having_g, samples_g = np.zeros((2, features), int)
    for cohort in cohorts:
        having_g[cohort.features] += 1
    founders: set[str] = set()
    for cohort in cohorts:
        shared = cohort.features[having_g[cohort.features] > 1]
        needed = np.count_nonzero(samples_g[shared] < THIN_UNDER) > THIN_SHARE * len(shared)
        if cohort.study in first or len(founders) < (MOST_FOUNDERS if needed else LEAST_FOUNDERS):
            founders.add(cohort.study)
            samples_g[shared] += cohort.anchors
    return founders
