"""Publishing a run: all of its files appear with one commit to ``runs``, or none do."""

import contextlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import CommitFailedError, DeltaError

from exprlake.errors import InputError
from exprlake.lake import delta
from exprlake.lake.heads import update_heads
from exprlake.lake.leases import Lease
from exprlake.lake.migration import upgraded_runs, with_upgraded_files
from exprlake.lake.runs import RUNS, Changes, Run, now, read_listed
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DATA_FOLDER, DataFile, Storage, Writer

MAX_SMALL_RUN_FILES = 32
"""So many small files of ``runs`` are merged into one, which bounds the requests that opening a lake takes."""
SMALL_RUN_FILE_BYTES = 2**22
_MAX_FILES_LOOKED_UP = 64


class Transaction:
    """One change to a lake. Get one from ``transaction``."""

    def __init__(self, storage: Storage, snapshot: Snapshot | None = None) -> None:
        self.storage = storage
        self.started = now()
        self.snapshot = snapshot or Snapshot.latest(storage)
        self._lease: Lease | None = None
        self._maybe_published: set[str] = set()

    @cached_property
    def writer(self) -> Writer:
        """From its first use, a lease keeps ``vacuum`` from the run's files and from those of ``snapshot``."""
        run_id = uuid.uuid4().hex[:12]
        self._lease = Lease(self.storage, run_id, self.snapshot.number)
        return Writer(self.storage, run_id)

    def publish(self, run: Run, changes: Callable[[Snapshot], Changes]) -> Snapshot:
        """Commit ``run``, and return the lake just after it.

        ``changes`` sees the latest lake, and is asked again if another writer wins a race.
        """
        while True:
            before, log = self.in_present_format()
            files = with_upgraded_files(changes(before), before)
            run = replace(run, run=before.number + 1, files=files, started=self.started, finished=now())
            if self.commit_rows(log, [run], run.all_files, run=run.run):
                break
        after, log_after = Snapshot.with_log(self.storage)
        update_heads(after)
        with contextlib.suppress(OSError, DeltaError):  # the next run will merge them
            self._merge_small_files(log_after or log)
        return after.at(run.run)

    def in_present_format(self) -> tuple[Snapshot, DeltaTable]:
        """The latest lake and its log, after starting it or migrating it if need be."""
        storage = self.storage
        while True:
            latest, log = Snapshot.with_log(storage)
            if log is None:
                log = delta.create_log(storage, RUNS.name, RUNS.schema, ())
                if log.version() > 0:
                    continue
            if latest.format == delta.FORMAT_VERSION:
                return latest, log
            if log.metadata().configuration[delta.FORMAT_KEY] == str(delta.FORMAT_VERSION):
                self.commit_rows(log, upgraded_runs(latest), run=latest.number, overwrite=True)
            else:
                with contextlib.suppress(CommitFailedError):
                    delta.declare_format(storage, RUNS.name, log)

    def commit_rows(
        self,
        log: DeltaTable,
        runs: Sequence[Run],
        files: Sequence[DataFile] = (),
        *,
        run: int | None,
        removed: Sequence[str] = (),
        overwrite: bool = False,
    ) -> bool:
        """Add these runs to the log as one file, once ``files`` are durable. False if another writer came first."""
        storage = self.storage
        rows = pa.concat_tables([RUNS.schema.empty_table(), *(each.to_arrow() for each in runs)])
        row_file = self.writer.write_groups(RUNS.name, [rows], {}, compression="zstd", write_statistics=["run"])
        own = {file.path: file for file in files if file.name.startswith(self.writer.run_id)}
        self._check_present(own)
        spares = {path: file.spare.path for path, file in own.items() if file.spare}
        storage.map(lambda path: storage.copy(path, spares[path]), spares)
        paths = {row_file.path, *own, *spares.values()}
        storage.synchronise(paths)
        self._maybe_published |= paths
        version = log.version()
        try:
            delta.commit(
                storage,
                RUNS.name,
                log,
                RUNS.schema,
                [row_file],
                removed,
                run=run,
                overwrite=overwrite,
                same_rows=bool(removed),
            )
        except (DeltaError, OSError) as error:
            log.update_incremental()
            if log.version() == version:
                if storage.is_local:  # an object store could yet carry out a request that timed out
                    self._maybe_published -= paths
                raise
            log.load_as_version(version + 1)
            if row_file.relative_path not in delta.listed_files(storage, RUNS.name, log):
                self._maybe_published -= paths
                return False
            if not isinstance(error, CommitFailedError):  # else the commit landed, and only its answer was lost
                raise
        return True

    def _merge_small_files(self, log: DeltaTable) -> None:
        listed = delta.listed_files(self.storage, RUNS.name, log)
        small = {path: entry for path, entry in listed.items() if entry.size < SMALL_RUN_FILE_BYTES}
        if len(small) >= MAX_SMALL_RUN_FILES:
            runs = [run for own in read_listed(self.storage, small).values() for run in own]
            self.commit_rows(log, sorted(runs, key=lambda run: run.run), run=None, removed=list(small))

    def _check_present(self, files: dict[str, DataFile]) -> None:
        storage = self.storage
        if storage.is_local or len(files) <= _MAX_FILES_LOOKED_UP:
            infos = storage.map(lambda path: storage.system.get_file_info(storage.inside(path)), files)
            present = dict(zip(files, infos, strict=True))
        else:
            present = storage.files_in({f"{file.table}/{DATA_FOLDER}" for file in files.values()})
        for path, file in files.items():
            if path not in present or present[path].size != file.size:
                raise InputError(
                    f"{storage.url(path)} was written by a task but is not there for the driver. "
                    "On a cluster the lake must be on storage that every node shares."
                )

    def close(self) -> None:
        """Remove this run's scratch files, its tasks' spare copies and, if it failed, all that it wrote."""
        if self._lease is None:
            return
        storage = self.storage
        try:
            present = storage.files_in(f"{folder}/{DATA_FOLDER}" for folder in storage.folders())
            own = {path for path, info in present.items() if info.base_name.startswith(self.writer.run_id)}
            storage.map(storage.delete, own - self._maybe_published)
        finally:
            self._lease.release()


@contextlib.contextmanager
def transaction(storage: Storage, snapshot: Snapshot | None = None) -> Iterator[Transaction]:
    """A transaction on the latest lake, or on ``snapshot``, that tidies up however the block ends."""
    opened = Transaction(storage, snapshot)
    try:
        yield opened
    finally:
        with contextlib.suppress(OSError):  # files left behind are invisible, and `vacuum` removes them
            opened.close()
