"""From a sample table, a formula and the effect that is wanted to the matrices of a mixed model."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from exprlake.errors import InputError, few
from exprlake.stats.mixed.formula import MAX_DEGREE, Formula, columns_of
from exprlake.stats.mixed.model import MixedModel, independent_columns

MAX_FIXED_COLUMNS = 500
"""Of one term."""
_STEP = 1e-3
"""Of the difference by which a numeric column's slope is taken."""


class ConfoundedError(InputError):
    """The samples cannot tell the wanted effect from others."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause
        """Such as ``disease is confounded with sex``."""


@dataclass(frozen=True)
class Estimand:
    """The effect to estimate: ``case`` minus ``control`` of a factor or, with no levels, one unit of a number.

    Where the column enters interactions, this is the mean effect over the samples.
    """

    column: str
    case: object = None
    control: object = None

    def __str__(self) -> str:
        return f"one unit of {self.column}" if self.case is None else f"{self.case} against {self.control}"


@dataclass(frozen=True)
class Design:
    """A formula on a table of samples: all that is needed to build the ``MixedModel`` of one estimand."""

    formula: Formula
    """As fitted: without the random terms that these samples cannot identify."""
    estimand: Estimand
    samples: pd.DataFrame
    fixed_sc: np.ndarray
    """The intercept, the nuisance columns, and last the column whose coefficient is the estimand."""
    dropped: tuple[str, ...]
    """A sentence for each term that was dropped."""

    @property
    def groups(self) -> list[np.ndarray]:
        """Each sample's level in each random term."""
        return [levels_of(self.samples, term) for term in self.formula.random]

    def model(self) -> MixedModel:
        return MixedModel(self.fixed_sc, self.groups)


def levels_of(samples: pd.DataFrame, columns: tuple[str, ...]) -> np.ndarray:
    """Number the combinations of ``columns`` from 0, in order of first appearance."""
    return samples.groupby(list(columns), sort=False, observed=True, dropna=False).ngroup().to_numpy()


def build_design(samples: pd.DataFrame, formula: Formula, estimand: Estimand) -> Design:
    """The design of ``formula`` on ``samples``, which must be complete in its columns.

    A random term that the samples cannot identify is dropped. If the estimand itself cannot be told from the fixed
    terms, or from the levels of a grouping, this raises ``ConfoundedError``.
    """
    fixed_sc, dropped = fixed_matrix(samples, formula, estimand)
    kept: dict[tuple[str, ...], np.ndarray] = {}
    for term in formula.random:
        level_s = levels_of(samples, term)
        reason = _why_unidentified(level_s, kept, fixed_sc)
        if not reason:
            kept[term] = level_s
            continue
        # Such a grouping's own differences would be taken for the effect.
        if estimand.column not in term and _spans(fixed_sc, level_s) and not _spans(fixed_sc[:, :-1], level_s):
            raise _confounded(estimand, f"is confounded with {':'.join(term)}")
        dropped.append(f"Dropped (1|{':'.join(term)}): {reason}.")
    return Design(Formula(formula.fixed, tuple(kept)), estimand, samples, fixed_sc, tuple(dropped))


def fixed_matrix(samples: pd.DataFrame, formula: Formula, estimand: Estimand) -> tuple[np.ndarray, list[str]]:
    """The fixed columns, recombined so that the last coefficient is the estimand; and notes on aliased ones."""
    if estimand.column not in formula.fixed_columns:
        raise InputError(f"The contrast is on '{estimand.column}', which is not a fixed term of {formula}.")
    model_sc, weight_c, terms = _columns_and_weights(samples, formula, estimand)
    # Change basis so that the contrast ``weight_c`` is one coefficient, in place of the one that it weighs most.
    pivot = int(np.argmax(np.abs(weight_c)))
    tested_s = model_sc[:, pivot] / (weight_c[pivot] or np.inf)
    others = [c for c in range(model_sc.shape[1]) if c != pivot]
    columns_sc = np.column_stack([model_sc[:, others] - np.outer(tested_s, weight_c[others]), tested_s])

    # Centring costs sparsity, so it is kept for the columns whose conditioning needs it.
    is_measure_c = ~np.isin(columns_sc, (0, 1)).all(axis=0) & (np.ptp(columns_sc, axis=0) > 0)
    columns_sc[:, is_measure_c] -= columns_sc[:, is_measure_c].mean(axis=0)
    columns_sc = np.column_stack([np.ones(len(samples)), columns_sc])
    name_c = np.array(["1", *(terms[c] for c in others), estimand.column])

    independent_c = independent_columns((columns_sc.T @ columns_sc)[None])[0]
    if not independent_c[-1]:
        coefficients = np.linalg.lstsq(columns_sc[:, independent_c], columns_sc[:, -1], rcond=None)[0]
        confounders = sorted(set(name_c[independent_c][np.abs(coefficients) > 1e-6]) - {"1", estimand.column})
        raise _confounded(estimand, f"is confounded with {few(confounders)}" if confounders else "does not vary")
    aliased = sorted(set(name_c[~independent_c]) - {"1"})
    notes = [f"Dropped columns of {name}: the other fixed terms already explain them." for name in aliased]
    return columns_sc[:, independent_c], notes


