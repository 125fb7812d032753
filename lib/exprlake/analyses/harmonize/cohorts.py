"""Which studies are merged with which, in what order, from which samples, and what is protected.

Every method makes studies alike, so any real difference in their make-up would be erased with the rest.

A population is a group of studies that are put on one scale. A study's anchors are the samples from which its
correction is learnt. The founders are the studies that XPN merges one at a time, before the others join them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from exprlake.analyses.context import Context
from exprlake.analyses.harmonize.settings import HarmonizeSettings
from exprlake.analyses.label_columns import UNEQUAL_FROM, label_columns, shares_by_study, unequal_mix
from exprlake.compendium.align import Aligned
from exprlake.compendium.reader import Reader
from exprlake.compendium.studies import RATIO_SCALES
from exprlake.errors import InputError, did_you_mean, few

DIFFERENT_MIX = 0.1
"""The gap between two studies' shares of one value from which they count as differently mixed."""
SAME_FEATURES = 0.8
SAME_PROBES = 0.99
MIN_FOUNDERS = 5
MAX_FOUNDERS = 30
THIN_SHARE = 0.1
THIN_UNDER = 50
"""A later study is a founder if ``THIN_SHARE`` of its shared features are in fewer founding samples so far."""
MAX_COVARIATES = 16
"""The most values that all protected labels may have together."""


class Member(NamedTuple):
    """One study of a population. It is small enough to be part of a task."""

    study: str
    platform: str | None
    organism: str | None
    is_ratio: bool
    samples: list[str]
    """Anchors first."""
    anchors: int
    """How many samples the correction is learnt from."""
    features: np.ndarray
    """The features of the population that it stores."""
    reader: Reader
    """``samples`` by ``features``."""
    design_sc: np.ndarray
    """Anchors by protected covariates, centred on the population's means, with NaN for a missing label."""


@dataclass(frozen=True)
class Population:
    """The studies that are put on one scale."""

    name: str
    features: np.ndarray
    genes: np.ndarray
    level: str
    samples: int
    longest: int
    """The most features that a member has."""
    quantiles: str
    learnt_from: str
    protected: list[str]
    covariates: int
    lifts_ratios: bool
    """Whether its studies of ratios take the levels of its studies of intensities."""


class Plan(NamedTuple):
    """How one population is to be harmonised."""

    population: Population
    members: list[Member]
    """In the order of merging."""
    founders: int
    """So many come first, and XPN merges them one at a time. The others join what these have made."""
    parents: list[str]
    """Every study that its harmonised values depend on."""
    mixes: pd.DataFrame
    """Its rows of ``harmonize_mixes``."""


def plan(context: Context[HarmonizeSettings]) -> list[Plan]:
    """A plan for each population, largest first."""
    settings = context.settings
    samples = context.select(settings.where, without_scales=["z-score"])
    for study in settings.first:
        if study not in set(samples["study"]):
            raise InputError(f"--first: no study '{study}' is selected.{did_you_mean(study, samples['study'])}")
    small = samples.groupby("study")["study"].transform("size") < settings.min_samples
    samples = context.drop_studies(samples, small, f"with under {settings.min_samples} samples")
    within = label_columns(samples, settings, "within")
    samples = samples.assign(_population=samples["study"].map(_population_names(samples, within)))

    anchored = pd.concat(_anchored(rows, settings) for _, rows in samples.groupby("_population")).sort_index()
    few_anchors = anchored.groupby("study")["_anchor"].transform("sum") < settings.min_samples
    reason = f"with too few samples of the {settings.anchor} that the others share; --anchor none would keep them"
    samples = context.drop_studies(anchored, few_anchors, reason)
    alone = samples.groupby("_population")["study"].transform("nunique") < 2
    if alone.all():
        hint = f" of the same {' and '.join(within)}; --within none merges unlike ones" if within else ""
        raise InputError(" ".join([f"Harmonising needs two studies{hint}.", *context.notes]))
    samples = context.drop_studies(samples, alone, f"with no other of the same {' and '.join(within)}")
    context.selection.assign(samples, samples["_anchor"].map({True: "anchor", False: "shifted with the anchors"}))

    plans = [_plan_of(context, str(name), rows) for name, rows in samples.groupby("_population")]
    return sorted(plans, key=lambda own: -own.population.samples)


def _population_names(samples: pd.DataFrame, within: list[str]) -> dict[str, str]:
    """Each study's population, named by the values that it holds of these columns, as in ``breast + ovary``."""
    parts: dict[str, list[str]] = {study: [] for study in samples["study"].unique()}
    for column in within:
        values: dict[str, list[str]] = {study: [] for study in parts}
        held = samples.dropna(subset=column).drop_duplicates(["study", column])
        for study, value in zip(held["study"], held[column], strict=True):
            values[study].append(str(value))
        for study, own in values.items():
            parts[study].append(" + ".join(sorted(own)) or "unknown")
    return {study: ", ".join(own) or "all" for study, own in parts.items()}


