"""A first sample sheet, from the files' own descriptions.

People fill a draft in by hand, so one is replaced only if it is just as it was written. A hidden file beside it
keeps its hash.
"""

import itertools
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import fs

from exprlake.compendium.store import Stored
from exprlake.errors import InputError
from exprlake.formats.headings import column_name
from exprlake.formats.table_writer import write_table
from exprlake.formats.text import read_text
from exprlake.paths import absolute, base_name, file_fingerprint, folder_of, locate, replacing


def check_draft(path: str) -> None:
    """Refuse a path that holds anything but an untouched draft."""
    if not _exists(path):
        return
    if not _exists(_record_of(path)) or read_text(_record_of(path)) != file_fingerprint(path):
        raise InputError(f"{path}: exists, and is not a draft as ingest wrote it. Give --draft another name.")


def write_draft(studies: Sequence[Stored], path: str | None) -> str:
    """Write a row for each sample, and return the path. Without one, the draft takes the next free name."""
    rows = []
    for stored in studies:
        descriptions = {column_name(key): values for key, values in (stored.descriptions or {}).items()}
        for sample in stored.study.samples:
            labels = {key: values[sample] for key, values in descriptions.items() if sample in values}
            rows.append({"tissue": "", "disease": ""} | labels | {"study": stored.study.study, "sample": sample})
    sheet = pd.DataFrame(rows).set_index(["study", "sample"]).reset_index()
    table = pa.Table.from_pandas(sheet, preserve_index=False)

    if path is None:
        names = (f"samples.draft{number or ''}.tsv" for number in itertools.count())
        path = absolute(next(name for name in names if not Path(name).exists()))
        write_table(path, [table])
        return path
    check_draft(path)
    write_table(path, [table])
    with replacing(_record_of(path)) as record:
        record.write(file_fingerprint(path).encode())
    return path


def _record_of(path: str) -> str:
    return f"{folder_of(path)}/.{base_name(path)}.draft"


def _exists(path: str) -> bool:
    system, inner = locate(path)
    return bool(system.get_file_info(inner).type != fs.FileType.NotFound)
