"""Copies of one scan: the same bytes (level 1), or the same intensities in another container (level 2)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xxhash

from exprlake.cluster.executors import Executors
from exprlake.compendium.arrays.records import Array
from exprlake.errors import InputError
from exprlake.formats.affymetrix.cel import parse_cel
from exprlake.formats.affymetrix.files import ArrayFile, inflated

ROUNDING = 0.06
"""The most that writing an intensity with one decimal changes it."""
MAX_CANDIDATES = 2
SKETCH_CELLS = 32


def digest(data: bytes | np.ndarray) -> str:
    """A fast 128-bit hash. SHA-256 of a text CEL file would take as long as parsing it."""
    return xxhash.xxh3_128_hexdigest(data.data if isinstance(data, np.ndarray) else data)


def file_digest(file: ArrayFile) -> str:
    """The ``file_fingerprint`` that a scan would record."""
    try:
        return digest(file.read())
    except InputError:
        return ""


def with_intensities(array: Array, cells_yx: np.ndarray) -> Array:
    """Note what a copy in another container would share with it."""
    tenths = np.floor(cells_yx * np.float32(10) + np.float32(0.5))  # halves go up, as in the scanner's own text files
    places = np.linspace(0, cells_yx.size - 1, SKETCH_CELLS + 2, dtype=int)[1:-1]
    sketch = cells_yx.ravel()[places]
    return replace(array, intensity_hash=digest(tenths), sketch=sketch.tolist())


def originals(executors: Executors, earlier: Sequence[Array], arriving: Sequence[Array]) -> list[Array | None]:
    """For each arriving array, the first that it repeats among the earlier ones and those arriving before it."""
    arrays = [*earlier, *arriving]
    first_arriving = len(earlier)
    first_with_hash: dict[str, int] = {}
    original_of = [first_with_hash.setdefault(array.intensity_hash, i) for i, array in enumerate(arrays)]

    # Programs round halves differently, so a converted copy can miss the hash. Its sketch still agrees.
    distinct = list(first_with_hash.values())
    suspects: list[tuple[int, int]] = []
    new = [i for i in distinct if i >= first_arriving]
    if new:
        from scipy.spatial import KDTree  # slow to import, and an ingest with nothing new has no need of it

        tree = KDTree([arrays[i].sketch for i in distinct])
        for i in new:
            near = tree.query_ball_point(arrays[i].sketch, ROUNDING, p=np.inf, return_sorted=True)
            suspects += [(i, distinct[place]) for place in near[:MAX_CANDIDATES] if distinct[place] < i]
    pairs = [(arrays[copy], arrays[other]) for copy, other in suspects]
    verdicts = executors.map(_same_scan, pairs, "Comparing arrays")
    for (copy, other), same in zip(suspects, verdicts, strict=True):
        if same and original_of[copy] == copy:
            original_of[copy] = original_of[other]
    # Two steps, since the first array with a hash may itself have proved to be a converted copy.
    return [
        None if original_of[i] == i else arrays[original_of[original_of[i]]] for i in range(first_arriving, len(arrays))
    ]


def _same_scan(pair: tuple[Array, Array]) -> bool:
    one, other = map(_cells, pair)
    if one is None or other is None:  # the file has gone since it was stored, so its sketch must decide
        return len(set(pair[0].sketch)) > len(pair[0].sketch) // 2
    return one.shape == other.shape and bool(np.abs(one - other).max() <= ROUNDING)


def _cells(array: Array) -> np.ndarray | None:
    """An array's intensities, or None if its file has gone or changed."""
    try:
        data = array.file.read()
    except InputError:
        return None
    return parse_cel(inflated(data)).cells_yx if digest(data) == array.file_fingerprint else None
