"""A simulated matrix of the size of Xena's TCGA and GTEx compendium: 60,498 genes by 19,131 samples of
log2(TPM + 0.001), gzipped, in 93 groups of up to about 1,200 samples. Its genes repeat 500 distinct rows. With no JVM
every task runs in the one process, so the peak memory is that of the largest task. It needs 13 GB of disk.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from isal import igzip

from benchmarks.harness import Row, command
from exprlake.formats.table_writer import delimited_text

GENES = 60_498
SAMPLES = 19_131
GROUPS = 93
DISTINCT_ROWS = 500


def measure(scratch: Path) -> Iterator[Row]:
    matrix = scratch / "compendium_rsem_gene_tpm.gz"
    sheet = scratch / "phenotype.tsv"
    _write(matrix, sheet)
    options = ["--samples", sheet, "--split-by", "category", "--master", "none"]
    seconds, gigabytes = command("ingest", "--lake", scratch / "lake", matrix, *options)
    yield Row(f"Splitting {GENES:,} genes by {SAMPLES:,} samples into studies", seconds, gigabytes=gigabytes)


def _write(matrix: Path, sheet: Path) -> None:
    """Each distinct row is compressed once, as a gzip file may be any number of members."""
    random = np.random.default_rng(0)
    samples = [f"SAMPLE-{i:05}" for i in range(SAMPLES)]
    share_of_group = 1 / np.arange(5, GROUPS + 5)
    groups = random.choice(GROUPS, SAMPLES, p=share_of_group / share_of_group.sum())
    pd.DataFrame({"sample": samples, "category": [f"group {n}" for n in groups]}).to_csv(sheet, sep="\t", index=False)

    level_g = random.lognormal(-1, 3, (DISTINCT_ROWS, 1))
    tpm_gs = level_g * random.gamma(2, 0.5, (DISTINCT_ROWS, SAMPLES))
    tpm_gs[tpm_gs < 0.3] = 0
    row_of_gene = np.arange(GENES) % DISTINCT_ROWS
    tpm_gs *= 1e6 / (np.bincount(row_of_gene) @ tpm_gs)
    rows = []
    for tpm_s in tpm_gs:
        cells = delimited_text(pa.table({"value": np.log2(tpm_s + 0.001).round(4)}), "\t", header=False)
        rows.append(igzip.compress(b"\t" + cells[:-1].replace(b"\n", b"\t") + b"\n"))
    with matrix.open("wb") as file:
        file.write(igzip.compress("\t".join(["sample", *samples]).encode() + b"\n"))
        for gene, row in enumerate(row_of_gene):
            file.write(igzip.compress(f"ENSG{gene:011}.1".encode()) + rows[row])
