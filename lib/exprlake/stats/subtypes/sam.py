"""Significance analysis of microarrays (Tusher et al. 2001) for two unpaired classes, with samr's rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from exprlake.stats.centring import row_medians

PERMUTATIONS_AT_ONCE = 256
VALUES_AT_ONCE = 2**21
KEPT_BYTES = 256 * 2**20
TABLE_ROWS = 50
STEPS_PER_ROW = 10


class SamScorer:
    """SAM's score ``d = difference / (error + s0)`` of each feature, under any relabelling.

    Parameters
    ----------
    values_sg : (samples, features)
        With no missing values.
    labels_s : (samples,)
        The true labels, which fix ``s0``.
    """

    def __init__(self, values_sg: np.ndarray, labels_s: np.ndarray) -> None:
        labels_s = np.asarray(labels_s, bool)
        count = len(labels_s)
        inside = int(labels_s.sum())
        if min(inside, count - inside) < 2:
            raise ValueError(f"SAM needs two samples in each class, but has {inside} and {count - inside}.")
        self._values_sg = values_sg
        self._inverse_sizes = 1 / inside + 1 / (count - inside)
        self._df = count - 2
        squares = np.concatenate([np.einsum("sg,sg->g", part, part) for _, part in self._centred()])
        # The squared standard error of a difference, if the classes explained none of the variance.
        self._total_variance = self._inverse_sizes * squares / self._df
        [self.difference] = self._differences(labels_s[None])
        self.error = self._errors(self.difference)
        self.s0 = fudge_factor(self.difference, self.error)
        self.d = self.difference / (self.error + self.s0)

    def _centred(self) -> Iterator[tuple[slice, np.ndarray]]:
        """In float64, some features at a time. Less its first value, a constant feature is exactly zero."""
        width = max(1, VALUES_AT_ONCE // len(self._values_sg))
        for first in range(0, self._values_sg.shape[1], width):
            features = slice(first, first + width)
            part = np.subtract(self._values_sg[:, features], self._values_sg[0, features], dtype=np.float64)
            part -= part.mean(axis=0)
            yield features, part

    def _differences(self, labels_ps: np.ndarray) -> np.ndarray:
        weights_ps = self._inverse_sizes * labels_ps
        differences = np.empty((len(labels_ps), self._values_sg.shape[1]))
        for features, part in self._centred():
            np.matmul(weights_ps, part, out=differences[:, features])
        return differences

    def _errors(self, differences: np.ndarray) -> np.ndarray:
        """The within-class sum of squares is the total less what the difference of means explains."""
        errors = np.square(differences)
        errors *= -1 / self._df
        errors += self._total_variance
        return np.sqrt(np.maximum(errors, 0, out=errors), out=errors)

    def blocks(self, labels_ps: np.ndarray, min_difference: float = 0.0) -> Iterator[np.ndarray]:
        """Yield scores as (relabellings, features), a block at a time. A difference under the minimum scores 0."""
        for first in range(0, len(labels_ps), PERMUTATIONS_AT_ONCE):
            block = self._differences(labels_ps[first : first + PERMUTATIONS_AT_ONCE])
            for row in block:  # one row stays in the cache through all its steps
                errors = self._errors(row)
                if min_difference:
                    row[np.abs(row) < min_difference] = 0
                row /= np.add(errors, self.s0, out=errors)
            yield block


def fudge_factor(difference_g: np.ndarray, error_g: np.ndarray) -> float:
    """Choose SAM's ``s0``: the quantile of the errors that makes the scores' spread depend least on the error.

    Parameters
    ----------
    difference_g, error_g : (features,)
        Each feature's difference of means, and its standard error.
    """
    order = np.argsort(error_g)
    errors = error_g[order]
    differences = difference_g[order]
    positive = errors[errors > 0]
    if not len(positive):
        return 1.0
    breaks = np.unique(np.quantile(errors, np.linspace(0, 1, 101)))
    if len(errors) < 500 or len(breaks) < 3:
        return float(np.quantile(errors, 0.05) or np.quantile(positive, 0.05))
    shares = np.linspace(0, 1, 21)
    candidates = np.append(0, np.quantile(errors, shares[1:]))[:, None]
    ends = np.unique(np.searchsorted(errors, breaks[1:], "right"))
    # For each percentile of the errors and each candidate, the median absolute deviation of the scores.
    deviations = []
    for part in map(slice, [0, *ends], ends):
        scores = differences[part] / np.maximum(errors[part] + candidates, 1e-100)
        deviations.append(row_medians(np.abs(scores - row_medians(scores)[:, None])))
    variation = np.std(deviations, axis=0) / np.maximum(np.mean(deviations, axis=0), 1e-300)
    return float(np.quantile(positive, shares[variation.argmin()]))


@dataclass(frozen=True)
class Sam:
    """SAM's result. Arrays are by feature, and ``deltas`` is its table of thresholds."""

    d: np.ndarray
    difference: np.ndarray
    """The mean of the true class less that of the false one."""
    error: np.ndarray
    s0: float
    expected: np.ndarray
    """The mean over relabellings of each order statistic, rising."""
    null_share: float
    """``pi0``, at most 1."""
    deltas: pd.DataFrame
    q_value: np.ndarray
    """The least ``fdr_mean`` of any threshold that calls the feature."""
    median_q_value: np.ndarray
    """Likewise by samr's ``fdr_median``, which is often 0 in pure noise."""


