"""Principal scores that need not be exact, at a cost that is linear in both sides of the matrix."""

import numpy as np

from exprlake.stats.pca.gram import leading_scores
from exprlake.stats.streams import stream

EXACT_UP_TO = 300
SPARE_COLUMNS = 14
PASSES = 2


def rough_scores(rows: np.ndarray, count: int) -> np.ndarray:
    """As ``leading_scores``, within a subspace from random power iteration if both sides are long."""
    if min(rows.shape) <= EXACT_UP_TO:
        return leading_scores(rows, count)
    tall = rows if rows.shape[0] >= rows.shape[1] else rows.T
    basis = stream(0, "rough scores").standard_normal((tall.shape[1], count + SPARE_COLUMNS)).astype(rows.dtype)
    for _ in range(PASSES):
        basis = np.linalg.qr(tall.T @ (tall @ basis))[0]
    if tall is rows:
        return leading_scores(rows @ basis, count)
    return basis @ leading_scores(basis.T @ rows, count)
