"""A study that comes as one file for each sample: finding the files, naming their samples, and joining them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from pyarrow import fs

from exprlake.errors import InputError, counted, did_you_mean, few
from exprlake.formats import gdc
from exprlake.formats.excel import is_workbook, worksheets
from exprlake.formats.gct import is_gct
from exprlake.formats.geo import is_series_matrix
from exprlake.formats.matrix import Hints, Matrix, check_size
from exprlake.formats.quantifications import QuantificationLayout, layout_of, read_columns, strand_of
from exprlake.formats.rows import peek_rows
from exprlake.formats.soft import is_soft
from exprlake.formats.text import MAX_BYTES, Lines, read_bytes
from exprlake.formats.transcripts import ScaledAbundance, genes_of
from exprlake.paths import base_name, folder_of, locate, open_input

MIN_VALUES_FOR_KERNEL = 2_000_000
"""Fewer are read in less time than Numba takes to start."""

_PROGRAM_FILES = [
    re.compile(rf"(?i){name}(\.(txt|tsv))?(\.(gz|bz2|xz|zst))?")
    for name in (
        r".*star_gene_counts",
        r".*htseq[._]counts",
        r".*genes\.results",
        r"(.*[._-])?quant\.sf",
        r"(.*[._-])?quant\.genes\.sf",
        r"(.*[._-])?abundance\.tsv",
        r".*isoforms\.results",
        r".*ReadsPerGene\.out\.tab",
        r".*genes\.fpkm_tracking",
    )
]
"""The names that programs give their files. Where a folder has several kinds, the first is read."""
_NOT_A_TABLE = re.compile(
    r"(?i).*\.(bw|bigwig|bb|bed|bedgraph|bg|wig|tdf|\w+peak|bam|bai|sam|cram|fq|fastq|fa|fasta|vcf|gtf|gff3?|h5|mtx"
    r"|cel|chp|idat|bgx|log|summary|json|xml|ya?ml|md5|md|pdf|html?|png|jpe?g|tiff?|docx?|sh|py|parcel)(\.(gz|bz2|xz|zst))?"
)
_WHOLE_STUDY = re.compile(r"(?i)\.(h5ad|h5|parquet|gct|res|pcl|cdt|soft|rds|rda|rdata|zip|tar|tgz)(\.\w+)?$")
_BESIDE_SAMPLES = re.compile(
    r"(?i)(readme|licen[cs]e|manifest|gdc_manifest|annotations?|filelist|md5sums?|clinical|exposure|family_history"
    r"|follow_up|pathology_detail|metadata|design|targets|coldata|samples|(gdc_)?sample_?(sheet|info)|SraRunTable)"
    r"(\..*)?|.*Log(\.\w+)?\.out|.*SJ\.out\.tab|.*_series_matrix\..*|GPL\d+.*"
)
_TX2GENE = re.compile(r"(?i)(.*[._-])?(tx2gene|t2g|transcripts?_to_genes?)([._-].*)?")
_NOT_THE_SAMPLE = re.compile(
    r"(?i)((^|[._-]+)(gz|bz2|xz|zst|txt|tsv|csv|tab|xlsx?|out|sf|results|genes?|isoforms|quant|abundance|abund"
    r"|ReadsPerGene|(raw|read|gene|feature|htseq)?_?counts?|htseq|rsem|salmon|kallisto|[fr]pkm|tpm|tracking"
    r"|rna_seq|augmented_star|bam|sorted))+$|ReadsPerGene\.out\.tab.*$"
)
_OPENING_BYTES = 2**12
_STRANDS = ("unstranded", "forward-stranded", "reverse-stranded")


def sample_files(folder: str, below: Sequence[str], is_one_study: bool) -> list[str]:
    """The files of a folder that each hold one sample of a study; none if it is not such a folder.

    Parameters
    ----------
    below
        Its files, and those of its subfolders.
    is_one_study
        Whether the user has said so. Otherwise the files themselves must show it.
    """
    is_one_study = is_one_study or folder.endswith("_RAW")
    own = [file for file in below if folder_of(file) == folder]
    tables = [file for file in own if _may_be_sample(base_name(file))]
    if not is_one_study and not _are_all_samples(own, tables):
        return []

    for pattern in _PROGRAM_FILES:
        files = [file for file in below if pattern.fullmatch(base_name(file))]
        if files and _geo_samples(files) >= _geo_samples(tables):
            return files
    if not tables:
        tables = [file for file in below if _may_be_sample(base_name(file))]
        if not is_one_study and not _are_all_samples(below, tables):
            return []
    return _one_kind(tables) if len(tables) > 1 else []


def files_below(folder: str) -> list[str]:
    """The visible files of a folder and of its subfolders, in order of name."""
    system, inner = locate(folder)
    infos = system.get_file_info(fs.FileSelector(inner, recursive=True))
    names = sorted(info.path.removeprefix(inner).lstrip("/") for info in infos if info.is_file)
    return [f"{folder}/{name}" for name in names if not re.search(r"(^|/)(\.|~\$)", name)]


def open_worksheet(path: str, hints: Hints) -> tuple[Lines, str, list[str]]:
    """The worksheet that is asked for, or else the one with most numbers: its text, its name and notes on it."""
    sheets = {sheet.name: sheet for sheet in worksheets(path)}
    name = hints.worksheet or max(sheets, key=lambda name: sheets[name].numbers, default="")
    if name not in sheets:
        raise InputError(f"{path}: has no worksheet '{name}'.{did_you_mean(name, sheets)}")
    others = [other for other in sheets if other != name and sheets[other].rows]
    lines = Lines(path, [sheets[name].text()])
    notes = list(sheets[name].notes)
    if others and not hints.worksheet:
        notes.append(f"Worksheet '{name}' was read, not {few(others)}; --worksheet chooses another.")
    return lines, name, notes


def is_tx2gene(path: str) -> bool:
    """Whether a file is named like a table of transcripts and their genes."""
    return bool(_TX2GENE.fullmatch(base_name(path)))


def sample_names(files: Sequence[str]) -> list[str]:
    """Each file's sample: its GEO accession, or its name without a program's words, or else its folder.

    >>> sample_names(["d/GSM7_liver_FPKM.txt.gz", "d/GSM8_lung_FPKM.txt.gz"])
    ['GSM7', 'GSM8']
    >>> sample_names(["d/T1/salmon/quant.sf", "d/T2/salmon/quant.sf"])
    ['T1', 'T2']
    """
    parts = [file.split("/") for file in files]
    choices = [[_accession_or_stem(file) for file in files], [_stem(base_name(file)) for file in files]]
    for height in range(2, min(map(len, parts)) + 1):
        choices.append([_stem(each[-height]) for each in parts])
    choices += [[base_name(file) for file in files], ["_".join(each[-2:]) for each in parts]]
    return next((names for names in choices if all(names) and len(set(names)) == len(names)), list(files))


def read_sample_files(
    source: str, files: Sequence[str], hints: Hints, read_table: Callable[[str, Hints], list[Matrix]]
) -> Matrix:
    """One study from its samples' files, with transcripts summed to genes where their genes are known.

    Parameters
    ----------
    source
        The folder, for messages.
    read_table
        Reads a file of no known layout.
    """
    reader = _SampleReader(files, hints, read_table)
    matrix = reader.first
    genes = genes_of(files[0], matrix, hints.tx2gene)
    scaled = None
    if hints.length_scaled:
        if genes is None:
            raise InputError(f"{source}: --length-scaled needs transcripts and their genes; add --tx2gene.")
        scaled = ScaledAbundance(genes)

    width = len(genes.names) if genes else len(matrix.features)
    check_size(source, width, len(files))
    values_sg = np.empty((len(files), width), dtype=np.float32)
    for place, file in enumerate(files):
        columns = reader.next(file, place, must_match=bool(genes)) if place else matrix.values_sg
        if scaled:
            values_sg[place] = scaled.add(*columns)
        else:
            values_sg[place] = genes.total(columns[0]) if genes else columns[0]
    if scaled:
        scaled.to_counts(values_sg)

    matrix.values_sg = values_sg
    matrix.samples = sample_names(files)
    reader.finish(matrix)
    if genes:
        genes.rename(matrix)
    _describe(matrix, files, hints)
    return matrix


class _SampleReader:
    """Reads each file onto the features of the ``first``, which has a row of values for each quantity read."""

    def __init__(self, files: Sequence[str], hints: Hints, read_table: Callable[[str, Hints], list[Matrix]]) -> None:
        self.hints = hints
        self.read_table = read_table
        self._strands = Counter[str]()
        self._incomplete: list[str] = []
        self._extra: dict[int, pd.Series] = {}
        path = self._first_path = files[0]
        lines, self._layout = self._open(path)
        self.first = self._read(path, lines, self._layout)
        self._known_rows = None
        is_plain = self._layout and not is_workbook(path) and hints.decimal != "comma"
        if is_plain and len(files) * len(self.first.features) >= MIN_VALUES_FOR_KERNEL:
            from exprlake.formats.known_rows import KnownRows

            self._known_rows = KnownRows(self.first.features)

    def next(self, path: str, place: int, must_match: bool) -> np.ndarray:
        """Another file's values. Unless its features ``must_match``, those that it lacks are missing."""
        columns = self._quickly(path) if self._known_rows else None
        if columns is not None:
            return columns
        lines, layout = self._open(path)
        self._check_kind(path, layout)
        matrix = self._read(path, lines, layout)
        if matrix.features == self.first.features:
            return matrix.values_sg
        return self._aligned(path, place, matrix, must_match or bool(self.first.program))

    def finish(self, matrix: Matrix) -> None:
        """Add the features that the first file lacks, and say what was read."""
        if self._extra:
            extra_sg = pd.DataFrame(self._extra).T.reindex(range(len(matrix.samples)))
            matrix.features = [*matrix.features, *(name.rstrip("\t") for name in extra_sg.columns)]
            matrix.values_sg = np.hstack([matrix.values_sg, extra_sg.to_numpy(np.float32)])
            for cells in matrix.annotations.values():
                cells += [""] * extra_sg.shape[1]
        if self._incomplete:
            matrix.notes.append(
                f"{counted(len(self._incomplete), 'file')} list other features than the first "
                f"({few(self._incomplete, 3)}); a feature that a file lacks is missing in its sample."
            )
        if self._strands:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in self._strands.items())
            matrix.notes.append(f"Each library's counts are from the column of STAR that fits it: {kinds}.")
        elif self._layout and self._layout.program:
            matrix.notes.append(f"Values are {self._layout.program}'s {self._layout.unit}.")

    def _quickly(self, path: str) -> np.ndarray | None:
        """The values of a file that is written just like the first, as those of one study nearly always are."""
        assert self._known_rows is not None
        data = _whole_file(path)
        opening = data[: data.rfind(b"\n", 0, _OPENING_BYTES) + 1]
        layout = layout_of(*peek_rows(Lines(path, [opening])), self.hints, is_one_sample=True)
        if layout and self.hints.length_scaled:
            layout = layout.with_abundance()
        if layout is None or layout.texts[0] != 0:
            return None
        self._check_kind(path, layout)
        above = sum(map(len, opening.splitlines(keepends=True)[: layout.first_line - 1]))
        body = memoryview(data)[above:]
        columns = self._known_rows.read(body, layout.separator[0], len(layout.header), layout.values)
        return None if columns is None else self._by_strand(layout, columns, self.first.features)

    def _check_kind(self, path: str, layout: QuantificationLayout | None) -> None:
        if layout and self._layout:
            if layout.program != self._layout.program:
                raise self._unlike(path, f"is from {layout.program or 'another program'}")
            if layout.named_unit and self._layout.named_unit not in (None, layout.named_unit):
                raise self._unlike(path, f"holds {layout.named_unit}")

    def _open(self, path: str) -> tuple[Lines, QuantificationLayout | None]:
        lines, layout = _open(path, self.hints)
        if self.hints.length_scaled:
            layout = layout.with_abundance() if layout else None
            if layout is None:
                raise InputError(f"{path}: --length-scaled needs estimated counts, TPM and effective lengths.")
        return lines, layout

    def _read(self, path: str, lines: Lines, layout: QuantificationLayout | None) -> Matrix:
        if layout:
            matrix = read_columns(lines, layout, self.hints)
            matrix.values_sg = self._by_strand(layout, matrix.values_sg, matrix.features)
            return matrix
        matrix, *others = self.read_table(path, self.hints)
        if others or len(matrix.samples) != 1:
            raise InputError(
                f"{path}: has several columns of values ({few(matrix.samples, 6)}), but each file of this study "
                "should hold one sample. Name the other columns with --ignore-columns; or, if each file is a "
                "study, give the files without --study."
            )
        matrix.wording += matrix.samples
        matrix.samples_in = None
        matrix.accession = None
        matrix.descriptions = {}
        return matrix

    def _by_strand(self, layout: QuantificationLayout, columns: np.ndarray, features: list[str]) -> np.ndarray:
        if not layout.has_strands:
            return columns
        strand = strand_of(columns, features)
        self._strands[_STRANDS[strand]] += 1
        return columns[[strand]]

    def _aligned(self, path: str, place: int, matrix: Matrix, must_match: bool) -> np.ndarray:
        wanted = _numbered(self.first.features)
        own = _numbered(matrix.features)
        positions = own.get_indexer(wanted)
        shared = int((positions >= 0).sum())
        if shared == len(wanted) == len(own):
            return matrix.values_sg[:, positions]
        if must_match or 2 * shared < min(len(wanted), len(own)):
            raise self._unlike(
                path, f"has {len(own):,} features, of which {shared:,} are among the first file's {len(wanted):,}"
            )
        self._incomplete.append(base_name(path))
        is_new = ~own.isin(wanted)
        if is_new.any():
            self._extra[place] = pd.Series(matrix.values_sg[0, is_new], own[is_new])
        return np.where(positions >= 0, matrix.values_sg[:, positions], np.nan)

    def _unlike(self, path: str, how: str) -> InputError:
        return InputError(
            f"{path}: {how}, unlike {self._first_path}. It is cut off, or was not quantified in the same way."
        )


