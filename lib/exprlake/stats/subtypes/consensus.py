"""Consensus clustering of one cohort (Monti et al. 2003), by splits that each must beat a null.

Resampling finds stable clusters in any correlated data (Senbabaoglu et al. 2014), so stability cannot say how many
there are, and sums of squares keep falling on real tumours, which have long tails. Instead a group is split in two
only if it is bimodal along some direction of its leading principal components, and each half is then tried again.

The null is exact. If samples come from one Gaussian, with any covariance, their component scores are a uniformly
random rotation, so random rotations show how bimodal the best direction looks by chance.

The suffix ``c`` names components, and ``m`` the numbers of components that are tried.
"""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import squareform

from exprlake.stats.centring import mean_centred, spreads
from exprlake.stats.jit import kernel
from exprlake.stats.pca.gram import leading_scores

COMPONENTS = (1, 2, 4, 8)
"""A split is sought among this many leading components, for each of these numbers that the group can bear."""
SAMPLES_PER_COMPONENT = 6
MIN_CLUSTER = 5
MIN_CLUSTER_SHARE = 0.08
"""Of the group that is split. Fewer are outliers, not a subtype."""
FURTHER_SPLIT_P = 0.01
"""The level for each split after the first."""
RESAMPLED_SHARE = 0.8
STARTS_PER_COMPONENT = 4
MAX_STEPS = 20


class Clustering(NamedTuple):
    """One cohort's clusters."""

    cluster_s: np.ndarray
    """From 0, largest first."""
    stability_s: np.ndarray
    """How often resamples put a sample with the rest of its side, at its least stable split."""
    p_value: float
    """Of the first split, under the hypothesis that the cohort is one Gaussian population."""
    separation: float
    """The share of variance, along the first split's direction, that lies between its sides. A Gaussian has 0.64."""


class _Split(NamedTuple):
    p_value: float
    separation: float
    scores_sc: np.ndarray
    """The components among which the split stood out most."""


def consensus_clusters(
    values_sg: np.ndarray,
    generator: np.random.Generator,
    *,
    genes: int = 1000,
    max_clusters: int = 8,
    resamples: int = 100,
    null_draws: int = 199,
    alpha: float = 0.05,
) -> Clustering:
    """Cluster the samples of one cohort, into as many clusters as the data support. That may be one.

    Parameters
    ----------
    values_sg : (samples, genes)
        Log values, which may have gaps.
    genes
        Each group is split on this many of the genes that vary most within it.
    resamples
        A split is the consensus of this many draws of four fifths of the group.
    null_draws
        Random rotations behind each p-value.
    alpha
        The level of the first split.
    """
    samples = len(values_sg)
    root = _test_split(values_sg, genes, null_draws, generator)
    cluster_s = np.zeros(samples, np.int32)
    stability_s = np.ones(samples, np.float32)
    waiting = [(np.arange(samples), root)] if root.p_value <= alpha else []
    while waiting and cluster_s.max() + 1 < max_clusters:
        waiting.sort(key=lambda group: (group[1].p_value, -len(group[0])))
        rows, split = waiting.pop(0)
        side_s, agreement_s = _consensus_sides(split.scores_sc, resamples, generator)
        if min(side_s.sum(), (~side_s).sum()) < MIN_CLUSTER:
            continue
        cluster_s[rows[side_s]] = cluster_s.max() + 1
        stability_s[rows] = np.minimum(stability_s[rows], agreement_s)
        for half in (rows[side_s], rows[~side_s]):
            further = _test_split(values_sg[half], genes, null_draws, generator)
            if further.p_value <= FURTHER_SPLIT_P:
                waiting.append((half, further))
    by_size = np.argsort(-np.bincount(cluster_s), kind="stable")
    return Clustering(np.argsort(by_size)[cluster_s], stability_s, root.p_value, root.separation)


