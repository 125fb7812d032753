import csv
import datetime
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from xopen import xopen

from exprlake import InputError
from exprlake.formats import excel, matrix_body, text
from exprlake.formats.detect import read_matrices
from tests.builders import matrix, stored
from tests.formats.files import as_frame, read, save, series_matrix, soft_record

EXPECTED = {"A": {"g1": 7.5, "g2": 9}, "B": {"g1": 8, "g2": 10.25}}
LAYOUTS = {
    "title": "My study\n\n# by hand\n,,\nid,A,B\ng1,7.5,8\n,,\ng2,9,10.25",
    "spreadsheet": "\ufeffsep=;\r\nTable 1;;\r\n Gene ; A ; B ;\r\ng1; 7,5;8;\r\n;;;\r\ng2 ;9;10,25;\r\n",
    "old Mac": "id\tA\tB\rg1\t7.5\t8\rg2\t9\t10.25\r",
    "aligned": "id   A    B\ng1  7.5  8\ng2  9    10.25\n",
    "commented header": "# made by a tool\n#gene\tA\tB\ng1\t7.5\t8\n# a remark\ng2\t9\t10.25\n",
    "long preamble": "#%file=a b c\n" * 500 + "probeset_id,A,B\ng1,7.5,8\ng2,9,10.25\n",
    "bars": "id|A|B\ng1|7.5|8\ng2|9|10.25\n",
    "padded": "id, A, B\ng1, 7.5, 8\ng2, 9, 10.25 \n# the end\n",
    "R with symbols": "symbol\tA\tB\ng1\tTP53\t7.5\t8\ng2\tEGFR\t9\t10.25\n",
    "R with row numbers": "gene\tlength\tA\tB\n1\tg1\t900\t7.5\t8\n2\tg2\t800\t9\t10.25\n",
    "row numbers": '"","gene","A","B"\n"1","g1",7.5,8\n"2","g2",9,10.25\n',
    "names last": "A\tB\tgene\n7.5\t8\tg1\n9\t10.25\tg2\n",
    "groups above": "group\tx\tx\nid\tA\tB\ng1\t7.5\t8\ng2\t9\t10.25\n",
    "calls": "id\tA\tA.call\tB\tB.Detection Pval\ng1\t7.5\tP\t8\t0.01\ng2\t9\tA\t10.25\t0.4\n",
    "annotation": "id\tEntrez_Gene_Id\tchr\tA\tB\tlogFC\tt\tadj.P.Val\ng1\t1\t1\t7.5\t8\t1\t2\t.1\n"
    "g2\t2\t7\t9\t10.25\t1\t2\t.1\n",
    "stray quotes": 'id\tnote\tA\tB\ng1\t"5 prime\t7.5\t8\ng2\t3 prime"\t9\t10.25\n',
    "PCL": "YORF\tNAME\tGWEIGHT\tA\tB\nEWEIGHT\t\t\t1\t1\ng1\tx\t1\t7.5\t8\ng2\ty\t1\t9\t10.25\n",
    "CDT": "GID\tUID\tNAME\tGWEIGHT\tA\tB\nAID\t\t\t\tARRY0X\tARRY1X\nEWEIGHT\t\t\t\t1\t1\n"
    "GENE1X\tg1\tx\t1\t7.5\t8\nGENE0X\tg2\ty\t1\t9\t10.25\n",
    "GCT 1.3": "#1.3\n2\t2\t1\t1\nid\tweight\tA\tB\ndose\tna\t1\t2\ng1\t5\t7.5\t8\ng2\t6\t9\t10.25\n",
    "GCT without descriptions": "#1.2\n2\t2\nName\tA\tB\ng1\t7.5\t8\ng2\t9\t10.25\n",
    "RES": "Description\tAccession\tA\t\tB\n\n2\nx\tg1\t7.5\tP\t8\tA\ny\tg2\t9\tP\t10.25\tM\n",
    "MAGE-TAB": "Scan REF\tA\tA\tB\tB\nReporter REF\tCHPDetectionPvalue\tCHPSignal\tCHPDetectionPvalue\tCHPSignal\n"
    "g1\t0.1\t7.5\t0.2\t8\ng2\t0.3\t9\t0.4\t10.25\n",
    "featureCounts": "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\tA/out.bam\tB/out.bam\n"
    "g1\t1\t5\t9\t+\t4\t7.5\t8\ng2\t1;1\t5;7\t6;9\t+;+\t3\t9\t10.25\n",
    "old SOFT": "^dataset = GDS1\r\n#ID_REF = x\r\nID_REF\tIDENTIFIER\tA\tB\r\ng1\t1\t7.5\t8\r\ng2\t2\t9\t10.25\r\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    assert as_frame(read(tmp_path / "my study.txt", LAYOUTS[layout])).to_dict() == EXPECTED


@pytest.mark.parametrize("seed", range(40))
def test_any_dialect_in_any_blocks_gives_the_same_values(tmp_path, monkeypatch, seed):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(text, "_CHUNK_BYTES", int(random.integers(7, 400)))
    monkeypatch.setattr(matrix_body, "_WIDE", 0 if seed % 3 else 10)
    values = matrix(["NA", "007", "a, b", "é;", *(f"G{i}" for i in range(70))], int(random.integers(1, 5)), seed).round(
        2
    )
    values = values.mask(random.random(values.shape) < 0.1)
    saved = values.to_csv(
        sep=random.choice(["\t", ";", ","]),
        decimal=random.choice([".", ","]),
        na_rep=random.choice(["", "NA", " n/a", "#N/A", "-", "null"]),
        quoting=csv.QUOTE_ALL if seed % 2 else csv.QUOTE_MINIMAL,
        lineterminator=random.choice(["\n", "\r\n", "\r"]),
    )
    pd.testing.assert_frame_equal(as_frame(read(tmp_path / "a.txt", saved)), values, check_names=False)


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["1.234", "7.5", "8"], None, [1.234, 7.5, 8]),
        (["1.234", "7.500", "8.000"], None, [1.234, 7.5, 8]),
        (["1,234", "7,5", "8"], None, [1.234, 7.5, 8]),
        (["1,234", "1,234.5", "8"], None, [1234, 1234.5, 8]),
        (["1.234", "1.234.567", "8"], None, [1234, 1234567, 8]),
        (["1 234,5", "\u22122,5", "1,5E+03"], None, [1234.5, -2.5, 1500]),
        (["1,234", "523", "8"], "point", [1234, 523, 8]),
        (["1,234", "523", "8"], "comma", [1.234, 523, 8]),
        (["1,234", "523", "8"], None, "--decimal"),
        (["1.234", "12.000", "523", "7.053"], None, "--decimal"),
        (["1,234", "7.5", "8"], None, "--decimal"),
        (["7,5", "8,5", "7.5"], None, "line 4 .* decimal mark ','"),
    ],
)
def test_a_number_that_reads_two_ways_is_settled_or_refused(tmp_path, cells, decimal, expected):
    content = "id\tA\n" + "".join(f"g{i}\t{cell}\n" for i, cell in enumerate(cells))
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read(tmp_path / "a.tsv", content, decimal=decimal)
    else:
        assert as_frame(read(tmp_path / "a.tsv", content, decimal=decimal))["A"].tolist() == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("g1\t7.5\t8.1\ng2\t9\t10\n", "line 1 should name the samples"),
        ("S1\tS2\n7\t8\n9\t10\n", "should name the features"),
        ("id\tA\tB\ng1\tP\tA\ng2\tA\tM\n", "no column of numbers"),
        ("id\tA\tB\ng1\t7\t8\t9\ng2\t7\t8\t9\n", "line 2 .* 4 fields and the header has 3"),
        ("id\tZoë\ng1\t7\n".encode("cp1252"), "line 1 is not UTF-8"),
        ("id\tA\ng1\t7\n".encode("utf-16"), "line 1 is not UTF-8"),
        ("<!DOCTYPE html><title>404</title>", "web page"),
        (soft_record("sample", "GSM1", [("ID_REF", "VALUE"), ("a", 1)]).removesuffix("!sample_table_end\n"), "cut off"),
        ("Scan REF\tA\tA\nReporter REF\tF635 Mean\tF532 Mean\ng1\t7\t8\n", "which quantity"),
        (matrix().assign(bp=np.arange(30) * 100 + 900).to_csv(), "column bp .* --ignore-columns"),
    ],
)
def test_what_cannot_be_read_safely_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "a.txt", content)


