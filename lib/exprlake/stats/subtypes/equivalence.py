"""Sanga et al.'s (2009) three criteria of whether two cohorts' subtypes are the same."""

from typing import NamedTuple, Self

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from exprlake.stats.centring import mean_centred, median_centred, spreads
from exprlake.stats.hypergeometric import at_least
from exprlake.stats.pca.gram import leading_scores
from exprlake.stats.permutation import permutation_p
from exprlake.stats.ranks import mann_whitney_u
from exprlake.stats.subtypes.centroids import Centroids, standardised
from exprlake.stats.subtypes.sam import SamScorer


class JointClustering(NamedTuple):
    """Two cohorts' samples in one tree, and on their first two principal components."""

    tree: np.ndarray
    """Average linkage on Euclidean distance."""
    in_node_s: np.ndarray
    """The samples under the node, short of the root, that has the best F1 for the subtype."""
    scores_s2: np.ndarray


def joint_clustering(values_sg: np.ndarray, labels_s: np.ndarray) -> JointClustering:
    """Criterion 1: cluster two cohorts together, and find the node that best matches the subtype.

    Parameters
    ----------
    values_sg : (samples, features)
        Both cohorts, already centred or harmonised, with no missing values.
    labels_s : (samples,)
        True for the subtype.
    """
    centred_sg = mean_centred(values_sg)
    samples = len(labels_s)
    gram_ss = (centred_sg @ centred_sg.T).astype(np.float64)
    squared_distances_ss = np.diag(gram_ss)[:, None] + np.diag(gram_ss) - 2 * gram_ss
    distances = np.sqrt(np.maximum(squareform(squared_distances_ss, checks=False), 0))
    tree = linkage(distances, "average")

    # By node, leaves first: its samples of the subtype, its size, and where it starts in the order of leaves.
    order = leaves_list(tree)
    hits = np.append(labels_s, np.zeros(samples - 1))
    sizes = np.append(np.ones(samples), tree[:, 3])
    first_leaf = np.append(np.argsort(order), np.zeros(samples - 1, int))
    for node, children in enumerate(tree[:, :2].astype(int), samples):
        hits[node] = hits[children].sum()
        first_leaf[node] = first_leaf[children].min()

    f1 = 2 * hits / (sizes + labels_s.sum())
    best = f1[:-1].argmax()  # the last node is the root
    members = order[first_leaf[best] : first_leaf[best] + int(sizes[best])]
    return JointClustering(tree, np.isin(np.arange(samples), members), leading_scores(centred_sg, 2))


class NodeFit(NamedTuple):
    """How well the joint tree's best node holds the subtype of two cohorts."""

    recall_a: float
    recall_b: float
    precision: float

    @classmethod
    def of(cls, joint: JointClustering, labels_s: np.ndarray, in_first_s: np.ndarray) -> Self:
        """Judge the best node, given which samples are of the subtype and which are of the first cohort."""
        return cls(
            recall_a=joint.in_node_s[labels_s & in_first_s].mean(),
            recall_b=joint.in_node_s[labels_s & ~in_first_s].mean(),
            precision=labels_s[joint.in_node_s].mean(),
        )

    @property
    def holds(self) -> bool:
        """The node has most of each cohort's subtype, and is mostly of the subtype."""
        return bool(min(self) > 0.5)


class RelabelledSignatures:
    """One cohort's strongest features by SAM's ``|d|``, under the true labels and under each relabelling.

    They are in ``features_pk`` and their scores in ``d_pk``, both (labellings, top). ``d`` has every feature's
    true score.

    Parameters
    ----------
    values_sg : (samples, features)
    labels_ps : (labellings, samples)
        True for the subtype. Row 0 holds the true labels.
    top
        How many features make a signature.
    """

    def __init__(self, values_sg: np.ndarray, labels_ps: np.ndarray, top: int) -> None:
        self.values_sg = values_sg
        self.labels_ps = labels_ps
        scorer = SamScorer(mean_centred(values_sg), labels_ps[0])
        self.d = scorer.d
        self.unit_g = scorer.error + scorer.s0
        features = []
        scores = []
        for block in scorer.blocks(labels_ps):
            for d in block:
                strongest = np.argpartition(-np.abs(d), top - 1)[:top].astype(np.int32)
                features.append(strongest)
                scores.append(d[strongest])
        self.features_pk = np.array(features)
        self.d_pk = np.array(scores)


