"""Samples as cohorts, each on its own features. Cohorts are never merged."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.settings import NOT_PRIMARY
from exprlake.compendium.align import Aligned, Level, align
from exprlake.compendium.genes import SEVERAL
from exprlake.compendium.reader import Reader
from exprlake.compendium.selection import require_columns
from exprlake.errors import InputError
from exprlake.stats.metagene import usable_rows

MIN_SAMPLES, SMALL = 10, 30
MAX_VALUES = 80_000_000
"""A task holds a whole cohort, at ten bytes a value."""


class Values(NamedTuple):
    values_gs: np.ndarray
    kept: np.ndarray
    """The rows' places among the cohort's features."""
    filled: int


@dataclass(frozen=True, eq=False)
class Cohort:
    """Small enough to travel to a task. Features are in order of gene."""

    name: str
    study: str
    tumour_type: str
    samples: pd.DataFrame
    features: np.ndarray
    genes: np.ndarray
    reader: Reader

    def load(self) -> Values:
        """The features that vary and have few gaps, with those filled."""
        values_gs = np.ascontiguousarray(self.reader.read().T)
        usable_g, filled = usable_rows(values_gs)
        return Values(values_gs[usable_g], np.flatnonzero(usable_g), filled)


def tumours(context: Context[Any], where: str | None, of: str = "the selection") -> pd.DataFrame:
    """The selection, less what is labelled as no primary tumour."""
    samples = context.select(where)
    if not context.settings.tumours_only:
        return samples
    labels = samples.reindex(columns=["disease", "material"])
    unwanted = labels["disease"].isin(["normal", "other"]) | labels["material"].isin(NOT_PRIMARY)
    return context.drop(samples, unwanted, f"of {of} labelled as no primary tumour (--no-tumours-only keeps them)")


def cohorts_of(context: Context[Any], samples: pd.DataFrame, level: Level = "gene") -> list[Cohort]:
    """In order of study and tumour type."""
    column, studies, found = context.settings.tissue_column, context.studies, []
    if column != "tissue":
        require_columns(samples, column)
    unmapped = [name for name in samples["study"].unique() if not studies[name].genes]
    samples = context.drop_studies(samples, samples["study"].isin(unmapped), "with no genes")
    types = samples.reindex(columns=[column])[column].astype(object).fillna("unknown").astype(str)
    several = types.groupby(samples["study"]).nunique() > 1
    by_chip: dict[tuple[str, str], tuple[np.ndarray, ...]] = {}
    for (study, tumour_type), rows in samples.groupby([samples["study"], types]):
        name = f"{study} ({tumour_type})" if several[study] else str(study)
        aligned = align(context.snapshot, rows, context.settings.matrix, level)
        chip = studies[study].gene_list if level == "gene" else studies[study].feature_list, studies[study].gene_map
        if chip not in by_chip:
            by_chip[chip] = _in_order_of_gene(aligned)
        order, features, genes = by_chip[chip]
        reader = aligned.reader.reindexed(order)
        found.append(Cohort(name, str(study), str(tumour_type), aligned.samples, features, genes, reader))
    return found


def _in_order_of_gene(aligned: Aligned) -> tuple[np.ndarray, ...]:
    """The places, names and genes of the features that measure one gene and are no controls."""
    features, genes = aligned.features, aligned.genes
    order = [g for g, gene in enumerate(genes) if gene and SEVERAL not in gene and features[g][:4] != "AFFX"]
    order.sort(key=genes.__getitem__)
    return np.array(order, dtype=np.int64), features[order], genes[order]


def check_sizes(cohorts: Iterable[Cohort]) -> None:
    for cohort in cohorts:
        samples, features = cohort.reader.shape
        if samples * features > MAX_VALUES:
            raise InputError(
                f"{cohort.name} has {samples:,} samples of {features:,} features, and a cohort may hold "
                f"{MAX_VALUES:,} values. Select fewer, or divide it by --tissue-column."
            )


def all_genes(cohorts: Iterable[Cohort]) -> list[str]:
    distinct = {id(cohort.genes): cohort.genes for cohort in cohorts}  # the cohorts of a chip share one array
    return sorted(set().union(*distinct.values()))


def samples_of(cohorts: Sequence[Cohort]) -> pd.DataFrame:
    """Who they are: the columns ``study``, ``sample``, ``patient`` and ``cohort``."""
    samples = pd.concat([cohort.samples for cohort in cohorts], ignore_index=True)
    names = [cohort.name for cohort in cohorts for _ in range(len(cohort.samples))]
    return samples.reindex(columns=["study", "sample", "patient"]).assign(cohort=names)


def patients_of(samples: pd.DataFrame) -> pd.Series:
    """Who each sample came from. One with no ``patient`` is taken to be somebody else's."""
    samples_s = samples["sample"].tolist()
    patients_s = samples["patient"].tolist() if "patient" in samples else [None] * len(samples)
    names = [f"sample {s}" if pd.isna(p) else f"patient {p}" for s, p in zip(samples_s, patients_s, strict=True)]
    return pd.Series(names, samples.index, object)
