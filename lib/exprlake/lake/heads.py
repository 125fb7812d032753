"""What follows a commit to ``runs``: its second copy, and each table's own Delta log, for readers other than ours."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from deltalake.exceptions import CommitFailedError, DeltaError

from exprlake.errors import InputError
from exprlake.lake import delta
from exprlake.lake.runs import history_path, write_history
from exprlake.lake.snapshot import HEADS_MARK, Snapshot, mark_text, marked_run
from exprlake.lake.storage import DataFile, Storage
from exprlake.progress import log as logger


def update_heads(snapshot: Snapshot) -> None:
    """Catch up with ``snapshot``. Safe to repeat, to interrupt and to run beside another writer.

    A failure is only a warning, since the lake itself is sound and the next command tries again.
    """
    storage = snapshot.storage
    if snapshot.format < delta.FORMAT_VERSION:
        return
    current = marked_run(storage, snapshot.format)
    if current >= snapshot.number:
        return
    behind = snapshot.runs[current:]
    tables = sorted({table for run in behind for table in run.files if not table.startswith("_")})

    def attempt(table: str) -> Exception | None:
        try:
            update_head(snapshot, table)
        except (OSError, DeltaError, InputError) as error:
            return error
        return None

    try:
        storage.map(lambda run: write_history(storage, run), behind)
        storage.synchronise(history_path(run.run) for run in behind)
        for failure in filter(None, storage.map(attempt, tables)):
            raise failure
        storage.overwrite(HEADS_MARK, mark_text(snapshot.number, snapshot.format).encode())
    except (OSError, DeltaError, InputError) as error:
        logger.warning("Run %d is stored, but other Delta readers do not see all of it yet: %s", snapshot.number, error)


def update_head(snapshot: Snapshot, table: str) -> None:
    """Make one table's log list the snapshot's files, whatever it lists now, unless it is at a later run."""
    storage = snapshot.storage
    while True:
        files = snapshot.files(table)
        log = delta.open_log(storage, table)
        if log is None and not files:
            return
        logged_run = delta.run_of(storage, table, log) if log else 0
        if logged_run > snapshot.number:
            return
        schema = newest_schema(snapshot, table) if files or log is None else pa.schema(log.schema().to_arrow())
        partition_by = list(files[0].partition) if files else None
        if log is None:
            log = delta.create_log(storage, table, schema, partition_by or [])
            if log.version() > 0:  # another writer made it first, and has committed to it
                continue
        listed = delta.listed_files(storage, table, log)
        protect_only_copies(storage, files, listed)
        if partition_by not in (None, log.metadata().partition_columns):
            delta.create_log(storage, table, schema, partition_by or [], replace=True)
            snapshot = Snapshot.latest(storage)  # that may have undone a later run's commit
            continue

        added = [file for file in files if file.relative_path not in listed]
        removed = sorted(listed.keys() - {file.relative_path for file in files})
        if not added and not removed and logged_run == snapshot.number:
            return
        # New columns need an overwrite, which cannot keep old files: the next round adds them back.
        overwrite = bool(files) and not delta.has_columns(log, schema)
        complete = not overwrite or len(added) == len(files)
        try:
            delta.commit(
                storage,
                table,
                log,
                schema,
                added,
                [] if overwrite else removed,
                run=snapshot.number if complete else None,
                overwrite=overwrite,
                statistics=_study_ranges(snapshot, table),
            )
            if complete:
                return
        except CommitFailedError:
            newer = delta.open_log(storage, table)
            if newer is None or newer.version() == log.version():  # no race was lost, so trying again is no use
                raise


def newest_schema(snapshot: Snapshot, table: str) -> pa.Schema:
    """The columns of the latest file that a table still has."""
    slots = snapshot.slots[table]
    written = (slot for run in reversed(snapshot.runs) for slot in run.files.get(table, {}))
    return snapshot.storage.open(next(slots[slot][0] for slot in written if slot in slots)).schema_arrow


def protect_only_copies(storage: Storage, files: list[DataFile], listed: Mapping[str, delta.Listed]) -> None:
    """Where another client has regrouped rows and one of our files is gone, its files may be all that is left."""
    if all(DataFile.is_ours(path) for path in listed):
        return
    present = storage.files_in({file.path.rpartition("/")[0] for file in files})
    for file in files:
        if file.path not in present:
            raise storage.damage(file, "is missing")


def _study_ranges(snapshot: Snapshot, table: str) -> dict[str, dict[str, Any]]:
    """The first and last study in each file of values, by which a reader of one study skips the other files."""
    studies = defaultdict(list)
    for files in snapshot.slots.get(table, {}).values():
        for file in files:
            if file.study:
                studies[file.name].append(file.study)
    return {
        name: {"minValues": {"study": min(own)}, "maxValues": {"study": max(own)}, "nullCount": {"study": 0}}
        for name, own in studies.items()
    }
