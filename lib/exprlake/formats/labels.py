"""Sample labels from any kind of sheet: plain, Excel, CLS, cBioPortal, MAGE-TAB, a series matrix, or a data frame."""

import itertools
import re
from dataclasses import dataclass, field, replace

import pandas as pd

from exprlake.errors import InputError, counted, few
from exprlake.formats import cbioportal, magetab
from exprlake.formats.clinical import gdc_patients, is_gdc_clinical, standard_labels
from exprlake.formats.cls import is_cls, parse_cls
from exprlake.formats.excel import is_workbook
from exprlake.formats.frame_matrix import as_text
from exprlake.formats.geo import is_series_matrix, labels_in
from exprlake.formats.headings import PATIENT_HEADINGS, SAMPLE_HEADINGS, column_name, find_heading, folded
from exprlake.formats.numerals import NO_NUMBER, Numbers, is_numeral, reads_two_ways
from exprlake.formats.sheets import find_sheet, sheet_texts
from exprlake.formats.soft import described_samples, is_soft
from exprlake.formats.text import UNDECODED, Lines

_STUDY_HEADINGS = ("study", "studyid", "studyname")
_NEVER_NUMBERS = (*PATIENT_HEADINGS, "batch", "exclude")
_NO_MEASURE = re.compile(r"(?i)[.,]\d{1,2}[.,]|\s\d{1,2}(\D|$)|inf")
"""A date, a list or infinity, which are spelt like numbers."""
_TCGA_PATIENT = re.compile(r"TCGA-\w\w-\w{4}\b")
_NAMING = (*SAMPLE_HEADINGS, *PATIENT_HEADINGS, "sourcename")


@dataclass
class Labels:
    """Its frames share their rows, and are indexed by line."""

    source: str
    cells: pd.DataFrame
    """A column for each label. An empty cell clears the label; None says nothing of it."""
    names: pd.DataFrame
    """The columns that may name the samples, likeliest first. With none, rows are in the matrix's order."""
    studies: pd.Series | None = None
    merges: bool = False
    """Whether a sample's rows add up, as in an SDRF, and cannot contradict each other."""
    notes: list[str] = field(default_factory=list)


def read_labels(path: str, encoding: str | None = None, decimal: str | None = None) -> Labels:
    """The labels in a file of any kind, with the standard ones that they imply.

    ``encoding`` is that of a text file, and ``decimal`` is "point" or "comma" for numbers that leave it open.
    """
    labels = _as_given(path, encoding, decimal)
    _report_undecodable(labels)
    return _with_standard_labels(labels)


def _as_given(path: str, encoding: str | None, decimal: str | None) -> Labels:
    if not is_workbook(path) and (is_series_matrix(Lines(path)) or is_soft(Lines(path))):
        return _of_series(path)
    text = next(sheet_texts(path, encoding, legible=False), "")
    if is_cls(path, text):
        cells, notes = parse_cls(path, text)
        return Labels(path, cells, cells[[]], notes=notes)
    sheets = [find_sheet(file, ["sourcename"], encoding, legible=False) for file in magetab.sdrf_files(path, text)]
    sheets = sheets or [find_sheet(path, _NAMING, encoding, legible=False)]
    if magetab.is_sdrf(list(sheets[0])):
        names, attributes = zip(*map(magetab.sdrf_labels, sheets), strict=True)
        return Labels(path, _stacked(list(attributes)), _stacked(list(names)), merges=True)
    sheet = sheets[0]
    separator = sheets[0].attrs["separator"]
    sheet.attrs.clear()
    if cbioportal.is_clinical(path, sheet):
        sheet = cbioportal.clinical_labels(path, sheet)
    elif is_gdc_clinical(sheet):
        sheet = gdc_patients(sheet)
    labels = _of_sheet(path, _stacked([_by_own_keys(block) for block in _side_by_side(sheet)]))
    _respell_numbers(labels, Numbers.given(separator, decimal))
    return labels


