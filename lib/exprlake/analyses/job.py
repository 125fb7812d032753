"""One description of a job drives the command line, the Python API, ``refresh``, the report and the reference.

A job's package has:

- ``__init__.py``, ``settings.py`` and ``tables.py``, which must import quickly (no NumPy, pandas or Spark);
- ``run.py``, with ``run(context) -> Outcome``;
- ``cohorts.py``, which chooses the samples, and ``summary.py``, which words the findings, where ``run.py`` does not;
- ``queries.py``, with the function of each ``Query``;
- ``figures.py``, whose public functions take a ``Result`` and return a ``Drawing``;
- ``pages.py``, with ``pages(result) -> list[Page]``, ``methods(result) -> str`` and, if the job says
  something of single genes, ``gene_blocks(result) -> GeneBlocks``.

No job imports another. What several need is in the modules beside this one, in ``figures`` or in ``stats``.
"""

import importlib
import inspect
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol, cast

from exprlake.analyses.settings import AnalysisSettings
from exprlake.compendium.tables import SAMPLE, STUDY
from exprlake.lake.schema import Column, Table
from exprlake.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from exprlake.analyses.context import Context, Outcome
    from exprlake.analyses.result import Result
    from exprlake.compendium.handle import Handle


class Implementation(Protocol):
    """What a job's ``run.py`` must have."""

    def run(self, context: "Context[Any]") -> "Outcome": ...


def _signature(settings: type[Settings], *more: inspect.Parameter) -> inspect.Signature:
    """The lake, and then each setting as a keyword, so that ``help`` and notebooks can complete them."""
    parameters = [inspect.Parameter("lake", inspect.Parameter.POSITIONAL_ONLY)]
    for name, setting in settings.model_fields.items():
        default = inspect.Parameter.empty if setting.is_required() else setting.default
        keyword = inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=setting.annotation
        )
        parameters.append(keyword)
    config = inspect.Parameter("config", inspect.Parameter.KEYWORD_ONLY, default=None)
    return inspect.Signature([*parameters, config, *more])


def result_table(name: str, description: str, *columns: Column, order_by: tuple[str, ...] = ()) -> Table:
    """A table that holds the latest run of each analysis."""
    analysis = Column("analysis", "string", "The analysis's name.")
    order_by = ("analysis", *order_by) if order_by else ()
    return Table(name, description, (*columns, analysis), partition_by=("analysis",), order_by=order_by)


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

    @property
    def __signature__(self) -> inspect.Signature:
        return _signature(self.settings)

    def answer(self, lake: "Handle", settings: Settings) -> "pd.DataFrame":
        """Import the query's function, and call it with settings that are already resolved."""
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
    """A method, with its settings and its tables. Calling it runs it on a lake, and returns its ``Result``."""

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
    def changes(self) -> Table:
        """The table in which every run records how its findings differ from the last run's."""
        return result_table(
            f"{self.name}_changes",
            "What the analysis gained and lost against its previous run. It is empty after a first run.",
            Column("finding", "string", "The kind of finding, such as genes or modules."),
            Column("change", "string", "Whether it was `gained` or `lost`."),
            Column("name", "string", "What it is called in the run that has it."),
            Column("members", "string", "For a group such as a module, everything that is in it."),
        )

    @property
    def all_tables(self) -> tuple[Table, ...]:
        return (*self.tables, self.roles, self.changes)

    @property
    def implementation(self) -> Implementation:
        return cast(Implementation, self.module("run"))

    @property
    def __signature__(self) -> inspect.Signature:
        force = inspect.Parameter("force", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=bool)
        return _signature(self.settings, force)

    def module(self, part: str) -> ModuleType:
        """Import one of the job's modules, such as ``run`` or ``figures``."""
        return importlib.import_module(f"exprlake.analyses.{self.name}.{part}")

    def __call__(self, lake: "Handle", /, *, force: bool = False, **settings: Any) -> "Result":
        """Run the job, unless its results are up to date and ``force`` is off."""
        resolved = self.settings.resolve(settings, self.name)
        return pkgutil.resolve_name("exprlake.analyses.runner:run_job")(self, lake, resolved, force)

    def __repr__(self) -> str:
        lines = [f"{self.name}(lake, **settings): {self.question}"]
        for name, setting in self.settings.model_fields.items():
            default = "" if setting.is_required() else f"={setting.default!r}"
            lines.append(f"  {name}{default}: {setting.description}")
        return "\n".join(lines)
