"""Checking each sample of a matrix against the others, before anything is stored.

A column that cannot be put on the study's scale is left out. A sample that can, but has failed, is stored with the
reason in its ``exclude`` label, so that analyses pass over it and a sample sheet can still overrule that.
"""

import re
import warnings
from collections import Counter

import numpy as np

from exprlake.compendium.scale import MAX_LOG
from exprlake.errors import InputError, counted, few
from exprlake.formats.matrix import UNITS, Matrix
from exprlake.formats.units import unit_in, without_unit
from exprlake.stats.counts import library_sizes

MISSING_CODES = (-9, -99, -666, -888, -999, -9999, -99999, -999999, 99, 999, 9999, 99999)
MIN_FEATURES = 100
"""With fewer, two samples' distributions and correlation say too little."""
MAX_FEATURES_COMPARED = 2000
VALUES_COMPARED = 4_000_000
MIN_LIBRARY_SHARE = 0.05
MIN_DETECTED_SHARE = 0.6
"""A library has failed if it is under both of these shares of the study's upper quartile, in reads and in genes."""


def keep_one_quantity(matrix: Matrix) -> bool:
    """Of a table with several columns for each sample, such as ``S1_count`` and ``S1_FPKM``, keep the best kind.

    Returns whether the table was one.
    """
    if not (unit_in(matrix.samples[0]) or unit_in(matrix.samples[-1])):
        return False
    unit_s = [unit_in(name) for name in matrix.samples]
    columns_by_unit = Counter(unit_s)
    if len(columns_by_unit) < 2 or len(set(columns_by_unit.values())) > 1:
        return False
    names_by_unit = {
        unit: [without_unit(name) for name, own in zip(matrix.samples, unit_s, strict=True) if own == unit]
        for unit in columns_by_unit
    }
    if len({frozenset(names) for names in names_by_unit.values()}) > 1:
        return False
    best = next(unit for unit in UNITS if unit in columns_by_unit)
    matrix.keep_samples(np.array([unit == best for unit in unit_s]))
    matrix.wording = [best]
    matrix.notes.append(f"Each sample has {len(columns_by_unit)} columns, of which that of {best} was read.")
    if all(names_by_unit[best]):
        matrix.samples = names_by_unit[best]
    return True


def clear_missing_codes(matrix: Matrix) -> None:
    """Make a code such as -999 missing, if it stands far outside all other values."""
    values_sg = matrix.values_sg
    minimum = float(np.fmin.reduce(values_sg, axis=None))
    maximum = float(np.fmax.reduce(values_sg, axis=None))
    for code in (minimum, maximum):
        # Among logarithms -1 is an ordinary floor, but no count or intensity is negative.
        if code not in MISSING_CODES and not (code == -1 and maximum > MAX_LOG):
            continue
        cells = sum(int(np.count_nonzero(values_g == code)) for values_g in values_sg)
        if cells < values_sg.size and all(_is_far_from(code, values_g[values_g != code]) for values_g in values_sg):
            for values_g in values_sg:
                values_g[values_g == code] = np.nan
            matrix.notes.append(f"{code:g} is taken as the code for a missing value ({counted(cells, 'cell')}).")


def _is_far_from(code: float, values: np.ndarray) -> bool:
    """A positive code is told only among logarithms, since any number may be the largest of a few counts."""
    if code < 0:
        return not (values < (code + 1) / 3).any()
    return not (values > MAX_LOG).any() and bool((values % 1 > 0).any() or not len(values))


