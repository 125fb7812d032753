"""The lake's immutable files: where they are, and reading and writing them under checksums."""

import base64
import contextlib
import io
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from deltalake.fs import DeltaStorageHandler
from pyarrow import fs

from exprlake.errors import DamageError
from exprlake.lake.schema import Table
from exprlake.paths import folder_of, locate, synchronise

DATA_FOLDER = "_data"
"""Within each table's folder. Delta's own vacuum leaves alone a folder whose name starts with an underscore."""
SCRATCH_FOLDER = "_scratch"
SPARES_FOLDER = "_spares"
"""Holds a second copy of each file of ``SPARED_TABLES``."""
SPARED_TABLES = {
    *("studies", "populations", "annotations", "samples", "genes", "features", "gene_maps", "libraries"),
    *("quality", "array_files", "frozen_vectors"),
}
"""They are small, and say what the values are, so that ingesting again could not go ahead without them."""
DAMAGE_FOLDER = "_damaged"
"""Holds an empty file for each one that failed a check, so that ``status`` knows without reading everything."""
CHUNK_BYTES = 2**18
"""A file has a checksum for each chunk, so that part of it can be read and checked."""
CHECKSUM_BYTES = 4
REQUESTS_AT_ONCE = 32
_SMALL_FILE_BYTES = 4 * CHUNK_BYTES
_OUR_NAME = re.compile(rf"({DATA_FOLDER}/)?[0-9a-f]{{12}}-[0-9a-f]{{16}}\.(parquet|bin)(\.\w+\.partial)?")

Item = TypeVar("Item")
Answer = TypeVar("Answer")
_locate = lru_cache(locate)


@dataclass(frozen=True)
class DataFile:
    """A file of a table or, where tiny studies share a file, one study's part of it."""

    table: str
    name: str
    size: int
    rows: int
    partition: dict[str, str] = field(default_factory=dict, compare=False)
    checksums: str = field(default="", compare=False, repr=False)
    """One for each chunk of the whole file, in Base64. Format 1 has none."""
    study: str = field(default="", compare=False)
    """Whose values, or rows, these are."""
    index: str = field(default="", compare=False, repr=False)
    """What the table's reader knows of the file without opening it, such as a ``lake.layout.Layout``."""

    @property
    def path(self) -> str:
        """Within the lake."""
        return f"{self.table}/{self.relative_path}"

    @property
    def relative_path(self) -> str:
        """Within the table."""
        return f"{DATA_FOLDER}/{self.name}" if self.checksums else self.name

    @property
    def spare(self) -> "DataFile | None":
        """Its second copy, if it is of a kind that has one."""
        return replace(self, table=SPARES_FOLDER) if self.table in SPARED_TABLES and self.checksums else None

    @staticmethod
    def is_ours(relative_path: str) -> bool:
        """Whether a file of a table has a name that exprlake would give it."""
        return bool(_OUR_NAME.fullmatch(relative_path))


def checksum(data: Any) -> bytes:
    """The leading 32 bits of the XXH3 hash of a buffer."""
    return xxhash.xxh3_64_digest(data)[:CHECKSUM_BYTES]


def checksums(data: Any, step: int) -> bytes:
    """The checksum of each ``step`` bytes of a contiguous buffer, one after another."""
    view = memoryview(data).cast("B")
    return b"".join([checksum(view[first : first + step]) for first in range(0, len(view), step)])


