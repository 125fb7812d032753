"""Calling one of several subtypes in a cohort, by the nearest centroid of z-scores."""

from typing import NamedTuple

import numpy as np

from exprlake.stats.centring import mean_centred, spreads

MAX_ROUNDS = 30
SLOPE_LIMITS = (0.6, 1.5)
"""Without limits, the noise of a cohort that has only one subtype would be stretched until it reached the others."""


class SubtypeCalls(NamedTuple):
    """Each sample's subtype, as a row of the centroids, and how clearly it has it."""

    class_s: np.ndarray
    margin_s: np.ndarray
    """1 at the called centroid, and 0 halfway to the nearest other."""
    score_sk: np.ndarray
    """Each sample projected on each centroid, in units of that centroid."""


def z_scores(values_sg: np.ndarray) -> np.ndarray:
    """Each gene at mean 0 and standard deviation 1. A gap is 0, and a gene that does not vary is all NaN."""
    return (mean_centred(values_sg) / spreads(values_sg)).astype(np.float32)


def class_means(values_sg: np.ndarray, class_s: np.ndarray) -> np.ndarray:
    """Classes by genes, for classes numbered from 0."""
    return np.array([values_sg[class_s == k].mean(axis=0) for k in range(class_s.max() + 1)])


def nearest_centroids(scores_sg: np.ndarray, centroids_kg: np.ndarray, known_s: np.ndarray) -> SubtypeCalls:
    """Call each sample of one cohort.

    Z-scores put a cohort's mean at zero whatever its mix of subtypes, and a noisy platform shrinks them. So the
    cohort is shifted and stretched until its samples lie about their centroids.

    Parameters
    ----------
    scores_sg : (samples, genes)
        From ``z_scores``, with no NaN.
    centroids_kg : (classes, genes)
        Two or more, with no NaN.
    known_s : (samples,)
        A class from which to start, or -1. It only guides that fit.
    """
    squared_k = np.square(centroids_kg).sum(axis=1)
    products_sk = scores_sg @ centroids_kg.T
    class_s = np.where(known_s >= 0, known_s, (squared_k - 2 * products_sk).argmin(axis=1))
    for _ in range(MAX_ROUNDS):
        expected_sg = centroids_kg[class_s]
        shift_g = expected_sg.mean(axis=0)
        spread = np.square(expected_sg - shift_g).sum()
        slope = np.vdot(scores_sg, expected_sg) / spread if spread > 0 else 1.0
        placed_sk = products_sk / np.clip(slope, *SLOPE_LIMITS) + shift_g @ centroids_kg.T
        distances_sk = squared_k - 2 * placed_sk  # squared, less a constant for each sample
        previous_s = class_s
        class_s = distances_sk.argmin(axis=1)
        if (class_s == previous_s).all():
            break

    apart_kk = squared_k[:, None] + squared_k - 2 * centroids_kg @ centroids_kg.T
    np.fill_diagonal(apart_kk, np.nan)
    further_sk = distances_sk - distances_sk.min(axis=1, keepdims=True)
    return SubtypeCalls(class_s, np.nanmin(further_sk / apart_kk[class_s], axis=1), placed_sk / squared_k)
