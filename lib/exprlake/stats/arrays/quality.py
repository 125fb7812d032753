"""Signs of degraded RNA, and of an array that disagrees with its fellows."""

import numpy as np

from exprlake.stats.arrays.robust import robust_fit
from exprlake.stats.arrays.stacks import stacks
from exprlake.stats.centring import row_medians


def degradation_slope(pm_p: np.ndarray, sizes_g: np.ndarray) -> float:
    """Measure how raw log2 intensity rises from 5' to 3', as ``affy::AffyRNAdeg`` does.

    Parameters
    ----------
    pm_p : (probes,)
        One array's raw intensities.
    sizes_g : (sets,)
        Only the sets of the commonest size are used.

    Returns
    -------
    float
        The slope in standard errors per probe, or NaN if it is undefined.
    """
    size = int(np.bincount(sizes_g).argmax())
    used_p = pm_p[np.repeat(sizes_g == size, sizes_g)]
    y_gp = np.log2(np.maximum(used_p, 2.0**-20), dtype=float).reshape(-1, size)
    if min(y_gp.shape) < 2:
        return np.nan
    errors = y_gp.std(axis=0, ddof=1) / np.sqrt(len(y_gp))
    if not errors.all():
        return np.nan
    means = y_gp.mean(axis=0)
    positions = np.arange(size) - (size - 1) / 2
    return float(positions @ ((means - means[0]) / errors) / (positions @ positions))


def rle(expression_gs: np.ndarray) -> np.ndarray:
    """Return relative log expression, as (sets, arrays): each log2 value less its set's median."""
    return expression_gs - row_medians(expression_gs)[:, None]


def nuse(y_ps: np.ndarray, sizes_g: np.ndarray) -> np.ndarray:
    """Compute normalised unscaled standard errors, which are above 1 on an array that fits the probe model poorly.

    Parameters
    ----------
    y_ps : (probes, arrays)
        Normalised log2 values.
    sizes_g : (sets,)

    Returns
    -------
    (sets, arrays)
    """
    errors_gs = np.empty((len(sizes_g), y_ps.shape[1]))
    for stack in stacks(sizes_g, y_ps.shape[1]):
        errors_gs[stack.sets] = robust_fit(stack.of(y_ps)).weight_gs ** -0.5
    return errors_gs / row_medians(errors_gs)[:, None]
