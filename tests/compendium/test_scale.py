import contextlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from exprlake import InputError
from exprlake.compendium.scale import check_scale, infer_scale, to_log2
from exprlake.formats.detect import read_matrices
from tests.shared_data import shared


def test_real_scales_are_inferred_or_asked_for_and_never_wrong():
    inferred, sheet = {}, pd.read_csv(shared("studies.tsv"), sep="\t").set_index("study")
    for study, file in sheet.file.items():
        with contextlib.suppress(InputError):
            inferred[study] = infer_scale(read_matrices(str(shared(file)))[0].values_sg)
    assert inferred == sheet.scale[~sheet.scale.str.endswith("ratio")].to_dict()
    assert len(inferred) == 50


@pytest.mark.parametrize(
    ("scale", "given", "expected"),
    [
        ("linear", [-5, 16, 1024], [np.log2(10), 4, 10]),
        ("tpm", [0, 1, 255], [0, 1, 8]),
        ("ratio", [0, 0.5, 4], [np.nan, -1, 2]),
        ("log10-ratio", [-np.inf, 0, 1], [np.nan, 0, np.log2(10)]),
    ],
)
def test_conversion(scale, given, expected):
    values = np.array([given], dtype=np.float32)
    to_log2(values, scale)
    assert_allclose(values[0], expected, rtol=1e-6)


def test_lookalikes_are_asked_for():
    logs = np.random.default_rng(0).normal(7, 2, (10, 2000))
    fpkm = 2 ** (logs - 6) * (logs > 5)
    for values in (logs * np.log10(2), np.round(2 ** (logs + 3)), np.round(2**logs * (logs > 5)), fpkm, logs - 7):
        with pytest.raises(InputError, match="--scale"):
            infer_scale(values * [[1.5 if values.min() < -3 else 1]])
    assert infer_scale(1e6 * fpkm / fpkm.sum(1, keepdims=True)) == "tpm"
    assert infer_scale((logs - logs.mean(0)) / logs.std(0, ddof=1)) == "z-score"


@pytest.mark.parametrize(("scale", "values"), [("log2", [300.0, 9000]), ("linear", [3.0, 14]), ("counts", [-1.0, 99])])
def test_a_scale_that_the_values_contradict_is_refused(scale, values):
    with pytest.raises(InputError, match=f"given as {scale}"):
        check_scale(np.array([values]), scale)


def test_a_negative_count_is_found_in_any_sample(monkeypatch):
    monkeypatch.setattr("exprlake.compendium.scale.VALUES_LOOKED_AT", 2)
    with pytest.raises(InputError, match="cannot be negative"):
        check_scale(np.array([[5.0, 90], [-3, 70]]), "counts")
