"""RMA's background correction: an exponential signal under normal noise (Irizarry et al. 2003)."""

import numpy as np
from scipy import fft, special

from exprlake.errors import InputError
from exprlake.stats.jit import leaf

GRID = 16384
_NO_NOISE = 9.0
"""This many deviations above the noise, the correction's last term is below rounding."""


def rma_background(pm_p: np.ndarray) -> np.ndarray:
    """The expected signal given each perfect-match intensity of one array."""
    pm_p = np.asarray(pm_p, np.float64)
    ordered = np.sort(pm_p)
    mu = _mode(ordered[: np.searchsorted(ordered, _mode(ordered))])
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
    lower, upper = (np.interp(at % 1, [0, 1], ordered[int(at) :][:2]) for at in (count - 1) * np.array([0.25, 0.75]))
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
    density = fft.irfft(fft.rfft(mass[:GRID], length) * fft.rfft(kernel, length), length)[reach : reach + GRID]
    points = np.linspace(low + 4 * bandwidth, high - 4 * bandwidth, GRID)
    return float(points[np.argmax(np.interp(points, np.linspace(low, high, GRID), density))])


@leaf
def _share_between_neighbours(values: np.ndarray, low: float, per_unit: float, mass: np.ndarray) -> None:
    for value in values:
        place = (value - low) * per_unit
        left = int(place)
        mass[left] += 1 - (place - left)
        mass[left + 1] += place - left
