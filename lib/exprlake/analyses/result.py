"""One analysis's stored results."""

import html
import inspect
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, partial, update_wrapper
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from exprlake.analyses.job import Job
from exprlake.compendium.handle import Handle
from exprlake.errors import InputError, did_you_mean
from exprlake.lake.schema import Table
from exprlake.lake.snapshot import Snapshot

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure
    from pyspark.sql import DataFrame


class Result:
    """``result.effects`` is the job's ``effects`` table as a Spark DataFrame; ``result.frame("effects")`` in pandas."""

    def __init__(self, job: Job, lake: Handle, snapshot: Snapshot, name: str) -> None:
        if (job.name, name) not in snapshot.analyses:
            names = [analysis for kind, analysis in snapshot.analyses if kind == job.name]
            hint = did_you_mean(name, names) or f" Run exprlake {job.name} first."
            raise InputError(f"{snapshot.storage.uri} has no {job.name} analysis named '{name}'.{hint}")
        self.job = job
        self.lake = lake
        self.snapshot = snapshot
        self.name = name
        self.run = snapshot.analyses[job.name, name]
        self.summary = self.run.summary
        self.notes = self.run.notes
        self.facts = self.run.facts
        self._tables = {table.name.removeprefix(f"{job.name}_"): table for table in job.all_tables}
        self._frames: dict[str, pd.DataFrame] = {}

    @cached_property
    def settings(self) -> Any:
        """The settings of the run, as an instance of the job's class of settings."""
        return self.job.settings.model_construct(**self.run.settings)

    @cached_property
    def source(self) -> Snapshot:
        """The lake as the run saw it, for figures that show the values behind a result."""
        return self.snapshot.at(self.facts["read_at_run"])

    @cached_property
    def figures(self) -> SimpleNamespace:
        """The job's figures, each a function that returns a Plotly figure, as in ``result.figures.volcano()``."""
        module = self.job.module("figures")
        figures = {}
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__ and not name.startswith("_"):
                figures[name] = update_wrapper(partial(self._draw, function), function)
        return SimpleNamespace(**figures)

    def _draw(self, drawing: Callable[..., Any], /, *arguments: Any, **options: Any) -> "Figure":
        from plotly.graph_objects import Figure

        return Figure(drawing(self, *arguments, **options))

    def frame(self, table: Table | str) -> "pd.DataFrame":
        """One of the job's tables in pandas, with no JVM."""
        declared = self._table(table)
        if declared.name not in self._frames:
            self._frames[declared.name] = self.snapshot.frame(declared, self.name).drop(columns="analysis")
        return self._frames[declared.name].copy()

    def select(
        self, table: Table | str, columns: Sequence[str] | None = None, **allowed: Collection[Any]
    ) -> "pd.DataFrame":
        """Part of a table that may be too large for memory, read one file at a time.

        Parameters
        ----------
        table
            One of the job's tables.
        columns
            The columns to return; by default, all.
        allowed
            For any column, the values that a row must have, as in ``study=["GSE1", "GSE2"]``.
        """
        import pyarrow as pa
        import pyarrow.compute as pc

        declared = self._table(table)
        wanted = list(columns or (name for name in declared.schema.names if name != "analysis"))
        needed = list(dict.fromkeys([*wanted, *allowed]))
        parts = []
        for file in self.snapshot.files(declared.name, self.name):
            part = self.snapshot.storage.read([file], needed)
            for column, values in allowed.items():
                part = part.filter(pc.is_in(part[column], pa.array(list(values), part[column].type)))
            parts.append(part.select(wanted))
        rows = pa.concat_tables(parts or [declared.schema.empty_table().select(wanted)])
        return declared.ordered(rows).to_pandas()

    def _table(self, table: Table | str) -> Table:
        name = table if isinstance(table, str) else table.name
        name = name.removeprefix(f"{self.job.name}_")
        if name not in self._tables:
            raise InputError(f"{self.job.name} has no table '{name}'.{did_you_mean(name, self._tables)}")
        return self._tables[name]

    def __getattr__(self, table: str) -> "DataFrame":
        tables = self.__dict__.get("_tables", {})
        if table not in tables:
            raise AttributeError(f"No table or attribute '{table}'.{did_you_mean(table, tables)}")
        return self.lake.dataframe(self.snapshot, tables[table], self.name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._tables]

    def __repr__(self) -> str:
        return "\n".join([self._heading, *self.summary, *(f"  - {note}" for note in self.notes), self._whereabouts])

    def _repr_html_(self) -> str:
        paragraphs = "".join(f"<p>{html.escape(line)}</p>" for line in self.summary)
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self.notes)
        contents = f"Tables: {', '.join(self._tables)}. Figures: {', '.join(vars(self.figures))}."
        return f"<h4>{html.escape(self._heading)}</h4>{paragraphs}<ul>{notes}</ul><p><small>{contents}</small></p>"

    @property
    def _heading(self) -> str:
        return f"{self.job.title}: analysis '{self.name}', run {self.run.run}"

    @property
    def _whereabouts(self) -> str:
        return f"Results are in {self.lake.storage.url(self.job.name)}_*: {', '.join(self._tables)}."
