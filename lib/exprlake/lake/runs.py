"""The ``runs`` table: one row for each change to the lake, listing the files that it brought."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Any

import pyarrow as pa

from exprlake.lake.schema import Column, Table
from exprlake.lake.storage import DataFile, Storage
from exprlake.version import __version__

Changes = dict[str, dict[str, list[DataFile]]]
"""Table, then slot, then the files that now fill the slot. A slot is the unit of replacement: an analysis,
a study, or "" for a whole table. No files empties it."""

RUNS = Table(
    "runs",
    "One row per change to the lake. A run exists once its row does.",
    (
        Column("run", "long", "Its number, from 1."),
        Column("job", "string", "The command."),
        Column("analysis", "string", "The analysis's name; empty for changes to the compendium."),
        Column("settings", "string", "Every setting, as JSON."),
        Column("inputs", "string", "Fingerprints of what it read, as JSON."),
        Column("files", "string", "The files it wrote, by table and slot, as JSON."),
        Column("summary", "string", "Its findings in sentences, as JSON."),
        Column("notes", "string", "What it dropped, mapped or inferred, as JSON."),
        Column("facts", "string", "Figures about the run as a whole, as JSON."),
        Column("package_version", "string", "The exprlake release."),
        Column("started", "timestamp", "When it began."),
        Column("finished", "timestamp", "When it was published."),
    ),
)
_AT_ONCE = [column.name for column in RUNS.columns if column.name != "inputs"]
_JSON = ("settings", "files", "summary", "notes", "facts")
_TIMES = ("started", "finished")


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Run:
    job: str
    analysis: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, str] = field(default_factory=dict)
    summary: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    run: int = 0
    files: Changes = field(default_factory=dict)
    package_version: str = __version__
    started: datetime = field(default_factory=now)
    finished: datetime = field(default_factory=now)

    @property
    def all_files(self) -> list[DataFile]:
        return [file for slots in self.files.values() for files in slots.values() for file in files]

    def to_arrow(self) -> pa.Table:
        files = {
            table: {slot: [vars(file) for file in files] for slot, files in slots.items()}
            for table, slots in self.files.items()
        }
        row = vars(self) | {"inputs": dict(self.inputs), "files": files}
        row |= {name: json.dumps(row[name], default=lambda number: number.tolist()) for name in ("inputs", *_JSON)}
        return pa.Table.from_pylist([row], RUNS.schema)


@lru_cache(maxsize=2**13)
def read_run(storage: Storage, path: str) -> Run:
    """Files never change, so a process reads each run once."""
    columns = storage.open(path).read(_AT_ONCE, use_threads=False)
    row = {name: columns[name][0].as_py() for name in _AT_ONCE if name not in _TIMES}
    row |= {name: json.loads(row[name]) for name in _JSON}
    # As integers, because Arrow imports pandas to convert a timestamp, and `status` cannot wait for that.
    row |= {name: datetime.fromtimestamp(columns[name][0].value / 1e6, UTC) for name in _TIMES}
    for slots in row["files"].values():
        slots |= {slot: [DataFile(**file) for file in files] for slot, files in slots.items()}
    return Run(**row, inputs=_StoredInputs(storage, path))


class _StoredInputs(Mapping[str, str]):
    """Read when first used. With three for every study they are most of a row, and only the latest runs' matter."""

    def __init__(self, storage: Storage, path: str) -> None:
        self._storage, self._path = storage, path

    @cached_property
    def _fingerprints(self) -> dict[str, str]:
        return dict(json.loads(self._storage.open(self._path).read(["inputs"], use_threads=False)[0][0].as_py()))

    def __getitem__(self, key: str) -> str:
        return self._fingerprints[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fingerprints)

    def __len__(self) -> int:
        return len(self._fingerprints)
