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
from exprlake.stats.subtypes.sam import Scorer


class Joint(NamedTuple):
    tree: np.ndarray
    """Average linkage on Euclidean distance."""
    in_node_s: np.ndarray
    """The samples under the node, short of the root, that has the best F1 for the subtype."""
    scores_s2: np.ndarray


def joint_clustering(values_sg: np.ndarray, labels_s: np.ndarray) -> Joint:
    centred = mean_centred(values_sg)
    count = len(labels_s)
    gram = (centred @ centred.T).astype(np.float64)
    squared = np.diag(gram)[:, None] + np.diag(gram) - 2 * gram
    tree = linkage(np.sqrt(np.maximum(squareform(squared, checks=False), 0)), "average")
    hits = np.append(labels_s, np.zeros(count - 1))
    sizes = np.append(np.ones(count), tree[:, 3])
    order = leaves_list(tree)
    first_leaf = np.append(np.argsort(order), np.zeros(count - 1, int))
    for node, children in enumerate(tree[:, :2].astype(int), count):
        hits[node], first_leaf[node] = hits[children].sum(), first_leaf[children].min()
    best = (hits / (sizes + labels_s.sum()))[:-1].argmax()
    in_node = np.isin(np.arange(count), order[first_leaf[best] :][: int(sizes[best])])
    return Joint(tree, in_node, leading_scores(centred, 2))


class NodeFit(NamedTuple):
    """How well the joint tree's best node holds the subtype of two cohorts."""

    recall_a: float
    recall_b: float
    precision: float

    @classmethod
    def of(cls, joint: Joint, labels_s: np.ndarray, in_first_s: np.ndarray) -> Self:
        return cls(
            recall_a=joint.in_node_s[labels_s & in_first_s].mean(),
            recall_b=joint.in_node_s[labels_s & ~in_first_s].mean(),
            precision=labels_s[joint.in_node_s].mean(),
        )

    @property
    def holds(self) -> bool:
        """The node has most of each cohort's subtype, and is mostly of the subtype."""
        return bool(min(self) > 0.5)


class Signatures:
    """One cohort's ``top`` features by SAM's ``|d|``, under the true labels (row 0) and under each relabelling."""

    def __init__(self, values_sg: np.ndarray, labels_ps: np.ndarray, top: int) -> None:
        self.values_sg = values_sg
        self.labels_ps = labels_ps
        scorer = Scorer(mean_centred(values_sg), labels_ps[0])
        self.d = scorer.d
        self.unit_g = scorer.error + scorer.s0
        features = []
        scores = []
        for block in scorer.blocks(labels_ps):
            for d in block:
                features.append(np.argpartition(-np.abs(d), top - 1)[:top].astype(np.int32))
                scores.append(d[features[-1]])
        self.features_pt = np.array(features)
        self.d_pt = np.array(scores)


class Overlap(NamedTuple):
    shared: np.ndarray
    """The features in both lists."""
    same_sign: int
    p_value: float
    """By relabelling both cohorts."""
    formula_p_value: float
    """Hypergeometric, as if features were independent."""


def signature_overlap(first: Signatures, second: Signatures, generator: np.random.Generator) -> Overlap:
    draws = max(len(first.labels_ps), len(second.labels_ps))
    top = first.features_pt.shape[1]
    # A cohort with few relabellings repeats them, so the pairing is random.
    rows = [np.append(0, 1 + generator.permutation(draws - 1)) % len(each.labels_ps) for each in (first, second)]
    both = np.sort(np.hstack([first.features_pt[rows[0]], second.features_pt[rows[1]]]))
    overlaps = np.count_nonzero(np.diff(both) == 0, axis=1)
    shared = np.intersect1d(first.features_pt[0], second.features_pt[0])
    same_sign = int(np.count_nonzero(first.d[shared] * second.d[shared] > 0))
    return Overlap(shared, same_sign, permutation_p(overlaps), float(at_least(len(shared), len(first.d), top, top)))


class Prediction(NamedTuple):
    margins_s: np.ndarray
    auc: float
    balanced_accuracy: float
    p_value: float
    """Whether the margins follow the tested cohort's labels better than its relabellings."""
    training_p: float
    """Whether the signature points along the tested subtype better than those of relabelled training data.

    Without it, a signature that holds one of another subtype's genes by chance would pass.
    """


def cross_prediction(training: Signatures, class_s: np.ndarray, tested: Signatures) -> Prediction:
    """``class_s`` is the training samples' classes, 0 for the subtype. The tested labels serve only to judge."""
    chosen = training.features_pt[0]
    labels_s = tested.labels_ps[0]
    centred = median_centred(training.values_sg[:, chosen])
    centroids = Centroids.fit([centred], class_s, training.unit_g[chosen])
    values = standardised(tested.values_sg[:, chosen], spreads(training.values_sg) / spreads(tested.values_sg))
    margins = centroids.margins(centroids.recentred(values))

    aucs = mann_whitney_u(margins, tested.labels_ps) / (labels_s.sum() * (~labels_s).sum())
    accuracy = (np.mean(margins[labels_s] > 0) + np.mean(margins[~labels_s] <= 0)) / 2
    lengths = np.maximum(np.linalg.norm(training.d_pt, axis=1), 1e-300)
    agreement = (training.d_pt * tested.d[training.features_pt]).sum(axis=1) / lengths
    return Prediction(margins, float(aucs[0]), float(accuracy), permutation_p(aucs), permutation_p(agreement))


def predict_each_other(one: Prediction, other: Prediction, alpha: float) -> bool:
    """Whether both directions follow the tested labels, and at least one beats signatures of relabelled data."""
    return max(one.p_value, other.p_value, min(one.training_p, other.training_p)) < alpha
