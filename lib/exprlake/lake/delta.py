"""Reading Delta logs, and committing existing files to them."""

import contextlib
import json
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, PostCommitHookProperties, Schema, Transaction
from deltalake.exceptions import DeltaError
from deltalake.transaction import AddAction, RemoveAction

from exprlake.errors import DamageError, InputError
from exprlake.lake.storage import DAMAGE_FOLDER, DataFile, Storage

APP = "exprlake"
FORMAT_VERSION = 2
FORMAT_KEY = "exprlake.formatVersion"
LOG_FOLDER = "_delta_log"
PROPERTIES = {
    FORMAT_KEY: str(FORMAT_VERSION),
    "delta.enableExpiredLogCleanup": "false",
    "delta.enableDeletionVectors": "false",
    "delta.checkpointInterval": "32",
}
_ONE_TRY = CommitProperties(max_commit_retries=0)


class Listed(NamedTuple):
    """A file as a log describes it."""

    size: int
    rows: int | None
    partition: dict[str, str]


def damaged_log(storage: Storage, table: str, cause: str) -> DamageError:
    """The error for a table whose log cannot be trusted."""
    remedy = f"Run exprlake verify --lake {storage.uri} --repair"
    return DamageError(f"The Delta log of {storage.url(table)} is damaged: {cause}. {remedy}.", cause)


@contextlib.contextmanager
def reading_log(storage: Storage, table: str) -> Iterator[None]:
    """Turn the Delta library's complaints about a log, which are of many types, into a ``DamageError``."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        if isinstance(error, OSError) and not isinstance(error, FileNotFoundError) and not storage.is_local:
            raise  # the store did not answer, which says nothing about the log
        first_line = str(error).strip().partition("\n")[0].rstrip(".")
        raise damaged_log(storage, table, f"it cannot be read ({first_line[:200]})") from error


def open_log(storage: Storage, table: str) -> DeltaTable | None:
    """A table's Delta log, or None if it has none. A damaged log and a newer lake format are refused."""
    entries = [info for info in storage.listing(f"{table}/{LOG_FOLDER}") if info.extension in ("json", "parquet")]
    if not entries:
        return None
    for entry in entries:
        if entry.size == 0:  # a power cut leaves these, and Delta would take them for commits of nothing
            raise damaged_log(storage, table, f"{entry.base_name} is empty")
    with reading_log(storage, table):
        log = DeltaTable(storage.url(table), storage_options=storage.delta_options)
        stated = log.metadata().configuration.get(FORMAT_KEY)
        if stated is None:
            raise InputError(f"{storage.url(table)} is a Delta table that exprlake did not write.")
        version = int(stated)
    if version > FORMAT_VERSION:
        raise InputError(
            f"{storage.uri} has lake format {version}, and this exprlake knows format {FORMAT_VERSION}. "
            "Upgrade exprlake."
        )
    return log


def create_log(
    storage: Storage, table: str, schema: pa.Schema, partition_by: Sequence[str], replace: bool = False
) -> DeltaTable:
    """Start an empty table, unless another writer gets there first. With ``replace``, start it anew."""
    try:
        log = DeltaTable.create(
            storage.url(table),
            schema,
            mode="overwrite" if replace else "error",
            partition_by=list(partition_by),
            configuration=PROPERTIES,
            storage_options=storage.delta_options,
            raise_if_key_not_exists=False,
            commit_properties=_ONE_TRY,
        )
    except DeltaError:
        if existing := open_log(storage, table):
            return existing
        raise
    _synchronise(storage, table, log.version())
    return log


def declare_format(storage: Storage, table: str, log: DeltaTable) -> None:
    """Mark a table as being of the present format, which earlier releases then refuse."""
    log.alter.set_table_properties(PROPERTIES, raise_if_not_exists=False, commit_properties=_ONE_TRY)
    _synchronise(storage, table, log.version())


def set_log_aside(storage: Storage, table: str) -> None:
    """Move a damaged log out of its table, and keep it."""
    log = storage.inside(f"{table}/{LOG_FOLDER}")
    aside = storage.inside(f"{DAMAGE_FOLDER}/{table}-log-{uuid.uuid4().hex[:8]}")
    entries = [info for info in storage.listing(f"{table}/{LOG_FOLDER}") if info.is_file]
    if entries and storage.is_local:
        storage.system.create_dir(storage.inside(DAMAGE_FOLDER))
        storage.system.move(log, aside)
    elif entries:
        storage.map(lambda info: storage.system.copy_file(info.path, f"{aside}/{info.base_name}"), entries)
        storage.map(lambda info: storage.system.delete_file(info.path), entries)


def listed_files(storage: Storage, table: str, log: DeltaTable) -> dict[str, Listed]:
    """The table's files by their path within it. Any Delta client may have regrouped its rows among them."""
    if log.version() == 0:  # which only ever starts a table
        return {}
    with reading_log(storage, table):
        adds = log.get_add_actions(flatten=True)
        if not adds.num_rows:
            return {}
        paths, sizes, rows = (adds[name].to_pylist() for name in ("path", "size_bytes", "num_records"))
        labels = {name: adds[f"partition.{name}"].to_pylist() for name in log.metadata().partition_columns}
    return {
        unquote(path): Listed(sizes[number], rows[number], {name: own[number] for name, own in labels.items()})
        for number, path in enumerate(paths)
    }


def run_of(storage: Storage, table: str, log: DeltaTable) -> int:
    """The run up to which the log was last brought."""
    with reading_log(storage, table):
        return log.transaction_version(APP) or 0


def has_columns(log: DeltaTable, schema: pa.Schema) -> bool:
    """Whether the log's schema is exactly ``schema``."""
    return bool(log.schema().to_json() == Schema.from_arrow(schema).to_json())


def commit(
    storage: Storage,
    table: str,
    log: DeltaTable,
    schema: pa.Schema,
    added: Sequence[DataFile],
    removed: Sequence[str] = (),
    *,
    run: int | None,
    overwrite: bool = False,
    same_rows: bool = False,
    statistics: Mapping[str, Mapping[str, Any]] | None = None,
) -> None:
    """One durable commit. It raises ``CommitFailedError`` if anyone committed in between.

    Parameters
    ----------
    run
        The run up to which this brings the table, if it does.
    overwrite
        Remove every file that the log lists, which allows a new schema.
    same_rows
        Whether rows are only regrouped among files.
    statistics
        By file name, what readers may skip a file by.
    """
    now = int(time.time() * 1000)
    version = log.version()
    actions: list[AddAction | RemoveAction] = [RemoveAction(path, not same_rows, now) for path in removed]
    for file in added:
        known = {"numRecords": file.rows, **(statistics or {}).get(file.name, {})}
        actions.append(AddAction(file.relative_path, file.size, file.partition, now, not same_rows, json.dumps(known)))
    log.create_write_transaction(
        actions,
        mode="overwrite" if overwrite else "append",
        schema=schema,
        partition_by=log.metadata().partition_columns,
        commit_properties=CommitProperties(
            custom_metadata={"exprlake.run": str(run)},
            max_commit_retries=0,
            app_transactions=[] if run is None else [Transaction(APP, run)],
        ),
        post_commithook_properties=PostCommitHookProperties(cleanup_expired_logs=False),
    )
    _synchronise(storage, table, version + 1)


def _synchronise(storage: Storage, table: str, version: int) -> None:
    if storage.is_local:
        names = [f"{version:020}.json", f"{version:020}.checkpoint.parquet", "_last_checkpoint"]
        storage.synchronise(filter(storage.exists, (f"{table}/{LOG_FOLDER}/{name}" for name in names)))
