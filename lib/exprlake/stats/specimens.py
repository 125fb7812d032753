"""Recognising one specimen in two samples, from values centred within study.

The rule (``matching_pairs``) looks at the correlations between two studies and at nothing else.
``stats.specimen_index`` names the few pairs of studies that are worth correlating.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exprlake.stats.centring import centre

MIN_SHARED_GENES = 100
CHANCE_CORRELATION = 0.4
"""Rivals that correlate less than this are no measure of how unusual a match is."""
SURE_ALONE = 0.8
"""Among millions of pairs a few stand out by chance, so two studies' only pair must correlate this well."""
MIN_WITHIN_STUDY = 0.9
"""Samples of one batch or patient are alike too, so within a study a pair that stands out needs this much."""
OVERLAP_PAIRS = 5
"""Studies with this many pairs do share patients, and their other pairs need only two thirds of the lead."""
SMALL_STUDY = 10
"""With fewer samples, a study's means are too rough for any but a sure match."""
MAX_PROFILE_CORRELATION = 0.8
"""A flat or failed sample, once centred, is just its study's mean profile, and so resembles every other such."""


@dataclass(frozen=True)
class MatchRule:
    """When two samples are one specimen."""

    min_correlation: float
    """From this correlation on, they are near copies."""
    min_lead: float
    """Below it, their Fisher z must beat that of every rival pair by this much."""


class Matches(NamedTuple):
    """Pairs of samples, as places in a matrix of correlations."""

    row: np.ndarray
    column: np.ndarray
    correlation: np.ndarray
    runner_up: np.ndarray
    """The best correlation that either has with another sample of the other's study."""
    stands_out: np.ndarray


def unit_profiles(values_sg: np.ndarray) -> np.ndarray:
    """One study's samples, centred by gene and scaled so that their products are correlations.

    Gaps take the gene's mean. A sample that says nothing of its specimen becomes all zero: one that is flat,
    has under ``MIN_SHARED_GENES`` values, or differs from its study only in range.
    """
    enough = np.count_nonzero(~np.isnan(values_sg), axis=1) >= MIN_SHARED_GENES
    usable = enough & varies(values_sg)
    profiles_sg = np.zeros(values_sg.shape, np.float32)
    if usable.sum() < 3:
        return profiles_sg

    centred_sg = values_sg[usable]
    mean_g, _ = centre(centred_sg)
    centred_sg = _to_unit_length(centred_sg)
    mean_profile_g = _to_unit_length(np.nan_to_num(mean_g - np.nanmean(mean_g))[None].astype(np.float32))[0]
    centred_sg[np.abs(centred_sg @ mean_profile_g) > MAX_PROFILE_CORRELATION] = 0
    profiles_sg[usable] = centred_sg
    return profiles_sg


def varies(values_sg: np.ndarray) -> np.ndarray:
    """Which samples have more than one value."""
    return np.fmax.reduce(values_sg, axis=1) > np.fmin.reduce(values_sg, axis=1)


def _to_unit_length(rows: np.ndarray) -> np.ndarray:
    rows -= rows.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("sg,sg->s", rows, rows))
    rows *= np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 1e-4)[:, None]
    return rows


def matching_pairs(correlations: np.ndarray, rule: MatchRule, same_study: bool) -> Matches:
    """The pairs that are one specimen, from the correlations of one study's samples with another's.

    One specimen on two platforms correlates far below any fixed limit, but still stands out from its rivals.
    Where rows and columns are the same samples, the diagonal must be NaN.
    """
    r = np.clip(np.nan_to_num(correlations, nan=-1.0), -1, 1)
    relaxed_lead = rule.min_lead * 2 / 3
    weakest = np.tanh(np.arctanh(CHANCE_CORRELATION) + relaxed_lead)
    row, column = np.nonzero(r >= min(weakest, rule.min_correlation))
    correlation = r[row, column]
    runner_up = np.maximum(_best_other(r, row, correlation), _best_other(r.T, column, correlation))
    lead = fisher_z(correlation) - fisher_z(np.maximum(runner_up, CHANCE_CORRELATION))

    stands_out = lead >= rule.min_lead
    is_small = min(r.shape) < SMALL_STUDY
    if same_study:
        stands_out &= (correlation >= MIN_WITHIN_STUDY) & (not is_small)
    elif is_small or stands_out.sum() == 1:
        stands_out &= correlation >= SURE_ALONE
    elif stands_out.sum() >= OVERLAP_PAIRS:
        stands_out = lead >= relaxed_lead

    near_copy = (correlation >= rule.min_correlation) & (not is_small)
    kept = near_copy | stands_out
    return Matches(row[kept], column[kept], correlation[kept], runner_up[kept], stands_out[kept])


def _best_other(r: np.ndarray, row: np.ndarray, own: np.ndarray) -> np.ndarray:
    """For cells with these rows and values, the largest other cell of the row."""
    second, best = np.partition(r, -2, axis=1)[:, -2:].T
    return np.where(own < best[row], best[row], second[row])


def fisher_z(r: np.ndarray | float) -> np.ndarray:
    """Fisher's transform, kept finite."""
    return np.arctanh(np.clip(r, -0.9999, 0.9999))
