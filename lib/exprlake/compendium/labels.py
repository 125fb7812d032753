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
    """Every sheet's columns, and the commonest of those that files describe themselves by."""
    rows = [(study.study, sample, study.platform) for study in studies for sample in study.samples]
    samples = pd.DataFrame(rows, columns=["study", "sample", "platform"], dtype=object)
    index = pd.MultiIndex.from_frame(samples[["study", "sample"]])
    labels = with_columns(annotations.astype("category")).astype({"column": "category"})
    labels = labels.assign(
        row=index.get_indexer(pd.MultiIndex.from_frame(labels[["study", "sample"]])),
        origin=labels["origin"].cat.set_categories(ORIGINS),
    )
    labels = labels[(labels["row"] >= 0) & ~labels["column"].isin(["", "study", "sample"])]
    described = labels["origin"] == "file"
    counts = labels.loc[described, "column"].astype(object).value_counts()
    common = counts.sort_index().nlargest(MAX_DESCRIPTION_COLUMNS).index
    names = [*labels.loc[~described, "column"].unique(), *sorted(common)]

    by_column = labels.sort_values("origin", kind="stable").groupby("column", observed=True)[["row", "value", "origin"]]
    columns = {name: _column(name, by_column.get_group(name), len(samples)) for name in dict.fromkeys(names)}
    if "platform" in columns:
        samples["platform"] = columns.pop("platform").fillna(samples["platform"])
    return pd.concat([samples, pd.DataFrame(columns, index=samples.index)], axis=1)


def _column(name: str, labels: pd.DataFrame, samples: int) -> pd.Series:
    """Each distinct text is looked at once, however many samples have it."""
    labels = _winners(name, labels)
    labels = labels[labels["value"].notna() & ~labels["value"].isin(MISSING)]
    codes, distinct = pd.factorize(labels["value"])
    text = pd.Series(distinct.tolist(), dtype=object)
    if name == "exclude":
        values = text.where(is_excluding(text))
    elif name in IDENTIFIERS or text.empty:
        values = text
    else:
        # Free text in one file's descriptions must not turn a sheet's numeric column into text.
        from_sheets = np.unique(codes[labels["origin"] != "file"])
        is_numeric = _are_numbers(text[from_sheets] if len(from_sheets) else text)
        values = _typed_numbers(text) if is_numeric else _one_spelling(name, text, np.bincount(codes))
    code_s = np.full(samples, -1)
    code_s[labels["row"]] = codes
    return values.reindex(code_s).reset_index(drop=True)


def _winners(name: str, labels: pd.DataFrame) -> pd.DataFrame:
    """Each sample's first label, from labels in the order of ``ORIGINS``.

    What exprlake found, a quality verdict or a term, fills a sheet's empty cell: overruling an exclusion takes
    an outright "no". A term also translates a disease that the sheet gives in its own words.
    """
    found = labels["row"][labels["origin"].isin([QUALITY_ORIGIN, "ontology"])]
    if len(found):
        given = labels["value"].astype(object)
        stands = given.str.lower().isin(DISEASES) if name == "disease" else given.notna() & ~given.isin(MISSING)
        labels = labels[stands | ~labels["row"].isin(found) | (labels["origin"] != "sheet")]
    return labels.drop_duplicates("row")


def _are_numbers(text: pd.Series) -> bool:
    """A code such as 007 is not the number 7."""
    return bool(as_numbers(text).notna().all() and not text.str.match(r"0\d").any())


def _typed_numbers(text: pd.Series) -> pd.Series:
    numbers = as_numbers(text)
    whole = (numbers.dropna() % 1 == 0).all() and numbers.abs().max() < 2**53
    return numbers.astype("Int64") if whole else numbers


def _one_spelling(name: str, text: pd.Series, counts: np.ndarray) -> pd.Series:
    """Texts that differ only in case become the commonest of them, or for some columns lower case."""
    folded = text.str.lower()
    if name in LOWER_CASE:
        return folded
    commonest = {spelling.lower(): spelling for _, spelling in sorted(zip(counts.tolist(), text, strict=True))}
    return folded.map(commonest).astype(object)


def is_excluding(text: pd.Series) -> pd.Series:
    """Which cells of an ``exclude`` column keep their sample out."""
    return ~(text.isin(MISSING) | text.str.lower().isin(_NOT_EXCLUDED))


def as_numbers(values: pd.Series) -> pd.Series:
    """Floats, with NaN for whatever is not a finite number."""
    numbers = pd.to_numeric(values.astype(object), errors="coerce").astype("float64")
    return numbers.where(np.isfinite(numbers))
