"""A label's values as text, and its numbers in bins."""

from itertools import pairwise

import numpy as np
import pandas as pd

BINS = 8


def is_continuous(labels: pd.Series) -> bool:
    """Whether a label is numeric, with too many distinct values to show each as a category."""
    return bool(pd.api.types.is_numeric_dtype(labels) and labels.nunique() > BINS)


def quantile_bins(numbers: pd.Series) -> pd.Series:
    """Cut numbers into at most ``BINS`` ordered categories of about equal size, named by their ranges."""
    numbers = numbers.astype(float)
    edges = np.unique(numbers.quantile(np.linspace(0, 1, BINS + 1), interpolation="nearest"))
    names = [f"{low:g} to {high:g}" for low, high in pairwise(edges)]
    return pd.cut(numbers, edges, labels=names, include_lowest=True, ordered=len(set(names)) == len(names))


def label_text(value: object) -> str:
    """Whole numbers lose their point, and no two values come to read alike.

    >>> label_text(2.0), label_text(20100102.0), label_text("v1.0")
    ('2', '20100102', 'v1.0')
    """
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