class Overlap(NamedTuple):
    """What two cohorts' signatures have in common."""

    shared: np.ndarray
    """The features in both lists."""
    same_sign: int
    p_value: float
    """By relabelling both cohorts."""
    formula_p_value: float
    """Hypergeometric, as if features were independent."""


def signature_overlap(
    first: RelabelledSignatures, second: RelabelledSignatures, generator: np.random.Generator
) -> Overlap:
    """Criterion 2: test whether two cohorts' signatures share more features than those of relabelled cohorts."""
    draws = max(len(first.labels_ps), len(second.labels_ps))
    top = first.features_pk.shape[1]
    # A cohort with few relabellings repeats them, so the pairing is random.
    lists = []
    for cohort in (first, second):
        rows = np.append(0, 1 + generator.permutation(draws - 1)) % len(cohort.labels_ps)
        lists.append(cohort.features_pk[rows])
    # Once two lists are sorted together, a shared feature lies next to itself.
    overlap_p = np.count_nonzero(np.diff(np.sort(np.hstack(lists))) == 0, axis=1)

    shared = np.intersect1d(first.features_pk[0], second.features_pk[0])
    same_sign = int(np.count_nonzero(first.d[shared] * second.d[shared] > 0))
    formula_p_value = float(at_least(len(shared), len(first.d), top, top))
    return Overlap(shared, same_sign, permutation_p(overlap_p), formula_p_value)


class Prediction(NamedTuple):
    """How well one cohort's classifier finds the subtype in another."""

    margins_s: np.ndarray
    auc: float
    balanced_accuracy: float
    p_value: float
    """Whether the margins follow the tested cohort's labels better than its relabellings."""
    training_p: float
    """Whether the signature points along the tested subtype better than those of relabelled training data.

    Without it, a signature that holds one of another subtype's genes by chance would pass.
    """


def cross_prediction(training: RelabelledSignatures, class_s: np.ndarray, tested: RelabelledSignatures) -> Prediction:
    """Criterion 3: train a nearest-centroid classifier on one cohort, and judge it on another.

    Parameters
    ----------
    training, tested
        Two cohorts on the same features. The tested labels serve only to judge.
    class_s : (training samples,)
        Each sample's class, with 0 for the subtype.
    """
    chosen = training.features_pk[0]
    labels_s = tested.labels_ps[0]
    centred = median_centred(training.values_sg[:, chosen])
    centroids = Centroids.fit([centred], class_s, training.unit_g[chosen])
    spread_ratios = spreads(training.values_sg) / spreads(tested.values_sg)
    tested_sg = standardised(tested.values_sg[:, chosen], spread_ratios)
    margins = centroids.margins(centroids.recentred(tested_sg))

    mixed_pairs = labels_s.sum() * (~labels_s).sum()
    aucs = mann_whitney_u(margins, tested.labels_ps) / mixed_pairs
    sensitivity = np.mean(margins[labels_s] > 0)
    specificity = np.mean(margins[~labels_s] <= 0)
    accuracy = (sensitivity + specificity) / 2

    # The tested cohort's scores, projected on each training signature.
    lengths = np.maximum(np.linalg.norm(training.d_pk, axis=1), 1e-300)
    agreement = (training.d_pk * tested.d[training.features_pk]).sum(axis=1) / lengths
    return Prediction(margins, float(aucs[0]), float(accuracy), permutation_p(aucs), permutation_p(agreement))


def predict_each_other(one: Prediction, other: Prediction, alpha: float) -> bool:
    """Whether both directions follow the tested labels, and at least one beats signatures of relabelled data."""
    return max(one.p_value, other.p_value, min(one.training_p, other.training_p)) < alpha
