"""In and out through Python objects, and through the formats that export writes."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from python_calamine import CalamineWorkbook

import exprlake as xl
from exprlake import InputError
from exprlake.cluster.executors import Executors
from tests.builders import files_of, matrix, stored, write

VALUES = matrix(["007", "G1", "G2", "NA"], 3)
LABELS = pd.DataFrame({"age": [61, None, 47], "tissue": pd.Categorical(["lung", "skin", None])}, VALUES.columns)


def long(values, **columns):
    return values.rename_axis(index="feature", columns="sample").stack().rename("value").reset_index().assign(**columns)


def annotated(values, **parts):
    return anndata.AnnData(values, LABELS.copy(), pd.DataFrame(index=VALUES.index.rename(None)), **parts)


def check(lake, expected=VALUES):
    pd.testing.assert_frame_equal(stored(lake), expected, check_names=False, check_dtype=False, atol=1e-5)


@pytest.mark.parametrize("frame", [VALUES, VALUES.reset_index(), VALUES.assign(note="x").astype(object), long(VALUES)])
def test_pandas_frames_need_no_jvm_and_change_nothing_the_second_time(tmp_path, monkeypatch, frame):
    monkeypatch.setattr(Executors, "spark", None)
    lake = xl.Lake(tmp_path / "lake", master="local[1]")
    lake.ingest(frame, study="a", samples=LABELS)
    check(lake)
    assert lake.frame("samples").age.fillna(0).tolist() == [61, 0, 47]
    before = files_of(lake)
    assert lake.ingest({"a": frame}, samples=LABELS).actions == {"a": "unchanged"}
    assert files_of(lake) == before


def test_a_stored_frame_takes_a_probe_table_and_gene_names_at_once(lake, tmp_path):
    lake.ingest(VALUES, study="a")
    chip = write(tmp_path / "chip.tsv", "probe\tsymbol\nG1\tP53\nG2\tEGFR\n")
    genes = write(tmp_path / "genes.tsv", "symbol\taliases\nTP53\tP53\nOTHER\tG1\n")
    lake.ingest(VALUES, study="a", platforms=chip, genes=genes)
    assert list(stored(lake, level="gene").index) == ["EGFR", "TP53"]


def test_unchanged_files_start_no_jvm(lake, tmp_path, monkeypatch):
    chip = write(tmp_path / "chip.tsv", "probe\tsymbol\nG1\tA\nG2\tB\n")
    given = {"files": write(tmp_path / "a.tsv", VALUES), "platforms": chip, "samples": LABELS, "decimal": "point"}
    lake.ingest(**given)
    before = files_of(lake)
    monkeypatch.setattr(Executors, "spark", None)
    monkeypatch.setattr(Executors, "warm_up", None)
    assert xl.Lake(lake.storage.uri, master="local[1]").ingest(**given).run is None
    assert files_of(lake) == before


def test_the_callers_values_are_left_alone_and_a_bad_frame_stops_no_other(lake):
    linear = (2**VALUES).astype(np.float32)
    data, bad = annotated(linear.T.to_numpy().copy()), VALUES.astype(object).assign(S0=[1, 2, 3, "low"])
    with pytest.raises(InputError, match=r"bad was not ingested.*S0 is not numeric"):
        lake.ingest({"frame": linear, "bad": bad, "data": data}, scale="linear")
    assert lake.frame("studies").study.tolist() == ["data", "frame"]
    assert_allclose([linear, data.X.T], [2**VALUES] * 2, rtol=1e-6)


def test_sparse_anndata_with_scanpys_logarithm(lake):
    lake.ingest(annotated(scipy.sparse.csc_matrix(VALUES.T * np.log(2)), uns={"log1p": {"base": None}}), study="a")
    check(lake)
    assert lake.frame("samples").tissue.fillna("").tolist() == ["lung", "skin", ""]


@pytest.mark.spark
def test_spark_frames_wide_and_long(spark, lake):
    lake.ingest(spark.createDataFrame(VALUES.reset_index()), study="a")
    check(lake)
    lake.ingest(spark.createDataFrame(pd.concat([long(VALUES + 1, study="a"), long(VALUES, study="b")])))
    assert_allclose(stored(lake), np.hstack([VALUES + 1, VALUES]), atol=1e-5)


@pytest.mark.spark
def test_files_are_read_on_executors(spark, tmp_path, monkeypatch):
    def refuse(*_):
        raise AssertionError("read on the driver")

    # Executors import the module afresh, so only this process loses its reader.
    monkeypatch.setattr("exprlake.compendium.ingest.reading.read_matrices", refuse)
    file = write(tmp_path / "a.tsv", VALUES.T.rename_axis("name"))
    with pytest.raises(AssertionError, match="read on the driver"):
        xl.Lake(tmp_path / "without Spark", master="none").ingest(file, samples=LABELS, ignore_columns="note")

    lake = xl.Lake(tmp_path / "lake", spark)
    lake.ingest(file, samples=LABELS, ignore_columns="note")
    check(lake)


@pytest.mark.parametrize("ending", ["tsv", "csv.gz", "parquet", "xlsx", "gct", "h5ad"])
def test_an_exported_matrix_comes_back(lake, tmp_path, ending):
    values = VALUES.mask(VALUES > 10)
    lake.ingest(values, study="a", samples=LABELS)
    lake.export("expression", tmp_path / f"out.{ending}")
    other = xl.Lake(tmp_path / "other")
    other.ingest(tmp_path / f"out.{ending}")
    check(other, values)


def test_anndata_reads_the_exported_h5ad(lake, tmp_path):
    chip = write(tmp_path / "chip.tsv", "probe\tsymbol\nG1\tA\nG2\tB\n")
    lake.ingest(VALUES, study="a", samples=LABELS, platforms=chip)
    lake.export("expression", tmp_path / "out.h5ad", where="age > 0")
    data = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert_allclose(data.to_df().T.loc[VALUES.index], VALUES[["S0", "S2"]], atol=1e-5)
    assert (data.obs.age.tolist(), data.obs.tissue["S0"], data.var.gene["G2"]) == ([61, 47], "lung", "B")


def test_a_workbook_keeps_text_as_text(lake, tmp_path):
    lake.ingest(VALUES, study="a", samples=LABELS.assign(note=["=1+1", "SEPT2", "007"]))
    for table in ("runs", "studies", "samples"):
        lake.export(table, tmp_path / "out.xlsx")
    rows = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[3::2] for row in rows] == [["age", "note"], [61, "=1+1"], ["", "SEPT2"], [47, "007"]]
    with pytest.raises(InputError, match="only expression, gene_expression and counts"):
        lake.export("samples", tmp_path / "out.gct")
