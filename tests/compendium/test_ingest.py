import gzip
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import exprlake as xl
from exprlake import InputError
from exprlake.cluster.executors import Executors
from exprlake.compendium.ingest import fingerprints, plan, reading
from exprlake.compendium.ingest.run import ingest
from exprlake.compendium.ingest.settings import IngestSettings
from tests.builders import files_of, matrix, stored, write
from tests.shared_data import real_lake, shared

SHEET = "study\tsample\ttissue\tdisease\tAge\n" + "".join(f"a\tS{i}\tLung\tCancer \t{50 + i}\n" for i in range(6))


@pytest.fixture
def study(tmp_path):
    return write(tmp_path / "a.tsv", matrix())


@pytest.mark.parametrize("ending", ["tsv", "csv", "tsv.gz", "parquet"])
def test_values_come_back_as_they_went_in(lake, tmp_path, ending):
    values = matrix(2500, 600).sample(frac=1, random_state=0)
    values.iloc[3, 4] = np.nan
    path = tmp_path / f"big.{ending}"
    values.to_parquet(path) if ending == "parquet" else values.to_csv(path, sep="," if ending == "csv" else "\t")
    lake.ingest(path)
    lake.export("expression", tmp_path / "out.tsv")
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "out.tsv", sep="\t", index_col=0), values.sort_index(), check_names=False, atol=1e-5
    )


def test_again_changes_nothing_and_a_changed_file_replaces_its_study(lake, study, tmp_path):
    sheet = write(tmp_path / "samples.tsv", SHEET)
    lake.ingest(study, samples=sheet)
    before = files_of(lake)
    assert lake.ingest(study, samples=sheet).actions == {"a": "unchanged"}
    assert files_of(lake) == before

    assert lake.ingest(write(study, matrix(20, 5, seed=1))).actions == {"a": "replaced"}
    assert_allclose(stored(lake), matrix(20, 5, seed=1).sort_index(), atol=1e-5)
    assert stored(lake, run=1).shape == (30, 6)
    assert lake.frame("samples")[["tissue", "disease", "age"]].iloc[4].tolist() == ["lung", "cancer", 54]


def test_new_labels_and_probe_tables_need_no_second_read(lake, study, tmp_path, monkeypatch):
    lake.ingest(study, samples=write(tmp_path / "samples.tsv", SHEET))
    monkeypatch.setattr(reading, "read_matrices", None)
    table = pd.DataFrame({"probe": matrix().index, "symbol": [f"GENE{i // 2}" for i in range(30)]})
    lake.ingest(study, samples=write(tmp_path / "more.csv", "Study,Sample,age,grade\na,S1,,II\na,S2,70,1\n"))
    lake.ingest(platforms=write(tmp_path / "chip.tsv", table))

    samples = lake.frame("samples")
    assert samples.age.fillna(-1).tolist() == [50, -1, 70, 53, 54, 55]
    assert samples.grade.dropna().tolist() == ["II", "1"]
    assert len(stored(lake, level="gene")) == 15


def test_a_gene_takes_its_fullest_then_brightest_probe(lake, tmp_path):
    rows = "id\tS1\tS2\np1\t12.5\tNA\np2\t7\t7\np3\t8\t8\np4\t9\t9\np5\t9\t9\n"
    table = "ID\tGene Symbol\np1\tA\np2\tA\np3\tA\np4\tA /// B\np5\t\n"
    lake.ingest(write(tmp_path / "a.tsv", rows), platforms=write(tmp_path / "chips/chip.tsv", table).parent)
    assert stored(lake, level="gene").to_dict("index") == {"A": {"S1": 8, "S2": 8}}


def test_aliases_resolve_whether_genes_come_first_or_last(tmp_path, lake):
    genes = write(tmp_path / "genes.tsv", "entrez\tsymbol\taliases\n1\tVEGFA\tVEGF\n2\tAK4\tAK3|AK3L1\n3\tAK3\t\n")
    study = write(tmp_path / "a.tsv", matrix(["VEGF", "AK3", "ak3l1", "OTHER"]))
    lake.ingest(study)
    lake.ingest(genes=genes)
    at_once = type(lake)(tmp_path / "other")
    at_once.ingest(study, genes=genes)
    assert list(stored(lake, level="gene").index) == ["AK3", "AK4", "OTHER", "VEGFA"]
    assert stored(lake, level="gene").equals(stored(at_once, level="gene"))


