"""Fetching a file over HTTP into a cache, with retries, and resuming where a broken transfer ended."""

import os
import re
import shutil
import tempfile
import urllib.request
import zlib
from collections.abc import Callable
from http import HTTPStatus
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

import tenacity
from filelock import FileLock

from exprlake.errors import InputError
from exprlake.formats.text import MAX_STREAMED_BYTES
from exprlake.paths import locate
from exprlake.progress import progress
from exprlake.version import __version__

ATTEMPTS = 5
FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 8
TIMEOUT_SECONDS = 60
_BROKEN = (OSError, HTTPException, EOFError, zlib.error)
_WORTH_RETRYING = (403, 408, 416, 429, 500, 502, 503, 504)
"""NCBI answers 403 to a client that it is throttling."""
_WEB_PAGE = re.compile(rb"(?i)\s*<(!doctype|html|head|body|\?xml)")
_OPENING_BYTES = 2**18

Transfer = Callable[[str, Path], None]
"""Writes what is at a URL to a file, or goes on with one that is partly there."""


class NotFound(InputError):
    """The server has no such file."""


class Cache:
    """A folder of downloads, local or on object storage. A file appears in it only when it is whole.

    ``offline``, nothing is fetched.
    """

    def __init__(self, root: str | None, offline: bool = False) -> None:
        default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "exprlake").expanduser()
        self.root = (root or str(default)).rstrip("/")
        self.offline = offline

    def path(self, folder: str, name: str) -> str:
        return f"{self.root}/{folder}/{name}"

    def has(self, folder: str, name: str) -> bool:
        system, inner = locate(self.path(folder, name))
        try:
            return bool(system.get_file_info(inner).is_file)
        except OSError as error:
            raise InputError(f"{self.root}: cannot be read ({error}). Choose another folder with --cache.") from error

    def forget(self, path: str) -> None:
        system, inner = locate(path)
        system.delete_file(inner)

    def fetch(self, url: str, folder: str, name: str = "", transfer: Transfer | None = None) -> str:
        """The path of what is at ``url``, downloaded unless it is there. By default it keeps its own name."""
        name = name or url.rpartition("/")[2]
        target = self.path(folder, name)
        if self.has(folder, name):
            return target
        if self.offline:
            raise InputError(f"{name}: is not downloaded yet.")
        try:
            if "://" in target:
                _fetch_to_storage(url, target, transfer or _resume)
            else:
                _fetch_to_disk(url, Path(target), transfer or _resume)
        except OSError as error:
            raise InputError(f"{target}: cannot be written ({error}). Choose another folder with --cache.") from error
        return target


def open_url(url: str, headers: dict[str, str] | None = None) -> Any:
    """Send a GET request under exprlake's name, with a timeout, and return the open response."""
    request = urllib.request.Request(url, headers={"User-Agent": f"exprlake/{__version__}"} | (headers or {}))
    return urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS)


def _fetch_to_disk(url: str, target: Path, transfer: Transfer) -> None:
    """Once, however many processes ask."""
    partial = target.with_name(f".{target.name}.part")
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_name(".lock")):
        if not target.exists():
            _with_retries(url, partial, transfer)
            partial.replace(target)


def _fetch_to_storage(url: str, target: str, transfer: Transfer) -> None:
    """By way of a local file, since an object cannot be appended to."""
    system, inner = locate(target)
    with tempfile.TemporaryDirectory(prefix="exprlake-") as folder:
        local = Path(folder, inner.rpartition("/")[2])
        _fetch_to_disk(url, local, transfer)
        partial = f"{inner.rpartition('/')[0]}/.{Path(folder).name}.part"
        system.create_dir(inner.rpartition("/")[0])
        with local.open("rb") as source, system.open_output_stream(partial, compression=None) as stream:
            shutil.copyfileobj(source, stream, 2**22)
        system.move(partial, inner)


def _with_retries(url: str, partial: Path, transfer: Transfer) -> None:
    sizes: list[int] = []

    def is_stuck(_: tenacity.RetryCallState) -> bool:
        """Attempts are counted from the one that got furthest."""
        sizes.append(partial.stat().st_size if partial.exists() else 0)
        return len(sizes) - sizes.index(max(sizes)) >= ATTEMPTS

    def attempt() -> None:
        transfer(url, partial)
        _check_content(url, partial)

    pauses = tenacity.wait_exponential(FIRST_PAUSE_SECONDS, max=LONGEST_PAUSE_SECONDS)
    retrying = tenacity.Retrying(stop=is_stuck, wait=pauses, retry=tenacity.retry_if_exception(_may_pass), reraise=True)
    try:
        retrying(attempt)
    except _BROKEN as error:
        if isinstance(error, HTTPError) and error.code in (404, 410):
            raise NotFound(f"{url}: was not found.") from error
        raise InputError(f"{url}: could not be downloaded ({error}). Run again to resume.") from error


def _check_content(url: str, partial: Path) -> None:
    """A server may answer with a page of its own, and still call that a success. It must not be kept."""
    with partial.open("rb") as file:
        opening = file.read(_OPENING_BYTES)
    name = partial.name.removesuffix(".part")
    is_page = bool(_WEB_PAGE.match(opening))
    if is_page and b"captcha" in opening.lower():
        partial.unlink()
        raise InputError(
            f"{url}: the server asks for a CAPTCHA. Try again later, or download the file in a browser and ingest that."
        )
    if (is_page and not name.endswith(".html")) or (name.endswith(".gz") and not opening.startswith(b"\x1f\x8b")):
        partial.unlink()
        raise HTTPException("the server sent something other than the file")


def _may_pass(error: BaseException) -> bool:
    return error.code in _WORTH_RETRYING if isinstance(error, HTTPError) else isinstance(error, _BROKEN)


def _resume(url: str, partial: Path) -> None:
    """With ``If-Range`` the server sends the whole file if it has changed since the first part was fetched."""
    stamp = partial.with_suffix(".stamp")
    version = stamp.read_text() if stamp.exists() else None
    start = partial.stat().st_size if partial.exists() and version is not None else 0
    headers = {}
    if start:
        headers["Range"] = f"bytes={start}-"
    if start and version:
        headers["If-Range"] = version
    try:
        response = open_url(url, headers)
    except HTTPError as error:
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            partial.unlink(missing_ok=True)
        raise
    with response, progress(f"Downloading {url}") as update:
        start = start if response.status == HTTPStatus.PARTIAL_CONTENT else 0
        size = start + int(response.headers.get("Content-Length", 0))
        with partial.open("ab" if start else "wb") as file:
            stamp.write_text(response.headers.get("Last-Modified") or response.headers.get("ETag") or "")
            while chunk := response.read1(2**20):
                if max(size, file.tell()) > MAX_STREAMED_BYTES:
                    raise InputError(f"{url}: holds over {MAX_STREAMED_BYTES >> 30} GiB, the limit for one file.")
                file.write(chunk)
                update(file.tell() / size if size > start else 0)
            if file.tell() < size:
                raise IncompleteRead(b"", size - file.tell())
    stamp.unlink()
