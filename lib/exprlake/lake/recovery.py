"""Rebuilding what the lake holds twice: the history of runs, the small tables, and each table's own log."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from pyarrow import fs

from exprlake.errors import DamageError, InputError
from exprlake.lake import delta
from exprlake.lake.heads import protect_only_copies, update_head
from exprlake.lake.migration import upgraded_runs
from exprlake.lake.runs import HISTORY_FOLDER, RUNS, Run, forget_runs, read_runs
from exprlake.lake.snapshot import HEADS_MARK, Snapshot, marked_run
from exprlake.lake.storage import DAMAGE_FOLDER, DataFile, RangeReader, Storage
from exprlake.lake.transaction import transaction


def rebuild_history(storage: Storage) -> int:
    """Start the log of ``runs`` anew from the rows that survive. Returns how many runs it then has.

    A run is taken from its second copy, which exists only if it was published; or else from the table's own files.
    Nothing is changed unless every run that is known to have been published can be had.
    """
    copies = {run.run: run for run in _readable_runs(storage, HISTORY_FOLDER)}
    candidates = defaultdict(list)
    for row in _readable_runs(storage, RUNS.name):
        candidates[row.run].append(row)

    published = _last_known_run(storage)
    runs: list[Run] = []
    while True:
        number = len(runs) + 1
        run = copies.get(number) or _published_among(storage, candidates[number], number <= published)
        if run is None:
            break
        runs.append(run)
    if len(runs) < published:
        raise DamageError(
            f"No whole record of run {len(runs) + 1} is left in {storage.url(RUNS.name)} or "
            f"{storage.url(HISTORY_FOLDER)}. Restore either from a backup, or ingest the sources into a new lake."
        )

    recovered = Snapshot(storage, tuple(runs))
    if not any(file.checksums for run in runs for file in run.all_files):
        runs = upgraded_runs(recovered)
    with transaction(storage, recovered) as opened:
        delta.set_log_aside(storage, RUNS.name)
        storage.delete(HEADS_MARK)
        log = delta.create_log(storage, RUNS.name, RUNS.schema, ())
        if log.version() > 0 or not opened.commit_rows(log, runs, run=len(runs)):
            raise InputError(f"Another command is repairing {storage.uri}.")
    forget_runs()
    return len(runs)


def _readable_runs(storage: Storage, folder: str) -> Iterator[Run]:
    root = storage.inside(folder)
    for info in storage.system.get_file_info(fs.FileSelector(root, allow_not_found=True, recursive=True)):
        name = info.path.removeprefix(f"{root}/")
        if info.is_file and info.extension == "parquet" and not name.startswith(delta.LOG_FOLDER):
            with contextlib.suppress(DamageError):
                yield from read_runs(storage, DataFile(folder, name, info.size, 0), with_inputs=True)


def _last_known_run(storage: Storage) -> int:
    """The latest run of which anything tells that it was published."""
    names = [info.base_name.partition(".")[0] for info in storage.listing(HISTORY_FOLDER)]
    numbers = [marked_run(storage, 1), marked_run(storage, delta.FORMAT_VERSION)]
    numbers += [int(name) for name in names if name.isdigit()]
    if not names:
        with contextlib.suppress(DamageError):
            log = delta.open_log(storage, "studies")
            numbers.append(delta.run_of(storage, "studies", log) if log else 0)
    return max(numbers)


def _published_among(storage: Storage, rows: list[Run], was_published: bool) -> Run | None:
    """A run that was killed on its way to a commit leaves a row too, under the number that a later run then took."""
    is_certain = was_published and len({row.finished for row in rows}) == 1

    def recency(run: Run) -> tuple[datetime, bool]:
        return run.finished, any(file.checksums for file in run.all_files)  # a migration's row is the later

    for run in sorted(rows, key=recency, reverse=True):
        if is_certain or all(storage.exists(file.path) for file in run.all_files):
            return run
    return None


def restore(storage: Storage, file: DataFile, origin: DataFile | None) -> bool:
    """Replace a damaged file by its other copy, if there is one and that is whole."""
    if origin is None:
        return False
    try:
        RangeReader(storage, [origin]).check(origin)
    except DamageError:
        return False
    storage.copy(origin.path, file.path)
    storage.synchronise([file.path])
    storage.delete(f"{DAMAGE_FOLDER}/{file.name}")
    return True


def rebuild_head(snapshot: Snapshot, table: str) -> None:
    """Start a table's own log anew. Its history, as other Delta readers see it, starts again too."""
    storage = snapshot.storage
    try:
        log = delta.open_log(storage, table)
        listed = delta.listed_files(storage, table, log) if log else {}
    except DamageError:
        listed = {}
    protect_only_copies(storage, snapshot.files(table), listed)
    storage.delete(HEADS_MARK)  # so that the next command finishes this, should it be cut short
    delta.set_log_aside(storage, table)
    update_head(snapshot, table)
