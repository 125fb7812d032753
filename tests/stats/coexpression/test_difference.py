import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from exprlake.stats.coexpression import DatasetDesign, compare_sides, find_communities, significance
from exprlake.stats.coexpression.difference import HETEROGENEITY


def plain_design(case_d, stratum_d, samples_d):
    return DatasetDesign(case_d, stratum_d, samples_d, np.zeros(len(case_d)), np.ones(len(case_d)))


def test_differences_equal_weighted_least_squares_with_gaps():
    generator = np.random.default_rng(0)
    stratum_d = np.repeat(np.arange(6), [2, 2, 5, 6, 3, 2])
    case_d = np.append(np.arange(15) % 2 == 0, [True, True, True, True, False])
    samples_d = generator.integers(8, 200, 20)
    design = DatasetDesign(case_d, stratum_d, samples_d, generator.normal(0, 0.05, 20), generator.uniform(0.2, 0.4, 20))
    r_ed = np.where(generator.random((30, 20)) < 0.15, np.nan, generator.uniform(-0.8, 0.8, (30, 20)))
    for r_d, *ours in zip(r_ed, *compare_sides(r_ed, design), strict=True):
        valid = ~np.isnan(r_d)
        used = valid & np.isin(stratum_d, np.intersect1d(stratum_d[valid & case_d], stratum_d[valid & ~case_d]))
        x = np.column_stack([case_d[used], stratum_d[used, None] == np.unique(stratum_d[used])]).astype(float)
        weights = np.diag(1 / (1 / (samples_d[used] - 3) + HETEROGENEITY))
        covariance = np.linalg.inv(x.T @ weights @ x)
        solve = covariance @ x.T @ weights
        residuals = np.eye(len(x)) - x @ solve
        z = ((np.arctanh(r_d) - design.centre_d) / design.width_d * np.median(design.width_d))[used]
        freedom = len(x) - x.shape[1]
        slopes = solve[0] @ solve[0] / covariance[0, 0], np.trace(residuals.T @ weights @ residuals) / freedom
        variance = z @ residuals.T @ weights @ residuals @ z / freedom
        measured = solve[0] @ np.arctanh(r_d[used])
        assert_allclose(ours, [solve[0] @ z, measured, 1 / covariance[0, 0], variance, freedom, *slopes])


@pytest.mark.parametrize("heterogeneity", [0, 0.03, 0.1])
@pytest.mark.parametrize("paired", [False, True])
def test_p_values_hold_their_level_when_one_side_has_few_and_small_datasets(heterogeneity, paired):
    generator = np.random.default_rng(0)
    case_d = np.arange(24) % (2 if paired else 6) > 0
    stratum_d = np.arange(24) // (2 if paired else 12)
    samples_d = np.where(case_d, generator.integers(40, 200, 24), generator.integers(8, 25, 24))
    z_ed = generator.normal(0.5, 0.3, (20_000, 12))[:, stratum_d]
    z_ed += generator.normal(size=z_ed.shape) * np.sqrt(1 / (samples_d - 3) + heterogeneity)
    p, q = significance(compare_sides(np.tanh(z_ed), plain_design(case_d, stratum_d, samples_d)), 0)
    assert 0.005 < np.mean(p <= 0.01) < 0.0125
    assert np.sum(q <= 0.05) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_no_move_of_a_gene_and_no_merger_improves_the_communities(seed):
    generator = np.random.default_rng(seed)
    group_g = generator.integers(0, 6, 60)
    a_e, b_e = np.triu_indices(60, 1)
    weight_e = generator.uniform(0.2, 0.6, len(a_e)) * (
        generator.random(len(a_e)) < np.where(group_g[a_e] == group_g[b_e], 0.8, 0.2)
    )
    label_g = find_communities(a_e, b_e, weight_e, 60, 0.2, min_genes=1)

    def quality(labels):
        return (weight_e - 0.2)[labels[a_e] == labels[b_e]].sum()

    moved = [np.where(np.arange(60) == g, k, label_g) for g in range(60) for k in range(label_g.max() + 2)]
    merged = [np.where(label_g == j, k, label_g) for j, k in itertools.combinations(range(label_g.max() + 1), 2)]
    assert max(map(quality, [*moved, *merged])) <= quality(label_g) + 1e-9
    assert quality(label_g) > 0.9 * quality(group_g)  # the optimum is only local
    assert (np.diff(np.bincount(label_g)) <= 0).all()
