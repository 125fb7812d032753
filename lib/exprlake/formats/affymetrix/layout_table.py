"""Layouts as tables, with a row per probe: its set, its cell, and perhaps its mismatch and its sequence."""

import re

import numpy as np
import pandas as pd

from exprlake.errors import InputError, few
from exprlake.formats.affymetrix.layout import NO_CELL
from exprlake.formats.headings import find_heading, folded
from exprlake.formats.numerals import whole_number
from exprlake.formats.sheets import sheet_in
from exprlake.formats.text import MISSING, decode

_HEADINGS = {
    "name": ("probeset", "probe_set", "probe_set_name", "probe_set_id", "probeset_id"),
    "pm_x": ("pm_x", "x", "probe_x"),
    "pm_y": ("pm_y", "y", "probe_y"),
    "mm_x": ("mm_x",),
    "mm_y": ("mm_y",),
    "position": ("probe_interrogation_position", "position", "probe"),
    "sequence": ("sequence", "probe_sequence"),
}
_LONGEST_SEQUENCE = 100


def parse_layout_table(path: str, data: bytes, required: tuple[str, ...]) -> pd.DataFrame:
    """Columns under the keys of ``_HEADINGS``, in order of position where the table gives one."""
    sheet = sheet_in(path, [decode(data)], _HEADINGS["pm_x"])
    places = {key: find_heading(list(sheet), list(map(folded, names))) for key, names in _HEADINGS.items()}
    if absent := [key for key in required if places[key] is None]:
        shown = few((repr(heading[:30]) for heading in sheet), 8)
        raise InputError(f"as a table of probes it needs a column '{_HEADINGS[absent[0]][0]}'; it has {shown}")
    columns = {key: sheet.iloc[:, place] for key, place in places.items() if place is not None}
    probes = pd.DataFrame(columns).astype(str)
    for key in ("pm_x", "pm_y", "mm_x", "mm_y"):
        probes[key] = _coordinates(columns[key], optional=key.startswith("mm")) if key in columns else NO_CELL
    if "sequence" in probes:
        sequences = probes["sequence"].str.upper().str[:_LONGEST_SEQUENCE]
        probes["sequence"] = sequences.where(sequences.str.fullmatch("[A-Z]*"), "")
    if "position" in probes and probes["position"].str.fullmatch("[0-9]{1,9}").all():
        probes = probes.iloc[np.argsort(probes["position"].astype("int64[pyarrow]").to_numpy(np.int64), kind="stable")]
    return probes


def _coordinates(column: pd.Series, optional: bool) -> np.ndarray:
    codes, cells = pd.factorize(column)
    numbers = [str(NO_CELL) if optional and cell in MISSING else whole_number(cell) for cell in cells]
    for cell, number in zip(cells, numbers, strict=True):
        if not re.fullmatch("-1|[0-9]{1,9}", number):
            line = (column == cell).idxmax()
            raise InputError(f"line {line}: {column.name} is {cell[:30]!r}, and not a cell's place")
    return np.array(numbers, dtype=np.int64)[codes]
