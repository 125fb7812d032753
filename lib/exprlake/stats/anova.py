"""How much of a score's variance a label accounts for."""

import numpy as np
import pandas as pd

from exprlake.stats.groups import group_moments
from exprlake.stats.labels import is_continuous, quantile_bins


def explained_shares(scores_sk: np.ndarray, labels: pd.Series, study_s: np.ndarray) -> pd.DataFrame:
    """One row per column of scores, by analysis of variance over the samples that have the label.

    ``share`` is R squared, and ``adjusted_share`` allows for the number of levels. Labels and studies are often
    confounded, so ``within_study`` is what the label adds to study, and ``study_within`` what study adds to it.
    """
    known = labels.notna().to_numpy()
    scores_sk = scores_sk[known]
    level_s = pd.factorize((quantile_bins(labels) if is_continuous(labels) else labels)[known])[0]
    levels = level_s.max() + 1
    study_s = pd.factorize(study_s[known])[0]
    cell_s = pd.factorize(study_s * levels + level_s)[0]
    total = _residual_squares(scores_sk, np.zeros_like(level_s))
    total = np.where(total > 0, total, np.nan)
    by_label, by_study, by_both = (
        _residual_squares(scores_sk, group_s) / total for group_s in (level_s, study_s, cell_s)
    )
    df_ratio = (len(level_s) - 1) / (len(level_s) - levels) if len(level_s) > levels else np.nan
    shares = {
        "share": 1 - by_label,
        "adjusted_share": 1 - by_label * df_ratio,
        "within_study": by_study - by_both,
        "study_within": by_label - by_both,
    }
    columns = {name: np.maximum(share, 0) for name, share in shares.items()}
    return pd.DataFrame(columns | {"levels": levels, "samples": len(level_s)})


def _residual_squares(scores_sk: np.ndarray, group_s: np.ndarray) -> np.ndarray:
    """Sums of squares about the groups' means."""
    moments = group_moments(scores_sk, group_s, group_s.max() + 1)
    return (moments.squares - moments.sums**2 / moments.counts).sum(axis=0)
