"""Merging two cohorts: the mean of the block model's answers over random clusterings."""

from typing import NamedTuple

import numpy as np

from exprlake.stats.centring import means, medians, varies
from exprlake.stats.streams import stream
from exprlake.stats.xpn.clusters import Options, cluster_features, directions, shared_clusters
from exprlake.stats.xpn.model import ROUGH, MeanMap, fit_blocks, moments_by, pooled_maps


class Merge(NamedTuple):
    """What a merge did."""

    modelled: int
    """Features that vary in both cohorts."""
    shifted: int
    """Features that both have but that are constant in one, and only moved to the pooled mean."""
    sample_clusters: int
    """The fewest that a repeat used. With 1, only each feature's mean and variance are matched."""


def xpn(first_sg: np.ndarray, second_sg: np.ndarray, options: Options | None = None, seed: int = 0) -> Merge:
    """Harmonise two cohorts in place. Gaps stay gaps, and a feature that only one has is left alone.

    Parameters
    ----------
    first_sg, second_sg
        Each cohort's samples by the same features, on a log scale, with NaN for gaps.
    seed
        The seed of the random clusterings.

    Returns
    -------
    How many features were modelled or only shifted, and how many sample clusters the cohorts could share.
    """
    cohorts = (first_sg, second_sg)
    shared = ~np.isnan(first_sg).all(axis=0) & ~np.isnan(second_sg).all(axis=0)
    modelled = varies(first_sg) & varies(second_sg)
    shifted = shared & ~modelled
    pooled = means(np.vstack([values[:, shifted] for values in cohorts]))
    for values in cohorts:
        values[:, shifted] += pooled - means(values[:, shifted])
    sample_clusters = 1
    if modelled.any():
        joined_sg = np.vstack([values.compress(modelled, axis=1) for values in cohorts])
        sample_clusters = _rebuild(joined_sg, len(first_sg), options or Options(), seed)
        first_sg[:, modelled], second_sg[:, modelled] = np.split(joined_sg, [len(first_sg)])
    return Merge(int(modelled.sum()), int(shifted.sum()), sample_clusters)


def _rebuild(joined_sg: np.ndarray, first: int, options: Options, seed: int) -> int:
    """Harmonise the ``first`` rows with the rest, in place. Returns the fewest sample clusters that a repeat used."""
    cohorts = np.split(joined_sg, [first])
    centres = [medians(values) for values in cohorts]
    for values, centre in zip(cohorts, centres, strict=True):
        values -= centre
    feature_points = directions(joined_sg, 0)
    sample_points = directions(joined_sg, 1)
    groups = options.groups(*map(len, cohorts))
    labels = []
    clusters = []
    for repeat in range(options.repeats):
        generator = stream(seed, "xpn", repeat)
        shared = shared_clusters(sample_points, first, groups, options, generator)
        while shared is None:
            groups -= 1
            shared = shared_clusters(sample_points, first, groups, options, generator)
        labels.append(shared)
        clusters.append(cluster_features(feature_points, options, generator))

    mean_maps = MeanMap(), MeanMap()
    by_cohort = map(moments_by, cohorts, zip(*labels, strict=True))
    for own_labels, cluster_g, *moments in zip(labels, clusters, *by_cohort, strict=True):
        # Gaps can empty a sample cluster for one feature, whose slope would then be a guess.
        cluster_g[~(moments[0].counts.all(axis=0) & moments[1].counts.all(axis=0))] = -1
        maps = pooled_maps([fit_blocks(each, cluster_g, ROUGH) for each in moments])
        for mean_map, own, label_s in zip(mean_maps, maps, own_labels, strict=True):
            mean_map.add(own, label_s)
    for mean_map, values in zip(mean_maps, cohorts, strict=True):
        mean_map.apply(values)
    joined_sg += np.average(centres, axis=0, weights=[each.counts.sum(axis=0) for each in moments])
    return groups
