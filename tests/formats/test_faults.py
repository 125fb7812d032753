"""Ten faults of real files that must give the right values or a message that names the cause."""

import gzip
import io
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from exprlake import InputError
from tests.builders import files_of, matrix, stored, write
from tests.formats.files import as_frame, read, save, series_matrix, soft_record

GSM = ["GSM1", "GSM2", "GSM3"]


def test_each_characteristic_lands_under_its_own_key(lake, tmp_path):
    fields = [
        ("characteristics_ch1", ["age: 61", "sex: F", "drug: cisplatin"]),
        ("characteristics_ch1", ["sex: M", "age: 47", "drug: taxol"]),
        ("characteristics_ch1", ["", "time: 10:30", "age: 70; sex: F"]),
    ]
    lake.ingest(save(tmp_path / "a.txt", series_matrix(matrix(samples=GSM), fields=fields)))
    assert lake.frame("samples")[["age", "sex", "drug", "time"]].fillna("").to_numpy().tolist() == [
        [61, "M", "", ""],
        [47, "F", "", "10:30"],
        [70, "F", "cisplatin; taxol", ""],
    ]


def test_identifiers_stay_as_written(lake, tmp_path):
    probes = [*map(str, range(1000, 41000)), "007", "1e5", "NA", "AFFX-1"]
    genes = "probe\tsymbol\n" + "".join(f"{p}\t{'NA' if p == '007' else 'G' + p}\n" for p in probes)
    values = matrix(probes, 3)
    lake.ingest(write(tmp_path / "a.tsv", values), platforms=write(tmp_path / "chip.tsv", genes))
    assert_allclose(stored(lake, level="probe").loc[probes], values, atol=1e-5)
    assert_allclose(stored(lake, level="gene").loc[["NA", "G1e5", "GNA"]], values.iloc[-4:-1], atol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "A\tB\ng1\t1.5\t2\ng2\t3\t4\n",
        '"A" "B"\n"g1" 1.5 2\n"g2" 3 4\n',
        "A\tB\t\ng1\t1.5\t2\ng2\t3\t4\n",
        "A;B\ng1;1,5;2\ng2;3;4\n",
        "id\tA\tB\ng1\t1.5\t2\t\ng2\t3\t4\t\n",
    ],
)
def test_a_header_one_field_short_shifts_no_sample(tmp_path, text):
    assert as_frame(read(tmp_path / "a.txt", text)).to_dict() == {"A": {"g1": 1.5, "g2": 3}, "B": {"g1": 2, "g2": 4}}


@pytest.mark.parametrize(
    "text",
    [
        "liver\tskin\ng1\t1.5\t\ng2\t3\t\n",
        '"liver" "skin"\n"g1" 1.5 \n"g2" 3 \n',
        "liver,skin\ng1,1.5,\ng2,3,\n",
        "symbol\tliver\tskin\np1\tTP53\t1.5\t\np2\tEGFR\t3\t\n",
        "gene\tliver\tskin\n1\tTP53\t1.5\t\n2\tEGFR\t3\t\n",
    ],
)
def test_a_short_header_over_an_empty_last_column_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"line 1 has one heading fewer .* the last is 'skin'"):
        read(tmp_path / "a.txt", text)


@pytest.mark.parametrize("separator", ["\t", " ", ","])
@pytest.mark.parametrize(
    ("samples", "empty", "rows"),
    [(["S1", "S2", "S3"], 2, 400), (["liver", "lung", "skin"], 1, 400), (["liver", "lung", "skin"], 2, 399)],
)
def test_an_empty_sample_of_an_r_table_shifts_nothing_where_the_file_shows_it(
    tmp_path, separator, samples, empty, rows
):
    values = matrix(400, samples)
    values.iloc[:rows, empty] = np.nan
    found = as_frame(read(tmp_path / "a.txt", values.to_csv(sep=separator, index_label=False)))
    pd.testing.assert_frame_equal(found, values, check_names=False)


@pytest.mark.parametrize("size", ["5\t2", "1\t2", "2\t3", "2\t1"])
def test_a_wrong_gct_size_is_reported_and_shifts_nothing(lake, tmp_path, size):
    text = f"#1.2\n{size}\nName\tDescription\tA\tB\ng1\t100\t7.5\t8\ng2\t200\t9\t10\n"
    [note] = lake.ingest(save(tmp_path / "a.gct", text)).notes
    assert "says {} rows by {} samples but holds 2 by 2".format(*size.split()) in note
    assert stored(lake).to_dict() == {"A": {"g1": 7.5, "g2": 9}, "B": {"g1": 8, "g2": 10}}