def _open(path: str, hints: Hints) -> tuple[Lines, QuantificationLayout | None]:
    lines = open_worksheet(path, hints)[0] if is_workbook(path) else Lines(path)
    if is_series_matrix(lines) or is_soft(lines):
        return lines, None
    rows, separator = peek_rows(lines)
    if not rows or is_gct(rows):
        return lines, None
    return lines, layout_of(rows, separator, hints, is_one_sample=True)


def _whole_file(path: str) -> bytes:
    """One read, where the name shows that there is nothing to unpack."""
    if re.search(r"(?i)\.(sf|tsv|results|tab|txt)$", path):
        with open_input(path) as stream:
            if stream.size() <= MAX_BYTES:
                data: bytes = stream.read()
                if data[:64].isascii():
                    return data
    return read_bytes(path)


def _are_all_samples(files: Sequence[str], tables: list[str]) -> bool:
    """By the files' names and a look at three of the tables among them, as a folder may hold thousands of studies."""
    some = {tables[0], tables[len(tables) // 2], tables[-1]} if tables else set()
    return not any(map(_WHOLE_STUDY.search, files)) and all(map(_holds_one_sample, some))


def _geo_samples(files: list[str]) -> set[str]:
    return {accession for file in files for accession in re.findall(r"^GSM\d+", base_name(file))}


def _holds_one_sample(path: str) -> bool:
    try:
        return _open(path, Hints())[1] is not None
    except InputError:
        return False


def _may_be_sample(name: str) -> bool:
    return not any(pattern.fullmatch(name) for pattern in (_NOT_A_TABLE, _BESIDE_SAMPLES, _TX2GENE))


def _one_kind(files: list[str]) -> list[str]:
    """Where each sample has several files, such as its counts and its FPKM, the most useful kind."""

    def samples_of(chosen: list[str]) -> set[tuple[str, str]]:
        return {(folder_of(file), _accession_or_stem(file)) for file in chosen}

    samples = samples_of(files)
    for word in ("gene", "count", "tpm", "[fr]pkm"):
        if len(files) == len(samples):
            break
        chosen = [file for file in files if re.search(word, base_name(file), re.IGNORECASE)]
        if samples_of(chosen) == samples:
            files = chosen
    return files


def _stem(name: str) -> str:
    return _NOT_THE_SAMPLE.sub("", name).rstrip("._-")


def _accession_or_stem(file: str) -> str:
    accession = re.match(r"GSM\d+", base_name(file))
    return accession[0] if accession else _stem(base_name(file))


def _numbered(features: list[str]) -> pd.Index:
    """Made distinct, by a tab for each time that the name has come before."""
    names = pd.Series(features, dtype=object)
    if names.is_unique:
        return pd.Index(names)
    repeats = names.groupby(names).cumcount()
    return pd.Index([name + "\t" * repeat for name, repeat in zip(names, repeats, strict=True)], dtype=object)


def _describe(matrix: Matrix, files: Sequence[str], hints: Hints) -> None:
    """What the files' names say: of their unit, and of GEO's samples. The GDC's names say nothing without its sheet."""
    matrix.wording.append(base_name(files[0]))
    if hints.gdc_sheet:
        gdc.name_samples(matrix, files, hints.gdc_sheet)
    for sample, file in zip(matrix.samples, files, strict=True):
        stem = _stem(base_name(file))
        if sample.startswith("GSM") and stem.startswith(sample):
            matrix.describe(sample, "title", stem.removeprefix(sample).lstrip("._-"))
