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
from exprlake.formats.affymetrix.layout import ChipLayout, parse_layout_table
from exprlake.formats.archives import MAX_MEMBERS, escapes, is_archive
from exprlake.paths import base_name, files_in, open_input

MAX_CEL_BYTES = 256 * 2**20
MAX_LAYOUT_BYTES = 512 * 2**20
MIN_TABLE_PROBES = 3
_CEL = re.compile(r"(?i)\.cel(\.gz)?$")
_COMPANION = re.compile(r"(?i)\.(txt|[ct]sv|md|pdf|xml|xlsx|jpg|cdf|chp|exp|rpt|dat|arr)(\.gz)?$")


@dataclass(frozen=True)
class ArrayFile:
    """Where one CEL file lies: by itself, or inside a tar archive."""

    path: str
    member: str = ""
    """Its name inside the archive at ``path``, from which it is read in place."""
    offset: int = 0
    size: int | None = None

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path

    @property
    def sample(self) -> str:
        """The name of the sample that it holds."""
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
    """Whether a path is named like a CEL file or a tar archive."""
    return bool(_CEL.search(path)) or path.lower().endswith(".tar")


def find_arrays(paths: Sequence[str], others: Collection[str | None] = ()) -> list[ArrayFile]:
    """List the CEL files among some files, folders and tar archives, each once.

    In a folder or an archive, a file must be named like a CEL file. One that is given by itself need only not be
    named like a companion, such as a sheet or a CDF.

    Parameters
    ----------
    others
        Files that the command uses for something else, which are passed over.
    """
    arrays: list[ArrayFile] = []
    for path in paths:
        for file in files_in(path):
            is_given_alone = file == path and not _COMPANION.search(file)
            if file not in others and (is_array_file(file) or is_given_alone):
                open_input(file).close()  # so that a missing file is named now
                arrays += _members(file) if is_archive(file) else [ArrayFile(file)]
    if not arrays:
        raise InputError(f"{few(paths)}: found no CEL files.")
    return list(dict.fromkeys(arrays))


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
    """Decompress up to ``limit`` bytes. Compression is told by content, since many CEL files are misnamed."""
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
        if str(error).startswith(f"{path}: "):
            raise
        raise InputError(f"{path}: {error}.") from None


def read_layout(path: str, min_probes: int | None = None, sequences: str | None = None) -> ChipLayout:
    """Read a chip's layout from a text CDF, a binary one or a table of probes.

    Parameters
    ----------
    min_probes
        Smaller probe sets are left out; by default 3 for a table, and 1 for a CDF.
    sequences
        The path of a table that gives the sequence at each cell.
    """
    with naming(path):
        data = _layout_bytes(path)
        if data.startswith((TEXT_START, BINARY_START)):
            parse = parse_text_cdf if data.startswith(TEXT_START) else parse_binary_cdf
            layout = parse(data).at_least(min_probes or 1)
        else:
            key = ("name", "pm_x", "pm_y")
            probes = parse_layout_table(path, data, key).drop_duplicates(list(key))
            layout = ChipLayout.of(probes[probes["name"] != ""]).at_least(min_probes or MIN_TABLE_PROBES)
    if not sequences:
        return layout
    with naming(sequences):
        known = parse_layout_table(sequences, _layout_bytes(sequences), ("pm_x", "pm_y", "sequence"))
    cells = pd.DataFrame(layout.pm_yx.T, columns=["pm_y", "pm_x"])
    place = ["pm_y", "pm_x"]
    sequences_p = cells.merge(known.drop_duplicates(place), "left", place)["sequence"]
    return replace(layout, sequences_p=sequences_p.fillna("").to_numpy("S"))


def _layout_bytes(path: str) -> bytes:
    return inflated(ArrayFile(path).read(MAX_LAYOUT_BYTES), MAX_LAYOUT_BYTES)
