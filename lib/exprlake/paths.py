"""Local paths and URIs, treated alike."""

import hashlib
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import IO

import pyarrow as pa
from pyarrow import fs
from xopen import xopen

from exprlake.errors import InputError, without_secrets


def absolute(path: str | os.PathLike[str], base: str | None = None) -> str:
    """A URI as it is; any other path made absolute, from the folder ``base`` if given."""
    text = os.fspath(path)
    if "://" in text:
        if without_secrets(text) != text:
            raise InputError(f"{without_secrets(text)}: a URI may not hold credentials; set them in the environment.")
        return re.sub(r"^s3[an]://", "s3://", text)
    if base and "://" in base:
        return f"{base}/{text}"
    if text.startswith("/"):  # the usual case, which pathlib takes many times as long over
        return os.path.normpath(text)
    return os.path.normpath(Path(base or ".").absolute() / Path(text).expanduser())


def locate(path: str) -> tuple[fs.FileSystem, str]:
    if "://" not in path:
        return fs.LocalFileSystem(), absolute(path)
    try:
        if path.startswith("s3://") and (endpoint := os.environ.get("AWS_ENDPOINT_URL")):
            return _own_s3(endpoint, os.environ.get("AWS_REGION", "us-east-1")), path.removeprefix("s3://")
        return fs.FileSystem.from_uri(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be reached ({error}).") from error


@cache
def _own_s3(endpoint: str, region: str) -> fs.FileSystem:
    """Built by hand, since from a URI Arrow would ask Amazon where the bucket is."""
    return fs.S3FileSystem(endpoint_override=endpoint, region=region)


def base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def files_in(path: str) -> list[str]:
    """A folder's visible files in order of name, or else the path itself."""
    system, inner = locate(path)
    if system.get_file_info(inner).type != fs.FileType.Directory:
        return [path]
    names = [info.base_name for info in system.get_file_info(fs.FileSelector(inner)) if info.is_file]
    return [f"{path.rstrip('/')}/{name}" for name in sorted(names) if not name.startswith((".", "~$"))]


def open_input(path: str) -> pa.NativeFile:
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


@contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all, gzipped if its name ends in ``.gz``."""
    system, inner = locate(path)
    partial = f"{folder_of(inner)}/.{uuid.uuid4().hex}.partial"
    try:
        system.create_dir(folder_of(inner))
        with (
            system.open_output_stream(partial, compression=None) as raw,
            xopen(raw, "wb", format="gz", threads=0) if path.endswith(".gz") else nullcontext(raw) as stream,
        ):
            yield stream
        system.move(partial, inner)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error}).") from error
    finally:
        if system.get_file_info(partial).is_file:
            system.delete_file(partial)
