"""Writing the whole site."""

from importlib.resources import files as package_files
from pathlib import Path

from exprlake.analyses import jobs
from exprlake.analyses.pages import Page
from exprlake.analyses.result import Result
from exprlake.compendium.arrays.tables import QUALITY
from exprlake.compendium.handle import Handle
from exprlake.lake.snapshot import Snapshot
from exprlake.report.folder import replacing_folder
from exprlake.report.genes import GenePages
from exprlake.report.methods import methods_page
from exprlake.report.overview import overview_page
from exprlake.report.packing import write_packed
from exprlake.report.quality import quality_page
from exprlake.report.render import Entry, Renderer
from exprlake.report.stamp import STAMP, stamp


def write_site(lake: Handle, snapshot: Snapshot, output: str) -> str:
    analyses = sorted(snapshot.analyses, key=lambda key: (key[1] != "default", key[1]))
    stored = [(job, name) for job in jobs().values() for kind, name in analyses if kind == job.name]
    entries = [Entry(Result(job, lake, snapshot, name)) for job, name in stored]
    with replacing_folder(Path(output)) as folder:
        _write_pages(folder, snapshot, entries)
        plotly = package_files("plotly") / "package_data" / "plotly.min.js"
        for asset in (plotly, *(package_files(__package__) / "assets").iterdir()):
            (folder / asset.name).write_bytes(asset.read_bytes())
    Path(output, STAMP).write_text(stamp(snapshot))
    return str(Path(output) / "index.html")


def _write_pages(folder: Path, snapshot: Snapshot, entries: list[Entry]) -> None:
    about_data = (overview_page(snapshot, entries), quality_page(snapshot))
    own = {f"{page.key}.html": page for page in about_data if page}
    navigation = {file: page.title for file, page in own.items()} | {entry.file(): entry.title for entry in entries}
    renderer = Renderer(folder, snapshot, navigation | {"methods.html": "Methods"})
    searchable, genes = [], GenePages(snapshot)
    for file, page in (own | {"methods.html": methods_page(snapshot, entries)}).items():
        renderer.write(file, page, {entry.title: entry.file() for entry in entries}, [QUALITY])
        searchable.append(_searchable(page, "", file))
    for entry in entries:
        pages = entry.result.job.module("pages").pages(entry.result)
        files = {page.key: entry.file(page.key) for page in pages}
        for page in pages:
            renderer.write(files[page.key], page, files, entry.result.job.all_tables, entry)
            searchable.append(_searchable(page, entry.title, files[page.key]))
        genes.add(entry, files)
    renderer.write_gene_page()
    write_packed(folder / "search.js", {"pages": searchable, **genes.write(folder)})


def _searchable(page: Page, analysis: str, file: str) -> dict[str, object]:
    name = page.title if page.kind else analysis or page.title
    terms = list(page.terms.items())
    return {"name": name, "kind": page.kind, "topic": page.topic, "analysis": analysis, "file": file, "terms": terms}
