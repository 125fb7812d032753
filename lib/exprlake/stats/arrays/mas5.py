"""The parts of Affymetrix's MAS5 that measure an array's quality: background, signal and detection."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from exprlake.stats.arrays.stacks import offsets_of, stacks
from exprlake.stats.centring import row_medians
from exprlake.stats.jit import leaf

ZONES = 4
"""Along each side."""
DIMMEST_SHARE = 0.02
SMOOTHING = 100.0
TRIMMED_SHARE = 0.02
SATURATED = 46000.0
TAU = 0.015
PRESENT = 0.04
"""The detection p-value below which a set is called present, as in ``affy::mas5calls``."""


class ZoneBackground(NamedTuple):
    """The background and the noise of each of a chip's 4 by 4 zones."""

    level_yx: np.ndarray
    noise_yx: np.ndarray
    """Both are NaN for a zone with too few probes."""

    def correct(self, cells_yx: np.ndarray) -> np.ndarray:
        """Intensities less a background that is smoothed between the zones' centres.

        In doubles: a signal jumps where a mismatch passes its perfect match, and dim pairs are often that close.
        """
        known = np.argwhere(~np.isnan(self.level_yx))
        centres = (known + 0.5) * cells_yx.shape / ZONES - 0.5
        zones = np.column_stack([centres, self.level_yx[*known.T], self.noise_yx[*known.T]])
        corrected_yx = np.array(cells_yx, np.float64)
        _subtract(corrected_yx, zones, np.empty((3, cells_yx.shape[1])))
        return corrected_yx


def zone_background(cells_yx: np.ndarray, is_probe_yx: np.ndarray) -> ZoneBackground:
    """Measure the mean and the standard deviation of the dimmest probes in each zone of the chip.

    Parameters
    ----------
    cells_yx : (rows, columns)
        Raw intensities.
    is_probe_yx : (rows, columns)
        True for the cells that belong to a probe set.
    """
    level_yx = np.full((ZONES, ZONES), np.nan)
    noise_yx = np.full((ZONES, ZONES), np.nan)
    row_edges = np.arange(ZONES + 1) * cells_yx.shape[0] // ZONES
    column_edges = np.arange(ZONES + 1) * cells_yx.shape[1] // ZONES
    for y, x in np.ndindex(ZONES, ZONES):
        zone = np.s_[row_edges[y] : row_edges[y + 1], column_edges[x] : column_edges[x + 1]]
        count = int(DIMMEST_SHARE * np.count_nonzero(is_probe_yx[zone]))
        if count > 1:
            probes = np.where(is_probe_yx[zone], cells_yx[zone], np.inf)
            dimmest = np.partition(probes, count, axis=None)[:count]
            level_yx[y, x] = dimmest.mean(dtype=float)
            noise_yx[y, x] = dimmest.std(ddof=1, dtype=float)
    return ZoneBackground(level_yx, noise_yx)


def mas5_signal(pm_p: np.ndarray, mm_p: np.ndarray, sizes_g: np.ndarray) -> np.ndarray:
    """Compute each set's unscaled MAS5 signal: the biweight of its perfect matches less their ideal mismatches.

    Parameters
    ----------
    pm_p, mm_p : (probes,)
        Background-corrected intensities.
    sizes_g : (sets,)

    Returns
    -------
    (sets,)
        Signals on the linear scale.
    """
    pm_p = np.maximum(pm_p, 2.0**-20)
    mm_p = np.maximum(mm_p, 2.0**-20)
    contrast_g = _biweights(np.log2(pm_p / mm_p), sizes_g)
    contrast_g = np.maximum(contrast_g, 0.03 / (1 + np.maximum(0.03 - contrast_g, 0) / 10))
    ideal_p = np.where(mm_p < pm_p, mm_p, pm_p * np.repeat(2**-contrast_g, sizes_g))
    return 2 ** _biweights(np.log2(np.maximum(pm_p - ideal_p, 2.0**-20)), sizes_g)


def scale_factor(signal_g: np.ndarray, target: float = 100) -> float:
    """Return the factor that brings the trimmed mean of an array's signals to ``target``.

    >>> scale_factor(np.array([40.0, 50.0, 60.0]))
    2.0
    """
    cut = int(TRIMMED_SHARE * len(signal_g))
    return float(target / np.sort(signal_g)[cut : len(signal_g) - cut].mean(dtype=float))