def test_a_series_without_values_says_so_and_can_label_its_supplement(lake, tmp_path):
    fields = [("title", ["wt", "ko 1", "ko 2"]), ("characteristics_ch1", ["genotype: WT", *["genotype: KO"] * 2])]
    series = save(tmp_path / "a.txt", series_matrix(matrix(0, GSM), fields=fields))
    with pytest.raises(InputError, match="describes 3 samples but has no values"):
        lake.ingest(series)
    lake.ingest(write(tmp_path / "b.tsv", matrix(samples=["ko_2", "wt"])), samples=series)
    assert lake.frame("samples")[["geo_accession", "genotype"]].to_numpy().tolist() == [["GSM3", "KO"], ["GSM1", "WT"]]


def test_undecodable_bytes_in_a_description_do_not_cost_the_matrix(lake, tmp_path):
    values = matrix(samples=GSM)
    text = series_matrix(values, fields=[("title", ["10 µM", 'a 5" plate', "Zoë"])])
    lake.ingest(save(tmp_path / "a.txt", text.encode("latin-1")))
    assert_allclose(stored(lake), values.sort_index(), atol=1e-5)
    assert lake.frame("samples").title.tolist() == ["10 \ufffdM", 'a 5" plate', "Zo\ufffd"]


def test_dates_are_repaired_or_listed(lake, tmp_path):
    values = matrix(["TP53", "2-Sep", "1-Mar", "2006-03-05", "Sep-09", "MARCH7"])
    notes = "\n".join(lake.ingest(write(tmp_path / "a.tsv", values)).notes)
    assert list(stored(lake, level="gene").index) == ["MARCH5", "MARCH7", "SEPT2", "SEPT9", "TP53"]
    assert_allclose(stored(lake, level="probe").loc[["SEPT2", "1-Mar"]], values.iloc[1:3], atol=1e-5)
    assert "repaired: 2-Sep to SEPT2" in notes
    assert "get no gene: 1-Mar." in notes


def test_samples_in_rows_are_recognised_from_the_sheet(lake, tmp_path):
    values = matrix(4, 6)
    turned = values.T.rename_axis("name").assign(site="Oslo")
    sheet = write(tmp_path / "s.tsv", "sample\tgrade\n" + "".join(f"S{i}\t{i}\n" for i in range(6)))
    assert "samples are in rows" in repr(lake.ingest(write(tmp_path / "a.tsv", turned), samples=sheet))
    assert_allclose(stored(lake), values, atol=1e-5)
    assert lake.frame("samples")[["grade", "site"]].iloc[5].tolist() == [5, "Oslo"]


@pytest.mark.parametrize(
    ("features", "samples"),
    [
        (["TP53", "EGFR"], GSM),
        (["1007_s_at", "1053_at"], ["liver", "lung", "skin"]),
        ([f"{a}{b}1" for a in "ABCDEF" for b in "KLMNOP"], [f"T{i}" for i in range(8)]),
    ],
)
def test_samples_in_rows_are_refused_with_the_flag_that_says_so(lake, tmp_path, features, samples):
    values = matrix(features, samples)
    path = write(tmp_path / "a.tsv", values.T.rename_axis("id"))
    with pytest.raises(InputError, match="--samples-in rows"):
        lake.ingest(path)
    lake.ingest(path, samples_in="rows")
    assert_allclose(stored(lake), values.sort_index(), atol=1e-5)


def test_respelt_sample_names_are_matched_when_unambiguous(lake, tmp_path):
    samples = ["GSM1.CEL.gz", "X1", "TCGA.A1.B2", "GSM22_liver.cel", "a.b", "c", "X2", "2"]
    names = ["GSM1", "1", "TCGA-A1-B2", "GSM22", "a-b", "a b", "c.CEL", "2"]
    sheet = write(tmp_path / "s.tsv", "sample\tname given\n" + "".join(f"{name}\t<{name}>\n" for name in names))
    report = repr(lake.ingest(write(tmp_path / "a.tsv", matrix(samples=samples)), samples=sheet))
    expected = ["<GSM1>", "<1>", "<TCGA-A1-B2>", "<GSM22>", "", "<c.CEL>", "", "<2>"]
    assert lake.frame("samples").name_given.fillna("").tolist() == expected
    assert "5 samples matched to another spelling in the sheet (GSM1.CEL.gz to GSM1" in report
    assert "ambiguous, and were not matched: a-b, a b." in report


