"""CDF files, text and binary: a chip's layout as its maker, or a custom annotation, defines it."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from exprlake.errors import InputError
from exprlake.formats.affymetrix.binary import Cursor
from exprlake.formats.affymetrix.layout import NO_CELL, ChipLayout

TEXT_START = b"[CDF]"
BINARY_START = b"\x43\0\0\0"
_CELL = np.dtype([("atom", "<i4"), ("x", "<u2"), ("y", "<u2"), ("position", "<i4"), ("pbase", "u1"), ("tbase", "u1")])
_COLUMNS = ("X", "Y", "ATOM", "PBASE", "TBASE")
_COMPLEMENT = np.frombuffer(bytes.maketrans(b"acgt", b"tgca"), np.uint8)
_BLOCK = re.compile(rb"\n\[Unit\d+_Block\d+\]")


def parse_binary_cdf(data: bytes) -> ChipLayout:
    """Read a binary (XDA) CDF. Each block of a unit becomes a probe set."""
    cursor = Cursor(data, "<")
    _, version, columns, rows, units, controls = cursor.numbers("iiHHii")
    if version != 1:
        raise InputError(f"is a binary CDF of version {version}; only version 1 is known")
    cursor.sized()  # the reference sequence
    cursor.take(64 * units + 4 * controls)  # the units' names, and where the control units lie
    names = []
    blocks = []
    end = 0
    for start in np.sort(cursor.array(np.dtype("<i4"), units)).tolist():
        if start < end:
            raise InputError(f"is damaged: two units share byte {start:,}")
        cursor.at = start
        _, _, _, block_count, *_ = cursor.numbers("HBiiiiB")
        for _ in range(block_count):
            _, count, *_, name = cursor.numbers("iiBBii64s")
            names.append(name.partition(b"\0")[0].decode("latin-1"))
            blocks.append(cursor.take(_CELL.itemsize * count))
        end = cursor.at
    cells = pd.DataFrame(np.frombuffer(b"".join(blocks), _CELL))
    cell_counts = [len(block) // _CELL.itemsize for block in blocks]
    return ChipLayout.of(_pair(names, cell_counts, cells), (rows, columns))


def parse_text_cdf(data: bytes) -> ChipLayout:
    """Read a text CDF. Each block of a unit becomes a probe set."""
    chip, *sections = _BLOCK.split(data)
    rows, columns, units = (_number(chip, key) for key in (b"Rows", b"Cols", b"NumberOfUnits"))
    names = []
    blocks = []
    header = b""
    for section in sections:
        settings, _, rest = section.partition(b"\nCellHeader=")
        own_header, *lines = rest.partition(b"\n[")[0].strip().split(b"\n")
        name = _setting(settings, b"Name")
        header = header or own_header
        if len(lines) != _number(settings, b"NumCells") or (lines and own_header != header):
            raise InputError(f"is cut off or damaged in probe set {name}")
        names.append(name)
        blocks.append(lines)
    if len(blocks) < units:
        raise InputError(f"is cut off: it has {len(blocks):,} of its {units:,} probe sets")
    cells = _text_cells(pa.array([line for lines in blocks for line in lines], pa.large_binary()), header)
    return ChipLayout.of(_pair(names, list(map(len, blocks)), cells), (rows, columns), _setting(chip, b"Name"))


def _setting(section: bytes, key: bytes) -> str:
    return section.partition(b"\n" + key + b"=")[2].partition(b"\n")[0].strip().decode("latin-1")


def _number(section: bytes, key: bytes) -> int:
    text = _setting(section, key)
    if not re.fullmatch("[0-9]{1,12}", text):
        raise InputError(f"is cut off or damaged: a section gives no {key.decode()}")
    return int(text)


def _text_cells(lines: pa.Array, header: bytes) -> pd.DataFrame:
    """The columns that a layout needs from the lines of cells, all parsed by one regular expression."""
    headings = header.decode("latin-1").strip().split("\t")
    absent = [name for name in _COLUMNS if name not in headings]
    if absent:
        raise InputError(f"its cells have no column {absent[0]}")
    kinds = {name: "-?[0-9]{1,9}" if name in _COLUMNS[:3] else "[!-~]" for name in _COLUMNS}
    last = max(map(headings.index, _COLUMNS))
    fields = (f"(?P<{name}>{kinds[name]})" if name in kinds else "[^\t]*" for name in headings[: last + 1])
    parsed = pc.extract_regex(lines, "^Cell[0-9]+=" + "\t".join(fields))
    if parsed.null_count:
        line = lines.filter(parsed.is_null())[0].as_py().decode("latin-1")
        raise InputError(f"a cell's line cannot be read: {line.strip()[:60]!r}")
    columns = {name.lower(): parsed.field(name) for name in _COLUMNS}
    numbers = {name: columns.pop(name).cast(pa.string()).cast(pa.int32()) for name in ("x", "y", "atom")}
    bases = {name: np.frombuffer(b"".join(column.to_pylist()), np.uint8) for name, column in columns.items()}
    return pd.DataFrame(numbers | bases)


def _pair(names: list[str], counts: list[int], cells: pd.DataFrame) -> pd.DataFrame:
    """A cell whose base complements the target's is a perfect match, and the other cell of its atom its mismatch."""
    cells = cells.assign(block=np.repeat(np.arange(len(names)), counts)).sort_values(["block", "atom"], kind="stable")
    probe = cells["pbase"].to_numpy() | 0x20  # in lower case
    target = cells["tbase"].to_numpy() | 0x20
    perfect = (probe == _COMPLEMENT[target]) & (probe != target)
    columns = ["block", "atom", "x", "y"]
    pm = cells.loc[perfect, columns].astype(int)
    mm = cells.loc[~perfect, columns].astype(int)
    pairs = pm.merge(mm.drop_duplicates(["block", "atom"]), "left", ["block", "atom"], suffixes=("_pm", "_mm"))
    places = {f"{kind}_{axis}": pairs[f"{axis}_{kind}"].fillna(NO_CELL) for kind in ("pm", "mm") for axis in "xy"}
    return pd.DataFrame(places).assign(name=pd.Series(names, dtype=str).take(pairs["block"]).array)
