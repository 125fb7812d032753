"""Studies that come as one file for each sample."""

import gzip
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from exprlake import InputError
from exprlake.compendium.ingest.settings import IngestSettings
from exprlake.formats import sample_files
from exprlake.formats.detect import folder_samples, read_matrices, read_samples
from exprlake.formats.matrix import Hints
from exprlake.formats.symbols import genes_in
from exprlake.formats.transcripts import read_tx2gene
from exprlake.refresh import settling
from tests.builders import write
from tests.formats.files import as_frame, save
from tests.shared_data import shared

ORACLES = Path(__file__).parents[1] / "oracles"
GENES = [f"ENSG{i:011}" for i in range(1, 41)]
COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(np.geomspace(0.2, 900, 40), (3, 40)).T, GENES, ["A", "B", "C"])


def table(header, *columns, above="", below=""):
    rows = pd.DataFrame(dict(enumerate(columns)), index=GENES).to_csv(sep="\t", header=False)
    return above + (header.replace(" ", "\t") + "\n" if header else "") + rows + below


def totals(*cells):
    names = ("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")
    return "".join("\t".join([name, *cells]) + "\n" for name in names)


def gdc_star(counts):
    header = "gene_id gene_name gene_type unstranded stranded_first stranded_second tpm_unstranded fpkm_unstranded"
    above = "# gene-model: GENCODE v36\n" + header.replace(" ", "\t") + "\n" + totals("", "", "9", "9", "9", "", "")
    symbols = [f"G{i}" for i in range(40)]
    return table("", symbols, "protein_coding", counts, counts // 2, counts // 3, counts / 7, counts / 9, above=above)


LAYOUTS = {
    "{}/quant.sf": lambda c: table("Name Length EffectiveLength TPM NumReads", 900, 700.5, c / 7, c),
    "{}/kallisto/abundance.tsv": lambda c: table("target_id length eff_length est_counts tpm", 900, 700.5, c, c / 7),
    "{}.genes.results": lambda c: table(
        "gene_id transcript_id(s) length effective_length expected_count TPM FPKM", "T,U", 900, 700, c, c / 7, c / 9
    ),
    "{}_count.txt": lambda c: table("", c, below="__no_feature\t99999\n__ambiguous\t5\n"),
    "{}_ReadsPerGene.out.tab": lambda c: table("", c + 1, c // 20, c, above=totals("9", "99999", "9")),
    "{}/ReadsPerGene.out.tab": lambda c: table("", c, c // 2, c // 2, above=totals("9", "99999", "9")),
    "{}.rna_seq.augmented_star_gene_counts.tsv": gdc_star,
    "{}.featureCounts.txt": lambda c: table(
        "Geneid Chr Start End Strand Length in/x.bam", "chr1", 1, 900, "+", 900, c, above="# Program:featureCounts\n"
    ),
    "{}.txt": lambda c: table("gene x_FPKM x_count", c / 9, c),
}


def fill(folder, pattern, layout=None):
    return [write(folder / pattern.format(name), (layout or LAYOUTS[pattern])(COUNTS[name])) for name in COUNTS]


def read_folder(folder, **hints):
    files, found = folder_samples(str(folder), Hints(**hints))
    return read_samples(str(folder), files, found)


@pytest.fixture(params=["general", "kernel"])
def either_reader(request, monkeypatch):
    if request.param == "kernel":
        monkeypatch.setattr(sample_files, "MIN_VALUES_FOR_KERNEL", 0)


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize("pattern", LAYOUTS)
def test_a_folder_gives_each_samples_counts(tmp_path, pattern):
    fill(tmp_path, pattern)
    write(tmp_path / "README.md", "About")
    write(tmp_path / "A/logs/run.log", "Done")
    assert_array_equal(as_frame(read_folder(tmp_path)).loc[GENES, ["A", "B", "C"]], COUNTS)


@pytest.mark.parametrize("pattern", list(LAYOUTS)[:7])
def test_one_file_is_one_sample(tmp_path, pattern):
    [matrix] = read_matrices(str(fill(tmp_path, pattern)[0]))
    assert matrix.unit.endswith("counts")
    assert_array_equal(as_frame(matrix).loc[GENES], COUNTS[["A"]])


def test_a_folder_a_tar_and_a_list_of_files_are_the_same_study(lake, tmp_path):
    files = [
        save(tmp_path / f"GSE5_RAW/GSM{i}_{name}_counts.txt.gz", gzip.compress(table("", COUNTS[name]).encode()))
        for i, name in enumerate(COUNTS)
    ]
    save(tmp_path / "GSE5_RAW/GSM1_B.bw", b"\x26\xfc\x8f\x88\0\0")
    for i, name in enumerate(COUNTS):
        write(tmp_path / f"GSE5_RAW/GSM{i}_{name}_FPKM.txt", table("", COUNTS[name] / 9))
    with tarfile.open(tmp_path / "GSE6_RAW.tar", "w") as archive:
        archive.add(tmp_path / "GSE5_RAW", "")

    studies = lake.ingest([tmp_path / "GSE5_RAW", tmp_path / "GSE6_RAW.tar"]).studies
    studies |= lake.ingest(files, study="listed").studies
    assert {name: study.samples for name, study in studies.items()} == {
        name: ["GSM0", "GSM1", "GSM2"] for name in ("GSE5", "GSE6", "listed")
    }
    assert {(study.scale, study.values_fingerprint) for study in studies.values()} == {
        ("counts", studies["GSE5"].values_fingerprint)
    }
    assert lake.frame("samples").title.tolist() == ["A", "B", "C"] * 3


def test_a_new_or_changed_file_replaces_the_study(lake, tmp_path):
    files = fill(tmp_path / "run", "{}/quant.sf")
    sheet = write(tmp_path / "studies.tsv", "study\tfile\nmine\trun\n")
    assert [lake.ingest(studies=sheet).actions["mine"] for _ in range(2)] == ["added", "unchanged"]
    files[2].parent.rename(tmp_path / "run/D")
    assert lake.ingest(studies=sheet).studies["mine"].samples == ["A", "B", "D"]


@pytest.mark.parametrize("sheet_is_given", [False, True])
def test_the_gdc_sample_sheet_names_and_labels_its_files(lake, tmp_path, sheet_is_given):
    fill(tmp_path / "download", "id-{0}/uuid{0}.rna_seq.augmented_star_gene_counts.tsv", gdc_star)
    write(tmp_path / "download/MANIFEST.txt", "id\tfilename\tmd5\tsize\tstate\n")
    rows = [("A", "C3L-1-01", "Tumor"), ("B", "C3L-1-06, C3L-1-07", "Normal, Normal"), ("C", "C3L-1-01", "Tumor")]
    text = "File ID\tFile Name\tCase ID\tSample ID\tTissue Type\n" + "".join(
        f"id-{file}\tuuid{file}.rna_seq.augmented_star_gene_counts.tsv\tC3L-1\t{sample}\t{kind}\n"
        for file, sample, kind in rows
    )
    sheet = write(tmp_path / ("sheet.tsv" if sheet_is_given else "download/gdc_sample_sheet.2024-01-01.tsv"), text)
    lake.ingest(tmp_path / "download", study="kidney", samples=sheet if sheet_is_given else None)
    assert lake.frame("samples")[["sample", "patient", "disease"]].to_numpy().tolist() == [
        ["C3L-1-01", "C3L-1", "cancer"],
        ["C3L-1-06", "C3L-1", "normal"],
        ["C3L-1-01_2", "C3L-1", "cancer"],
    ]


@pytest.fixture
def salmon(tmp_path):
    data = pd.read_csv(ORACLES / "tximport_data.tsv", sep="\t")
    for sample, rows in data.groupby("sample"):
        shuffled = rows.sample(frac=1, random_state=0) if sample == "S3" else rows
        write(tmp_path / "salmon" / sample / "quant.sf", shuffled.iloc[:, 2:])
    return data[["Name", "gene"]].dropna().drop_duplicates()


def tximport(method):
    return pd.read_csv(ORACLES / "tximport.tsv", sep="\t", index_col=["method", "gene"]).loc[method]


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize("method", ["no", "lengthScaledTPM"])
def test_transcripts_are_summed_as_by_tximport(tmp_path, salmon, method):
    write(tmp_path / "salmon/tx2gene.tsv", salmon)
    matrix = read_folder(tmp_path / "salmon", length_scaled=method != "no")
    assert matrix.features == tximport(method).index.tolist()
    assert_allclose(matrix.values_sg.T, tximport(method), rtol=3e-7)  # float32
    assert "3 with no gene left out" in matrix.notes[-1]


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", "{0},{1}"),
        ("Gene stable ID\tTranscript stable ID\n", "{1}\t{2}"),
        ('"TXNAME" "GENEID"\n', '"1" "{0}" "{1}"'),
        ("#!genome-build\n", 'chr1\tx\texon\t1\t2\t.\t+\t.\tgene_id "{1}"; transcript_id "{2}";'),
    ],
)
def test_a_map_of_transcripts_in_any_usual_form(tmp_path, salmon, header, line):
    lines = [line.format(name, gene, name.partition(".")[0]) for name, gene in salmon.to_numpy()]
    matrix = read_folder(tmp_path / "salmon", tx2gene=str(write(tmp_path / "map.txt", header + "\n".join(lines))))
    assert_allclose(matrix.values_sg.T, tximport("no"), rtol=3e-7)


def test_a_map_may_have_its_symbols_first(tmp_path):
    file = write(tmp_path / "map.csv", "gene_name,gene_id,transcript_id\nTP53,ENSG1,ENST1\n")
    assert read_tx2gene(str(file))["ENST1"] == ("ENSG1", "TP53")


def test_a_table_of_transcripts_is_summed_too_unless_it_is_of_logarithms(tmp_path, salmon):
    counts = pd.read_csv(ORACLES / "tximport_data.tsv", sep="\t").pivot_table("NumReads", "Name", "sample")
    hints = Hints(tx2gene=str(write(tmp_path / "map.tsv", salmon)))
    [matrix] = read_matrices(str(write(tmp_path / "counts.tsv", counts)), hints)
    assert_allclose(matrix.values_sg.T, tximport("no"), rtol=3e-7)
    with pytest.raises(InputError, match="logarithms"):
        read_matrices(str(write(tmp_path / "logs.tsv", np.log2(counts + 1))), hints)
    with pytest.raises(InputError, match="only 0 of its 40 rows"):
        read_matrices(str(write(tmp_path / "other.tsv", COUNTS.rename_axis("id"))), hints)


def test_gencodes_transcript_names_carry_their_genes(tmp_path):
    rows = "".join(f"ENST0{i}.1|ENSG0{i // 2}.5|-|-|X-20{i}|SYM{i // 2}|9|\t9\t9\t1\t{i}\n" for i in range(4))
    [matrix] = read_matrices(str(write(tmp_path / "quant.sf", "Name\tLength\tEffectiveLength\tTPM\tNumReads\n" + rows)))
    assert (matrix.features, matrix.annotations) == (["ENSG00.5", "ENSG01.5"], {"symbol": ["SYM0", "SYM1"]})
    assert matrix.values_sg.tolist() == [[1, 5]]


def test_plain_files_may_list_different_genes(tmp_path):
    for name, rows in {"A": "X\t1\nY\t2\nY\t3\nZ\t4\n", "B": "Z\t5\nY\t6\nY\t7\nW\t8\n"}.items():
        write(tmp_path / f"{name}.txt", rows)
    matrix = read_folder(tmp_path)
    assert matrix.features == ["X", "Y", "Y", "Z", "W"]
    assert_array_equal(matrix.values_sg, [[1, 2, 3, 4, np.nan], [np.nan, 6, 7, 5, 8]])


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LAYOUTS["{}.genes.results"](COUNTS.B).rsplit("\n", 9)[0], "has 32 features.*is cut off"),
        (LAYOUTS["{}/quant.sf"](COUNTS.B), "is from salmon"),
        (table("gene x y", COUNTS.A, COUNTS.B), "has several columns of values"),
        ("", "is empty"),
    ],
    ids=["cut off", "another program", "two samples", "empty"],
)
def test_a_file_unlike_the_others_is_named(lake, tmp_path, content, cause):
    fill(tmp_path / "run", "{}.genes.results")[1].write_text(content)
    with pytest.raises(InputError, match=f"B.genes.results: {cause}"):
        lake.ingest(tmp_path / "run", study="mine")