def test_a_gene_table_is_read_again_only_if_it_changed(lake, tmp_path, monkeypatch):
    genes = write(tmp_path / "genes.tsv", "symbol\taliases\nVEGFA\tVEGF\n")
    lake.ingest(write(tmp_path / "a.tsv", matrix(["VEGF", "P53"])), genes=genes)
    with monkeypatch.context() as patched:
        patched.setattr(plan, "read_gene_table", None)
        assert lake.ingest(genes=genes).run is None
    lake.ingest(genes=write(genes, "symbol\taliases\nTP53\tP53\n"))
    assert list(stored(lake, level="gene").index) == ["TP53", "VEGF"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id\tA\tB\ng1\t7\t8\ng2\t7\ng3\t7\t8\n", "line 3 (g2) has 2 fields and the header has 3"),
        ("id\tA\tB\ng1\t7\t8\ng2\t7\tlow\n", "line 3 (g2), sample B: 'low' is not a number"),
        ("id\tA\tA\ng1\t7\t8\n", "sample names are repeated: A"),
        ("id\tA\tB\n", "no rows"),
        ("id\tA\tB\ng1\t-0.5\t0.4\ng2\t0.3\t-0.2\n", "--scale"),
        ('!Series_title\t"x"\n!series_matrix_table_begin\nID_REF\tA\ng1\t7\n', "cut off"),
    ],
)
def test_a_bad_study_is_named_and_left_as_it_was_while_others_go_on(lake, study, tmp_path, cli, content, cause):
    lake.ingest(study)
    good = write(tmp_path / "good.tsv", matrix(samples=["X", "Y"]))
    status, _, errors = cli("ingest", "--lake", lake.storage.uri, write(study, content), good)
    assert status == 2
    assert cause in errors
    assert str(study) in errors
    assert stored(lake).shape == (30, 8)


def test_a_cut_off_archive_is_refused(lake, study, tmp_path):
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(study.read_bytes())[:-40])
    with pytest.raises(InputError, match="cut off"):
        lake.ingest(tmp_path / "a.tsv.gz")


@pytest.mark.parametrize("sheet", [SHEET.replace("\tS", "\tGSM"), SHEET.replace("a\tS", "b\tS")])
def test_labels_that_match_no_sample_store_nothing(lake, study, tmp_path, sheet):
    with pytest.raises(InputError, match="labels match no sample"):
        lake.ingest(study, samples=write(tmp_path / "samples.tsv", sheet))
    assert files_of(lake) == []


def test_contradictory_labels_name_their_line(lake, study, tmp_path):
    with pytest.raises(InputError, match="line 8 gives sample S0 a second, different disease"):
        lake.ingest(study, samples=write(tmp_path / "samples.tsv", SHEET + "a\tS0\tLung\tnormal\t50\n"))


def test_two_files_cannot_share_a_name(lake, study, tmp_path):
    with pytest.raises(InputError, match="Several files"):
        lake.ingest([study, write(tmp_path / "other/a.tsv", matrix(seed=2))])


def test_a_dry_run_drafts_a_sheet_from_the_files_own_words(lake, tmp_path):
    files = [shared("studies/GDS507.soft.gz"), shared("studies/GSE14520-GPL571_series_matrix.txt.gz")]
    report = lake.ingest(files, dry_run=True, draft=tmp_path / "draft.tsv")
    draft = pd.read_csv(tmp_path / "draft.tsv", sep="\t").set_index("sample")
    assert {name: study.scale for name, study in report.studies.items()} == {
        "GDS507": "linear",
        "GSE14520-GPL571": "log2",
    }
    assert (draft.disease_state["GSM11815"], draft.tissue["GSM362947"]) == ("RCC", "Liver Tumor Tissue")
    assert files_of(lake) == []


def test_all_real_studies_ingest():
    sheet = pd.read_csv(shared("studies.tsv"), sep="\t").set_index("study")
    studies = real_lake().frame("studies").query("matrix == 'ingested'").set_index("study").loc[sheet.index]
    assert studies.samples.map(len).tolist() == sheet.n_samples.tolist()
    assert studies.features.tolist() == sheet.n_probes.tolist()
    assert studies.missing.tolist() == sheet.n_missing.tolist()
    assert stored(real_lake(), "study = 'GDS507'").loc["200006_at", "GSM11832"] == pytest.approx(np.log2(17987.9))


