import unicodedata

import pytest

from exprlake import InputError
from exprlake.compendium.ingest.sample_sheet import SampleSheet
from exprlake.compendium.labels import sample_table
from exprlake.compendium.studies import Study
from exprlake.formats.gene_sets import read_gene_sets, write_gmt
from exprlake.formats.labels import read_labels
from exprlake.formats.sheets import read_sheet
from tests.formats.files import save


@pytest.fixture
def labelled(tmp_path):
    """The sample table that a sheet gives, as lists by column, with the notes under ``notes``."""

    def run(content, name="sheet.csv", studies=None, **options):
        studies = studies or {"a": ["S1", "S2"]}
        matched = SampleSheet(read_labels(str(save(tmp_path / name, content)), **options)).match(studies, list(studies))
        table = sample_table([Study(key, "log2", samples=samples) for key, samples in studies.items()], matched.labels)
        return table.astype(object).fillna("").to_dict("list") | {"notes": "\n".join(matched.notes)}

    return run


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffCohort 7;;;\r\n;;;\r\n SAMPLE ;Disease;Time (months);site\r\nS1;Cancer;12,5;Zürich\r\n\r\n"
        "S2 ;NORMAL ;n/a;\r\n",
        '"disease" "time_months" "site"\n"S1" "cancer" 12.5 "Zürich"\n"S2" "normal" NA NA\n',
        'Study,Sample ID,disease,time_months,site,,\nA,S2,normal,-,,,\nA,S1,cancer,"12,5",Zürich,,\n',
        unicodedata.normalize(
            "NFD", "sample\tarray\tdisease\ttime_months\tsite\n1\tS1\tcancer\t12.5\tZürich\n2\tS2\tnormal"
        ),
    ],
)
def test_sheets_as_people_save_them(labelled, content):
    table = labelled(content)
    assert [table[name] for name in ("disease", "time_months", "site")] == [
        ["cancer", "normal"],
        [12.5, ""],
        ["Zürich", ""],
    ]


@pytest.mark.parametrize(
    "content",
    [
        "disease,site,note\nS1,cancer,Oslo,\nS2,normal,Rome,\n",
        "disease,site,\nS1,cancer,Oslo\nS2,normal,Rome\n",
        '"disease" "site" "note"\n"S1" "cancer" "Oslo" \n"S2" "normal" "Rome" \n',
        "sample,disease,note\nS1,S1,cancer,\nS2,S2,normal,\n",
    ],
)
def test_a_header_that_may_lack_its_first_heading_shifts_no_label(labelled, content):
    with pytest.raises(InputError, match="line 1 has one heading fewer"):
        labelled(content)


@pytest.mark.parametrize("between", ["", "\n", ",\n", "# late,\n", "sample,site\n"])
@pytest.mark.parametrize("cell", ['"Oslo N"', ' "Oslo N"', '"Oslo\nN"'])
def test_what_stands_between_rows_changes_no_label_and_no_line_number(tmp_path, between, cell):
    text = f"Title\nsample,site\nS1,{cell}\n{between}S2, NA \n"
    sheet = read_sheet(str(save(tmp_path / "a.csv", text)), ["sample"])
    assert (sheet.to_numpy().tolist(), sheet.index[-1]) == ([["S1", "Oslo N"], ["S2", "NA"]], text.count("\n"))


def test_rows_may_end_in_a_separator(labelled):
    assert labelled("sample,disease\nS1,cancer,\nS2,normal,\n")["disease"] == ["cancer", "normal"]


def test_codes_and_words_are_not_taken_for_numbers_or_for_missing(labelled):
    table = labelled(
        "sample,code,drug,day,patient\nNA,007,None,01.02.2024,1.10\n007,12,none,03.02.2024,1.1\n",
        studies={"a": ["NA", "007"]},
    )
    assert table["code"] == ["007", "12"]
    assert {drug.lower() for drug in table["drug"]} == {"none"}
    assert (table["day"][0], table["patient"]) == ("01.02.2024", ["1.10", "1.1"])


def test_a_label_is_not_taken_for_the_header(labelled):
    assert labelled("chip,group\nS1,patient\nS2,patient\n")["group"] == ["patient", "patient"]


@pytest.mark.parametrize("word", [">89", "Inf"])
def test_a_word_among_numbers_is_pointed_out(labelled, word):
    assert "Column 'age'" in labelled(f"sample,age\nS1,50\nS2,{word}\nS3,61\n")["notes"]


def test_thousands_need_the_decimal_mark(labelled):
    sheet = "sample\tdays\tweight\nS1\t1.250\t60,5\nS2\t900\t70\n"
    with pytest.raises(InputError, match=r"line 2, days: '1\.250' .* --decimal"):
        labelled(sheet)
    assert labelled(sheet, decimal="comma")["days"] == [1250, 900]


