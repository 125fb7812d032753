"""XPN's random clusterings of features and of samples, by k-means on correlation."""

from typing import Literal, NamedTuple

import numpy as np

from exprlake.stats.kmeans import Clusters, kmeans
from exprlake.stats.pca.rough import rough_scores
from exprlake.stats.ranks import unit_length

RESTARTS = 100
DIRECTIONS = 50
FEATURES_PER_CLUSTER = 4
DRAWN_PER_CLUSTER = 100
"""So many features for each cluster place the centroids, and all then go to the nearest."""
SETTLED = 0.01
"""Feature clusters are good enough once no more than this share of features moves in a step."""


class Options(NamedTuple):
    """XPN's K and L, and how many random clusterings it averages."""

    gene_clusters: int = 25
    sample_clusters: int = 5
    repeats: int = 30
    clustering: Literal["joint", "separate"] = "joint"
    """Cluster both cohorts' samples together (Shabalin), or each alone and pair the clusters (CONOR)."""

    def groups(self, *sizes: int) -> int:
        """The most sample clusters that cohorts of these sizes can share."""
        return max(1, min(self.sample_clusters, min(sizes) // 2))


def directions(centred_sg: np.ndarray, axis: int) -> np.ndarray:
    """Features (axis 0) or samples (1) as points whose cosines are their correlations on the leading components.

    A few centroids lie in that subspace all but wholly, so k-means finds its clusters there at a fraction of the cost.
    """
    unit = unit_length(centred_sg, axis)
    return rough_scores(unit if axis else unit.T, min(DIRECTIONS, *unit.shape))


def cluster_features(points: np.ndarray, options: Options, generator: np.random.Generator) -> np.ndarray:
    """Each feature's cluster, from the features' ``directions``."""
    clusters = max(1, min(options.gene_clusters, len(points) // FEATURES_PER_CLUSTER))
    drawn = points[generator.choice(len(points), min(len(points), DRAWN_PER_CLUSTER * clusters), replace=False)]
    centres = kmeans(drawn, clusters, generator, "cosine", start="random", iterations=1000, tolerance=SETTLED).centres
    return (points @ centres.T).argmax(axis=1)


def cluster_samples(points: np.ndarray, groups: int, generator: np.random.Generator) -> Clusters:
    """One random start of k-means on the samples' ``directions``."""
    return kmeans(points, groups, generator, "cosine", start="random", iterations=20)


def shared_clusters(
    points: np.ndarray, first: int, groups: int, options: Options, generator: np.random.Generator
) -> list[np.ndarray] | None:
    """The labels of the ``first`` samples and of the rest, with every cluster in both; None if no start gives that."""
    for _ in range(RESTARTS):
        if options.clustering == "joint":
            labels = np.split(cluster_samples(points, groups, generator).labels, [first])
        else:
            one, other = (cluster_samples(part, groups, generator) for part in np.split(points, [first]))
            labels = [one.labels, paired(other.centres @ one.centres.T)[other.labels]]
        if all(np.bincount(label_s, minlength=groups).all() for label_s in labels):
            return labels
    return None


def paired(similarity: np.ndarray) -> np.ndarray:
    """Each row's column, taking the most similar pair that is left each time. It overwrites ``similarity``."""
    partner = np.empty(len(similarity), int)
    for _ in range(len(similarity)):
        row, column = np.unravel_index(similarity.argmax(), similarity.shape)
        partner[row] = column
        similarity[row] = similarity[:, column] = -np.inf
    return partner
