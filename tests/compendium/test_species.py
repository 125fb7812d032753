import pytest

from exprlake.compendium.genes import GeneNames
from exprlake.compendium.species import HUMAN, MOUSE, RAT, organism_of
from exprlake.formats.detect import read_matrices
from tests.builders import matrix, stored, write
from tests.reads import excluded
from tests.shared_data import shared

MOUSE_GENES = ["Actb", "Gapdh", "Fh1", "Sis", "Mcpt1", "Tac2"]
ALIASES = {"ACTB": "", "GAPDH": "", "FH": "", "FLNB": "FH1", "PDGFB": "SIS", "CPT1B": "MCPT1", "TAC1": "TAC2"}
ALIASES |= {"HLA-A": "", "C1orf43": ""}
GENE_TABLE = "symbol\taliases\n" + "".join(f"{symbol}\t{alias}\n" for symbol, alias in ALIASES.items())


@pytest.mark.parametrize("table_first", [True, False])
def test_mouse_symbols_get_no_human_gene(lake, tmp_path, table_first):
    files = [write(tmp_path / "mouse.tsv", matrix(MOUSE_GENES))]
    files += [write(tmp_path / "human.tsv", matrix([gene.upper() for gene in MOUSE_GENES]))]
    steps = [{"files": files}, {"genes": write(tmp_path / "genes.tsv", GENE_TABLE)}]
    for step in steps[::-1] if table_first else steps:
        lake.ingest(**step)
    assert set(stored(lake, "study = 'mouse'", "gene").index) == set(MOUSE_GENES)
    assert "FLNB" in stored(lake, "study = 'human'", "gene").index
    assert lake.frame("studies").set_index("study")["organism"]["mouse"] == MOUSE


def test_a_stated_organism_outweighs_the_letter_case(lake, tmp_path):
    file = write(tmp_path / "m.tsv", matrix([gene.upper() for gene in MOUSE_GENES]))
    lake.ingest(file, genes=write(tmp_path / "genes.tsv", GENE_TABLE))
    assert lake.ingest(file, organism="rat").studies["m"].organism == RAT
    assert "FH1" in stored(lake, level="gene").index


def test_gene_sets_match_another_species_by_letter_case_alone():
    names = GeneNames({"symbol": s, "entrez": "", "aliases": [a], "ensembl": []} for s, a in ALIASES.items())
    assert names.match(["FLNB", "ACTB"], MOUSE_GENES) == {"ACTB": "Actb"}
    assert names.match(MOUSE_GENES, ALIASES) == {"Actb": "ACTB", "Gapdh": "GAPDH"}
    assert names.match(["Fh1"], ALIASES) == {"Fh1": "FLNB"}  # as someone might type a human alias


def test_samples_name_their_organism_and_strays_are_excluded(lake, tmp_path):
    header, body = matrix(samples=3).to_csv(sep="\t").split("\n", 1)
    file = write(tmp_path / "m.tsv", f"{header}\nOrganism\tSus scrofa\tHomo sapiens\tpig\n{body}")
    assert lake.ingest(file).studies["m"].organism == "Sus scrofa"
    assert excluded(lake) == {"S1": "it is of Homo sapiens, in a study of Sus scrofa"}


@pytest.mark.parametrize(
    ("names", "organism"),
    [
        (["ENSG00000141510.16"], HUMAN),
        (["ENSRNOT00000046490"], RAT),
        ([*MOUSE_GENES, "RT1-Ba"], RAT),
        ([gene.upper() for gene in [*MOUSE_GENES, "Trp53", "0610007P14Rik"]], MOUSE),
        (["TP53", "MYC", "ACTB", "GAPDH", "ESR1", "EGFR"], None),
        ([f"Gene{i}" for i in range(50)], None),
        ([str(spot) for spot in range(1, 9000)], None),
    ],
)
def test_organism_by_genes(names, organism):
    assert organism_of(names) == organism


def test_real_mouse_entrez_ids():
    assert organism_of(read_matrices(str(shared("sequencing/GSE60450_counts.txt.gz")))[0].features) == MOUSE
