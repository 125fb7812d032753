"""The lake as of one run."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import pyarrow as pa
from deltalake import DeltaTable

from exprlake.errors import DamageError, InputError, did_you_mean, few
from exprlake.lake import delta
from exprlake.lake.runs import HISTORY_FOLDER, RUNS, Changes, Run, history_path, read_listed
from exprlake.lake.schema import Table
from exprlake.lake.storage import DataFile, Storage, checksum

if TYPE_CHECKING:
    import pandas as pd

HEADS_MARK = "_heads"
"""A file that holds a run up to which every table's own log is known to be current."""


@dataclass(frozen=True)
class Snapshot:
    """The runs from the first up to some run, and the tables that they add up to."""

    storage: Storage
    runs: tuple[Run, ...]
    format: int = delta.FORMAT_VERSION

    @classmethod
    def latest(cls, storage: Storage) -> Self:
        """The lake now. A place with no lake gives no runs, and a history that is not whole a ``DamageError``."""
        return cls.with_log(storage)[0]

    @classmethod
    def with_log(cls, storage: Storage) -> tuple[Self, DeltaTable | None]:
        """The lake now, and the log of ``runs`` from which it was read."""
        seen: int | None = -1
        while True:
            log = delta.open_log(storage, RUNS.name)
            try:
                return cls._from_log(storage, log), log
            except DamageError:
                # A writer that commits between two of our looks can mimic damage, but it also moves the log on.
                version = log.version() if log else None
                if version == seen:
                    raise
                seen = version

    @classmethod
    def _from_log(cls, storage: Storage, log: DeltaTable | None) -> Self:
        snapshot = cls(storage, ())
        if log:
            by_file = read_listed(storage, delta.listed_files(storage, RUNS.name, log))
            runs = sorted((run for own in by_file.values() for run in own), key=lambda run: run.run)
            numbers = [run.run for run in runs]
            expected = range(1, max([delta.run_of(storage, RUNS.name, log), *numbers[-1:]]) + 1)
            if len(numbers) != len(expected) or numbers != list(expected):
                lost = few(sorted(set(expected[: len(numbers) + 10]) - set(numbers)))
                raise delta.damaged_log(storage, RUNS.name, f"it lacks run {lost}" if lost else "it has a run twice")
            has_checksums = any(column.name == "checksum" for column in log.schema().fields)
            snapshot = cls(storage, tuple(runs), delta.FORMAT_VERSION if has_checksums else 1)
        if snapshot._has_lost_runs():
            cause = f"it ends at run {snapshot.number}, and there were more" if snapshot.runs else "it has no runs"
            raise delta.damaged_log(storage, RUNS.name, cause if log else "it is missing")
        return snapshot

    def _has_lost_runs(self) -> bool:
        """Whether anything that is written only after a commit tells of a later run."""
        storage = self.storage
        if not self.runs:
            signs = (HISTORY_FOLDER, HEADS_MARK, f"studies/{delta.LOG_FOLDER}")
            return any(storage.map(storage.exists, signs))
        witnesses = (
            lambda: marked_run(storage, self.format) > self.number,
            lambda: storage.exists(history_path(self.number + 1)),
        )
        return any(storage.map(lambda tells: tells(), witnesses))

    @property
    def number(self) -> int:
        return self.runs[-1].run if self.runs else 0

    @cached_property
    def oldest_readable(self) -> int:
        """``vacuum`` has removed files of the runs before this one."""
        return max((run.facts["oldest_run"] for run in self.runs if run.job == "vacuum"), default=1)

    def at(self, run: int | None) -> "Snapshot":
        """Travel back to just after ``run``; None stays here."""
        if run is None:
            return self
        if not 1 <= run <= self.number:
            raise InputError(f"{self.storage.uri} has no run {run}; its runs are 1 to {self.number}.")
        return replace(self, runs=self.runs[:run])

    def restricted(self, tables: Mapping[str, Collection[str] | None]) -> "Snapshot":
        """Only these slots of these tables (None for all), with no history: small enough to send to a task."""
        files: Changes = {}
        for table, wanted in tables.items():
            slots = self.slots.get(table, {})
            files[table] = slots if wanted is None else {slot: slots[slot] for slot in wanted if slot in slots}
        return replace(self, runs=(Run("", run=self.number, files=files),))

    @cached_property
    def slots(self) -> Changes:
        """The files of each slot that has any, by table."""
        state: Changes = {}
        for run in self.runs:
            for table, slots in run.files.items():
                state.setdefault(table, {}).update(slots)
        return {table: {slot: files for slot, files in slots.items() if files} for table, slots in state.items()}

    @cached_property
    def analyses(self) -> dict[tuple[str, str], Run]:
        """The latest run of each (job, analysis)."""
        return {(run.job, run.analysis): run for run in self.runs if run.analysis}

    def files(self, table: str, slot: str | None = None) -> list[DataFile]:
        """One slot's files, or the whole table's in order of slot. There, a file that studies share comes once."""
        slots = self.slots.get(table, {})
        if slot is not None:
            return slots.get(slot, [])
        parts_by_name = defaultdict(list)
        for name in sorted(slots):
            for file in slots[name]:
                parts_by_name[file.name].append(file)
        return [
            parts[0] if len(parts) == 1 else replace(parts[0], rows=sum(p.rows for p in parts), study="", index="")
            for parts in parts_by_name.values()
        ]

    @property
    def tables(self) -> list[str]:
        """Those that hold rows and are meant for users, in order of name."""
        return sorted([RUNS.name, *(name for name, slots in self.slots.items() if slots and name[0] != "_")])

    def read(self, table: Table | str, slot: str | None = None, columns: Sequence[str] | None = None) -> pa.Table:
        """A whole table or one slot of it. A declared table that was never written is empty."""
        name = table if isinstance(table, str) else table.name
        if name == RUNS.name:
            return pa.concat_tables(run.to_arrow() for run in self.runs)
        if files := self.files(name, slot):
            rows = self.storage.read(files, columns)
            return table.ordered(rows) if isinstance(table, Table) else rows
        if isinstance(table, Table):
            return table.schema.empty_table().select(columns or table.schema.names)
        raise self.no_such(name, slot)

    def frame(
        self, table: Table | str, slot: str | None = None, columns: Sequence[str] | None = None
    ) -> "pd.DataFrame":
        """As ``read``, in pandas."""
        return self.read(table, slot, columns).to_pandas()

    def no_such(self, table: str, slot: str | None) -> InputError:
        if slots := self.slots.get(table):
            return InputError(f"Table {table} has no analysis '{slot}'.{did_you_mean(slot or '', slots)}")
        return InputError(f"{self.storage.uri} has no table '{table}'.{did_you_mean(table, self.tables)}")


def mark_text(run: int, lake_format: int) -> str:
    """What the file ``HEADS_MARK`` holds. A checksum keeps a damaged one from telling of another run."""
    return str(run) if lake_format == 1 else f"{checksum(str(run).encode()).hex()} {run}"


def marked_run(storage: Storage, lake_format: int) -> int:
    """The run in ``HEADS_MARK``, or 0 if that is missing, junk, or of another format."""
    with contextlib.suppress(FileNotFoundError, ValueError, IndexError):
        with storage.system.open_input_stream(storage.inside(HEADS_MARK)) as stream:
            text = stream.read(64).decode()
        run = int(text.split()[-1])
        if text == mark_text(run, lake_format):
            return max(run, 0)
    return 0
