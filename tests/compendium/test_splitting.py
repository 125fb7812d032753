"""One compendium as many studies."""

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import exprlake as xl
from exprlake import InputError
from exprlake.compendium.ingest import splitting
from exprlake.formats import batches, text
from exprlake.formats.matrix import Hints
from tests.builders import files_of, matrix, stored, write
from tests.shared_data import shared

VALUES = matrix(120, 23)
SITES = pd.Series(np.resize(["Lung", "Head & neck", "lung", "Skin"], 23), VALUES.columns)
SHEET = pd.DataFrame({"sample": VALUES.columns, "_primary_site": SITES.to_numpy(), "_study": "TCGA"})
STUDY_OF_SITE = {"Lung": "all-Lung", "lung": "all-Lung", "Head & neck": "all-Head_neck", "Skin": "all-Skin"}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(text, "_CHUNK_BYTES", 2**10)
    monkeypatch.setattr(batches, "BATCH_BYTES", 2**12)
    monkeypatch.setattr(splitting, "_SLAB_SAMPLES", 5)
    monkeypatch.setattr(splitting, "TASK_VALUES", 1500)


def as_gct(values):
    body = values.rename_axis("Name").reset_index()
    body.insert(1, "Description", values.index)
    return "#1.2\n{}\t{}\n".format(*values.shape) + body.to_csv(sep="\t", index=False)


@pytest.mark.parametrize(
    "content", [VALUES.to_csv(), VALUES.to_csv(sep="\t").removeprefix("id\t"), as_gct(VALUES)], ids=["csv", "R", "GCT"]
)
def test_each_label_gets_its_own_samples_values(lake, tmp_path, content):
    file = write(tmp_path / "all.txt", content)
    assert len(list(batches.read_batches(str(file), Hints()))) > 2
    sheet = write(tmp_path / "sheet.tsv", SHEET.iloc[::-1][1:])
    report = lake.ingest(file, samples=sheet, split_by="_primary_site")
    assert lake.frame("samples").set_index("sample").study.to_dict() == SITES[:-1].map(STUDY_OF_SITE).to_dict()
    assert_allclose(stored(lake).loc[VALUES.index, VALUES.columns[:-1]], VALUES.iloc[:, :-1], atol=1e-5)
    assert "all: 1 sample with no _primary_site left out (S22)." in report.notes
    assert not any("_scratch" in path for path in files_of(lake))


def test_only_a_change_of_groups_reads_the_matrix_again(lake, tmp_path):
    def actions(sheet):
        report = lake.ingest(file, samples=write(tmp_path / "sheet.tsv", sheet), split_by="study")
        return set(report.actions.items())

    file = write(tmp_path / "all.tsv", VALUES)
    sheet = pd.DataFrame({"study": np.resize(["a", "b"], 23), "sample": VALUES.columns})
    assert actions(sheet) == {("a", "added"), ("b", "added")}
    assert actions(sheet.assign(age=50)) == {("a", "relabelled"), ("b", "relabelled")}
    assert actions(sheet.assign(study=np.resize(["b", "a"], 23))) == {("a", "replaced"), ("b", "replaced")}


def test_a_group_too_large_for_a_task_is_cut_evenly(lake, tmp_path, monkeypatch):
    monkeypatch.setattr(splitting, "MAX_STUDY_VALUES", 120 * 10)
    sheet = write(tmp_path / "sheet.tsv", SHEET)
    studies = lake.ingest(write(tmp_path / "all.tsv", VALUES), samples=sheet, split_by="_study", study="x").studies
    assert {name: len(study.samples) for name, study in studies.items()} == {
        "x-TCGA-1": 8,
        "x-TCGA-2": 8,
        "x-TCGA-3": 7,
    }


def test_a_label_of_the_file_itself_on_a_dry_run(lake, tmp_path):
    header, body = VALUES.to_csv(sep="\t").split("\n", 1)
    file = write(tmp_path / "all.tsv", "\n".join([header, "\t".join(["site", *SITES]), body]))
    report = lake.ingest(file, split_by="site", dry_run=True, draft=tmp_path / "draft.tsv")
    assert (set(report.studies), files_of(lake)) == (set(STUDY_OF_SITE.values()), [])
    with pytest.raises(InputError, match=r"column 'sight' to split by. Did you mean 'site'"):
        lake.ingest(file, split_by="sight")


