"""Real experiments of counts. ``python -m tests.oracles.voom_real`` stores limma-voom's top genes for them."""

import json
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

from tests.builders import write
from tests.shared_data import shared

ANSWERS = Path(__file__).with_suffix(".json")
CASES = {
    "Eikrem2016": "study == 'Eikrem2016'",
    "Tuch2010": "study == 'Tuch2010'",
    "GSE151243": "study == 'GSE151243'",
    "two against two": "study == 'Eikrem2016' and sample in ('TF9', 'TF10', 'NF11', 'NF13')",
}


def experiment(case):
    """The sample sheet, and the counts of genes by samples. GSE151243's lesions stand in for tumours."""
    samples = pd.read_csv(shared("more/samples.tsv"), sep="\t", dtype=str).query(CASES[case])
    samples = samples[["study", "sample", "disease", "patient"]].replace({"disease": {"other": "cancer"}})
    counts = pd.read_csv(shared(f"more/{samples.study.iloc[0]}.tsv.gz"), sep="\t", index_col=0)
    return samples, counts[samples["sample"]]


def top_genes(case):
    return set(json.loads(ANSWERS.read_text())[case].split())


if __name__ == "__main__":
    answers = {}
    with tempfile.TemporaryDirectory() as folder:
        for case in CASES:
            samples, counts = experiment(case)
            files = [write(Path(folder, "counts.tsv"), counts), write(Path(folder, "samples.tsv"), samples)]
            answers[case] = subprocess.check_output(["Rscript", ANSWERS.with_suffix(".R"), *files], text=True)
    ANSWERS.write_text(json.dumps(answers, indent=1) + "\n")
