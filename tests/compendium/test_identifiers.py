import pytest

from exprlake.compendium.genes import GeneNames
from exprlake.formats.gene_table import read_gene_table
from exprlake.formats.platforms import read_platform
from tests.builders import matrix, stored, write
from tests.shared_data import shared

NCBI = (
    "#tax_id\tGeneID\tSymbol\tSynonyms\tdbXrefs\n9606\t7157\tTP53\tP53|LFS1\tMIM:191170|Ensembl:ENSG00000141510\n"
    "9606\t1956\tEGFR\t-\tEnsembl:ENSG00000146648\n"
)
HGNC = (
    "symbol\talias_symbol\tentrez_id\tensembl_gene_id\trefseq_accession\n"
    'TP53\t"P53|LFS1"\t7157\tENSG00000141510\tNM_000546.6\nEGFR\t\t1956\tENSG00000146648\tNM_005228\n'
)


@pytest.mark.parametrize(
    ("table", "rows", "kind"),
    [
        (NCBI, ["p53", "EGFR", "OTHER"], "symbols"),
        (NCBI, ["7157", "1956", "99999"], "Entrez ids"),
        (NCBI, ["OLD|7157", "EGFR|1956", "?|99999"], "symbols"),
        (NCBI, ["ENSG00000141510.17", "ENSG00000146648", "ENSG00000146648.3_PAR_Y"], "Ensembl ids"),
        (HGNC, ["NM_000546", "NM_005228.5", "NM_9"], "RefSeq ids"),
    ],
)
def test_ids_become_symbols_with_their_coverage(lake, tmp_path, table, rows, kind):
    values = matrix(rows)
    report = lake.ingest(write(tmp_path / "a.tsv", values), genes=write(tmp_path / "genes.tsv", table))
    assert stored(lake, level="gene").loc[["TP53", "EGFR"], "S0"].tolist() == pytest.approx(values["S0"][:2].tolist())
    assert f"a: Rows are {kind}: 2 of 3 (67%) are in the gene table." in report.notes


@pytest.mark.parametrize("ids", [("7157.0", "100000.0"), ("7157", "1e+05"), ("7,157", "100,000,000")])
@pytest.mark.parametrize("place", ["rows", "probe table", "gene table"])
def test_entrez_ids_that_were_saved_as_numbers(lake, tmp_path, ids, place):
    plain = ["7157", "100000000" if "," in ids[1] else "100000"]
    in_rows, in_probes, in_genes = (ids if place == name else plain for name in ("rows", "probe table", "gene table"))
    values = matrix(in_rows).rename_axis("Entrez ID") if place == "rows" else matrix(["p1", "p2"])
    lake.ingest(
        write(tmp_path / "a.tsv", values),
        platforms=write(tmp_path / "chip.tsv", "probe\tentrez\np1\t{}\np2\t{}\n".format(*in_probes)),
        genes=write(tmp_path / "genes.tsv", "entrez\tsymbol\n{}\tTP53\n{}\tZZZ\n".format(*in_genes)),
    )
    assert stored(lake, level="gene")["S0"].to_dict() == pytest.approx(
        dict(zip(["TP53", "ZZZ"], values["S0"], strict=True))
    )


def test_spot_numbers_are_not_taken_for_entrez_ids():
    genes = read_gene_table(str(shared("genesets/genes.tsv.gz")))
    names, spots = GeneNames(genes.to_dict("records")), list(map(str, range(1, 9000, 2)))
    assert names.resolve(spots) == spots
    real = list(read_platform(str(shared("platforms/entrez.tsv.gz"))))
    assert sum(gene in names.symbols for gene in names.resolve(real)) > 0.9 * len(real)


@pytest.mark.parametrize(
    ("rows", "genes"),
    [
        ("id\tgene_name\tA\nENSG01.2\tTP53\t7.5\nENSG02.1\t\t8\n", ["TP53"]),
        ("id\tGene name\tA\nTP53\ttumor protein p53\t7.5\nEGFR\tEGF receptor\t8\n", ["EGFR", "TP53"]),
        ("#1.2\n1\t1\nName\tDescription\tA\nENSG01.2\tTP53\t7.5\n", ["TP53"]),
        ("id\tA\nENSG01.2\t7.5\nENSG02.1\t8\n", ["ENSG01", "ENSG02"]),
    ],
)
def test_genes_come_from_the_file_only_where_it_has_symbols(lake, tmp_path, rows, genes):
    lake.ingest(write(tmp_path / "a.tsv", rows))
    assert list(stored(lake, level="gene").index) == genes


@pytest.mark.parametrize(
    "table",
    [
        '#%chip=X\n"Probe Set ID","Title","Gene Symbol"\n"p1","a, b","A///B"\n"p2","---","---"\n'
        '"p3","","NA"\n"p3","","NA"\n',
        "ID\tgene_assignment\np1\tNM_1 // A // x/y /// NM_2 // A // x /// NM_3 // B // z\np2\t---\np3\t\n",
        '^PLATFORM = GPL1\n!platform_table_begin\nID\tTitle\tSymbol\np1\t"5 end\tA /// B\np2\t3"\np3\t\t\n'
        "!platform_table_end\n",
        "symbol;probe\nA;p1\nB;p1\n;p2\n-;p3\n",
    ],
)
def test_probe_tables(tmp_path, table):
    assert read_platform(str(write(tmp_path / "chip.txt", table))) == {"p1": "A /// B", "p2": "", "p3": ""}
