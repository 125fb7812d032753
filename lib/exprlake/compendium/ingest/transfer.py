"""Fetching a file over HTTP into a cache, with retries, and resuming where a broken transfer ended."""

import urllib.request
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
from exprlake.progress import progress
from exprlake.version import __version__

ATTEMPTS = 5
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, TIMEOUT_SECONDS = 1.0, 8, 60
_BROKEN = (OSError, HTTPException, EOFError)
_WORTH_RETRYING = (403, 408, 416, 429, 500, 502, 503, 504)
"""NCBI answers 403 to a client that it is throttling."""


class NotFound(InputError):
    pass


def open_url(url: str, headers: dict[str, str] | None = None) -> Any:
    request = urllib.request.Request(url, headers={"User-Agent": f"exprlake/{__version__}"} | (headers or {}))
    return urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS)


def fetch(url: str, target: Path, transfer: Callable[[str, Path], None] | None = None) -> str:
    """``target``, downloaded unless it is there. It appears only when whole, however many processes ask."""
    if not target.exists():
        partial = target.with_name(f".{target.name}.part")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(target.with_name(".lock")):
                if not target.exists():
                    _with_retries(url, partial, transfer or _resume)
                    partial.replace(target)
        except OSError as error:
            raise InputError(f"{target}: cannot be written ({error}). Choose another folder with --cache.") from error
    return str(target)


def _with_retries(url: str, partial: Path, transfer: Callable[[str, Path], None]) -> None:
    sizes: list[int] = []

    def is_stuck(_: tenacity.RetryCallState) -> bool:
        """Attempts are counted from the one that got furthest."""
        sizes.append(partial.stat().st_size if partial.exists() else 0)
        return len(sizes) - sizes.index(max(sizes)) >= ATTEMPTS

    pauses = tenacity.wait_exponential(FIRST_PAUSE_SECONDS, max=LONGEST_PAUSE_SECONDS)
    retrying = tenacity.Retrying(stop=is_stuck, wait=pauses, retry=tenacity.retry_if_exception(_may_pass), reraise=True)
    try:
        retrying(transfer, url, partial)
    except _BROKEN as error:
        if isinstance(error, HTTPError) and error.code in (404, 410):
            raise NotFound(f"{url}: was not found.") from error
        raise InputError(f"{url}: could not be downloaded ({error}). Run again to resume.") from error


def _may_pass(error: BaseException) -> bool:
    return error.code in _WORTH_RETRYING if isinstance(error, HTTPError) else isinstance(error, _BROKEN)


def _resume(url: str, partial: Path) -> None:
    """With ``If-Range`` the server sends the whole file if it has changed since the first part was fetched."""
    stamp = partial.with_suffix(".stamp")
    version = stamp.read_text() if stamp.exists() else None
    start = partial.stat().st_size if partial.exists() and version is not None else 0
    headers = {"Range": f"bytes={start}-"} if start else {}
    headers |= {"If-Range": version} if start and version else {}
    try:
        response = open_url(url, headers)
    except HTTPError as error:
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            partial.unlink(missing_ok=True)
        raise
    with response, progress(f"Downloading {url}") as update:
        start = start if response.status == 206 else 0
        size = start + int(response.headers.get("Content-Length", 0))
        with partial.open("ab" if start else "wb") as file:
            stamp.write_text(response.headers.get("Last-Modified") or response.headers.get("ETag") or "")
            while chunk := response.read1(2**20):
                if max(size, file.tell()) > MAX_STREAMED_BYTES:
                    raise InputError(f"{url}: holds over {MAX_STREAMED_BYTES >> 30} GiB, the limit for one file.")
                if not file.tell() and url.endswith(".gz") and not b"\x1f\x8b".startswith(chunk[:2]):
                    raise HTTPException("the server sent something other than the compressed file")
                file.write(chunk)
                update(file.tell() / size if size > start else 0)
            if file.tell() < size:
                raise IncompleteRead(b"", size - file.tell())
    stamp.unlink()
