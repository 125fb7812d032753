"""Write docs/reference/ from the declarations of settings and tables. A test checks that it is current."""

import importlib
import pkgutil
from pathlib import Path

import exprlake.compendium
from exprlake.analyses import jobs
from exprlake.analyses.settings import AnalysisSettings
from exprlake.cli.command import SHARED_FLAGS, all_commands
from exprlake.lake.runs import RUNS
from exprlake.lake.schema import Table
from exprlake.settings import Settings
from scripts import write_api

ROOT = Path(__file__).parents[1]
SETTINGS = """# Commands and settings

Generated from the code by `make docs`. The flag `--min-group` is the TOML key and the Python keyword `min_group`.
Flags override a `--config` file, which overrides a `--preset`. In a file, settings stand at the top or under the
command's `[name]`, and paths start from the file's folder.
"""
TABLES = """# Tables

Generated from the code by `make docs`. Each is a Delta table at `LAKE/<table>`.
"""


def rows(heading: list[str], cells: list[list[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *cells]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def settings_rows(settings: type[Settings], names: list[str], positional: tuple[str, ...] = ()) -> str:
    flags = [name.upper() if name in positional else f"--{name.replace('_', '-')}" for name in names]
    cells = [[f"`{flag}`", settings.describe(name)] for flag, name in zip(flags, names, strict=True)]
    return rows(["Setting", "Meaning"], cells) if cells else ""


def settings_page() -> str:
    shared = list(AnalysisSettings.model_fields)
    flags = rows(["Flag", "Meaning"], [[f"`--{name}`", flag["help"]] for name, flag in SHARED_FLAGS.items()])
    parts = [SETTINGS, "## Shared flags\n", flags, "## Every analysis\n", settings_rows(AnalysisSettings, shared)]
    for name, command in all_commands().items():
        own = [field for field in command.settings.model_fields if name not in jobs() or field not in shared]
        parts += [f"## {name}\n", f"{command.help} Shared flags: {', '.join(f'`--{f}`' for f in command.flags)}.\n"]
        parts.append(settings_rows(command.settings, own, tuple(command.positional)))
        for preset, values in command.settings.presets.items():
            parts.append(f"`--preset {preset}` sets {', '.join(f'`{k} = {v}`' for k, v in values.items())}.\n")
    return "\n".join(filter(None, parts))


def tables_page() -> str:
    modules = pkgutil.walk_packages(exprlake.compendium.__path__, "exprlake.compendium.")
    declared = [importlib.import_module(module.name).TABLES for module in modules if module.name.endswith(".tables")]
    tables: list[Table] = [RUNS, *(t for group in (*declared, *(j.all_tables for j in jobs().values())) for t in group)]
    parts = [TABLES]
    for table in tables:
        cells = [[f"`{column.name}`", f"`{column.type}`", column.description] for column in table.columns]
        parts += [f"## {table.name}\n", f"{table.description}\n", rows(["Column", "Type", "Meaning"], cells)]
    return "\n".join(parts)


PAGES = {
    "docs/reference/settings.md": settings_page,
    "docs/reference/tables.md": tables_page,
    "docs/reference/api.md": write_api.page,
    "lib/exprlake/__init__.pyi": write_api.stub,
}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (ROOT / name).write_text(page())