def test_a_draft_replaces_only_an_untouched_draft(lake, study, tmp_path, refusal):
    sheet = tmp_path / "sheet.tsv"
    lake.ingest(study, dry_run=True, draft=sheet)
    lake.ingest(write(tmp_path / "b.tsv", matrix()), dry_run=True, draft=sheet)
    assert set(pd.read_csv(sheet, sep="\t").study) == {"b"}
    for path in (sheet, tmp_path / "never a draft.tsv"):
        write(path, "sample\tdisease\nS0\tcancer\n")
        assert "is not a draft as ingest wrote it" in refusal("ingest", lake, study, "--dry-run", "--draft", path)
        assert path.read_text() == "sample\tdisease\nS0\tcancer\n"


@pytest.fixture
def hashed(monkeypatch):
    """The names of the sources that are hashed. A file gets its stamp at once."""
    names = []
    original = fingerprints.source_fingerprint
    monkeypatch.setattr(fingerprints, "SETTLING_SECONDS", -1)
    monkeypatch.setattr(
        fingerprints, "source_fingerprint", lambda request: names.append(Path(request.file).name) or original(request)
    )
    return names


def test_only_new_files_are_opened_even_after_the_project_has_moved(tmp_path, hashed):
    for name in "ab":
        write(tmp_path / f"here/data/{name}.tsv", matrix())
    xl.Lake(tmp_path / "here/lake").ingest(tmp_path / "here/data")
    moved = (tmp_path / "here").rename(tmp_path / "there")
    write(moved / "data/c.tsv", matrix())
    assert xl.Lake(moved / "lake").ingest(moved / "data").actions == {"a": "unchanged", "b": "unchanged", "c": "added"}
    assert hashed == ["a.tsv", "b.tsv", "c.tsv"]


def test_a_copy_is_hashed_but_not_read_and_its_stamp_is_renewed_with_the_next_run(lake, tmp_path, hashed):
    lake.ingest(write(tmp_path / "here/a.tsv", matrix()))
    copy = shutil.copytree(tmp_path / "here", tmp_path / "there")
    assert lake.ingest(copy).run is None
    write(copy / "b.tsv", matrix())
    assert lake.ingest(copy).actions == {"a": "unchanged", "b": "added"}
    hashed.clear()
    assert (lake.ingest(copy).run, hashed) == (None, [])


def test_an_edit_that_keeps_the_size_and_the_time_is_still_seen(lake, study, hashed):
    lake.ingest(study)
    before = study.stat()
    study.write_text(study.read_text().replace("G1\t", "X1\t"))
    os.utime(study, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert lake.ingest(study).actions == {"a": "replaced"}


@pytest.mark.parametrize("named", [False, True])
def test_a_removed_part_stays_out_of_a_refresh_and_a_plain_ingest_brings_it_back(lake, tmp_path, named):
    sheet = write(tmp_path / "sheet.tsv", "sample\tsite\nS0\tx\nS1\tx\nS2\ty\nS3\ty\n")
    given = {"files": write(tmp_path / "a.tsv", matrix(samples=4)), "samples": sheet, "split_by": "site"}
    settings = IngestSettings.resolve(given | ({"study": "a"} if named else {}))
    ingest(lake, settings)
    lake.remove("a-x")
    assert (ingest(lake, settings, refreshing=True).run, plan.pending(lake, settings)) == (None, [])
    write(tmp_path / "a.tsv", matrix(samples=4, seed=1))
    assert ingest(lake, settings, refreshing=True).actions == {"a-y": "replaced"}
    lake.remove("a-y")
    assert ingest(lake, settings, refreshing=True).run is None
    assert ingest(lake, settings).actions == {"a-x": "added", "a-y": "added"}
    lake.remove("a-y")
    assert ingest(lake, settings).actions["a-y"] == "added"


def test_what_travels_to_a_task_does_not_grow_with_the_lake(lake, tmp_path, monkeypatch):
    def sent_for_one_more(count):
        for number in range(count):
            write(tmp_path / f"data/s{number}.tsv", matrix(samples=[f"S{number}-{i}" for i in range(6)]))
            if number == count - 2:
                lake.ingest(tmp_path / "data")
        lake.ingest(tmp_path / "data")
        return sizes["Reading 1 source"]

    def measuring(self, function, tasks, label, size):
        sizes[label] = len(pickle.dumps((function, tasks)))
        return original(self, function, tasks, label, size)

    sizes, original = {}, Executors.map
    monkeypatch.setattr(Executors, "map", measuring)
    assert sent_for_one_more(3) * 1.1 > sent_for_one_more(30)
