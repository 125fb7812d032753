"""200 HG-U95Av2 arrays as gzipped text, the form that GEO holds: the eight real ones, each with fresh noise 25 times.
The peer reads and normalises all of them. Its quality measures (`mas5calls`, `mas5` and `AffyRNAdeg`, with no NUSE)
run on 4 arrays, and their time is scaled up. The memory rows run with no JVM, so that they show the work itself.
"""

import io
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from isal import igzip

import exprlake as xl
from benchmarks.harness import CORES, Row, command, one_core, r_peer
from exprlake.formats.affymetrix.cel import parse_cel
from exprlake.formats.affymetrix.files import find_arrays, inflated, read_layout
from exprlake.stats.arrays import rma
from tests.shared_data import DATA

REAL = DATA / "cel" / "hgu95av2"
CDF = REAL / "HG_U95Av2_ENTREZG.CDF.gz"
ARRAYS, FEW, PEER_FEW = 200, 20, 4


def measure(scratch: Path) -> Iterator[Row]:
    files = write_arrays(scratch / "cel")
    affy = r_peer("affy.R", REAL / "probes.tsv.gz", scratch / "cel", PEER_FEW)
    peer = "affy `ReadAffy` and `rma`"

    def ingest(name: str, chosen: list[Path]) -> None:
        xl.Lake(scratch / name, master="none").ingest(chosen, cdf=CDF, study="A")

    ingest("compile", files[:3])
    yield Row("RMA, from the files to a matrix", one_core(lambda: rma_of(scratch / "cel"), 1), peer, affy["rma"], 3)
    whole = one_core(lambda: ingest("joint", files), 1)
    yield Row("Ingest: RMA, all quality measures, duplicates and storing", whole, peer, affy["rma"], 3)
    with_quality = affy["rma"] + affy["quality"] * ARRAYS
    seconds, gigabytes = command("ingest", "--lake", scratch / "spark", scratch / "cel", "--cdf", CDF)
    task = "The whole command, with Spark's start"
    yield Row(task, seconds * CORES, "affy, with its quality measures", with_quality, gigabytes=gigabytes)

    xl.Lake(scratch / "trained", master="none").freeze(files[:FEW], cdf=CDF)
    for count in (FEW, ARRAYS):
        lake = shutil.copytree(scratch / "trained", scratch / f"frozen {count}")
        options = ["--cdf", CDF, "--study", "A", "--master", "none"]
        seconds, gigabytes = command("ingest", "--lake", lake, *files[:count], *options)
        yield Row(f"Frozen RMA of {count} arrays, in one process", seconds, gigabytes=gigabytes)


def rma_of(folder: Path) -> np.ndarray:
    layout = read_layout(str(CDF))
    cells = (parse_cel(inflated(file.read())).cells_yx for file in find_arrays([str(folder)]))
    return rma(np.stack([cells_yx[*layout.pm_yx] for cells_yx in cells]), layout.sizes_g)


def write_arrays(folder: Path) -> list[Path]:
    folder.mkdir()
    files, real = [folder / f"GSM{i}.CEL.gz" for i in range(ARRAYS)], find_arrays([str(REAL)])
    numerals = pa.array([f"{tenths / 10:.1f}" for tenths in range(2**20)])
    for first, source in enumerate(real):
        data = inflated(source.read())
        opening, _, rest = data.partition(b"NPIXELS\r\n")
        lines, _, closing = rest.partition(b"\r\n\r\n")
        names = ["x", "y", "mean", "deviation", "pixels"]
        cells = pyarrow.csv.read_csv(
            io.BytesIO(lines),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter="\t"),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        plain = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
        means = parse_cel(data).cells_yx.ravel()
        for i in range(first, ARRAYS, len(real)):
            tenths = (10 * means * np.random.default_rng(i).lognormal(0, 0.05, len(means))).astype(int)
            text = io.BytesIO()
            pyarrow.csv.write_csv(cells.set_column(2, "mean", numerals.take(tenths)), text, plain)
            files[i].write_bytes(igzip.compress(opening + b"NPIXELS\r\n" + text.getvalue() + b"\r\n" + closing, 3))
    return files
