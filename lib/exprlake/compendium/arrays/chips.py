"""Whether an array is of the layout's chip, and where the layout's probes lie on it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from exprlake.compendium.arrays.records import Array
from exprlake.errors import few
from exprlake.formats.affymetrix.layout import Layout
from exprlake.paths import base_name
from exprlake.stats.arrays.stacks import offsets_of

_NAMES_A_CHIP = re.compile(r"hgu\d|hgfocus|hu\d{2}|hugene|mgu\d|moe\d|mogene|mouse\d|rgu\d|rae\d|rat\d{3}")
COVERED = 0.92
"""Probes reach this far across their own chip, and not across the next larger one."""


class Places(NamedTuple):
    """A layout as indices into the cells of a chip of one shape."""

    pm_p: np.ndarray
    mm_p: np.ndarray
    is_probe_yx: np.ndarray
    paired_p: np.ndarray | slice
    """The probes of those sets that have all their mismatches."""
    paired_sizes_g: np.ndarray


@lru_cache(maxsize=4)
def places_of(layout: Layout, shape: tuple[int, ...]) -> Places:
    pm_p, mm_p = (y.astype(np.intp) * shape[1] + x for y, x in (layout.pm_yx, layout.mm_yx))
    is_probe = np.zeros(shape[0] * shape[1], bool)
    is_probe[pm_p] = is_probe[mm_p[layout.paired_p]] = True
    paired_g = np.logical_and.reduceat(layout.paired_p, offsets_of(layout.sizes_g)[:-1])
    paired_p = slice(None) if paired_g.all() else np.repeat(paired_g, layout.sizes_g)
    return Places(pm_p, mm_p, is_probe.reshape(shape), paired_p, layout.sizes_g[paired_g])


def misfit(layout: Layout, rows: int, columns: int) -> str | None:
    """Why the layout cannot be that of a chip of this size, if it cannot."""
    if layout.shape:
        return None if layout.shape == (rows, columns) else "the CDF is for {1} by {0}".format(*layout.shape)
    fits = layout.extent[0] <= rows and layout.extent[1] <= columns
    return None if fits else "the probe table needs {1} by {0}".format(*layout.extent)


def of_another_chip(array: Array, why: str) -> Array:
    fault = f"is of another chip, {array.chip or 'unnamed'} with {array.columns} by {array.rows} cells; {why}"
    return replace(array, status="other chip", fault=fault)


def of_one_chip(arrays: Sequence[Array], layout: Layout, path: str, known: Sequence[str]) -> list[Array]:
    """Mark those of another chip than ``known``; or if none is, than the layout's name gives, or than most have.

    A header that states no type is taken on its dimensions.
    """
    readable = [array for array in arrays if array.is_stored]
    titles = folded(f"{base_name(path)} {layout.title}")
    stated = [chip for chip, _ in Counter(sorted(array.chip for array in readable if array.chip)).most_common()]
    named = [chip for chip in stated if re.search(f"{folded(chip)}(?!v[0-9])", titles)]
    chips = known or sorted(named, key=len)[-1:] or ([] if _NAMES_A_CHIP.search(titles) else stated[:1])
    accepted = {folded(chip) for chip in chips}
    fitting = [array for array in readable if not array.chip or folded(array.chip) in accepted]
    if not layout.shape:
        fitting = [a for a in fitting if layout.extent[1] >= COVERED * a.columns or (a.chip and (known or named))]
    shapes = Counter(sorted((array.rows, array.columns) for array in fitting))
    kept = {id(array) for array in fitting if (array.rows, array.columns) == shapes.most_common(1)[0][0]}

    expected = f"{base_name(path)} is " + (f"taken to be for {few(chips)}" if kept or known else "not for it")
    why = f"{expected} (--chip accepts others)"
    return [of_another_chip(array, why) if array.is_stored and id(array) not in kept else array for array in arrays]


def folded(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())
