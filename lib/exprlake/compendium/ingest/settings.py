"""What ``ingest`` can be told."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, ValidationInfo, field_validator, model_validator

from exprlake.compendium.arrays.settings import ArrayIngestSettings
from exprlake.paths import absolute, base_name
from exprlake.settings import File, Files, Settings, Words

Scale = Literal["linear", "ratio", "counts", "tpm", "log10", "log10-ratio", "log2", "log-ratio", "z-score"]
_CEL = re.compile(r"(?i)\.cel(\.gz)?$")
ACCESSION = re.compile(r"(?i)(GSE|GDS|[SED]RP)[0-9]+|recount3:[a-z0-9_]+")
NCBI_FILES = "https://ftp.ncbi.nlm.nih.gov"


def _from_here(path: str | None, info: ValidationInfo) -> str | None:
    return path and absolute(path, (info.context or {}).get("folder"))


def _web_address(url: str) -> str:
    if not re.match("https?://", url):
        raise ValueError("should start with https:// or http://")
    return absolute(url).rstrip("/")


def _refuse_secrets(setting: str, url: str) -> None:
    """Settings are stored with each run, and addresses are printed. This message must not repeat the address."""
    if re.search("[@?#]", url):
        raise ValueError(f"--{setting.replace('_', '-')} may not hold a user name, a password, a token or a query")


Address = Annotated[str, AfterValidator(_web_address)]


class _SourceSettings(Settings):
    files: Files = []
    """Matrix files, archives or folders of them; a folder with a file for each sample; accessions to download; or
    with `cdf`, CEL files."""
    studies: File = None
    """A study sheet: `study` and `file`, and optionally `platform`, `scale`, `annotation`, `samples_in`, `organism`
    and `endpoint`."""
    samples: File = None
    """Labels: a sheet with `sample` and perhaps `study`, or a CLS, cBioPortal clinical, IDF or SDRF file. Given
    alone, it relabels stored studies."""
    platforms: File = None
    """A probe-to-gene table, or a folder of them. A matrix that matches none has gene symbols for row names."""
    genes: File = None
    """A table of symbols and aliases, such as NCBI's gene_info."""
    study: str | None = None
    """The study's name, for one matrix or for its samples' files; by default its accession or else its file name.
    Where a source gives several studies, it goes before their names."""
    split_by: str | None = None
    """Make a study of each value of this label, which is a column of the sample sheet or is in the file itself."""
    where: str | None = None
    """For ARCHS4, a SQL condition on its samples' fields, such as `source_name_ch1 ilike '%lung%'`."""
    tx2gene: File = None
    """A table of transcripts and their genes, or a GTF file, by which transcripts are summed."""
    length_scaled: bool = False
    """Make genes' counts from their transcripts' abundances, as tximport's lengthScaledTPM, instead of summing."""
    scale: Scale | None = None
    """The scale of the values; by default it is worked out."""
    organism: str | None = None
    """The species, such as `mouse` or `Danio rerio`; by default the file or its genes tell it."""
    samples_in: Literal["rows", "columns"] | None = None
    """Where a matrix has its samples; by default in columns, unless the sample sheet shows otherwise."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, for files that leave `1,234` or `1.234` open. The other mark then sets thousands apart."""
    ignore_columns: Words = []
    """Columns of a matrix that are not samples, besides those that are recognised."""
    worksheet: str | None = None
    """The worksheet that holds the matrix; by default the one with the most numbers."""
    assay: str | None = None
    """The assay to read of an R object; by default its counts, or else its first."""
    encoding: str | None = None
    """The encoding of the sample and study sheets, such as `cp1252` or `utf-16`; by default UTF-8."""
    accessions: Words = []
    """Studies to download: GEO series (GSE) and DataSets (GDS) with their platforms, and recount3's projects (SRP,
    ERP, DRP, or as in `recount3:BRCA` those of TCGA and GTEx)."""
    download: Annotated[list[Literal["genes", "go"]], *get_args(Words)[1:]] = []
    """Also fetch `genes` (NCBI's human gene table, stored as by --genes) or `go` (the Gene Ontology, as GMT files)."""
    cache: Annotated[str | None, BeforeValidator(_from_here)] = None
    """Where downloads are kept; by default `~/.cache/exprlake`. It may be on object storage, and on a cluster every
    node must see it."""
    ncbi_url: Address = NCBI_FILES
    """NCBI's file server, or a mirror of it."""
    go_url: Address = "https://current.geneontology.org"
    """A release of the Gene Ontology."""
    recount3_url: Address = "https://recount-opendata.s3.amazonaws.com/recount3/release"
    """recount3's server, or a mirror of it."""
    recount3_annotation: Literal["G026", "G029", "F006", "R109", "ERCC", "SIRV", "M023"] | None = None
    """recount3's set of genes; by default GENCODE 26 for human and M23 for mouse."""
    dry_run: bool = False
    """Show what would be read and write a draft sample sheet, leaving the lake as it is."""
    draft: File = None
    """Where a dry run writes its draft; by default `samples.draft.tsv`, or the next free name. It replaces
    only a draft that has not been edited."""


