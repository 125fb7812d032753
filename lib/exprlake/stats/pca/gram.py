"""Exact principal scores of a matrix that fits in memory, from the Gram matrix of its shorter side."""

import numpy as np
import scipy.linalg


def leading_scores(rows: np.ndarray, count: int) -> np.ndarray:
    """The rows on their first ``count`` singular directions, each with its largest loading positive.

    Nothing is centred here. Where the matrix has fewer directions, the last scores are 0.
    """
    wide = rows.shape[0] < rows.shape[1]
    rank = min(count, *rows.shape)
    scores = np.zeros((len(rows), count), rows.dtype)
    if rank:
        gram = (rows @ rows.T if wide else rows.T @ rows).astype(np.float64)
        values, vectors = scipy.linalg.eigh(gram, subset_by_index=(len(gram) - rank, len(gram) - 1))
        values = values[::-1]
        vectors = vectors[:, ::-1].astype(rows.dtype)
        loadings = vectors.T @ rows if wide else vectors.T
        signs = np.sign(loadings[np.arange(rank), np.abs(loadings).argmax(axis=1)])
        scores[:, :rank] = signs * (vectors * np.sqrt(np.maximum(values, 0)) if wide else rows @ vectors)
    return scores