def _test_split(values_sg: np.ndarray, genes: int, null_draws: int, generator: np.random.Generator) -> _Split:
    """Whether a group has two modes along any direction of its leading components."""
    samples = len(values_sg)
    spread_g = np.nan_to_num(spreads(values_sg))
    chosen = np.argsort(-spread_g, kind="stable")[: min(genes, np.count_nonzero(spread_g))]
    counts_m = np.array([count for count in COMPONENTS if count <= min(samples // SAMPLES_PER_COMPONENT, len(chosen))])
    if samples < 2 * MIN_CLUSTER or not len(counts_m):
        return _Split(1.0, np.nan, values_sg[:, :0])
    scores_sc = leading_scores(mean_centred(values_sg.take(chosen, axis=1)), counts_m.max())

    # Row 0 is the group. It is treated just as the null's rows are, which keeps the test exact.
    noise_psc = generator.standard_normal((null_draws, *scores_sc.shape), np.float32)
    whitened_psc = _whitened(np.concatenate([scores_sc[None], noise_psc]))
    separation_pm = np.column_stack([_best_splits(whitened_psc[..., :count], generator)[1] for count in counts_m])
    z_pm = (separation_pm - separation_pm.mean(axis=0)) / (separation_pm.std(axis=0) + 1e-9)
    p_value = np.mean(z_pm.max(axis=1) >= z_pm[0].max())
    best = z_pm[0].argmax()
    return _Split(float(p_value), float(separation_pm[0, best]), whitened_psc[0, :, : counts_m[best]])


def _consensus_sides(
    scores_sc: np.ndarray, resamples: int, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The two sides on which resamples agree, and how often each sample goes with the rest of its side."""
    samples = len(scores_sc)
    drawn_ps = np.argsort(generator.random((resamples, samples)))[:, : round(RESAMPLED_SHARE * samples)]
    side_ps = _best_splits(_whitened(scores_sc[drawn_ps]), generator)[0]
    sign_ps = np.zeros((resamples, samples), np.float32)
    np.put_along_axis(sign_ps, drawn_ps, np.where(side_ps, 1, -1), axis=1)
    drawn_together_ss = np.abs(sign_ps).T @ np.abs(sign_ps)
    together_ss = 0.5 + 0.5 * (sign_ps.T @ sign_ps) / np.maximum(drawn_together_ss, 1)

    tree = linkage(squareform(1 - together_ss, checks=False), "average")
    side_s = cut_tree(tree, 2).ravel() == 1
    return side_s, together_ss.mean(axis=1, where=side_s[:, None] == side_s)


def _whitened(points_psc: np.ndarray) -> np.ndarray:
    """Each set of points, centred and with orthonormal columns, of which the first few span what they did."""
    centred_psc = points_psc - points_psc.mean(axis=1, keepdims=True)
    return np.linalg.qr(centred_psc)[0].astype(np.float32, copy=False)


def _best_splits(whitened_psc: np.ndarray, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The best two-means split of each set of whitened points, and its separation.

    Whitening makes a modest but bimodal direction count for more than a wide, continuous one such as stroma.
    """
    _, samples, components = whitened_psc.shape
    random_directions = generator.standard_normal((STARTS_PER_COMPONENT * (components - 1), components))
    directions = np.vstack([np.eye(components), np.eye(components), -np.eye(components), random_directions])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    # A small cluster is found from a cut near its end of an axis: here, one standard deviation out.
    thresholds = np.repeat([0, samples**-0.5], [components, len(directions) - components])
    starts = np.column_stack([directions, thresholds]).astype(np.float32)
    min_side = max(MIN_CLUSTER, MIN_CLUSTER_SHARE * samples)
    return _two_means(np.ascontiguousarray(whitened_psc.transpose(0, 2, 1)), starts, min_side)


@kernel(fastmath={"reassoc", "contract"})
def _two_means(points_pcs: np.ndarray, starts: np.ndarray, min_side: float) -> tuple[np.ndarray, np.ndarray]:
    """Lloyd's steps from each start, a direction and then a threshold. Two clusters need no more."""
    sets, components, samples = points_pcs.shape
    side_ps = np.zeros((sets, samples), np.bool_)
    separation_p = np.full(sets, 0.5)  # for a set that has no split with two large sides
    projection_s = np.empty(samples, np.float32)
    inside_s = np.empty(samples, np.float32)
    for p in range(sets):
        points_cs = points_pcs[p]
        for start in starts:
            direction_c = start[:-1].copy()
            threshold = start[-1]
            separation = 0.0
            for _ in range(MAX_STEPS):
                projection_s[:] = 0
                for c in range(components):
                    for s in range(samples):
                        projection_s[s] += direction_c[c] * points_cs[c, s]
                inside = np.float32(0)
                for s in range(samples):
                    inside_s[s] = projection_s[s] > threshold
                    inside += inside_s[s]
                outside = samples - inside
                if min(inside, outside) < min_side:
                    break

                # The points sum to zero, so one side's sum gives both means, and the direction between them.
                squared_length = 0.0
                for c in range(components):
                    total = np.float32(0)
                    for s in range(samples):
                        total += inside_s[s] * points_cs[c, s]
                    direction_c[c] = total
                    squared_length += float(total * total)
                threshold = np.float32(squared_length * (1 / inside - 1 / outside) / 2)
                before = separation
                separation = squared_length * samples / (inside * outside)
                if separation > separation_p[p]:
                    separation_p[p] = separation
                    for s in range(samples):
                        side_ps[p, s] = inside_s[s] > 0
                if separation < before + 1e-4:
                    break
    return side_ps, separation_p
