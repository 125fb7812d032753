import json

import numpy as np
from numpy.testing import assert_allclose

from exprlake.formats.detect import read_matrices
from exprlake.stats.counts import tmm_factors
from tests.oracles.tmm import ANSWERS, cases
from tests.reads import counts
from tests.shared_data import shared


def test_factors_equal_edger():
    for counts_gs, expected in zip(cases(), json.loads(ANSWERS.read_text())["factors"], strict=True):
        assert_allclose(tmm_factors(counts_gs.T), expected["weighted"], rtol=1e-9)
        assert_allclose(tmm_factors(counts_gs.T, weighted=False), expected["plain"], rtol=1e-9)


def test_empty_libraries_and_missing_genes_change_nothing():
    counts_sg = counts().to_numpy(float).T
    padded_sg = np.pad(np.pad(counts_sg, ((0, 1), (0, 0))), ((0, 0), (0, 50)), constant_values=np.nan)
    assert_allclose(tmm_factors(padded_sg), [*tmm_factors(counts_sg), 1])


def test_lactation_has_edgers_range():
    factor_s = tmm_factors(read_matrices(str(shared("sequencing/GSE60450_counts.txt.gz")))[0].values_sg)
    assert_allclose([factor_s.min(), factor_s.max()], [0.534418572, 1.357739431], rtol=1e-8)
