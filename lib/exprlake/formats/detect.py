"""Choosing the reader for a matrix file, by what it holds rather than by its name."""

import re

from exprlake.errors import InputError, did_you_mean, few
from exprlake.formats import cbioportal, gct, magetab
from exprlake.formats.archives import is_archive, unpacked_folder
from exprlake.formats.excel import is_workbook, worksheets
from exprlake.formats.geo import is_series_matrix, read_series_matrix
from exprlake.formats.matrix import Hints, Matrix
from exprlake.formats.parquet import read_parquet
from exprlake.formats.plain_matrix import read_plain_matrix
from exprlake.formats.rows import peek_rows
from exprlake.formats.soft import read_soft
from exprlake.formats.text import Lines
from exprlake.paths import base_name, files_in

_ENDINGS = "gz|bz2|xz|zst|zip|tar|tgz|txt|tsv|csv|tab|soft|annot|parquet|gct|res|pcl|cdt|h5ad|xlsx|xlsm|xlsb|xls|ods"
_NO_MATRIX = re.compile(
    r"(?i)(readme|licen[cs]e)(\..*)?|.*\.(md|pdf|html?|cls|gm[tx]|grp|[ag]tr|(idf|sdrf)\.txt)(\.gz)?"
)
_UNREAD = {
    r"rds|rda|rdata": "an R object; save its matrix with write.table",
    r"gctx|h5|hdf5|loom|mtx": "in a format that is not read; save it as GCT, h5ad or text",
    r"cls|(idf|sdrf)\.txt": "a file of labels; give it after --samples",
}


def read_matrices(path: str, hints: Hints | None = None) -> list[Matrix]:
    """The studies in one file, with rows and columns as the file has them."""
    hints, name = hints or Hints(), path.lower()
    for endings, what in _UNREAD.items():
        if re.search(rf"\.({endings})(\.gz)?$", name):
            raise InputError(f"{path}: is {what}.")
    if is_archive(path):
        return _read_archive(path, hints)
    if is_workbook(path):
        return _read_workbook(path, hints)
    if name.endswith(".parquet"):
        return [read_parquet(path, hints)]
    if name.endswith(".h5ad"):
        from exprlake.formats.h5ad import read_h5ad

        return [read_h5ad(path)]
    matrices = _read_text(Lines(path), hints)
    cbioportal.add_study_facts(path, matrices[0])
    return matrices


def matrix_files(path: str) -> list[str]:
    """A file as it is; of a folder's files, those that may be matrices."""
    files = files_in(path)
    if files == [path]:
        return files
    return cbioportal.expression_files(files) or [file for file in files if not _NO_MATRIX.fullmatch(base_name(file))]


def name_of(path: str) -> str:
    """A file's name without the endings that only tell its format."""
    return re.sub(rf"(?i)(_series_matrix|_family(?=\.soft)|\.({_ENDINGS}))+$", "", base_name(path))


def _read_text(lines: Lines, hints: Hints) -> list[Matrix]:
    if is_series_matrix(lines):
        return [read_series_matrix(lines, hints)]
    if lines.starts_with("^"):
        return read_soft(lines)
    if lines.starts_with("<!doctype", "<html", "<?xml"):
        raise InputError(f"{lines.path}: is a web page or XML, not a matrix. Its download may have failed.")
    rows, separator = peek_rows(lines)
    if not rows:
        raise InputError(f"{lines.path}: is empty.")
    readers = (
        (gct.is_gct, gct.read_gct),
        (gct.is_res, gct.read_res),
        (magetab.is_data_matrix, magetab.read_data_matrix),
    )
    reader = next((read for fits, read in readers if fits(rows)), read_plain_matrix)
    return [reader(lines, rows, separator, hints)]


def _read_workbook(path: str, hints: Hints) -> list[Matrix]:
    sheets = {sheet.name: sheet for sheet in worksheets(path)}
    name = hints.worksheet or max(sheets, key=lambda name: sheets[name].numbers, default="")
    if name not in sheets:
        raise InputError(f"{path}: has no worksheet '{name}'.{did_you_mean(name, sheets)}")
    matrices = _read_text(Lines(path, [sheets[name].text()]), hints)
    matrices[0].notes += sheets[name].notes
    matrices[0].wording.append(name)
    if not hints.worksheet and (others := [other for other in sheets if other != name and sheets[other].rows]):
        matrices[0].notes.append(f"Worksheet '{name}' was read, not {few(others)}; --worksheet chooses another.")
    return matrices


def _read_archive(path: str, hints: Hints) -> list[Matrix]:
    def wanted(member: str) -> bool:
        return not (_NO_MATRIX.fullmatch(base_name(member)) or is_archive(member) or "case_lists/" in member)

    with unpacked_folder(path, wanted) as folder:
        files, matrices = matrix_files(folder), []
        for file in files:
            for matrix in read_matrices(file, hints):
                if len(files) > 1:
                    matrix.part = matrix.accession = matrix.accession or name_of(file)
                matrices.append(matrix)
    if not matrices:
        raise InputError(f"{path}: holds no matrix.")
    return matrices