def test_files_in_different_units_are_not_joined(lake, tmp_path):
    write(tmp_path / "run/A.txt", table("gene count", COUNTS.A))
    write(tmp_path / "run/B.txt", table("gene FPKM", COUNTS.B / 9))
    with pytest.raises(InputError, match=r"B.txt: holds FPKM"):
        lake.ingest(tmp_path / "run")


def test_a_study_waits_until_all_its_files_have_arrived(tmp_path):
    files = fill(tmp_path / "run", "{}/quant.sf")
    with files[1].open("a"):
        assert settling.settled(IngestSettings(files=[tmp_path / "run"]), 0) == (None, [str(files[1])])


@pytest.mark.parametrize(
    ("path", "samples", "features", "unit"),
    [
        ("GSE50760_RAW", 3, 23_505, "FPKM"),
        ("gdc", 1, 96, "counts"),
        ("htseq", 2, 53_700, "counts"),
        ("rsem", 2, 58_288, "estimated counts"),
        ("sailfish", 3, 25_343, "estimated counts"),
        ("recount3", 2, 92, "counts"),
        ("esetProstate.rda", 28, 945, "counts"),
        ("TCGA-BRCA-some.DGEList.rds", 18, 15_483, "counts"),
    ],
)
def test_real_sources_need_no_options(lake, path, samples, features, unit):
    [study] = lake.ingest(shared(f"sequencing/{path}")).studies.values()
    assert (len(study.samples), study.features, study.unit) == (samples, features, unit)


