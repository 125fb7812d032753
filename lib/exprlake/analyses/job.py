"""One description of a job drives the command line, the Python API, ``refresh``, the report and the reference.

A job's package has:

- ``__init__.py``, ``settings.py`` and ``tables.py``, which must import quickly (no NumPy, pandas or Spark);
- ``run.py``, with ``run(context) -> Outcome``;
- ``cohorts.py``, which chooses the samples, and ``summary.py``, which words the findings, where ``run.py`` does not;
- ``queries.py``, with the function of each ``Query``;
- ``figures.py``, whose public functions take a ``Result`` and return a ``Drawing``;
- ``pages.py``, with ``pages(result) -> list[Page]``, ``methods(result) -> str`` and, if the job says
  something of single genes, ``gene_facts(result) -> DataFrame``.

No job imports another. What several need is in the modules beside this one, in ``figures`` or in ``stats``.
"""

import importlib
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, Any

from exprlake.analyses.settings import AnalysisSettings
from exprlake.compendium.tables import SAMPLE, STUDY
from exprlake.lake.schema import Column, Table
from exprlake.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from exprlake.analyses.result import Result
    from exprlake.compendium.handle import Handle


def result_table(name: str, description: str, *columns: Column) -> Table:
    """A table that holds the latest run of each analysis."""
    analysis = Column("analysis", "string", "The analysis's name.")
    return Table(name, description, (*columns, analysis), partition_by=("analysis",))


@dataclass(frozen=True)
class Query:
    """A question that is answered at once and stores nothing: a command, and a function of ``exprlake``."""

    name: str
    question: str
    settings: type[Settings]
    function: str
    """``module:function``, taking the lake's handle and the settings, and returning a pandas frame."""
    positional: Mapping[str, str | None] = field(default_factory=dict, hash=False)
    """Settings that the command takes by position, each with its argparse ``nargs``."""

    def __call__(self, lake: "Handle", /, **settings: Any) -> "pd.DataFrame":
        return self.answer(lake, self.settings.resolve(settings, self.name))

    def answer(self, lake: "Handle", settings: Settings) -> "pd.DataFrame":
        return pkgutil.resolve_name(self.function)(lake, settings)


@dataclass(frozen=True)
class Finding:
    """A kind of result whose gains and losses ``refresh`` reports."""

    noun: str
    table: Table
    keys: tuple[str, ...]
    """The columns that identify a row from run to run."""
    only: str | None = None
    """A column that is neither null nor false in the rows that count."""
    group: str | None = None
    """A column that gathers rows into findings, such as a module's genes."""


@dataclass(frozen=True)
class Job:
    name: str
    title: str
    question: str
    citation: str
    settings: type[AnalysisSettings]
    tables: tuple[Table, ...]
    order: int
    """Pipelines run jobs from the lowest order up."""
    version: int = 1
    """Raise it when the same inputs would give other results, so that stored ones count as stale."""
    queries: tuple[Query, ...] = ()
    findings: tuple[Finding, ...] = ()
    demo: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The settings that ``exprlake demo`` runs it with. Paths start from the simulated data's folder."""

    @property
    def roles(self) -> Table:
        """The table in which every run records its selection."""
        return result_table(
            f"{self.name}_roles",
            "Each sample that met the run's condition, with its role or the reason why it was left out.",
            STUDY,
            SAMPLE,
            Column("role", "string", "What the run used the sample as; null if it was left out."),
            Column("reason", "string", "Why the sample was left out; null if it was used."),
        )

    @property
    def all_tables(self) -> tuple[Table, ...]:
        return (*self.tables, self.roles)

    def module(self, part: str) -> ModuleType:
        return importlib.import_module(f"exprlake.analyses.{self.name}.{part}")

    def __call__(self, lake: "Handle", /, *, force: bool = False, **settings: Any) -> "Result":
        """Run the job, unless its results are up to date and ``force`` is off."""
        resolved = self.settings.resolve(settings, self.name)
        return pkgutil.resolve_name("exprlake.analyses.runner:run_job")(self, lake, resolved, force)

    def __repr__(self) -> str:
        fields = self.settings.model_fields.items()
        lines = [f"  {name}{'' if f.is_required() else f'={f.default!r}'}: {f.description}" for name, f in fields]
        return "\n".join([f"{self.name}(lake, **settings): {self.question}", *lines])
