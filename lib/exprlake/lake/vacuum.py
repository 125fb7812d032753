"""Removing the files that no kept run and no running job needs."""

import contextlib
from collections.abc import Collection, Iterable
from typing import NamedTuple

from deltalake.exceptions import DeltaError

from exprlake.errors import DamageError, InputError, counted
from exprlake.lake import delta
from exprlake.lake.heads import update_heads
from exprlake.lake.leases import leases
from exprlake.lake.runs import RUNS, Run, now
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DAMAGE_FOLDER, DATA_FOLDER, SCRATCH_FOLDER, SPARES_FOLDER, DataFile, Storage
from exprlake.lake.transaction import transaction

_SECONDS_PER_DAY = 86_400


class Vacuumed(NamedTuple):
    """How many files, and how many bytes, a vacuum removed or would remove."""

    files: int
    size: int
    oldest_run: int
    """The earliest run that can still be read."""

    def __str__(self) -> str:
        return f"{counted(self.files, 'file')} ({self.size / 1e6:,.1f} MB), keeping run {self.oldest_run} onwards"


def vacuum(storage: Storage, keep_days: float, keep_runs: int, dry_run: bool) -> Vacuumed:
    """Delete what is provably unneeded. A history that is not whole raises ``DamageError`` before anything goes.

    Parameters
    ----------
    keep_days
        Keep every state that the lake has been in during this many days, and whatever killed runs wrote in them.
    keep_runs
        Also keep the states after this many of the latest runs.
    """
    # The order of these looks matters. A run takes its lease before it writes and publishes before it lets go,
    # so a listed file is seen either under a lease or in the last snapshot, unless it is rubbish.
    first = Snapshot.latest(storage)
    folders = [folder for folder in storage.folders() if folder != DAMAGE_FOLDER]
    present = storage.files_in([*folders, *(f"{folder}/{DATA_FOLDER}" for folder in folders)])
    living, lapsed = leases(storage)
    last = Snapshot.latest(storage)
    if not dry_run:
        update_heads(last)
    listed = _listed_by_logs(storage, folders)

    cutoff = now().timestamp() - keep_days * _SECONDS_PER_DAY
    current_at_cutoff = max((run.run for run in last.runs if run.finished.timestamp() <= cutoff), default=1)
    oldest = max(min(current_at_cutoff, first.number - keep_runs + 1, *living.values()), last.oldest_readable)
    kept = needed_files(last, oldest).values()
    needed = {file.path for file in kept} | {file.spare.path for file in kept if file.spare}
    needed_names = {file.name for file in kept}
    table_by_name = {file.name: file.table for run in last.runs for file in run.all_files}

    def is_unneeded(path: str) -> bool:
        name = present[path].base_name
        folder = path.partition("/")[0]
        if not DataFile.is_ours(name) or path in needed or path in listed or name.partition("-")[0] in living:
            return False
        if name not in table_by_name:
            return folder == SCRATCH_FOLDER or present[path].mtime.timestamp() <= cutoff
        if folder not in (table_by_name[name], SPARES_FOLDER):  # somebody's copy
            return False
        if name in needed_names:  # its name in the other format, which a running job may be reading or making
            return not living and last.format == delta.FORMAT_VERSION
        return True

    unneeded = [path for path in present if is_unneeded(path)]
    outgrown = table_by_name.keys() - needed_names
    if outgrown.isdisjoint(present[path].base_name for path in unneeded):
        oldest = last.oldest_readable
    result = Vacuumed(len(unneeded), sum(present[path].size for path in unneeded), oldest)
    if dry_run:
        return result

    # Readers of old states should learn first that those are going, but a full disk has no room to say so.
    # In format 1 the files go first too, as the migration would give each a second name.
    if last.format == delta.FORMAT_VERSION:
        with contextlib.suppress(OSError, DeltaError):
            _record(storage, result)
    marks = storage.files_in([DAMAGE_FOLDER])
    old_marks = [path for path, info in marks.items() if info.base_name in outgrown]
    storage.map(storage.delete, [*lapsed, *unneeded, *old_marks])
    _record(storage, result)
    return result


def _record(storage: Storage, result: Vacuumed) -> None:
    if result.oldest_run == 1:
        return
    with transaction(storage) as opened:
        if result.oldest_run > opened.snapshot.oldest_readable:
            run = Run("vacuum", summary=[f"Removed {result}."], facts={"oldest_run": result.oldest_run})
            opened.publish(run, lambda _: {})


def _listed_by_logs(storage: Storage, tables: Iterable[str]) -> set[str]:
    """The files that other Delta readers would open. Each log is also a witness that ``runs`` is whole."""
    logs = {}
    for table in tables:
        try:
            if log := delta.open_log(storage, table):
                logs[table] = log
        except DamageError:
            raise
        except InputError:  # a user's own table
            continue
    number = Snapshot.latest(storage).number
    paths = set()
    for table, log in logs.items():
        run = delta.run_of(storage, table, log)
        if run > number:
            raise delta.damaged_log(storage, RUNS.name, f"it ends at run {number}, and table {table} is at run {run}")
        paths |= {f"{table}/{path}" for path in delta.listed_files(storage, table, log)}
    return paths


def needed_files(snapshot: Snapshot, oldest: int) -> dict[str, DataFile]:
    """By path, the files of every state from ``oldest`` on, and the values from which those states' results came."""
    later = snapshot.runs[oldest:]
    files = {file.path: file for run in later for file in run.all_files} | _files_of(snapshot.at(oldest))
    analyses = [*snapshot.at(oldest).analyses.values(), *(run for run in later if run.analysis)]
    results = {table for run in snapshot.runs if run.analysis for table in run.files if table.startswith(run.job)}
    for number in {run.facts["read_at_run"] for run in analyses}:
        if number < oldest:
            files |= _files_of(snapshot.at(number), but=results)
    return files


def _files_of(snapshot: Snapshot, but: Collection[str] = ()) -> dict[str, DataFile]:
    return {file.path: file for table in snapshot.slots if table not in but for file in snapshot.files(table)}
