"""Removing the files that no kept run and no running job needs."""

import re
from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple

from exprlake.errors import counted
from exprlake.lake import delta
from exprlake.lake.heads import update_heads
from exprlake.lake.leases import leases
from exprlake.lake.runs import RUNS, Run, now
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import Storage
from exprlake.lake.transaction import transaction

_OURS = re.compile(r"([0-9a-f]{12})-[0-9a-f]{16}\.parquet")


class Vacuumed(NamedTuple):
    files: int
    size: int
    oldest_run: int
    """The earliest run that can still be read."""

    def __str__(self) -> str:
        return f"{counted(self.files, 'file')} ({self.size / 1e6:,.1f} MB), keeping run {self.oldest_run} onwards"


def vacuum(storage: Storage, keep_days: float, keep_runs: int, dry_run: bool) -> Vacuumed:
    # The order of these looks matters. A run takes its lease before it writes and publishes before it lets go,
    # so a listed file is seen either under a lease or in the last snapshot, unless it is rubbish.
    first = Snapshot.latest(storage)
    found = {
        f"{folder}/{info.base_name}": (match[1], info.size)
        for folder in storage.folders()
        for info in storage.listing(folder)
        if (match := _OURS.fullmatch(info.base_name))
    }
    living, lapsed = leases(storage)
    log = delta.open_log(storage, RUNS.name)
    assert log is not None
    last = Snapshot.from_log(storage, log)

    cutoff = now() - timedelta(days=keep_days)
    current_at_cutoff = max((run.run for run in last.runs if run.finished <= cutoff), default=1)
    oldest = max(min(current_at_cutoff, first.number - keep_runs + 1, *living.values()), last.oldest_readable)
    needed = _needed(last, oldest) | {f"{RUNS.name}/{name}" for name in delta.listed_files(log)}
    unwanted = {path: size for path, (run_id, size) in found.items() if path not in needed and run_id not in living}
    published = {file.path for run in last.runs for file in run.all_files}
    if not published & set(unwanted):
        oldest = last.oldest_readable
    result = Vacuumed(len(unwanted), sum(unwanted.values()), oldest)
    if dry_run:
        return result

    for path in [*lapsed, *(set(unwanted) - published)]:  # first, as on a full disk the next steps need the room
        storage.delete(path)
    update_heads(last)
    if oldest > last.oldest_readable:
        with transaction(storage) as opened:
            opened.publish(Run("vacuum", summary=[f"Removed {result}."], facts={"oldest_run": oldest}), lambda _: {})
    for path in published & set(unwanted):
        storage.delete(path)
    return result


def _needed(snapshot: Snapshot, oldest: int) -> set[str]:
    """The files of every state from ``oldest`` on, and the values from which those states' results came."""
    later = [run for run in snapshot.runs if run.run > oldest]
    paths = {file.path for run in later for file in run.all_files} | _paths(snapshot.at(oldest))
    analyses = [*snapshot.at(oldest).analyses.values(), *(run for run in later if run.analysis)]
    results = {table for run in snapshot.runs if run.analysis for table in run.files if table.startswith(run.job)}
    for number in {run.facts["read_at_run"] for run in analyses}:
        if number < oldest:
            paths |= _paths(snapshot.at(number), but=results)
    return paths


def _paths(snapshot: Snapshot, but: Collection[str] = ()) -> set[str]:
    return {file.path for table in snapshot.slots if table not in but for file in snapshot.files(table)}
