"""Pages to HTML. Text is escaped by the templates, and data travel packed, for scripts to insert as text."""

import html
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from exprlake.analyses.pages import Chart, Grid, Link, Page
from exprlake.compendium.studies import studies_of
from exprlake.lake.schema import Table
from exprlake.lake.snapshot import Snapshot
from exprlake.paths import base_name
from exprlake.report.entry import Entry, slug, study_file
from exprlake.report.folder import Site
from exprlake.report.grids import grid_data, plain_columns
from exprlake.report.lists import with_links
from exprlake.report.packing import packed
from exprlake.version import __version__


class Renderer:
    """Writes pages into a site, and lists them for the search.

    ``navigation`` has the titles of the menu's pages, by file.
    """

    def __init__(self, site: Site, snapshot: Snapshot, navigation: Mapping[str, str]) -> None:
        self.site = site
        self.study_files = {study: study_file(study) for study in studies_of(snapshot)}
        self.searchable: list[dict[str, Any]] = []
        self._templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.globals |= {
            "lake": base_name(snapshot.storage.uri),
            "run": snapshot.number,
            "version": __version__,
            "navigation": navigation,
        }
        self._templates.filters["slug"] = slug
        self._templates.filters["with_links"] = with_links
        self._templates.tests["grid"] = lambda block: isinstance(block, Grid)
        self._templates.tests["link"] = lambda block: isinstance(block, Link)

    def write(
        self, file: str, page: Page, files: Mapping[str, str], tables: Sequence[Table], entry: Entry | None = None
    ) -> None:
        """Write one page.

        Parameters
        ----------
        file
            Its name in the site.
        files
            The pages that it may lead to, by key.
        tables
            The tables whose descriptions may explain its columns.
        entry
            The analysis that it belongs to, if any.
        """
        text = self._templates.get_template("page.html").render(
            title=page.title,
            current=entry.file() if entry else file,
            page=page,
            entry=entry,
            files=files,
            data=Markup(packed(self._figures(page, files, tables))),
        )
        self.site.write(file, text)
        analysis = entry.title if entry else ""
        self.searchable.append(
            {
                "name": page.title if page.key else analysis,
                "kind": page.kind,
                "topic": page.topic,
                "analysis": analysis if page.key else "",
                "file": file,
                "terms": list(page.terms.items()),
            }
        )

    def write_gene_page(self) -> None:
        self.site.write("gene.html", self._templates.get_template("gene.html").render(title="Gene", current=""))

    def _figures(self, page: Page, files: Mapping[str, str], tables: Sequence[Table]) -> list[dict[str, Any]]:
        """The data of each chart and table, with a name that no other on the page has, for addresses and downloads."""
        figures = []
        uses = Counter[str]()
        for section in page.sections:
            for block in section.blocks:
                if isinstance(block, Grid):
                    name = slug(section.title)
                    data = grid_data(plain_columns(block.rows), tables, block.page_column, files, self.study_files)
                elif isinstance(block, Chart):
                    name = slug(html.unescape(block.figure["layout"]["title"]["text"]))
                    links = [(label, files[key]) for label, key in block.links.items()]
                    data = {**block.figure, "links": links}
                else:
                    continue
                uses[name] += 1
                # A slug has no underscore, so a numbered name cannot be another's own.
                figures.append(data | {"name": name if uses[name] == 1 else f"{name}_{uses[name]}"})
        return figures
