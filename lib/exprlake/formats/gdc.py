"""The sample sheet of a download from the Genomic Data Commons, whose files are named by ids that name no sample."""

import re
from collections import Counter
from collections.abc import Sequence

from exprlake.errors import InputError, counted, few
from exprlake.formats.headings import column_name
from exprlake.formats.matrix import Matrix
from exprlake.formats.sheets import find_sheet
from exprlake.paths import base_name, folder_of

_HEADINGS = {"file_id", "file_name", "case_id", "sample_id"}
_OF_THE_FILE = ("file_id", "file_name", "data_category", "data_type", "sample_id")


def has_sheet_name(path: str) -> bool:
    """Whether a file is named as the GDC names its sample sheets."""
    return bool(re.match(r"(?i)gdc_sample_sheet", base_name(path)))


def is_sample_sheet(path: str) -> bool:
    """Whether a file has the headings of the GDC's sample sheet, whatever it is called."""
    try:
        sheet = find_sheet(path, ["File Name"], legible=False)
    except InputError:
        return False
    return _HEADINGS.issubset(map(column_name, sheet))


def name_samples(matrix: Matrix, files: Sequence[str], sheet_path: str) -> None:
    """Name each file's sample by the sheet, and give it the sheet's labels.

    A sample that was sequenced more than once keeps each library, the later ones as ``NAME_2`` and so on.
    """
    sheet = find_sheet(sheet_path, ["File Name"], legible=False).rename(columns=column_name)
    if absent := sorted(_HEADINGS - set(sheet)):
        raise InputError(f"{sheet_path}: is not a GDC sample sheet, as it has no column {few(absent)}.")
    rows = sheet.to_dict("records")
    by_name = {row["file_name"].removesuffix(".gz"): row for row in rows}
    by_id = {row["file_id"]: row for row in rows}

    seen = Counter[str]()
    unlisted = []
    for place, file in enumerate(files):
        row = by_name.get(base_name(file).removesuffix(".gz")) or by_id.get(base_name(folder_of(file)))
        if row is None:
            unlisted.append(base_name(file))
            continue
        labels = {str(key): _pooled(cell) for key, cell in row.items()}
        sample = labels["sample_id"].split(", ")[0]
        seen[sample] += 1
        if seen[sample] > 1:
            sample = f"{sample}_{seen[sample]}"
        matrix.samples[place] = sample
        _describe(matrix, sample, labels)

    if unlisted:
        matrix.notes.append(f"{base_name(sheet_path)} does not list {few(unlisted, 3)}, so the file names the sample.")
    if repeated := [sample for sample, count in seen.items() if count > 1]:
        matrix.notes.append(f"{counted(len(repeated), 'sample')} with several files, each kept: {few(repeated, 3)}.")
    if lacking := len(rows) - seen.total():
        matrix.notes.append(f"{base_name(sheet_path)} lists {counted(lacking, 'more file')}, which were not read.")


def _pooled(cell: str) -> str:
    """A pooled sample has a value for each of its parts, and they mostly agree."""
    return ", ".join(dict.fromkeys(part.strip() for part in cell.split(",")))


def _describe(matrix: Matrix, sample: str, labels: dict[str, str]) -> None:
    for key, value in labels.items():
        if key not in _OF_THE_FILE:
            matrix.describe(sample, "patient" if key == "case_id" else key, value)
    kind = (labels.get("tissue_type") or labels.get("sample_type", "")).lower()
    is_normal = bool(re.search(r"\bnormal", kind))
    is_cancer = bool(re.search("tumor|cancer|metasta", kind))
    if is_normal != is_cancer:
        matrix.describe(sample, "disease", "normal" if is_normal else "cancer")
