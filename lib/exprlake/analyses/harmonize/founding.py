"""XPN's one serial task for a population: merging its founders, and modelling them for the studies that follow."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from exprlake.analyses.harmonize.cohorts import Member
from exprlake.analyses.harmonize.settings import HarmonizeSettings
from exprlake.analyses.harmonize.survey import Survey
from exprlake.compendium.scratch import Scratch
from exprlake.stats.permutation import spans
from exprlake.stats.streams import stream
from exprlake.stats.xpn import Options, Reference, join, references, xpn

FOUNDING_VALUES = 20_000_000
"""Beyond this, a random draw of samples stands in for each of the largest founders, which then join like the rest."""
MIN_DRAWN = 10


class Merged(NamedTuple):
    """A founder whose anchors XPN has already harmonised."""

    path: str
    """The scratch file of a founder's harmonised anchors."""
    sample_clusters: int | None


@dataclass(frozen=True)
class Foundation:
    """The merged founders of a population, in the scratch store."""

    scratch: Scratch
    options: Options
    samples: int
    merged: dict[str, Merged] = field(default_factory=dict)
    """The founders that were merged whole."""
    reference_paths: dict[int, str] = field(default_factory=dict)
    """By number of sample clusters."""

    def groups(self, anchors: int) -> int:
        """How many sample clusters a study of so many anchors can share with the founders."""
        return self.options.groups(self.samples, anchors)

    def rebuild(self, member: Member, anchors_sg: np.ndarray, seed: int) -> int | None:
        """Harmonise a study's anchors in place. Returns the fewest sample clusters used."""
        merged = self.merged.get(member.study)
        if merged:
            anchors_sg[:] = self.scratch.get(merged.path).reshape(anchors_sg.shape)
            return merged.sample_clusters
        reference = _read(self.scratch, self.reference_paths[self.groups(member.anchors)], self.options.repeats)
        return join(anchors_sg, reference.of_features(member.features), self.options, seed)


def _read(scratch: Scratch, path: str, repeats: int) -> Reference:
    median, mean, variance, *by_repeat = (scratch.get(path, part) for part in range(len(Reference._fields)))
    cluster, expected, residual = (array.reshape(repeats, -1, len(mean)) for array in by_repeat)
    return Reference(median, mean, variance, cluster[:, 0].astype(np.int16), expected, residual[:, 0])


class Founders(NamedTuple):
    """The task of one population."""

    survey: Survey
    members: list[Member]
    later_sizes: set[int]
    """The numbers of anchors of the studies that follow."""


def merge_founders(settings: HarmonizeSettings, scratch: Scratch, founders: Founders) -> Foundation:
    """The founders join one at a time, and all before each count as one study."""
    survey = founders.survey
    features = len(survey.coverage_g)
    options = Options(settings.gene_clusters, settings.sample_clusters, settings.repeats, settings.clustering)
    sizes = _capped([member.anchors for member in founders.members], FOUNDING_VALUES // features)
    joined_sg = np.full((sum(sizes), features), np.nan, np.float32)
    clusters = {}
    for member, size, span in zip(founders.members, sizes, spans(sizes), strict=True):
        drawn = np.sort(stream(settings.seed, "founder", member.study).permutation(member.anchors)[:size])
        values_sg = survey.normalise(member, member.reader.read(samples=drawn), size)
        survey.set_aside(member, values_sg, member.design_sc[drawn])
        joined_sg[span, member.features] = values_sg
        if span.start:
            merge = xpn(joined_sg[: span.start], joined_sg[span], options, settings.seed)
            clusters[member.study] = merge.sample_clusters

    foundation = Foundation(scratch, options, len(joined_sg))
    joining_sizes = set(founders.later_sizes)
    for member, size, span in zip(founders.members, sizes, spans(sizes), strict=True):
        if size == member.anchors:
            path = scratch.put([joined_sg[span].take(member.features, axis=1)])
            foundation.merged[member.study] = Merged(path, clusters.get(member.study))
        else:
            joining_sizes.add(member.anchors)
    if not joining_sizes:
        return foundation

    groups = sorted(set(map(foundation.groups, joining_sizes)))
    shared_g = survey.coverage_g > 1
    joined_sg[:, ~shared_g] = np.nan
    for count, reference in zip(groups, references(joined_sg, groups, options, settings.seed), strict=True):
        # The studies that share a feature which no founder has can at least agree on its level.
        mean_g = np.where(np.isnan(reference.mean_g) & shared_g, survey.level_g, reference.mean_g)
        foundation.reference_paths[count] = scratch.put(reference._replace(mean_g=mean_g))
    return foundation


def _capped(sizes: list[int], total: int) -> list[int]:
    """With the largest cut down alike, until they add up to no more than ``total``."""
    caps = np.arange(MIN_DRAWN, max(*sizes, MIN_DRAWN) + 1)
    cap = caps[np.minimum.outer(caps, sizes).sum(axis=1) <= total].max(initial=MIN_DRAWN)
    return [min(size, int(cap)) for size in sizes]
