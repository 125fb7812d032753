"""Which files to read, from the command and its study sheet."""

from dataclasses import astuple, dataclass, field, replace
from typing import get_args

from exprlake.compendium.ingest.settings import ACCESSION, IngestSettings, Scale, is_accession
from exprlake.compendium.species import latin_name
from exprlake.compendium.studies import fingerprint
from exprlake.errors import InputError, did_you_mean
from exprlake.formats.cbioportal import companions
from exprlake.formats.detect import matrix_files
from exprlake.formats.excel import is_workbook
from exprlake.formats.headings import column_name
from exprlake.formats.matrix import Hints
from exprlake.formats.sheets import read_sheet
from exprlake.formats.text import MISSING, check_length
from exprlake.paths import absolute, file_fingerprint, folder_of

_SCALE_SPELLINGS = {"fpkm": "tpm", "rpkm": "tpm", "count": "counts", "zscore": "z-score", "log2-ratio": "log-ratio"}


@dataclass(frozen=True)
class Request:
    file: str
    """A path or, until it is downloaded, an accession."""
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
    endpoint: str | None = None
    """What the study's follow-up measures."""

    @property
    def is_download(self) -> bool:
        return bool(ACCESSION.fullmatch(self.file))


def source_fingerprint(request: Request) -> str:
    """A hash of all that decides what is read: the file, those that describe it, and the hints."""
    check_length(request.file)
    own, beside = file_fingerprint(request.file), [file_fingerprint(file) for file in companions(request.file)]
    return fingerprint(own, beside, astuple(request.hints)) if beside or request.hints != Hints() else own


def request_for(file: str, settings: IngestSettings, study: str | None = None) -> Request:
    hints = Hints(settings.samples_in, settings.decimal, tuple(settings.ignore_columns), settings.worksheet)
    organism = settings.organism and latin_name(settings.organism)
    return Request(
        file, study or settings.study, None, settings.scale, settings.platforms, hints=hints, organism=organism
    )


def requests_of(settings: IngestSettings, downloads: bool = False) -> list[Request]:
    """The files that are at hand; with ``downloads``, the accessions too."""
    if settings.cdf:
        return []
    # A sheet may lie among the matrices, but one workbook may hold both.
    others = {settings.samples, settings.studies, settings.platforms, settings.genes}
    others -= {file for file in settings.files if is_workbook(file)}
    files = [file for path in settings.files for file in matrix_files(path) if file not in others]
    requests = [request_for(file, settings) for file in dict.fromkeys([*files, *map(str.upper, settings.accessions)])]
    requests += _from_sheet(settings.studies, settings) if settings.studies else []
    return [request for request in requests if downloads or not request.is_download]


def _from_sheet(path: str, settings: IngestSettings) -> list[Request]:
    sheet, folder = read_sheet(path, ["study", "file"], settings.encoding), folder_of(path)
    requests = []
    for line, *cells in sheet.itertuples(name=None):
        row = {column_name(name): cell for name, cell in zip(sheet, cells, strict=True)}
        study, file = row["study"], row["file"].replace("\\", "/")
        if not study or not file:
            raise InputError(f"{path}: line {line} needs both a study and a file.")
        row = {name: cell for name, cell in row.items() if cell not in MISSING and cell != "-"}
        plain = request_for(file.upper() if is_accession(file, folder) else absolute(file, folder), settings, study)
        place = f"{path}: line {line}"
        samples_in = _choice(place, "samples_in", row, ("rows", "columns")) or settings.samples_in
        requests.append(
            replace(
                plain,
                platform=row.get("platform"),
                scale=_choice(place, "scale", row, get_args(Scale)) or settings.scale,
                platforms=absolute(row["annotation"].replace("\\", "/"), folder)
                if "annotation" in row
                else plain.platforms,
                organism=latin_name(row["organism"]) if "organism" in row else plain.organism,
                endpoint=row.get("endpoint"),
                must_match="annotation" in row,
                hints=replace(plain.hints, samples_in=samples_in),
            )
        )
    return list(dict.fromkeys(requests))


def _choice(place: str, column: str, row: dict[str, str], choices: tuple[str, ...]) -> str:
    word = "-".join(row.get(column, "").lower().replace("_", " ").split())
    if (word := _SCALE_SPELLINGS.get(word, word)) and word not in choices:
        raise InputError(f"{place}: unknown {column} '{row[column]}'.{did_you_mean(word, choices)}")
    return word