def sam(values_sg: np.ndarray, labels_ps: np.ndarray, min_fold: float = 1.0) -> Sam:
    """Score each feature's difference between two classes, with false discovery rates from relabellings.

    Parameters
    ----------
    values_sg : (samples, features)
        Log2 values, with none missing.
    labels_ps : (labellings, samples)
        True for one class. Row 0 holds the true labels, as ``relabellings`` gives them.
    min_fold
        A feature that changes by a smaller factor is never called.
    """
    scorer = SamScorer(values_sg, labels_ps[0])
    null_ps = labels_ps[1:]
    min_difference = float(np.log2(min_fold))
    features = len(scorer.d)

    # First pass: the expected order statistics, and the share of features that are null.
    total = np.zeros(features)
    kept: list[np.ndarray] = []  # blocks that need not be computed again when false calls are counted
    for block in _sorted(scorer.blocks(null_ps)):
        total += block.sum(axis=0)
        if not kept or (not min_difference and (len(kept) + 1) * kept[0].nbytes <= KEPT_BYTES):
            kept.append(block)
    expected = total / len(null_ps)
    lower, upper = _quartiles(kept[0])
    null_share = min(1.0, np.count_nonzero((lower < scorer.d) & (scorer.d < upper)) / (0.5 * features))

    # The thresholds, and how many features each calls.
    steps = np.linspace(0, 1, (TABLE_ROWS - 1) * STEPS_PER_ROW + 1)
    deltas = steps**2 * np.abs(np.sort(scorer.d) - expected).max()
    eligible = np.where(np.abs(scorer.difference) >= min_difference, scorer.d, 0)
    cut_low, cut_up = _cuts(scorer.d, eligible, expected, deltas)
    called = _count_beyond(np.sort(eligible), np.nextafter(cut_low, 0), np.nextafter(cut_up, 0))

    # Second pass: false calls. samr counts none on a side with no true call, though a relabelling would be called
    # there. So they are counted both by its cuts and by cuts that stay open on such a side.
    open_low = np.where(np.isfinite(cut_low), cut_low, min(expected[0], 0) - deltas)
    open_up = np.where(np.isfinite(cut_up), cut_up, max(expected[-1], 0) + deltas)
    lows = np.stack([cut_low, open_low])
    ups = np.stack([cut_up, open_up])
    if min_difference:
        kept = []  # these were scored without the filter
    kept_rows = sum(len(block) for block in kept)
    remaining = _sorted(scorer.blocks(null_ps[kept_rows:], min_difference))
    counts = [_count_beyond(row, lows, ups) for block in chain(kept, remaining) for row in block]
    false_calls, open_false_calls = np.swapaxes(counts, 0, 1)  # each is relabellings by thresholds
    false_median, false_90 = null_share * np.quantile(false_calls, [0.5, 0.9], axis=0)
    # With no null feature in sight the share is still not 0, lest every threshold look perfect.
    false_mean = max(null_share, 1 / features) * (1 + open_false_calls.sum(axis=0)) / (len(null_ps) + 1)

    calls = np.where(called > 0, called, np.nan)
    table = pd.DataFrame(
        {
            "delta": deltas,
            "cut_low": np.where(np.isfinite(cut_low), cut_low, np.nan),
            "cut_up": np.where(np.isfinite(cut_up), cut_up, np.nan),
            "called": called,
            "false_median": false_median,
            "false_90": false_90,
            "fdr_median": false_median / calls,
            "fdr_90": false_90 / calls,
            "fdr_mean": np.minimum(false_mean / calls, 1),
        }
    )
    # Cuts only move outwards, so the thresholds that call a feature are the first so many.
    calling_up_g = np.searchsorted(cut_up, eligible, "right")
    calling_down_g = np.searchsorted(-cut_low, -eligible, "right")
    calling_g = np.maximum(calling_up_g, calling_down_g)
    return Sam(
        d=scorer.d,
        difference=scorer.difference,
        error=scorer.error,
        s0=scorer.s0,
        expected=expected,
        null_share=null_share,
        deltas=table[::STEPS_PER_ROW].reset_index(drop=True),
        q_value=np.fmin.accumulate([1, *table["fdr_mean"]])[calling_g],
        median_q_value=np.fmin.accumulate([1, *table["fdr_median"]])[calling_g],
    )