class IngestSettings(ArrayIngestSettings, _SourceSettings):
    """Fields are listed from the last base to the first."""

    @model_validator(mode="before")
    @classmethod
    def _read_names(cls, given: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """Tell accessions from files, and name a study of CEL files after its one folder or archive."""

        def as_list(value: Any) -> list[Any]:
            return list(value) if isinstance(value, list | tuple) else [value]

        for name in ("ncbi_url", "go_url", "recount3_url"):
            _refuse_secrets(name, str(given.get(name, "")))
        folder = (info.context or {}).get("folder")
        files = as_list(given.get("files", []))
        accessions = [name for name in files if is_accession(name, folder)]
        others = [name for name in files if name not in accessions]
        if given.get("cdf") and not given.get("study") and len(others) == 1 and not _CEL.search(str(others[0])):
            name = base_name(absolute(str(others[0]), folder))
            given = given | {"study": re.sub(r"(?i)(_RAW)?\.tar$", "", name)}
        return given | {"files": others, "accessions": [*as_list(given.get("accessions", [])), *accessions]}

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            b" ".decode(encoding or "utf-8", "ignore")
        except LookupError:
            raise ValueError("there is no such encoding") from None
        return encoding

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self._check_arrays()
        sources = len(self.accessions) + bool(self.files)
        if self.study and sources != 1:
            raise ValueError("--study names one study, so it goes with one matrix, one accession or its samples' files")
        if self.split_by and (self.cdf or not (self.files or self.accessions or self.studies)):
            raise ValueError("--split-by goes with a matrix")
        if self.where and not self.studies and not any(file.lower().endswith((".h5", ".hdf5")) for file in self.files):
            raise ValueError("--where chooses among ARCHS4's samples, so it goes with its HDF5 file")
        if self.genes and "genes" in self.download:
            raise ValueError("Give --genes or --download genes, not both")
        if strays := [name for name in self.accessions if not ACCESSION.fullmatch(name)]:
            raise ValueError(
                f"{strays[0]} is not the accession of a GEO series (GSE), a DataSet (GDS) or a recount3 project"
            )
        return self

    def _check_arrays(self) -> None:
        if not self.cdf:
            stray = [name for name in ArrayIngestSettings.model_fields if getattr(self, name)]
            if stray or any(_CEL.search(file) for file in self.files):
                raise ValueError("CEL files need their chip's layout: add --cdf")
        elif not self.files or self.studies or self.accessions or self.scale:
            raise ValueError("--cdf goes with CEL files, and not with --studies, --scale or accessions")
        elif not self.study:
            raise ValueError("Name the study of these CEL files with --study")

    @property
    def names_studies(self) -> bool:
        return any((self.files, self.accessions, self.studies))

    @property
    def names_input(self) -> bool:
        return self.names_studies or any((self.samples, self.platforms, self.genes, self.download))


def is_accession(name: Any, folder: str | None = None) -> bool:
    """A bare word like GSE10072, unless there is a file or folder of that name."""
    return isinstance(name, str) and bool(ACCESSION.fullmatch(name)) and not Path(absolute(name, folder)).exists()
