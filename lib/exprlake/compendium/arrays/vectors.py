"""Frozen vectors in the lake. Each training is kept, since the studies that used it go on using it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from exprlake.compendium.arrays.tables import ARRAY_FILES, FROZEN_VECTORS
from exprlake.compendium.studies import slot_of
from exprlake.lake.runs import Changes
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DataFile, Storage, Writer
from exprlake.stats.arrays import FrozenVectors, ProbeModel

_LABELS = ("vectors", "layout", "chips", "batches", "samples")
_VALUES = ("target", "effect", "within", "between", "scale", "median_error", "mean")


@dataclass(frozen=True)
class StoredVectors:
    """One training's labels, and where its vectors lie. It is small enough to travel with a task."""

    storage: Storage
    file: DataFile
    vectors: str
    layout: str
    chips: list[str]
    batches: int
    samples: list[str]

    def load(self) -> FrozenVectors:
        """The vectors themselves, which a process reads once for all of its tasks."""
        return _load(self.storage, self.file)

    def typical(self, features: Sequence[str]) -> np.ndarray:
        """The training means, as one sample. Choosing each gene's set by them makes it the same in any batch."""
        names = self.storage.read([self.file], ["probe_sets"]).column(0)[0].as_py()
        return self.load().mean_g[pd.Index(names).get_indexer(features)][None]


@lru_cache(maxsize=1)
def _load(storage: Storage, file: DataFile) -> FrozenVectors:
    columns = storage.read([file], _VALUES).select(_VALUES).columns
    target, *model, median_error, mean = (np.array(column[0].values) for column in columns)
    return FrozenVectors(target, ProbeModel(*model), median_error, mean)


def stored_vectors(snapshot: Snapshot) -> Iterator[StoredVectors]:
    """Every training in the lake, the newest first."""
    for run in reversed(snapshot.runs):
        for slot in run.files.get(FROZEN_VECTORS.name, {}):
            for file in snapshot.files(FROZEN_VECTORS.name, slot):
                yield StoredVectors(snapshot.storage, file, **snapshot.storage.read([file], _LABELS).to_pylist()[0])


def vectors_of(snapshot: Snapshot, study: str) -> StoredVectors:
    """The vectors that a frozen study uses."""
    used = snapshot.read(ARRAY_FILES, slot_of(study), ["reference"]).column(0)[0].as_py()
    return next(stored for stored in stored_vectors(snapshot) if stored.vectors == used)


def vector_changes(writer: Writer, trained: FrozenVectors, **labels: object) -> Changes:
    """Write one training's row of ``frozen_vectors``, and return what must be published."""
    values = (trained.target_p, *trained.model, trained.median_error_g, trained.mean_g)
    row = {name: [value] for name, value in (labels | dict(zip(_VALUES, values, strict=True))).items()}
    return {FROZEN_VECTORS.name: {str(labels["vectors"]): [writer.write(FROZEN_VECTORS, row)]}}