def _sorted(blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    for block in blocks:
        block.sort()
        yield block


def _quartiles(sorted_pg: np.ndarray) -> list[float]:
    """Of all values together. Each lies between the rows' own, so only those columns need searching."""
    quartiles = []
    for share in (0.25, 0.75):
        own = int(share * (sorted_pg.shape[1] - 1))
        near = sorted_pg[:, max(own - 1, 0) : own + 3]
        lowest = near.min()
        highest = near.max()
        spans = [(row.searchsorted(lowest), row.searchsorted(highest, "right")) for row in sorted_pg]
        pool = np.concatenate([row[first:end] for row, (first, end) in zip(sorted_pg, spans, strict=True)])
        place = share * (sorted_pg.size - 1) - sum(first for first, _ in spans)
        quartiles.append(float(np.quantile(pool, place / max(len(pool) - 1, 1))))
    return quartiles


def _cuts(d: np.ndarray, eligible: np.ndarray, expected: np.ndarray, deltas: np.ndarray) -> list[np.ndarray]:
    """Per delta, the called scores nearest 0, below and above; infinite where a side has none."""
    cuts = []
    for sign in (-1, 1):
        rising = np.sort(sign * d)
        null = np.sort(sign * expected)
        excess = np.maximum.accumulate(np.where(null > 0, rising - null, -np.inf))
        start = np.append(rising, np.inf)[np.searchsorted(excess, deltas, "right")]
        eligible_scores = np.append(np.sort(sign * eligible), np.inf)
        cuts.append(sign * eligible_scores[np.searchsorted(eligible_scores, start)])
    return cuts


def _count_beyond(ordered: np.ndarray, low: np.ndarray, up: np.ndarray) -> np.ndarray:
    """How many values lie strictly outside each pair of cuts."""
    return (ordered.searchsorted(low) + len(ordered) - ordered.searchsorted(up, "right")).astype(np.int32)
