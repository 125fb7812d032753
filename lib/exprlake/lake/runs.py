"""The ``runs`` table: one row for each change to the lake, listing the files that it brought."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from exprlake.errors import DamageError, without_secrets
from exprlake.lake import delta
from exprlake.lake.schema import Column, Table
from exprlake.lake.storage import DATA_FOLDER, DataFile, RangeReader, Storage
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
        Column("checksum", "string", "A hash of the row's other columns, by which damage to it shows."),
    ),
)
HISTORY_FOLDER = "_history"
"""Holds a second copy of each published row. It shows when the log has lost a run, and can restore it."""
_AT_ONCE = [column.name for column in RUNS.columns if column.name != "inputs"]
_JSON = ("settings", "files", "summary", "notes", "facts")
_TEXT = ("job", "analysis", *_JSON, "package_version")
_TIMES = ("started", "finished")
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


def now() -> datetime:
    """The present time, in UTC."""
    return datetime.now(UTC)


@dataclass(frozen=True)
class Run:
    """A row of ``runs``, whose columns describe its fields."""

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
        """The row, with no credentials in any URI that it mentions."""
        files = {
            table: {slot: [_stored_fields(file) for file in files] for slot, files in slots.items()}
            for table, slots in self.files.items()
        }
        row = dict(vars(self))
        row["files"] = json.dumps(files)
        row["inputs"] = json.dumps(_scrubbed(dict(self.inputs)))
        for name in ("settings", "summary", "notes", "facts"):
            row[name] = json.dumps(_scrubbed(row[name]), default=lambda number: number.tolist())
        for name in _TIMES:
            row[name] = (row[name] - _EPOCH) // _MICROSECOND
        row["checksum"] = f"{_row_hash(row)}-{_hash(row['inputs'])}"
        return pa.Table.from_pylist([row], RUNS.schema)


def _stored_fields(file: DataFile) -> dict[str, Any]:
    return {name: value for name, value in vars(file).items() if value not in ("", {})}


def _scrubbed(value: Any) -> Any:
    if isinstance(value, str):
        return without_secrets(value)
    if isinstance(value, dict):
        return {_scrubbed(key): _scrubbed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_scrubbed(item) for item in value]
    return value


def _hash(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode())


def _row_hash(row: Mapping[str, Any]) -> str:
    """Of values and not of bytes, so that it holds after a Delta client has rewritten the row."""
    return _hash("\0".join(str(row[name]) for name in ("run", *_TEXT, *_TIMES)))


def history_path(number: int) -> str:
    """Where the second copy of a run's row is."""
    return f"{HISTORY_FOLDER}/{number:010}.parquet"


def write_history(storage: Storage, run: Run) -> None:
    """Keep the second copy of a published run's row."""
    stream = pa.BufferOutputStream()
    pq.write_table(run.to_arrow(), stream, compression="zstd", write_statistics=False)
    storage.overwrite(history_path(run.run), stream.getvalue())


def read_listed(storage: Storage, listed: Mapping[str, delta.Listed]) -> dict[str, tuple[Run, ...]]:
    """The runs in each of the files that the log of ``runs`` lists."""
    files = [DataFile(RUNS.name, path, entry.size, 0) for path, entry in listed.items()]
    return dict(zip(listed, storage.map(partial(_cached_runs, storage), files), strict=True))


def read_runs(storage: Storage, file: DataFile, with_inputs: bool = False) -> tuple[Run, ...]:
    """Every row of a file, of which there are several once rows have been regrouped. Each is checked.

    Their ``inputs`` are read when first used, or ``with_inputs`` at once.
    """
    with _reading(storage, file):
        parquet = RangeReader(storage, [file]).open(file)
        columns = parquet.read([name for name in _AT_ONCE if name in parquet.schema_arrow.names], use_threads=False)
        for name in _TIMES:  # as integers, since Arrow imports pandas to convert a time and `status` cannot wait
            microseconds = columns[name].cast(RUNS.schema.field(name).type).cast(pa.int64())
            columns = columns.set_column(columns.column_names.index(name), name, microseconds)
        runs = tuple(_parsed(storage, file, row) for row in columns.to_pylist())
    if with_inputs:
        _inputs_in.cache_clear()
        for run in runs:
            assert isinstance(run.inputs, _StoredInputs)
            run.inputs.read(file)
    return runs


_cached_runs = lru_cache(maxsize=2**10)(read_runs)  # files never change, so a process reads each one once


@contextlib.contextmanager
def _reading(storage: Storage, file: DataFile) -> Iterator[None]:
    try:
        yield
    except DamageError as error:
        raise delta.damaged_log(storage, RUNS.name, f"{file.path} {error.cause}") from error
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        if isinstance(error, OSError):  # Arrow raises it for a bad page too, so see if the bytes can be had
            RangeReader(storage, [file]).check(file)
        raise delta.damaged_log(storage, RUNS.name, f"{file.path} is not as it was written") from error


def _parsed(storage: Storage, file: DataFile, row: dict[str, Any]) -> Run:
    inputs_hash = None
    if "checksum" in row or file.name.startswith(DATA_FOLDER) or file.table == HISTORY_FOLDER:
        row_hash, inputs_hash = row.pop("checksum").split("-")
        if row_hash != _row_hash(row):
            raise ValueError("The row fails its checksum.")
    for name in _JSON:
        row[name] = json.loads(row[name])
    for name in _TIMES:
        row[name] = _EPOCH + row[name] * _MICROSECOND
    for slots in row["files"].values():
        for slot, records in slots.items():
            # Format 1 names a file's study in its partition.
            slots[slot] = [DataFile(**{"study": each.get("partition", {}).get("study", "")} | each) for each in records]
    return Run(**row, inputs=_StoredInputs(storage, file, row["run"], inputs_hash))


@dataclass(eq=False)
class _StoredInputs(Mapping[str, str]):
    """Read when first used. With three for every study they are most of a row, and only the latest runs' matter."""

    storage: Storage
    file: DataFile
    run: int
    expected_hash: str | None

    @cached_property
    def _fingerprints(self) -> dict[str, str]:
        try:
            return self.read(self.file)
        except DamageError:
            # The rows may since have been regrouped and their old file vacuumed.
            spare = self.storage.system.get_file_info(self.storage.inside(history_path(self.run)))
            if not spare.is_file:
                raise
            return self.read(DataFile(HISTORY_FOLDER, spare.base_name, spare.size, 1))

    def read(self, file: DataFile) -> dict[str, str]:
        with _reading(self.storage, file):
            text = _inputs_in(self.storage, file)[self.run].as_py()
            if self.expected_hash not in (None, _hash(text)):
                raise ValueError("The inputs fail their checksum.")
            return dict(json.loads(text))

    def __getitem__(self, key: str) -> str:
        return self._fingerprints[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fingerprints)

    def __len__(self) -> int:
        return len(self._fingerprints)


@lru_cache(maxsize=1)
def _inputs_in(storage: Storage, file: DataFile) -> dict[int, pa.Scalar]:
    columns = storage.open(file).read(["run", "inputs"], use_threads=False)
    return dict(zip(columns["run"].to_pylist(), columns["inputs"], strict=True))


def forget_runs() -> None:
    """Empty this process's cache, so that what is on disk is read again."""
    _cached_runs.cache_clear()
    _inputs_in.cache_clear()
