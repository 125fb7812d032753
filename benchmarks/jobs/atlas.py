"""The paper's size, simulated: 54,675 probesets by 27,887 samples (6.1 GB) in 1,768 studies, with 287 large groups.
The first three components hold the paper's shares of the variance, and later ones fall as a power. Ten are found. Our
time is the whole job from the lake to the published tables, with the groups' trees: on one core with no JVM, and on all
with a started Spark. It does not normalise, correct or look for repeats, since scikit-learn does not.
Our memory is that of all processes, the JVM included. Both read
from the page cache. scikit-learn loads one `.npy` file and works in place, with its default number of iterations; its
components must equal ours. MLlib needs 12 GB of doubles in its cache, so it runs on a fiftieth and a twelfth of the
samples, already centred, and its time is carried along that line to all of them.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import exprlake as xl
from benchmarks.harness import CORES, PEERS, Row, build_lake, measured
from exprlake.analyses.atlas.stored import scores_of
from exprlake.errors import counted

SAMPLES, FEATURES, STUDIES, GROUPS, GROUPED = 27_887, 54_675, 1_768, 287, 0.65
COMPONENTS = 10
SHARES = np.concatenate([[0.1672, 0.0957], 0.0497 * (np.arange(3, 201) / 3) ** -1.2])
MLLIB_PARTS = (0.02, 0.08)
OURS = """
import sys, time, numpy as np, exprlake as xl
lake = xl.Lake(sys.argv[1], master=sys.argv[3])
plain = {"components": 10, "normalize": "none", "correct": False, "keep_repeats": True, "force": True}
xl.atlas(lake, name="compile", where="study < 'E0010'", min_group=2, **plain)
started = time.perf_counter()
xl.atlas(lake, **plain)
np.save(sys.argv[2], time.perf_counter() - started)
"""


def measure(scratch: Path) -> Iterator[Row]:
    values_sg = np.lib.format.open_memmap(scratch / "values.npy", "w+", np.float32, (SAMPLES, FEATURES))
    lake = _simulate(scratch / "lake", values_sg)
    mllib_seconds = _mllib(scratch, values_sg)
    del values_sg

    peer = "scikit-learn randomized `PCA`"
    for cores in (1, CORES):
        _warm((scratch / "lake").rglob("*.parquet"))
        master = "none" if cores == 1 else f"local[{cores}]"
        _, gigabytes = measured([sys.executable, "-c", OURS, scratch / "lake", scratch / "ours.npy", master])
        seconds = cores * float(np.load(scratch / "ours.npy"))
        _warm([scratch / "values.npy"])
        arguments = scratch / "values.npy", COMPONENTS, scratch / "sklearn.npz", cores
        _, peer_gigabytes = measured([sys.executable, PEERS / "sklearn_pca.py", *arguments])
        sklearn = np.load(scratch / "sklearn.npz")

        result = lake.result("atlas")
        np.testing.assert_allclose(result.frame("components")["variance"], sklearn["variances"], rtol=1e-4)
        pairs = zip(scores_of(result).to_numpy().T, sklearn["scores"].T, strict=True)
        assert min(abs(np.corrcoef(ours, theirs)[0, 1]) for ours, theirs in pairs) > 0.9999
        task = f"From the lake to the atlas in {result.facts['passes']} passes, on {counted(cores, 'core')}"
        yield Row(task, seconds, f"{peer}, in {peer_gigabytes:.1f} GB", cores * float(sklearn["seconds"]), 2, gigabytes)
    yield Row(task, seconds, "Spark MLlib `computeSVD`", CORES * mllib_seconds, 2)


def _warm(paths: Iterable[Path]) -> None:
    for path in paths:
        with path.open("rb") as file:
            while file.read(2**24):
                pass


def _simulate(path: Path, values_sg: np.ndarray) -> xl.Lake:
    """Write the same values to a lake and to ``values_sg``."""
    generator = np.random.default_rng(0)
    sizes = 1 + generator.multinomial(SAMPLES - STUDIES, generator.dirichlet(np.ones(STUDIES)))
    study_s = np.repeat(np.arange(STUDIES), sizes)
    group_s = np.where(generator.random(SAMPLES) < GROUPED, study_s % GROUPS, GROUPS + np.arange(SAMPLES) // 4)
    samples = pd.DataFrame({"study": study_s, "sample": np.arange(SAMPLES), "tissue": group_s})
    samples = samples.map("E{:05}".format).assign(study=[f"E{number:04}" for number in study_s])
    loadings_cg = (np.sqrt(SHARES)[:, None] * generator.standard_normal((len(SHARES), FEATURES))).astype(np.float32)
    levels = generator.uniform(3, 12, FEATURES).astype(np.float32)
    noise_width = np.float32(np.sqrt(12 * (1 - SHARES.sum())))

    def values_of(rows: np.ndarray) -> np.ndarray:
        values = generator.standard_normal((len(rows), len(SHARES)), np.float32) @ loadings_cg
        values += noise_width * generator.random(values.shape, np.float32) + levels
        values_sg[rows] = values
        return values

    return build_lake(path, samples, [f"P{i:05}" for i in range(FEATURES)], values_of)


def _mllib(scratch: Path, values_sg: np.ndarray) -> float:
    counts = [int(share * SAMPLES) for share in MLLIB_PARTS]
    for count in counts:
        (scratch / f"rows-{count}").mkdir()
        means = values_sg[:count].mean(axis=0)
        for part, rows in enumerate(np.array_split(np.arange(count), 4 * CORES)):
            centred = pa.FixedSizeListArray.from_arrays((values_sg[rows] - means).ravel(), FEATURES)
            path = scratch / f"rows-{count}" / f"{part}.parquet"
            pq.write_table(pa.table({"values": centred}), path, 128, compression="none", use_dictionary=False)
    os.sync()  # or writing all of this back to disk would slow what is timed
    # The first run only warms the JVM.
    folders = [scratch / f"rows-{count}" for count in (counts[0], *counts)]
    measured([sys.executable, PEERS / "mllib_svd.py", COMPONENTS, scratch / "mllib.npz", *folders])
    return float(np.polyval(np.polyfit(counts, np.load(scratch / "mllib.npz")["seconds"][1:], 1), SAMPLES))