def frame_labels(frame: pd.DataFrame) -> Labels:
    """Samples are named in a column or by the index."""
    named = frame if isinstance(frame.index, pd.RangeIndex) else frame.reset_index(allow_duplicates=True)
    sheet = pd.DataFrame({i: as_text(named.iloc[:, i]) for i in range(named.shape[1])}, dtype=object)
    sheet.columns = ["" if name == "index" else str(name) for name in named]
    return _with_standard_labels(_of_sheet("the samples frame", sheet.set_axis(range(1, len(sheet) + 1))))


def _report_undecodable(labels: Labels) -> None:
    """Bytes that are not text leave holes. A label can bear that, but not a heading or a sample's name."""
    advice = "Save the file as UTF-8 or as a workbook, or name a sheet's --encoding"
    if any(UNDECODED in str(heading) for heading in labels.cells):
        raise InputError(f"{labels.source}: its header is not UTF-8 text. {advice}.")
    if lines := _lines_with_holes(labels.names.iloc[:, :1]):
        raise InputError(f"{labels.source}: line {lines[0]} is not UTF-8 text. {advice}.")
    if lines := _lines_with_holes(labels.cells):
        labels.notes.append(
            f"{labels.source} has bytes that are not UTF-8 on {counted(len(lines), 'line')} ({few(lines, 3)}), "
            f"which are stored as {UNDECODED}. --encoding reads them properly."
        )


def _lines_with_holes(table: pd.DataFrame) -> list[int]:
    rows = zip(table.index, table.to_numpy().tolist(), strict=True)
    return [line for line, cells in rows if UNDECODED in "".join(filter(None, cells))]


def _with_standard_labels(labels: Labels) -> Labels:
    """Add what the columns imply, such as ``time_months`` for days. A column that is recoded is replaced."""
    cells = labels.cells.reset_index(drop=True)
    studies = None if labels.studies is None else labels.studies.reset_index(drop=True)
    implied, notes = standard_labels(cells, studies)
    if not implied:
        return replace(labels, notes=labels.notes + notes)
    kept = cells.loc[:, [column_name(str(heading)) not in implied for heading in cells]]
    added = pd.DataFrame(implied, dtype=object)
    cells = pd.concat([kept, added.where(added.notna(), None)], axis=1).set_axis(labels.cells.index)
    return replace(labels, cells=cells, notes=labels.notes + notes)


def _of_sheet(source: str, sheet: pd.DataFrame) -> Labels:
    # Xena's own grouping of its samples, which is not the name of a study in the lake.
    sheet = sheet.rename(columns={"_study": "study_group"})
    headings = list(sheet)
    for name in ("study", "sample"):
        if [column_name(heading) for heading in headings].count(name) > 1:
            raise InputError(f"{source}: has two columns named '{name}'.")
    study = find_heading(headings, _STUDY_HEADINGS)
    places = (find_heading(headings, [name]) for name in SAMPLE_HEADINGS)
    naming = [place for place in places if place is not None]
    first = next((i for i in range(len(headings)) if i != study), None)
    if not naming or (first is not None and not headings[first]):
        naming += [i for i in (first, find_heading(headings, ["id", "name", *PATIENT_HEADINGS])) if i is not None]
    naming += [i for i in range(len(headings)) if _has_tcga_barcodes(sheet.iloc[:, i])]
    if not naming:
        raise InputError(f"{source}: needs a column 'sample'.")
    labels = [i for i, name in enumerate(headings) if i != study and column_name(name) not in ("", "sample")]
    names = sheet.iloc[:, list(dict.fromkeys(naming))].fillna("")
    return Labels(source, sheet.iloc[:, labels].copy(), names, None if study is None else sheet.iloc[:, study])


def _has_tcga_barcodes(cells: pd.Series) -> bool:
    return len(cells) > 0 and all(_TCGA_PATIENT.match(cell or "") for cell in cells.head(5))


