import numpy as np
import pytest
from numpy.testing import assert_allclose

from exprlake.stats.pca.rough import rough_scores
from exprlake.stats.streams import stream


@pytest.mark.parametrize("shape", [(400, 700), (700, 400), (20, 700)])
def test_strong_components_equal_the_singular_vectors(shape):
    generator = stream(0)
    rows = (generator.normal(size=(shape[0], 2)) * [2, 1]) @ generator.normal(size=(2, shape[1]))
    rows += generator.normal(size=shape)
    left, values, _ = np.linalg.svd(rows, full_matrices=False)
    assert_allclose(np.abs(rough_scores(rows, 2)), np.abs(left * values)[:, :2], atol=0.05)  # of scores near 30
    assert not rough_scores(np.zeros(shape), 2).any()
