"""What a job compares: two levels of a label, one level with the rest, or the slope along a number."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from exprlake.compendium.selection import Selection, level_of, require_columns
from exprlake.errors import InputError, few
from exprlake.stats.labels import label_text

REST = "rest"
"""As a control, it means every other level, unless a level has that name."""


@dataclass(frozen=True)
class Contrast:
    """``case`` against ``control``; with no control, against all other levels; with neither, a numeric slope."""

    column: str
    case: object = None
    control: object = None

    @classmethod
    def resolve(cls, samples: pd.DataFrame, column: str, case: str | None = None, control: str | None = None) -> Self:
        """The contrast that a user means among these samples, whatever the letter case or type of the levels.

        ``disease`` defaults to cancer against normal. Elsewhere a case alone is compared with the rest.
        """
        require_columns(samples, column)
        levels = samples[column].dropna().unique()
        if column == "disease":
            case = case or "cancer"
            control = control or "normal"
        if case is None and control is None and pd.api.types.is_numeric_dtype(samples[column]):
            return cls(column)
        if case is None:
            raise InputError(f"Name two levels of {column} by --case and --control: {few(levels, 12)}.")

        case_level = level_of(samples, column, case)
        others = [level for level in levels if level != case_level]
        names_a_level = control is not None and control.lower() in {label_text(level).lower() for level in levels}
        if control is not None and (names_a_level or control.lower() != REST):
            control_level = level_of(samples, column, control)
            if control_level == case_level:
                raise InputError(f"--case and --control are both {case}; name two levels of {column}.")
            return cls(column, case_level, control_level)
        if not others:
            raise InputError(f"Every selected sample that has a {column} is {case}, so there is nothing to compare.")
        return cls(column, case_level, others[0] if len(others) == 1 else None)

    @property
    def is_numeric(self) -> bool:
        return self.case is None

    @property
    def sides(self) -> list[str]:
        """The names of the case and the control, or ``["all"]`` for a slope."""
        if self.is_numeric:
            return ["all"]
        case = label_text(self.case)
        return [case, f"non-{case}" if self.control is None else label_text(self.control)]

    def compared(self, selection: Selection, samples: pd.DataFrame) -> pd.DataFrame:
        """The samples that are on either side. ``selection`` records why the others go."""
        samples = selection.labelled(samples, [self.column])
        if self.control is None:
            return samples
        on_a_side = samples[self.column].isin([self.case, self.control])
        return selection.drop(samples, ~on_a_side, f"that are neither {' nor '.join(self.sides)}")

    def is_case(self, samples: pd.DataFrame) -> pd.Series:
        """True for each sample of the case's level."""
        return samples[self.column].isin([self.case])

    def side_of(self, samples: pd.DataFrame) -> pd.Series:
        """The name of each compared sample's side."""
        return self.is_case(samples).map({True: self.sides[0], False: self.sides[-1]})

    def __str__(self) -> str:
        return f"one unit of {self.column}" if self.is_numeric else " against ".join(self.sides)
