"""A simulated series of 54,675 probes by 400 samples, gzipped as GEO serves it. GEOparse reads no series matrix, so it
reads the same values as a family file, of 40 samples; beside our series matrix its time is scaled up. The compendia
have studies of 2,000 probes by 20 samples, with a probe table and a sample sheet.
"""

import logging
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from xopen import xopen

from benchmarks.harness import CORES, Row, command, one_core, r_peer
from exprlake.compendium.ingest.fingerprints import SETTLING_SECONDS
from exprlake.formats.detect import read_matrices
from exprlake.formats.table_writer import delimited_text

PROBES = 54_675
SAMPLES = 400
FAMILY_SAMPLES = 40
STUDIES = (500, 2000)
STUDY_PROBES = 2000
STUDY_SAMPLES = 20
HUGE_SAMPLES = 4000


def measure(scratch: Path) -> Iterator[Row]:
    import GEOparse  # here, so that the writers of files below can be used without it

    values_sg = _values(SAMPLES, PROBES)
    series = scratch / "GSE1_series_matrix.txt.gz"
    family = scratch / "GSE1_family.soft.gz"
    _write_series(series, values_sg)
    _write_family(family, values_sg[:FAMILY_SAMPLES])

    task = "Reading a series matrix"
    ours = one_core(lambda: read_matrices(str(series)))
    yield Row(task, ours, "GEOquery `getGEO`", r_peer("geoquery.R", series)["getGEO"], 3)
    logging.getLogger("GEOparse").disabled = True
    geoparse = one_core(lambda: GEOparse.get_GEO(filepath=str(family), silent=True).pivot_samples("VALUE"), 1)
    yield Row(task, ours, "GEOparse, from the family file", geoparse * SAMPLES / FAMILY_SAMPLES, 3)
    yield Row("Reading a family file", one_core(lambda: read_matrices(str(family))), "GEOparse", geoparse, 3)

    for count in STUDIES:
        data = scratch / f"data{count}"
        arguments = ["ingest", "--lake", scratch / f"lake{count}", *_write_compendium(data, count + 1)]
        late = (data / "matrices" / "GSE0.tsv").rename(data / "GSE0.tsv")
        time.sleep(SETTLING_SECONDS)  # as for any file that was not written this moment
        seconds, gigabytes = command(*arguments)
        yield Row(f"The whole command, for {count:,} studies", seconds * CORES, gigabytes=gigabytes)
        late.rename(data / "matrices" / late.name)
        seconds, gigabytes = command(*arguments)
        yield Row(f"One more study among {count:,}, in wall seconds", seconds, gigabytes=gigabytes)
    seconds, gigabytes = command(*arguments)
    yield Row("The same again, with nothing changed, in wall seconds", seconds, gigabytes=gigabytes)

    _write_wide(scratch / "huge.tsv", values_sg[:100], HUGE_SAMPLES // 100)
    seconds, gigabytes = command("ingest", "--lake", scratch / "huge", "--master", "none", scratch / "huge.tsv")
    yield Row(f"One study of {PROBES:,} probes by {HUGE_SAMPLES:,} samples, with no JVM", seconds, gigabytes=gigabytes)


def _values(samples: int, probes: int) -> np.ndarray:
    return np.random.default_rng(0).normal(8, 2, (samples, probes)).round(5).astype(np.float32)


def _probes(count: int) -> list[str]:
    return [f"{200_000 + i}_at" for i in range(count)]


def _rows(*columns: object) -> bytes:
    return delimited_text(pa.table(list(columns), list(map(str, range(len(columns))))), "\t", header=False)


def _line(*cells: str) -> bytes:
    return "\t".join(cells).encode() + b"\n"


def _write_series(path: Path, values_sg: np.ndarray) -> None:
    names = [f'"GSM{i}"' for i in range(len(values_sg))]
    with xopen(path, "wb", threads=0) as file:
        file.write(_line("!Series_title", '"Simulated"') + _line("!Series_geo_accession", '"GSE1"'))
        file.write(_line("!Sample_title", *names) + _line("!Sample_geo_accession", *names))
        for tag, cell in (("characteristics_ch1", '"tissue: lung"'), ("platform_id", '"GPL570"')):
            file.write(_line(f"!Sample_{tag}", *[cell] * len(names)))
        file.write(_line("!series_matrix_table_begin") + _line('"ID_REF"', *names))
        rows = _rows(_probes(values_sg.shape[1]), *values_sg).splitlines(keepends=True)
        file.writelines(b'"' + row.replace(b"\t", b'"\t', 1) for row in rows)
        file.write(_line("!series_matrix_table_end"))


def _write_family(path: Path, values_sg: np.ndarray) -> None:
    probes = _probes(values_sg.shape[1])
    with xopen(path, "wb", threads=0) as file:
        file.write(b"^SERIES = GSE1\n!Series_title = Simulated\n")
        for i, values in enumerate(values_sg):
            file.write(f"^SAMPLE = GSM{i}\n!Sample_platform_id = GPL570\n#ID_REF = \n#VALUE = RMA\n".encode())
            file.write(b"!sample_table_begin\nID_REF\tVALUE\n" + _rows(probes, values) + b"!sample_table_end\n")


def _write_wide(path: Path, values_sg: np.ndarray, copies: int) -> None:
    with path.open("wb") as file:
        file.write(_line("id", *(f"GSM{i}" for i in range(len(values_sg) * copies))))
        for probe, row in zip(_probes(values_sg.shape[1]), _rows(*values_sg).splitlines(), strict=True):
            file.write(probe.encode() + (b"\t" + row) * copies + b"\n")


def _write_compendium(folder: Path, studies: int) -> list[object]:
    (folder / "matrices").mkdir(parents=True)
    probes = _probes(STUDY_PROBES)
    body = _rows(probes, *_values(STUDY_SAMPLES, STUDY_PROBES))
    sheet = [_line("study", "sample", "disease", "age")]
    for study in range(studies):
        names = [f"GSM{study * STUDY_SAMPLES + i}" for i in range(STUDY_SAMPLES)]
        (folder / "matrices" / f"GSE{study}.tsv").write_bytes(_line("id", *names) + body)
        sheet += [_line(f"GSE{study}", name, ("cancer", "normal")[i % 2], str(40 + i)) for i, name in enumerate(names)]
    (folder / "samples.tsv").write_bytes(b"".join(sheet))
    genes = [f"GENE{i // 2}" for i in range(STUDY_PROBES)]
    (folder / "chip.tsv").write_bytes(_line("probe", "symbol") + _rows(probes, genes))
    return [folder / "matrices", "--samples", folder / "samples.tsv", "--platforms", folder / "chip.tsv"]
