import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.stats import hypergeom
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.neighbors import NearestCentroid

from exprlake.stats.centring import median_centred
from exprlake.stats.permutation import relabellings
from exprlake.stats.streams import stream
from exprlake.stats.subtypes.centroids import Centroids
from exprlake.stats.subtypes.equivalence import (
    RelabelledSignatures,
    cross_prediction,
    joint_clustering,
    signature_overlap,
)
from exprlake.stats.subtypes.fasano import fasano_franceschini

LABELS = np.arange(30) < 10


def cohort(generator, planted=slice(0, 20), effect=2.5):
    values = generator.normal(size=(30, 300)) + generator.normal(8, 1, 300)
    values[LABELS, planted] += effect
    return values


def signatures(values, generator):
    return RelabelledSignatures(values, relabellings(LABELS, 99, generator), 50)


def plane_statistic(points, labels):
    def widest(origins):
        quadrants = [2 * (points[:, 0] > x) + (points[:, 1] > y) for x, y in origins]
        return max(abs(np.mean(q[labels] == k) - np.mean(q[~labels] == k)) for q in quadrants for k in range(4))

    return (widest(points[labels]) + widest(points[~labels])) / 2


@pytest.mark.parametrize("seed", range(3))
def test_the_plane_test_equals_a_double_loop_with_ties(seed):
    points, draws = stream(seed).integers(6, size=(30, 2)).astype(float), relabellings(LABELS, 20, stream(seed))
    found, statistics = fasano_franceschini(points, draws), np.array([plane_statistic(points, row) for row in draws])
    assert found.statistic == pytest.approx(statistics[0])
    assert found.p_value == np.mean(statistics >= statistics[0] - 1e-12)
    squares = [np.corrcoef(points[side].T)[0, 1] ** 2 for side in (LABELS, ~LABELS)]
    root, j = np.sqrt(10 * 20 / 30), np.arange(1, 100)
    z = statistics[0] * root / (1 + np.sqrt(1 - np.mean(squares)) * (0.25 - 0.75 / root))
    assert found.formula_p_value == pytest.approx(2 * np.sum((-1.0) ** (j - 1) * np.exp(-2 * j**2 * z**2)))


def test_the_plane_test_holds_its_level_and_sees_a_shift():
    generator = stream(0)
    tests = [
        fasano_franceschini(generator.normal(size=(30, 2)), relabellings(LABELS, 99, generator)) for _ in range(600)
    ]
    assert 0.02 < np.mean([test.p_value <= 0.05 for test in tests]) < 0.07
    shifted = generator.normal(size=(30, 2)) + 3 * LABELS[:, None]
    assert fasano_franceschini(shifted, relabellings(LABELS, 999, generator)).p_value == 0.001


@pytest.mark.parametrize("features", [300, 12])
def test_the_tree_its_best_node_and_the_components_match_scipy_and_scikit_learn(features):
    values = cohort(stream(0), effect=1.3)[:, :features]
    found, tree = joint_clustering(values, LABELS), linkage(values, "average")
    assert_allclose(found.tree, tree)
    assert_allclose(found.scores_s2, PCA(2, svd_solver="full").fit_transform(values), atol=1e-9)
    nodes = [node.pre_order() for node in to_tree(tree, rd=True)[1][:-1]]
    best = max(nodes, key=lambda leaves: LABELS[leaves].sum() / (len(leaves) + LABELS.sum()))
    assert_array_equal(np.flatnonzero(found.in_node_s), sorted(best))


def test_one_subtype_overlaps_and_predicts():
    generator = stream(0)
    first, second = (signatures(cohort(generator, effect=1.2), generator) for _ in range(2))
    overlap, found = signature_overlap(first, second, generator), cross_prediction(first, ~LABELS * 1, second)
    assert len(set(overlap.shared) & set(range(20))) >= 15
    assert overlap.formula_p_value == pytest.approx(hypergeom.sf(len(overlap.shared) - 1, 300, 50, 50))
    assert overlap.p_value == found.p_value == found.training_p == 0.01
    assert found.auc == pytest.approx(roc_auc_score(LABELS, found.margins_s))
    assert found.balanced_accuracy == pytest.approx(balanced_accuracy_score(LABELS, found.margins_s > 0))


def test_margins_never_see_the_tested_labels():
    generator = stream(0)
    training, values = signatures(cohort(generator), generator), cohort(generator)
    relabelled = RelabelledSignatures(values, relabellings(LABELS[::-1], 99, generator), 50)
    found = [cross_prediction(training, ~LABELS * 1, each) for each in (signatures(values, generator), relabelled)]
    assert_array_equal(found[0].margins_s, found[1].margins_s)


def test_unrelated_subtypes_pass_at_no_more_than_the_level():
    passes = []
    for seed in range(200):
        generator = stream(seed, "unrelated")
        first, second = (signatures(cohort(generator, slice(at, at + 20)), generator) for at in (0, 20))
        found = [cross_prediction(a, ~LABELS * 1, b) for a, b in ((first, second), (second, first))]
        predicts = max(found[0].p_value, found[1].p_value, min(each.training_p for each in found))
        passes.append([predicts, found[0].training_p, signature_overlap(first, second, generator).p_value])
    assert (np.mean(np.array(passes) <= 0.05, axis=0) < 0.08).all()


def test_correlated_features_fool_the_hypergeometric_but_not_relabelling():
    p_values = []
    for seed in range(150):
        generator = stream(seed, "correlated")
        cohorts = [
            np.repeat(generator.normal(size=(30, 10)), 30, 1) + generator.normal(0, 0.5, (30, 300)) for _ in "ab"
        ]
        p_values.append(signature_overlap(*(signatures(each, generator) for each in cohorts), generator)[2:])
    relabelled, formula = np.mean(np.array(p_values) <= 0.05, axis=0)
    assert relabelled < 0.09 < 0.15 < formula


def classes(generator, sizes):
    class_s = np.repeat(np.arange(3), sizes)
    return 2 * np.repeat(np.eye(3), 15, axis=1)[class_s] + generator.normal(size=(len(class_s), 45)), class_s


def test_calls_are_those_of_the_nearest_centroid_with_margins_of_one_at_the_centroids():
    (values, class_s), points = classes(stream(0), [10, 12, 14]), stream(1).normal(0.7, 2, (200, 45))
    centroids = Centroids.fit([values], class_s, np.ones(45))
    assert_array_equal(centroids.margins(points) > 0, NearestCentroid().fit(values, class_s).predict(points) == 0)
    gappy = np.where(np.arange(45) % 2, np.nan, centroids.centres_kg)
    assert_allclose(centroids.margins(gappy), [1, -1, -1])


@pytest.mark.parametrize("sizes", [(0, 30, 30), (0, 0, 60), (3, 7, 50), (30, 20, 10), (50, 10, 0)])
def test_calls_hold_whatever_a_cohorts_make_up(sizes):
    training = [classes(stream(seed), mix) for seed, mix in enumerate([(10, 10, 30), (20, 15, 10)])]
    centroids = Centroids.fit(
        [median_centred(x) for x, _ in training], np.hstack([k for _, k in training]), np.ones(45)
    )
    values, class_s = classes(stream(9), sizes)
    assert_array_equal(centroids.margins(centroids.recentred(median_centred(values))) > 0, class_s == 0)