def test_values_stay_with_their_probes(lake, tmp_path):
    def sample(name, platform, *rows):
        return soft_record("sample", name, [("ID_REF", "CALL", "VALUE"), *rows], platform_id=platform)

    family = (
        soft_record("series", "GSE1")
        + soft_record("platform", "GPL1", [("ID", "Gene Symbol"), ("a", "TP53"), ("b", "EGFR"), ("c", "")])
        + sample("GSM1", "GPL1", ("a", "P", 7.5), ("b", "A", 8), ("a", "P", 9))
        + sample("GSM3", "GPL2", ("z", "P", 6.6))
        + sample("GSM2", "GPL1", ("c", "P", 13), ("b", "P", 12), ("a", "P", 10), ("a", "A", 11))
    )
    report = lake.ingest(save(tmp_path / "GSE1_family.soft", family), scale="log2")
    assert list(report.studies) == ["GSE1-GPL1", "GSE1-GPL2"]
    probes, genes = (stored(lake, "platform = 'GPL1'", level).fillna(0) for level in ("probe", "gene"))
    assert probes.T.to_dict("list") == {"a": [7.5, 10], "a#2": [9, 11], "b": [8, 12], "c": [0, 13]}
    assert genes.T.to_dict("list") == {"EGFR": [8, 12], "TP53": [9, 11]}


def _tar(name, kind=tarfile.REGTYPE, size=0):
    member = tarfile.TarInfo(name)
    member.type, member.size, member.linkname = kind, size, "../outside.tsv"
    return member.tobuf() + bytes(1024)


def _zip(name, content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tar", _tar("../outside.tsv")),
        ("a.tar.gz", gzip.compress(_tar("in/../../outside.tsv"), mtime=0)),
        ("a.tar", _tar("inside.tsv", tarfile.SYMTYPE)),
        ("a.zip", _zip("..\\outside.tsv", "")),
    ],
    ids=["tar", "tar.gz", "link", "zip"],
)
def test_members_that_point_outside_are_refused(lake, tmp_path, name, content):
    with pytest.raises(InputError, match="outside"):
        lake.ingest(save(tmp_path / "in" / name, content))
    assert files_of(lake) == []
    assert not list(tmp_path.rglob("outside.tsv"))


CAPPED = """
import resource, sys, time
import h5py, psutil, scipy.sparse, python_calamine, pyarrow
from exprlake import InputError
from exprlake.formats.detect import read_matrices
from exprlake.formats.labels import read_labels
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 2**30,) * 2)
started = time.process_time()
for path in sys.argv[1:]:
    try:
        (read_labels if "sheet" in path else read_matrices)(path)
    except InputError as error:
        print(error)
assert time.process_time() - started < 10
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_files_past_the_limits_are_refused_quickly_under_a_memory_cap(tmp_path):
    import h5py
    import xlsxwriter

    header = gzip.compress(b"id" + b"".join(b"\tS%d" % i for i in range(1000)) + b"\n")
    rows, zeros = gzip.compress((b"g" + b"\t1" * 1000 + b"\n") * 10_000), gzip.compress(bytes(2**24))
    with save(tmp_path / "sparse.tsv", "id\tA\n").open("ab") as file:
        file.truncate(17 * 2**30)
    with h5py.File(tmp_path / "wide.h5ad", "w") as file:
        file.create_dataset("X", (10**6, 10**5), np.float32)
    with xlsxwriter.Workbook(tmp_path / "corner.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id"), sheet.write("XFD1048576", 1)
    paths = [
        *tmp_path.iterdir(),
        save(tmp_path / "bomb.tsv.gz", header + rows * 2000),
        save(tmp_path / "bomb-sheet.tsv.gz", header + rows * 200),
        save(tmp_path / "line.tsv.gz", zeros * 50),
        save(tmp_path / "claims.gct", "#1.2\n5000000\t100000\nName\tDescription\tA\n"),
        save(tmp_path / "claims.tar", _tar("a.tsv", size=2**40)),
    ]
    done = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    for path, line in zip(paths, done.stdout.splitlines(), strict=True):
        assert str(path) in line
        assert "limit" in line
