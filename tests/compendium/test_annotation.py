import pandas as pd
import pytest

from exprlake.compendium.annotation.reading import LabelReader
from exprlake.compendium.annotation.vocabulary import Vocabulary
from exprlake.formats.obo import read_obo
from tests.builders import files_of, matrix, write
from tests.shared_data import shared

TERMS = [
    ("DOID:4", "disease", ""),
    ("DOID:162", "cancer", "is_a: DOID:4"),
    ("DOID:684", "hepatocellular carcinoma", 'is_a: DOID:162\nsynonym: "HCC" EXACT []\nxref: EFO:0000182'),
    ("DOID:3908", "non-small cell lung cancer", "is_a: DOID:162"),
    ("DOID:1240", "leukemia", "is_a: DOID:162"),
    ("DOID:2841", "asthma", "is_a: DOID:4"),
    ("UBERON:0002107", "liver", ""),
    ("BTO:1", "liver cell line", ""),
    ("BTO:2", "Hep-G2 cell", "is_a: BTO:1"),
]
REAL = [f"ontology/{name}.obo.gz" for name in ("DO_ncit_subset", "DO_cancer_slim", "uberon_efo_slim", "bto")]


@pytest.fixture
def obo(tmp_path):
    stanzas = (f"[Term]\nid: {key}\nname: {name}\n{more}\n" for key, name, more in TERMS)
    return write(tmp_path / "terms.obo", "format-version: 1.2\n\n" + "\n".join(stanzas))


@pytest.mark.parametrize(
    ("described", "disease", "doubted"),
    [
        ({"disease_state": "Hepatocellular Carcinoma (HCC)"}, "cancer", False),
        ({"disease": "HCC", "disease_accession": "http://www.ebi.ac.uk/efo/EFO_0000182"}, "cancer", False),
        ({"title": "non-small cell lung cancer 12"}, "cancer", False),
        ({"disease": "breast tumour, normal-like"}, "cancer", False),
        ({"disease": "leukaemia", "tissue": "blood"}, "cancer", False),
        ({"disease": "hepatocellular carcinoma", "tissue": "Adjacent non-tumour liver"}, "normal", True),
        ({"source_name": "tumor-free margin"}, "normal", True),
        ({"source_name": "peritumoral tissue"}, "normal", True),
        ({"disease": "hepatocellular carcinoma", "title": "normal 3"}, None, True),
        ({"disease": "hepatocellular carcinoma", "tissue": "whole blood"}, None, True),
        ({"source_name": "liver of a patient with cancer"}, None, True),
        ({"disease": "HCC"}, None, True),
        ({"disease": "benign tumour"}, "other", False),
        ({"disease": "severe asthma"}, "other", False),
        ({"disease_state": "healthy control"}, "normal", False),
        ({"tissue": "liver"}, None, False),
        ({"tissue": "liver", "family_history": "cancer", "treatment": "control", "disease": "n/a"}, None, False),
    ],
)
def test_disease_is_read_with_care(obo, described, disease, doubted):
    reading = LabelReader(Vocabulary([read_obo(str(obo))])).read(described)
    assert getattr(reading.labels.get("disease"), "value", None) == disease
    assert any(doubt[0] == "disease" for doubt in reading.doubts) == doubted


def test_overrides_beat_sheets_which_beat_ontologies(lake, obo, tmp_path, cli):
    sheet = """sample,organism part,disease,cell line
S0,Liver,hepatocellular carcinoma,
S1,liver,normal,
S2,liver,HCC,
S3,liver,HCC,
S4,liver,,hepg2
S5,liver,asthma,
"""
    lake.ingest(write(tmp_path / "a.tsv", matrix()), samples=write(tmp_path / "samples.csv", sheet))
    command = ["annotate", "--lake", lake.storage.uri, "--ontologies", obo]
    assert (
        cli(*command, "--overrides", write(tmp_path / "fixes.csv", "sample,disease\nS1,other\nS2,cancer\nS5,"))[0] == 0
    )
    assert cli(*command)[0] == 0
    samples = lake.frame("samples").fillna("")
    assert samples.disease.tolist() == ["cancer", "other", "cancer", "", "", "other"]
    assert samples.biological_group[[0, 1]].tolist() == ["liver; hepatocellular carcinoma", "liver; other"]
    assert samples.material[4] == "cell line"
    assert lake.frame("label_review")[["sample", "reason"]].to_numpy().tolist() == [["S3", "an abbreviation"]]
    assert set(lake.frame("label_sources").query("label == 'tissue'").term) == {"UBERON:0002107"}

    before = files_of(lake)
    assert cli(*command)[1] == "The labels are up to date.\n"
    assert files_of(lake) == before


def test_a_study_that_comes_back_unchanged_is_annotated_again(lake, obo, tmp_path):
    file, sheet = write(tmp_path / "a.tsv", matrix()), pd.DataFrame({"sample": matrix().columns, "organ": "Liver"})
    for _ in range(2):
        lake.ingest(file, samples=sheet)
        lake.annotate(ontologies=obo)
        assert lake.frame("samples").tissue.tolist() == ["liver"] * 6
        lake.remove("a")


def test_a_disease_that_pairs_share_is_the_patients(lake, obo, tmp_path):
    sheet = pd.DataFrame({"sample": matrix().columns, "title": [f"P{i // 2}-{'AB'[i % 2]}" for i in range(6)]})
    lake.ingest(
        write(tmp_path / "a.tsv", matrix()), samples=write(tmp_path / "s.tsv", sheet.assign(diagnosis="leukemia"))
    )
    lake.annotate(ontologies=obo)
    assert lake.frame("samples").disease.isna().all()
    assert len(lake.frame("label_review")) == 6


def test_no_real_normal_sample_is_called_cancer(lake):
    studies = pd.read_csv(shared("studies.tsv"), sep="\t").query("format != 'tsv'")
    lake.ingest([shared(file) for file in studies.file])
    lake.annotate(ontologies=[shared(path) for path in REAL])
    both = lake.frame("samples").merge(pd.read_csv(shared("samples.tsv"), sep="\t"), on=["study", "sample"])
    counts = pd.crosstab(both.disease_y, both.disease_x.fillna("unknown"))
    assert counts.loc["normal", "cancer"] == counts.loc["cancer", "normal"] == 0
    assert (
        counts.loc["cancer", "cancer"] + counts.loc["normal", "normal"]
        > 0.9 * counts.loc[["cancer", "normal"]].to_numpy().sum()
    )


def test_a_real_sdrf_is_annotated_by_itself(cli, tmp_path):
    sheet = shared("formats/E-TABM-185.sdrf.txt.gz")
    assert (
        cli("annotate", "--sheet", sheet, "--output", tmp_path / "out.tsv", "--ontologies", *map(shared, REAL))[0] == 0
    )
    labels = pd.read_csv(tmp_path / "out.tsv", sep="\t")
    assert (len(labels), (labels.tissue == "bone marrow").sum() >= 607) == (5896, True)
    assert labels.disease.notna().mean() > 0.6
