"""RMA (Irizarry et al. 2003): background correction, quantile normalisation and median polish.

The background model is an exponential signal under normal noise.
"""

import numpy as np
from scipy import fft, special

from exprlake.errors import InputError
from exprlake.stats.arrays.stacks import stacks
from exprlake.stats.centring import row_medians
from exprlake.stats.jit import leaf
from exprlake.stats.quantile import normalize_quantiles, quantile_target

GRID = 16384
_NO_NOISE = 9.0
"""This many deviations above the noise, the correction's last term is below rounding."""


MAX_SWEEPS = 10
SWEEP_TOLERANCE = 0.01


def rma_background(pm_p: np.ndarray) -> np.ndarray:
    """Return the expected signal given each perfect-match intensity of one array, as ``affy::bg.correct.rma`` does.

    Parameters
    ----------
    pm_p : (probes,)
        Raw intensities.

    Returns
    -------
    (probes,)
        Positive values on the linear scale, in the same order.
    """
    pm_p = np.asarray(pm_p, np.float64)
    ordered = np.sort(pm_p)
    # The noise's mean is the mode of the values that lie below the overall mode.
    overall_mode = _mode(ordered)
    mu = _mode(ordered[: np.searchsorted(ordered, overall_mode)])
    below = ordered[: np.searchsorted(ordered, mu)] - mu
    above = ordered[np.searchsorted(ordered, mu, "right") :] - mu
    mean_signal = _mode(above)
    if len(below) < 2 or mean_signal <= 0:
        raise _no_background()
    sigma = np.sqrt(2 * np.square(below).sum() / (len(below) - 1))

    signal = pm_p - (mu + sigma**2 / mean_signal)
    noisy = np.flatnonzero(signal < _NO_NOISE * sigma)
    # The normal density over its distribution function, in a form that does not underflow.
    signal[noisy] += sigma * np.sqrt(2 / np.pi) / special.erfcx(signal[noisy] / (-sigma * np.sqrt(2)))
    return signal


def _no_background() -> InputError:
    return InputError("its intensities have no spread of background and signal, as in a blank or saturated scan")


def _mode(ordered: np.ndarray) -> float:
    """The peak of an Epanechnikov density estimate, on the same grid as R's ``density``."""
    count = len(ordered)
    if count < 2 or ordered[0] == ordered[-1]:
        raise _no_background()
    lower = _quantile(ordered, 0.25)
    upper = _quantile(ordered, 0.75)
    deviation = ordered.std(ddof=1)
    bandwidth = 0.9 * (min(deviation, (upper - lower) / 1.34) or deviation) * count**-0.2
    low = ordered[0] - 7 * bandwidth
    high = ordered[-1] + 7 * bandwidth
    mass = np.zeros(GRID + 1)
    _share_between_neighbours(ordered, low, (GRID - 1) / (high - low), mass)

    # R spaces the kernel a little more narrowly than the grid, and the peak depends on it.
    step = 2 * (high - low) / (2 * GRID - 1) / (bandwidth * np.sqrt(5))
    reach = int(1 / step)
    kernel = 1 - np.square(np.arange(-reach, reach + 1) * step)
    length = fft.next_fast_len(GRID + 2 * reach, real=True)
    spectrum = fft.rfft(mass[:GRID], length) * fft.rfft(kernel, length)
    density = fft.irfft(spectrum, length)[reach : reach + GRID]
    points = np.linspace(low + 4 * bandwidth, high - 4 * bandwidth, GRID)
    heights = np.interp(points, np.linspace(low, high, GRID), density)
    return float(points[np.argmax(heights)])


def _quantile(ordered: np.ndarray, share: float) -> float:
    """Of values that are sorted already, which ``np.quantile`` would partition again."""
    place = (len(ordered) - 1) * share
    neighbours = ordered[int(place) : int(place) + 2]
    return float(np.interp(place % 1, [0, 1], neighbours))


@leaf
def _share_between_neighbours(values: np.ndarray, low: float, per_unit: float, mass: np.ndarray) -> None:
    """Linear binning: divide each value's unit of mass between the two nearest points of the grid."""
    for value in values:
        place = (value - low) * per_unit
        left = int(place)
        mass[left] += 1 - (place - left)
        mass[left + 1] += place - left


def rma(pm_sp: np.ndarray, sizes_g: np.ndarray) -> np.ndarray:
    """Compute RMA expression in memory: background correction, quantile normalisation and median polish.

    Parameters
    ----------
    pm_sp : (arrays, probes)
        Raw perfect-match intensities.
    sizes_g : (sets,)
        How many probes each set has.

    Returns
    -------
    (sets, arrays)
        Log2 expression.
    """
    corrected_sp = np.stack([rma_background(pm_p) for pm_p in pm_sp])
    normalize_quantiles(corrected_sp, quantile_target(corrected_sp), out=corrected_sp)
    return median_polish(np.log2(corrected_sp).T, sizes_g)


def median_polish(y_ps: np.ndarray, sizes_g: np.ndarray) -> np.ndarray:
    """Summarise each probe set by Tukey's median polish.

    Parameters
    ----------
    y_ps : (probes, arrays)
        Normalised log2 values.
    sizes_g : (sets,)

    Returns
    -------
    (sets, arrays)
        The overall effect plus each array's.

    Examples
    --------
    >>> median_polish(np.array([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]), np.array([3]))
    array([[3., 4.]])
    """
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
    for sweep in range(1, MAX_SWEEPS + 1):
        probe_medians_gp = row_medians(z_gps)
        z_gps -= probe_medians_gp[:, :, None]
        probes_gp += probe_medians_gp
        array_medians_gs = row_medians(z_gps.swapaxes(1, 2))
        z_gps -= array_medians_gs[:, None, :]
        arrays_gs += array_medians_gs
        total = np.abs(z_gps).sum(axis=(1, 2))
        done = (total == 0) | (np.abs(total - before) < SWEEP_TOLERANCE * total) | (sweep == MAX_SWEEPS)
        before = total
        if done.any():
            expression_gs[unsettled[done]] = arrays_gs[done] + row_medians(probes_gp[done])[:, None]
            if done.all():
                return
            unsettled = unsettled[~done]
            before = before[~done]
            z_gps = z_gps[~done]
            probes_gp = probes_gp[~done]
            arrays_gs = arrays_gs[~done]
