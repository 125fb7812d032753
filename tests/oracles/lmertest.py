"""The cases compared with lmerTest. ``python -m tests.oracles.lmertest [CASE...]`` stores its answers."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from exprlake.demo.designs import mixed_features, paper_samples

HERE = Path(__file__).parent
FORMULA = "y ~ disease + (1|tissue) + (1|study) + (1|tissue:disease) + (1|study:disease)"


def features(samples, count, seed, zero_share=0.1):
    effects = np.random.default_rng(seed).normal(0, 0.5, count)
    return pd.DataFrame(mixed_features(samples, effects, seed, zero_share))


def few_tissues():
    samples = paper_samples()
    chosen = samples[samples.tissue.isin(["bone", "pancreas", "prostate", "skin", "head and neck"])]
    return chosen.reset_index(drop=True)


def paper():
    return paper_samples(), features(paper_samples(), 150, 1), FORMULA


def zero_variances():
    return few_tissues(), features(few_tissues(), 200, 2, zero_share=0.5), FORMULA


def missing():
    samples, generator = few_tissues(), np.random.default_rng(3)
    values, study = features(samples, 150, 3), samples.study.factorize()[0]
    absent_studies = (generator.random((study.max() + 1, 150)) < 0.25)[study]
    return samples, values.mask(absent_studies | (generator.random(values.shape) < 0.1)), FORMULA


def covariates():
    samples, generator = few_tissues(), np.random.default_rng(4)
    samples["age"] = generator.normal(60, 12, len(samples)).round(1)
    samples["grade"] = generator.choice(["I", "II", "III"], len(samples))
    values = features(samples, 100, 4).add(0.01 * samples.age + 0.3 * (samples.grade == "II"), axis=0)
    values = values.mask(generator.random(values.shape) < 0.05)
    return samples, values, FORMULA.replace("disease +", "disease + age + grade +", 1)


def paired():
    patient = np.repeat(np.arange(80), 2)
    samples = pd.DataFrame({"patient": patient, "study": patient // 16, "disease": ["cancer", "normal"] * 80})
    samples["tissue"] = "lung"
    values = features(samples, 100, 5) + np.random.default_rng(5).normal(0, 0.4, (80, 100))[patient]
    return samples, values, "y ~ disease + (1|study/patient) + (1|study:disease)"


def weighted():
    samples, values, formula = paired()
    values = values.iloc[:, :40]
    return samples, values.mask(np.random.default_rng(6).random(values.shape) < 0.03), formula


def weights_of(name, values):
    """The precision weights of a case, if it has any."""
    return np.random.default_rng(6).lognormal(0, 0.8, values.shape).astype(np.float32) if name == "weighted" else None


def real():
    from tests.shared_data import real_features

    return *real_features(), FORMULA


CASES = {case.__name__: case for case in (paper, zero_variances, missing, covariates, paired, weighted, real)}


def answers(name):
    return pd.read_csv(HERE / f"lmertest_{name}.tsv", sep="\t", comment="#")


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        samples, values, formula = CASES[name]()
        with tempfile.TemporaryDirectory() as folder:
            samples.to_csv(f"{folder}/samples.tsv", sep="\t", index=False)
            values.astype(float).to_csv(f"{folder}/values.tsv", sep="\t", index=False)
            files = [f"{folder}/samples.tsv", f"{folder}/values.tsv", formula, HERE / f"lmertest_{name}.tsv"]
            weights = weights_of(name, values)
            if weights is not None:
                files.append(f"{folder}/weights.tsv")
                pd.DataFrame(weights.astype(float)).to_csv(files[-1], sep="\t", index=False)
            subprocess.run(["Rscript", HERE / "lmertest.R", *files], check=True)
