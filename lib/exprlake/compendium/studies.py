"""A stored study's record."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from exprlake.compendium.tables import INGESTED, POPULATIONS, STUDIES
from exprlake.errors import InputError, did_you_mean
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DataFile, Storage

RATIO_SCALES = ("ratio", "log-ratio", "log10-ratio")


@dataclass(frozen=True)
class Study:
    """A row of the ``studies`` table."""

    study: str
    scale: str
    matrix: str = INGESTED
    platform: str | None = None
    scale_origin: str = "given"
    samples: list[str] = field(default_factory=list)
    features: int = 0
    genes: int = 0
    missing: int = 0
    has_probes: bool = False
    feature_list: str = ""
    gene_list: str = ""
    gene_map: str = ""
    source: str = ""
    source_fingerprint: str = ""
    mapping_fingerprint: str = ""
    values_fingerprint: str = ""
    labels_fingerprint: str = ""
    parents: list[str] = field(default_factory=list)
    """The studies of its population. All studies of one population share one list."""
    unit: str | None = None
    organism: str | None = None
    source_stamp: str = ""

    @property
    def is_raw(self) -> bool:
        """Whether it was normalised here, from CEL files."""
        return self.scale_origin in ("rma", "frozen", "gcrma")

    @property
    def content(self) -> str:
        """A hash of all that decides the values which a job reads."""
        return fingerprint(self.values_fingerprint, self.scale, self.gene_map)

    @property
    def slot(self) -> str:
        return slot_of(self.study, self.matrix)


def slot_of(study: str, matrix: str = INGESTED) -> str:
    """Where a study's rows go, in the tables that are replaced study by study."""
    return json.dumps([matrix, study], ensure_ascii=False)


def all_studies(snapshot: Snapshot) -> list[Study]:
    """The studies of every matrix, in order of matrix and name."""
    return [study for studies in _by_matrix(snapshot).values() for study in studies.values()]


def studies_of(snapshot: Snapshot, matrix: str = INGESTED) -> dict[str, Study]:
    """One matrix's studies, in order of name."""
    matrices = _by_matrix(snapshot)
    if matrix not in matrices and matrix != INGESTED:
        raise InputError(f"The lake has no matrix '{matrix}'.{did_you_mean(matrix, matrices)}")
    return dict(matrices.get(matrix, {}))


def _by_matrix(snapshot: Snapshot) -> dict[str, dict[str, Study]]:
    files = (tuple(snapshot.files(table.name)) for table in (STUDIES, POPULATIONS))
    return _group_by_matrix(snapshot.storage, *files)


@lru_cache(maxsize=4)
def _group_by_matrix(
    storage: Storage, files: tuple[DataFile, ...], populations: tuple[DataFile, ...]
) -> dict[str, dict[str, Study]]:
    """Once per process, as a job may align each of thousands of studies by itself."""
    matrices: dict[str, dict[str, Study]] = {}
    for study in sorted(_read_studies(storage, files, populations), key=lambda study: (study.matrix, study.study)):
        matrices.setdefault(study.matrix, {})[study.study] = study
    return matrices


def _read_studies(storage: Storage, files: tuple[DataFile, ...], populations: tuple[DataFile, ...]) -> list[Study]:
    members: dict[str, list[str]] = {}
    for row in storage.read(populations).to_pylist() if populations else ():
        members.setdefault(row["population"], []).append(row["study"])
    studies = []
    for row in storage.read(files).to_pylist() if files else ():
        if population := row.pop("population", None):  # format 1 has the list itself in every row
            row["parents"] = members[population]
        studies.append(Study(**{name: value for name, value in row.items() if value is not None}))
    return studies


def values_digest(study: Study) -> "hashlib._Hash":
    """The start of a study's ``values_fingerprint``, to be updated with each sample's stored values in turn."""
    return hashlib.sha256(fingerprint(study.samples, study.feature_list).encode())


def fingerprint(*parts: Any) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]
