"""Telling whether a source has changed.

A fingerprint is a hash of all that decides what is read: the source's bytes and the options, but not its place.
A stamp is a hash of the files' sizes and times in place of their bytes. Each study keeps both, so a source whose
stamp is known is not opened at all.
"""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from exprlake.cluster.executors import Executors
from exprlake.compendium.ingest.requests import Request
from exprlake.compendium.studies import fingerprint
from exprlake.errors import InputError
from exprlake.formats.detect import companions, is_archs4
from exprlake.formats.text import check_length
from exprlake.paths import file_fingerprint, files_in, locate, open_input

SETTLING_SECONDS = 2
"""A file that is younger than this could change again within one tick of its clock, so it gets no stamp."""
_LISTINGS_AT_ONCE = 32
_HASHED_PER_VALUE = 10
"""Bytes that are hashed in the time that a stage allows for one value."""
_HASHED_ON_DRIVER = 2**26
_READING_COST_OF_A_FILE = 1_000_000
_PACKED_ENDINGS = (".gz", ".bz2", ".xz", ".zst", ".zip", ".tgz", ".h5", ".rds", ".rda", ".rdata", ".xlsx")
_UNPACKING_FACTOR = 4


class SourceState(NamedTuple):
    """What is known of a request's files."""

    fingerprint: str = ""
    stamp: str = ""
    bytes: int = 0
    cost: int = 0
    """Of reading it, in the units of a stage's size."""
    problem: str | None = None


def identify(requests: Sequence[Request], known: Mapping[str, str], executors: Executors) -> list[SourceState]:
    """Each request's fingerprint and stamp.

    Parameters
    ----------
    known
        The stored fingerprints, by stamp. Only the other sources are hashed, on executors.
    """
    if any("://" in request.file for request in requests):
        with ThreadPoolExecutor(_LISTINGS_AT_ONCE) as threads:
            sources = list(threads.map(_stamped, requests))
    else:
        sources = list(map(_stamped, requests))
    sources = [source._replace(fingerprint=known.get(source.stamp, "")) for source in sources]

    unknown = [place for place, source in enumerate(sources) if not source.fingerprint and not source.problem]
    sizes = [sources[place].bytes for place in unknown]
    if sum(sizes) < _HASHED_ON_DRIVER:  # so that a file that was only touched starts no JVM
        hashes = [_hashed(requests[place]) for place in unknown]
    else:
        costs = [size / _HASHED_PER_VALUE for size in sizes]
        hashes = executors.map(_hashed, [requests[place] for place in unknown], "Comparing files", costs)
    for place, (digest, problem) in zip(unknown, hashes, strict=True):
        sources[place] = sources[place]._replace(fingerprint=digest, problem=problem)
    return sources


def source_fingerprint(request: Request) -> str:
    """A hash of a request's files, of those that describe them, and of its options."""
    if not request.members and files_in(request.file) != [request.file]:
        raise InputError(f"{request.file}: holds no matrix, and no files of samples.")
    is_large = request.members or request.split or is_archs4(request.file)
    if is_large:
        own = fingerprint([_quick_hash(file) for file in request.members or [request.file]])
    else:
        check_length(request.file)
        own = file_fingerprint(request.file)
    beside = [file_fingerprint(file) for file in _describing_files(request)]
    layout, others = _options(request)
    if others:
        return fingerprint(own, beside, layout, others)
    return fingerprint(own, beside, layout) if beside or any(layout) else own


def _hashed(request: Request) -> tuple[str, str | None]:
    """The fingerprint, or else why there is none."""
    try:
        return source_fingerprint(request), None
    except InputError as error:
        return "", str(error)


def _quick_hash(path: str) -> str:
    digest = xxhash.xxh3_128()
    with open_input(path) as stream:
        while chunk := stream.read(2**22):
            digest.update(chunk)
    return digest.hexdigest()


def _describing_files(request: Request) -> list[str]:
    named = (request.ncbi_counts, request.hints.tx2gene, request.hints.gdc_sheet)
    return [*companions(request.file), *filter(None, named)]


def _options(request: Request) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The hints on a table's layout, and those of the other options that are in use."""
    hints = request.hints
    others = {
        "assay": hints.assay,
        "length_scaled": hints.length_scaled,
        "members": [file.removeprefix(request.file) for file in request.members],
        "split": request.split and vars(request.split),
        "where": request.where,
    }
    layout = (hints.samples_in, hints.decimal, hints.ignore_columns, hints.worksheet)
    return layout, {name: value for name, value in others.items() if value}


def _stamped(request: Request) -> SourceState:
    files = list(request.members or [request.file])
    try:
        states = [_state(file) for file in [*files, *_describing_files(request)]]
    except InputError as error:
        return SourceState(problem=str(error))
    sizes = [state.size for state in states[: len(files)]]
    cost = sum(map(_reading_cost, files, sizes))
    is_settled = all(0 < state.modified < time.time() - SETTLING_SECONDS for state in states)
    stamp = fingerprint(states, _options(request)) if is_settled else ""
    return SourceState(stamp=stamp, bytes=sum(sizes), cost=cost)


def _reading_cost(file: str, size: int) -> int:
    """Text is parsed at about a byte for each value that a stage allows."""
    unpacked = size * _UNPACKING_FACTOR if file.lower().endswith(_PACKED_ENDINGS) else size
    return _READING_COST_OF_A_FILE + unpacked


class _State(NamedTuple):
    size: int = 0
    modified: float = 0
    identity: str = ""


def _state(path: str) -> _State:
    """A local file is known by its inode, which stays when its folder moves.

    The time of its last change of status is used too, as copying can set the time of modification back.
    A file that cannot be looked at gets no time; opening it will say why.
    """
    try:
        if "://" not in path:
            status = Path(path).stat()
            return _State(status.st_size, status.st_mtime, f"{status.st_ino}:{status.st_ctime_ns}")
        system, inner = locate(path)
        info = system.get_file_info(inner)
        return _State(info.size or 0, (info.mtime_ns or 0) / 1e9, path)
    except OSError:
        return _State()
