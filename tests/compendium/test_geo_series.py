"""What GEO's series do that a plain matrix does not."""

import pytest
from numpy.testing import assert_allclose

from exprlake import InputError
from tests.builders import matrix, stored, write
from tests.formats.files import read, save, series_matrix, soft_record

VALUES = matrix([f"{i}_at" for i in range(30)], [f"GSM{i}" for i in range(6)])


def related(values, accession, relation, platforms=("GPL1",), fields=()):
    return f'!Series_relation\t"{relation} of: GSE99"\n' + series_matrix(values, accession, platforms, fields)


@pytest.fixture
def family(tmp_path):
    """A SubSeries, and a SuperSeries with two more samples and a methylation array."""
    methylation = [("type", ["genomic"] * 2), ("molecule_ch1", ["genomic DNA"] * 2)]
    betas = matrix(["cg1", "cg2"], ["GSM8", "GSM9"]) / 20
    return [
        write(tmp_path / "GSE1.txt", related(VALUES.iloc[:, :4], "GSE1", "SubSeries")),
        write(tmp_path / "GSE2-GPL1.txt", related(VALUES, "GSE2", "SuperSeries", ["GPL1", "GPL2"])),
        write(tmp_path / "GSE2-GPL2.txt", related(betas, "GSE2", "SuperSeries", ["GPL2", "GPL1"], methylation)),
    ]


@pytest.mark.parametrize("together", [False, True])
def test_a_superseries_adds_only_its_new_samples_of_expression(lake, family, together):
    if not together:
        lake.ingest(family[0])
    report = lake.ingest(family[::-1] if together else family[1:])
    assert lake.frame("samples").groupby("study").size().to_dict() == {"GSE1": 4, "GSE2-GPL1": 2}
    assert_allclose(stored(lake).loc[VALUES.index], VALUES, atol=1e-5)
    assert any("its samples are of DNA" in note for note in report.notes)
    assert lake.ingest(family).run is None


def test_a_subseries_after_its_superseries_adds_nothing(lake, family):
    lake.ingest(family[1])
    report = lake.ingest(family[0])
    assert (report.run, report.notes) == (None, ["Left out GSE1: related series already hold all of its samples."])


def test_a_series_of_dna_alone_is_refused(lake, tmp_path):
    file = write(tmp_path / "GSE1.txt", series_matrix(VALUES, fields=[("molecule_ch1", ["genomic DNA"] * 6)]))
    with pytest.raises(InputError, match="measure no expression"):
        lake.ingest(file)


def test_a_family_file_skips_its_genotypes(tmp_path):
    text = soft_record("series", "GSE1")
    text += soft_record("sample", "GSM1", [("ID_REF", "VALUE"), ("SNP_1", "AB")], platform_id="GPL2", type="genomic")
    text += soft_record(
        "sample", "GSM2", [("ID_REF", "VALUE"), ("a", 7.5)], platform_id="GPL1", organism_ch1="Bos taurus"
    )
    study = read(tmp_path / "family.soft", text)
    assert (study.samples, study.organism, study.notes) == (
        ["GSM2"],
        "Bos taurus",
        ["1 sample of DNA left out (GSM1)."],
    )


def test_each_organism_of_a_series_is_a_study(lake, tmp_path):
    organisms = [("organism_ch1", ["Homo sapiens", "Pan troglodytes"] * 3)]
    studies = lake.ingest(write(tmp_path / "a.txt", series_matrix(VALUES, fields=organisms))).studies
    assert {name: (study.organism, study.samples) for name, study in studies.items()} == {
        "GSE1-Homo_sapiens": ("Homo sapiens", ["GSM0", "GSM2", "GSM4"]),
        "GSE1-Pan_troglodytes": ("Pan troglodytes", ["GSM1", "GSM3", "GSM5"]),
    }
    assert_allclose(stored(lake, "study like '%Pan%'").loc[VALUES.index], VALUES.iloc[:, 1::2], atol=1e-5)


def test_a_carriage_return_in_a_cell_costs_no_label(tmp_path):
    cells = ["stage: I", "stage: II\rb", *["stage: III"] * 4]
    study = read(tmp_path / "a.txt", series_matrix(VALUES, fields=[("characteristics_ch1", cells)]))
    assert list(study.descriptions["stage"].values()) == ["I", "II b", *["III"] * 4]

    text = soft_record("platform", "GPL1", [("ID", "Title", "Gene symbol"), ("a", "tumour\rprotein", "TP53")])
    text += soft_record("sample", "GSM1", [("ID_REF", "VALUE"), ("A", 7.5)], platform_id="GPL1", title="left\rlung")
    study = read(tmp_path / "a.soft", text)
    assert (study.annotations["symbol"], study.descriptions["title"]) == (["TP53"], {"GSM1": "left lung"})


def test_probes_match_their_platform_in_any_letter_case(lake, tmp_path):
    table = write(tmp_path / "GPL1.tsv", "ID\tsymbol\n" + "".join(f"{i}_AT\tGENE{i // 2}\n" for i in range(30)))
    assert lake.ingest(write(tmp_path / "a.txt", series_matrix(VALUES)), platforms=table).studies["GSE1"].genes == 15


def test_a_family_file_without_values_says_so_and_gives_its_labels(lake, tmp_path):
    samples = [soft_record("sample", f"GSM{i}", title=f"S{i}", characteristics_ch1="tissue: lung") for i in range(3)]
    family = save(tmp_path / "family.soft", soft_record("series", "GSE1") + "".join(samples))
    with pytest.raises(InputError, match="describes 3 samples but has no values"):
        lake.ingest(family)
    lake.ingest(write(tmp_path / "m.tsv", matrix(samples=3)), samples=family)
    assert lake.frame("samples").tissue.tolist() == ["lung"] * 3
