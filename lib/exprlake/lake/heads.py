"""Bringing each table's own Delta log up to date with ``runs``, for readers other than ours."""

import contextlib

import pyarrow as pa
from deltalake.exceptions import CommitFailedError

from exprlake.lake import delta
from exprlake.lake.snapshot import Snapshot

_MARK = "_heads"
"""A file that holds a run up to which every head is known to be current. It only saves work."""


def update_heads(snapshot: Snapshot) -> None:
    """Safe to repeat, to interrupt and to run beside another writer."""
    storage, current = snapshot.storage, 0
    with contextlib.suppress(FileNotFoundError), storage.system.open_input_stream(storage.inside(_MARK)) as stream:
        current = int(stream.read() or 0)
    if current >= snapshot.number:
        return
    for table in sorted({table for run in snapshot.runs if run.run > current for table in run.files}):
        while not _update(snapshot, table):
            pass
    storage.delete(_MARK)  # written in place, it would also change in a copy of the lake made of hard links
    with storage.create(_MARK) as stream:
        stream.write(str(snapshot.number).encode())


def _update(snapshot: Snapshot, table: str) -> bool:
    storage, files = snapshot.storage, snapshot.files(table)
    log = delta.open_log(storage, table)
    if (log is None and not files) or (log and (log.transaction_version(delta.APP) or 0) >= snapshot.number):
        return True
    schema = _newest_schema(snapshot, table)
    log = log or delta.create_log(storage, table, schema, list(files[0].partition))
    if (log.transaction_version(delta.APP) or 0) >= snapshot.number:
        return True
    listed = set(delta.listed_files(log))
    added = [file for file in files if file.name not in listed]
    try:
        if delta.has_columns(log, schema):
            delta.commit(log, schema, added, sorted(listed - {file.name for file in files}), run=snapshot.number)
            return True
        # New columns need an overwrite, which cannot keep old files: the next round adds them back.
        whole = len(added) == len(files)
        delta.commit(log, schema, added, run=snapshot.number if whole else None, overwrite=True)
        return whole
    except CommitFailedError:
        newer = delta.open_log(storage, table)
        if newer is None or newer.version() == log.version():
            raise
        return False


def _newest_schema(snapshot: Snapshot, table: str) -> pa.Schema:
    written = (file for run in snapshot.runs[::-1] for files in run.files.get(table, {}).values() for file in files)
    return snapshot.storage.open(next(written).path).schema_arrow