def test_an_empty_folder_in_a_study_sheet_stops_no_other_study(lake, tmp_path):
    fill(tmp_path / "full", "{}_count.txt")
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="empty: holds no matrix") as caught:
        lake.ingest(studies=write(tmp_path / "studies.tsv", "study,file\na,empty\nb,full\n"))
    assert caught.value.report.actions == {"b": "added"}


@pytest.mark.parametrize(
    ("header", "columns", "unit"),
    [
        ("tracking_id class_code gene_short_name coverage FPKM FPKM_conf_lo", ("-", "X", "-", COUNTS.A, 0), "FPKM"),
        ("Gene_ID Gene_Name Reference Start Coverage FPKM TPM", ("X", "chr1", 5, 1.5, 2.5, COUNTS.A), "TPM"),
    ],
    ids=["Cufflinks", "StringTie"],
)
def test_assemblers_give_abundances(tmp_path, header, columns, unit):
    [matrix] = read_matrices(str(write(tmp_path / "A.txt", table(header, *columns))))
    assert (matrix.unit, matrix.values_sg.tolist()) == (unit, [COUNTS.A.tolist()])
    assert set(genes_in(matrix.annotations)) == {"X"}


def test_rsems_isoforms_are_summed_by_their_own_genes(tmp_path):
    header = "transcript_id gene_id length effective_length expected_count TPM FPKM IsoPct"
    text = table(header, ["X", "Y"] * 20, 900, 700, COUNTS.A, 1.5, 2.5, 50)
    [matrix] = read_matrices(str(write(tmp_path / "A.isoforms.results", text)))
    assert as_frame(matrix).A.to_dict() == {"X": COUNTS.A[::2].sum(), "Y": COUNTS.A[1::2].sum()}
