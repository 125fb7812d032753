"""cBioPortal's study folders: ``meta_`` files that say what each ``data_`` file is, and the clinical files."""

import re

import pandas as pd

from exprlake.errors import InputError
from exprlake.formats.matrix import Matrix
from exprlake.formats.sheets import find_sheet
from exprlake.formats.text import MISSING, read_text
from exprlake.paths import base_name, files_in, folder_of

_EXPRESSION = "MRNA_EXPRESSION"
_STUDY_FILE = r"(?i)(meta_|data_(mrna|expression|rna|mirna|protein|rppa|clinical|cna|log2|linear|methyl)).*\.txt(\.gz)?"


def is_study_file(path: str) -> bool:
    """Whether a file is named as those of a study folder are."""
    return bool(re.fullmatch(_STUDY_FILE, base_name(path)))


def _profiles(files: list[str]) -> dict[str, dict[str, str]]:
    """By data file, the fields of the meta file that describes it."""
    by_name = {base_name(file).removesuffix(".gz"): file for file in files}
    profiles = {}
    for file in files:
        if is_study_file(file) and base_name(file).startswith("meta_"):
            fields = {key: value.strip() for key, value in re.findall(r"(?m)^(\w+):(.*)$", read_text(file))}
            if "cancer_study_identifier" in fields and fields.get("data_filename") in by_name:
                profiles[by_name[fields["data_filename"]]] = fields
    return profiles


def expression_files(files: list[str]) -> list[str] | None:
    """The one matrix to read of a study folder's files, or None if they are no such folder.

    Its other matrices hold the same samples again, as z-scores or from another platform.
    """
    profiles = _profiles(files)
    if not profiles:
        return None
    matrices = [file for file, fields in profiles.items() if fields.get("genetic_alteration_type") == _EXPRESSION]
    if not matrices:
        raise InputError(f"{folder_of(files[0])}: is a cBioPortal study with no {_EXPRESSION} profile.")

    def drawbacks(file: str) -> tuple[bool, bool, bool]:
        is_standardised = profiles[file].get("datatype") != "CONTINUOUS"
        is_of_microrna = "mirna" in base_name(file)
        is_of_arrays = "seq" not in base_name(file)
        return is_standardised, is_of_microrna, is_of_arrays

    return [min(matrices, key=drawbacks)]


def companions(path: str) -> list[str]:
    """The files beside a data file that bear on how it is read."""
    beside = files_in(folder_of(path)) if is_study_file(path) else []
    return [file for file in beside if is_study_file(file) and re.match("meta_|data_clinical", base_name(file))]


def add_study_facts(path: str, matrix: Matrix) -> None:
    """The study's name, scale and clinical labels, from the files beside the matrix."""
    fields = _profiles([path, *companions(path)]).get(path)
    if not fields:
        return
    kind = fields.get("genetic_alteration_type", _EXPRESSION)
    if kind not in (_EXPRESSION, "PROTEIN_LEVEL"):
        raise InputError(f"{path}: its meta file says that it holds {kind}, not expression.")
    matrix.accession = fields["cancer_study_identifier"]
    matrix.samples_in = None
    matrix.scale = "z-score" if fields.get("datatype") == "Z-SCORE" else None
    matrix.notes.append(f"Values are from {base_name(path)}.")
    clinical = _clinical_sheets(path)
    if "SAMPLE_ID" not in clinical:
        return
    sheet = _joined(clinical)
    for row in sheet[sheet["SAMPLE_ID"].isin(matrix.samples)].to_dict("records"):
        sample = row.pop("SAMPLE_ID")
        for key, value in row.items():
            if value not in MISSING:
                matrix.describe(sample, str(key), value)


def is_clinical(path: str, sheet: pd.DataFrame) -> bool:
    """Whether a sheet is a study folder's file of samples or of patients."""
    return "PATIENT_ID" in sheet and ("clinical" in base_name(path) or "OS_STATUS" in sheet)


def clinical_labels(path: str, sheet: pd.DataFrame) -> pd.DataFrame:
    """A file of samples joined with the file of patients beside it, whichever of the two was given."""
    return _joined(_clinical_sheets(path) | {_level(sheet): sheet})


def _level(sheet: pd.DataFrame) -> str:
    return "SAMPLE_ID" if "SAMPLE_ID" in sheet else "PATIENT_ID"


def _clinical_sheets(path: str) -> dict[str, pd.DataFrame]:
    files = [file for file in companions(path) if re.match(r"data_clinical(_samples?|_patients?)?\.", base_name(file))]
    sheets = [find_sheet(file, ["PATIENT_ID"], legible=False) for file in files]
    return {_level(sheet): sheet for sheet in sheets if "PATIENT_ID" in sheet}


def _joined(sheets: dict[str, pd.DataFrame]) -> pd.DataFrame:
    sheet = sheets.get("SAMPLE_ID", sheets.get("PATIENT_ID"))
    assert sheet is not None
    if len(sheets) == 2:
        patients = sheets["PATIENT_ID"].drop_duplicates("PATIENT_ID").set_index("PATIENT_ID")
        sheet = sheet.join(patients.drop(columns=list(sheet), errors="ignore"), on="PATIENT_ID").fillna("")
    sheet = sheet.rename(columns={"PATIENT_ID": "patient"})
    if "OS_MONTHS" in sheet and "OS_STATUS" in sheet:
        status = sheet["OS_STATUS"].str.upper().str.replace(r"^\d:", "", regex=True)
        event = status.map({"DECEASED": "1", "LIVING": "0", "1": "1", "0": "0"}).fillna("")
        sheet = sheet.assign(time_months=sheet["OS_MONTHS"], event=event)
    return sheet
