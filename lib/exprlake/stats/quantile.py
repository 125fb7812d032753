"""Quantile normalisation (Bolstad et al. 2003), with missing values and targets of any length."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from exprlake.stats.jit import leaf

_LAST = np.iinfo(np.int64).max


class QuantileSum(NamedTuple):
    """Samples' sorted values, summed. Each task returns one, and ``pooled_target`` joins them."""

    total: np.ndarray
    samples: int


def quantile_sum(values_sg: np.ndarray, length: int | None = None) -> QuantileSum:
    """Each sample's measured values are sorted and stretched to ``length``, by default the number of features."""
    total = np.zeros(length or values_sg.shape[1])
    samples = 0
    for values in values_sg:
        ordered = np.sort(values)
        measured = int(np.searchsorted(ordered, ordered.dtype.type(np.nan)))
        if measured:
            _add_stretched(ordered[:measured], total)
            samples += 1
    return QuantileSum(total, samples)


def pooled_target(sums: Iterable[QuantileSum]) -> np.ndarray:
    """The mean of the sorted values over the samples of all these sums."""
    totals, samples = zip(*sums, strict=True)
    return sum(totals[1:], totals[0]) / sum(samples)


def quantile_target(values_sg: np.ndarray, length: int | None = None) -> np.ndarray:
    """The mean over samples of their sorted values, in float64."""
    return pooled_target([quantile_sum(values_sg, length)])


def normalize_quantiles(values_sg: np.ndarray, target: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Give each value the target's value at its average rank within its sample. NaN stays.

    Ranks are stretched over the target, so the lengths may differ. ``out`` may be ``values_sg`` itself.

    >>> values = np.array([[1.0, 1, 1, 5], [1, 2, 6, 10]])
    >>> normalize_quantiles(values, quantile_target(values))[0]
    array([1.5, 1.5, 1.5, 7.5])
    """
    out = np.empty(values_sg.shape, values_sg.dtype) if out is None else out
    target = np.ascontiguousarray(target, np.float64)
    features = values_sg.shape[1]
    index_mask = (1 << features.bit_length()) - 1
    values = np.empty(features)
    ordered = np.empty(features)
    keys = np.empty(features, np.int64)
    for sample, normalised in zip(values_sg, out, strict=True):
        # Sorting integers that hold a value's leading bits and its index is several times quicker than argsort.
        values[:] = sample
        measured = _pack(values, values.view(np.int64), index_mask, keys)
        keys.sort()
        order = keys[:measured]
        if not _unpack(order, index_mask, values, ordered):
            mended = np.argsort(ordered[:measured], kind="stable")  # linear on values that are nearly in order
            order = order[mended]
            ordered[:measured] = ordered[mended]
        _assign(order, ordered, target, values)
        normalised[:] = values
    return out


@leaf
def _pack(values: np.ndarray, bits: np.ndarray, index_mask: int, keys: np.ndarray) -> int:
    """Keys that sort as the values do, NaN last. Returns how many values are measured."""
    measured = 0
    for g in range(len(values)):
        rising = bits[g] ^ ((bits[g] >> 63) & _LAST)
        present = not np.isnan(values[g])
        keys[g] = (rising & ~index_mask) | g if present else _LAST
        measured += present
    return measured


@leaf
def _unpack(keys: np.ndarray, index_mask: int, values: np.ndarray, ordered: np.ndarray) -> bool:
    """Turn keys into indices and gather their values. False if the bits that the index displaced still matter.

    Among many doubles a few neighbours agree in all their leading bits, and are swapped here.
    """
    for rank in range(len(keys)):
        keys[rank] &= index_mask
        ordered[rank] = values[np.uint64(keys[rank])]
    for rank in range(1, len(keys)):
        if ordered[rank] < ordered[rank - 1]:
            keys[rank - 1], keys[rank] = keys[rank], keys[rank - 1]
            ordered[rank - 1], ordered[rank] = ordered[rank], ordered[rank - 1]
            if rank > 1 and ordered[rank - 1] < ordered[rank - 2]:
                return False
    return True


@leaf
def _assign(order: np.ndarray, ordered: np.ndarray, target: np.ndarray, out: np.ndarray) -> None:
    count = len(order)
    first = 0
    while first < count:
        last = first
        while last + 1 < count and ordered[last + 1] == ordered[first]:
            last += 1
        untied = first == last and count == len(target)
        value = target[first] if untied else _at(target, (first + last) / 2, count)
        for rank in range(first, last + 1):
            out[np.uint64(order[rank])] = value
        first = last + 1


@leaf
def _add_stretched(ordered: np.ndarray, total: np.ndarray) -> None:
    if len(ordered) == len(total):
        for rank in range(len(total)):
            total[rank] += ordered[rank]
    else:
        for rank in range(len(total)):
            total[rank] += _at(ordered, float(rank), len(total))


@leaf
def _at(ordered: np.ndarray, rank: float, count: int) -> float:
    """Interpolate at ``rank`` (from 0) out of ``count``. A lone value takes the median."""
    place = rank * (len(ordered) - 1) / (count - 1) if count > 1 else (len(ordered) - 1) / 2
    below = int(place)
    lower = float(ordered[below])
    return lower + (place - below) * (ordered[below + 1] - lower) if place > below else lower
