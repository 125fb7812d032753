import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from exprlake.stats.enrichment import GeneSets, enrich
from exprlake.stats.fdr import benjamini_hochberg, plug_in_fdr
from exprlake.stats.hypergeometric import at_least, at_most


@pytest.mark.parametrize(
    ("size", "drawn", "overlap", "published"),
    [
        (1367, 1285, 135, 1.393924e-11),
        (1367, 84, 12, 0.00339165),
        (13174, 1285, 944, 1.394372e-39),
        (13174, 84, 60, 0.002936396),
        (2397, 1285, 210, 2.358516e-12),
        (2397, 84, 16, 0.01041105),
    ],
)
def test_the_published_overlaps(size, drawn, overlap, published):
    genes = [f"G{i}" for i in range(23_437)]
    found = enrich({"hits": genes[size - overlap :][:drawn]}, GeneSets.over({"known": genes[:size]}, genes))
    assert found.overlap.item() == overlap
    assert found.p_value.item() == pytest.approx(published, rel=1e-6, abs=0)


def test_lists_in_sets_match_scipy():
    generator, genes = np.random.default_rng(0), np.array([f"G{i:03}" for i in range(200)])
    sets = {f"S{k}": genes[generator.choice(10 * k + 20, 8, replace=False)] for k in range(18)}
    lists = {"early": genes[:12], "late": genes[150:]}
    found = enrich(lists, GeneSets.over(sets, genes))
    for name, rows in found.groupby("gene_list"):
        shared = [sorted(set(sets[gene_set]) & set(lists[name])) for gene_set in rows.gene_set]
        p = stats.hypergeom.sf([len(own) - 1 for own in shared], 200, 8, len(lists[name]))
        assert rows.genes.tolist() == [", ".join(own) for own in shared]
        assert_allclose([rows.p_value, rows.q_value], [p, stats.false_discovery_control(p)])
    best = enrich(lists, GeneSets.over(sets, genes), most=2)
    assert best.equals(found.groupby("gene_list").head(2).reset_index(drop=True))


def test_tails_match_scipy():
    generator = np.random.default_rng(0)
    universe = generator.integers(1, 3000, 2000)
    marked, drawn = generator.integers(0, universe + 1, (2, 2000))
    hits = generator.integers(0, np.minimum(marked, drawn) + 2)
    law = stats.hypergeom(universe, marked, drawn)
    assert_allclose(at_least(hits, universe, marked, drawn), law.sf(hits - 1), rtol=1e-9, atol=1e-300)
    assert_allclose(at_most(hits, universe, marked, drawn), law.cdf(hits), rtol=1e-9, atol=1e-300)


def test_q_values_match_scipy_and_skip_nan():
    p = np.random.default_rng(0).random(200) ** 3
    assert_allclose(benjamini_hochberg([np.nan, *p]), [np.nan, *stats.false_discovery_control(p)])


def test_plug_in_fdr_by_hand():
    true = np.array([1e-9, 1e-9, 1e-9, 1e-9, 0.3, 0.3, 0.7, 0.7])
    relabelled = np.column_stack([np.full(8, 0.5), [1e-9, *[0.5] * 7]])
    assert plug_in_fdr(true, relabelled, 0.01) == pytest.approx(0.5 * 0.5 / 4)
