"""What the barcodes and clinical tables of TCGA, TARGET, GTEx, the GDC and Xena say of a sample."""

import re

import numpy as np
import pandas as pd

from exprlake.formats.endpoints import follow_up
from exprlake.formats.headings import SAMPLE_HEADINGS, column_name, find_heading
from exprlake.formats.matrix import Matrix
from exprlake.formats.text import MISSING

_BARCODE = re.compile(r"(?i)(TCGA[-._]\w\w[-._]\w{4}|TARGET[-._]\d\d[-._][A-Z\d]{6})[-._](\d\d)(?:[A-Z]?(?:[-._].*)?)")
_GTEX_SAMPLE = re.compile(r"(?i)(GTEX[-._][A-Z\d]{4,5})[-._]\d{4}[-._].*")
_SAMPLE_CODES = {
    **dict.fromkeys(("01", "02", "05", "08"), ("cancer", "tissue")),
    **dict.fromkeys(("03", "40", "42"), ("cancer", "blood")),
    **dict.fromkeys(("04", "09", "41"), ("cancer", "bone marrow")),
    **dict.fromkeys(("06", "07"), ("cancer", "metastasis")),
    "10": ("normal", "blood"),
    "11": ("normal", "tissue"),
    "12": ("normal", "tissue"),
    "13": ("normal", "cell line"),
    "14": ("normal", "bone marrow"),
    "20": ("other", "cell line"),
    "50": ("cancer", "cell line"),
    **dict.fromkeys(("60", "61"), ("cancer", "xenograft")),
}
"""The disease and material of each code in characters 14 and 15 of a TCGA barcode."""
_SAMPLE_TYPES = {
    r"(primary|recurrent)( solid)? tumou?r|additional - new primary": ("cancer", "tissue"),
    r"(additional )?metastatic": ("cancer", "metastasis"),
    r".*blood( derived)? cancer - bone marrow": ("cancer", "bone marrow"),
    r".*blood( derived)? cancer - (peripheral )?blood": ("cancer", "blood"),
    r"solid tissue normal|normal tissue": ("normal", "tissue"),
    r"blood derived normal": ("normal", "blood"),
    r"bone marrow normal": ("normal", "bone marrow"),
    r"cell lines?|control analyte": ("other", "cell line"),
    r".*xenograft tissue": ("cancer", "xenograft"),
}
"""The same in the words of the GDC's and Xena's column ``sample_type``."""
_GDC_ENTITY = re.compile(r"^(project|cases|demographic|diagnoses|treatments|follow_ups|exposures)\.")
_GDC_PATIENTS = ("cases_submitter_id", "case_submitter_id", "submitter_id")
_NOT_IN_GDC = MISSING | {"--", "not reported", "Not Reported"}


def barcode_labels(sample: str) -> dict[str, str]:
    """What a sample's name says, if it is a barcode of TCGA, TARGET or GTEx.

    >>> barcode_labels("TCGA.A7.A0CE.11A.21R")
    {'patient': 'TCGA-A7-A0CE', 'disease': 'normal', 'material': 'tissue'}
    """
    barcode = _BARCODE.fullmatch(sample) or _GTEX_SAMPLE.fullmatch(sample)
    if not barcode:
        return {}
    labels = {"patient": re.sub(r"[._]", "-", barcode[1].upper())}
    if barcode.re is _GTEX_SAMPLE:
        labels["disease"] = "normal"
    elif barcode[2] in _SAMPLE_CODES:
        labels["disease"], labels["material"] = _SAMPLE_CODES[barcode[2]]
    return labels


