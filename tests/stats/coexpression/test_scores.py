import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from exprlake.stats.coexpression import sample_background, sample_levels, to_scores, without_artefacts, z_moments
from exprlake.stats.coexpression.products import TILE
from exprlake.stats.coexpression.scores import pair_correlations, usable_genes
from exprlake.stats.coexpression.tiles import Block, Correlator
from tests.oracles import coexpression as oracle
from tests.oracles import percbend


def all_pairs(scores):
    return pair_correlations(scores, scores, *np.array(np.triu_indices(len(scores), 1), np.int32))


def test_bend_equals_pingouin():
    for (samples, beta), expected in zip(percbend.CASES, json.loads(percbend.STORED.read_text()), strict=True):
        # Scores are float32, and are summed in float64.
        assert_allclose(all_pairs(to_scores(percbend.genes(samples), "bend", beta))[0], expected, atol=5e-8)


def test_pearson_and_spearman_equal_scipy():
    values, upper = percbend.genes(40), np.triu_indices(5, 1)
    assert_allclose(all_pairs(to_scores(values, "pearson"))[0], np.corrcoef(values)[upper], atol=5e-8)
    assert_allclose(all_pairs(to_scores(values, "spearman"))[0], stats.spearmanr(values.T)[0][upper], atol=5e-8)


def test_genes_and_pairs_without_enough_values_have_no_correlation():
    values = np.random.default_rng(0).normal(size=(5, 20)).astype(np.float32)
    values[0, :5] = values[1, -1:] = values[2, :6] = np.nan
    values[3, 1:] = 3.3
    scores = to_scores(values)
    assert usable_genes(scores).tolist() == [True, True, False, False, True]
    assert all_pairs(scores)[1].tolist() == [0, 0, 0, 15, 0, 0, 19, 0, 0, 0]


@pytest.mark.parametrize("samples", [15, 54, 1001])
def test_integer_products_are_close_and_unbiased(samples):
    values = np.random.default_rng(0).normal(size=(TILE + 70, samples)).astype(np.float32)
    values[0, 0], values[1] = 1e6, -values[TILE]
    scores = to_scores(values, "pearson")
    r_ab = Correlator()(Block(scores), Block(scores), 0, 1)[0].reshape(TILE, TILE)
    errors = r_ab[:, :70] - scores[:TILE].astype(float) @ scores[TILE:].T
    assert abs(errors).max() < 1e-4
    assert max(abs(errors.mean()), abs(errors[1, 0])) < 1e-6
    assert np.isnan(r_ab[:, 70:]).all()


@pytest.mark.parametrize(("samples", "missing"), [(20, 0.1), (53, 0.03), (400, 0.75)])
def test_tiles_with_gaps_are_close_even_where_a_gene_loses_nearly_all_its_length(samples, missing):
    generator = np.random.default_rng(0)
    values = generator.normal(size=(TILE + 70, samples)).astype(np.float32)
    values[generator.random(values.shape) < missing] = np.nan
    values[0, :2], values[1], values[TILE, :2] = (1e5, -1e5), np.nan, np.nan
    scores = to_scores(values, "pearson")
    r_ab, weights_ab = np.reshape(Correlator()(Block(scores), Block(scores), 0, 1), (2, TILE, TILE))
    a, b = np.indices((TILE, 70), np.int32)
    r, shared = np.reshape(pair_correlations(scores, scores, a.ravel(), b.ravel() + TILE), (2, TILE, 70))
    assert_allclose(r_ab[:, :70], r, atol=3e-4)
    assert_allclose(weights_ab[:, :70][shared > 0] ** 2 + 3, shared[shared > 0], rtol=1e-6)
    assert np.isnan(r_ab[:, 70:]).all()


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("blocks", [1, 3])
def test_moments_equal_the_brute_force(gaps, blocks):
    values = oracle.planted(700, 2, 0, gaps)[0][1]
    r, shared = all_pairs(to_scores(values))
    z = np.sqrt(shared[shared > 0] - 3) * np.arctanh(r[shared > 0].clip(-1 + 2**-14, 1 - 2**-14))
    found = z_moments(np.array_split(to_scores(values), blocks).__getitem__, blocks)
    # Rounding moves each gene's z by 1e-5 sqrt(n), which averages down over genes; r' gets a fifth of what is left.
    assert (found.z_mean, found.z_sd) == pytest.approx((z.mean(), z.std()), abs=1e-5 * (45 / 700) ** 0.5)
    assert (found.pairs, found.duplicates) == (len(z), np.sum(abs(r) > 0.99995))


def test_a_small_dataset_has_correlations_where_it_has_no_gaps():
    values = np.random.default_rng(0).normal(size=(3, 9))
    values[2, 0] = np.nan
    r = all_pairs(to_scores(values, "pearson"))[0]
    assert_allclose(r, [np.corrcoef(values[:2])[0, 1], np.nan, np.nan], atol=1e-7)


@pytest.mark.parametrize("moving", [0, 0.3])
def test_a_floor_and_unequal_samples_leave_no_correlation(moving):
    generator = np.random.default_rng(0)
    values = generator.normal(np.linspace(1, 9, 600)[:, None], 0.5, (600, 60)) + generator.normal(0, 0.5, 60)
    values = np.maximum(values, 3 + moving * generator.normal(size=60)).astype(np.float32)
    cleaned = without_artefacts(values, sample_levels(values))
    assert np.nanmean(all_pairs(to_scores(values))[0]) > 0.25
    assert not usable_genes(cleaned)[:100].any()
    assert usable_genes(cleaned)[200:].all()
    r = all_pairs(to_scores(cleaned))[0]
    assert abs(np.nanmean(r)) < 0.01
    assert np.nanmax(r) < 0.65


@pytest.mark.parametrize("loading", [0, 0.3])
def test_the_width_of_the_background_ignores_modules_and_the_number_of_samples(loading):
    generator = np.random.default_rng(0)
    loadings = generator.normal(0, loading, (800, 5))
    loadings[:60, 0] = 2
    widths = {}
    for samples in (10, 30, 200):
        datasets = (
            loadings @ generator.normal(size=(5, samples)) + generator.normal(size=(800, samples)) for _ in "abcdef"
        )
        widths[samples] = np.mean([sample_background(to_scores(own), generator).width for own in datasets])
    assert list(widths.values()) == pytest.approx([widths[30]] * 3, rel=0.06)
    assert loading or widths[30] == pytest.approx(27**-0.5, rel=0.02)
