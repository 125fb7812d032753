"""The site's folder. A report replaces or deletes only files that are, byte for byte, as a report wrote them.

The new site is first gathered in a temporary file with no name, of which nothing remains if the process is killed.
The folder is touched only once the site is complete.
"""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from filelock import FileLock
from xxhash import xxh3_128_hexdigest

from exprlake.errors import InputError, few
from exprlake.report.stamp import STAMP

MANIFEST = ".exprlake-report"
"""For each file that a report wrote, the hashes that it may have: two while it is being replaced."""
_LOCK = f"{MANIFEST}.lock"
_PARTIAL = f"{MANIFEST}.partial"

_OPENINGS_IN_0_2 = (
    b'<link rel="stylesheet" href="report.css">\n<script defer src="report.js">',
    b"document.currentScript.packed = ",
    b"const { element } = exprlake;",
    b"const exprlake = {",
    b":root { --ink: #1f2933;",
    b"/**\n* plotly.js v",
)
"""Release 0.2 listed its files without hashes. Each of them has one of these near its start."""

Manifest = dict[str, list[str]]


class _Extent(NamedTuple):
    start: int
    size: int
    digest: str


class Site:
    """The files of a report that is being built."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self.extents: dict[str, _Extent] = {}

    def write(self, name: str, content: str | bytes) -> None:
        """Add a file. Files reach the folder in the order in which they were added."""
        data = content.encode() if isinstance(content, str) else content
        self.extents[name] = _Extent(self._spool.tell(), len(data), xxh3_128_hexdigest(data))
        self._spool.write(data)

    def read(self, name: str) -> bytes:
        """A file's content, once all have been added."""
        extent = self.extents[name]
        self._spool.seek(extent.start)
        return self._spool.read(extent.size)


@contextlib.contextmanager
def replacing_folder(output: Path) -> Iterator[Site]:
    """Gather a site, and then put it in place of the report in ``output``, which may also be new or empty."""
    if "://" in str(output) or ":/" in str(output)[2:]:
        raise InputError(f"{output}: write the report to a local folder, and copy it from there.")
    try:
        if output.exists() and any(output.iterdir()) and not (output / MANIFEST).exists():
            raise InputError(f"{output}: holds files that are not a report; choose an empty or new folder.")
        output.mkdir(parents=True, exist_ok=True)
        (output / MANIFEST).touch()
    except OSError as error:
        raise InputError(f"{output}: cannot be written ({error.strerror}).") from error
    with tempfile.TemporaryFile(dir=output) as spool:
        site = Site(spool)
        yield site
        with FileLock(output / _LOCK):
            _install(site, output)


def _install(site: Site, output: Path) -> None:
    """Stopped at any point, this leaves a manifest that covers every file of ours, so the next report goes on."""
    own = _own_files(output)
    present = {file.name for file in output.iterdir()} - {STAMP}
    in_the_way = sorted(present.intersection(site.extents) - own.keys())
    if in_the_way:
        raise InputError(
            f"{output}: the report would replace {few(in_the_way)}, which it did not write or which changed since. "
            "Move that away, or choose another folder."
        )

    new: Manifest = {name: [extent.digest] for name, extent in site.extents.items()}
    either = {name: own.get(name, []) + new.get(name, []) for name in own | new}
    (output / STAMP).unlink(missing_ok=True)
    _replace(output / MANIFEST, json.dumps(either).encode())
    for name in new:
        if own.get(name) != new[name]:
            _replace(output / name, site.read(name))
    for name in own.keys() - new.keys():
        (output / name).unlink()
    _replace(output / MANIFEST, json.dumps(new).encode())
    _clear_unfinished_reports(output)


def _own_files(output: Path) -> Manifest:
    """The files that are still as a report wrote them, each with its hash."""
    text = (output / MANIFEST).read_text(errors="replace")
    try:
        manifest = json.loads(text)
        has_hashes = True
    except ValueError:
        manifest = dict.fromkeys(text.split())
        has_hashes = False
    own = {}
    for file in output.iterdir():
        if file.name == STAMP or file.name not in manifest or not _is_plain_file(file):
            continue
        content = file.read_bytes()
        digest = xxh3_128_hexdigest(content)
        is_own = digest in manifest[file.name] if has_hashes else _is_from_0_2(content)
        if is_own:
            own[file.name] = [digest]
    return own


def _clear_unfinished_reports(output: Path) -> None:
    """Release 0.2 built its site in a folder, which stayed if it was killed."""
    for folder in output.glob(".building-????????"):
        if folder.is_symlink() or not folder.is_dir():
            continue
        for file in folder.iterdir():
            if _is_plain_file(file) and _is_from_0_2(file.read_bytes()):
                file.unlink()
        with contextlib.suppress(OSError):  # it holds something that is not ours
            folder.rmdir()


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _is_from_0_2(content: bytes) -> bool:
    return any(opening in content[:1000] for opening in _OPENINGS_IN_0_2)


def _replace(file: Path, content: bytes) -> None:
    partial = file.with_name(_PARTIAL)
    partial.unlink(missing_ok=True)
    partial.write_bytes(content)
    partial.replace(file)
