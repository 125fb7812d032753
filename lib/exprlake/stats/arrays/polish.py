"""Tukey's median polish of every probe set, and the whole of RMA in memory."""

import numpy as np

from exprlake.stats.arrays.background import rma_background
from exprlake.stats.arrays.stacks import stacks
from exprlake.stats.centring import row_medians
from exprlake.stats.quantile import normalize_quantiles, quantile_target

SWEEPS = 10
SETTLED = 0.01


def rma(pm_sp: np.ndarray, sizes_g: np.ndarray) -> np.ndarray:
    """Log2 expression, sets by arrays, from raw perfect-match intensities."""
    corrected_sp = np.stack([rma_background(pm_p) for pm_p in pm_sp])
    normalize_quantiles(corrected_sp, quantile_target(corrected_sp), out=corrected_sp)
    return median_polish(np.log2(corrected_sp).T, sizes_g)


def median_polish(y_ps: np.ndarray, sizes_g: np.ndarray) -> np.ndarray:
    """The overall effect plus each array's, sets by arrays, from log2 values."""
    expression_gs = np.empty((len(sizes_g), y_ps.shape[1]))
    for stack in stacks(sizes_g, y_ps.shape[1]):
        _polish(np.array(stack.of(y_ps), np.float64, order="C"), expression_gs[stack.sets])
    return expression_gs


def _polish(z_gps: np.ndarray, expression_gs: np.ndarray) -> None:
    """Each set leaves the stack at its own last sweep."""
    unsettled = np.arange(len(z_gps))
    before = np.zeros(len(z_gps))
    probes_gp = np.zeros(z_gps.shape[:2])
    arrays_gs = np.zeros(expression_gs.shape)
    for sweep in range(1, SWEEPS + 1):
        z_gps -= (rows := row_medians(z_gps))[:, :, None]
        z_gps -= (columns := row_medians(z_gps.swapaxes(1, 2)))[:, None, :]
        probes_gp += rows
        arrays_gs += columns
        total = np.abs(z_gps).sum(axis=(1, 2))
        done = (total == 0) | (np.abs(total - before) < SETTLED * total) | (sweep == SWEEPS)
        before = total
        if done.any():
            expression_gs[unsettled[done]] = arrays_gs[done] + row_medians(probes_gp[done])[:, None]
            if done.all():
                return
            unsettled, before, z_gps, probes_gp, arrays_gs = (
                each[~done] for each in (unsettled, before, z_gps, probes_gp, arrays_gs)
            )
