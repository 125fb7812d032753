"""500 simulated salmon files of 180,000 transcripts each, summed to 60,000 genes. tximport reads 150 of them, with
`data.table::fread` as its importer, which is over twice as quick as its default. Its time for each further file is
scaled up; its fixed cost is not. Ten files are distinct, and the others are links to them.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.harness import Row, command, one_core, r_peer
from exprlake.formats.detect import folder_samples, read_samples
from exprlake.formats.matrix import Hints
from exprlake.formats.table_writer import delimited_text

FILES = 500
DISTINCT_FILES = 10
PEER_FILES = 150
TRANSCRIPTS = 180_000


def measure(scratch: Path) -> Iterator[Row]:
    folder = scratch / "salmon"
    _write_files(folder)
    peer = r_peer("tximport.R", folder, PEER_FILES)
    for_each_file = (peer["fread"] - peer["fread_of_one"]) / (PEER_FILES - 1)
    peer_seconds = peer["fread_of_one"] + for_each_file * (FILES - 1)

    ours = one_core(lambda: read_samples(str(folder), *folder_samples(str(folder), Hints())), repeats=2)
    yield Row(
        f"Reading {FILES} salmon files and summing their transcripts", ours, "tximport with fread", peer_seconds, 5
    )
    seconds, gigabytes = command("ingest", "--lake", scratch / "lake", "--master", "none", folder)
    yield Row("The whole command, with TMM and storing", seconds, gigabytes=gigabytes)


def _write_files(folder: Path) -> None:
    random = np.random.default_rng(0)
    transcripts = [f"ENST{i:011}.1" for i in range(TRANSCRIPTS)]
    genes = [f"ENSG{i // 3:011}.1" for i in range(TRANSCRIPTS)]
    length = random.integers(400, 6000, TRANSCRIPTS)
    level = random.lognormal(2.5, 2, TRANSCRIPTS) * (random.random(TRANSCRIPTS) < 0.5)
    for sample in range(FILES):
        file = folder / f"S{sample:03}" / "quant.sf"
        file.parent.mkdir(parents=True)
        if sample >= DISTINCT_FILES:
            file.hardlink_to(folder / f"S{sample % DISTINCT_FILES:03}" / "quant.sf")
            continue
        reads = (level * random.gamma(5, 0.2, TRANSCRIPTS)).round(3)
        effective = (length - random.uniform(150, 250, TRANSCRIPTS)).round(3)
        tpm = (1e6 * reads / effective / (reads / effective).sum()).round(6)
        columns = {"Name": transcripts, "Length": length, "EffectiveLength": effective, "TPM": tpm, "NumReads": reads}
        file.write_bytes(delimited_text(pa.table(columns), "\t", header=True))
    pairs = pa.table({"TXNAME": transcripts, "GENEID": genes})
    (folder / "tx2gene.tsv").write_bytes(delimited_text(pairs, "\t", header=True))
