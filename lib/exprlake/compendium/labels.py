"""From annotations as they were given to the typed ``samples`` table.

Which columns the table has, their types and their spellings depend on all studies. They are decided from counts of
labels, which add up over ranges of studies, so that a new study needs no second look at the others' annotations.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from exprlake.compendium.studies import Study, fingerprint
from exprlake.compendium.tables import LABEL_COUNTS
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
ALWAYS_COLUMNS = ("exclude", "patient", "disease", "material", "time_months", "event", "endpoint")
"""Jobs act on these, so they get a column however few files give them."""
_NOT_EXCLUDED = ("no", "false", "0", "n")


def with_columns(annotations: pd.DataFrame) -> pd.DataFrame:
    """Add ``column``, the name under which each key appears in ``samples``."""
    return annotations.assign(column=annotations["key"].map({k: column_name(k) for k in annotations["key"].unique()}))


def sample_table(studies: Iterable[Study], annotations: pd.DataFrame) -> pd.DataFrame:
    """One row per sample, with every sheet's columns and the commonest of those that files describe themselves by."""
    labels = SampleLabels(studies, annotations)
    table = labels.table(ColumnRules.from_counts([labels.counts()]))
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        kind = {pa.string(): object, pa.int64(): "Int64"}.get(column.type, float)
        columns[name] = pd.Series(column.to_pylist(), dtype=kind)
    return pd.DataFrame(columns)


@dataclass(frozen=True)
class ColumnRules:
    """The columns of ``samples``, after ``study`` and ``sample``."""

    types: dict[str, Literal["string", "long", "double"]]
    """In the table's order."""
    spellings: dict[str, dict[str, str]]
    """By column, each text that differs only in case from a commoner one, and that one."""

    @classmethod
    def from_counts(cls, parts: Sequence[pa.Table]) -> Self:
        """From ``SampleLabels.counts`` of every range of studies, in order."""
        counts = pa.concat_tables(parts)
        whole = counts.filter(counts["value"].is_null()).to_pandas()
        described = whole.groupby("column")["count"].sum()
        described = described[described > 0]
        common = {*described.nlargest(MAX_DESCRIPTION_COLUMNS).index, *described.index.intersection(ALWAYS_COLUMNS)}
        names = dict.fromkeys([*whole["column"][whole["stated"]], *sorted(common)])

        counts = counts.filter(pc.is_in(counts["column"], pa.array(names, pa.string()))).drop_null()
        code_of_row = pc.index_in(counts["column"], pa.array(names, pa.string())).to_numpy()
        rows_by_code = pd.Series(code_of_row).groupby(code_of_row).indices
        rules = cls({"platform": "string"}, {})
        for code, name in enumerate(names):
            rules.types[name] = "string"
            if name not in IDENTIFIERS and code in rows_by_code:
                rules._decide(name, counts.take(rows_by_code[code]))
        return rules

    def _decide(self, name: str, counts: pa.Table) -> None:
        # Free text in one file's descriptions must not turn a sheet's numeric column into text.
        stated = counts["value"].filter(counts["stated"])
        if _are_numbers(stated if len(stated) else counts["value"]):
            numbers = as_numbers(counts["value"].unique().to_pandas())
            is_whole = (numbers.dropna() % 1 == 0).all() and numbers.abs().max() < 2**53
            self.types[name] = "long" if is_whole else "double"
        elif name not in LOWER_CASE:
            spellings = _commonest_spellings(counts)
            if spellings:
                self.spellings[name] = spellings

    def fingerprint_for(self, counts: pa.Table) -> str:
        """A hash of what the rules make of the range of studies that has these counts."""
        respelt = pa.array([text for own in self.spellings.values() for text in own], pa.string())
        affected = counts.filter(pc.is_in(counts["value"], respelt)).to_pylist()
        changes = [(row["value"], self.spellings.get(row["column"], {}).get(row["value"])) for row in affected]
        return fingerprint(list(self.types.items()), [change for change in changes if change[1]])

    def typed(self, name: str, text: pd.Series) -> pa.Array:
        """The values that these distinct texts stand for in a column."""
        if self.types[name] != "string":
            numbers = pa.array(as_numbers(text), from_pandas=True)
            return numbers.cast(pa.int64()) if self.types[name] == "long" else numbers
        if name == "exclude":
            text = text.where(is_excluding(text))
        elif name in LOWER_CASE:
            text = text.str.lower()
        elif name in self.spellings:
            text = text.map(self.spellings[name]).fillna(text)
        return pa.array(text, pa.string(), from_pandas=True)


