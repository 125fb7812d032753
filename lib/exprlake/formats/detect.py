"""Choosing the reader for a matrix file, by what it holds rather than by its name."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from exprlake.errors import InputError
from exprlake.formats import cbioportal, gct, gdc, magetab, recount3
from exprlake.formats.archives import is_archive, unpacked_folder
from exprlake.formats.excel import is_workbook
from exprlake.formats.geo import SkippedPart, is_series_matrix, read_series_matrix
from exprlake.formats.matrix import Hints, Matrix
from exprlake.formats.parquet import read_parquet
from exprlake.formats.plain_matrix import read_plain_matrix
from exprlake.formats.quantifications import layout_of
from exprlake.formats.rows import peek_rows
from exprlake.formats.sample_files import files_below, is_tx2gene, open_worksheet, read_sample_files, sample_files
from exprlake.formats.soft import is_soft, read_soft, soft_lines
from exprlake.formats.text import Lines
from exprlake.formats.transcripts import sum_transcripts
from exprlake.paths import base_name, files_in

_ENDINGS = (
    "gz|bz2|xz|zst|zip|tar|tgz|txt|tsv|csv|tab|soft|annot|parquet|gct|res|pcl|cdt|h5ad|h5|xlsx|xlsm|xlsb|xls|ods"
    "|rds|rda|rdata"
)
_NO_MATRIX = re.compile(
    r"(?i)(readme|licen[cs]e)(\..*)?|.*\.(md|pdf|html?|cls|gm[tx]|grp|gtf|[ag]tr|(idf|sdrf)\.txt)(\.gz)?"
)
_NF_CORE_COUNTS = re.compile(r"\w+\.merged\.gene_counts\.tsv(\.gz)?")
_UNREAD = {
    r"gctx|h5|hdf5|loom|mtx": "in a format that is not read; save it as GCT, h5ad or text",
    r"cls|(idf|sdrf)\.txt": "a file of labels; give it after --samples",
}


def read_matrices(path: str, hints: Hints | None = None) -> list[Matrix]:
    """The studies in one file, with rows and columns as the file has them."""
    hints = hints or Hints()
    if is_archive(path):
        return _read_archive(path, hints)
    matrices = _read_file(path, hints)
    if hints.tx2gene:
        for matrix in matrices:
            if matrix.program is None or len(matrix.samples) > 1:
                sum_transcripts(path, matrix, hints.tx2gene)
    return matrices


def read_samples(source: str, files: Sequence[str], hints: Hints) -> Matrix:
    """The study of a folder whose ``files`` each hold one sample."""
    return read_sample_files(source, files, hints, _read_file)


def matrix_files(path: str) -> list[str]:
    """A file as it is; of a folder's files, those that may be matrices."""
    files = files_in(path)
    return files if files == [path] else _matrices_among(files)


def folder_samples(
    folder: str, hints: Hints, is_one_study: bool = False, others: Collection[str] = ()
) -> tuple[list[str], Hints]:
    """The files of a folder that each hold one sample of a study; none for any other folder.

    The hints come back with the table of transcripts and the GDC sample sheet that lie among those files.
    ``others`` are files that the user has named for another purpose.
    """
    folder = folder.rstrip("/")
    own = files_in(folder)
    if own == [folder] or _chosen_by_layout(own):
        return [], hints
    below = [file for file in files_below(folder) if file not in others]
    if not own and _chosen_by_layout(below):
        return [], hints
    tx2gene = hints.tx2gene or next(filter(is_tx2gene, below), None)
    gdc_sheet = hints.gdc_sheet or next(filter(gdc.has_sheet_name, below), None)
    return sample_files(folder, below, is_one_study), replace(hints, tx2gene=tx2gene, gdc_sheet=gdc_sheet)


def companions(path: str) -> list[str]:
    """The other files that bear on how a file is read."""
    return cbioportal.companions(path) or recount3.companions(path)


def is_archs4(path: str) -> bool:
    """Whether a file is plain HDF5, of which only ARCHS4's is read: by ``formats.archs4``, as it is so large."""
    return path.lower().endswith((".h5", ".hdf5"))


def name_of(path: str) -> str:
    """A file's name without the endings that only tell its format."""
    return re.sub(rf"(?i)(_series_matrix|_family(?=\.soft)|(?-i:_RAW)|\.({_ENDINGS}))+$", "", base_name(path))


