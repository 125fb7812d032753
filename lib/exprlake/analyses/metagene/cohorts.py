"""Which cohorts derive the signature and which test it, and how a deriving cohort is read. No patient does both."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import xxhash

from exprlake.analyses.context import Context
from exprlake.analyses.metagene.settings import MetageneSettings
from exprlake.analyses.signatures.clinical import followed_samples, has_follow_up
from exprlake.analyses.signatures.cohorts import MIN_PATIENTS, Cohort, Cohorts, cohorts_of, dependence, tumours_among
from exprlake.compendium.align import Aligned, StudyView, align
from exprlake.compendium.genes import SEVERAL
from exprlake.compendium.selection import patients_of, require_columns
from exprlake.errors import InputError, did_you_mean, few
from exprlake.stats.ranks import fractional_ranks
from exprlake.stats.scoring import fill_gaps
from exprlake.stats.streams import stream

ENOUGH_COHORTS = 3
ENOUGH_PATIENTS = 100
"""With fewer cohorts or patients that lack follow-up, some studies that have it must derive the signature."""
NETWORK_PATIENTS = 30
"""A smaller cohort has too little power for a network of significant links."""
NETWORK_GENES = 5000
MAX_VALUES = 50_000_000
"""A task holds a cohort at up to ten bytes a value. A larger cohort is represented by a random part of its samples."""
COHORT_SETTINGS = {"least_variable", "seed"}
"""The settings, beside its labels, that shape a cohort's values."""
_OLD_SYMBOLS = {"AK3L1": "AK4", "GLUT1": "SLC2A1", "VEGF": "VEGFA"}
"""Of the default seeds, as the literature writes them. A gene table gives all other aliases."""


class Roles(NamedTuple):
    """The cohorts that derive the signature, those that test it (if any), and the seeds."""

    deriving: Cohorts
    testing: Cohorts | None
    seeds: list[str]
    """As the cohorts name them."""


def assign_roles(context: Context[MetageneSettings]) -> Roles:
    """Choose the two sides.

    Where they overlap, the validation keeps its patients, unless only ``where`` was given or nothing else could
    derive the signature. With neither condition, and too few cohorts without follow-up, the studies are halved.
    """
    settings = context.settings
    testing = None
    names_columns = (settings.time_column, settings.event_column) != ("time_months", "event")
    with context.without_notes():  # each sample's reason is in the table of roles
        if settings.validate or names_columns or has_follow_up(context):
            testing = followed_samples(context, settings.validate)
        candidates = cohorts_of(context, tumours_among(context, context.select(settings.where)))
    seeds = _seeds(context, candidates.aligned.features)
    deriving = _suitable(context, candidates, seeds)

    if testing is not None and (settings.validate or not settings.where):
        is_free = dependence(context, deriving, testing, settings.matrix).isna()
        if not settings.validate and not _is_enough(deriving[is_free]):
            is_free |= deriving["study"].isin(_half_of(deriving["study"][~is_free]))
        is_free &= is_free.groupby(deriving["cohort"]).transform("sum") >= MIN_PATIENTS
        if is_free.any():
            deriving = _drop(context, deriving, ~is_free, "held out of the derivation, to keep its test independent")
    if testing is not None:
        overlaps = dependence(context, testing, deriving, settings.matrix).notna()
        if overlaps.all() and settings.validate:
            raise InputError(
                "Every sample of --validate shares its patient, its specimens or its harmonisation with the samples "
                "that derive the signature, so none can test it. Name other studies by --where or --validate."
            )
        reason = "kept out of the test, as they are not independent of the derivation"
        both = pd.concat([testing.assign(overlaps=overlaps), deriving.assign(overlaps=False)], ignore_index=True)
        _drop(context, both, both["overlaps"], reason)  # beside the derivation, as it may leave no test at all
        testing = None if overlaps.all() else testing[~overlaps]

    level = "gene"
    if settings.level == "probe":
        level = align(context.snapshot, deriving, settings.matrix).level
        if level == "gene":
            context.notes.append("The cohorts do not share probes, so each gene is represented by one.")
    deriving_cohorts = cohorts_of(context, deriving, "probe" if level == "probe" else "gene")
    return Roles(deriving_cohorts, None if testing is None else cohorts_of(context, testing), seeds)


