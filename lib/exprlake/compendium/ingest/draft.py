"""A first sample sheet, from the files' own descriptions."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from exprlake.compendium.store import Stored
from exprlake.formats.headings import column_name
from exprlake.formats.table_writer import write_table
from exprlake.paths import absolute


def write_draft(studies: Sequence[Stored], path: str | None) -> str:
    """Returns the path. The default one never replaces a draft, which someone may have filled in."""
    names = (f"samples.draft{n or ''}.tsv" for n in itertools.count())
    path = path or absolute(next(name for name in names if not Path(name).exists()))
    rows = [
        {"tissue": "", "disease": ""}
        | {column_name(key): values[sample] for key, values in (item.descriptions or {}).items() if sample in values}
        | {"study": item.study.study, "sample": sample}
        for item in studies
        for sample in item.study.samples
    ]
    sheet = pd.DataFrame(rows).set_index(["study", "sample"]).reset_index()
    write_table(path, [pa.Table.from_pandas(sheet, preserve_index=False)])
    return path
