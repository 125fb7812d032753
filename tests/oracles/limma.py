"""Single studies compared with limma and voom. ``python -m tests.oracles.limma`` stores their answers."""

import json
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from exprlake.demo.designs import negative_binomial_counts

HERE = Path(__file__).parent
FEATURES = [f"G{number:03}" for number in range(150)]


def _samples(count):
    number = np.arange(count)
    case = number % 2
    labels = {"study": "A", "sample": [f"S{n:02}" for n in number], "case": case}
    return pd.DataFrame(labels).assign(disease=np.where(case, "cancer", "normal"))


def _arrays(samples, seed):
    generator = np.random.default_rng(seed)
    shape = (len(FEATURES), len(samples))
    noise = generator.normal(size=shape) * generator.lognormal(-1, 0.4, (shape[0], 1))
    values = generator.uniform(5, 11, (shape[0], 1)) + np.outer(generator.normal(0, 0.5, shape[0]), samples.case)
    return pd.DataFrame((values + noise).round(3), FEATURES, samples["sample"])


def _counts(samples, seed):
    effects = np.where(np.arange(len(FEATURES)) < 15, 2.0, 0)
    counts = negative_binomial_counts(samples.case.to_numpy(), effects, seed)
    return pd.DataFrame(counts.T, FEATURES, samples["sample"])


def _paired(count):
    return _samples(count).assign(patient=[f"P{(n // 2 + n % 2) % (count // 2)}" for n in range(count)])


def unpaired():
    return _samples(7), _arrays(_samples(7), 1), "~ case"


def paired():
    return _paired(10), _arrays(_paired(10), 2), "~ patient + case"


def covariates_and_gaps():
    generator = np.random.default_rng(3)
    samples = _samples(24).assign(age=generator.integers(30, 80, 24), batch=generator.choice(list("xyz"), 24))
    values = _arrays(samples, 3)
    return samples, values.mask(generator.random(values.shape) < 0.05), "~ age + batch + case"


def counts():
    return _samples(6), _counts(_samples(6), 4), "~ case"


def paired_counts():
    return _paired(26), _counts(_paired(26), 5), "~ patient + case"


CASES = {case.__name__: case for case in (unpaired, paired, covariates_and_gaps, counts, paired_counts)}


@cache
def answers():
    return json.loads((HERE / "limma.json").read_text())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, case in CASES.items():
            samples, values, formula = case()
            samples.to_csv(f"{folder}/{name}.samples.tsv", sep="\t", index=False)
            values.to_csv(f"{folder}/{name}.values.tsv", sep="\t")
            Path(folder, f"{name}.formula").write_text(formula + "\n")
        subprocess.run(["Rscript", HERE / "limma.R", folder, HERE / "limma.json"], check=True)
