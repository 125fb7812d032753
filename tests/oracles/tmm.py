"""Count matrices for TMM. ``python -m tests.oracles.tmm`` stores edgeR's factors for them in ``tmm.json``."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tests.reads import counts, with_fractions

ANSWERS = Path(__file__).with_suffix(".json")


def cases():
    """Genes by samples."""
    plain = counts(3000, 6).to_numpy()
    skewed = plain.copy()
    skewed[:30, :3] *= 200
    tied = np.random.default_rng(0).binomial(plain, 0.01)
    mostly_zero = np.vstack([plain[:300], *[np.eye(6, dtype=int)] * 400])
    identical = np.column_stack([plain[:, 0], plain[:, 0], 3 * plain[:, 0]])
    return [plain, skewed, tied, mostly_zero, identical, with_fractions(plain), plain[:12]]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{number}.tsv" for number in range(len(cases()))]
        for file, counts_gs in zip(files, cases(), strict=True):
            np.savetxt(file, counts_gs, "%.10g", "\t")
        ANSWERS.write_bytes(subprocess.check_output(["Rscript", ANSWERS.with_suffix(".R"), *files]) + b"\n")
