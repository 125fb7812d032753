import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from exprlake.stats.centring import less_means
from exprlake.stats.modulemap import (
    Annotations,
    ArrayNull,
    Calls,
    Judge,
    clusters_of,
    enriched_conditions,
    merge_sets,
    screen,
)
from exprlake.stats.modulemap.consistency import binomial_test, bracket, calibrated, random_order
from exprlake.stats.modulemap.screen import critical_counts, reaching
from exprlake.stats.modulemap.tails import cumulants, score_tail
from tests.oracles import modulemap as plain


@pytest.fixture(scope="module", params=[0, 1])
def case(request):
    samples, values, sets = plain.small_compendium(request.param)
    calls = Calls.join([Calls.of(less_means(values[rows])) for rows in samples.groupby("study").indices.values()])
    return samples, plain.centre(values, samples.study), calls, sets


def test_calls_are_twofold_changes_within_a_study(case):
    _, values, calls, _ = case
    expected = np.stack([values.T > 1, values.T < -1, ~np.isnan(values.T)], axis=1)
    assert_array_equal(calls.unpacked(), expected)
    assert_array_equal(calls.totals, expected.sum(axis=0))
    assert_array_equal(calls.per_gene(), expected.sum(axis=2))


@pytest.mark.parametrize("sizes", [(64, 64), (1, 63, 130), (65, 1, 200, 7)])
def test_joined_calls_are_those_of_all_arrays(sizes):
    values = np.random.default_rng(0).normal(0, 1, (sum(sizes), 600))
    joined = Calls.join([Calls.of(part) for part in np.split(values, np.cumsum(sizes)[:-1])])
    assert_array_equal(joined.bits, Calls.of(values).bits)
    assert (joined.totals[2] == 600).all()


@pytest.mark.parametrize("level", [0.0437, 1e-3, 1e-9])
def test_critical_counts_are_where_the_tail_crosses_the_level(level):
    totals = np.array([[0, 1, 30, 400, 3], [400, 200, 399, 0, 1500], [400, 400, 400, 400, 20_000]], np.int32)
    table, drawn = critical_counts(totals, 400, level), np.arange(401)[:, None, None]
    counts = np.broadcast_to(drawn, (401, 3, 5)).astype(np.int32, order="C")
    critical = np.zeros((401, 2, 5), int)
    for hits in range(401):
        counts[:, :2] = hits
        critical += ~reaching(counts, table)
    assert (stats.hypergeom.sf(critical - 1, totals[2], totals[:2], drawn) <= level).all()
    assert (stats.hypergeom.sf(critical - 2, totals[2], totals[:2], drawn) > level).all()


def test_sets_in_arrays_equal_scipy(case):
    _, values, calls, sets = case
    hidden, members = np.zeros((len(sets), 2), int), sparse.csr_array(sets)
    hidden[2] = 30, 75
    p_values, shares = plain.set_tests(values, sets)
    p_values[2, :, 30:75] = np.nan
    q_values, screened = plain.q_values(p_values), screen(calls, members, 0.05, hidden)
    pairs = screened.significant(0.05).pairs
    at = pairs["set"], pairs.direction, pairs["array"]
    assert len(pairs) == np.sum(q_values <= 0.05) > 100
    assert_allclose([pairs.p_value, pairs.q_value], [p_values[at], q_values[at]], rtol=1e-9)
    assert_allclose(pairs.hits / pairs["size"], shares[at])
    assert_allclose(pairs.opposite / pairs["size"], shares[at[0], 1 - at[1], at[2]])
    assert screened.tests == np.sum(~np.isnan(p_values))


@pytest.mark.parametrize("seed", range(5))
def test_the_tree_equals_merging_mean_vectors(seed):
    generator = np.random.default_rng(seed)
    vectors = generator.normal(size=(40, 4)) @ generator.normal(size=(4, 60)) * (generator.random((40, 60)) < 0.5)
    tree, merges = merge_sets(sparse.csr_array(vectors)), plain.tree(vectors)
    assert_allclose(tree.correlations, [label for _, label in merges], atol=1e-12)
    assert [leaves.tolist() for leaves, _ in clusters_of(tree)] == plain.clusters(merges)


def test_trees_of_one_twin_and_constant_vectors():
    def clustered(*vectors):
        return [leaves.tolist() for leaves, _ in clusters_of(merge_sets(sparse.csr_array(np.array(vectors, float))))]

    assert clustered([1, 0, 0]) == clustered([1, 0, 0], [-1, 0, 0]) == []
    assert clustered([1, 0, 0], [1, 1, 1], [1, 0, 0], [2, 0, 0]) == [[0, 2, 3]]