def _side_by_side(sheet: pd.DataFrame) -> list[pd.DataFrame]:
    """Tables that stand next to each other all start with the same heading for their samples."""
    names = [folded(heading) for heading in sheet]
    starts = [i for i, name in enumerate(names) if name == names[0]] if names[0] in SAMPLE_HEADINGS else [0]
    blocks = [sheet.iloc[:, start:end] for start, end in itertools.pairwise([*starts, len(names)])]
    return [sheet] if len(blocks) == 1 else [block[block.iloc[:, 0] != ""] for block in blocks]


def _by_own_keys(sheet: pd.DataFrame) -> pd.DataFrame:
    """GEOquery's ``characteristics_ch1.2`` columns hold cells like ``age: 61``, with any key in any column."""
    packed = [bool(re.fullmatch(r"characteristics_ch1(\.\d+)?", heading)) for heading in sheet]
    if not any(packed):
        return sheet
    rows = []
    for cells in sheet.loc[:, packed].to_numpy():
        values: dict[str, list[str]] = {}
        for key, value in (pair for cell in cells if cell for pair in labels_in(cell)):
            values.setdefault(key, []).append(value)
        rows.append({key: "; ".join(each) for key, each in values.items()})
    unpacked = pd.DataFrame(rows, index=sheet.index, dtype=object)
    return pd.concat([sheet.loc[:, [not each for each in packed]], unpacked], axis=1)


def _stacked(sheets: list[pd.DataFrame]) -> pd.DataFrame:
    """One below the other, though a heading may repeat within each."""
    numbered = []
    for sheet in sheets:
        repeats = pd.Series(sheet.columns).groupby(sheet.columns).cumcount()
        numbered.append(sheet.set_axis(pd.MultiIndex.from_arrays([sheet.columns, repeats]), axis=1))
    stacked = pd.concat(numbered, sort=False).droplevel(1, axis=1).astype(object)
    return stacked.where(stacked.notna(), None)


def _respell_numbers(labels: Labels, of_sheet: Numbers) -> None:
    """A column of numbers gets decimal points, and empty cells for its dashes and question marks."""
    numeric: dict[int, set[str]] = {}
    for position, (heading, column) in enumerate(labels.cells.items()):
        cells = set(column.dropna()) - NO_NUMBER
        words = sorted(cell for cell in cells if not is_numeral(cell) or _NO_MEASURE.search(cell))
        if folded(str(heading)) in _NEVER_NUMBERS or 3 * len(words) > len(cells) or not cells:
            continue
        if words:
            labels.notes.append(f"Column '{heading}' of {labels.source} is text, as it has {few(map(repr, words), 3)}.")
        else:
            numeric[position] = cells
    given = replace(of_sheet)
    of_sheet.learn(cell for cells in numeric.values() for cell in cells)
    for position, cells in numeric.items():
        column = labels.cells.iloc[:, position]
        own = replace(given)
        own.learn(cell for cell in cells if not reads_two_ways(cell))
        plain = {}
        for cell in sorted(cells):
            try:
                plain[cell] = (own if own.mark else of_sheet).plain(cell)
            except ValueError as error:
                line = column.index[column == cell][0]
                raise InputError(f"{labels.source}: line {line}, {column.name}: {error}.") from None
        labels.cells.isetitem(
            position, pd.Series([cell and plain.get(cell, "") for cell in column], column.index, object)
        )


def _of_series(path: str) -> Labels:
    """A GEO file's descriptions, for values that come in a supplementary file under the samples' titles."""
    described = described_samples(path)
    samples = described.samples
    cells = pd.DataFrame(
        {"geo accession": {name: name for name in samples}} | described.descriptions, samples, dtype=object
    )
    cells = cells.where(cells.notna(), None).set_axis(range(1, len(samples) + 1))
    return Labels(path, cells, cells[[key for key in ("geo accession", "title", "description") if key in cells]])
