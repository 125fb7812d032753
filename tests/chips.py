"""A small simulated chip, and writers for every form of its arrays and its layout."""

import gzip
import struct
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from exprlake.formats.affymetrix.layout import ChipLayout

ROWS, COLUMNS, CHIP = 64, 90, "Toy-1"
SCANNER = "[0..46160]  toy:CLS=4733 RWS=4733 XIN=3  YIN=3  VE=17  2.0 08/24/01 15:28:22  \x14  \x14 {} \x14  \x14 6"


@cache
def probes():
    """A row per pair, with its planted effects. Each mismatch lies under its perfect match."""
    random = np.random.default_rng(0)
    sizes = [1, 2, 3, 4, 20, *[11] * 200, *[16] * 40]
    rows = pd.DataFrame({"name": np.repeat([f"{1000 + i}_at" for i in range(len(sizes))], sizes)})
    y, x = np.divmod(random.permutation(ROWS // 2 * COLUMNS)[: len(rows)], COLUMNS)
    bases = random.choice(list("ACGT"), (len(rows), 25))
    levels = np.where(random.random(len(sizes)) < 0.45, random.uniform(6, 12, len(sizes)), 0)
    return rows.assign(
        pm_x=x,
        pm_y=2 * y,
        mm_x=x,
        mm_y=2 * y + 1,
        sequence=list(map("".join, bases)),
        position=rows.groupby("name").cumcount(),
        level=np.repeat(levels, sizes),
        effect=random.normal(0, 0.6, len(rows)),
        stickiness=0.2 * (np.isin(bases, ["G", "C"]).sum(axis=1) - 12.5),
    )


@cache
def layout():
    return ChipLayout.of(probes(), (ROWS, COLUMNS))


def scan(seed, shift=0.0, noise=0.15):
    """One array's cells, to one decimal. ``shift`` is added to each probe's log2 signal."""
    random, rows = np.random.default_rng([1, seed]), probes()
    biology = random.normal(0, 0.2, rows["name"].nunique())[rows["name"].factorize()[0]]
    signal = 2 ** (rows["level"] + rows["effect"] + biology + shift + random.normal(0, noise, len(rows)))
    cells = random.normal(70, 4, (ROWS, COLUMNS))
    for kind, share in (("pm", 1), ("mm", 0.15)):
        stray = 2 ** (4.5 + rows["stickiness"] + random.normal(0, 0.25, len(rows)))
        cells[rows[f"{kind}_y"], rows[f"{kind}_x"]] += share * signal + stray
    return cells.round(1)


def _header(cells, chip):
    rows, columns = cells.shape
    corners = "".join(f"GridCorner{corner}=1 1\n" for corner in ("UL", "UR", "LR", "LL"))
    scanner = SCANNER.format(f"{chip}.1sq" if chip else "")
    return f"Cols={columns}\nRows={rows}\n{corners}DatHeader={scanner}\nAlgorithm=Percentile\nAlgorithmParameters=\n"


def text_cel(cells, chip=CHIP):
    lines = "".join(f"{x:3}\t{y:3}\t{value:.1f}\t10.5\t 25\n" for (y, x), value in np.ndenumerate(cells))
    lists = "".join(f"\n[{name}]\nNumberCells=0\nCellHeader=X\tY\n" for name in ("MASKS", "OUTLIERS", "MODIFIED"))
    heading = f"[INTENSITY]\nNumberCells={cells.size}\nCellHeader=X\tY\tMEAN\tSTDV\tNPIXELS\n"
    return f"[CEL]\nVersion=3\n\n[HEADER]\n{_header(cells, chip)}\n{heading}{lines}{lists}".replace(
        "\n", "\r\n"
    ).encode()


def binary_cel(cells, chip=CHIP):
    texts = b"".join(struct.pack("<i", len(text)) + text.encode() for text in (_header(cells, chip), "Percentile", "x"))
    body = np.zeros(cells.size, "<f4,<f4,<i2")
    body["f0"] = cells.ravel()
    return struct.pack("<5i", 64, 4, *cells.shape, cells.size) + texts + struct.pack("<4i", 2, 0, 0, 0) + body.tobytes()


def calvin_cel(cells, chip=CHIP):
    def narrow(value):
        return struct.pack(">i", len(value)) + value

    def wide(text):
        return struct.pack(">i", len(text)) + text.encode("utf-16-be")

    def header(kind, parameters, parents):
        listed = b"".join(
            wide(f"affymetrix-{name}") + narrow(value.encode("utf-16-be") + b"\0\0") + wide("text/plain")
            if isinstance(value, str)
            else wide(f"affymetrix-{name}") + narrow(struct.pack(">i", value)) + wide("text/x-calvin-integer-32")
            for name, value in parameters.items()
        )
        opening = narrow(kind) + narrow(b"id") + wide("") + wide("en-US") + struct.pack(">i", len(parameters))
        return opening + listed + struct.pack(">i", len(parents)) + b"".join(parents)

    parent = header(b"affymetrix-calvin-scan-acquisition", {"scan-date": "2001-08-24T15:28:22"}, [])
    own = {"array-type": chip or "", "cel-rows": cells.shape[0], "cel-cols": cells.shape[1]}
    data = header(b"affymetrix-calvin-intensity", own, [parent])
    data = struct.pack(">BBiI", 59, 1, 1, 10 + len(data)) + data
    data += struct.pack(">IIi", 0, len(data) + 16, 5) + wide("")
    sets = [("Intensity", 6, cells.astype(">f4")), ("StdDev", 6, np.ones(cells.size, ">f4"))]
    sets += [
        ("Pixel", 2, np.ones(cells.size, ">i2")),
        ("Outlier", 2, np.ones(0, ">i2")),
        ("Mask", 2, np.ones(0, ">i2")),
    ]
    for name, code, values in sets:
        heading = wide(name) + struct.pack(">iI", 0, 1) + wide(name)
        heading += struct.pack(">BiI", code, values.itemsize, values.size)
        first = len(data) + 8 + len(heading)
        data += struct.pack(">II", first, first + values.nbytes) + heading + values.tobytes()
    return data


def _units():
    """Each set's cells as (atom, x, y, probe base, target base), last atom first and mismatch first."""
    for name, rows in probes().groupby("name"):
        pairs = [
            ((row.position, row.mm_x, row.mm_y, "A", "A"), (row.position, row.pm_x, row.pm_y, "t", "A"))
            for row in rows[::-1].itertuples()
        ]
        yield name, [cell for pair in pairs for cell in pair]


@cache
def text_cdf():
    units = list(_units())
    text = f"[CDF]\nVersion=GC3.0\n\n[Chip]\nName=17a\nRows={ROWS}\nCols={COLUMNS}\nNumberOfUnits={len(units)}\n"
    text += "\n[QC1]\nNumberCells=1\nCellHeader=X\tY\nCell1=0\t0\n"
    for number, (name, cells) in enumerate(units):
        text += f"\n[Unit{number}]\nName=NONE\nNumCells={len(cells)}\n\n[Unit{number}_Block1]\nName={name}\n"
        text += f"NumCells={len(cells)}\nCellHeader=X\tY\tFEAT\tPBASE\tTBASE\tATOM\tREGION\n"
        text += "".join(f"Cell{i}={x}\t{y}\t\t{p}\t{t}\t{atom}\t\n" for i, (atom, x, y, p, t) in enumerate(cells, 1))
    return text.replace("\n", "\r\n").encode()


@cache
def binary_cdf():
    units = [
        struct.pack("<HBiiiiB", 1, 2, len(cells) // 2, 1, len(cells), 0, 2)
        + struct.pack("<iiBBii64s", len(cells) // 2, len(cells), 2, 2, 0, 0, name.encode())
        + b"".join(struct.pack("<iHHicc", atom, x, y, 0, p.encode(), t.encode()) for atom, x, y, p, t in cells)
        for name, cells in _units()
    ]
    starts = 24 + 68 * len(units) + np.cumsum([0, *map(len, units[:-1])])
    opening = struct.pack("<iiHHiii", 67, 1, COLUMNS, ROWS, len(units), 0, 0)
    return opening + bytes(64 * len(units)) + starts.astype("<i4").tobytes() + b"".join(units)


def probe_table(columns=("name", "position", "pm_x", "pm_y", "mm_x", "mm_y", "sequence")):
    return probes()[list(columns)].rename(columns={"name": "Probe Set Name"}).to_csv(sep="\t", index=False).encode()


def put(path, data):
    """Compressed if its name says so."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data, 1, mtime=0) if path.suffix == ".gz" else data)
    return path


def folder_of_arrays(folder, seeds):
    """``GSM<seed>.CEL`` for each seed."""
    for seed in seeds:
        put(Path(folder, f"GSM{seed}.CEL"), binary_cel(scan(seed)))
    return Path(folder)
