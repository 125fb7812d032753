"""Writing the whole site."""

from collections.abc import Sequence
from importlib.resources import files as package_files
from pathlib import Path

from exprlake.analyses import jobs
from exprlake.analyses.pages import Grid, sections_of
from exprlake.analyses.result import Result
from exprlake.compendium.arrays.tables import QUALITY
from exprlake.compendium.handle import Handle
from exprlake.compendium.studies import studies_of
from exprlake.lake.snapshot import Snapshot
from exprlake.report.entry import Entry
from exprlake.report.folder import Site, replacing_folder
from exprlake.report.genes import GenePages
from exprlake.report.methods import methods_page
from exprlake.report.overview import overview_page
from exprlake.report.packing import packed_script
from exprlake.report.quality import quality_page
from exprlake.report.render import Renderer
from exprlake.report.stamp import STAMP, stamp
from exprlake.report.stored import stored_page
from exprlake.report.studies import study_pages
from exprlake.report.usage import SAMPLES_KEY, Usage


def write_site(lake: Handle, snapshot: Snapshot, output: str) -> str:
    """Write the report of a lake, as of ``snapshot``, to the folder ``output``. Returns its first page's path."""
    with replacing_folder(Path(output)) as site:
        _write_assets(site)
        _write_pages(site, snapshot, _entries(lake, snapshot))
        site.write(STAMP, stamp(snapshot))  # last, as it says that the site is whole
    return str(Path(output) / "index.html")


def _entries(lake: Handle, snapshot: Snapshot) -> list[Entry]:
    """Every stored analysis, in the order of jobs, with each job's default one first."""
    entries = []
    for job in jobs().values():
        names = [name for kind, name in snapshot.analyses if kind == job.name]
        names.sort(key=lambda name: (name != "default", name))
        entries += [Entry(Result(job, lake, snapshot, name)) for name in names]
    return entries


def _write_assets(site: Site) -> None:
    own = package_files(__package__)
    plotly = package_files("plotly") / "package_data" / "plotly.min.js"
    for asset in (plotly, *(own / "assets").iterdir(), *(own / "vendor").iterdir()):
        site.write(asset.name, asset.read_bytes())


def _write_pages(site: Site, snapshot: Snapshot, entries: Sequence[Entry]) -> None:
    about_data = [page for page in (overview_page(snapshot, entries), quality_page(snapshot)) if page]
    navigation = {f"{page.key}.html": page.title for page in about_data}
    navigation |= {entry.file(): entry.title for entry in entries}
    navigation["methods.html"] = "Methods"
    renderer = Renderer(site, snapshot, navigation)

    analysis_files = {entry.title: entry.file() for entry in entries}
    for page in (*about_data, methods_page(snapshot, entries)):
        renderer.write(f"{page.key}.html", page, analysis_files, [QUALITY])

    genes = GenePages(snapshot, renderer)
    usages = []
    for entry in entries:
        usage = Usage(entry) if entry.is_drawable and entry.result.job.roles.name in entry.result.run.files else None
        _write_analysis(renderer, genes, entry, usage)
        if usage:
            usages.append(usage)
    genes.write()

    for page in study_pages(snapshot, usages, len(entries)):
        renderer.write(renderer.study_files[page.key], page, analysis_files, [])
    samples = [(name, renderer.study_files[name], study.samples) for name, study in studies_of(snapshot).items()]
    site.write("search-index.js", packed_script({"pages": renderer.searchable, "studies": samples}))


def _write_analysis(renderer: Renderer, genes: GenePages, entry: Entry, usage: Usage | None) -> None:
    result = entry.result
    pages = result.job.module("pages").pages(result) if entry.is_drawable else [stored_page(result)]
    files = {page.key: entry.file(page.key) for page in pages}
    genes.add(entry, files, {page.key: page.title for page in pages})
    if usage:
        changes = Grid(result.frame(result.job.changes), "Findings that were gained or lost.")
        pages[0].sections += sections_of({"Changes since the previous run": [changes]})
        pages[0].sections.append(usage.section())
        pages.append(usage.samples_page())
        files[SAMPLES_KEY] = entry.samples_file
    tables = result.job.all_tables if entry.is_drawable else ()
    for page in pages:
        renderer.write(files[page.key], page, files, tables, entry)