def test_another_encoding_is_named_and_not_guessed(labelled):
    with pytest.raises(InputError, match=r"line 3 is not UTF-8.*--encoding"):
        labelled("sample,site\nS1,Oslo\nZürich,Bern\n".encode("cp1252"))
    sheet = "sample,site\nS1,Oslo\nS2,Zürich\n".encode("cp1252")
    assert labelled(sheet)["site"] == ["Oslo", "Z\ufffdrich"]
    assert labelled(sheet, encoding="cp1252")["site"] == ["Oslo", "Zürich"]


def test_an_unclosed_quote_swallows_no_rows(labelled):
    with pytest.raises(InputError, match="line 2 opens a quote"):
        labelled('sample,note\nS1,"big\nS2,small\n')


def test_a_series_labels_the_studies_of_its_platforms(labelled):
    studies = {"GSE1-GPL96": ["S1"], "GSE1-GPL97": ["S2"]}
    assert labelled("study,sample,age\nGSE1,S2,60\nGSE1,S1,50\n", studies=studies)["age"] == [50, 60]


def test_tcga_patients_label_all_their_samples(labelled):
    studies = {"a": ["TCGA.A1.A0SB.01A", "TCGA.A1.A0SB.11A", "TCGA.A1.A0SD.01A"]}
    assert labelled("PATIENT_ID,AGE\nTCGA-A1-A0SB,70\n", studies=studies)["age"] == [70, 70, ""]


@pytest.mark.parametrize("line", ["1 0", "B A", "2 1", "b\ta"])
def test_cls(labelled, line):
    assert labelled(f"2 2 1\n# A B\n{line}\n", "a.cls")["class"] == ["B", "A"]


def test_numeric_cls_and_one_of_another_size(labelled):
    assert labelled("#numeric\n#dose\n0.5 2\n", "a.cls")["dose"] == [0.5, 2]
    with pytest.raises(InputError, match=r"3 samples by position.*a has 2"):
        labelled("3 2 1\n# A B\n0 1 1\n", "a.cls")


SDRF = (
    "Source Name\tCharacteristics [OrganismPart]\tTerm Source REF\tTerm Accession Number\tCharacteristics[age]\t"
    "Unit[time unit]\tTerm Source REF\tTerm Accession Number\tAssay Name\tArray Data File\t"
    "Factor Value[ORGANISM_PART]\n"
    "p1\tlung\tUBERON\t0002048\t61\tyear\tUO\tUO_0000036\tH1\tone.CEL\tlung\n"
    "p2\tliver\t\t\t47\tyear\t\t\tH2\ttwo.CEL\t  \n"
    "p3\tskin\t\t\t47\tyear\t\t\tH2\ttwo.CEL\tskin\n"
)


@pytest.mark.parametrize("samples", [["one.CEL.gz", "two.CEL.gz"], ["H1", "H2"]])
def test_an_idf_leads_to_its_sdrf_whose_rows_merge(labelled, tmp_path, samples):
    save(tmp_path / "E-1.sdrf.txt", SDRF)
    table = labelled("Investigation Title\tTumours\t\nSDRF File\tE-1.sdrf.txt\t\n", "E-1.idf.txt", {"a": samples})
    assert table["organism_part"] == ["lung", "liver; skin"]
    assert table["organism_part_accession"] == ["UBERON:0002048", ""]
    assert (table["age"], table["age_unit"]) == ([61, 47], ["year", "year"])


def test_an_sdrf_joins_by_source(labelled):
    assert labelled(SDRF, studies={"a": ["p3", "p1"]})["organism_part"] == ["skin", "lung"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.gmt", "\ufeffa\tna\tNA\t2-Sep\tNA\t\t\r\n\r\n"),
        ("a.gmt.csv", 'a,"one, two",NA,SEPT2\n'),
        ("titled.gmt", "My sets\t\t\t\n\na\tna\tNA\tSEPT2\n"),
        ("a.GMX", "a\t\n\t\nNA\nSEPT2\nnull\n"),
        ("a.grp", "# a list\nNA\n\nSEPT2 \n"),
    ],
)
def test_gene_sets(tmp_path, name, content):
    assert read_gene_sets(str(save(tmp_path / name, content))) == {"a": ["NA", "SEPT2"]}


def test_sets_named_by_accession_get_their_titles(tmp_path):
    path = str(tmp_path / "a.gmt")
    write_gmt(
        path, {"GO:0007049": ["A"], "GO:1": ["B"], "E2F1": ["C"]}, {"GO:0007049": "cell cycle", "E2F1": "targets"}
    )
    assert list(read_gene_sets(path)) == ["cell cycle (GO:0007049)", "GO:1", "E2F1"]
