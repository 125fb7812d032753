import datetime

import numpy as np
import pytest
import xlsxwriter
from numpy.testing import assert_allclose

from exprlake import InputError
from tests.builders import matrix, stored, write
from tests.reads import counts, excluded


def arrays(genes=400, samples=8):
    """Log2 values in which genes have their own levels."""
    return (matrix(genes, samples) / 5).add(matrix(genes, 1, seed=1)["S0"] - 1.6, axis=0).round(3)


@pytest.mark.parametrize("reads", [0, 0.0005])
def test_a_failed_library_is_stored_and_excluded_until_a_sheet_says_no(lake, tmp_path, reads):
    given = counts(400)
    given["S3"] = np.random.default_rng(0).binomial(given["S3"], reads)
    report = lake.ingest(write(tmp_path / "m.tsv", given))
    assert "S3 is stored, but excluded from analyses" in str(report)
    assert list(excluded(lake)) == ["S3"]
    assert f"nearly empty, with {given['S3'].sum()} reads" in excluded(lake)["S3"]
    lake.ingest(samples=write(tmp_path / "s.tsv", "sample\texclude\nS3\tno\n"))
    assert not excluded(lake)


def test_a_shallow_library_that_still_measures_its_genes_is_kept(lake, tmp_path):
    given = counts(400)
    given["S3"] = np.random.default_rng(0).binomial(given["S3"], 0.06)
    lake.ingest(write(tmp_path / "m.tsv", given))
    assert not excluded(lake)


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (arrays, lambda x: 2**x),
        (arrays, lambda x: x * np.log10(2)),
        (arrays, lambda x: x * np.log(2)),
        (arrays, lambda x: (x - x.mean()) / x.std()),
        (lambda: 2 ** arrays(), np.log2),
        (counts, lambda x: np.log2(x + 1)),
        (counts, lambda x: 1e6 * x / x.sum()),
    ],
)
def test_a_sample_on_another_scale_is_left_out(lake, tmp_path, make, change):
    given = make()
    report = lake.ingest(write(tmp_path / "m.tsv", given.assign(S2=change(given["S2"]))))
    assert "Column S2 is left out: it is on another scale" in str(report)
    lake.ingest(write(tmp_path / "clean.tsv", given.drop(columns="S2")))
    assert stored(lake, "study = 'm'").equals(stored(lake, "study = 'clean'"))


@pytest.mark.parametrize("unlogged", [3, 4, 5])
def test_a_matrix_of_two_scales_is_refused(lake, tmp_path, unlogged):
    given = arrays()
    given.iloc[:, :unlogged] = 2 ** given.iloc[:, :unlogged]
    with pytest.raises(InputError, match=r"m\.tsv: its columns are not on one scale.*--ignore-columns"):
        lake.ingest(write(tmp_path / "m.tsv", given))


@pytest.mark.parametrize(("make", "code"), [(arrays, -999), (arrays, -9), (arrays, 9999), (counts, -1), (counts, -99)])
def test_a_missing_value_code_is_missing(lake, tmp_path, make, code):
    given = make()
    given.loc["G3", "S1"] = code
    report = lake.ingest(write(tmp_path / "m.tsv", given))
    assert f"{code} is taken as the code for a missing value (1 cell)" in str(report)
    assert np.isnan(stored(lake).loc["G3", "S1"])
    assert report.studies["m"].missing == 1


def test_a_value_that_only_looks_like_a_code_is_kept(lake, tmp_path):
    given = (2 ** arrays()).round(1)
    given.iloc[:3, 0] = [-999, -700, -350]
    assert lake.ingest(write(tmp_path / "m.tsv", given)).studies["m"].missing == 0


@pytest.mark.parametrize("heading", ["NbrOfExons", "exon_count", "EffLength", "copies"])
def test_a_column_that_is_no_sample_is_left_out(lake, tmp_path, heading):
    given = counts(400, 6)
    given.insert(0, heading, np.random.default_rng(0).integers(1, 40, 400))
    report = lake.ingest(write(tmp_path / "m.tsv", given))
    assert report.studies["m"].samples == [f"S{i}" for i in range(6)]
    assert heading in str(report)


def test_a_sample_of_noise_or_of_nothing_is_excluded(lake, tmp_path):
    given = arrays().assign(S1=matrix(400, 1, seed=5)["S0"], S2=np.nan)
    lake.ingest(write(tmp_path / "m.tsv", given))
    assert list(excluded(lake)) == ["S1", "S2"]
    assert "correlation" in excluded(lake)["S1"]


def test_of_counts_and_fpkm_side_by_side_the_counts_are_read(lake, tmp_path):
    given = counts(400, 4)
    both = (given / 37).add_suffix("_FPKM").join(given.add_suffix("_count"))
    study = lake.ingest(write(tmp_path / "counts_and_fpkm.tsv", both)).studies["counts_and_fpkm"]
    assert (study.unit, study.samples) == ("counts", list(given))


@pytest.mark.parametrize("is_1904", [False, True])
@pytest.mark.parametrize("number", [2500, 45.25, 0.5])
def test_a_number_under_a_date_format_is_that_number(lake, tmp_path, number, is_1904):
    given = (2 ** arrays(30, 3)).round(2)
    with xlsxwriter.Workbook(tmp_path / "m.xlsx", {"date_1904": is_1904}) as book:
        sheet = book.add_worksheet()
        date = book.add_format({"num_format": "yyyy-mm-dd"})
        for row, cells in enumerate([["gene", *given], *given.reset_index().to_numpy().tolist()]):
            sheet.write_row(row, 0, cells)
        sheet.write_number(4, 2, number, date)
        sheet.write_datetime(6, 0, datetime.date(2020, 9, 2), date)
    report = lake.ingest(tmp_path / "m.xlsx", scale="tpm")
    assert "row 5, column 3" in str(report)
    assert_allclose(stored(lake).loc["G3", "S1"], np.log2(number + 1), rtol=1e-6)
    assert "SEPT2" in stored(lake).index


@pytest.mark.parametrize("sheet", ["sample\tage\nX0\t1\n", "study\tsample\tage\nm\tX0\t1\n"])
def test_an_unknown_scale_is_the_error_and_not_the_sheet(lake, tmp_path, sheet):
    lake.ingest(write(tmp_path / "earlier.tsv", matrix()))
    unknown = write(tmp_path / "m.tsv", (matrix(samples=["X0", "X1", "X2"]) - 8) * 1.5)
    with pytest.raises(InputError, match="cannot tell its scale") as refusal:
        lake.ingest(unknown, samples=write(tmp_path / "s.tsv", sheet))
    assert "match no sample" not in str(refusal.value)
