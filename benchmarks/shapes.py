"""Compendia of several shapes, each written as a folder with ``studies.tsv``, ``samples.tsv`` and their files."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import ortho_group

import exprlake as xl
from exprlake.analyses import jobs
from exprlake.demo.simulate import simulate
from exprlake.stats.streams import stream
from tests.shared_data import DATA

GENES = 4000


@dataclass(frozen=True)
class Shape:
    description: str
    write: Callable[[Path], None]
    settings: dict[str, dict[str, Any]]
    """By command. Paths start from the folder."""


def _demo(folder: Path) -> None:
    simulate().write(folder)


def _many_tiny_studies(folder: Path) -> None:
    simulate(GENES, studies_per_tissue=250, size=0.2).write(folder)


def _one_huge_study(folder: Path) -> None:
    usual, huge = simulate(GENES), simulate(GENES, tissues=1, studies_per_tissue=1, size=100)
    samples = pd.concat([huge.samples, usual.samples[~usual.samples["study"].isin(huge.matrices)]])
    replace(usual, samples=samples, matrices=usual.matrices | huge.matrices).write(folder)


def _many_gaps(folder: Path) -> None:
    whole, generator = simulate(GENES, studies_per_tissue=6), stream(0, "gaps")
    matrices = {
        study: values * np.where(generator.random(values.shape) < 0.15, np.nan, 1)
        for study, values in whole.matrices.items()
    }
    replace(whole, matrices=matrices).write(folder)


def _real(folder: Path) -> None:
    folder.mkdir(parents=True)
    for entry in DATA.iterdir():
        (folder / entry.name).symlink_to(entry.resolve())


def _ten_times_real(folder: Path) -> None:
    """Each study, and nine more like it: the same means and gene correlations in each group, but other samples."""
    _real(folder)
    lake = xl.Lake(folder / "source", master="none")
    lake.ingest(studies=folder / "studies.tsv", samples=folder / "samples.tsv")
    studies, samples = (pd.read_csv(folder / name, sep="\t", dtype=str) for name in ("studies.tsv", "samples.tsv"))
    more_studies, more_samples = [studies], [samples]
    for study, own in samples.groupby("study"):
        lake.export("expression", folder / "values.parquet", where=f"study = '{study}'")
        values = pd.read_parquet(folder / "values.parquet").set_index("feature")
        own = own[own["sample"].isin(values.columns)]
        row = studies[studies["study"] == study].replace({"scale": {"log10-ratio": "log-ratio"}})
        for copy in range(2, 11):
            name = f"{study}.{copy}"
            _rotated(values, own, name).add_suffix(f".{copy}").to_parquet(folder / f"{name}.parquet")
            scale = row["scale"].where(row["scale"] == "log-ratio", "log2")
            more_studies.append(row.assign(study=name, file=f"{name}.parquet", scale=scale))
            more_samples.append(own.assign(study=name, sample=own["sample"] + f".{copy}"))
    for name, parts in {"studies.tsv": more_studies, "samples.tsv": more_samples}.items():
        (folder / name).unlink()
        pd.concat(parts).to_csv(folder / name, sep="\t", index=False)


def _rotated(values: pd.DataFrame, samples: pd.DataFrame, name: str) -> pd.DataFrame:
    parts = []
    for _, group in samples.groupby(["tissue", "disease", "subtype"], dropna=False):
        own = values[group["sample"]]
        mean_g = own.mean(axis=1).to_numpy()[:, None]
        rotation = ortho_group.rvs(len(group), random_state=stream(0, "rotation", name)).astype(np.float32)
        parts.append(own * 0 + mean_g + np.nan_to_num(own - mean_g) @ rotation)  # gaps stay gaps
    return pd.concat(parts, axis=1)


SIMULATED = {name: dict(job.demo) for name, job in jobs().items()} | {
    "harmonize": {},
    "metagene": {**jobs()["metagene"].demo, "where": "tissue in ('lung', 'colon')", "validate": "tissue = 'kidney'"},
    "partners": {"gene": "TOP2A"},
    "auc": {"genes": "TOP2A,CDC20,MKI67"},
    "screen": {"where": "study = 'BREAST-1'"},
    "project": {"where": "study = 'LUNG-1'"},
    "remove": {"studies": ["LUNG-1"]},
}
HALLMARKS = {"gene_sets": "genesets/hallmark.v7.0.gmt"}
REAL = {
    "ingest": {"genes": "genesets/genes.tsv.gz"},
    **dict.fromkeys(("differential", "coexpression", "modulemap", "atlas"), HALLMARKS),
    "subtypes": {"subtype": "apocrine"},
    "regulators": {"subtype": "apocrine", "network": "networks/trrust.tsv.gz", **HALLMARKS},
    "discover": {},
    "scores": {"signatures": "genesets/hallmark.v7.0.gmt"},
    "survival": {"genes": "FOXM1"},
    "validate": {"genes": "TOP2A,CDC20,MKI67"},
    "auc": {"genes": "TOP2A,CDC20,MKI67"},
    "partners": {"gene": "TOP2A"},
    "screen": {"where": "study = 'VDX'"},
    "project": {"where": "study = 'GSE3167'"},
    "annotate": {"ontologies": [f"ontology/{name}.obo.gz" for name in ("DO_ncit_subset", "uberon_efo_slim", "bto")]},
    "freeze": {"files": ["cel/hgu95av2"], "cdf": "cel/hgu95av2/HG_U95Av2_ENTREZG.CDF.gz"},
    "remove": {"studies": ["GSE474"]},
}
SHAPES = {
    "demo": Shape("the demo's 24 studies of 2,000 genes, with its settings.", _demo, SIMULATED),
    "real": Shape("56 public studies of 4,202 samples, with default settings and the hallmark sets.", _real, REAL),
    "real10": Shape("those, and nine random rotations of each: 560 studies.", _ten_times_real, REAL),
    "tiny": Shape("2,000 simulated studies of about 16 samples and 4,000 genes.", _many_tiny_studies, SIMULATED),
    "huge": Shape("24 such studies of the usual size, but for one of 11,000 samples.", _one_huge_study, SIMULATED),
    "gaps": Shape("48 of the usual size, with 15% of their values missing.", _many_gaps, SIMULATED),
}
