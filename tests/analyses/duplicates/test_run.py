import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import exprlake as xl
from exprlake.analyses.duplicates import pieces
from exprlake.stats.duplicates import Gapped, shared_correlations
from tests.builders import fill, matrix
from tests.shared_data import real_lake


def test_correlations_use_the_genes_that_both_have():
    values = matrix(400, 12).mask(np.random.default_rng(1).random((400, 12)) < 0.2)
    values.iloc[110:, 0] = np.nan
    a, b = (Gapped(x.fillna(0).to_numpy(), x.notna().to_numpy(), np.arange(len(x))) for x in (values.T, values.T[:5]))
    assert_allclose(shared_correlations(a, b), values.corr(min_periods=100).iloc[:, :5], atol=1e-6)


def test_each_kind_is_found_whatever_the_tiles(lake, monkeypatch):
    values, noise = matrix(600, 60), matrix(600, 3, seed=1).to_numpy() - 8
    values.iloc[:, 40:] += np.linspace(-3, 3, 600)[:, None]
    values["S25"], values["S7"] = values["S3"], values["S5"] + 0.1 * noise[:, 0]
    values["S45"] = values["S9"] + np.linspace(-3, 3, 600) + 0.7 * noise[:, 1]
    samples = pd.DataFrame({"study": np.repeat(["GSE10", "GSE9", "GSE11"], 20), "sample": values.columns})
    fill(lake, samples.assign(disease=["cancer"] * 20 + ["normal"] * 20 + ["cancer"] * 20), values)

    pairs = xl.duplicates(lake).frame("pairs")
    assert pairs[["sample_a", "sample_b", "kind"]].to_numpy().tolist() == [
        ["S25", "S3", "identical"],
        ["S5", "S7", "near copy"],
        ["S9", "S45", "stands out"],
    ]
    assert pairs.conflicts.dropna().tolist() == ["disease"]
    own = values.iloc[:, :20].sub(values.iloc[:, :20].mean(axis=1), axis=0).corr()
    assert pairs.runner_up[1] == pytest.approx(
        own.loc[["S5", "S7"]].drop(columns=["S5", "S7"]).max(axis=None), abs=1e-5
    )
    monkeypatch.setattr(pieces, "SAMPLES_PER_TILE", 20)
    pd.testing.assert_frame_equal(xl.duplicates(lake, force=True).frame("pairs"), pairs, atol=1e-5)


def test_independent_samples_give_nothing(demo_lake):
    assert xl.duplicates(demo_lake, where="tissue = 'lung'", name="none").frame("pairs").empty


def test_real_cohorts_that_share_patients():
    where = "tissue = 'bladder' or study like 'NCI60%' or study in ('NKI2002', 'vantVeer2002', 'VDX', 'Sotiriou2003')"
    counts = xl.duplicates(real_lake(), where=where).frame("pairs").groupby(["study_a", "study_b"]).size()
    assert set(counts.index) == {("NKI2002", "vantVeer2002"), ("NCI60-GPL96", "NCI60-GPL570"), ("GSE3167", "GSE5287")}
    assert counts.min() >= 10


def test_samples_without_the_compared_genes_are_not_identical(lake):
    values = pd.concat([matrix(120, 24), matrix([f"M{i}" for i in range(50)], [f"T{i}" for i in range(12)], 1)])
    fill(lake, pd.DataFrame({"study": np.repeat(["A", "B", "MOUSE"], 12), "sample": values.columns}), values)
    result = xl.duplicates(lake, max_genes=100)
    assert result.frame("pairs").empty
    assert any(note.startswith("Not compared: 12 samples of MOUSE") for note in result.notes)


def test_nearly_empty_samples_of_a_full_study_are_no_copies(lake):
    values = matrix(200, 12)
    values.iloc[1:, :2], values.iloc[0, :2] = np.nan, 7
    fill(lake, pd.DataFrame({"study": "A", "sample": values.columns}), values)
    assert xl.duplicates(lake).frame("pairs").empty
