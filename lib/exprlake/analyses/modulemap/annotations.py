"""The arrays' annotations, and the conditions under which modules move."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from exprlake.analyses.label_columns import FREE_TEXT
from exprlake.analyses.modulemap.settings import ScoringSettings
from exprlake.compendium.selection import require_columns
from exprlake.stats.labels import label_text
from exprlake.stats.modulemap import DIRECTIONS, Annotations, enriched_conditions

IDENTIFIERS = ("study", "sample", "patient", "individual", "exclude")
RECORDS = ("endpoint", "organism")
"""They describe a study's records, and not its samples."""
MAX_NUMERIC_LEVELS = 6
MAX_TEXT_LENGTH = 80
TUMOUR_OR_NORMAL = ("disease=cancer", "disease=normal")


@dataclass(frozen=True)
class Annotated:
    """The arrays' categories and annotations."""

    category_a: np.ndarray
    columns: list[str]
    """The labels that gave annotations."""
    annotations: Annotations

    @classmethod
    def of(cls, samples: pd.DataFrame, settings: ScoringSettings) -> Self:
        require_columns(samples, settings.category, *settings.annotations)
        category_a = _as_text(samples[settings.category]).fillna(samples["study"]).to_numpy(object)
        if settings.annotations:
            labels = {name: _as_text(samples[name]) for name in settings.annotations}
        else:
            names = [str(name) for name in samples if name not in (*IDENTIFIERS, *FREE_TEXT, *RECORDS)]
            study_s = pd.factorize(samples["study"])[0]
            labels = {name: _classes(samples[name], study_s) for name in names if _is_categorical(samples[name])}
        frame = pd.DataFrame(labels, index=samples.index).dropna(axis=1, how="all")
        return cls(category_a, list(frame), Annotations.of(frame, category_a, settings.general_share))

    def by_array(self) -> pa.Array:
        """For each array, the list of its annotations."""
        having = self.annotations.having
        names = pa.array(self.annotations.table["annotation"].tolist(), pa.string())
        return pa.ListArray.from_arrays(having.indptr.astype(np.int32), names.take(having.indices))

    def conditions(self, moves: sparse.csr_array, fdr: float) -> pd.DataFrame:
        """The rows of ``modulemap_conditions``, given ``Scored.moves``."""
        rows = enriched_conditions(moves, self.annotations, fdr)
        return rows.assign(
            module=rows["set"] + 1,
            direction=pd.Series(DIRECTIONS).array.take(rows["direction"].to_numpy()),
            share=rows["hits"] / rows["arrays"],
        )


def _is_categorical(column: pd.Series) -> bool:
    """Numbers count if they are few and whole, as grades are."""
    levels = column.dropna().drop_duplicates()
    if not pd.api.types.is_numeric_dtype(column):
        return not levels.empty
    return 0 < len(levels) <= MAX_NUMERIC_LEVELS and bool((levels % 1 == 0).all())


def _classes(column: pd.Series, study_s: np.ndarray) -> pd.Series:
    """The column as text, but null in each study where it is prose, or names the arrays rather than sorting them."""
    level_s, levels = pd.factorize(column)
    known_s = level_s >= 0
    studies = study_s.max() + 1
    cells = np.unique(study_s[known_s] * len(levels) + level_s[known_s])
    cell_study, cell_level = np.divmod(cells, len(levels))
    is_long = np.array([len(label_text(level)) > MAX_TEXT_LENGTH for level in levels])
    has_prose_d = np.bincount(cell_study, is_long[cell_level], studies) > 0
    levels_d = np.bincount(cell_study, minlength=studies)
    names_arrays_d = 2 * levels_d >= np.maximum(np.bincount(study_s[known_s], minlength=studies), 5)
    return _as_text(column).mask((has_prose_d | names_arrays_d)[study_s])


def _as_text(column: pd.Series) -> pd.Series:
    level_s, levels = pd.factorize(column)
    texts = np.array([*map(label_text, levels), None], object)
    return pd.Series(texts[level_s], column.index, object)
