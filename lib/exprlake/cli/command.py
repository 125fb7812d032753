"""What the command line needs to know of a command."""

import importlib
import pkgutil
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from exprlake.analyses import jobs, queries
from exprlake.analyses.job import Job, Query
from exprlake.api import Lake
from exprlake.cli import commands
from exprlake.errors import counted
from exprlake.paths import absolute
from exprlake.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

PREVIEW_ROWS = 50
PREVIEW_COLUMNS = 20
MASTER = {
    "metavar": "URL",
    "help": "A Spark master, or `none` to work in this process; by default Spark is embedded.",
}
SHARED_FLAGS: Mapping[str, Mapping[str, Any]] = {
    "lake": {"metavar": "PATH", "help": "The lake's folder or URI."},
    "master": MASTER,
    "config": {"metavar": "FILE.toml", "help": "A file of settings; flags override it."},
    "force": {"action": "store_true", "help": "Run even if the stored results are up to date."},
    "output": {"metavar": "FILE", "help": "Write the answer to a file instead of showing it."},
}


@dataclass(frozen=True)
class Command:
    """A subcommand: its name, its line of help, its settings and the function that runs it."""

    name: str
    help: str
    settings: type[Settings]
    run: Callable[..., None]
    """Takes the settings, then ``lake`` (opened with ``master``) and the other shared flags by keyword."""
    flags: tuple[str, ...] = ("lake",)
    """Keys of ``SHARED_FLAGS``."""
    positional: Mapping[str, str | None] = field(default_factory=dict)
    """Settings given by position, each with its argparse ``nargs``."""
    needs_lake: bool = True
    order: int = 0

    def invoke(self, given: dict[str, Any]) -> None:
        """Run with the parsed flags ``given``, from which the shared ones are removed."""
        shared = {flag: given.pop(flag, None) for flag in self.flags if flag != "config"}
        if shared.get("lake") is not None:
            shared["lake"] = Lake(shared["lake"], master=shared.pop("master", None))
        self.run(self.settings.resolve(given, self.name), **shared)


def all_commands() -> dict[str, Command]:
    """The ``COMMAND`` of each module in ``cli.commands``, and one for each job and query."""
    modules = (f"{commands.__name__}.{module.name}" for module in pkgutil.iter_modules(commands.__path__))
    known = [importlib.import_module(name).COMMAND for name in modules]
    known += [*map(_of_job, jobs().values()), *map(_of_query, queries().values())]
    return {command.name: command for command in sorted(known, key=lambda command: command.order)}


def _of_job(job: Job) -> Command:
    def run(settings: Any, lake: Lake, force: bool | None) -> None:
        from exprlake.analyses.runner import run_job

        print(run_job(job, lake, settings, bool(force)))

    return Command(job.name, job.question, job.settings, run, ("lake", "master", "config", "force"), order=job.order)


def _of_query(query: Query) -> Command:
    def run(settings: Any, lake: Lake, output: str | None) -> None:
        import pyarrow as pa

        from exprlake.formats.table_writer import write_table

        answer = query.answer(lake, settings)
        if output:
            write_table(absolute(output), [pa.Table.from_pandas(answer, preserve_index=False)])
            print(f"Wrote {output}")
        else:
            print(_preview(answer))

    flags = ("lake", "master", "config", "output")
    return Command(query.name, query.question, query.settings, run, flags, query.positional, order=100)


def _preview(answer: "pd.DataFrame") -> str:
    """The first rows, and the leading columns that fit the terminal."""
    if answer.empty:
        return "Nothing found."
    for count in range(min(len(answer.columns), PREVIEW_COLUMNS), 0, -1):
        part = answer.iloc[:PREVIEW_ROWS, :count]
        text = part.to_string(index=False, float_format="{:.3g}".format, na_rep="", max_colwidth=60)
        if len(text.partition("\n")[0]) <= shutil.get_terminal_size((140, 0)).columns:
            break
    size = f"{counted(len(answer), 'row')} and {counted(len(answer.columns), 'column')}"
    return text if part.shape == answer.shape else f"{text}\nThe answer has {size}; --output FILE writes all."