def _anchored(samples: pd.DataFrame, settings: HarmonizeSettings) -> pd.DataFrame:
    """One population's samples, with whether each is an ``_anchor``, and which kind those are."""
    columns = [] if settings.method == "quantile" else label_columns(samples, settings, "anchor")
    for column in columns:
        shares = shares_by_study(samples, column)
        # XPN's sample clusters absorb a moderate difference of mix, but not the lack of a kind of sample.
        tolerated = np.where((shares.min() > 0) & (settings.method == "xpn"), UNEQUAL_FROM, DIFFERENT_MIX)
        if (shares.max() - shares.min() > tolerated).any():
            counts = samples.groupby(["study", column]).size().unstack(fill_value=0)
            usable = counts.where(counts >= settings.min_samples)
            value = max(counts, key=lambda value: (usable[value].count(), usable[value].min()))
            anchor = samples[column].isin([value]) | ~samples["study"].isin(shares.index)
            return samples.assign(_anchor=anchor, _learnt_from=str(value))
    return samples.assign(_anchor=True, _learnt_from="all")


def _plan_of(context: Context[HarmonizeSettings], name: str, samples: pd.DataFrame) -> Plan:
    settings = context.settings
    aligned = context.align(samples, settings.level)
    # A larger chip could later stand for a gene by a probe that nothing was matched to.
    if settings.level == "auto" and aligned.level == "probe" and _least_share(aligned) < SAME_PROBES:
        aligned = context.align(samples, "gene")
    if len(aligned.studies) < 2:
        raise InputError(f"No two studies of {name} share their {aligned.level}s; try another --level.")

    anchors = aligned.samples[aligned.samples["_anchor"].astype(bool)]
    protected = _protected(anchors, settings)
    design_sc = _design(anchors, protected).reindex(aligned.samples.index).to_numpy(float)
    members = _members(aligned, design_sc, settings.first)
    founders = _founders(members, len(aligned.features), settings.first) if settings.method == "xpn" else set()
    members.sort(key=lambda member: member.study not in founders)

    ratios = sum(member.is_ratio for member in members)
    quantiles = settings.quantiles
    if quantiles == "auto":
        # A panel of chosen genes, or ratios, would be bent out of shape by a whole chip's distribution.
        quantiles = "together" if _least_share(aligned) >= SAME_FEATURES and not ratios else "each"
    population = Population(
        name=name,
        features=aligned.features,
        genes=aligned.genes,
        level=aligned.level,
        samples=len(aligned.samples),
        longest=max(len(member.features) for member in members),
        quantiles=quantiles,
        learnt_from=aligned.samples["_learnt_from"].iloc[0],
        protected=protected,
        covariates=design_sc.shape[1],
        lifts_ratios=0 < ratios < len(members) and (settings.method != "quantile" or quantiles == "together"),
    )
    inherited = {id(study.parents): study.parents for study in aligned.studies.values()}
    parents = sorted(set(aligned.studies).union(*inherited.values()))
    return Plan(population, members, len(founders), parents, _mixes(context, population, anchors))


def _least_share(aligned: Aligned) -> float:
    """The share of the features that the narrowest study has."""
    counts = (study.genes if aligned.level == "gene" else study.features for study in aligned.studies.values())
    return min(counts) / len(aligned.features)


def _protected(anchors: pd.DataFrame, settings: HarmonizeSettings) -> list[str]:
    """The labels of ``protect`` that vary within a study, and whose effects can therefore be estimated."""
    if settings.method == "quantile":
        return []
    named = label_columns(anchors, settings, "protect")
    protected = [column for column in named if anchors.groupby("study")[column].nunique().max() > 1]
    if settings.protect == HarmonizeSettings.model_fields["protect"].default:
        return _in_need_of_protection(anchors, protected)
    if _covariates(anchors, protected) > MAX_COVARIATES:
        raise InputError(
            f"--protect: {few(protected)} would need {_covariates(anchors, protected)} effects, and the limit is "
            f"{MAX_COVARIATES}. Name fewer labels, or ones with fewer values."
        )
    return protected


def _in_need_of_protection(anchors: pd.DataFrame, columns: list[str]) -> list[str]:
    """Those whose mix differs between studies, with at most one that some studies lack: the best recorded.

    Two such labels, like subtype and ER status, would each take all of an effect that they share.
    """
    shares = {column: shares_by_study(anchors, column) for column in columns}
    chosen: list[str] = []
    for column in sorted(columns, key=lambda column: -len(shares[column])):
        differs = (shares[column].max() - shares[column].min() > DIFFERENT_MIX).any()
        if differs and _covariates(anchors, [*chosen, column]) <= MAX_COVARIATES:
            chosen.append(column)
            if len(shares[column]) < anchors["study"].nunique():
                break
    return chosen


