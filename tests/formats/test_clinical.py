import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from exprlake.formats.clinical import barcode_labels
from exprlake.formats.endpoints import event_codes, follow_up
from exprlake.formats.labels import read_labels
from tests.builders import matrix, write
from tests.shared_data import shared

BARCODES = ["TCGA-ZZ-9000-01A", "TCGA-ZZ-9000-11A", "TCGA-ZZ-9001-06A"]


def labelled(lake, tmp_path, sheet=None, samples=BARCODES):
    sheet = sheet and write(tmp_path / "sheet.tsv", sheet)
    lake.ingest(write(tmp_path / "m.tsv", matrix(samples=samples)), samples=sheet)
    return lake.frame("samples")


def derived(**columns):
    table = pd.DataFrame({name: cells.split(",") for name, cells in columns.items()}, dtype=object)
    return {name: ",".join(cells) for name, cells in follow_up(table).labels.items()}


def test_barcodes_give_labels_with_no_sheet_and_a_sheet_overrules_them(lake, tmp_path):
    samples = labelled(lake, tmp_path)
    assert samples["patient"].tolist() == ["TCGA-ZZ-9000", "TCGA-ZZ-9000", "TCGA-ZZ-9001"]
    assert samples["disease"].tolist() == ["cancer", "normal", "cancer"]
    assert samples["material"].tolist() == ["tissue", "tissue", "metastasis"]
    assert labelled(lake, tmp_path, f"sample\tdisease\n{BARCODES[0]}\tother\n")["disease"][0] == "other"


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("tcga.ab.2803.03a.01t.0734.13", ("TCGA-AB-2803", "cancer", "blood")),
        ("TARGET-20-PABCDE-09", ("TARGET-20-PABCDE", "cancer", "bone marrow")),
        ("GTEX-1117F-0226-SM-5GZZ7", ("GTEX-1117F", "normal")),
        ("TCGA-AB-2803", ()),
        ("TCGA-AB-2803-0123", ()),
    ],
)
def test_barcodes(name, labels):
    assert tuple(barcode_labels(name).values()) == labels


@pytest.mark.parametrize(
    "header",
    [
        "case_id case_submitter_id days_to_death days_to_last_follow_up vital_status treatment_type state state",
        "case_id submitter_id days_to_death days_to_last_follow_up vital_status treatment_type submitter_id state",
        "cases.case_id cases.submitter_id demographic.days_to_death diagnoses.days_to_last_follow_up "
        "demographic.vital_status treatments.treatment_type diagnoses.submitter_id cases.state",
    ],
)
def test_the_gdcs_clinical_table(lake, tmp_path, header):
    rows = [
        "a1 TCGA-ZZ-9000 365.25 '-- Dead drug x '--",
        "a1 TCGA-ZZ-9000 365.25 10 Dead radiation y '--",
        "b2 TCGA-ZZ-9001 -- 100 Alive drug z '--",
        "b2 TCGA-ZZ-9001 -- 730.5 Alive drug z '--",
    ]
    samples = labelled(lake, tmp_path, "\n".join([header, *rows]).replace(" ", "\t"))
    assert samples["time_months"].tolist() == [12, 12, 24]
    assert samples["event"].tolist() == [1, 1, 0]
    assert samples["endpoint"].tolist() == ["OS"] * 3
    assert samples["treatment_type"].tolist() == ["drug; radiation", "drug; radiation", "drug"]
    assert_allclose(samples["days_to_death"], [365.25, 365.25, np.nan])


def test_a_table_of_samples_with_the_gdcs_ids_keeps_its_rows(lake, tmp_path):
    rows = [f"{name}\ta1\t{name[:12]}\t{purity}" for purity, name in enumerate(BARCODES)]
    samples = labelled(lake, tmp_path, "\n".join(["sample\tcase_id\tsubmitter_id\tpurity", *rows]))
    assert samples["purity"].tolist() == [0, 1, 2]


def test_xenas_phenotype_table(lake, tmp_path):
    sheet = "sample\t_sample_type\t_study\nA\tPrimary Tumor\tONE\nB\tNormal Tissue\tTWO\nC\tCell Line\tTWO\n"
    samples = labelled(lake, tmp_path, sheet, list("ABC"))
    assert samples["study_group"].tolist() == ["ONE", "TWO", "TWO"]
    assert samples["disease"].tolist() == ["cancer", "normal", "other"]
    assert samples["material"].tolist() == ["tissue", "tissue", "cell line"]


@pytest.mark.parametrize("codes", ["2,1,", "Dead,Alive,unknown", "1:DECEASED,0:LIVING,NA", "TRUE,FALSE,", "yes,No,"])
def test_event_codes_become_ones_and_zeros(codes):
    assert derived(time_months="3,4,5", event=codes) == {"event": "1,0,", "event_as_given": codes}