def test_totals_and_unnamed_rows_are_left_out_before_counts_are_scaled(lake, tmp_path):
    rows = "gene\tA\ng1\t249999\n\t5\ng2\t750000\n__no_feature\t9000000\nTotal\t10000004\nSource: GEO\t\n"
    report = lake.ingest(save(tmp_path / "a.tsv", rows), scale="counts")
    assert (2 ** stored(lake)["A"]).to_dict() == pytest.approx({"g1": 250_000, "g2": 750_000}, rel=1e-4)
    assert len(report.notes) == 2


def test_ratios_are_not_taken_for_intensities(lake, tmp_path):
    ratios = 2 ** (matrix(500) - 8).clip(-6, 6)
    with pytest.raises(InputError, match="given as linear"):
        lake.ingest(save(tmp_path / "a.csv", (ratios**0.5).to_csv()), scale="linear")
    with pytest.raises(InputError, match="cannot tell its scale"):
        lake.ingest(save(tmp_path / "a.csv", ratios.to_csv()))
    shifted = matrix(500) - 5.5
    with pytest.raises(InputError, match="log-ratio or log2"):
        lake.ingest(save(tmp_path / "a.txt", series_matrix(shifted, fields=[("channel_count", ["2"] * 6)])))


def save_xls(path, rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for line, row in enumerate(rows):
        for column, cell in enumerate(row):
            style = xlwt.easyxf(num_format_str="D-MMM" if isinstance(cell, datetime.date) else "General")
            sheet.write(line, column, cell, style)
    book.save(path)


def save_ods(path, rows):
    pd.DataFrame(rows).to_excel(path, header=False, index=False, engine="odf")


def save_xlsm(path, rows):
    with xlsxwriter.Workbook(path, {"default_date_format": "d-mmm"}) as book:
        sheet = book.add_worksheet()
        for line, row in enumerate(rows):
            sheet.write_row(line, 0, row)


@pytest.mark.parametrize(("ending", "save_as"), [("xls", save_xls), ("ods", save_ods), ("xlsm", save_xlsm)])
def test_other_workbooks_as_matrix_and_as_sheet(lake, tmp_path, ending, save_as):
    values, sheet = tmp_path / f"a.{ending}", tmp_path / f"samples.{ending}"
    save_as(
        values, [["Title", None, None], ["Gene", "A", "B"], [datetime.date(2020, 9, 2), 7.5, 8], [7892501, None, 10.25]]
    )
    save_as(sheet, [["sample", "site", "age"], ["B", "Zu\u0308rich", 61], ["A", "Zürich", 47.5]])
    lake.ingest(values, samples=sheet)
    assert stored(lake).fillna(0).to_dict() == {"A": {"SEPT2": 7.5, "7892501": 0}, "B": {"SEPT2": 8, "7892501": 10.25}}
    assert lake.frame("samples")[["site", "age"]].to_numpy().tolist() == [["Zürich", 47.5], ["Zürich", 61]]
    with pytest.raises(InputError, match="cut off or is not a workbook"):
        lake.ingest(save(values, values.read_bytes()[:700]))


def test_a_worksheet_past_the_limit_is_refused_in_any_format(tmp_path, monkeypatch):
    monkeypatch.setattr(excel, "MAX_CELLS", 5)
    save_ods(tmp_path / "a.ods", [["id", "A", "B"], ["g1", 7.5, 8]])
    with pytest.raises(InputError, match="spans over 5 cells"):
        read_matrices(str(tmp_path / "a.ods"))


def test_a_workbook_with_dates_for_genes_and_numbers_for_probes(lake, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "d-mmm"}) as book:
        book.add_worksheet("About").write_row(0, 0, ["version", 2])
        sheet = book.add_worksheet("Data")
        rows = [["A title"], [], ["Gene", "A", "B"], [datetime.date(2020, 9, 2), 7.5, 8], [7892501, 9, "10.25"]]
        for line, row in enumerate(rows):
            sheet.write_row(line, 1, row)
    assert "Worksheet 'Data' was read, not About" in repr(lake.ingest(tmp_path / "a.xlsx"))
    assert stored(lake).to_dict() == {"A": {"SEPT2": 7.5, "7892501": 9}, "B": {"SEPT2": 8, "7892501": 10.25}}
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        lake.ingest(tmp_path / "a.xlsx", worksheet="date")


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zst", "txt"])
def test_compression_goes_by_content(tmp_path, ending):
    with xopen(tmp_path / f"packed.{ending}", "w", threads=0) as file:
        file.write(LAYOUTS["PCL"])
    assert as_frame(read(tmp_path / "a.txt.gz", (tmp_path / f"packed.{ending}").read_bytes())).to_dict() == EXPECTED


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(f"study/{name}.txt", content)
    return packed.getvalue()


