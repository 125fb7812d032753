"""MAGE-TAB: data matrices, and IDF and SDRF files as sample sheets."""

import re

import pandas as pd

from exprlake.errors import InputError, few
from exprlake.formats.headings import folded, is_statistic
from exprlake.formats.matrix import Hints, Matrix
from exprlake.formats.matrix_body import Body
from exprlake.formats.numerals import Numbers, is_numeral
from exprlake.formats.rows import Row, split_rows
from exprlake.formats.text import Lines
from exprlake.paths import absolute, files_in, folder_of

NAMING_COLUMNS = (
    *("arraydatafile", "hybridizationname", "assayname", "scanname", "normalizationname", "derivedarraydatafile"),
    *("samplename", "sourcename", "extractname", "labeledextractname"),
)
"""Those by which a matrix may name its samples; nearest to the array first."""
_REFERENCE = re.compile(r"(hybridi[sz]ation|assay|scan|normali[sz]ation|sample)ref")
_MAIN_QUANTITIES = re.compile(r".*(chpsignal|avgsignal|rma|value|normalized|logratio|normalizedcount)|signal")
_ATTRIBUTE = re.compile(r"(?i)(characteristics?|factor\s*value|comment(?=\s*\[\s*sample_))\s*\[(.*?)\].*")
_PLAIN_ATTRIBUTES = {"arraydesignref": "array design", "materialtype": "material type", "label": "label"}


def is_data_matrix(rows: list[Row]) -> bool:
    """Whether the first row names hybridisations and the second the quantity in each column."""
    if len(rows) < 3 or not _REFERENCE.fullmatch(folded(rows[0].cells[0])):
        return False
    return not any(map(is_numeral, rows[1].cells[1:]))


def read_data_matrix(lines: Lines, rows: list[Row], separator: str, hints: Hints) -> Matrix:
    """Read a data matrix. Of the quantities that each hybridisation has, it takes that of expression."""
    header = rows[0].trimmed
    ignored = {folded(name) for name in hints.ignore_columns}
    columns: dict[str, list[int]] = {}
    for i in range(1, len(header)):
        if header[i] and not {folded(header[i]), folded(rows[1].cell(i))} & ignored:
            columns.setdefault(rows[1].cell(i), []).append(i)
    measures = [name for name in columns if not is_statistic(re.sub(r"(?<=[a-zP])(?=[A-Z][a-z])", " ", name))]
    if len(measures) > 1:
        measures = [name for name in measures if _MAIN_QUANTITIES.fullmatch(folded(name))] or measures
    if len(measures) != 1:
        raise InputError(
            f"{lines.path}: cannot tell which quantity is the expression among {few(columns, 12)}. "
            "Name the others with --ignore-columns."
        )
    lines.skip_to(rows[1].line + 1)
    matrix = Body(header, [0], columns[measures[0]], Numbers.given(separator, hints.decimal)).read(lines)
    # A full reference, such as Affymetrix:CompositeSequence:HG-U133A:1007_s_at, ends in the probe's own name.
    matrix.features = [re.sub(r"^.*:(CompositeSequence|Reporter):.*:", "", name) for name in matrix.features]
    matrix.samples_in = None
    matrix.two_colour = "ratio" in measures[0].lower()
    if others := [name for name in columns if name != measures[0]]:
        matrix.notes.append(f"Values are {measures[0]}, not {few(others)}.")
    return matrix


def sdrf_files(path: str, text: str) -> list[str]:
    """The SDRF files that an IDF names; none if the text is not an IDF."""
    if not re.search(r'(?im)^"?(sdrf ?file|investigation ?title)"?\s*\t', text):
        return []
    rows = [row for row in split_rows(path, text, "\t") if folded(row.cells[0]) == "sdrffile"]
    names = [name for row in rows for name in row.cells[1:] if name]
    if not names:
        raise InputError(f"{path}: is an IDF that names no SDRF File.")
    beside = files_in(folder_of(path))
    files = [absolute(name, folder_of(path)) for name in names]
    return [f"{file}.gz" if file not in beside and f"{file}.gz" in beside else file for file in files]


def is_sdrf(headings: list[str]) -> bool:
    """An SDRF starts from its sources, and goes on to their attributes or their arrays."""
    names = [folded(heading) for heading in headings]
    return "sourcename" in names and any(_ATTRIBUTE.fullmatch(h) or folded(h) in NAMING_COLUMNS[:3] for h in headings)


def sdrf_labels(sheet: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns that name samples, and the labels. Headings repeat, so a qualifier goes by its position."""
    names: dict[str, pd.Series] = {}
    labels: list[pd.Series] = []
    spellings: dict[str, str] = {}
    key: str | None = None  # of the label that the next qualifiers belong to
    ontology: pd.Series | None = None
    for position, heading in enumerate(sheet):
        cells = sheet.iloc[:, position]
        name = folded(heading)
        if name == "termsourceref":
            ontology = cells
        elif name == "termaccessionnumber":
            if ontology is not None:  # a bare number means nothing without its ontology
                cells = cells.mask(cells.str.isdigit() & (ontology != ""), ontology + ":" + cells)
            if key:
                labels.append(cells.rename(f"{key} accession"))
        else:
            ontology = None
            if not name.startswith("unit"):
                key = _label_key(heading, spellings)
            elif key:
                key = f"{key} unit"
            if key:
                labels.append(cells.rename(key))
            if name in NAMING_COLUMNS:
                names.setdefault(name, cells.rename(heading))
    ordered = [names[name] for name in NAMING_COLUMNS if name in names]
    return pd.concat(ordered, axis=1), pd.concat(labels, axis=1)


def _label_key(heading: str, spellings: dict[str, str]) -> str | None:
    """The label that an SDRF column gives, or None if it gives none.

    ``Characteristics [OrganismPart]`` and ``Factor Value[ORGANISM_PART]`` are both ``organism part``. ``spellings``
    gains each label's first spelling, which later columns then share.
    """
    if attribute := _ATTRIBUTE.fullmatch(heading):
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", attribute[2].strip()).lower()
        return spellings.setdefault(folded(words), words)
    name = folded(heading)
    # Later nodes have a material type of their own, such as total RNA.
    if name == "materialtype" and name in spellings:
        return None
    key = "source name" if name == "sourcename" else _PLAIN_ATTRIBUTES.get(name)
    return key and spellings.setdefault(name, key)
