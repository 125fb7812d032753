"""Adding a cohort to many that are merged already, and that it would hardly move.

In that limit the merged cohorts alone decide the clusters and the pooled model. Those are worked out once, so further
cohorts join independently, each at a cost that depends on its own size only. Suffix ``r`` names repeats.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from exprlake.stats.centring import means, median_centred, medians, spreads, varies
from exprlake.stats.ranks import unit_length
from exprlake.stats.streams import stream
from exprlake.stats.xpn.clusters import Options, cluster_features, cluster_samples, directions, paired
from exprlake.stats.xpn.model import ROUGH, MeanMap, fit_blocks, map_onto, moments_by

VALUES_COMPARED = 2**23
"""A large cohort's samples find their clusters by evenly spaced features, so many values in all."""


class Reference(NamedTuple):
    """The merged cohorts' block models, for one number of sample clusters."""

    median_g: np.ndarray
    mean_g: np.ndarray
    """NaN for a feature that is to be left alone."""
    variance_g: np.ndarray
    """NaN for a feature that is only to be shifted."""
    cluster_rg: np.ndarray
    expected_rjg: np.ndarray
    residual_variance_rg: np.ndarray

    def of_features(self, features: np.ndarray) -> Self:
        """The same models, for some of the features."""
        return type(self)(*(array.take(features, axis=-1) for array in self))


def references(merged_sg: np.ndarray, groups: Iterable[int], options: Options, seed: int = 0) -> Iterator[Reference]:
    """The models of merged samples by features: one for each of these numbers of sample clusters."""
    median_g = medians(merged_sg)
    mean_g = means(merged_sg)
    variance_g = spreads(merged_sg) ** 2
    modelled = varies(merged_sg)
    repeats = range(options.repeats)
    clusters_rg = np.full((options.repeats, len(modelled)), -1)
    sample_points = np.ones((len(merged_sg), 1))
    if modelled.any():
        centred_sg = median_centred(merged_sg.compress(modelled, axis=1))
        points = directions(centred_sg, 0)
        sample_points = directions(centred_sg, 1)
        clusters_rg[:, modelled] = [cluster_features(points, options, stream(seed, "features", r)) for r in repeats]
    for count in groups:
        cluster_rg = clusters_rg.copy()
        residual_rg = np.empty(clusters_rg.shape, np.float32)
        expected_rjg = np.tile(mean_g.astype(np.float32), (options.repeats, count, 1))
        labels = [cluster_samples(sample_points, count, stream(seed, "samples", r)).labels for r in repeats]
        for r, moments in enumerate(moments_by(merged_sg, labels)):
            cluster_rg[r, ~moments.counts.all(axis=0)] = -1
            model = fit_blocks(moments, cluster_rg[r], ROUGH)
            expected_rjg[r, : len(moments.counts)] = model.expected_jg
            residual_rg[r] = model.variance_g
        yield Reference(median_g, mean_g, variance_g, cluster_rg, expected_rjg, residual_rg)


def join(values_sg: np.ndarray, reference: Reference, options: Options, seed: int = 0) -> int:
    """Rebuild a cohort in place on the reference's model. Returns the fewest sample clusters that it took part in."""
    modelled = varies(values_sg) & ~np.isnan(reference.variance_g)
    mean_g = np.where(np.isnan(reference.mean_g), means(values_sg), reference.mean_g)
    assigned = _labels(values_sg, reference, np.flatnonzero(modelled), options, seed)
    taken, labels = zip(*(np.unique(label_s, return_inverse=True) for label_s in assigned), strict=True)
    mean_map = MeanMap()
    for r, moments in enumerate(moments_by(values_sg, labels)):
        cluster_g = np.where(modelled & moments.counts.all(axis=0), reference.cluster_rg[r], -1)
        own = fit_blocks(moments, cluster_g, ROUGH)
        has_pattern = cluster_g >= 0
        expected_jg = np.where(has_pattern, reference.expected_rjg[r, taken[r]], mean_g)
        variance_g = np.where(has_pattern, reference.residual_variance_rg[r], reference.variance_g)
        mean_map.add(map_onto(own, expected_jg, np.where(modelled, variance_g, own.variance_g)), labels[r])
    mean_map.apply(values_sg)
    return min(map(len, taken))


def _labels(
    values_sg: np.ndarray, reference: Reference, features: np.ndarray, options: Options, seed: int
) -> list[np.ndarray]:
    """For each repeat, the samples' clusters among the reference's."""
    features = features[:: 1 + len(values_sg) * len(features) // VALUES_COMPARED]
    centred_sg = median_centred(values_sg.take(features, axis=1))
    centroids_rjg = unit_length(reference.expected_rjg.take(features, axis=2) - reference.median_g[features])
    correlations_rjs = centroids_rjg @ unit_length(centred_sg).T
    if options.clustering == "joint" or not len(features):
        return list(correlations_rjs.argmax(axis=1))
    points = directions(centred_sg, 1)
    groups = centroids_rjg.shape[1]
    labels = []
    for r, correlations_js in enumerate(correlations_rjs):
        own_s = cluster_samples(points, groups, stream(seed, "own samples", r)).labels
        members = np.eye(groups)[own_s]
        # Pair the cohort's own clusters with the reference's, by their samples' mean correlation.
        mean_correlations_jj = correlations_js @ members / np.maximum(members.sum(axis=0), 1)
        labels.append(paired(mean_correlations_jj.T)[own_s])
    return labels
