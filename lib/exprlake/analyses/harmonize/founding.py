"""XPN's one serial task for a population: merging its founders, and modelling them for the studies that follow."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from exprlake.analyses.harmonize.cohorts import Cohort
from exprlake.analyses.harmonize.settings import HarmonizeSettings
from exprlake.analyses.harmonize.survey import Survey
from exprlake.compendium.scratch import Scratch
from exprlake.stats.permutation import spans
from exprlake.stats.streams import stream
from exprlake.stats.xpn import Options, Reference, join, references, xpn

FOUNDING_VALUES = 20_000_000
"""Beyond this, a random draw of samples stands in for each of the largest founders, which then join like the rest."""
LEAST_DRAWN = 10


class Merged(NamedTuple):
    path: str
    """The scratch file of a founder's harmonised anchors."""
    sample_clusters: int | None


@dataclass(frozen=True)
class Foundation:
    scratch: Scratch
    options: Options
    samples: int
    merged: dict[str, Merged] = field(default_factory=dict)
    """The founders that were merged whole."""
    reference_paths: dict[int, str] = field(default_factory=dict)
    """By number of sample clusters."""

    def groups(self, anchors: int) -> int:
        return self.options.groups(self.samples, anchors)

    def rebuild(self, cohort: Cohort, anchors_sg: np.ndarray, seed: int) -> int | None:
        """In place. Returns the fewest sample clusters used."""
        if merged := self.merged.get(cohort.study):
            anchors_sg[:] = self.scratch.get(merged.path).reshape(anchors_sg.shape)
            return merged.sample_clusters
        reference = _read(self.scratch, self.reference_paths[self.groups(cohort.anchors)], self.options.repeats)
        return join(anchors_sg, reference.of_features(cohort.features), self.options, seed)


def _read(scratch: Scratch, path: str, repeats: int) -> Reference:
    median, mean, variance, *by_repeat = (scratch.get(path, part) for part in range(len(Reference._fields)))
    cluster, expected, residual = (array.reshape(repeats, -1, len(mean)) for array in by_repeat)
    return Reference(median, mean, variance, cluster[:, 0].astype(np.int16), expected, residual[:, 0])


def found(settings: HarmonizeSettings, scratch: Scratch, survey: Survey) -> Foundation:
    """The founders join one at a time, and all before each count as one study."""
    population, features = survey.population, len(survey.coverage_g)
    options = Options(settings.gene_clusters, settings.sample_clusters, settings.repeats, settings.clustering)
    founders = population.cohorts[: population.founders]
    sizes = _capped([cohort.anchors for cohort in founders], FOUNDING_VALUES // features)
    joined_sg, clusters = np.full((sum(sizes), features), np.nan, np.float32), {}
    for cohort, size, span in zip(founders, sizes, spans(sizes), strict=True):
        drawn = np.sort(stream(settings.seed, "founder", cohort.study).permutation(cohort.anchors)[:size])
        values_sg = population.aligned.reader.read(cohort.features, cohort.rows[drawn])
        joined_sg[span, cohort.features] = survey.normalise(values_sg, size)
        if span.start:
            merge = xpn(joined_sg[: span.start], joined_sg[span], options, settings.seed)
            clusters[cohort.study] = merge.sample_clusters

    foundation = Foundation(scratch, options, len(joined_sg))
    for cohort, size, span in zip(founders, sizes, spans(sizes), strict=True):
        if size == cohort.anchors:
            path = scratch.put([joined_sg[span].take(cohort.features, axis=1)])
            foundation.merged[cohort.study] = Merged(path, clusters.get(cohort.study))
    joining = [cohort for cohort in population.cohorts if cohort.study not in foundation.merged]
    if groups := sorted({foundation.groups(cohort.anchors) for cohort in joining}):
        shared = survey.coverage_g > 1
        joined_sg[:, ~shared] = np.nan
        for count, reference in zip(groups, references(joined_sg, groups, options, settings.seed), strict=True):
            # The studies that share a feature which no founder has can at least agree on its level.
            mean_g = np.where(np.isnan(reference.mean_g) & shared, survey.level_g, reference.mean_g)
            foundation.reference_paths[count] = scratch.put(reference._replace(mean_g=mean_g))
    return foundation


def _capped(sizes: list[int], total: int) -> list[int]:
    """With the largest cut down alike, until they add up to no more than ``total``."""
    caps = np.arange(LEAST_DRAWN, max(*sizes, LEAST_DRAWN) + 1)
    cap = caps[np.minimum.outer(caps, sizes).sum(axis=1) <= total].max(initial=LEAST_DRAWN)
    return [min(size, int(cap)) for size in sizes]