class SampleLabels:
    """The label that stands for each sample and column, among the annotations of some studies."""

    def __init__(self, studies: Iterable[Study], annotations: pd.DataFrame) -> None:
        rows = [(study.study, sample, study.platform) for study in studies for sample in study.samples]
        self._samples = pd.DataFrame(rows, columns=["study", "sample", "platform"], dtype=object)
        index = pd.MultiIndex.from_frame(self._samples[["study", "sample"]])
        labels = with_columns(annotations.astype("category")).astype({"column": "category"})
        labels = labels.assign(
            row=index.get_indexer(pd.MultiIndex.from_frame(labels[["study", "sample"]])),
            origin=labels["origin"].cat.set_categories(ORIGINS),
            stated=labels["origin"] != "file",
        )
        self._given = labels[(labels["row"] >= 0) & ~labels["column"].isin(["", "study", "sample"])]
        self._standing = _standing(self._given)

    def counts(self) -> pa.Table:
        """Rows of ``_label_counts``. Columns that are stated come in the order in which they first are."""
        given = self._given.assign(count=~self._given["stated"]).sort_values("stated", ascending=False, kind="stable")
        columns = given.groupby("column", observed=True, sort=False).agg({"count": "sum", "stated": "any"})
        by_value = self._standing.groupby(["column", "value"], observed=True, sort=False)["stated"]
        values = by_value.agg(["count", "any"]).rename(columns={"any": "stated"})
        parts = [columns.reset_index().assign(value=None), values.reset_index()]
        return pa.concat_tables(
            LABEL_COUNTS.to_arrow(part.astype({"column": object, "value": object})) for part in parts
        )

    def table(self, rules: ColumnRules) -> pa.Table:
        """These studies' rows of ``samples``. Each distinct text is looked at once, however many samples have it."""
        columns = {name: pa.array(self._samples[name], pa.string(), from_pandas=True) for name in self._samples}
        places = self._standing.groupby("column", observed=True).indices
        for name in rules.types:
            labels = self._standing.iloc[places.get(name, [])]
            codes, distinct = pd.factorize(labels["value"])
            code_s = np.full(len(self._samples), -1)
            code_s[labels["row"]] = codes
            values = rules.typed(name, pd.Series(distinct.tolist(), dtype=object))
            column = values.take(pa.array(code_s, mask=code_s < 0))
            columns[name] = pc.coalesce(column, columns[name]) if name == "platform" else column
        return pa.table(columns)


def _standing(labels: pd.DataFrame) -> pd.DataFrame:
    """Each sample's first label for each column, by the order of ``ORIGINS``, unless that says it is missing.

    What exprlake found (a quality verdict, a failed library or a term) fills a sheet's empty cell: overruling an
    exclusion takes an outright "no". A term also translates a disease that the sheet gives in its own words.
    """
    cell = labels["row"].astype(np.int64) * len(labels["column"].cat.categories) + labels["column"].cat.codes
    has_value = labels["value"].notna() & ~labels["value"].isin(MISSING)
    is_automatic = labels["origin"].isin([QUALITY_ORIGIN, "ontology"]) | (
        ~labels["stated"] & (labels["column"] == "exclude")
    )
    diseases = [text for text in labels["value"].cat.categories if text.lower() in DISEASES]
    overrules = has_value & ((labels["column"] != "disease") | labels["value"].isin(diseases))
    gives_way = (labels["origin"] == "sheet") & ~overrules & cell.isin(cell[is_automatic])
    labels = labels.assign(cell=cell, has_value=has_value)[~gives_way]
    first = labels.sort_values("origin", kind="stable").drop_duplicates("cell")
    return first[first["has_value"]]


def _are_numbers(values: pa.ChunkedArray) -> bool:
    """A code such as 007 is not the number 7."""
    if as_numbers(values[:16].to_pandas()).isna().any():  # which settles most columns of free text at once
        return False
    text = values.unique().to_pandas()
    return bool(as_numbers(text).notna().all() and not text.str.match(r"0\d").any())


def _commonest_spellings(counts: pa.Table) -> dict[str, str]:
    """For each text that differs only in case from a commoner one, that one."""
    totals = counts.group_by("value", use_threads=False).aggregate([("count", "sum")])
    folded = pc.utf8_lower(totals["value"])
    forms = pc.value_counts(folded)
    contested = totals.filter(pc.is_in(folded, forms.field("values").filter(pc.greater(forms.field("counts"), 1))))
    rarest_first = sorted(zip(contested["count_sum"].to_pylist(), contested["value"].to_pylist(), strict=True))
    commonest = {text.lower(): text for _, text in rarest_first}
    return {text: commonest[text.lower()] for _, text in rarest_first if text != commonest[text.lower()]}


def is_excluding(text: pd.Series) -> pd.Series:
    """Which cells of an ``exclude`` column keep their sample out."""
    return ~(text.isin(MISSING) | text.str.lower().isin(_NOT_EXCLUDED))


def as_numbers(values: pd.Series) -> pd.Series:
    """Floats, with NaN for whatever is not a finite number."""
    numbers = pd.to_numeric(values.astype(object), errors="coerce").astype("float64")
    return numbers.where(np.isfinite(numbers))
