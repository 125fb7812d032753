"""An array's measures, and from them its flags and its exclusion."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from exprlake.compendium.arrays.chips import places_of
from exprlake.compendium.arrays.records import Array
from exprlake.compendium.arrays.settings import LIMITS, Limit, limits_of
from exprlake.compendium.arrays.vectors import StoredVectors
from exprlake.formats.affymetrix.layout import ChipLayout
from exprlake.stats import arrays as stats
from exprlake.stats.arrays.mas5 import PRESENT

U133 = re.compile(r"U133[_ -]?(A|Plus)", re.IGNORECASE)
MIN_PEERS = 3
MIN_PRESENT = 10
"""Under this percentage of probe sets detected, the hybridisation failed, whatever the chip."""
MAX_FOLD = 3
PRESENT_SPAN = 20
SLOPE_SPAN = 3.2
"""These two are about half the width of the U133 limits."""
ENOUGH_BATCHES = 10
GNUSE_SLACK = 3
"""Vectors from fewer batches fit their own arrays so closely that sound new ones have a GNUSE of 1.3 to 2.8.
With such vectors, exclusion takes this multiple of the limit."""


def raw_measures(cells_yx: np.ndarray, layout: ChipLayout) -> dict[str, float]:
    """The quality measures that need no other array, by name. One that is undefined for this array is absent."""
    places = places_of(layout, cells_yx.shape)
    measures = {"degradation_slope": stats.degradation_slope(cells_yx.take(places.pm_p), layout.sizes_g)}
    zones = stats.zone_background(cells_yx, places.is_probe_yx)
    has_zones = np.isfinite(zones.level_yx).any()
    if has_zones:
        measures["background"] = np.nanmean(zones.level_yx)
    sizes_g = places.paired_sizes_g
    if len(sizes_g):
        pm_at = places.pm_p[places.paired_p]
        mm_at = places.mm_p[places.paired_p]
        p_values = stats.detection_p_values(cells_yx.take(pm_at), cells_yx.take(mm_at), sizes_g)
        measures["percent_present"] = 100 * np.mean(p_values < PRESENT)
        if has_zones:
            corrected_yx = zones.correct(cells_yx)
            signal_g = stats.mas5_signal(corrected_yx.take(pm_at), corrected_yx.take(mm_at), sizes_g)
            measures["scale_factor"] = stats.scale_factor(signal_g)
    return {name: float(value) for name, value in measures.items() if np.isfinite(value)}


def spread(name: str, values: np.ndarray, *percentiles: int) -> dict[str, float]:
    """The median, interquartile range and any percentiles of the values that are defined."""
    values = values[np.isfinite(values)]
    if not len(values):
        return {}
    lower, middle, upper, *rest = np.percentile(values, [25, 50, 75, *percentiles]).tolist()
    others = {f"{name}_{percent}": value for percent, value in zip(percentiles, rest, strict=True)}
    return {f"{name}_median": middle, f"{name}_iqr": upper - lower} | others


def judge_arrays(arrays: Sequence[Array], given: list[str], vectors: StoredVectors | None = None) -> list[Array]:
    """One study's arrays with their flags and exclusions. ``given`` changes limits, as the setting ``limits`` does."""
    limits = limits_of(given, chip_limits([array for array in arrays if array.is_stored]))
    return [_judged(array, limits, vectors) for array in arrays]


def chip_limits(arrays: Sequence[Array]) -> dict[str, Limit]:
    """The default limits for these arrays of one chip.

    Background, scale, detection and slope depend on the chip and its scanner. Where no limits are customary, an
    array is held to the medians of its study.
    """
    if all(U133.search(array.chip or "") for array in arrays):
        return LIMITS
    limits = dict(LIMITS)
    for measure in ("background", "scale_factor", "percent_present", "degradation_slope"):
        values = [array.measures[measure] for array in arrays if measure in array.measures]
        if len(values) < MIN_PEERS:
            limits[measure] = Limit(MIN_PRESENT if measure == "percent_present" else -math.inf, math.inf)
            continue
        median = float(np.median(values))
        if measure == "percent_present":
            limits[measure] = Limit(max(MIN_PRESENT, median - PRESENT_SPAN), max(median + PRESENT_SPAN, MIN_PRESENT))
        elif measure == "degradation_slope":
            limits[measure] = Limit(median - SLOPE_SPAN, median + SLOPE_SPAN)
        else:
            limits[measure] = Limit(median / MAX_FOLD, median * MAX_FOLD)
    return limits


def _judged(array: Array, limits: Mapping[str, Limit], vectors: StoredVectors | None) -> Array:
    """One failed measure also marks an unusual tissue or protocol, so exclusion takes two, or GNUSE alone."""
    if not array.is_stored:
        return array
    failed = {}
    for name, (low, high) in limits.items():
        value = array.measures.get(name)
        if value is not None and value < low:
            failed[name] = f"{name} {value:.3g} is under {low:.3g}"
        elif value is not None and not value <= high:
            failed[name] = f"{name} {value:.3g} is over {high:.3g}"
    poor = len(failed.keys() - {"gnuse_median"}) >= 2
    if vectors and "gnuse_median" in failed:
        slack = 1 if vectors.batches >= ENOUGH_BATCHES else GNUSE_SLACK
        poor |= array.measures["gnuse_median"] > slack * limits["gnuse_median"].high
    return replace(array, flags=list(failed), fault=f"poor quality: {', '.join(failed.values())}" if poor else None)
