"""GCRMA's background correction (Wu et al. 2004), in its fast form, with affinities learnt from each array."""

from typing import NamedTuple

import numpy as np

from exprlake.errors import InputError
from exprlake.stats.arrays.frozen import MAD_TO_SD
from exprlake.stats.centring import row_medians

LENGTH = 25
KNOTS = 5
BINS = 100
FLOOR = 6.0
CORRELATION = 0.7
STRETCH = 1.15
MIN_PAIRS = 10 * BINS


class AffinityBasis(NamedTuple):
    """Terms of the affinity model, in rows, for the pairs whose sequence is known."""

    known_p: np.ndarray
    pm: np.ndarray
    mm: np.ndarray
    inverse_gram: np.ndarray


def affinity_basis(sequences_p: np.ndarray) -> AffinityBasis:
    """The effect of A, C or G rather than T, as a natural spline of its position in a 25-base perfect match."""
    from scipy.interpolate import CubicSpline  # slow to import, and plain RMA has no need of it

    bases = np.asarray(sequences_p, f"S{LENGTH + 1}").view(np.uint8).reshape(-1, LENGTH + 1)
    known_p = np.isin(bases[:, :LENGTH], list(b"ACGT")).all(axis=1) & (bases[:, LENGTH] == 0)
    if known_p.sum() < MIN_PAIRS:
        raise InputError(f"GCRMA needs {MIN_PAIRS:,} probes with a sequence of {LENGTH} bases; {known_p.sum():,} have")
    pm = bases[known_p, :LENGTH]
    mm = pm.copy()
    mm[:, LENGTH // 2] = list(pm[:, LENGTH // 2].tobytes().translate(bytes.maketrans(b"ACGT", b"TGCA")))
    splines = CubicSpline(np.linspace(0, LENGTH - 1, KNOTS), np.eye(KNOTS), bc_type="natural")(np.arange(LENGTH))
    pm_terms, mm_terms = (np.vstack([splines.T @ (each == base).T for base in b"ACG"]) for each in (pm, mm))
    centre = mm_terms.mean(axis=1, keepdims=True)
    pm_terms = pm_terms - centre
    mm_terms = mm_terms - centre
    return AffinityBasis(known_p, pm_terms, mm_terms, np.linalg.pinv(mm_terms @ mm_terms.T))


def gcrma_background(pm_p: np.ndarray, mm_p: np.ndarray, basis: AffinityBasis) -> np.ndarray:
    """One array's specific binding, on the linear scale."""
    optical = float(min(pm_p.min(), mm_p.min())) - 1
    pm_p = np.asarray(pm_p, np.float64) - optical
    log_mm_p = np.log(np.asarray(mm_p, np.float64) - optical)
    known = basis.known_p
    log_mm = log_mm_p[basis.known_p]
    coefficients = basis.inverse_gram @ (basis.mm @ log_mm)
    pm_affinity = coefficients @ basis.pm
    mm_affinity = coefficients @ basis.mm

    curve = _running_median(mm_affinity, log_mm)
    mu_pm_p, mu_mm_p = np.full((2, len(pm_p)), np.median(log_mm))
    mu_pm_p[known], mu_mm_p[known] = np.interp(pm_affinity, *curve), np.interp(mm_affinity, *curve)
    # Mismatches also catch some signal, so only those below the curve show the noise.
    shortfall = (mu_mm_p - log_mm_p)[known & (log_mm_p < mu_mm_p)]
    if not len(shortfall):
        raise InputError("its mismatch intensities have no spread, as in a blank or saturated scan")
    variance = (MAD_TO_SD * np.median(shortfall)) ** 2

    expected_p = np.exp(mu_pm_p + CORRELATION * (log_mm_p - mu_mm_p) + (1 - CORRELATION**2) * variance / 2)
    noise_p = np.exp(2 * mu_pm_p + variance) * (np.exp(variance) - np.exp(variance * CORRELATION**2))
    signal_p = _shrink(np.maximum(pm_p - expected_p, 0) + FLOOR, noise_p)

    # A sticky probe binds more of its own target too. Values at the floor stay there (Lim et al. 2007).
    centred = pm_affinity - pm_affinity.mean()
    slope = centred @ np.log(pm_p[known]) / (centred @ centred)
    signal_p[known] = FLOOR + (signal_p[known] - FLOOR) * np.exp(-slope * centred)
    log_p = np.log(signal_p)
    return np.exp(log_p.mean() + STRETCH * (log_p - log_p.mean()))


def _running_median(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    bins = np.argsort(x)[len(x) % BINS // 2 :][: len(x) // BINS * BINS].reshape(BINS, -1)
    return row_medians(x[bins]), row_medians(y[bins])


def _shrink(signal_p: np.ndarray, noise_p: np.ndarray) -> np.ndarray:
    """Move log values towards the floor, by the share that minimises their mean squared error."""
    height = np.log(signal_p / FLOOR)
    biased = height + FLOOR / signal_p
    return FLOOR * np.exp(height**2 * biased / (biased**2 + noise_p / signal_p**2))
