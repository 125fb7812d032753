import json
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from exprlake.stats.random_effects import prediction_margin, random_effects


def test_agrees_with_metafor():
    theirs = pd.DataFrame(json.loads((Path(__file__).parents[1] / "oracles/metafor.json").read_text())["cases"])
    ours = random_effects(*(np.array(theirs[name].tolist(), float).T.copy() for name in ("estimates", "std_errors")))
    for name in ("estimate", "std_error", "between_variance", "i_squared"):
        assert_allclose(getattr(ours, name), theirs[name], atol=1e-8)
    margin = prediction_margin(ours.std_error, ours.between_variance, ours.studies)
    assert_allclose(ours.estimate + margin, theirs.prediction_high, atol=1e-7)
    assert (ours.between_variance == 0).any()


def test_one_study_is_itself_and_none_is_missing():
    pooled = random_effects(np.array([[2.0, np.nan], [np.nan, np.nan]]), np.full((2, 2), 0.5))
    assert_allclose([pooled.estimate, pooled.std_error], [[2, np.nan], [0.5, np.nan]])
    assert np.isnan(pooled.i_squared).all()
