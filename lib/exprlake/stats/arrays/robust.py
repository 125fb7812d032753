"""The probe-level model, value = array + probe, fitted by Huber's M-estimator."""

from typing import NamedTuple

import numpy as np

from exprlake.stats.centring import row_medians
from exprlake.stats.jit import kernel

HUBER = 1.345
MAX_ITERATIONS = 20
TOLERANCE = 1e-4
NO_SCALE = 1e-10
MEDIAN_DEVIATION = 0.6745
"""The median absolute value of a standard normal variable."""
_in_any_order = kernel(allocates=False, fastmath={"reassoc", "contract", "nnan", "nsz"})


class RobustFit(NamedTuple):
    """The probe-level model of a stack of probe sets."""

    probes_gp: np.ndarray
    """Probe effects, which sum to zero in each set."""
    residuals_gps: np.ndarray
    weight_gs: np.ndarray
    """Each array's total weight over the set's probes."""


def robust_fit(y_gps: np.ndarray) -> RobustFit:
    """Fit a stack of probe sets by iteratively reweighted least squares, each until its own residuals settle.

    Parameters
    ----------
    y_gps : (sets, probes, arrays)
        Normalised log2 values of sets that have equally many probes.
    """
    sets, probes, arrays = y_gps.shape
    residuals_gps = np.array(y_gps, np.float64, order="C")
    residuals_gps -= residuals_gps.mean(axis=1, keepdims=True)
    fit = RobustFit(residuals_gps.mean(axis=2), residuals_gps, np.full((sets, arrays), float(probes)))
    residuals_gps -= fit.probes_gp[:, :, None]

    absolute_residuals = np.abs(residuals_gps).reshape(sets, -1)
    unsettled = np.arange(sets)
    work = (
        np.empty((probes, arrays)),  # weights
        np.empty((probes, arrays)),  # each weight's share of its array's
        np.empty((probes, probes + 1)),  # the normal equations
        np.empty(arrays),  # the arrays' steps
    )
    for _ in range(MAX_ITERATIONS):
        scales = row_medians(absolute_residuals[: len(unsettled)]) / MEDIAN_DEVIATION
        remaining = _reweight(unsettled, scales, *fit, absolute_residuals, *work)
        unsettled = unsettled[:remaining]
        if not len(unsettled):
            break
    return fit


@_in_any_order
def _reweight(
    unsettled: np.ndarray,
    scales: np.ndarray,
    probes_gp: np.ndarray,
    residuals_gps: np.ndarray,
    weight_gs: np.ndarray,
    absolute_residuals: np.ndarray,
    weights_ps: np.ndarray,
    shares_ps: np.ndarray,
    system: np.ndarray,
    step_s: np.ndarray,
) -> int:
    """One iteration. Sets that need another move to the front of ``unsettled``, with their absolute residuals."""
    probes, arrays = weights_ps.shape
    remaining = 0
    for place in range(len(unsettled)):
        g = unsettled[place]
        if scales[place] < NO_SCALE:
            continue
        residuals_ps = residuals_gps[g]
        _weigh(residuals_ps, HUBER * scales[place], weights_ps, weight_gs[g], step_s)
        _eliminate_arrays(residuals_ps, weights_ps, weight_gs[g], step_s, shares_ps, system)
        _solve(system)
        for p in range(probes):
            step = system[p, probes]
            probes_gp[g, p] += step
            for s in range(arrays):
                step_s[s] -= shares_ps[p, s] * step
        change = size = 0.0
        for p in range(probes):
            step = system[p, probes]
            absolute_s = absolute_residuals[remaining, p * arrays :]
            for s in range(arrays):
                size += residuals_ps[p, s] ** 2
                change += (step + step_s[s]) ** 2
                residuals_ps[p, s] -= step + step_s[s]
                absolute_s[s] = abs(residuals_ps[p, s])
        if change >= TOLERANCE**2 * max(size, 1e-20):
            unsettled[remaining] = g
            remaining += 1
    return remaining


@_in_any_order
def _weigh(
    residuals_ps: np.ndarray, cut: float, weights_ps: np.ndarray, weight_s: np.ndarray, mean_s: np.ndarray
) -> None:
    """Huber weights, and each array's total weight and weighted mean residual."""
    probes, arrays = weights_ps.shape
    for s in range(arrays):
        weight_s[s] = mean_s[s] = 0.0
    for p in range(probes):
        for s in range(arrays):
            weight = cut / max(abs(residuals_ps[p, s]), cut)
            weights_ps[p, s] = weight
            weight_s[s] += weight
            mean_s[s] += weight * residuals_ps[p, s]
    for s in range(arrays):
        mean_s[s] /= weight_s[s]


@_in_any_order
def _eliminate_arrays(
    residuals_ps: np.ndarray,
    weights_ps: np.ndarray,
    weight_s: np.ndarray,
    mean_s: np.ndarray,
    shares_ps: np.ndarray,
    system: np.ndarray,
) -> None:
    """The upper triangle of the probes' normal equations, with the right-hand side as a last column.

    Adding 1 to every entry picks the solution that sums to zero.
    """
    probes, arrays = weights_ps.shape
    for p in range(probes):
        total = right = 0.0
        for s in range(arrays):
            shares_ps[p, s] = weights_ps[p, s] / weight_s[s]
            total += weights_ps[p, s]
            right += weights_ps[p, s] * (residuals_ps[p, s] - mean_s[s])
        for q in range(p, probes):
            overlap = 0.0
            for s in range(arrays):
                overlap += shares_ps[p, s] * weights_ps[q, s]
            system[p, q] = 1 - overlap
        system[p, p] += total
        system[p, probes] = right


@_in_any_order
def _solve(system: np.ndarray) -> None:
    """Solve the ``system`` of ``_eliminate_arrays`` in place, by Gaussian elimination on its upper triangle.

    The solution replaces the right-hand side, which is the last column.
    """
    size = len(system)
    for p in range(size):
        for q in range(p + 1, size):
            factor = system[p, q] / system[p, p]
            for column in range(q, size + 1):
                system[q, column] -= factor * system[p, column]
    for p in range(size - 1, -1, -1):
        for q in range(p + 1, size):
            system[p, size] -= system[p, q] * system[q, size]
        system[p, size] /= system[p, p]
