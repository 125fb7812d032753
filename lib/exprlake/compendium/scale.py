"""Working out the scale of a study's values, and putting them on log2."""

import math
from typing import NamedTuple

import numpy as np

from exprlake.errors import InputError

INTENSITY_FLOOR = 10
LARGEST_LOG = 40
RATIOS_MEDIAN_UNDER = 3
VALUES_LOOKED_AT = 2_000_000


class _Shape(NamedTuple):
    least: float
    median: float
    high: float
    """The 99th percentile."""
    most: float
    zeros: float
    ones: float
    negatives: float
    whole: bool

    def __str__(self) -> str:
        return f"values run from {self.least:.4g} to {self.most:.4g} with median {self.median:.4g}"


def _shape(values_sg: np.ndarray) -> _Shape:
    # Whole samples, so that neither the order of rows nor a few odd ones can sway it.
    part = values_sg[:: 1 + values_sg.size // VALUES_LOOKED_AT]
    seen = part[np.isfinite(part)]
    seen = np.sort(seen if len(seen) else values_sg[np.isfinite(values_sg)])
    if not len(seen):
        raise InputError("every value is missing")
    median, high = (seen[math.ceil(share * (len(seen) - 1))] for share in (0.5, 0.99))
    whole = bool((seen == np.rint(seen)).all())
    zeros, ones, negatives = (float(np.mean(marked)) for marked in (seen == 0, seen == 1, seen < 0))
    least = np.fmin.reduce(values_sg, axis=None)  # of all samples, as one negative value rules out several scales
    return _Shape(least if np.isfinite(least) else seen[0], median, high, seen[-1], zeros, ones, negatives, whole)


def infer_scale(values_sg: np.ndarray, two_colour: bool = False) -> str:
    """The scale, or an error that lists the scales that the values leave open."""
    shape = _shape(values_sg)
    candidates = _unlogged(values_sg, shape) if shape.most > LARGEST_LOG else _small(values_sg, shape)
    if two_colour and shape.median < RATIOS_MEDIAN_UNDER:
        candidates = tuple(dict.fromkeys(["log-ratio" if shape.least < 0 else "ratio", *candidates]))
    if len(candidates) > 1:
        raise InputError(
            f"cannot tell its scale: {shape}, which fits {' or '.join(candidates)}. "
            "Give --scale, or a scale column in the study sheet"
        )
    return candidates[0]


def _unlogged(values_sg: np.ndarray, shape: _Shape) -> tuple[str, ...]:
    if shape.least < 0:
        return ("linear",) if shape.high > 100 and shape.negatives < 0.45 else ("linear", "log-ratio", "z-score")
    if len(values_sg[0]) > 1 and np.allclose(np.nansum(values_sg, axis=1), 1e6, rtol=0.005):
        return ("tpm",)
    if shape.whole:
        # Rounded intensities may have been floored at zero, but only counts have many ones as well.
        return ("counts",) if shape.zeros > 0.02 and shape.ones > 0.03 * (1 - shape.zeros) else ("counts", "linear")
    if shape.zeros > 0.02:
        return "tpm", "counts", "linear"
    return ("linear",) if shape.median > INTENSITY_FLOOR and shape.high > 200 else ("linear", "tpm", "ratio")


def _small(values_sg: np.ndarray, shape: _Shape) -> tuple[str, ...]:
    if shape.negatives > 0.25 and abs(shape.median) < 0.5:
        complete = values_sg[:, np.isfinite(values_sg).all(axis=0)]
        standard = len(complete) > 2 and complete.size and np.median(abs(complete.std(0, ddof=1) - 1)) < 0.03
        return ("z-score",) if standard else ("log-ratio", "log10-ratio", "z-score", "log2")
    if shape.whole:
        return "counts", "log2"
    if shape.negatives > 0.1 and shape.median < 1:
        return "log-ratio", "log10-ratio", "z-score", "log2"
    if shape.least > 0 and 0.7 < shape.median < 1.4:
        return "ratio", "log2"
    # Base-10 logarithms of intensities stay under 6.
    return ("log2",) if shape.most > 6.5 else ("log2", "tpm" if shape.least >= 0 else "log10-ratio", "log-ratio")


def check_scale(values_sg: np.ndarray, scale: str) -> None:
    """Refuse a stated scale that the values contradict."""
    shape = _shape(values_sg)
    if scale in ("log2", "log-ratio", "log10-ratio") and shape.high > LARGEST_LOG:
        raise InputError(f"its scale is given as {scale}, but {shape}, too large for logarithms")
    if scale == "linear" and shape.high <= LARGEST_LOG:
        raise InputError(f"its scale is given as linear, but {shape}, too small for intensities")
    if scale in ("ratio", "counts", "tpm") and shape.least < 0:
        raise InputError(f"its scale is given as {scale}, which cannot be negative, but {shape}")


def to_log2(values_sg: np.ndarray, scale: str) -> None:
    """Convert in place, a sample at a time. Infinities become missing."""
    for values in values_sg:
        values[np.isinf(values)] = np.nan
        if scale == "linear":
            np.log2(np.maximum(values, INTENSITY_FLOOR), out=values)
        elif scale == "tpm":
            np.log2(values + 1, out=values)
        elif scale == "ratio":
            np.log2(np.where(values > 0, values, np.nan), out=values)
        elif scale == "log10-ratio":
            values *= np.log2(10)