def add_clinical_labels(matrix: Matrix) -> None:
    """Add the standard labels that a matrix's barcodes and its own descriptions imply."""
    derived: dict[str, dict[str, str]] = {}
    for sample in matrix.samples:
        for key, value in barcode_labels(sample).items():
            derived.setdefault(key, {})[sample] = value
    if derived:
        matrix.notes.append(f"The samples' barcodes gave the labels {', '.join(derived)}.")

    keys = {column_name(key): key for key in matrix.descriptions}
    for name, values in derived.items():
        key = keys.get(name, name)
        matrix.descriptions[key] = values | matrix.descriptions.get(key, {})
    if keys:
        labels, notes = standard_labels(pd.DataFrame(matrix.descriptions, dtype=object))
        matrix.notes += notes
        for name, cells in labels.items():
            matrix.descriptions[keys.get(name, name)] = {
                str(sample): cell for sample, cell in cells.dropna().items() if cell
            }


def standard_labels(table: pd.DataFrame, cohorts: pd.Series | None = None) -> tuple[dict[str, pd.Series], list[str]]:
    """The standard labels that a table of text implies, by name, and notes on how they were read."""
    labels, notes = follow_up(table, cohorts)
    names = [column_name(str(heading)) for heading in table]
    if "sample_type" in names:
        types = table.iloc[:, names.index("sample_type")]
        meanings = {text: _meaning_of_type(text) for text in types.dropna().unique() if text not in MISSING}
        # Other sheets use this heading for words of their own.
        if meanings and all(meanings.values()):
            for place, name in enumerate(("disease", "material")):
                if name not in names:
                    labels[name] = types.map({text: both[place] for text, both in meanings.items() if both})
                    notes.append(f"The label {name} is from the sample type.")
    return labels, notes


def _meaning_of_type(text: str) -> tuple[str, str] | None:
    return next((both for pattern, both in _SAMPLE_TYPES.items() if re.fullmatch(pattern, text.lower())), None)


def is_gdc_clinical(sheet: pd.DataFrame) -> bool:
    """Whether a sheet is the GDC's ``clinical.tsv``, in any of its layouts."""
    names = {column_name(heading) for heading in sheet}
    # Tables of samples that were made from it have the same ids, but must keep their rows.
    is_of_samples = find_heading(list(sheet), [*SAMPLE_HEADINGS, "samplesubmitterid", "sampletype"]) is not None
    return bool(names & {"case_id", "cases_case_id"}) and not is_of_samples and _patient_column(sheet) is not None


def _patient_column(sheet: pd.DataFrame) -> int | None:
    """The first of the columns that may hold the patients' names and is not empty."""
    names = [column_name(heading) for heading in sheet]
    places = (names.index(name) for name in _GDC_PATIENTS if name in names)
    return next((place for place in places if not sheet.iloc[:, place].isin(_NOT_IN_GDC).all()), None)


def gdc_patients(sheet: pd.DataFrame) -> pd.DataFrame:
    """The GDC's clinical table with a row for each patient, in the column ``patient``.

    It comes with a row for each treatment, repeats some headings, and has hundreds of empty columns.
    """
    id_column = _patient_column(sheet)
    headings = ["patient" if place == id_column else _GDC_ENTITY.sub("", name) for place, name in enumerate(sheet)]
    sheet = sheet.mask(sheet.isin(_NOT_IN_GDC), "").set_axis(headings, axis=1)
    sheet = sheet.loc[:, (sheet != "").any().to_numpy()]
    sheet = sheet.loc[:, ~sheet.columns.duplicated()]
    patient_of_row, _ = pd.factorize(sheet["patient"])
    patients = sheet.iloc[np.unique(patient_of_row, return_index=True)[1]].copy()
    for heading, cells in sheet.items():
        if (cells.to_numpy() != patients[heading].to_numpy()[patient_of_row]).any():
            merge = _latest if column_name(str(heading)).startswith("days_to_last") else _joined
            patients[heading] = cells.groupby(patient_of_row).agg(merge).to_numpy(object)
    return patients


def _joined(cells: pd.Series) -> str:
    return "; ".join({cell.lower(): cell for cell in cells.tolist() if cell}.values())


def _latest(cells: pd.Series) -> str:
    days = pd.to_numeric(cells, errors="coerce")
    return "" if days.isna().all() else str(cells.iloc[int(days.argmax())])
