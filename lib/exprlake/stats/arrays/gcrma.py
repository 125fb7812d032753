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
    """Build the terms of the affinity model: the effect of A, C or G rather than T, as a spline of its position.

    Parameters
    ----------
    sequences_p : (probes,)
        Each perfect match's sequence. One that is not 25 plain bases counts as unknown.
    """
    from scipy.interpolate import CubicSpline  # slow to import, and plain RMA has no need of it

    bases = np.asarray(sequences_p, f"S{LENGTH + 1}").view(np.uint8).reshape(-1, LENGTH + 1)
    known_p = np.isin(bases[:, :LENGTH], list(b"ACGT")).all(axis=1) & (bases[:, LENGTH] == 0)
    if known_p.sum() < MIN_PAIRS:
        raise InputError(f"GCRMA needs {MIN_PAIRS:,} probes with a sequence of {LENGTH} bases; {known_p.sum():,} have")
    pm = bases[known_p, :LENGTH]
    mm = pm.copy()
    middle = LENGTH // 2  # a mismatch has the complement there
    mm[:, middle] = list(pm[:, middle].tobytes().translate(bytes.maketrans(b"ACGT", b"TGCA")))

    knots = np.linspace(0, LENGTH - 1, KNOTS)
    splines = CubicSpline(knots, np.eye(KNOTS), bc_type="natural")(np.arange(LENGTH))
    pm_terms = np.vstack([splines.T @ (pm == base).T for base in b"ACG"])
    mm_terms = np.vstack([splines.T @ (mm == base).T for base in b"ACG"])
    centre = mm_terms.mean(axis=1, keepdims=True)
    pm_terms = pm_terms - centre
    mm_terms = mm_terms - centre
    return AffinityBasis(known_p, pm_terms, mm_terms, np.linalg.pinv(mm_terms @ mm_terms.T))


def gcrma_background(pm_p: np.ndarray, mm_p: np.ndarray, basis: AffinityBasis) -> np.ndarray:
    """Estimate one array's specific binding, by taking away what its mismatches show of the non-specific kind.

    Parameters
    ----------
    pm_p, mm_p : (probes,)
        Raw intensities of the perfect matches and their mismatches.
    basis
        From ``affinity_basis``.

    Returns
    -------
    (probes,)
        Corrected intensities, on the linear scale.
    """
    optical = float(min(pm_p.min(), mm_p.min())) - 1
    pm_p = np.asarray(pm_p, np.float64) - optical
    log_mm_p = np.log(np.asarray(mm_p, np.float64) - optical)
    known = basis.known_p
    log_mm = log_mm_p[known]
    coefficients = basis.inverse_gram @ (basis.mm @ log_mm)
    pm_affinity = coefficients @ basis.pm
    mm_affinity = coefficients @ basis.mm

    curve = _running_median(mm_affinity, log_mm)
    # The expected log of non-specific binding. A probe of unknown sequence gets the median.
    mu_pm_p = np.full(len(pm_p), np.median(log_mm))
    mu_mm_p = mu_pm_p.copy()
    mu_pm_p[known] = np.interp(pm_affinity, *curve)
    mu_mm_p[known] = np.interp(mm_affinity, *curve)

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
    """The medians of ``x`` and ``y`` in equal bins of ``x``. The remainder is left off the two ends."""
    per_bin, remainder = divmod(len(x), BINS)
    first = remainder // 2
    bins = np.argsort(x)[first : first + per_bin * BINS].reshape(BINS, -1)
    return row_medians(x[bins]), row_medians(y[bins])


def _shrink(signal_p: np.ndarray, noise_p: np.ndarray) -> np.ndarray:
    """Move log values towards the floor, by the share that minimises their mean squared error."""
    height = np.log(signal_p / FLOOR)
    biased = height + FLOOR / signal_p
    return FLOOR * np.exp(height**2 * biased / (biased**2 + noise_p / signal_p**2))
