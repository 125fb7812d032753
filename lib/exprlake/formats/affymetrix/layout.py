"""Which cells of a chip make up each probe set."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from exprlake.errors import InputError

MAX_SIDE = 2**15
MAX_SET = 2000
"""Probes in one set. Fitting a set takes memory and time in the square of this."""
NO_CELL = -1


@dataclass(frozen=True, eq=False)
class Layout:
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
        if sizes.max() > MAX_SET:
            name = probes["name"][sizes.idxmax()]
            raise InputError(f"probe set {name} has {sizes.max():,} probes, and the limit is {MAX_SET:,}")
        probes = probes.assign(size=sizes).sort_values(["size", "name"], kind="stable")
        pm_yx, mm_yx = (probes[[f"{kind}_y", f"{kind}_x"]].to_numpy().T for kind in ("pm", "mm"))
        sides = np.array(shape or (MAX_SIDE, MAX_SIDE))[:, None]
        outside = (pm_yx < 0) | (pm_yx >= sides) | (mm_yx < NO_CELL) | (mm_yx >= sides)
        if outside.any():
            raise InputError(f"probe set {probes['name'].iloc[outside.any(axis=0).argmax()]} lies outside the chip")
        sets = probes.drop_duplicates("name")
        sequences = probes["sequence"].to_numpy("S") if "sequence" in probes else None
        pm_yx, mm_yx = (np.ascontiguousarray(each, np.int16) for each in (pm_yx, mm_yx))
        return cls(sets["name"].tolist(), sets["size"].to_numpy(np.int64), pm_yx, mm_yx, shape, title, sequences)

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
        return (self.mm_yx != NO_CELL).all(axis=0)

    @cached_property
    def extent(self) -> tuple[int, int]:
        """The rows and columns that the probes need."""
        rows, columns = np.maximum(self.pm_yx.max(axis=1), self.mm_yx.max(axis=1)).tolist()
        return rows + 1, columns + 1
