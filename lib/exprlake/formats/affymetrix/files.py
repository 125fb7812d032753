"""Finding CEL files, loose or in folders and tar archives, and opening them and their layouts."""

import io
import re
import tarfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pandas as pd
from xopen import xopen

from exprlake.errors import InputError, few
from exprlake.formats.affymetrix.cdf import BINARY_START, TEXT_START, parse_binary_cdf, parse_text_cdf
from exprlake.formats.affymetrix.layout import Layout
from exprlake.formats.affymetrix.layout_table import parse_layout_table
from exprlake.formats.archives import MAX_MEMBERS, escapes, is_archive
from exprlake.paths import base_name, files_in, open_input

MAX_CEL_BYTES = 256 * 2**20
MAX_LAYOUT_BYTES = 512 * 2**20
MIN_TABLE_PROBES = 3
_CEL = re.compile(r"(?i)\.cel(\.gz)?$")
_COMPANION = re.compile(r"(?i)\.(txt|[ct]sv|md|pdf|xml|xlsx|jpg|cdf|chp|exp|rpt|dat|arr)(\.gz)?$")


@dataclass(frozen=True)
class ArrayFile:
    path: str
    member: str = ""
    """Its name inside the archive at ``path``, from which it is read in place."""
    offset: int = 0
    size: int | None = None

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path

    @property
    def sample(self) -> str:
        return sample_name(str(self))

    def read(self, limit: int = MAX_CEL_BYTES) -> bytes:
        """Its bytes as they are stored."""
        with open_input(self.path) as stream:
            size = stream.size() if self.size is None else self.size
            if size > limit:
                raise _too_large(limit)
            return bytes(stream.read_at(size, self.offset)) if self.offset < stream.size() else b""


def sample_name(path: str) -> str:
    """A file's name without its folder, ``.CEL`` and ``.gz``."""
    return re.sub(r"(?i)(?<=.)(\.cel)?(\.gz)?$", "", base_name(path), count=1)


def is_array_file(path: str) -> bool:
    return bool(_CEL.search(path)) or path.lower().endswith(".tar")


def find_arrays(paths: Sequence[str], others: Collection[str | None] = ()) -> list[ArrayFile]:
    """From folders and archives, the files named like CEL files; and any other that is named, bar their companions."""
    found: list[ArrayFile] = []
    for path in paths:
        for file in files_in(path):
            if file not in others and (is_array_file(file) or (file == path and not _COMPANION.search(file))):
                open_input(file).close()
                found += _members(file) if is_archive(file) else [ArrayFile(file)]
    if not found:
        raise InputError(f"{few(paths)}: found no CEL files.")
    return list(dict.fromkeys(found))


def _members(path: str) -> Iterator[ArrayFile]:
    """Only where each one lies, so that tasks read them side by side and nothing is unpacked."""
    with open_input(path) as stream, naming(path):
        try:
            with tarfile.open(fileobj=stream, mode="r:") as archive:
                for count, member in enumerate(archive, start=1):
                    if count > MAX_MEMBERS:
                        raise InputError(f"holds over {MAX_MEMBERS:,} files, which is the limit for one archive")
                    if escapes(member.name) or escapes(member.linkname):
                        raise InputError(f"its member {member.name!r} points outside the archive's folder")
                    if _CEL.search(member.name) and not base_name(member.name).startswith("."):
                        if not member.isfile() or member.issparse():
                            raise InputError(f"its member {member.name!r} is not a plain file")
                        name = member.name.encode(errors="replace").decode()
                        yield ArrayFile(path, name, member.offset_data, member.size)
                # The library takes a damaged or missing header for the archive's end.
                if stream.read_at(tarfile.BLOCKSIZE, archive.offset) != bytes(tarfile.BLOCKSIZE):
                    raise tarfile.ReadError(f"no header at byte {archive.offset:,}")
        except (tarfile.TarError, OSError, MemoryError) as error:
            raise InputError(f"is not a whole, uncompressed tar archive ({error}); fetch or unpack it again") from error


def inflated(data: bytes, limit: int = MAX_CEL_BYTES) -> bytes:
    """Compression is told by content, since many CEL files are misnamed."""
    try:
        with xopen(io.BytesIO(data), "rb", threads=0) as stream:
            data = stream.read(limit + 1)
    except MemoryError:
        raise
    except Exception as error:  # each codec has a class of its own
        raise InputError(f"the compressed file is cut off or damaged ({error})") from error
    if len(data) > limit:
        raise _too_large(limit)
    return data


def _too_large(limit: int) -> InputError:
    return InputError(f"holds over {limit >> 20} MiB, which is the limit for such a file")


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Put a file's name before the faults that its parsers find."""
    try:
        yield
    except InputError as error:
        raise (error if str(error).startswith(f"{path}: ") else InputError(f"{path}: {error}.")) from None


def read_layout(path: str, min_probes: int | None = None, sequences: str | None = None) -> Layout:
    """From a CDF or a probe table. ``sequences`` is a table that gives the sequence at each cell."""
    with naming(path):
        data = _layout_bytes(path)
        if data.startswith((TEXT_START, BINARY_START)):
            parse = parse_text_cdf if data.startswith(TEXT_START) else parse_binary_cdf
            layout = parse(data).at_least(min_probes or 1)
        else:
            key = ("name", "pm_x", "pm_y")
            probes = parse_layout_table(path, data, key).drop_duplicates(list(key))
            layout = Layout.of(probes[probes["name"] != ""]).at_least(min_probes or MIN_TABLE_PROBES)
    if not sequences:
        return layout
    with naming(sequences):
        known = parse_layout_table(sequences, _layout_bytes(sequences), ("pm_x", "pm_y", "sequence"))
    cells = pd.DataFrame(layout.pm_yx.T, columns=["pm_y", "pm_x"])
    found = cells.merge(known.drop_duplicates(list(cells)), "left", list(cells))["sequence"]
    return replace(layout, sequences_p=found.fillna("").to_numpy("S"))


def _layout_bytes(path: str) -> bytes:
    return inflated(ArrayFile(path).read(MAX_LAYOUT_BYTES), MAX_LAYOUT_BYTES)
