import math
from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats

from exprlake.stats.coexpression import RankSum, ranksum


def unstratified(cases, controls):
    return RankSum(np.arange(cases + controls) < cases, np.zeros(cases + controls, int))


def test_exact_for_every_pair_of_group_sizes():
    generator, test = np.random.default_rng(0), unstratified(32, 23)
    values = generator.normal(size=(150, 55)) + generator.normal(0, 1.5, (150, 1)) * test.case_d
    values[generator.random(values.shape) < generator.uniform(0, 0.6, (150, 1))] = np.nan
    for row, p, shift in zip(values, *test(values), strict=True):
        cases, controls = (side[~np.isnan(side)] for side in (row[:32], row[32:]))
        expected = stats.mannwhitneyu(cases, controls, method="exact")
        assert p == pytest.approx(expected.pvalue, rel=1e-9)
        assert shift == expected.statistic - len(cases) * len(controls) / 2


@pytest.mark.parametrize(("cases", "controls"), [(320, 230), (400, 400), (100, 1600), (501, 401)])
def test_large_groups_keep_their_digits(cases, controls):
    shifts = np.arange(cases * controls / 2, 0, -1)
    tail = ranksum.two_sided_p(shifts, np.zeros(len(shifts), int), np.array([[cases]]), np.array([[controls]])) / 2
    chances = np.diff(tail, prepend=0)
    assert chances.min() >= 0
    assert 2 * chances @ shifts**2 == pytest.approx(cases * controls * (cases + controls + 1) / 12, rel=1e-5)
    assert 2 * tail[-1] == pytest.approx(1 - chances[-1] * (shifts[-1] == 1), abs=1e-6)
    if cases * controls <= ranksum.EXACT_UP_TO:
        assert tail[0] == pytest.approx(1 / math.comb(cases + controls, cases), rel=1e-9, abs=0)


def test_strata_equal_an_enumeration():
    case_d, stratum_d = np.array([1, 1, 0, 0, 0, 1, 0, 1, 1, 0, 1], bool), np.array([0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2])
    test, values = RankSum(case_d, stratum_d), np.random.default_rng(1).normal(size=(20, 11)) + case_d
    null = np.array([sum(a) + sum(b) for a, b in product(combinations(range(5), 2), combinations(range(5), 3))]) - 10
    for row, p in zip(values, test(values)[0], strict=True):
        ranks = np.concatenate([stats.rankdata(row[:5]), stats.rankdata(row[5:10])]) - 1
        assert p == pytest.approx(np.mean(abs(null) >= abs(ranks[case_d[:10]].sum() - 10)))
    assert test.smallest_p == 2 / 100


def test_strata_hold_the_level_when_tissues_are_unbalanced():
    stratum_d = np.repeat([0, 1, 0, 1], [20, 6, 6, 20])
    values, plain = np.random.default_rng(2).normal(size=(20_000, 52)) + 2 * stratum_d, unstratified(26, 26)
    assert np.mean(plain(values)[0] <= 0.01) > 0.3
    assert 0.007 < np.mean(RankSum(plain.case_d, stratum_d)(values)[0] <= 0.01) < 0.012


def test_ties_count_against_an_edge():
    p, _ = unstratified(5, 5)(np.array([[9, 8, 7, 6, 5, 5, 4, 3, 2, 1], [1] * 10], float))
    assert p.tolist() == pytest.approx([4 / 252, 1])
