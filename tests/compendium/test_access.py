"""The compendium for users' own work."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import exprlake as xl
from exprlake.compendium import long_view
from tests.builders import matrix

A, B = matrix(3000, 5, seed=1), matrix(2000, ["S0", "T1", "T2"], seed=2)


@pytest.fixture
def two_studies(lake):
    labels = pd.DataFrame({"study": "a", "sample": A.columns, "age": [50, 60, 70, 80, 90]})
    lake.ingest({"a": A, "b": B}, samples=labels, scale="log2")
    return lake


def test_a_matrix_has_the_genes_in_the_order_asked_for(two_studies):
    frame = two_studies.matrix(where="age >= 70", genes=["G2999", "g7"])
    expected = A.loc[["G2999", "G7"], ["S2", "S3", "S4"]]
    pd.testing.assert_frame_equal(frame, expected, check_dtype=False, check_names=False, check_index_type=False)


def test_a_name_that_two_studies_use_gets_its_study(two_studies):
    row = two_studies.matrix(genes="G2500").loc["G2500"]
    assert row["a:S0"] == pytest.approx(A.loc["G2500", "S0"])
    assert np.isnan(row["b:S0"])


def test_an_unknown_gene_is_named(two_studies):
    with pytest.raises(xl.InputError, match="No selected study measures G2999"):
        two_studies.matrix(where="study = 'b'", genes=["G1", "G2999"])


def test_an_anndata_has_the_labels(two_studies):
    data = two_studies.anndata(where="study = 'a'")
    assert data.obs["age"].tolist() == [50, 60, 70, 80, 90]
    np.testing.assert_allclose(data.to_df().T.loc[A.index], A, rtol=1e-6)


@pytest.mark.parametrize("on_spark", [False, pytest.param(True, marks=pytest.mark.spark)])
def test_a_users_function_gets_each_gene(two_studies, on_spark, request):
    def slope(values, samples):
        if values.name != "G1":
            return {"slope": np.polyfit(samples["age"].astype(float), values, 1)[0]}

    lake = xl.Lake(two_studies.storage.uri, request.getfixturevalue("spark")) if on_spark else two_studies
    answers = lake.map_genes(slope, where="study = 'a'", genes=A.index[:1100])
    expected = pd.Series(np.polyfit([50, 60, 70, 80, 90], A.T, 1)[0], A.index)[:1100].drop("G1")
    assert answers.index.tolist() == expected.index.tolist()
    np.testing.assert_allclose(answers["slope"], expected, atol=1e-6)


@pytest.mark.spark
def test_filters_on_study_and_feature_prune_what_the_long_view_reads(two_studies, spark, tmp_path, monkeypatch):
    def recording(readers, run, position, read=long_view._values, log=str(tmp_path / "reads")):
        with Path(log).open("a") as stream:
            stream.write(f"{len(run)}\n")
        return read(readers, run, position)

    monkeypatch.setattr(long_view, "_values", recording)
    lake = xl.Lake(two_studies.storage.uri, spark)
    rows = lake.values().where("feature = 'G7' and study = 'b'").collect()
    assert {row["sample"]: row.value for row in rows} == pytest.approx(B.loc["G7"].to_dict())
    assert (tmp_path / "reads").read_text().split() == ["1"]
    assert lake.values(where="age = 50").count() == 3000
