"""Genes as vectors whose dot products are their correlations, once the artefacts that mimic correlation are gone."""

import warnings
from typing import Literal, NamedTuple

import numpy as np

from exprlake.stats.jit import kernel
from exprlake.stats.ranks import average_ranks

Method = Literal["bend", "pearson", "spearman"]
MIN_SHARED = 15
"""A correlation needs this many samples in which both genes were measured, or all samples of a smaller dataset."""
MIN_FLOOR_GENES = 3
"""A sample's lowest value is a floor if this many genes have it."""
MIN_CENTRING_GENES = 200
"""Among fewer genes, such as a targeted panel's, the median gene may follow biology."""
REORDER_SUMS = {"reassoc", "contract", "nsz"}
"""The fast-math flags that let sums vectorise, and still respect NaN."""


class SampleLevels(NamedTuple):
    """What a sample does to all of its genes."""

    floor_s: np.ndarray
    """The value at which its unexpressed genes tie, or minus infinity."""
    offset_s: np.ndarray
    """How far its median gene lies above that gene's mean over the samples."""


def sample_levels(values_gs: np.ndarray) -> SampleLevels:
    """Each sample's floor and offset, from some thousands of genes by all samples of one dataset.

    Offsets are 0 if fewer than ``MIN_CENTRING_GENES`` genes vary.
    """
    lowest_s = np.fmin.reduce(values_gs, axis=0, initial=np.inf)
    is_floor_s = np.count_nonzero(values_gs == lowest_s, axis=0) >= MIN_FLOOR_GENES
    levels = SampleLevels(np.where(is_floor_s, lowest_s, -np.inf).astype(np.float32), np.zeros(len(lowest_s), "f4"))

    varying_gs = without_artefacts(values_gs, levels)
    varying_gs = varying_gs[usable_genes(varying_gs)]
    if len(varying_gs) < MIN_CENTRING_GENES:
        return levels
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a sample may have no value at all
        deviations_sg = np.ascontiguousarray((varying_gs - np.nanmean(varying_gs, axis=1, keepdims=True)).T)
        median = np.nanmedian if np.isnan(deviations_sg).any() else np.median
        return levels._replace(offset_s=np.nan_to_num(median(deviations_sg, axis=1)).astype(np.float32))


def without_artefacts(values_gs: np.ndarray, levels: SampleLevels) -> np.ndarray:
    """Genes by samples, as float32, less each sample's offset and with nothing left to correlate at the floor.

    A gene is NaN throughout if over half of its values are at the floor or equal, because its correlations
    would rest on a few samples. In other genes, the values at the floor are made equal, since a floor that moves
    from sample to sample moves all genes on it together.

    >>> levels = SampleLevels(floor_s=np.float32([1, 2, 1, 2]), offset_s=np.zeros(4, np.float32))
    >>> without_artefacts(np.array([[1, 2, 1, 9], [1, 2, 7, 9]]), levels).tolist()
    [[nan, nan, nan, nan], [1.5, 1.5, 7.0, 9.0]]
    """
    cleaned_gs = np.array(values_gs, np.float32, order="C")
    _remove_artefacts(cleaned_gs, np.array(levels.floor_s), np.array(levels.offset_s))
    return cleaned_gs


def to_scores(values_gs: np.ndarray, method: Method = "bend", beta: float = 0.05) -> np.ndarray:
    """Bend (Wilcox 1994) or centre each gene on its own valid samples, and scale it to length 1.

    Parameters
    ----------
    values_gs
        Genes by samples, with NaN for gaps.
    method
        The correlation that dot products of the result give.
    beta
        The share of values that ``bend`` pulls in.

    Returns
    -------
    Float32, genes by samples. Gaps stay NaN, and a gene with no spread or too few values is NaN throughout.
    """
    if method == "spearman":
        values_gs = average_ranks(values_gs)
    values_gs = np.ascontiguousarray(values_gs)
    # Bending nothing leaves the mean as the centre.
    return _bend(values_gs, np.sort(values_gs), beta if method == "bend" else 0.0)


def usable_genes(scores_gs: np.ndarray) -> np.ndarray:
    """True for each gene that is not NaN throughout."""
    usable_g = ~np.isnan(scores_gs[:, 0])
    usable_g[~usable_g] = ~np.isnan(scores_gs[~usable_g]).all(axis=1)
    return usable_g


