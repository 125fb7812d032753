"""What is known of one CEL file, and its rows in the lake."""

import re
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Literal

import pandas as pd
import pyarrow as pa

from exprlake.compendium.arrays.tables import ARRAY_FILES, QUALITY
from exprlake.compendium.labels import QUALITY_ORIGIN
from exprlake.compendium.studies import slot_of
from exprlake.formats.affymetrix.files import ArrayFile
from exprlake.lake.runs import Changes
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import Writer

MEASURES = tuple(column.name for column in QUALITY.columns if column.type == "double")


@dataclass(frozen=True)
class Recipe:
    """All that decides an array's values, besides the arrays themselves."""

    normalization: str = "rma"
    layout: str = ""
    reference: str = ""


@dataclass(frozen=True)
class Array:
    """The record of one CEL file that was offered to a study. Its fields are described in ``tables``."""

    study: str
    sample: str
    file: ArrayFile
    recipe: Recipe
    status: Literal["stored", "duplicate", "other chip", "unusable"] = "stored"
    fault: str | None = None
    file_fingerprint: str = ""
    content_hash: str = ""
    intensity_hash: str = ""
    sketch: list[float] = field(default_factory=list)
    rows: int = 0
    columns: int = 0
    chip: str | None = None
    scan_date: str | None = None
    original_study: str | None = None
    original_sample: str | None = None
    duplicate_level: int | None = None
    measures: dict[str, float] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)

    @property
    def is_stored(self) -> bool:
        """Whether the lake has its values. A stored array may still be excluded from analyses."""
        return self.status == "stored"

    @property
    def key(self) -> tuple[str, str]:
        """Its study and sample."""
        return self.study, self.sample

    @property
    def original(self) -> tuple[str, str] | None:
        """The study and sample of the array that this one repeats, if any."""
        return (self.original_study, self.original_sample or "") if self.original_study is not None else None

    @property
    def reason(self) -> str | None:
        """Why analyses go without it."""
        if self.original is None:
            return self.fault
        same = "the same file" if self.duplicate_level == 1 else "the same intensities"
        where = "" if self.original_study == self.study else f" in {self.original_study}"
        return "; ".join(filter(None, [f"duplicate of {self.original_sample}{where} ({same})", self.fault]))

    def copy_of(self, original: "Array | None") -> "Array":
        """This record, marked as a duplicate of ``original``; or as no duplicate, given None."""
        if original is None:
            return replace(self, original_study=None, original_sample=None, duplicate_level=None)
        level = 1 if original.content_hash == self.content_hash else 2
        return replace(self, original_study=original.study, original_sample=original.sample, duplicate_level=level)


def accession_order(file: ArrayFile) -> tuple[list[str], str]:
    """GSM99 comes before GSM100, and both before names that are no accession."""
    parts = [part.zfill(20) if part.isdigit() else part for part in re.split("([0-9]+)", file.sample)]
    return ["" if re.match("GSM[0-9]", file.sample) else "~", *parts], str(file)


def arrays_of(snapshot: Snapshot, study: str | None = None) -> list[Array]:
    """One study's records or all, each study's stored arrays in their stored order."""
    slot = None if study is None else slot_of(study)
    arrays = []
    quality_rows = snapshot.read(QUALITY, slot).to_pylist()
    file_rows = snapshot.read(ARRAY_FILES, slot).to_pylist()
    for quality_row, file_row in zip(quality_rows, file_rows, strict=True):
        row = quality_row | file_row
        row["file"] = ArrayFile(row["path"], row["member"], row["offset"], row["size"])
        row["recipe"] = Recipe(row["normalization"], row["layout"], row["reference"])
        row["measures"] = {name: row[name] for name in MEASURES if row[name] is not None}
        arrays.append(Array(*(row[f.name] for f in fields(Array))))
    return arrays


def record_changes(snapshot: Snapshot, writer: Writer, studies: dict[str, list[Array]]) -> tuple[Changes, pd.DataFrame]:
    """What to publish so that these studies have these records (none, for one that goes), and their exclusions.

    Where an original goes, the first of its copies in other studies takes its place.
    """
    studies = {
        name: arrays for name, arrays in studies.items() if arrays or snapshot.files(QUALITY.name, slot_of(name))
    }
    earlier = arrays_of(snapshot) if studies else []
    kept = {(array.key, array.intensity_hash) for arrays in studies.values() for array in arrays if array.is_stored}
    stored_before = [array for array in earlier if array.study in studies and array.is_stored]
    gone = {array.key for array in stored_before if (array.key, array.intensity_hash) not in kept}
    studies_losing_originals = {array.study for array in earlier if array.original in gone} - set(studies)
    heirs: dict[tuple[str, str] | None, Array] = {}
    for array in (array for array in earlier if array.study in studies_losing_originals):
        if array.original in gone:
            heir = heirs.setdefault(array.original, array)
            array = array.copy_of(None if heir is array else heir)
        studies.setdefault(array.study, []).append(array)

    changes: Changes = {}
    for study, arrays in studies.items():
        rows = list(map(_row, arrays))
        for table in (QUALITY, ARRAY_FILES):
            files = [writer.write_groups(table.name, [pa.Table.from_pylist(rows, table.schema)], {})] if rows else []
            changes.setdefault(table.name, {})[slot_of(study)] = files
    excluded = [array for arrays in studies.values() for array in arrays if array.is_stored and array.reason]
    labels = [(*array.key, "exclude", array.reason, QUALITY_ORIGIN) for array in excluded]
    return changes, pd.DataFrame(labels, columns=["study", "sample", "key", "value", "origin"], dtype=object)


def _row(array: Array) -> dict[str, object]:
    verdict = {"file": str(array.file), "reason": array.reason, "excluded": array.reason is not None}
    return vars(array) | asdict(array.file) | asdict(array.recipe) | array.measures | verdict
