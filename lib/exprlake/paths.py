"""Local paths and URIs, treated alike."""

import errno
import hashlib
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs
from xopen import xopen

from exprlake.errors import InputError, without_secrets

_AZURE_SIGN_INS = (
    {"account_key": ("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_ACCESS_KEY")},
    {"sas_token": ("AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_SAS_KEY")},
    {name: (f"AZURE_STORAGE_{name.upper()}",) for name in ("tenant_id", "client_id", "client_secret")},
)
"""Each way to sign in: Arrow's options, and the variables that may hold them."""


def absolute(path: str | os.PathLike[str], base: str | None = None) -> str:
    """A URI as it is; any other path made absolute, from the folder ``base`` if given."""
    text = os.fspath(path)
    if "://" in text:
        if without_secrets(text) != text:
            raise InputError(f"{without_secrets(text)}: a URI may not hold credentials; set them in the environment.")
        return re.sub(r"^s3[an]://", "s3://", text)
    if text.startswith("dbfs:"):
        return text
    if base and "://" in base:
        return f"{base}/{text}"
    if text.startswith("/"):  # the usual case, which pathlib takes many times as long over
        return os.path.normpath(text)
    return os.path.normpath(Path(base or ".").absolute() / Path(text).expanduser())


def locate(path: str) -> tuple[fs.FileSystem, str]:
    """The file system that holds a path or URI, and the path within it."""
    if path.startswith("dbfs:"):
        raise InputError(f"{path}: only Spark knows dbfs:. Name the file by its path under /Volumes or /dbfs.")
    if "://" not in path:
        return fs.LocalFileSystem(), absolute(path)
    try:
        if path.startswith("s3://"):
            inner = path.removeprefix("s3://")
            endpoint = os.environ.get("AWS_ENDPOINT_URL")
            # Only Amazon's own buckets are asked about their region.
            region = os.environ.get("AWS_REGION", "us-east-1") if endpoint else _region_of(inner.partition("/")[0])
            return _s3(endpoint, region), inner.rstrip("/")
        if path.startswith(("abfs://", "abfss://", "az://")):
            return _azure(path)
        return fs.FileSystem.from_uri(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be reached ({error}).") from error


@cache
def _region_of(bucket: str) -> str:
    return str(fs.resolve_s3_region(bucket))


@cache
def _s3(endpoint: str | None, region: str) -> fs.FileSystem:
    # From version 21, Arrow can store a small file in one request in place of three.
    options = {"allow_delayed_open": True} if int(pa.__version__.partition(".")[0]) >= 21 else {}
    return fs.S3FileSystem(endpoint_override=endpoint, region=region, **options)


def _azure(path: str) -> tuple[fs.FileSystem, str]:
    """Arrow reads none of the variables by which the Delta library signs in, so they are handed to it."""
    uri = urlsplit(path)
    container, _, host = uri.netloc.rpartition("@")
    account = host.partition(".")[0] if container else os.environ.get("AZURE_STORAGE_ACCOUNT_NAME")
    if not account:
        return fs.FileSystem.from_uri(path)
    options = {}
    for method in _AZURE_SIGN_INS:
        given = {option: next(filter(None, map(os.environ.get, names)), None) for option, names in method.items()}
        if all(given.values()):
            options = given
            break
    return fs.AzureFileSystem(account, **options), f"{container or host}{uri.path}"


def base_name(path: str) -> str:
    """The last part of a path or URI."""
    return path.rstrip("/").rpartition("/")[2]


def folder_of(path: str) -> str:
    """A path or URI without its last part."""
    return path.rpartition("/")[0] or "/"


def files_in(path: str) -> list[str]:
    """A folder's visible files in order of name, or else the path itself."""
    system, inner = locate(path)
    if system.get_file_info(inner).type != fs.FileType.Directory:
        return [path]
    names = [info.base_name for info in system.get_file_info(fs.FileSelector(inner)) if info.is_file]
    return [f"{path.rstrip('/')}/{name}" for name in sorted(names) if not name.startswith((".", "~$"))]


def open_input(path: str) -> pa.NativeFile:
    """Open a path or URI for random access. Raises ``InputError`` if it is missing or cannot be read."""
    system, inner = locate(path)
    try:
        return system.open_input_file(inner)
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error}).") from error


def file_fingerprint(path: str) -> str:
    """A hash of a file's bytes, or of those of a folder's files."""
    digest = hashlib.sha256()
    for file in files_in(path):
        with open_input(file) as stream:
            while chunk := stream.read(1 << 22):
                digest.update(chunk)
    return digest.hexdigest()[:20]


def synchronise(path: str) -> None:
    """Flush a local file, or a folder's list of names, to its disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot, for folders
            raise
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all, gzipped if its name ends in ``.gz``.

    A file that it replaces keeps its permissions, and a symbolic link still points to it.
    """
    system, inner = locate(path)
    try:
        with (
            _replacing_local(inner) if isinstance(system, fs.LocalFileSystem) else _uploading(system, inner) as raw,
            xopen(raw, "wb", format="gz", threads=0) if path.endswith(".gz") else nullcontext(raw) as stream,
        ):
            yield stream
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error}).") from error


@contextmanager
def _replacing_local(path: str) -> Iterator[IO[bytes]]:
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise OSError("it is not a plain file")
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, partial)
                with suppress(PermissionError):  # keep the file's group too, if we belong to it
                    os.chown(partial, -1, target.stat().st_gid)
            yield stream
        synchronise(str(partial))
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _uploading(system: fs.FileSystem, inner: str) -> Iterator[IO[bytes]]:
    """By way of a local file, since not every object store can move one."""
    with tempfile.TemporaryDirectory() as folder:
        local = Path(folder, "upload")
        with local.open("wb") as stream:
            yield stream
        fs.copy_files(str(local), inner, destination_filesystem=system)