def _matrices_among(files: list[str]) -> list[str]:
    candidates = [file for file in files if not _NO_MATRIX.fullmatch(base_name(file)) and not is_tx2gene(file)]
    return _chosen_by_layout(files) or candidates


def _chosen_by_layout(files: list[str]) -> list[str]:
    """The folders of cBioPortal, recount3 and nf-core hold one study in many files, of which one has its values."""
    return (
        cbioportal.expression_files(files)
        or [file for file in files if recount3.is_gene_sums(file)]
        or [file for file in files if _NF_CORE_COUNTS.fullmatch(base_name(file))][:1]
    )


def _read_file(path: str, hints: Hints) -> list[Matrix]:
    name = path.lower()
    for endings, what in _UNREAD.items():
        if re.search(rf"\.({endings})(\.gz)?$", name):
            raise InputError(f"{path}: is {what}.")
    if is_workbook(path):
        return _read_workbook(path, hints)
    if name.endswith(".parquet"):
        return [read_parquet(path, hints)]
    if name.endswith(".h5ad"):
        from exprlake.formats.h5ad import read_h5ad  # these two are slow to import

        return [read_h5ad(path)]
    if re.search(r"\.(rds|rda|rdata)(\.gz)?$", name):
        from exprlake.formats.r_objects import read_r_objects

        return read_r_objects(path, hints)
    if recount3.is_gene_sums(path):
        return [recount3.read_gene_sums(path, hints)]
    lines = Lines(path)
    if is_soft(lines):
        return read_soft(soft_lines(path))
    matrices = _read_text(lines, hints)
    cbioportal.add_study_facts(path, matrices[0])
    return matrices


def _read_text(lines: Lines, hints: Hints) -> list[Matrix]:
    path = lines.path
    if is_series_matrix(lines):
        return read_series_matrix(lines, hints)
    if is_soft(lines):
        return read_soft(lines)
    if lines.starts_with("<!doctype", "<html", "<?xml"):
        raise InputError(f"{path}: is a web page or XML, not a matrix. Its download may have failed.")
    rows, separator = peek_rows(lines)
    if not rows:
        raise InputError(f"{path}: is empty.")
    if gct.is_gct(rows):
        return [gct.read_gct(lines, rows, separator, hints)]
    if gct.is_res(rows):
        return [gct.read_res(lines, rows, separator, hints)]
    if magetab.is_data_matrix(rows):
        return [magetab.read_data_matrix(lines, rows, separator, hints)]
    if layout_of(rows, separator, hints):
        matrix = read_samples(path, [path], hints)
        matrix.accession = matrix.samples[0]
        return [matrix]
    return [read_plain_matrix(lines, rows, separator, hints)]


def _read_workbook(path: str, hints: Hints) -> list[Matrix]:
    lines, name, notes = open_worksheet(path, hints)
    matrices = _read_text(lines, hints)
    matrices[0].wording.append(name)
    matrices[0].notes += notes
    return matrices


def _read_archive(path: str, hints: Hints) -> list[Matrix]:
    def wanted(member: str) -> bool:
        is_useless = _NO_MATRIX.fullmatch(base_name(member)) and not re.search(r"\.(MD|gtf)\.gz$", member)
        return not (is_useless or is_archive(member) or "case_lists/" in member)

    with unpacked_folder(path, wanted) as folder:
        samples, own_hints = folder_samples(folder, hints, is_one_study="_RAW." in base_name(path))
        if samples:
            return [read_samples(folder, samples, own_hints)]
        files = _matrices_among(files_below(folder))
        matrices = [matrix for file in files for matrix in _read_member(file, hints, len(files) > 1)]
    if not matrices:
        raise InputError(f"{path}: holds no matrix.")
    return matrices


def _read_member(file: str, hints: Hints, is_one_of_several: bool) -> list[Matrix]:
    try:
        matrices = read_matrices(file, hints)
    except SkippedPart:
        return []
    for matrix in matrices:
        matrix.wording.append(base_name(file))
        if is_one_of_several:
            matrix.accession = matrix.accession or name_of(file)
            matrix.part = matrix.accession
    return matrices
