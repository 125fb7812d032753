"""Telling the layout's chip from others of the same size."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from exprlake.compendium.arrays.records import Array
from exprlake.compendium.arrays.scan import describe_chip
from exprlake.errors import few
from exprlake.formats.affymetrix.layout import Layout
from exprlake.paths import base_name

_NAMES_A_CHIP = re.compile(r"hgu\d|hgfocus|hu\d{2}|hugene|mgu\d|moe\d|mogene|mouse\d|rgu\d|rae\d|rat\d{3}")
COVERED = 0.92
"""Probes reach this far across their own chip, and not across the next larger one."""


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
    return [
        replace(array, status="other chip", fault=f"{describe_chip(array)}; {expected} (--chip accepts others)")
        if array.is_stored and id(array) not in kept
        else array
        for array in arrays
    ]


def folded(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())