@pytest.mark.parametrize("tail", [plain.normal_tail, plain.saddlepoint_tail])
def test_gene_scores_equal_scipy_with_and_without_the_gene(case, tail):
    _, values, calls, sets = case
    judge = Judge(calls, 0.004, 100, ArrayNull(calls, tail.__name__.removesuffix("_tail")))
    for genes in map(np.flatnonzero, (sets[:3].any(axis=0), sets[7], sets[12])):
        own, left_out = calls.rows(genes), plain.gene_p_values(values, genes, 0.004, tail, leave_out=True)
        # Saddlepoints are interpolated between fixed tilts, where the oracle solves for them.
        close = {"rtol": 1e-9 if tail is plain.normal_tail else 0.02}
        assert_allclose(judge.consistency(own).p_values, plain.gene_p_values(values, genes, 0.004, tail), **close)
        assert_allclose(judge.left_out(own).p_values, left_out, **close)
        alone = [binomial_test(judge.left_out(calls.rows(g)).p_values) for g in (genes[:4], genes)]
        assert alone[1] == (np.sum(left_out < 0.01), pytest.approx(plain.binomial_p(left_out)))
        assert judge.validations(own, [4, len(genes)]) == alone


def test_the_saddlepoint_is_near_enumeration_where_the_normal_is_not():
    chances = np.random.default_rng(0).uniform(0.01, 0.15, 16)
    patterns = np.array(list(itertools.product([False, True], repeat=len(chances))))
    scores = patterns @ -np.log(chances)
    order = np.argsort(-scores)
    exact = np.cumsum(np.where(patterns, chances, 1 - chances).prod(axis=1)[order])
    places = np.searchsorted(exact, np.geomspace(1e-22, 0.05, 60))
    saddlepoint, normal = (
        np.array([score_tail(score, cumulants(chances, accurate).sum(axis=0)) for score in scores[order][places]])
        for accurate in (True, False)
    )
    error = np.exp(np.abs(np.log(saddlepoint / exact[places])))
    assert error[exact[places] > 1e-12].max() < 1.2
    assert error.max() < 3  # the highest scores are few and far apart, and no smooth curve follows their steps
    assert (normal / exact[places])[exact[places] < 1e-4].max() < 0.01


def test_gene_p_values_hold_their_level():
    generator = np.random.default_rng(1)
    chances = generator.uniform(0.005, 0.1, 30)
    scores = (generator.random((200_000, 30)) < chances) @ -np.log(chances)
    rates = {}
    for accurate in (True, False):
        summed = cumulants(chances, accurate).sum(axis=0)
        p_values = np.array([score_tail(score, summed) for score in scores])
        rates[accurate] = np.array([np.mean(p_values < level) / level for level in (0.05, 0.01, 0.001)])
    assert_allclose(rates[True], 1, atol=0.25)
    assert rates[False][2] > 5


def test_calibration_takes_the_less_favourable_neighbour():
    assert [bracket(size, 100) for size in (5, 8, 70)] == [(4, 8), (8, 8), (64, 100)]
    random_p = {4: np.ones(99), 8: np.array([1e-9] * 4 + [1.0] * 95)}
    assert [calibrated(p, (4, 8), random_p) for p in (1e-12, 1e-5, 0.3)] == [0.01, 0.05, 0.3]
    generator, weights = np.random.default_rng(0), np.array([1, 3, 0, 4])
    firsts = [random_order(weights, 3, generator)[0] for _ in range(2000)]
    assert_allclose(np.bincount(firsts) / 2000, weights / 8, atol=0.03)


def test_conditions_equal_scipy(case):
    samples, _, calls, sets = case
    pairs, moves = screen(calls, sparse.csr_array(sets), 0.05).pairs, np.zeros((len(sets), 2, len(samples)), bool)
    moves[pairs["set"], pairs.direction, pairs["array"]] = True
    labels, category = samples[["state", "kind"]], samples.study.to_numpy(object)
    keys = ["set", "direction", "category", "annotation"]
    expected = plain.conditions(moves, labels, category).query("q_value <= 0.8").set_index(keys).sort_index()
    rows = sparse.csr_array(moves.reshape(-1, len(samples)))
    found = enriched_conditions(rows, Annotations.of(labels, category), 0.8).set_index(keys).sort_index()
    assert set(expected.general) == {True, False}
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_index_type=False, rtol=1e-9, atol=0)