def _confounded(estimand: Estimand, fault: str) -> ConfoundedError:
    cause = f"{estimand.column} {fault}"
    return ConfoundedError(f"Cannot estimate {estimand}: in the selected samples {cause}.", cause)


def _columns_and_weights(
    samples: pd.DataFrame, formula: Formula, estimand: Estimand
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The model matrix, the estimand as weights on its coefficients, and each column's term."""
    import formulaic  # it is slow to import, and the default model does not need it
    from formulaic.errors import FormulaicError

    data = samples[formula.fixed_columns].reset_index(drop=True)
    for name in data:
        is_compared_factor = name == estimand.column and estimand.case is not None
        if is_compared_factor or not pd.api.types.is_numeric_dtype(data[name]):
            data[name] = pd.Categorical(data[name].astype(object))
    column = data[estimand.column]
    if estimand.case is None:
        sides = [column + _STEP, column - _STEP]
    else:
        sides = [pd.Series(side, column.index, column.dtype) for side in (estimand.case, estimand.control)]

    try:
        for term in formulaic.Formula(formula.fixed):
            _check_width(data, [str(factor) for factor in term.factors])
        with np.errstate(all="ignore"):
            matrix = formulaic.model_matrix(f"{formula.fixed} + 1", data, context={}, na_action="ignore")
            high, low = (matrix.model_spec.get_model_matrix(data.assign(**{estimand.column: side})) for side in sides)
    except (FormulaicError, ValueError, SyntaxError) as error:
        raise InputError(f"Cannot build '{formula.fixed}': {str(error).splitlines()[0]}") from error
    broken = [name for name in matrix if not np.isfinite(matrix[name].to_numpy(float)).all()]
    if broken:
        raise InputError(f"Cannot build '{formula.fixed}': {few(broken)} is not finite for some samples.")

    weight_c = np.nanmean(high.to_numpy(float) - low.to_numpy(float), axis=0)
    if estimand.case is None:
        weight_c /= 2 * _STEP
    terms = [str(term) for term, indices in matrix.model_spec.term_indices.items() for _ in indices]
    return matrix.to_numpy(float), weight_c, terms


def _check_width(data: pd.DataFrame, factors: list[str]) -> None:
    """Refuse a term with too many columns before any is built."""
    widths = []
    for factor in factors:
        values = data[columns_of(factor)]
        if factor.startswith("C(") or any(isinstance(kind, pd.CategoricalDtype) for kind in values.dtypes):
            widths.append(len(values.drop_duplicates()))
        elif factor.startswith(("poly(", "bs(", "cr(")):
            widths.append(MAX_DEGREE)
    if math.prod(widths) > MAX_FIXED_COLUMNS:
        term = ":".join(factors)
        raise InputError(f"'{term}' has over {MAX_FIXED_COLUMNS} levels; write a factor of so many as (1|...).")


def _why_unidentified(level_s: np.ndarray, kept: dict[tuple[str, ...], np.ndarray], fixed_sc: np.ndarray) -> str:
    """Why a random term cannot be fitted, or nothing if it can."""
    levels = level_s.max() + 1
    if levels == 1:
        return "it has one level"
    if levels == len(level_s):
        return "each of its levels has one sample"
    for term, other_s in kept.items():
        if np.array_equal(level_s, other_s):
            return f"it groups the samples exactly as (1|{':'.join(term)}) does"
    if _spans(fixed_sc, level_s):
        return "the fixed terms already tell its levels apart"
    return ""


def _spans(fixed_sc: np.ndarray, level_s: np.ndarray) -> bool:
    """Whether the fixed columns can give each level a mean of its own."""
    levels = level_s.max() + 1
    if levels > fixed_sc.shape[1]:
        return False
    joined_sc = np.column_stack([fixed_sc, np.eye(levels)[level_s]])
    return not independent_columns((joined_sc.T @ joined_sc)[None])[0, -levels:].any()