def check_columns(matrix: Matrix) -> dict[str, str]:
    """Leave out the columns that are on another scale or are no samples, and refuse a matrix that is full of them.

    Returns the reason for each of the remaining samples that has failed.
    """
    compared = int(np.clip(VALUES_COMPARED // len(matrix.samples), 2 * MIN_FEATURES, MAX_FEATURES_COMPARED))
    part_sg = matrix.values_sg[:, :: 1 + len(matrix.features) // compared]
    part_sg = np.where(np.isfinite(part_sg), part_sg, np.nan)
    has_values_s = ~np.isnan(part_sg).all(axis=1)
    empty = [row for row in np.flatnonzero(~has_values_s) if np.isnan(matrix.values_sg[row]).all()]
    failed = dict.fromkeys((matrix.samples[row] for row in empty), "it has no values")
    rows = np.flatnonzero(has_values_s)
    if len(rows) < 2 or part_sg.shape[1] < 20:
        return failed
    part_sg = part_sg[rows]
    names = [matrix.samples[row] for row in rows]

    left_out = {names[row]: reason for row, reason in _on_other_scales(part_sg).items()}
    if 3 * len(left_out) > len(names):
        name, reason = next(iter(left_out.items()))
        raise InputError(
            f"its columns are not on one scale: {counted(len(left_out), 'column')} of {len(names):,} "
            f"({few(left_out, 3)}) differ from the rest. For {name}, {reason}. Leave one kind out with --ignore-columns"
        )
    for row, reason in _unrelated(part_sg).items():
        if _is_named_apart(names[row], names) and np.mean(part_sg[row] == 0) <= np.mean(part_sg == 0):
            left_out[names[row]] = f"it seems to be no sample, as {reason}"
        elif names[row] not in left_out:
            failed[names[row]] = reason
    matrix.notes += [f"Column {name} is left out: {reason}." for name, reason in left_out.items()]
    matrix.keep_samples(np.array([name not in left_out for name in matrix.samples]))
    return failed


def _on_other_scales(values_sg: np.ndarray) -> dict[int, str]:
    """The rows whose values are logged, unlogged or normalised unlike those of most rows, each with the reason."""
    ordered_sg = np.sort(values_sg, axis=1)
    measured_s = np.sum(~np.isnan(values_sg), axis=1)
    places = np.rint(np.outer(measured_s - 1, [0.05, 0.5, 0.95, 1])).astype(int)
    low_s, median_s, high_s, maximum_s = np.take_along_axis(ordered_sg, places, axis=1).T
    nonzero_s = np.sum(abs(values_sg) > 0, axis=1)
    fractional_s = np.sum(abs(values_sg - np.rint(values_sg)) > 0, axis=1) / np.maximum(nonzero_s, 1)
    typical_high = np.median(high_s)
    # A failed library has small values too, but most of them are zero.
    is_judged_s = (nonzero_s > MIN_DETECTED_SHARE * np.median(nonzero_s)) & (nonzero_s >= 15)

    if np.median(maximum_s) > MAX_LOG:
        is_odd_s = (maximum_s <= 25) & (fractional_s > 0.5) & (typical_high > 5 * high_s) & (np.median(maximum_s) > 200)
        if np.median(fractional_s) == 0:
            is_odd_s |= fractional_s > 0.9
    else:
        is_odd_s = (high_s > MAX_LOG) & (high_s > 3 * typical_high)
        if values_sg.shape[1] >= MIN_FEATURES and len(values_sg) > 2 and np.median(median_s) > 2:
            # Another base, or centring, changes the level and the spread together. Ratios vary in both by nature.
            spread_s = high_s - low_s
            is_odd_s |= _stands_apart(median_s) & _stands_apart(spread_s)
    return {
        int(row): f"it is on another scale, with {'fractional ' if fractional_s[row] > 0.5 else ''}values up to "
        f"{maximum_s[row]:.4g} where the others reach {np.median(maximum_s[~is_odd_s]):.4g}"
        for row in np.flatnonzero(is_odd_s & is_judged_s & ~is_odd_s.all())
    }


def _stands_apart(statistic_s: np.ndarray) -> np.ndarray:
    """Which are over a quarter away from the median, and far beyond the usual distance from it."""
    typical = np.median(statistic_s)
    distance_s = abs(statistic_s - typical)
    return np.asarray((distance_s > 0.25 * typical) & (distance_s > 10 * np.median(distance_s)))


def _unrelated(values_sg: np.ndarray) -> dict[int, str]:
    """The rows that do not share the pattern of strong and weak genes that most rows have, each with the reason."""
    if len(values_sg) < 4 or values_sg.shape[1] < MIN_FEATURES:
        return {}
    logs_sg = np.arcsinh(values_sg)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of empty genes and constant rows
        profile_g = np.nanmean(logs_sg, axis=0)
        profile_g = np.nan_to_num(profile_g - np.nanmean(profile_g))
        is_measured_sg = ~np.isnan(logs_sg)
        centred_sg = np.nan_to_num(logs_sg - np.nanmean(logs_sg, axis=1, keepdims=True))
        norm_s = np.sqrt(np.einsum("sg,sg->s", centred_sg, centred_sg) * (is_measured_sg @ profile_g**2))
        correlation_s = np.nan_to_num(centred_sg @ profile_g / norm_s)
    typical = np.median(correlation_s)
    if typical < 0.8:
        return {}
    is_unrelated_s = (correlation_s < 0.4) & (is_measured_sg.sum(axis=1) >= MIN_FEATURES)
    return {
        int(row): f"its correlation with the mean sample is {correlation_s[row]:.2f}, where {typical:.2f} is usual"
        for row in np.flatnonzero(is_unrelated_s)
    }


def _is_named_apart(name: str, names: list[str]) -> bool:
    """Whether a heading is made of words alone, among names that are numbered."""
    numbered = sum(bool(re.search(r"\d", other)) for other in names)
    return not re.search(r"\d", name) and 2 * numbered > len(names)


def failed_libraries(matrix: Matrix, are_counts: bool) -> dict[str, str]:
    """The near-empty libraries of a matrix of counts or abundances, each with the reason."""
    size_s = library_sizes(matrix.values_sg)
    detected_s = np.array([np.count_nonzero(values_g > 0) for values_g in matrix.values_sg])
    usual_size = np.quantile(size_s, 0.75, method="higher")
    usual_detected = np.quantile(detected_s, 0.75, method="higher")
    if are_counts:
        is_failed_s = (size_s < MIN_LIBRARY_SHARE * usual_size) & (detected_s < MIN_DETECTED_SHARE * usual_detected)
        is_failed_s |= size_s < 0.001 * usual_size
    else:  # abundances hide the depth
        is_failed_s = detected_s < 0.25 * usual_detected
    if len(matrix.features) < 20:
        is_failed_s = size_s == 0

    def reason(row: int) -> str:
        if not are_counts:
            return f"its library is nearly empty, with {detected_s[row]:,} genes where {usual_detected:,} are usual"
        return (
            f"its library is nearly empty, with {size_s[row]:,.0f} reads in {detected_s[row]:,} genes where "
            f"{usual_size:,.0f} in {usual_detected:,} are usual"
        )

    return {matrix.samples[row]: reason(row) for row in np.flatnonzero(is_failed_s).tolist()}


def exclude(matrix: Matrix, reasons: dict[str, str]) -> None:
    """Give failed samples their ``exclude`` label, and say so."""
    for sample, reason in reasons.items():
        matrix.descriptions.setdefault("exclude", {})[sample] = reason
    if reasons:
        sample, reason = next(iter(reasons.items()))
        others = f" So are {few(list(reasons)[1:], 10)}; their label 'exclude' says why." if len(reasons) > 1 else ""
        matrix.notes.append(f"{sample} is stored, but excluded from analyses: {reason}.{others}")
