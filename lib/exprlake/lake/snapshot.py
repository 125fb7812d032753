"""The lake as of one run."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

import pyarrow as pa
from deltalake import DeltaTable

from exprlake.errors import InputError, did_you_mean
from exprlake.lake import delta
from exprlake.lake.runs import RUNS, Changes, Run, read_run
from exprlake.lake.schema import Table
from exprlake.lake.storage import DataFile, Storage

if TYPE_CHECKING:
    import pandas as pd

_READS_AT_ONCE = 16
"""Each run is a small file, and object storage is slow to answer."""


@dataclass(frozen=True)
class Snapshot:
    storage: Storage
    runs: tuple[Run, ...]

    @classmethod
    def latest(cls, storage: Storage) -> Self:
        """A place with no lake in it gives a snapshot with no runs."""
        return cls.from_log(storage, delta.open_log(storage, RUNS.name))

    @classmethod
    def from_log(cls, storage: Storage, log: DeltaTable | None) -> Self:
        paths = [f"{RUNS.name}/{name}" for name in delta.listed_files(log)] if log else []
        with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
            runs = (map if storage.is_local else pool.map)(partial(read_run, storage), paths)
            return cls(storage, tuple(sorted(runs, key=lambda run: run.run)))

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
        return Snapshot(self.storage, tuple(earlier for earlier in self.runs if earlier.run <= run))

    @cached_property
    def slots(self) -> Changes:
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
        slots = self.slots.get(table, {})
        return slots.get(slot, []) if slot is not None else [f for name in sorted(slots) for f in slots[name]]

    def read(self, table: Table | str, slot: str | None = None, columns: Sequence[str] | None = None) -> pa.Table:
        """A whole table or one slot of it. A declared table that was never written is empty."""
        name = table if isinstance(table, str) else table.name
        if name == RUNS.name:
            return pa.concat_tables(run.to_arrow() for run in self.runs)
        if files := self.files(name, slot):
            return self.storage.read(files, columns)
        if isinstance(table, Table):
            return table.schema.empty_table().select(columns or table.schema.names)
        raise self.no_such(name, slot)

    def frame(
        self, table: Table | str, slot: str | None = None, columns: Sequence[str] | None = None
    ) -> "pd.DataFrame":
        return self.read(table, slot, columns).to_pandas()

    def no_such(self, table: str, slot: str | None) -> InputError:
        if slots := self.slots.get(table):
            return InputError(f"Table {table} has no analysis '{slot}'.{did_you_mean(slot or '', slots)}")
        known = [RUNS.name, *(name for name, slots in self.slots.items() if slots)]
        return InputError(f"{self.storage.uri} has no table '{table}'.{did_you_mean(table, known)}")
