"""From annotations as they were given to the typed ``samples`` table."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from exprlake.compendium.studies import Study
from exprlake.formats.headings import column_name
from exprlake.formats.text import MISSING

QUALITY_ORIGIN = "quality"
ORIGINS = ("override", "sheet", QUALITY_ORIGIN, "ontology", "file")
"""Where several give one label, the first wins."""
IDENTIFIERS = ("study", "sample", "platform", "patient", "batch", "exclude")
"""Text even when they look like numbers, and never respelt."""
WITHIN_STUDY = ("patient", "batch")
"""The same id in two studies is a coincidence."""
LOWER_CASE = ("tissue", "disease", "material")
DISEASES = ("cancer", "normal", "other")
MAX_DESCRIPTION_COLUMNS = 100
_NOT_EXCLUDED = ("no", "false", "0", "n")


def with_columns(annotations: pd.DataFrame) -> pd.DataFrame:
    """Add ``column``, the name under which each key appears in ``samples``."""
    return annotations.assign(column=annotations["key"].map({k: column_name(k) for k in annotations["key"].unique()}))


def sample_table(studies: Iterable[Study], annotations: pd.DataFrame) -> pd.DataFrame:
    rows = [(study.study, sample, study.platform) for study in studies for sample in study.samples]
    samples = pd.DataFrame(rows, columns=["study", "sample", "platform"], dtype=object)
    index = pd.MultiIndex.from_frame(samples[["study", "sample"]])
    labels = with_columns(annotations)
    labels = labels.assign(
        row=index.get_indexer(pd.MultiIndex.from_frame(labels[["study", "sample"]])),
        rank=labels["origin"].map(ORIGINS.index),
    )
    labels = labels[(labels["row"] >= 0) & ~labels["column"].isin(["", "study", "sample"])]
    described = labels["origin"] == "file"
    common = labels.loc[described, "column"].value_counts().sort_index().nlargest(MAX_DESCRIPTION_COLUMNS).index
    names = [*labels.loc[~described, "column"].unique(), *sorted(common)]

    groups = dict(list(labels.sort_values("rank", kind="stable").groupby("column")))
    columns = {name: _column(name, groups[name], len(samples)) for name in dict.fromkeys(names)}
    if "platform" in columns:
        samples["platform"] = columns.pop("platform").fillna(samples["platform"])
    return pd.concat([samples, pd.DataFrame(columns, index=samples.index)], axis=1)


def _column(name: str, labels: pd.DataFrame, samples: int) -> pd.Series:
    # What exprlake found, a quality verdict or a term, fills a sheet's empty cell: overruling an exclusion takes
    # an outright "no". A term also translates a disease that the sheet gives in its own words.
    given = labels["value"].astype(object)
    stands = given.str.lower().isin(DISEASES) if name == "disease" else given.notna() & ~given.isin(MISSING)
    found = labels["row"].isin(labels.loc[labels["origin"].isin([QUALITY_ORIGIN, "ontology"]), "row"])
    labels = labels[stands | ~found | (labels["origin"] != "sheet")].drop_duplicates("row").set_index("row")
    text = labels["value"].astype(object)
    text = text[text.notna() & ~text.isin(MISSING)]
    if name == "exclude":
        text = text[is_excluding(text)]
    if name not in IDENTIFIERS and len(text):
        numbers = as_numbers(text)
        # Free text in one file's descriptions must not turn a sheet's numeric column into text.
        from_sheets = numbers[labels.loc[text.index, "origin"] != "file"]
        deciding = from_sheets if len(from_sheets) else numbers
        # A code such as 007 is not the number 7.
        if deciding.notna().all() and not text[deciding.index].str.match(r"0\d").any():
            whole = (numbers.dropna() % 1 == 0).all() and numbers.abs().max() < 2**53
            return numbers.reindex(range(samples)).astype("Int64" if whole else "float64")
        folded = text.str.lower()
        commonest = text.value_counts().sort_index().sort_values(kind="stable").index
        text = folded if name in LOWER_CASE else folded.map({spelling.lower(): spelling for spelling in commonest})
    return text.reindex(range(samples)).astype(object)


def is_excluding(text: pd.Series) -> pd.Series:
    """Which cells of an ``exclude`` column keep their sample out."""
    return ~(text.isin(MISSING) | text.str.lower().isin(_NOT_EXCLUDED))


def as_numbers(values: pd.Series) -> pd.Series:
    """Floats, with NaN for whatever is not a finite number."""
    numbers = pd.to_numeric(values.astype(object), errors="coerce").astype("float64")
    return numbers.where(np.isfinite(numbers))