def detection_p_values(pm_p: np.ndarray, mm_p: np.ndarray, sizes_g: np.ndarray) -> np.ndarray:
    """Test whether each set's perfect matches outshine their mismatches, by Wilcoxon's one-sided signed-rank test.

    Parameters
    ----------
    pm_p, mm_p : (probes,)
        Raw intensities.
    sizes_g : (sets,)

    Returns
    -------
    (sets,)
        P-values; a set under ``PRESENT`` is called present.
    """
    pm_p = np.asarray(pm_p, np.float64)
    mm_p = np.asarray(mm_p, np.float64)
    offsets = offsets_of(sizes_g)
    with np.errstate(invalid="ignore"):
        scores_p = (pm_p - mm_p) / (pm_p + mm_p) - TAU
    saturated_p = mm_p > SATURATED
    # Saturated pairs are left out, unless the set has no others.
    all_saturated_g = np.logical_and.reduceat(saturated_p, offsets[:-1])
    saturated_p &= ~np.repeat(all_saturated_g, sizes_g)
    scores_p[saturated_p | (scores_p == 0)] = np.nan
    z_g = np.empty(len(sizes_g))
    _signed_rank(scores_p, offsets, z_g)
    return ndtr(-z_g)


def _biweights(values_p: np.ndarray, sizes_g: np.ndarray) -> np.ndarray:
    """Tukey's one-step biweight of each set."""
    middle_g, reach_g = np.empty((2, len(sizes_g)), values_p.dtype)
    for stack in stacks(sizes_g):
        middle = row_medians(stack.of(values_p))
        middle_g[stack.sets] = middle
        reach_g[stack.sets] = 5 * row_medians(np.abs(stack.of(values_p) - middle[:, None])) + 0.0001
    starts = offsets_of(sizes_g)[:-1]
    offset_p = values_p - np.repeat(middle_g, sizes_g)
    weights_p = np.square(np.maximum(1 - np.square(offset_p / np.repeat(reach_g, sizes_g)), 0))
    return middle_g + np.add.reduceat(weights_p * offset_p, starts) / np.add.reduceat(weights_p, starts)


@leaf
def _subtract(cells_yx: np.ndarray, zones: np.ndarray, sums: np.ndarray) -> None:
    """Take the smoothed background from each cell.

    A row of ``zones`` is a centre's y and x, its level and its noise.
    """
    total = sums[0]
    level = sums[1]
    noise = sums[2]
    for y in range(len(cells_yx)):
        for x in range(len(total)):
            total[x] = level[x] = noise[x] = 0
        for k in range(len(zones)):
            vertical = (y - zones[k, 0]) ** 2 + SMOOTHING
            centre = zones[k, 1]
            zone_level = zones[k, 2]
            zone_noise = zones[k, 3]
            for x in range(len(total)):
                weight = 1 / ((x - centre) ** 2 + vertical)
                total[x] += weight
                level[x] += weight * zone_level
                noise[x] += weight * zone_noise
        for x in range(len(total)):
            cells_yx[y, x] = max(max(cells_yx[y, x], 0.5) - level[x] / total[x], 0.5 * noise[x] / total[x])


@leaf
def _signed_rank(scores_p: np.ndarray, offsets: np.ndarray, z_g: np.ndarray) -> None:
    """Sets are small, so counting the smaller scores beats sorting. NaN is left out."""
    for g in range(len(z_g)):
        scores = scores_p[offsets[g] : offsets[g + 1]]
        count = ties = twice_positive = 0
        for p in range(len(scores)):
            size = abs(scores[p])
            smaller = 0
            equal = 0
            for q in range(len(scores)):
                smaller += abs(scores[q]) < size
                equal += abs(scores[q]) == size
            count += equal > 0
            ties += max(equal * equal - 1, 0)
            twice_positive += (scores[p] > 0) * (2 * smaller + equal + 1)
        variance = count * (count + 1) * (2 * count + 1) / 24 - ties / 48
        z_g[g] = (twice_positive / 2 - count * (count + 1) / 4) / np.sqrt(variance) if count else -np.inf
