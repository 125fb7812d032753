"""Which sources to read, from the command and its study sheet."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import get_args

from exprlake.compendium.ingest.settings import ACCESSION, IngestSettings, Scale, is_accession
from exprlake.compendium.species import latin_name
from exprlake.errors import InputError, did_you_mean
from exprlake.formats import gdc
from exprlake.formats.detect import folder_samples, matrix_files
from exprlake.formats.excel import is_workbook
from exprlake.formats.headings import column_name
from exprlake.formats.matrix import Hints
from exprlake.formats.sheets import read_sheet
from exprlake.formats.text import MISSING
from exprlake.paths import absolute, files_in, folder_of

_SCALE_SPELLINGS = {"fpkm": "tpm", "rpkm": "tpm", "count": "counts", "zscore": "z-score", "log2-ratio": "log-ratio"}


@dataclass(frozen=True)
class Split:
    """How one matrix becomes several studies."""

    column: str
    names: tuple[tuple[str, ...], ...] = ()
    """The sample sheet's columns that may name the samples; none if the matrix file has the label itself."""
    labels: tuple[str, ...] = ()
    """The sheet's cells of ``column``."""


@dataclass(frozen=True)
class Request:
    """One source, and all that the user has said of it."""

    file: str
    """A file, the folder of ``members`` or, until it is downloaded, an accession."""
    study: str | None = None
    platform: str | None = None
    scale: str | None = None
    platforms: str | None = None
    """A probe table or a folder of them."""
    must_match: bool = False
    """The probe table was named for this very study, so that a mismatch is a mistake."""
    hints: Hints = field(default_factory=Hints)
    offered_table: bool = False
    """The probe table came with a download, and may well name no genes."""
    organism: str | None = None
    """A Latin name."""
    unit: str | None = None
    """A study sheet's own word for the values, which is evidence of their scale."""
    endpoint: str | None = None
    """What the study's follow-up measures."""
    members: tuple[str, ...] = ()
    """For a study that has a file for each sample, those files."""
    ncbi_counts: str | None = None
    """For a series matrix that has no values, NCBI's counts for its series."""
    split: Split | None = None
    where: str | None = None
    """A condition on ARCHS4's fields."""
    stored_elsewhere: frozenset[str] = frozenset()
    """Samples of a GEO series to leave out, because a related series has them."""

    @property
    def is_download(self) -> bool:
        return bool(ACCESSION.fullmatch(self.file))


def request_for(file: str, settings: IngestSettings, study: str | None = None) -> Request:
    """A source with the settings of the command."""
    hints = Hints(
        samples_in=settings.samples_in,
        decimal=settings.decimal,
        ignore_columns=tuple(settings.ignore_columns),
        worksheet=settings.worksheet,
        assay=settings.assay,
        tx2gene=settings.tx2gene,
        length_scaled=settings.length_scaled,
    )
    return Request(
        file,
        study or settings.study,
        scale=settings.scale,
        platforms=settings.platforms,
        hints=hints,
        organism=latin_name(settings.organism) if settings.organism else None,
        where=settings.where,
    )


def requests_of(settings: IngestSettings, downloads: bool = False) -> list[Request]:
    """The sources that are at hand; with ``downloads``, the accessions too."""
    if settings.cdf:
        return []
    # A sheet may lie among the matrices, but one workbook may hold both.
    sheets = {settings.samples, settings.studies, settings.platforms, settings.genes, settings.tx2gene}
    others = {sheet for sheet in sheets if sheet and not (is_workbook(sheet) and sheet in settings.files)}
    paths = [path for path in dict.fromkeys(settings.files) if path not in others]

    if settings.study and len(paths) > 1:
        requests = [_of_sample_files(paths, settings)]
    else:
        requests = [each for path in paths for each in _of_path(request_for(path, settings), others)]
    requests += [request_for(accession.upper(), settings) for accession in settings.accessions]
    if settings.studies:
        requests += _from_sheet(settings.studies, settings)
    if settings.samples and any(request.members for request in requests) and gdc.is_sample_sheet(settings.samples):
        requests = [_with_gdc_sheet(request, settings.samples) for request in requests]
    return [request for request in dict.fromkeys(requests) if downloads or not request.is_download]


def _of_path(request: Request, others: Collection[str]) -> list[Request]:
    """A file as it is. A folder is one study of its samples' files, or else a study for each matrix."""
    if request.is_download or files_in(request.file) == [request.file]:
        return [request]
    members, hints = folder_samples(request.file, request.hints, bool(request.study), others)
    if members:
        return [replace(request, members=tuple(members), hints=hints)]
    files = [file for file in matrix_files(request.file) if file not in others]
    if not files and request.study:
        return [request]  # to be refused with the other faulty sources
    return [replace(request, file=file) for file in files]


def _of_sample_files(paths: list[str], settings: IngestSettings) -> Request:
    """Files or folders that the user has listed as one study's samples."""
    folder = folder_of(paths[0])
    while "/" in folder[1:] and not all(path.startswith(f"{folder}/") for path in paths):
        folder = folder_of(folder)
    request = request_for(folder, settings)
    members = []
    for path in paths:
        members += folder_samples(path, request.hints, is_one_study=True)[0] or matrix_files(path)
    return replace(request, members=tuple(members))


def _with_gdc_sheet(request: Request, sheet: str) -> Request:
    return replace(request, hints=replace(request.hints, gdc_sheet=sheet)) if request.members else request


def _from_sheet(path: str, settings: IngestSettings) -> list[Request]:
    sheet = read_sheet(path, ["study", "file"], settings.encoding)
    headings = [column_name(heading) for heading in sheet]
    requests = []
    for line, *cells in sheet.itertuples(name=None):
        row = dict(zip(headings, cells, strict=True))
        requests += _of_path(_from_row(f"{path}: line {line}", row, folder_of(path), settings), ())
    return requests


def _from_row(place: str, row: dict[str, str], folder: str, settings: IngestSettings) -> Request:
    study = row["study"]
    file = row["file"].replace("\\", "/")
    if not study or not file:
        raise InputError(f"{place} needs both a study and a file.")
    row = {name: cell for name, cell in row.items() if cell not in MISSING and cell != "-"}
    source = file.upper() if is_accession(file, folder) else absolute(file, folder)
    request = request_for(source, settings, study)
    if "annotation" in row:
        request = replace(request, platforms=absolute(row["annotation"].replace("\\", "/"), folder), must_match=True)
    samples_in = _choice(place, "samples_in", row, ("rows", "columns")) or settings.samples_in
    return replace(
        request,
        platform=row.get("platform"),
        organism=latin_name(row["organism"]) if "organism" in row else request.organism,
        unit=row.get("unit"),
        endpoint=row.get("endpoint"),
        scale=_choice(place, "scale", row, get_args(Scale)) or settings.scale,
        hints=replace(request.hints, samples_in=samples_in),
    )


def _choice(place: str, column: str, row: dict[str, str], choices: tuple[str, ...]) -> str:
    word = "-".join(row.get(column, "").lower().replace("_", " ").split())
    word = _SCALE_SPELLINGS.get(word, word)
    if word and word not in choices:
        raise InputError(f"{place}: unknown {column} '{row[column]}'.{did_you_mean(word, choices)}")
    return word