def _covariates(anchors: pd.DataFrame, columns: list[str]) -> int:
    return sum(1 if _is_number(anchors[column]) else anchors[column].nunique() for column in columns)


def _is_number(labels: pd.Series) -> bool:
    """Whether a label is a quantity, such as age, and not a few classes that happen to be numbered."""
    return pd.api.types.is_numeric_dtype(labels) and labels.nunique() > 5


def _design(anchors: pd.DataFrame, protected: list[str]) -> pd.DataFrame:
    """A centred column for each value of a label, or a standardised one for a quantity; NaN where it is missing."""
    columns = [pd.DataFrame(index=anchors.index)]
    for name in protected:
        labels = anchors[name].dropna()
        if _is_number(labels):
            columns.append((labels.astype(float) - labels.mean()).to_frame() / labels.std())
        else:
            columns.append(_centred_indicators(labels, anchors["study"][labels.index]))
    return pd.concat(columns, axis=1, ignore_index=True)


def _centred_indicators(labels: pd.Series, study: pd.Series) -> pd.DataFrame:
    """Studies may have vocabularies of their own, which say nothing of each other. So each is centred by itself."""
    indicators = pd.get_dummies(labels.astype(str), dtype=float)
    has_value = indicators.groupby(study).max().to_numpy()
    vocabulary_of_value = connected_components(has_value.T @ has_value)[1]
    vocabulary_s = vocabulary_of_value[indicators.to_numpy().argmax(axis=1)]
    return indicators - indicators.groupby(vocabulary_s).transform("mean")


def _mixes(context: Context[HarmonizeSettings], population: Population, anchors: pd.DataFrame) -> pd.DataFrame:
    """Each study's make-up. A note tells of wide gaps in a label that is not protected."""
    settings = context.settings
    tables = [pd.DataFrame(columns=["study", "value", "share", "label"])]
    for column in dict.fromkeys([*label_columns(anchors, settings, "compare"), *population.protected]):
        if _is_number(anchors[column]):
            continue
        shares = shares_by_study(anchors, column)
        gap = unequal_mix(shares)
        if gap and column not in population.protected and settings.method != "quantile":
            if anchors.groupby("study")[column].nunique().max() > 1:
                remedy = f"Give --protect {column} to keep them"
            else:
                remedy = "No study has two values, so they cannot be told apart; select one with --where"
            context.notes.append(f"Differences of {column} shrink with those of study ({column} is {gap}). {remedy}.")
        rows = shares.rename(columns=str).rename_axis(columns="value").stack().rename("share").reset_index()
        tables.append(rows[rows["share"] > 0].assign(label=column))
    return pd.concat([table for table in tables if len(table)] or tables).assign(population=population.name)


def _members(aligned: Aligned, design_sc: np.ndarray, first: list[str]) -> list[Member]:
    """Those of ``first``, then by decreasing size."""
    anchor_s = aligned.samples["_anchor"].to_numpy(bool)
    sample_s = aligned.samples["sample"].to_numpy(object)
    features_of: dict[str, np.ndarray] = {}  # the studies of one platform share an array
    members = []
    for view in aligned.views():
        if view.feature_list not in features_of:
            features_of[view.feature_list] = np.flatnonzero(view.positions >= 0)
        order = np.argsort(~anchor_s[view.rows], kind="stable")
        rows = view.rows[order]
        anchors = int(anchor_s[rows].sum())
        study = aligned.studies[view.study]
        members.append(
            Member(
                study=view.study,
                platform=study.platform,
                organism=study.organism,
                is_ratio=study.scale in RATIO_SCALES,
                samples=sample_s[rows].tolist(),
                anchors=anchors,
                features=features_of[view.feature_list],
                reader=view.reader if anchors == len(rows) else view.reader.of_samples(order),
                design_sc=design_sc[rows[:anchors]],
            )
        )
    place = {study: number for number, study in enumerate(first)}
    return sorted(members, key=lambda member: (place.get(member.study, len(first)), -member.anchors, member.study))


def _founders(members: list[Member], features: int, first: list[str]) -> set[str]:
    """The first few studies, and later ones that bring features which those have in too few samples."""
    studies_g = np.zeros(features, int)
    samples_g = np.zeros(features, int)
    for member in members:
        studies_g[member.features] += 1
    founders: set[str] = set()
    for member in members:
        shared = member.features[studies_g[member.features] > 1]
        needed = np.count_nonzero(samples_g[shared] < THIN_UNDER) > THIN_SHARE * len(shared)
        if member.study in first or len(founders) < (MAX_FOUNDERS if needed else MIN_FOUNDERS):
            founders.add(member.study)
            samples_g[shared] += member.anchors
    return founders
