"""The page of an analysis that another version of its job stored. It shows the tables as they are."""

import pyarrow as pa

from exprlake.analyses.pages import Blocks, Grid, Page, sections_of
from exprlake.analyses.result import Result
from exprlake.errors import counted

MAX_ROWS = 20_000


def stored_page(result: Result) -> Page:
    """A section for each table that the run wrote."""
    prefix = f"{result.job.name}_"
    names = [table for table in result.run.files if table.startswith(prefix)]
    sections = {name.removeprefix(prefix).replace("_", " ").capitalize(): _table(result, name) for name in names}
    return Page(result.job.title, sections_of(sections))


def _table(result: Result, name: str) -> Blocks:
    """The first ``MAX_ROWS`` rows of a stored table, in the columns that a cell can show."""
    files = result.snapshot.files(name, result.name)
    total = sum(file.rows for file in files)
    if not total:
        return []
    parts: list[pa.Table] = []
    for file in files:
        if sum(map(len, parts)) < MAX_ROWS:
            parts.append(result.snapshot.storage.read([file]))
    table = pa.concat_tables(parts).slice(0, MAX_ROWS)
    shown = [field.name for field in table.schema if field.name != "analysis" and _fits_a_cell(field.type)]
    caption = f"The table {name} has {counted(total, 'row')}."
    if total > MAX_ROWS:
        caption += f" These are the first {MAX_ROWS:,}; exprlake export gives them all."
    return [Grid(table.select(shown).to_pandas(), caption)] if shown else [caption]


def _fits_a_cell(kind: pa.DataType) -> bool:
    """Bytes and arrays of numbers do not."""
    if pa.types.is_list(kind):
        return bool(pa.types.is_string(kind.value_type))
    return not pa.types.is_binary(kind)