def test_a_fault_in_a_late_batch_names_its_line_and_stores_nothing(lake, tmp_path):
    broken = VALUES.astype(object)
    broken.loc["G110", "S3"] = "oops"
    with pytest.raises(InputError, match=r"line 112 \(G110\), sample S3"):
        lake.ingest(write(tmp_path / "a.tsv", broken), samples=write(tmp_path / "s.tsv", SHEET), split_by="_study")
    assert not any(path.endswith(".parquet") for path in files_of(lake))


@pytest.mark.spark
def test_parts_are_stored_on_executors(spark, tmp_path):
    lake = xl.Lake(tmp_path / "lake", spark=spark)
    lake.ingest(write(tmp_path / "all.tsv", VALUES), samples=write(tmp_path / "s.tsv", SHEET), split_by="_primary_site")
    assert_allclose(stored(lake).loc[VALUES.index, VALUES.columns], VALUES, atol=1e-5)


COUNTS_GS = np.random.default_rng(0).poisson(np.geomspace(0.2, 900, 50)[:, None], (50, 6))


def write_archs4(path, samples_in_rows=False):
    """As version 2 is described."""
    fields = {
        "geo_accession": [f"GSM{i}" for i in range(6)],
        "series_id": ["GSE20", "GSE3", "GSE100,GSE20", "GSE20", "GSE3", "GSE3"],
        "source_name_ch1": ["Lung", "skin", "lung tumour", "lung", "skin", "skin"],
        "characteristics_ch1": ["tissue: non-small cell, left,age: 61"] * 6,
        "organism_ch1": ["Mus musculus"] * 6,
    }
    with h5py.File(path, "w") as file:
        file["data/expression"] = (COUNTS_GS.T if samples_in_rows else COUNTS_GS).astype(np.uint32)
        file["meta/genes/ensembl_gene"] = [f"ENSMUSG{i:011}" for i in range(50)]
        file["meta/genes/symbol"] = [f"Gene{i // 2}" for i in range(50)]
        file["meta/samples/singlecellprobability"] = [0, 0.1, 0, 0, 0, 0.9]
        for name, cells in fields.items():
            file[f"meta/samples/{name}"] = cells
    return path


@pytest.mark.parametrize("samples_in_rows", [False, True])
def test_archs4_becomes_a_study_for_each_series(lake, tmp_path, samples_in_rows):
    file = write_archs4(tmp_path / "mouse.h5", samples_in_rows)
    studies = lake.ingest(file).studies
    assert {name: study.samples for name, study in studies.items()} == {
        "GSE20": ["GSM0", "GSM2", "GSM3"],
        "GSE3": ["GSM1", "GSM4"],
    }
    assert {(study.scale, study.organism, study.genes) for study in studies.values()} == {
        ("counts", "Mus musculus", 25)
    }
    sizes = lake.frame("libraries").set_index("sample").library_size.sort_index()
    assert sizes.tolist() == COUNTS_GS.sum(axis=0)[:5].tolist()
    assert lake.frame("samples").loc[0, ["tissue", "age"]].tolist() == ["non-small cell, left", 61]
    assert set(lake.ingest(file).actions.values()) == {"unchanged"}


def test_archs4_is_filtered_by_its_fields(lake, tmp_path):
    def chosen(where):
        return [study.samples for study in lake.ingest(file, where=where).studies.values()]

    file = write_archs4(tmp_path / "mouse.h5")
    assert chosen("source_name_ch1 ilike '%lung%'") == [["GSM0", "GSM2", "GSM3"]]
    assert chosen("singlecellprobability > 0") == [["GSM1", "GSM5"]]
    with pytest.raises(InputError, match=r"has no field 'series'. Did you mean 'series_id'"):
        chosen("series = 'GSE3'")


def test_the_real_cut_of_archs4(lake):
    studies = lake.ingest(shared("sequencing/archs4_v9_100x100.h5"), where="series_id like 'GSE99825%'").studies
    assert {name: study.samples for name, study in studies.items()} == {"GSE99825": ["GSM2653794"]}
    assert lake.frame("samples").cell_line.tolist() == ["K562"]
