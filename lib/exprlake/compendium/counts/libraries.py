"""From read counts to stored values, and back.

A count above zero is stored as voom's log2 counts per million of the TMM-corrected library. voom's value for a zero
depends on the library's size alone, which would make all silent genes vary together. So every zero of a study is stored
as one value, that of a zero in its median library, and no other count is ever given that value.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from exprlake.compendium.align import Aligned
from exprlake.compendium.counts.tables import LIBRARIES
from exprlake.compendium.lists import in_stored_order
from exprlake.compendium.studies import Study, slot_of
from exprlake.compendium.tables import INGESTED
from exprlake.errors import InputError, few
from exprlake.lake.snapshot import Snapshot
from exprlake.stats.counts import library_sizes, tmm_factors

PRIOR_COUNT = 0.5
MAX_SAFE_COUNT = 2**18
"""Up to here, the rounding of a stored float32 moves a count by under a quarter."""
ESTIMATE_DIGITS = 6
"""How many significant digits of a fractional count a stored value keeps."""
_CONVERSION_COLUMNS = ["library_size", "tmm_factor", "zero_value", "whole_counts"]


@dataclass(frozen=True, eq=False)
class Libraries:
    """What turns the stored values of some samples back into counts. It is small, and can travel with a task.

    >>> values_sg = np.array([[0, 7, 993], [0, 30, 2970]], dtype=np.float32)
    >>> libraries = Libraries.from_frame(normalise_counts(values_sg, ["A", "B", "C"]))
    >>> libraries.counts(values_sg).tolist()
    [[0.0, 7.0, 993.0], [0.0, 30.0, 2970.0]]
    """

    size_s: np.ndarray
    factor_s: np.ndarray
    zero_s: np.ndarray
    """The stored value that stands for a count of zero."""
    whole_s: np.ndarray
    """Whether all of the sample's counts are whole numbers."""

    @classmethod
    def from_frame(cls, libraries: pd.DataFrame) -> Self:
        """From rows of what ``libraries_of`` returns."""
        return cls(
            libraries["library_size"].to_numpy(np.float64),
            libraries["tmm_factor"].to_numpy(np.float64),
            libraries["zero_value"].to_numpy(np.float32),
            libraries["whole_counts"].to_numpy(bool),
        )

    def __getitem__(self, rows: Any) -> "Libraries":
        return Libraries(self.size_s[rows], self.factor_s[rows], self.zero_s[rows], self.whole_s[rows])

    @property
    def effective_size_s(self) -> np.ndarray:
        """Each library's size times its TMM factor."""
        return np.asarray(self.size_s * self.factor_s)

    def counts(self, values_sg: np.ndarray) -> np.ndarray:
        """The counts, in double precision, of stored values of these samples for any features. NaN stays NaN.

        Whole counts are exact up to ``MAX_SAFE_COUNT``, and all others right to about one part in a million.
        """
        counts_sg = np.exp2(values_sg, dtype=np.float64)
        counts_sg *= (self.effective_size_s[:, None] + 1) / 1e6
        counts_sg -= PRIOR_COUNT
        np.rint(counts_sg, out=counts_sg, where=True if self.whole_s.all() else self.whole_s[:, None])
        np.maximum(counts_sg, 0, out=counts_sg)
        counts_sg *= values_sg != self.zero_s[:, None]
        return np.asarray(counts_sg)

    def log_cpm(self, values_sg: np.ndarray) -> np.ndarray:
        """voom's log-CPM: the stored values, with each zero at the value that its own library gives it."""
        own_zero_s = _log_cpm(0, self.effective_size_s).astype(values_sg.dtype)
        return np.where(values_sg == self.zero_s[:, None], own_zero_s[:, None], values_sg)


def normalise_counts(values_sg: np.ndarray, features: Sequence[str]) -> pd.DataFrame:
    """Turn a study's counts into its stored values, in place.

    Parameters
    ----------
    values_sg
        float32 counts, samples by features. NaN is missing.
    features
        The features' names, as in the source.

    Returns
    -------
    A row of ``libraries`` for each sample, without its names.
    """
    size_s = library_sizes(values_sg)
    factor_s = tmm_factors(values_sg, size_s)
    effective_s = size_s * factor_s
    zero = np.float32(_log_cpm(0, np.median(effective_s)))
    above_zero = np.nextafter(zero, np.float32(np.inf))
    labels, order = in_stored_order(tuple(features))
    label_g = np.empty(len(labels), dtype=object)
    label_g[order] = labels

    rows = []
    for values_g, effective_size in zip(values_sg, effective_s, strict=True):
        is_whole = not (abs(values_g - np.rint(values_g)) > 0).any()
        large = np.flatnonzero(values_g > MAX_SAFE_COUNT)
        rows.append((is_whole, label_g[large], values_g[large].astype(np.float64)))
        is_zero_g = values_g == 0
        values_g[:] = _log_cpm(values_g.astype(np.float64), effective_size)
        values_g[values_g == zero] = above_zero
        np.putmask(values_g, is_zero_g, zero)
    libraries = pd.DataFrame(rows, columns=["whole_counts", "large_features", "large_counts"])
    return libraries.assign(library_size=size_s, tmm_factor=factor_s, zero_value=zero)


