import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import mannwhitneyu, rankdata

from exprlake.stats.roc import area_limits, area_under_curve, roc_curve
from exprlake.stats.scoring import GeneWeights, Scorer, against_reference, fill_gaps, opposing_genes

NAN = np.nan
METHODS = ["rank", "ssgsea", "mean", "median", "z-score"]


def walk(values, members):
    """ssGSEA by its definition."""
    ranks = np.floor(rankdata(values))
    order = np.argsort(-ranks, kind="stable")
    inside = np.isin(order, members)
    steps = ranks[order] ** 0.25 * inside
    return np.sum(np.cumsum(steps) / steps.sum() - np.cumsum(~inside) / np.sum(~inside))


def test_ssgsea_equals_gsvas():
    oracle = json.loads((Path(__file__).parents[1] / "oracles" / "signatures.json").read_text())
    sets = GeneWeights.of([np.array([int(gene[1:]) for gene in genes]) for genes in oracle["sets"].values()])
    scores = Scorer.of([np.transpose(oracle["values"])], "ssgsea").score(sets)
    assert_allclose(scores, oracle["ssgsea"], rtol=0, atol=1e-10)


@pytest.mark.parametrize("method", METHODS[:3])
def test_scores_with_gaps_and_weights_equal_a_loop_over_single_samples(method):
    generator = np.random.default_rng(0)
    values = generator.normal(size=(37, 50)).round(1).astype(np.float32)
    values[generator.random(values.shape) < 0.1] = NAN
    values[0, :9] = NAN
    genes, weights = np.array([*range(9), -1]), np.array([2, 1, 0.5, 1, 1, -1, -3, -1, -1, 1])
    scores = Scorer.of([values[:20], values[20:]], method).score(GeneWeights.of([genes], [weights]))[0]
    assert np.isnan(scores[0])
    for sample, score in zip(values[1:], scores[1:], strict=True):
        known = ~np.isnan(sample)
        own, count = weights[:9][known[:9]], known[:9].sum()
        if method == "ssgsea":
            expected = walk(sample[known], np.flatnonzero(own > 0)) - walk(sample[known], np.flatnonzero(own < 0))
        else:
            terms = sample[known] if method == "mean" else (rankdata(sample[known]) - 1) / (known.sum() - 1) - 0.5
            expected = own @ terms[:count] / np.abs(own).sum()
        assert score == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sign", [1, -1])
def test_prefixes_are_scored_as_signatures_of_their_own(method, sign):
    scorer = Scorer.of([np.random.default_rng(0).normal(size=(21, 40))], method)
    genes, weights, sizes = np.arange(14)[::-1], np.resize([1.0, 1.0, sign], 14), np.array([1, 2, 5, 14])
    expected = scorer.score(GeneWeights.of([genes[:n] for n in sizes], [weights[:n] for n in sizes]))
    assert_allclose(scorer.score_prefixes(genes, weights, sizes), expected, atol=1e-6)


def test_gaps_are_filled_and_poor_rows_refused():
    values = np.array([[1, 2, NAN, 4, 9], [1, NAN, NAN, 4, 9], [3, 3, 3, NAN, 3], [NAN] * 5])
    usable, filled = fill_gaps(values)
    assert (usable.tolist(), filled, values[0, 2]) == ([True, False, False, False], 1, 3)


def test_a_reference_gives_its_own_samples_their_own_ranks():
    reference = np.array([5.0, 1, 3, 3, 9])
    assert_array_equal(against_reference(reference, reference), (rankdata(reference) - 1) / 4)
    assert against_reference(np.array([0, 7, 20]), reference).tolist() == [0, 0.875, 1]


def test_opposed_lists_are_caught_and_unrelated_or_coherent_ones_are_not():
    generator = np.random.default_rng(0)

    def opposed(loadings):
        values = np.outer(loadings, generator.normal(size=40)) + generator.normal(size=(len(loadings), 40))
        return opposing_genes(np.corrcoef(values), 40).tolist()

    assert opposed(np.repeat([2, -2], [6, 3])) == [6, 7, 8]
    assert not opposed(np.ones(9))
    assert sum(bool(opposed(np.zeros(size))) for size in [2, 3, 5, 10, 30] * 40) <= 2


def test_the_area_equals_scipys_and_the_curves_own():
    generator = np.random.default_rng(0)
    is_case = np.arange(30) < 12
    scores = (is_case + generator.normal(size=(2, 30))).round(1)
    scores[1, [0, 20]] = NAN
    area = area_under_curve(scores, is_case)
    for row, auc, p in zip(scores, area.auc, area.p_value, strict=True):
        known = ~np.isnan(row)
        cases, controls = row[known & is_case], row[known & ~is_case]
        expected = mannwhitneyu(cases, controls, method="asymptotic")
        assert (auc, p) == pytest.approx((expected.statistic / len(cases) / len(controls), expected.pvalue))
        false, true = roc_curve(row[known], is_case[known])
        assert np.sum(np.diff(false) * (true[1:] + true[:-1]) / 2) == pytest.approx(auc)


@pytest.mark.parametrize(("shift", "truth"), [(0, 0.5), (1.812, 0.9)])
def test_the_limits_of_an_area_cover_the_truth(shift, truth):
    is_case = np.arange(25) < 10
    area = area_under_curve(shift * is_case + np.random.default_rng(0).normal(size=(2000, 25)), is_case)
    lower, upper = area_limits(area.auc, area.cases, area.controls)
    assert 0.93 < np.mean((lower <= truth) & (truth <= upper)) < 0.99
    assert (lower < 1).all()
