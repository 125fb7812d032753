"""The passes that learn about a population before it is corrected, and the preparing of a study by what they find.

Each pass gives sums over some studies, which executors add up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from exprlake.analyses.harmonize.cohorts import Member, Population
from exprlake.stats.centring import means, varies
from exprlake.stats.combat import CovariateSums, ResidualSums, completed_design, covariate_sums, residual_sums
from exprlake.stats.quantile import normalize_quantiles, quantile_sum, quantile_target

MIN_SKETCHED = 200
MAX_SKETCHED = 2000
SKETCH_VALUES = 20_000_000
"""A population's figures use fewer features where its samples are so many that they would hold more values."""
SAMPLES_AT_ONCE = 256


class Totals(NamedTuple):
    """Over some studies. All but ``coverage_g`` leave out the ratios of a population that lifts them."""

    coverage_g: np.ndarray
    levels_g: np.ndarray
    """How many means there are in ``means_g``."""
    means_g: np.ndarray
    """The sum of the studies' means."""
    quantiles: np.ndarray
    """The sum of the quantiles of ``quantile_samples`` samples."""
    quantile_samples: int


def add_up(population: Population, members: Sequence[Member]) -> Totals:
    """The first pass: which features the studies have, at what level, and in what distribution."""
    coverage_g, levels_g, means_g = np.zeros((3, len(population.features)))
    quantiles = np.zeros(population.longest)
    quantile_samples = 0
    for member in members:
        values_sg = member.reader.read()
        mean_g = means(values_sg)
        coverage_g[member.features] += ~np.isnan(mean_g)
        if member.is_ratio and population.lifts_ratios:
            continue
        levels_g[member.features] += ~np.isnan(mean_g)
        means_g[member.features] += np.nan_to_num(mean_g)
        if population.quantiles == "together":
            own = quantile_sum(values_sg, population.longest)
            quantiles += own.total
            quantile_samples += own.samples
    return Totals(coverage_g, levels_g, means_g, quantiles, quantile_samples)


class Protected(NamedTuple):
    """The part of some samples' values that their protected labels explain."""

    design_sc: np.ndarray
    effects_cg: np.ndarray

    def add_to(self, values_sg: np.ndarray, sign: int = 1) -> None:
        """Add it to the samples' values in place or, with a ``sign`` of -1, subtract it."""
        if not len(self.effects_cg):
            return
        for first in range(0, len(values_sg), SAMPLES_AT_ONCE):
            rows = slice(first, first + SAMPLES_AT_ONCE)
            values_sg[rows] += sign * self.design_sc[rows] @ self.effects_cg


@dataclass(frozen=True)
class Survey:
    """What is known of a population."""

    population: Population
    coverage_g: np.ndarray
    """How many studies have a value."""
    level_g: np.ndarray
    """The mean of their means. A feature that is known only from lifted ratios has the median feature's."""
    target: np.ndarray | None
    """The distribution that all studies take, if there is one."""
    effects_cg: np.ndarray
    """Of the protected covariates, within studies."""

    @classmethod
    def of(cls, population: Population, totals: Totals) -> Self:
        """From the first pass, with no effects yet."""
        has_level_g = totals.levels_g > 0
        level_g = totals.means_g / np.maximum(totals.levels_g, 1)
        level_g[~has_level_g] = np.median(level_g[has_level_g])
        target = totals.quantiles / totals.quantile_samples if population.quantiles == "together" else None
        return cls(population, totals.coverage_g, level_g, target, np.zeros((0, len(level_g)), np.float32))

    def normalise(self, member: Member, values_sg: np.ndarray, anchors: int) -> np.ndarray:
        """Lift ratios and normalise quantiles, in place, for some of a study's samples. The anchors come first."""
        if member.is_ratio and self.population.lifts_ratios:
            values_sg += (self.level_g[member.features] - means(values_sg[:anchors])).astype(np.float32)
        if self.population.quantiles == "none":
            return values_sg
        # A constant feature's rank wanders with the others, and a correction would blow that up into variance.
        parts = values_sg[:anchors], values_sg
        constants = [np.flatnonzero(np.fmax.reduce(part) == np.fmin.reduce(part)) for part in parts]
        target = quantile_target(values_sg[:anchors]) if self.target is None else self.target
        normalize_quantiles(values_sg, target, out=values_sg)
        for part, constant in zip(parts, constants, strict=True):
            part[:, constant] = np.where(np.isnan(part[:, constant]), np.nan, means(part[:, constant]))
        return values_sg

    def set_aside(self, member: Member, anchors_sg: np.ndarray, design_sc: np.ndarray) -> Protected:
        """Subtract the effects of the protected labels from normalised anchors, in place, and return them."""
        effects_cg = self.effects_cg[:, member.features]
        if len(effects_cg):
            effects_cg = effects_cg * varies(anchors_sg)
            design_sc = completed_design(anchors_sg, design_sc, effects_cg).astype(np.float32)
        protected = Protected(design_sc, effects_cg)
        protected.add_to(anchors_sg, -1)
        return protected

    def anchors_of(self, member: Member) -> np.ndarray:
        """A study's anchors, read and normalised."""
        return self.normalise(member, member.reader.read(samples=slice(member.anchors)), member.anchors)

    def add_up_covariates(self, members: Sequence[Member]) -> CovariateSums:
        """The pass that gives the effects of the protected labels."""
        shape = len(self.level_g), self.population.covariates
        totals = CovariateSums(np.zeros((*shape, shape[1])), np.zeros(shape))
        for member in members:
            if not np.isnan(member.design_sc).all():
                _add_at(totals, member.features, covariate_sums(self.anchors_of(member), member.design_sc))
        return totals

    def add_up_residuals(self, members: Sequence[Member]) -> ResidualSums:
        """The pass that gives ComBat its pooled means and variances."""
        totals = ResidualSums(*np.zeros((4, len(self.level_g))))
        for member in members:
            anchors_sg = self.anchors_of(member)
            self.set_aside(member, anchors_sg, member.design_sc)
            _add_at(totals, member.features, residual_sums(anchors_sg))
        return totals

    @cached_property
    def sketched(self) -> np.ndarray:
        """The features that stand for the matrix in its figures: evenly spaced ones of those that most studies have."""
        min_coverage = max(np.sort(self.coverage_g)[-MIN_SKETCHED:][0], 2)
        features = np.flatnonzero(self.coverage_g >= min(min_coverage, self.coverage_g.max()))
        wanted = np.clip(SKETCH_VALUES // self.population.samples, 10, MAX_SKETCHED)
        step = -(-len(features) // wanted)  # rounded up
        return features[::step]

    def sketch(self, member: Member, values_sg: np.ndarray) -> np.ndarray:
        """A study's samples by the sketched features."""
        place_g = np.minimum(member.features.searchsorted(self.sketched), len(member.features) - 1)
        sketch_sg = values_sg.take(place_g, axis=1)
        sketch_sg[:, member.features[place_g] != self.sketched] = np.nan
        return sketch_sg


def _add_at(totals: tuple[np.ndarray, ...], features: np.ndarray, own: tuple[np.ndarray, ...]) -> None:
    for total_g, own_g in zip(totals, own, strict=True):
        total_g[features] += own_g
