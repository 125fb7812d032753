"""Pages to HTML. Text is escaped by the templates, and data travel packed, for scripts to insert as text."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from exprlake.analyses.inputs import why_stale
from exprlake.analyses.pages import Chart, Grid, Page
from exprlake.analyses.result import Result
from exprlake.lake.schema import Table
from exprlake.lake.snapshot import Snapshot
from exprlake.paths import base_name
from exprlake.report.grids import grid_data, plain_columns
from exprlake.report.packing import packed
from exprlake.version import __version__


@dataclass(frozen=True)
class Entry:
    """An analysis's place in the site."""

    result: Result

    @property
    def title(self) -> str:
        job, name = self.result.job, self.result.name
        return job.title if name == "default" else f"{job.title}: {name}"

    @cached_property
    def stem(self) -> str:
        job, name = self.result.job, self.result.name
        return job.name if name == "default" else f"{job.name}.{_slug(name)}"

    @cached_property
    def staleness(self) -> str:
        """Why the job would run again, or "" if its results hold."""
        return "; ".join(why_stale(self.result.job, self.result.snapshot, self.result.settings))

    def file(self, key: str = "") -> str:
        return f"{self.stem}_{_slug(key)}.html" if key else f"{self.stem}.html"


class Renderer:
    def __init__(self, folder: Path, snapshot: Snapshot, navigation: Mapping[str, str]) -> None:
        """``navigation`` has titles by file."""
        templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        lake = base_name(snapshot.storage.uri)
        templates.globals |= {"lake": lake, "run": snapshot.number, "version": __version__, "navigation": navigation}
        templates.tests["grid"] = lambda block: isinstance(block, Grid)
        self.folder, self.templates = folder, templates

    def write(
        self, file: str, page: Page, files: Mapping[str, str], tables: Sequence[Table], entry: Entry | None = None
    ) -> None:
        """``files`` has the pages that this one may lead to, by key, and ``tables`` explain its columns."""
        blocks = (block for section in page.sections for block in section.blocks if not isinstance(block, str))
        data = Markup(packed([_block_data(block, files, tables) for block in blocks]))
        current = entry.file() if entry else file
        self._write(file, "page.html", title=page.title, current=current, page=page, entry=entry, data=data)

    def write_gene_page(self) -> None:
        self._write("gene.html", "gene.html", title="Gene", current="")

    def _write(self, file: str, template: str, **values: Any) -> None:
        (self.folder / file).write_text(self.templates.get_template(template).render(values), "utf-8")


def _block_data(block: Chart | Grid, files: Mapping[str, str], tables: Sequence[Table]) -> dict[str, Any]:
    if isinstance(block, Grid):
        return grid_data(plain_columns(block.rows), tables, block.page_column, files)
    return {**block.figure, "links": [(label, files[key]) for label, key in block.links.items()]}


def _slug(text: str) -> str:
    """A safe file name. Text that had to change gets a hash, so that two names never share a file."""
    safe = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:60]
    return safe if safe == text else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
