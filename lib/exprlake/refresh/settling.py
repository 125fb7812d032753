"""Telling files that are still being copied from those that have arrived."""

import contextlib
import os
import time
from collections.abc import Sequence

import psutil

from exprlake.compendium.ingest.requests import requests_of
from exprlake.compendium.ingest.settings import IngestSettings
from exprlake.formats.detect import matrix_files
from exprlake.paths import files_in, locate

_PARTIAL = (".part", ".partial", ".crdownload", ".download", ".filepart", ".tmp", "._COPYING_")


def settled(source: IngestSettings, seconds: float) -> tuple[IngestSettings | None, list[str]]:
    """The source without the files that are still arriving, or None if it must wait as a whole; and those files."""
    own = [file for path in source.files for file in files_in(path)]
    # A study with a file for each sample must wait as a whole.
    requests = requests_of(source.model_copy(update={"studies": None}))
    members = [file for request in requests for file in request.members]
    needed = [file for path in source.input_files() if path not in source.files for file in files_in(path)]
    needed += members
    arriving = _arriving(list(dict.fromkeys([*own, *needed])), seconds)
    if source.studies and source.studies not in arriving:
        in_sheet = requests_of(source.model_copy(update={"files": []}))
        listed = [file for request in in_sheet for file in request.members or [request.file]]
        needed += listed
        arriving += _arriving(listed, seconds)
    if not arriving:
        return source, []
    unready = set(arriving)
    ready = [file for path in source.files for file in matrix_files(path) if file not in unready]
    lacks_a_needed_file = any(not file.endswith(_PARTIAL) for file in unready & set(needed))
    if lacks_a_needed_file or members or not (ready or source.accessions or source.studies):
        return None, arriving
    return source.model_copy(update={"files": ready}), arriving


def _arriving(files: Sequence[str], seconds: float) -> list[str]:
    """Those with a partial file's ending, that change while we watch, or that a process here is writing."""
    before = _stamps(files)
    newest = max((modified for _, modified in before.values()), default=0)
    time.sleep(min(max(newest + seconds - time.time(), 0), seconds))
    writing = _open_for_writing()
    after = _stamps(files)
    return [
        file
        for file in files
        if file.endswith(_PARTIAL) or before[file] != after[file] or os.path.realpath(file) in writing
    ]


def _stamps(files: Sequence[str]) -> dict[str, tuple[int, float]]:
    infos = (system.get_file_info(inner) for system, inner in map(locate, files))
    return {file: (info.size or 0, (info.mtime_ns or 0) / 1e9) for file, info in zip(files, infos, strict=True)}


def _open_for_writing() -> set[str]:
    paths = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            paths |= {file.path for file in process.open_files() if getattr(file, "mode", "r") != "r"}
    return paths