def _drop(context: Context[MetageneSettings], samples: pd.DataFrame, unwanted: pd.Series, reason: str) -> pd.DataFrame:
    """Record the reason in the table of roles, with no note."""
    with context.without_notes():
        return context.drop(samples, unwanted, reason)


def _is_enough(samples: pd.DataFrame) -> bool:
    sizes = samples["cohort"].value_counts()
    sizes = sizes[sizes >= MIN_PATIENTS]
    return len(sizes) >= ENOUGH_COHORTS and sizes.sum() >= ENOUGH_PATIENTS


def _half_of(studies: pd.Series) -> list[str]:
    """Chosen by a hash of their names, so that a new study moves at most one other."""
    names = sorted(studies.unique(), key=lambda name: xxhash.xxh3_64_intdigest(name.encode()))
    return names[: len(names) // 2]


def _seeds(context: Context[MetageneSettings], measured: np.ndarray) -> list[str]:
    given = context.settings.seed_genes
    known = {name: name for name in given}
    if not set(given) <= set(measured):
        known = context.gene_names.match([*given, *_OLD_SYMBOLS.values()], measured)
    current = {name: known.get(name) or known.get(_OLD_SYMBOLS.get(name.upper(), "")) for name in given}
    genes = {name: gene for name, gene in current.items() if gene}
    renamed = [f"{name} as {gene}" for name, gene in genes.items() if name != gene]
    if renamed:
        context.notes.append(f"Read the seeds {few(renamed, 200)}.")
    unknown = [name for name in given if name not in genes]
    seeds = sorted(set(genes.values()))
    if unknown:
        problem = f"No cohort of the derivation measures the seeds {few(unknown, 200)}."
        if len(seeds) < 2:
            raise InputError(f"{problem}{did_you_mean(unknown[0], measured)}")
        context.notes.append(problem)
    if len(seeds) < 2:
        raise InputError(f"A metagene needs two different seeds, and these are all {seeds[0]}.")
    return seeds


def _suitable(context: Context[MetageneSettings], cohorts: Cohorts, seeds: list[str]) -> pd.DataFrame:
    """The samples of the cohorts that can derive, with a column ``cohort``."""
    patient_s = patients_of(cohorts.samples)
    patients = {cohort.name: len(np.unique(patient_s[cohort.rows])) for cohort in cohorts.members}
    if max(patients.values()) < MIN_PATIENTS:
        raise InputError(f"A cohort needs {MIN_PATIENTS} patients, and none has: {few(patients)}.")
    is_seed_g = np.isin(cohorts.aligned.features, seeds)
    seed_columns = np.flatnonzero(is_seed_g)

    def has_most_seeds(cohort: Cohort) -> bool:
        measured = int(np.sum(cohort.view.positions[seed_columns] >= 0))
        return 2 * measured > len(seeds)

    rules: dict[str, Callable[[Cohort], bool]] = {}
    rules[f"with under {MIN_PATIENTS} patients"] = lambda cohort: patients[cohort.name] >= MIN_PATIENTS
    if not context.settings.where:
        rules["without most seeds"] = has_most_seeds
    if not context.settings.where and context.settings.by_connectivity:
        genes = min(NETWORK_GENES, max(view.reader.shape[1] for view in cohorts.views) // 2)
        rules[f"with under {NETWORK_PATIENTS} patients"] = lambda cohort: patients[cohort.name] >= NETWORK_PATIENTS
        rules[f"with under {genes:,} genes"] = lambda cohort: cohort.view.reader.shape[1] >= genes

    samples = cohorts.samples.assign(cohort=cohorts.sample_names()["cohort"])
    members = cohorts.members
    for reason, passes in rules.items():
        members = list(filter(passes, members)) or members
        is_kept = samples["cohort"].isin([cohort.name for cohort in members])
        samples = _drop(context, samples, ~is_kept, f"of a cohort {reason}")
    return samples


class CohortLabels(NamedTuple):
    """The labels that shape a deriving cohort's values. Each is a number for each sample."""

    patient_s: np.ndarray
    stratum_s: np.ndarray

    @classmethod
    def of(cls, cohorts: Cohorts, within: str | None) -> list[Self]:
        """One for each cohort. Numbers count from 0 within it, so that other studies cannot change them."""
        if within:
            require_columns(cohorts.samples, within)
        patient_s = patients_of(cohorts.samples)
        stratum_s = cohorts.samples[within].factorize()[0] if within else np.zeros(len(patient_s), np.int64)
        return [cls(_renumbered(patient_s[c.rows]), _renumbered(stratum_s[c.rows])) for c in cohorts.members]

    @property
    def patients(self) -> int:
        return int(self.patient_s.max()) + 1


def _renumbered(numbers: np.ndarray) -> np.ndarray:
    """From 0, in order of first appearance."""
    _, first, inverse = np.unique(numbers, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


class Values(NamedTuple):
    """A cohort's features that vary and have few gaps, with those filled. They are in order of gene."""

    values_gs: np.ndarray
    features: np.ndarray
    """Each row's place among the alignment's features."""
    patient_s: np.ndarray
    filled: int


@dataclass(frozen=True)
class CohortReader:
    """Reads any deriving cohort, in a task."""

    gene_g: np.ndarray
    """For each feature of the alignment, a number for its gene that rises with the gene's name."""
    order: np.ndarray
    """The features that measure one gene and are no controls, in order of gene."""
    is_seed_g: np.ndarray
    settings: MetageneSettings

    @classmethod
    def of(cls, aligned: Aligned, seeds: list[str], settings: MetageneSettings) -> Self:
        genes = pd.Series(aligned.genes, dtype=object)
        is_control = pd.Series(aligned.features, dtype=object).str.startswith("AFFX")
        usable = np.flatnonzero((genes != "") & ~genes.str.contains(SEVERAL, regex=False) & ~is_control)
        gene_g = genes.factorize(sort=True)[0]
        return cls(gene_g, usable[np.argsort(gene_g[usable], kind="stable")], genes.isin(seeds).to_numpy(), settings)

    @staticmethod
    def samples_read(view: StudyView) -> int:
        """How many of the cohort's samples are used."""
        return min(len(view.rows), MAX_VALUES // view.reader.shape[1])

    def read(self, view: StudyView, design: CohortLabels, only: np.ndarray | None = None) -> Values:
        """The cohort's values, for all of its features or ``only`` for some of the alignment's."""
        features = self.order if only is None else only
        features = features[view.positions[features] >= 0]
        samples = np.arange(len(design.patient_s))
        if view.size > MAX_VALUES:
            drawn = stream(self.settings.seed, view.study, "subsample").permutation(samples)
            samples = np.sort(drawn[: self.samples_read(view)])
        values_gs = np.ascontiguousarray(view.reader.read(view.positions[features], samples).T)
        usable_g, filled = fill_gaps(values_gs)

        if self.settings.least_variable and only is None and usable_g.any():
            upper_g, lower_g = np.percentile(values_gs, [75, 25], axis=1)
            spread_g = upper_g - lower_g
            is_wide_g = spread_g >= np.quantile(spread_g[usable_g], self.settings.least_variable)
            usable_g &= is_wide_g | self.is_seed_g[features]
        if not usable_g.all():
            values_gs = values_gs[usable_g]
        stratum_s = design.stratum_s[samples]
        for stratum in np.unique(stratum_s) if stratum_s.any() else ():
            values_gs[:, stratum_s == stratum] = fractional_ranks(values_gs[:, stratum_s == stratum])
        return Values(values_gs, features[usable_g], _renumbered(design.patient_s[samples]), filled)
