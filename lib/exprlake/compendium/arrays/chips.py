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
from exprlake.formats.affymetrix.layout import ChipLayout
from exprlake.paths import base_name
from exprlake.stats.arrays.stacks import offsets_of

_NAMES_A_CHIP = re.compile(r"hgu\d|hgfocus|hu\d{2}|hugene|mgu\d|moe\d|mogene|mouse\d|rgu\d|rae\d|rat\d{3}")
MIN_COVERED_SHARE = 0.92
"""Probes reach this far across their own chip, and not across the next larger one."""


class ProbeCells(NamedTuple):
    """A layout as indices into the cells of a chip of one shape."""

    pm_p: np.ndarray
    mm_p: np.ndarray
    is_probe_yx: np.ndarray
    paired_p: np.ndarray | slice
    """The probes of those sets that have all their mismatches."""
    paired_sizes_g: np.ndarray


@lru_cache(maxsize=4)
def places_of(layout: ChipLayout, shape: tuple[int, ...]) -> ProbeCells:
    """Locate the layout's probes in the flattened cells of a chip with so many rows and columns."""
    pm_y, pm_x = layout.pm_yx
    mm_y, mm_x = layout.mm_yx
    pm_p = pm_y.astype(np.intp) * shape[1] + pm_x
    mm_p = mm_y.astype(np.intp) * shape[1] + mm_x
    is_probe = np.zeros(shape[0] * shape[1], bool)
    is_probe[pm_p] = True
    is_probe[mm_p[layout.paired_p]] = True
    paired_g = np.logical_and.reduceat(layout.paired_p, offsets_of(layout.sizes_g)[:-1])
    paired_p = slice(None) if paired_g.all() else np.repeat(paired_g, layout.sizes_g)
    return ProbeCells(pm_p, mm_p, is_probe.reshape(shape), paired_p, layout.sizes_g[paired_g])


def misfit(layout: ChipLayout, rows: int, columns: int) -> str | None:
    """Why the layout cannot be that of a chip of this size, if it cannot."""
    if layout.shape:
        return None if layout.shape == (rows, columns) else "the CDF is for {1} by {0}".format(*layout.shape)
    fits = layout.extent[0] <= rows and layout.extent[1] <= columns
    return None if fits else "the probe table needs {1} by {0}".format(*layout.extent)


def of_another_chip(array: Array, why: str) -> Array:
    """The array, marked as left out for being of another chip."""
    fault = f"is of another chip, {array.chip or 'unnamed'} with {array.columns} by {array.rows} cells; {why}"
    return replace(array, status="other chip", fault=fault)


def of_one_chip(arrays: Sequence[Array], layout: ChipLayout, path: str, known: Sequence[str]) -> list[Array]:
    """Return the arrays, with those of another chip marked as such.

    The accepted types are the ``known`` ones; if there are none, the one that the layout's name gives; and if it
    gives none, the commonest. A header that states no type is taken on its dimensions. ``path`` is the layout's.
    """
    readable = [array for array in arrays if array.is_stored]
    titles = folded(f"{base_name(path)} {layout.title}")
    type_counts = Counter(sorted(array.chip for array in readable if array.chip))
    stated = [chip for chip, _ in type_counts.most_common()]
    named = [chip for chip in stated if re.search(f"{folded(chip)}(?!v[0-9])", titles)]
    if known:
        chips = known
    elif named:
        chips = [sorted(named, key=len)[-1]]
    elif _NAMES_A_CHIP.search(titles):
        chips = []  # the layout is named for a chip that none of the arrays is
    else:
        chips = stated[:1]

    accepted = {folded(chip) for chip in chips}
    fitting = [array for array in readable if not array.chip or folded(array.chip) in accepted]
    if not layout.shape:  # a table of probes, which would also fit on any larger chip
        _, width = layout.extent
        is_type_certain = bool(known or named)
        fitting = [
            array for array in fitting if width >= MIN_COVERED_SHARE * array.columns or (array.chip and is_type_certain)
        ]
    shapes = Counter(sorted((array.rows, array.columns) for array in fitting))
    commonest_shape = max(shapes, key=lambda shape: shapes[shape], default=None)
    kept = {id(array) for array in fitting if (array.rows, array.columns) == commonest_shape}

    verdict = f"taken to be for {few(chips)}" if kept or known else "not for it"
    why = f"{base_name(path)} is {verdict} (--chip accepts others)"
    return [of_another_chip(array, why) if array.is_stored and id(array) not in kept else array for array in arrays]


def folded(name: str) -> str:
    """A chip's name without case or punctuation, so that HG_U95Av2 is hgu95av2."""
    return re.sub("[^a-z0-9]", "", name.lower())
