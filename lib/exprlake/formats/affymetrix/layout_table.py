"""Tables with a row per probe: its set, its cell, and perhaps its mismatch and its sequence."""

import io

import numpy as np
import pandas as pd

from exprlake.errors import InputError, few
from exprlake.formats.affymetrix.layout import NO_CELL
from exprlake.formats.headings import column_name
from exprlake.formats.rows import separator_of
from exprlake.formats.text import decode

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


def parse_layout_table(data: bytes, required: tuple[str, ...]) -> pd.DataFrame:
    """Columns under the keys of ``_HEADINGS``, in order of position where the table gives one."""
    separator = separator_of(decode(data[:4096]))
    try:
        table = pd.read_csv(io.BytesIO(data), sep=separator, dtype=str, na_filter=False, encoding_errors="replace")
    except ValueError as error:
        raise InputError(f"is neither a CDF nor a table of probes ({str(error).strip()})") from error
    headings = {column_name(heading): heading for heading in table}
    found = {key: next((headings[n] for n in names if n in headings), None) for key, names in _HEADINGS.items()}
    if absent := [key for key in required if found[key] is None]:
        shown = few((repr(heading[:30]) for heading in table), 8)
        raise InputError(f"as a table of probes it needs a column '{_HEADINGS[absent[0]][0]}'; it has {shown}")
    probes = pd.DataFrame({key: table[heading].str.strip() for key, heading in found.items() if heading})
    for key in ("pm_x", "pm_y", "mm_x", "mm_y"):
        text = probes[key] if key in probes else pd.Series("", probes.index, str)
        text = text.mask(text.isin(["", "NA"]), str(NO_CELL)) if key.startswith("mm") else text
        if not (whole := text.str.fullmatch("-1|[0-9]{1,9}")).all():
            row = int(np.argmin(whole))
            raise InputError(f"line {row + 2}: {found[key]} is {text.iloc[row][:30]!r}, and not a cell's place")
        probes[key] = text.astype("int64[pyarrow]").to_numpy(np.int64)
    if "sequence" in probes:
        sequences = probes["sequence"].str.upper().str[:_LONGEST_SEQUENCE]
        probes["sequence"] = sequences.where(sequences.str.fullmatch("[A-Z]*"), "")
    if "position" in probes and probes["position"].str.fullmatch("[0-9]{1,9}").all():
        probes = probes.iloc[np.argsort(probes["position"].astype("int64[pyarrow]").to_numpy(np.int64), kind="stable")]
    return probes