@pytest.mark.parametrize("codes", ["0,1,2", "Dead,Alive,Dead of other causes", "1,1,1", "-1,1,1", "1,0,1"])
def test_other_event_codes_are_left_as_they_are(codes):
    assert derived(time_months="3,4,5", event=codes) == {}


def test_ones_and_twos_are_judged_by_cohort():
    assert_array_equal(event_codes(pd.Series([1, 2, 0, 1, 1]), pd.Series(list("aabbc"))), [0, 1, 0, 1, 1])


@pytest.mark.parametrize(
    ("columns", "endpoint"),
    [
        ({"OS.time": "365.25,730.5", "OS": "1,0"}, "OS"),
        ({"Overall survival (years)": "1,2", "Vital status": "dead,alive"}, "OS"),
        ({"t.dmfs": "365.25,730.5", "e.dmfs": "1,0"}, "DMFS"),
        ({"RFS_MONTHS": "12,24", "RFS_STATUS": "1:Recurred,0:Not Recurred"}, "DFS"),
        ({"follow-up (yrs)": "1,2", "relapse": "yes,no"}, "DFS"),
        ({"time_days": "365.25,730.5", "status": "2,1"}, None),
    ],
)
def test_usual_headings_and_units(columns, endpoint):
    labels = derived(**columns)
    assert (labels["time_months"], labels["event"]) == ("12,24", "1,0")
    assert labels.get("endpoint") == (endpoint and f"{endpoint},{endpoint}")


def test_nothing_is_guessed_and_end_points_are_never_mixed():
    assert derived(os_time="12,24", os="1,0") == {}
    assert "os_time_days" in follow_up(pd.DataFrame({"os_time": ["12", "24"], "os": ["1", "0"]})).notes[0]
    odd = follow_up(pd.DataFrame({"os_days": ["1", "2"], "vital_status": ["Dead", "Moved"]}))
    assert not odd.labels
    assert "Moved" in odd.notes[0]
    assert derived(time_days="1,2", dose="0,1") == {}
    assert derived(days_to_death="700,", vital_status="dead,alive") == {}
    assert derived(os_years="1,2", os_status="1,0", event="0,1") == {"os_months": "12,24", "os_event": "1,0"}
    several = derived(pfi_years="1,1", pfi="0,1", os_years="2,2", os="1,0")
    assert (several["time_months"], several["pfs_months"], several["pfs_event"]) == ("24,24", "12,12", "0,1")


def test_the_study_sheet_gives_the_end_point_unless_a_sample_has_its_own(lake, tmp_path):
    write(tmp_path / "m.tsv", matrix(samples=3))
    samples = write(tmp_path / "s.tsv", "sample\tendpoint\nS0\tOverall survival\nS1\t\n")
    for given, code in {"relapse": "DFS", "distant metastasis": "DMFS"}.items():
        studies = write(tmp_path / "studies.tsv", f"study\tfile\tendpoint\nm\tm.tsv\t{given}\n")
        lake.ingest(studies=studies, samples=samples)
        assert lake.frame("samples")["endpoint"].tolist() == ["OS", code, code]
    assert lake.ingest(studies=studies, samples=samples).run is None


def test_a_series_own_descriptions_give_its_follow_up(lake, tmp_path):
    header = '!Series_title\t"t"\n!Sample_characteristics_ch1\t"os (years): 1"\t"os (years): 2"\n'
    header += '!Sample_characteristics_ch1\t"vital status: Dead"\t"vital status: Alive"\n'
    table = matrix(samples=2).to_csv(sep="\t")
    lake.ingest(write(tmp_path / "m.txt", f"{header}!series_matrix_table_begin\n{table}!series_matrix_table_end\n"))
    assert lake.frame("samples")[["time_months", "event"]].to_numpy().tolist() == [[12, 1], [24, 0]]


def test_real_clinical_tables():
    outcomes = read_labels(str(shared("sequencing/TCGA-CDR-SupplementalTableS1.xlsx"))).cells
    assert outcomes["event"][outcomes["type"] == "CHOL"].value_counts().to_dict() == {"0": 23, "1": 22}
    assert {"dss_months", "dfs_event", "pfs_months"} <= set(outcomes)
    clinical = read_labels(str(shared("sequencing/gdc/clinical.tsv"))).cells.set_index("patient")
    assert float(clinical["time_months"]["TCGA-43-5670"]) == pytest.approx(849 * 12 / 365.25, rel=1e-5)
    xena = read_labels(str(shared("sequencing/TcgaTargetGTEX_phenotype.txt.gz"))).cells
    assert (len(xena), sum(xena["disease"] == "normal")) == (19131, 7429 + 727 + 11)
