"""The first pass over a population's values, and the reading of a study on the distribution that it finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from exprlake.analyses.harmonize.cohorts import Cohort, Population
from exprlake.stats.centring import means
from exprlake.stats.quantile import QuantileSum, normalize_quantiles, pooled_target, quantile_sum, quantile_target

SKETCH_LEAST, SKETCH_MOST, SKETCH_VALUES = 200, 2000, 20_000_000


class Totals(NamedTuple):
    """Over some studies."""

    coverage_g: np.ndarray
    means_g: np.ndarray
    quantiles: QuantileSum


def add_up(population: Population, cohorts: Sequence[Cohort]) -> Totals:
    coverage_g, means_g = np.zeros((2, len(population.aligned.features)))
    longest = max(len(cohort.features) for cohort in population.cohorts)
    total, samples = np.zeros(longest), 0
    for cohort in cohorts:
        values_sg = population.aligned.reader.read(cohort.features, cohort.rows)
        mean_g = means(values_sg)
        coverage_g[cohort.features] += ~np.isnan(mean_g)
        means_g[cohort.features] += np.nan_to_num(mean_g)
        if population.quantiles == "together":
            own = quantile_sum(values_sg, longest)
            total, samples = total + own.total, samples + own.samples
    return Totals(coverage_g, means_g, QuantileSum(total, samples))


@dataclass(frozen=True)
class Survey:
    population: Population
    coverage_g: np.ndarray
    """How many studies have a value."""
    level_g: np.ndarray
    """The mean of their means."""
    target: np.ndarray | None
    """The distribution that all studies take, if there is one."""

    @classmethod
    def of(cls, population: Population, totals: Sequence[Totals]) -> Self:
        coverage, means_, quantiles = zip(*totals, strict=True)
        coverage_g = np.sum(coverage, axis=0)
        target = pooled_target(quantiles) if population.quantiles == "together" else None
        return cls(population, coverage_g, np.sum(means_, axis=0) / np.maximum(coverage_g, 1), target)

    def normalise(self, values_sg: np.ndarray, anchors: int) -> np.ndarray:
        """One study, in place. Its anchors come first."""
        if self.population.quantiles == "none":
            return values_sg
        # A constant feature's rank wanders with the others, and XPN would blow that up into variance.
        parts = values_sg[:anchors], values_sg
        constants = [np.flatnonzero(np.fmax.reduce(part) == np.fmin.reduce(part)) for part in parts]
        target = quantile_target(values_sg[:anchors]) if self.target is None else self.target
        normalize_quantiles(values_sg, target, out=values_sg)
        for part, constant in zip(parts, constants, strict=True):
            part[:, constant] = np.where(np.isnan(part[:, constant]), np.nan, means(part[:, constant]))
        return values_sg

    @cached_property
    def sketched(self) -> np.ndarray:
        """The features that stand for the matrix in its figures: evenly spaced ones of those that most studies have."""
        least = np.sort(self.coverage_g)[-SKETCH_LEAST:][0]
        features = np.flatnonzero(self.coverage_g >= min(max(least, 2), self.coverage_g.max()))
        most = np.clip(SKETCH_VALUES // len(self.population.aligned.samples), SKETCH_LEAST, SKETCH_MOST)
        return features[:: -(-len(features) // most)]

    def sketch(self, cohort: Cohort, values_sg: np.ndarray) -> np.ndarray:
        _, wanted, stored = np.intersect1d(self.sketched, cohort.features, assume_unique=True, return_indices=True)
        sketch_sg = np.full((len(values_sg), len(self.sketched)), np.nan, np.float32)
        sketch_sg[:, wanted] = values_sg[:, stored]
        return sketch_sg