def test_a_file_that_gave_only_some_studies_fails_again_and_writes_nothing(lake, tmp_path):
    path = save(tmp_path / "a.zip", zipped(README="hello", good=matrix().to_csv(), ratios=(matrix() - 8).to_csv()))
    for action in ("added", "unchanged"):
        with pytest.raises(InputError, match="ratios was not ingested") as caught:
            lake.ingest(path)
        assert caught.value.report.actions == {"good": action}
    assert len(lake.frame("runs")) == 1


def test_a_cbioportal_archive(lake, tmp_path):
    def meta(file, kind="MRNA_EXPRESSION", datatype="CONTINUOUS"):
        return (
            f"cancer_study_identifier: brca\ngenetic_alteration_type: {kind}\ndatatype: {datatype}\n"
            f"data_filename: {file}.txt"
        )

    values = "Hugo_Symbol\tEntrez_Gene_Id\tP1-01\tP2-01\nTP53\t7157\t{}\t8\n\t1956\t9\t10\n".format
    members = {
        **{"meta_mrna": meta("data_mrna"), "data_mrna": values(7.5)},
        **{"meta_mrna_z": meta("data_mrna_a", datatype="Z-SCORE"), "data_mrna_a": values(0.5)},
        **{"meta_cna": meta("data_cna", "COPY_NUMBER_ALTERATION"), "data_cna": values(2)},
        "data_clinical_sample": "#Patient\tSample\n#STRING\tSTRING\nPATIENT_ID\tSAMPLE_ID\nP1\tP1-01\nP2\tP2-01\n",
        "data_clinical_patient": "PATIENT_ID\tOS_STATUS\tOS_MONTHS\nP2\t1:DECEASED\t3.5\n"
        "P1\t0:LIVING\t[Not Available]\n",
    }
    lake.ingest(save(tmp_path / "a.zip", zipped(**members)))
    assert stored(lake)["P1-01"].to_dict() == {"1956": 9, "TP53": 7.5}
    samples = lake.frame("samples")[["study", "patient", "event", "time_months"]]
    assert samples.fillna(-1).to_numpy().tolist() == [["brca", "P1", 0, -1], ["brca", "P2", 1, 3.5]]
    for name, content in members.items():
        save(tmp_path / "brca" / f"{name}.txt", content)
    assert read_matrices(str(tmp_path / "brca/data_mrna_a.txt"))[0].scale == "z-score"
    with pytest.raises(InputError, match="COPY_NUMBER_ALTERATION, not expression"):
        read_matrices(str(tmp_path / "brca/data_cna.txt"))
