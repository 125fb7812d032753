"""Which cells of a chip make up each probe set, and reading that from a table of probes."""

import hashlib
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from exprlake.errors import InputError, few
from exprlake.formats.headings import find_heading, folded
from exprlake.formats.numerals import whole_number
from exprlake.formats.sheets import sheet_in
from exprlake.formats.text import MISSING, decode

MAX_SIDE = 2**15
MAX_PROBES_PER_SET = 2000
"""Probes in one set. Fitting a set takes memory and time in the square of this."""
NO_CELL = -1


_HEADINGS = {
    "name": ("probeset", "probe_set", "probe_set_name", "probe_set_id", "probeset_id"),
    "pm_x": ("pm_x", "x", "probe_x"),
    "pm_y": ("pm_y", "y", "probe_y"),
    "mm_x": ("mm_x",),
    "mm_y": ("mm_y",),
    "position": ("probe_interrogation_position", "position", "probe"),
    "sequence": ("sequence", "probe_sequence"),
}
_MAX_SEQUENCE_LENGTH = 100


@dataclass(frozen=True, eq=False)
class ChipLayout:
    """Sets are in order of size and then name, whatever the file's order. A set's probes run from 5' to 3'."""

    names_g: list[str]
    sizes_g: np.ndarray
    pm_yx: np.ndarray
    """Two rows: the y and the x of each perfect match."""
    mm_yx: np.ndarray
    """The same for its mismatch, or ``NO_CELL``."""
    shape: tuple[int, int] | None = None
    """Rows and columns, which a probe table does not state."""
    title: str = ""
    """The chip's name inside a text CDF, which is often only a part number."""
    sequences_p: np.ndarray | None = None
    dropped: int = 0
    """How many of the file's sets were too small."""

    @classmethod
    def of(cls, probes: pd.DataFrame, shape: tuple[int, int] | None = None, title: str = "") -> Self:
        """From rows of ``name, pm_x, pm_y, mm_x, mm_y`` and perhaps ``sequence``, in order within each set."""
        if probes.empty:
            raise InputError("holds no probe sets")
        sizes = probes.groupby("name")["name"].transform("size")
        if sizes.max() > MAX_PROBES_PER_SET:
            name = probes["name"][sizes.idxmax()]
            raise InputError(f"probe set {name} has {sizes.max():,} probes, and the limit is {MAX_PROBES_PER_SET:,}")
        probes = probes.assign(size=sizes).sort_values(["size", "name"], kind="stable")
        pm_yx = probes[["pm_y", "pm_x"]].to_numpy().T
        mm_yx = probes[["mm_y", "mm_x"]].to_numpy().T
        sides = np.array(shape or (MAX_SIDE, MAX_SIDE))[:, None]
        outside = (pm_yx < 0) | (pm_yx >= sides) | (mm_yx < NO_CELL) | (mm_yx >= sides)
        if outside.any():
            raise InputError(f"probe set {probes['name'].iloc[outside.any(axis=0).argmax()]} lies outside the chip")
        sets = probes.drop_duplicates("name")
        sequences = probes["sequence"].to_numpy("S") if "sequence" in probes else None
        return cls(
            names_g=sets["name"].tolist(),
            sizes_g=sets["size"].to_numpy(np.int64),
            pm_yx=np.ascontiguousarray(pm_yx, np.int16),
            mm_yx=np.ascontiguousarray(mm_yx, np.int16),
            shape=shape,
            title=title,
            sequences_p=sequences,
        )

    def at_least(self, size: int) -> Self:
        """Without the sets that have fewer probes."""
        sets = int(np.searchsorted(self.sizes_g, size))
        if sets == len(self.sizes_g):
            raise InputError(f"has no probe set of {size} probes or more")
        probes = int(self.sizes_g[:sets].sum())
        return replace(
            self,
            names_g=self.names_g[sets:],
            sizes_g=self.sizes_g[sets:],
            pm_yx=self.pm_yx[:, probes:],
            mm_yx=self.mm_yx[:, probes:],
            sequences_p=None if self.sequences_p is None else self.sequences_p[probes:],
            dropped=self.dropped + sets,
        )

    @cached_property
    def fingerprint(self) -> str:
        """The same for a text CDF, a binary one and a table, if they hold the same perfect matches."""
        names = "\n".join(self.names_g).encode()
        return hashlib.sha256(names + self.sizes_g.astype("<i8").tobytes() + self.pm_yx.tobytes()).hexdigest()[:20]

    @cached_property
    def paired_p(self) -> np.ndarray:
        """Whether each probe has a mismatch cell."""
        return (self.mm_yx != NO_CELL).all(axis=0)

    @cached_property
    def extent(self) -> tuple[int, int]:
        """The rows and columns that the probes need."""
        rows, columns = np.maximum(self.pm_yx.max(axis=1), self.mm_yx.max(axis=1)).tolist()
        return rows + 1, columns + 1


def parse_layout_table(path: str, data: bytes, required: tuple[str, ...]) -> pd.DataFrame:
    """Read a table with a row per probe: its set, its cell, and perhaps its mismatch and its sequence.

    Returns columns under the keys of ``_HEADINGS``, of which the ``required`` must be there. The rows are in
    order of position, where the table gives one.
    """
    sheet = sheet_in(path, [decode(data)], _HEADINGS["pm_x"])
    places = {key: find_heading(list(sheet), list(map(folded, names))) for key, names in _HEADINGS.items()}
    absent = [key for key in required if places[key] is None]
    if absent:
        shown = few((repr(heading[:30]) for heading in sheet), 8)
        raise InputError(f"as a table of probes it needs a column '{_HEADINGS[absent[0]][0]}'; it has {shown}")
    columns = {key: sheet.iloc[:, place] for key, place in places.items() if place is not None}
    probes = pd.DataFrame(columns).astype(str)
    for key in ("pm_x", "pm_y", "mm_x", "mm_y"):
        probes[key] = _coordinates(columns[key], optional=key.startswith("mm")) if key in columns else NO_CELL
    if "sequence" in probes:
        sequences = probes["sequence"].str.upper().str[:_MAX_SEQUENCE_LENGTH]
        probes["sequence"] = sequences.where(sequences.str.fullmatch("[A-Z]*"), "")
    if "position" in probes and probes["position"].str.fullmatch("[0-9]{1,9}").all():
        positions = probes["position"].astype("int64[pyarrow]").to_numpy(np.int64)
        probes = probes.iloc[np.argsort(positions, kind="stable")]
    return probes


def _coordinates(column: pd.Series, optional: bool) -> np.ndarray:
    codes, cells = pd.factorize(column)
    numbers = [str(NO_CELL) if optional and cell in MISSING else whole_number(cell) for cell in cells]
    for cell, number in zip(cells, numbers, strict=True):
        if not re.fullmatch("-1|[0-9]{1,9}", number):
            line = (column == cell).idxmax()
            raise InputError(f"line {line}: {column.name} is {cell[:30]!r}, and not a cell's place")
    return np.array(numbers, dtype=np.int64)[codes]
