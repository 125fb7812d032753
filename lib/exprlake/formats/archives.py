"""Zip and tar archives. A member that points outside its archive is refused."""

import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import pyarrow as pa

from exprlake.errors import InputError
from exprlake.formats.text import MAX_STREAMED_BYTES
from exprlake.paths import open_input

MAX_MEMBERS = 100_000
Member = tuple[str, int, Callable[[], IO[bytes]] | None]
"""Its name, its size and, if it is a file, how to open it."""
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, pa.ArrowInvalid)


def is_archive(path: str) -> bool:
    """Whether a file is a zip or tar archive. It goes by the name, as a workbook is a zip file too."""
    return bool(re.search(r"(?i)\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", path))


def escapes(name: str) -> bool:
    """Whether a member's name points outside the archive's folder."""
    return bool(re.match(r"[/\\]|[A-Za-z]:", name)) or ".." in re.split(r"[/\\]", name)


def members(path: str) -> Iterator[tuple[str, IO[bytes]]]:
    """Each visible file's name and bytes. A stream is good until the next is asked for."""
    total = 0
    with open_input(path) as raw:
        try:
            listing = _zip_members(raw) if path.lower().endswith(".zip") else _tar_members(path, raw)
            for count, (name, size, opener) in enumerate(listing, start=1):
                parts = PurePosixPath(name.replace("\\", "/")).parts
                if escapes(name):
                    raise InputError(f"{path}: its member {name} points outside the archive's folder.")
                total += size
                if total > MAX_STREAMED_BYTES or count > MAX_MEMBERS:
                    raise InputError(
                        f"{path}: is past the limits for an archive, {MAX_STREAMED_BYTES >> 30} GiB unpacked "
                        f"and {MAX_MEMBERS:,} members."
                    )
                if not any(part.startswith((".", "__MACOSX")) for part in parts) and opener:
                    yield "/".join(parts), opener()
        except _DAMAGE as error:
            raise _damaged(path, error) from error


@contextmanager
def unpacked_folder(path: str, wanted: Callable[[str], bool]) -> Iterator[str]:
    """A temporary folder with the wanted members. Errors within it name the archive instead."""
    with tempfile.TemporaryDirectory(prefix="exprlake-") as folder:
        for name, stream in members(path):
            target = Path(folder, name)
            if not wanted(name):
                continue
            if target.exists():
                raise InputError(f"{path}: has two members named {name}; unpack it and name them apart.")
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(stream, file)
            except _DAMAGE as error:
                raise _damaged(path, error) from error
        try:
            yield folder
        except InputError as error:
            raise InputError(str(error).replace(folder, path)) from error


def _damaged(path: str, error: Exception) -> InputError:
    return InputError(f"{path}: cannot be unpacked; it may be cut off or damaged ({error}).")


def _zip_members(raw: IO[bytes]) -> Iterator[Member]:
    with zipfile.ZipFile(raw) as archive:
        for info in archive.infolist():
            yield info.filename, info.file_size, None if info.is_dir() else partial(archive.open, info)


def _tar_members(path: str, raw: IO[bytes]) -> Iterator[Member]:
    with tarfile.open(fileobj=raw, mode="r:*") as archive:
        for info in archive:
            if info.issym() or info.islnk():
                raise InputError(f"{path}: its member {info.name} is a link, which may point outside its folder.")
            yield info.name, info.size, partial(tarfile.ExFileObject, archive, info) if info.isfile() else None
