"""The equal batches on which frozen RMA is trained."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exprlake.compendium.arrays.settings import FreezeSettings
from exprlake.compendium.ingest.sample_sheet import SampleSheet
from exprlake.compendium.labels import is_excluding, with_columns
from exprlake.errors import InputError, counted, did_you_mean, few
from exprlake.formats.affymetrix.files import ArrayFile
from exprlake.formats.headings import column_name
from exprlake.formats.labels import Labels
from exprlake.stats.streams import stream

BATCH_COLUMNS = ("study", "tissue", "batch")
LARGEST_DEFAULT = 5


def read_batches(
    settings: FreezeSettings, labels: Labels | None, files: Sequence[ArrayFile]
) -> dict[ArrayFile, str] | None:
    """The batch of each file that the sheet lists and does not exclude; None with no sheet."""
    if labels is None:
        return None
    cells = labels.cells.assign(**{} if labels.studies is None else {"study": labels.studies})
    whole = SampleSheet(replace(labels, cells=cells, studies=None))
    matched = whole.match({"the arrays": list(dict.fromkeys(file.sample for file in files))}, [])
    sheet = with_columns(matched.labels).pivot(index="sample", columns="column", values="value").fillna("")
    columns = [*map(column_name, settings.batch_by)] or [name for name in BATCH_COLUMNS if name in sheet]
    for name in columns or ["batch"]:
        if name not in sheet:
            raise InputError(f"{labels.source}: needs a column '{name}' to make batches.{did_you_mean(name, sheet)}")
    if "exclude" in sheet:
        sheet = sheet[~is_excluding(sheet["exclude"])]
    batch_of = {sample: " / ".join(own).lower() for sample, *own in sheet[columns].itertuples() if any(own)}
    return {file: batch_of[file.sample] for file in files if file.sample in batch_of}


def draw_batches(labels: Sequence[str | None], settings: FreezeSettings, notes: list[str]) -> np.ndarray:
    """Places in ``labels``, batches by arrays."""
    counts = Counter(filter(None, labels))

    def filled(size: int) -> list[str]:
        names = sorted(name for name, count in counts.items() if count >= size)
        return names if len(names) > 1 else []

    sizes = [settings.batch_size] if settings.batch_size else range(LARGEST_DEFAULT, 1, -1)
    size = max(sizes, key=lambda size: size * min(len(filled(size)), settings.max_batches))
    if not (names := filled(size)):
        found = few(f"{count} in {name}" for name, count in counts.most_common()) or "none"
        advice = "Batches come from the columns of --samples that --batch-by names, or else from scan dates."
        raise InputError(
            " ".join([*notes[:10], f"Training needs 2 batches of {min(sizes)} sound arrays, and has {found}.", advice])
        )
    chosen = np.sort(stream(settings.seed, "batches").permutation(len(names))[: settings.max_batches])
    rows_of = {name: np.flatnonzero(np.equal(np.array(labels, object), name)) for name in (names[i] for i in chosen)}
    batches = np.sort(
        [stream(settings.seed, "arrays", name).permutation(rows)[:size] for name, rows in rows_of.items()]
    )
    if spare := len(labels) - batches.size:
        notes.append(f"{counted(spare, 'sound array')} went unused, as batches must be equal in size.")
    return batches