def _log_cpm(counts: Any, effective_size: Any) -> np.ndarray:
    return np.asarray(np.log2((counts + PRIOR_COUNT) * (1e6 / (effective_size + 1))))


def needs_source(study: Study) -> bool:
    """Whether version 0.2.0 stored the study from counts. It kept no library sizes, and made no TMM correction."""
    return study.scale == "counts" and study.unit is None and study.matrix == INGESTED


def libraries_of(snapshot: Snapshot, samples: pd.DataFrame, matrix: str = INGESTED) -> pd.DataFrame:
    """The library of each row of ``samples``, a frame with ``study`` and ``sample``.

    Returns
    -------
    A frame on the index of ``samples``, with ``library_size``, ``tmm_factor`` and what else ``Libraries.from_frame``
    takes. The numbers are NaN where counts cannot be had: in studies on other scales, in derived matrices, and in
    studies of which ``needs_source`` is true.
    """
    libraries = _stored_rows(snapshot, samples, matrix, _CONVERSION_COLUMNS)
    return libraries.assign(whole_counts=libraries["whole_counts"].eq(True))


def _stored_rows(snapshot: Snapshot, samples: pd.DataFrame, matrix: str, columns: list[str]) -> pd.DataFrame:
    keys = ["study", "sample"]
    slots = snapshot.slots.get(LIBRARIES.name, {})
    files = [file for study in samples["study"].unique() for file in slots.get(slot_of(study, matrix), [])]
    table = snapshot.storage.read(files, keys + columns) if files else LIBRARIES.schema.empty_table()
    stored = table.to_pandas().astype(dict.fromkeys(keys, object))
    return samples[keys].astype(object).merge(stored, on=keys, how="left")[columns].set_axis(samples.index)


def count_reader(snapshot: Snapshot, aligned: Aligned) -> Callable[..., np.ndarray]:
    """A function like ``aligned.reader.read(features, samples)`` that gives the counts as they were ingested.

    ``aligned`` must be on the stored features, as from ``stored_union``. Whole counts come back exactly, and
    fractional ones to ``ESTIMATE_DIGITS`` significant digits. Raises ``InputError`` if any study has no counts.
    """
    if others := [name for name, study in aligned.studies.items() if study.scale != "counts"]:
        raise InputError(f"Not all of these studies came as read counts: {few(others)}. Select others by --where.")
    if outdated := [name for name, study in aligned.studies.items() if needs_source(study)]:
        raise InputError(f"Version 0.2.0 did not keep the counts of {few(outdated)}. Ingest their files again.")
    matrix = next(iter(aligned.studies.values())).matrix
    stored = _stored_rows(snapshot, aligned.samples, matrix, [*_CONVERSION_COLUMNS, "large_features", "large_counts"])
    if stored["library_size"].isna().any():
        raise InputError(f"The matrix '{matrix}' is derived, and has no counts.")
    libraries = Libraries.from_frame(stored)
    large_rows = np.repeat(np.arange(len(stored)), stored["large_counts"].map(len))
    large_columns = pd.Index(aligned.features).get_indexer(pd.Index(np.concatenate(stored["large_features"].tolist())))
    large_counts = np.concatenate(stored["large_counts"].tolist())

    def read(features: Any = slice(None), samples: Any = slice(None)) -> np.ndarray:
        tile = libraries[samples]
        counts_sg = tile.counts(aligned.reader.read(features, samples))
        # A float32 cannot fix the largest counts, so those were stored beside the values.
        rows = _places_in_tile(samples, len(stored))[large_rows]
        columns = _places_in_tile(features, len(aligned.features))[large_columns]
        inside = (rows >= 0) & (columns >= 0)
        counts_sg[rows[inside], columns[inside]] = large_counts[inside]
        counts_sg[~tile.whole_s] = _without_rounding_noise(counts_sg[~tile.whole_s])
        return counts_sg

    return read


def _places_in_tile(chosen: Any, total: int) -> np.ndarray:
    """For each of ``total`` rows or columns, its place among those ``chosen``, or -1."""
    places = np.full(total, -1)
    places[chosen] = np.arange(len(places[chosen]))
    return places


def _without_rounding_noise(counts: np.ndarray) -> np.ndarray:
    """Round estimated counts, so that 12.35 is not given back as 12.350004."""
    whole_digits = np.ceil(np.log10(counts + 1))
    unit = 10.0 ** np.maximum(ESTIMATE_DIGITS - np.maximum(whole_digits, 1), 0)
    return np.asarray(np.rint(counts * unit) / unit)
