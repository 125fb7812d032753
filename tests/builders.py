"""Small studies and lakes for tests."""

import json
import re
import zlib
from base64 import b64decode
from pathlib import Path

import numpy as np
import pandas as pd

from exprlake.analyses import jobs
from exprlake.compendium.align import align
from exprlake.compendium.selection import select_samples


def matrix(features=30, samples=6, seed=0):
    """Log2 values, features by samples. Counts become the names G0, G1, ... and S0, S1, ..."""
    features = [f"G{i}" for i in range(features)] if isinstance(features, int) else list(features)
    samples = [f"S{i}" for i in range(samples)] if isinstance(samples, int) else list(samples)
    values = np.random.default_rng(seed).normal(8, 2, (len(features), len(samples))).round(3)
    return pd.DataFrame(values, index=pd.Index(features, name="id"), columns=samples)


def write(path, content):
    """Write text, or a frame (with its index if that is named) as TSV."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    else:
        content.to_csv(path, sep="\t", index=content.index.name is not None)
    return path


def fill(lake, samples, values_gs, scale="log2"):
    """Ingest a frame of features by samples, split into the studies that the sheet ``samples`` gives."""
    folder = Path(lake.storage.uri + "-files")
    files = [
        write(folder / f"{study}.tsv", values_gs[rows["sample"]].dropna(how="all").rename_axis("id"))
        for study, rows in samples.groupby("study")
    ]
    lake.ingest(files, samples=write(folder / "sheets" / "samples.tsv", samples), scale=scale)
    return lake


def stored(lake, where=None, level="auto", matrix="ingested", run=None):
    """What the lake holds, features by samples."""
    snapshot = lake.snapshot(run)
    aligned = align(snapshot, select_samples(snapshot, where, matrix), matrix, level)
    return pd.DataFrame(aligned.reader.read().T, index=aligned.features, columns=aligned.samples["sample"].tolist())


def pipeline_of_every_job(folder, lake, sheet="studies.tsv", **changes):
    """Write a pipeline that runs the demo's analyses on a folder of simulated data, into the lake of this name.

    A keyword names a job, and gives settings in place of the demo's.
    """
    lines = [f'lake = "{lake}"', "settle_seconds = 0", "[[source]]", f'studies = "{sheet}"', 'samples = "samples.tsv"']
    for job in jobs().values():
        settings = {"job": job.name, **changes.get(job.name, job.demo)}
        lines += ["[[analysis]]", *(f"{key} = {json.dumps(value)}" for key, value in settings.items())]
    return write(folder / f"{lake}.toml", "\n".join(lines))


def files_of(lake):
    return sorted(str(path) for path in Path(lake.storage.uri).rglob("*") if path.is_file())


def page_text(path):
    """A report page with its tables and figures, which travel packed."""
    html = Path(path).read_text()
    return html + "".join(str(zlib.decompress(b64decode(data))) for data in re.findall(r'text/plain">([^<]+)<', html))
