"""The lake itself, on 2,000 simulated studies of 24 samples by 2,048 genes. The "peer" is exprlake. The share of
checksums is the time spent hashing against the job's whole CPU time, in one process. The object store is Moto on
the loopback address, which delays each request by 20 ms and shares the machine's cores; those rows are wall times.
"""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from pyarrow import fs

import exprlake as xl
from benchmarks.harness import Row, build_lake, command
from exprlake.compendium import blocks, reader
from exprlake.lake import storage
from tests.builders import matrix
from tests.object_store import BUCKET, object_store

STUDIES, SAMPLES, GENES, TISSUES = 2000, 24, 2048, 10
DELAY_SECONDS = 0.02


def measure(scratch: Path, studies: int = STUDIES) -> Iterator[Row]:
    lake = _simulated_lake(scratch / "lake", studies)
    few = _simulated_lake(scratch / "few", studies // 10)
    for job in ("differential", "atlas"):
        warm, cold = (_copy(few, scratch / f"{job}-{name}") for name in ("warm", "cold"))
        getattr(xl, job)(warm)  # compiles its kernels
        hashing, whole = _hashing_seconds(lambda job=job, cold=cold: getattr(xl, job)(cold))
        yield Row(f"Checksums in {job}, {studies // 10:,} studies", hashing, "the whole job", whole, goal=20)

    (scratch / "store").mkdir()
    with object_store(scratch / "store") as store:
        remote = xl.Lake(f"s3://{BUCKET}/lake").storage
        fs.copy_files(lake.storage.uri, f"{BUCKET}/lake", destination_filesystem=remote.system)
        store.delay(DELAY_SECONDS)
        with store.recording() as requests:
            on_store, gigabytes = command("differential", "--lake", remote.uri)
    on_disk, _ = command("differential", "--lake", lake.storage.uri)
    task = f"differential on {studies:,} studies on S3, in {len(requests):,} requests"
    yield Row(task, on_store, "local disk", on_disk, goal=0.5, gigabytes=gigabytes)

    started = time.perf_counter()
    verification = lake.verify()
    yield Row(f"verify, {verification.size / 1e9:.2f} GB", time.perf_counter() - started)
    added = [
        _seconds_to_add_a_study(_copy(each, scratch / f"grown-{number}")) for number, each in enumerate([few, lake])
    ]
    yield Row(f"Adding a study to {studies:,}", added[1], f"adding it to {studies // 10:,}", added[0])


def _simulated_lake(path: Path, studies: int) -> xl.Lake:
    study_s = np.repeat(np.arange(studies), SAMPLES)
    samples = pd.DataFrame(
        {
            "study": [f"GSE{study}" for study in study_s],
            "sample": [f"GSM{sample}" for sample in range(len(study_s))],
            "tissue": [f"tissue {study % TISSUES}" for study in study_s],
            "disease": np.tile(["cancer", "normal"], len(study_s) // 2),
        }
    )
    generator = np.random.default_rng(0)
    level_g = generator.normal(8, 2, GENES).astype(np.float32)
    genes = [f"G{gene}" for gene in range(GENES)]
    return build_lake(path, samples, genes, lambda rows: level_g + generator.standard_normal((len(rows), GENES), "f4"))


def _copy(lake: xl.Lake, path: Path) -> xl.Lake:
    return xl.Lake(shutil.copytree(lake.storage.uri, path), master="none")


def _seconds_to_add_a_study(lake: xl.Lake) -> float:
    frame = matrix(GENES, SAMPLES)
    started = time.process_time()
    lake.ingest(frame, study="GSE5new", scale="log2")
    return time.process_time() - started


def _hashing_seconds(work: Callable[[], object]) -> tuple[float, float]:
    """The CPU seconds that ``work`` spends on the checksums of what it reads and writes, and in all."""
    spent = []

    def timed(function: Callable[..., object]) -> Callable[..., object]:
        def call(*arguments: object) -> object:
            started = time.thread_time()
            answer = function(*arguments)
            spent.append(time.thread_time() - started)
            return answer

        return call

    with ExitStack() as patches:
        for module in (reader, blocks, storage):
            patches.enter_context(mock.patch.object(module, "checksums", timed(module.checksums)))
        patches.enter_context(mock.patch.object(storage.ChecksumStream, "_hash", timed(storage.ChecksumStream._hash)))
        started = time.process_time()
        work()
        return sum(spent), time.process_time() - started