def pair_correlations(
    scores_as: np.ndarray, scores_bs: np.ndarray, a_e: np.ndarray, b_e: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The correlations of listed pairs, summed in float64 over the samples that both genes have.

    Parameters
    ----------
    scores_as, scores_bs
        Two blocks of genes by the same samples, from ``to_scores``.
    a_e, b_e
        Each pair's row in the first block and in the second.

    Returns
    -------
    Each pair's correlation and its number of samples, or NaN and 0 if those are too few.
    """
    rows = (np.array(rows_e, np.int32) for rows_e in (a_e, b_e))
    return _pair_correlations(read_only(scores_as), read_only(scores_bs), *rows)


def read_only(array: np.ndarray) -> np.ndarray:
    """A view like those of stored arrays, so that Numba compiles a kernel for one kind and not for two."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@kernel(fastmath=REORDER_SUMS)
def _remove_artefacts(values_gs: np.ndarray, floor_s: np.ndarray, offset_s: np.ndarray) -> None:
    for g in range(len(values_gs)):
        values = values_gs[g]
        lowest = np.float32(np.inf)
        commonest = np.float32(np.nan)
        lead = 0
        for s in range(len(values)):
            # Boyer and Moore's vote finds the value that over half have, if any does, without sorting.
            if not np.isnan(values[s]):
                lowest = min(lowest, values[s])
                commonest = values[s] if lead == 0 else commonest
                lead += 1 if values[s] == commonest else -1

        measured = tied = floored = 0
        floor_total = 0.0
        for s in range(len(values)):
            at_floor = (values[s] == lowest) | (values[s] <= floor_s[s])
            measured += not np.isnan(values[s])
            tied += values[s] == commonest
            floored += at_floor
            floor_total += values[s] - offset_s[s] if at_floor else 0.0

        usable = 2 * max(tied, floored) <= measured
        floor = np.float32(floor_total / max(floored, 1))
        for s in range(len(values)):
            at_floor = (values[s] == lowest) | (values[s] <= floor_s[s])
            cleaned = floor if at_floor else values[s] - offset_s[s]
            values[s] = cleaned if usable else np.float32(np.nan)


@kernel
def _centre_and_width(ordered: np.ndarray, beta: float) -> tuple[float, float]:
    """Wilcox's phi and omega, from sorted values without gaps."""
    n = len(ordered)
    median = (np.float64(ordered[(n - 1) // 2]) + np.float64(ordered[n // 2])) / 2
    low = 0
    high = n - 1
    for _ in range(n - int((1 - beta) * n)):
        if median - ordered[low] > ordered[high] - median:
            low += 1
        else:
            high -= 1
    width = max(median - ordered[low], ordered[high] - median)

    excess = inside = 0
    total = 0.0
    for s in range(n):
        distance = ordered[s] - median
        excess += (distance > width) - (distance < -width)
        inside += abs(distance) <= width
        total += ordered[s] if abs(distance) <= width else 0.0
    return (width * excess + total) / inside, width


@kernel(fastmath=REORDER_SUMS)
def _clip_to_unit_length(values: np.ndarray, centre: float, limit: float, scores: np.ndarray) -> None:
    squares = 0.0
    for s in range(len(values)):
        squares += 0.0 if np.isnan(values[s]) else min(abs(values[s] - centre), limit) ** 2
    scale = squares**-0.5
    for s in range(len(values)):
        scores[s] = np.nan if np.isnan(values[s]) else scale * max(-limit, min(values[s] - centre, limit))


@kernel
def _bend(values_gs: np.ndarray, ordered_gs: np.ndarray, beta: float) -> np.ndarray:
    scores_gs = np.full(values_gs.shape, np.nan, np.float32)
    samples = values_gs.shape[1]
    for g in range(len(values_gs)):
        n = samples
        while n and np.isnan(ordered_gs[g, n - 1]):
            n -= 1
        if n >= min(MIN_SHARED, samples):
            centre, width = _centre_and_width(ordered_gs[g, :n], beta)
            if width > 0:
                _clip_to_unit_length(values_gs[g], centre, width if beta else np.inf, scores_gs[g])
    return scores_gs


@kernel(fastmath=REORDER_SUMS)
def _pair_correlations(
    scores_as: np.ndarray, scores_bs: np.ndarray, a_e: np.ndarray, b_e: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    r_e = np.full(len(a_e), np.nan)
    shared_e = np.zeros(len(a_e))
    samples = scores_as.shape[1]
    for e in range(len(a_e)):
        a = a_e[e]
        b = b_e[e]
        shared = uv = uu = vv = 0.0
        for s in range(samples):
            x = np.float64(scores_as[a, s])
            y = np.float64(scores_bs[b, s])
            both = not np.isnan(x + y)
            u = x if both else 0.0
            v = y if both else 0.0
            shared += 1.0 if both else 0.0
            uv += u * v
            uu += u * u
            vv += v * v
        if shared >= min(MIN_SHARED, samples):
            r_e[e] = uv / np.sqrt(uu * vv)
            shared_e[e] = shared
    return r_e, shared_e