@dataclass(frozen=True)
class Storage:
    """A lake's location. It holds no credentials or handles, so it can travel to executors."""

    uri: str

    @property
    def system(self) -> fs.FileSystem:
        return _locate(self.uri)[0]

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, fs.LocalFileSystem)

    @property
    def delta_options(self) -> dict[str, str] | None:
        """What the Delta library cannot find out by itself: Arrow looks up a bucket's region, and it does not."""
        system = self.system
        return {"AWS_REGION": system.region} if system.type_name == "s3" else None

    def inside(self, path: str) -> str:
        """A path of the lake, as ``system`` names it."""
        return f"{_locate(self.uri)[1]}/{path}"

    def url(self, path: str) -> str:
        """A path of the lake, as a user would name it."""
        return f"{self.uri}/{path}"

    def map(self, function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
        """``function`` of each item, many at once where each must wait for an object store to answer."""
        if self.is_local:
            return [function(item) for item in items]
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            return list(pool.map(function, items))

    def exists(self, path: str) -> bool:
        return bool(self.system.get_file_info(self.inside(path)).type != fs.FileType.NotFound)

    def listing(self, folder: str) -> list[fs.FileInfo]:
        return list(self.system.get_file_info(fs.FileSelector(self.inside(folder), allow_not_found=True)))

    def files_in(self, folders: Iterable[str]) -> dict[str, fs.FileInfo]:
        """The files directly in these folders, by path."""
        folders = list(folders)
        listings = zip(folders, self.map(self.listing, folders), strict=True)
        return {f"{folder}/{info.base_name}": info for folder, infos in listings for info in infos if info.is_file}

    def folders(self) -> list[str]:
        return [info.base_name for info in self.listing("") if not info.is_file]

    def create(self, path: str) -> pa.NativeFile:
        if self.is_local:
            self.system.create_dir(folder_of(self.inside(path)))
        return self.system.open_output_stream(self.inside(path), compression=None)

    def overwrite(self, path: str, content: bytes) -> None:
        """Write a small file anew. Written in place, it would also change in a copy of the lake made of hard links."""
        if self.is_local:
            self.delete(path)
        with self.create(path) as stream:
            stream.write(content)

    def copy(self, origin: str, path: str) -> None:
        """Give ``path`` the bytes of another file, in one step and without writing to its hard links."""
        if not self.is_local:
            self.system.copy_file(self.inside(origin), self.inside(path))
            return
        partial = self.inside(f"{path}.{uuid.uuid4().hex}.partial")
        self.system.create_dir(folder_of(partial))
        try:
            shutil.copyfile(self.inside(origin), partial)
            self.system.move(partial, self.inside(path))
        finally:
            Path(partial).unlink(missing_ok=True)

    def delete(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.system.delete_file(self.inside(path))

    def synchronise(self, paths: Iterable[str]) -> None:
        """Make these files, and their names, outlast a power cut. An object store has done so before it answers."""
        if not self.is_local:
            return
        files = {self.inside(path) for path in paths}
        folders = {folder_of(file) for file in files}
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            list(pool.map(synchronise, [*files, *folders, *{folder_of(folder) for folder in folders}]))

    def open(self, file: DataFile | str) -> pq.ParquetFile:
        """A Parquet file, of which only what is asked for is read. Given just its path, it is not checked."""
        if isinstance(file, str):
            return pq.ParquetFile(self.system.open_input_file(self.inside(file)), pre_buffer=False)
        return RangeReader(self, [file]).open(file)

    def read(self, files: Iterable[DataFile], columns: Sequence[str] | None = None) -> pa.Table:
        """The rows of these files, in order. Raises ``DamageError`` unless they are as they were written."""
        files = list(files)
        source = RangeReader(self, files)
        distinct = {file.path: file for file in files}
        by_path = dict(zip(distinct, self.map(lambda file: source.rows(file, columns), distinct.values()), strict=True))
        parts = []
        for file in files:
            rows, study_of_row = by_path[file.path]
            parts.append(rows if study_of_row is None else _of_study(rows, study_of_row, file.study))
        return pa.concat_tables(parts, promote_options="default")

    def mark_damaged(self, file: DataFile) -> None:
        """Leave word that a file's bytes are wrong, which a listing would not show."""
        if file.checksums and file.table != SCRATCH_FOLDER:
            with contextlib.suppress(OSError):  # a lake that we may only read
                self.create(f"{DAMAGE_FOLDER}/{file.name}").close()

    def damage(self, file: DataFile, cause: str) -> DamageError:
        """The error for a file that failed a check. It says what the file held and how to get that back."""
        self.mark_damaged(file)
        if file.study and file.partition.get("matrix", "ingested") == "ingested":
            owner = f"Study {file.study}"
            remedy = "Ingest its source again"
        elif file.study:
            owner = f"Study {file.study} of matrix '{file.partition.get('matrix')}'"
            remedy = "Run the job that made the matrix again, with --force"
        elif "analysis" in file.partition:
            owner = f"Table {file.table} of analysis '{file.partition['analysis']}'"
            remedy = "Run the analysis again, with --force"
        else:
            owner = f"Table {file.table}"
            remedy = f"Run exprlake verify --lake {self.uri} --repair"
        return DamageError(f"{owner} is damaged: {self.url(file.path)} {cause}. {remedy}.", cause)


def _of_study(rows: pa.Table, study_of_row: pa.ChunkedArray, study: str) -> pa.Table:
    import pyarrow.compute as pc  # slow to import, and `status` has no need of it

    return rows.filter(pc.equal(study_of_row, study))


class RangeReader:
    """Reads ranges of some files. As their sizes are known, an object store gets one request for each range."""

    def __init__(self, storage: Storage, files: Iterable[DataFile]) -> None:
        self.storage = storage
        self._remote = None
        if not storage.is_local:
            sizes = {file.path: file.size for file in files}
            self._remote = DeltaStorageHandler(storage.uri, storage.delta_options, sizes)

    def read(self, file: DataFile, start: int, size: int) -> bytes:
        """Exactly these bytes, unchecked."""
        try:
            if self._remote:
                stream = self._remote.open_input_file(file.path)
                stream.seek(start)
                data = stream.read(size)
            else:
                with pa.OSFile(self.storage.inside(file.path)) as local:
                    if local.size() != file.size:
                        raise self.storage.damage(file, f"has {local.size():,} bytes and should have {file.size:,}")
                    data = local.read_at(size, start)
        except FileNotFoundError:
            raise self.storage.damage(file, "is missing") from None
        except OSError:
            if self.storage.system.get_file_info(self.storage.inside(file.path)).size == file.size:
                raise
            data = b""
        if len(data) != size:
            raise self.storage.damage(file, "is cut short")
        return bytes(data)

    def chunks(self, file: DataFile, first: int = 0, stop: int | None = None) -> bytes:
        """The chunks from ``first`` up to ``stop``, checked. By default, the whole file."""
        start = first * CHUNK_BYTES
        end = file.size if stop is None else min(stop * CHUNK_BYTES, file.size)
        return self.checked(file, self.read(file, start, end - start), first)

    def checked(self, file: DataFile, data: bytes, first: int = 0) -> bytes:
        """``data``, if it is what the file's chunks from ``first`` on should be."""
        if file.checksums:
            expected = base64.b64decode(file.checksums)[first * CHECKSUM_BYTES :]
            if not expected.startswith(checksums(data, CHUNK_BYTES)):
                raise self.storage.damage(file, "fails its checksum")
        return data

    def check(self, file: DataFile) -> None:
        """Raise ``DamageError`` unless the whole file is as it was written."""
        step = 32
        for first in range(0, -(-file.size // CHUNK_BYTES), step):
            self.chunks(file, first, first + step)

    def open(self, file: DataFile, whole: bool = False) -> pq.ParquetFile:
        if whole or file.size <= _SMALL_FILE_BYTES:
            return pq.ParquetFile(pa.BufferReader(self.chunks(file)), pre_buffer=False)
        return pq.ParquetFile(_CheckedFile(self, file), pre_buffer=False)

    def rows(self, file: DataFile, columns: Sequence[str] | None) -> tuple[pa.Table, pa.ChunkedArray | None]:
        """The whole file's rows and, if ``file`` is only one study's part of it, each row's study."""
        try:
            parquet = self.open(file, whole=columns is None)
            rows = parquet.read(columns, use_threads=False)
        except (pa.ArrowInvalid, OSError) as error:
            if file.checksums or isinstance(error, PermissionError):
                raise
            raise self.storage.damage(file, "cannot be read as Parquet") from error
        is_shared = file.study and len(rows) > file.rows
        return rows, parquet.read(["study"], use_threads=False)["study"] if is_shared else None


class _CheckedFile(io.RawIOBase):
    """A file that is read in whole chunks, each checked before any of its bytes is used."""

    def __init__(self, source: RangeReader, file: DataFile) -> None:
        self._source = source
        self._file = file
        self._position = 0
        self._held = b""
        self._held_from = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self._file.size if size < 0 else min(start + size, self._file.size)
        if start < self._held_from or end > self._held_from + len(self._held):
            first = start // CHUNK_BYTES
            self._held = self._source.chunks(self._file, first, -(-end // CHUNK_BYTES))
            self._held_from = first * CHUNK_BYTES
        self._position = end
        return self._held[start - self._held_from : end - self._held_from]


class ChecksumStream(io.RawIOBase):
    """Passes bytes on to ``stream``, if there is one, and takes the checksum of each chunk of them."""

    def __init__(self, stream: pa.NativeFile | None = None) -> None:
        self._stream = stream
        self._digest = xxhash.xxh3_64()
        self._finished: list[bytes] = []
        self.size = 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        if self._stream:
            self._stream.write(view)
        self._hash(view)
        return len(view)

    def _hash(self, view: memoryview) -> None:
        while view:
            part = view[: CHUNK_BYTES - self.size % CHUNK_BYTES]
            self._digest.update(part)
            self.size += len(part)
            view = view[len(part) :]
            if self.size % CHUNK_BYTES == 0:
                self._finished.append(self._digest.digest()[:CHECKSUM_BYTES])
                self._digest.reset()

    @property
    def checksums(self) -> str:
        """As ``DataFile`` holds them."""
        last = self._digest.digest()[:CHECKSUM_BYTES] if self.size % CHUNK_BYTES else b""
        return base64.b64encode(b"".join(self._finished) + last).decode()


@dataclass(frozen=True)
class Writer:
    """Writes one run's files, on the driver or in a task. Nobody sees them until the run is published."""

    storage: Storage
    run_id: str

    def write(self, table: Table, data: Any, **partition: str) -> DataFile:
        """Store a pandas frame or a mapping of columns. The keywords fill the partition columns."""
        return self.write_groups(table.name, [table.to_arrow(data, **partition)], partition)

    def write_groups(
        self, table: str, groups: Iterable[pa.Table], partition: dict[str, str], **options: Any
    ) -> DataFile:
        """Store Arrow tables as the row groups of one file. ``options`` go to the Parquet writer."""
        # Parquet's own checksums are for Spark, which reads a table's files without us.
        options = {"write_page_checksum": not table.startswith("_")} | options
        rows = 0
        writer = None
        with self._new_file(table, "parquet") as (name, stream):
            try:
                for group in groups:
                    writer = writer or pq.ParquetWriter(stream, group.schema, **options)
                    writer.write_table(group)
                    rows += len(group)
                assert writer is not None, "a file needs a row group"
                writer.close()
            except BaseException:
                # Closing it fails too, now or when it is collected, and that must not hide why.
                with contextlib.suppress(Exception):
                    if writer:
                        writer.close()
                raise
        return DataFile(table, name, stream.size, rows, partition, stream.checksums)

    def write_bytes(self, folder: str, parts: Iterable[Any]) -> DataFile:
        """Store buffers, one after another, as a file that is no part of a table."""
        with self._new_file(folder, "bin") as (name, stream):
            for part in parts:
                stream.write(part)
        return DataFile(folder, name, stream.size, 0, checksums=stream.checksums)

    @contextlib.contextmanager
    def _new_file(self, table: str, ending: str) -> Iterator[tuple[str, ChecksumStream]]:
        name = f"{self.run_id}-{uuid.uuid4().hex[:16]}.{ending}"
        with self.storage.create(f"{table}/{DATA_FOLDER}/{name}") as stream:
            yield name, ChecksumStream(stream)
