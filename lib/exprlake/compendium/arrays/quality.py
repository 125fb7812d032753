"""From an array's measures to its flags and its exclusion."""

from collections.abc import Mapping
from dataclasses import replace

from exprlake.compendium.arrays.records import Array
from exprlake.compendium.arrays.settings import Limit
from exprlake.compendium.arrays.vectors import StoredVectors

ENOUGH_BATCHES, GNUSE_SLACK = 10, 3
"""Vectors from fewer batches fit their own arrays so closely that sound new ones have a GNUSE of 1.3 to 2.8.
With such vectors, exclusion takes this multiple of the limit."""


def judged(array: Array, limits: Mapping[str, Limit], vectors: StoredVectors | None = None) -> Array:
    """One failed measure also marks an unusual tissue or protocol, so exclusion takes two, or GNUSE alone."""
    if not array.is_stored:
        return array
    failed = {
        name: f"{name} {value:.3g} is " + (f"under {low:g}" if value < low else f"over {high:g}")
        for name, (low, high) in limits.items()
        if (value := array.measures.get(name)) is not None and not low <= value <= high
    }
    poor = len(failed.keys() - {"gnuse_median"}) >= 2
    if vectors and "gnuse_median" in failed:
        slack = 1 if vectors.batches >= ENOUGH_BATCHES else GNUSE_SLACK
        poor |= array.measures["gnuse_median"] > slack * limits["gnuse_median"].high
    return replace(array, flags=list(failed), fault=f"poor quality: {', '.join(failed.values())}" if poor else None)
